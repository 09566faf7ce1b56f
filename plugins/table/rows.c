/* The records of a file that are data: not the header or a repeat of it, nor blank rows, totals and notes. */
#include <string.h>
#include <strings.h>

#include "csv.h"

tft_error *error_at_line(const csv_file *file, int64_t line, tft_error *error)
{
    return error ? tft_error_context(error, "%s:%lld", file->name, (long long)tft_max(line, 1)) : NULL;
}

static bool row_text(records *in, tft_text *text)
{
    text->size = 0;
    for (int i = 0; i < in->count; i++) tft_text_format(text, "%s\n", records_field(in, i));
    while (text->size && text->data[text->size - 1] == '\n') text->size--;
    tft_text_append(text, "", 0);
    return !text->failed;
}

static tft_error *skip_header(rows *data)
{
    records *in = data->in;
    while (in->next_line <= data->file->last_header_line) {
        TFT_TRY(records_next(in));
        if (!in->count) break;
        if (data->header.count == MOST_HEADER_ROWS) continue;
        bool kept = row_text(in, &data->text) &&
                    tft_list_push(&data->arena, &data->header, tft_arena_format(&data->arena, "%s", data->text.data));
        if (!kept) return tft_error_no_memory();
    }
    return NULL;
}

tft_error *rows_open(rows *data, const csv_table *table, const csv_file *file)
{
    *data = (rows){.file = file, .probe = file->probe};
    /* A repeated header would pass for data. */
    if (file->probe >= 0 && is_digit(*file->names[file->probe])) data->probe = -1;
    tft_error *error = records_open(table, file, file->separator, &data->in);
    if (!error) error = skip_header(data);
    return error_at_line(file, data->in ? data->in->line : 1, error);
}

void rows_close(rows *data)
{
    records_close(data->in);
    tft_text_clear(&data->text);
    tft_arena_clear(&data->arena);
    *data = (rows){0};
}

/* Files that were joined end to end repeat all that is above their data. */
static bool repeats_header(rows *data)
{
    const char *first = records_field(data->in, 0);
    size_t length = strlen(first);
    bool may_repeat = false;
    for (int i = 0; i < data->header.count; i++) may_repeat |= strncasecmp(data->header.items[i], first, length) == 0;
    if (!may_repeat || !row_text(data->in, &data->text)) return false;
    for (int i = 0; i < data->header.count; i++) {
        if (strcasecmp(data->header.items[i], data->text.data) == 0) return true;
    }
    return false;
}

static bool names_a_total(const char *cell)
{
    static const char *const words[] = {"total",          "totals", "subtotal", "sum",     "summe", "gesamt",
                                        "gesamtergebnis", "totaal", "totale",   "totalt",  "i alt", "summa",
                                        "average",        "mean",   "minimum",  "maximum", "min",   "max"};
    for (int i = 0; i < TFT_COUNT(words); i++) {
        size_t length = strlen(words[i]);
        size_t before = strlen(cell) - length;
        if (strlen(cell) < length) continue;
        if (strncasecmp(cell, words[i], length) == 0 && strchr(" :", cell[length])) return true;
        if (before && cell[before - 1] == ' ' && strcasecmp(cell + before, words[i]) == 0) return true;
    }
    return false;
}

/* A series may be called Total, but its rows have their times. */
static bool is_total(const rows *data, int first_filled)
{
    int probe = data->file->probe;
    if (probe < 0 || (!data->file->probe_is_time && first_filled != probe &&
                      !strcasestr(records_field(data->in, first_filled), "total")))
        return false;
    if (strpbrk(records_field(data->in, probe), "0123456789") && first_filled != probe) return false;
    for (int i = first_filled; i <= tft_max(first_filled, probe); i++) {
        if (names_a_total(records_field(data->in, i))) return true;
    }
    return false;
}

/* A row that was cut short after its first value is no note, but an error. */
static bool is_note(const rows *data, int used)
{
    const csv_file *file = data->file;
    const char *first = records_field(data->in, 0);
    bool is_whole = data->in->count >= file->least_width && used <= file->width;
    /* A spreadsheet's ##### or #REF! in place of a date is no comment. */
    bool hides_date = file->probe_is_time && !file->probe && *first && (first[1] == ' ' || is_digit(first[1]));
    if (*first == '#' && (!is_whole || hides_date)) return true;
    if (used > 1 || file->width == 1 || (is_whole && !file->probe_is_time)) return false;
    written_time time;
    if (is_whole && !file->probe && parse_date(first, ORDER_MDY, true, &time)) return false;
    return !is_digit(*first) || strstr(first, " row");
}

static void note_skipped(rows *data, int first_filled)
{
    if (data->skipped_count++) return;
    data->first_skipped_line = data->in->line;
    snprintf(data->first_skipped, sizeof data->first_skipped, "%s", records_field(data->in, first_filled));
}

static tft_error *look_closer(rows *data, bool *out_is_data)
{
    records *in = data->in;
    const csv_file *file = data->file;
    int used = in->count;
    while (used && !*records_field(in, used - 1)) used--;
    /* In a table of one column, a missing value is written as "" so that it is no blank line. */
    *out_is_data = !used && file->width == 1 && in->count == 1 && in->text[in->bounds[0]] == '"';
    if (!used || repeats_header(data)) return data->text.failed ? tft_error_no_memory() : NULL;
    int first_filled = 0;
    while (first_filled < used && !*records_field(in, first_filled)) first_filled++;
    if (is_total(data, first_filled) || is_note(data, used)) {
        note_skipped(data, first_filled);
        return NULL;
    }
    if (in->count < file->least_width || used > file->width) {
        return tft_bad_input("this row has %d field%s, and the header has %d%s",
                             in->count < file->width ? in->count : used, in->count == 1 ? "" : "s", file->width,
                             used > file->width ? "; a value that holds the separator needs quotes" : "");
    }
    for (; in->count < file->width; in->count++) in->bounds[in->count + 1] = in->bounds[in->count] + 1;
    *out_is_data = true;
    return NULL;
}

static inline bool is_plainly_data(const rows *data)
{
    const records *in = data->in;
    return in->count == data->file->width && data->probe >= 0 && starts_with_digit(in->text + in->bounds[data->probe]);
}

tft_error *rows_next(rows *data)
{
    tft_error *error = NULL;
    for (bool is_data = false; !error && !is_data;) {
        error = records_next(data->in);
        if (error || !data->in->count || is_plainly_data(data)) break;
        error = look_closer(data, &is_data);
    }
    return error_at_line(data->file, data->in->line, error);
}
