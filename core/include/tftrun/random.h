/* Counter-based random numbers: Philox4x32 (Salmon, Moraes, Dror and Shaw, SC 2011).
 *
 * A random value is a function of seed, step, stream, global sample index and position. So it is the same
 * in a fused kernel and in a decomposition, on any backend and at any number of ranks. This file is also
 * compiled into CUDA kernels, which have no standard headers. */
#ifndef TFTRUN_RANDOM_H
#define TFTRUN_RANDOM_H

#ifndef TFT_INLINE
#include <stdint.h>
#define TFT_INLINE static inline
#endif

typedef struct tft_random_words {
    uint32_t word[4];
} tft_random_words;

TFT_INLINE tft_random_words tft_philox(tft_random_words counter, uint64_t key, int rounds)
{
    uint32_t low_key = (uint32_t)key;
    uint32_t high_key = (uint32_t)(key >> 32);
    for (int round = 0; round < rounds; round++) {
        uint64_t first = (uint64_t)0xD2511F53U * counter.word[0];
        uint64_t second = (uint64_t)0xCD9E8D57U * counter.word[2];
        counter.word[0] = (uint32_t)(second >> 32) ^ counter.word[1] ^ low_key;
        counter.word[1] = (uint32_t)second;
        counter.word[2] = (uint32_t)(first >> 32) ^ counter.word[3] ^ high_key;
        counter.word[3] = (uint32_t)first;
        low_key += 0x9E3779B9U;
        high_key += 0xBB67AE85U;
    }
    return counter;
}

/* Seven rounds are the fewest that pass BigCrush in the paper. */
#define TFT_DRAW_ROUNDS 7

/* The `index`th block of a sample. `clock` holds seed, step and first sample; `sample` counts from that. */
TFT_INLINE tft_random_words tft_random_draw(const int64_t *clock, uint32_t stream, uint32_t sample, uint32_t index)
{
    tft_random_words counter = {{index, stream, (uint32_t)clock[2] + sample, (uint32_t)clock[1]}};
    return tft_philox(counter, (uint64_t)clock[0], TFT_DRAW_ROUNDS);
}

/* In (0, 1). */
TFT_INLINE float tft_random_unit(uint32_t word)
{
    return ((float)(word >> 9) + 0.5F) * (1.0F / 8388608.0F);
}

/* Dropout cuts each row into runs of eight elements, and numbers the runs of a sample in order. Element i
 * of a run is dropped when the i-th 16 bits of the run's block, low half first, are below the threshold. */
TFT_INLINE uint32_t tft_dropout_threshold(double rate)
{
    return (uint32_t)(rate * 65536.0);
}

TFT_INLINE float tft_dropout_scale(uint32_t threshold)
{
    return 65536.0F / (float)(65536U - threshold);
}

TFT_INLINE int tft_dropout_drops(const tft_random_words *block, int element, uint32_t threshold)
{
    return ((block->word[element / 2] >> (element % 2 * 16)) & 0xFFFFU) < threshold;
}

#endif
