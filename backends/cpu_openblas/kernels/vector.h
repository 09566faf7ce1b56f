/* A vector of floats as wide as the instruction set's, and the functions that the kernels need on it. */
#ifndef CPU_VECTOR_H
#define CPU_VECTOR_H

#include <stdint.h>
#include <string.h>

#ifdef __AVX2__
#include <immintrin.h>
#endif

/* ZIP lists the lanes that interleave half of one vector, from lane n on, with the same half of another. */
#define ZIP_TWO(n) (n), (n) + LANES, (n) + 1, (n) + 1 + LANES
#if defined(__AVX512F__)
#define LANES 16
#define ZIP(n) ZIP_TWO(n), ZIP_TWO((n) + 2), ZIP_TWO((n) + 4), ZIP_TWO((n) + 6)
#elif defined(__AVX2__)
#define LANES 8
#define ZIP(n) ZIP_TWO(n), ZIP_TWO((n) + 2)
#else
#define LANES 4
#define ZIP(n) ZIP_TWO(n)
#endif

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector((a), (b), __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle((a), (b), (vector_mask){__VA_ARGS__})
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

static inline vector_mask first_lanes(int64_t count)
{
    static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vector_mask lanes;
    memcpy(&lanes, numbers, sizeof lanes);
    return lanes < (int32_t)count;
}

/* Reads no more than `count` floats, at least one. The other lanes are zeros. */
static inline vector load_some(const float *from, int64_t count)
{
    if (count >= LANES) return load(from);
#if LANES == 16
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif LANES == 8
    return _mm256_maskload_ps(from, (__m256i)first_lanes(count));
#else
    return (vector){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
#endif
}

static inline void store_some(float *to, vector value, int64_t count)
{
    if (count >= LANES) {
        store(to, value);
        return;
    }
#if LANES == 16
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), value);
#else
#pragma GCC unroll 8
    for (int i = 0; i < LANES - 1; i++) {
        if (i < count) to[i] = value[i];
    }
#endif
}

static inline __attribute__((always_inline)) void transpose(vector *square)
{
#pragma GCC unroll 4
    for (int round = 1; round < LANES; round *= 2) {
        vector zipped[LANES];
#pragma GCC unroll 8
        for (int64_t i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = SHUFFLE(square[i], square[i + LANES / 2], ZIP(0));
            zipped[2 * i + 1] = SHUFFLE(square[i], square[i + LANES / 2], ZIP(LANES / 2));
        }
#pragma GCC unroll 16
        for (int i = 0; i < LANES; i++) square[i] = zipped[i];
    }
}

static inline vector choose(vector_mask mask, vector then, vector otherwise)
{
    return (vector)((mask & (vector_mask)then) | (~mask & (vector_mask)otherwise));
}

static inline float lane_sum(vector value)
{
#if LANES == 16
    return _mm512_reduce_add_ps(value);
#elif LANES == 8
    __m128 four = _mm256_castps256_ps128(value) + _mm256_extractf128_ps(value, 1);
    __m128 two = four + _mm_movehl_ps(four, four);
    return two[0] + two[1];
#else
    return (value[0] + value[2]) + (value[1] + value[3]);
#endif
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
#if LANES == 16
    __mmask16 in_range = _mm512_cmp_ps_mask(x, splat(-87.3F), _CMP_NLT_UQ);
    vector result = _mm512_maskz_scalef_ps(in_range, series, n);
    return _mm512_mask_mov_ps(result, _mm512_cmp_ps_mask(x, splat(88.3F), _CMP_GT_OQ), splat(__builtin_inff()));
#else
    vector_mask exponent = (((vector_mask)shifted & 0xFF) + 127) & 0xFF;
    vector result = series * (vector)(exponent << 23);
    result = choose(x < -87.3F, splat(0), result);
    return choose(x > 88.3F, splat(__builtin_inff()), result);
#endif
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
    if (i < count) sum += load_some(a + i, count - i) * load_some(b + i, count - i);
    return lane_sum(sum);
}

#endif
