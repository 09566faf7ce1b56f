/* The seasonal blend against its formula, written out in loops. */
#include "support.h"

enum { BATCH = 3, TARGETS = 2, VARIABLES = 3, LOOKBACK = 27, HORIZON = 10, SEASON = 8, WIDTH = 4 };
enum { LAGS = 3, TERMS = LAGS + 5, POSITIONS = LOOKBACK + HORIZON };

static float head[BATCH][HORIZON][TARGETS], x[BATCH][HORIZON][WIDTH], past[BATCH][LOOKBACK][VARIABLES];
static float mask[BATCH][LOOKBACK], attention[BATCH][HORIZON][POSITIONS];
static float weight[TARGETS][TERMS][WIDTH], bias[HORIZON][TARGETS][TERMS], slope[HORIZON][TARGETS][TERMS];
static double persistence[BATCH][TARGETS];
static float given[BATCH][HORIZON][TARGETS], given_attention[BATCH][HORIZON][POSITIONS];

static tft_value *random_input(tft_builder *builder, void *values, tft_tensor shape, float offset)
{
    for (int64_t i = 0; i < tft_tensor_count(&shape); i++) ((float *)values)[i] = offset + next_random();
    return tft_builder_constant(builder, shape, values);
}

static tft_builder *start_builder(void)
{
    tft_device *device = NULL;
    tft_builder *b = NULL;
    MUST(tft_runtime_device(make_runtime(NULL, NULL), &device));
    MUST(tft_builder_create(device, &(tft_builder_options){sizeof(tft_builder_options), .batch = BATCH}, &b));
    return b;
}

static void run_blend(bool padded)
{
    tft_builder *b = start_builder();
    for (int i = 0; i < BATCH * LOOKBACK; i++) {
        mask[i / LOOKBACK][i % LOOKBACK] = padded && i % LOOKBACK < 10 * (i / LOOKBACK) ? 0.0F : 1.0F;
    }
    tft_node *node =
        TFT_EMIT(b, "seasonal_blend", TFT_INT("season", SEASON), TFT_INT("lags", 5),
                 TFT_IN("forecast", random_input(b, head, TFT_TENSOR(TFT_F32, BATCH, HORIZON, TARGETS, 1), 0)),
                 TFT_IN("x", random_input(b, x, TFT_TENSOR(TFT_F32, BATCH, HORIZON, WIDTH), 0)),
                 TFT_IN("past", random_input(b, past, TFT_TENSOR(TFT_F32, BATCH, LOOKBACK, VARIABLES), 0)),
                 TFT_IN("mask", padded ? tft_builder_constant(b, TFT_TENSOR(TFT_F32, BATCH, LOOKBACK), mask) : NULL),
                 TFT_IN("attention", random_input(b, attention, TFT_TENSOR(TFT_F32, BATCH, HORIZON, POSITIONS), 1)),
                 TFT_IN("weight", random_input(b, weight, TFT_TENSOR(TFT_F32, (int64_t)TARGETS * TERMS, WIDTH), 0)),
                 TFT_IN("slope", random_input(b, slope, TFT_TENSOR(TFT_F32, HORIZON, (int64_t)TARGETS * TERMS), 0)),
                 TFT_IN("bias", random_input(b, bias, TFT_TENSOR(TFT_F32, HORIZON, (int64_t)TARGETS * TERMS), 0)));
    tft_value *y = tft_builder_keep(b, tft_node_output(node, "y"));
    tft_value *looked = tft_builder_keep(b, tft_node_output(node, "attention"));
    tft_plan *plan = NULL;
    MUST(tft_plan_create(b, NULL, &plan));
    MUST(tft_plan_run(plan));
    MUST(tft_plan_read(plan, y, given));
    MUST(tft_plan_read(plan, looked, given_attention));
    tft_plan_destroy(plan);
    tft_builder_destroy(b);
}

/* The mean of the valid values at `first`, `first + stride` and so on. */
static double mean_from(int sample, int target, int first, int stride)
{
    double sum = 0;
    double count = 0;
    for (int t = first; t < LOOKBACK; t += stride) {
        sum += mask[sample][t] * past[sample][t][target];
        count += mask[sample][t];
    }
    return sum / fmax(count, 1);
}

static int position(int lag, int step)
{
    return LOOKBACK - (LAGS - lag) * SEASON + step % SEASON;
}

static double offset_at(int sample, int target, int lag, int step)
{
    int t = position(lag, step);
    return mask[sample][t] * (past[sample][t][target] - mean_from(sample, target, position(0, step), SEASON));
}

static double spread_of(int sample, int target)
{
    double change = 0;
    double deviation = 0;
    double count = 0;
    for (int t = SEASON; t < LOOKBACK; t++) {
        if (mask[sample][t - SEASON] == 0) continue;
        change += fabsf(past[sample][t][target] - past[sample][t - SEASON][target]);
        deviation += fabs(past[sample][t][target] - mean_from(sample, target, 0, 1));
        count++;
    }
    return (change / fmax(count, 1) + 0.01) / (deviation / fmax(count, 1) + 0.01);
}

static double persistence_of(int sample, int target)
{
    double products = 0;
    double squares = 0;
    double count = 0;
    for (int t = 2 * SEASON; t < LOOKBACK; t++) {
        double earlier = past[sample][t - SEASON][target] - past[sample][t - 2 * SEASON][target];
        double later = past[sample][t][target] - past[sample][t - SEASON][target];
        products += mask[sample][t - 2 * SEASON] * earlier * later;
        squares += mask[sample][t - 2 * SEASON] * (earlier * earlier + later * later);
        count += mask[sample][t - 2 * SEASON];
    }
    return (2 * products + squares / 2) / (squares + 1e-6 * fmax(count, 1));
}

static double weight_of(int sample, int step, int target, int term)
{
    double sum = 0;
    for (int i = 0; i < WIDTH; i++) sum += weight[target][term][i] * x[sample][step][i];
    double rise = 3.0 * slope[step][target][term] + (term == LAGS - 1 ? 1.0 : 0.0);
    return 0.25 * sum + bias[step][target][term] + rise * persistence[sample][target];
}

/* What the past seasons' values at the step's own point of the season contribute. */
static double from_seasons(int sample, int step, int target)
{
    double sum =
        (1 + weight_of(sample, step, target, TERMS - 1)) * mean_from(sample, target, position(0, step), SEASON);
    for (int lag = 0; lag < LAGS; lag++)
        sum += weight_of(sample, step, target, lag) * offset_at(sample, target, lag, step);
    return sum;
}

static double expected_forecast(int sample, int step, int target)
{
    const int recent[] = {1, SEASON / 4, SEASON};
    double sum = from_seasons(sample, step, target) + weight_of(sample, step, target, LAGS + 3);
    for (int i = 0; i < TFT_COUNT(recent); i++) {
        for (int point = SEASON - recent[i]; point < SEASON; point++)
            sum += weight_of(sample, step, target, LAGS + i) * offset_at(sample, target, LAGS - 1, point) / recent[i];
    }
    return sum + spread_of(sample, target) * head[sample][step][target];
}

/* With its weights held, the blend is linear in the past, so a past value's weight is what adding 1 to it changes. */
static double weight_on(int sample, int step, int t)
{
    double sum = 0;
    for (int target = 0; t < LOOKBACK && target < TARGETS; target++) {
        float value = past[sample][t][target];
        double before = from_seasons(sample, step, target);
        past[sample][t][target] = value + 1;
        sum += fabs(from_seasons(sample, step, target) - before) / TARGETS;
        past[sample][t][target] = value;
    }
    return sum;
}

START_TEST(the_blend_follows_its_formula)
{
    run_blend(_i);
    for (int i = 0; i < BATCH * TARGETS; i++)
        persistence[i / TARGETS][i % TARGETS] = persistence_of(i / TARGETS, i % TARGETS);
    for (int i = 0; i < BATCH * HORIZON; i++) {
        int sample = i / HORIZON;
        int step = i % HORIZON;
        for (int target = 0; target < TARGETS; target++)
            ck_assert_double_eq_tol(given[sample][step][target], expected_forecast(sample, step, target), 1e-5);
        double total = 0;
        for (int t = 0; t < POSITIONS; t++) total += attention[sample][step][t] + weight_on(sample, step, t);
        for (int t = 0; t < POSITIONS; t++) {
            double expected = (attention[sample][step][t] + weight_on(sample, step, t)) / total;
            ck_assert_double_eq_tol(given_attention[sample][step][t], expected, 1e-6);
        }
    }
}
END_TEST

/* The past rises by 1 to 9, so its persistence is 3/2: the mean of the last three steps, plus 3/2 of the last one's
 * lead. */
START_TEST(a_long_season_blends_the_last_steps_and_no_season_nothing)
{
    const float ramp[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
    tft_builder *b = start_builder();
    tft_value *nothing = tft_zeros(b, TFT_TENSOR(TFT_F32, 1, 1, 1, 1));
    tft_value *weights = tft_zeros(b, TFT_TENSOR(TFT_F32, 1, TERMS));
    tft_value *y =
        TFT_APPLY(b, "seasonal_blend", TFT_INT("season", _i ? 1 : 7), TFT_INT("lags", 32), TFT_IN("forecast", nothing),
                  TFT_IN("x", TFT_RESHAPE(b, nothing, 1, 1, 1)),
                  TFT_IN("past", tft_builder_constant(b, TFT_TENSOR(TFT_F32, 1, TFT_COUNT(ramp), 1), ramp)),
                  TFT_IN("weight", tft_swap(b, weights, 0, 1)), TFT_IN("bias", weights), TFT_IN("slope", weights));
    y = tft_builder_keep(b, y);
    tft_plan *plan = NULL;
    float value = NAN;
    MUST(tft_plan_create(b, NULL, &plan));
    MUST(tft_plan_run(plan));
    MUST(tft_plan_read(plan, y, &value));
    ck_assert_double_eq_tol(value, _i ? 0 : 9.5, 1e-5);
    tft_plan_destroy(plan);
    tft_builder_destroy(b);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_blend_follows_its_formula, 0, 2);
    tcase_add_loop_test(tests, a_long_season_blends_the_last_steps_and_no_season_nothing, 0, 2);
}
