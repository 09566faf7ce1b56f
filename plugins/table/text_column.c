/* A batch's cells as text. */
#include <stdlib.h>

#include "columns.h"
#include "quick.h"

bool is_marker(const scan *s, const char *text)
{
    for (int i = 0; i < s->used.markers.count; i++) {
        if (strcmp(text, s->used.markers.items[i]) == 0) return true;
    }
    return false;
}

const char *shown_cell(scan *s, const char *text)
{
    enum { LONGEST = 80 };
    s->label.size = 0;
    append_utf8(&s->label, text, &s->converter);
    if (s->label.failed) return "";
    size_t length = strnlen(s->label.data, LONGEST);
    while ((s->label.data[length] & 0xC0) == 0x80) length--;
    s->label.data[length] = 0;
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)s->label.data[i] < ' ') s->label.data[i] = ' ';
    }
    return s->label.data;
}

/* A byte becomes at most four, as \x81 does. Words are copied whole, so the last may run over. */
static bool reserve(text_column *column, cell_run run, int64_t row_count)
{
    size_t needed = 2 * sizeof(uint64_t);
    for (int64_t row = 0; row < row_count; row++) needed += 4 * cell_at(run, row).size + 1;
    if (needed <= column->capacity) return true;
    free(column->bytes);
    column->bytes = malloc(2 * needed);
    column->capacity = column->bytes ? 2 * needed : 0;
    return column->bytes != NULL;
}

/* Up to sixteen bytes, and zeros after them. */
static inline void take_sixteen(const char *bytes, size_t size, uint64_t out_words[2])
{
    static const uint64_t masks[4] = {UINT64_MAX, UINT64_MAX};
    uint64_t mask[2];
    memcpy(mask, (const char *)masks + 16 - (size < 16 ? size : 16), sizeof mask);
    memcpy(out_words, bytes, sizeof mask);
    out_words[0] &= mask[0];
    out_words[1] &= mask[1];
}

/* Copies ASCII that has no quote in it, and nothing to take off at either end. */
static inline bool copy_plain(raw_cell cell, char *out)
{
    if (*cell.start <= '\'' || *cell.start == '=' || cell.start[cell.size - 1] <= ' ') return false;
    uint64_t odd = 0;
    for (size_t i = 0; i < cell.size; i += 16) {
        uint64_t words[2];
        take_sixteen(cell.start + i, cell.size - i, words);
        for (int j = 0; j < 2; j++) odd |= (words[j] | ((words[j] ^ EACH_BYTE('"')) - EACH_BYTE(1))) & EACH_BYTE(0x80);
        memcpy(out + i, words, sizeof words);
    }
    out[cell.size] = 0;
    return !odd;
}

/* Returns the length. */
static size_t copy_cooked(scan *s, raw_cell cell, char *out)
{
    s->label.size = 0;
    append_label(&s->label, cook_cell(cell, &s->cell), &s->converter);
    if (s->label.failed) return 0;
    memcpy(out, s->label.data, s->label.size);
    return s->label.size - 1;
}

/* A spreadsheet saves a long code such as an EAN as 5.70123E+12, and so makes many codes one. */
static void check_rounded_id(scan *s, scan_column *column, const char *text, int64_t row)
{
    if (column->text.has_rounded_id || !is_digit(*text) || !strstr(text, "E+1") || !decimal_shown_by(text)) return;
    column->text.has_rounded_id = true;
    tft_run_notice(s->table->run,
                   "%s: column \"%s\": %s looks like a code that a spreadsheet has rounded, so different codes may "
                   "have become one",
                   tft_table_place(&s->table->public, s->lines[row]).text, column->name, text);
}

/* A cell that the batch has had before, as ids and categories mostly are. Its first sixteen bytes are the key. */
typedef struct known_cell {
    uint64_t words[2];
    raw_cell cell;
    const char *text;
} known_cell;

tft_error *read_texts(scan *s, scan_column *column, cell_run run)
{
    enum { SLOT_BITS = 6 };
    if (!reserve(&column->text, run, s->row_count)) return tft_error_no_memory();
    const char **texts = column->cells;
    char *out = column->text.bytes;
    known_cell known[1 << SLOT_BITS] = {0};
    for (int64_t row = 0, end = s->row_count; row < end; row++) {
        raw_cell cell = cell_at(run, row);
        uint64_t words[2];
        take_sixteen(cell.start, cell.size, words);
        known_cell *slot = &known[(words[0] + 31 * words[1]) * UINT64_C(0x9E3779B97F4A7C15) >> (64 - SLOT_BITS)];
        bool is_known = slot->words[0] == words[0] && slot->words[1] == words[1] && slot->cell.size == cell.size &&
                        (cell.size <= sizeof slot->words ||
                         (slot->cell.start && memcmp(slot->cell.start, cell.start, cell.size) == 0));
        if (!is_known) {
            raw_cell inner = without_quotes(cell);
            size_t length = !inner.size || copy_plain(inner, out) ? inner.size : copy_cooked(s, cell, out);
            bool is_missing = !length || (s->used.markers.count && is_marker(s, out));
            *slot = (known_cell){{words[0], words[1]}, cell, is_missing ? NULL : out};
            if (length > 5 && out[length - 3] == '+') check_rounded_id(s, column, out, row);
            out += length + 1;
        }
        texts[row] = slot->text;
    }
    return NULL;
}
