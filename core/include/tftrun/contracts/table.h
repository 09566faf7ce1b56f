/* A table: named columns, read as a stream of batches. It may be read any number of times. */
#ifndef TFTRUN_CONTRACTS_TABLE_H
#define TFTRUN_CONTRACTS_TABLE_H

#include <tftrun/support.h>

/* The kind of a port that passes a tft_table. */
#define TFT_KIND_TABLE "table"

typedef enum tft_column_type {
    TFT_COLUMN_TEXT = 1,   /* const char *: UTF-8; NULL when missing */
    TFT_COLUMN_NUMBER = 2, /* double: NaN when missing */
    TFT_COLUMN_TIME = 3,   /* int64_t: see tft_time_kind; TFT_TIME_MISSING when missing */
    TFT_COLUMN_FLOAT = 4,  /* a number that holds only single precision, and is written with fewer digits */
} tft_column_type;

#define TFT_TIME_MISSING INT64_MIN

/* All but an integer count microseconds from 1970-01-01T00:00. */
typedef enum tft_time_kind {
    TFT_TIME_INTEGER = 1,
    TFT_TIME_DATE = 2,
    TFT_TIME_LOCAL = 3, /* a date and a time of day, with no zone */
    TFT_TIME_UTC = 4,
} tft_time_kind;

/* One column of a scan. This struct never grows. */
typedef struct tft_column {
    int32_t index;           /* set by the reader: which column of the table */
    tft_column_type type;    /* set by the reader: what to give it as. A cell that is no such thing is an error */
    tft_time_kind time_kind; /* set by the table, for times; 0 until it has seen one */
    const void *cells;       /* set by the table, for each batch */
} tft_column;

/* The table owns a batch and its cells, which are valid during the call that receives them. */
typedef struct tft_batch {
    uint32_t struct_size;
    int64_t row_count;
    const tft_column *columns; /* those that were asked for, in that order */
    const int64_t *lines;      /* each row's line in its file, for messages; NULL when it has none */
} tft_batch;

typedef tft_error *tft_batch_reader(void *reader, const tft_batch *batch);

typedef struct tft_table {
    uint32_t struct_size;
    const char *name; /* for messages: usually the file */
    int32_t column_count;
    const char *const *column_names;
    const tft_column_type *column_types; /* how each is held; all text in a CSV file */
    /* Passes each batch to `read`, and stops at the first error. */
    tft_error *(*scan)(const struct tft_table *table, tft_column *columns, int column_count, tft_batch_reader *read,
                       void *reader);
    int64_t header_line; /* where its file names the columns, for messages; 0 when it has none */
} tft_table;

#endif
