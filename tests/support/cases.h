/* The conformance cases of the installed plugins, as Check tests. */
#ifndef TEST_CASES_H
#define TEST_CASES_H

#include "runner.h"
#include "support.h"

/* NULL past the last. */
const tft_case *case_at(int index);
/* Adds the test once for each case that is `wanted`, with the case's index as _i. */
void add_for_cases(TCase *tests, const TTest *test, bool (*wanted)(const tft_case *tested));
/* Fails the test unless the case passes or does not apply. */
case_verdict judge(tft_runtime *runtime, const tft_case *tested, case_mode mode);

#endif
