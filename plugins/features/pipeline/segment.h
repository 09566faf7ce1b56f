/* The rows that give one row of features. */
#ifndef FEATURES_SEGMENT_H
#define FEATURES_SEGMENT_H

#include <tftrun/contracts/features.h>

/* It points into rows that others own, so segments that overlap cost no copies. */
typedef struct segment {
    const char *key; /* of its series */
    tft_era era;
    int64_t row_count;
    const int64_t *times; /* they never fall; NULL if no feature needs them */
    const double *values; /* of the first sensor; NaN is missing */
    int64_t sensor_stride;
} segment;

static inline const double *segment_sensor(const segment *rows, int sensor)
{
    return rows->values + sensor * rows->sensor_stride;
}

#endif
