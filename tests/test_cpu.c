/* What the CPU backend promises beyond conformance: the same bits for any number of threads, and bf16 products. */
#include "cases.h"
#include "trial.h"

/* Each is shared out differently as the threads grow. */
static const tft_case cases[] = {
    {"few_sequences",
     "y: {op: lstm, in: [x, h, c, mask], width: 83}",
     "y y.h y.c",
     {{"x", {3, 9, 7}}, {"h", {3, 83}}, {"c", {3, 83}}, {"mask", {3, 9}, TFT_CASE_MASK}}},
    {"one_sequence", "y: {op: lstm, in: x, width: 96}", "y y.c", {{"x", {1, 20, 5}}}},
    {"grouped", "y: {op: grn, in: x, width: 21, dropout: 0.3, grouped: true}", "y", {{"x", {5, 23, 3, 21}}}},
    {"long_rows",
     "y: {op: grn, in: [x, context], width: 270, dropout: 0.3}",
     "y",
     {{"x", {2, 7, 270}}, {"context", {2, 3}}}},
    {"deep_layer", "y: {op: linear, in: x, width: 19}", "y", {{"x", {37, 530}}}},
    {"split_product",
     "m: {op: matmul, in: [{op: permute, in: x, order: [1, 0]}, y]}",
     "m m.row_sum",
     {{"x", {801, 45}}, {"y", {801, 261}}}},
    {"attention",
     "y: {op: attention, in: [query, memory], heads: 2, causal: true, shared_value: true}",
     "y",
     {{"query", {3, 19, 36}}, {"memory", {3, 35, 36}}}},
};

static const char *const engines[] = {"emulated", "avx512", "amx"};

static tft_runtime *cpu_with(const char *threads, const char *engine)
{
    tft_runtime *runtime = make_runtime("cpu_openblas", NULL);
    MUST(tft_runtime_set_option(runtime, "threads", threads));
    MUST(tft_runtime_set_option(runtime, "cpu-bf16", engine));
    return runtime;
}

static void run_trial(trial *out_trial, const tft_case *tested, tft_runtime *runtime, trial_options options)
{
    MUST(trial_open(out_trial, tested, runtime, options));
    MUST(trial_run(out_trial));
}

static bool have_same_bits(const tft_list *some, const tft_list *others)
{
    for (int i = 0; i < some->count; i++) {
        const trial_array *one = some->items[i];
        const trial_array *other = others->items[i];
        if (memcmp(one->data, other->data, (size_t)one->count * sizeof(float)) != 0) return false;
    }
    return true;
}

START_TEST(shared_work_conforms)
{
    tft_runtime *runtime = cpu_with("8", "emulated");
    static const case_mode modes[] = {CASE_TRAINING, CASE_INFERENCE, CASE_MIXED_TRAINING, CASE_MIXED_INFERENCE};
    for (int i = 0; i < TFT_COUNT(modes); i++) ck_assert(judge(runtime, &cases[_i], modes[i]).outcome == CASE_PASSED);
}
END_TEST

START_TEST(threads_change_no_bit)
{
    tft_runtime *runtimes[] = {cpu_with("1", "emulated"), cpu_with("3", "emulated"), cpu_with("8", "emulated")};
    for (int mode = 0; mode < 4; mode++) {
        trial trials[TFT_COUNT(runtimes)];
        for (int i = 0; i < TFT_COUNT(runtimes); i++) {
            run_trial(&trials[i], &cases[_i], runtimes[i], (trial_options){.training = mode % 2, .mixed = mode / 2});
            ck_assert_msg(have_same_bits(&trials[0].outputs, &trials[i].outputs), "%s, mode %d", cases[_i].name, mode);
            ck_assert_msg(have_same_bits(&trials[0].gradients, &trials[i].gradients), "%s", cases[_i].name);
        }
        for (int i = 0; i < TFT_COUNT(runtimes); i++) trial_close(&trials[i]);
    }
}
END_TEST

static double as_bf16(float value)
{
    int exponent = 0;
    double fraction = frexp((double)value, &exponent);
    return ldexp(round(256 * fraction) / 256, exponent);
}

/* An engine that the processor lacks gives way to the next one down, and at last to FP32. */
START_TEST(mixed_products_round_only_their_operands)
{
    enum { ROWS = 53, DEPTH = 141, COLUMNS = 47 };
    static const tft_case product = {
        "product", "m: {op: matmul, in: [x, y]}", "m", {{"x", {ROWS, DEPTH}}, {"y", {DEPTH, COLUMNS}}}};
    trial given;
    run_trial(&given, &product, cpu_with("2", engines[_i]), (trial_options){.training = true, .mixed = true});
    bool rounds = tft_builder_product_type(given.builder) == TFT_BF16;
    ck_assert(rounds || strcmp(engines[_i], "emulated") != 0);
    ck_assert(tft_builder_compute_type(given.builder) == TFT_F32);
    const float *x = ((const trial_array *)given.variables.items[0])->data;
    const float *y = ((const trial_array *)given.variables.items[1])->data;
    const float *result = ((const trial_array *)given.outputs.items[0])->data;
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        double sum = 0;
        for (int k = 0; k < DEPTH; k++) {
            float left = x[i / COLUMNS * DEPTH + k];
            float right = y[k * COLUMNS + i % COLUMNS];
            sum += rounds ? as_bf16(left) * as_bf16(right) : (double)left * right;
        }
        ck_assert_double_eq_tol(result[i], sum, 3e-5);
    }
    trial_close(&given);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, shared_work_conforms, 0, TFT_COUNT(cases));
    tcase_add_loop_test(tests, threads_change_no_bit, 0, TFT_COUNT(cases));
    tcase_add_loop_test(tests, mixed_products_round_only_their_operands, 0, TFT_COUNT(engines));
}
