/* matmul through OpenBLAS. A product is cut along its rows or, when it is long and thin as a weight's
 * gradient is, along its inner axis. The cuts follow from the shapes alone, never from the thread count. */
#include "kernels.h"

enum { TILE_ROWS = 192, SHORTEST_SPLIT = 768, MOST_PIECES = 32, SUM_ELEMENTS = 1 << 12 };

typedef struct state {
    job work;
    tft_tensor x, y; /* repeated to the batch shape of the product */
    int64_t m, n, k, batches, row_tiles, splits;
    float *product, *row_sum;
    float *partial_products, *partial_sums; /* [splits, ...], or the results themselves when there is one split */
} state;

static tft_tensor over_batches(const tft_tensor *operand, const tft_tensor *product)
{
    tft_tensor shape = *product;
    shape.shape[shape.rank - 2] = tft_tensor_size(operand, -2);
    shape.shape[shape.rank - 1] = tft_tensor_size(operand, -1);
    tft_tensor_broadcast(operand, &shape, &shape);
    return shape;
}

static state describe(const tft_call *call)
{
    const tft_tensor *x = tft_input_tensor(call->node, "x");
    const tft_tensor *product = tft_output_tensor(call->node, "product");
    state s = {.x = over_batches(x, product), .y = over_batches(tft_input_tensor(call->node, "y"), product)};
    s.m = tft_tensor_size(product, -2);
    s.n = tft_tensor_size(product, -1);
    s.k = tft_tensor_size(x, -1);
    s.batches = tft_tensor_rows(product) / s.m;
    s.row_tiles = tft_divide_up(s.m, s.k >= (int64_t)2 * SHORTEST_SPLIT ? 4 * TILE_ROWS : TILE_ROWS);
    s.splits = tft_max(1, tft_min(s.k / SHORTEST_SPLIT, MOST_PIECES / (s.batches * s.row_tiles)));
    return s;
}

/* How BLAS can read a matrix: as it is, or transposed. False when it cannot. */
static bool blas_layout(const tft_tensor *matrix, int64_t *out_stride, bool *out_transposed)
{
    int64_t rows = matrix->shape[matrix->rank - 2];
    int64_t columns = matrix->shape[matrix->rank - 1];
    int64_t row_stride = matrix->strides[matrix->rank - 2];
    int64_t column_stride = matrix->strides[matrix->rank - 1];
    *out_transposed = columns > 1 && column_stride != 1;
    *out_stride = *out_transposed ? column_stride : rows > 1 ? row_stride : columns;
    bool dense = *out_transposed ? (rows == 1 || row_stride == 1) && *out_stride >= rows : *out_stride >= columns;
    return dense && *out_stride <= INT32_MAX && rows <= INT32_MAX;
}

static void multiply_plainly(const state *s, const tft_cpu_product *p)
{
    const int64_t *a = s->x.strides + s->x.rank - 2;
    const int64_t *b = s->y.strides + s->y.rank - 2;
    memset(p->c, 0, (size_t)(p->m * p->n) * sizeof(float));
    for (int64_t i = 0; i < p->m; i++) {
        for (int64_t k = 0; k < p->k; k++) {
            for (int64_t j = 0; j < p->n; j++)
                p->c[i * p->n + j] += p->a[i * a[0] + k * a[1]] * p->b[k * b[0] + j * b[1]];
        }
    }
}

static void sum_rows(const state *s, const tft_cpu_product *p, float *restrict sums)
{
    const int64_t *a = s->x.strides + s->x.rank - 2;
    memset(sums, 0, (size_t)p->m * sizeof *sums);
    for (int64_t k = 0; k < p->k; k++) {
        for (int64_t i = 0; i < p->m; i++) sums[i] += p->a[i * a[0] + k * a[1]];
    }
}

static void multiply_piece(const void *argument, int64_t item, int worker TFT_UNUSED)
{
    const state *s = argument;
    int64_t batch = item % s->batches;
    int64_t tile = item / s->batches % s->row_tiles;
    int64_t split = item / s->batches / s->row_tiles;
    int64_t row = tile * s->m / s->row_tiles;
    int64_t inner = split * s->k / s->splits;
    int64_t out_row = (split * s->batches + batch) * s->m + row;
    tft_cpu_product p = {(tile + 1) * s->m / s->row_tiles - row, s->n, (split + 1) * s->k / s->splits - inner,
                         .c_stride = s->n};
    p.a = row_of(&s->x, batch * s->m + row) + inner * s->x.strides[s->x.rank - 1];
    p.b = row_of(&s->y, batch * s->k + inner);
    p.c = s->partial_products + out_row * s->n;
    if (blas_layout(&s->x, &p.a_stride, &p.transpose_a) && blas_layout(&s->y, &p.b_stride, &p.transpose_b)) {
        blas_product(&s->work, p);
    } else {
        multiply_plainly(s, &p);
    }
    if (s->row_sum) sum_rows(s, &p, s->partial_sums + out_row);
}

static void add_splits(const float *partials, int64_t splits, int64_t count, int64_t first, float *restrict out)
{
    int64_t end = tft_min(first + SUM_ELEMENTS, count);
    for (int64_t i = first; i < end; i++) out[i] = partials[i];
    for (int64_t split = 1; split < splits; split++) {
        for (int64_t i = first; i < end; i++) out[i] += partials[split * count + i];
    }
}

static void add_piece(const void *argument, int64_t item, int worker TFT_UNUSED)
{
    const state *s = argument;
    add_splits(s->partial_products, s->splits, s->batches * s->m * s->n, item * SUM_ELEMENTS, s->product);
    if (s->row_sum) add_splits(s->partial_sums, s->splits, s->batches * s->m, item * SUM_ELEMENTS, s->row_sum);
}

static int64_t workspace_bytes(const tft_call *call)
{
    state s = describe(call);
    return s.splits == 1 ? 0 : s.splits * s.batches * s.m * (s.n + 1) * (int64_t)sizeof(float);
}

static tft_error *prepare(tft_call *call)
{
    state s = describe(call);
    s.product = output_data(call, "product");
    s.row_sum = output_data(call, "row_sum");
    s.partial_products = s.splits == 1 ? s.product : tft_tensor_data(&call->workspace);
    s.partial_sums = s.splits == 1 ? s.row_sum : s.partial_products + s.splits * s.batches * s.m * s.n;
    return keep_job(call, &s, sizeof s);
}

static tft_error *launch(const tft_call *call)
{
    const state *s = call->state;
    tft_cpu_parallel(call, s->splits * s->row_tiles * s->batches, multiply_piece, s);
    if (s->splits > 1) tft_cpu_parallel(call, tft_divide_up(s->batches * s->m * s->n, SUM_ELEMENTS), add_piece, s);
    return NULL;
}

tft_error *FOR_ISA(register_matmul)(tft_registry *registry)
{
    return ADD_KERNEL(registry, .op = "matmul", .flags = TFT_KERNEL_ANY_STRIDES, .workspace_bytes = workspace_bytes,
                      .prepare = prepare, .launch = launch);
}
