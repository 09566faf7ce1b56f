/* From text to records of fields, by RFC 4180, with any of the three line endings. The text is left as it is. */
#include <stdlib.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "csv.h"

/* Moves the unread text to the front, and appends to it. */
static tft_error *load_more(records *in)
{
    size_t held = in->size - in->position;
    if (held) memmove(in->text, in->text + in->position, held);
    in->size = held;
    in->position = 0;
    /* Doubling keeps the search through a very long record linear. */
    do {
        size_t needed = in->size + BLOCK_BYTES + 2 * (size_t)CELL_PADDING;
        if (needed > in->capacity) {
            char *text = realloc(in->text, 2 * needed);
            if (!text) return tft_error_no_memory();
            in->text = text;
            in->capacity = 2 * needed;
        }
        size_t count = 0;
        TFT_TRY(stream_read(&in->in, in->text + in->size, &count));
        in->size += count;
    } while (!in->in.ended && held > BLOCK_BYTES && in->size <= 2 * held);
    /* These line ends stop every search, so that none needs to watch for the end of the text. */
    memset(in->text + in->size, '\n', 2 * (size_t)CELL_PADDING);
    return NULL;
}

tft_error *records_open(const csv_table *table, const csv_file *file, char separator, records **out_records)
{
    records *in = calloc(1, sizeof *in);
    *out_records = in;
    if (!in) return tft_error_no_memory();
    in->separator = separator;
    in->next_line = 1;
    TFT_TRY(stream_open(&in->in, file, table->encoding));
    in->kept_bounds = malloc((BATCH_FIELDS + MAX_COLUMNS + 2) * sizeof *in->kept_bounds);
    in->bounds = in->kept_bounds;
    if (!in->bounds) return tft_error_no_memory();
    TFT_TRY(load_more(in));
    while (memcmp(in->text + in->position, "\xEF\xBB\xBF", 3) == 0) in->position += 3;
    return NULL;
}

void records_close(records *in)
{
    if (!in) return;
    stream_close(&in->in);
    tft_text_clear(&in->cell);
    free(in->text);
    free(in->kept_bounds);
    free(in);
}

/* A bit for each separator, quote and line end among 64 bytes. */
static inline uint64_t find_marks(const char *text, char separator)
{
    uint64_t marks = 0;
#ifdef __SSE2__
#pragma GCC unroll 4
    for (int i = 0; i < 64; i += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(text + i));
        __m128i ends =
            _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n')), _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\r')));
        __m128i others =
            _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(separator)), _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')));
        marks |= (uint64_t)_mm_movemask_epi8(_mm_or_si128(ends, others)) << i;
    }
#else
    for (int i = 0; i < 64; i++)
        marks |= (uint64_t)(text[i] == separator || text[i] == '"' || text[i] == '\n' || text[i] == '\r') << i;
#endif
    return marks;
}

typedef enum split { SPLIT_WHOLE, SPLIT_CUT, SPLIT_IN_QUOTE, SPLIT_STRAY_QUOTE, SPLIT_TOO_WIDE } split;

static bool starts_field(const char *field, const char *quote)
{
    while (*field == ' ') field++;
    return field == quote;
}

/* A quote that was opened by mistake swallows lines up to the next one, which then seldom ends a field. */
static bool may_follow_quote(const char *next, char separator)
{
    while (*next == ' ') next++;
    return *next == separator || *next == '"' || *next == '\n' || *next == '\r';
}

static inline split end_record(records *in, uint32_t *last_bound, size_t end, int64_t inner_lines)
{
    /* A carriage return may have its line feed in the next block. */
    if (end + (in->text[end] == '\r') >= in->size && !in->in.ended) return SPLIT_CUT;
    last_bound[1] = (uint32_t)end + 1;
    in->count = (int)(last_bound + 1 - in->bounds);
    size_t next = end + 1 + (in->text[end] == '\r' && in->text[end + 1] == '\n');
    in->position = next < in->size ? next : in->size;
    in->next_line += 1 + inner_lines;
    return SPLIT_WHOLE;
}

/* A quote counts only at the start of a field, or right after the one that closed it. */
static inline split split_record(records *in)
{
    const char *text = in->text;
    const char separator = in->separator;
    uint32_t *bound = in->bounds;
    const uint32_t *last_allowed = bound + MAX_COLUMNS - 1;
    *bound = (uint32_t)in->position;
    bool quoted = false;
    size_t after_quote = SIZE_MAX;
    int64_t inner_lines = 0;
    for (size_t block = in->position;; block += 64) {
        for (uint64_t marks = find_marks(text + block, separator); marks; marks &= marks - 1) {
            size_t at = block + (size_t)__builtin_ctzll(marks);
            if (!quoted && text[at] == separator) {
                if (bound == last_allowed) return SPLIT_TOO_WIDE;
                *++bound = (uint32_t)at + 1;
            } else if (text[at] != '"') {
                if (!quoted) return end_record(in, bound, at, inner_lines);
                if (at >= in->size) return SPLIT_IN_QUOTE;
                inner_lines += text[at] == '\n';
            } else if (quoted) {
                if (inner_lines && !may_follow_quote(text + at + 1, separator)) return SPLIT_STRAY_QUOTE;
                quoted = false;
                after_quote = at + 1;
            } else {
                quoted = at == after_quote || starts_field(text + *bound, text + at);
            }
        }
    }
}

tft_error *records_next(records *in)
{
    in->line = in->next_line;
    in->count = 0;
    while (in->position < in->size || !in->in.ended) {
        split result = split_record(in);
        if (result == SPLIT_WHOLE) break;
        bool too_long = in->size - in->position > MAX_RECORD_BYTES;
        if (result == SPLIT_TOO_WIDE) return tft_bad_input("a line has more than the limit of %d columns", MAX_COLUMNS);
        if (result == SPLIT_STRAY_QUOTE || (result == SPLIT_IN_QUOTE && (in->in.ended || too_long)))
            return tft_bad_input("a quote is never closed");
        if (too_long) return tft_bad_input("a line is longer than the limit of %d bytes", MAX_RECORD_BYTES);
        if (in->bounds != in->kept_bounds) break;
        TFT_TRY(load_more(in));
    }
    return in->cell.failed ? tft_error_no_memory() : NULL;
}

const char *records_field(records *in, int field)
{
    return field >= 0 && field < in->count ? cook_cell(records_raw(in, in->bounds, field), &in->cell) : "";
}
