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
    /* The fields that a short row lacks each take a byte's place after it. Doubling keeps the search through a very
     * long record linear. */
    do {
        size_t needed = in->size + BLOCK_BYTES + 2 * (size_t)CELL_PADDING + MAX_COLUMNS;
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
    in->kept_bounds = malloc((BATCH_FIELDS + MAX_COLUMNS + CELL_PADDING + 2) * sizeof *in->kept_bounds);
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

/* A bit for each of 64 bytes. */
typedef struct block_marks {
    uint64_t separators, quotes, line_ends;
} block_marks;

static inline block_marks find_marks(const char *text, char separator)
{
    block_marks marks = {0};
#ifdef __SSE2__
#pragma GCC unroll 4
    for (int i = 0; i < 64; i += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(text + i));
        __m128i ends =
            _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n')), _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\r')));
        marks.separators |= (uint64_t)(uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(separator))) << i;
        marks.quotes |= (uint64_t)(uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"'))) << i;
        marks.line_ends |= (uint64_t)(uint32_t)_mm_movemask_epi8(ends) << i;
    }
#else
    for (int i = 0; i < 64; i++) {
        marks.separators |= (uint64_t)(text[i] == separator) << i;
        marks.quotes |= (uint64_t)(text[i] == '"') << i;
        marks.line_ends |= (uint64_t)(text[i] == '\n' || text[i] == '\r') << i;
    }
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
        block_marks found = find_marks(text + block, separator);
        for (uint64_t marks = found.separators | found.quotes | found.line_ends; marks; marks &= marks - 1) {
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

/* Each bit becomes the parity of those up to it, which is set from an opening quote to just before its closing one. */
static inline uint64_t within_quotes(uint64_t quotes)
{
#pragma GCC unroll 6
    for (int shift = 1; shift < 64; shift *= 2) quotes ^= quotes << shift;
    return quotes;
}

/* Splits the line at `start` with no branch on its bytes, and returns its end. Returns 0 for one that split_record must
 * judge: of another width, or with a quote that is not closed or that opens in the middle of a field. */
static inline size_t split_line(const char *text, size_t start, char separator, int width, uint32_t *bounds)
{
    uint32_t *bound = bounds;
    *bound = (uint32_t)start;
    uint64_t carried_quote = 0;
    uint64_t may_open = 1;
    for (size_t block = start;; block += 64) {
        block_marks marks = find_marks(text + block, separator);
        uint64_t in_line = (marks.line_ends - 1) & ~marks.line_ends;
        uint64_t quotes = marks.quotes & in_line;
        uint64_t separators = marks.separators & in_line;
        if (quotes | carried_quote) {
            uint64_t inside = within_quotes(quotes) ^ carried_quote;
            if (quotes & inside & ~((separators | quotes) << 1 | may_open)) return 0;
            separators &= ~inside;
            carried_quote = inside >> 63 ? UINT64_MAX : 0;
        }
        may_open = (separators | quotes) >> 63;
        for (; separators; separators &= separators - 1)
            *++bound = (uint32_t)block + 1 + (uint32_t)__builtin_ctzll(separators);
        if (bound - bounds >= width) return 0;
        if (!marks.line_ends) continue;
        size_t end = block + (size_t)__builtin_ctzll(marks.line_ends);
        *++bound = (uint32_t)end + 1;
        return bound - bounds == width && !carried_quote ? end : 0;
    }
}

int64_t records_keep_plain(records *in, int width, int probe, int64_t most)
{
    const char *text = in->text;
    const char separator = in->separator;
    const size_t size = in->size;
    size_t position = in->position;
    uint32_t *bounds = in->bounds;
    int64_t count = 0;
    for (; count < most && probe >= 0; count++, bounds += width + 1) {
        size_t end = split_line(text, position, separator, width, bounds);
        if (!end || end + 1 >= size || !starts_with_digit(text + bounds[probe])) break;
        position = end + 1;
        if (text[end] == '\r' && text[position] == '\n') position++;
    }
    in->position = position;
    in->bounds = bounds;
    in->next_line += count;
    return count;
}

const char *records_field(records *in, int field)
{
    return field >= 0 && field < in->count ? cook_cell(records_raw(in, in->bounds, field), &in->cell) : "";
}
