/* The set greenhouse, and rolling features as inputs of a forecast. */
#include <tftrun/contracts/time.h>

#include "result_files.h"

#define EXAMPLE "data=data.csv time=t set=greenhouse temperature=T humidity=RH par=PAR actuators=a,b "
#define EXAMPLE_HEADER "t,T,RH,PAR,CO2,pipe,a,b\n"

typedef struct expectation {
    const char *name;
    double value;
} expectation;

static void must_give(const char *assignments, const expectation *expected)
{
    MUST(run_pipeline("features.yaml", assignments, NULL));
    sheet found = read_sheet("features.csv");
    for (; expected->name; expected++) {
        double value = number_at(found, 0, expected->name);
        ck_assert_msg(isnan(expected->value) ? isnan(value) : fabs(value - expected->value) <= 5e-7,
                      "%s is %.9g, and not %.9g", expected->name, value, expected->value);
    }
}

#define EXPECT(...) ((const expectation[]){__VA_ARGS__, {0}})

static void write_example(void)
{
    write_file("data.csv",
               EXAMPLE_HEADER "2024-05-01 00:00,16,80,0,800,46,0,0\n2024-05-01 00:05,20,70,200,700,40,0,10\n"
                              "2024-05-01 00:10,25,60,400,600,25,20,30\n2024-05-01 00:40,32,45,600,400,20,60,30\n");
    write_file("eras.csv", "era_id,start_time,end_time\n1,2024-05-01 00:00,2024-05-01 00:45\n");
}

START_TEST(the_worked_example_matches)
{
    /* Without an end, the last row holds for the median step, which is 300 s here too. */
    const char *const segments[] = {"eras=eras.csv", "window=45min", ""};
    write_example();
    must_give(tft_arena_format(&scratch, EXAMPLE "%s", segments[_i]),
              EXPECT({"vpd_mean", 1.236845}, {"dew_point_mean", 15.546956}, {"abs_humidity_mean", 13.001260},
                     {"light_integral", 0.6}, {"dli", 28.8}, {"growing_degree_days", 0.28125},
                     {"heating_degree_hours", 0.166667}, {"cooling_degree_hours", 0.916667},
                     {"pipe_degree_hours", 4.166667}, {"light_per_heat", 0.144}, {"light_co2_efficiency", 0.48},
                     {"light_co2_corr", -0.982708}, {"temp_humidity_corr", -0.999280},
                     {"temp_humidity_slope", -2.162872}, {"a__b__sync", 0.785674}, {"a__b__co_move", 0.333333},
                     {"T__rolling_15min__mean", 21.583333}, {"T__rolling_15min__max_std", 3.681787},
                     {"T__rolling_15min__max_range", 9}, {"T__rolling_5min__max_range", 0},
                     {"T__quantile__q_0.1", 17.2}, {"T__quantile__q_0.9", 29.9},
                     {"T__autocorrelation__lag_1", 0.309982}));
}

START_TEST(each_threshold_is_a_setting)
{
    write_example();
    must_give(EXAMPLE "window=1h max_gap=1200 growing_base=20 growing_cap=28 heating_base=21 cooling_base=30 "
                      "least_move=15 rolling=10min columns=T",
              EXPECT({"light_integral", 1.26}, {"growing_degree_days", (5 + 8) * 1200 / 86400.0},
                     {"heating_degree_hours", (5 + 1) * 300 / 3600.0}, {"cooling_degree_hours", 2 * 1200 / 3600.0},
                     {"a__b__co_move", 0.5}, {"T__rolling_10min__max_range", 5}));
}

/* The times are seconds, and the rows hold for 100, 200, 300 and 400 of them. */
START_TEST(a_feature_uses_the_rows_that_have_all_its_inputs)
{
    write_file("data.csv", EXAMPLE_HEADER
               "0,25,60,,500,35,0,0\n100,,10,100,,90,,50\n300,25,0,200,400,,5,0\n600,25,,300,600,34,9,2\n");
    must_give(EXAMPLE "window=1000",
              EXPECT({"vpd_mean", (1.267111 + 3.167778) / 2}, {"dew_point_mean", 16.695622},
                     {"abs_humidity_mean", 13.813062 / 2}, {"light_integral", 0.2}, {"dli", 0.2 * 86400 / 900},
                     {"cooling_degree_hours", 800 / 3600.0}, {"pipe_degree_hours", 4600 / 3600.0},
                     {"light_per_heat", 0.12}, {"light_co2_efficiency", 0.5}, {"light_co2_corr", 1},
                     {"temp_humidity_corr", NAN}, {"temp_humidity_slope", NAN}, {"a__b__co_move", 0.5},
                     {"PAR__rolling_5min__mean", (100 + 150 + 300) / 3.0}));
    must_give(EXAMPLE "window=100", EXPECT({"humidity_deficit_mean", 9.208708}, {"light_integral", NAN},
                                           {"a__b__co_move", NAN}, {"PAR__rolling_1h__max_std", NAN}));
}

START_TEST(a_constant_that_binary_cannot_hold_has_no_correlation)
{
    write_file("data.csv", EXAMPLE_HEADER "0,0.1,1,1,0,0,0.1,1\n1,0.1,2,2,0,0,0.1,2\n2,0.1,4,3,0,0,0.1,7\n");
    must_give(EXAMPLE, EXPECT({"temp_humidity_slope", NAN}, {"a__b__sync", NAN}, {"light_co2_efficiency", NAN},
                              {"light_per_heat", NAN}));
}

START_TEST(roles_fall_to_the_usual_columns_or_are_left_out)
{
    MUST(run_pipeline("features.yaml", "set=greenhouse", NULL));
    sheet found = read_sheet("features.csv");
    ck_assert_int_eq(found.columns, 1 + 7 * 29 + 15 + 2);
    ck_assert_double_lt(number_at(found, 0, "vent_pos_1_percent__curtain_1_percent__sync"), 0);
    write_example();
    tft_run *run = NULL;
    MUST(run_pipeline("features.yaml", "data=data.csv time=t set=greenhouse columns=a par=PAR co2=", &run));
    ck_assert_int_eq(read_sheet("features.csv").columns, 29 + 2);
    ck_assert(has_notice(run, "no column is given as temperature, humidity, so"));
    must_refuse(run_pipeline("features.yaml", EXAMPLE "co2=CO3", NULL), "co2: data.csv:1: unknown column \"CO3\"");
    must_refuse(run_pipeline("features.yaml", EXAMPLE "growing_cap=5", NULL), "above growing_base");
    must_refuse(run_pipeline("features.yaml", EXAMPLE "rolling=1h,60min", NULL), "one width twice");
}

enum { SERIES = 2, ROWS = 400, WIDTH_MINUTES = 37 };

static int minutes[ROWS];
static double values[SERIES][ROWS];

/* The series are interleaved, and the newest row comes first. */
static void write_readings(void)
{
    tft_text text = {0};
    tft_text_format(&text, "id,t,y\n");
    for (int i = SERIES * ROWS - 1; i >= 0; i--) {
        int64_t time = tft_time_of_date(2024, 1, 1) + minutes[i / SERIES] * TFT_HOUR / 60;
        tft_text_format(&text, "s%d,%s,%.17g\n", i % SERIES, tft_time_format(time, TFT_TIME_LOCAL).text,
                        values[i % SERIES][i / SERIES]);
    }
    write_file("data.csv", kept_text(&text));
}

static void must_summarise(sheet found, int id, int row)
{
    double count = 0, sum = 0, squares = 0, least = NAN, greatest = NAN;
    int first = row;
    while (first > 0 && minutes[first - 1] > minutes[row] - WIDTH_MINUTES) first--;
    for (int i = first; i <= row; i++) {
        count += !isnan(values[id][i]);
        sum += isnan(values[id][i]) ? 0 : values[id][i];
        least = fmin(least, values[id][i]);
        greatest = fmax(greatest, values[id][i]);
    }
    for (int i = first; i <= row; i++) squares += isnan(values[id][i]) ? 0 : pow(values[id][i] - sum / count, 2);
    const expectation *expected =
        EXPECT({"mean", sum / count}, {"std", sqrt(squares / count)}, {"min", least}, {"max", greatest});
    for (; expected->name; expected++) {
        const char *name = tft_arena_format(&scratch, "y__rolling_37min__%s", expected->name);
        double value = number_at(found, SERIES * ROWS - 1 - (row * SERIES + id), name);
        ck_assert_msg(count > 0 ? fabs(value - expected->value) <= 1e-12 * (1 + fabs(expected->value)) : isnan(value),
                      "row %d: %s is %.17g, and not %.17g", row, name, value, expected->value);
    }
}

START_TEST(each_row_gets_its_own_window_even_after_a_wild_value)
{
    for (int row = 0; row < ROWS; row++) {
        minutes[row] = row ? minutes[row - 1] + (row % 60 ? 1 + (int)(6 * fabsf(next_random())) : 200) : 0;
        for (int id = 0; id < SERIES; id++)
            values[id][row] = row % 120 && next_random() < 0.7F ? 20 + next_random() : NAN;
    }
    values[0][70] = -2147483648.0;
    write_readings();
    write_file("roll.yaml", "version: 1\nnodes:\n"
                            "  rolled: {op: rolling_features, in: {op: read_table, path: data.csv}, series: id, time: "
                            "t, columns: y, rolling: [5min, 37min]}\n"
                            "  saved: {op: write_table, in: rolled, path: rolled.csv}\n");
    MUST(run_pipeline("roll.yaml", "", NULL));
    sheet found = read_sheet("rolled.csv");
    ck_assert_int_eq(found.cells.count, (1 + SERIES * ROWS) * (3 + 2 * 4));
    for (int i = 0; i < SERIES * ROWS; i++) must_summarise(found, i % SERIES, i / SERIES);
}

#define TRAINING                                                                                                    \
    "data=data.csv series=id time=t target=y rolling=30min horizon=4 lookback=8 season=3 hidden=8 heads=2 batch=8 " \
    "steps=6 missing_values=-999 "
/* The time of row 300. */
#define AS_OF "as_of=2024-01-02T01:00 "

static const char *predicted(void)
{
    write_readings();
    MUST(run_pipeline("rolling_predict.yaml", "data=data.csv " AS_OF, NULL));
    return read_file("rolling_prediction/forecast.csv");
}

START_TEST(a_forecast_sees_the_windows_past_and_never_the_future)
{
    for (int row = 0; row < ROWS; row++) {
        minutes[row] = 5 * row;
        for (int id = 0; id < SERIES; id++) values[id][row] = 10 * id + row % 3 + (double)next_random();
    }
    values[1][291] = -999;
    write_readings();
    MUST(run_pipeline("rolling_forecast.yaml", TRAINING AS_OF, NULL));
    const char *trained = read_file("rolling_result/forecast.csv");
    ck_assert_ptr_nonnull(strstr(read_file("rolling_result/importance.csv"), "past,y__rolling_30min__std,"));
    ck_assert_str_eq(predicted(), trained);

    for (int row = 301; row < ROWS; row++) values[0][row] = values[1][row] = 1000;
    ck_assert_str_eq(predicted(), trained);
    MUST(run_pipeline("rolling_forecast.yaml", TRAINING AS_OF, NULL));
    ck_assert_str_eq(read_file("rolling_result/forecast.csv"), trained);

    /* The lookback starts at row 293, whose window starts at row 288. */
    values[0][287] += 5;
    ck_assert_str_eq(predicted(), trained);
    values[0][288] += 5;
    ck_assert_str_ne(predicted(), trained);
}

START_TEST(a_rolling_feature_is_never_a_target_or_known_ahead)
{
    write_file("data.csv", "t,y\n1,2\n");
    must_refuse(run_pipeline("rolling_forecast.yaml", "data=data.csv time=t target=y*", NULL),
                "would take the rolling feature");
    must_refuse(run_pipeline("rolling_forecast.yaml", "data=data.csv time=t target=y known=y__rolling_1h__max", NULL),
                "would take the rolling feature");
}

START_TEST(a_model_without_rolling_features_is_refused)
{
    const char *assignments = tft_arena_format(&scratch, "model=%s", fixture("model_format_1.safetensors"));
    must_refuse(run_pipeline("rolling_predict.yaml", assignments, NULL), "use predict.yaml");
}

START_TEST(the_rolling_graphs_run_with_no_data)
{
    MUST(run_pipeline("rolling_forecast.yaml", "steps=2 hidden=4 heads=1 batch=2 horizon=2 lookback=4", NULL));
    MUST(run_pipeline("rolling_predict.yaml", "", NULL));
    must_be_alike("rolling_result/forecast.csv", "rolling_prediction/forecast.csv", 0);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_worked_example_matches, 0, 3);
    tcase_add_test(tests, each_threshold_is_a_setting);
    tcase_add_test(tests, a_feature_uses_the_rows_that_have_all_its_inputs);
    tcase_add_test(tests, a_constant_that_binary_cannot_hold_has_no_correlation);
    tcase_add_test(tests, roles_fall_to_the_usual_columns_or_are_left_out);
    tcase_add_test(tests, each_row_gets_its_own_window_even_after_a_wild_value);
    tcase_add_test(tests, a_forecast_sees_the_windows_past_and_never_the_future);
    tcase_add_test(tests, a_rolling_feature_is_never_a_target_or_known_ahead);
    tcase_add_test(tests, a_model_without_rolling_features_is_refused);
    tcase_add_test(tests, the_rolling_graphs_run_with_no_data);
}
