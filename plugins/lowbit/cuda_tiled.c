/* The recipes of the tiled CUDA product: stream.cu for any card and batch, and warpgroups.cu for large batches. */
#include "recipes.h"
#include "records.h"

extern const char floats_source[], halves_source[], stage_source[], bytes_source[], warpgroups_source[];

typedef struct problem {
    packing form;
    rounding mode;
    int64_t batch, row_tiles, slabs;
    bool on_tensor_cores;
    int64_t planes, staged_bytes; /* as in staging.cuh */
    int64_t multiprocessors, shared_limit_bytes;
} problem;

/* stream.cu has the meanings. */
typedef struct tiling {
    int64_t batch_tile, tiles, row_warps, k_warps, depth, chunk_steps;
    bool stages_first; /* with stage.cu */
} tiling;

static problem read_problem(const tft_call *call)
{
    const tft_cuda_services *cuda = tft_cuda(call);
    problem p = {packing_of(call->node), rounding_of(call->node), tft_tensor_rows(tft_input_tensor(call->node, "x"))};
    p.row_tiles = tft_divide_up(p.form.rows, TILE_ROWS);
    p.slabs = tft_divide_up(p.form.columns, SLAB);
    p.on_tensor_cores = cuda->features & (p.mode == ROUND_NONE ? TFT_CUDA_BF16 : TFT_CUDA_TENSOR_CORES);
    p.planes = p.on_tensor_cores && p.mode == ROUND_NONE ? 3 : 1;
    p.staged_bytes = p.on_tensor_cores ? 2 : 4;
    p.multiprocessors = cuda->multiprocessors;
    p.shared_limit_bytes = cuda->shared_limit_bytes;
    return p;
}

static int64_t record_bytes(const problem *p)
{
    return RECORD_BYTES_OF(p->form.bits, p->form.groups > 1);
}

static int64_t block_count(const problem *p, const tiling *t)
{
    return tft_divide_up(p->batch, t->batch_tile) * tft_divide_up(p->row_tiles, t->tiles * t->row_warps);
}

/* Half of the banks lie between two rows, as eight lanes read 64 bytes of each. */
static int64_t pitch_bytes(const problem *p, const tiling *t)
{
    return tft_min(t->chunk_steps * t->k_warps, p->slabs) * SLAB * p->staged_bytes + 64;
}

static int64_t ring_bytes(const problem *p, const tiling *t)
{
    return t->row_warps * t->k_warps * t->depth * t->tiles * record_bytes(p);
}

/* The size of block_memory. */
static int64_t shared_bytes(const problem *p, const tiling *t)
{
    int64_t rows = t->row_warps * t->tiles * TILE_ROWS;
    int64_t columns = t->batch_tile * p->planes;
    int64_t streaming =
        ring_bytes(p, t) + (t->chunk_steps * t->k_warps < p->slabs ? 2 : 1) * columns * pitch_bytes(p, t);
    return 4 * (2 * rows + tft_round_up(t->batch_tile, 16)) + tft_max(streaming, 4 * t->k_warps * columns * (rows + 4));
}

/* An H100 is fastest with about FLYING_BYTES under way on each multiprocessor, and twice as many cost it 5%. False if
 * the tiling does not fit. */
static bool share_memory(const problem *p, tiling *t)
{
    enum { FLYING_BYTES = 28 << 10, MOST_DEPTH = 8, MOST_OWN_VALUES = 64, CHUNK_BYTES = 32 << 10 };
    int64_t steps = tft_divide_up(p->slabs, t->k_warps);
    t->depth = 1;
    /* The barrier between two chunks holds a warp up, so it needs a further step in hand. */
    int64_t ahead = tft_max(tft_divide_up(FLYING_BYTES, ring_bytes(p, t)), 1 + t->stages_first);
    t->depth = tft_min(1 + tft_min(ahead, steps), MOST_DEPTH);
    int64_t step_bytes = t->batch_tile * p->planes * t->k_warps * SLAB * p->staged_bytes;
    t->chunk_steps = t->stages_first ? tft_min(tft_max(CHUNK_BYTES / step_bytes, t->depth - 1), steps) : steps;
    while (shared_bytes(p, t) > p->shared_limit_bytes) {
        if (t->stages_first && t->chunk_steps >= t->depth) {
            t->chunk_steps--;
        } else if (--t->depth < 2) {
            return false;
        }
    }
    return t->stages_first || t->batch_tile * p->slabs * SLAB <= MOST_OWN_VALUES * 32 * t->row_warps * t->k_warps;
}

/* Roughly the cycles that a multiprocessor works: to take x, to fetch or decode and multiply its tiles, and to start.
 */
static double cycles(const problem *p, const tiling *t)
{
    enum { BLOCK_CYCLES = 2000, LAUNCH_CYCLES = 4000 };
    double columns = (double)(t->batch_tile * p->planes);
    double products = p->on_tensor_cores ? ceil(columns / 8) * fmax(13, 16 / (double)t->tiles) : 16 * columns + 32;
    double fetching = (double)record_bytes(p) / fmin(40, 13 * sqrt((double)tft_divide_up(p->batch, t->batch_tile)));
    double tile = fmax(fetching, products + 5 * p->form.bits);
    double slab =
        (t->stages_first ? 3 * columns : 10 * (double)t->batch_tile) + (double)(t->tiles * t->row_warps) * tile;
    double idle = 1 + 1 / (double)(t->row_warps * t->k_warps);
    double waves = (double)tft_divide_up(block_count(p, t), p->multiprocessors);
    return waves * (idle * (double)p->slabs * slab + BLOCK_CYCLES) + (t->stages_first ? LAUNCH_CYCLES : 0);
}

/* Two sets of sums must fit a thread's registers. */
static int64_t most_warps(const problem *p, const tiling *t)
{
    int64_t sums =
        t->tiles * (p->on_tensor_cores ? 4 * tft_divide_up(t->batch_tile * p->planes, 8) : 2 * t->batch_tile);
    if (p->on_tensor_cores && t->tiles == 1 && t->stages_first && sums <= 8) return 28;
    return sums > 32 || (!p->on_tensor_cores && sums > 16) ? 8 : 16;
}

static void try_row_warps(const problem *p, tiling t, tiling *best)
{
    for (t.row_warps = 1; t.row_warps <= most_warps(p, &t); t.row_warps++) {
        t.k_warps = 1;
        while (2 * t.k_warps <= tft_min(p->slabs, most_warps(p, &t) / t.row_warps)) t.k_warps *= 2;
        while (t.k_warps && !share_memory(p, &t)) t.k_warps /= 2;
        if (t.k_warps && (!best->tiles || cycles(p, &t) < cycles(p, best))) *best = t;
    }
}

/* `tiles` is 0 when nothing fits. */
static tiling choose_tiling(const problem *p, int64_t tiles, bool stages_first)
{
    tiling best = {0};
    for (int64_t most = p->on_tensor_cores && p->planes == 1 ? 64 : 16; most >= 4; most /= 2) {
        int64_t batch_tile = tft_divide_up(p->batch, tft_divide_up(p->batch, most));
        try_row_warps(p, (tiling){batch_tile, tiles, .stages_first = stages_first}, &best);
    }
    return best;
}

/* The guess; the same with the other number of tiles; and with x staged the other way. Up to 16 columns, more warps
 * with one tile each hide the chunks' barriers better. */
static tiling tiling_of(const problem *p, int variant)
{
    tiling small = choose_tiling(p, 2, false);
    tiling large = choose_tiling(p, 2, true);
    bool stages_first = !small.tiles || (large.tiles && cycles(p, &large) < cycles(p, &small));
    if (variant == 2) return stages_first ? small : large;
    bool takes_one = stages_first && p->on_tensor_cores && p->batch * p->planes <= 16;
    return choose_tiling(p, takes_one == (variant == 0) ? 1 : 2, stages_first);
}

typedef struct staging {
    const tft_tensor *staged, *factors; /* either may be NULL */
} staging;

static void begin_staged(const tft_call *call, tft_cuda_recipe *recipe, const problem *p, const char *name,
                         const char *source, staging x)
{
    begin_launch(call, recipe, name, source);
    tft_cuda(call)->tensor(recipe, "staged", x.staged);
    tft_cuda(call)->tensor(recipe, "factors", x.factors);
    DEFINE("PLANES", p->planes);
    DEFINE("STAGED_BYTES", p->staged_bytes);
}

static void describe_stage(const tft_call *call, tft_cuda_recipe *recipe, const problem *p, staging x)
{
    enum { THREADS = 256 };
    int64_t row_blocks = x.factors ? 1 : tft_divide_up(p->slabs * SLAB / 8, THREADS);
    begin_staged(call, recipe, p, "lowbit_stage", stage_source, x);
    DEFINE("ROW_BLOCKS", row_blocks);
    tft_cuda(call)->shape(recipe, p->batch * row_blocks, THREADS, THREADS / 8, 1);
}

static bool describe_stream(const tft_call *call, tft_cuda_recipe *recipe, const problem *p, tiling t)
{
    if (!t.tiles) return false;
    tft_tensor staged = TFT_TENSOR(TFT_U8, p->batch, p->planes, p->slabs * SLAB * p->staged_bytes);
    tft_tensor factors = TFT_TENSOR(TFT_F32, p->batch);
    staging x = {0};
    if (t.stages_first) {
        tft_cuda(call)->scratch(recipe, &staged);
        tft_cuda(call)->scratch(recipe, &factors);
        x = (staging){&staged, p->mode == ROUND_INT8 ? &factors : NULL};
        describe_stage(call, recipe, p, x);
    }
    const char *name = !p->on_tensor_cores ? "lowbit_fp32" : p->mode == ROUND_NONE ? "lowbit_bf16" : "lowbit_f16";
    begin_staged(call, recipe, p, name, p->on_tensor_cores ? halves_source : floats_source, x);
    DEFINE("BATCH_TILE", t.batch_tile);
    DEFINE("TILES", t.tiles);
    DEFINE("ROW_WARPS", t.row_warps);
    DEFINE("K_WARPS", t.k_warps);
    DEFINE("DEPTH", t.depth);
    DEFINE("CHUNK_STEPS", t.chunk_steps);
    DEFINE("PITCH", pitch_bytes(p, &t));
    tft_cuda(call)->shape(recipe, block_count(p, &t), (int)(32 * t.row_warps * t.k_warps), shared_bytes(p, &t), 1);
    return true;
}

/* Beyond this many columns a sum of 64 times the levels could overflow. */
static bool suits_warpgroups(const tft_call *call, const problem *p)
{
    enum { MOST_COLUMNS = 1 << 18 };
    return (tft_cuda(call)->features & TFT_CUDA_WARPGROUPS) && p->mode == ROUND_INT8 && p->form.bits == 2 &&
           p->form.groups == 1 && p->form.columns <= MOST_COLUMNS && p->batch > BYTE_TILE / 2;
}

static bool describe_warpgroups(const tft_call *call, tft_cuda_recipe *recipe, const problem *p)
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

    begin_launch(call, recipe, "lowbit_warpgroups", warpgroups_source);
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
    if (!suits_warpgroups(call, &p)) return describe_stream(call, recipe, &p, tiling_of(&p, variant));
    return variant ? describe_stream(call, recipe, &p, tiling_of(&p, variant - 1))
                   : describe_warpgroups(call, recipe, &p);
}

tft_error *register_cuda_tiled(tft_registry *registry)
{
    static const tft_cuda_kernel recipe = {describe, 3};
    return tft_cuda_add_kernel(registry, "arranged_linear", "tiled", TFT_KERNEL_TUNED, &recipe);
}
