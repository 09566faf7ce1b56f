#ifndef CPU_SOFTMAX_H
#define CPU_SOFTMAX_H

#include "tile.h"

/* In place, on a row with room for padded(count) floats, whose padding becomes 0. A row that is all minus
 * infinity becomes zeros. */
static inline void softmax_row(float *row, int64_t count)
{
    for (int64_t i = count / LANES * LANES; i < padded(count); i += LANES)
        store(row + i, choose(first_lanes(count - i), load(row + i), splat(-INFINITY)));
    vector most = splat(-3e38F);
    for (int64_t i = 0; i < count; i += LANES) most = choose(load(row + i) > most, load(row + i), most);
#pragma GCC unroll 4
    for (int round = 1; round < LANES; round *= 2) {
        vector low = SHUFFLE(most, most, ZIP(0));
        vector high = SHUFFLE(most, most, ZIP(LANES / 2));
        most = choose(high > low, high, low);
    }
    vector total = {0};
    for (int64_t i = 0; i < padded(count); i += LANES) {
        vector power = vector_exp(load(row + i) - most);
        store(row + i, power);
        total += power;
    }
    float scale = lane_sum(total) == 0 ? 0 : 1 / lane_sum(total);
    for (int64_t i = 0; i < count; i += LANES) store(row + i, load(row + i) * scale);
}

#endif
