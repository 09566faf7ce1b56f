/* Keeping a batch's outputs on the device, as C and as CUDA. */
#ifndef GATHER_H
#define GATHER_H

#ifndef TFTRUN_RANDOM_H
#include <tftrun/random.h>
#endif

/* The input is [batch, rows, columns], and the store [slots, capacity, rows]. */
typedef struct gather_shape {
    int64_t batch, rows, columns, capacity;
    int64_t first;   /* the column of the first slot */
    int64_t windows; /* in the whole list */
    int64_t members; /* whose mean to keep; with 1, each overwrites the one before */
} gather_shape;

/* Keeps `missing` where `mask` is 0. The clock's seed is the number of the member, and its step that of the batch. */
TFT_INLINE void gather_one(gather_shape shape, const int64_t *clock, const float *x, const float *mask, int64_t slot,
                           int64_t sample, int64_t row, float missing, float *store)
{
    int64_t number = clock[1] * shape.batch + sample;
    if (number >= shape.windows) return;
    int64_t at = sample * shape.rows + row;
    float value = mask && mask[at] == 0 ? missing : x[at * shape.columns + shape.first + slot];
    float *kept = store + (slot * shape.capacity + number % shape.capacity) * shape.rows + row;
    *kept = (shape.members > 1 && clock[0] ? *kept : 0) + value / (float)shape.members;
}

#endif
