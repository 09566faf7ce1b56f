/* A workload for `tftrun bench`. A plugin offers one with tft_registry_add_contract. */
#ifndef TFTRUN_CONTRACTS_BENCHMARK_H
#define TFTRUN_CONTRACTS_BENCHMARK_H

#include <tftrun/runtime.h>

#define TFT_CONTRACT_BENCHMARK "benchmark"

typedef struct tft_benchmark_call {
    uint32_t struct_size;
    int32_t assignment_count;
    const char *const *assignments; /* "name=value", as on the command line */
    tft_runtime *runtime;
    /* Takes one result: a JSON object of texts and numbers, whose "case" says what was measured. Since 1.2 it may
     * hold a list of such objects too, which is printed as a table. */
    tft_error *(*report)(void *listener, const char *json);
    void *listener;
} tft_benchmark_call;

typedef struct tft_benchmark {
    uint32_t struct_size;
    const char *name;
    const char *doc; /* a one-line summary, then any details */
    tft_error *(*run)(const tft_benchmark_call *call);
} tft_benchmark;

/* Since 1.2, for plugins that include jansson.h first. Takes `result`, which is NULL when memory ran out. */
#ifdef JANSSON_H
static inline tft_error *tft_benchmark_report(const tft_benchmark_call *call, json_t *result)
{
    char *json = json_dumps(result, JSON_COMPACT);
    tft_error *error = json ? call->report(call->listener, json) : tft_error_no_memory();
    free(json);
    json_decref(result);
    return error;
}
#endif

#endif
