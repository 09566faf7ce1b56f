/* Finds the columns that hold something, and yet no number. */
#include <stdlib.h>

#include "csv.h"

typedef struct search {
    tft_column *columns; /* those that have shown no number before this scan */
    int count;
    bool *has_number, *has_other; /* by the table's column */
    bool wants_one_batch, has_stopped;
} search;

static bool is_number(const char *text)
{
    double value = 0;
    const char *symbol = NULL;
    return parse_number(text, '.', &value, &symbol) || parse_number(text, ',', &value, &symbol) ||
           parse_truth(text, &value) || parse_infinity(text, &value);
}

static tft_error *look_at_batch(void *self, const tft_batch *batch)
{
    search *s = self;
    bool is_settled = true;
    for (int i = 0; i < s->count; i++) {
        int index = s->columns[i].index;
        const char *const *texts = batch->columns[i].cells;
        for (int64_t row = 0; row < batch->row_count && !s->has_number[index]; row++) {
            const char *text = texts[row];
            if (!text || (row && text == texts[row - 1]) || is_missing_word(text) || is_spreadsheet_error(text))
                continue;
            s->has_number[index] = is_number(text);
            s->has_other[index] = !s->has_number[index];
        }
        is_settled &= s->has_number[index];
    }
    s->has_stopped = is_settled || s->wants_one_batch;
    return s->has_stopped ? tft_failure("the search has seen enough") : NULL;
}

static tft_error *scan_doubtful(search *s, const tft_table *table, const bool *is_passed_over)
{
    s->count = 0;
    for (int i = 0; i < table->column_count; i++) {
        if (!is_passed_over[i] && !s->has_number[i]) s->columns[s->count++] = (tft_column){i, TFT_COLUMN_TEXT};
    }
    s->has_stopped = false;
    tft_error *error = s->count ? table->scan(table, s->columns, s->count, look_at_batch, s) : NULL;
    if (!s->has_stopped) return error;
    tft_error_destroy(error);
    return NULL;
}

/* The first batch settles most columns, so that the rest is read for the others alone. */
tft_error *find_numberless(const tft_table *table, const bool *is_passed_over, bool *out_is_numberless)
{
    search s = {
        .columns = calloc((size_t)table->column_count, sizeof *s.columns),
        .has_number = calloc((size_t)table->column_count, sizeof *s.has_number),
        .has_other = out_is_numberless,
        .wants_one_batch = true,
    };
    for (int i = 0; i < table->column_count; i++) out_is_numberless[i] = false;
    tft_error *error = s.columns && s.has_number ? scan_doubtful(&s, table, is_passed_over) : tft_error_no_memory();
    s.wants_one_batch = false;
    if (!error) error = scan_doubtful(&s, table, is_passed_over);
    free(s.columns);
    free(s.has_number);
    return error;
}
