/* Each thread takes a few series at a time, and computes each of them alone. */
#include <stdatomic.h>
#include <stdlib.h>

#include "engines.h"

enum {
    /* Long series are computed by fewer threads, so that memory does not grow with both. */
    MOST_SCRATCH_DOUBLES = 16 << 20,
    POINTS_IN_TURN = 2048,
};

typedef struct shared_work {
    calculate_function *calculate;
    const feature_setup *setup;
    const feature_series *series;
    int64_t count, turn;
    double *scratch;
    int64_t doubles_each;
    atomic_llong *next;
} shared_work;

static calculate_function *best_for(uint64_t features TFT_UNUSED)
{
#ifdef __x86_64__
    if (features & TFT_CPU_AVX512) return calculate_with_avx512;
    if (features & TFT_CPU_AVX2) return calculate_with_avx2;
#endif
    return calculate_with_portable;
}

static void take_turns(const void *argument, int64_t index, int worker TFT_UNUSED)
{
    const shared_work *work = argument;
    double *scratch = work->scratch + index * work->doubles_each;
    for (int64_t first; (first = atomic_fetch_add(work->next, work->turn)) < work->count;) {
        for (int64_t i = first; i < tft_min(first + work->turn, work->count); i++)
            work->calculate(work->setup, &work->series[i], scratch);
    }
}

static tft_error *reserve(cpu_engine *engine, int64_t doubles)
{
    if (doubles <= engine->scratch_doubles) return NULL;
    cpu_engine_clear(engine);
    engine->scratch = aligned_alloc(64, (size_t)doubles * sizeof(double));
    if (!engine->scratch) return tft_error_no_memory();
    engine->scratch_doubles = doubles;
    return NULL;
}

tft_error *cpu_engine_run(cpu_engine *engine, const feature_setup *setup, const feature_series *series, int64_t count)
{
    int64_t longest = 1;
    for (int64_t i = 0; i < count; i++) longest = tft_max(longest, series[i].count);
    int64_t doubles_each = SCRATCH_DOUBLES(longest);
    int64_t threads = tft_min(engine->services->thread_count, tft_min(count, MOST_SCRATCH_DOUBLES / doubles_each));
    threads = tft_max(threads, 1);
    TFT_TRY(reserve(engine, threads * doubles_each));
    atomic_llong next = 0;
    shared_work work = {
        .calculate = best_for(engine->services->features),
        .setup = setup,
        .series = series,
        .count = count,
        .turn = tft_max(tft_min(POINTS_IN_TURN / longest, count / (8 * threads)), 1),
        .scratch = engine->scratch,
        .doubles_each = doubles_each,
        .next = &next,
    };
    engine->services->parallel(engine->device, threads, take_turns, &work);
    return NULL;
}

void cpu_engine_clear(cpu_engine *engine)
{
    free(engine->scratch);
    engine->scratch = NULL;
    engine->scratch_doubles = 0;
}
