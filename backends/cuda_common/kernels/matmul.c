/* The recipes of matmul. */
#include <math.h>

#include "recipes.h"

extern const char matmul_source[], matmul_warpgroups_source[], matmul_fp32_source[], matmul_join_source[],
    matmul_plain_source[];

/* What multiplies a tile's parts: a thread in FP32, a warp on tensor cores, or a warpgroup, which takes 64 rows. */
typedef enum worker { THREADS, WARPS, WARPGROUPS } worker;

typedef struct tiling {
    worker by;
    int m, n;
    int parts_m, parts_n;
} tiling;

static const tiling tilings[] = {
    {THREADS, 128, 128, 16, 16}, {THREADS, 128, 64, 16, 8}, {THREADS, 64, 128, 8, 16}, {THREADS, 64, 64, 16, 8},
    {THREADS, 32, 32, 8, 8},     {THREADS, 64, 160, 8, 20}, {THREADS, 160, 64, 20, 8}, {THREADS, 32, 160, 8, 20},
    {THREADS, 160, 16, 40, 4},   {THREADS, 64, 16, 16, 4},  {THREADS, 64, 48, 16, 12}, {THREADS, 128, 256, 16, 16},
    {WARPS, 32, 32, 2, 2},       {WARPS, 64, 64, 2, 2},     {WARPS, 128, 64, 4, 2},    {WARPS, 128, 128, 2, 4},
    {WARPS, 160, 160, 2, 5},     {WARPS, 160, 80, 5, 1},    {WARPS, 64, 16, 4, 1},     {WARPS, 160, 16, 10, 1},
    {WARPS, 128, 32, 4, 2},      {WARPS, 16, 160, 1, 10},   {WARPS, 64, 48, 4, 1},     {WARPS, 128, 256, 2, 4},
    {WARPS, 256, 128, 4, 2},     {WARPS, 256, 32, 8, 1},    {WARPGROUPS, 128, 256},    {WARPGROUPS, 256, 128},
    {WARPGROUPS, 128, 128},      {WARPGROUPS, 192, 160},    {WARPGROUPS, 128, 160},    {WARPGROUPS, 128, 64},
    {WARPGROUPS, 256, 32},
};

/* Each split writes a whole tile of partial sums, so a short one would move more than it multiplies. Long
 * ones cost little, and several waves of them even out the load and let urgent kernels in between. These
 * lengths are in steps of a tile. */
enum { SHORTEST_SPLIT = 8, LONG_SPLIT = 32 };

static int64_t tile_depth(const tft_call *call, tiling tile)
{
    if (tile.by == THREADS) return tile.m + tile.n > 256 ? 8 : 16;
    return tile.by == WARPGROUPS || tft_cuda(call)->shared_limit_bytes > 128 << 10 ? 64 : 32;
}

typedef struct problem {
    int64_t m, n, k, batches;
    bool suits_warpgroups;
} problem;

static int64_t tile_count(problem size, tiling tile)
{
    return size.batches * tft_divide_up(size.m, tile.m) * tft_divide_up(size.n, tile.n);
}

static int64_t split_count(const tft_call *call, problem size, tiling tile)
{
    int64_t unit = tile.by == THREADS ? 16 : 64;
    int64_t places = (int64_t)tft_cuda(call)->multiprocessors * (tile.by == THREADS ? 2 : 1);
    int64_t shortest = tile.by == WARPGROUPS ? 2 * SHORTEST_SPLIT : SHORTEST_SPLIT;
    int64_t to_fill = tft_min(size.k / unit / shortest, places / tile_count(size, tile));
    int64_t to_even_out =
        tft_min(size.k / unit / LONG_SPLIT, tft_divide_up(4 * tft_cuda(call)->multiprocessors, tile_count(size, tile)));
    int64_t wanted = tft_max(1, tft_max(to_fill, to_even_out));
    int64_t steps = tft_divide_up(size.k, tile_depth(call, tile));
    return tft_divide_up(steps, tft_divide_up(steps, wanted));
}

static int64_t stage_bytes(const tft_call *call, tiling tile)
{
    int64_t depth = tile_depth(call, tile);
    if (tile.by == THREADS) return depth * (tile.m + tile.n + 8) * 4;
    if (tile.by == WARPGROUPS) return 2 * depth * (tile.m + tft_round_up(tile.n, 64));
    int64_t a = tft_max(tile_bytes(call, tile.m, depth), tile_bytes(call, depth, tile.m));
    return a + tft_max(tile_bytes(call, tile.n, depth), tile_bytes(call, depth, tile.n));
}

static bool suits(const tft_call *call, problem size, tiling tile)
{
    if ((tile.by == THREADS) != (real_bytes(call) == 4) || (tile.by == WARPGROUPS && !size.suits_warpgroups))
        return false;
    return 2 * stage_bytes(call, tile) <= tft_cuda(call)->shared_limit_bytes;
}

/* A rough time in cycles. It counts both the wait for the product and the share of the card that it takes
 * from other work, since most products run beside something else. */
static double guess_cost(const tft_call *call, problem size, tiling tile)
{
    static const double products_per_cycle[] = {[THREADS] = 112, [WARPS] = 1280, [WARPGROUPS] = 1600};
    if (!suits(call, size, tile)) return INFINITY;
    double splits = (double)split_count(call, size, tile);
    double products = tile.m * tile.n / products_per_cycle[tile.by];
    double shared_reads = (tile.m * tile.parts_n + tile.n * tile.parts_m) / (tile.by == THREADS ? 256.0 : 128.0);
    /* More than 64 sums a thread leave room for only one block, which then has nothing to do at its barriers. */
    if (tile.by == THREADS && tile.m * tile.n > 64 * tile.parts_m * tile.parts_n) products *= 1.1;
    double per_k = fmax(products + shared_reads, (double)((tile.m + tile.n) * real_bytes(call)) / 32);
    double block = per_k * (double)tft_round_up(size.k, tile_depth(call, tile)) / splits + tile.m * tile.n / 8.0 + 400;
    return block * (0.25 + (double)tile_count(size, tile) * splits / tft_cuda(call)->multiprocessors);
}

/* The variants are the tilings in the order of their guessed cost. */
static tiling choose_tiling(const tft_call *call, problem size, int variant)
{
    double costs[TFT_COUNT(tilings)];
    for (int i = 0; i < TFT_COUNT(tilings); i++) costs[i] = guess_cost(call, size, tilings[i]);
    for (int i = 0; i < TFT_COUNT(tilings); i++) {
        int rank = 0;
        for (int j = 0; j < TFT_COUNT(tilings); j++) rank += costs[j] < costs[i] || (costs[j] == costs[i] && j < i);
        if (rank == variant) return tilings[i];
    }
    return tilings[0];
}

/* Gives the operand as rows along whichever of its last two axes is contiguous. */
static void add_operand(const tft_call *call, tft_cuda_recipe *recipe, const char *name, const char *flag,
                        const tft_tensor *operand, bool k_is_last)
{
    int last = operand->rank - 1;
    bool turn = operand->strides[last] != 1 && operand->strides[last - 1] == 1;
    tft_tensor turned = swap_axes(operand, last, last - 1);
    TENSOR(name, turn ? &turned : operand);
    DEFINE(flag, k_is_last != turn);
}

void add_join(const tft_call *call, tft_cuda_recipe *recipe, const tft_tensor *partials, const tft_tensor *product,
              const tft_tensor *row_sum)
{
    BEGIN("matmul_join", matmul_join_source);
    TENSOR("partial_product", &partials[0]);
    TENSOR("partial_row_sum", row_sum ? &partials[1] : NULL);
    TENSOR("product", product);
    TENSOR("row_sum", row_sum);
    DEFINE("SPLITS", partials[0].shape[0]);
    THREAD_FOR_EACH(tft_tensor_rows(product) * (tft_divide_up(tft_tensor_size(product, -1), 4) + (row_sum != NULL)));
}

static void shape_for_warps(const tft_call *call, tft_cuda_recipe *recipe, problem size, tiling tile, int64_t blocks)
{
    int64_t depth = tile_depth(call, tile);
    int64_t limit = tft_cuda(call)->shared_limit_bytes;
    int64_t stages =
        tft_min(tft_min(depth == 64 ? 3 : 4, tft_divide_up(size.k, depth) + 1), limit / stage_bytes(call, tile));
    bool two_fit = tile.m * tile.n <= 128 * 128 && 2 * (stages * stage_bytes(call, tile) + 1024) <= limit;
    DEFINE("STAGES", stages);
    DEFINE("WARPS_M", tile.parts_m);
    DEFINE("RESIDENT_BLOCKS", two_fit && tile.parts_m * tile.parts_n <= 8 ? 2 : 1);
    SHAPE(blocks, 32 * tile.parts_m * tile.parts_n, stages * stage_bytes(call, tile));
}

/* Rows of bf16 along one of the last two axes, in aligned runs of eight. */
static bool has_aligned_runs(const tft_tensor *operand)
{
    int inner = operand->rank - (operand->strides[operand->rank - 1] == 1 ? 1 : 2);
    bool aligned = operand->strides[inner] == 1 && operand->shape[inner] % 8 == 0 && operand->offset_bytes % 16 == 0;
    for (int axis = 0; axis < operand->rank; axis++)
        aligned = aligned && (axis == inner || operand->shape[axis] == 1 || operand->strides[axis] % 8 == 0);
    return aligned && operand->dtype == TFT_BF16 && (uintptr_t)operand->buffer % 16 == 0;
}

static void shape_for_warpgroups(const tft_call *call, tft_cuda_recipe *recipe, tiling tile, int64_t blocks)
{
    enum { STAGES = 4, ONES_BYTES = 256 };
    DEFINE("STAGES", STAGES);
    SHAPE(blocks, 2 * tile.m, STAGES * stage_bytes(call, tile) + ONES_BYTES);
}

static void shape_for_threads(const tft_call *call, tft_cuda_recipe *recipe, tiling tile, int64_t blocks)
{
    int threads = tile.parts_m * tile.parts_n;
    DEFINE("THREAD_M", tile.m / tile.parts_m);
    DEFINE("THREAD_N", tile.n / tile.parts_n);
    DEFINE("RESIDENT_BLOCKS", tile.m * tile.n > 64 * threads ? 1 : threads < 256 ? 384 / threads : 2);
    SHAPE(blocks, threads, 2 * stage_bytes(call, tile));
}

/* Only a product in FP32 can add a bias to each row. */
static bool add_biased_product(const tft_call *call, tft_cuda_recipe *recipe, int variant, const tft_tensor *a,
                               const tft_tensor *b, const tft_tensor *bias, const tft_tensor *product,
                               const tft_tensor *row_sum)
{
    problem size = {tft_tensor_size(a, -2), tft_tensor_size(b, -1), tft_tensor_size(a, -1),
                    tft_tensor_rows(a) / tft_tensor_size(a, -2)};
    size.suits_warpgroups =
        (tft_cuda(call)->features & TFT_CUDA_WARPGROUPS) && has_aligned_runs(a) && has_aligned_runs(b);
    tiling tile = choose_tiling(call, size, variant);
    int64_t splits = split_count(call, size, tile);
    tft_tensor partials[] = {TFT_TENSOR(TFT_F32, splits, size.batches * size.m, size.n),
                             TFT_TENSOR(TFT_F32, splits, size.batches * size.m, 1)};
    for (int i = 0; splits > 1 && i < TFT_COUNT(partials); i++) tft_cuda(call)->scratch(recipe, &partials[i]);
    const char *const sources[] = {matmul_fp32_source, matmul_source, matmul_warpgroups_source};
    BEGIN(tile.by == WARPGROUPS ? "matmul_warpgroups" : "matmul", sources[tile.by]);
    add_operand(call, recipe, "a", "A_K_INNER", a, true);
    add_operand(call, recipe, "b", "B_K_INNER", b, false);
    TENSOR("product", splits > 1 ? &partials[0] : product);
    TENSOR("row_sum", splits > 1 && row_sum ? &partials[1] : row_sum);
    if (tile.by == THREADS) TENSOR("bias", bias);
    DEFINE("SIZE_M", size.m);
    DEFINE("SIZE_N", size.n);
    DEFINE("SIZE_K", size.k);
    DEFINE("BATCHES", size.batches);
    DEFINE("SPLITS", splits);
    DEFINE("TILE_M", tile.m);
    DEFINE("TILE_N", tile.n);
    DEFINE("TILE_K", tile_depth(call, tile));
    int64_t blocks = tile_count(size, tile) * splits;
    if (tile.by == THREADS) shape_for_threads(call, recipe, tile, blocks);
    if (tile.by == WARPS) shape_for_warps(call, recipe, size, tile, blocks);
    if (tile.by == WARPGROUPS) shape_for_warpgroups(call, recipe, tile, blocks);
    if (splits > 1) add_join(call, recipe, partials, product, row_sum);
    return suits(call, size, tile) && (!bias || tile.by == THREADS);
}

bool add_product(const tft_call *call, tft_cuda_recipe *recipe, int variant, const tft_tensor *a, const tft_tensor *b,
                 const tft_tensor *product, const tft_tensor *row_sum)
{
    return add_biased_product(call, recipe, variant, a, b, NULL, product, row_sum);
}

static bool repeat_operands(const tft_call *call, tft_tensor *out_operands)
{
    for (int i = 0; i < 2; i++) {
        const tft_tensor *operand = tft_input_tensor(call->node, i ? "y" : "x");
        tft_tensor shape = *tft_output_tensor(call->node, "product");
        shape.shape[shape.rank - 2] = tft_tensor_size(operand, -2);
        shape.shape[shape.rank - 1] = tft_tensor_size(operand, -1);
        if (!is_plain_float(operand) || !tft_tensor_broadcast(operand, &shape, &out_operands[i])) return false;
    }
    return true;
}

static bool describe_tiled(const tft_call *call, int variant, tft_cuda_recipe *recipe)
{
    tft_tensor operands[2];
    return repeat_operands(call, operands) && add_product(call, recipe, variant, &operands[0], &operands[1],
                                                          port_tensor(call, "product"), port_tensor(call, "row_sum"));
}

static bool describe_linear(const tft_call *call, int variant, tft_cuda_recipe *recipe)
{
    const tft_tensor *x = port_tensor(call, "x");
    const tft_tensor *bias = port_tensor(call, "bias");
    tft_tensor turned = swap_axes(port_tensor(call, "weight"), 0, 1);
    return is_plain_float(x) && is_plain_float(&turned) && is_plain_float(bias) &&
           add_biased_product(call, recipe, variant, x, &turned, bias, port_tensor(call, "y"), NULL);
}

static bool describe_plain(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    tft_tensor operands[2];
    if (!repeat_operands(call, operands)) return false;
    BEGIN("matmul_plain", matmul_plain_source);
    TENSOR("a", &operands[0]);
    TENSOR("b", &operands[1]);
    TENSOR("product", port_tensor(call, "product"));
    TENSOR("row_sum", port_tensor(call, "row_sum"));
    DEFINE("SIZE_M", tft_tensor_size(&operands[0], -2));
    THREAD_FOR_EACH(tft_tensor_count(port_tensor(call, "product")));
    return true;
}

tft_error *register_matmul(tft_registry *registry)
{
    static const tft_cuda_kernel tiled = {describe_tiled, 4};
    static const tft_cuda_kernel linear = {describe_linear, 4};
    static const tft_cuda_kernel plain = {describe_plain, 1};
    TFT_TRY(
        tft_cuda_add_kernel(registry, "biased_product", "tiled", TFT_KERNEL_ANY_STRIDES | TFT_KERNEL_TUNED, &linear));
    TFT_TRY(tft_cuda_add_kernel(registry, "matmul", "tiled", TFT_KERNEL_ANY_STRIDES | TFT_KERNEL_TUNED, &tiled));
    return tft_cuda_add_kernel(registry, "matmul", "plain", TFT_KERNEL_ANY_STRIDES, &plain);
}
