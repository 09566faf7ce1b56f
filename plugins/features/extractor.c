#include <stdlib.h>
#include <string.h>
#include <tftrun/dialects/cuda.h>

#include "engines.h"

/* The CPU looks for an interruption after about this many points for each thread. */
enum { POINTS_BETWEEN_POLLS = 1 << 19 };

struct feature_extractor {
    tft_runtime *runtime;
    cpu_engine cpu;
    card_engine *card; /* NULL where the CPU computes */
    feature_setup setup;
    int64_t series_done;
    double seconds; /* in feature_extractor_run, copies included */
};

static tft_error *open_engines(feature_extractor *extractor)
{
    tft_device *device = NULL;
    tft_device *host = NULL;
    TFT_TRY(tft_runtime_device(extractor->runtime, &device));
    TFT_TRY(tft_runtime_host_device(extractor->runtime, &host));
    extractor->cpu.services = tft_device_get_info(host)->services;
    extractor->cpu.device = tft_device_get_info(host)->handle;
    if (strcmp(tft_device_dialect(device), TFT_DIALECT_CUDA) != 0) return NULL;
    return card_engine_create(device, &extractor->cpu, &extractor->setup, &extractor->card);
}

tft_error *feature_extractor_create(tft_run *run, const tft_node *node, const feature_choice *choice,
                                    feature_extractor **out_extractor)
{
    *out_extractor = NULL;
    feature_extractor *extractor = calloc(1, sizeof *extractor);
    if (!extractor) return tft_error_no_memory();
    extractor->runtime = tft_run_runtime(run);
    feature_setup_fill(choice, &extractor->setup);
    tft_error *error = open_engines(extractor);
    if (!error && extractor->card && choice->count && tft_run_is_dry(run))
        error = card_engine_describe(extractor->card, run, node);
    if (error) {
        feature_extractor_destroy(extractor);
        return error;
    }
    *out_extractor = extractor;
    return NULL;
}

void feature_extractor_destroy(feature_extractor *extractor)
{
    if (!extractor) return;
    if (extractor->series_done) {
        tft_log(extractor->runtime, TFT_LOG_DEBUG, "computed the features of %lld series in %.3f seconds",
                (long long)extractor->series_done, extractor->seconds);
    }
    card_engine_destroy(extractor->card);
    cpu_engine_clear(&extractor->cpu);
    free(extractor);
}

static tft_error *run_on_cpu(feature_extractor *extractor, const feature_series *series, int64_t count)
{
    int threads = extractor->cpu.services->thread_count;
    for (int64_t first = 0, end = 0; first < count; first = end) {
        int64_t room = (int64_t)threads * POINTS_BETWEEN_POLLS;
        while (end < count && room > 0) room -= series[end++].count + 1;
        TFT_TRY(tft_runtime_poll(extractor->runtime));
        TFT_TRY(cpu_engine_run(&extractor->cpu, &extractor->setup, series + first, end - first));
    }
    return NULL;
}

tft_error *feature_extractor_run(feature_extractor *extractor, const feature_series *series, int64_t count)
{
    if (!extractor->setup.count) return NULL;
    for (int64_t i = 0; i < count; i++) {
        if (series[i].count <= LONGEST_SERIES) continue;
        return tft_bad_input("a series has %lld points, and features are computed for at most %d",
                             (long long)series[i].count, LONGEST_SERIES);
    }
    double start = tft_seconds();
    TFT_TRY(extractor->card ? card_engine_run(extractor->card, series, count) : run_on_cpu(extractor, series, count));
    extractor->seconds += tft_seconds() - start;
    extractor->series_done += count;
    return NULL;
}
