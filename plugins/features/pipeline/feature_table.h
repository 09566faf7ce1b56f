/* A table whose rows are computed, batch by batch, each time that it is scanned. */
#ifndef FEATURES_FEATURE_TABLE_H
#define FEATURES_FEATURE_TABLE_H

#include "batch.h"

/* Its columns are the parts of each segment's key, the segment's start if `start_name` is set, and the features. */
typedef struct feature_table {
    tft_table public;
    const feature_layout *layout;
    const char *const *key_names;
    int key_count;
    const char *start_name;
    tft_time_kind start_kind;
    tft_time_kind time_kind; /* of the segments' rows */

    /* Adds every segment to the batch, and flushes it. */
    tft_error *(*add_segments)(const struct feature_table *table, segment_batch *batch);
} feature_table;

/* Fills in `public` from the other fields. The names live in `arena`. */
TFT_CHECKED tft_error *feature_table_finish(feature_table *table, tft_arena *arena);

#endif
