/* The normals of a vector of lanes, drawn some steps ahead.
 *
 * From a counter to a normal is a chain of about 150 cycles, which is more than a core overlaps with the next one. So
 * each stage runs over a buffer in a loop of its own. */
#ifndef CPU_DRAWS_H
#define CPU_DRAWS_H

#include "numbers.h"

#include "paths/normals.h"

/* A word of Philox lies in the low half of a 64-bit lane, where one instruction gives both halves of its product.
 * Nothing reads the high halves, so they are never cleared. */
typedef uint32_t narrow_words __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t wide_words __attribute__((vector_size(VECTOR_BYTES)));

/* A vector of floats takes two vectors of words. Four of those at once hide the latency of a round. */
enum { HALVES = 64 / BITS, CHAINS = 4, DRAWS_AT_ONCE = CHAINS / HALVES, DRAWS_AHEAD = 32 };

typedef struct path_draws {
    numbers ahead[DRAWS_AHEAD + DRAWS_AT_ONCE][GROUP_PATHS];
    wide_words keys[2 * PHILOX_ROUNDS];
    path_course course;
    int taken, filled;
} path_draws;

PATH_INLINE wide_words splat_word(uint32_t word)
{
    return (wide_words)((narrow_words){0} + word);
}

PATH_INLINE wide_words word_products(wide_words words, uint64_t factor)
{
#ifdef INTRINSIC
    return (wide_words)INTRINSIC(mul_epu32)((native_integers)words, (native_integers)((wide_words){0} + factor));
#else
    return (words & UINT32_MAX) * factor;
#endif
}

PATH_INLINE void philox_round(wide_words *words, const wide_words *keys)
{
    wide_words first = word_products(words[0], PHILOX_FIRST_FACTOR);
    wide_words second = word_products(words[2], PHILOX_SECOND_FACTOR);
    words[0] = (second >> 32) ^ (words[1] ^ keys[0]);
    words[1] = second;
    words[2] = (first >> 32) ^ (words[3] ^ keys[1]);
    words[3] = first;
}

/* The lane that each word of a half goes to. Floats come in fours, two from each half, as one shuffle puts them. */
PATH_INLINE wide_words lanes_of_half(int half)
{
    wide_words lanes = {0};
    UNROLLED
    for (int i = 0; i < LANES / HALVES; i++) lanes[i] = (uint64_t)(HALVES == 1 ? i : i / 2 * 4 + 2 * half + i % 2);
    return lanes;
}

/* One of the four words of each lane's block. */
PATH_INLINE numbers signed_word(wide_words (*halves)[4], int word)
{
#if BITS == 32 && defined(INTRINSIC)
    numbers joined = INTRINSIC(shuffle_ps)((numbers)halves[0][word], (numbers)halves[1][word], 0x88);
    return __builtin_convertvector((signed_lanes)joined, numbers);
#elif BITS == 32
    return (numbers){(number)(int32_t)halves[0][word][0], (number)(int32_t)halves[0][word][1],
                     (number)(int32_t)halves[1][word][0], (number)(int32_t)halves[1][word][1]};
#else
    return (numbers)(((halves[0][word] ^ 1U << 31) & UINT32_MAX) | (wide_words)splat(ROUNDER)) - (ROUNDER + 0x1p31);
#endif
}

/* At least `count` draws, which go on from `group` and `step` by their strides. */
PATH_INLINE void draw_words(const path_draws *draws, uint32_t group, int group_stride, int step, int step_stride,
                            int count, numbers (*restrict out_words)[GROUP_PATHS])
{
    for (int first = 0; first < count; first += DRAWS_AT_ONCE) {
        wide_words chains[CHAINS][4];
        UNROLLED
        for (int chain = 0; chain < CHAINS; chain++) {
            int draw = first + chain / HALVES;
            chains[chain][0] = lanes_of_half(chain % HALVES) + splat_word(group + (uint32_t)(draw * group_stride));
            chains[chain][1] = splat_word((uint32_t)(step + draw * step_stride));
            chains[chain][2] = splat_word(draws->course.contract);
            chains[chain][3] = splat_word(draws->course.high);
        }
        UNROLLED
        for (int i = 0; i < PHILOX_ROUNDS; i++) {
            UNROLLED
            for (int chain = 0; chain < CHAINS; chain++) philox_round(chains[chain], &draws->keys[2 * i]);
        }
        UNROLLED
        for (int i = 0; i < DRAWS_AT_ONCE * 4; i++)
            out_words[first + i / 4][i % 4] = signed_word(&chains[i / 4 * HALVES], i % 4);
    }
}

/* Fills the buffer from this round and step on, and says how far. */
PATH_INLINE int draw_words_ahead(path_draws *draws, int round, int step)
{
    const path_course *course = &draws->course;
    int filled = 0;
    if (course->steps == 1) {
        filled = (int)tft_min(course->rounds - round, DRAWS_AHEAD);
        draw_words(draws, group_of(course, round), course->stride, 0, 0, filled, draws->ahead);
        return filled;
    }
    for (; filled < DRAWS_AHEAD && round < course->rounds; round++, step = 0) {
        int count = (int)tft_min(course->steps - step, DRAWS_AHEAD - filled);
        draw_words(draws, group_of(course, round), 0, step, 1, count, &draws->ahead[filled]);
        filled += count;
    }
    return filled;
}

static __attribute__((noinline)) void draw_ahead(path_draws *draws, int round, int step)
{
    int filled = draw_words_ahead(draws, round, step);
    for (int n = 0; n < filled; n++) {
        UNROLLED
        for (int i = 0; i < GROUP_PATHS; i += 2) draws->ahead[n][i] = squared_radius(draws->ahead[n][i]);
    }
    for (int n = 0; n < filled; n++) {
        UNROLLED
        for (int i = 0; i < GROUP_PATHS; i += 2)
            normal_pair(draws->ahead[n][i], draws->ahead[n][i + 1], &draws->ahead[n][i]);
    }
    draws->taken = 0;
    draws->filled = filled;
}

PATH_INLINE void begin_draws(path_draws *draws, path_course course)
{
    for (uint32_t i = 0; i < 2 * PHILOX_ROUNDS; i++) draws->keys[i] = splat_word(round_key(course.seed, i));
    draws->course = course;
    draws->taken = draws->filled = 0;
}

/* Every step of every round must be drawn, in order. */
PATH_INLINE void draw_normals(path_draws *draws, int round, int step, numbers *out_normals)
{
    if (__builtin_expect(draws->taken == draws->filled, 0)) draw_ahead(draws, round, step);
    UNROLLED
    for (int i = 0; i < GROUP_PATHS; i++) out_normals[i] = draws->ahead[draws->taken][i];
    draws->taken++;
}

#endif
