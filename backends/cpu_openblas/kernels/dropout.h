/* Dropout on one row of a tile, with the random numbers of tftrun/random.h. */
#ifndef CPU_DROPOUT_H
#define CPU_DROPOUT_H

#include <tftrun/random.h>

#include "tile.h"

enum { DRAW_BLOCKS = LANES / 2, DRAW_COUNT = 8 * DRAW_BLOCKS, DRAWS_AT_ONCE = 256 };

typedef struct dropout {
    const int64_t *clock;
    uint32_t stream, threshold;
} dropout;

#if LANES > 4
/* One Philox word a lane, in its low half. The high half may hold anything. */
typedef uint64_t words __attribute__((vector_size(4 * LANES)));

static inline words widening_product(words word, uint32_t factor)
{
#if LANES == 16
    return (words)_mm512_mul_epu32((__m512i)word, _mm512_set1_epi64(factor));
#else
    return (words)_mm256_mul_epu32((__m256i)word, _mm256_set1_epi64x(factor));
#endif
}

/* tft_random_draw for DRAW_BLOCKS indices in a row. */
static inline void draw_blocks(const dropout *d, uint32_t sample, uint32_t index, uint16_t *out_draws)
{
    static const uint64_t order[8] = {0, DRAW_BLOCKS / 2, 1, DRAW_BLOCKS / 2 + 1, 2, 6, 3, 7};
    words counter[4] = {
        {0}, d->stream + (words){0}, ((uint32_t)d->clock[2] + sample) + (words){0}, (uint32_t)d->clock[1] + (words){0}};
    memcpy(&counter[0], order, sizeof(words));
    counter[0] += index;
    uint32_t low_key = (uint32_t)d->clock[0];
    uint32_t high_key = (uint32_t)((uint64_t)d->clock[0] >> 32);
#pragma GCC unroll 8
    for (uint32_t round = 0; round < TFT_DRAW_ROUNDS; round++) {
        words first = widening_product(counter[0], 0xD2511F53U);
        words second = widening_product(counter[2], 0xCD9E8D57U);
        counter[0] = (second >> 32) ^ counter[1] ^ (low_key + round * 0x9E3779B9U);
        counter[1] = second;
        counter[2] = (first >> 32) ^ counter[3] ^ (high_key + round * 0xBB67AE85U);
        counter[3] = first;
    }
    /* Unpacking takes the even lanes and then the odd ones, which `order` makes up for. */
    words low = (counter[0] & UINT32_MAX) | counter[1] << 32;
    words high = (counter[2] & UINT32_MAX) | counter[3] << 32;
#if LANES == 16
    _mm512_storeu_si512(out_draws, _mm512_unpacklo_epi64((__m512i)low, (__m512i)high));
    _mm512_storeu_si512(out_draws + DRAW_COUNT / 2, _mm512_unpackhi_epi64((__m512i)low, (__m512i)high));
#else
    _mm256_storeu_si256((__m256i *)out_draws, _mm256_unpacklo_epi64((__m256i)low, (__m256i)high));
    _mm256_storeu_si256((__m256i *)out_draws + 1, _mm256_unpackhi_epi64((__m256i)low, (__m256i)high));
#endif
}

static inline vector_mask load_draws(const uint16_t *draws)
{
#if LANES == 16
    return (vector_mask)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)draws));
#else
    return (vector_mask)_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)draws));
#endif
}
#else
static inline void draw_blocks(const dropout *d, uint32_t sample, uint32_t index, uint16_t *out_draws)
{
    for (uint32_t block = 0; block < DRAW_BLOCKS; block++) {
        tft_random_words drawn = tft_random_draw(d->clock, d->stream, sample, index + block);
        for (int i = 0; i < 8; i++) *out_draws++ = (uint16_t)(drawn.word[i / 2] >> (i % 2 * 16));
    }
}

static inline vector_mask load_draws(const uint16_t *draws)
{
    return (vector_mask){draws[0], draws[1], draws[2], draws[3]};
}
#endif

/* `position` counts the rows of the sample. What is removed becomes -0, and a zero that is kept becomes +0. */
static inline void drop_row(const dropout *d, uint32_t sample, uint32_t position, float *row, int64_t count)
{
    uint32_t index = position * (uint32_t)tft_divide_up(count, 8);
    int32_t threshold = (int32_t)d->threshold;
    float scale = tft_dropout_scale(d->threshold);
    for (int64_t first = 0; first < count; first += DRAWS_AT_ONCE) {
        uint16_t draws[DRAWS_AT_ONCE];
        int64_t part = tft_min(DRAWS_AT_ONCE, count - first);
        for (int64_t i = 0; i < part; i += DRAW_COUNT, index += DRAW_BLOCKS) draw_blocks(d, sample, index, draws + i);
        for (int64_t i = 0; i < part; i += LANES) {
            vector kept = load(row + first + i) * scale + 0.0F;
            store(row + first + i, choose(load_draws(draws + i) < threshold, splat(-0.0F), kept));
        }
    }
}

#endif
