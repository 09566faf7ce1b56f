/* Fidelities on the CPU. A thread takes a square tile, and squares the moduli while the sums are in its cache. */
#include "cpu.h"

enum { SMALLEST_TILE_SIDE = 32, FIDELITY_BYTES = LARGEST_TILE_SIDE * LARGEST_TILE_SIDE * sizeof(double) };

typedef struct product_call {
    overlap_call block;
    const cpu_routines *routines; /* NULL in the plain kernel */
    tft_dtype dtype;              /* of an amplitude's parts */
    int64_t side;
    char *workspace;
    int64_t worker_bytes;
} product_call;

/* Large tiles spend less on packing, but each thread should get a few. */
static int64_t tile_side(const tft_call *call, const tft_tensor *overlaps)
{
    int64_t side = LARGEST_TILE_SIDE;
    while (side > SMALLEST_TILE_SIDE && tft_tensor_count(overlaps) < 2 * side * side * tft_cpu_threads(call)) side /= 2;
    return side;
}

static product_call product_call_of(const tft_call *call)
{
    product_call p = {overlap_call_of(call->node), .workspace = tft_tensor_data(&call->workspace)};
    p.dtype = p.block.rows->dtype == TFT_C64 ? TFT_F32 : TFT_F64;
    p.routines = call->kernel->flags & TFT_KERNEL_TUNED ? cpu_routines_for(call, p.dtype) : NULL;
    p.side = tile_side(call, p.block.overlaps);
    p.worker_bytes = FIDELITY_BYTES + (p.routines ? p.routines->scratch_bytes : 0);
    return p;
}

static int64_t workspace_bytes(const tft_call *call)
{
    return tft_cpu_threads(call) * product_call_of(call).worker_bytes;
}

static double plain_fidelity(const state_tile *tile, tft_dtype dtype, int64_t row, int64_t column)
{
    double re = 0;
    double im = 0;
    for (int64_t k = 0; k < tile->amplitudes; k++) {
        double a = real_at(tile->rows, dtype, 2 * (row * tile->amplitudes + k));
        double b = real_at(tile->rows, dtype, 2 * (row * tile->amplitudes + k) + 1);
        double c = real_at(tile->columns, dtype, 2 * (column * tile->amplitudes + k));
        double d = real_at(tile->columns, dtype, 2 * (column * tile->amplitudes + k) + 1);
        re += a * c + b * d;
        im += a * d - b * c;
    }
    return re * re + im * im;
}

static void find_plainly(const state_tile *tile, tft_dtype dtype, double *out_fidelities)
{
    for (int i = 0; i < tile->height; i++) {
        for (int j = 0; j < tile->width; j++)
            out_fidelities[i * LARGEST_TILE_SIDE + j] = plain_fidelity(tile, dtype, i, j);
    }
}

static const void *state_at(const tft_tensor *states, int64_t state)
{
    return (const char *)tft_tensor_data(states) + state * states->shape[1] * tft_dtype_bytes(states->dtype);
}

/* The widths of the rows rise by one or stay, until they drop to 0. */
static state_tile wanted_part(const product_call *p, int64_t first_row, int64_t first_column)
{
    state_tile tile = {state_at(p->block.rows, first_row), state_at(p->block.columns, first_column),
                       .amplitudes = p->block.rows->shape[1],
                       .diagonal = overlap_call_width(&p->block, first_row) - first_column - 1};
    for (int64_t row = first_row; row < tft_min(first_row + p->side, p->block.overlaps->shape[0]); row++) {
        int64_t width = overlap_call_width(&p->block, row) - first_column;
        if (width <= 0) continue;
        tile.height = (int)(row - first_row + 1);
        tile.width = (int)tft_min(width, p->side);
    }
    return tile;
}

static void write_tile(const product_call *p, int64_t first_row, int64_t first_column, const double *fidelities)
{
    const int64_t *shape = p->block.overlaps->shape;
    for (int64_t i = 0; i < tft_min(p->side, shape[0] - first_row); i++) {
        int64_t wanted = overlap_call_width(&p->block, first_row + i) - first_column;
        for (int64_t j = 0; j < tft_min(p->side, shape[1] - first_column); j++) {
            overlap_call_set(&p->block, first_row + i, first_column + j,
                             j < wanted ? fidelities[i * LARGEST_TILE_SIDE + j] : 0);
        }
    }
}

/* The lowest tiles come first, as those of a triangle are the fullest. */
static void compute_tile(const void *argument, int64_t index, int worker)
{
    const product_call *p = argument;
    const int64_t *shape = p->block.overlaps->shape;
    int64_t across = tft_divide_up(shape[1], p->side);
    int64_t first_row = (tft_divide_up(shape[0], p->side) - 1 - index / across) * p->side;
    int64_t first_column = index % across * p->side;
    state_tile tile = wanted_part(p, first_row, first_column);
    char *memory = p->workspace + worker * p->worker_bytes;
    double *fidelities = (double *)memory;
    if (tile.height && p->routines) p->routines->find_fidelities(&tile, memory + FIDELITY_BYTES, fidelities);
    if (!p->routines) find_plainly(&tile, p->dtype, fidelities);
    write_tile(p, first_row, first_column, fidelities);
}

static tft_error *prepare(tft_call *call)
{
    product_call *p = tft_node_alloc(call->node, 1, sizeof *p);
    if (!p) return tft_error_no_memory();
    *p = product_call_of(call);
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
    kernel.name = "tiled";
    kernel.flags = TFT_KERNEL_TUNED;
    kernel.priority = 1;
    return tft_registry_add_kernel(registry, &kernel);
}
