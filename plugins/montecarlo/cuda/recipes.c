/* The plugin's kernels, for both CUDA backends. */
#include <tftrun/dialects/cuda.h>

#include "simulation.h"

extern const char path_sums_source[], join_tiles_source[], payoff_lanes_source[], sobol_source[];

/* On an H100, larger blocks, a cap on registers and unrolled steps are all within 4% of this, so nothing is tuned. */
enum { THREADS = 128, LONG_PATH_STEPS = 8192 };

/* A watchdog slices a grid between blocks, so a block of long paths is a single warp. Returns a block's threads. */
static int begin_paths(const tft_call *call, tft_cuda_recipe *recipe, const char *name, const char *source)
{
    path_rules rules = read_rules(call->node);
    tft_cuda(call)->begin(recipe, name, source);
    tft_cuda_ports(call, recipe);
    tft_cuda_int(call, recipe, "BITS", wants_fp64(call->node) ? 64 : 32);
    tft_cuda(call)->define(recipe, "RULES", "{%d, %d, %d, %d, %d, %d}", rules.steps, rules.payoff, rules.is_euler,
                           rules.antithetic, rules.control, rules.greeks);
    return rules.steps >= LONG_PATH_STEPS ? TILE_LANES : THREADS;
}

static bool describe_path_sums(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    const tft_cuda_services *cuda = tft_cuda(call);
    int64_t bundles = tft_node_int(call->node, "bundles");
    int64_t tile_count = tft_node_int(call->node, "tiles");
    tft_tensor tiles = TFT_TENSOR(TFT_F64, bundles, tile_count, ALL_SUMS);
    cuda->scratch(recipe, &tiles);

    int threads = begin_paths(call, recipe, "path_sums", path_sums_source);
    cuda->tensor(recipe, "tiles", &tiles);
    tft_cuda_int(call, recipe, "TILES", tile_count);
    tft_cuda_int(call, recipe, "ROUNDS", tile_rounds(read_rules(call->node)));
    cuda->shape(recipe, tft_divide_up(bundles * tile_count * TILE_LANES, threads), threads, 0, 1);

    cuda->begin(recipe, "join_tiles", join_tiles_source);
    tft_cuda_ports(call, recipe);
    cuda->tensor(recipe, "tiles", &tiles);
    tft_cuda_int(call, recipe, "TILES", tile_count);
    cuda->shape(recipe, tft_divide_up(tft_tensor_count(tft_output_tensor(call->node, NULL)), THREADS), THREADS, 0, 1);
    return true;
}

static bool describe_payoff_lanes(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    const tft_node *node = call->node;
    int threads = begin_paths(call, recipe, "payoff_lanes", payoff_lanes_source);
    tft_cuda(call)->define(recipe, "REQUEST", "{%lld, %d, %d, %.17e}", (long long)tft_node_int(node, "paths"),
                           read_option(node), (int)tft_node_int(node, "frequencies"), tft_node_float(node, "spacing"));
    tft_cuda(call)->shape(recipe, tft_tensor_rows(tft_output_tensor(node, NULL)) / threads, threads, 0, 1);
    return true;
}

static bool describe_sobol(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    int64_t count = tft_tensor_count(tft_output_tensor(call->node, NULL));
    tft_cuda(call)->begin(recipe, "sobol_points", sobol_source);
    tft_cuda_ports(call, recipe);
    tft_cuda_int(call, recipe, "SCRAMBLE", tft_node_int(call->node, "scramble"));
    tft_cuda(call)->shape(recipe, tft_divide_up(count, THREADS), THREADS, 0, 1);
    return true;
}

tft_error *register_recipes(tft_registry *registry)
{
    static const tft_cuda_kernel path_sums = {describe_path_sums, 1};
    static const tft_cuda_kernel payoff_lanes = {describe_payoff_lanes, 1};
    static const tft_cuda_kernel sobol = {describe_sobol, 1};
    TFT_TRY(tft_cuda_add_kernel(registry, "path_sums", "warp_tiles", 0, &path_sums));
    TFT_TRY(tft_cuda_add_kernel(registry, "payoff_lanes", "lanes", 0, &payoff_lanes));
    return tft_cuda_add_kernel(registry, "sobol_points", "flat", 0, &sobol);
}
