/* The windows operator: splits series by time, fits the scalers, and is the source that training reads.
 *
 *     | training                    | validation | holdout |
 *
 * No training window has a target in the two later parts. */
#include <jansson.h>
#include <stdlib.h>
#include <tftrun/contracts/report.h>

#include "forecast.h"

/* Enough to rank two sets of weights, and few enough to cost little beside the training. */
enum { MOST_VALIDATION_WINDOWS = 1024, DEFAULT_LOOKBACK_HORIZONS = 3 };

typedef struct windows {
    tft_source public;
    tft_arena arena;
    fitting fit;
    encoded_series data;
    window_list lists[3]; /* by split */
    const tft_node *node;
    int64_t holdout;
    int64_t *training_ends;
    int64_t *validation_ends;
} windows;

static int emit(tft_source *public, tft_builder *builder, tft_device *device TFT_UNUSED, tft_split split,
                tft_binding *out_values)
{
    const windows *self = (const windows *)public;
    tft_value *scale = NULL;
    return emit_windows(&self->data, &self->lists[split], split != TFT_SPLIT_VALIDATION, builder, out_values, &scale);
}

static tft_error *check_model(tft_source *public, const tft_graph *graph)
{
    const windows *self = (const windows *)public;
    return check_forecast_graph(graph, &self->data, &self->lists[TFT_SPLIT_TRAINING]);
}

/* By default a tenth of a series, and one horizon at least, unless that would leave it too little to train on. */
static int64_t validation_rows(const tft_node *node, int64_t rows, int64_t horizon)
{
    if (tft_node_has(node, "validation")) return tft_min(tft_node_int(node, "validation"), rows);
    int64_t wanted = tft_max(rows / 10, horizon);
    return rows >= 3 * wanted ? wanted : 0;
}

static tft_error *split_series(windows *self, const tft_node *node, const series_set *set)
{
    self->training_ends = tft_arena_array(&self->arena, set->count, sizeof(int64_t));
    self->validation_ends = tft_arena_array(&self->arena, set->count, sizeof(int64_t));
    if (!self->training_ends || !self->validation_ends) return tft_error_no_memory();
    fitting *fit = &self->fit;
    int64_t longest = 0;
    int64_t longest_history = 0;
    fit->trained_until = INT64_MIN;
    for (int i = 0; i < set->count; i++) {
        const series *one = &set->series[i];
        int64_t rows = tft_max(one->history - self->holdout, 0);
        self->validation_ends[i] = rows;
        self->training_ends[i] = rows - validation_rows(node, rows, fit->horizon);
        longest = tft_max(longest, self->training_ends[i]);
        longest_history = tft_max(longest_history, one->history);
        if (rows)
            fit->trained_until = tft_max(fit->trained_until, step_time(&set->columns.step, one->first_time, rows - 1));
    }
    if (longest <= fit->horizon) {
        return tft_bad_input("%s: the longest series has %lld steps, of which holdout and validation leave %lld, and "
                             "training needs more than the horizon of %lld",
                             set->name, (long long)longest_history, (long long)longest, (long long)fit->horizon);
    }
    int64_t usual = tft_max(DEFAULT_LOOKBACK_HORIZONS * fit->horizon, tft_min(2 * fit->season, 336));
    fit->lookback = tft_node_has(node, "lookback") ? tft_node_int(node, "lookback")
                                                   : tft_min(tft_min(usual, MAX_WINDOW_STEPS), longest / 2);
    return NULL;
}

/* A series too short for whole windows gives padded ones, from half its length on. */
static void list_training_windows(windows *self, const series_set *set, tft_split split, tft_run *run)
{
    const fitting *fit = &self->fit;
    series_tally padded = {0};
    self->lists[split].stride = 1;
    for (int i = 0; i < set->count; i++) {
        int64_t end = split == TFT_SPLIT_FINAL ? self->validation_ends[i] : self->training_ends[i];
        bool is_short = end < fit->lookback + fit->horizon;
        int64_t first = is_short ? tft_max(tft_min(end / 2, fit->lookback), 1) : fit->lookback;
        int64_t last = is_short ? end - 1 : end - fit->horizon;
        add_windows(&self->lists[split], &self->data, i, first, last - first + 1, end);
        if (is_short && set->series[i].history) tally_series(&padded, &set->series[i]);
    }
    if (!padded.count || !run) return;
    int64_t needed = fit->lookback + fit->horizon;
    tft_run_notice(run, "padded, since a whole window needs %lld steps to train on: %s (the first has %lld)",
                   (long long)needed, tally_label(padded).text,
                   (long long)self->training_ends[padded.first - set->series]);
}

static int64_t validation_origins(const windows *self, int index)
{
    int64_t rows = self->training_ends[index] ? self->validation_ends[index] - self->training_ends[index] : 0;
    return rows ? tft_max(rows - self->fit.horizon + 1, 1) : 0;
}

/* An odd stride keeps the origins from falling on the same hour or month each time. */
static void list_validation_windows(windows *self, const series_set *set)
{
    window_list *list = &self->lists[TFT_SPLIT_VALIDATION];
    int64_t total = 0;
    for (int i = 0; i < set->count; i++) total += validation_origins(self, i);
    list->stride = tft_divide_up(total, MOST_VALIDATION_WINDOWS) | 1;
    for (int64_t i = 0, passed = 0; i < set->count; i++) {
        int64_t origins = validation_origins(self, (int)i);
        int64_t skipped = tft_phase(-passed, list->stride);
        if (origins > skipped) {
            add_windows(list, &self->data, (int)i, self->training_ends[i] + skipped,
                        tft_divide_up(origins - skipped, list->stride), self->validation_ends[i]);
        }
        passed += origins;
    }
    self->public.validation_count = list->count;
}

static tft_error *fit_windows(windows *self, const tft_node *node, const series_set *set, tft_run *run)
{
    fitting *fit = &self->fit;
    fit->horizon = tft_node_int(node, "horizon");
    fit->season = tft_node_has(node, "season") ? tft_node_int(node, "season")
                                               : tft_min(usual_season(&set->columns.step), INT32_MAX);
    while (strcmp(scaling_names[fit->method], tft_node_string(node, "scaling")) != 0) fit->method++;
    bool *to_forecast = NULL;
    TFT_TRY(split_series(self, node, set));
    /* What would stop the forecast is better known before the training. */
    TFT_TRY(choose_future(node, run, set, fit->horizon, &to_forecast));
    if (!to_forecast) {
        tft_run_notice(run, "there are known inputs but no rows after the last target, so there will be no forecast of "
                            "the future; add such rows, or give them as future");
    }
    TFT_TRY(choose_calendar(node, set, fit));
    TFT_TRY(fit_variables(&self->arena, set, self->training_ends, fit));
    return fitting_to_json(&self->arena, fit, &self->public.fitted_json);
}

static void destroy(void *object)
{
    windows *self = object;
    for (int i = 0; i < TFT_COUNT(self->lists); i++) tft_text_clear(&self->lists[i].spans);
    encoded_clear(&self->data);
    tft_arena_clear(&self->arena);
}

static const windows *as_windows(const tft_source *source)
{
    return source->emit == emit ? (const windows *)source : NULL;
}

const encoded_series *source_data(const tft_source *source)
{
    return as_windows(source) ? &as_windows(source)->data : NULL;
}

const window_list *source_validation(const tft_source *source)
{
    return as_windows(source) ? &as_windows(source)->lists[TFT_SPLIT_VALIDATION] : NULL;
}

int64_t source_holdout(const tft_source *source)
{
    return as_windows(source) ? as_windows(source)->holdout : 0;
}

tft_error *windows_with_holdout(const tft_source *like, tft_run *run, int64_t holdout, tft_source **out_source)
{
    const windows *first = as_windows(like);
    const series_set *set = first->data.set;
    windows *self = calloc(1, sizeof *self);
    *out_source = (tft_source *)self;
    if (!self) return tft_error_no_memory();
    *self = (windows){.public = *like, .fit = first->fit, .node = first->node, .holdout = holdout};
    self->fit.keys = (dictionary){0};
    TFT_TRY(split_series(self, self->node, set));
    self->fit.lookback = first->fit.lookback;
    TFT_TRY(fit_variables(&self->arena, set, self->training_ends, &self->fit));
    TFT_TRY(fitting_to_json(&self->arena, &self->fit, &self->public.fitted_json));
    TFT_TRY(encode_series(&self->data, set, &self->fit, 0, run));
    list_training_windows(self, set, TFT_SPLIT_TRAINING, NULL);
    list_training_windows(self, set, TFT_SPLIT_FINAL, NULL);
    list_validation_windows(self, set);
    return NULL;
}

void windows_destroy(tft_source *source)
{
    if (source) destroy(source);
    free(source);
}

static tft_error *run_windows(tft_node *node, tft_run *run)
{
    const series_set *set = tft_node_object(node, "series");
    windows *self = tft_node_alloc(node, 1, sizeof *self);
    if (!self) return tft_error_no_memory();
    self->public = (tft_source){sizeof self->public, .fitted_name = FITTED_NAME, .emit = emit,
                                .check_model = check_model, .offers_final = true};
    self->node = node;
    self->holdout = tft_node_int(node, "holdout");
    TFT_TRY(tft_node_set_object(node, "source", self, destroy));
    TFT_TRY(fit_windows(self, node, set, run));
    TFT_TRY(encode_series(&self->data, set, &self->fit, 0, run));
    list_training_windows(self, set, TFT_SPLIT_TRAINING, run);
    list_training_windows(self, set, TFT_SPLIT_FINAL, NULL);
    list_validation_windows(self, set);
    if (!self->public.validation_count && !tft_node_has(node, "validation")) {
        tft_run_notice(run, "the series are too short to keep steps for validation, so training cannot stop early");
    }
    return tft_node_set_report(node, "report",
                               json_pack("{s:s, s:i, s:I, s:I, s:I, s:I}", "trained_until",
                                         tft_time_format(self->fit.trained_until, set->columns.step.kind).text,
                                         "series", set->count, "lookback", (json_int_t)self->fit.lookback, "horizon",
                                         (json_int_t)self->fit.horizon, "training_windows",
                                         (json_int_t)self->lists[TFT_SPLIT_TRAINING].count, "validation_windows",
                                         (json_int_t)self->public.validation_count));
}

const tft_op windows_op = {
    sizeof(tft_op),
    0,
    "windows",
    "A source of scaled windows of time series\nIt gives a model the inputs static, observed, known_past, "
    "known_future, valid and target.",
    TFT_PORTS({"series", .kind = KIND_SERIES}),
    TFT_PORTS({"source", .kind = TFT_KIND_SOURCE}, {"report", .kind = TFT_KIND_REPORT}),
    TFT_ATTRS({"horizon", TFT_ATTR_INT, .limits = "1..100000", .doc = "Steps to forecast"},
              {"lookback", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..100000",
               .doc = "Past steps that the model sees; by default three horizons or two seasons, as the data allows"},
              {"holdout", TFT_ATTR_INT, .fallback = "0", .limits = "0..2000000000",
               .doc = "Last steps of each series to keep from training and validation"},
              {"validation", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "0..2000000000",
               .doc = "Steps before the holdout that decide when to stop; by default a tenth of each series, and at "
                      "least one horizon"},
              {"season", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..2000000000",
               .doc = "Steps in a cycle; by default a day, a week or a year of steps"},
              {"calendar", TFT_ATTR_STRINGS, .fallback = "auto", .limits = "auto|none|hour|weekday|year|season",
               .doc = "Known inputs to make from the time"},
              STALE_ATTR,
              {"scaling", TFT_ATTR_STRING, .fallback = "window", .limits = "window|series|global",
               .doc = "Scale each series and then each window, each series only, or all series alike"}),
    .run = run_windows,
};
