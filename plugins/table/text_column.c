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
    size_t needed = sizeof(uint64_t);
    for (int64_t row = 0; row < row_count; row++) needed += 4 * cell_at(run, row).size + 1;
    if (needed <= column->capacity) return true;
    free(column->bytes);
    column->bytes = malloc(2 * needed);
    column->capacity = column->bytes ? 2 * needed : 0;
    return column->bytes != NULL;
}

static inline uint64_t word_at(raw_cell cell, size_t offset, uint64_t *out_mask)
{
    uint64_t word;
    memcpy(&word, cell.start + offset, sizeof word);
    *out_mask = htole64(cell.size - offset >= 8 ? UINT64_MAX : (UINT64_C(1) << 8 * (cell.size - offset)) - 1);
    return word & *out_mask;
}

static inline bool are_equal(raw_cell left, raw_cell right)
{
    if (left.size != right.size) return false;
    uint64_t mask = 0;
    for (size_t i = 0; i < left.size; i += 8) {
        if (word_at(left, i, &mask) != word_at(right, i, &mask)) return false;
    }
    return true;
}

/* Copies ASCII that has no quote in it, and nothing to take off at either end. */
static inline bool copy_plain(raw_cell cell, char *out)
{
    if (*cell.start <= '\'' || *cell.start == '=' || cell.start[cell.size - 1] <= ' ') return false;
    uint64_t odd = 0;
    for (size_t i = 0; i < cell.size; i += 8) {
        uint64_t mask = 0;
        uint64_t word = word_at(cell, i, &mask);
        odd |= (word | ((word ^ EACH_BYTE('"')) - EACH_BYTE(1))) & EACH_BYTE(0x80);
        memcpy(out + i, &word, sizeof word);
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

tft_error *read_texts(scan *s, scan_column *column, cell_run run)
{
    if (!reserve(&column->text, run, s->row_count)) return tft_error_no_memory();
    const char **texts = column->cells;
    char *out = column->text.bytes;
    raw_cell above = {0};
    const char *text = NULL;
    for (int64_t row = 0; row < s->row_count; row++) {
        raw_cell cell = cell_at(run, row);
        if (!are_equal(cell, above)) {
            raw_cell inner = without_quotes(cell);
            size_t length = !inner.size || copy_plain(inner, out) ? inner.size : copy_cooked(s, cell, out);
            text = !length || (s->used.markers.count && is_marker(s, out)) ? NULL : out;
            out += length + 1;
            above = cell;
        }
        texts[row] = text;
    }
    return NULL;
}
