/* Every operator's gradient against central differences. */
#include "cases.h"

START_TEST(gradient_matches_differences)
{
    const tft_case *tested = case_at(_i);
    case_verdict verdict = judge(make_runtime(NULL, NULL), tested, CASE_SLOPES);
    bool has_gradients = tested->inputs[0].name && !(tested->flags & (TFT_CASE_LARGE | TFT_CASE_NO_GRADIENT));
    ck_assert_msg(verdict.outcome == CASE_PASSED || !has_gradients, "%s has no gradient to check", tested->name);
}
END_TEST

START_TEST(every_model_operator_has_a_case)
{
    for (int i = 0; tft_registry_op(registry, i); i++) {
        const tft_op *op = tft_registry_op(registry, i);
        /* Softmax and the random operators reach these two. */
        bool covered = op->run || (op->flags & TFT_OP_INTERNAL) || strcmp(op->name, "stop_gradient") == 0 ||
                       strcmp(op->name, "philox") == 0;
        for (int j = 0; case_at(j); j++)
            covered |= strstr(case_at(j)->nodes, tft_arena_format(&scratch, "op: %s,", op->name)) != NULL;
        ck_assert_msg(covered, "%s has no case", op->name);
    }
}
END_TEST

static bool always(const tft_case *tested TFT_UNUSED)
{
    return true;
}

void add_tests(TCase *tests)
{
    add_for_cases(tests, gradient_matches_differences, always);
    tcase_add_test(tests, every_model_operator_has_a_case);
}
