/* Every case on the backend under test, against its decomposition on the CPU. */
#include <sys/stat.h>
#include <unistd.h>

#include "cases.h"

/* Shapes of the size that models have. They take minutes on the emulator, so it leaves them out. */
static const test_case large_cases[] = {
    {"y: {op: grn, in: [x, context], width: 160, dropout: 0.1}",
     "y",
     {{"x", {64, 190, 160}}, {"context", {64, 160}}},
     "fused_grn"},
    {"y: {op: grn, in: x, width: 600, dropout: 0.1}", "y", {{"x", {9, 11, 600}}}},
    {"e: {op: embed, in: x, width: 256, levels: [5, 0, 24, 0]}, y: {op: variable_selection, in: e, dropout: 0.1}",
     "y",
     {{"x", {16, 96, 4}, CODED}},
     "encode"},
    {"y: {op: lstm, in: [x, h, c, mask], width: 160}",
     "y y.h y.c",
     {{"x", {64, 33, 160}}, {"h", {64, 160}}, {"c", {64, 160}}, {"mask", {64, 33}, MASK}},
     "lstm_scan"},
    {"y: {op: lstm, in: x, width: 256}", "y", {{"x", {17, 12, 256}}}, "lstm_scan"},
    {"y: {op: lstm, in: x, width: 128}", "y", {{"x", {1024, 6, 128}}}, "lstm_scan"},
    {"y: {op: attention, in: [query, memory], heads: 4, causal: true, shared_value: true}",
     "y",
     {{"query", {64, 24, 160}}, {"memory", {64, 192, 160}}}},
    {"y: {op: attention, in: [query, memory], heads: 4, causal: true, shared_value: true}",
     "y",
     {{"query", {40, 168, 64}}, {"memory", {40, 504, 64}}}},
};

static const test_case *case_at(int index)
{
    return index < case_count ? &cases[index] : &large_cases[index - case_count];
}

/* The largest error, as a share of the largest value. Sixteen bits are held to the norm, as single elements stray. */
static void compare(const tft_list *expected, const tft_list *given, const char *what, bool mixed)
{
    ck_assert_int_eq(given->count, expected->count);
    for (int i = 0; i < expected->count; i++) {
        const array *a = expected->items[i];
        const array *b = given->items[i];
        double size = 0;
        double error = 0;
        for (int64_t j = 0; j < a->count; j++) {
            double difference = fabs((double)a->data[j] - b->data[j]);
            if (!isfinite(difference))
                ck_abort_msg("%s of %s: element %lld is %g, not %g", what, a->name, (long long)j, b->data[j],
                             a->data[j]);
            size = mixed ? hypot(size, a->data[j]) : fmax(size, fabsf(a->data[j]));
            error = mixed ? hypot(error, difference) : fmax(error, difference);
        }
        ck_assert_msg(error <= (mixed ? 5e-2 : 1e-4) * size + 1e-6, "%s of %s: the error is %g of %g", what, a->name,
                      error, size);
    }
}

static void check_plan(const trial *t, const char *fused, bool baseline)
{
    tft_text plan = {0};
    tft_plan_describe(t->plan, &plan);
    if (fused)
        ck_assert_msg((strstr(plan.data, tft_arena_format(&scratch, " %s ", fused)) == NULL) == baseline,
                      "%s in:\n%.3000s", fused, plan.data);
    ck_assert_msg(!strstr(plan.data, " transfer "), "a node fell back to the host:\n%.3000s", plan.data);
    tft_text_clear(&plan);
}

/* A CUDA backend launches the first run kernel by kernel, may tune in the second, and replays the third. */
static void check_case(const test_case *tested, tft_runtime *runtime, bool training, bool mixed, int runs)
{
    trial expected;
    trial given;
    tft_runtime *reference = make_runtime("cpu_openblas", "baseline");
    trial_open(&expected, tested, reference, training, false);
    trial_open(&given, tested, runtime, training, mixed);
    check_plan(&given, tested->fused, strcmp(tft_runtime_string(runtime, "kernel"), "baseline") == 0);
    trial_run(&expected);
    for (int run = 0; run < runs && !getenv("TFTRUN_TEST_COMPILE_ONLY"); run++) {
        trial_run(&given);
        compare(&expected.outputs, &given.outputs, "the value", mixed);
        compare(&expected.gradients, &given.gradients, "the gradient", mixed);
    }
    trial_close(&given);
    trial_close(&expected);
}

START_TEST(fused_training)
{
    check_case(case_at(_i), make_runtime(NULL, "tiled"), true, false, 2);
}
END_TEST

START_TEST(fused_inference)
{
    check_case(case_at(_i), make_runtime(NULL, "tiled"), false, !tests_cpu(), 2);
}
END_TEST

START_TEST(mixed_training)
{
    check_case(case_at(_i), make_runtime(NULL, "tiled"), true, true, 2);
}
END_TEST

static void fail_on_wrong_variant(void *self TFT_UNUSED, tft_log_level level TFT_UNUSED, const char *message)
{
    ck_assert_msg(!strstr(message, "differs"), "%s", message);
}

/* The tuner holds each variant to the default, and the default is held to the decomposition above. */
START_TEST(every_variant)
{
    const tft_listener listener = {sizeof listener, .log = fail_on_wrong_variant};
    tft_runtime *runtime = NULL;
    MUST(tft_runtime_create(registry, &listener, &runtime));
    MUST(tft_runtime_set_option(runtime, "autotune", "true"));
    MUST(tft_runtime_set_option(runtime, "log", "debug"));
    /* Compiled kernels may be shared, but earlier choices must not be found. */
    const char *cache = getenv("TFTRUN_CACHE_DIR");
    if (cache)
        ck_assert(mkdir("cache", 0777) == 0 &&
                  symlink(tft_arena_format(&scratch, "%s/kernels", cache), "cache/kernels") == 0);
    cache = cache ? tft_arena_format(&scratch, "%s", cache) : NULL;
    setenv("TFTRUN_CACHE_DIR", "cache", 1);
    check_case(case_at(_i), runtime, true, true, 3);
    if (cache) setenv("TFTRUN_CACHE_DIR", cache, 1);
    tft_runtime_destroy(runtime);
}
END_TEST

START_TEST(baseline_training)
{
    check_case(case_at(_i), make_runtime(NULL, "baseline"), true, false, 2);
}
END_TEST

static void add_for_cases_with(TCase *tests, const TTest *test, const char *text, int count)
{
    for (int i = 0; i < count; i++) {
        if (strstr(case_at(i)->nodes, text)) tcase_add_loop_test(tests, test, i, i + 1);
    }
}

/* TFTRUN_TEST_PARTS picks among fp32, mixed, baseline, variants and large, for runs that would take too long whole. */
static bool wants(const char *part)
{
    const char *parts = getenv("TFTRUN_TEST_PARTS");
    return !parts || strstr(parts, part);
}

void add_tests(TCase *tests)
{
    int count = case_count + (wants("large") ? TFT_COUNT(large_cases) : 0);
    if (wants("fp32")) tcase_add_loop_test(tests, fused_training, 0, count);
    for (int i = 0; i < count; i++) {
        bool has_products = case_at(i)->fused || i >= case_count || strstr(case_at(i)->nodes, "matmul");
        if (case_at(i)->fused && wants("mixed")) tcase_add_loop_test(tests, fused_inference, i, i + 1);
        if (tests_cpu() || !has_products) continue;
        if (wants("mixed")) tcase_add_loop_test(tests, mixed_training, i, i + 1);
        if (wants("variants") &&
            (wants("large") || strstr(case_at(i)->nodes, "width: 50") || strstr(case_at(i)->nodes, "width: 80"))) {
            tcase_add_loop_test(tests, every_variant, i, i + 1);
        }
    }
    if (!tests_cpu() && wants("baseline"))
        add_for_cases_with(tests, baseline_training, wants("large") ? "" : "matmul", case_count);
}
