/* tftrun bench: runs the workloads that plugins offer, and prints their results as they come or as JSON at the end. */
#include <jansson.h>
#include <math.h>
#include <string.h>
#include <tftrun/contracts/benchmark.h>

#include "command.h"

typedef struct listener {
    const char *workload;
    json_t *results; /* NULL when they are printed at once */
} listener;

static const tft_benchmark *workload_at(const tft_runtime *runtime, int index)
{
    return tft_registry_contract(tft_runtime_registry(runtime), TFT_CONTRACT_BENCHMARK, index);
}

/* As printf takes it: negative for texts, which stand to the left, and 0 for a column that is empty. */
static int column_width(const json_t *rows, const char *name)
{
    enum { NUMBER_WIDTH = 8 };
    int64_t width = 0;
    bool has_text = false;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *cell = json_object_get(json_array_get(rows, i), name);
        width = tft_max(width, json_is_number(cell) ? NUMBER_WIDTH : (int64_t)json_string_length(cell));
        has_text |= json_is_string(cell);
    }
    if (width) width = tft_max(width, (int64_t)strlen(name));
    return (int)(has_text ? -width : width);
}

static void print_cell(const json_t *cell, int width)
{
    double number = json_number_value(cell);
    if (json_is_number(cell)) {
        printf(fabs(number) < 999.5 ? "  %*.3g" : "  %*.0f", width, number);
    } else {
        printf("  %*s", width, json_is_string(cell) ? json_string_value(cell) : "");
    }
}

/* The first row names the columns. */
static void print_rows(const json_t *rows)
{
    json_t *first = json_array_get(rows, 0);
    for (size_t line = 0; line <= json_array_size(rows); line++) {
        for (void *column = json_object_iter(first); column; column = json_object_iter_next(first, column)) {
            const char *name = json_object_iter_key(column);
            int width = column_width(rows, name);
            if (width && !line) printf("  %*s", width, name);
            if (width && line) print_cell(json_object_get(json_array_get(rows, line - 1), name), width);
        }
        putchar('\n');
    }
}

static void print_result(const char *workload, json_t *result)
{
    const char *name = NULL;
    json_t *value = NULL;
    const char *title = json_string_value(json_object_get(result, "case"));
    printf("%s: %s\n", workload, title ? title : "");
    json_object_foreach(result, name, value)
    {
        double number = json_number_value(value);
        if (strcmp(name, "case") == 0) continue;
        if (json_is_string(value)) printf("  %-26s %s\n", name, json_string_value(value));
        if (json_is_number(value)) printf(fabs(number) < 1000 ? "  %-26s %.3g\n" : "  %-26s %.0f\n", name, number);
        if (json_is_array(value)) print_rows(value);
    }
    fflush(stdout);
}

static tft_error *take_result(void *self, const char *json)
{
    const listener *to = self;
    json_t *result = json_loads(json, 0, NULL);
    tft_error *error =
        json_is_object(result) ? NULL : tft_failure("%s gave a result that is no JSON object", to->workload);
    if (!error && !to->results) print_result(to->workload, result);
    if (!error && to->results &&
        (json_object_set_new(result, "workload", json_string(to->workload)) || json_array_append(to->results, result)))
        error = tft_error_no_memory();
    json_decref(result);
    return error;
}

static bool is_wanted(const tft_benchmark *workload, const char *name)
{
    return !name || strcmp(workload->name, name) == 0;
}

static tft_error *check_name(const tft_runtime *runtime, const char *name)
{
    tft_hint hint = {.wrong = name};
    for (int i = 0; workload_at(runtime, i); i++) {
        if (is_wanted(workload_at(runtime, i), name)) return NULL;
        tft_hint_offer(&hint, workload_at(runtime, i)->name);
    }
    return name ? tft_hint_error(&hint, "workload") : tft_failure("no plugin offers a benchmark");
}

static void print_help(const tft_runtime *runtime, const char *name)
{
    printf("tftrun bench [WORKLOAD] [name=value ...] [--json]\nWith no workload, all run.\n");
    for (int i = 0; workload_at(runtime, i); i++) {
        const tft_benchmark *workload = workload_at(runtime, i);
        if (is_wanted(workload, name)) printf("\n%s: %s\n", workload->name, workload->doc);
    }
}

static tft_error *run_workloads(tft_runtime *runtime, const arguments *given, const char *name, json_t *results)
{
    for (int i = 0; workload_at(runtime, i); i++) {
        const tft_benchmark *workload = workload_at(runtime, i);
        listener to = {workload->name, results};
        tft_benchmark_call call = {
            sizeof call, given->assignments.count, (const char *const *)given->assignments.items, runtime, take_result,
            &to};
        if (is_wanted(workload, name)) TFT_TRY(tft_error_context(workload->run(&call), "bench %s", workload->name));
    }
    return NULL;
}

tft_error *bench_command(tft_runtime *runtime, const arguments *given)
{
    const char *name = given->words.count > 1 ? given->words.items[1] : NULL;
    TFT_TRY(check_name(runtime, name));
    if (given->help) {
        print_help(runtime, name);
        return NULL;
    }
    if (!name && given->assignments.count) return tft_bad_input("name the workload that the name=value is for");
    json_t *results = given->json ? json_array() : NULL;
    if (given->json && !results) return tft_error_no_memory();
    tft_error *error = run_workloads(runtime, given, name, results);
    if (!error && results) {
        json_dumpf(results, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
        putchar('\n');
    }
    json_decref(results);
    return error;
}
