#include "cases.h"

const tft_case *case_at(int index)
{
    return tft_registry_contract(registry, TFT_CONTRACT_CASE, index);
}

/* With TFTRUN_TEST_SHARE=2/8, a process takes the third of every eight tests, so that others can take the rest. */
static bool is_own_turn(void)
{
    static long turn;
    const char *share = getenv("TFTRUN_TEST_SHARE");
    if (!share) return true;
    char *rest = NULL;
    long index = strtol(share, &rest, 10);
    long count = *rest == '/' ? strtol(rest + 1, NULL, 10) : 0;
    if (index < 0 || index >= count) abort();
    return turn++ % count == index;
}

/* TFTRUN_TEST_CASE names the only case to take, or after a ! the only one to leave. */
static bool is_named(const tft_case *tested)
{
    const char *name = getenv("TFTRUN_TEST_CASE");
    if (name && *name == '!') return strcmp(name + 1, tested->name) != 0;
    return !name || strcmp(name, tested->name) == 0;
}

void add_for_cases(TCase *tests, const TTest *test, bool (*wanted)(const tft_case *tested))
{
    if (tft_registry_create(&registry)) abort();
    for (int i = 0; case_at(i); i++) {
        if (is_named(case_at(i)) && wanted(case_at(i)) && is_own_turn()) tcase_add_loop_test(tests, test, i, i + 1);
    }
    tft_registry_destroy(registry);
    registry = NULL;
}

case_verdict judge(tft_runtime *runtime, const tft_case *tested, case_mode mode)
{
    case_runner runner;
    MUST(case_runner_open(&runner, runtime));
    case_verdict verdict = case_runner_judge(&runner, tested, mode);
    case_runner_close(&runner);
    MUST(tft_error_context(verdict.reason, "%s, %s", tested->name, case_mode_name(mode)));
    return verdict;
}
