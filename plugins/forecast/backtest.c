/* The backtest operator: forecasts from rolling origins, and their scores. */
#include "scores.h"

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
    return NULL;
}

static tft_error *run_backtest(tft_node *node, tft_run *run)
{
    const tft_model *model = tft_node_object(node, "model");
    int64_t holdout = tft_node_int(node, "holdout");
    forecasts *made = NULL;
    if (!holdout) return NULL;
    TFT_TRY(forecasts_create(node, run, &made));
    made->is_backtest = true;
    int64_t stride = tft_node_has(node, "stride") ? tft_node_int(node, "stride") : made->fit.horizon;
    TFT_TRY(origins_create(&made->arena, made->set, stride, &made->origins));
    TFT_TRY(list_holdout(made, run, holdout));
    TFT_TRY(forecasts_fill(made, node, run, model, 0, INT64_MAX));
    if (!made->values) return NULL;
    TFT_TRY(publish_forecasts(node, made));
    return report_scores(node, run, made, model_facts(model, made));
}

const tft_op backtest_op = {
    sizeof(tft_op),
    0,
    "backtest",
    "Forecasts each series' last steps from rolling origins, and scores that beside two naive forecasts",
    TFT_PORTS(MODEL_AND_SERIES),
    TFT_PORTS(FORECAST_OUTPUTS, {"by_series", .doc = "Scores for each series and target", .kind = TFT_KIND_TABLE},
              {"by_horizon", .doc = "Scores for each step ahead", .kind = TFT_KIND_TABLE}),
    TFT_ATTRS({"holdout", TFT_ATTR_INT, .limits = "0..2000000000",
               .doc = "The steps to forecast; with 0 the outputs are absent"},
              {"stride", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..2000000000",
               .doc = "Steps between origins; by default the horizon"},
              {"naive_history", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "2..2000000000",
               .doc = "The steps before an origin that give the naive forecasts their spread; by default all"},
              PASS_ATTRS),
    .run = run_backtest,
};
