/* The recipes of coded_grn, for compute 9.0. */
#include <math.h>
#include <tftrun/random.h>

#include "recipes.h"

extern const char coded_grn_pack_source[], coded_grn_source[], coded_grn_backward_source[];

enum {
    FEWEST_FEATURES = 49,
    MOST_WIDTH = 256,
    MOST_CODE = 64,
    MOST_SLOTS = 6,
    WARPGROUP_CHOICES = 3,
    TILE_CHOICES = 2
};

typedef struct coded_shape {
    int64_t in, features, width, groups, group_rows; /* `width` is the features in whole strips */
    bool backward;
} coded_shape;

static bool is_supported(const tft_call *call, int64_t in, int64_t features)
{
    return (tft_cuda(call)->features & TFT_CUDA_WARPGROUPS) && tft_node_compute_type(call->node) == TFT_BF16 &&
           features >= FEWEST_FEATURES && features <= MOST_WIDTH && in <= MOST_CODE;
}

static bool describe_pack(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    const tft_tensor *first = port_tensor(call, "input_weight");
    BEGIN("coded_grn_pack", coded_grn_pack_source);
    tft_cuda_ports(call, recipe);
    DEFINE("IN", tft_tensor_size(first, -1));
    DEFINE("FEATURES", tft_tensor_size(first, -2));
    THREAD_FOR_EACH(tft_tensor_count(port_tensor(call, "packed")) / 8);
    return is_supported(call, tft_tensor_size(first, -1), tft_tensor_size(first, -2));
}

static int64_t slot_bytes(coded_shape shape)
{
    return 128 * shape.width + 64 * tft_round_up(shape.in, 16) + 16;
}

/* Of shared_parts in coded_grn.cuh, all but the slots. */
static int64_t other_bytes(coded_shape shape, int64_t warps)
{
    return shape.width * (32 * warps + 28 + 8 * (shape.backward ? warps : 1));
}

/* The most warpgroups that leave each thread the registers that it needs. */
static int64_t most_warpgroups(coded_shape shape)
{
    int64_t registers = shape.backward ? shape.width / 2 + 100 : shape.width / 4 + 92;
    return tft_min(512 / registers, 4);
}

/* A block takes a whole multiprocessor, so a few are left to the short kernels that run beside this one. Longer blocks
 * start less often, and shorter ones fill the last wave better. */
static int64_t tiles_for_each_block(const tft_call *call, int64_t groups, int64_t group_tiles, int64_t most)
{
    const double start_cost = 0.5;
    int64_t places = tft_cuda(call)->multiprocessors - tft_cuda(call)->multiprocessors / 32;
    int64_t best = 1;
    double least = INFINITY;
    for (int64_t tiles = 1; tiles <= tft_min(group_tiles, most); tiles++) {
        double cost =
            (double)tft_divide_up(groups * tft_divide_up(group_tiles, tiles), places) * ((double)tiles + start_cost);
        if (cost >= least) continue;
        least = cost;
        best = tiles;
    }
    return best;
}

static void define_layers(const tft_call *call, tft_cuda_recipe *recipe, coded_shape shape)
{
    const tft_node *node = call->node;
    tft_cuda_ports(call, recipe);
    DEFINE("BACKWARD", shape.backward);
    DEFINE("IN", shape.in);
    DEFINE("FEATURES", shape.features);
    DEFINE("GROUPS", shape.groups);
    if (!shape.backward) TENSOR("first_group", NULL);
    DEFINE("SAMPLE_ROWS", shape.group_rows / port_tensor(call, "x")->shape[0]);
    DEFINE("THRESHOLD", tft_dropout_threshold(tft_node_float(node, "dropout")));
    DEFINE("STREAM", tft_node_int(node, "stream"));
    tft_cuda_float(call, recipe, "EPSILON", tft_node_float(node, "epsilon"));
}

/* The variants have fewer and fewer warpgroups, first with long blocks and then with short ones. */
static bool describe_coded_grn(const tft_call *call, int variant, tft_cuda_recipe *recipe)
{
    const tft_cuda_services *cuda = tft_cuda(call);
    const tft_tensor *x = port_tensor(call, "x");
    const tft_tensor *gain = port_tensor(call, "gain");
    coded_shape shape = {tft_tensor_size(x, -1),
                         tft_tensor_size(gain, -1),
                         tft_round_up(tft_tensor_size(gain, -1), 32),
                         tft_tensor_size(gain, -2),
                         tft_tensor_rows(x) / tft_tensor_size(gain, -2),
                         port_tensor(call, "d_y") != NULL};
    /* Fewer rows than this are better spread over the card in the short tiles of fused_grn. */
    bool has_rows = tft_tensor_rows(x) >= 32 * (int64_t)cuda->multiprocessors;
    if (!is_supported(call, shape.in, shape.features) || !is_plain_float(x) || !has_rows) return false;
    int64_t warps = 4 * (most_warpgroups(shape) - variant % WARPGROUP_CHOICES);
    int64_t slots = tft_min((cuda->shared_limit_bytes - other_bytes(shape, warps)) / slot_bytes(shape), MOST_SLOTS);
    if (warps < 4 || slots < 2) return false;

    int64_t groups = shape.backward ? tft_node_int(call->node, "group_count") : shape.groups;
    int64_t group_tiles = tft_divide_up(shape.group_rows, 16 * warps);
    int64_t tiles = tiles_for_each_block(call, groups, group_tiles, variant < WARPGROUP_CHOICES ? 32 : 2);
    int64_t group_blocks = tft_divide_up(group_tiles, tiles);
    tft_tensor partials[2] = {TFT_TENSOR(TFT_F32, group_blocks, groups, 2 * shape.width)};
    BEGIN(shape.backward ? "coded_grn_backward" : "coded_grn",
          shape.backward ? coded_grn_backward_source : coded_grn_source);
    define_layers(call, recipe, shape);
    DEFINE("GROUP_COUNT", groups);
    DEFINE("TILES", tiles);
    DEFINE("SLOTS", slots);
    if (shape.backward) {
        cuda->scratch(recipe, partials);
        TENSOR("partial_norm", partials);
    }
    SHAPE(groups * group_blocks, 32 * warps, other_bytes(shape, warps) + slots * slot_bytes(shape));
    if (shape.backward && port_tensor(call, "d_norm"))
        add_join(call, recipe, partials, port_tensor(call, "d_norm"), NULL);
    return true;
}

tft_error *register_coded_grn(tft_registry *registry)
{
    static const tft_cuda_kernel pack = {describe_pack, 1};
    static const tft_cuda_kernel grn = {describe_coded_grn, WARPGROUP_CHOICES * TILE_CHOICES};
    const uint32_t flags = TFT_KERNEL_TUNED | TFT_KERNEL_ANY_STRIDES;
    TFT_TRY(tft_cuda_add_kernel(registry, "coded_grn_pack", "cores", flags, &pack));
    TFT_TRY(tft_cuda_add_kernel(registry, "coded_grn", "warpgroups", flags, &grn));
    return tft_cuda_add_kernel(registry, "coded_grn_backward", "warpgroups", flags, &grn);
}
