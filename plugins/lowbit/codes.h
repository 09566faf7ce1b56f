/* The packed form and the rounding of activations, as C and as CUDA. docs/low-bit.md is the specification. */
#ifndef CODES_H
#define CODES_H

#ifndef TFT_INLINE
#include <math.h>
#include <stdint.h>
#define TFT_INLINE static inline
#endif

/* A tiled kernel sums this many columns, and then scales those sums. */
enum { SLAB = 128 };

typedef enum rounding { ROUND_NONE, ROUND_FP16, ROUND_INT8 } rounding;

TFT_INLINE int level_of_code(int bits, unsigned code)
{
    return bits == 4 ? (int)code - 8 : (int)(code & 1) - (int)(code >> 1);
}

TFT_INLINE unsigned code_of_level(int bits, float level)
{
    float whole = level == level ? rintf(level) : 0;
    if (bits == 4) return (unsigned)(fminf(fmaxf(whole, -8), 7) + 8);
    return whole > 0 ? 1 : whole < 0 ? 2 : 0;
}

TFT_INLINE int level_at(int bits, const uint8_t *row, int64_t column)
{
    int64_t bit = column * bits;
    return level_of_code(bits, row[bit >> 3] >> (bit & 7) & ((1U << bits) - 1));
}

/* Unlike fmaxf, it keeps a NaN. */
TFT_INLINE float larger_magnitude(float largest, float value)
{
    return fabsf(value) > largest || value != value ? fabsf(value) : largest;
}

/* What a row of activations is multiplied by before it is rounded to int8. */
TFT_INLINE float int8_factor(float largest)
{
    return 127 / larger_magnitude(largest, 1e-5F);
}

/* In a row that is not finite, the division by the factor gives NaN whatever this does. */
TFT_INLINE float int8_level(float value, float factor)
{
    return fminf(fmaxf(rintf(value * factor), -128), 127);
}

#endif
