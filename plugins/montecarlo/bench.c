/* Times the pricer that monte_carlo.yaml runs, from a contract on the host to its prices on the host. */
#include <jansson.h>
#include <stdlib.h>
#include <tftrun/contracts/benchmark.h>

#include "pricer.h"

enum { MOST_TIMES = 1000 };

static const double contract[CONTRACT_SIZE] = {100, 100, 1, 0.05, 0, 0.2};

static tft_error *report(const tft_benchmark_call *call, const pricer *p, double *times, int count, estimate price)
{
    const pricing *settings = &p->settings;
    tft_sort_numbers(times, count);
    double gigasteps = 1e-9 * (double)settings->paths * settings->rules.steps;
    json_t *result =
        json_pack("{s:s, s:s, s:s, s:I, s:i, s:i, s:f, s:f, s:f, s:f, s:f, s:I}", "case",
                  payoff_names[settings->rules.payoff], "backend", tft_device_backend_name(p->device), "precision",
                  settings->fp64 ? "fp64" : "fp32", "paths", (json_int_t)settings->paths, "steps",
                  settings->rules.steps, "runs", count, "milliseconds", 1e3 * times[count / 2], "gigasteps_per_second",
                  gigasteps / times[count / 2], "best_gigasteps_per_second", gigasteps / times[0], "call", price.value,
                  "call_se", price.error, "memory_bytes", (json_int_t)tft_plan_bytes(p->plan));
    return tft_benchmark_report(call, result);
}

/* A card's first runs load and record the kernels. */
static tft_error *measure(const tft_benchmark_call *call, pricer *p)
{
    valuation values;
    while (!tft_plan_is_tuned(p->plan)) TFT_TRY(pricer_run(p, contract, 0, 1, &values));
    double times[MOST_TIMES];
    double end = tft_seconds() + tft_runtime_number(call->runtime, "seconds", 1);
    int fewest = (int)tft_runtime_number(call->runtime, "repeats", 1);
    int count = 0;
    do {
        double start = tft_seconds();
        TFT_TRY(pricer_run(p, contract, 0, 1, &values));
        times[count++] = tft_seconds() - start;
    } while (count < MOST_TIMES && (count < fewest || tft_seconds() < end));
    return report(call, p, times, count, values.of[PRICE][CALL]);
}

static bool read_count(const char *assignment, const char *prefix, int64_t least, int64_t most, int64_t *out_count)
{
    if (strncmp(assignment, prefix, strlen(prefix)) != 0) return false;
    char *end = NULL;
    *out_count = strtoll(assignment + strlen(prefix), &end, 10);
    return !*end && *out_count >= least && *out_count <= most;
}

static tft_error *read_settings(const tft_benchmark_call *call, pricing *out)
{
    int64_t steps = 64;
    *out = (pricing){.paths = 1 << 24, .seed = 1};
    for (int i = 0; i < call->assignment_count; i++) {
        const char *given = call->assignments[i];
        out->fp64 |= strcmp(given, "precision=fp64") == 0;
        if (strcmp(given, "precision=fp32") == 0 || strcmp(given, "precision=fp64") == 0) continue;
        if (read_count(given, "paths=", 2, INT64_C(1) << 40, &out->paths)) continue;
        if (read_count(given, "steps=", 1, 100000, &steps)) continue;
        return tft_bad_input("\"%.80s\" is none of paths=2..2^40, steps=1..100000 and precision=fp32|fp64", given);
    }
    out->rules.steps = (int)steps;
    return NULL;
}

static tft_error *run(const tft_benchmark_call *call)
{
    pricing settings;
    TFT_TRY(read_settings(call, &settings));
    for (int payoff = EUROPEAN; payoff <= ASIAN; payoff++) {
        pricer p;
        settings.rules.payoff = payoff;
        tft_error *error = pricer_open(&p, call->runtime, &settings, 1, false);
        if (!error) error = measure(call, &p);
        pricer_close(&p);
        TFT_TRY(error);
    }
    return NULL;
}

tft_error *register_benchmark(tft_registry *registry)
{
    static const tft_benchmark benchmark = {
        sizeof benchmark, "montecarlo",
        "Steps a second in pricing a European and an Asian option, with every step simulated\n"
        "It takes paths (16777216), steps (64) and precision (fp32).",
        run};
    return tft_registry_add_contract(registry, TFT_CONTRACT_BENCHMARK, &benchmark);
}
