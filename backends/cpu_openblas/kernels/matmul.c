/* matmul, by our own product or, as the baseline, by OpenBLAS. A piece is a block of the result. A product that is long
 * and thin, as a weight's gradient is, is also split along its inner axis. The splits follow from the shapes alone,
 * never from the thread count. */
#include "tile.h"

enum {
    BLOCK_SIDE = 256,
    CHUNK_DEPTH = 112, /* three panels of it fit the first cache, and do not start in the same set */
    SHORTEST_SPLIT = 384,
    ENOUGH_PIECES = 32,
    SUM_ELEMENTS = 1 << 11,
    COST_OF_A_BLOCK = 24, /* in rows */
};

typedef struct state {
    job work;
    tft_tensor x, y; /* repeated to the batch shape of the product */
    int64_t m, n, k, batches, block_rows, block_columns, row_blocks, column_blocks, splits;
    float *product, *row_sum;
    float *partial_products, *partial_sums; /* [splits, ...], or the results themselves when there is one split */
} state;

/* out = left right^T. */
typedef struct piece {
    matrix left, right;
    float *out;
    float *row_sum; /* NULL when it is not wanted of this piece */
} piece;

static tft_tensor over_batches(const tft_tensor *factor, const tft_tensor *result)
{
    tft_tensor shape = *result;
    shape.shape[shape.rank - 2] = tft_tensor_size(factor, -2);
    shape.shape[shape.rank - 1] = tft_tensor_size(factor, -1);
    tft_tensor_broadcast(factor, &shape, &shape);
    return shape;
}

static void cut_rows(state *s, int64_t blocks)
{
    s->block_rows = padded(tft_divide_up(s->m, blocks));
    s->row_blocks = tft_divide_up(s->m, s->block_rows);
    s->work.count = s->splits * s->batches * s->row_blocks * s->column_blocks;
}

/* Our product gives the same bits for any blocks, so it takes those that keep all threads busy. */
static void balance_rows(state *s, int threads)
{
    int64_t best = s->row_blocks;
    int64_t best_cost = INT64_MAX;
    for (int64_t blocks = best, end = best + threads; blocks < end; blocks++) {
        cut_rows(s, blocks);
        int64_t cost = tft_divide_up(s->work.count, threads) * (s->block_rows + COST_OF_A_BLOCK);
        if (cost < best_cost) best = blocks;
        best_cost = tft_min(cost, best_cost);
    }
    cut_rows(s, best);
}

static state describe(const tft_call *call)
{
    const tft_tensor *x = tft_input_tensor(call->node, "x");
    const tft_tensor *result = tft_output_tensor(call->node, "product");
    state s = {.x = over_batches(x, result), .y = over_batches(tft_input_tensor(call->node, "y"), result)};
    s.m = tft_tensor_size(result, -2);
    s.n = tft_tensor_size(result, -1);
    s.k = tft_tensor_size(x, -1);
    s.batches = tft_tensor_rows(result) / s.m;
    s.column_blocks = tft_divide_up(s.n, BLOCK_SIDE);
    s.block_columns = padded(tft_divide_up(s.n, s.column_blocks));
    s.splits = 1;
    cut_rows(&s, tft_divide_up(s.m, BLOCK_SIDE));
    for (; 2 * s.work.count <= ENOUGH_PIECES && 2 * s.splits * SHORTEST_SPLIT <= s.k; s.splits *= 2) s.work.count *= 2;
    if (call->kernel->flags & TFT_KERNEL_TUNED) balance_rows(&s, tft_cpu_threads(call));
    return s;
}

/* Neighbouring pieces read the same part of y. */
static piece piece_at(const state *s, int64_t item)
{
    const int64_t *x = s->x.strides + s->x.rank - 2;
    const int64_t *y = s->y.strides + s->y.rank - 2;
    int64_t row = item % s->row_blocks * s->block_rows;
    item /= s->row_blocks;
    int64_t column = item % s->column_blocks * s->block_columns;
    item /= s->column_blocks;
    int64_t batch = item % s->batches;
    int64_t split = item / s->batches;
    int64_t inner = split * s->k / s->splits;
    int64_t depth = (split + 1) * s->k / s->splits - inner;
    int64_t out_row = (split * s->batches + batch) * s->m + row;
    return (piece){
        {start_of_row(&s->x, batch * s->m + row) + inner * x[1], tft_min(s->block_rows, s->m - row), depth, x[0], x[1]},
        {start_of_row(&s->y, batch * s->k + inner) + column * y[1], tft_min(s->block_columns, s->n - column), depth,
         y[1], y[0]},
        s->partial_products + out_row * s->n + column,
        s->row_sum && !column ? s->partial_sums + out_row : NULL};
}

static void add_row_sums(matrix of, float *restrict sums)
{
    int64_t row = 0;
    for (; of.row_stride == 1 && row + LANES <= of.rows; row += LANES) {
        vector sum = {0};
        for (int64_t k = 0; k < of.depth; k++) sum += load(of.data + row + k * of.depth_stride);
        store(sums + row, load(sums + row) + sum);
    }
    for (; row < of.rows; row++) {
        float sum = 0;
        for (int64_t k = 0; k < of.depth; k++) sum += of.data[row * of.row_stride + k * of.depth_stride];
        sums[row] += sum;
    }
}

static matrix chunk_of(matrix whole, int64_t first)
{
    whole.data += first * whole.depth_stride;
    whole.depth = tft_min(CHUNK_DEPTH, whole.depth - first);
    return whole;
}

static void wish_for_matrix(multiplier *by, matrix of)
{
    if (of.row_stride == 1) {
        for (int64_t k = 0; k < of.depth; k++) wish_for(by, of.data + k * of.depth_stride, of.rows);
    } else if (of.depth_stride == 1) {
        for (int64_t row = 0; row < of.rows; row++) wish_for(by, of.data + row * of.row_stride, of.depth);
    }
}

static void wish_for_chunk(multiplier *by, piece of, int64_t first)
{
    wish_for_matrix(by, chunk_of(of.left, first));
    wish_for_matrix(by, chunk_of(of.right, first));
}

static int64_t scratch_floats(const state *s)
{
    return (s->block_rows + s->block_columns) * CHUNK_DEPTH + s->block_rows * s->block_columns;
}

static void multiply_piece(const void *argument, int64_t item, int worker)
{
    const state *s = argument;
    piece p = piece_at(s, item);
    float *scratch = (float *)tft_tensor_data(&s->work.call->workspace) + worker * scratch_floats(s);
    tile sums = take_tile(&scratch, p.left.rows, p.right.rows);
    float *left_panels = scratch;
    float *right_panels = scratch + s->block_rows * CHUNK_DEPTH;
    multiplier by;
    start_multiplier(&by, &s->work);
    if (p.row_sum) memset(p.row_sum, 0, (size_t)p.left.rows * sizeof(float));
    for (int64_t first = 0; first < p.left.depth; first += CHUNK_DEPTH) {
        matrix left = chunk_of(p.left, first);
        product chunk = {sums.rows,
                         sums.width,
                         left.depth,
                         pack_left(&by, left_panels, left),
                         pack_right(&by, right_panels, chunk_of(p.right, first)),
                         sums.data,
                         sums.width,
                         first ? sums.data : NULL,
                         sums.width};
        if (p.row_sum) add_row_sums(left, p.row_sum);
        clear_wishes(&by);
        if (first + CHUNK_DEPTH < p.left.depth) {
            wish_for_chunk(&by, p, first + CHUNK_DEPTH);
        } else {
            wish_for_matrix(&by, (matrix){p.out, p.left.rows, p.right.rows, s->n, 1});
            if (item + 1 < s->work.count) wish_for_chunk(&by, piece_at(s, item + 1), 0);
        }
        multiply(&by, &chunk);
    }
    for (int64_t row = 0; row < sums.rows; row++) copy_floats(p.out + row * s->n, tile_row(sums, row), p.right.rows);
}

/* How BLAS can read a matrix: as it is, or transposed. False when it cannot. */
static bool blas_layout(matrix of, int64_t *out_stride, bool *out_transposed)
{
    *out_transposed = of.depth > 1 && of.depth_stride != 1;
    *out_stride = *out_transposed ? of.depth_stride : of.rows > 1 ? of.row_stride : of.depth;
    bool dense =
        *out_transposed ? (of.rows == 1 || of.row_stride == 1) && *out_stride >= of.rows : *out_stride >= of.depth;
    return dense && *out_stride <= INT32_MAX && of.depth <= INT32_MAX;
}

static void multiply_plainly(const piece *p, int64_t out_stride)
{
    for (int64_t i = 0; i < p->left.rows; i++) {
        for (int64_t j = 0; j < p->right.rows; j++) {
            const float *left = p->left.data + i * p->left.row_stride;
            const float *right = p->right.data + j * p->right.row_stride;
            float sum = 0;
            for (int64_t k = 0; k < p->left.depth; k++)
                sum += left[k * p->left.depth_stride] * right[k * p->right.depth_stride];
            p->out[i * out_stride + j] = sum;
        }
    }
}

static void multiply_piece_by_blas(const void *argument, int64_t item, int worker TFT_UNUSED)
{
    const state *s = argument;
    piece p = piece_at(s, item);
    tft_cpu_product call = {p.left.rows,  p.right.rows, p.left.depth,    p.left.data,
                            p.right.data, p.out,        .c_stride = s->n};
    bool fits = s->n <= INT32_MAX && blas_layout(p.left, &call.a_stride, &call.transpose_a) &&
                blas_layout(p.right, &call.b_stride, &call.transpose_b);
    call.transpose_b = !call.transpose_b;
    if (fits) {
        blas_product(&s->work, call);
    } else {
        multiply_plainly(&p, s->n);
    }
    if (!p.row_sum) return;
    memset(p.row_sum, 0, (size_t)p.left.rows * sizeof(float));
    add_row_sums(p.left, p.row_sum);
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

/* Each worker's scratch memory comes first, and then the partial results. */
static int64_t partials_offset(const tft_call *call, const state *s)
{
    return call->kernel->flags & TFT_KERNEL_TUNED ? tft_cpu_threads(call) * scratch_floats(s) : 0;
}

static int64_t workspace_bytes(const tft_call *call)
{
    state s = describe(call);
    int64_t partials = s.splits == 1 ? 0 : s.splits * s.batches * s.m * (s.n + 1);
    return (partials_offset(call, &s) + partials) * (int64_t)sizeof(float);
}

static tft_error *prepare(tft_call *call)
{
    state s = describe(call);
    s.work.task = call->kernel->flags & TFT_KERNEL_TUNED ? multiply_piece : multiply_piece_by_blas;
    s.product = output_data(call, "product");
    s.row_sum = output_data(call, "row_sum");
    s.partial_products =
        s.splits == 1 ? s.product : (float *)tft_tensor_data(&call->workspace) + partials_offset(call, &s);
    s.partial_sums = s.splits == 1 ? s.row_sum : s.partial_products + s.splits * s.batches * s.m * s.n;
    return keep_job(call, &s, sizeof s);
}

static tft_error *launch(const tft_call *call)
{
    const state *s = call->state;
    tft_cpu_parallel(call, s->work.count, s->work.task, s);
    if (s->splits > 1) tft_cpu_parallel(call, tft_divide_up(s->batches * s->m * s->n, SUM_ELEMENTS), add_piece, s);
    return NULL;
}

tft_error *FOR_ISA(register_matmul)(tft_registry *registry)
{
    TFT_TRY(ADD_KERNEL(registry, .op = "matmul", .flags = TFT_KERNEL_ANY_STRIDES | TFT_KERNEL_TUNED, .priority = 1,
                       .workspace_bytes = workspace_bytes, .prepare = prepare, .launch = launch));
    return ADD_KERNEL(registry, .op = "matmul", .name = "openblas", .flags = TFT_KERNEL_ANY_STRIDES,
                      .workspace_bytes = workspace_bytes, .prepare = prepare, .launch = launch);
}
