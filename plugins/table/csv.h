/* The CSV reader, in layers: a path to files (files.c), bytes to UTF-8 (stream.c), to records (records.c), to the rows
 * under the header (sample.c, layout.c and rows.c), to columns of cells (columns.h). reader.c makes a tft_table of it
 * all. A file in another plugin's format (formats.c) joins at the columns of cells. */
#ifndef CSV_H
#define CSV_H

#include <iconv.h>
#include <jansson.h>
#include <tftrun/contracts/table_format.h>
#include <tftrun/contracts/time.h>
#include <tftrun/run.h>
#include <zlib.h>

#include "cells.h"

enum {
    MAX_RECORD_BYTES = 16 << 20,
    MAX_COLUMNS = 100000,
    MOST_HEADER_ROWS = 64, /* that are known again where they repeat */
    /* A batch's text, fields and cells together stay within a core's second-level cache. */
    BLOCK_BYTES = 1 << 17,
    BATCH_FIELDS = 1 << 14,
};

/* How cells are read: what the user set, then what a model remembers, then what the file shows. Zero is unset. */
typedef struct conventions {
    char decimal;
    date_order order;
    time_format format;
    bool zoned; /* the times came with offsets */
    const char *zone;
    tft_list markers;
    tft_list ranges;
} conventions;

typedef bool gives_function(const tft_table *table, int index, tft_column_type type);

typedef struct csv_file {
    const char *name;  /* its path, unless it was a pipe */
    const char *label; /* its cell in the column "file" */
    int kept;          /* the descriptor of a pipe's copy, or -1 */
    int64_t lines_before;
    bool has_notices;

    /* Where it is no CSV. An operator's own table has no format. */
    const tft_table_format *format;
    const tft_table *opened;
    gives_function *also_gives;

    char separator;
    int width;
    int least_width; /* a row may leave out unnamed columns at its end */
    const char **names;
    int *field_of_column; /* -1 for a column of the table that this file lacks */
    int known_columns;    /* of the table, once this file's were added */
    int64_t header_line;  /* 0 when there is none */
    int64_t last_header_line;
    /* The first column of times, else of numbers, or -1. A row with a digit there is data, which spares nearly all
     * rows a closer look. */
    int probe;
    bool probe_is_time;
    bool suggests_commas; /* as decimal marks: it has semicolons, or dates such as 13.01.2024 */
} csv_file;

typedef struct csv_table {
    tft_table public;
    tft_arena arena;
    tft_run *run;
    tft_list files;
    int files_with_notices;
    const char *encoding; /* NULL to detect it */
    char separator;       /* 0 to detect it */
    int header_rows;      /* -1 to detect it */
    int64_t header_line;  /* 0 to detect it */
    conventions given;
    bool allows_infinity, divides_percent;

    /* Where it is the result of the attribute `query`. */
    const char *query;
    const struct csv_table *source;
    bool follows_model;
} csv_table;

/* A table with the node's settings and no files yet, which the run owns. */
tft_error *table_create(tft_node *node, tft_run *run, csv_table **out_table);
/* Makes `opened` its one file. `also_gives` may be NULL. */
tft_error *table_adopt(csv_table *table, const tft_table *opened, gives_function *also_gives);
/* NULL for a table of another plugin. */
const csv_table *as_csv_table(const tft_table *table);

static inline int64_t most_batch_rows(int column_count)
{
    return tft_divide_up(BATCH_FIELDS, column_count + 1);
}

static inline csv_file *file_at(const csv_table *table, int index)
{
    return table->files.items[index];
}

tft_error *settings_read(csv_table *table, const tft_node *node);
/* Both keep what they make in `arena`. `text` may be NULL. */
tft_error *conventions_from_text(tft_arena *arena, const char *text, conventions *out);
tft_error *conventions_to_text(tft_arena *arena, const conventions *used, const char **out_text);

/* A JSON string of text that may not be UTF-8, or NULL. */
json_t *json_text(const char *text);

/* Lists the files that `path` means: itself, standard input, a folder, a pattern, or several of these with commas. */
tft_error *files_find(csv_table *table, const char *path);
/* A notice that starts with the file's name. Of a thousand files that are alike, only the first few get theirs. */
void file_notice(csv_table *table, csv_file *file, const char *format, ...) TFT_PRINTF(3);
void file_close(csv_file *file);

/* Both give NULL for CSV. */
extern const tft_table_format given_format;
const tft_table_format *format_of(const tft_run *run, const char *path);
const tft_table_format *format_by_prefix(const tft_run *run, const char *path);
/* `path` may be NULL. */
tft_error *format_check(tft_run *run, const char *path, bool is_written);
tft_error *format_write(const tft_table_format *format, tft_run *run, const tft_table *table, const char *path);
tft_error *file_open_in_format(csv_table *table, csv_file *file);
tft_error *file_take_opened(csv_table *table, csv_file *file, const tft_table *opened);

/* The table as `given` reads it, with the columns of CSV files held as what they hold. `given` is borrowed. */
tft_error *view_with_types(const csv_table *table, const conventions *given, const tft_table **out_table);
tft_error *find_types(tft_run *run, const tft_table *table, const tft_table **out_table);
tft_error *find_numberless(const tft_table *table, const bool *is_passed_over, bool *out_is_numberless);

tft_error *query_check(const tft_node *node, tft_run *run);
/* Makes `result` what the query gives, in which `source` is called data. */
tft_error *query_open(csv_table *result, const csv_table *source, const char *text);
/* Runs the query again if a model remembers settings that it has not had. */
tft_error *query_follow_model(csv_table *result, const conventions *used);

typedef struct stream {
    int descriptor;
    int64_t offset;
    bool is_gzip, within_member;
    z_stream inflater;
    unsigned char packed[1 << 16];
    iconv_t converter; /* NULL when the bytes pass as they are */
    char pending[BLOCK_BYTES / 4];
    size_t pending_bytes;
    bool ended;
} stream;

/* Call stream_close whether or not this fails. A file may have several streams at once. */
tft_error *stream_open(stream *in, const csv_file *file, const char *encoding);
/* Writes up to BLOCK_BYTES of text, with no zero byte in it, and sets `ended` with the last. */
tft_error *stream_read(stream *in, char *text, size_t *out_bytes);
void stream_close(stream *in);

typedef struct records {
    stream in;
    char separator;
    char *text; /* followed by CELL_PADDING readable bytes */
    size_t size, capacity, position;
    int64_t next_line;

    /* The current record. Field i runs from bounds[i] to the separator before bounds[i + 1]. */
    int64_t line;
    int count;
    uint32_t *bounds;
    /* A caller keeps records by moving `bounds` past them, up to BATCH_FIELDS entries from here. */
    uint32_t *kept_bounds;
    tft_text cell;
} records;

tft_error *records_open(const csv_table *table, const csv_file *file, char separator, records **out_records);
/* `count` is 0 at the end, and also when the text would have to move while records are kept. */
tft_error *records_next(records *in);
/* Keeps up to `most` records, for as long as each is one line of `width` fields with a digit at `probe`. Returns their
 * count. */
int64_t records_keep_plain(records *in, int width, int probe, int64_t most);
void records_close(records *in);

static inline raw_cell records_raw(const records *in, const uint32_t *bounds, int field)
{
    return (raw_cell){in->text + bounds[field], bounds[field + 1] - bounds[field] - 1};
}

static inline bool starts_with_digit(const char *field)
{
    if (is_digit(*field)) return true;
    field += *field == ' ';
    field += *field == '"';
    field += *field == '-';
    return is_digit(*field);
}

/* A field of the current record without its quotes and the spaces around it. It lasts until the next call, and is
 * empty past the last field. */
const char *records_field(records *in, int field);

/* Finds the separator and the header. A file with nothing in it gets no columns. */
tft_error *detect_layout(csv_table *table, csv_file *file);

/* The rows of one file's data. */
typedef struct rows {
    const csv_file *file;
    records *in;
    int probe;
    tft_arena arena;
    tft_list header; /* the records above the data, as text */
    tft_text text;
    /* Totals and notes that were left out. */
    int64_t skipped_count, first_skipped_line;
    char first_skipped[64];
} rows;

/* Call rows_close whether or not this fails. */
tft_error *rows_open(rows *data, const csv_table *table, const csv_file *file);
/* Like records_next, but the record is a row of data and has the file's width. */
tft_error *rows_next(rows *data);
void rows_close(rows *data);
tft_error *error_at_line(const csv_file *file, int64_t line, tft_error *error);

tft_error *scan_csv(const tft_table *table, tft_reading *reading, tft_column *columns, int column_count,
                    tft_batch_reader *read, void *reader);

extern const tft_table_services table_services;
/* For the node of write_table. */
tft_error *write_csv(tft_node *node, tft_run *run, const tft_table *table);

extern const tft_op read_table_op;
extern const tft_op sql_op;
extern const tft_op write_table_op;
extern const tft_op write_metrics_op;

#endif
