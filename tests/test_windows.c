/* What a model is given, value by value, against arithmetic done here. */
#include <jansson.h>
#include <tftrun/contracts/source.h>
#include <tftrun/contracts/time.h>

#include "result_files.h"

enum { LOOKBACK = 4, HORIZON = 2, BATCH = 96 };

/* Each input of one batch, or NULL. */
typedef struct batch {
    float *observed, *known_past, *known_future, *statics, *valid, *weight, *target;
    const tft_source *source;
    const tft_run *run;
} batch;

static tft_source *make_source(const char *roles, const char *settings, tft_run **out_run)
{
    write_file("g.yaml",
               tft_arena_format(&scratch,
                                "{version: 1, outputs: {source: windows}, nodes: {series: {op: time_series, in: {op: "
                                "read_table, path: t.csv}, time: t, %s}, windows: {op: windows, in: series, "
                                "lookback: %d, horizon: %d, %s}}}",
                                roles, LOOKBACK, HORIZON, settings));
    MUST(run_pipeline("g.yaml", "", out_run));
    return tft_run_output(*out_run, "source", TFT_KIND_SOURCE);
}

static float *read_input(tft_plan *plan, const tft_binding *inputs, int count, const char *name)
{
    for (int i = 0; i < count; i++) {
        if (strcmp(inputs[i].name, name) != 0 || !inputs[i].value) continue;
        float *values = tft_arena_array(&scratch, tft_tensor_count(tft_value_tensor(inputs[i].value)), sizeof(float));
        MUST(tft_plan_read(plan, inputs[i].value, values));
        return values;
    }
    return NULL;
}

static batch cut(const char *roles, const char *settings, tft_split split)
{
    tft_run *run = NULL;
    tft_device *device = NULL;
    tft_builder *builder = NULL;
    tft_plan *plan = NULL;
    tft_source *source = make_source(roles, settings, &run);
    MUST(tft_runtime_device(tft_run_runtime(run), &device));
    MUST(tft_builder_create(device, &(tft_builder_options){sizeof(tft_builder_options), .batch = BATCH}, &builder));
    tft_binding inputs[TFT_SOURCE_MAX_VALUES];
    int count = source->emit(source, builder, device, split, inputs);
    for (int i = 0; i < count; i++)
        inputs[i].value = inputs[i].value ? tft_builder_keep(builder, inputs[i].value) : NULL;
    tft_value *clock = tft_builder_clock(builder);
    MUST(tft_plan_create(builder, &(tft_plan_options){sizeof(tft_plan_options)}, &plan));
    MUST(tft_plan_write(plan, clock, (int64_t[TFT_CLOCK_SIZE]){[TFT_CLOCK_GLOBAL_BATCH] = BATCH}));
    MUST(tft_plan_run(plan));
#define READ(name) read_input(plan, inputs, count, name)
    batch made = {READ("observed"),
                  READ("known_past"),
                  READ("known_future"),
                  READ("static"),
                  READ("valid"),
                  READ("weight"),
                  READ("target"),
                  source,
                  run};
    tft_plan_destroy(plan);
    tft_builder_destroy(builder);
    return made;
}

static void write_table(tft_text *text)
{
    write_file("t.csv", text->data);
    tft_text_clear(text);
}

/* An item of a list in what the model remembers. */
static double fitted(const tft_source *source, const char *key, int index)
{
    json_t *root = json_loads(source->fitted_json, 0, NULL);
    const json_t *item = json_array_get(json_object_get(root, key), (size_t)index);
    ck_assert(json_is_number(item));
    double value = json_number_value(item);
    json_decref(root);
    return value;
}

/* Hours from a Monday's midnight. The third series lies half an hour off the others. */
static const double first_hours[] = {0, 37, 5.5};
enum { HOURS = 200, VALIDATED = 30, ORIGINS = VALIDATED - HORIZON + 1 };

static void write_hours(void)
{
    tft_text text = {0};
    tft_text_format(&text, "s,t,y\n");
    for (int i = 0; i < TFT_COUNT(first_hours) * HOURS; i++) {
        int64_t time =
            tft_time_of_date(2024, 1, 29) + (int64_t)((first_hours[i % 3] + (int)(i / 3)) * (double)TFT_HOUR);
        tft_text_format(&text, "%d,%s,%g\n", i % 3, tft_time_format(time, TFT_TIME_LOCAL).text, next_random());
    }
    write_table(&text);
}

/* Without the month the inputs repeat each week, and their table is read round and round. */
START_TEST(each_row_has_its_own_calendar)
{
    write_hours();
    batch made = cut("series: s, target: y",
                     _i ? "validation: 30, cycles: 7, calendar: [hour, weekday, month, position]"
                        : "validation: 30, cycles: 7, calendar: [hour, weekday, position]",
                     TFT_SPLIT_VALIDATION);
    ck_assert_int_eq(made.source->validation_count, 3 * (intmax_t)ORIGINS);
    int64_t width = 6 + _i;
    for (int64_t window = 0; window < made.source->validation_count; window++) {
        for (int step = -LOOKBACK; step < HORIZON; step++) {
            const float *known = step < 0 ? made.known_past + (window * LOOKBACK + LOOKBACK + step) * width
                                          : made.known_future + (window * HORIZON + step) * width;
            double hour = first_hours[window / ORIGINS] + (double)(HOURS - VALIDATED + window % ORIGINS + step);
            int64_t since_1970 = tft_time_of_date(2024, 1, 29) / TFT_HOUR + (int64_t)hour;
            ck_assert_double_eq_tol(known[0], sin(2 * M_PI * hour / 24), 1e-5);
            ck_assert_double_eq_tol(known[1], cos(2 * M_PI * hour / 24), 1e-5);
            ck_assert_double_eq(known[2], (int)hour / 24 % 7);
            if (_i) ck_assert_double_eq(known[3], 1);
            ck_assert_double_eq_tol(known[3 + _i], sin(2 * M_PI * (double)(since_1970 % 7) / 7), 1e-5);
            ck_assert_double_eq_tol(known[5 + _i], (double)step / LOOKBACK, 1e-6);
        }
    }
}
END_TEST

/* Training sees rows 0 to 7, where y and x have mean 10 and deviation 2. Validation's first origin is row 8. */
static const char gappy[] = "t,y,x,w\n0,8,12,1\n1,12,8,1\n2,8,12,1\n3,12,8,1\n4,8,12,3\n5,12,8,3\n6,8,12,3\n7,12,8,3\n"
                            "8,14,16,4\n9,,,\n11,6,,1\n12,10,2,8\n13,11,3,2\n";

static const struct {
    const char *fill;
    float y[LOOKBACK], x[LOOKBACK];
} fills[] = {
    {"previous", {2, 2, 2, -2}, {3, 3, 3, 3}},
    {"mean", {2, 0, 0, -2}, {3, 0, 0, 0}},
    {"4", {2, -3, -3, -2}, {3, -3, -3, -3}},
};

START_TEST(a_missing_input_is_filled_and_a_missing_target_is_masked)
{
    write_file("t.csv", gappy);
    batch made = cut("target: y, observed: x, sample_weight: w",
                     tft_arena_format(&scratch, "validation: 6, scaling: series, fill: %s", fills[_i].fill),
                     TFT_SPLIT_VALIDATION);
    ck_assert(made.observed && made.target && made.weight);
    const float *from_row_8 = made.observed + (ptrdiff_t)4 * LOOKBACK * 2;
    for (ptrdiff_t step = 0; step < LOOKBACK; step++) {
        ck_assert_double_eq_tol(from_row_8[2 * step], fills[_i].y[step], 1e-5);
        ck_assert_double_eq_tol(from_row_8[2 * step + 1], fills[_i].x[step], 1e-5);
    }
    const float targets[] = {2, NAN, NAN, NAN, NAN, -2, -2, 0, 0, 0.5F, NAN};
    const float weights[] = {2, 0, 0, 0, 0, 0.5F, 0.5F, 4, 4, 1, 0};
    for (int i = 0; i < TFT_COUNT(targets); i++) {
        ck_assert(isnan(targets[i]) ? isnan(made.target[i]) : fabsf(made.target[i] - targets[i]) < 1e-5F);
        ck_assert_double_eq_tol(made.weight[i], weights[i], 1e-6);
    }
    ck_assert(has_notice(made.run, "missing values: y 2, x 3."));
}
END_TEST

/* y is the row's number times 3, plus 1e9, which single precision cannot tell from its neighbours. */
START_TEST(a_window_is_scaled_by_its_own_past)
{
    tft_text text = {0};
    tft_text_format(&text, "t,y\n");
    for (int t = 0; t < 22; t++) tft_text_format(&text, "%d,%d\n", t, 1000000000 + 3 * t);
    write_table(&text);
    batch made =
        cut(_i ? "target: y, exact_cells: 0" : "target: y", "validation: 2, scale_input: true", TFT_SPLIT_VALIDATION);
    /* In steps of 3: each window's deviation is that of the series' usual one, and the floor adds 1%. */
    double deviation = sqrt(1.25 * 1.01);
    for (int step = 0; step < LOOKBACK; step++)
        ck_assert_double_eq_tol(made.observed[step], (step - 1.5) / deviation, 1e-5);
    ck_assert_double_eq_tol(made.target[1], 3.5 / deviation, 1e-5);
    ck_assert_double_eq_tol(made.statics[0], log(deviation / sqrt((20 * 20 - 1) / 12.0)) / 4, 1e-5);
    ck_assert_double_eq_tol(made.statics[1], log(1 + 1e9 / (3 * deviation)) / 2, 1e-4);
}
END_TEST

/* y is the row's number, and its mean and deviation are known, so a sample shows where it was cut. */
START_TEST(short_windows_are_padded_and_levels_are_hidden_now_and_then)
{
    tft_text text = {0};
    tft_text_format(&text, "t,y,a,b,c,d\n");
    for (int t = 0; t < 8; t++) tft_text_format(&text, "%d,%d,x,x,x,x\n", t, t);
    write_table(&text);
    batch made = cut("target: y, static: [a, b, c, d], categorical: '?'",
                     "validation: 0, scaling: global, min_lookback: 1", TFT_SPLIT_TRAINING);
    int origins = 0;
    int hidden = 0;
    for (ptrdiff_t sample = 0; sample < BATCH; sample++) {
        int origin = (int)lround(made.target[sample * HORIZON] * sqrt(5.25) + 3.5);
        origins |= 1 << origin;
        for (int step = 0, row = origin - LOOKBACK; step < LOOKBACK; step++, row++) {
            ck_assert_double_eq(made.valid[sample * LOOKBACK + step], row >= 0);
            ck_assert_double_eq_tol(made.observed[sample * LOOKBACK + step], row < 0 ? 0 : (row - 3.5) / sqrt(5.25),
                                    1e-5);
        }
        for (int i = 0; i < 4; i++) hidden += made.statics[4 * sample + i] == 0;
    }
    ck_assert_int_eq(origins, 0x7E);
    ck_assert(hidden >= 2 && hidden <= 20);
}
END_TEST

static const struct {
    const char *fill;
    int first, end; /* the rows with no target */
    const char *expected;
} holes[] = {
    {"skip", 20, 21, "training leaves out 6 of 35 windows, in which a value is missing"},
    {"previous", 20, 30, "training leaves out 11 of 35 windows, in which the past or the future has no target"},
};

START_TEST(training_avoids_gaps)
{
    tft_text text = {0};
    tft_text_format(&text, "t,y\n");
    for (int t = 0; t < 40; t++)
        tft_text_format(&text, t >= holes[_i].first && t < holes[_i].end ? "%d,\n" : "%d,%d\n", t, t);
    write_table(&text);
    batch made =
        cut("target: y", tft_arena_format(&scratch, "validation: 0, fill: %s", holes[_i].fill), TFT_SPLIT_TRAINING);
    ck_assert(has_notice(made.run, holes[_i].expected));
    for (ptrdiff_t sample = 0; sample < BATCH; sample++) {
        ck_assert(!isnan(made.target[sample * HORIZON]) && (_i || !isnan(made.target[sample * HORIZON + 1])));
        ck_assert_double_lt(made.observed[sample * LOOKBACK], -0.2);
    }
}
END_TEST

/* The last two rows are for validation, and have no say. */
START_TEST(robust_and_logarithmic_scalers_are_right)
{
    tft_run *run = NULL;
    write_file("t.csv", "t,y\n0,0\n1,1\n2,3\n3,7\n4,15\n5,31\n6,63\n7,127\n8,1048575\n9,5\n10,-5\n");
    const tft_source *source = make_source("target: y", "validation: 2, scaling: robust", &run);
    ck_assert_double_eq_tol(fitted(source, "scalers", 0), 15, 1e-9);
    ck_assert_double_eq_tol(fitted(source, "scalers", 1), (63 - 3) / 1.349, 1e-9);
    source = make_source("target: y", "validation: 2, scaling: [series, log]", &run);
    ck_assert_double_eq(fitted(source, "log_shifts", 0), 1);
    ck_assert_double_eq_tol(fitted(source, "scalers", 0), M_LN2 * (28 + 20) / 9, 1e-9);
    ck_assert(has_notice(run, "under scaling=log, the model sees values below 0 as 0"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_row_has_its_own_calendar, 0, 2);
    tcase_add_loop_test(tests, a_missing_input_is_filled_and_a_missing_target_is_masked, 0, TFT_COUNT(fills));
    tcase_add_loop_test(tests, a_window_is_scaled_by_its_own_past, 0, 2);
    tcase_add_test(tests, short_windows_are_padded_and_levels_are_hidden_now_and_then);
    if (!tests_cpu()) return;
    tcase_add_loop_test(tests, training_avoids_gaps, 0, TFT_COUNT(holes));
    tcase_add_test(tests, robust_and_logarithmic_scalers_are_right);
}
