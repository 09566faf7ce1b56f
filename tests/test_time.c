/* Steps, zones, repeated times and late feeds, through the shipped graphs. */
#include <tftrun/contracts/time.h>

#include "support.h"

#define TINY "data=t.csv time=t target=y steps=1 hidden=4 heads=1 batch=2 explain_origins=0 "
#define AMSTERDAM "timezone=Europe/Amsterdam "

static tft_error *forecast(const char *settings)
{
    return run_pipeline("forecast.yaml", tft_arena_format(&scratch, TINY "%s", settings), NULL);
}

static void must_hold(const char *path, const char *expected)
{
    ck_assert_msg(strstr(read_file(path), expected), "%s lacks %s:\n%.1500s", path, expected, read_file(path));
}

/* The times of a forecast of one series, with spaces between. */
static const char *forecast_times(const char *path)
{
    const char *times = "";
    for (const char *line = strchr(read_file(path), '\n') + 1; *line; line = strchr(line, '\n') + 1) {
        const char *time = strchr(strchr(line, ',') + 1, ',') + 1;
        times = tft_arena_format(&scratch, "%s%s%.*s", times, *times ? " " : "", (int)strcspn(time, ","), time);
    }
    return times;
}

/* A time that ends in ? has no target. */
static void write_times(const char *times)
{
    const char *text = "t,y\n";
    char *rest = tft_arena_format(&scratch, "%s", times);
    for (char *time = strtok_r(rest, " ", &rest); time; time = strtok_r(NULL, " ", &rest)) {
        const char *value = strchr(time, '?') ? "" : tft_arena_format(&scratch, "%g", next_random());
        text = tft_arena_format(&scratch, "%s%.*s,%s\n", text, (int)strcspn(time, "?"), time, value);
    }
    write_file("t.csv", text);
}

static const struct {
    const char *times;
    const char *settings;
    const char *expected;
} calendars[] = {
    {"2023-08-31 2023-09-30 2023-10-31 2023-11-30 2023-12-31 2024-01-31", "", "2024-02-29 2024-03-31"},
    {"2023-02-28 2023-03-30 2023-04-30 2023-05-30 2023-06-30", "", "2023-07-30 2023-08-30"},
    {"2022-09-28 2022-10-28 2022-11-28 2022-12-28 2023-01-28 2023-02-28", "", "2023-03-28 2023-04-28"},
    {"2022-10-01 2023-01-01 2023-04-01 2023-07-01 2023-10-01 2024-01-01", "", "2024-04-01 2024-07-01"},
    {"2018-12-31 2019-12-31 2021-12-31 2022-12-31", "", "2023-12-31 2024-12-31"},
    {"2024-03-29 2024-04-30 2024-05-31 2024-06-28 2024-07-31", "", "2024-08-30 2024-09-30"},
    {"2024-04-01 2024-05-01 2024-06-03 2024-07-01 2024-08-01 2024-09-02 2024-10-01 2024-11-01", "",
     "2024-12-02 2025-01-01"},
    {"2024-01-01 2024-01-31 2024-03-01 2024-03-31 2024-04-30 2024-05-30", "", "2024-06-29 2024-07-29"},
    {"2024-01-07 2024-02-04 2024-03-03 2024-03-31", "", "2024-04-28 2024-05-26"},
    {"2024-01-04 2024-01-05 2024-01-08 2024-01-09 2024-01-11 2024-01-12", "", "2024-01-15 2024-01-16"},
    {"2024-01-04 2024-01-05 2024-01-08 2024-01-09 2024-01-11 2024-01-12", "step=1d", "2024-01-13 2024-01-14"},
    {"2024-01-04 2024-01-05 2024-01-08 2024-01-09 2024-01-10 2024-01-11 2024-01-12? 2024-01-16?", "",
     "2024-01-12 2024-01-16"},
    {"2024-01-01 2024-01-08 2024-01-16 2024-01-22 2024-01-29 2024-02-05", "", "2024-02-12 2024-02-19"},
    {"2024-01-01T21:00 2024-01-01T21:30 2024-01-01T22:00 2024-01-01T23:00 2024-01-01T23:30", "",
     "2024-01-02T00:00:00 2024-01-02T00:30:00"},
    {"2024-01-01T00:01 2024-01-01T00:04 2024-01-01T00:09 2024-01-01T00:15 2024-01-01T00:20 2024-01-01T00:25 "
     "2024-01-01T00:31 2024-01-01T00:35 2024-01-01T00:40 2024-01-01T00:46",
     "", "2024-01-01T00:50:00 2024-01-01T00:55:00"},
    {"2024-03-30T22:00 2024-03-30T23:00 2024-03-31T00:00 2024-03-31T01:00", AMSTERDAM,
     "2024-03-31T03:00:00+02:00 2024-03-31T04:00:00+02:00"},
    {"2024-10-27T03:00 2024-10-27T02:00 2024-10-27T02:00 2024-10-27T01:00 2024-10-27T00:00", AMSTERDAM,
     "2024-10-27T04:00:00+01:00 2024-10-27T05:00:00+01:00"},
    {"2024-03-26T08:00 2024-03-27T08:00 2024-03-28T08:00 2024-03-29T08:00", AMSTERDAM,
     "2024-03-30T08:00:00+01:00 2024-03-31T08:00:00+02:00"},
    {"2024-03-29T08:00Z 2024-03-30T08:00Z 2024-03-31T08:00Z 2024-04-01T08:00Z", AMSTERDAM,
     "2024-04-02T10:00:00+02:00 2024-04-03T10:00:00+02:00"},
    {"2024-01-01T23:00 2024-01-02T13:00 2024-01-02T14:10 2024-01-03T01:00 2024-01-04T22:00", "step=1d duplicates=sum",
     "2024-01-05T00:00:00 2024-01-06T00:00:00"},
    {"2024-01-03 2024-01-30 2024-02-17 2024-03-02 2024-04-29", "step=1month duplicates=last", "2024-05-01 2024-06-01"},
    {"-10 -5 0 5 10 20", "", "25 30"},
    {"1 3 4 6 9 11 13 14", "", "15 16"},
    {"3 1000 1007 5000 90000 90001? 95555?", "step=rows", "90001 95555"},
};

START_TEST(the_forecast_carries_on_the_calendar)
{
    write_times(calendars[_i].times);
    MUST(forecast(tft_arena_format(&scratch, "horizon=2 validation=0 %s", calendars[_i].settings)));
    ck_assert_str_eq(forecast_times("result/forecast.csv"), calendars[_i].expected);
    MUST(run_pipeline("predict.yaml", "data=t.csv", NULL));
    ck_assert_str_eq(read_file("prediction/forecast.csv"), read_file("result/forecast.csv"));
}
END_TEST

/* Half hours from Monday 1 January 2024, up to the last but one of the last day. */
static const struct {
    int days;
    int open_days;            /* from Monday on */
    int opens, closes, lunch; /* in half hours */
    const char *expected;
    const char *season;
} sessions[] = {
    {5, 5, 19, 32, 0, "2024-01-05T15:30:00 2024-01-08T09:30:00", "\"season\": 13"},
    {26, 5, 18, 30, 23, "2024-01-26T14:30:00 2024-01-29T09:00:00", "\"season\": 11"},
    {27, 6, 16, 40, 0, "2024-01-27T19:30:00 2024-01-29T08:00:00", "\"season\": 24"},
    {12, 7, 16, 40, 0, "2024-01-12T19:30:00 2024-01-13T08:00:00", "\"season\": 24"},
    {12, 5, 0, 48, 0, "2024-01-12T23:30:00 2024-01-15T00:00:00", "\"season\": 48"},
};

START_TEST(nights_and_weekends_are_skipped)
{
    tft_text text = {0};
    tft_text_format(&text, "t,y\n");
    for (int i = 0; i < 48 * (sessions[_i].days - 1) + sessions[_i].closes - 1; i++) {
        bool is_lunch = sessions[_i].lunch && i % 48 == sessions[_i].lunch;
        if (i / 48 % 7 >= sessions[_i].open_days || i % 48 < sessions[_i].opens || i % 48 >= sessions[_i].closes ||
            is_lunch)
            continue;
        int64_t time = tft_time_of_date(2024, 1, 1) + i * TFT_HOUR / 2;
        tft_text_format(&text, "%s,%g\n", tft_time_format(time, TFT_TIME_LOCAL).text, next_random());
    }
    write_file("t.csv", text.data);
    tft_text_clear(&text);
    MUST(forecast("horizon=2 holdout=2"));
    ck_assert_str_eq(forecast_times("result/forecast.csv"), sessions[_i].expected);
    must_hold("result/metrics.json", sessions[_i].season);
    ck_assert_ptr_null(strstr(read_file("result/metrics.json"), "missing values"));
    /* One row can show none of that. */
    write_file("night.csv", tft_arena_format(&scratch, "t,y\n%.19s,1\n", sessions[_i].expected));
    MUST(run_pipeline("predict.yaml", "data=night.csv", NULL));
    ck_assert_int_eq(strncmp(forecast_times("prediction/forecast.csv"), sessions[_i].expected + 20, 19), 0);
}
END_TEST

START_TEST(the_model_remembers_step_zone_and_date_order)
{
    write_times("29/10/2024T23:00 30/10/2024T00:00 30/10/2024T01:00 30/10/2024T02:00 30/10/2024T03:00");
    MUST(forecast("horizon=2 " AMSTERDAM));
    write_times("02/11/2024T04:59:58");
    MUST(run_pipeline("predict.yaml", "data=t.csv", NULL));
    ck_assert_str_eq(forecast_times("prediction/forecast.csv"), "2024-11-02T06:00:00+01:00 2024-11-02T07:00:00+01:00");
}
END_TEST

#define BEFORE_THE_CHANGE \
    "t,y,x\n2024-10-26T23:00,1,1\n2024-10-27T00:00,3,2\n2024-10-27T01:00,2,3\n2024-10-27T02:00,4,4\n"

START_TEST(a_future_table_may_start_in_a_repeated_hour)
{
    write_file("t.csv", BEFORE_THE_CHANGE "2024-10-27T02:00,,9\n2024-10-27T03:00,,1\n");
    MUST(forecast("horizon=2 lookback=2 validation=0 known=x " AMSTERDAM));
    ck_assert_str_eq(forecast_times("result/forecast.csv"), "2024-10-27T02:00:00+01:00 2024-10-27T03:00:00+01:00");
    write_file("t.csv", BEFORE_THE_CHANGE);
    static const char *const overlaps[] = {"", "2024-10-27T02:00,4\n", "2024-10-27T01:00,3\n2024-10-27T02:00,4\n"};
    for (int i = 0; i < TFT_COUNT(overlaps); i++) {
        write_file("plan.csv",
                   tft_arena_format(&scratch, "t,x\n%s2024-10-27T02:00,9\n2024-10-27T03:00,1\n", overlaps[i]));
        MUST(run_pipeline("predict.yaml", "data=t.csv future=plan.csv", NULL));
        ck_assert_str_eq(read_file("prediction/forecast.csv"), read_file("result/forecast.csv"));
    }
}
END_TEST

static char *days_of(int first_year, int count)
{
    char *times = "";
    for (int day = 1; day <= count; day++) {
        times = tft_arena_format(&scratch, "%s%s ", times,
                                 tft_time_format(tft_time_of_date(first_year, 1, day), TFT_TIME_DATE).text);
    }
    return times;
}

static const struct {
    const char *old;
    const char *replacement;
    const char *expected;
} typos[] = {
    {"2023-05-05", "2203-05-05", "t.csv:491: the series jumps from 2024-03-10 on line 801 to 2203-05-05 on line 491"},
    {"2023-05-05", "2032-05-05", "t.csv:491: the series jumps from 2024-03-10 on line 801 to 2032-05-05 on line 491"},
    {"2024-03-05", "2025-03-05", "to 2025-03-05 on line 796, far from all other rows; is the year mistyped?"},
    {"2023-05-05", "1023-05-05", "t.csv:491: the series jumps from 1023-05-05 on line 491 to 2022-01-01 on line 2"},
};

START_TEST(a_mistyped_year_is_named)
{
    write_times(replaced(days_of(2022, 800), typos[_i].old, typos[_i].replacement));
    must_refuse(forecast("horizon=2"), typos[_i].expected);
}
END_TEST

START_TEST(a_new_series_with_a_mistyped_year_is_named)
{
    write_file("t.csv", "s,t,y\na,2024-01-01,1\na,2024-01-02,2\nb,2042-01-04,1\na,2024-01-03,1\na,2024-01-04,3\n");
    must_refuse(forecast("series=s horizon=1"), "t.csv:4: series \"b\" has a row at 2042-01-04");
}
END_TEST

START_TEST(one_saturday_does_not_open_the_weekends)
{
    const char *times = "";
    for (int day = 0; day < 7 * 45; day++) {
        tft_time_text date = tft_time_format(tft_time_of_date(2024, 1, 1 + day), TFT_TIME_DATE);
        if (day % 7 < 5 || day == 12) times = tft_arena_format(&scratch, "%s%s ", times, date.text);
    }
    write_times(times);
    MUST(forecast("horizon=2"));
    ck_assert_str_eq(forecast_times("result/forecast.csv"), "2024-11-11 2024-11-12");
    must_hold("result/metrics.json", "t.csv:12: the series has a row at 2024-01-13");
}
END_TEST

START_TEST(a_series_may_pause_for_a_year)
{
    write_times(tft_arena_format(&scratch, "%s%s", days_of(2020, 731), days_of(2023, 20)));
    MUST(forecast("horizon=2"));
    must_hold("result/metrics.json", "the longest gap is from 2021-12-31 to 2023-01-01");
}
END_TEST

static const struct {
    const char *times;
    const char *settings;
    const char *expected;
} wrong[] = {
    {"2024-10-27T00:00 2024-10-27T01:00 2024-10-27T02:00 2024-10-27T02:00 2024-10-27T03:00", "",
     "t.csv:5: the series has the time 2024-10-27T02:00:00 twice, here and on line 4; if the clocks went back then"},
    {"2024-10-27T01:00 2024-10-27T02:00 2024-10-27T02:00 2024-10-27T02:00 2024-10-27T03:00", AMSTERDAM, "twice"},
    {"2024-01-01T00:00 2024-01-01T00:20 2024-01-01T01:00", "step=1h",
     "t.csv:3: the series has the time 2024-01-01T00:20:00 here and 2024-01-01T00:00:00 on line 2, which fall in one "
     "step of 1 hour; duplicates="},
    {"0 101 133 420 457 1000 1013 1999", "", "the times keep to no step"},
    {"2024-01-04 2024-01-05 2024-01-06 2024-01-08 2024-01-09", "step=workday",
     "t.csv:4: the series has a row at 2024-01-06"},
    {"2024-01-04 2024-01-05 2024-01-06", "step=fortnight", "step is \"fortnight\", but must be rows, workday, or a"},
    {"2024-01-04 2024-01-05 2024-01-06", "step=1h", "but the times are whole days"},
    {"1 2 3", "step=1h", "but the times are integers"},
    {"1 2 3", "as_of=2024-01-01", "as_of is \"2024-01-01\", but the table's times are integers"},
    {"2024-01-04 2024-01-05 2024-01-06", "as_of=2024-02-30", "as_of is \"2024-02-30\", but must be now, today"},
    {"2024-01-04 2024-01-05 2024-01-06", "as_of=2023-01-01", "holds no number up to as_of"},
};

START_TEST(wrong_times_are_refused)
{
    write_times(wrong[_i].times);
    must_refuse(forecast(tft_arena_format(&scratch, "horizon=1 %s", wrong[_i].settings)), wrong[_i].expected);
}
END_TEST

/* The rule is for the target. The input x is averaged, unless a whole row is chosen. */
static const struct {
    const char *rule;
    const char *row;
} rules[] = {{"first", "3,4,1"}, {"last", "3,7,2"}, {"mean", "3,4,3"},
             {"sum", "3,12,3"},  {"min", "3,1,3"},  {"max", "3,7,3"}};

START_TEST(repeated_times_combine_as_the_user_chooses)
{
    const char *table = "t,y,x\n0,5,1\n1,2,4\nROW\n2,8,3\n4,1,1\n5,3,2\n";
    write_file("t.csv", replaced(table, "ROW", rules[_i].row));
    MUST(forecast("horizon=1 lookback=4 validation=0 observed=x out=clean"));
    write_file("t.csv", replaced(replaced(table, "ROW", "3,4,1\n3,1,6\n3,,"), "5,3,2\n", "5,3,2\n3,7,2\n"));
    MUST(forecast(
        tft_arena_format(&scratch, "horizon=1 lookback=4 validation=0 observed=x duplicates=%s", rules[_i].rule)));
    ck_assert_str_eq(read_file("result/forecast.csv"), read_file("clean/forecast.csv"));
    must_hold("result/metrics.json", "3 rows share a step");
}
END_TEST

START_TEST(a_date_and_a_time_of_day_are_joined)
{
    const char *settings = "data=t.csv target=y horizon=1 steps=1 hidden=4 heads=1 time=#1";
    write_file("t.csv", ",clock,y\n2024-01-01,22:00,1\n2024-01-01,23:00,3\n2024-01-02,00:00,2\n");
    must_refuse(run_pipeline("forecast.yaml", settings, NULL), "time=Date,Time adds a column");
    MUST(run_pipeline("forecast.yaml", tft_arena_format(&scratch, "%s,clock", settings), NULL));
    MUST(run_pipeline("predict.yaml", "data=t.csv", NULL));
    must_hold("prediction/forecast.csv", "origin,time,q0.1,q0.5,q0.9\ny,2024-01-02T00:00:00,2024-01-02T01:00:00,");
}
END_TEST

START_TEST(a_day_with_no_row_may_be_a_zero)
{
    write_file("t.csv", "s,t,y\na,0,1\na,1,0\na,2,3\na,3,0\na,4,0\nb,1,2\nb,2,2\nb,3,0\nb,4,5\n");
    MUST(forecast("series=s horizon=1 out=clean"));
    write_file("t.csv", "s,t,y\na,0,1\na,2,3\nb,1,2\nb,2,2\nb,4,5\n");
    MUST(forecast("series=s horizon=1 gaps=zero step=1"));
    ck_assert_str_eq(read_file("result/forecast.csv"), read_file("clean/forecast.csv"));
}
END_TEST

START_TEST(a_late_feed_is_never_silent)
{
    write_times(days_of(2024, 20));
    MUST(forecast("horizon=2"));
    MUST(run_pipeline("predict.yaml", "data=t.csv as_of=2024-01-20T18:00 stale=error", NULL));
    MUST(run_pipeline("predict.yaml", "data=t.csv as_of=2024-01-21", NULL));
    must_hold("prediction/metrics.json", "stale, since as_of is 2024-01-21, and forecast from where it ends");
    must_refuse(run_pipeline("predict.yaml", "data=t.csv as_of=yesterday stale=error", NULL),
                "the series (last target at 2024-01-20)");
    must_refuse(run_pipeline("predict.yaml", "data=t.csv as_of=now stale=skip", NULL), "no series is left");
    MUST(run_pipeline("predict.yaml", "data=t.csv as_of=2024-01-10", NULL));
    ck_assert_str_eq(forecast_times("prediction/forecast.csv"), "2024-01-11 2024-01-12");
    must_hold("prediction/metrics.json", "10 target values come after as_of");
    write_times(days_of(2024, 10));
    MUST(run_pipeline("predict.yaml", "data=t.csv", NULL));
    must_hold("prediction/metrics.json", "this is a forecast of the past");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_forecast_carries_on_the_calendar, 0, TFT_COUNT(calendars));
    tcase_add_loop_test(tests, nights_and_weekends_are_skipped, 0, TFT_COUNT(sessions));
    tcase_add_test(tests, the_model_remembers_step_zone_and_date_order);
    tcase_add_test(tests, a_future_table_may_start_in_a_repeated_hour);
    tcase_add_loop_test(tests, a_mistyped_year_is_named, 0, TFT_COUNT(typos));
    tcase_add_test(tests, a_new_series_with_a_mistyped_year_is_named);
    tcase_add_test(tests, one_saturday_does_not_open_the_weekends);
    tcase_add_test(tests, a_series_may_pause_for_a_year);
    tcase_add_loop_test(tests, wrong_times_are_refused, 0, TFT_COUNT(wrong));
    tcase_add_loop_test(tests, repeated_times_combine_as_the_user_chooses, 0, TFT_COUNT(rules));
    tcase_add_test(tests, a_date_and_a_time_of_day_are_joined);
    tcase_add_test(tests, a_day_with_no_row_may_be_a_zero);
    tcase_add_test(tests, a_late_feed_is_never_silent);
}
