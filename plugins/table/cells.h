/* One cell as text, a number or a time. The parse functions define what a cell means. Their quick twins, in quick.h,
 * take the commonest forms straight from the file's bytes. */
#ifndef CELLS_H
#define CELLS_H

#include <iconv.h>
#include <tftrun/contracts/time.h>

/* So many bytes after any raw cell's start may be read. */
enum { CELL_PADDING = 64 };

/* A field as the file has it. */
typedef struct raw_cell {
    const char *start;
    size_t size;
} raw_cell;

static inline bool is_digit(char byte)
{
    return (unsigned char)(byte - '0') < 10;
}

/* Takes off the quotes and the spaces around the cell. The result is in `buffer`; it is "" when that has failed. */
const char *cook_cell(raw_cell cell, tft_text *buffer);
/* The same for text that was never in quotes, and keeps any that it has. */
const char *trim_cell(const char *text, tft_text *buffer);

/* Appends a cell as UTF-8, with its zero byte. Bytes that are not UTF-8 are taken as Windows-1252. *converter starts
 * as NULL, and is kept for the next call until converter_close. */
void append_utf8(tft_text *text, const char *cell, iconv_t *converter);
/* NULL for an unknown encoding. */
iconv_t converter_open(const char *encoding);
void converter_close(iconv_t converter);
/* The same for a name or a label, which loses what only guarded it from a spreadsheet, and gets its accents composed.
 */
void append_label(tft_text *text, const char *cell, iconv_t *converter);
/* One such label, in `arena`. NULL when out of memory. */
const char *keep_label(tft_arena *arena, const char *cell);
/* Whether text is written with an apostrophe in front, since a spreadsheet would run it or would drop its own. */
bool needs_formula_guard(const char *text);
/* Joins each letter to the accents that follow it, in place, and returns the new length. */
size_t compose_accents(char *text);

/* *out_symbol is the currency, percent or degree sign that stood beside the number, or NULL. */
bool parse_number(const char *text, char decimal, double *out_value, const char **out_symbol);
/* The decimal mark that a cell shows beyond doubt, or 0. */
char decimal_shown_by(const char *text);
bool parse_infinity(const char *text, double *out_value);
bool parse_truth(const char *text, double *out_value);
bool is_missing_word(const char *text);
bool is_spreadsheet_error(const char *text);

enum { NUMBER_TEXT_BYTES = 48 };
/* Returns the length, which is 0 for NaN. The bytes after the text may be overwritten, and need not hold a zero. */
size_t format_number(double value, bool single, char text[NUMBER_TEXT_BYTES]);

typedef enum date_order { ORDER_UNKNOWN, ORDER_YMD, ORDER_DMY, ORDER_MDY, ORDER_COUNT } date_order;

typedef enum time_format {
    FORMAT_UNKNOWN,
    FORMAT_TEXT,
    FORMAT_DAY,   /* text whose time of day and offset mean nothing */
    FORMAT_MONTH, /* text in which Jan-24 is a month */
    /* The rest are numbers. */
    FORMAT_INTEGER,
    FORMAT_COMPACT,
    FORMAT_WEEK,
    FORMAT_EXCEL,
    FORMAT_UNIX,
    FORMAT_UNIX_MS,
    FORMAT_UNIX_US,
    FORMAT_UNIX_NS,
    FORMAT_COUNT,
} time_format;

typedef struct written_time {
    int64_t local;
    int64_t offset; /* of a time of the kind TFT_TIME_UTC, whose instant is `local` less this */
    tft_time_kind kind;
} written_time;

/* A date in words or with marks between its parts, and any time of day and zone. */
bool parse_date(const char *text, date_order order, bool short_months, written_time *out);
/* Adds a time of day, with any zone, to a date. */
bool parse_clock(const char *text, written_time *time);
/* The Monday of an ISO week. */
bool time_of_week(int year, int week, int64_t *out_time);
/* 1 to 12 for a month's name, else 0. */
int month_named(const char *text);
/* Whether a date has its day and month as numbers before the year; then *out_order is what it shows. */
bool needs_date_order(const char *text, date_order *out_order);

/* Of a time that is an integer, so that any two can be subtracted. */
enum { MOST_INTEGER_DIGITS = 18 };

/* A plain decimal number, exactly. */
typedef struct counted {
    int64_t whole;
    int64_t billionths; /* with the sign of the number */
    int digits, decimals;
} counted;

bool parse_counted(const char *text, counted *out);
/* A number as a time, in one of the formats that are numbers. */
bool time_from_count(counted count, time_format format, written_time *out);

#endif
