/* AdamW (Loshchilov and Hutter, 2019) with clipping by the global norm, as C and as CUDA.
 *
 * Everything that changes from step to step lives on the device, so a recorded step can be replayed. The
 * gradients arrive as sums over the batch, times the loss scale. */
#ifndef ADAMW_MATH_H
#define ADAMW_MATH_H

#ifndef TFT_INLINE
#include <math.h>
#include <stdint.h>
#define TFT_INLINE static inline
#endif

typedef enum schedule_kind { SCHEDULE_CONSTANT, SCHEDULE_COSINE, SCHEDULE_ONE_CYCLE } schedule_kind;

/* The optimiser's state, in doubles. Its settings are here too, so that changing one compiles nothing. */
enum {
    STATE_UPDATES,
    STATE_LOSS_SUM, /* over all steps so far, with their counts, so that the host can take differences */
    STATE_COUNT_SUM,
    STATE_LOSS_SCALE,
    STATE_CALM_STEPS, /* since the loss scale last changed */
    STATE_BAD_STEP,   /* the first step whose loss or gradient was not finite, from 1; or 0 */
    STATE_BETA1_POWER,
    STATE_BETA2_POWER,
    STATE_NORM, /* of the latest gradient, before clipping */
    STATE_RATE, /* of the latest update */
    SETTING_RATE,
    SETTING_WEIGHT_DECAY,
    SETTING_CLIP,
    SETTING_STEPS,
    SETTING_WARMUP_STEPS,
    SETTING_SCHEDULE,
    SETTING_SCALES_LOSS,
    STATE_SIZE,
};

/* What one step's update needs, in floats. */
enum { FACTOR_APPLY, FACTOR_GRADIENT, FACTOR_RATE, FACTOR_VARIANCE, FACTOR_KEEP, FACTOR_SIZE };

#define ADAMW_BETA1 0.9
#define ADAMW_BETA2 0.999
#define ADAMW_EPSILON 1e-8F
#define LOSS_SCALE_PATIENCE 500

/* From 1 down to 0 as `share` goes from 0 to 1. */
TFT_INLINE double half_cosine(double share)
{
    return 0.5 * (1 + (double)cosf((float)(3.141592653589793 * share)));
}

/* Smith's one cycle: up from a 25th of the rate over 30% of the steps, then down to a 10,000th of that start. */
TFT_INLINE double one_cycle(double share)
{
    const double rise = 0.3;
    const double first = 0.04;
    const double last = 0.000004;
    if (share < rise) return 1 - (1 - first) * half_cosine(share / rise);
    return last + (1 - last) * half_cosine((share - rise) / (1 - rise));
}

TFT_INLINE double adamw_rate(const double *state, double step)
{
    double rate = state[SETTING_RATE];
    double share = step / state[SETTING_STEPS];
    if ((int)state[SETTING_SCHEDULE] == SCHEDULE_ONE_CYCLE) return rate * one_cycle(share);
    if (step < state[SETTING_WARMUP_STEPS]) rate *= (step + 1) / state[SETTING_WARMUP_STEPS];
    return (int)state[SETTING_SCHEDULE] == SCHEDULE_COSINE ? rate * half_cosine(share) : rate;
}

/* With fp16, an overflow only halves the loss scale and skips the step. Otherwise it ends the training. */
TFT_INLINE void adamw_watch(int finite, double step, double *state)
{
    int recovers = state[SETTING_SCALES_LOSS] != 0 && state[STATE_LOSS_SCALE] > 0x1p-16;
    if (!finite && !recovers && state[STATE_BAD_STEP] == 0) state[STATE_BAD_STEP] = step + 1;
    if (state[SETTING_SCALES_LOSS] == 0) return;
    state[STATE_CALM_STEPS] = finite ? state[STATE_CALM_STEPS] + 1 : 0;
    if (!finite) state[STATE_LOSS_SCALE] /= 2;
    if (state[STATE_CALM_STEPS] < LOSS_SCALE_PATIENCE || state[STATE_LOSS_SCALE] >= 1024) return;
    state[STATE_CALM_STEPS] = 0;
    state[STATE_LOSS_SCALE] *= 2;
}

TFT_INLINE void adamw_control(double squares, double loss, double count, double step, double *state, float *factors)
{
    double unit = count > 0 ? 1 / (count * state[STATE_LOSS_SCALE]) : 0;
    double norm = sqrt(squares) * unit;
    int finite = squares - squares == 0 && loss - loss == 0;
    adamw_watch(finite, step, state);
    for (int i = 0; i < FACTOR_SIZE; i++) factors[i] = 0;
    if (!finite || count <= 0 || state[STATE_BAD_STEP] != 0) return;

    state[STATE_UPDATES] += 1;
    state[STATE_LOSS_SUM] += loss;
    state[STATE_COUNT_SUM] += count;
    state[STATE_BETA1_POWER] *= ADAMW_BETA1;
    state[STATE_BETA2_POWER] *= ADAMW_BETA2;
    double rate = adamw_rate(state, step);
    double clip = state[SETTING_CLIP];
    state[STATE_NORM] = norm;
    state[STATE_RATE] = rate;
    if (clip > 0 && norm + 1e-6 > clip) unit *= clip / (norm + 1e-6);
    factors[FACTOR_APPLY] = 1;
    factors[FACTOR_GRADIENT] = (float)unit;
    factors[FACTOR_RATE] = (float)(rate / (1 - state[STATE_BETA1_POWER]));
    factors[FACTOR_VARIANCE] = (float)(1 / sqrt(1 - state[STATE_BETA2_POWER]));
    factors[FACTOR_KEEP] = (float)(1 - rate * state[SETTING_WEIGHT_DECAY]);
}

TFT_INLINE void adamw_update(const float *factors, float gradient, float *weight, float *mean, float *variance)
{
    gradient *= factors[FACTOR_GRADIENT];
    *mean += (float)(1 - ADAMW_BETA1) * (gradient - *mean);
    *variance += (float)(1 - ADAMW_BETA2) * (gradient * gradient - *variance);
    *weight = *weight * factors[FACTOR_KEEP] -
              factors[FACTOR_RATE] * *mean / (sqrtf(*variance) * factors[FACTOR_VARIANCE] + ADAMW_EPSILON);
}

#endif
