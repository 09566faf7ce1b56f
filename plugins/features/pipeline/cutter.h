/* Cuts series, whose rows come in order of time, into segments. It holds only the rows that a batch still needs. */
#ifndef FEATURES_CUTTER_H
#define FEATURES_CUTTER_H

#include "batch.h"

/* Where to cut each series: at every window that holds a row, or else at every era of the list. */
typedef struct cutting {
    window_grid *windows;
    const tft_era *eras;         /* they rise by their start */
    const char *const *era_keys; /* which take the place of the series' key; may be NULL */
    int64_t era_count;
} cutting;

/* Makes one segment of a series. */
extern const cutting whole_series;

/* Start with the first three fields set, and the others zeroed. */
typedef struct cutter {
    segment_batch *batch;
    int sensor_count;
    cutting cuts;

    /* The rows of earlier series lie before `first`, until their batch is flushed. */
    int64_t *times;
    double *values;
    int64_t first, end, capacity;

    /* The series, and its earliest segment that is not yet in the batch. */
    const char *key;
    bool has_started, has_era;
    tft_era era;
    int64_t next_era;
} cutter;

/* Adds rows to the series, whose key is borrowed until it ends. `cells` are the sensors' numbers, from `first` on. */
TFT_CHECKED tft_error *cutter_add_rows(cutter *cut, const char *key, const int64_t *times, const tft_column *cells,
                                       int64_t first, int64_t count);
/* Later rows belong to another series. Segments may still wait in the batch. */
TFT_CHECKED tft_error *cutter_end_series(cutter *cut);
void cutter_clear(cutter *cut);

#endif
