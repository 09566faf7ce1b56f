/* The shipped graphs, end to end. */
#include <jansson.h>
#include <tftrun/random.h>
#include <zlib.h>

#include "support.h"

#define ROLES "data=sales.csv series=shop time=day target=units known=promo "
#define SMALL ROLES "horizon=6 lookback=12 hidden=16 heads=2 batch=8 steps=4 "

enum { SHOPS = 4, HORIZON = 6, LIFT = 50, NOISE = 5 };

static bool has_promotion(int shop, int day)
{
    return tft_hash(TFT_HASH_START, &(int){1000 * shop + day}, sizeof(int)) >> 20 & 1;
}

/* Each shop sells 100 times its number, and LIFT more on a promotion. */
static char *sales(int days, bool reversed)
{
    tft_text text = {0};
    tft_text_format(&text, "shop,day,units,promo,visits\n");
    for (int i = 0; i < SHOPS * (days + HORIZON); i++) {
        int row = reversed ? SHOPS * (days + HORIZON) - 1 - i : i;
        int shop = 1 + row % SHOPS;
        int day = row / SHOPS;
        tft_random_words block = tft_philox((tft_random_words){{(uint32_t)row}}, 0, 10);
        double noise =
            sqrt(-2 * log((double)tft_random_unit(block.word[0]))) * cos(2 * M_PI * tft_random_unit(block.word[1]));
        tft_text_format(&text, "%d,%d,", shop, day);
        if (day < days) tft_text_format(&text, "%.2f", 100 * shop + LIFT * has_promotion(shop, day) + NOISE * noise);
        tft_text_format(&text, ",%d,%u\n", has_promotion(shop, day), block.word[2] % 100);
    }
    char *copy = tft_arena_format(&scratch, "%s", text.data);
    tft_text_clear(&text);
    return copy;
}

/* `path` is keys separated by slashes. */
static double metric(const char *path)
{
    json_t *metrics = json_load_file("result/metrics.json", 0, NULL);
    const json_t *found = metrics;
    char *rest = tft_arena_format(&scratch, "%s", path);
    for (char *key = strtok_r(rest, "/", &rest); key; key = strtok_r(NULL, "/", &rest))
        found = json_object_get(found, key);
    ck_assert_msg(json_is_number(found), "there is no metric %s", path);
    double value = json_number_value(found);
    json_decref(metrics);
    return value;
}

static double cell(const char *line, int column)
{
    for (; column > 0; column--) line = strchr(line, ',') + 1;
    return strtod(line, NULL);
}

static const char *next_line(const char *line)
{
    line = strchr(line, '\n') + 1;
    return *line ? line : NULL;
}

START_TEST(the_forecast_follows_a_known_input)
{
    write_file("sales.csv", sales(900, false));
    MUST(run_pipeline("forecast.yaml", ROLES "horizon=6 lookback=36 hidden=16 heads=2 batch=32 steps=500 holdout=240",
                      NULL));
    const char *forecast = read_file("result/forecast.csv");
    ck_assert_ptr_eq(strstr(forecast, "shop,variable,origin,day,q0.1,q0.5,q0.9\n1,units,899,900,"), forecast);
    int rows = 0;
    for (const char *line = next_line(forecast); line; line = next_line(line), rows++) {
        int shop = (int)cell(line, 0);
        ck_assert_double_eq_tol(cell(line, 5), 100 * shop + LIFT * has_promotion(shop, (int)cell(line, 3)), 2 * NOISE);
        ck_assert(cell(line, 4) <= cell(line, 5) && cell(line, 5) <= cell(line, 6));
    }
    ck_assert_int_eq(rows, (intmax_t)SHOPS * HORIZON);
    printf("the 10-90%% band covers %.3f\n", metric("scores/coverage"));
    ck_assert_double_eq_tol(metric("scores/coverage"), 0.8, 0.06);
    ck_assert_double_lt(metric("scores/q_risk/0.5"), 0.3 * metric("last_value/q_risk/0.5"));
}
END_TEST

START_TEST(a_saved_model_repeats_its_forecast)
{
    write_file("sales.csv", sales(60, false));
    MUST(run_pipeline("forecast.yaml", SMALL "static=shop observed=visits", NULL));
    ck_assert_int_eq(rename("result/model.safetensors", "alone.safetensors"), 0);
    MUST(run_pipeline("predict.yaml", "model=alone.safetensors data=sales.csv", NULL));
    ck_assert_str_eq(read_file("prediction/forecast.csv"), read_file("result/forecast.csv"));
}
END_TEST

START_TEST(a_run_repeats_whatever_the_row_order_and_the_threads)
{
    const char *forecasts[3];
    for (int i = 0; i < 3; i++) {
        write_file("sales.csv", sales(60, i == 1));
        setenv("TFTRUN_THREADS", i ? "3" : "1", 1);
        MUST(run_pipeline("forecast.yaml", i < 2 ? SMALL "static=shop" : SMALL "static=shop seed=1", NULL));
        forecasts[i] = read_file("result/forecast.csv");
    }
    ck_assert_str_eq(forecasts[0], forecasts[1]);
    ck_assert_str_ne(forecasts[0], forecasts[2]);
}
END_TEST

START_TEST(an_edited_model_trains)
{
    const char *directory = tft_registry_graph_directory(registry);
    const char *model = read_file(tft_arena_format(&scratch, "%s/models/tft.yaml", directory));
    model = replaced(replaced(model, "  mixed:    {op: grn, in: delta}\n", ""), "x: mixed,", "x: delta,");
    model = replaced(model, "  head: ", "  extra:    {op: linear, in: psi, width: 5}\n  head: ");
    write_file("mine/models/tft.yaml", replaced(model, "{x: psi, like", "{x: {op: tanh, in: extra}, like"));
    write_file("mine/forecast.yaml", read_file(tft_arena_format(&scratch, "%s/forecast.yaml", directory)));
    write_file("sales.csv", sales(300, false));
    MUST(run_pipeline("forecast.yaml", SMALL, NULL));
    double shipped = metric("parameters");
    MUST(run_pipeline("mine/forecast.yaml",
                      ROLES "horizon=6 lookback=12 hidden=16 heads=2 batch=16 steps=200 learning_rate=0.01 holdout=60",
                      NULL));
    /* Less a GRN, plus the layer, and a head with 5 inputs in place of 16. */
    ck_assert_double_eq(metric("parameters"), shipped - (4 * 16 * 17 + 2 * 16) + 5 * 17 - 3 * 11);
    ck_assert_double_lt(metric("scores/mae"), 0.4 * metric("last_value/mae"));
    MUST(run_pipeline("predict.yaml", "data=sales.csv", NULL));
    ck_assert_str_eq(read_file("prediction/forecast.csv"), read_file("result/forecast.csv"));
}
END_TEST

/* On 0, 1, 2, ... the errors of both naive forecasts are known by hand. */
START_TEST(the_naive_scores_are_right)
{
    tft_text text = {0};
    tft_text_format(&text, "t,y\n");
    for (int t = 0; t < 50; t++) tft_text_format(&text, "%d,%d\n", t, t);
    write_file("line.csv", text.data);
    tft_text_clear(&text);
    MUST(run_pipeline("forecast.yaml",
                      "data=line.csv time=t target=y horizon=4 holdout=8 season=2 steps=1 hidden=4 heads=1", NULL));
    ck_assert_double_eq_tol(metric("last_value/mae"), 2.5, 1e-8);
    ck_assert_double_eq_tol(metric("last_value/q_risk/0.5"), 20.0 / 364, 1e-8);
    ck_assert_double_eq_tol(metric("naive/mae"), 3, 1e-8);
    ck_assert_double_eq_tol(metric("naive/mase"), 1.5, 1e-8);
    ck_assert_double_eq_tol(metric("naive/rmse"), sqrt(10), 1e-8);
    ck_assert_double_eq_tol(metric("naive/coverage"), 0.5, 1e-8);
}
END_TEST

static const struct {
    const char *old;
    const char *replacement;
    const char *assignments;
    const char *expected;
} wrong[] = {
    {"", "", "data=sales.csv time=day target=untis", "sales.csv:1: unknown column \"untis\"; the nearest is \"units\""},
    {"", "", "data=sales.csv time=day", "data is given, so target must be given too"},
    {"", "", "target=units", "target is given, so data must be given too"},
    {"", "", "data=sales.csv time=day target=units",
     "sales.csv:3: the series has the time 0 twice, here and on line 2; if the table holds several series"},
    {"", "", ROLES "horizon=6 hidden=16 heads=3", "node \"attend\": heads is 3, which does not divide width 16"},
    {"", "", ROLES "horizon=6 quantiles=0.9,0.1", "command line: node \"head\": quantiles must rise"},
    {"", "", ROLES "horizon=6 holdout=58",
     "holdout and validation leave 2, and training needs more than the horizon of 6"},
    {"", "", ROLES "horizon=7", "series \"1\" has no value of the known column \"promo\" at 66"},
    {"", "", SMALL "observed=promo", "the column \"promo\" is named in both observed and known"},
    {"", "", SMALL "static=visits", "the static column \"visits\" changes within series \"2\""},
    {"", "", SMALL "categorical=visits", "categorical names \"visits\", which is not among"},
    {"", "", SMALL "out=sales.csv", "cannot write sales.csv/model.safetensors: sales.csv is not a directory"},
    {"\n2,3,", "\n2,3,about ", SMALL, "sales.csv:15: column \"units\": \"about "},
    {"\n2,3,", "\n2,3000000,", SMALL, "sales.csv:15: series \"2\" jumps from 65"},
    {"\n2,3,", "\n,3,", SMALL, "sales.csv:15: the series column \"shop\" is empty"},
};

START_TEST(wrong_input_is_refused)
{
    write_file("sales.csv", replaced(sales(60, false), wrong[_i].old, wrong[_i].replacement));
    must_refuse(run_pipeline("forecast.yaml", wrong[_i].assignments, NULL), wrong[_i].expected);
}
END_TEST

START_TEST(a_series_that_was_flat_in_training_is_followed)
{
    const char *text = "t,y\n";
    for (int t = 0; t < 300; t++)
        text = tft_arena_format(&scratch, "%s%d,%g\n", text, t, t < 270 ? 0 : 5000 + 100 * next_random());
    write_file("t.csv", text);
    MUST(run_pipeline("forecast.yaml", "data=t.csv time=t target=y horizon=7 hidden=8 steps=30", NULL));
    ck_assert_double_eq_tol(cell(next_line(read_file("result/forecast.csv")), 4), 5000, 200);
}
END_TEST

START_TEST(a_series_that_has_ended_holds_nothing_up)
{
    write_file("sales.csv", tft_arena_format(&scratch, "%s9,0,5,0,0\n9,1,6,1,0\n", sales(60, false)));
    MUST(run_pipeline("forecast.yaml", SMALL, NULL));
    ck_assert_ptr_null(strstr(read_file("result/forecast.csv"), "\n9,"));
    ck_assert_ptr_nonnull(strstr(read_file("result/metrics.json"), "stale, as the table goes on to 59, and left out"));
    must_refuse(run_pipeline("forecast.yaml", SMALL "stale=error", NULL),
                "stale, as the table goes on to 59: series \"9\"");
}
END_TEST

static const struct {
    const char *old;
    const char *replacement;
    const char *expected;
} wrong_edits[] = {
    {"  forecast: seasonal\n", "",
     "the model's output \"forecast\" must come from a quantile_head over 6 steps, but is absent"},
    {"known_future", "known_futur", "the source has no \"known_futur\" for the model; the nearest is \"known_future\""},
};

/* With so many steps, only a refusal before the training could end in time. */
START_TEST(a_wrongly_edited_model_is_refused_before_training)
{
    const char *directory = tft_registry_graph_directory(registry);
    const char *model = read_file(tft_arena_format(&scratch, "%s/models/tft.yaml", directory));
    while (strstr(model, wrong_edits[_i].old))
        model = replaced(model, wrong_edits[_i].old, wrong_edits[_i].replacement);
    write_file("models/tft.yaml", model);
    write_file("mine.yaml", read_file(tft_arena_format(&scratch, "%s/forecast.yaml", directory)));
    write_file("sales.csv", sales(60, false));
    must_refuse(run_pipeline("mine.yaml", ROLES "horizon=6 steps=1e9 patience=0", NULL), wrong_edits[_i].expected);
}
END_TEST

START_TEST(data_that_does_not_fit_the_model_is_refused)
{
    const char *assignments = tft_arena_format(&scratch, "model=%s data=t.csv", fixture("model_format_1.safetensors"));
    write_file("t.csv",
               "shop,day,units,promo,weather\na,2024-01-01,1,0,dry\na,2024-01-08,1,0,dry\na,2024-01-15,1,0,dry\n");
    must_refuse(run_pipeline("predict.yaml", assignments, NULL),
                "the model was trained on steps of 1 day, and no two rows here are that close");
    write_file(
        "t.csv",
        "shop,day,units,promo,weather\na,2024-01-01,1,0,\na,2024-01-02,,0,\na,2024-01-03,,0,\na,2024-01-04,,0,\n");
    must_refuse(run_pipeline("predict.yaml", assignments, NULL),
                "the column \"weather\" is empty, and the model needs it");
    write_file("result/backtest.csv", sales(60, false));
    must_refuse(run_pipeline("forecast.yaml", "data=result/backtest.csv series=shop time=day target=units", NULL),
                "is read by this run and is also one of its results");
}
END_TEST

START_TEST(known_inputs_need_a_future)
{
    char *table = sales(60, false);
    char *future = strstr(table, "\n1,60,");
    write_file("future.csv", tft_arena_format(&scratch, "shop,day,ignored,promo,visits%s", future));
    write_file("whole.csv", table);
    future[1] = 0;
    write_file("sales.csv", table);
    MUST(run_pipeline("forecast.yaml", SMALL, NULL));
    ck_assert_ptr_null(read_file("result/forecast.csv"));
    ck_assert_ptr_nonnull(
        strstr(read_file("result/metrics.json"), "there are known inputs but no rows after the last target"));
    must_refuse(run_pipeline("predict.yaml", "data=sales.csv", NULL),
                "the model needs \"promo\" for the 6 steps after the last target");
    MUST(run_pipeline("predict.yaml", "data=sales.csv future=future.csv out=apart", NULL));
    MUST(run_pipeline("predict.yaml", "data=whole.csv out=together", NULL));
    MUST(run_pipeline("predict.yaml", "data=sales.csv future=whole.csv out=overlapping", NULL));
    ck_assert_str_eq(read_file("apart/forecast.csv"), read_file("together/forecast.csv"));
    ck_assert_str_eq(read_file("overlapping/forecast.csv"), read_file("together/forecast.csv"));
}
END_TEST

/* The fixture holds a new, short series too. Every later release must give this forecast from it. */
START_TEST(the_first_model_format_opens)
{
    MUST(run_pipeline(
        "predict.yaml",
        tft_arena_format(&scratch, "model=%s data=%s", fixture("model_format_1.safetensors"), fixture("shops.csv")),
        NULL));
    const char *given = read_file("prediction/forecast.csv");
    for (const char *line = next_line(read_file(fixture("model_format_1_forecast.csv"))); line;
         line = next_line(line)) {
        given = next_line(given);
        ck_assert(given && strncmp(given, line, 30) == 0);
        for (int column = 4; column < 7; column++)
            ck_assert_double_eq_tol(cell(given, column), cell(line, column), 1e-2);
    }
}
END_TEST

static void refuse_model(const tft_text *bytes, size_t size, const char *expected)
{
    FILE *file = fopen("m.safetensors", "we");
    fwrite(bytes->data, 1, size, file);
    fclose(file);
    must_refuse(run_pipeline("predict.yaml", "model=m.safetensors", NULL), expected);
}

START_TEST(a_damaged_or_newer_model_is_refused)
{
    tft_text bytes = {0};
    MUST(tft_text_read_file(&bytes, fixture("model_format_1.safetensors"), 1 << 20));
    refuse_model(&bytes, bytes.size - 1, "m.safetensors: the file is damaged or cut short");
    refuse_model(&bytes, 0, "m.safetensors: this is not a tftrun model");
    for (size_t at = 0; at < bytes.size; at += at < 64 ? 1 : 997) {
        bytes.data[at] ^= 4;
        refuse_model(&bytes, bytes.size, "damaged");
        bytes.data[at] ^= 4;
    }
    strstr(bytes.data + 8, "\"tftrun.format\":\"1\"")[17] = '9';
    char digits[16];
    snprintf(digits, sizeof digits, "%08lx",
             crc32_z(crc32_z(0, (Bytef *)bytes.data, 44), (Bytef *)bytes.data + 52, bytes.size - 52));
    memcpy(bytes.data + 44, digits, 8);
    refuse_model(&bytes, bytes.size, "the model has format 9, and this tftrun reads up to 2: use a newer tftrun");
    tft_text_clear(&bytes);
}
END_TEST

START_TEST(a_loss_that_is_not_finite_saves_nothing)
{
    write_file("sales.csv", sales(60, false));
    tft_error *error = run_pipeline("forecast.yaml", SMALL "learning_rate=1e30", NULL);
    ck_assert(error && strstr(tft_error_message(error), "is not finite at step 2"));
    tft_error_destroy(error);
    ck_assert_ptr_null(read_file("result/model.safetensors"));
}
END_TEST

/* The windows, the dropout and the optimiser of another backend, against the CPU's. */
START_TEST(training_agrees_with_the_cpu)
{
    const char *assignments = tft_arena_format(
        &scratch,
        "data=%s series=shop time=day target=units static=shop known=promo observed=weather categorical=weather "
        "horizon=3 lookback=14 hidden=16 heads=2 batch=8 steps=6 precision=%s",
        fixture("shops.csv"), _i ? "mixed" : "fp32");
    MUST(run_pipeline("forecast.yaml", assignments, NULL));
    const char *given = read_file("result/forecast.csv");
    const char *backend = tft_arena_format(&scratch, "%s", getenv("TFTRUN_BACKEND"));
    setenv("TFTRUN_BACKEND", "cpu_openblas", 1);
    MUST(run_pipeline("forecast.yaml", assignments, NULL));
    setenv("TFTRUN_BACKEND", backend, 1);
    for (const char *line = next_line(read_file("result/forecast.csv")); line; line = next_line(line)) {
        given = next_line(given);
        for (int column = 4; column < 7; column++)
            ck_assert_double_eq_tol(cell(given, column), cell(line, column), _i ? 2 : 0.02);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    if (!tests_cpu()) tcase_add_loop_test(tests, training_agrees_with_the_cpu, 0, 2);
    /* The emulator has time for no more. */
    if (getenv("TFTRUN_TEST_PARTS")) return;
    tcase_add_test(tests, the_forecast_follows_a_known_input);
    tcase_add_test(tests, a_saved_model_repeats_its_forecast);
    tcase_add_test(tests, a_run_repeats_whatever_the_row_order_and_the_threads);
    tcase_add_test(tests, an_edited_model_trains);
    tcase_add_test(tests, the_first_model_format_opens);
    tcase_add_test(tests, a_loss_that_is_not_finite_saves_nothing);
    if (!tests_cpu()) return;
    tcase_add_test(tests, the_naive_scores_are_right);
    tcase_add_loop_test(tests, wrong_input_is_refused, 0, TFT_COUNT(wrong));
    tcase_add_test(tests, known_inputs_need_a_future);
    tcase_add_test(tests, a_series_that_was_flat_in_training_is_followed);
    tcase_add_test(tests, a_series_that_has_ended_holds_nothing_up);
    tcase_add_loop_test(tests, a_wrongly_edited_model_is_refused_before_training, 0, TFT_COUNT(wrong_edits));
    tcase_add_test(tests, data_that_does_not_fit_the_model_is_refused);
    tcase_add_test(tests, a_damaged_or_newer_model_is_refused);
}
