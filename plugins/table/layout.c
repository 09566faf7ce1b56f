/* Finds the separator, the header and the decimal mark from the first records. */
#include <math.h>
#include <string.h>

#include "csv.h"

enum { SAMPLE_RECORDS = 200, DECIMAL_SAMPLE_RECORDS = 20000 };

typedef struct outline {
    int count;
    int widths[SAMPLE_RECORDS];
    int usual_width;
    int votes;
} outline;

static tft_error *sketch(const csv_table *table, char separator, outline *out)
{
    records *in = NULL;
    *out = (outline){0};
    tft_error *error = records_open(table, separator, &in);
    while (!error && out->count < SAMPLE_RECORDS) {
        /* A fault further down is reported, with its line, when the rows are read. */
        tft_error *fault = records_next(in);
        if (fault && !out->count) error = fault;
        if (fault && out->count) tft_error_destroy(fault);
        if (fault || !in->count) break;
        out->widths[out->count++] = in->count;
    }
    records_close(in);
    for (int i = 0; i < out->count; i++) {
        int votes = 0;
        for (int j = 0; j < out->count; j++) votes += out->widths[j] == out->widths[i];
        if (votes <= out->votes) continue;
        out->votes = votes;
        out->usual_width = out->widths[i];
    }
    return error;
}

/* The separator that splits the most records, and splits them most evenly. The comma comes last, so that
 * it loses a tie: in a file with decimal commas it splits every row but the header. */
static tft_error *choose_separator(csv_table *table, outline *out_outline)
{
    if (table->separator) return sketch(table, table->separator, out_outline);
    int best_score = -1;
    for (const char *candidate = "\t;|,"; *candidate; candidate++) {
        outline seen;
        TFT_TRY(sketch(table, *candidate, &seen));
        int score = 0;
        for (int i = 0; i < seen.count; i++) score += seen.widths[i] > 1 ? 1 + (seen.widths[i] == seen.usual_width) : 0;
        if (2 * score < seen.count) score = *candidate == ',' ? 0 : -1;
        if (score <= best_score) continue;
        best_score = score;
        table->separator = *candidate;
        *out_outline = seen;
    }
    return NULL;
}

static bool is_value(const char *cell)
{
    double number = 0;
    int64_t time = 0;
    tft_time_kind kind = 0;
    date_order order = ORDER_UNKNOWN;
    tft_error *not_number = parse_number(cell, decimal_shown_by(cell) == ',' ? ',' : '.', &number);
    tft_error *not_time = parse_time(cell, ORDER_UNKNOWN, &time, &kind);
    bool value = (!not_number && !isnan(number)) || !not_time || needs_date_order(cell, &order);
    tft_error_destroy(not_number);
    tft_error_destroy(not_time);
    return value;
}

static bool holds_values(const records *in)
{
    for (int i = 0; i < in->count; i++) {
        if (is_value(in->fields[i])) return true;
    }
    return false;
}

/* Titles and comments above the header fill few of the columns. */
static bool is_title(const records *in, int width)
{
    bool is_comment = strncmp(in->fields[0], "# ", 2) == 0 || strncmp(in->fields[0], "sep=", 4) == 0;
    return (is_comment && in->count != width) || 2 * in->filled < width ||
           (in->filled == 1 && width > 1 && *in->fields[0]);
}

static tft_error *take_names(csv_table *table, const records *in)
{
    const char **names = tft_arena_array(&table->arena, in->count, sizeof *names);
    tft_column_type *types = tft_arena_array(&table->arena, in->count, sizeof *types);
    if (!names || !types) return tft_error_no_memory();
    for (int i = 0; i < in->count; i++) {
        tft_text name = {0};
        append_cell_text(&name, in->fields[i]);
        names[i] = name.failed ? NULL : tft_arena_format(&table->arena, "%s", name.data);
        types[i] = TFT_COLUMN_TEXT;
        tft_text_clear(&name);
        if (!names[i]) return tft_error_no_memory();
    }
    table->public.column_count = in->count;
    table->public.column_names = names;
    table->public.column_types = types;
    table->public.header_line = in->line;
    table->last_header_line = in->line;
    return NULL;
}

static tft_error *find_header(csv_table *table, records *in, int width)
{
    int64_t first_line = 0;
    for (int seen = 0; seen < SAMPLE_RECORDS; seen++) {
        TFT_TRY(records_next(in));
        if (!in->count) break;
        if (!first_line) first_line = in->line;
        if (!is_title(in, width)) return take_names(table, in);
    }
    return tft_bad_input("%s", first_line ? "no line names the columns" : "the file is empty");
}

/* A row of units under the header holds no value, although the next row does. */
static tft_error *skip_further_headers(csv_table *table, records *in, int header_rows, tft_run *run)
{
    for (int row = 1; row < header_rows; row++) {
        TFT_TRY(records_next(in));
        table->last_header_line = in->line;
    }
    if (header_rows) return NULL;
    TFT_TRY(records_next(in));
    int64_t line = in->line;
    if (!in->count || holds_values(in)) return NULL;
    TFT_TRY(records_next(in));
    if (!holds_values(in)) return NULL;
    table->last_header_line = line;
    tft_run_notice(run, "%s:%lld holds no number or time, and is taken as part of the header", table->public.name,
                   (long long)line);
    return NULL;
}

static tft_error *find_decimal(csv_table *table, records *in)
{
    int64_t points = 0;
    int64_t commas = 0;
    for (int seen = 0; seen < DECIMAL_SAMPLE_RECORDS && in->count && points + commas < SAMPLE_RECORDS; seen++) {
        for (int i = 0; i < in->count; i++) {
            char mark = decimal_shown_by(in->fields[i]);
            points += mark == '.';
            commas += mark == ',';
        }
        TFT_TRY(records_next(in));
    }
    if (table->separator == ';') table->decimal = DECIMAL_IN_DOUBT;
    if (points + commas) table->decimal = commas > points ? ',' : '.';
    return NULL;
}

tft_error *detect_layout(csv_table *table, int header_rows, tft_run *run)
{
    outline seen = {0};
    records *in = NULL;
    tft_error *error = choose_separator(table, &seen);
    if (!error) error = records_open(table, table->separator, &in);
    if (!error) error = find_header(table, in, seen.usual_width);
    if (!error) error = skip_further_headers(table, in, header_rows, run);
    if (!error && !table->decimal) error = find_decimal(table, in);
    error = tft_error_context(error, "%s:%lld", table->public.name, in && in->line ? (long long)in->line : 1);
    records_close(in);
    return error;
}
