#include "runner.h"

#include <math.h>
#include <string.h>

/* A backend may launch its first runs kernel by kernel, to tune and to time them, and only then replay a recording. */
enum { RUNS = 3 };

const char *case_mode_name(case_mode mode)
{
    static const char *const names[] = {"training",  "mixed training",  "baseline",
                                        "inference", "mixed inference", "slopes"};
    return names[mode];
}

tft_error *case_runner_open(case_runner *runner, tft_runtime *tested)
{
    *runner = (case_runner){tested};
    tft_device *host = NULL;
    TFT_TRY(tft_runtime_device(tested, &runner->device));
    TFT_TRY(tft_error_context(tft_runtime_host_device(tested, &host), "the reference"));
    runner->tests_reference = host == runner->device;
    TFT_TRY(tft_runtime_set_option(tested, "host-fallback", "false"));
    TFT_TRY(tft_runtime_derive(tested, NULL, &runner->reference));
    TFT_TRY(tft_runtime_set_option(runner->reference, "backend", tft_device_backend_name(host)));
    return tft_runtime_set_option(runner->reference, "kernel", "baseline");
}

void case_runner_close(case_runner *runner)
{
    trial_close(&runner->expected);
    tft_runtime_destroy(runner->reference);
}

/* The largest error is held to the largest value. Sixteen bits are held to the norm, as single elements stray. */
static tft_error *compare_array(const trial_array *expected, const trial_array *given, bool mixed, double *worst)
{
    if (!tft_tensor_same_shape(tft_value_tensor(expected->value), tft_value_tensor(given->value))) {
        return tft_failure("it is %s, not %s", tft_tensor_text(tft_value_tensor(given->value)).text,
                           tft_tensor_text(tft_value_tensor(expected->value)).text);
    }
    double size = 0;
    double error = 0;
    for (int64_t i = 0; i < expected->count; i++) {
        double wanted = expected->data[i];
        double difference = fabs(wanted - given->data[i]);
        if (!isfinite(difference))
            return tft_failure("element %lld is %g, not %g", (long long)i, given->data[i], wanted);
        size = mixed ? size + wanted * wanted : fmax(size, fabs(wanted));
        error = mixed ? error + difference * difference : fmax(error, difference);
    }
    if (mixed) size = sqrt(size);
    if (mixed) error = sqrt(error);
    double allowed = (mixed ? 5e-2 : 1e-4) * size + 1e-6;
    *worst = fmax(*worst, error / allowed);
    return error <= allowed ? NULL : tft_failure("the error is %g of %g", error, size);
}

static tft_error *compare_lists(const tft_list *expected, const tft_list *given, const char *what, bool mixed,
                                double *worst)
{
    if (given->count != expected->count)
        return tft_failure("there are %d of %s, not %d", given->count, what, expected->count);
    for (int i = 0; i < expected->count; i++) {
        const trial_array *wanted = expected->items[i];
        TFT_TRY(
            tft_error_context(compare_array(wanted, given->items[i], mixed, worst), "%s of %s", what, wanted->name));
    }
    return NULL;
}

static tft_error *compare_runs(const trial *expected, trial *given, double *worst)
{
    for (int run = 0; run < RUNS; run++) {
        TFT_TRY(trial_run(given));
        TFT_TRY(compare_lists(&expected->outputs, &given->outputs, "the value", given->options.mixed, worst));
        TFT_TRY(compare_lists(&expected->gradients, &given->gradients, "the gradient", given->options.mixed, worst));
    }
    return NULL;
}

static tft_error *run_reference(trial *expected, const tft_case *tested, tft_runtime *runtime, bool training)
{
    tft_error *error = trial_open(expected, tested, runtime, (trial_options){training, .is_reference = true});
    return error ? error : trial_run(expected);
}

static tft_error *update_reference(case_runner *runner, const tft_case *tested, bool training)
{
    if (runner->expected_case == tested && runner->expected.options.training == training) return NULL;
    runner->expected_case = NULL;
    trial_close(&runner->expected);
    TFT_TRY(tft_error_context(run_reference(&runner->expected, tested, runner->reference, training), "the reference"));
    runner->expected_case = tested;
    return NULL;
}

/* Notes whether the plan is fused, and whether it is the reference's own, with which it could only agree. */
static tft_error *read_plan(const case_runner *runner, const tft_case *tested, const trial *given,
                            case_verdict *verdict)
{
    tft_text plan = {0};
    tft_text reference = {0};
    tft_plan_describe(given->plan, &plan);
    tft_plan_describe(runner->expected.plan, &reference);
    char word[128];
    snprintf(word, sizeof word, " %s ", tested->fused ? tested->fused : "");
    bool described = !plan.failed && !reference.failed;
    verdict->is_fused = described && tested->fused && strstr(plan.data, word);
    if (described && !tested->same_as && strcmp(plan.data, reference.data) == 0) verdict->outcome = CASE_NOT_APPLICABLE;
    tft_text_clear(&plan);
    tft_text_clear(&reference);
    return described ? NULL : tft_error_no_memory();
}

static tft_error *judge_results(case_runner *runner, const tft_case *tested, case_mode mode, case_verdict *verdict)
{
    trial_options options = {.training = mode <= CASE_BASELINE,
                             .mixed = mode == CASE_MIXED_TRAINING || mode == CASE_MIXED_INFERENCE};
    bool is_offered = !options.mixed || tft_device_get_info(runner->device)->mixed_type;
    if (!is_offered || (mode == CASE_BASELINE && (tested->flags & TFT_CASE_LARGE))) {
        verdict->outcome = CASE_NOT_APPLICABLE;
        return NULL;
    }
    TFT_TRY(tft_runtime_set_option(runner->tested, "kernel", mode == CASE_BASELINE ? "baseline" : "tiled"));
    trial given;
    tft_error *error = trial_open(&given, tested, runner->tested, options);
    if (!error) error = update_reference(runner, tested, options.training);
    if (!error) error = read_plan(runner, tested, &given, verdict);
    if (!error && verdict->outcome == CASE_PASSED) error = compare_runs(&runner->expected, &given, &verdict->error);
    trial_close(&given);
    return error;
}

static tft_error *judge_slopes(const case_runner *runner, const tft_case *tested, case_verdict *verdict)
{
    static const char *const kernels[] = {"tiled", "baseline"};
    verdict->outcome = CASE_NOT_APPLICABLE;
    if (!runner->tests_reference || (tested->flags & TFT_CASE_LARGE)) return NULL;
    for (int i = 0; i < TFT_COUNT(kernels); i++) {
        TFT_TRY(tft_runtime_set_option(runner->tested, "kernel", kernels[i]));
        trial given;
        tft_error *error = trial_open(&given, tested, runner->tested, (trial_options){.training = true});
        if (!error) error = trial_check_slopes(&given);
        if (given.variables.count) verdict->outcome = CASE_PASSED;
        trial_close(&given);
        TFT_TRY(tft_error_context(error, "%s kernels", kernels[i]));
    }
    return NULL;
}

static bool is_left_to_host(const case_runner *runner, const tft_case *tested, const tft_error *error)
{
    const char *dialect = tft_device_dialect(runner->device);
    bool has_kernels = strcmp(dialect, "cpu") == 0 || strcmp(dialect, "cuda") == 0;
    return (tested->flags & TFT_CASE_OWN_KERNELS) && !has_kernels && tft_error_get_kind(error) == TFT_ERROR_UNSUPPORTED;
}

case_verdict case_runner_judge(case_runner *runner, const tft_case *tested, case_mode mode)
{
    case_verdict verdict = {CASE_PASSED};
    tft_error *error =
        mode == CASE_SLOPES ? judge_slopes(runner, tested, &verdict) : judge_results(runner, tested, mode, &verdict);
    if (error && is_left_to_host(runner, tested, error)) {
        tft_error_destroy(error);
        return (case_verdict){CASE_NOT_APPLICABLE};
    }
    verdict.reason = error;
    if (error) verdict.outcome = tft_error_get_kind(error) == TFT_ERROR_UNSUPPORTED ? CASE_UNSUPPORTED : CASE_FAILED;
    return verdict;
}

tft_error *case_check_known(const tft_case *tested, tft_runtime *runtime)
{
    trial expected;
    trial given = {0};
    double worst = 0;
    tft_error *error = run_reference(&expected, tested, runtime, false);
    if (!error) error = trial_open(&given, tested, runtime, (trial_options){0});
    if (!error) error = compare_runs(&expected, &given, &worst);
    trial_close(&given);
    trial_close(&expected);
    return error;
}
