/* A table: named columns, read as a stream of batches. It may be read any number of times. */
#ifndef TFTRUN_CONTRACTS_TABLE_H
#define TFTRUN_CONTRACTS_TABLE_H

#include <tftrun/tensor.h>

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
    const int64_t *lines;      /* each row's line, rising, for tft_table_place; NULL when it has none */
} tft_batch;

typedef tft_error *tft_batch_reader(void *reader, const tft_batch *batch);

/* A batch of numbers that lie row by row. It is valid during the call that receives it. */
typedef struct tft_rows {
    uint32_t struct_size;
    tft_dtype dtype; /* f32 or f64, as the table chooses; the same throughout a scan */
    int64_t row_count;
    int64_t row_stride;   /* in elements; at least the count of columns that were asked for */
    const void *values;   /* NaN when missing */
    const int64_t *lines; /* as in a tft_batch */
} tft_rows;

typedef tft_error *tft_rows_reader(void *reader, const tft_rows *rows);

/* What goes with a scan whose first column is a time, for a reader that keeps its own calendar.
 *
 * Such a scan gives local times as the clock showed them, and names their zone. Only the reader knows which rows
 * are one series, and so which of two rows in a repeated hour is the later. A plain scan of a table that has a
 * zone gives UTC instead, and decides by the order of the rows. */
typedef struct tft_reading {
    uint32_t struct_size;
    /* Set by the reader: a second column that holds the time of day, or -1. */
    int32_t clock_index;
    /* Set by the reader, or NULL: `learned` of an earlier scan. It settles what this table leaves in doubt, and
     * stands in for settings that the user did not give. */
    const char *remembered;
    /* Set by the table, or left NULL: one line of JSON to store with a model, which holds the date order, the zone,
     * the decimal mark, the markers of missing values and the like. It lives as long as the table. */
    const char *learned;
    /* Set by the table before the first batch, or left NULL: a name for tft_zone_load. Lives as long as the table. */
    const char *zone;
} tft_reading;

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

    /* An older table lacks what follows, so readers go through the functions below. Each may be zero. */

    /* Columns past `column_count` in the two arrays above, which only their exact name finds, such as "file". */
    int32_t hidden_count;
    tft_error *(*scan_times)(const struct tft_table *table, tft_reading *reading, tft_column *columns, int column_count,
                             tft_batch_reader *read, void *reader);
    /* Lines count on from one file to the next. This returns the file, and makes *line the line within it. */
    const char *(*locate)(const struct tft_table *table, int64_t *line);
    /* The zone in which its UTC times are best shown: a name for tft_zone_load. */
    const char *zone;
    /* The indices of the `column_count` columns by strcmp of their names, then by position. It speeds up wide tables.
     */
    const int32_t *by_name;
    /* Scans neighbouring columns, which it holds as numbers, row by row. For tables that lie so anyway. */
    tft_error *(*scan_rows)(const struct tft_table *table, int first_column, int column_count, tft_rows_reader *read,
                            void *reader);
    /* A scan gives every rank the same batches, so ranks may share the work on them. See ranks.h. */
    bool is_same_on_ranks;
    /* So many columns at the front only name the rows. A format that holds a bare matrix leaves them out. */
    int32_t label_count;
} tft_table;

/* One more than the highest index of a column, hidden ones included. */
TFT_API int tft_table_width(const tft_table *table);
TFT_API int tft_table_label_count(const tft_table *table);
/* NULL when it has none. */
TFT_API const char *tft_table_zone(const tft_table *table);

/* `scan`, with a time as the first column. A table that has no `scan_times` is scanned plainly. */
TFT_API TFT_CHECKED tft_error *tft_table_scan_times(const tft_table *table, tft_reading *reading, tft_column *columns,
                                                    int column_count, tft_batch_reader *read, void *reader);

/* Scans the columns `indices` of any table as rows of numbers. Nothing is copied if they are neighbours in a table that
 * has `scan_rows`. */
TFT_API TFT_CHECKED tft_error *tft_table_scan_rows(const tft_table *table, const int32_t *indices, int column_count,
                                                   tft_rows_reader *read, void *reader);

/* For a writer that declares its types first. Sets the kind of each of the first `column_count` columns that is held as
 * times, and 0 for the others and for one with no value. It scans those columns until they have shown their kind,
 * which dates do only at the end. */
TFT_API TFT_CHECKED tft_error *tft_table_find_time_kinds(const tft_table *table, int column_count,
                                                         tft_time_kind *out_kinds);

/* For such a writer on a rank that writes nothing. Ranks may compute a table together while it is scanned, so this
 * finds the kinds and scans all columns just as the first rank does, and drops the cells. */
TFT_API TFT_CHECKED tft_error *tft_table_scan_along(const tft_table *table);

typedef struct tft_place_text {
    char text[320];
} tft_place_text;

/* "sales.csv:12", for a line that a batch has given. */
TFT_API tft_place_text tft_table_place(const tft_table *table, int64_t line);

/* The column that a user means: by its exact name, else in any case and spacing, else by a position such as #2.
 * A name that fits no column, or several, is bad input. */
TFT_API TFT_CHECKED tft_error *tft_table_find_column(const tft_table *table, const char *name, int *out_index);
/* Whether `name` holds * or ?, and is not itself the name of a column. */
TFT_API bool tft_table_is_pattern(const tft_table *table, const char *name);
/* Whether a shell pattern, in any case, fits a column that is not hidden. */
TFT_API bool tft_table_column_fits(const tft_table *table, int index, const char *pattern);
/* Appends to `indices` the columns that `names` mean, each a name or a pattern, unless `is_taken` marks them; and marks
 * them. Both arrays have tft_table_width entries. A name that fits no column is bad input. */
TFT_API TFT_CHECKED tft_error *tft_table_take_columns(const tft_table *table, const char *const *names, int name_count,
                                                      bool *is_taken, int32_t *indices, int *count);
/* Whether the first column alone has no name, as when pandas or R has written the names of the rows. */
TFT_API bool tft_table_has_row_names(const tft_table *table);
/* `column_count` less the columns at the end that have neither a name nor a value, as when each line ends in a
 * separator. It scans the table for them. */
TFT_API TFT_CHECKED tft_error *tft_table_count_filled_columns(const tft_table *table, int *out_count);
/* The name under which tft_table_find_column finds a column again: its position, if its own name is empty or
 * repeated. NULL when out of memory. */
TFT_API const char *tft_table_lasting_name(tft_arena *arena, const tft_table *table, int index);
/* Since 1.2. The name for a format in which each column needs its own. A third column is x_3 if it repeats an x, and #3
 * if it has no name, which `read_table` takes for none again. NULL when out of memory. */
TFT_API const char *tft_table_stored_name(tft_arena *arena, const tft_table *table, int index);

#endif
