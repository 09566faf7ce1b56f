/* The forecast and backtest operators. Each picks its origins, and both write the same kind of table. */
#include <jansson.h>
#include <stdlib.h>
#include <tftrun/contracts/report.h>

#include "results.h"

typedef struct forecaster {
    tft_node *node;
    tft_run *run;
    const series_set *set;
    bool is_backtest;
    tft_arena arena; /* holds the table's texts too */
    fitting fit;
    encoded_series data;
    window_list list;
    prediction made;
    memory_table *table;
} forecaster;

/* The columns after the series' keys. */
enum { COLUMN_VARIABLE, COLUMN_ORIGIN, COLUMN_TIME, COLUMN_QUANTILES };

static bool is_users_name(const schema *columns, const char *name)
{
    bool taken = strcmp(columns->time_name, name) == 0;
    for (int i = 0; i < columns->key_count; i++) taken |= strcmp(columns->key_names[i], name) == 0;
    return taken;
}

static void *add_our_column(forecaster *f, const char *name, tft_column_type type)
{
    while (name && is_users_name(&f->set->columns, name)) name = tft_arena_format(&f->arena, "%s_", name);
    return memory_table_add(f->node, f->table, name, type);
}

/* Seven digits say all that a model knows, unless the level of a series dwarfs its changes. */
static tft_column_type quantile_type(const forecaster *f)
{
    int64_t temporal = temporal_count(&f->set->columns);
    for (int64_t i = 0; i < f->set->count * temporal; i++) {
        scaler by = f->data.scalers[i];
        bool fits = fabs(by.centre) <= 1000 * by.scale && by.scale > 1e-25 && by.scale < 1e25;
        if (i % temporal < f->data.targets.shape[1] && !fits) return TFT_COLUMN_NUMBER;
    }
    return TFT_COLUMN_FLOAT;
}

static tft_error *create_table(forecaster *f)
{
    const schema *columns = &f->set->columns;
    int64_t most_rows = f->list.count * f->fit.horizon * role_size(columns, ROLE_TARGET);
    TFT_TRY(memory_table_create(f->node, tft_node_name(f->node),
                                columns->key_count + COLUMN_QUANTILES + f->made.quantile_count + 1, most_rows,
                                &f->table));
    f->table->time_kind = columns->step.kind;
    bool whole = true;
    for (int i = 0; i < columns->key_count; i++)
        whole = whole && memory_table_add(f->node, f->table, columns->key_names[i], TFT_COLUMN_TEXT);
    whole = whole && add_our_column(f, "variable", TFT_COLUMN_TEXT) && add_our_column(f, "origin", TFT_COLUMN_TIME);
    whole = whole && memory_table_add(f->node, f->table, columns->time_name, TFT_COLUMN_TIME);
    for (int i = 0; i < f->made.quantile_count; i++) {
        whole =
            whole && add_our_column(f, tft_arena_format(&f->arena, "q%.9g", f->made.quantiles[i]), quantile_type(f));
    }
    whole = whole && (!f->is_backtest || add_our_column(f, "actual", TFT_COLUMN_NUMBER));
    f->table->row_count = 0;
    return whole ? NULL : tft_error_no_memory();
}

/* `key` is the series' key with a zero byte after each part. */
static void add_row(forecaster *f, const series *one, const char *key, int target, int64_t origin, int64_t row,
                    const double *quantiles)
{
    const schema *columns = &f->set->columns;
    int64_t at = f->table->row_count++;
    for (int i = 0; i < columns->key_count; i++, key += strlen(key) + 1) ((const char **)f->table->cells[i])[at] = key;
    void **cells = f->table->cells + columns->key_count;
    ((const char **)cells[COLUMN_VARIABLE])[at] = columns->variables[target].name;
    ((int64_t *)cells[COLUMN_ORIGIN])[at] = step_time(&columns->step, one->first_time, origin - 1);
    ((int64_t *)cells[COLUMN_TIME])[at] = step_time(&columns->step, one->first_time, row);
    for (int q = 0; q < f->made.quantile_count; q++) ((double *)cells[COLUMN_QUANTILES + q])[at] = quantiles[q];
    if (f->is_backtest)
        ((double *)cells[COLUMN_QUANTILES + f->made.quantile_count])[at] = series_value(f->set, one, row, target);
}

static tft_error *add_span_rows(forecaster *f, const window_span *span, int64_t count)
{
    const series *one = &f->set->series[span->series];
    char *key = tft_arena_format(&f->arena, "%s", one->key);
    if (!key) return tft_error_no_memory();
    for (char *next = strchr(key, KEY_SEPARATOR); next; next = strchr(next + 1, KEY_SEPARATOR)) *next = 0;
    int targets = role_size(&f->set->columns, ROLE_TARGET);
    for (int target = 0; target < targets; target++) {
        for (int64_t window = 0; window < count; window++) {
            int64_t origin = span->origin - span->first_row + window * f->list.stride;
            int64_t steps = f->is_backtest ? tft_min(f->fit.horizon, one->history - origin) : f->fit.horizon;
            for (int64_t step = 0; step < steps; step++) {
                int64_t cell = ((span->windows_before + window) * f->fit.horizon + step) * targets + target;
                add_row(f, one, key, target, origin, origin + step, f->made.values + cell * f->made.quantile_count);
            }
        }
    }
    return NULL;
}

static tft_error *predict_into_table(forecaster *f)
{
    TFT_TRY(predict(f->node, f->run, &f->data, &f->list, &f->made));
    if (!f->made.values) return NULL;
    TFT_TRY(create_table(f));
    for (int i = 0; i < span_count(&f->list); i++)
        TFT_TRY(add_span_rows(f, span_at(&f->list, i), span_windows(&f->list, i)));
    return tft_node_set_object(f->node, "table", f->table, NULL);
}

static void destroy(void *object)
{
    forecaster *f = object;
    tft_text_clear(&f->list.spans);
    encoded_clear(&f->data);
    tft_arena_clear(&f->arena);
}

static tft_error *start(tft_node *node, tft_run *run, forecaster **out_forecaster)
{
    forecaster *f = tft_node_alloc(node, 1, sizeof *f);
    if (!f) return tft_error_no_memory();
    *f = (forecaster){node, run, tft_node_object(node, "series")};
    *out_forecaster = f;
    TFT_TRY(tft_run_keep(run, f, destroy));
    return fitting_of_model(&f->arena, tft_node_object(node, "model"), &f->fit);
}

static tft_error *run_forecast(tft_node *node, tft_run *run)
{
    forecaster *f = NULL;
    bool *chosen = NULL;
    TFT_TRY(start(node, run, &f));
    TFT_TRY(choose_future(node, run, f->set, f->fit.horizon, &chosen));
    if (!chosen && !tft_node_int(node, "need_future")) return NULL;
    if (!chosen) {
        return tft_bad_input("%s: the model needs \"%s\" for the %lld steps after the last target; add rows with an "
                             "empty target, or give them as future",
                             f->set->name, f->set->columns.variables[f->set->columns.starts[ROLE_KNOWN]].name,
                             (long long)f->fit.horizon);
    }
    TFT_TRY(check_recent_values(run, f->set, f->fit.lookback, chosen));
    TFT_TRY(encode_series(&f->data, f->set, &f->fit, 0, run));
    f->list.stride = 1;
    for (int i = 0; i < f->set->count; i++) add_windows(&f->list, &f->data, i, f->set->series[i].history, chosen[i], 0);
    if (f->list.padded)
        tft_run_notice(run, "some series are shorter than the lookback of %lld steps, and are padded",
                       (long long)f->fit.lookback);
    TFT_TRY(predict_into_table(f));
    const tft_model *model = tft_node_object(node, "model");
    return tft_node_set_report(node, "report",
                               json_pack("{s:s, s:s, s:I, s:i, s:[i], s:n, s:s, s:I}", "backend", f->made.backend,
                                         "precision", f->made.compute_type == TFT_F32 ? "fp32" : "mixed", "parameters",
                                         (json_int_t)model->parameter_count, "steps", 0, "samples_by_rank", 0,
                                         "samples_per_second", "trained_until",
                                         tft_time_format(f->fit.trained_until, f->fit.columns.step.kind).text,
                                         "series_forecast", (json_int_t)f->list.count));
}

static tft_error *run_backtest(tft_node *node, tft_run *run)
{
    forecaster *f = NULL;
    int64_t holdout = tft_node_int(node, "holdout");
    if (!holdout) return NULL;
    TFT_TRY(start(node, run, &f));
    TFT_TRY(encode_series(&f->data, f->set, &f->fit, holdout, run));
    f->is_backtest = true;
    f->list.stride = tft_node_has(node, "stride") ? tft_node_int(node, "stride") : f->fit.horizon;
    series_tally left_out = {0};
    for (int i = 0; i < f->set->count; i++) {
        int64_t history = f->set->series[i].history;
        if (history > holdout)
            add_windows(&f->list, &f->data, i, history - holdout, tft_divide_up(holdout, f->list.stride), 0);
        if (history && history <= holdout) tally_series(&left_out, &f->set->series[i]);
    }
    if (!f->list.count)
        return tft_bad_input("%s: no series is longer than the holdout of %lld steps", f->set->name,
                             (long long)holdout);
    if (left_out.count)
        tft_run_notice(run, "no longer than the holdout of %lld steps, and left out of the backtest: %s",
                       (long long)holdout, tally_label(left_out).text);
    TFT_TRY(predict_into_table(f));
    return f->made.values ? report_scores(node, run, &f->data, &f->list, &f->made) : NULL;
}

#define MODEL_AND_SERIES TFT_PORTS({"model", .kind = TFT_KIND_MODEL}, {"series", .kind = KIND_SERIES})
#define TABLE_AND_REPORT TFT_PORTS({"table", .kind = TFT_KIND_TABLE}, {"report", .kind = TFT_KIND_REPORT})
#define PRECISION_ATTR                                                                   \
    {                                                                                    \
        "precision", TFT_ATTR_STRING, .fallback = "fp32", .limits = "fp32|mixed",        \
                                      .doc = "With fp32, all backends agree to rounding" \
    }

const tft_op forecast_op = {
    sizeof(tft_op),
    0,
    "forecast",
    "Forecasts the steps after each series' last target",
    MODEL_AND_SERIES,
    TABLE_AND_REPORT,
    TFT_ATTRS(STALE_ATTR,
              {"need_future", TFT_ATTR_BOOL, .fallback = "true",
               .doc = "With known inputs but no future rows: fail if true, be absent if false"},
              PRECISION_ATTR),
    .run = run_forecast,
};

const tft_op backtest_op = {
    sizeof(tft_op),
    0,
    "backtest",
    "Forecasts each series' last steps from rolling origins, and scores that beside two naive forecasts",
    MODEL_AND_SERIES,
    TABLE_AND_REPORT,
    TFT_ATTRS({"holdout", TFT_ATTR_INT, .limits = "0..2000000000",
               .doc = "The steps to forecast; with 0 the outputs are absent"},
              {"stride", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..2000000000",
               .doc = "Steps between origins; by default the horizon"},
              PRECISION_ATTR),
    .run = run_backtest,
};
