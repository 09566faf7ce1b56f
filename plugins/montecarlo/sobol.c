/* Sobol points. The direction numbers are those of Stephen Joe and Frances Kuo, "Constructing Sobol sequences with
 * better two-dimensional projections", SIAM Journal on Scientific Computing 30 (2008). */
#include <tftrun/dialects/cpu.h>
#include <tftrun/emit.h>

#include "montecarlo.h"

#include "paths/sobol.h"

/* A primitive polynomial's degree and inner coefficients, and the first numbers, for each dimension after the first. */
static const struct {
    int degree;
    uint32_t coefficients;
    uint32_t first[4];
} joe_kuo[SOBOL_DIMENSIONS - 1] = {
    {1, 0, {1}}, {2, 1, {1, 3}}, {3, 1, {1, 3, 1}}, {3, 2, {1, 1, 1}}, {4, 1, {1, 1, 3, 3}},
};

static uint32_t next_direction(int dimension, const uint32_t *directions, int bit)
{
    if (dimension == 0) return 1U << (SOBOL_BITS - 1 - bit);
    int degree = joe_kuo[dimension - 1].degree;
    if (bit < degree) return joe_kuo[dimension - 1].first[bit] << (SOBOL_BITS - 1 - bit);
    uint32_t next = directions[bit - degree] ^ directions[bit - degree] >> degree;
    for (int back = 1; back < degree; back++) {
        if (joe_kuo[dimension - 1].coefficients >> (degree - 1 - back) & 1) next ^= directions[bit - back];
    }
    return next;
}

static void fill_directions(uint32_t *out_directions)
{
    for (int dimension = 0; dimension < SOBOL_DIMENSIONS; dimension++) {
        uint32_t *own = out_directions + dimension * SOBOL_BITS;
        for (int bit = 0; bit < SOBOL_BITS; bit++) own[bit] = next_direction(dimension, own, bit);
    }
}

void fill_sobol_points(int64_t count, bool scramble, uint64_t seed, double *out_points)
{
    uint32_t directions[SOBOL_DIMENSIONS * SOBOL_BITS] = {0};
    fill_directions(directions);
    for (int64_t i = 0; i < count * SOBOL_DIMENSIONS; i++) {
        out_points[i] =
            sobol_coordinate(directions, (int)(i % SOBOL_DIMENSIONS), (uint64_t)i / SOBOL_DIMENSIONS, scramble, seed);
    }
}

static tft_error *infer_sobol(tft_node *node)
{
    int64_t batch = tft_builder_get_options(tft_node_builder(node))->batch;
    return tft_node_set_output(node, NULL, TFT_TENSOR(TFT_F32, batch, tft_node_int(node, "dimensions")));
}

static void decompose_sobol(tft_node *node, tft_builder *builder)
{
    uint32_t directions[SOBOL_DIMENSIONS * SOBOL_BITS] = {0};
    fill_directions(directions);
    tft_value *table = tft_builder_constant(builder, TFT_TENSOR(TFT_I32, SOBOL_DIMENSIONS, SOBOL_BITS), directions);
    tft_node_define(node, NULL,
                    TFT_APPLY(builder, "sobol_points", TFT_IN("clock", tft_builder_clock(builder)),
                              TFT_IN("directions", table), TFT_INT("dimensions", tft_node_int(node, "dimensions")),
                              TFT_INT("scramble", tft_node_int(node, "scramble"))));
}

typedef struct sobol_job {
    float *points;
    int64_t rows, dimensions;
    const uint32_t *directions;
    const int64_t *clock;
    bool scramble;
} sobol_job;

static tft_error *prepare(tft_call *call)
{
    const tft_node *node = call->node;
    sobol_job *job = tft_node_alloc(node, 1, sizeof *job);
    if (!job) return tft_error_no_memory();
    const tft_tensor *points = tft_output_tensor(node, NULL);
    *job = (sobol_job){tft_tensor_data(points),
                       points->shape[0],
                       points->shape[1],
                       tft_tensor_data(tft_input_tensor(node, "directions")),
                       tft_tensor_data(tft_input_tensor(node, "clock")),
                       tft_node_int(node, "scramble") != 0};
    call->state = job;
    return NULL;
}

static tft_error *launch(const tft_call *call)
{
    const sobol_job *job = call->state;
    float *out = job->points;
    for (int64_t row = 0; row < job->rows; row++) {
        for (int dimension = 0; dimension < job->dimensions; dimension++) {
            *out++ = sobol_coordinate(job->directions, dimension, sample_number(job->clock, row), job->scramble,
                                      (uint64_t)job->clock[TFT_CLOCK_SEED]);
        }
    }
    return NULL;
}

static const tft_attr attrs[] = {
    {"dimensions", TFT_ATTR_INT, .fallback = "6", .limits = "1..6", .doc = "Coordinates of a point"},
    {"scramble", TFT_ATTR_BOOL, .fallback = "true", .doc = "Scramble the digits, as the seed decides"},
    {0},
};

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_PURE, "sobol",
     "The next points of a Sobol sequence in [0, 1), one for each sample\nThe direction numbers are Joe and Kuo's.",
     NULL, TFT_PORTS({"points"}), attrs, .infer = infer_sobol, .decompose = decompose_sobol},
    {sizeof(tft_op), TFT_OP_PURE | TFT_OP_INTERNAL, "sobol_points", "sobol, from the clock and the direction numbers",
     TFT_PORTS({"clock"}, {"directions"}), TFT_PORTS({"points"}), attrs, .infer = infer_sobol},
};

tft_error *register_sobol(tft_registry *registry)
{
    static const tft_kernel kernel = {sizeof kernel,   .name = "portable", .op = "sobol_points",
                                      TFT_DIALECT_CPU, .prepare = prepare, .launch = launch};
    TFT_TRY(TFT_REGISTRY_ADD_OPS(registry, ops));
    return tft_registry_add_kernel(registry, &kernel);
}
