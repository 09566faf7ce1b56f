/* One coordinate of a Sobol point, in Gray-code order, as C and as CUDA. It follows terms.h. */
#ifndef PATHS_SOBOL_H
#define PATHS_SOBOL_H

enum { SOBOL_BITS = 32, SOBOL_DIMENSIONS = 6 };

TFT_INLINE uint32_t reversed_bits(uint32_t word)
{
    word = (word & 0x55555555U) << 1 | (word >> 1 & 0x55555555U);
    word = (word & 0x33333333U) << 2 | (word >> 2 & 0x33333333U);
    word = (word & 0x0F0F0F0FU) << 4 | (word >> 4 & 0x0F0F0F0FU);
    word = (word & 0x00FF00FFU) << 8 | (word >> 8 & 0x00FF00FFU);
    return word << 16 | word >> 16;
}

/* A nested scramble by a hash, after Laine and Karras (2011). Sums and even products carry only upwards, so in the
 * reversed word each digit is flipped by a function of the digits before it, and strata map onto strata. */
TFT_INLINE uint32_t scrambled(uint32_t digits, tft_random_words key)
{
    uint32_t word = reversed_bits(digits) + key.word[0];
    word ^= word * (key.word[1] << 1);
    word += key.word[2];
    word ^= word * (key.word[3] << 1);
    return reversed_bits(word);
}

/* In [0, 1). `directions` holds SOBOL_BITS numbers for each dimension. After 2^32 points the sequence starts again,
 * under another scramble. */
TFT_INLINE float sobol_coordinate(const uint32_t *directions, int dimension, uint64_t index, int scramble,
                                  uint64_t seed)
{
    uint32_t digits = 0;
    uint32_t gray = (uint32_t)index ^ (uint32_t)index >> 1;
    for (int bit = 0; gray; bit++, gray >>= 1) digits ^= gray & 1 ? directions[dimension * SOBOL_BITS + bit] : 0;
    if (scramble) {
        /* No path has this many steps, so no path draws this block. */
        tft_random_words counter = {{(uint32_t)dimension, 0xFFFFFFFFU, (uint32_t)(index >> 32), 0}};
        digits = scrambled(digits, tft_philox(counter, seed, PHILOX_ROUNDS));
    }
    return (float)(digits >> 8) * 0x1p-24F;
}

#endif
