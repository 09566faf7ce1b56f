/* fused_grn and its backward pass. An item is one tile of rows of one group, taken through the whole block. */
#include <tftrun/random.h>

#include "tile.h"

enum { NORM_ROWS = 8 };

/* Both passes read what they have under the same port names; the rest is NULL. */
typedef struct state {
    job work;
    int64_t groups, rows, sample_rows, in, hidden, out;
    float epsilon;
    uint32_t threshold, stream;
    const int64_t *clock;
    const tft_tensor *x, *residual, *context, *input_packed, *hidden_packed, *glu_packed, *skip_packed;
    const tft_tensor *input_bias, *hidden_bias, *glu_bias, *skip_bias, *gain, *bias, *activated, *dropped, *y;
    const tft_tensor *x_tail, *residual_tail, *d_y_late;
    const tft_tensor *d_y, *d_y_factor, *input_back, *hidden_back, *glu_back, *skip_back, *d_x, *d_sum, *d_glu,
        *d_hidden, *d_inner, *d_norm;
} state;

typedef struct tiles {
    row_span span;
    int64_t group;
    tile residual, activated, dropped, value, gate, sum, d_y;
    tile norm; /* gain and bias, then the sums for their gradients */
} tiles;

/* Loads a tensor whose samples each go on in `tail`, which may be NULL. */
static void load_joined(const state *s, tile to, const tft_tensor *head, const tft_tensor *tail, row_span span)
{
    if (!tail) load_tile(to, head, span);
    for (int64_t row = 0; tail && row < span.count; row++) {
        int64_t sample = (span.first + row) / s->sample_rows;
        int64_t step = (span.first + row) % s->sample_rows;
        const float *from = step < head->shape[1] ? row_of(head, sample * head->shape[1] + step)
                                                  : row_of(tail, sample * tail->shape[1] + step - head->shape[1]);
        load_row(tile_row(to, row), to.width, from, head->shape[2]);
    }
}

static void add_late(const state *s, const tiles *t)
{
    int64_t late_steps = s->d_y_late->shape[1];
    for (int64_t row = 0; row < t->span.count; row++) {
        int64_t step = (t->span.first + row) % s->sample_rows - (s->sample_rows - late_steps);
        if (step < 0) continue;
        const float *late = row_of(s->d_y_late, (t->span.first + row) / s->sample_rows * late_steps + step);
        for (int64_t i = 0; i < s->out; i++) tile_row(t->d_y, row)[i] += late[i];
    }
}

static tiles take_tiles(const state *s, int64_t item, int worker)
{
    int64_t first = item / s->groups * TILE_ROWS;
    int64_t count = tft_min(TILE_ROWS, s->rows - first);
    tiles t = {.span = {first * s->groups + item % s->groups, s->groups, count}, .group = item % s->groups};
    float *scratch = scratch_of(&s->work, worker);
    t.residual = take_tile(&scratch, count, s->in);
    t.activated = take_tile(&scratch, count, s->hidden);
    t.dropped = take_tile(&scratch, count, s->hidden);
    t.value = take_tile(&scratch, count, s->out);
    t.gate = take_tile(&scratch, count, s->out);
    t.sum = take_tile(&scratch, count, s->out);
    t.d_y = take_tile(&scratch, count, s->out);
    t.norm = take_tile(&scratch, 4, s->out);
    fill_tile(t.norm, NULL, 0);
    copy_floats(tile_row(t.norm, 0), row_of(s->gain, t.group), s->out);
    if (s->bias) copy_floats(tile_row(t.norm, 1), row_of(s->bias, t.group), s->out);
    load_joined(s, t.residual, s->residual, s->residual_tail, t.span);
    return t;
}

static void hidden_layers(const state *s, const tiles *t)
{
    fill_tile(t->activated, row_of(s->input_bias, t->group), s->hidden);
    for (int64_t row = 0; s->context && row < t->span.count; row++) {
        const float *context = row_of(s->context, (t->span.first / s->groups + row) / s->sample_rows);
        for (int64_t i = 0; i < s->hidden; i++) tile_row(t->activated, row)[i] += context[i];
    }
    multiply_tile(t->activated, t->residual, s->in, s->input_packed, t->group);
    float *activated = t->activated.data;
    for (int64_t i = 0; i < t->span.count * t->activated.width; i += LANES)
        store(activated + i, vector_elu(load(activated + i)));
    store_tile(s->activated, t->activated, t->span);
    fill_tile(t->dropped, row_of(s->hidden_bias, t->group), s->hidden);
    multiply_tile(t->dropped, t->activated, s->hidden, s->hidden_packed, t->group);
}

/* Draws a batch of blocks at a time, in a loop that the compiler can vectorise. */
static void drop(const state *s, const tiles *t)
{
    enum { BATCH = 32 };
    uint32_t runs = (uint32_t)tft_divide_up(s->hidden, 8);
    uint32_t sample_span = (uint32_t)(s->sample_rows * s->groups);
    uint32_t threshold = s->threshold;
    float scale = tft_dropout_scale(threshold);
    int64_t row = 0;
    for (uint32_t run = 0; row < t->span.count;) {
        uint32_t samples[BATCH] = {0};
        uint32_t indices[BATCH] = {0};
        float *targets[BATCH];
        int count = 0;
        for (; count < BATCH && row < t->span.count; row += run == runs, run = run == runs ? 0 : run) {
            uint32_t position = (uint32_t)(t->span.first + row * t->span.step);
            for (uint32_t sample = position / sample_span; count < BATCH && run < runs; run++, count++) {
                samples[count] = sample;
                indices[count] = (position - sample * sample_span) * runs + run;
                targets[count] = tile_row(t->dropped, row) + 8 * (int64_t)run;
            }
        }
        tft_random_words blocks[BATCH];
        for (int i = 0; i < BATCH; i++) blocks[i] = tft_random_draw(s->clock, s->stream, samples[i], indices[i]);
        for (int i = 0; i < count; i++) {
#pragma GCC unroll 1
            for (int j = 0; j < 8; j++) {
                float kept = targets[i][j] * scale + 0.0F;
                targets[i][j] = tft_dropout_drops(&blocks[i], j, threshold) ? -0.0F : kept;
            }
        }
    }
}

/* Leaves the GLU's values, its gates after the sigmoid, and the sum that layer norm takes. */
static void gate(const state *s, const tiles *t)
{
    const float *glu_bias = row_of(s->glu_bias, t->group);
    fill_tile(t->value, glu_bias, s->out);
    fill_tile(t->gate, glu_bias + s->out, s->out);
    multiply_tile(t->value, t->dropped, s->hidden, s->glu_packed, 2 * t->group);
    multiply_tile(t->gate, t->dropped, s->hidden, s->glu_packed, 2 * t->group + 1);
    if (s->skip_packed) {
        fill_tile(t->sum, row_of(s->skip_bias, t->group), s->out);
        multiply_tile(t->sum, t->residual, s->in, s->skip_packed, t->group);
    }
    const float *skip = s->skip_packed ? t->sum.data : t->residual.data;
    for (int64_t i = 0; i < t->span.count * t->sum.width; i += LANES) {
        vector open = vector_sigmoid(load(t->gate.data + i));
        store(t->gate.data + i, open);
        store(t->sum.data + i, load(skip + i) + load(t->value.data + i) * open);
    }
}

/* Centres a row, keeping its padding zero, and returns the inverse of its deviation. */
static float centre(const state *s, float *row, int64_t width)
{
    vector total = {0};
    for (int64_t i = 0; i < width; i += LANES) total += load(row + i);
    float mean = lane_sum(total) / (float)s->out;
    for (int64_t i = 0; i < width; i += LANES) store(row + i, load(row + i) - mean);
    for (int64_t i = s->out; i < width; i++) row[i] = 0;
    return 1 / sqrtf(dot(row, row, width) / (float)s->out + s->epsilon);
}

static void forward_tile(const void *argument, int64_t item, int worker)
{
    const state *s = argument;
    tiles t = take_tiles(s, item, worker);
    if (s->input_packed) {
        hidden_layers(s, &t);
    } else {
        load_joined(s, t.dropped, s->x, s->x_tail, t.span);
    }
    if (s->clock) drop(s, &t);
    store_tile(s->dropped, t.dropped, t.span);
    gate(s, &t);
    for (int64_t row = 0; row < t.span.count; row++) {
        float *sum = tile_row(t.sum, row);
        float scale = centre(s, sum, t.sum.width);
        for (int64_t i = 0; i < t.sum.width; i += LANES) {
            store(sum + i, load(sum + i) * scale * load(tile_row(t.norm, 0) + i) + load(tile_row(t.norm, 1) + i));
        }
    }
    store_tile(s->y, t.sum, t.span);
}

/* Turns one row of `sum`, `value` and `gate` into their deltas. */
static void gate_row_backward(const state *s, const tiles *t, int64_t row)
{
    float *sum = tile_row(t->sum, row);
    float *value = tile_row(t->value, row);
    float *open = tile_row(t->gate, row);
    float *d_y = tile_row(t->d_y, row);
    float factor = s->d_y_factor ? *row_of(s->d_y_factor, t->span.first + row * t->span.step) : 1;
    float scale = centre(s, sum, t->sum.width);
    vector total = {0};
    vector along = {0};
    for (int64_t i = 0; i < t->sum.width; i += LANES) {
        store(d_y + i, load(d_y + i) * factor);
        vector normal = load(sum + i) * scale;
        vector d_normal = load(d_y + i) * load(tile_row(t->norm, 0) + i);
        store(tile_row(t->norm, 2) + i, load(tile_row(t->norm, 2) + i) + load(d_y + i) * normal);
        store(tile_row(t->norm, 3) + i, load(tile_row(t->norm, 3) + i) + load(d_y + i));
        store(d_y + i, d_normal);
        total += d_normal;
        along += d_normal * normal;
    }
    float mean = lane_sum(total) / (float)s->out;
    float slope = lane_sum(along) / (float)s->out * scale;
    for (int64_t i = 0; i < t->sum.width; i += LANES) {
        vector d_sum = (load(d_y + i) - mean - load(sum + i) * slope) * scale;
        vector d_value = d_sum * load(open + i);
        store(sum + i, d_sum);
        store(open + i, d_value * load(value + i) * (1 - load(open + i)));
        store(value + i, d_value);
    }
}

static void store_norm_sums(const state *s, const tiles *t)
{
    int64_t first = t->span.first / s->groups / NORM_ROWS;
    for (int64_t which = 0; s->d_norm && which < 2; which++) {
        for (int64_t entry = 0; entry * NORM_ROWS < t->span.count; entry++) {
            float *to = row_of(s->d_norm, (which * s->d_norm->shape[1] + first + entry) * s->groups + t->group);
            for (int64_t i = 0; i < s->out; i++) to[i] = entry ? 0 : tile_row(t->norm, 2 + which)[i];
        }
    }
}

/* Expects the hidden layer's delta in `activated`. */
static void hidden_layers_backward(const state *s, const tiles *t)
{
    tile d_inner = t->dropped;
    fill_tile(d_inner, NULL, 0);
    multiply_tile(d_inner, t->activated, s->hidden, s->hidden_back, t->group);
    load_tile(t->activated, s->activated, t->span);
    for (int64_t i = 0; i < t->span.count * d_inner.width; i += LANES) {
        vector activated = load(t->activated.data + i);
        store(d_inner.data + i, load(d_inner.data + i) * choose(activated > 0, splat(1), activated + 1));
    }
    store_tile(s->d_inner, d_inner, t->span);
    if (!s->d_x) return;
    tile d_x = s->skip_back ? t->residual : t->sum;
    if (s->skip_back) {
        fill_tile(d_x, NULL, 0);
        multiply_tile(d_x, t->sum, s->out, s->skip_back, t->group);
    }
    multiply_tile(d_x, d_inner, s->hidden, s->input_back, t->group);
    store_tile(s->d_x, d_x, t->span);
}

static void backward_tile(const void *argument, int64_t item, int worker)
{
    const state *s = argument;
    tiles t = take_tiles(s, item, worker);
    load_tile(t.dropped, s->dropped, t.span);
    load_tile(t.d_y, s->d_y, t.span);
    if (s->d_y_late) add_late(s, &t);
    gate(s, &t);
    for (int64_t row = 0; row < t.span.count; row++) gate_row_backward(s, &t, row);
    store_norm_sums(s, &t);
    store_tile(s->d_sum, t.sum, t.span);
    store_columns(s->d_glu, 0, s->out, t.value, t.span);
    store_columns(s->d_glu, s->out, s->out, t.gate, t.span);

    tile d_hidden = t.activated;
    fill_tile(d_hidden, NULL, 0);
    multiply_tile(d_hidden, t.value, s->out, s->glu_back, 2 * t.group);
    multiply_tile(d_hidden, t.gate, s->out, s->glu_back, 2 * t.group + 1);
    float scale = tft_dropout_scale(s->threshold);
    for (int64_t i = 0; s->threshold && i < t.span.count * d_hidden.width; i += LANES) {
        vector_mask removed = (vector_mask)load(t.dropped.data + i) == INT32_MIN;
        store(d_hidden.data + i, choose(removed, splat(0), load(d_hidden.data + i) * scale));
    }
    store_tile(s->d_hidden, d_hidden, t.span);
    if (s->hidden_back) hidden_layers_backward(s, &t);
}

static state describe(const tft_call *call)
{
    const tft_node *node = call->node;
    state s = {PORT(x),          PORT(residual),    PORT(context),    PORT(input_packed), PORT(hidden_packed),
               PORT(glu_packed), PORT(skip_packed), PORT(input_bias), PORT(hidden_bias),  PORT(glu_bias),
               PORT(skip_bias),  PORT(gain),        PORT(bias),       PORT(activated),    PORT(dropped),
               PORT(y),          PORT(d_y),         PORT(d_y_factor), PORT(input_back),   PORT(hidden_back),
               PORT(glu_back),   PORT(skip_back),   PORT(d_x),        PORT(d_sum),        PORT(d_glu),
               PORT(d_hidden),   PORT(d_inner),     PORT(d_norm),     PORT(x_tail),       PORT(residual_tail),
               PORT(d_y_late)};
    if (s.x) s.residual_tail = tft_input_tensor(node, "skip_tail");
    if (!s.residual) s.residual = tft_input_tensor(node, "skip") ? tft_input_tensor(node, "skip") : s.x;
    s.groups = tft_tensor_size(s.gain, -2);
    s.rows = tft_tensor_rows(s.x ? s.y : s.d_y) / s.groups;
    s.sample_rows = s.rows / s.residual->shape[0];
    s.in = tft_tensor_size(s.residual, -1);
    s.hidden = tft_tensor_size(s.x ? tft_input_tensor(node, "glu_weight") : s.dropped, -1);
    s.out = tft_tensor_size(s.gain, -1);
    s.epsilon = (float)tft_node_float(node, "epsilon");
    s.threshold = tft_dropout_threshold(tft_node_float(node, "dropout"));
    s.stream = (uint32_t)tft_node_int(node, "stream");
    s.clock = tft_tensor_data(tft_input_tensor(node, "clock"));
    s.work = (job){s.x ? forward_tile : backward_tile, tft_divide_up(s.rows, TILE_ROWS) * s.groups};
    return s;
}

static int64_t workspace_bytes(const tft_call *call)
{
    state s = describe(call);
    return scratch_bytes(call,
                         TILE_ROWS * (padded(s.in) + 2 * padded(s.hidden) + 4 * padded(s.out)) + 4 * padded(s.out));
}

static tft_error *prepare(tft_call *call)
{
    state s = describe(call);
    return keep_job(call, &s, sizeof s);
}

tft_error *FOR_ISA(register_grn)(tft_registry *registry)
{
    const uint32_t flags = TFT_KERNEL_TUNED | TFT_KERNEL_ROW_STRIDES;
    TFT_TRY(ADD_KERNEL(registry, .op = "fused_grn", .flags = flags, .workspace_bytes = workspace_bytes,
                       .prepare = prepare));
    return ADD_KERNEL(registry, .op = "fused_grn_backward", .flags = flags, .workspace_bytes = workspace_bytes,
                      .prepare = prepare);
}
