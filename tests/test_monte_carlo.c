/* monte_carlo.yaml: known answers, a plain simulation of the same paths, and bad input. */
#include "plain_paths.h"
#include "result_files.h"

#define HEADER "spot,strike,expiry,rate,dividend,volatility\n"
#define FIRST_CONTRACT "100,100,1,0.05,0,0.2\n"
#define THREE_CONTRACTS FIRST_CONTRACT "100,110,0.5,0.03,0.02,0.35\n80,120,2,-0.01,0.04,0.5\n"
#define FORMAT(...) tft_arena_format(&scratch, __VA_ARGS__)

static const char *const options[] = {"call", "put"};

static tft_error *try_pricing(const char *rows, const char *assignments, tft_run **out_run)
{
    write_file("contracts.csv", FORMAT(HEADER "%s", rows));
    return run_pipeline("monte_carlo.yaml", FORMAT("data=contracts.csv %s", assignments), out_run);
}

static sheet price(const char *rows, const char *assignments)
{
    MUST(try_pricing(rows, assignments, NULL));
    return read_sheet("prices.csv");
}

/* In standard errors. */
static double distance(sheet prices, int row, const char *column, double truth)
{
    return (number_at(prices, row, column) - truth) / number_at(prices, row, FORMAT("%s_se", column));
}

static void must_estimate(sheet prices, int row, const char *column, double truth)
{
    double away = distance(prices, row, column, truth);
    ck_assert_msg(fabs(away) < 4, "%s in row %d is %g standard errors from %g", column, row, away, truth);
}

START_TEST(philox_gives_the_answers_of_random123)
{
    static const struct {
        tft_random_words counter;
        uint64_t key;
        tft_random_words block;
    } known[] = {
        {{{0}}, 0, {{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}}},
        {{{~0U, ~0U, ~0U, ~0U}}, UINT64_MAX, {{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}}},
        {{{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}},
         0x299f31d0a4093822,
         {{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}}},
    };
    tft_random_words block = tft_philox(known[_i].counter, known[_i].key, 10);
    ck_assert_mem_eq(&block, &known[_i].block, sizeof block);
}
END_TEST

static double slope_of(setting how, contract c, int path, int sign, bool by_spot)
{
    const double nudge = 1e-7;
    contract up = c;
    *(by_spot ? &up.spot : &up.volatility) += nudge;
    *(by_spot ? &c.spot : &c.volatility) -= nudge;
    return (sample_of(how, up, path, sign) - sample_of(how, c, path, sign)) / (2 * nudge);
}

static double mean_of(const double *samples, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++) sum += samples[i];
    return sum / count;
}

static double covariance_of(const double *x, const double *y, int count)
{
    double x_mean = mean_of(x, count);
    double y_mean = mean_of(y, count);
    double sum = 0;
    for (int i = 0; i < count; i++) sum += (x[i] - x_mean) * (y[i] - y_mean);
    return sum / count;
}

/* The control of a European option, whose mean is the spot less its dividends. */
static void subtract_control(setting how, contract c, double *samples, int count)
{
    double *controls = tft_arena_array(&scratch, count, sizeof *controls);
    how.scheme = "log_euler";
    for (int i = 0; i < count; i++) controls[i] = sample_of(how, c, i, 0) - c.spot * exp(-c.dividend * c.expiry);
    double slope = covariance_of(samples, controls, count) / covariance_of(controls, controls, count);
    for (int i = 0; i < count; i++) samples[i] -= slope * controls[i];
}

static void compare_option(sheet prices, setting how, contract c, int option)
{
    static const char *const endings[] = {"", "_delta", "_vega"};
    int count = how.antithetic ? (how.paths + 1) / 2 : how.paths;
    int sign = option ? -1 : 1;
    double *samples = tft_arena_array(&scratch, count, sizeof *samples);
    for (int quantity = 0; quantity < (how.greeks ? 3 : 1); quantity++) {
        bool is_controlled = how.control && !quantity;
        for (int i = 0; i < count; i++)
            samples[i] = quantity ? slope_of(how, c, i, sign, quantity == 1) : sample_of(how, c, i, sign);
        if (is_controlled) subtract_control(how, c, samples, count);
        const char *column = FORMAT("%s%s", options[option], endings[quantity]);
        double tolerance = strcmp(how.precision, "fp32") == 0 ? 1e-4 : quantity ? 1e-6 : 1e-11;
        ck_assert_double_eq_tol(number_at(prices, (int)c.row, column), mean_of(samples, count), tolerance);
        ck_assert_double_eq_tol(number_at(prices, (int)c.row, FORMAT("%s_se", column)),
                                sqrt(covariance_of(samples, samples, count) / (count - 1 - is_controlled)), tolerance);
    }
}

/* The counts end inside a group, a tile, a buffer of draws and a run of steps. */
static const setting settings[] = {
    {"asian", "log_euler", "fp32", 1101, 35},
    {"european", "euler", "fp64", 701, 3, .antithetic = true, .control = true, .greeks = true},
    {"geometric", "euler", "fp32", 570, 259, .greeks = true},
    {"european", "log_euler", "fp32", 4199, 1},
    {"european", "log_euler", "fp64", 4199, 1},
    {"european", "log_euler", "fp32", 555, 64},
    {"european", "log_euler", "fp32", 555, 1, .control = true, .greeks = true},
    {"asian", "log_euler", "fp64", 731, 259, .antithetic = true, .greeks = true},
    {"asian", "euler", "fp32", 555, 7, .antithetic = true, .greeks = true},
    {"geometric", "log_euler", "fp64", 555, 2, .antithetic = true, .greeks = true},
    {"geometric", "euler", "fp64", 555, 5},
};
enum { QUICK_SETTINGS = 3 };

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

START_TEST(every_path_is_that_of_a_plain_simulation)
{
    setting how = settings[_i];
    sheet prices = price(THREE_CONTRACTS,
                         FORMAT("payoff=%s scheme=%s precision=%s paths=%d steps=%d antithetic=%s control=%s greeks=%s "
                                "seed=%lld",
                                how.payoff, how.scheme, how.precision, how.paths, how.steps, truth(how.antithetic),
                                truth(how.control), truth(how.greeks), (long long)SEED));
    for (int option = 0; option < 2; option++) {
        compare_option(prices, how, (contract){100, 110, 0.5, 0.03, 0.02, 0.35, 1}, option);
        compare_option(prices, how, (contract){80, 120, 2, -0.01, 0.04, 0.5, 2}, option);
    }
}
END_TEST

START_TEST(normalised_paths_have_the_forward_as_their_mean)
{
    setting how = {"european", "euler", "fp64", 555, 3};
    sheet prices =
        price(THREE_CONTRACTS "0,1,1,0,0,1\n",
              FORMAT("normalise=true scheme=euler precision=fp64 paths=555 steps=3 seed=%lld", (long long)SEED));
    compare_option(prices, how, normalised(how, (contract){100, 110, 0.5, 0.03, 0.02, 0.35, 1}), 1);
    for (int row = 0; row < 4; row++) {
        ck_assert_double_eq_tol(number_at(prices, row, "call") - number_at(prices, row, "put"),
                                number_at(prices, row, "call_bs") - number_at(prices, row, "put_bs"), 1e-11);
    }
    must_refuse(try_pricing(FIRST_CONTRACT, "normalise=true payoff=asian", NULL), "normalise is for a european payoff");
}
END_TEST

/* Call, put, and the deviation of the put's payoff. */
static const double black_scholes[][3] = {
    {10.450584, 5.573526, 8.6576}, {6.200684, 15.558014, 15.5452}, {9.041218, 57.616071, 34.8975}};

static void must_match_black_scholes(int64_t paths, const char *assignments)
{
    sheet prices = price(THREE_CONTRACTS, FORMAT("paths=%lld %s", (long long)paths, assignments));
    for (int row = 0; row < 3; row++) {
        for (int option = 0; option < 2; option++) {
            must_estimate(prices, row, options[option], black_scholes[row][option]);
            ck_assert_double_eq_tol(number_at(prices, row, FORMAT("%s_bs", options[option])),
                                    black_scholes[row][option], 1e-6);
        }
        ck_assert_double_eq_tol(number_at(prices, row, "put_se") * sqrt((double)paths) / black_scholes[row][2], 1,
                                0.005);
    }
}

START_TEST(three_contracts_have_their_known_prices)
{
    must_match_black_scholes(1 << 21, _i ? "precision=fp64" : "steps=4");
}
END_TEST

/* Past 2^34 paths the upper word of the counter changes, and without it the last half would repeat the first. */
START_TEST(billions_of_paths_stay_accurate)
{
    must_match_black_scholes(INT64_C(1) << 32, "");
    double half = number_at(price(FIRST_CONTRACT, "paths=17179869184"), 0, "call");
    sheet whole = price(FIRST_CONTRACT, "paths=34359738368");
    must_estimate(whole, 0, "call", black_scholes[0][0]);
    ck_assert_double_gt(fabs(number_at(whole, 0, "call") - half), 1e-8);
}
END_TEST

/* Payoffs that hardly vary are the worst case for a sum of squares, and for a long sum. */
START_TEST(sums_in_fp32_agree_with_fp64)
{
    const char *rows = FIRST_CONTRACT "100,50,1,0.05,0,0.0005\n";
    sheet narrow = price(rows, "paths=8388608");
    sheet wide = price(rows, "paths=8388608 precision=fp64");
    for (int row = 0; row < 2; row++) {
        ck_assert_double_eq_tol(number_at(narrow, row, "call"), number_at(wide, row, "call"), 1e-5);
        ck_assert_double_eq_tol(number_at(narrow, row, "call_se"), number_at(wide, row, "call_se"), 5e-6);
        must_estimate(narrow, row, "call", number_at(narrow, row, "call_bs"));
    }
}
END_TEST

START_TEST(asian_options_have_their_known_prices)
{
    sheet geometric = price(FIRST_CONTRACT, "payoff=geometric");
    must_estimate(geometric, 0, "call", 5.620434);
    must_estimate(geometric, 0, "put", number_at(geometric, 0, "put_bs"));
    ck_assert_double_eq_tol(number_at(geometric, 0, "call_bs"), 5.620434, 1e-6);
    sheet arithmetic = price(FIRST_CONTRACT, "payoff=asian control=true");
    must_estimate(arithmetic, 0, "call", 5.8369);
    ck_assert_double_lt(number_at(arithmetic, 0, "call_se"), 3e-4);
    double mean_price = 0;
    for (int step = 1; step <= 64; step++) mean_price += 100 * exp(0.05 * step / 64) / 64;
    must_estimate(arithmetic, 0, "put", 5.8369 - exp(-0.05) * (mean_price - 100));
}
END_TEST

START_TEST(greeks_are_those_of_black_scholes)
{
    sheet prices = price(FIRST_CONTRACT, "greeks=true antithetic=true steps=3");
    double delta = erfc(-0.35 / sqrt(2)) / 2;
    double vega = 100 * exp(-0.35 * 0.35 / 2) / sqrt(2 * M_PI);
    must_estimate(prices, 0, "call_delta", delta);
    must_estimate(prices, 0, "put_delta", delta - 1);
    must_estimate(prices, 0, "call_vega", vega);
    must_estimate(prices, 0, "put_vega", vega);
}
END_TEST

static int rising(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

static const char *const reductions[] = {"", "antithetic=true", "control=true",
                                         "payoff=geometric steps=4 control=true"};

/* Some of these contracts have no path in the money. Each bound is passed by chance about once in a thousand seeds. */
START_TEST(errors_over_standard_errors_are_standard_normal)
{
    enum { COUNT = 1000 };
    write_file("sobol.yaml",
               "{version: 1, nodes: {out: {op: write_table, path: contracts.csv, in: {op: array_to_table, "
               "in: {op: sobol_contracts, count: 1000, scramble: 1}}}}}");
    MUST(run_pipeline("sobol.yaml", "", NULL));
    sheet prices = price(strchr(read_file("contracts.csv"), '\n') + 1, FORMAT("paths=16384 %s", reductions[_i]));
    for (int option = 0; option < 2; option++) {
        double z[COUNT];
        for (int i = 0; i < COUNT; i++)
            z[i] = distance(prices, i, options[option], number_at(prices, i, FORMAT("%s_bs", options[option])));
        ck_assert_double_eq_tol(mean_of(z, COUNT), 0, 0.105);
        ck_assert_double_eq_tol(covariance_of(z, z, COUNT), 1, 0.15);
        ck_assert_double_eq_tol(covariance_of(z, z + 1, COUNT - 1), 0, 0.105);
        qsort(z, COUNT, sizeof *z, rising);
        double gap = 0;
        for (int i = 0; i < COUNT; i++) gap = fmax(gap, fabs(erfc(-z[i] / sqrt(2)) / 2 - (i + 0.5) / COUNT));
        ck_assert_double_lt(gap, 1.95 / sqrt(COUNT));
    }
}
END_TEST

static const char *priced_text(const char *threads, const char *assignments)
{
    setenv("TFTRUN_THREADS", threads, 1);
    MUST(try_pricing(THREE_CONTRACTS, FORMAT("paths=600001 greeks=true %s", assignments), NULL));
    return read_file("prices.csv");
}

/* A contract has three bundles, the last of them short. These launch one, two, four and all nine at a time. */
START_TEST(a_seed_repeats_at_any_threads_and_launch_shape)
{
    const char *first = priced_text("1", "");
    ck_assert_str_eq(priced_text("3", "tiles=1"), first);
    if (getenv("TFTRUN_TEST_PARTS")) return;
    ck_assert_str_eq(priced_text("2", "tiles=150"), first);
    ck_assert_str_eq(priced_text("5", "tiles=300"), first);
    ck_assert_str_ne(priced_text("1", "seed=1"), first);
}
END_TEST

/* The pricer takes 4096 rows at a time. */
START_TEST(a_row_has_its_own_paths_however_long_the_table)
{
    tft_text rows = {0};
    for (int i = 0; i < 4100; i++) tft_text_format(&rows, FIRST_CONTRACT);
    setting how = {"european", "log_euler", "fp32", 200, 1};
    sheet prices = price(kept_text(&rows), FORMAT("paths=200 seed=%lld", (long long)SEED));
    for (uint32_t row = 4095; row < 4100; row++)
        compare_option(prices, how, (contract){100, 100, 1, 0.05, 0, 0.2, row}, 0);
}
END_TEST

START_TEST(certain_contracts_have_their_discounted_intrinsic_value)
{
    static const double wanted[][2] = {
        {110 * 0.9801986733067553 - 100 * 0.951229424500714, 0}, {0, 10}, {0, 100 * 0.951229424500714}, {0, 0}};
    sheet prices = price("110,100,1,0.05,0.02,0\n90,100,0,0.05,0.02,0.3\n0,100,1,0.05,0,0.2\n0,0,0,0,0,0\n",
                         _i ? "paths=9 scheme=euler control=true" : "paths=9");
    for (int i = 0; i < 8; i++) {
        ck_assert_double_eq_tol(number_at(prices, i / 2, options[i % 2]), wanted[i / 2][i % 2], 1e-12);
        ck_assert_double_eq_tol(number_at(prices, i / 2, FORMAT("%s_bs", options[i % 2])), wanted[i / 2][i % 2], 1e-12);
        ck_assert_str_eq(text_at(prices, i / 2, FORMAT("%s_se", options[i % 2])), "0");
    }
}
END_TEST

START_TEST(a_certain_mean_is_that_of_the_forwards)
{
    const char *row = "100,90,2,0.07,0.02,0\n";
    double mean = 100 * (exp(0.05) + exp(0.1)) / 2;
    ck_assert_double_eq_tol(number_at(price(row, "payoff=asian steps=2 paths=9"), 0, "call"), exp(-0.14) * (mean - 90),
                            1e-12);
    ck_assert_double_eq_tol(number_at(price(row, "payoff=geometric steps=2 paths=9"), 0, "call"),
                            exp(-0.14) * (100 * exp(0.075) - 90), 1e-12);
}
END_TEST

static const char *const refusals[][2] = {
    {"-1,100,1,0.05,0,0.2", "column \"spot\": -1 is negative"},
    {"100,-1,1,0.05,0,0.2", "column \"strike\": -1 is negative"},
    {"100,100,-0.5,0.05,0,0.2", "column \"expiry\": -0.5 is negative"},
    {"100,100,1,0.05,0,-0.2", "column \"volatility\": -0.2 is negative"},
    {"100,100,1,0.05,nan,0.2", "column \"dividend\": the value is missing"},
    {"100,100,1,0.05,0,", "column \"volatility\": the value is missing"},
    {"100,100,365,5,0,20", "column \"rate\": 5 is too large for the expiry"},
};

START_TEST(a_bad_value_is_named_by_row_and_column)
{
    must_refuse(try_pricing(FORMAT(FIRST_CONTRACT "%s\n", refusals[_i][0]), "", NULL),
                FORMAT("contracts.csv:3: row 2, %s", refusals[_i][1]));
    ck_assert_ptr_null(read_file("prices.csv"));
}
END_TEST

START_TEST(an_infinity_is_refused_by_the_reader)
{
    must_refuse(try_pricing(FIRST_CONTRACT "100,100,1,inf,0,0.2\n", "", NULL), "contracts.csv:3: column \"rate\"");
    must_refuse(try_pricing("100,1e999,1,0,0,0.2\n", "", NULL), "column \"strike\"");
}
END_TEST

START_TEST(a_tail_that_the_paths_miss_is_noticed)
{
    tft_run *run = NULL;
    MUST(try_pricing(THREE_CONTRACTS, "paths=4096", &run));
    ck_assert_ptr_null(tft_run_get_notice(run, 0));
    MUST(try_pricing(FIRST_CONTRACT "100,100,10,0,0,2\n100,100,1,5,0,20\n", "paths=65536", &run));
    ck_assert(has_notice(run, "contracts.csv:3: row 2"));
    sheet prices = read_sheet("prices.csv");
    must_estimate(prices, 1, "put", number_at(prices, 1, "put_bs"));
    must_estimate(prices, 1, "call", number_at(prices, 1, "call_bs"));
    ck_assert_double_ge(number_at(prices, 2, "call"), 0);
    MUST(try_pricing("100,100,10,0,0,2\n", "paths=65536 control=true", &run));
    ck_assert_ptr_null(tft_run_get_notice(run, 0));
    prices = read_sheet("prices.csv");
    must_estimate(prices, 0, "call", number_at(prices, 0, "call_bs"));
    ck_assert_double_lt(number_at(prices, 0, "call_se"), 0.05);
    prices = price("100,100,1,0,0,200\n", "paths=100 payoff=asian");
    must_estimate(prices, 0, "call", 100);
}
END_TEST

/* By quadrature, the payoff of this put has the deviation 0.0020727 and the mean 1.6e-6. */
START_TEST(an_option_that_no_path_reaches_has_the_error_of_its_law)
{
    sheet prices = price("100,40,1,0.05,0,0.2\n", _i ? "paths=100 control=true" : "paths=100");
    ck_assert_double_eq(number_at(prices, 0, "put"), 0);
    ck_assert_double_eq_tol(number_at(prices, 0, "put_se"), 0.00020727, 1e-8);
    ck_assert_double_ge(number_at(prices, 0, "call_se"), number_at(prices, 0, "put_se"));
}
END_TEST

START_TEST(percent_signs_give_the_prices_of_fractions)
{
    MUST(try_pricing("100,100,1,0.011,0.0007,0.2\n", "paths=100 out=fractions.csv", NULL));
    MUST(try_pricing("100,100,1,1.1%,0.07 %,20%\n", "paths=100", NULL));
    ck_assert_str_eq(read_file("prices.csv"), read_file("fractions.csv"));
}
END_TEST

START_TEST(the_table_keeps_its_own_columns)
{
    write_file("book.csv", "id;Call;vol;S;K;T;r;q\n007;x y;20%;100;100;1;0,05;0\n");
    MUST(run_pipeline("monte_carlo.yaml", "data=book.csv columns=S,K,T,r,q,vol paths=1000", NULL));
    const char *start = "id,Call,vol,S,K,T,r,q,call_,put,call_se,put_se,call_bs,put_bs\n007,x y,0.2,100,100,1,0.05,0,";
    ck_assert_mem_eq(read_file("prices.csv"), start, strlen(start));
    ck_assert_double_eq_tol(number_at(read_sheet("prices.csv"), 0, "call_bs"), black_scholes[0][0], 1e-6);
}
END_TEST

/* TFTRUN_TEST_PARTS may be `quick`, `paths` or `short`, each of which adds to the one before. */
void add_tests(TCase *tests)
{
    const char *parts = getenv("TFTRUN_TEST_PARTS");
    bool is_quick = parts && strcmp(parts, "quick") == 0;
    tcase_add_loop_test(tests, every_path_is_that_of_a_plain_simulation, 0,
                        is_quick ? QUICK_SETTINGS : TFT_COUNT(settings));
    tcase_add_test(tests, a_seed_repeats_at_any_threads_and_launch_shape);
    if (parts && strcmp(parts, "short") != 0) return;
    tcase_add_loop_test(tests, philox_gives_the_answers_of_random123, 0, 3);
    tcase_add_loop_test(tests, certain_contracts_have_their_discounted_intrinsic_value, 0, 2);
    tcase_add_test(tests, a_certain_mean_is_that_of_the_forwards);
    tcase_add_loop_test(tests, a_bad_value_is_named_by_row_and_column, 0, TFT_COUNT(refusals));
    tcase_add_test(tests, an_infinity_is_refused_by_the_reader);
    tcase_add_test(tests, a_tail_that_the_paths_miss_is_noticed);
    tcase_add_loop_test(tests, an_option_that_no_path_reaches_has_the_error_of_its_law, 0, 2);
    tcase_add_test(tests, normalised_paths_have_the_forward_as_their_mean);
    tcase_add_test(tests, a_row_has_its_own_paths_however_long_the_table);
    tcase_add_test(tests, percent_signs_give_the_prices_of_fractions);
    tcase_add_test(tests, the_table_keeps_its_own_columns);
    if (parts) return;
    tcase_add_loop_test(tests, three_contracts_have_their_known_prices, 0, 2);
    tcase_add_test(tests, sums_in_fp32_agree_with_fp64);
    tcase_add_test(tests, asian_options_have_their_known_prices);
    tcase_add_test(tests, greeks_are_those_of_black_scholes);
    tcase_add_loop_test(tests, errors_over_standard_errors_are_standard_normal, 0, TFT_COUNT(reductions));
    if (getenv("TFTRUN_TEST_NEEDS_CARD")) tcase_add_test(tests, billions_of_paths_stay_accurate);
}
