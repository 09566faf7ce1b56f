/* A table as series: the rows of each together, in order of time, however the table has them. */
#ifndef FEATURES_SERIES_SOURCE_H
#define FEATURES_SERIES_SOURCE_H

#include "clock.h"
#include "columns.h"

/* A key is the cells of a series' columns, joined by this. */
#define KEY_SEPARATOR '\x1f'

typedef struct series_source {
    tft_run *run;
    tft_arena *arena;
    const tft_table *table;
    int32_t *reserved; /* the columns of the key, then those of the time: none, one, or a date and a time of day */
    int key_count, time_count;
    const int32_t *sensors;
    int sensor_count;
    const char *remembered; /* as in a tft_reading */
    bool allows_missing_times;
    bool time_is_rank; /* the time is any number, such as 0.25, and is given as an integer that only keeps its order */

    /* Set by each scan. Without a time, a row's number stands for it. */
    time_base base;
    const char *zone_name;
    const char *learned;

    /* Set by the survey. */
    int64_t row_count;
    bool is_in_order;
} series_source;

/* The source lives in `arena`, and has no sensors yet. */
TFT_CHECKED tft_error *series_source_init(series_source *source, tft_arena *arena, tft_run *run, const tft_table *table,
                                          name_list keys, name_list time);

/* Rows of one series that follow each other. They lie from `first` on in each array, and are valid during the call. */
typedef struct stretch {
    const char *key;
    bool starts_series; /* the stretch before had another key, or there was none */
    int64_t first, count;
    const int64_t *times;
    const int64_t *numbers;  /* each row's place in the table, from 0 */
    const tft_column *cells; /* of the sensors */
    const int64_t *lines;    /* NULL if they are not known */
} stretch;

typedef tft_error *stretch_reader(void *reader, const stretch *rows);

/* In the table's own order. */
TFT_CHECKED tft_error *series_source_scan(series_source *source, stretch_reader *read, void *reader);
/* Reads the keys and times through, to learn whether the rows need sorting. */
TFT_CHECKED tft_error *series_source_survey(series_source *source);
/* After the survey. Series come in the order of their first rows, and rows of one time in the table's order. Sorting
 * takes about `sort_bytes` of memory, and a temporary file if the rows are more than that. */
TFT_CHECKED tft_error *series_source_scan_in_order(series_source *source, int64_t sort_bytes, stretch_reader *read,
                                                   void *reader);

#endif
