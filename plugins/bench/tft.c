/* Times the TFT by running the shipped graphs on a made-up table and reading their metrics.json, so that what is
 * measured is what a user runs. */
#include <errno.h>
#include <ftw.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/run.h>

#include "bench.h"

/* Rates leave out the first few steps, which compile and record. */
enum { FEWEST_STEPS = 8, MOST_STEPS = 20000 };

typedef struct trial {
    const tft_benchmark_call *call;
    tft_arena arena;
    const char *directory;
    const model_shape *shape;
    const char *name;       /* of the shape */
    double startup_seconds; /* of the first run */
    double training_rate;
    bool trains_mixed;
    const char *printed;     /* by the latest run */
    device_limits limits[2]; /* in FP32 and in mixed precision, once they are measured */
} trial;

typedef struct task {
    const char *name;
    const char *graph;
    const char *rate, *memory, *flops, *bytes; /* the names in metrics.json */
} task;

static const task training = {"train",      "forecast.yaml", "samples_per_second", "step_memory_bytes",
                              "step_flops", "step_bytes"};
static const task inference = {"infer",
                               "bench/inference.yaml",
                               "prediction_samples_per_second",
                               "prediction_memory_bytes",
                               "prediction_flops",
                               "prediction_bytes"};

static bool add_parameter(trial *s, tft_list *parameters, const char *name, const char *value)
{
    return value && tft_list_push(&s->arena, parameters, tft_arena_format(&s->arena, "%s=%s", name, value));
}

static bool add_number(trial *s, tft_list *parameters, const char *name, int64_t value)
{
    return add_parameter(s, parameters, name, tft_arena_format(&s->arena, "%lld", (long long)value));
}

static const char *path_of(trial *s, const char *name)
{
    return tft_arena_format(&s->arena, "%s/%s", s->directory, name);
}

static tft_error *run_graph(trial *s, const task *run_as, tft_list *parameters, json_t **out_metrics)
{
    const char *out = path_of(s, run_as->name);
    const char *metrics = out ? tft_arena_format(&s->arena, "%s/metrics.json", out) : NULL;
    if (!metrics || !add_parameter(s, parameters, "out", out) ||
        !add_parameter(s, parameters, "data", path_of(s, "table.csv")))
        return tft_error_no_memory();
    tft_graph_options options = {sizeof options, parameters->count, (const char *const *)parameters->items};
    tft_graph *graph = NULL;
    tft_run *run = NULL;
    tft_error *error = tft_graph_load(tft_runtime_registry(s->call->runtime), run_as->graph, &options, &graph);
    if (!error) error = tft_run_create(s->call->runtime, TFT_RUN_EXECUTE, &run);
    if (!error) error = tft_run_graph(run, graph);
    s->printed = !error && tft_run_text(run)->data ? tft_arena_format(&s->arena, "%s", tft_run_text(run)->data) : NULL;
    tft_run_destroy(run);
    tft_graph_destroy(graph);
    TFT_TRY(error);
    json_decref(*out_metrics);
    *out_metrics = json_load_file(metrics, 0, NULL);
    return *out_metrics ? NULL : tft_failure("%s wrote no metrics", run_as->graph);
}

static double number_in(const json_t *metrics, const char *name)
{
    return json_number_value(json_object_get(metrics, name));
}

static bool is_mixed(const json_t *metrics)
{
    const char *precision = json_string_value(json_object_get(metrics, "precision"));
    return precision && strcmp(precision, "mixed") == 0;
}

static int64_t batch_of(const trial *s)
{
    return given_value(s->call, "batch") ? tft_max(strtoll(given_value(s->call, "batch"), NULL, 10), 1)
                                         : s->shape->batch;
}

static tft_error *train(trial *s, int64_t steps, json_t **out_metrics)
{
    tft_list ours = {0};
    tft_list all = {0};
    bool made = add_shape_parameters(s->shape, &s->arena, &ours) && add_number(s, &ours, "steps", steps) &&
                add_number(s, &ours, "patience", 0) && add_number(s, &ours, "validation", 0) &&
                add_number(s, &ours, "seasonal_lags", 0) && add_number(s, &ours, "explain_origins", 0);
    for (int i = 0; made && i < ours.count; i++)
        made = given_value(s->call, ours.items[i]) || tft_list_push(&s->arena, &all, ours.items[i]);
    for (int i = 0; made && i < s->call->assignment_count; i++)
        made = tft_list_push(&s->arena, &all, s->call->assignments[i]);
    return made ? run_graph(s, &training, &all, out_metrics) : tft_error_no_memory();
}

/* Each step of the holdout gives every series one more window. */
static tft_error *infer(trial *s, int64_t batch, double windows, json_t **out_metrics)
{
    tft_list parameters = {0};
    int64_t origins = (int64_t)fmin(windows / s->shape->statics[0] + 1, SERIES_STEPS - HORIZON - s->shape->lookback);
    bool made = add_parameter(s, &parameters, "model", path_of(s, "train/model.safetensors")) &&
                add_parameter(s, &parameters, "precision", s->trains_mixed ? "mixed" : "fp32") &&
                add_number(s, &parameters, "batch", batch) && add_number(s, &parameters, "holdout", origins);
    return made ? run_graph(s, &inference, &parameters, out_metrics) : tft_error_no_memory();
}

/* The least time that the step's products or its bytes would take at the device's limits, over the time taken. */
static tft_error *find_share(trial *s, const task *done, const json_t *metrics, double seconds, double *out_share)
{
    bool mixed = is_mixed(metrics);
    device_limits *limits = &s->limits[mixed];
    if (limits->flops_per_second.median == 0) TFT_TRY(measure_limits(s->call->runtime, mixed, limits));
    *out_share = fmax(number_in(metrics, done->flops) / limits->flops_per_second.median,
                      number_in(metrics, done->bytes) / limits->bytes_per_second.median) /
                 seconds;
    return NULL;
}

static tft_error *report(trial *s, const task *done, const char *title, int64_t batch, summary rate,
                         const json_t *metrics)
{
    double seconds = (double)batch / rate.median;
    double share = 0;
    if (!(rate.median > 0)) return tft_failure("the run was too short to give a rate");
    TFT_TRY(find_share(s, done, metrics, seconds, &share));
    json_t *result =
        json_pack("{s:s++, s:s, s:s, s:O?, s:O?, s:O?, s:I, s:f, s:f, s:f, s:f, s:f, s:f}", "case", s->name, " ", title,
                  "shape", s->name, "task", title, "backend", json_object_get(metrics, "backend"), "precision",
                  json_object_get(metrics, "precision"), "parameters", json_object_get(metrics, "parameters"), "batch",
                  (json_int_t)batch, "samples_per_second", rate.median, "spread", rate.spread, "milliseconds_per_batch",
                  1e3 * seconds, "memory_mebibytes", number_in(metrics, done->memory) / (1 << 20),
                  "gigaflops_per_second", number_in(metrics, done->flops) / seconds / 1e9, "share_of_limit", share);
    if (result && done == &training) {
        json_object_set_new(result, "startup_seconds", json_real(s->startup_seconds));
        json_object_set(result, "training_loss", json_object_get(metrics, "training_loss"));
    }
    if (result && s->printed && tft_runtime_number(s->call->runtime, "verbose-profile", 0) != 0)
        json_object_set_new(result, "profile", json_sprintf("\n%s", s->printed));
    return tft_benchmark_report(s->call, result);
}

/* A forward pass is about a third of a training step. */
static tft_error *time_task(trial *s, const task *timed, const char *title, int64_t batch)
{
    double samples = s->training_rate * tft_runtime_number(s->call->runtime, "seconds", 1);
    int64_t steps = (int64_t)fmin(fmax(samples / (double)batch, FEWEST_STEPS), MOST_STEPS);
    double windows = fmax(3 * samples * (double)batch / (double)batch_of(s), (double)(FEWEST_STEPS * batch));
    double rates[MOST_REPEATS];
    json_t *metrics = NULL;
    tft_error *error = NULL;
    for (int i = 0; !error && i < repeat_count(s->call->runtime); i++) {
        error = timed == &training ? train(s, steps, &metrics) : infer(s, batch, windows, &metrics);
        rates[i] = number_in(metrics, timed->rate);
    }
    if (!error) error = report(s, timed, title, batch, summarise(rates, repeat_count(s->call->runtime)), metrics);
    json_decref(metrics);
    return error;
}

/* The first run shows how long the start takes, and how many steps fill the time. */
static tft_error *start_shape(trial *s)
{
    const char *table = path_of(s, "table.csv");
    json_t *metrics = NULL;
    TFT_TRY(table ? write_shape_table(s->shape, table) : tft_error_no_memory());
    TFT_TRY(train(s, FEWEST_STEPS, &metrics));
    s->startup_seconds = number_in(metrics, "startup_seconds");
    s->trains_mixed = is_mixed(metrics);
    s->training_rate = number_in(metrics, training.rate);
    json_decref(metrics);
    return NULL;
}

static tft_error *run_task(trial *s, const char *name)
{
    if (strcmp(name, "train") == 0) return time_task(s, &training, name, batch_of(s));
    return time_task(s, &inference, name, strcmp(name, "single") == 0 ? 1 : batch_of(s));
}

static tft_error *check_task(const char *name)
{
    static const char *const tasks[] = {"train", "infer", "single"};
    tft_hint hint = {.wrong = name};
    for (int i = 0; i < TFT_COUNT(tasks); i++) {
        if (strcmp(tasks[i], name) == 0) return NULL;
        tft_hint_offer(&hint, tasks[i]);
    }
    return tft_hint_error(&hint, "task");
}

static tft_error *split_option(trial *s, const char *option, const char *fallback, const char *all, tft_list *out_names)
{
    const char *given = tft_runtime_string(s->call->runtime, option);
    char *rest = tft_arena_format(&s->arena, "%s", !given ? fallback : strcmp(given, "all") == 0 ? all : given);
    if (!rest) return tft_error_no_memory();
    while (rest) {
        if (!tft_list_push(&s->arena, out_names, strsep(&rest, ","))) return tft_error_no_memory();
    }
    return NULL;
}

static tft_error *run_shapes(trial *s)
{
    tft_list shapes = {0};
    tft_list tasks = {0};
    TFT_TRY(split_option(s, "shapes", "electricity", "electricity,electricity-large,wide", &shapes));
    TFT_TRY(split_option(s, "tasks", "train,infer,single", "train,infer,single", &tasks));
    for (int i = 0; i < shapes.count; i++) TFT_TRY(find_shape(shapes.items[i], &s->shape));
    for (int i = 0; i < tasks.count; i++) TFT_TRY(check_task(tasks.items[i]));
    for (int i = 0; i < shapes.count; i++) {
        s->name = shapes.items[i];
        TFT_TRY(find_shape(s->name, &s->shape));
        TFT_TRY(start_shape(s));
        for (int j = 0; j < tasks.count; j++) TFT_TRY(run_task(s, tasks.items[j]));
    }
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status TFT_UNUSED, int kind TFT_UNUSED,
                        struct FTW *place TFT_UNUSED)
{
    return remove(path);
}

static tft_error *run_tft(const tft_benchmark_call *call)
{
    trial s = {call};
    char *directory = tft_arena_format(&s.arena, "%s/tftrun-bench-XXXXXX", tft_scratch_directory());
    s.directory = directory ? mkdtemp(directory) : NULL;
    tft_error *error =
        s.directory ? run_shapes(&s) : tft_failure("cannot make a temporary directory: %s", strerror(errno));
    if (s.directory) nftw(s.directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    tft_arena_clear(&s.arena);
    return error;
}

const tft_benchmark tft_model_benchmark = {
    sizeof(tft_benchmark),
    "tft",
    "training and forecasting through the shipped graphs\n"
    "  --shapes  electricity (the default), electricity-large, wide; all means these three\n"
    "            wide-130 has 130 inputs, odd has awkward sizes, even has the nearest round ones, and small is quick\n"
    "  --tasks   train, infer (whole batches), single (one window at a time); by default all\n"
    "  name=value goes to forecast.yaml, such as precision=fp32 or hidden=96",
    run_tft,
};
