/* How stream.cu divides a product among blocks and warps. That file and staging.cuh give the meanings. */
#ifndef TILING_H
#define TILING_H

#include "lowbit.h"

typedef struct problem {
    packing form;
    rounding mode;
    int64_t batch, row_tiles, slabs;
    bool on_tensor_cores, has_warpgroups;
    int64_t planes, staged_bytes;
    int64_t multiprocessors, shared_limit_bytes;
} problem;

/* The last two take x from stage.cu. */
typedef enum method { METHOD_ONE_LAUNCH, METHOD_STAGED, METHOD_WARPGROUPS, METHOD_COUNT } method;

typedef struct tiling {
    method method;
    int64_t batch_tile, tiles, row_warps, k_warps, depth, chunk_steps;
} tiling;

problem read_problem(const tft_call *call);
/* Finds the best tiling for each method, and gives one by its rank in estimated speed. False if fewer fit. */
bool find_tiling(const problem *p, int rank, tiling *out_tiling);

int64_t held_columns(const problem *p, const tiling *t);
int64_t slab_bytes(const problem *p, const tiling *t);
int64_t block_count(const problem *p, const tiling *t);
int64_t shared_bytes(const problem *p, const tiling *t);

#endif
