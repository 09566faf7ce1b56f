/* lstm_scan and its backward pass. An item takes a few sequences through all their steps. No sequence's
 * arithmetic depends on how they are shared out. */
#include "tile.h"

enum { GATES = 4, TILES = GATES + 5 };

typedef struct state {
    job work;
    int64_t batch, steps, width;
    const tft_tensor *projected, *packed, *h, *c, *mask, *y, *last_h, *last_c, *gates, *cells;
    const tft_tensor *d_y, *d_last_h, *d_last_c, *d_projected, *d_h, *d_c;
} state;

typedef struct tiles {
    row_span sequences;
    tile gate[GATES];
    tile h, c; /* in the backward pass, their gradients */
    tile cell, previous, d_y;
} tiles;

static tiles take_tiles(const state *s, int64_t item, int worker)
{
    int64_t first = item * s->batch / s->work.count;
    tiles t = {.sequences = {first, 1, (item + 1) * s->batch / s->work.count - first}};
    tile *all[TILES] = {&t.gate[0], &t.gate[1], &t.gate[2], &t.gate[3], &t.h, &t.c, &t.cell, &t.previous, &t.d_y};
    float *scratch = scratch_of(&s->work, worker);
    for (int i = 0; i < TILES; i++) *all[i] = take_tile(&scratch, t.sequences.count, s->width);
    return t;
}

static row_span at_step(const state *s, const tiles *t, int64_t step)
{
    return (row_span){t->sequences.first * s->steps + step, s->steps, t->sequences.count};
}

static void load_or_zero(tile to, const tft_tensor *from, row_span span)
{
    if (from) {
        load_tile(to, from, span);
    } else {
        fill_tile(to, NULL, 0);
    }
}

static void load_gates(const state *s, const tiles *t, const tft_tensor *from, row_span span)
{
    for (int64_t row = 0; row < span.count; row++) {
        const float *source = row_of(from, span.first + row * span.step);
        for (int g = 0; g < GATES; g++)
            load_row(tile_row(t->gate[g], row), t->h.width, source + g * s->width, s->width);
    }
}

static void store_gates(const state *s, const tiles *t, const tft_tensor *to, row_span span)
{
    for (int g = 0; g < GATES; g++) store_columns(to, g * s->width, s->width, t->gate[g], span);
}

static bool is_padding(const state *s, const tiles *t, int64_t row, int64_t step)
{
    return s->mask && row_of(s->mask, t->sequences.first + row)[step] == 0;
}

static void update_row(const tiles *t, int64_t row)
{
    for (int64_t i = row * t->h.width; i < (row + 1) * t->h.width; i += LANES) {
        vector gate[GATES];
        for (int g = 0; g < GATES; g++) {
            gate[g] = g == 2 ? vector_tanh(load(t->gate[g].data + i)) : vector_sigmoid(load(t->gate[g].data + i));
            store(t->gate[g].data + i, gate[g]);
        }
        vector c = gate[1] * load(t->c.data + i) + gate[0] * gate[2];
        store(t->c.data + i, c);
        store(t->h.data + i, gate[3] * vector_tanh(c));
    }
}

static void forward_sequences(const void *argument, int64_t item, int worker)
{
    const state *s = argument;
    tiles t = take_tiles(s, item, worker);
    load_or_zero(t.h, s->h, t.sequences);
    load_or_zero(t.c, s->c, t.sequences);
    for (int64_t step = 0; step < s->steps; step++) {
        row_span span = at_step(s, &t, step);
        load_gates(s, &t, s->projected, span);
        for (int g = 0; g < GATES; g++) multiply_tile(t.gate[g], t.h, s->width, s->packed, g);
        for (int64_t row = 0; row < span.count; row++) {
            if (!is_padding(s, &t, row, step)) update_row(&t, row);
        }
        store_gates(s, &t, s->gates, span);
        store_tile(s->cells, t.c, span);
        store_tile(s->y, t.h, span);
    }
    store_tile(s->last_h, t.h, t.sequences);
    store_tile(s->last_c, t.c, t.sequences);
}

/* Turns a row's gates into their deltas, and leaves in `h` only what passes around them. */
static void row_backward(const tiles *t, int64_t row, bool padding)
{
    for (int64_t i = row * t->h.width; i < (row + 1) * t->h.width; i += LANES) {
        vector d_h = load(t->h.data + i) + load(t->d_y.data + i);
        store(t->h.data + i, padding ? d_h : splat(0));
        vector gate[GATES];
        for (int g = 0; g < GATES; g++) gate[g] = padding ? splat(0) : load(t->gate[g].data + i);
        vector squashed = vector_tanh(load(t->cell.data + i));
        vector d_c = load(t->c.data + i) + d_h * gate[3] * (1 - squashed * squashed);
        store(t->gate[0].data + i, d_c * gate[2] * gate[0] * (1 - gate[0]));
        store(t->gate[1].data + i, d_c * load(t->previous.data + i) * gate[1] * (1 - gate[1]));
        store(t->gate[2].data + i, d_c * gate[0] * (1 - gate[2] * gate[2]));
        store(t->gate[3].data + i, d_h * squashed * gate[3] * (1 - gate[3]));
        if (!padding) store(t->c.data + i, d_c * gate[1]);
    }
}

static void backward_sequences(const void *argument, int64_t item, int worker)
{
    const state *s = argument;
    tiles t = take_tiles(s, item, worker);
    load_or_zero(t.h, s->d_last_h, t.sequences);
    load_or_zero(t.c, s->d_last_c, t.sequences);
    for (int64_t step = s->steps - 1; step >= 0; step--) {
        row_span span = at_step(s, &t, step);
        load_gates(s, &t, s->gates, span);
        load_tile(t.cell, s->cells, span);
        load_or_zero(t.previous, step ? s->cells : s->c, step ? at_step(s, &t, step - 1) : t.sequences);
        load_or_zero(t.d_y, s->d_y, span);
        for (int64_t row = 0; row < span.count; row++) row_backward(&t, row, is_padding(s, &t, row, step));
        store_gates(s, &t, s->d_projected, span);
        for (int g = 0; g < GATES; g++) multiply_tile(t.h, t.gate[g], s->width, s->packed, g);
    }
    store_tile(s->d_h, t.h, t.sequences);
    store_tile(s->d_c, t.c, t.sequences);
}

static int64_t workspace_bytes(const tft_call *call)
{
    return scratch_bytes(call, (int64_t)TILES * TILE_ROWS * tft_size(tft_node_input(call->node, "packed"), -1));
}

static tft_error *prepare(tft_call *call)
{
    state s = {PORT(projected), PORT(packed),      PORT(h),     PORT(c),     PORT(mask), PORT(y),
               PORT(last_h),    PORT(last_c),      PORT(gates), PORT(cells), PORT(d_y),  PORT(d_last_h),
               PORT(d_last_c),  PORT(d_projected), PORT(d_h),   PORT(d_c)};
    const tft_tensor *first = tft_input_tensor(call->node, NULL);
    s.batch = first->shape[0];
    s.steps = first->shape[1];
    s.width = first->shape[2] / GATES;
    int64_t items = tft_round_up(tft_divide_up(s.batch, TILE_ROWS), tft_cpu_threads(call));
    s.work = (job){s.projected ? forward_sequences : backward_sequences, tft_min(items, s.batch)};
    return keep_job(call, &s, sizeof s);
}

tft_error *FOR_ISA(register_lstm)(tft_registry *registry)
{
    const uint32_t flags = TFT_KERNEL_TUNED | TFT_KERNEL_ROW_STRIDES;
    TFT_TRY(ADD_KERNEL(registry, .op = "lstm_scan", .flags = flags, .workspace_bytes = workspace_bytes,
                       .prepare = prepare));
    return ADD_KERNEL(registry, .op = "lstm_scan_backward", .flags = flags, .workspace_bytes = workspace_bytes,
                      .prepare = prepare);
}
