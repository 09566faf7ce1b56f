/* Tries each separator on the first records. The lower of those then show what each column holds. */
#include "sample.h"

#include <string.h>

enum { SAMPLE_CELLS = 50000, LEAST_SAMPLE_RECORDS = 16 };

static cell_class class_of(const char *cell)
{
    double number = 0;
    const char *symbol = NULL;
    written_time time;
    date_order order = ORDER_UNKNOWN;
    if (is_missing_word(cell) || is_spreadsheet_error(cell)) return CELL_EMPTY;
    if (!strpbrk(cell, "0123456789")) return CELL_TEXT;
    if (parse_number(cell, '.', &number, &symbol) || parse_number(cell, ',', &number, &symbol)) return CELL_NUMBER;
    return needs_date_order(cell, &order) || parse_date(cell, ORDER_UNKNOWN, true, &time) ? CELL_TIME : CELL_TEXT;
}

static bool keep_record(sample *seen, records *in, sampled *out)
{
    out->line = in->line;
    out->count = in->count;
    out->is_quoted = in->text[in->bounds[0]] == '"';
    out->fields = tft_arena_array(&seen->arena, in->count, sizeof *out->fields);
    for (int i = 0; out->fields && i < in->count; i++) {
        const char *field = records_field(in, i);
        out->fields[i] = tft_arena_copy(&seen->arena, field, (int64_t)strlen(field) + 1, 1);
        if (!out->fields[i]) return false;
        if (*field) out->used = i + 1;
    }
    return out->fields != NULL;
}

static tft_error *read_records(sample *seen, records *in, int64_t first_line, int most)
{
    for (int64_t cells = 0; seen->count < most && (cells < SAMPLE_CELLS || seen->count < LEAST_SAMPLE_RECORDS);) {
        TFT_TRY(records_next(in));
        if (!in->count) break;
        if (in->line < first_line) continue;
        sampled *record = &seen->records[seen->count];
        if (!keep_record(seen, in, record)) return tft_error_no_memory();
        record->follows_blank |= !record->used;
        cells += record->used;
        seen->count += record->used > 0;
    }
    return NULL;
}

/* Titles and notes have one field, so that count needs more votes than others. */
static int usual_width(const sample *seen)
{
    int width = 0;
    int most_votes = 0;
    for (int i = 0; i < seen->count; i++) {
        int count = seen->records[i].count;
        if (count == width) continue;
        int votes = 0;
        for (int j = 0; j < seen->count; j++)
            votes += (seen->records[j].count == count) * (2 * j < seen->count ? 2 : 3);
        votes *= count > 1 ? 3 : 1;
        if (votes <= most_votes) continue;
        most_votes = votes;
        width = count;
    }
    return width;
}

static tft_error *take_sample(const csv_table *table, const csv_file *file, char separator, sample *seen)
{
    tft_arena_clear(&seen->arena);
    memset(seen, 0, sizeof *seen);
    records *in = NULL;
    tft_error *error = records_open(table, file, separator, &in);
    if (!error) error = read_records(seen, in, table->header_line, SAMPLE_RECORDS);
    /* A fault further down is reported, with its line, when the rows are read. */
    if (error && seen->count && tft_error_get_kind(error) == TFT_ERROR_INPUT) {
        tft_error_destroy(error);
        error = NULL;
    }
    error = error_at_line(file, in ? in->line : 1, error);
    records_close(in);
    seen->width = usual_width(seen);
    return error;
}

/* Under one name, rows such as 1,5 are one column with decimal commas. */
static bool is_one_column(const sample *seen)
{
    bool fits = seen->count > 1 && seen->records[0].count == 1;
    for (int i = 1; fits && i < seen->count; i++) {
        const sampled *record = &seen->records[i];
        counted part;
        fits = record->count <= 2 && parse_counted(record->fields[0], &part) && !part.decimals &&
               parse_counted(record->fields[record->count - 1], &part) && !part.decimals;
    }
    return fits;
}

/* The separator that splits the most records, and splits them most evenly. The comma comes last, so that
 * it loses a tie: in a file with decimal commas it splits every row but the header. */
static char choose_separator(const csv_table *table, const csv_file *file, sample *seen)
{
    char best = ',';
    int best_score = 0;
    for (const char *candidate = "\t;|,"; *candidate; candidate++) {
        tft_error_destroy(take_sample(table, file, *candidate, seen));
        int score = 0;
        for (int i = 0; i < seen->count; i++)
            score += seen->records[i].count > 1 ? 1 + (seen->records[i].count == seen->width) : 0;
        if (2 * score < seen->count || score <= best_score) continue;
        best_score = score;
        best = *candidate;
    }
    if (best == ',' && best_score && is_one_column(seen)) best = ';';
    return best;
}

static cell_class column_class(const sample *seen, int field)
{
    int votes[CELL_CLASSES] = {0};
    for (int i = seen->count / 2; i < seen->count; i++) {
        if (seen->records[i].count == seen->width) votes[class_at(&seen->records[i], field)]++;
    }
    cell_class value = votes[CELL_TIME] >= votes[CELL_NUMBER] ? CELL_TIME : CELL_NUMBER;
    if (votes[value] && votes[value] >= votes[CELL_TEXT]) return value;
    return votes[CELL_TEXT] ? CELL_TEXT : CELL_EMPTY;
}

static bool classify(sample *seen)
{
    for (int i = 0; i < seen->count; i++) {
        sampled *record = &seen->records[i];
        record->classes = tft_arena_array(&seen->arena, record->count, sizeof *record->classes);
        if (!record->classes) return false;
        for (int field = 0; field < record->count; field++) record->classes[field] = class_of(record->fields[field]);
        if (record->count == seen->width) seen->used = (int)tft_max(seen->used, record->used);
    }
    seen->holds = tft_arena_array(&seen->arena, seen->width, sizeof *seen->holds);
    if (!seen->holds) return false;
    seen->probe = -1;
    for (int field = 0; field < seen->width; field++) {
        seen->holds[field] = column_class(seen, field);
        if (seen->holds[field] > (seen->probe < 0 ? CELL_TEXT : seen->holds[seen->probe])) seen->probe = field;
    }
    return true;
}

tft_error *sample_read(const csv_table *table, csv_file *file, sample *seen)
{
    file->separator = table->separator;
    if (!file->separator) file->separator = choose_separator(table, file, seen);
    TFT_TRY(take_sample(table, file, file->separator, seen));
    return classify(seen) ? NULL : tft_error_no_memory();
}
