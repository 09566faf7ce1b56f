/* The forecast operator: the steps after each series' last target. */
#include "facts.h"

static json_t *cost_facts(const pass_cost *cost)
{
    return json_pack("{s:o, s:I, s:I, s:f, s:f}", "prediction_samples_per_second",
                     tft_json_finite((double)cost->windows / cost->seconds), "prediction_batch",
                     (json_int_t)cost->batch, "prediction_memory_bytes", (json_int_t)cost->memory_bytes,
                     "prediction_flops", cost->flops, "prediction_bytes", cost->moved_bytes);
}

json_t *model_facts(const tft_model *model, const forecasts *made)
{
    json_t *facts = json_pack(
        "{s:s, s:s, s:I, s:I, s:[i], s:n, s:s, s:i, s:I, s:I, s:I, s:b}", "backend", made->backend, "precision",
        made->compute_type == TFT_F32 ? "fp32" : "mixed", "parameters", (json_int_t)model->parameter_count, "steps",
        (json_int_t)model->steps, "samples_by_rank", 0, "samples_per_second", "trained_until",
        time_text(&made->fit.columns.step, made->fit.trained_until).text, "members", model->member_count, "lookback",
        (json_int_t)made->fit.lookback, "horizon", (json_int_t)made->fit.horizon, "season",
        (json_int_t)made->fit.season, "calibrated", is_calibrated(model));
    return tft_json_joined(facts, cost_facts(&made->cost));
}

static tft_error *list_origins(forecasts *made, tft_run *run, const bool *chosen)
{
    TFT_TRY(origins_create(&made->arena, made->set, 1, &made->origins));
    for (int i = 0; i < made->set->count; i++) add_origins(&made->origins, i, made->set->series[i].history, chosen[i]);
    notice_padding(run, &made->origins, made->set, made->fit.lookback, "the forecast");
    return NULL;
}

/* A feed that is late enough leaves no row at all in a short extract. A wide table tells of its columns itself. */
static tft_error *notice_absent_series(forecasts *made, tft_run *run)
{
    const series_set *set = made->set;
    const tft_dictionary *keys = &made->fit.keys;
    if (is_wide(&set->columns) || !keys->texts.count) return NULL;
    bool *present = tft_arena_array(&made->arena, keys->texts.count, sizeof *present);
    if (!present) return tft_error_no_memory();
    for (int i = 0; i < set->count; i++) {
        int known = find_name(keys, set->series[i].key);
        if (known >= 0) present[known] = true;
    }
    int absent = 0;
    int first = 0;
    for (int i = 0; i < keys->texts.count; i++) {
        if (!present[i] && !absent++) first = i;
    }
    if (!absent) return NULL;
    tft_run_notice(run,
                   "the table has no rows, and so there is no forecast, for %d of the model's %d series, such as %s",
                   absent, keys->texts.count, label_of(tft_dictionary_text(keys, first)).text);
    return NULL;
}

static tft_error *run_forecast(tft_node *node, tft_run *run)
{
    const tft_model *model = tft_node_object(node, "model");
    const series_set *set = tft_node_object(node, "series");
    forecasts *made = NULL;
    bool *chosen = NULL;
    TFT_TRY(forecasts_create(node, run, &made));
    TFT_TRY(choose_future(node, run, set, made->fit.horizon, &chosen));
    if (!chosen && !tft_node_int(node, "need_future")) return NULL;
    if (!chosen) {
        return tft_bad_input("%s: the model needs \"%s\" for the %lld steps after the last target; add rows with an "
                             "empty target, or give them as future",
                             set->name, set->columns.variables[set->columns.starts[ROLE_KNOWN]].name,
                             (long long)made->fit.horizon);
    }
    tell_of_the_past(run, set, made->fit.horizon);
    TFT_TRY(check_recent_values(run, set, made->fit.lookback, chosen));
    TFT_TRY(notice_absent_series(made, run));
    TFT_TRY(list_origins(made, run, chosen));
    TFT_TRY(forecasts_fill(made, node, run, model, 0, 1));
    if (!made->values) return NULL;
    TFT_TRY(publish_forecasts(node, made));
    return tft_node_set_report(node, "report",
                               tft_json_joined(model_facts(model, made),
                                               json_pack("{s:I}", "series_forecast", (json_int_t)made->origins.count)));
}

const tft_op forecast_op = {
    sizeof(tft_op),
    0,
    "forecast",
    "Forecasts the steps after each series' last target",
    TFT_PORTS(MODEL_AND_SERIES),
    TFT_PORTS(FORECAST_OUTPUTS),
    TFT_ATTRS(STALE_ATTR,
              {"need_future", TFT_ATTR_BOOL, .fallback = "true",
               .doc = "With known inputs but no future rows: fail if true, be absent if false"},
              PASS_ATTRS),
    .run = run_forecast,
};
