/* The recipe of state_overlaps. The card and the precision decide the unit, and the tuner chooses among its tilings. */
#include "cuda.h"

extern const char overlaps_fma_source[], overlaps_f16_source[], overlaps_f64_source[], overlaps_join_source[];

enum { SEGMENT_AMPLITUDES = 1 << 14, VARIANTS = 6, JOIN_THREADS = 256 };

typedef struct tiling {
    int tile_m, tile_n;
    int warp_m, warp_n;
    int panels;   /* in a stage */
    int stages;   /* at most; fewer where they do not fit */
    int resident; /* blocks that should share a multiprocessor */
} tiling;

typedef struct product_unit {
    const char *name;
    const char *source;
    tiling tilings[VARIANTS];
} product_unit;

static const product_unit narrow_fma = {
    "overlaps_fma32", overlaps_fma_source, {{64, 64, 32, 16, 1, 2, 2}, {128, 64, 32, 32, 1, 2, 1}}};
static const product_unit wide_fma = {
    "overlaps_fma64", overlaps_fma_source, {{64, 32, 32, 16, 1, 2, 2}, {64, 64, 32, 16, 2, 2, 1}}};
static const product_unit narrow_tensor = {"overlaps_f16",
                                           overlaps_f16_source,
                                           {{128, 64, 16, 64, 4, 2, 1},
                                            {128, 64, 16, 64, 2, 4, 1},
                                            {128, 64, 16, 64, 1, 4, 1},
                                            {64, 64, 16, 64, 2, 3, 2},
                                            {64, 32, 16, 32, 2, 3, 3},
                                            {32, 32, 16, 16, 1, 4, 4}}};
static const product_unit wide_tensor = {"overlaps_f64",
                                         overlaps_f64_source,
                                         {{128, 64, 32, 32, 2, 4, 1},
                                          {128, 64, 32, 32, 4, 2, 1},
                                          {64, 64, 32, 32, 1, 4, 2},
                                          {64, 64, 32, 32, 2, 3, 2},
                                          {64, 32, 32, 16, 1, 4, 3},
                                          {32, 32, 16, 16, 1, 4, 4}}};

static const product_unit *unit_of(const tft_call *call)
{
    const tft_tensor *rows = tft_input_tensor(call->node, "rows");
    if (rows->dtype == TFT_C64) return splits_states(call, rows) ? &narrow_tensor : &narrow_fma;
    return (call->kernel->flags & TFT_KERNEL_TUNED) && tft_cuda(call)->compute >= 80 ? &wide_tensor : &wide_fma;
}

static void begin_launch(const tft_call *call, tft_cuda_recipe *recipe, const char *name, const char *source,
                         const tft_tensor *partial)
{
    tft_cuda(call)->begin(recipe, name, source);
    tft_cuda_ports(call, recipe);
    tft_cuda(call)->tensor(recipe, "partial", partial->shape[0] > 1 ? partial : NULL);
    tft_cuda_int(call, recipe, "SEGMENTS", partial->shape[0]);
}

static bool add_product(const tft_call *call, tft_cuda_recipe *recipe, tiling t, const tft_tensor *partial)
{
    int64_t stage_bytes = INT64_C(128) * (t.tile_m + t.tile_n) * t.panels;
    int64_t stages = tft_min(t.stages, tft_cuda(call)->shared_limit_bytes / stage_bytes);
    int64_t tiles = tft_divide_up(partial->shape[1], t.tile_m) * tft_divide_up(partial->shape[2], t.tile_n);
    begin_launch(call, recipe, unit_of(call)->name, unit_of(call)->source, partial);
    tft_cuda_int(call, recipe, "IS_WIDE", partial->dtype == TFT_C128);
    tft_cuda_int(call, recipe, "TILE_M", t.tile_m);
    tft_cuda_int(call, recipe, "TILE_N", t.tile_n);
    tft_cuda_int(call, recipe, "WARP_M", t.warp_m);
    tft_cuda_int(call, recipe, "WARP_N", t.warp_n);
    tft_cuda_int(call, recipe, "PANELS", t.panels);
    tft_cuda_int(call, recipe, "STAGES", stages);
    tft_cuda_int(call, recipe, "RESIDENT_BLOCKS", t.resident);
    tft_cuda(call)->shape(recipe, tiles * partial->shape[0], 32 * t.tile_m * t.tile_n / (t.warp_m * t.warp_n),
                          stages * stage_bytes, 1);
    return stages >= 2;
}

static bool describe(const tft_call *call, int variant, tft_cuda_recipe *recipe)
{
    const tft_tensor *rows = tft_input_tensor(call->node, "rows");
    const tft_tensor *overlaps = tft_output_tensor(call->node, "overlaps");
    tiling t = unit_of(call)->tilings[variant];
    if (!t.tile_m) return false;
    int64_t segments = tft_divide_up(rows->shape[1], SEGMENT_AMPLITUDES);
    tft_tensor partial = TFT_TENSOR(rows->dtype, segments, overlaps->shape[0], overlaps->shape[1]);
    if (segments > 1) tft_cuda(call)->scratch(recipe, &partial);
    if (!add_product(call, recipe, t, &partial)) return false;
    if (segments == 1) return true;
    begin_launch(call, recipe, "overlaps_join", overlaps_join_source, &partial);
    tft_cuda(call)->shape(recipe, tft_divide_up(tft_tensor_count(overlaps), JOIN_THREADS), JOIN_THREADS, 0, 1);
    return true;
}

static const tft_cuda_kernel plain = {describe, .variant_count = 1};
static const tft_cuda_kernel tuned = {describe, .variant_count = VARIANTS};

tft_error *register_cuda_overlaps(tft_registry *registry)
{
    TFT_TRY(tft_cuda_add_kernel(registry, "state_overlaps", "plain", 0, &plain));
    return tft_cuda_add_kernel(registry, "state_overlaps", "tiled", TFT_KERNEL_TUNED, &tuned);
}
