/* Judges a backend by a conformance case. The reference is the best backend with host memory, with plain kernels. */
#ifndef CONFORMANCE_RUNNER_H
#define CONFORMANCE_RUNNER_H

#include "trial.h"

typedef enum case_mode {
    CASE_TRAINING,
    CASE_MIXED_TRAINING,
    CASE_BASELINE,
    CASE_INFERENCE,
    CASE_MIXED_INFERENCE,
    CASE_SLOPES, /* of the reference backend itself, with tuned kernels and then with plain ones */
    CASE_MODE_COUNT,
} case_mode;

typedef enum case_outcome {
    CASE_PASSED,
    CASE_FAILED,
    CASE_UNSUPPORTED,
    CASE_NOT_APPLICABLE, /* such as mixed precision where it is not offered, or a plan held to itself */
} case_outcome;

typedef struct case_verdict {
    case_outcome outcome;
    bool is_fused;     /* the plan holds the case's fused operator */
    double error;      /* the largest, as a share of what is allowed */
    tft_error *reason; /* when failed or unsupported; the caller destroys it */
} case_verdict;

typedef struct case_runner {
    tft_runtime *tested;
    tft_device *device;
    tft_runtime *reference;
    bool tests_reference; /* the two are one backend */
    const tft_case *expected_case;
    trial expected; /* kept, as several modes share it */
} case_runner;

/* Sets the options `kernel` and `host-fallback` of `tested` as it goes. Close it even when this fails. */
tft_error *case_runner_open(case_runner *runner, tft_runtime *tested);
void case_runner_close(case_runner *runner);
case_verdict case_runner_judge(case_runner *runner, const tft_case *tested, case_mode mode);
/* For a case whose `same_as` is constants, which needs no second backend. */
tft_error *case_check_known(const tft_case *tested, tft_runtime *runtime);
const char *case_mode_name(case_mode mode);

#endif
