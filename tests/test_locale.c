/* A host program may have a locale with a decimal comma and a dotless i. */
#include <locale.h>

#include "support.h"

static const struct {
    const char *graph, *assignments, *result;
} runs[] = {
    {"forecast.yaml",
     "hidden=4 heads=1 horizon=2 batch=4 steps=3 learning_rate=0.02 quantiles=0.25,0.5 explain_origins=0",
     "result/forecast.csv"},
    {"features.yaml", "out=features.csv --threads=2", "features.csv"},
    {"monte_carlo.yaml", "paths=256 out=prices.csv", "prices.csv"},
};

START_TEST(the_hosts_locale_changes_no_result)
{
    MUST(run_pipeline(runs[_i].graph, runs[_i].assignments, NULL));
    const char *expected = read_file(runs[_i].result);
    ck_assert_ptr_nonnull(setlocale(LC_ALL, "tr_TR.UTF-8"));
    MUST(run_pipeline(runs[_i].graph, runs[_i].assignments, NULL));
    ck_assert_msg(strcmp(read_file(runs[_i].result), expected) == 0, "%s has changed", runs[_i].result);
    char own[8];
    snprintf(own, sizeof own, "%.1f", 0.5);
    ck_assert_str_eq(own, "0,5");
    setlocale(LC_ALL, "C");
}
END_TEST

void add_tests(TCase *tests)
{
    if (!setlocale(LC_ALL, "tr_TR.UTF-8")) {
        printf("skipped: there is no Turkish locale\n");
        exit(SKIPPED);
    }
    setlocale(LC_ALL, "C");
    tcase_add_loop_test(tests, the_hosts_locale_changes_no_result, 0, TFT_COUNT(runs));
}
