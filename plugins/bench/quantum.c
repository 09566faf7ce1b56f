/* tftrun bench quantum runs the graph bench/quantum.yaml, and gives the main columns of each study as a result. */
#include <tftrun/contracts/report.h>

#include "bench.h"

/* Null where a point has no such figure. */
static json_t *scaled(const json_t *row, const char *column, double factor)
{
    return tft_json_finite(factor * tft_json_number_at(row, column));
}

static json_t *brief_row(const json_t *row)
{
    return json_pack("{s:O, s:o, s:o, s:O?, s:O?, s:o, s:O?, s:O?}", "setting", json_object_get(row, "setting"),
                     "milliseconds", scaled(row, "seconds", 1e3), "million_pairs_per_second",
                     scaled(row, "pairs_per_second", 1e-6), "tile", json_object_get(row, "state_tile"), "streams",
                     json_object_get(row, "streams"), "peak_megabytes", scaled(row, "peak_device_bytes", 1e-6),
                     "difference", json_object_get(row, "largest_difference"), "effect",
                     json_object_get(row, "effect"));
}

static json_t *new_result(const json_t *facts, const json_t *base, json_t *study)
{
    if (!json_equal(study, json_object_get(base, "study"))) return json_pack("{s:O, s:[]}", "case", study, "rows");
    return json_pack("{s:O, s:O, s:O, s:O?, s:s, s:O, s:O, s:[]}", "case", study, "backend",
                     json_object_get(facts, "backend"), "precision", json_object_get(facts, "precision"), "map",
                     json_object_get(base, "map"), "method",
                     json_is_true(json_object_get(base, "closed_form")) ? "closed form" : "state vectors", "qubits",
                     json_object_get(base, "qubits"), "samples", json_object_get(base, "samples"), "rows");
}

static tft_error *report_studies(const tft_benchmark_call *call, const json_t *facts)
{
    const json_t *rows = json_object_get(facts, "sweeps");
    for (size_t i = 0; i < json_array_size(rows);) {
        json_t *study = json_object_get(json_array_get(rows, i), "study");
        json_t *result = new_result(facts, json_array_get(rows, 0), study);
        bool whole = true;
        for (; json_equal(study, json_object_get(json_array_get(rows, i), "study")); i++)
            whole &= json_array_append_new(json_object_get(result, "rows"), brief_row(json_array_get(rows, i))) == 0;
        if (!whole) json_decref(result);
        TFT_TRY(tft_benchmark_report(call, whole ? result : NULL));
    }
    return NULL;
}

static tft_error *run_graph(const tft_benchmark_call *call, const tft_list *parameters)
{
    tft_graph_options options = {sizeof options, parameters->count, (const char *const *)parameters->items};
    tft_graph *graph = NULL;
    tft_run *run = NULL;
    tft_error *error = tft_graph_load(tft_runtime_registry(call->runtime), "bench/quantum.yaml", &options, &graph);
    if (!error) error = tft_run_create(call->runtime, TFT_RUN_EXECUTE, &run);
    if (!error) error = tft_run_graph(run, graph);
    const tft_report *report = error ? NULL : tft_run_output(run, "report", TFT_KIND_REPORT);
    json_t *facts = report ? json_loads(report->json, 0, NULL) : NULL;
    if (!error) error = facts ? report_studies(call, facts) : tft_failure("bench/quantum.yaml gave no report");
    json_decref(facts);
    tft_run_destroy(run);
    tft_graph_destroy(graph);
    return error;
}

static tft_error *run_quantum(const tft_benchmark_call *call)
{
    tft_arena arena = {0};
    tft_list parameters = {0};
    const char *repeats = tft_arena_format(&arena, "repeats=%d", repeat_count(call->runtime));
    bool whole = given_value(call, "repeats") || tft_list_push(&arena, &parameters, repeats);
    for (int i = 0; i < call->assignment_count; i++) whole &= tft_list_push(&arena, &parameters, call->assignments[i]);
    tft_error *error = whole ? run_graph(call, &parameters) : tft_error_no_memory();
    tft_arena_clear(&arena);
    TFT_TRY(error);
    const char *out = given_value(call, "out");
    tft_log(call->runtime, TFT_LOG_INFO, "all figures and the charts are in %s", out ? out : "bench_quantum");
    return NULL;
}

const tft_benchmark quantum_benchmark = {
    sizeof(tft_benchmark),
    "quantum",
    "Gram matrices over sizes and GPU switches; writes results.csv, results.json and report.html to out=bench_quantum\n"
    "  studies=  qubits, samples, tile, streams, vram, heatmap, ablation; by default all that the backend can run\n"
    "  name=value goes to bench/quantum.yaml, such as qubits=16 or precision=fp64; tftrun bench/quantum.yaml --help",
    run_quantum,
};
