/* A scan's pass through a file that a format has opened. Cells that are held as the reader wants them are copied. Any
 * others are spelt out and read as a CSV file's would be, so that a table means the same in every format. */
#include <math.h>
#include <string.h>

#include "columns.h"

typedef struct spelling {
    tft_text text;
    uint32_t *bounds;
} spelling;

typedef struct opened_pass {
    scan *s;
    int64_t capacity;
    scan_delivery *deliver;
    void *self;
    int64_t rows_before;
    const tft_zone *zone;

    tft_column *asked; /* of the file; the column of the time of day comes last */
    int asked_count;
    int *asked_for; /* by the scan's column; -1 where the file has none */
    spelling cells, clocks;
    tft_arena labels; /* the batch's texts that had to be tidied */
} opened_pass;

static void spell_integer(tft_text *text, int64_t value)
{
    char digits[24];
    char *first = digits + sizeof digits;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do {
        *--first = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (value < 0) *--first = '-';
    tft_text_append(text, first, (size_t)(digits + sizeof digits - first));
}

static void spell_time(tft_text *text, int64_t time, tft_time_kind kind, const tft_zone *zone)
{
    if (kind == TFT_TIME_INTEGER) {
        spell_integer(text, time);
        return;
    }
    tft_time_text spelt = zone && kind == TFT_TIME_UTC ? tft_zone_format(zone, time) : tft_time_format(time, kind);
    tft_text_append(text, spelt.text, strlen(spelt.text));
}

/* A whole number may be a code or a count of seconds, which an exponent would spoil. */
static void spell_number(tft_text *text, double value, bool single)
{
    char digits[NUMBER_TEXT_BYTES];
    if (value == rint(value) && fabs(value) < 0x1p62) {
        spell_integer(text, (int64_t)value);
    } else {
        tft_text_append(text, digits, format_number(value, single, digits));
    }
}

void spell_cell(tft_text *text, const tft_column *column, int64_t row, const tft_zone *zone)
{
    tft_text_append(text, "", 0);
    if (column->type == TFT_COLUMN_TEXT) {
        const char *cell = ((const char *const *)column->cells)[row];
        if (cell) tft_text_append(text, cell, strlen(cell));
    } else if (column->type == TFT_COLUMN_TIME) {
        int64_t time = ((const int64_t *)column->cells)[row];
        if (time != TFT_TIME_MISSING) spell_time(text, time, column->time_kind, zone);
    } else {
        spell_number(text, ((const double *)column->cells)[row], column->type == TFT_COLUMN_FLOAT);
    }
}

static tft_error *spell_run(const opened_pass *p, const tft_column *column, spelling *out, cell_run *out_run)
{
    static const char padding[CELL_PADDING];
    out->text.size = 0;
    for (int64_t row = 0; row < p->s->row_count; row++) {
        spell_cell(&out->text, column, row, p->zone);
        tft_text_append(&out->text, "\n", 1);
        out->bounds[row + 1] = (uint32_t)out->text.size;
    }
    tft_text_append(&out->text, padding, sizeof padding);
    *out_run = (cell_run){out->text.data, out->bounds, 1};
    return out->text.failed || out->text.size > UINT32_MAX ? tft_error_no_memory() : NULL;
}

static bool is_tidy(const char *text)
{
    size_t length = 0;
    while ((signed char)text[length] > 0) length++;
    return length && !text[length] && text[0] > ' ' && text[length - 1] > ' ';
}

/* As in a CSV file, the spaces around it go and its accents are composed. *out_text is NULL for a missing value. */
static tft_error *tidy_text(opened_pass *p, const char *text, const char **out_text)
{
    scan *s = p->s;
    if (text && !is_tidy(text)) {
        s->label.size = 0;
        append_utf8(&s->label, trim_cell(text, &s->cell), &s->converter);
        if (s->label.failed) return tft_error_no_memory();
        size_t length = compose_accents(s->label.data);
        text = length ? tft_arena_copy(&p->labels, s->label.data, (int64_t)length + 1, 1) : NULL;
        if (length && !text) return tft_error_no_memory();
    }
    *out_text = text && s->used.markers.count && is_marker(s, text) ? NULL : text;
    return NULL;
}

/* Texts at one address are one text, and are tidied once. */
static tft_error *take_texts(opened_pass *p, scan_column *column, const char *const *given)
{
    const char **texts = column->cells;
    struct {
        const char *given, *tidied;
    } known[256] = {0}, *slot = NULL;
    for (int64_t row = 0, end = p->s->row_count; row < end; row++) {
        slot = &known[(uintptr_t)given[row] * UINT64_C(0x9E3779B97F4A7C15) >> 56];
        if (__builtin_expect(slot->given != given[row], false)) {
            slot->given = given[row];
            TFT_TRY(tidy_text(p, given[row], &slot->tidied));
        }
        texts[row] = slot->tidied;
    }
    return NULL;
}

static tft_error *read_spelt(opened_pass *p, scan_column *column, const tft_column *given, const tft_column *clock)
{
    cell_run cells;
    TFT_TRY(spell_run(p, given, &p->cells, &cells));
    if (column->number) return read_numbers(p->s, column, cells);
    if (column->public->type == TFT_COLUMN_TEXT) return read_texts(p->s, column, cells);
    cell_run clocks = cells;
    if (clock) TFT_TRY(spell_run(p, clock, &p->clocks, &clocks));
    return read_times(p->s, column, cells, clocks);
}

static tft_column from_row(tft_column column, int64_t first)
{
    column.cells = (const int64_t *)column.cells + first;
    return column;
}

static tft_error *read_opened_column(opened_pass *p, int index, const tft_batch *batch, int64_t first)
{
    scan *s = p->s;
    scan_column *column = &s->columns[index];
    if (p->asked_for[index] < 0) return fill_absent(s, column);
    tft_column given = from_row(batch->columns[p->asked_for[index]], first);
    tft_column_type wanted = column->public->type;
    if (wanted == TFT_COLUMN_TIME && column->time.clock_index >= 0) {
        tft_column clock = from_row(batch->columns[p->asked_count - 1], first);
        return read_spelt(p, column, &given, &clock);
    }
    if (wanted == TFT_COLUMN_TEXT && given.type == wanted) return take_texts(p, column, given.cells);
    if (wanted == TFT_COLUMN_TIME && can_take_times(s, column, &given)) return take_times(s, column, &given);
    if (column->number && can_take_numbers(&given)) return take_numbers(s, column, &given);
    return read_spelt(p, column, &given, NULL);
}

static tft_error *read_part(opened_pass *p, const tft_batch *batch, int64_t first, int64_t count)
{
    scan *s = p->s;
    int64_t *lines = s->lines;
    int64_t first_line = s->file->lines_before + p->rows_before + first + 1;
    for (int64_t row = 0; row < count; row++) lines[row] = first_line + row;
    s->row_count = count;
    for (int i = 0; i < s->column_count; i++) {
        tft_error *error = read_opened_column(p, i, batch, first);
        if (!error) continue;
        error = tft_error_context(error, "column \"%s\"", s->columns[i].name);
        return error_at_line(s->file, lines[s->row_count < count ? s->row_count : 0] - s->file->lines_before, error);
    }
    return s->cell.failed || s->label.failed ? tft_error_no_memory() : p->deliver(p->self);
}

static tft_error *read_opened_batch(void *self, const tft_batch *batch)
{
    opened_pass *p = self;
    for (int64_t first = 0; first < batch->row_count; first += p->capacity) {
        TFT_TRY(read_part(p, batch, first, tft_min(p->capacity, batch->row_count - first)));
        tft_arena_clear(&p->labels);
    }
    p->rows_before += batch->row_count;
    return NULL;
}

tft_column column_to_ask(const csv_file *file, int index, tft_column_type wanted)
{
    int field = file->field_of_column[index];
    bool is_given = file->also_gives && file->also_gives(file->opened, field, wanted);
    return (tft_column){field, is_given ? wanted : file->opened->column_types[field]};
}

static void choose_columns(opened_pass *p)
{
    const scan *s = p->s;
    for (int i = 0; i < s->column_count; i++) {
        const scan_column *column = &s->columns[i];
        int index = column->public->type == TFT_COLUMN_TIME ? column->time.date_index : column->public->index;
        p->asked_for[i] = s->file->field_of_column[index] < 0 ? -1 : p->asked_count;
        if (p->asked_for[i] >= 0) p->asked[p->asked_count++] = column_to_ask(s->file, index, column->public->type);
    }
    if (s->column_count && s->columns[0].public->type == TFT_COLUMN_TIME && s->columns[0].time.clock_index >= 0)
        p->asked[p->asked_count++] = column_to_ask(s->file, s->columns[0].time.clock_index, TFT_COLUMN_TEXT);
    /* Some column must count the rows. */
    if (!p->asked_count) p->asked[p->asked_count++] = (tft_column){0, s->file->opened->column_types[0]};
}

tft_error *load_opened_zone(tft_arena *arena, const csv_file *file, const tft_zone **out_zone)
{
    const char *name = tft_table_zone(file->opened);
    return name ? tft_error_context(tft_zone_load(arena, name, out_zone), "%s", file->name) : NULL;
}

static tft_error *start_pass(opened_pass *p, tft_arena *arena)
{
    p->asked = tft_arena_array(arena, p->s->column_count + 1, sizeof *p->asked);
    p->asked_for = tft_arena_array(arena, p->s->column_count, sizeof *p->asked_for);
    p->cells.bounds = tft_arena_array(arena, p->capacity + 1, sizeof *p->cells.bounds);
    p->clocks.bounds = tft_arena_array(arena, p->capacity + 1, sizeof *p->clocks.bounds);
    if (!p->asked || !p->asked_for || !p->cells.bounds || !p->clocks.bounds) return tft_error_no_memory();
    choose_columns(p);
    return load_opened_zone(arena, p->s->file, &p->zone);
}

tft_error *read_opened_file(scan *s, int64_t capacity, scan_delivery *deliver, void *self, int64_t *out_rows)
{
    opened_pass p = {s, capacity, deliver, self};
    const tft_table *opened = s->file->opened;
    tft_arena arena = {0};
    tft_error *error = start_pass(&p, &arena);
    if (!error) error = opened->scan(opened, p.asked, p.asked_count, read_opened_batch, &p);
    *out_rows = p.rows_before;
    tft_text_clear(&p.cells.text);
    tft_text_clear(&p.clocks.text);
    tft_arena_clear(&p.labels);
    tft_arena_clear(&arena);
    return error;
}
