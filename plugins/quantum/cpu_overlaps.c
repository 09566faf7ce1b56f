/* Fidelities on the CPU. A thread takes a square tile, and squares the moduli while the sums are in its cache. */
#include "cpu.h"

enum { SMALLEST_TILE_SIDE = 32, FIDELITY_BYTES = LARGEST_TILE_SIDE * LARGEST_TILE_SIDE * sizeof(double) };

typedef struct product_call {
    const tft_tensor *rows, *columns, *extent, *overlaps;
    tile_routine *routine; /* NULL in the plain kernel */
    tft_dtype dtype;       /* of the states' real numbers */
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
    product_call p = {tft_input_tensor(call->node, "rows"), tft_input_tensor(call->node, "columns"),
                      tft_input_tensor(call->node, "extent"), tft_output_tensor(call->node, "overlaps")};
    p.dtype = p.rows->dtype == TFT_C64 || p.rows->dtype == TFT_F32 ? TFT_F32 : TFT_F64;
    p.side = tile_side(call, p.overlaps);
    p.workspace = tft_tensor_data(&call->workspace);
    p.worker_bytes = FIDELITY_BYTES;
    const cpu_routines *routines = cpu_routines_for(call, p.dtype);
    if (p.rows->dtype == p.dtype) {
        p.routine = routines->of_bloch_vectors;
    } else if (call->kernel->flags & TFT_KERNEL_TUNED) {
        p.routine = routines->of_state_vectors;
        p.worker_bytes += routines->scratch_bytes;
    }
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
    for (int64_t k = 0; k < tile->length; k++) {
        double a = real_at(tile->rows, dtype, 2 * (row * tile->length + k));
        double b = real_at(tile->rows, dtype, 2 * (row * tile->length + k) + 1);
        double c = real_at(tile->columns, dtype, 2 * (column * tile->length + k));
        double d = real_at(tile->columns, dtype, 2 * (column * tile->length + k) + 1);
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

/* How many overlaps of a row are wanted. */
static int64_t wanted_width(const product_call *p, int64_t row)
{
    const int64_t *extent = tft_tensor_data(p->extent);
    if (!extent) return p->overlaps->shape[1];
    if (row >= extent[EXTENT_ROWS]) return 0;
    return extent[EXTENT_IS_TRIANGLE] ? row + 1 : extent[EXTENT_COLUMNS];
}

/* The widths of the rows rise by one or stay, until they drop to 0. */
static state_tile wanted_part(const product_call *p, int64_t first_row, int64_t first_column)
{
    state_tile tile = {state_at(p->rows, first_row), state_at(p->columns, first_column), .length = p->rows->shape[1],
                       .diagonal = wanted_width(p, first_row) - first_column - 1};
    for (int64_t row = first_row; row < tft_min(first_row + p->side, p->overlaps->shape[0]); row++) {
        int64_t width = wanted_width(p, row) - first_column;
        if (width <= 0) continue;
        tile.height = (int)(row - first_row + 1);
        tile.width = (int)tft_min(width, p->side);
    }
    return tile;
}

/* Rounding may take a fidelity past 1. */
static void write_tile(const product_call *p, int64_t first_row, int64_t first_column, const double *fidelities)
{
    void *values = tft_tensor_data(p->overlaps);
    tft_dtype dtype = p->overlaps->dtype;
    const int64_t *shape = p->overlaps->shape;
    for (int64_t i = 0; i < tft_min(p->side, shape[0] - first_row); i++) {
        int64_t wanted = wanted_width(p, first_row + i) - first_column;
        for (int64_t j = 0; j < tft_min(p->side, shape[1] - first_column); j++) {
            double value = j < wanted ? fidelities[i * LARGEST_TILE_SIDE + j] : 0;
            set_real(values, dtype, (first_row + i) * shape[1] + first_column + j, value > 1 ? 1 : value);
        }
    }
}

/* The lowest tiles come first, as those of a triangle are the fullest. */
static void compute_tile(const void *argument, int64_t index, int worker)
{
    const product_call *p = argument;
    const int64_t *shape = p->overlaps->shape;
    int64_t across = tft_divide_up(shape[1], p->side);
    int64_t first_row = (tft_divide_up(shape[0], p->side) - 1 - index / across) * p->side;
    int64_t first_column = index % across * p->side;
    state_tile tile = wanted_part(p, first_row, first_column);
    char *memory = p->workspace + worker * p->worker_bytes;
    double *fidelities = (double *)memory;
    if (tile.height && p->routine) p->routine(&tile, memory + FIDELITY_BYTES, fidelities);
    if (!p->routine) find_plainly(&tile, p->dtype, fidelities);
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
    const int64_t *shape = p->overlaps->shape;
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
    kernel.op = "bloch_overlaps";
    TFT_TRY(tft_registry_add_kernel(registry, &kernel));
    kernel.op = "state_overlaps";
    kernel.name = "tiled";
    kernel.flags = TFT_KERNEL_TUNED;
    kernel.priority = 1;
    return tft_registry_add_kernel(registry, &kernel);
}
