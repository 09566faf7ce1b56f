/* Leaks, wide tables, new series, weights and bounds, through the shipped graphs. */
#include <tftrun/contracts/time.h>

#include "support.h"

#define TINY "data=t.csv time=t horizon=3 lookback=14 steps=6 hidden=8 heads=2 batch=8 explain_origins=0 "
#define SHOPS_ROLES "series=s target=y,z static=s known=promo observed=visits,sky categorical=sky "

enum { DAYS = 60, HORIZON = 3, HOLDOUT = 9 };

static tft_error *forecast(const char *settings)
{
    return run_pipeline("forecast.yaml", tft_arena_format(&scratch, TINY "%s", settings), NULL);
}

static const char *date_of(int day)
{
    return tft_arena_format(&scratch, "%s", tft_time_format(tft_time_of_date(2024, 1, 1 + day), TFT_TIME_DATE).text);
}

static unsigned draw(int shop, int day, int what)
{
    return (unsigned)(tft_hash(TFT_HASH_START, (int[]){what, day, shop}, 3 * sizeof(int)) >> 24);
}

/* Shop 1 is short, shop 2 lacks values around each origin, and shop 3 opens within the holdout's reach. From day
 * `changed` on, all that is observed is something else: other sizes, other gaps, other levels. */
static void write_shops(int changed)
{
    static const int opening_days[] = {0, 40, 0, DAYS - HOLDOUT - 1};
    tft_text text = {0};
    tft_text_format(&text, "s,t,promo,y,z,visits,sky\n");
    for (int shop = 0; shop < TFT_COUNT(opening_days); shop++) {
        for (int day = opening_days[shop]; day < DAYS + HORIZON; day++) {
            bool is_changed = day >= changed;
            tft_text_format(&text, "%d,%s,%u", shop, date_of(day), draw(shop, day, 0) % 2);
            for (int what = 1; what <= 4; what++) {
                bool lacks = shop == 2 && day > 40 && day < DAYS - 1 && (day + is_changed) % 3 != 0;
                unsigned value = draw(shop, day, what + 4 * is_changed) % (what == 4 ? 3 : 50);
                tft_text_format(&text, lacks || day >= DAYS ? "," : ",%u", is_changed ? 1000 * value + 7 : value);
            }
            tft_text_format(&text, "\n");
        }
    }
    write_file("t.csv", text.data);
    tft_text_clear(&text);
}

/* The rows with this origin, with or without their last cell. */
static const char *rows_from(const char *path, int origin, bool drops_last)
{
    const char *rows = "";
    for (const char *line = read_file(path); *line; line = strchr(line, '\n') + 1) {
        const char *end = strchr(line, '\n');
        const char *at = strchr(strchr(line, ',') + 1, ',') + 1;
        if (drops_last) end = memrchr(line, ',', (size_t)(end - line));
        if (strncmp(at, date_of(origin), 10) == 0)
            rows = tft_arena_format(&scratch, "%s%.*s\n", rows, (int)(end - line), line);
    }
    ck_assert_uint_ge(strlen(rows), 3 * 2 * HORIZON * 40);
    return rows;
}

static const char *const leak_settings[] = {
    "",
    "scaling=series fill=mean scale_input=true",
    "scaling=global,robust fill=0 min_lookback=2",
    "scaling=log fill=skip calibrate=true validation=12",
    "scaling=window,robust refit_every=1 sample_weight=visits",
};

/* Training, scalers, levels, filling, calibration and refits all run again on the changed table. */
START_TEST(nothing_observed_after_an_origin_changes_its_forecast)
{
    const char *settings = tft_arena_format(&scratch, SHOPS_ROLES "holdout=9 %s", leak_settings[_i]);
    write_shops(DAYS);
    MUST(forecast(tft_arena_format(&scratch, "%s out=first", settings)));
    for (int origin = DAYS - HOLDOUT - 1; origin < DAYS - 1; origin += HORIZON) {
        write_shops(origin + 1);
        MUST(forecast(settings));
        ck_assert_str_eq(rows_from("result/backtest.csv", origin, true), rows_from("first/backtest.csv", origin, true));
        ck_assert_str_ne(read_file("result/forecast.csv"), read_file("first/forecast.csv"));
    }
}
END_TEST

START_TEST(nothing_observed_after_as_of_changes_a_forecast)
{
    const char *settings = tft_arena_format(&scratch, SHOPS_ROLES "as_of=%s", date_of(54));
    write_shops(DAYS);
    MUST(forecast(tft_arena_format(&scratch, "%s out=first", settings)));
    write_shops(55);
    MUST(forecast(settings));
    MUST(run_pipeline("predict.yaml", tft_arena_format(&scratch, "data=t.csv as_of=%s", date_of(54)), NULL));
    ck_assert_str_eq(rows_from("result/forecast.csv", 54, false), rows_from("first/forecast.csv", 54, false));
    ck_assert_str_eq(read_file("prediction/forecast.csv"), read_file("first/forecast.csv"));
}
END_TEST

/* The cells of one column of a result, each followed by a space. */
static const char *column_of(const char *path, int column)
{
    const char *cells = "";
    for (const char *line = strchr(read_file(path), '\n') + 1; *line; line = strchr(line, '\n') + 1) {
        const char *cell = line;
        for (int i = 0; i < column; i++) cell = strchr(cell, ',') + 1;
        cells = tft_arena_format(&scratch, "%s%.*s ", cells, (int)strcspn(cell, ",\n"), cell);
    }
    return cells;
}

/* The column b starts late. */
START_TEST(a_wide_table_gives_the_long_tables_forecast)
{
    const char *wide = "t,a,promo,b\n";
    const char *tall = "s,t,y,promo\n";
    for (int day = 0; day < DAYS + HORIZON; day++) {
        const char *a = day < DAYS ? tft_arena_format(&scratch, "%u", draw(0, day, 1) % 50) : "";
        const char *b = day >= 20 && day < DAYS ? tft_arena_format(&scratch, "%u", draw(1, day, 1) % 900) : "";
        wide = tft_arena_format(&scratch, "%s%d,%s,%d,%s\n", wide, day, a, day % 2, b);
        tall = tft_arena_format(&scratch, "%sa,%d,%s,%d\n", tall, day, a, day % 2);
        if (day >= 20) tall = tft_arena_format(&scratch, "%sb,%d,%s,%d\n", tall, day, b, day % 2);
    }
    write_file("t.csv", tall);
    MUST(forecast("series=s static=s target=y known=promo out=tall"));
    write_file("t.csv", wide);
    MUST(forecast("target=* known=promo wide=true"));
    ck_assert_str_eq(column_of("result/forecast.csv", 0), "a a a b b b ");
    ck_assert_str_eq(column_of("result/forecast.csv", 4), column_of("tall/forecast.csv", 5));

    write_file("t.csv", replaced(wide, "t,a,", "t,c,"));
    MUST(run_pipeline("predict.yaml", "data=t.csv", NULL));
    ck_assert_str_eq(column_of("prediction/forecast.csv", 0), "b b b c c c ");
    ck_assert_ptr_nonnull(strstr(read_file("prediction/metrics.json"), "the table lacks these series of the model: a"));
    ck_assert_ptr_nonnull(strstr(read_file("prediction/metrics.json"), "new to the model: series \\\"c\\\""));
}
END_TEST

static void write_series(const char *name, int first_day, double (*value)(int day))
{
    tft_text text = {0};
    tft_text_format(&text, "s,t,y,w\n");
    for (int day = first_day; day < 300; day++)
        tft_text_format(&text, "%s,%d,%.17g,%d\n", name, day, value(day), value(day) > 0 ? 20 : 1);
    write_file("t.csv", text.data);
    tft_text_clear(&text);
}

static double mostly_zero(int day)
{
    return draw(0, day, 1) % 4 ? 0 : 100;
}

static double near_a_billion(int day)
{
    return 1e9 + 1e-4 * mostly_zero(day);
}

static double tenfold(int day)
{
    return 10 * mostly_zero(day);
}

static double first_cell(const char *path, int column)
{
    return strtod(column_of(path, column), NULL);
}

#define LEARNING                                                                                    \
    "data=t.csv series=s time=t target=y horizon=1 lookback=8 hidden=8 heads=1 steps=150 batch=32 " \
    "learning_rate=0.02 validation=0 explain_origins=0 "

/* A quarter of the values are 100, and they carry most of the weight. */
START_TEST(weights_move_the_median)
{
    write_series("a", 0, mostly_zero);
    MUST(run_pipeline("forecast.yaml", LEARNING "scaling=series", NULL));
    ck_assert_double_eq_tol(first_cell("result/forecast.csv", 5), 0, 15);
    MUST(run_pipeline("forecast.yaml", LEARNING "scaling=series sample_weight=w", NULL));
    ck_assert_double_eq_tol(first_cell("result/forecast.csv", 5), 100, 15);
}
END_TEST

START_TEST(the_logarithm_is_undone)
{
    write_series("a", 0, mostly_zero);
    MUST(run_pipeline("forecast.yaml", LEARNING "scaling=series,log", NULL));
    ck_assert_double_eq_tol(first_cell("result/forecast.csv", 4), 2, 2.0001);
    ck_assert_double_eq_tol(first_cell("result/forecast.csv", 6), 100, 15);
}
END_TEST

START_TEST(the_model_keeps_its_lower_bound)
{
    write_series("a", 0, mostly_zero);
    MUST(forecast("series=s target=y quantiles=0.01,0.99 out=free"));
    MUST(forecast("series=s target=y quantiles=0.01,0.99 lower_bound=500"));
    MUST(run_pipeline("predict.yaml", "data=t.csv", NULL));
    ck_assert_double_lt(first_cell("free/forecast.csv", 4), 500);
    ck_assert_str_eq(column_of("prediction/forecast.csv", 4), "500 500 500 ");
}
END_TEST

START_TEST(small_changes_near_a_billion_survive)
{
    write_series("a", 0, mostly_zero);
    MUST(forecast("series=s target=y scale_input=false out=plain"));
    write_series("a", 0, near_a_billion);
    MUST(forecast("series=s target=y scale_input=false"));
    for (int column = 4; column < 7; column++) {
        ck_assert_double_eq_tol(1e4 * (first_cell("result/forecast.csv", column) - 1e9),
                                first_cell("plain/forecast.csv", column), 0.1);
    }
}
END_TEST

START_TEST(a_new_short_series_is_scaled_by_its_own_history)
{
    write_series("7", 0, mostly_zero);
    MUST(forecast("series=s static=s target=y scale_input=false"));
    write_series("new", 290, mostly_zero);
    MUST(run_pipeline("predict.yaml", "data=t.csv out=plain", NULL));
    write_series("new", 290, tenfold);
    MUST(run_pipeline("predict.yaml", "data=t.csv", NULL));
    ck_assert_double_eq_tol(first_cell("prediction/forecast.csv", 6), 10 * first_cell("plain/forecast.csv", 6), 0.01);
    const char *metrics = read_file("prediction/metrics.json");
    ck_assert(strstr(metrics, "new to the model") && strstr(metrics, "count as unknown") && strstr(metrics, "padded"));
    /* As pandas writes the same name. */
    write_series("7.0", 0, mostly_zero);
    MUST(run_pipeline("predict.yaml", "data=t.csv", NULL));
    ck_assert_str_eq(column_of("prediction/forecast.csv", 5), column_of("result/forecast.csv", 5));
}
END_TEST

START_TEST(names_that_look_alike_get_a_notice)
{
    write_shops(DAYS);
    write_file("t.csv", replaced(replaced(read_file("t.csv"), "\n0,", "\nNorth.,"), "\n0,", "\nnorth,"));
    MUST(forecast("series=s target=y"));
    ck_assert_ptr_nonnull(strstr(read_file("result/metrics.json"), "North.\\\" and series \\\"north\\\" look alike"));
}
END_TEST

static const struct {
    const char *settings;
    const char *expected;
} wrong[] = {
    {"scaling=window,global", "scaling takes only one of window, series and global"},
    {"scaling=log", "scaling=log needs targets of 0 or more, but \"y\" is -4 at 1 in the series"},
    {"fill=next", "fill is \"next\", but must be previous, mean, skip or a number"},
    {"fill=skip observed=x", "no window of 14 and 3 steps is left to train on; choose another fill"},
    {"lower_bound=0,1", "lower_bound has 2 numbers"},
    {"min_lookback=15", "min_lookback is 15, which is more than the lookback of 14"},
    {"sample_weight=y", "t.csv:3: a sample's weight must be 0 or more, but is -4"},
    {"sample_weight=x", "the series has a target at 1, but no sample_weight"},
    {"sample_weight=zero", "sample_weight is 0 throughout the training period"},
    {"calendar=month", "the times are integers"},
    {"step=rows cycles=7", "with step=rows"},
};

START_TEST(wrong_settings_are_refused)
{
    write_file("t.csv", "t,y,x,zero\n0,1,1,0\n1,-4,,0\n2,3,1,0\n3,2,,0\n4,5,1,0\n5,1,,0\n");
    must_refuse(forecast(tft_arena_format(&scratch, "target=y %s", wrong[_i].settings)), wrong[_i].expected);
}
END_TEST

START_TEST(a_model_that_is_trained_further_decides_the_roles)
{
    write_shops(DAYS);
    MUST(forecast(SHOPS_ROLES "holdout=9 out=first"));
    MUST(run_pipeline("forecast.yaml", "data=t.csv init_model=first/model.safetensors steps=1 out=bare", NULL));
    MUST(run_pipeline("forecast.yaml", "data=t.csv init_model=first/model.safetensors steps=1 time=t " SHOPS_ROLES,
                      NULL));
    ck_assert_str_eq(read_file("result/forecast.csv"), read_file("bare/forecast.csv"));
    ck_assert_ptr_nonnull(strstr(read_file("result/metrics.json"), date_of(DAYS - 1)));
    must_refuse(forecast("init_model=first/model.safetensors known=visits"),
                "known names \"visits\", but the model decides");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, nothing_observed_after_an_origin_changes_its_forecast, 0, TFT_COUNT(leak_settings));
    tcase_add_test(tests, nothing_observed_after_as_of_changes_a_forecast);
    tcase_add_test(tests, a_wide_table_gives_the_long_tables_forecast);
    tcase_add_test(tests, weights_move_the_median);
    tcase_add_test(tests, the_logarithm_is_undone);
    tcase_add_test(tests, the_model_keeps_its_lower_bound);
    tcase_add_test(tests, small_changes_near_a_billion_survive);
    tcase_add_test(tests, a_new_short_series_is_scaled_by_its_own_history);
    tcase_add_test(tests, names_that_look_alike_get_a_notice);
    tcase_add_loop_test(tests, wrong_settings_are_refused, 0, TFT_COUNT(wrong));
    tcase_add_test(tests, a_model_that_is_trained_further_decides_the_roles);
}
