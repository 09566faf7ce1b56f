/* A vector of floats as wide as the instruction set's, and the functions that the kernels need on it. */
#ifndef CPU_VECTOR_H
#define CPU_VECTOR_H

#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif

typedef float vector __attribute__((vector_size(4 * LANES)));
typedef int32_t vector_mask __attribute__((vector_size(4 * LANES)));

static inline vector splat(float value)
{
    return value - (vector){0};
}

typedef float unaligned_vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

static inline vector load(const float *from)
{
    return *(const unaligned_vector *)from;
}

static inline void store(float *to, vector value)
{
    *(unaligned_vector *)to = value;
}

static inline vector choose(vector_mask mask, vector then, vector otherwise)
{
    return (vector)((mask & (vector_mask)then) | (~mask & (vector_mask)otherwise));
}

static inline float lane_sum(vector value)
{
    float lanes[LANES];
    store(lanes, value);
#pragma GCC unroll 4
    for (int half = LANES / 2; half > 0; half /= 2) {
        for (int i = 0; i < half; i++) lanes[i] += lanes[i + half];
    }
    return lanes[0];
}

/* x = n ln 2 + r with |r| <= ln 2 / 2, then Taylor's series in r, whose first term left out is below 1e-8.
 * Past the range of normal floats the result is 0 or infinite. */
static inline vector vector_exp(vector x)
{
    const vector rounder = splat(0x1.8p23F);
    vector shifted = x * 1.44269504F + rounder;
    vector n = shifted - rounder;
    vector r = (x - n * 0.693145752F) - n * 1.42860677e-6F;
    vector series = r * (1.0F / 5040) + 1.0F / 720;
    series = (series * r + 1.0F / 120) * r + 1.0F / 24;
    series = (series * r + 1.0F / 6) * r + 0.5F;
    series = (series * r + 1) * r + 1;
    vector_mask exponent = (((vector_mask)shifted & 0xFF) + 127) & 0xFF;
    vector result = series * (vector)(exponent << 23);
    result = choose(x < -87.3F, splat(0), result);
    return choose(x > 88.3F, splat(__builtin_inff()), result);
}

static inline vector vector_sigmoid(vector x)
{
    return 1 / (1 + vector_exp(-x));
}

static inline vector vector_tanh(vector x)
{
    return 2 / (1 + vector_exp(-2 * x)) - 1;
}

static inline vector vector_elu(vector x)
{
    return choose(x > 0, x, vector_exp(x) - 1);
}

static inline float dot(const float *a, const float *b, int64_t count)
{
    vector sum = {0};
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) sum += load(a + i) * load(b + i);
    float total = lane_sum(sum);
    for (; i < count; i++) total += a[i] * b[i];
    return total;
}

#endif
