/* Gradients against central differences, along random directions. */
#include <math.h>

#include "trial.h"

enum { DIRECTIONS = 3 };

typedef struct probe {
    trial *t;
    const trial_array *variable;
    float *direction;
    float *moved;
} probe;

static tft_error *moved_objective(const probe *p, float step, double *out_objective)
{
    const trial_array *variable = p->variable;
    for (int64_t i = 0; i < variable->count; i++) p->moved[i] = variable->data[i] + step * p->direction[i];
    TFT_TRY(tft_plan_write(p->t->plan, variable->value, p->moved));
    TFT_TRY(trial_run(p->t));
    *out_objective = 0;
    for (int i = 0; i < p->t->outputs.count; i++) {
        const trial_array *output = p->t->outputs.items[i];
        const trial_array *factor = p->t->factors.items[i];
        for (int64_t j = 0; j < output->count; j++) *out_objective += (double)output->data[j] * factor->data[j];
    }
    return tft_plan_write(p->t->plan, variable->value, variable->data);
}

/* A central difference's error grows as the square of its step, so two of them give one that is rid of it. */
static double extrapolated(double at_long_step, double at_short_step, double step_ratio)
{
    return at_short_step + (at_short_step - at_long_step) / (step_ratio * step_ratio - 1);
}

/* A long step meets curvature and kinks, and a short one meets rounding. One of these must be good. */
static tft_error *check_direction(const probe *p, const trial_array *gradient)
{
    static const float steps[] = {3e-2F, 1e-2F, 3e-3F, 1e-3F, 3e-4F};
    TFT_TRY(trial_run(p->t));
    double slope = 0;
    double size = 0;
    for (int64_t i = 0; i < gradient->count; i++) {
        double term = (double)gradient->data[i] * p->direction[i];
        slope += term;
        size += term * term;
    }
    double tolerance = 5e-3 * sqrt(size) + 2e-4;
    double measured = 0;
    for (int i = 0; i < TFT_COUNT(steps); i++) {
        double above = 0;
        double below = 0;
        TFT_TRY(moved_objective(p, steps[i], &above));
        TFT_TRY(moved_objective(p, -steps[i], &below));
        double earlier = measured;
        measured = (above - below) / (2 * steps[i]);
        if (fabs(measured - slope) <= tolerance) return NULL;
        if (i > 0 && fabs(extrapolated(earlier, measured, steps[i - 1] / steps[i]) - slope) <= tolerance) return NULL;
    }
    return tft_failure("the gradient of %s gives the slope %g, and differences give %g", gradient->name, slope,
                       measured);
}

tft_error *trial_check_slopes(trial *t)
{
    for (int i = 0; i < t->variables.count; i++) {
        const trial_array *variable = t->variables.items[i];
        probe p = {t, variable, tft_arena_array(&t->arena, variable->count, sizeof(float)),
                   tft_arena_array(&t->arena, variable->count, sizeof(float))};
        if (!p.direction || !p.moved) return tft_error_no_memory();
        for (int turn = 0; turn < DIRECTIONS; turn++) {
            for (int64_t j = 0; j < variable->count; j++)
                p.direction[j] = trial_noise("direction", turn * variable->count + j);
            TFT_TRY(check_direction(&p, t->gradients.items[i]));
        }
    }
    return NULL;
}
