/* The path kernels for one instruction set and one precision. A vector's lanes do what a warp's do on a GPU. */
#include <tftrun/dialects/cpu.h>

#include "draws.h"
#include "simulation.h"

#include "paths/path.h"
#include "paths/sums.h"

/* The default in pricing and in training. */
static const path_rules one_step = {1, EUROPEAN};

static bool is_one_step(path_rules rules)
{
    return memcmp(&rules, &one_step, sizeof rules) == 0;
}

typedef struct tile_job {
    path_rules rules;
    int64_t tile_count; /* in a bundle */
    const number *terms;
    const int64_t *place;
    double *tiles, *sums;
} tile_job;

PATH_INLINE void sum_tile(const tile_job *job, path_rules rules, int64_t task)
{
    int rounds = tile_rounds(rules);
    tile_place at = place_of_task(job->place, job->tile_count, task);
    int64_t first_group = at.tile * rounds * TILE_LANES;
    double *totals = job->tiles + task * ALL_SUMS;
    memset(totals, 0, ALL_SUMS * sizeof *totals);
    for (int first_lane = 0; first_lane < TILE_LANES; first_lane += LANES) {
        numbers sums[ALL_SUMS];
        sum_tile_lane(rules, job->terms + at.row * TERM_SIZE, job->place, at.row, first_group + first_lane, rounds,
                      sums);
        for (int i = 0; i < ALL_SUMS; i++) {
            for (int lane = 0; lane < LANES && is_summed(rules, i); lane++) totals[i] += sums[i][lane];
        }
    }
}

static void sum_any_tile(const void *job, int64_t task, int worker TFT_UNUSED)
{
    sum_tile(job, ((const tile_job *)job)->rules, task);
}

/* With constant rules, the state of a plain path fits the registers. */
static void sum_european_tile(const void *job, int64_t task, int worker TFT_UNUSED)
{
    sum_tile(job, (path_rules){((const tile_job *)job)->rules.steps, EUROPEAN}, task);
}

static void sum_one_step_tile(const void *job, int64_t task, int worker TFT_UNUSED)
{
    sum_tile(job, one_step, task);
}

static void sum_asian_tile(const void *job, int64_t task, int worker TFT_UNUSED)
{
    sum_tile(job, (path_rules){((const tile_job *)job)->rules.steps, ASIAN}, task);
}

static tft_cpu_task *tile_task(path_rules rules)
{
    if (is_one_step(rules)) return sum_one_step_tile;
    if (rules.is_euler || rules.antithetic || rules.control || rules.greeks || rules.payoff == GEOMETRIC)
        return sum_any_tile;
    return rules.payoff == EUROPEAN ? sum_european_tile : sum_asian_tile;
}

static void join_tiles(const void *argument, int64_t bundle, int worker TFT_UNUSED)
{
    const tile_job *job = argument;
    const double *parts = job->tiles + bundle * job->tile_count * ALL_SUMS;
    double *totals = job->sums + bundle * ALL_SUMS;
    memset(totals, 0, ALL_SUMS * sizeof *totals);
    for (int64_t tile = 0; tile < job->tile_count; tile++) {
        for (int i = 0; i < ALL_SUMS; i++) totals[i] += parts[tile * ALL_SUMS + i];
    }
}

static int64_t tiles_bytes(const tft_call *call)
{
    return tft_node_int(call->node, "bundles") * tft_node_int(call->node, "tiles") * ALL_SUMS * (int64_t)sizeof(double);
}

static tft_error *prepare_path_sums(tft_call *call)
{
    const tft_node *node = call->node;
    tile_job *job = tft_node_alloc(node, 1, sizeof *job);
    if (!job) return tft_error_no_memory();
    *job = (tile_job){read_rules(node),
                      tft_node_int(node, "tiles"),
                      tft_tensor_data(tft_input_tensor(node, "terms")),
                      tft_tensor_data(tft_input_tensor(node, "place")),
                      tft_tensor_data(&call->workspace),
                      tft_tensor_data(tft_output_tensor(node, NULL))};
    call->state = job;
    return NULL;
}

static tft_error *launch_path_sums(const tft_call *call)
{
    const tile_job *job = call->state;
    int64_t bundles = job->place[PLACE_BUNDLES];
    tft_cpu_parallel(call, bundles * job->tile_count, tile_task(job->rules), job);
    tft_cpu_parallel(call, bundles, join_tiles, job);
    return NULL;
}

typedef struct payoff_job {
    path_rules rules;
    payoff_request request;
    int64_t rows;
    const float *contracts;
    const int64_t *clock;
    float *sums;
} payoff_job;

PATH_INLINE void sum_contract(const payoff_job *job, path_rules rules, int64_t row)
{
    int width = job->request.frequencies ? 2 * job->request.frequencies : GROUP_PATHS;
    payoff_terms contract = payoff_terms_of(rules, job->contracts + row * CONTRACT_SIZE);
    for (int first_lane = 0; first_lane < CONTRACT_LANES; first_lane += LANES) {
        numbers sums[2 * MOST_BINS];
        for (int i = 0; i < width; i++) sums[i] = splat(0);
        sum_contract_lane(rules, job->request, contract, job->clock, row, first_lane, sums);
        float *out = job->sums + (row * CONTRACT_LANES + first_lane) * width;
        for (int lane = 0; lane < LANES; lane++) {
            for (int i = 0; i < width; i++) *out++ = (float)sums[i][lane];
        }
    }
}

static void sum_any_contract(const void *job, int64_t row, int worker TFT_UNUSED)
{
    path_rules rules = ((const payoff_job *)job)->rules;
    sum_contract(job, (path_rules){rules.steps, rules.payoff, rules.is_euler}, row);
}

static void sum_one_step_contract(const void *job, int64_t row, int worker TFT_UNUSED)
{
    sum_contract(job, one_step, row);
}

static tft_error *prepare_payoff_lanes(tft_call *call)
{
    const tft_node *node = call->node;
    const tft_tensor *sums = tft_output_tensor(node, NULL);
    payoff_job *job = tft_node_alloc(node, 1, sizeof *job);
    if (!job) return tft_error_no_memory();
    *job = (payoff_job){read_rules(node),
                        {tft_node_int(node, "paths"), read_option(node), (int)tft_node_int(node, "frequencies"),
                         tft_node_float(node, "spacing")},
                        sums->shape[0],
                        tft_tensor_data(tft_input_tensor(node, "contracts")),
                        tft_tensor_data(tft_input_tensor(node, "clock")),
                        tft_tensor_data(sums)};
    call->state = job;
    return NULL;
}

static tft_error *launch_payoff_lanes(const tft_call *call)
{
    const payoff_job *job = call->state;
    tft_cpu_parallel(call, job->rows, is_one_step(job->rules) ? sum_one_step_contract : sum_any_contract, job);
    return NULL;
}

static bool has_our_precision(const tft_call *call)
{
    return wants_fp64(call->node) == (BITS == 64);
}

static tft_error *add_kernel(tft_registry *registry, tft_kernel kernel)
{
    kernel.struct_size = sizeof kernel;
    kernel.dialect = TFT_DIALECT_CPU;
    kernel.name = VECTOR_BYTES == 64 ? "avx512" : VECTOR_BYTES == 32 ? "avx2" : "portable";
    kernel.features = VECTOR_BYTES == 64 ? TFT_CPU_AVX512 : VECTOR_BYTES == 32 ? TFT_CPU_AVX2 : 0;
    kernel.priority = VECTOR_BYTES / 4;
    kernel.supports = has_our_precision;
    return tft_registry_add_kernel(registry, &kernel);
}

tft_error *REGISTER_KERNELS(tft_registry *registry)
{
    TFT_TRY(add_kernel(registry, (tft_kernel){.op = "path_sums",
                                              .workspace_bytes = tiles_bytes,
                                              .prepare = prepare_path_sums,
                                              .launch = launch_path_sums}));
    return add_kernel(
        registry, (tft_kernel){.op = "payoff_lanes", .prepare = prepare_payoff_lanes, .launch = launch_payoff_lanes});
}
