/* fused_grn and its backward pass. An item is one tile of rows of one group, taken through the whole block. */
#include "dropout.h"

enum { NORM_ROWS = 8 };

/* The rows of `tiles.weights`. The last two are sums, for the gradients of the first two. */
enum { GAIN, SHIFT, INPUT_BIAS, HIDDEN_BIAS, VALUE_BIAS, GATE_BIAS, SKIP_BIAS, GAIN_SUM, SHIFT_SUM, WEIGHT_ROWS };

/* Both passes read what they have under the same port names; the rest is NULL. */
typedef struct state {
    job work;
    int64_t groups, rows, sample_rows, in, hidden, out;
    int64_t tile_rows, group_tiles;
    float epsilon;
    dropout dropping;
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
    tile weights;
    multiplier *by;
} tiles;

static row_span span_of(const state *s, int64_t item)
{
    int64_t first = item % s->group_tiles * s->tile_rows;
    int64_t count = item < s->work.count ? tft_min(s->tile_rows, s->rows - first) : 0;
    return (row_span){first * s->groups + item / s->group_tiles, s->groups, count};
}

/* Of a tensor whose samples each go on in `tail`, which may be NULL: the first rows of `span` that lie in one part. */
static row_span first_run(const state *s, const tft_tensor **head, const tft_tensor *tail, row_span span)
{
    if (!tail) return span;
    int64_t sample = span.first / s->sample_rows;
    int64_t step = span.first % s->sample_rows;
    if (step >= (*head)->shape[1]) {
        step -= (*head)->shape[1];
        *head = tail;
    }
    return (row_span){sample * (*head)->shape[1] + step, 1, tft_min(span.count, (*head)->shape[1] - step)};
}

static void load_joined(const state *s, tile to, const tft_tensor *head, const tft_tensor *tail, row_span span)
{
    while (span.count) {
        const tft_tensor *part = head;
        row_span run = first_run(s, &part, tail, span);
        load_tile(to, part, run);
        to.data = tile_row(to, run.count);
        span.first += run.count;
        span.count -= run.count;
    }
}

static void wish_for_joined(const state *s, multiplier *by, const tft_tensor *head, const tft_tensor *tail,
                            row_span span)
{
    while (span.count) {
        const tft_tensor *part = head;
        row_span run = first_run(s, &part, tail, span);
        wish_for_rows(by, part, run);
        span.first += run.count;
        span.count -= run.count;
    }
}

static void add_late(const state *s, const tiles *t)
{
    int64_t late_steps = s->d_y_late->shape[1];
    for (int64_t row = 0; row < t->span.count; row++) {
        int64_t step = (t->span.first + row) % s->sample_rows - (s->sample_rows - late_steps);
        if (step < 0) continue;
        const float *late = row_of(s->d_y_late, (t->span.first + row) / s->sample_rows * late_steps + step);
        add_floats(tile_row(t->d_y, row), late, s->out);
    }
}

static void load_weight(const tiles *t, int row, const float *from, int64_t count)
{
    if (from) load_row(tile_row(t->weights, row), padded(count), from, count);
}

static tile bias_of(const tiles *t, int row)
{
    return repeated_row(tile_row(t->weights, row));
}

static tiles take_tiles(const state *s, int64_t item, int worker, multiplier *by)
{
    tiles t = {.span = span_of(s, item), .group = item / s->group_tiles, .by = by};
    int64_t count = t.span.count;
    start_multiplier(by, &s->work);
    float *scratch = scratch_of(&s->work, worker);
    t.residual = take_tile(&scratch, count, s->in);
    t.activated = take_tile(&scratch, count, s->hidden);
    t.dropped = take_tile(&scratch, count, s->hidden);
    t.value = take_tile(&scratch, count, s->out);
    t.gate = take_tile(&scratch, count, s->out);
    t.sum = take_tile(&scratch, count, s->out);
    t.d_y = take_tile(&scratch, count, s->out);
    t.weights = take_tile(&scratch, WEIGHT_ROWS, tft_max(s->hidden, s->out));
    load_weight(&t, GAIN, row_of(s->gain, t.group), s->out);
    load_weight(&t, SHIFT, row_of(s->bias, t.group), s->out);
    load_weight(&t, INPUT_BIAS, row_of(s->input_bias, t.group), s->hidden);
    load_weight(&t, HIDDEN_BIAS, row_of(s->hidden_bias, t.group), s->hidden);
    load_weight(&t, VALUE_BIAS, row_of(s->glu_bias, t.group), s->out);
    load_weight(&t, GATE_BIAS, row_of(s->glu_bias, t.group) + s->out, s->out);
    load_weight(&t, SKIP_BIAS, row_of(s->skip_bias, t.group), s->out);
    load_joined(s, t.residual, s->residual, s->residual_tail, t.span);
    return t;
}

static void add_context(const state *s, const tiles *t)
{
    int64_t first = t->span.first / s->groups;
    for (int64_t row = 0, sample = first / s->sample_rows; row < t->span.count; sample++) {
        const float *context = row_of(s->context, sample);
        for (; row < tft_min(t->span.count, (sample + 1) * s->sample_rows - first); row++)
            add_floats(tile_row(t->activated, row), context, s->hidden);
    }
}

/* Without `hidden_packed`, that layer is merged into the gate's, which then reads the ELU's output. */
static void hidden_layers(const state *s, const tiles *t)
{
    multiply_tile(t->by, t->activated, bias_of(t, INPUT_BIAS), t->residual, s->in, s->input_packed, t->group);
    if (s->context) add_context(s, t);
    float *activated = t->activated.data;
    for (int64_t i = 0, end = t->span.count * t->activated.width; i < end; i += LANES)
        store(activated + i, vector_elu(load(activated + i)));
    if (s->hidden_packed)
        multiply_tile(t->by, t->dropped, bias_of(t, HIDDEN_BIAS), t->activated, s->hidden, s->hidden_packed, t->group);
    store_tile(s->activated, t->activated, t->span);
}

static void drop(const state *s, const tiles *t)
{
    uint32_t sample_span = (uint32_t)(s->sample_rows * s->groups);
    dropout dropping = s->dropping;
    for (int64_t row = 0; row < t->span.count; row++) {
        uint32_t position = (uint32_t)(t->span.first + row * t->span.step);
        drop_row(&dropping, position / sample_span, position % sample_span, tile_row(t->dropped, row), s->hidden);
    }
}

static void gate_layers(const state *s, const tiles *t)
{
    multiply_tile(t->by, t->value, bias_of(t, VALUE_BIAS), t->dropped, s->hidden, s->glu_packed, 2 * t->group);
    multiply_tile(t->by, t->gate, bias_of(t, GATE_BIAS), t->dropped, s->hidden, s->glu_packed, 2 * t->group + 1);
    if (s->skip_packed)
        multiply_tile(t->by, t->sum, bias_of(t, SKIP_BIAS), t->residual, s->in, s->skip_packed, t->group);
}

/* Leaves the row's gates after the sigmoid and the sum that layer norm takes, and returns that sum's mean. */
static float open_gates(const state *s, const tiles *t, int64_t row)
{
    const float *skip = tile_row(s->skip_packed ? t->sum : t->residual, row);
    const float *value = tile_row(t->value, row);
    float *gate = tile_row(t->gate, row);
    float *sum = tile_row(t->sum, row);
    vector total = {0};
    for (int64_t i = 0, width = t->sum.width; i < width; i += LANES) {
        vector open = vector_sigmoid(load(gate + i));
        vector next = load(skip + i) + load(value + i) * open;
        store(gate + i, open);
        store(sum + i, next);
        total += next;
    }
    return lane_sum(total) / (float)s->out;
}

/* Centres a row, keeping its padding zero, and returns the inverse of its deviation. */
static float centre(const state *s, float *row, float mean)
{
    vector squares = {0};
    for (int64_t i = 0, count = s->out; i < count; i += LANES) {
        vector centred = load(row + i) - mean;
        if (i + LANES > count) centred = choose(first_lanes(count - i), centred, splat(0));
        store(row + i, centred);
        squares += centred * centred;
    }
    return 1 / sqrtf(lane_sum(squares) / (float)s->out + s->epsilon);
}

/* Each stage takes a few rows, which stay in the first cache and hide one another's latency. */
static void centre_rows(const state *s, const tiles *t, int64_t first, int64_t count, float *out_scales)
{
    float means[NORM_ROWS];
    for (int64_t i = 0; i < count; i++) means[i] = open_gates(s, t, first + i);
    for (int64_t i = 0; i < count; i++) out_scales[i] = centre(s, tile_row(t->sum, first + i), means[i]);
}

static void store_normal(const state *s, const tiles *t, int64_t row, float scale)
{
    const float *sum = tile_row(t->sum, row);
    const float *gain = tile_row(t->weights, GAIN);
    const float *shift = tile_row(t->weights, SHIFT);
    int64_t count = s->out;
    float *y = (float *)tft_tensor_data(s->y) + (t->span.first + row * t->span.step) * count;
    for (int64_t i = 0; i < count; i += LANES)
        store_some(y + i, load(sum + i) * scale * load(gain + i) + load(shift + i), count - i);
}

static void forward_tile(const void *argument, int64_t item, int worker)
{
    const state *s = argument;
    multiplier by;
    tiles t = take_tiles(s, item, worker, &by);
    const tft_tensor *const written[] = {s->activated, s->dropped, s->y};
    for (int i = 0; i < TFT_COUNT(written); i++) wish_for_rows(&by, written[i], t.span);
    wish_for_joined(s, &by, s->residual, s->residual_tail, span_of(s, item + 1));
    if (s->input_packed) {
        if (!s->hidden_packed) t.dropped = t.activated;
        hidden_layers(s, &t);
    } else {
        wish_for_joined(s, &by, s->x, s->x_tail, span_of(s, item + 1));
        load_joined(s, t.dropped, s->x, s->x_tail, t.span);
    }
    if (s->dropping.clock) drop(s, &t);
    gate_layers(s, &t);
    store_tile(s->dropped, t.dropped, t.span);
    for (int64_t first = 0; first < t.span.count; first += NORM_ROWS) {
        float scales[NORM_ROWS];
        int64_t count = tft_min(NORM_ROWS, t.span.count - first);
        centre_rows(s, &t, first, count, scales);
        for (int64_t i = 0; i < count; i++) store_normal(s, &t, first + i, scales[i]);
    }
}

/* Turns one row of `sum`, `value` and `gate` into their deltas. */
static void gate_row_backward(const state *s, const tiles *t, int64_t row, float scale, float factor)
{
    const float *gain = tile_row(t->weights, GAIN);
    float *gain_sum = tile_row(t->weights, GAIN_SUM);
    float *shift_sum = tile_row(t->weights, SHIFT_SUM);
    float *sum = tile_row(t->sum, row);
    float *value = tile_row(t->value, row);
    float *open = tile_row(t->gate, row);
    float *d_y = tile_row(t->d_y, row);
    int64_t width = t->sum.width;
    vector total = {0};
    vector along = {0};
    for (int64_t i = 0; i < width; i += LANES) {
        vector d_out = load(d_y + i) * factor;
        vector normal = load(sum + i) * scale;
        vector d_normal = d_out * load(gain + i);
        store(gain_sum + i, load(gain_sum + i) + d_out * normal);
        store(shift_sum + i, load(shift_sum + i) + d_out);
        store(d_y + i, d_normal);
        total += d_normal;
        along += d_normal * normal;
    }
    float mean = lane_sum(total) / (float)s->out;
    float slope = lane_sum(along) / (float)s->out * scale;
    for (int64_t i = 0; i < width; i += LANES) {
        vector opened = load(open + i);
        vector d_sum = (load(d_y + i) - mean - load(sum + i) * slope) * scale;
        vector d_value = d_sum * opened;
        store(sum + i, d_sum);
        store(open + i, d_value * load(value + i) * (1 - opened));
        store(value + i, d_value);
    }
}

/* The sums that `d_norm` takes have NORM_ROWS rows each, however long the tiles are. */
static void gate_backward(const state *s, const tiles *t, int64_t first)
{
    float scales[NORM_ROWS];
    int64_t count = tft_min(NORM_ROWS, t->span.count - first);
    row_finder factors = rows_in(s->d_y_factor);
    centre_rows(s, t, first, count, scales);
    fill_tile((tile){tile_row(t->weights, GAIN_SUM), t->weights.width, 2}, NULL, 0);
    for (int64_t i = 0; i < count; i++) {
        float factor = factors.data ? *find_row(&factors, t->span.first + (first + i) * t->span.step) : 1;
        gate_row_backward(s, t, first + i, scales[i], factor);
    }
    int64_t entry = (t->span.first / s->groups + first) / NORM_ROWS;
    for (int which = 0; s->d_norm && which < 2; which++) {
        int64_t row = (which * s->d_norm->shape[1] + entry) * s->groups + t->group;
        copy_floats((float *)tft_tensor_data(s->d_norm) + row * s->out, tile_row(t->weights, GAIN_SUM + which), s->out);
    }
}

/* Expects the hidden layer's delta in `activated`. */
static void hidden_layers_backward(const state *s, const tiles *t)
{
    tile d_inner = t->dropped;
    multiply_tile(t->by, d_inner, ZEROS, t->activated, s->hidden, s->hidden_back, t->group);
    row_finder saved = rows_in(s->activated);
    for (int64_t row = 0, count = s->hidden; row < t->span.count; row++) {
        const float *from = find_row(&saved, t->span.first + row * t->span.step);
        float *delta = tile_row(d_inner, row);
        for (int64_t i = 0; i < count; i += LANES) {
            vector activated = load_some(from + i, count - i);
            store(delta + i, load(delta + i) * choose(activated > 0, splat(1), activated + 1));
        }
    }
    store_tile(s->d_inner, d_inner, t->span);
    if (!s->d_x) return;
    tile d_x = s->skip_back ? t->residual : t->sum;
    if (s->skip_back) multiply_tile(t->by, d_x, ZEROS, t->sum, s->out, s->skip_back, t->group);
    multiply_tile(t->by, d_x, d_x, d_inner, s->hidden, s->input_back, t->group);
    store_tile(s->d_x, d_x, t->span);
}

static void backward_tile(const void *argument, int64_t item, int worker)
{
    const state *s = argument;
    multiplier by;
    tiles t = take_tiles(s, item, worker, &by);
    const tft_tensor *const touched[] = {s->d_glu, s->d_sum, s->d_hidden, s->activated, s->d_inner, s->d_x};
    for (int i = 0; i < TFT_COUNT(touched); i++) wish_for_rows(&by, touched[i], t.span);
    wish_for_rows(&by, s->dropped, span_of(s, item + 1));
    wish_for_rows(&by, s->d_y, span_of(s, item + 1));
    wish_for_joined(s, &by, s->residual, s->residual_tail, span_of(s, item + 1));
    load_tile(t.dropped, s->dropped, t.span);
    gate_layers(s, &t);
    load_tile(t.d_y, s->d_y, t.span);
    if (s->d_y_late) add_late(s, &t);
    for (int64_t first = 0; first < t.span.count; first += NORM_ROWS) gate_backward(s, &t, first);

    tile d_hidden = t.activated;
    multiply_tile(&by, d_hidden, ZEROS, t.value, s->out, s->glu_back, 2 * t.group);
    multiply_tile(&by, d_hidden, d_hidden, t.gate, s->out, s->glu_back, 2 * t.group + 1);
    store_columns(s->d_glu, 0, s->out, t.value, t.span);
    store_columns(s->d_glu, s->out, s->out, t.gate, t.span);
    store_tile(s->d_sum, t.sum, t.span);
    float scale = tft_dropout_scale(s->dropping.threshold);
    for (int64_t i = 0, end = s->dropping.threshold ? t.span.count * d_hidden.width : 0; i < end; i += LANES) {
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
    if (s.x) s.residual = tft_input_tensor(node, tft_node_input(node, "skip") ? "skip" : "x");
    s.groups = tft_tensor_size(s.gain, -2);
    s.rows = tft_tensor_rows(s.x ? s.y : s.d_y) / s.groups;
    s.sample_rows = s.rows / s.residual->shape[0];
    s.in = tft_tensor_size(s.residual, -1);
    s.hidden = tft_tensor_size(s.x ? tft_input_tensor(node, "glu_weight") : s.dropped, -1);
    s.out = tft_tensor_size(s.gain, -1);
    s.epsilon = (float)tft_node_float(node, "epsilon");
    s.dropping.threshold = tft_dropout_threshold(tft_node_float(node, "dropout"));
    s.dropping.stream = (uint32_t)tft_node_int(node, "stream");
    s.dropping.clock = tft_tensor_data(tft_input_tensor(node, "clock"));
    s.tile_rows = choose_tile_rows(call, s.rows, s.groups);
    s.group_tiles = tft_divide_up(s.rows, s.tile_rows);
    s.work = (job){s.x ? forward_tile : backward_tile, s.group_tiles * s.groups};
    return s;
}

static int64_t workspace_bytes(const tft_call *call)
{
    state s = describe(call);
    return scratch_bytes(call, TILE_ROWS * (padded(s.in) + 2 * padded(s.hidden) + 4 * padded(s.out)) +
                                   WEIGHT_ROWS * padded(tft_max(s.hidden, s.out)));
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
