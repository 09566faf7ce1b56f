/* The spectral surrogate: its contracts, its two targets, and the graphs that train it and price with it. */
#include "plain_paths.h"
#include "result_files.h"

#define HEADER "spot,strike,expiry,rate,dividend,volatility\n"
#define SMALL "hidden=8 batch=16 paths=64 "

enum { DIMENSIONS = 6 };

static const char *const columns[DIMENSIONS] = {"spot", "strike", "expiry", "rate", "dividend", "volatility"};

/* 1024 points, times 1024. */
static sheet sobol_points(const char *attributes)
{
    write_file(
        "points.yaml",
        tft_arena_format(&scratch,
                         "{version: 1, nodes: {out: {op: write_table, path: points.csv, in: {op: array_to_table, "
                         "in: {op: sobol_contracts, count: 1024, spot: &all [0, 1024], strike: *all, "
                         "expiry: *all, rate: *all, dividend: *all, volatility: *all %s}}}}}",
                         attributes));
    MUST(run_pipeline("points.yaml", "", NULL));
    return read_sheet("points.csv");
}

START_TEST(plain_sobol_points_are_those_of_scipy)
{
    static const char eighths[8][DIMENSIONS + 1] = {"000000", "444444", "622266", "266622",
                                                    "335731", "771375", "517557", "153113"};
    static const double thousandth[DIMENSIONS] = {225, 99, 531, 693, 287, 929};
    sheet points = sobol_points("");
    for (int k = 0; k < DIMENSIONS; k++) {
        for (int i = 0; i < 8; i++) ck_assert_double_eq(number_at(points, i, columns[k]), 128 * (eighths[i][k] - '0'));
        ck_assert_double_eq(number_at(points, 1000, columns[k]), thousandth[k]);
    }
}
END_TEST

START_TEST(scrambled_points_fall_one_in_each_interval)
{
    sheet other = sobol_points(", scramble: 8");
    sheet points = sobol_points(", scramble: 7");
    for (int k = 0; k < DIMENSIONS; k++) {
        ck_assert_double_ne(number_at(points, 0, columns[k]), number_at(other, 0, columns[k]));
        for (int count = 1; count <= 1024; count *= 2) {
            bool is_taken[1024] = {0};
            for (int i = 0; i < count; i++) is_taken[(int)(number_at(points, i, columns[k]) * count / 1024)] = true;
            ck_assert_ptr_null(memchr(is_taken, false, (size_t)count));
        }
    }
}
END_TEST

/* The sample of the number 2 x 5 + 3. */
static const int64_t clock_values[TFT_CLOCK_SIZE] = {SEED, 2, 3, 5};
static const contract thirteenth = {100, 110, 0.5, 0.03F, 0.02F, 0.35F, 13};

/* `args` has three entries. */
static const float *simulate(contract c, const char *op, int64_t paths, const tft_arg *args)
{
    const float values[DIMENSIONS] = {(float)c.spot, (float)c.strike,   (float)c.expiry,
                                      (float)c.rate, (float)c.dividend, (float)c.volatility};
    tft_device *device = NULL;
    tft_builder *builder = NULL;
    tft_plan *plan = NULL;
    MUST(tft_runtime_device(make_runtime(NULL, NULL), &device));
    MUST(tft_builder_create(device, &(tft_builder_options){sizeof(tft_builder_options), .batch = 1}, &builder));
    tft_value *contracts = tft_builder_constant(builder, TFT_TENSOR(TFT_F32, 1, DIMENSIONS), values);
    tft_value *result = tft_builder_keep(builder, TFT_APPLY(builder, op, TFT_IN("contracts", contracts),
                                                            TFT_INT("paths", paths), args[0], args[1], args[2]));
    MUST(tft_plan_create(builder, NULL, &plan));
    float *read = tft_arena_array(&scratch, tft_tensor_count(tft_value_tensor(result)), sizeof *read);
    MUST(tft_plan_write(plan, tft_builder_clock(builder), clock_values));
    MUST(tft_plan_run(plan));
    MUST(tft_plan_read(plan, result, read));
    tft_plan_destroy(plan);
    tft_builder_destroy(builder);
    return read;
}

START_TEST(a_payoff_row_is_the_mean_of_the_rows)
{
    enum { BINS = 8, ROWS = 301 };
    setting how = {"european", "log_euler", .paths = BINS * ROWS, .steps = _i ? 3 : 1};
    contract used = _i == 2 ? normalised(how, thirteenth) : thirteenth;
    const float *row =
        simulate(thirteenth, "payoff_row", how.paths,
                 (tft_arg[3]){TFT_INT("bins", BINS), TFT_INT("steps", how.steps), TFT_INT("normalise", _i == 2)});
    for (int bin = 0; bin < BINS; bin++) {
        double sum = 0;
        for (int i = 0; i < ROWS; i++) sum += sample_of(how, used, i * BINS + bin, -1);
        ck_assert_double_eq_tol(row[bin], sum / ROWS, 3e-5);
    }
}
END_TEST

START_TEST(the_characteristic_function_is_that_of_the_paths)
{
    enum { BINS = 40, PATHS = 1031 };
    setting how = {"european", "log_euler", .steps = 1};
    const float *parts = simulate(thirteenth, "payoff_characteristic", PATHS,
                                  (tft_arg[3]){TFT_INT("bins", BINS), TFT_FLOAT("spacing", 0.02)});
    for (int i = 0; i < 2 * BINS; i++) {
        double sum = 0;
        for (int path = 0; path < PATHS; path++)
            sum += (i < BINS ? cos : sin)((i % BINS + 1) * 0.02 * sample_of(how, thirteenth, path, -1));
        ck_assert_double_eq_tol(parts[i], sum / PATHS, 3e-5);
    }
}
END_TEST

/* The values are by quadrature, and the tolerances about four standard errors. */
START_TEST(the_characteristic_function_has_its_known_values)
{
    const float *parts = simulate((contract){100, 100, 1, 0.05, 0, 0.2}, "payoff_characteristic", 1 << 23,
                                  (tft_arg[3]){TFT_INT("bins", 4), TFT_FLOAT("spacing", 0.05)});
    ck_assert_double_eq_tol(parts[0], 0.883462, 5e-4);
    ck_assert_double_eq_tol(parts[4], 0.231807, 5e-4);
    ck_assert_double_eq_tol(parts[3], 0.551592, 1e-3);
    ck_assert_double_eq_tol(parts[7], 0.115959, 1e-3);
}
END_TEST

static void train(const char *assignments)
{
    MUST(run_pipeline("spectral_train.yaml", assignments, NULL));
}

static const char *const targets[] = {"target=transform", "target=characteristic", "norm=parts", "norm=whiten"};

/* The best line through the six inputs has an error of 2.9. */
START_TEST(a_short_training_learns_the_put)
{
    train(tft_arena_format(&scratch, "hidden=24 batch=32 paths=512 steps=1200 %s", targets[_i]));
    sheet prices = read_sheet("spectral/test.csv");
    double squares = 0;
    for (int row = 0; row < prices.rows; row++)
        squares += pow(number_at(prices, row, "put") - number_at(prices, row, "put_bs"), 2);
    ck_assert_int_eq(prices.rows, 1024);
    ck_assert_double_eq_tol(metric_in("spectral", "mean_put"), 12.014, 0.001);
    ck_assert_double_eq_tol(metric_in("spectral", "put_rmse"), sqrt(squares / 1024), 1e-6);
    ck_assert_double_lt(metric_in("spectral", "network_put_rmse"), 1);
}
END_TEST

START_TEST(the_default_training_is_within_a_tenth)
{
    train(targets[_i]);
    ck_assert_double_le(metric_in("spectral", "network_put_rmse"), 0.1);
}
END_TEST

START_TEST(a_saved_surrogate_gives_the_prices_of_its_training)
{
    train(SMALL "steps=30 norm=whiten test_contracts=1030");
    MUST(run_pipeline("spectral_price.yaml", "data=spectral/test.csv", NULL));
    sheet prices = read_sheet("spectral_prices.csv");
    ck_assert_int_eq(prices.rows, 1030);
    for (int row = 0; row < prices.rows; row++) {
        ck_assert_str_eq(text_at(prices, row, "put_"), text_at(prices, row, "put"));
        ck_assert_double_eq_tol(number_at(prices, row, "call_") - number_at(prices, row, "put_"),
                                number_at(prices, row, "call_bs") - number_at(prices, row, "put_bs"), 1e-10);
    }
}
END_TEST

static tft_error *try_pricing(const char *rows, tft_run **out_run)
{
    write_file("contracts.csv", tft_arena_format(&scratch, HEADER "%s", rows));
    return run_pipeline("spectral_price.yaml", "data=contracts.csv", out_run);
}

START_TEST(contracts_outside_the_bounds_are_flagged)
{
    tft_run *run = NULL;
    train(SMALL "steps=5 spot=90,110 dividend=0.01");
    MUST(try_pricing("110,80,2,0.1,0.01,0.1\n110.5,100,1,0.05,0.01,0.2\n100,100,1,0.05,0,0.2\n"
                     "100,110,0,0.05,0.01,0.2\n1e200,100,1,0.05,0.01,0.2\n",
                     &run));
    sheet prices = read_sheet("spectral_prices.csv");
    for (int row = 0; row < 5; row++) ck_assert_str_eq(text_at(prices, row, "out_of_bounds"), row ? "1" : "0");
    ck_assert_double_eq(number_at(prices, 3, "put"), 10);
    ck_assert(has_notice(run, "4 of 5 contracts"));
    ck_assert(has_notice(run, "contracts.csv:3: row 2, whose spot of 110.5 is not within 90..110"));
    must_refuse(try_pricing("100,100,1,0.05,0,-0.2\n", NULL), "row 1, column \"volatility\": -0.2 is negative");
}
END_TEST

/* The first contract of the known answers lies within the bounds. */
START_TEST(a_surrogate_gives_its_spectrum)
{
    write_file("contracts.csv", HEADER "100,100,1,0.05,0,0.2\n");
    const char *model =
        fixture(_i ? "surrogate_format_1_characteristic.safetensors" : "surrogate_format_1_transform.safetensors");
    MUST(run_pipeline("spectral_price.yaml",
                      tft_arena_format(&scratch, "data=contracts.csv spectrum=true model=%s", model), NULL));
    sheet prices = read_sheet("spectral_prices.csv");
    ck_assert_int_eq(prices.columns, DIMENSIONS + 5 + 2 * 16);
    ck_assert_double_eq_tol(number_at(prices, 0, "put"), 5.573526, 0.5);
    if (_i) {
        /* At the frequency 4 pi / 240, by quadrature. */
        ck_assert_double_eq_tol(number_at(prices, 0, "real_4"), 0.8738, 0.02);
        ck_assert_double_eq_tol(number_at(prices, 0, "imaginary_4"), 0.2385, 0.02);
    } else {
        ck_assert_double_eq_tol(number_at(prices, 0, "real_0"), 16 * number_at(prices, 0, "put"), 1e-9);
        ck_assert_double_eq_tol(number_at(prices, 0, "imaginary_15"), 0, 1);
    }
}
END_TEST

static const char *const stored[] = {"transform", "characteristic"};

START_TEST(surrogates_of_format_1_give_their_prices)
{
    const char *name = tft_arena_format(&scratch, "surrogate_format_1_%s", stored[_i]);
    MUST(run_pipeline("spectral_price.yaml", tft_arena_format(&scratch, "model=%s.safetensors", fixture(name)), NULL));
    must_be_alike("spectral_prices.csv", tft_arena_format(&scratch, "%s.csv", fixture(name)), 1e-3);
}
END_TEST

static const char *const refusals[][2] = {
    {"spot=120,80", "spot takes its lowest value and then its highest"},
    {"volatility=-0.1,0.5", "volatility"},
    {"strike=0", "cannot be learned"},
    {"bins=12", "bins is 12, which is no power of two"},
    {"paths=100", "does not make whole rows of 16 bins"},
    {"target=characteristic bins=4", "16 frequencies or more"},
    {"paths=1048576 path_steps=1000", "can have at most 67108"},
};

START_TEST(bad_settings_are_refused)
{
    must_refuse(run_pipeline("spectral_train.yaml", refusals[_i][0], NULL), refusals[_i][1]);
}
END_TEST

START_TEST(other_models_and_other_paths_are_refused)
{
    must_refuse(run_pipeline("spectral_price.yaml",
                             tft_arena_format(&scratch, "model=%s", fixture("model_format_1.safetensors")), NULL),
                "is no spectral surrogate");
    train(SMALL "steps=5");
    must_refuse(run_pipeline("spectral_train.yaml", SMALL "steps=9 resume=true scheme=euler", NULL), "simulation.");
    must_refuse(run_pipeline("spectral_train.yaml", SMALL "steps=9 resume=true spot=70,120", NULL), "bounds.spot");
}
END_TEST

/* TFTRUN_TEST_PARTS may be `paths`, or `short`, which adds to that. */
void add_tests(TCase *tests)
{
    const char *parts = getenv("TFTRUN_TEST_PARTS");
    tcase_add_loop_test(tests, a_payoff_row_is_the_mean_of_the_rows, 0, 3);
    tcase_add_test(tests, the_characteristic_function_is_that_of_the_paths);
    if (parts && strcmp(parts, "paths") == 0) return;
    tcase_add_test(tests, plain_sobol_points_are_those_of_scipy);
    tcase_add_test(tests, scrambled_points_fall_one_in_each_interval);
    tcase_add_test(tests, a_saved_surrogate_gives_the_prices_of_its_training);
    tcase_add_test(tests, contracts_outside_the_bounds_are_flagged);
    tcase_add_loop_test(tests, a_surrogate_gives_its_spectrum, 0, 2);
    tcase_add_loop_test(tests, surrogates_of_format_1_give_their_prices, 0, TFT_COUNT(stored));
    tcase_add_loop_test(tests, bad_settings_are_refused, 0, TFT_COUNT(refusals));
    tcase_add_test(tests, other_models_and_other_paths_are_refused);
    if (parts) return;
    tcase_add_test(tests, the_characteristic_function_has_its_known_values);
    if (getenv("TFTRUN_TEST_NEEDS_CARD")) {
        tcase_add_loop_test(tests, the_default_training_is_within_a_tenth, 0, 2);
    } else {
        tcase_add_loop_test(tests, a_short_training_learns_the_put, 0, TFT_COUNT(targets));
    }
}
