/* Every operator's gradient against central differences. */
#include "cases.h"

static double objective(trial *t)
{
    trial_run(t);
    double total = 0;
    for (int i = 0; i < t->outputs.count; i++) {
        const array *output = t->outputs.items[i];
        const array *factor = t->factors.items[i];
        for (int64_t j = 0; j < output->count; j++) total += (double)output->data[j] * factor->data[j];
    }
    return total;
}

static double moved_objective(trial *t, const array *variable, const float *direction, float step)
{
    float *moved = tft_arena_array(&scratch, variable->count, sizeof *moved);
    for (int64_t i = 0; i < variable->count; i++) moved[i] = variable->data[i] + step * direction[i];
    MUST(tft_plan_write(t->plan, variable->value, moved));
    double value = objective(t);
    MUST(tft_plan_write(t->plan, variable->value, variable->data));
    return value;
}

/* A long step meets curvature and kinks, and a short one meets rounding. One of these must be good. */
static void check_direction(trial *t, int index, const float *direction)
{
    static const float steps[] = {3e-2F, 3e-3F, 3e-4F};
    const array *variable = t->variables.items[index];
    const array *gradient = t->gradients.items[index];
    trial_run(t);
    double slope = 0;
    double size = 0;
    for (int64_t i = 0; i < variable->count; i++) {
        slope += (double)gradient->data[i] * direction[i];
        size += (double)gradient->data[i] * gradient->data[i] * direction[i] * direction[i];
    }
    double measured = 0;
    for (int i = 0; i < TFT_COUNT(steps); i++) {
        measured =
            (moved_objective(t, variable, direction, steps[i]) - moved_objective(t, variable, direction, -steps[i])) /
            (2 * steps[i]);
        if (fabs(measured - slope) <= 5e-3 * sqrt(size) + 2e-4) return;
    }
    ck_abort_msg("%s: the gradient gives the slope %g, and differences give %g", variable->name, slope, measured);
}

START_TEST(gradient_matches_differences)
{
    trial t;
    trial_open(&t, &cases[_i / 2], make_runtime(NULL, _i % 2 ? "tiled" : "baseline"), true, false);
    ck_assert_int_gt(t.variables.count, 0);
    for (int i = 0; i < 3 * t.variables.count; i++) {
        const array *variable = t.variables.items[i / 3];
        float *direction = tft_arena_array(&scratch, variable->count, sizeof *direction);
        for (int64_t j = 0; j < variable->count; j++) direction[j] = next_random();
        check_direction(&t, i / 3, direction);
    }
    trial_close(&t);
}
END_TEST

START_TEST(every_model_operator_has_a_case)
{
    for (int i = 0; tft_registry_op(registry, i); i++) {
        const tft_op *op = tft_registry_op(registry, i);
        /* Softmax and the random operators reach these two. */
        bool covered = op->run || (op->flags & TFT_OP_INTERNAL) || strcmp(op->name, "stop_gradient") == 0 ||
                       strcmp(op->name, "philox") == 0;
        for (int j = 0; j < case_count; j++)
            covered |= strstr(cases[j].nodes, tft_arena_format(&scratch, "op: %s,", op->name)) != NULL;
        ck_assert_msg(covered, "%s has no case", op->name);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, gradient_matches_differences, 0, 2 * case_count);
    tcase_add_test(tests, every_model_operator_has_a_case);
}
