/* From text to records of fields, by RFC 4180, with any of the three line endings. */
#include <stdlib.h>
#include <string.h>

#include "csv.h"

tft_error *records_open(const csv_table *table, char separator, records **out_records)
{
    records *in = calloc(1, sizeof *in);
    *out_records = in;
    if (!in) return tft_error_no_memory();
    in->separator = separator;
    in->next_line = 1;
    in->fields = malloc(MAX_COLUMNS * sizeof(char *));
    if (!in->fields) return tft_error_no_memory();
    TFT_TRY(stream_open(&in->in, table));
    TFT_TRY(stream_read(&in->in, &in->text));
    if (strncmp(in->text.data, "\xEF\xBB\xBF", 3) == 0) in->position = 3;
    return NULL;
}

void records_close(records *in)
{
    if (!in) return;
    stream_close(&in->in);
    tft_text_clear(&in->text);
    free(in->fields);
    free(in);
}

/* Past a field's closing quote; NULL when the text ends first. */
static char *skip_quoted(char *quote, int64_t *lines)
{
    for (char *next = quote + 1; *next; next++) {
        *lines += *next == '\n';
        if (*next == '"' && *++next != '"') return next;
    }
    return NULL;
}

/* The line ending, or the end of the text, at which the record at `next` stops. A quote counts only at the
 * start of a field. NULL within an open quote. */
static char *record_end(const records *in, char *next, int64_t *lines)
{
    const char *start = next;
    while (next) {
        next += strcspn(next, "\"\r\n");
        if (*next != '"') return next;
        const char *before = next;
        while (before > start && before[-1] == ' ') before--;
        next = before == start || before[-1] == in->separator ? skip_quoted(next, lines) : next + 1;
    }
    return NULL;
}

/* Reads until the text holds the whole next record and the character after its ending. */
static tft_error *load_record(records *in, char **out_end, int64_t *out_lines)
{
    while (true) {
        *out_lines = 1;
        *out_end = record_end(in, in->text.data + in->position, out_lines);
        if (*out_end && (in->in.ended || ((*out_end)[0] && (*out_end)[1]))) return NULL;
        size_t held = in->text.size - in->position;
        if (in->in.ended || (!*out_end && held > MAX_RECORD_BYTES)) return tft_bad_input("a quote is never closed");
        if (held > MAX_RECORD_BYTES)
            return tft_bad_input("a line is longer than the limit of %d bytes", MAX_RECORD_BYTES);
        memmove(in->text.data, in->text.data + in->position, held + 1);
        in->text.size = held;
        in->position = 0;
        /* Doubling keeps the search through a very long record linear. */
        while (!in->in.ended && in->text.size <= 2 * held) TFT_TRY(stream_read(&in->in, &in->text));
    }
}

static bool is_space_at(const char *text, char separator, int *out_bytes)
{
    *out_bytes = text[0] == '\xC2' && text[1] == '\xA0' ? 2 : 1;
    return *out_bytes == 2 || ((*text == ' ' || *text == '\t') && *text != separator);
}

static char *trim(char *start, char *end)
{
    int bytes = 0;
    *end = 0;
    while (is_space_at(start, 0, &bytes)) start += bytes;
    while (end > start) {
        if (end - start >= 2 && is_space_at(end - 2, 0, &bytes) && bytes == 2) {
            end -= 2;
        } else if (is_space_at(end - 1, 0, &bytes)) {
            end--;
        } else {
            break;
        }
    }
    *end = 0;
    return start;
}

/* Unquotes a field in place, and returns where the next one starts, or NULL after the last. */
static char *take_field(char *next, char separator, char **out_field)
{
    while (*next == ' ') next++;
    char *start = next;
    char *out = next;
    if (*next == '"') {
        for (next++; *next && (*next != '"' || *++next == '"'); next++) *out++ = *next;
    }
    for (; *next && *next != separator; next++) *out++ = *next;
    bool more = *next != 0;
    *out_field = trim(start, out);
    return more ? next + 1 : NULL;
}

tft_error *records_next(records *in)
{
    do {
        char *end = NULL;
        int64_t lines = 0;
        in->line = in->next_line;
        in->count = 0;
        in->filled = 0;
        TFT_TRY(load_record(in, &end, &lines));
        if (in->position == in->text.size) return NULL;
        char *next = in->text.data + in->position;
        in->position = (size_t)(end - in->text.data) + (*end != 0) + (end[0] == '\r' && end[1] == '\n');
        in->next_line += lines;
        *end = 0;
        /* DOS programs end a file with Ctrl-Z. */
        if (strcmp(next, "\x1A") == 0) continue;
        for (; next; in->count++) {
            if (in->count == MAX_COLUMNS)
                return tft_bad_input("a line has more than the limit of %d columns", MAX_COLUMNS);
            next = take_field(next, in->separator, &in->fields[in->count]);
            in->filled += *in->fields[in->count] != 0;
        }
    } while (!in->filled);
    return NULL;
}
