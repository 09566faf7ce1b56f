/* Backtests, their scores, calibration and ensembles. */
#include "result_files.h"

#define ROLES "data=data.csv series=id time=t target=y "
#define TINY "horizon=4 lookback=8 season=3 hidden=8 heads=2 batch=8 explain_origins=0 "

enum { SERIES = 3, HORIZON = 4, SEASON = 3, MOST_STEPS = 2000 };

static double values[SERIES][MOST_STEPS];

static void make_values(void)
{
    for (int id = 0; id < SERIES; id++) {
        for (int t = 0; t < MOST_STEPS; t++)
            values[id][t] = round((id + 1) * (100 + 20 * (t % SEASON) + 30 * (double)next_random()));
    }
}

static void write_values(int steps)
{
    tft_text text = {0};
    tft_text_format(&text, "id,t,y\n");
    for (int id = 0; id < SERIES; id++) {
        for (int t = 0; t < steps; t++)
            tft_text_format(&text, isnan(values[id][t]) ? "%d,%d,\n" : "%d,%d,%g\n", id, t, values[id][t]);
    }
    write_file("data.csv", kept_text(&text));
}

typedef struct sums {
    double count, magnitude, error, absolute, squared, covered, losses[3], mase, sql, forecasts;
} sums;

/* The mean of |y[t] - y[t - season]|, or the root of the mean square, from `first` up to `end`. */
static double seasonal_change(int id, int first, int end, double power)
{
    double sum = 0;
    int count = 0;
    for (int t = first + SEASON; t < end; t++) {
        if (isnan(values[id][t] - values[id][t - SEASON])) continue;
        sum += pow(fabs(values[id][t] - values[id][t - SEASON]), power);
        count++;
    }
    return pow(sum / count, 1 / power);
}

static void row_quantiles(sheet backtest, int row, bool naive, double *out_quantiles)
{
    static const char *const names[] = {"q0.1", "q0.5", "q0.9"};
    int id = (int)number_at(backtest, row, "id");
    int first = (int)number_at(backtest, row, "origin") + 1;
    int step = (int)number_at(backtest, row, "t") - first;
    int source = first - SEASON + step % SEASON;
    while (isnan(values[id][source])) source -= SEASON;
    int seasons = step / SEASON + 1;
    double deviation = sqrt(seasons) * seasonal_change(id, first - 20, first, 2);
    for (int q = 0; q < 3; q++) {
        out_quantiles[q] =
            naive ? values[id][source] + (q - 1) * 1.2815515655446 * deviation : number_at(backtest, row, names[q]);
    }
}

/* Straight from the definitions, over the rows of backtest.csv with this id and step, or -1 for any. */
static sums score_rows(sheet backtest, bool naive, int id, int step)
{
    sums all = {0};
    for (int row = 0; row < backtest.rows;) {
        sums before = all;
        int own_id = (int)number_at(backtest, row, "id");
        int origin = (int)number_at(backtest, row, "origin");
        for (int at = 0; row < backtest.rows && number_at(backtest, row, "origin") == origin; row++, at++) {
            double actual = values[own_id][origin + 1 + at];
            if (isnan(actual) || (id >= 0 && id != own_id) || (step >= 0 && step != at)) continue;
            double f[3];
            row_quantiles(backtest, row, naive, f);
            all.count++;
            all.magnitude += fabs(actual);
            all.error += f[1] - actual;
            all.absolute += fabs(f[1] - actual);
            all.squared += pow(f[1] - actual, 2);
            all.covered += f[0] <= actual && actual <= f[2];
            for (int q = 0; q < 3; q++)
                all.losses[q] += 2 * fmax((0.1 + 0.4 * q) * (actual - f[q]), (0.4 * q - 0.9) * (actual - f[q]));
        }
        if (all.count == before.count) continue;
        double unit = (all.count - before.count) * seasonal_change(own_id, 0, origin + 1, 1);
        all.mase += (all.absolute - before.absolute) / unit;
        for (int q = 0; q < 3; q++) all.sql += (all.losses[q] - before.losses[q]) / 3 / unit;
        all.forecasts++;
    }
    return all;
}

/* With no sheet, the scores are those of metrics.json. */
static void check_scores(sums s, bool naive, const sheet *from, int row)
{
    const struct {
        const char *name;
        double value;
    } expected[] = {
        {"mae", s.absolute / s.count},
        {"rmse", sqrt(s.squared / s.count)},
        {"mase", s.mase / s.forecasts},
        {"nd", s.absolute / s.magnitude},
        {"wql", (s.losses[0] + s.losses[1] + s.losses[2]) / 3 / s.magnitude},
        {"sql", s.sql / s.forecasts},
        {"bias", s.error / s.count},
        {"coverage", s.covered / s.count},
        {from ? "q_risk_0.1" : "q_risk/0.1", s.losses[0] / s.magnitude},
        {from ? "q_risk_0.9" : "q_risk/0.9", s.losses[2] / s.magnitude},
    };
    const char *prefix = from ? (naive ? "naive_" : "") : (naive ? "naive/" : "scores/");
    for (int i = 0; i < TFT_COUNT(expected); i++) {
        const char *name = tft_arena_format(&scratch, "%s%s", prefix, expected[i].name);
        double given = from ? number_at(*from, row, name) : metric_in("result", name);
        ck_assert_msg(fabs(given - expected[i].value) < 5e-5, "%s is %.9g, not %.9g", name, given, expected[i].value);
    }
}

/* Origins overlap, the last forecasts are cut short, and some values are missing. */
START_TEST(scores_follow_their_definitions)
{
    make_values();
    values[0][52] = values[1][30] = values[1][49] = values[2][57] = NAN;
    write_values(60);
    MUST(run_pipeline("forecast.yaml", ROLES TINY "steps=5 holdout=11 stride=3 naive_history=20", NULL));
    sheet backtest = read_sheet("result/backtest.csv");
    sheet by_series = read_sheet("result/scores_by_series.csv");
    sheet by_horizon = read_sheet("result/scores_by_horizon.csv");
    ck_assert_int_eq(backtest.rows, (intmax_t)SERIES * (4 + 4 + 4 + 2));
    for (int naive = 0; naive < 2; naive++) {
        check_scores(score_rows(backtest, naive, -1, -1), naive, NULL, 0);
        for (int id = 0; id < SERIES; id++) check_scores(score_rows(backtest, naive, id, -1), naive, &by_series, id);
        for (int step = 0; step < HORIZON; step++)
            check_scores(score_rows(backtest, naive, -1, step), naive, &by_horizon, step);
    }
}
END_TEST

START_TEST(the_summary_says_when_the_model_loses)
{
    for (int t = 0; t < SERIES * 60; t++) values[t / 60][t % 60] = t < 60 ? 5 : t % SEASON * 100 + t % 2;
    write_values(60);
    tft_run *run = NULL;
    MUST(run_pipeline("forecast.yaml", ROLES TINY "steps=1 holdout=8 seasonal_lags=0", &run));
    ck_assert_ptr_nonnull(strstr(tft_run_text(run)->data, "The model loses to the seasonal naive forecast"));
    ck_assert(has_notice(run, "MASE and SQL leave out 2 of 6 forecasts"));
    ck_assert_double_eq(metric_in("result", "loses_to_naive"), 1);
    ck_assert_double_nan(number_at(read_sheet("result/scores_by_series.csv"), 0, "mase"));

    make_values();
    write_values(400);
    MUST(run_pipeline("forecast.yaml", ROLES TINY "steps=200 learning_rate=0.01 holdout=100", &run));
    ck_assert_ptr_null(strstr(tft_run_text(run)->data, "loses"));
    ck_assert_double_eq(metric_in("result", "loses_to_naive"), 0);
}
END_TEST

START_TEST(evaluating_a_saved_model_repeats_its_backtest)
{
    make_values();
    write_values(300);
    MUST(run_pipeline("forecast.yaml", ROLES TINY "steps=3 holdout=200 stride=1 patience=0", NULL));
    /* Batches of one take several bursts, and the last batch of seven is not full. */
    for (int batch = 1; batch <= 7; batch += 6) {
        const char *settings = tft_arena_format(&scratch, "data=data.csv stride=1 explain_origins=0 batch=%d", batch);
        MUST(run_pipeline("evaluate.yaml", settings, NULL));
        must_be_alike("evaluation/backtest.csv", "result/backtest.csv", 1e-3);
    }
    ck_assert_double_eq(metric_in("evaluation", "steps"), 3);
    MUST(run_pipeline("predict.yaml", "data=data.csv", NULL));
    ck_assert_double_eq(metric_in("prediction", "steps"), 3);

    tft_run *run = NULL;
    MUST(run_pipeline("evaluate.yaml", "data=data.csv from=290", &run));
    ck_assert(!has_notice(run, "flatter"));
    ck_assert_str_eq(text_at(read_sheet("evaluation/backtest.csv"), 0, "origin"), "289");
    ck_assert_double_eq(metric_in("evaluation", "values_scored"), SERIES * 10);
    MUST(run_pipeline("evaluate.yaml", "data=data.csv from=99 explain_origins=0", &run));
    ck_assert(has_notice(run, "trained on times up to 99"));
    must_refuse(run_pipeline("evaluate.yaml", "data=data.csv from=300", NULL), "from 300 on");
    must_refuse(run_pipeline("evaluate.yaml", "data=data.csv from=soon", NULL), "\"soon\"");
    write_values(100);
    must_refuse(run_pipeline("evaluate.yaml", "data=data.csv", NULL), "nothing to score after 99");
    write_file("data.csv", "id,t,y\n0,200,1\n0,201,2\n0,202,3\n");
    must_refuse(run_pipeline("evaluate.yaml", "data=data.csv", NULL), "add their history");
    MUST(run_pipeline("evaluate.yaml", "data=data.csv stride=2", &run));
    ck_assert(has_notice(run, "padded for the backtest's first origin: series \"0\" (the first has 2)"));
}
END_TEST

START_TEST(a_series_that_ends_early_is_named)
{
    for (int early = 0; early < 2; early++) {
        tft_text text = {0};
        tft_text_format(&text, "id,t,y\n");
        for (int day = 1; day <= 31; day++) {
            tft_text_format(&text, "a,2024-01-%02d,%d\n", day, day % 4);
            if (day <= 31 - early) tft_text_format(&text, "b,2024-01-%02d,%d\n", day, day % 5);
        }
        write_file("data.csv", kept_text(&text));
        tft_run *run = NULL;
        MUST(run_pipeline("forecast.yaml", ROLES TINY "steps=1 holdout=4", &run));
        ck_assert_int_eq(has_notice(run, "training saw in other series: series \"b\""), early);
    }
}
END_TEST

START_TEST(a_series_that_the_table_lacks_is_named)
{
    make_values();
    write_values(40);
    tft_run *run = NULL;
    MUST(run_pipeline("forecast.yaml", ROLES TINY "steps=1", &run));
    ck_assert(!has_notice(run, "has no rows"));
    write_file("data.csv", "id,t,y\n0,40,1\n2,40,1\n9,40,1\n");
    MUST(run_pipeline("predict.yaml", "data=data.csv", &run));
    ck_assert(has_notice(run, "for 1 of the model's 3 series, such as series \"1\""));
}
END_TEST

/* Weights of 1e30 are finite, and so are their packed copies, padding included. */
START_TEST(a_diverged_model_does_not_blame_its_packed_weights)
{
    make_values();
    write_values(40);
    tft_error *error = run_pipeline("forecast.yaml", ROLES TINY "steps=5 precision=fp32 learning_rate=1e30", NULL);
    ck_assert_ptr_nonnull(error);
    const char *message = tft_error_message(error);
    ck_assert_msg(strstr(message, "at step 2, first in node") && !strstr(message, "(pack)"), "%s", message);
    tft_error_destroy(error);
}
END_TEST

START_TEST(one_quantile_has_no_coverage)
{
    make_values();
    write_values(40);
    MUST(run_pipeline("forecast.yaml", ROLES TINY "steps=2 holdout=4 quantiles=0.5", NULL));
    json_t *metrics = json_load_file("result/metrics.json", 0, NULL);
    const json_t *scores = json_object_get(metrics, "scores");
    ck_assert(json_is_null(json_object_get(scores, "coverage")));
    ck_assert_double_gt(json_number_value(json_object_get(scores, "mae")), 0);
    json_decref(metrics);
}
END_TEST

START_TEST(evaluating_refuses_an_empty_input)
{
    for (int empty = 0; empty < 2; empty++) {
        tft_text text = {0};
        tft_text_format(&text, "id,t,y,x\n");
        for (int t = 0; t < 60; t++) tft_text_format(&text, empty ? "0,%d,%d,\n" : "0,%d,%d,%d\n", t, t % 4, t % 5);
        write_file("data.csv", kept_text(&text));
        if (!empty) MUST(run_pipeline("forecast.yaml", ROLES TINY "observed=x steps=1 holdout=8", NULL));
    }
    must_refuse(run_pipeline("evaluate.yaml", "data=data.csv", NULL), "\"x\" is empty");
}
END_TEST

/* A model that has barely learnt has its bands in the wrong place. */
START_TEST(calibration_mends_the_bands_and_is_saved)
{
    make_values();
    write_values(MOST_STEPS);
    MUST(run_pipeline("forecast.yaml", ROLES TINY "steps=2 holdout=800 validation=600 out=plain", NULL));
    MUST(run_pipeline("forecast.yaml", ROLES TINY "steps=2 holdout=800 validation=600 calibrate=true", NULL));
    ck_assert_double_gt(fabs(metric_in("plain", "scores/coverage") - 0.8), 0.1);
    ck_assert_double_eq_tol(metric_in("result", "scores/below/0.1"), 0.1, 0.03);
    ck_assert_double_eq_tol(metric_in("result", "scores/below/0.5"), 0.5, 0.04);
    ck_assert_double_eq_tol(metric_in("result", "scores/below/0.9"), 0.9, 0.03);
    MUST(run_pipeline("predict.yaml", "data=data.csv", NULL));
    ck_assert_double_eq(metric_in("prediction", "calibrated"), 1);
    ck_assert_str_eq(read_file("prediction/forecast.csv"), read_file("result/forecast.csv"));
    ck_assert_str_ne(read_file("prediction/forecast.csv"), read_file("plain/forecast.csv"));

    tft_run *run = NULL;
    MUST(run_pipeline("forecast.yaml", ROLES TINY "steps=2 validation=0 calibrate=true", &run));
    ck_assert(has_notice(run, "not calibrated"));
    ck_assert_double_eq(metric_in("result", "calibrated"), 0);
}
END_TEST

static const char *saved_shifts(const char *directory)
{
    tft_text file = {0};
    MUST(tft_text_read_file(&file, tft_arena_format(&scratch, "%s/model.safetensors", directory), 1 << 20));
    const char *shifts = strstr(file.data + 8, "shifts");
    ck_assert_ptr_nonnull(shifts);
    shifts = tft_arena_format(&scratch, "%.*s", (int)strcspn(shifts, "]"), shifts);
    tft_text_clear(&file);
    return shifts;
}

START_TEST(calibration_uses_no_weights_that_trained_on_its_values)
{
    make_values();
    write_values(100);
    MUST(run_pipeline("forecast.yaml", ROLES TINY "steps=5 calibrate=true refit_final=false out=plain", NULL));
    MUST(run_pipeline("forecast.yaml", ROLES TINY "steps=5 calibrate=true refit_final=true", NULL));
    ck_assert_str_eq(saved_shifts("result"), saved_shifts("plain"));
    ck_assert_str_ne(read_file("result/forecast.csv"), read_file("plain/forecast.csv"));
}
END_TEST

START_TEST(an_ensemble_forecasts_the_mean_of_its_members)
{
    make_values();
    write_values(60);
    MUST(run_pipeline("forecast.yaml", ROLES TINY "steps=2 out=a", NULL));
    MUST(run_pipeline("forecast.yaml", ROLES TINY "steps=2 out=b seed=1", NULL));
    write_pair_graph("predict.yaml");
    MUST(run_pipeline("pair.yaml", _i ? "data=data.csv" : "data=data.csv batch=2", NULL));
    sheet a = read_sheet("a/forecast.csv");
    sheet b = read_sheet("b/forecast.csv");
    sheet both = read_sheet("prediction/forecast.csv");
    for (int i = 0; i < 2 * SERIES * HORIZON; i++) {
        const char *column = i % 2 ? "q0.9" : "q0.1";
        ck_assert_double_eq_tol(number_at(both, i / 2, column),
                                (number_at(a, i / 2, column) + number_at(b, i / 2, column)) / 2, 1e-3);
    }
    ck_assert_double_ne(number_at(a, 0, "q0.1"), number_at(b, 0, "q0.1"));
}
END_TEST

/* The lines of a backtest whose forecasts were made at `origin`. */
static char *made_at(const char *directory, int origin)
{
    sheet backtest = read_sheet(tft_arena_format(&scratch, "%s/backtest.csv", directory));
    tft_text text = {0};
    for (int row = 0; row < backtest.rows; row++) {
        if (number_at(backtest, row, "origin") == origin)
            tft_text_format(&text, "%s %s\n", text_at(backtest, row, "q0.1"), text_at(backtest, row, "q0.5"));
    }
    ck_assert_ptr_nonnull(text.data);
    return kept_text(&text);
}

/* The origins are 83, 87, 91 and 95, and the second model is trained at 91. */
START_TEST(a_refit_is_the_model_that_a_shorter_holdout_trains)
{
    make_values();
    write_values(100);
#define REFITTED ROLES TINY "steps=5 calibrate=true ensemble=2 refit_final=true "
    MUST(run_pipeline("forecast.yaml", REFITTED "holdout=16 refit_every=2", NULL));
    MUST(run_pipeline("forecast.yaml", REFITTED "holdout=16 out=once", NULL));
    MUST(run_pipeline("forecast.yaml", REFITTED "holdout=8 out=later", NULL));
    ck_assert_double_eq(metric_in("result", "refits"), 1);
    for (int origin = 83; origin <= 95; origin += HORIZON)
        ck_assert_str_eq(made_at("result", origin), made_at(origin < 91 ? "once" : "later", origin));
    ck_assert_str_ne(made_at("result", 91), made_at("once", 91));

    for (int t = 92; t < 100; t++) values[0][t] = values[2][t] = 7;
    write_values(100);
    MUST(run_pipeline("forecast.yaml", REFITTED "holdout=16 refit_every=2 out=changed", NULL));
    ck_assert_str_eq(made_at("changed", 91), made_at("result", 91));
    ck_assert_str_ne(made_at("changed", 95), made_at("result", 95));
}
END_TEST

START_TEST(a_holdout_that_the_first_model_saw_is_named)
{
    make_values();
    write_values(100);
    tft_run *run = NULL;
    MUST(run_pipeline("forecast.yaml", ROLES TINY "steps=1 holdout=8 out=first", &run));
    ck_assert(!has_notice(run, "may flatter"));
#define FURTHER "data=data.csv init_model=first/model.safetensors steps=1 explain_origins=0 "
    MUST(run_pipeline("forecast.yaml", FURTHER "holdout=8", &run));
    ck_assert(!has_notice(run, "may flatter"));
    MUST(run_pipeline("forecast.yaml", FURTHER "holdout=9", &run));
    ck_assert(has_notice(run, "trained on times up to 91, so scores on those may flatter it"));
}
END_TEST

START_TEST(a_calibration_that_further_training_loses_is_named)
{
    make_values();
    write_values(100);
    tft_run *run = NULL;
    MUST(run_pipeline("forecast.yaml", ROLES TINY "steps=1 calibrate=true out=first", NULL));
    MUST(run_pipeline("forecast.yaml", FURTHER, &run));
    ck_assert(has_notice(run, "does not carry over"));
    MUST(run_pipeline("forecast.yaml", FURTHER "calibrate=true", &run));
    ck_assert(!has_notice(run, "does not carry over"));
}
END_TEST

/* None of these changes moves a scaler. The holdout is never trained on, so it may change. */
START_TEST(a_training_does_not_resume_on_other_samples)
{
    make_values();
    write_values(100);
#define RESUMED ROLES TINY "steps=1 holdout=8 resume=true "
    MUST(run_pipeline("forecast.yaml", RESUMED, NULL));
    values[1][92]++;
    write_values(100);
    MUST(run_pipeline("forecast.yaml", RESUMED, NULL));
    must_refuse(run_pipeline("forecast.yaml", RESUMED "min_lookback=2", NULL), "checksum_of_the_samples");
    values[1][91]++;
    write_values(100);
    must_refuse(run_pipeline("forecast.yaml", RESUMED, NULL), "checksum_of_the_samples");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, scores_follow_their_definitions);
    tcase_add_test(tests, the_summary_says_when_the_model_loses);
    tcase_add_test(tests, evaluating_a_saved_model_repeats_its_backtest);
    tcase_add_test(tests, a_series_that_ends_early_is_named);
    tcase_add_test(tests, a_series_that_the_table_lacks_is_named);
    tcase_add_test(tests, a_diverged_model_does_not_blame_its_packed_weights);
    tcase_add_test(tests, one_quantile_has_no_coverage);
    tcase_add_test(tests, evaluating_refuses_an_empty_input);
    tcase_add_test(tests, calibration_mends_the_bands_and_is_saved);
    tcase_add_test(tests, calibration_uses_no_weights_that_trained_on_its_values);
    tcase_add_loop_test(tests, an_ensemble_forecasts_the_mean_of_its_members, 0, 2);
    tcase_add_test(tests, a_refit_is_the_model_that_a_shorter_holdout_trains);
    tcase_add_test(tests, a_holdout_that_the_first_model_saw_is_named);
    tcase_add_test(tests, a_calibration_that_further_training_loses_is_named);
    tcase_add_test(tests, a_training_does_not_resume_on_other_samples);
}
