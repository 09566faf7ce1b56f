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

/* The optimiser's state, in doubles. */
enum {
    STATE_UPDATES,
    STATE_LOSS_SUM, /* over all steps so far, with their counts, so that the host can take differences */
    STATE_COUNT_SUM,
    STATE_LOSS_SCALE,
    STATE_CALM_STEPS, /* since the loss scale last changed */
    STATE_BAD_STEP,   /* the first step whose loss or gradient was not finite, from 1; or 0 */
    STATE_BETA1_POWER,
    STATE_BETA2_POWER,
    STATE_SIZE,
};

/* What one step's update needs, in floats. */
enum { FACTOR_APPLY, FACTOR_GRADIENT, FACTOR_RATE, FACTOR_VARIANCE, FACTOR_KEEP, FACTOR_SIZE };

typedef struct adamw_settings {
    double rate, weight_decay, clip;
    double steps, warmup_steps;
    int cosine;
    int scales_loss;
} adamw_settings;

#define ADAMW_BETA1 0.9
#define ADAMW_BETA2 0.999
#define ADAMW_EPSILON 1e-8F
#define LOSS_SCALE_PATIENCE 500

TFT_INLINE double adamw_rate(const adamw_settings *settings, double step)
{
    double rate = settings->rate;
    if (step < settings->warmup_steps) rate *= (step + 1) / settings->warmup_steps;
    return settings->cosine ? rate * 0.5 * (1 + (double)cosf((float)(3.141592653589793 * step / settings->steps)))
                            : rate;
}

/* With fp16, an overflow only halves the loss scale and skips the step. Otherwise it ends the training. */
TFT_INLINE void adamw_watch(const adamw_settings *settings, int finite, double step, double *state)
{
    int recovers = settings->scales_loss && state[STATE_LOSS_SCALE] > 0x1p-16;
    if (!finite && !recovers && state[STATE_BAD_STEP] == 0) state[STATE_BAD_STEP] = step + 1;
    if (!settings->scales_loss) return;
    state[STATE_CALM_STEPS] = finite ? state[STATE_CALM_STEPS] + 1 : 0;
    if (!finite) state[STATE_LOSS_SCALE] /= 2;
    if (state[STATE_CALM_STEPS] < LOSS_SCALE_PATIENCE || state[STATE_LOSS_SCALE] >= 1024) return;
    state[STATE_CALM_STEPS] = 0;
    state[STATE_LOSS_SCALE] *= 2;
}

TFT_INLINE void adamw_control(const adamw_settings *settings, double squares, double loss, double count, double step,
                              double *state, float *factors)
{
    double unit = count > 0 ? 1 / (count * state[STATE_LOSS_SCALE]) : 0;
    double norm = sqrt(squares) * unit;
    int finite = squares - squares == 0 && loss - loss == 0;
    adamw_watch(settings, finite, step, state);
    for (int i = 0; i < FACTOR_SIZE; i++) factors[i] = 0;
    if (!finite || count <= 0 || state[STATE_BAD_STEP] != 0) return;

    state[STATE_UPDATES] += 1;
    state[STATE_LOSS_SUM] += loss;
    state[STATE_COUNT_SUM] += count;
    state[STATE_BETA1_POWER] *= ADAMW_BETA1;
    state[STATE_BETA2_POWER] *= ADAMW_BETA2;
    double rate = adamw_rate(settings, step);
    if (settings->clip > 0 && norm + 1e-6 > settings->clip) unit *= settings->clip / (norm + 1e-6);
    factors[FACTOR_APPLY] = 1;
    factors[FACTOR_GRADIENT] = (float)unit;
    factors[FACTOR_RATE] = (float)(rate / (1 - state[STATE_BETA1_POWER]));
    factors[FACTOR_VARIANCE] = (float)(1 / sqrt(1 - state[STATE_BETA2_POWER]));
    factors[FACTOR_KEEP] = (float)(1 - rate * settings->weight_decay);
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
