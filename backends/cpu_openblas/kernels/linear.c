/* Packing, the product on packed weights, and the dense layer. */
#include "tile.h"

/* As many rows as leave registers for their sums, one panel row and one broadcast. */
enum {
    VECTORS = PANEL / LANES,
    STEP_ROWS = LANES == 16  ? 12
                : LANES == 8 ? 6
                             : 3,
    SHORT_STEP_ROWS = LANES == 4 ? 2 : 4
};

static inline __attribute__((always_inline)) void multiply_step(int rows, float *out, int64_t out_stride,
                                                                const float *in, int64_t in_stride, const float *panel,
                                                                int64_t depth)
{
    vector sums[STEP_ROWS][VECTORS];
#pragma GCC unroll 12
    for (int i = 0; i < rows * VECTORS; i++)
        sums[i / VECTORS][i % VECTORS] = load(out + i / VECTORS * out_stride + i % VECTORS * LANES);
    for (int64_t k = 0; k < depth; k++) {
#pragma GCC unroll 12
        for (int i = 0; i < rows * VECTORS; i++) {
            sums[i / VECTORS][i % VECTORS] +=
                in[i / VECTORS * in_stride + k] * load(panel + k * PANEL + i % VECTORS * LANES);
        }
    }
#pragma GCC unroll 12
    for (int i = 0; i < rows * VECTORS; i++)
        store(out + i / VECTORS * out_stride + i % VECTORS * LANES, sums[i / VECTORS][i % VECTORS]);
}

void multiply_tile(tile out, tile in, int64_t depth, const tft_tensor *packed, int64_t index)
{
    const float *matrix = (const float *)tft_tensor_data(packed) + index * out.width * in.width;
    for (int64_t column = 0; column < out.width; column += PANEL) {
        const float *panel = matrix + column * in.width;
        int64_t row = 0;
        for (; row + STEP_ROWS <= out.rows; row += STEP_ROWS) {
            multiply_step(STEP_ROWS, tile_row(out, row) + column, out.width, tile_row(in, row), in.width, panel, depth);
        }
        for (; row + SHORT_STEP_ROWS <= out.rows; row += SHORT_STEP_ROWS) {
            multiply_step(SHORT_STEP_ROWS, tile_row(out, row) + column, out.width, tile_row(in, row), in.width, panel,
                          depth);
        }
        for (; row < out.rows; row++)
            multiply_step(1, tile_row(out, row) + column, out.width, tile_row(in, row), in.width, panel, depth);
    }
}

enum { MAX_PACKED = 4 };

typedef struct pack_state {
    job work;
    const tft_tensor *weights[MAX_PACKED];
    const tft_tensor *packed[MAX_PACKED];
} pack_state;

static void pack_panel(const void *argument, int64_t item, int worker TFT_UNUSED)
{
    const pack_state *s = argument;
    int which = 0;
    for (; item >= tft_tensor_rows(s->packed[which]) / PANEL; which++)
        item -= tft_tensor_rows(s->packed[which]) / PANEL;
    const tft_tensor *weight = s->weights[which];
    int64_t rows = tft_tensor_size(weight, -2);
    int64_t depth = tft_tensor_size(weight, -1);
    int64_t first = item * PANEL % padded(rows);
    const float *from = row_of(weight, item * PANEL / padded(rows) * rows + first);
    const int64_t *strides = weight->strides + weight->rank - 2;
    float *panel = row_of(s->packed[which], item * PANEL);
    int64_t count = tft_min(PANEL, rows - first);
    if (count < PANEL || depth < padded(depth)) memset(panel, 0, (size_t)padded(depth) * PANEL * sizeof *panel);
    for (int64_t k = 0; k < depth; k++) {
        for (int64_t i = 0; i < count; i++) panel[k * PANEL + i] = from[i * strides[0] + k * strides[1]];
    }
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
        s.work.count += tft_tensor_rows(s.packed[i]) / PANEL;
    }
    return keep_job(call, &s, sizeof s);
}

typedef struct linear_state {
    job work;
    const tft_tensor *x, *packed, *y;
    const float *bias;
    const tft_tensor *addend;
} linear_state;

static void linear_tile(const void *argument, int64_t item, int worker)
{
    const linear_state *s = argument;
    row_span span = {item * TILE_ROWS, 1, tft_min(TILE_ROWS, tft_tensor_rows(s->x) - item * TILE_ROWS)};
    float *scratch = scratch_of(&s->work, worker);
    tile x = take_tile(&scratch, span.count, tft_tensor_size(s->x, -1));
    tile y = take_tile(&scratch, span.count, tft_tensor_size(s->y, -1));
    load_tile(x, s->x, span);
    fill_tile(y, s->bias, tft_tensor_size(s->y, -1));
    for (int64_t row = 0; s->addend && row < span.count; row++) {
        const float *addend = row_of(s->addend, span.first + row);
        for (int64_t i = 0, width = tft_tensor_size(s->y, -1); i < width; i++) tile_row(y, row)[i] += addend[i];
    }
    multiply_tile(y, x, tft_tensor_size(s->x, -1), s->packed, 0);
    store_tile(s->y, y, span);
}

static int64_t linear_workspace(const tft_call *call)
{
    const tft_tensor *packed = tft_input_tensor(call->node, "packed");
    return scratch_bytes(call, TILE_ROWS * (packed->shape[0] + packed->shape[1]));
}

static tft_error *prepare_linear(tft_call *call)
{
    const tft_tensor *x = tft_input_tensor(call->node, "x");
    linear_state s = {{linear_tile, tft_divide_up(tft_tensor_rows(x), TILE_ROWS)},
                      x,
                      tft_input_tensor(call->node, "packed"),
                      tft_output_tensor(call->node, NULL),
                      input_data(call, "bias"),
                      tft_input_tensor(call->node, "addend")};
    return keep_job(call, &s, sizeof s);
}

tft_error *FOR_ISA(register_linear)(tft_registry *registry)
{
    TFT_TRY(ADD_KERNEL(registry, .op = "pack", .flags = TFT_KERNEL_TUNED | TFT_KERNEL_ANY_STRIDES,
                       .prepare = prepare_pack));
    return ADD_KERNEL(registry, .op = "fused_linear", .flags = TFT_KERNEL_TUNED | TFT_KERNEL_ROW_STRIDES,
                      .workspace_bytes = linear_workspace, .prepare = prepare_linear);
}
