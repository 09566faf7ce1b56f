/* Fidelities on the CPU. A thread takes a square tile, sums its inner products with BLAS, and squares their moduli
 * while they are in its cache. The plain kernel is the same with loops in place of BLAS. */
#include <string.h>

#include "cpu.h"

/* BLAS sums this many amplitudes in their own precision, and the rest of the sum is in f64. */
enum { STRETCH = 4096 };
enum { CBLAS_ROW_MAJOR = 101, CBLAS_AS_IS = 111, CBLAS_ADJOINT = 113 };

typedef void complex_gemm(int order, int a_form, int b_form, int m, int n, int k, const void *alpha, const void *a,
                          int a_stride, const void *b, int b_stride, const void *beta, void *c, int c_stride);

typedef struct product_call {
    overlap_call block;
    complex_gemm *gemm; /* NULL in the plain kernel */
    tft_dtype dtype;    /* of an amplitude's parts */
    int64_t side;
    double *workspace;
} product_call;

typedef struct tile {
    int64_t first_row, first_column;
    int height, width; /* of the part that is wanted */
} tile;

/* Small blocks need small tiles to keep the threads busy, and large tiles spend less on packing. */
static int64_t tile_side(const tft_tensor *overlaps)
{
    int64_t count = tft_tensor_count(overlaps);
    return count >= 1024 * 512 ? 128 : count >= 256 * 128 ? 64 : 32;
}

/* For a tile's complex sums, and for those of one stretch. */
static int64_t doubles_per_worker(int64_t side)
{
    return 4 * side * side;
}

static int64_t workspace_bytes(const tft_call *call)
{
    int64_t side = tile_side(tft_output_tensor(call->node, "overlaps"));
    return tft_cpu_threads(call) * doubles_per_worker(side) * (int64_t)sizeof(double);
}

static const void *amplitude_at(const tft_tensor *states, int64_t state, int64_t index)
{
    return (const char *)tft_tensor_data(states) + (state * states->shape[1] + index) * tft_dtype_bytes(states->dtype);
}

static void sum_with_blas(const product_call *p, tile t, double *sums)
{
    static const float narrow_one[2] = {1, 0};
    static const double wide_one[2] = {1, 0};
    static const double zero[2] = {0, 0};
    double *partial = sums + 2 * p->side * p->side;
    int64_t size = p->block.rows->shape[1];
    for (int64_t first = 0; first < size; first += STRETCH) {
        p->gemm(CBLAS_ROW_MAJOR, CBLAS_AS_IS, CBLAS_ADJOINT, t.height, t.width, (int)tft_min(size, STRETCH),
                p->dtype == TFT_F32 ? (const void *)narrow_one : wide_one,
                amplitude_at(p->block.rows, t.first_row, first), (int)size,
                amplitude_at(p->block.columns, t.first_column, first), (int)size, zero, partial, t.width);
        for (int i = 0; i < 2 * t.height * t.width; i++) sums[i] += real_at(partial, p->dtype, i);
    }
}

static void sum_plainly(const product_call *p, tile t, double *sums)
{
    for (int i = 0; i < t.height * t.width; i++) {
        const void *a = amplitude_at(p->block.rows, t.first_row + i / t.width, 0);
        const void *b = amplitude_at(p->block.columns, t.first_column + i % t.width, 0);
        for (int64_t k = 0; k < 2 * p->block.rows->shape[1]; k += 2) {
            double a_re = real_at(a, p->dtype, k);
            double a_im = real_at(a, p->dtype, k + 1);
            sums[2 * i] += a_re * real_at(b, p->dtype, k) + a_im * real_at(b, p->dtype, k + 1);
            sums[2 * i + 1] += a_im * real_at(b, p->dtype, k) - a_re * real_at(b, p->dtype, k + 1);
        }
    }
}

/* The widths of the rows rise or stay, until they drop to 0. */
static tile wanted_part(const product_call *p, int64_t first_row, int64_t first_column)
{
    tile t = {first_row, first_column};
    for (int64_t row = first_row; row < tft_min(first_row + p->side, p->block.overlaps->shape[0]); row++) {
        int64_t width = overlap_call_width(&p->block, row) - first_column;
        if (width <= 0) continue;
        t.height = (int)(row - first_row + 1);
        t.width = (int)tft_min(width, p->side);
    }
    return t;
}

static void write_tile(const product_call *p, tile t, const double *sums)
{
    const int64_t *shape = p->block.overlaps->shape;
    for (int64_t i = 0; i < tft_min(p->side, shape[0] - t.first_row); i++) {
        int64_t wanted = overlap_call_width(&p->block, t.first_row + i) - t.first_column;
        for (int64_t j = 0; j < tft_min(p->side, shape[1] - t.first_column); j++) {
            const double *sum = sums + 2 * (i * t.width + j);
            overlap_call_set(&p->block, t.first_row + i, t.first_column + j,
                             j < wanted ? sum[0] * sum[0] + sum[1] * sum[1] : 0);
        }
    }
}

static void compute_tile(const void *argument, int64_t index, int worker)
{
    const product_call *p = argument;
    int64_t across = tft_divide_up(p->block.overlaps->shape[1], p->side);
    tile t = wanted_part(p, index / across * p->side, index % across * p->side);
    double *sums = p->workspace + worker * doubles_per_worker(p->side);
    memset(sums, 0, 2 * sizeof *sums * (size_t)t.height * (size_t)t.width);
    if (t.height) (p->gemm ? sum_with_blas : sum_plainly)(p, t, sums);
    write_tile(p, t, sums);
}

static complex_gemm *find_gemm(const tft_call *call)
{
    const tft_cpu_services *services = call->services;
    const tft_tensor *rows = tft_input_tensor(call->node, "rows");
    if (!(call->kernel->flags & TFT_KERNEL_TUNED) || !services->blas_symbol || rows->shape[1] > INT32_MAX) return NULL;
    return (complex_gemm *)services->blas_symbol(call->device, rows->dtype == TFT_C64 ? "cblas_cgemm" : "cblas_zgemm");
}

static bool has_blas(const tft_call *call)
{
    return find_gemm(call) != NULL;
}

static tft_error *prepare(tft_call *call)
{
    product_call *p = tft_node_alloc(call->node, 1, sizeof *p);
    if (!p) return tft_error_no_memory();
    overlap_call block = overlap_call_of(call->node);
    *p = (product_call){block, find_gemm(call), block.rows->dtype == TFT_C64 ? TFT_F32 : TFT_F64,
                        tile_side(block.overlaps), tft_tensor_data(&call->workspace)};
    call->state = p;
    return NULL;
}

static tft_error *launch(const tft_call *call)
{
    const product_call *p = call->state;
    const int64_t *shape = p->block.overlaps->shape;
    tft_cpu_parallel(call, tft_divide_up(shape[0], p->side) * tft_divide_up(shape[1], p->side), compute_tile, p);
    return NULL;
}

tft_error *register_cpu_overlaps(tft_registry *registry)
{
    tft_kernel kernel = {sizeof kernel,
                         .name = "plain",
                         .op = "state_overlaps",
                         .dialect = TFT_DIALECT_CPU,
                         .workspace_bytes = workspace_bytes,
                         .prepare = prepare,
                         .launch = launch};
    TFT_TRY(tft_registry_add_kernel(registry, &kernel));
    kernel.name = "blas_tiles";
    kernel.flags = TFT_KERNEL_TUNED;
    kernel.priority = 1;
    kernel.supports = has_blas;
    return tft_registry_add_kernel(registry, &kernel);
}
