/* The backtest operator: forecasts from rolling origins, and their scores. */
#include "scores.h"

static void notice_seen_times(const forecasts *made, tft_run *run)
{
    tft_run_notice(run, "the model was trained on times up to %s, so scores on those may flatter it",
                   time_text(&made->fit.columns.step, made->fit.trained_until).text);
}

/* A model that was saved, or trained further from one that was, may know every series' holdout. Any other knows at
 * most the same dates in series that end later. Integers need not mean the same time in two series. */
static void notice_seen_holdouts(const forecasts *made, tft_run *run)
{
    const origin_list *origins = &made->origins;
    series_tally seen = {0};
    for (const origin_span *span = origins->spans; span < origins->spans + origins->span_count; span++) {
        const series *one = &made->set->series[span->series];
        if (series_time(made->set, one, span->first) <= made->fit.trained_until) tally_series(&seen, one);
    }
    if (seen.count == origins->span_count) {
        notice_seen_times(made, run);
    } else if (seen.count && made->set->columns.step.kind != TFT_TIME_INTEGER) {
        tft_run_notice(run, "ending early, and so scored on times that training saw in other series: %s",
                       tally_label(seen).text);
    }
}

static tft_error *list_holdout(forecasts *made, tft_run *run, int64_t holdout)
{
    const series_set *set = made->set;
    series_tally left_out = {0};
    for (int i = 0; i < set->count; i++) {
        int64_t history = set->series[i].history;
        if (history > holdout)
            add_origins(&made->origins, i, history - holdout, tft_divide_up(holdout, made->origins.stride));
        if (history && history <= holdout) tally_series(&left_out, &set->series[i]);
    }
    if (!made->origins.count)
        return tft_bad_input("%s: no series is longer than the holdout of %lld steps", set->name, (long long)holdout);
    if (left_out.count) {
        tft_run_notice(run, "no longer than the holdout of %lld steps, and left out of the backtest: %s",
                       (long long)holdout, tally_label(left_out).text);
    }
    notice_seen_holdouts(made, run);
    return NULL;
}

/* A table that did not train the model may lack what the model needs. */
static tft_error *check_inputs(forecasts *made, tft_run *run)
{
    bool *chosen = tft_arena_array(&made->arena, made->set->count, sizeof *chosen);
    if (!chosen) return tft_error_no_memory();
    for (int i = 0; i < made->origins.span_count; i++) chosen[made->origins.spans[i].series] = true;
    return check_recent_values(run, made->set, made->fit.lookback, chosen);
}

/* A series that starts within the period has its first origin one stride in. */
static tft_error *list_period(forecasts *made, const tft_node *node, tft_run *run)
{
    const series_set *set = made->set;
    int64_t start = 0;
    TFT_TRY(period_start(node, set, &made->fit, &start));
    series_tally left_out = {0};
    for (int i = 0; i < set->count; i++) {
        const series *one = &set->series[i];
        int64_t first = rows_before(set, one, start);
        if (!first) first = made->origins.stride;
        if (first < one->history)
            add_origins(&made->origins, i, first, tft_divide_up(one->history - first, made->origins.stride));
        if (one->history && first >= one->history) tally_series(&left_out, one);
    }
    tft_time_text trained = time_text(&made->fit.columns.step, made->fit.trained_until);
    if (!made->origins.count && latest_target(set) >= start) {
        return tft_bad_input("%s: the series that reach the period to score have no rows before it; add their history",
                             set->name);
    }
    if (!made->origins.count && tft_node_has(node, "from")) {
        return tft_bad_input("%s: there is no target from %s on", set->name, tft_node_string(node, "from"));
    }
    if (!made->origins.count) {
        return tft_bad_input("%s: there is nothing to score after %s, where the model's training ended; give newer "
                             "rows, or an earlier time as from",
                             set->name, trained.text);
    }
    if (left_out.count)
        tft_run_notice(run, "nothing to score in the period, and left out: %s", tally_label(left_out).text);
    if (start <= made->fit.trained_until) notice_seen_times(made, run);
    return check_inputs(made, run);
}

/* The new model is made as the first one was, with a shorter holdout. */
static tft_error *refit(tft_node *node, tft_run *run, int64_t holdout, tft_model **out_model)
{
    const tft_model *model = tft_node_object(node, "model");
    tft_source *source = NULL;
    tft_error *error = windows_with_holdout(tft_node_object(node, "source"), run, holdout, &source);
    if (!error) error = model->retrain(model, run, source, out_model);
    if (!error && is_calibrated(model)) error = calibrate_model(node, run, source, out_model);
    windows_destroy(source);
    return error;
}

static tft_error *fill_with_refits(forecasts *made, tft_node *node, tft_run *run, int64_t *out_refits)
{
    tft_model *model = tft_node_object(node, "model");
    const tft_source *source = tft_node_object(node, "source");
    int64_t holdout = tft_node_has(node, "holdout") ? tft_node_int(node, "holdout") : 0;
    int64_t every = tft_node_int(node, "refit_every");
    if (!source || !holdout || source_holdout(source) != holdout || !model->retrain) {
        return tft_bad_input("node \"%s\": refit_every needs a model that this run trained, its windows as source, and "
                             "their holdout",
                             tft_node_name(node));
    }
    int64_t origins = tft_divide_up(holdout, made->origins.stride);
    for (int64_t first = 0; first < origins; first += every) {
        if (first) {
            tft_log(tft_run_runtime(run), TFT_LOG_INFO, "training again for origin %lld of %lld", (long long)first + 1,
                    (long long)origins);
            TFT_TRY(refit(node, run, holdout - first * made->origins.stride, &model));
            ++*out_refits;
        }
        TFT_TRY(forecasts_fill(made, node, run, model, first, every));
    }
    return NULL;
}

static tft_error *run_backtest(tft_node *node, tft_run *run)
{
    const tft_model *model = tft_node_object(node, "model");
    bool by_rows = tft_node_has(node, "holdout");
    if (by_rows && tft_node_has(node, "from"))
        return tft_bad_input("node \"%s\": give holdout or from, and not both", tft_node_name(node));
    if (by_rows && !tft_node_int(node, "holdout")) {
        if (tft_node_int(node, "refit_every")) tft_run_notice(run, "with no holdout there is no backtest to refit for");
        return NULL;
    }
    forecasts *made = NULL;
    int64_t refits = 0;
    TFT_TRY(forecasts_create(node, run, &made));
    made->is_backtest = true;
    int64_t stride = tft_node_has(node, "stride") ? tft_node_int(node, "stride") : made->fit.horizon;
    TFT_TRY(origins_create(&made->arena, made->set, stride, &made->origins));
    TFT_TRY(by_rows ? list_holdout(made, run, tft_node_int(node, "holdout")) : list_period(made, node, run));
    notice_padding(run, &made->origins, made->set, made->fit.lookback, "the backtest's first origin");
    TFT_TRY(tft_node_int(node, "refit_every") ? fill_with_refits(made, node, run, &refits)
                                              : forecasts_fill(made, node, run, model, 0, INT64_MAX));
    if (!made->values) return NULL;
    TFT_TRY(publish_forecasts(node, made));
    return report_scores(node, run, made,
                         tft_json_joined(model_facts(model, made),
                                         json_pack("{s:I, s:I, s:I}", "forecasts", (json_int_t)made->origins.count,
                                                   "stride", (json_int_t)stride, "refits", (json_int_t)refits)));
}

const tft_op backtest_op = {
    sizeof(tft_op),
    0,
    "backtest",
    "Forecasts from rolling origins, and scores that beside two naive forecasts\nWith neither holdout nor from, it "
    "takes all that comes after the model's training.",
    TFT_PORTS(MODEL_AND_SERIES,
              {"source", TFT_PORT_OPTIONAL, "The windows that trained the model, for refits", TFT_KIND_SOURCE}),
    TFT_PORTS(FORECAST_OUTPUTS, {"by_series", .doc = "Scores for each series and target", .kind = TFT_KIND_TABLE},
              {"by_horizon", .doc = "Scores for each step ahead", .kind = TFT_KIND_TABLE}),
    TFT_ATTRS({"holdout", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "0..2000000000",
               .doc = "The last steps of each series to forecast; with 0 the outputs are absent"},
              {"from", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "The first time to forecast, in place of holdout"},
              {"stride", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..2000000000",
               .doc = "Steps between origins; by default the horizon"},
              {"refit_every", TFT_ATTR_INT, .fallback = "0", .limits = "0..2000000000",
               .doc = "Train anew after this many origins, on all that comes before the next; 0 trains once"},
              {"naive_history", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "2..2000000000",
               .doc = "The steps before an origin that give the naive forecasts their spread; by default all"},
              PASS_ATTRS),
    .run = run_backtest,
};
