/* lstm_scan and its backward pass. An item takes a few sequences through all their steps. No sequence's
 * arithmetic depends on how they are shared out. */
#include "lstm.h"

enum { TILE_WIDTHS = GATES + 5 };

typedef struct tiles {
    row_span sequences;
    tile gates; /* side by side */
    tile h, c;  /* in the backward pass, their gradients */
    tile cell, previous, d_y;
} tiles;

static tiles take_tiles(const scan *s, int64_t item, int worker)
{
    int64_t first = item * s->batch / s->work.count;
    tiles t = {.sequences = {first, 1, (item + 1) * s->batch / s->work.count - first}};
    tile *narrow[] = {&t.h, &t.c, &t.cell, &t.previous, &t.d_y};
    float *scratch = scratch_of(&s->work, worker);
    t.gates = take_tile(&scratch, t.sequences.count, GATES * padded(s->width));
    for (int i = 0; i < TFT_COUNT(narrow); i++) *narrow[i] = take_tile(&scratch, t.sequences.count, s->width);
    return t;
}

/* Before the first step and past the last there are no rows. */
static row_span at_step(const scan *s, const tiles *t, int64_t step)
{
    bool exists = step >= 0 && step < s->steps;
    return (row_span){t->sequences.first * s->steps + step, s->steps, exists ? t->sequences.count : 0};
}

static void load_gates(const scan *s, const tiles *t, const tft_tensor *from, row_span span)
{
    row_finder rows = rows_in(from);
    for (int64_t row = 0; row < span.count; row++) {
        const float *source = find_row(&rows, span.first + row * span.step);
        for (int g = 0; g < GATES; g++)
            load_row(tile_row(t->gates, row) + g * t->h.width, t->h.width, source + g * s->width, s->width);
    }
}

static void store_gates(const scan *s, const tiles *t, const tft_tensor *to, row_span span)
{
    tile gate = t->gates;
    for (int g = 0; g < GATES; g++, gate.data += t->h.width) store_columns(to, g * s->width, s->width, gate, span);
}

/* The gates come first and the cells after, since short chains of dependent work overlap better. */
__attribute__((noinline)) void update_units(float *gates, float *c, float *h, int64_t width)
{
    for (int64_t i = 0; i < 2 * width; i += LANES) store(gates + i, vector_sigmoid(load(gates + i)));
    for (int64_t i = 2 * width; i < 3 * width; i += LANES) store(gates + i, vector_tanh(load(gates + i)));
    for (int64_t i = 3 * width; i < 4 * width; i += LANES) store(gates + i, vector_sigmoid(load(gates + i)));
    for (int64_t i = 0; i < width; i += LANES) {
        vector cell = load(gates + width + i) * load(c + i) + load(gates + i) * load(gates + 2 * width + i);
        store(c + i, cell);
        store(h + i, load(gates + 3 * width + i) * vector_tanh(cell));
    }
}

static void forward_sequences(const void *argument, int64_t item, int worker)
{
    const scan *s = argument;
    const tft_tensor *const written[] = {s->gates, s->cells, s->y};
    tiles t = take_tiles(s, item, worker);
    multiplier by;
    start_multiplier(&by, &s->work);
    load_or_zero(t.h, s->h, t.sequences);
    load_or_zero(t.c, s->c, t.sequences);
    for (int64_t step = 0; step < s->steps; step++) {
        row_span span = at_step(s, &t, step);
        clear_wishes(&by);
        for (int i = 0; i < TFT_COUNT(written); i++) wish_for_rows(&by, written[i], span);
        wish_for_rows(&by, s->projected, at_step(s, &t, step + 1));
        load_gates(s, &t, s->projected, span);
        multiply_tile(&by, t.gates, t.gates, t.h, s->width, s->packed, 0);
        for (int64_t row = 0; row < span.count; row++) {
            if (is_padding(s, t.sequences.first + row, step)) continue;
            update_units(tile_row(t.gates, row), tile_row(t.c, row), tile_row(t.h, row), t.h.width);
        }
        store_gates(s, &t, s->gates, span);
        store_tile(s->cells, t.c, span);
        store_tile(s->y, t.h, span);
    }
    store_tile(s->last_h, t.h, t.sequences);
    store_tile(s->last_c, t.c, t.sequences);
}

/* Turns a row's gates into their deltas, and leaves in `h` only what passes around them. */
static void row_backward(tiles t, int64_t row, bool padding)
{
    int64_t width = t.h.width;
    float *gates = tile_row(t.gates, row);
    for (int64_t i = row * width; i < (row + 1) * width; i += LANES, gates += LANES) {
        vector d_h = load(t.h.data + i) + load(t.d_y.data + i);
        store(t.h.data + i, padding ? d_h : splat(0));
        vector gate[GATES];
        for (int g = 0; g < GATES; g++) gate[g] = padding ? splat(0) : load(gates + g * width);
        vector squashed = vector_tanh(load(t.cell.data + i));
        vector d_c = load(t.c.data + i) + d_h * gate[3] * (1 - squashed * squashed);
        store(gates, d_c * gate[2] * gate[0] * (1 - gate[0]));
        store(gates + width, d_c * load(t.previous.data + i) * gate[1] * (1 - gate[1]));
        store(gates + 2 * width, d_c * gate[0] * (1 - gate[2] * gate[2]));
        store(gates + 3 * width, d_h * squashed * gate[3] * (1 - gate[3]));
        if (!padding) store(t.c.data + i, d_c * gate[1]);
    }
}

static void pass_deltas_back(const scan *s, const tiles *t, multiplier *by)
{
    int64_t width = t->h.width;
    for (int g = 0; g < GATES; g++) {
        operand deltas = {t->gates.data + g * width, t->gates.width};
        operand weight = {(const float *)tft_tensor_data(s->packed) + g * width * width, width * PANEL, true};
        multiply(by, &(product){t->h.rows, width, s->width, deltas, weight, t->h.data, width, t->h.data, width});
    }
}

static void backward_sequences(const void *argument, int64_t item, int worker)
{
    const scan *s = argument;
    tiles t = take_tiles(s, item, worker);
    multiplier by;
    start_multiplier(&by, &s->work);
    load_or_zero(t.h, s->d_last_h, t.sequences);
    load_or_zero(t.c, s->d_last_c, t.sequences);
    load_tile(t.previous, s->cells, at_step(s, &t, s->steps - 1));
    for (int64_t step = s->steps - 1; step >= 0; step--) {
        row_span span = at_step(s, &t, step);
        tile spare = t.cell;
        t.cell = t.previous;
        t.previous = spare;
        load_gates(s, &t, s->gates, span);
        load_or_zero(t.previous, step ? s->cells : s->c, step ? at_step(s, &t, step - 1) : t.sequences);
        load_or_zero(t.d_y, s->d_y, span);
        for (int64_t row = 0; row < span.count; row++)
            row_backward(t, row, is_padding(s, t.sequences.first + row, step));
        store_gates(s, &t, s->d_projected, span);
        clear_wishes(&by);
        wish_for_rows(&by, s->gates, at_step(s, &t, step - 1));
        wish_for_rows(&by, s->cells, at_step(s, &t, step - 2));
        wish_for_rows(&by, s->d_y, at_step(s, &t, step - 1));
        wish_for_rows(&by, s->d_projected, at_step(s, &t, step - 1));
        pass_deltas_back(s, &t, &by);
    }
    store_tile(s->d_h, t.h, t.sequences);
    store_tile(s->d_c, t.c, t.sequences);
}

static int64_t workspace_bytes(const tft_call *call)
{
    return scratch_bytes(call, (int64_t)TILE_WIDTHS * TILE_ROWS * tft_size(tft_node_input(call->node, "packed"), -1));
}

static tft_error *prepare(tft_call *call)
{
    scan s = describe_scan(call);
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
