/* What operators use to work together with other ranks. It all rests on a transport's one exchange. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <tftrun/ranks.h>

#include "runtime.h"

void tft_runtime_set_ranks(tft_runtime *runtime, tft_ranks *ranks)
{
    runtime->ranks = ranks;
}

int tft_runtime_rank(const tft_runtime *runtime)
{
    return runtime->ranks ? runtime->ranks->rank : 0;
}

int tft_runtime_rank_count(const tft_runtime *runtime)
{
    return runtime->ranks ? runtime->ranks->count : 1;
}

static uint64_t with_word(uint64_t checksum, uint64_t word)
{
    checksum = (checksum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return checksum ^ checksum >> 32;
}

uint64_t tft_ranks_checksum(uint64_t checksum, const void *bytes, size_t size_bytes)
{
    uint64_t word = 0;
    size_t done = 0;
    checksum = with_word(checksum, size_bytes + 1);
    for (; done + sizeof word <= size_bytes; done += sizeof word) {
        memcpy(&word, (const char *)bytes + done, sizeof word);
        checksum = with_word(checksum, word);
    }
    return done < size_bytes ? tft_hash(checksum, (const char *)bytes + done, size_bytes - done) : checksum;
}

/* Rank r's part ends where that of the next one starts. */
static int64_t *offsets_of(const tft_runtime *runtime, size_t item_bytes, const int64_t *starts, int64_t count)
{
    int64_t *offsets = calloc((size_t)runtime->ranks->count + 1, sizeof *offsets);
    for (int rank = 0; offsets && rank <= runtime->ranks->count; rank++)
        offsets[rank] = (starts ? starts[rank] : tft_ranks_share(runtime, rank, count)) * (int64_t)item_bytes;
    return offsets;
}

static tft_error *exchange_words(const tft_runtime *runtime, uint64_t own, uint64_t *out_all)
{
    out_all[tft_runtime_rank(runtime)] = own;
    if (tft_runtime_rank_count(runtime) == 1) return NULL;
    int64_t *offsets = offsets_of(runtime, sizeof own, NULL, runtime->ranks->count);
    tft_error *error = offsets ? runtime->ranks->exchange(runtime->ranks, out_all, offsets) : tft_error_no_memory();
    free(offsets);
    return error;
}

/* 0 when all agree. */
static tft_error *find_dissenter(const tft_runtime *runtime, uint64_t checksum, int *out_rank)
{
    uint64_t *all = calloc((size_t)tft_runtime_rank_count(runtime), sizeof *all);
    tft_error *error = all ? exchange_words(runtime, checksum, all) : tft_error_no_memory();
    *out_rank = 0;
    for (int rank = tft_runtime_rank_count(runtime) - 1; !error && rank > 0; rank--) {
        if (all[rank] != all[0]) *out_rank = rank;
    }
    free(all);
    return error;
}

tft_error *tft_ranks_agree(const tft_runtime *runtime, uint64_t checksum, const char *format, ...)
{
    int dissenter = 0;
    if (tft_runtime_rank_count(runtime) == 1) return NULL;
    /* Ranks that have come to different places must not pass. */
    TFT_TRY(find_dissenter(runtime, tft_ranks_checksum(checksum, format, strlen(format)), &dissenter));
    if (!dissenter) return NULL;
    char what[512];
    va_list args;
    va_start(args, format);
    vsnprintf(what, sizeof what, format, args);
    va_end(args);
    return tft_bad_input("ranks 0 and %d differ in %s; every rank needs the same graph, settings and data", dissenter,
                         what);
}

tft_error *tft_ranks_merge(const tft_runtime *runtime, void *items, size_t item_bytes, const int64_t *starts,
                           int64_t count)
{
    if (tft_runtime_rank_count(runtime) == 1) return NULL;
    int64_t *offsets = offsets_of(runtime, item_bytes, starts, count);
    if (!offsets) return tft_error_no_memory();
    uint64_t checksum = tft_ranks_checksum(0, offsets, ((size_t)runtime->ranks->count + 1) * sizeof *offsets);
    tft_error *error = tft_ranks_agree(runtime, checksum, "the size of their work");
    if (!error) error = runtime->ranks->exchange(runtime->ranks, items, offsets);
    free(offsets);
    return error;
}

tft_error *tft_ranks_gather(const tft_runtime *runtime, tft_arena *arena, const void *own, int64_t size_bytes,
                            tft_gathered *out_all)
{
    int count = tft_runtime_rank_count(runtime);
    int64_t *starts = tft_arena_array(arena, count + 1, sizeof *starts);
    if (!starts) return tft_error_no_memory();
    TFT_TRY(tft_ranks_agree(runtime, 0, "the order of their work"));
    TFT_TRY(exchange_words(runtime, (uint64_t)size_bytes, (uint64_t *)starts + 1));
    for (int rank = 0; rank < count; rank++) starts[rank + 1] += starts[rank];
    *out_all = (tft_gathered){tft_arena_array(arena, starts[count] + 1, 1), starts};
    if (!out_all->data) return tft_error_no_memory();
    if (size_bytes) memcpy(out_all->data + starts[tft_runtime_rank(runtime)], own, (size_t)size_bytes);
    return count > 1 ? runtime->ranks->exchange(runtime->ranks, out_all->data, starts) : NULL;
}

tft_error *tft_ranks_collective(const tft_runtime *runtime, tft_device *device, const tft_collective **out_collective)
{
    *out_collective = NULL;
    return runtime->ranks ? runtime->ranks->collective(runtime->ranks, device, out_collective) : NULL;
}
