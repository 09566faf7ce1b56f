#include <stdlib.h>
#include <string.h>
#include <tftrun/json.h>

#include "bench.h"

summary summarise(double *values, int count)
{
    double median = tft_median(values, count);
    return (summary){median, median > 0 ? (values[count - 1] - values[0]) / median : 0};
}

int repeat_count(const tft_runtime *runtime)
{
    return (int)tft_runtime_number(runtime, "repeats", 1);
}

const char *given_value(const tft_benchmark_call *call, const char *name)
{
    size_t length = strcspn(name, "=");
    for (int i = 0; i < call->assignment_count; i++) {
        const char *assignment = call->assignments[i];
        if (strncmp(assignment, name, length) == 0 && assignment[length] == '=') return assignment + length + 1;
    }
    return NULL;
}

static tft_error *load(tft_registry *registry)
{
    tft_json_watch_memory();
    static const tft_option options[] = {
        {sizeof(tft_option),
         {"shapes", TFT_ATTR_STRING, .doc = "For bench: the shapes to run, between commas, or all"}},
        {sizeof(tft_option), {"tasks", TFT_ATTR_STRING, .doc = "For bench: the tasks to run, between commas, or all"}},
        {sizeof(tft_option),
         {"repeats", TFT_ATTR_INT, .fallback = "3", .limits = "1..99",
          .doc = "For bench: the runs behind each median"}},
        {sizeof(tft_option),
         {"seconds", TFT_ATTR_FLOAT, .fallback = "1", .limits = "0..3600",
          .doc = "For bench: about how long a run is"}},
    };
    for (int i = 0; i < TFT_COUNT(options); i++) TFT_TRY(tft_registry_add_option(registry, &options[i]));
    TFT_TRY(tft_registry_add_contract(registry, TFT_CONTRACT_BENCHMARK, &limits_benchmark));
    TFT_TRY(tft_registry_add_contract(registry, TFT_CONTRACT_BENCHMARK, &tft_model_benchmark));
    TFT_TRY(tft_registry_add_contract(registry, TFT_CONTRACT_BENCHMARK, &quantum_benchmark));
    return tft_registry_add_op(registry, &gram_sweeps_op);
}

TFT_PLUGIN("bench", load);
