/* The CSV reader, in layers: bytes to UTF-8 (stream.c), to records (records.c), to cells (numbers.c and
 * dates.c). layout.c finds the separator and the header, and reader.c makes a tft_table of it all. */
#ifndef CSV_H
#define CSV_H

#include <iconv.h>
#include <tftrun/contracts/table.h>
#include <tftrun/run.h>
#include <zlib.h>

enum { MAX_RECORD_BYTES = 16 << 20, MAX_COLUMNS = 100000, STREAM_BLOCK_BYTES = 1 << 16 };

typedef enum date_order { ORDER_UNKNOWN, ORDER_YMD, ORDER_DMY, ORDER_MDY, ORDER_COMPACT } date_order;

/* A decimal mark that nothing has shown, in a file whose semicolons suggest that 1.050 may be over a thousand. */
#define DECIMAL_IN_DOUBT '?'

typedef struct csv_table {
    tft_table public;
    tft_arena arena;
    int descriptor;
    const char *encoding; /* NULL to detect it */
    char separator;       /* 0 until it is known */
    char decimal;         /* 0 when nothing in the file has shown it */
    date_order order;
    int64_t last_header_line;
    const char *const *missing_values;
    int missing_count;
} csv_table;

typedef struct stream {
    gzFile file;
    iconv_t converter; /* NULL when the bytes pass as they are */
    char pending[STREAM_BLOCK_BYTES];
    size_t pending_bytes;
    bool ended;
} stream;

/* Reads the table's file from its start. Call stream_close whether or not this fails. */
tft_error *stream_open(stream *in, const csv_table *table);
/* Appends more text; nothing once `ended` is set. */
tft_error *stream_read(stream *in, tft_text *text);
void stream_close(stream *in);
/* Appends a cell as UTF-8 with its zero byte. Bytes that are not UTF-8 are taken as Windows-1252. */
void append_cell_text(tft_text *text, const char *cell);

typedef struct records {
    stream in;
    char separator;
    tft_text text;
    size_t position;
    int64_t next_line;

    /* The current record. Its fields have lost their quotes and the spaces around them. */
    int64_t line;
    char **fields;
    int count;
    int filled; /* how many are not empty */
} records;

tft_error *records_open(const csv_table *table, char separator, records **out_records);
/* Skips blank records. At the end `count` is 0. */
tft_error *records_next(records *in);
void records_close(records *in);

/* Sets the separator, the column names and the decimal mark. `header_rows` is 0 to detect it. */
tft_error *detect_layout(csv_table *table, int header_rows, tft_run *run);

tft_error *parse_number(const char *text, char decimal, double *out_value);
/* The decimal mark that a cell shows beyond doubt, or 0. */
char decimal_shown_by(const char *text);
bool is_missing_marker(const csv_table *table, const char *text);

tft_error *parse_time(const char *text, date_order order, int64_t *out_time, tft_time_kind *out_kind);
/* Whether a date has its day and month as numbers before the year; then *out_order is what it shows. */
bool needs_date_order(const char *text, date_order *out_order);

/* Whether a number could be YYYYMMDD or YYYYMM. A column is read so only when all of it could. */
bool is_compact_date(const char *text);

extern const tft_op read_table_op;
extern const tft_op write_table_op;
extern const tft_op write_metrics_op;

#endif
