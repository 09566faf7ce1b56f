/* Variable importance, attention patterns and regimes. */
#include "result_files.h"

#define ROLES "data=data.csv series=id time=t target=y "
#define TINY ROLES "known=a,b static=id horizon=2 lookback=6 hidden=8 heads=2 batch=4 steps=2 explain_origins=0 "

static const char *const files[] = {"importance.csv", "attention.csv", "regimes.csv"};

static tft_builder *start_builder(void)
{
    tft_device *device = NULL;
    tft_builder *builder = NULL;
    MUST(tft_runtime_device(make_runtime(NULL, NULL), &device));
    MUST(tft_builder_create(device, &(tft_builder_options){sizeof(tft_builder_options), .batch = 1}, &builder));
    return builder;
}

/* Destroys the builder. */
static float *computed(tft_builder *builder, tft_value *value)
{
    tft_plan *plan = NULL;
    value = tft_builder_keep(builder, value);
    MUST(tft_plan_create(builder, NULL, &plan));
    float *result = tft_arena_array(&scratch, tft_tensor_count(tft_value_tensor(value)), sizeof *result);
    MUST(tft_plan_run(plan));
    MUST(tft_plan_read(plan, value, result));
    tft_plan_destroy(plan);
    tft_builder_destroy(builder);
    return result;
}

static int rising(const void *left, const void *right)
{
    return (*(const float *)left > *(const float *)right) - (*(const float *)left < *(const float *)right);
}

/* The rows are signed, full of ties, partly missing, and all missing. */
START_TEST(percentiles_are_exact)
{
    enum { ROWS = 4 };
    const int width = (int[]){1, 10, 33, 4099}[_i];
    float *x = tft_arena_array(&scratch, (int64_t)ROWS * width, sizeof *x);
    for (int i = 0; i < width; i++) {
        x[i] = next_random();
        x[width + i] = roundf(2 * next_random()) + 2;
        x[2 * width + i] = i % 3 == 1 ? NAN : expf(20 * next_random() - 20);
        x[3 * width + i] = NAN;
    }
    tft_builder *builder = start_builder();
    tft_value *input = tft_builder_constant(builder, TFT_TENSOR(TFT_F32, ROWS, width), x);
    const float *summary = computed(builder, TFT_APPLY(builder, "summarise_rows", TFT_IN("x", input)));
    for (int row = 0; row + 1 < ROWS; row++, summary += 4) {
        int count = 0;
        double sum = 0;
        for (int i = row * width; i < (row + 1) * width; i++) {
            if (!isnan(x[i])) sum += x[count++] = x[i];
        }
        qsort(x, (size_t)count, sizeof *x, rising);
        for (int p = 0; p < 3; p++) ck_assert_float_eq(summary[p], x[(int)ceil((0.1 + 0.4 * p) * count - 1e-9) - 1]);
        ck_assert_double_eq_tol(summary[3], sum / count, 1e-6);
    }
    for (int i = 0; i < 4; i++) ck_assert_float_nan(summary[i]);
}
END_TEST

START_TEST(regime_distances_are_the_papers)
{
    enum { STEPS = 3, POSITIONS = 7, WINDOWS = 101 };
    static float attention[STEPS][POSITIONS][WINDOWS];
    const int32_t starts[] = {0, 1, 4, WINDOWS};
    int32_t spans[WINDOWS];
    for (int i = 0; i < STEPS * WINDOWS; i++) {
        float total = 0;
        for (int s = 0; s < POSITIONS; s++) total += attention[i / WINDOWS][s][i % WINDOWS] = s ? 1 + next_random() : 0;
        for (int s = 0; s < POSITIONS; s++) attention[i / WINDOWS][s][i % WINDOWS] /= total;
        spans[i % WINDOWS] = (i % WINDOWS >= starts[1]) + (i % WINDOWS >= starts[2]);
    }
    tft_builder *builder = start_builder();
    tft_value *input = tft_builder_constant(builder, TFT_TENSOR(TFT_F32, STEPS, POSITIONS, WINDOWS), attention);
    const float *distances = computed(
        builder, TFT_APPLY(builder, "attention_distances", TFT_IN("attention", input),
                           TFT_IN("starts", tft_builder_constant(builder, TFT_TENSOR(TFT_I32, 4), starts)),
                           TFT_IN("spans", tft_builder_constant(builder, TFT_TENSOR(TFT_I32, WINDOWS), spans))));
    for (int i = 0; i < STEPS * WINDOWS; i++) {
        const int32_t *span = starts + spans[i % WINDOWS];
        double overlap = 0;
        for (int s = 0; s < POSITIONS; s++) {
            double mean = 0;
            for (int window = span[0]; window < span[1]; window++)
                mean += (double)attention[i / WINDOWS][s][window] / (span[1] - span[0]);
            overlap += sqrt(mean * attention[i / WINDOWS][s][i % WINDOWS]);
        }
        ck_assert_double_eq_tol((double)distances[i] * distances[i], 1 - overlap, 1e-6);
    }
}
END_TEST

START_TEST(padded_steps_are_gathered_as_missing)
{
    enum { BATCH = 2, ROWS = 3, COLUMNS = 3, SLOTS = 2 };
    const float mask[BATCH * ROWS] = {0, 1, 1, 0, 0, 1};
    const float store[SLOTS * BATCH * ROWS] = {0};
    float x[BATCH * ROWS][COLUMNS];
    for (int i = 0; i < BATCH * ROWS * COLUMNS; i++) x[i / COLUMNS][i % COLUMNS] = next_random();
    tft_builder *builder = start_builder();
    tft_value *next =
        TFT_APPLY(builder, "gather_batch",
                  TFT_IN("x", tft_builder_constant(builder, TFT_TENSOR(TFT_F32, BATCH, ROWS, COLUMNS), x)),
                  TFT_IN("mask", tft_builder_constant(builder, TFT_TENSOR(TFT_F32, BATCH, ROWS), mask)),
                  TFT_IN("store", tft_builder_constant(builder, TFT_TENSOR(TFT_F32, SLOTS, BATCH, ROWS), store)),
                  TFT_IN("clock", tft_builder_clock(builder)), TFT_INT("first", 1), TFT_INT("windows", BATCH),
                  TFT_INT("members", 1));
    const float *kept = computed(builder, next);
    for (int i = 0; i < SLOTS * BATCH * ROWS; i++) {
        int row = i % (BATCH * ROWS);
        ck_assert(mask[row] != 0 ? kept[i] == x[row][1 + i / (BATCH * ROWS)] : isnan(kept[i]));
    }
}
END_TEST

/* Another backend is held to what the CPU gives. */
static void run_on_cpu(const char *path, const char *assignments)
{
    const char *tested = tft_arena_format(&scratch, "%s", getenv("TFTRUN_BACKEND"));
    setenv("TFTRUN_BACKEND", "cpu_openblas", 1);
    MUST(run_pipeline(path, assignments, NULL));
    setenv("TFTRUN_BACKEND", tested, 1);
}

/* The series "short" has less history than the lookback. */
static void write_small_table(int steps)
{
    tft_text text = {0};
    tft_text_format(&text, "id,t,y,a,b\n");
    for (int i = 0; i < 2 * steps; i++)
        tft_text_format(&text, "%d,%d,%g,%g,%g\n", i % 2, i / 2, sin(i), cos(3 * i), sin(i * i));
    for (int t = 27; t < tft_min(steps, 32); t++) tft_text_format(&text, "short,%d,%d,0.5,%d\n", t, t % 3, t % 2);
    write_file("data.csv", kept_text(&text));
}

/* The sum of the column "mean" over the rows that have `text` in `column`. */
static double total_of(sheet from, const char *column, const char *text)
{
    double total = 0;
    for (int row = 0; row < from.rows; row++)
        total += strcmp(text_at(from, row, column), text) == 0 ? number_at(from, row, "mean") : 0;
    return total;
}

START_TEST(explanations_are_the_same_at_any_batch_size)
{
    write_small_table(30);
    run_on_cpu("forecast.yaml", TINY);
    ck_assert_ptr_null(read_file("result/importance.csv"));
    write_small_table(38);
    run_on_cpu("evaluate.yaml", "data=data.csv batch=64 out=whole");
    ck_assert_double_eq(metric_in("whole", "windows_explained"), 7 + 7 + 1);
    ck_assert_int_eq(read_sheet("whole/regimes.csv").rows, 7 + 7);
    ck_assert_double_eq_tol(total_of(read_sheet("whole/importance.csv"), "selector", "past"), 1, 1e-5);
    ck_assert_double_eq_tol(total_of(read_sheet("whole/importance.csv"), "selector", "future"), 1, 1e-5);
    ck_assert_double_eq_tol(total_of(read_sheet("whole/attention.csv"), "step", "2"), 1, 1e-5);

    /* With no memory, each variable and each step of the attention takes a round of its own. */
    const char *graph =
        read_file(tft_arena_format(&scratch, "%s/evaluate.yaml", tft_registry_graph_directory(registry)));
    write_file("rounds.yaml", replaced(graph, "op: explain,", "op: explain, memory: 0,"));
    for (int i = 0; i < (tests_cpu() ? 3 : 1); i++) {
        MUST(run_pipeline(i < 2 ? "evaluate.yaml" : "rounds.yaml",
                          i == 1 ? "data=data.csv batch=1" : "data=data.csv batch=4", NULL));
        for (int file = 0; file < TFT_COUNT(files); file++) {
            must_be_alike(tft_arena_format(&scratch, "evaluation/%s", files[file]),
                          tft_arena_format(&scratch, "whole/%s", files[file]), tests_cpu() ? 1e-5 : 1e-4);
        }
    }
}
END_TEST

START_TEST(an_ensemble_is_explained_by_its_mean_weights)
{
    write_small_table(30);
    run_on_cpu("forecast.yaml", TINY "out=a");
    run_on_cpu("forecast.yaml", TINY "out=b seed=1");
    write_small_table(38);
    MUST(run_pipeline("evaluate.yaml", "data=data.csv batch=4 model=a/model.safetensors out=a/e", NULL));
    MUST(run_pipeline("evaluate.yaml", "data=data.csv batch=4 model=b/model.safetensors out=b/e", NULL));
    write_pair_graph("evaluate.yaml");
    MUST(run_pipeline("pair.yaml", "data=data.csv batch=4", NULL));
    sheet a = read_sheet("a/e/attention.csv");
    sheet b = read_sheet("b/e/attention.csv");
    sheet both = read_sheet("evaluation/attention.csv");
    ck_assert_int_eq(both.rows, 7 + 8);
    for (int row = 0; row < both.rows; row++) {
        ck_assert_double_eq_tol(number_at(both, row, "mean"),
                                (number_at(a, row, "mean") + number_at(b, row, "mean")) / 2, 1e-6);
    }
    ck_assert_double_ne(number_at(a, 0, "mean"), number_at(b, 0, "mean"));
}
END_TEST

enum { PERIOD = 11 };

/* Each series repeats a shape of its own, which drifts, so that the best guide to a step is the one a period before.
 * The known input "driver" adds to that, "slot" tells the place in the period, and the others do nothing. The period is
 * too long for the LSTM to learn to carry a whole one, so only attention can copy it. */
static void write_planted_table(void)
{
    tft_text text = {0};
    tft_text_format(&text, "id,t,y,decoy_a,driver,decoy_b,decoy_c,seen,slot\n");
    for (int id = 0; id < 200; id++) {
        double shape[PERIOD];
        for (int i = 0; i < PERIOD; i++) shape[i] = 2 * next_random();
        for (int t = 0; t < 60; t++) {
            double x[5];
            for (int i = 0; i < 5; i++) x[i] = next_random();
            shape[t % PERIOD] = 0.95 * shape[t % PERIOD] + 0.6 * next_random();
            tft_text_format(&text, "%d,%d,%.3f,%.3f,%.3f,%.3f,%.3f,%.3f,%d\n", id, t, shape[t % PERIOD] + 2 * x[1],
                            x[0], x[1], x[2], x[3], x[4], t % PERIOD);
        }
    }
    write_file("data.csv", kept_text(&text));
}

/* With the network's attention alone, and with the seasonal blend too. */
START_TEST(the_driver_ranks_first_and_attention_peaks_at_the_period)
{
    write_planted_table();
    MUST(run_pipeline(
        "forecast.yaml",
        tft_arena_format(
            &scratch,
            ROLES "known=decoy_a,driver,decoy_b,decoy_c,slot categorical=slot observed=seen season=11 horizon=11 "
                  "scaling=global heads=1 batch=16 patience=0 validation=0 %s",
            _i ? "lookback=24 hidden=16 steps=500" : "lookback=11 hidden=32 steps=800 seasonal_lags=0"),
        NULL));
    sheet importance = read_sheet("result/importance.csv");
    const char *const decoys[] = {"decoy_a", "decoy_b", "decoy_c", "seen"};
    for (int i = 0; i < TFT_COUNT(decoys); i++)
        ck_assert_double_gt(total_of(importance, "variable", "driver"),
                            1.25 * total_of(importance, "variable", decoys[i]));
    int row = 0;
    while (strcmp(text_at(importance, row, "selector"), "future") != 0) row++;
    ck_assert_str_eq(text_at(importance, row, "variable"), "driver");

    sheet attention = read_sheet("result/attention.csv");
    double at_period = total_of(attention, "lag", tft_arena_format(&scratch, "%d", PERIOD));
    for (int lag = 0; lag < 3 * PERIOD; lag++) {
        if (lag != PERIOD)
            ck_assert_double_gt(at_period, total_of(attention, "lag", tft_arena_format(&scratch, "%d", lag)));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, percentiles_are_exact, 0, 4);
    tcase_add_test(tests, regime_distances_are_the_papers);
    tcase_add_test(tests, padded_steps_are_gathered_as_missing);
    tcase_add_test(tests, explanations_are_the_same_at_any_batch_size);
    tcase_add_test(tests, an_ensemble_is_explained_by_its_mean_weights);
    if (!getenv("TFTRUN_TEST_PARTS"))
        tcase_add_loop_test(tests, the_driver_ranks_first_and_attention_peaks_at_the_period, 0, 2);
}
