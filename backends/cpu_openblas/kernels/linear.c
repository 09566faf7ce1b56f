/* Packed and merged weights, and the dense layer. */
#include "tile.h"

enum { MAX_PACKED = 4 };

typedef struct pack_state {
    job work;
    const tft_tensor *weights[MAX_PACKED];
    const tft_tensor *packed[MAX_PACKED];
    int64_t panels[MAX_PACKED];
} pack_state;

static void pack_panel(const void *argument, int64_t item, int worker TFT_UNUSED)
{
    const pack_state *s = argument;
    int which = 0;
    for (; item >= s->panels[which]; which++) item -= s->panels[which];
    const tft_tensor *weight = s->weights[which];
    int64_t rows = tft_tensor_size(weight, -2);
    int64_t first = item * PANEL % padded(rows);
    const float *from = row_of(weight, item * PANEL / padded(rows) * rows + first);
    const int64_t *strides = weight->strides + weight->rank - 2;
    multiplier by;
    start_multiplier(&by, &s->work);
    float *panel = row_of(s->packed[which], item * PANEL);
    int64_t depth = tft_tensor_size(weight, -1);
    /* No product reads the padding, but the search for a value that is not finite does. */
    int64_t filled = by.arithmetic == FP32 ? depth : depth / 2;
    memset(panel + filled * PANEL, 0, (size_t)((padded(depth) - filled) * PANEL) * sizeof *panel);
    pack_right(&by, panel, (matrix){from, tft_min(PANEL, rows - first), depth, strides[0], strides[1]});
}

static tft_error *prepare_pack(tft_call *call)
{
    pack_state s = {.work.task = pack_panel};
    int count = 0;
    tft_value *const *weights = tft_node_inputs(call->node, NULL, &count);
    tft_value *const *packed = tft_node_outputs(call->node, NULL, &count);
    for (int i = 0; i < count; i++) {
        s.weights[i] = tft_value_tensor(weights[i]);
        s.packed[i] = tft_value_tensor(packed[i]);
        s.panels[i] = tft_tensor_rows(s.packed[i]) / PANEL;
        s.work.count += s.panels[i];
    }
    return keep_job(call, &s, sizeof s);
}

typedef struct merge_state {
    job work;
    const tft_tensor *hidden_weight, *hidden_bias, *glu_weight, *glu_bias, *weight, *bias;
    int64_t width, rows;
} merge_state;

static void merge_panel(const void *argument, int64_t item, int worker)
{
    const merge_state *s = argument;
    int64_t panels = padded(s->width) / PANEL;
    int64_t group = item / panels;
    int64_t column = item % panels * PANEL;
    int64_t count = tft_min(PANEL, s->width - column);
    float *scratch = scratch_of(&s->work, worker);
    tile merged = take_tile(&scratch, s->rows, PANEL);
    multiplier by;
    start_multiplier(&by, &(job){.arithmetic = FP32});
    matrix hidden = {row_of(s->hidden_weight, group * s->width) + column, count, s->width, 1, s->width};
    operand glu = {start_of_row(s->glu_weight, group * s->rows), s->width};
    multiply(&by, &(product){s->rows, PANEL, s->width, glu, pack_right(&by, scratch, hidden), merged.data, PANEL});
    store_columns(s->weight, column, count, merged, (row_span){group * s->rows, 1, s->rows});
    for (int64_t row = 0; !column && row < s->rows; row++) {
        float carried = dot(glu.data + row * s->width, start_of_row(s->hidden_bias, group), s->width);
        row_of(s->bias, group)[row] = row_of(s->glu_bias, group)[row] + carried;
    }
}

static int64_t merge_workspace(const tft_call *call)
{
    const tft_value *weight = tft_node_input(call->node, "glu_weight");
    return scratch_bytes(call, PANEL * (tft_size(weight, -2) + padded(tft_size(weight, -1))));
}

static tft_error *prepare_merge(tft_call *call)
{
    merge_state s = {PORT(hidden_weight), PORT(hidden_bias), PORT(glu_weight),
                     PORT(glu_bias),      PORT(weight),      PORT(bias)};
    s.width = tft_tensor_size(s.weight, -1);
    s.rows = tft_tensor_size(s.weight, -2);
    s.work = (job){merge_panel, tft_tensor_size(s.weight, -3) * padded(s.width) / PANEL};
    return keep_job(call, &s, sizeof s);
}

typedef struct linear_state {
    job work;
    const tft_tensor *x, *packed, *bias, *addend, *y;
    int64_t rows, tile_rows;
} linear_state;

static row_span span_of(const linear_state *s, int64_t item)
{
    return (row_span){item * s->tile_rows, 1, tft_min(s->tile_rows, s->rows - item * s->tile_rows)};
}

static void linear_tile(const void *argument, int64_t item, int worker)
{
    const linear_state *s = argument;
    row_span span = span_of(s, item);
    int64_t width = tft_tensor_size(s->y, -1);
    float *scratch = scratch_of(&s->work, worker);
    tile x = take_tile(&scratch, span.count, tft_tensor_size(s->x, -1));
    tile y = take_tile(&scratch, span.count, width);
    tile bias = take_tile(&scratch, 1, width);
    multiplier by;
    start_multiplier(&by, &s->work);
    wish_for_rows(&by, s->y, span);
    wish_for_rows(&by, s->addend, span);
    wish_for_rows(&by, s->x, span_of(s, item + 1));
    load_tile(x, s->x, span);
    fill_tile(bias, row_of(s->bias, 0), width);
    multiply_tile(&by, y, repeated_row(bias.data), x, tft_tensor_size(s->x, -1), s->packed, 0);
    row_finder addends = rows_in(s->addend);
    for (int64_t row = 0; s->addend && row < span.count; row++)
        add_floats(tile_row(y, row), find_row(&addends, span.first + row), width);
    store_tile(s->y, y, span);
}

static int64_t linear_workspace(const tft_call *call)
{
    const tft_tensor *packed = tft_input_tensor(call->node, "packed");
    return scratch_bytes(call, (TILE_ROWS + 1) * (packed->shape[0] + packed->shape[1]));
}

static tft_error *prepare_linear(tft_call *call)
{
    linear_state s = {PORT(x), PORT(packed), PORT(bias), PORT(addend), PORT(y)};
    s.rows = tft_tensor_rows(s.x);
    s.tile_rows = choose_tile_rows(call, s.rows, 1);
    s.work = (job){linear_tile, tft_divide_up(s.rows, s.tile_rows)};
    return keep_job(call, &s, sizeof s);
}

tft_error *FOR_ISA(register_linear)(tft_registry *registry)
{
    TFT_TRY(ADD_KERNEL(registry, .op = "pack", .flags = TFT_KERNEL_TUNED | TFT_KERNEL_ANY_STRIDES,
                       .prepare = prepare_pack));
    TFT_TRY(ADD_KERNEL(registry, .op = "merge_layers", .flags = TFT_KERNEL_TUNED, .workspace_bytes = merge_workspace,
                       .prepare = prepare_merge));
    return ADD_KERNEL(registry, .op = "fused_linear", .flags = TFT_KERNEL_TUNED | TFT_KERNEL_ROW_STRIDES,
                      .workspace_bytes = linear_workspace, .prepare = prepare_linear);
}
