/* The recipes of the blocks that work row by row: pack, fused_linear, fused_grn and mix. */
#include <tftrun/random.h>

#include "recipes.h"

extern const char pack_source[], linear_source[], linear_stream_source[], grn_source[], mix_source[];

enum { ROW_VARIANTS = 9, MOST_WARPS = 16 };

void add_ports_split(const tft_call *call, tft_cuda_recipe *recipe, const char *split, int64_t count)
{
    const tft_op *op = tft_node_op(call->node);
    const tft_port *sides[] = {op->inputs, op->outputs};
    for (int side = 0; side < TFT_COUNT(sides); side++) {
        for (const tft_port *port = sides[side]; port->name; port++) {
            char word[64];
            snprintf(word, sizeof word, " %s ", port->name);
            const tft_tensor *tensor = port_tensor(call, port->name);
            tft_tensor view = tensor && strstr(split, word) ? split_rows(tensor, count) : (tft_tensor){0};
            if (!(port->flags & TFT_PORT_UNREAD)) TENSOR(port->name, view.rank ? &view : tensor);
        }
    }
}

static bool describe_pack(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    static const char *const names[][3] = {{"from0", "to0", "HEIGHT0"},
                                           {"from1", "to1", "HEIGHT1"},
                                           {"from2", "to2", "HEIGHT2"},
                                           {"from3", "to3", "HEIGHT3"}};
    int count = 0;
    tft_value *const *weights = tft_node_inputs(call->node, NULL, &count);
    tft_value *const *packed = tft_node_outputs(call->node, NULL, &count);
    int64_t bytes = 0;
    BEGIN("pack", pack_source);
    for (int i = 0; i < TFT_COUNT(names); i++) {
        TENSOR(names[i][0], i < count ? tft_value_tensor(weights[i]) : NULL);
        TENSOR(names[i][1], i < count ? tft_value_tensor(packed[i]) : NULL);
        DEFINE(names[i][2], i < count ? tft_size(weights[i], -2) : 1);
        if (i < count) bytes += tft_tensor_span_bytes(tft_value_tensor(packed[i]));
    }
    THREAD_FOR_EACH(bytes / 16);
    return true;
}

typedef struct row_tiling {
    int64_t rows;
    int64_t warps;
} row_tiling;

/* Tiles are one to four times as high as this. */
static int64_t row_unit(const tft_call *call)
{
    return real_bytes(call) == 4 && tft_cuda(call)->shared_limit_bytes <= 64 << 10 ? 8 : 16;
}

/* Taller tiles read the weights less often, so the guess is the shortest with which all blocks run at once.
 * With many more rows than that it is `crowded_variant`, and never taller than `most_rows`. The variants after the
 * guess are each height, with a warp for each block of columns and then for every two. */
static row_tiling choose_rows(const tft_call *call, int variant, int64_t row_count, int64_t width, int crowded_variant,
                              int64_t most_rows)
{
    int64_t blocks = tft_divide_up(width, 16);
    int64_t resident = tft_cuda(call)->multiprocessors * (blocks > 10 ? 1 : 2);
    int64_t shortest = tft_divide_up(row_count, row_unit(call) * resident);
    int64_t tallest = variant ? INT32_MAX : tft_max(most_rows / row_unit(call), 1);
    if (!variant) variant = shortest <= 4 ? (int)shortest : shortest <= 12 ? 3 : crowded_variant;
    int64_t turns = tft_divide_up(blocks, MOST_WARPS) * (variant > 4 ? 2 : 1);
    return (row_tiling){row_unit(call) * tft_min((variant - 1) % 4 + 1, tallest),
                        tft_max(tft_divide_up(blocks, turns), 2)};
}

/* Asks the compiler to leave registers for as many blocks as shared memory admits, down to a floor. */
static void set_row_shape(const tft_call *call, tft_cuda_recipe *recipe, row_tiling tile, int64_t blocks,
                          int64_t shared_bytes, int64_t least_registers)
{
    const tft_cuda_services *cuda = tft_cuda(call);
    int64_t by_registers = 65536 / (least_registers * 32 * tile.warps);
    int64_t by_need = tft_min(tft_divide_up(blocks, cuda->multiprocessors), 32 / tile.warps);
    DEFINE("ROWS", tile.rows);
    DEFINE("RESIDENT_BLOCKS",
           tft_max(1, tft_min(tft_min(cuda->shared_limit_bytes / (shared_bytes + 1024), by_registers), by_need)));
    SHAPE(blocks, 32 * tile.warps, shared_bytes);
}

static bool describe_linear_stream(const tft_call *call, tft_cuda_recipe *recipe)
{
    enum { STAGES = 4, OTHER_REGISTERS = 56 };
    const tft_cuda_services *cuda = tft_cuda(call);
    const tft_tensor *x = port_tensor(call, "x");
    const tft_tensor *y = port_tensor(call, "y");
    int64_t blocks = tft_divide_up(tft_tensor_size(y, -1), 16);
    int64_t own = tft_divide_up(blocks, MOST_WARPS);
    int64_t warps = tft_divide_up(blocks, own);
    int64_t registers = own * tft_round_up(tft_tensor_size(x, -1), 16) / 4 + OTHER_REGISTERS;
    int64_t row_bytes = STAGES * (tile_bytes(call, 1, tft_tensor_size(x, -1)) + tile_bytes(call, 1, 16 * blocks));
    int64_t rows = power_of_two_up_to(cuda->shared_limit_bytes / row_bytes, 64);
    bool pays = warps >= 8 && rows >= 32;
    if (!pays || !(cuda->features & TFT_CUDA_BF16) || y->dtype != TFT_BF16 ||
        registers > tft_min(255, 512 / tft_divide_up(warps, 4)))
        return false;
    BEGIN("linear_stream", linear_stream_source);
    tft_cuda_ports(call, recipe);
    DEFINE("ROWS", rows);
    DEFINE("OWN", own);
    SHAPE(tft_min(cuda->multiprocessors, tft_divide_up(tft_tensor_rows(x), rows)), 32 * warps, rows * row_bytes);
    return true;
}

static bool describe_linear(const tft_call *call, int variant, tft_cuda_recipe *recipe)
{
    const tft_tensor *x = port_tensor(call, "x");
    const tft_tensor *addend = port_tensor(call, "addend");
    if (!is_plain_float(x) || (addend && addend->dtype != tft_node_compute_type(call->node))) return false;
    /* Streaming is the last variant, and the guess where the rows repay the loading of all weights into registers. */
    bool is_long = tft_tensor_rows(x) >= 512 * (int64_t)tft_cuda(call)->multiprocessors;
    if (variant == ROW_VARIANTS) return describe_linear_stream(call, recipe);
    if (variant == 0 && is_long && describe_linear_stream(call, recipe)) return true;
    int64_t blocks = tft_divide_up(tft_tensor_size(port_tensor(call, "y"), -1), 16);
    int64_t spans = tft_divide_up(blocks, MOST_WARPS);
    int64_t span = 16 * tft_divide_up(blocks, spans);
    int64_t row_bytes = tile_bytes(call, 1, tft_tensor_size(x, -1)) + tile_bytes(call, 1, span);
    row_tiling tile =
        choose_rows(call, variant, tft_tensor_rows(x) * spans, span, span >= tft_tensor_size(x, -1) ? 8 : 4,
                    tft_cuda(call)->shared_limit_bytes / row_bytes);
    /* Without tensor cores, the register tiles of matmul are twice as fast once they can fill the card. */
    if (real_bytes(call) == 4 && blocks > 2 &&
        tft_tensor_rows(x) * blocks > tft_max(256 * (int64_t)tft_cuda(call)->multiprocessors, 4096))
        return false;
    BEGIN("linear", linear_source);
    tft_cuda_ports(call, recipe);
    DEFINE("SPAN", span);
    set_row_shape(call, recipe, tile, tft_divide_up(tft_tensor_rows(x), tile.rows) * tft_divide_up(16 * blocks, span),
                  tile.rows * row_bytes, 48 + tile.rows / 2);
    return true;
}

typedef struct grn_sizes {
    int64_t in, hidden, out;
    bool projects;
} grn_sizes;

static int64_t grn_bytes(const tft_call *call, grn_sizes size, int64_t rows, bool backward)
{
    int64_t shared = tile_bytes(call, rows, size.hidden) + tile_bytes(call, rows, tft_max(size.hidden, size.out));
    if (!backward) return shared + tile_bytes(call, rows, size.in);
    int64_t out_tiles = real_bytes(call) == 2 ? 3 : 2;
    return shared + out_tiles * tile_bytes(call, rows, size.out) + 20 * rows +
           size.projects * tile_bytes(call, rows, size.in);
}

static bool describe_grn(const tft_call *call, int variant, tft_cuda_recipe *recipe)
{
    const tft_node *node = call->node;
    bool backward = port_tensor(call, "d_y") != NULL;
    const tft_tensor *residual = port_tensor(call, backward ? "residual" : tft_node_input(node, "skip") ? "skip" : "x");
    const tft_tensor *gain = port_tensor(call, "gain");
    grn_sizes size = {tft_tensor_size(residual, -1),
                      tft_tensor_size(port_tensor(call, backward ? "dropped" : "glu_weight"), -1),
                      tft_tensor_size(gain, -1), port_tensor(call, "skip_packed") != NULL};
    int64_t groups = tft_tensor_size(gain, -2);
    int64_t all_rows =
        tft_tensor_rows(tft_value_tensor(backward ? tft_node_input(node, "d_y") : tft_node_output(node, "y")));
    int64_t group_rows = all_rows / groups;
    row_tiling tile = choose_rows(call, variant, all_rows, tft_max(size.hidden, size.out), backward ? 3 : 8,
                                  tft_cuda(call)->shared_limit_bytes / grn_bytes(call, size, 1, backward));
    BEGIN(backward ? "grn_backward" : "grn", grn_source);
    add_ports_split(call, recipe, " glu_bias d_glu ", 2);
    if (!backward) TENSOR("residual", residual);
    DEFINE("BACKWARD", backward);
    DEFINE("IN", size.in);
    DEFINE("HIDDEN", size.hidden);
    DEFINE("OUT", size.out);
    DEFINE("GROUPS", groups);
    DEFINE("SAMPLES", residual->shape[0]);
    DEFINE("SAMPLE_ROWS", group_rows / residual->shape[0]);
    DEFINE("ROW_LANES",
           tft_max(32 / row_unit(call),
                   power_of_two_up_to(tft_max(32 * tile.warps / tile.rows, size.out / 32), tft_min(32, size.out / 8))));
    DEFINE("THRESHOLD", tft_dropout_threshold(tft_node_float(node, "dropout")));
    DEFINE("STREAM", tft_node_int(node, "stream"));
    tft_cuda_float(call, recipe, "EPSILON", tft_node_float(node, "epsilon"));
    set_row_shape(call, recipe, tile, tft_divide_up(group_rows, tile.rows) * groups,
                  grn_bytes(call, size, tile.rows, backward), 40 + tile.rows);
    bool backward_fits = grn_bytes(call, size, row_unit(call), true) <= tft_cuda(call)->shared_limit_bytes;
    return is_plain_float(residual) && residual->rank < TFT_MAX_RANK &&
           (backward_fits || !tft_builder_get_options(tft_node_builder(node))->training);
}

static bool describe_mix(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    enum { THREADS = 128 };
    const tft_tensor *logits = port_tensor(call, "logits");
    int64_t runs = tft_divide_up(tft_tensor_size(port_tensor(call, "values"), -1), 8);
    /* The most lanes that leave few of them idle in a row's last turn. */
    int64_t lanes = power_of_two_up_to(runs, 32);
    while (lanes > 4 && 4 * tft_round_up(runs, lanes) > 5 * runs) lanes /= 2;
    bool backward = port_tensor(call, "d_y") != NULL;
    int64_t backward_bytes = THREADS / lanes * tft_tensor_size(logits, -1) * (int64_t)sizeof(float);
    BEGIN(backward ? "mix_backward" : "mix", mix_source);
    tft_cuda_ports(call, recipe);
    DEFINE("BACKWARD", backward);
    DEFINE("LANES", lanes);
    SHAPE(tft_divide_up(tft_tensor_rows(logits) * lanes, THREADS), THREADS, backward ? backward_bytes : 0);
    return backward_bytes <= tft_cuda(call)->shared_limit_bytes;
}

tft_error *register_dense_blocks(tft_registry *registry)
{
    static const tft_cuda_kernel pack = {describe_pack, 1};
    static const tft_cuda_kernel linear = {describe_linear, ROW_VARIANTS + 1};
    static const tft_cuda_kernel grn = {describe_grn, ROW_VARIANTS};
    static const tft_cuda_kernel mix = {describe_mix, 1};
    const uint32_t flags = TFT_KERNEL_TUNED | TFT_KERNEL_ANY_STRIDES;
    TFT_TRY(tft_cuda_add_kernel(registry, "pack", "fragments", flags, &pack));
    TFT_TRY(tft_cuda_add_kernel(registry, "fused_linear", "row_tiles", flags, &linear));
    TFT_TRY(tft_cuda_add_kernel(registry, "fused_grn", "row_tiles", flags, &grn));
    TFT_TRY(tft_cuda_add_kernel(registry, "fused_grn_backward", "row_tiles", flags, &grn));
    TFT_TRY(tft_cuda_add_kernel(registry, "mix", "lanes_per_row", flags, &mix));
    return tft_cuda_add_kernel(registry, "mix_backward", "lanes_per_row", flags, &mix);
}
