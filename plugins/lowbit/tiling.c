#include "tiling.h"

#include <tftrun/dialects/cuda.h>

#include "records.h"

problem read_problem(const tft_call *call)
{
    const tft_cuda_services *cuda = tft_cuda(call);
    problem p = {packing_of(call->node), rounding_of(call->node), tft_tensor_rows(tft_input_tensor(call->node, "x"))};
    p.row_tiles = tft_divide_up(p.form.rows, TILE_ROWS);
    p.slabs = tft_divide_up(p.form.columns, SLAB);
    p.on_tensor_cores = cuda->features & (p.mode == ROUND_NONE ? TFT_CUDA_BF16 : TFT_CUDA_TENSOR_CORES);
    p.has_warpgroups = cuda->features & TFT_CUDA_WARPGROUPS;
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

int64_t block_count(const problem *p, const tiling *t)
{
    return tft_divide_up(p->batch, t->batch_tile) * tft_divide_up(p->row_tiles, t->tiles * t->row_warps);
}

/* Warpgroups have products of two widths. */
int64_t held_columns(const problem *p, const tiling *t)
{
    int64_t columns = t->batch_tile * p->planes;
    return t->method == METHOD_WARPGROUPS ? tft_max(tft_round_up(columns, 16), 48) : columns;
}

int64_t slab_bytes(const problem *p, const tiling *t)
{
    return held_columns(p, t) * SLAB * p->staged_bytes;
}

static int64_t warp_count(const tiling *t)
{
    return t->row_warps * t->k_warps;
}

static int64_t step_weight_bytes(const problem *p, const tiling *t)
{
    return warp_count(t) * t->tiles * record_bytes(p);
}

/* The size of block_memory. */
int64_t shared_bytes(const problem *p, const tiling *t)
{
    int64_t rows = t->row_warps * t->tiles * TILE_ROWS;
    int64_t chunk_slabs = t->chunk_steps * t->k_warps;
    int64_t held_slabs = chunk_slabs < p->slabs ? 2 * chunk_slabs : p->slabs;
    int64_t operands = held_slabs * slab_bytes(p, t) + t->depth * step_weight_bytes(p, t);
    int64_t sums = 4 * t->k_warps * t->batch_tile * p->planes * (rows + 4);
    return tft_max(operands, sums) + 4 * (2 * rows + tft_round_up(t->batch_tile, 16));
}

/* An H100 is fastest with about FLYING_BYTES under way on each multiprocessor, and twice as many cost it 5%. The
 * barrier between two chunks holds a warp up, so there it keeps two steps in hand. False if the tiling does not fit. */
static bool share_memory(const problem *p, tiling *t)
{
    enum { FLYING_BYTES = 28 << 10, MOST_DEPTH = 8, MOST_THREAD_VALUES = 64, CHUNK_BYTES = 32 << 10 };
    bool has_chunks = t->method != METHOD_ONE_LAUNCH;
    int64_t steps = tft_divide_up(p->slabs, t->k_warps);
    int64_t ahead = tft_max(tft_divide_up(FLYING_BYTES, step_weight_bytes(p, t)), 1 + has_chunks);
    t->depth = tft_min(1 + tft_min(ahead, steps), MOST_DEPTH);
    t->chunk_steps = tft_max(CHUNK_BYTES / (t->k_warps * slab_bytes(p, t)), t->depth - 1);
    t->chunk_steps = has_chunks ? tft_min(t->chunk_steps, steps) : steps;
    while (shared_bytes(p, t) > p->shared_limit_bytes) {
        if (has_chunks && t->chunk_steps >= t->depth) {
            t->chunk_steps--;
        } else if (--t->depth < 2) {
            return false;
        }
    }
    return has_chunks || t->batch_tile * p->slabs * SLAB <= warp_count(t) * 32 * MOST_THREAD_VALUES;
}

/* To fetch, or to decode and multiply, one record. */
static double record_cycles(const problem *p, const tiling *t)
{
    double columns = (double)held_columns(p, t);
    double on_floats = 16 * columns + 32;
    double on_tensor_cores = ceil(columns / 8) * (t->method == METHOD_WARPGROUPS ? 8 : 14);
    /* Blocks that take the same weights find them in L2. */
    double bytes_per_cycle = fmin(40, 13 * sqrt((double)tft_divide_up(p->batch, t->batch_tile)));
    return fmax((double)record_bytes(p) / bytes_per_cycle,
                (p->on_tensor_cores ? on_tensor_cores : on_floats) + 5 * p->form.bits);
}

/* Roughly how long a multiprocessor works, as measured on an H100. Few warps leave it idle while they wait. */
static double cycles(const problem *p, const tiling *t)
{
    enum { BLOCK_CYCLES = 2000, LAUNCH_CYCLES = 4000 };
    bool is_alone = t->method == METHOD_ONE_LAUNCH;
    double taking_x = (double)(is_alone ? 10 * t->batch_tile : 3 * held_columns(p, t));
    double slab = taking_x + (double)(t->tiles * t->row_warps) * record_cycles(p, t);
    double idling = 1 + (t->method == METHOD_WARPGROUPS ? 4 : 1) / (double)warp_count(t);
    double waves = (double)tft_divide_up(block_count(p, t), p->multiprocessors);
    return waves * (idling * (double)p->slabs * slab + BLOCK_CYCLES) + (is_alone ? 0 : LAUNCH_CYCLES);
}

/* Two sets of sums must fit a thread's registers. */
static int64_t most_warps(const problem *p, const tiling *t)
{
    if (!p->on_tensor_cores) return t->batch_tile > 4 ? 8 : 16;
    int64_t sums = 4 * t->tiles * tft_divide_up(held_columns(p, t), 8);
    return sums > 32 ? 8 : t->tiles == 1 && sums <= 8 ? 28 : 16;
}

static void try_warps(const problem *p, tiling t, tiling *best)
{
    bool in_groups = t.method == METHOD_WARPGROUPS;
    int step = in_groups ? 4 : 1;
    for (t.row_warps = step; t.row_warps <= most_warps(p, &t); t.row_warps += step) {
        t.k_warps = 1;
        while (!in_groups && 2 * t.k_warps <= tft_min(p->slabs, most_warps(p, &t) / t.row_warps)) t.k_warps *= 2;
        while (t.k_warps && !share_memory(p, &t)) t.k_warps /= 2;
        if (t.k_warps && (!best->tiles || cycles(p, &t) < cycles(p, best))) *best = t;
    }
}

/* Up to 16 columns, many warps with one tile each hide the chunks' barriers better. `tiles` is 0 when nothing fits. */
static tiling best_tiling(const problem *p, method way)
{
    bool is_narrow = p->on_tensor_cores && p->batch * p->planes <= 16;
    tiling best = {0};
    if (way == METHOD_WARPGROUPS && (is_narrow || !p->has_warpgroups)) return best;
    int64_t tiles = way == METHOD_WARPGROUPS || (way == METHOD_STAGED && is_narrow) ? 1 : 2;
    int64_t most_rows = way == METHOD_WARPGROUPS || (p->on_tensor_cores && p->planes == 1) ? 64 / p->planes : 16;
    for (; most_rows >= 4; most_rows /= 2)
        try_warps(p, (tiling){way, tft_divide_up(p->batch, tft_divide_up(p->batch, most_rows)), tiles}, &best);
    return best;
}

bool find_tiling(const problem *p, int rank, tiling *out_tiling)
{
    tiling sorted[METHOD_COUNT];
    int count = 0;
    for (method way = 0; way < METHOD_COUNT; way++) {
        tiling found = best_tiling(p, way);
        if (!found.tiles) continue;
        int place = count++;
        for (; place && cycles(p, &found) < cycles(p, &sorted[place - 1]); place--) sorted[place] = sorted[place - 1];
        sorted[place] = found;
    }
    if (rank < count) *out_tiling = sorted[rank];
    return rank < count;
}
