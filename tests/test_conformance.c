/* The cases of `tftrun check` on the backend under test. Our own backends must also fuse where a case says so. */
#include <sys/stat.h>
#include <unistd.h>

#include "cases.h"

static void must_conform(tft_runtime *runtime, const tft_case *tested, case_mode mode)
{
    case_verdict verdict = judge(runtime, tested, mode);
    if (tested->fused) {
        ck_assert_msg(verdict.outcome == CASE_PASSED, "%s, %s: nothing was compared", tested->name,
                      case_mode_name(mode));
        ck_assert_msg(verdict.is_fused == (mode != CASE_BASELINE), "%s, %s: %s is %sin the plan", tested->name,
                      case_mode_name(mode), tested->fused, verdict.is_fused ? "" : "not ");
    }
}

static bool offers_mixed(tft_runtime *runtime)
{
    tft_device *device = NULL;
    MUST(tft_runtime_device(runtime, &device));
    return tft_device_get_info(device)->mixed_type != 0;
}

START_TEST(training)
{
    must_conform(make_runtime(NULL, NULL), case_at(_i), CASE_TRAINING);
}
END_TEST

START_TEST(inference)
{
    tft_runtime *runtime = make_runtime(NULL, NULL);
    if (offers_mixed(runtime)) must_conform(runtime, case_at(_i), CASE_MIXED_INFERENCE);
    if (!offers_mixed(runtime) || tests_cpu()) must_conform(runtime, case_at(_i), CASE_INFERENCE);
}
END_TEST

START_TEST(mixed_training)
{
    tft_runtime *runtime = make_runtime(NULL, NULL);
    if (offers_mixed(runtime)) must_conform(runtime, case_at(_i), CASE_MIXED_TRAINING);
}
END_TEST

START_TEST(baseline_training)
{
    must_conform(make_runtime(NULL, NULL), case_at(_i), CASE_BASELINE);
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
    must_conform(runtime, case_at(_i), offers_mixed(runtime) ? CASE_MIXED_TRAINING : CASE_TRAINING);
    if (cache) setenv("TFTRUN_CACHE_DIR", cache, 1);
    tft_runtime_destroy(runtime);
}
END_TEST

/* TFTRUN_TEST_PARTS picks among fp32, mixed, baseline, variants, large and every, for runs that would take too long
 * whole. Without `every`, only a few cases try the baseline and the variants. */
static bool wants(const char *part)
{
    const char *parts = getenv("TFTRUN_TEST_PARTS");
    return !parts || strstr(parts, part);
}

static bool has_wanted_size(const tft_case *tested)
{
    return wants("large") || !(tested->flags & TFT_CASE_LARGE);
}

static bool is_fused(const tft_case *tested)
{
    return has_wanted_size(tested) && tested->fused;
}

static bool has_products(const tft_case *tested)
{
    return has_wanted_size(tested) &&
           (tested->fused || (tested->flags & TFT_CASE_LARGE) || strstr(tested->name, "matmul"));
}

static bool has_variants_to_try(const tft_case *tested)
{
    if (wants("every")) return has_products(tested);
    return strcmp(tested->name, "grn_grouped") == 0 || strcmp(tested->name, "lstm_wide") == 0;
}

static bool has_baseline_to_try(const tft_case *tested)
{
    return !(tested->flags & TFT_CASE_LARGE) && (wants("every") || strstr(tested->name, "matmul"));
}

void add_tests(TCase *tests)
{
    if (wants("fp32")) add_for_cases(tests, training, has_wanted_size);
    if (wants("mixed")) add_for_cases(tests, inference, is_fused);
    if (wants("mixed")) add_for_cases(tests, mixed_training, has_products);
    if (tests_cpu()) return;
    if (wants("variants")) add_for_cases(tests, every_variant, has_variants_to_try);
    if (wants("baseline")) add_for_cases(tests, baseline_training, has_baseline_to_try);
}
