/* The recipes of the tiled CUDA product: stream.cu for any card and batch, and integers.cu for large int8 ones. */
#include "recipes.h"
#include "records.h"
#include "tiling.h"

extern const char floats_source[], halves_source[], stage_source[], bytes_source[], integers_source[];

/* What stage.cu writes; either may be NULL. */
typedef struct staging {
    const tft_tensor *staged, *factors;
} staging;

static void define_staging(const tft_call *call, tft_cuda_recipe *recipe, const problem *p, const tiling *t, staging x)
{
    tft_cuda(call)->tensor(recipe, "staged", x.staged);
    tft_cuda(call)->tensor(recipe, "factors", x.factors);
    DEFINE("PLANES", p->planes);
    DEFINE("STAGED_BYTES", p->staged_bytes);
    DEFINE("BATCH_TILE", t->batch_tile);
    DEFINE("HELD_COLUMNS", held_columns(p, t));
    DEFINE("ON_WARPGROUPS", t->method == METHOD_WARPGROUPS);
}

static void describe_stage(const tft_call *call, tft_cuda_recipe *recipe, const problem *p, const tiling *t, staging x)
{
    enum { THREADS = 256 };
    int64_t block_rows = x.factors ? 1 : tft_min(p->batch, 8);
    int64_t shares = x.factors ? 1 : tft_divide_up(block_rows * p->slabs * SLAB / 8, THREADS);
    begin_launch(call, recipe, "lowbit_stage", stage_source);
    define_staging(call, recipe, p, t, x);
    DEFINE("BLOCK_ROWS", block_rows);
    DEFINE("ROW_SHARES", shares);
    tft_cuda(call)->shape(recipe, tft_divide_up(p->batch, block_rows) * shares, THREADS, THREADS / 8, 1);
}

static const char *stream_name(const problem *p, const tiling *t)
{
    if (!p->on_tensor_cores) return "lowbit_fp32";
    if (t->method == METHOD_WARPGROUPS) return p->planes > 1 ? "lowbit_bf16_groups" : "lowbit_f16_groups";
    return p->planes > 1 ? "lowbit_bf16" : "lowbit_f16";
}

static void describe_stream(const tft_call *call, tft_cuda_recipe *recipe, const problem *p, const tiling *t)
{
    const tft_cuda_services *cuda = tft_cuda(call);
    tft_tensor staged = TFT_TENSOR(TFT_U8, tft_divide_up(p->batch, t->batch_tile), p->slabs * slab_bytes(p, t));
    tft_tensor factors = TFT_TENSOR(TFT_F32, p->batch);
    staging x = {0};
    if (t->method != METHOD_ONE_LAUNCH) {
        cuda->scratch(recipe, &staged);
        cuda->scratch(recipe, &factors);
        x = (staging){&staged, p->mode == ROUND_INT8 ? &factors : NULL};
        describe_stage(call, recipe, p, t, x);
    }
    begin_launch(call, recipe, stream_name(p, t), p->on_tensor_cores ? halves_source : floats_source);
    if (t->method == METHOD_WARPGROUPS) cuda->use_warpgroups(recipe);
    define_staging(call, recipe, p, t, x);
    DEFINE("TILES", t->tiles);
    DEFINE("ROW_WARPS", t->row_warps);
    DEFINE("K_WARPS", t->k_warps);
    DEFINE("DEPTH", t->depth);
    DEFINE("CHUNK_STEPS", t->chunk_steps);
    cuda->shape(recipe, block_count(p, t), (int)(32 * t->row_warps * t->k_warps), shared_bytes(p, t), 1);
}

/* Beyond this many columns a sum of 64 times the levels could overflow. */
static bool suits_integers(const problem *p)
{
    enum { MOST_COLUMNS = 1 << 18 };
    return p->has_warpgroups && p->mode == ROUND_INT8 && p->form.bits == 2 && p->form.groups == 1 &&
           p->form.columns <= MOST_COLUMNS && p->batch > BYTE_TILE / 2;
}

static bool describe_integers(const tft_call *call, tft_cuda_recipe *recipe, const problem *p)
{
    /* Two small blocks on a multiprocessor hide each other's start and end. */
    enum { WARPS = 8, STAGES = 4, RESIDENT_BLOCKS = 2, ROUNDING_THREADS = 128 };
    const tft_cuda_services *cuda = tft_cuda(call);
    int64_t batch_tiles = tft_divide_up(p->batch, BYTE_TILE);
    tft_tensor bytes = TFT_TENSOR(TFT_I8, batch_tiles, p->slabs, BYTE_TILE, SLAB);
    tft_tensor steps = TFT_TENSOR(TFT_F32, batch_tiles * BYTE_TILE);
    cuda->scratch(recipe, &bytes);
    cuda->scratch(recipe, &steps);

    begin_launch(call, recipe, "lowbit_bytes", bytes_source);
    cuda->tensor(recipe, "bytes", &bytes);
    cuda->tensor(recipe, "steps", &steps);
    cuda->shape(recipe, steps.shape[0], ROUNDING_THREADS, ROUNDING_THREADS / 8, 1);

    begin_launch(call, recipe, "lowbit_integers", integers_source);
    cuda->use_warpgroups(recipe);
    cuda->tensor(recipe, "bytes", &bytes);
    cuda->tensor(recipe, "steps", &steps);
    DEFINE("RESIDENT_BLOCKS", RESIDENT_BLOCKS);
    DEFINE("STAGES", STAGES);
    int64_t stage_bytes = BYTE_TILE * SLAB + WARPS * PIECE_BYTES;
    cuda->shape(recipe, batch_tiles * tft_divide_up(p->row_tiles, WARPS), 32 * WARPS,
                STAGES * (stage_bytes + 8) + 4 * BYTE_TILE, 1);
    return true;
}

static bool describe(const tft_call *call, int variant, tft_cuda_recipe *recipe)
{
    problem p = read_problem(call);
    if (suits_integers(&p) && variant == 0) return describe_integers(call, recipe, &p);
    tiling t;
    if (!find_tiling(&p, variant - suits_integers(&p), &t)) return false;
    describe_stream(call, recipe, &p, &t);
    return true;
}

tft_error *register_cuda_tiled(tft_registry *registry)
{
    static const tft_cuda_kernel recipe = {describe, 2};
    return tft_cuda_add_kernel(registry, "arranged_linear", "tiled", TFT_KERNEL_TUNED, &recipe);
}
