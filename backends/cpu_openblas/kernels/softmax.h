#ifndef CPU_SOFTMAX_H
#define CPU_SOFTMAX_H

#include "tile.h"

/* In place, on a row with room for padded(count) floats, whose padding becomes 0. A row that is all minus
 * infinity becomes zeros. */
static inline void softmax_row(float *row, int64_t count)
{
    for (int64_t i = count; i < padded(count); i++) row[i] = -INFINITY;
    vector most = splat(-3e38F);
    for (int64_t i = 0; i < count; i += LANES) most = choose(load(row + i) > most, load(row + i), most);
    float largest = most[0];
    for (int lane = 1; lane < LANES; lane++) largest = most[lane] > largest ? most[lane] : largest;
    vector total = {0};
    for (int64_t i = 0; i < padded(count); i += LANES) {
        vector power = vector_exp(load(row + i) - largest);
        store(row + i, power);
        total += power;
    }
    float scale = lane_sum(total) == 0 ? 0 : 1 / lane_sum(total);
    for (int64_t i = 0; i < count; i += LANES) store(row + i, load(row + i) * scale);
}

#endif
