/* Since 1.2. Ranks are processes that run one graph together, as under mpirun. A plain run is rank 0 of 1, and all of
 * this works there too.
 *
 * Every rank runs every node, and ends up with the same objects. An operator may split its work and then merge the
 * parts. Rank 0 alone writes: on the others, tft_run_stage gives a file that keeps nothing. All ranks must call the
 * functions that can fail in the same order, from the run's own thread. */
#ifndef TFTRUN_RANKS_H
#define TFTRUN_RANKS_H

#include <tftrun/contracts/collective.h>
#include <tftrun/runtime.h>

TFT_API int tft_runtime_rank(const tft_runtime *runtime);
TFT_API int tft_runtime_rank_count(const tft_runtime *runtime);

/* The first of a rank's items when `count` are shared out evenly. With the rank after the last, this is `count`. */
static inline int64_t tft_ranks_share(const tft_runtime *runtime, int rank, int64_t count)
{
    int ranks = tft_runtime_rank_count(runtime);
    return count / ranks * rank + tft_min(count % ranks, rank);
}

/* Adds bytes to a checksum that starts at 0. It is quick, and may change between releases, so never store it. */
TFT_API uint64_t tft_ranks_checksum(uint64_t checksum, const void *bytes, size_t size_bytes);

/* Waits for all ranks, and fails as bad input unless they give the same checksum. The format names what it stands for,
 * such as "the series". */
TFT_API TFT_CHECKED tft_error *tft_ranks_agree(const tft_runtime *runtime, uint64_t checksum, const char *format, ...)
    TFT_PRINTF(3);

/* Each rank has filled its own items, and afterwards has them all. Those of rank r start at starts[r], and `starts`
 * ends with the number of items. NULL stands for the even shares of `count`, which is not used otherwise. */
TFT_API TFT_CHECKED tft_error *tft_ranks_merge(const tft_runtime *runtime, void *items, size_t item_bytes,
                                               const int64_t *starts, int64_t count);

/* Afterwards every rank has what the first one had. */
static inline tft_error *tft_ranks_broadcast(const tft_runtime *runtime, void *data, size_t size_bytes)
{
    return tft_ranks_merge(runtime, data, size_bytes, NULL, 1);
}

/* What each rank gave: that of rank r starts at data + starts[r], and ends where the next one starts. */
typedef struct tft_gathered {
    char *data;
    int64_t *starts;
} tft_gathered;

/* For parts whose sizes the other ranks do not know. The result is in `arena`. */
TFT_API TFT_CHECKED tft_error *tft_ranks_gather(const tft_runtime *runtime, tft_arena *arena, const void *own,
                                                int64_t size_bytes, tft_gathered *out_all);

/* What sums tensors of `device` over the ranks, or NULL when there is nothing to sum. The runtime's ranks own it. */
TFT_API TFT_CHECKED tft_error *tft_ranks_collective(const tft_runtime *runtime, tft_device *device,
                                                    const tft_collective **out_collective);

/* For transports, and for programs that host the library. */

typedef struct tft_ranks {
    uint32_t struct_size;
    int32_t rank;
    int32_t count;
    /* Rank r has filled the bytes from offsets[r] to offsets[r + 1]. Afterwards every rank has them all. */
    tft_error *(*exchange)(struct tft_ranks *ranks, void *data, const int64_t *offsets);
    /* Decides for tft_runtime_poll, from any thread. `is_asked_to_stop` is what this process's host wants. */
    tft_error *(*poll)(struct tft_ranks *ranks, bool is_asked_to_stop);
    tft_error *(*collective)(struct tft_ranks *ranks, tft_device *device, const tft_collective **out_collective);
} tft_ranks;

/* `ranks` must outlive the runtime's runs. NULL makes it a single rank again. */
TFT_API void tft_runtime_set_ranks(tft_runtime *runtime, tft_ranks *ranks);

#endif
