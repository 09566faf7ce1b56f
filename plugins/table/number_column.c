/* A batch's cells as numbers: the decimal mark, the user's markers and the valid ranges. */
#include <math.h>
#include <stdlib.h>

#include "columns.h"
#include "quick.h"

enum { ENOUGH_VOTES = 200, MOST_CELLS_TO_ASK = 500000 };

typedef struct votes {
    int points, commas;
} votes;

static void vote(votes *count, const char *cell)
{
    char mark = decimal_shown_by(cell);
    count->points += mark == '.';
    count->commas += mark == ',';
}

static bool has_votes(votes count)
{
    return count.points + count.commas > 0;
}

/* The columns that are read as numbers decide. Others count only if those show nothing, since a time such as 10.15 or
 * a version looks like a number too. */
static tft_error *count_votes(const scan *s, rows *data, int64_t from_line, votes *out_votes)
{
    votes all = {0};
    for (int64_t cells = 0; cells < MOST_CELLS_TO_ASK && out_votes->points + out_votes->commas < ENOUGH_VOTES;) {
        TFT_TRY(rows_next(data));
        if (!data->in->count) break;
        if (data->in->line < from_line) continue;
        for (int i = 0; i < s->column_count; i++) {
            if (s->columns[i].number)
                vote(out_votes, records_field(data->in, s->file->field_of_column[s->columns[i].public->index]));
        }
        for (int i = 0; !has_votes(*out_votes) && i < data->in->count; i++) vote(&all, records_field(data->in, i));
        cells += data->in->count;
    }
    if (!has_votes(*out_votes)) *out_votes = all;
    return NULL;
}

/* Of a file in another format, only the cells at hand are asked. */
static tft_error *count_votes_at_hand(const scan *s, votes *out_votes)
{
    tft_text cell = {0};
    for (int64_t row = 0; row < s->row_count; row++) vote(out_votes, cook_cell(cell_at(s->numbers, row), &cell));
    bool failed = cell.failed;
    tft_text_clear(&cell);
    return failed ? tft_error_no_memory() : NULL;
}

/* Called at a file's first cell with a mark. Where none shows its meaning, an earlier file or the model may know. */
static tft_error *find_decimal(scan *s, const char *cell)
{
    rows data = {0};
    votes count = {0};
    tft_error *error = s->file->opened ? count_votes_at_hand(s, &count) : rows_open(&data, s->table, s->file);
    if (!error && data.in) error = count_votes(s, &data, s->lines[0] - s->file->lines_before, &count);
    rows_close(&data);
    /* The scan meets a bad row again, in its turn. */
    if (error && tft_error_get_kind(error) != TFT_ERROR_INPUT) return error;
    tft_error_destroy(error);
    if (has_votes(count)) s->used.decimal = count.commas > count.points ? ',' : '.';
    bool may_follow = s->used.decimal == '.' || s->file->separator != ',' || strchr(cell, ',');
    s->decimal_is_guess = !has_votes(count) && !(s->used.decimal && may_follow);
    s->decimal = s->used.decimal;
    if (s->decimal_is_guess) s->decimal = '.';
    return NULL;
}

static tft_error *refuse_number(scan *s, const char *text)
{
    double value = 0;
    const char *symbol = NULL;
    if (!parse_number(text, s->decimal == ',' ? '.' : ',', &value, &symbol))
        return tft_bad_input("\"%s\" is not a number", shown_cell(s, text));
    return tft_bad_input(
        "\"%s\" is not a number with the decimal mark \"%c\" that this file has; see the setting decimal",
        shown_cell(s, text), s->decimal);
}

/* With no sign of the decimal mark a point is taken as one, unless the file suggests that 1.050 is over a thousand. */
static bool doubts_points(const scan *s)
{
    return s->decimal_is_guess && s->file->suggests_commas;
}

static tft_error *check_mark(scan *s, const char *text)
{
    double value = 0;
    const char *symbol = NULL;
    if (!strpbrk(text, ".,")) return NULL;
    if (!s->decimal) TFT_TRY(find_decimal(s, text));
    if (!s->decimal_is_guess || !parse_number(text, ',', &value, &symbol)) return NULL;
    if (strchr(text, ',')) {
        return tft_bad_input("the comma in \"%s\" may mark decimals or thousands; set decimal=, or decimal=.",
                             shown_cell(s, text));
    }
    if (!doubts_points(s) || decimal_shown_by(text) == '.') return NULL;
    return tft_bad_input("the point in \"%s\" may mark decimals or thousands; set decimal=. or decimal=,",
                         shown_cell(s, text));
}

static void count_at(tally *count, int64_t line, double value)
{
    if (!count->count++) *count = (tally){1, line, value};
}

/* East Asian keyboards type full-width digits and marks, which lie at a fixed distance from those of ASCII. */
static const char *narrow_digits(const char *text, tft_text *buffer)
{
    if (!strchr(text, '\xEF')) return text;
    char *out = buffer->data;
    while (*text) {
        bool is_wide = strncmp(text, "\xEF\xBC", 2) == 0 && (unsigned char)text[2] > 0x80;
        *out++ = (char)(is_wide ? (unsigned char)text[2] - 0x60 : *text);
        text += is_wide ? 3 : 1;
    }
    *out = 0;
    return buffer->data;
}

/* Through 15 digits, so that 1.1% is the very number that 0.011 is. */
static double hundredth_of(double value)
{
    char digits[NUMBER_TEXT_BYTES];
    snprintf(digits, sizeof digits, "%.15g", value / 100);
    return strtod(digits, NULL);
}

static tft_error *read_cooked(scan *s, number_column *column, raw_cell cell, int64_t row, double *out_value)
{
    const char *text = narrow_digits(cook_cell(cell, &s->cell), &s->cell);
    const char *symbol = NULL;
    *out_value = NAN;
    if (is_marker(s, text) || (!is_digit(*text) && is_missing_word(text))) return NULL;
    if (is_spreadsheet_error(text)) {
        count_at(&column->spreadsheet_errors, s->lines[row], NAN);
        return NULL;
    }
    if (!is_digit(*text) && parse_truth(text, out_value)) return NULL;
    if (s->table->allows_infinity && parse_infinity(text, out_value)) return NULL;
    TFT_TRY(check_mark(s, text));
    if (!parse_number(text, s->decimal == ',' ? ',' : '.', out_value, &symbol)) return refuse_number(s, text);
    if (symbol && column->symbol && symbol != column->symbol)
        return tft_bad_input("\"%s\" has another unit than the numbers above it", shown_cell(s, text));
    if (symbol) column->symbol = symbol;
    if (symbol && *symbol == '%' && s->table->divides_percent) *out_value = hundredth_of(*out_value);
    return NULL;
}

static void drop_invalid(const scan *s, number_column *column, double *numbers)
{
    for (int i = 0; i < s->used.markers.count; i++) {
        for (int64_t row = 0; row < s->row_count; row++) {
            if (numbers[row] == s->marker_values[i]) numbers[row] = NAN;
        }
    }
    for (int64_t row = 0; s->used.ranges.count && row < s->row_count; row++) {
        if (!(numbers[row] < column->lowest || numbers[row] > column->highest)) continue;
        count_at(&column->out_of_range, s->lines[row], numbers[row]);
        numbers[row] = NAN;
    }
}

static char quick_decimal(const scan *s)
{
    if (doubts_points(s)) return 0;
    return s->decimal;
}

tft_error *read_numbers(scan *s, scan_column *column, cell_run run)
{
    double *numbers = column->cells;
    s->numbers = run;
    char decimal = quick_decimal(s);
    int64_t left_count = read_plain_numbers(run, s->row_count, decimal, numbers, s->left_rows);
    for (int64_t i = 0; i < left_count; i++) {
        int64_t row = s->left_rows[i];
        raw_cell cell = without_quotes(cell_at(run, row));
        numbers[row] = NAN;
        if (!cell.size || quick_number(cell, decimal, &numbers[row])) continue;
        tft_error *error = read_cooked(s, column->number, cell_at(run, row), row, &numbers[row]);
        decimal = quick_decimal(s);
        if (!error) continue;
        s->row_count = row;
        return error;
    }
    drop_invalid(s, column->number, numbers);
    spread_add(&column->number->values, s->bins, numbers, s->lines, s->row_count);
    return NULL;
}

bool can_take_numbers(const tft_column *given)
{
    return given->type == TFT_COLUMN_TIME ? given->time_kind == TFT_TIME_INTEGER : given->type != TFT_COLUMN_TEXT;
}

/* Infinity meets the same rules as its name does in a CSV file. */
static tft_error *read_infinities(scan *s, scan_column *column)
{
    double *numbers = column->cells;
    for (int64_t row = 0; row < s->row_count; row++) {
        if (!isinf(numbers[row])) continue;
        raw_cell cell = numbers[row] < 0 ? (raw_cell){"-inf", 4} : (raw_cell){"inf", 3};
        tft_error *error = read_cooked(s, column->number, cell, row, &numbers[row]);
        if (!error) continue;
        s->row_count = row;
        return error;
    }
    return NULL;
}

/* Returns whether any is infinite. */
static bool copy_numbers(const double *restrict given, double *restrict numbers, int64_t count)
{
    pair_counts found = {0};
    int64_t row = 0;
    for (; row + 1 < count; row += 2) {
        number_pair pair = *(const number_pair *)&given[row];
        *(number_pair *)&numbers[row] = pair;
        found -= (pair == (double)INFINITY) + (pair == -(double)INFINITY);
    }
    if (row < count) numbers[row] = given[row];
    return found[0] || found[1] || (row < count && isinf(given[row]));
}

tft_error *take_numbers(scan *s, scan_column *column, const tft_column *given)
{
    double *numbers = column->cells;
    if (given->type == TFT_COLUMN_TIME) {
        const int64_t *integers = given->cells;
        for (int64_t row = 0, end = s->row_count; row < end; row++)
            numbers[row] = integers[row] == TFT_TIME_MISSING ? (double)NAN : (double)integers[row];
    } else if (copy_numbers(given->cells, numbers, s->row_count)) {
        TFT_TRY(read_infinities(s, column));
    }
    /* -999.9 in single precision is another number. */
    for (int i = 0; given->type == TFT_COLUMN_FLOAT && i < s->used.markers.count; i++) {
        for (int64_t row = 0; row < s->row_count; row++) {
            if ((float)numbers[row] == (float)s->marker_values[i]) numbers[row] = NAN;
        }
    }
    drop_invalid(s, column->number, numbers);
    spread_add(&column->number->values, s->bins, numbers, s->lines, s->row_count);
    return NULL;
}

static bool is_remembered(const scan *s, const char *range)
{
    for (int i = 0; i < s->remembered.ranges.count; i++) {
        if (strcmp(range, s->remembered.ranges.items[i]) == 0) return true;
    }
    return false;
}

/* A range that came with an earlier table may name a column that this one lacks. */
static tft_error *apply_range(scan *s, const char *text)
{
    const tft_table *table = &s->table->public;
    valid_range range;
    TFT_TRY(parse_range(&s->arena, text, &range));
    int named = -1;
    bool is_pattern = range.column && tft_table_is_pattern(table, range.column);
    tft_error *error = range.column && !is_pattern ? tft_table_find_column(table, range.column, &named) : NULL;
    bool fits_any = !is_pattern;
    for (int i = 0; is_pattern && i < table->column_count; i++)
        fits_any |= tft_table_column_fits(table, i, range.column);
    if (!fits_any) error = tft_bad_input("no column of %s matches %s", table->name, range.column);
    if (error && !is_remembered(s, text)) return tft_error_context(error, "valid_range");
    for (int i = 0; !error && i < s->column_count; i++) {
        int index = s->columns[i].public->index;
        bool applies = is_pattern ? tft_table_column_fits(table, index, range.column) : !range.column || index == named;
        if (!applies || !s->columns[i].number) continue;
        s->columns[i].number->lowest = range.lowest;
        s->columns[i].number->highest = range.highest;
    }
    tft_error_destroy(error);
    return NULL;
}

tft_error *start_numbers(scan *s)
{
    spread_prepare(s->bins);
    s->marker_values = tft_arena_array(&s->arena, s->used.markers.count, sizeof *s->marker_values);
    if (!s->marker_values) return tft_error_no_memory();
    for (int i = 0; i < s->used.markers.count; i++) {
        const char *marker = s->used.markers.items[i];
        const char *symbol = NULL;
        if (!parse_number(marker, strchr(marker, ',') ? ',' : '.', &s->marker_values[i], &symbol))
            s->marker_values[i] = NAN;
    }
    for (int i = 0; i < s->column_count; i++) {
        tft_column_type type = s->columns[i].public->type;
        if (type != TFT_COLUMN_NUMBER && type != TFT_COLUMN_FLOAT) continue;
        number_column fresh = {-INFINITY, INFINITY, .values = {.lowest.value = INFINITY, .highest.value = -INFINITY}};
        s->columns[i].number = tft_arena_copy(&s->arena, &fresh, 1, sizeof fresh);
        if (!s->columns[i].number) return tft_error_no_memory();
    }
    for (int i = 0; i < s->used.ranges.count; i++) TFT_TRY(apply_range(s, s->used.ranges.items[i]));
    return NULL;
}

void finish_numbers(const scan *s, const scan_column *column)
{
    const csv_table *table = s->table;
    const number_column *number = column->number;
    const char *name = column->name;
    tally outside = number->out_of_range;
    if (outside.count) {
        tft_run_notice(
            table->run, "%s: column \"%s\": %.10g is outside valid_range, and is taken as missing (%lld in all)",
            tft_table_place(&table->public, outside.line).text, name, outside.value, (long long)outside.count);
    }
    if (number->spreadsheet_errors.count) {
        tft_run_notice(table->run, "%s: column \"%s\": a spreadsheet's error is taken as missing (%lld in all)",
                       tft_table_place(&table->public, number->spreadsheet_errors.line).text, name,
                       (long long)number->spreadsheet_errors.count);
    }
    if (number->symbol && *number->symbol == '%' && !table->divides_percent)
        tft_run_notice(table->run, "%s: column \"%s\" is in percent, and 5%% is read as 5", table->public.name, name);
    notice_wild_values(table, name, &number->values);
}
