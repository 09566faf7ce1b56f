/* One scan of a table. It gathers a batch of rows, and then reads their cells a column at a time, so that each loop
 * meets one kind of cell. */
#ifndef COLUMNS_H
#define COLUMNS_H

#include "csv.h"

/* One field of a batch's rows. */
typedef struct cell_run {
    const char *text;
    const uint32_t *bounds;
    int stride;
} cell_run;

static inline raw_cell cell_at(cell_run run, int64_t row)
{
    const uint32_t *bounds = run.bounds + row * run.stride;
    return (raw_cell){run.text + bounds[0], bounds[1] - bounds[0] - 1};
}

/* How often something happened in a column, and where first. */
typedef struct tally {
    int64_t count;
    int64_t line;
    double value;
} tally;

/* Two cells at once. A comparison of pairs gives -1 where it holds. */
typedef double number_pair __attribute__((vector_size(16), aligned(8)));
typedef int64_t pair_counts __attribute__((vector_size(16)));

/* The counts of a column's values by sign and power of two, and its extremes. */
enum { MAGNITUDES = 128, TOP_BITS_VALUES = 1 << 12 };
typedef struct spread {
    uint32_t counts[2 * MAGNITUDES]; /* the positive ones first */
    tally lowest, highest;
} spread;

/* Makes the table from a double's sign and exponent to its bin. */
void spread_prepare(uint8_t bins[TOP_BITS_VALUES]);
void spread_add(spread *values, const uint8_t bins[TOP_BITS_VALUES], const double *numbers, const int64_t *lines,
                int64_t count);
void notice_wild_values(const csv_table *table, const char *column, const spread *values);

typedef struct number_column {
    double lowest, highest; /* its valid range */
    const char *symbol;
    tally out_of_range, spreadsheet_errors;
    spread values;
} number_column;

typedef enum clock_format {
    CLOCK_TEXT,
    CLOCK_HOURS,
    CLOCK_HHMM,
    CLOCK_HHMMSS,
    CLOCK_FRACTION,
    CLOCK_MONTH
} clock_format;

typedef struct time_column {
    int date_index;
    int clock_index; /* -1 when there is no second column */
    time_format format;
    clock_format clock;
    date_order order;
    bool has_clock;
    const tft_zone *zone; /* to make local times UTC; NULL to leave them */
    int64_t previous;
    bool has_shared_times;
} time_column;

typedef struct text_column {
    char *bytes;
    size_t capacity;
    bool has_rounded_id;
} text_column;

typedef struct scan_column {
    tft_column *public;
    const char *name; /* for messages */
    void *cells;
    number_column *number;
    time_column time;
    text_column text;
} scan_column;

typedef struct scan {
    csv_table *table;
    tft_arena arena;
    conventions remembered;
    conventions used;
    scan_column *columns;
    int column_count;
    double *marker_values; /* NaN for a marker that is no number */
    uint8_t bins[TOP_BITS_VALUES];
    tft_text cell, label;
    iconv_t converter;
    bool midnights_are_days; /* pandas has no type for dates, and holds them as times */

    /* The file that is being read. */
    const csv_file *file;
    char decimal;          /* 0 until a cell has had a mark */
    bool decimal_is_guess; /* nothing has shown it */

    /* The batch. A column that meets a bad cell lowers `row_count` to that row, so that the first fault is reported. */
    int64_t row_count;
    int64_t *lines;
    int32_t *left_rows;
    cell_run numbers; /* those that are being read */
} scan;

static inline const char *column_name(const scan *s, int index)
{
    return s->table->public.column_names[index];
}

bool is_marker(const scan *s, const char *text);
/* Quotes a cell for a message. The result lasts until the next call. */
const char *shown_cell(scan *s, const char *text);

tft_error *read_texts(scan *s, scan_column *column, cell_run run);

/* Reads what it can of `count` rows, and lists the others in `left`. Returns how many those are. */
int64_t read_plain_numbers(cell_run run, int64_t count, char decimal, double *numbers, int32_t *left);
tft_error *start_numbers(scan *s);
tft_error *read_numbers(scan *s, scan_column *column, cell_run run);
void finish_numbers(const scan *s, const scan_column *column);

/* Reads as far ahead as it takes to decide the column's formats and date order. */
tft_error *survey_times(scan *s, time_column *column);
tft_error *read_times(scan *s, scan_column *column, cell_run dates, cell_run clocks);

/* A column that the file lacks, or the one that names the file. */
tft_error *fill_absent(scan *s, scan_column *column);

/* For a file that a format has opened. `deliver` is called when the columns hold a batch of up to `capacity` rows. */
typedef tft_error *scan_delivery(void *self);
tft_error *read_opened_file(scan *s, int64_t capacity, scan_delivery *deliver, void *self, int64_t *out_rows);
/* What to ask of such a file for one of the table's columns. */
tft_column column_to_ask(const csv_file *file, int index, tft_column_type wanted);
tft_error *load_opened_zone(tft_arena *arena, const csv_file *file, const tft_zone **out_zone);
/* Appends a cell as a CSV file would have it. `zone` may be NULL. */
void spell_cell(tft_text *text, const tft_column *column, int64_t row, const tft_zone *zone);
/* These take cells that need no spelling out. */
bool can_take_numbers(const tft_column *given);
tft_error *take_numbers(scan *s, scan_column *column, const tft_column *given);
bool can_take_times(const scan *s, const scan_column *column, const tft_column *given);
tft_error *take_times(scan *s, scan_column *column, const tft_column *given);

typedef struct valid_range {
    const char *column; /* NULL for all */
    double lowest, highest;
} valid_range;

tft_error *parse_range(tft_arena *arena, const char *text, valid_range *out);

extern const char *const order_names[ORDER_COUNT];

#endif
