/* A backtest's scores as tables, as a report, and as lines for the user. */
#include "scores.h"

static const char *const score_names[SCORE_COUNT] = {"mae", "rmse", "mase", "nd", "wql", "sql", "bias", "coverage"};
static const char *const contender_names[CONTENDERS] = {"model", "seasonal naive", "last value"};

typedef struct series_scores {
    forecasts *made;
    result_table table;
    int64_t compared, won;
} series_scores;

static int score_column_count(const forecasts *made)
{
    return 1 + 2 * (SCORE_COUNT + made->quantile_count);
}

/* Each score of the model has the seasonal naive's beside it. */
static void add_score_columns(result_table *table, const forecasts *made)
{
    add_column(table, TFT_COLUMN_NUMBER, "values");
    for (int i = 0; i < 2 * SCORE_COUNT; i++)
        add_column(table, TFT_COLUMN_NUMBER, "%s%s", i % 2 ? "naive_" : "", score_names[i / 2]);
    for (int i = 0; i < 2 * made->quantile_count; i++)
        add_column(table, TFT_COLUMN_NUMBER, "%sq_risk_%.9g", i % 2 ? "naive_" : "", made->quantiles[i / 2]);
}

static void put_scores(result_table *table, tally sums)
{
    put_number(table, tally_values(sums));
    for (int i = 0; i < 2 * SCORE_COUNT; i++)
        put_number(table, tally_score(sums, i % 2 ? SEASONAL : MODEL, (score)(i / 2)));
    for (int i = 0; i < 2 * sums.quantile_count; i++)
        put_number(table, tally_risk(sums, i % 2 ? SEASONAL : MODEL, i / 2));
}

static void read_series(void *self, int span, int target, tally sums)
{
    series_scores *all = self;
    const series_set *set = all->made->set;
    const series *one = &set->series[all->made->origins.spans[span].series];
    put_key(&all->table, one);
    put_text(&all->table, target_name(set, one, target));
    put_scores(&all->table, sums);
    series_errors errors = {tally_score(sums, MODEL, SCORE_MAE), tally_score(sums, SEASONAL, SCORE_MAE),
                            tally_score(sums, MODEL, SCORE_MASE) - tally_score(sums, SEASONAL, SCORE_MASE)};
    all->made->errors[(int64_t)span * target_count(set) + target] = errors;
    all->compared += tally_values(sums) > 0;
    all->won += errors.mae < errors.naive_mae;
}

static tft_error *score_by_series(tft_node *node, series_scores *all, score_sheet *out_sheet)
{
    forecasts *made = all->made;
    int64_t rows = (int64_t)made->origins.span_count * target_count(made->set);
    made->errors = tft_arena_array(&made->arena, rows, sizeof *made->errors);
    if (!made->errors) return tft_error_no_memory();
    TFT_TRY(result_table_create(node, made->set, 1 + score_column_count(made), rows, &all->table));
    add_column(&all->table, TFT_COLUMN_TEXT, "variable");
    add_score_columns(&all->table, made);
    int64_t naive_history = tft_node_has(node, "naive_history") ? tft_node_int(node, "naive_history") : 0;
    TFT_TRY(score_backtest(&made->arena, made, naive_history, read_series, all, out_sheet));
    return result_table_finish(&all->table, "by_series");
}

static tft_error *publish_by_horizon(tft_node *node, const forecasts *made, const score_sheet *sheet)
{
    result_table table;
    TFT_TRY(result_table_create(node, NULL, 1 + score_column_count(made), made->fit.horizon, &table));
    add_column(&table, TFT_COLUMN_NUMBER, "step");
    add_score_columns(&table, made);
    for (int64_t step = 0; step < made->fit.horizon; step++) {
        put_number(&table, (double)step + 1);
        put_scores(&table, sheet->by_step[step]);
    }
    return result_table_finish(&table, "by_horizon");
}

static json_t *by_quantile_json(const forecasts *made, tally sums, int contender, double (*measure)(tally, int, int))
{
    json_t *object = json_object();
    for (int q = 0; q < made->quantile_count; q++) {
        char name[32];
        snprintf(name, sizeof name, "%.9g", made->quantiles[q]);
        object = tft_json_with(object, name, tft_json_finite(measure(sums, contender, q)));
    }
    return object;
}

static json_t *scores_json(const forecasts *made, tally sums, int contender)
{
    json_t *object = tft_json_with(json_object(), "q_risk", by_quantile_json(made, sums, contender, tally_risk));
    for (int i = 0; i < SCORE_COUNT; i++)
        object = tft_json_with(object, score_names[i], tft_json_finite(tally_score(sums, contender, (score)i)));
    return tft_json_with(object, "below", by_quantile_json(made, sums, contender, tally_below));
}

static json_t *contenders_json(const forecasts *made, tally sums)
{
    return json_pack("{s:o, s:o, s:o}", "scores", scores_json(made, sums, MODEL), "naive",
                     scores_json(made, sums, SEASONAL), "last_value", scores_json(made, sums, LAST_VALUE));
}

static json_t *by_variable_json(const forecasts *made, const score_sheet *sheet)
{
    json_t *object = json_object();
    for (int target = 0; target < target_count(made->set); target++) {
        object = tft_json_with(object, made->set->columns.variables[target].name,
                               contenders_json(made, sheet->by_target[target]));
    }
    return object;
}

static json_t *by_step_json(const forecasts *made, const score_sheet *sheet, int contender)
{
    json_t *object = json_object();
    for (int i = 0; i < SCORE_COUNT; i++) {
        json_t *steps = json_array();
        for (int64_t step = 0; step < made->fit.horizon; step++)
            steps = tft_json_appended(steps, tft_json_finite(tally_score(sheet->by_step[step], contender, (score)i)));
        object = tft_json_with(object, score_names[i], steps);
    }
    return object;
}

/* The scores by which the model loses, such as "MAE and MASE", or NULL. */
static const char *lost_by(const score_sheet *sheet, int contender)
{
    static const char *const names[] = {NULL, "MAE", "MASE", "MAE and MASE"};
    bool by_mae = tally_score(sheet->overall, MODEL, SCORE_MAE) > tally_score(sheet->overall, contender, SCORE_MAE);
    bool by_mase = tally_score(sheet->overall, MODEL, SCORE_MASE) > tally_score(sheet->overall, contender, SCORE_MASE);
    return names[by_mae + 2 * by_mase];
}

static void add_figure(tft_text *text, const char *format, int width, double value)
{
    if (isfinite(value)) {
        tft_text_format(text, format, width, value);
    } else {
        tft_text_format(text, " %*s", width, "-");
    }
}

static void summarise(tft_run *run, const series_scores *all, const score_sheet *sheet)
{
    const forecasts *made = all->made;
    tft_text *text = tft_run_text(run);
    tft_text_format(text,
                    "Backtest on %.0f values, with a season of %lld\n%-16s %10s %11s %11s %8s %8s  within q%g..q%g\n",
                    tally_values(sheet->overall), (long long)made->fit.season, "", "P50 q-risk", "MAE", "RMSE", "MASE",
                    "wQL", made->quantiles[0], made->quantiles[made->quantile_count - 1]);
    for (int i = 0; i < CONTENDERS; i++) {
        tft_text_format(text, "%-16s", contender_names[i]);
        add_figure(text, " %#*.3g", 10, tally_score(sheet->overall, i, SCORE_ND));
        add_figure(text, " %*.5g", 11, tally_score(sheet->overall, i, SCORE_MAE));
        add_figure(text, " %*.5g", 11, tally_score(sheet->overall, i, SCORE_RMSE));
        add_figure(text, " %*.3f", 8, tally_score(sheet->overall, i, SCORE_MASE));
        add_figure(text, " %#*.3g", 8, tally_score(sheet->overall, i, SCORE_WQL));
        add_figure(text, " %*.0f%%", 4, 100 * tally_score(sheet->overall, i, SCORE_COVERAGE));
        tft_text_format(text, "\n");
    }
    for (int i = SEASONAL; i < (made->fit.season > 1 ? CONTENDERS : LAST_VALUE); i++) {
        if (!lost_by(sheet, i)) continue;
        tft_text_format(text, "The model loses to the %s forecast, by %s.\n", contender_names[i], lost_by(sheet, i));
        tft_run_notice(run, "in the backtest the model loses to the %s forecast, by %s", contender_names[i],
                       lost_by(sheet, i));
    }
    if (all->compared > 1) {
        tft_text_format(text, "Its MAE is below the seasonal naive's for %lld of %lld series.\n", (long long)all->won,
                        (long long)all->compared);
    }
}

static void notice_gaps(tft_run *run, const score_sheet *sheet)
{
    if (sheet->unfounded) {
        tft_run_notice(run, "forecasts with no target value before their origin are not scored (forecasts: %lld)",
                       (long long)sheet->unfounded);
    }
    if (!sheet->unscaled) return;
    tft_run_notice(run, "MASE and SQL leave out %lld of %lld forecasts, whose history shows no change over a season",
                   (long long)sheet->unscaled, (long long)sheet->scored);
}

tft_error *report_scores(tft_node *node, tft_run *run, forecasts *made, json_t *facts)
{
    series_scores all = {made};
    score_sheet sheet = {0};
    tft_error *error = score_by_series(node, &all, &sheet);
    if (!error) error = publish_by_horizon(node, made, &sheet);
    if (error) {
        json_decref(facts);
        return error;
    }
    notice_gaps(run, &sheet);
    summarise(run, &all, &sheet);
    facts = tft_json_joined(facts,
                            json_pack("{s:I, s:I, s:I, s:b}", "values_scored", (json_int_t)tally_values(sheet.overall),
                                      "series_scored", (json_int_t)all.compared, "series_beating_naive",
                                      (json_int_t)all.won, "loses_to_naive", lost_by(&sheet, SEASONAL) != NULL));
    facts = tft_json_joined(facts, contenders_json(made, sheet.overall));
    if (target_count(made->set) > 1) facts = tft_json_with(facts, "by_variable", by_variable_json(made, &sheet));
    return tft_node_set_detailed_report(
        node, "report", facts,
        json_pack("{s:{s:o, s:o, s:o}}", "by_horizon", "scores", by_step_json(made, &sheet, MODEL), "naive",
                  by_step_json(made, &sheet, SEASONAL), "last_value", by_step_json(made, &sheet, LAST_VALUE)));
}
