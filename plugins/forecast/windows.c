/* The windows operator: splits series by time, fits the scalers, and is the source that training reads.
 *
 *     | training                    | validation | holdout |
 *
 * No training window has a target in the two later parts. */
#include <jansson.h>
#include <stdlib.h>
#include <tftrun/contracts/report.h>

#include "checksum.h"

enum { DEFAULT_LOOKBACK_HORIZONS = 3 };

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
    for (int i = 0; i < set->count; i++) {
        const series *one = &set->series[i];
        int64_t rows = tft_max(one->history - self->holdout, 0);
        self->validation_ends[i] = rows;
        self->training_ends[i] = rows - validation_rows(node, rows, fit->horizon);
        longest = tft_max(longest, self->training_ends[i]);
        longest_history = tft_max(longest_history, one->history);
        if (rows) fit->trained_until = tft_max(fit->trained_until, series_time(set, one, rows - 1));
    }
    if (longest <= fit->horizon) {
        return tft_bad_input("%s: the longest series has %lld steps, of which holdout and validation leave %lld, and "
                             "training needs more than the horizon of %lld",
                             set->name, (long long)longest_history, (long long)longest, (long long)fit->horizon);
    }
    int64_t usual = tft_max(DEFAULT_LOOKBACK_HORIZONS * fit->horizon, tft_min(2 * fit->season, 336));
    if (!fit->lookback) fit->lookback = tft_min(tft_min(usual, MAX_WINDOW_STEPS), longest / 2);
    return NULL;
}

/* Fits to the training rows all that a model does not bring. */
static tft_error *fit_source(windows *self, const series_set *set)
{
    fitting *fit = &self->fit;
    const tft_model *model = tft_node_object(self->node, "like");
    int count = 0;
    const char *const *words = tft_node_strings(self->node, "scaling", &count);
    if (!model && name_index(words, count, "log") >= 0)
        TFT_TRY(fit_logarithms(&self->arena, set, self->training_ends, fit));
    TFT_TRY((model ? fit_new_series : fit_variables)(&self->arena, set, self->training_ends, fit));
    return fitting_to_json(&self->arena, fit, &self->public.fitted_json);
}

static tft_error *list_windows(windows *self, const series_set *set, tft_run *run, series_tally *out_short)
{
    const fitting *fit = &self->fit;
    int64_t least = tft_node_has(self->node, "min_lookback") ? tft_node_int(self->node, "min_lookback") : fit->lookback;
    if (least > fit->lookback) {
        return tft_bad_input("min_lookback is %lld, which is more than the lookback of %lld", (long long)least,
                             (long long)fit->lookback);
    }
    TFT_TRY(encode_for_training(&self->data, set, fit, self->training_ends, run));
    list_training_windows(&self->lists[TFT_SPLIT_TRAINING], &self->data, self->training_ends, least, out_short);
    list_training_windows(&self->lists[TFT_SPLIT_FINAL], &self->data, self->validation_ends, least, &(series_tally){0});
    list_validation_windows(&self->lists[TFT_SPLIT_VALIDATION], &self->data, self->training_ends,
                            self->validation_ends);
    self->public.validation_count = self->lists[TFT_SPLIT_VALIDATION].count;
    if (self->lists[TFT_SPLIT_TRAINING].count) return NULL;
    return tft_bad_input("%s: so many values are missing that no window of %lld and %lld steps is left to train on%s",
                         set->name, (long long)fit->lookback, (long long)fit->horizon,
                         fit->fill == FILL_SKIP ? "; choose another fill, or a shorter lookback" : "");
}

static void notice_missing(const windows *self, const series_set *set, tft_run *run)
{
    static const char *const remedies[] = {
        "is the value before it", "is the series' mean",
        "keeps its windows out of training, and in a forecast is the value before it", "is the value of fill"};
    enum { MOST_NAMED = 8 };
    tft_text counts = {0};
    for (int column = 0, named = 0; column < temporal_count(&set->columns) && named <= MOST_NAMED; column++) {
        int64_t missing = 0;
        for (const series *one = set->series; one < set->series + set->count; one++) {
            for (int64_t row = 0; row < one->history; row++) missing += isnan(series_value(set, one, row, column)) != 0;
        }
        if (!missing) continue;
        if (named++ == MOST_NAMED) {
            tft_text_format(&counts, " and more");
        } else {
            tft_text_format(&counts, "%s%s %lld", counts.size ? ", " : "", set->columns.variables[column].name,
                            (long long)missing);
        }
    }
    if (counts.data) {
        tft_run_notice(run, "missing values: %s. As a target, one counts in no loss or score; as an input, it %s",
                       counts.data, remedies[self->fit.fill]);
    }
    tft_text_clear(&counts);
}

static void give_notices(const windows *self, const series_set *set, series_tally too_short, tft_run *run)
{
    const window_list *list = &self->lists[TFT_SPLIT_TRAINING];
    notice_missing(self, set, run);
    if (too_short.count) {
        tft_run_notice(run, "padded, since a whole window needs %lld steps to train on: %s (the first has %lld)",
                       (long long)self->fit.lookback + self->fit.horizon, tally_label(too_short).text,
                       (long long)self->training_ends[too_short.first - set->series]);
    }
    if (list->skipped) {
        tft_run_notice(run, "training leaves out %lld of %lld windows, in which %s", (long long)list->skipped,
                       (long long)list->skipped + list->count,
                       self->fit.fill == FILL_SKIP ? "a value is missing" : "the past or the future has no target");
    }
    if (!self->public.validation_count && !tft_node_has(self->node, "validation"))
        tft_run_notice(run, "the series are too short to keep steps for validation, so training cannot stop early");
}

/* The weights depend on the model's variables, so only what says how to read a table follows the new one. */
static tft_error *take_models_fitting(windows *self, const tft_model *model, const series_set *set)
{
    TFT_TRY(fitting_of_model(&self->arena, model, &self->fit));
    schema *columns = &self->fit.columns;
    if (!set->is_for_model) return NULL;
    columns->step = set->columns.step;
    columns->reading = set->columns.reading;
    columns->on_duplicates = set->columns.on_duplicates;
    columns->zero_gaps = set->columns.zero_gaps;
    for (int i = 0; i < set->columns.wide_names.texts.count; i++) {
        if (tft_dictionary_add(&self->arena, &columns->wide_names, tft_dictionary_text(&set->columns.wide_names, i)) <
            0)
            return tft_error_no_memory();
    }
    return NULL;
}

static tft_error *choose_settings(windows *self, const series_set *set, tft_run *run)
{
    const tft_model *model = tft_node_object(self->node, "like");
    if (!model) return read_window_settings(&self->arena, self->node, set, &self->fit);
    TFT_TRY(take_models_fitting(self, model, set));
    TFT_TRY(check_columns(set, &self->fit.columns));
    return adjust_window_settings(&self->arena, self->node, run, &self->fit);
}

static tft_error *make_source(windows *self, const series_set *set, tft_run *run)
{
    TFT_TRY(choose_settings(self, set, run));
    TFT_TRY(split_series(self, self->node, set));
    /* What would stop the forecast is better known before the training. */
    bool *to_forecast = NULL;
    TFT_TRY(choose_future(self->node, run, set, self->fit.horizon, &to_forecast));
    if (!to_forecast) {
        tft_run_notice(run, "there are known inputs but no rows after the last target, so there will be no forecast of "
                            "the future; add such rows, or give them as future");
    }
    if (!tft_node_object(self->node, "like"))
        TFT_TRY(choose_calendar(self->node, set, self->validation_ends, &self->fit));
    TFT_TRY(fit_source(self, set));
    series_tally too_short = {0};
    TFT_TRY(list_windows(self, set, run, &too_short));
    give_notices(self, set, too_short, run);
    self->public.checksum =
        series_checksum(set, self->validation_ends) + (uint64_t)self->lists[TFT_SPLIT_TRAINING].count;
    return NULL;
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
    const tft_model *model = tft_node_object(self->node, "like");
    if (model) TFT_TRY(choose_settings(self, set, run));
    if (!model) self->fit.trained_until = INT64_MIN;
    TFT_TRY(split_series(self, self->node, set));
    TFT_TRY(fit_source(self, set));
    return list_windows(self, set, run, &(series_tally){0});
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
    TFT_TRY(make_source(self, set, run));
    return tft_node_set_report(node, "report",
                               json_pack("{s:s, s:s, s:i, s:I, s:I, s:I, s:I}", "trained_until",
                                         time_text(&set->columns.step, self->fit.trained_until).text, "step",
                                         step_text(&set->columns.step).text, "series", set->count, "lookback",
                                         (json_int_t)self->fit.lookback, "horizon", (json_int_t)self->fit.horizon,
                                         "training_windows", (json_int_t)self->lists[TFT_SPLIT_TRAINING].count,
                                         "validation_windows", (json_int_t)self->public.validation_count));
}

static const tft_attr attrs[] = {
    {"horizon", TFT_ATTR_INT, .limits = "1..100000", .doc = "Steps to forecast"},
    {"lookback", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..100000",
     .doc = "Past steps that the model sees; by default three horizons or two seasons, as the data allows"},
    {"min_lookback", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..100000",
     .doc = "The fewest past steps in a training window, which is then padded; by default the lookback"},
    {"holdout", TFT_ATTR_INT, .fallback = "0", .limits = "0..2000000000",
     .doc = "Last steps of each series to keep from training and validation"},
    {"validation", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "0..2000000000",
     .doc = "Steps before the holdout that decide when to stop; by default a tenth, and a horizon at least"},
    {"season", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..2000000000",
     .doc = "Steps in a cycle; by default a day, a week or a year of steps"},
    {"calendar", TFT_ATTR_STRINGS, .fallback = "auto",
     .limits = "auto|none|hour|weekday|day|month|year|season|position", .doc = "Known inputs to make from the time"},
    {"cycles", TFT_ATTR_INTS, TFT_ATTR_OPTIONAL, .limits = "2..2000000000",
     .doc = "The lengths, in steps, of more cycles to give the model as known inputs"},
    STALE_ATTR,
    {"scaling", TFT_ATTR_STRINGS, .fallback = "window", .limits = "window|series|global|robust|log",
     .doc = "By series and then by window, by series only, or all alike; with robust by quartiles; with log of the "
            "targets' logarithm"},
    {"scale_input", TFT_ATTR_BOOL, .fallback = "false",
     .doc = "Tell the model each window's level and size, which scaling hides"},
    {"fill", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL,
     .doc = "For a missing input: previous (the default), mean, a number, or skip to train on whole windows only"},
    {"lower_bound", TFT_ATTR_FLOATS, TFT_ATTR_OPTIONAL,
     .doc = "The least that a forecast may be: one number, or one for each target"},
    {0},
};

const tft_op windows_op = {
    sizeof(tft_op),
    0,
    "windows",
    "A source of scaled windows of time series\n"
    "It gives a model the inputs static, observed, known_past, known_future, valid, weight and target.",
    TFT_PORTS({"series", .kind = KIND_SERIES},
              {"like", TFT_PORT_OPTIONAL,
               "A model to train further, which decides the window, the inputs and the scaling", TFT_KIND_MODEL}),
    TFT_PORTS({"source", .kind = TFT_KIND_SOURCE}, {"report", .kind = TFT_KIND_REPORT}),
    attrs,
    .run = run_windows,
};
