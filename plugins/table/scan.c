/* One pass through a table's files, a batch at a time. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/c_locale.h>

#include "columns.h"

typedef struct pass {
    scan s;
    tft_batch batch;
    tft_batch_reader *read;
    void *reader;
    int64_t capacity;
    int64_t total_rows, total_bytes;
    bool is_timed; /* reading the clock is a system call */
    double reader_seconds;
} pass;

static double thread_seconds(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void fill_missing(const scan *s, scan_column *column)
{
    for (int64_t row = 0; row < s->row_count; row++) {
        if (column->number) {
            ((double *)column->cells)[row] = NAN;
        } else {
            ((const char **)column->cells)[row] = NULL;
        }
    }
}

static tft_error *fill_labels(scan *s, scan_column *column)
{
    if (column->public->type != TFT_COLUMN_TEXT) return tft_bad_input("a file's name is text, and no number or time");
    for (int64_t row = 0; row < s->row_count; row++) ((const char **)column->cells)[row] = s->file->label;
    return NULL;
}

tft_error *fill_absent(scan *s, scan_column *column)
{
    if (column->public->index >= s->table->public.column_count) return fill_labels(s, column);
    fill_missing(s, column);
    return NULL;
}

static cell_run run_of(const scan *s, const records *in, int index)
{
    return (cell_run){in->text, in->kept_bounds + s->file->field_of_column[index], s->file->width + 1};
}

static tft_error *read_column(scan *s, const records *in, scan_column *column)
{
    int index = column->public->index;
    if (column->public->type == TFT_COLUMN_TIME) {
        const time_column *time = &column->time;
        cell_run dates = run_of(s, in, time->date_index);
        return read_times(s, column, dates, time->clock_index < 0 ? dates : run_of(s, in, time->clock_index));
    }
    if (s->file->field_of_column[index] < 0) return fill_absent(s, column);
    return column->number ? read_numbers(s, column, run_of(s, in, index)) : read_texts(s, column, run_of(s, in, index));
}

static tft_error *gather_rows(pass *p, rows *data)
{
    scan *s = &p->s;
    records *in = data->in;
    int stride = s->file->width + 1;
    int64_t capacity = tft_min(p->capacity, tft_divide_up(BATCH_FIELDS, stride));
    in->bounds = in->kept_bounds;
    for (s->row_count = 0; s->row_count < capacity;) {
        int64_t line = s->file->lines_before + in->next_line;
        int64_t end = s->row_count + records_keep_plain(in, s->file->width, data->probe, capacity - s->row_count);
        while (s->row_count < end) s->lines[s->row_count++] = line++;
        if (end == capacity) break;
        TFT_TRY(rows_next(data));
        if (!in->count) break;
        s->lines[s->row_count++] = s->file->lines_before + in->line;
        in->bounds += stride;
    }
    return NULL;
}

/* Of several faults, the one in the earliest row is reported. */
static tft_error *fill_batch(pass *p, rows *data)
{
    scan *s = &p->s;
    tft_error *earliest = gather_rows(p, data);
    for (int i = 0; i < s->column_count && s->row_count; i++) {
        int64_t whole = s->row_count;
        tft_error *error = read_column(s, data->in, &s->columns[i]);
        if (!error) continue;
        tft_error_destroy(earliest);
        if (s->row_count == whole) s->row_count = 0;
        error = tft_error_context(error, "column \"%s\"", s->columns[i].name);
        earliest = error_at_line(s->file, s->lines[s->row_count] - s->file->lines_before, error);
    }
    return !earliest && (s->cell.failed || s->label.failed) ? tft_error_no_memory() : earliest;
}

static tft_error *deliver(void *self)
{
    pass *p = self;
    p->batch.row_count = p->s.row_count;
    p->total_rows += p->s.row_count;
    double start = p->is_timed ? thread_seconds() : 0;
    TFT_TRY(p->read(p->reader, &p->batch));
    if (p->is_timed) p->reader_seconds += thread_seconds() - start;
    return tft_runtime_poll(tft_run_runtime(p->s.table->run));
}

static tft_error *read_batches(pass *p, rows *data)
{
    while (true) {
        TFT_TRY(fill_batch(p, data));
        if (!p->s.row_count) return NULL;
        TFT_TRY(deliver(p));
    }
}

static tft_error *check_has_column(const scan *s, const csv_file *file, int index)
{
    if (index < 0 || (index < s->table->public.column_count && file->field_of_column[index] >= 0)) return NULL;
    return error_at_line(file, file->header_line,
                         tft_bad_input("this file has no column of times \"%s\"", column_name(s, index)));
}

static void notice_absent_column(const scan *s, const scan_column *column)
{
    const csv_file *first = NULL;
    int count = 0;
    for (int i = 0; column->public->index < s->table->public.column_count && i < s->table->files.count; i++) {
        const csv_file *file = file_at(s->table, i);
        if (file->field_of_column[column->public->index] < 0 && !count++) first = file;
    }
    if (!first) return;
    tft_run_notice(s->table->run, "%s has no column \"%s\", so its values there are missing (%d of the %d files)",
                   first->name, column->name, count, s->table->files.count);
}

static tft_error *read_csv_file(pass *p, int index, int64_t *out_lines)
{
    scan *s = &p->s;
    rows data;
    tft_error *error = rows_open(&data, s->table, s->file);
    if (!error) error = read_batches(p, &data);
    if (!error && data.skipped_count) {
        file_notice(
            s->table, file_at(s->table, index), ":%lld (\"%s\") is a total or a note, and is left out (%lld in all)",
            (long long)data.first_skipped_line, shown_cell(s, data.first_skipped), (long long)data.skipped_count);
    }
    if (!error) *out_lines = data.in->next_line;
    if (!error) p->total_bytes += data.in->in.offset;
    rows_close(&data);
    return error;
}

static tft_error *read_file(pass *p, int index)
{
    scan *s = &p->s;
    s->file = file_at(s->table, index);
    s->decimal = s->table->given.decimal;
    s->decimal_is_guess = false;
    int64_t lines = 0;
    TFT_TRY(s->file->opened ? read_opened_file(s, p->capacity, deliver, p, &lines) : read_csv_file(p, index, &lines));
    if (index + 1 < s->table->files.count)
        file_at(s->table, index + 1)->lines_before = s->file->lines_before + tft_max(lines, 1);
    return NULL;
}

static tft_error *start_times(scan *s, scan_column *column, const tft_reading *reading)
{
    time_column *time = &column->time;
    *time = (time_column){.date_index = column->public->index, .clock_index = reading ? reading->clock_index : -1};
    for (int i = 0; i < s->table->files.count; i++) {
        TFT_TRY(check_has_column(s, file_at(s->table, i), time->date_index));
        TFT_TRY(check_has_column(s, file_at(s->table, i), time->clock_index));
    }
    TFT_TRY(survey_times(s, time));
    column->name = tft_table_lasting_name(&s->arena, &s->table->public, time->date_index);
    if (!column->name) return tft_error_no_memory();
    time->previous = INT64_MIN;
    return s->used.zone && !reading ? tft_zone_load(&s->arena, s->used.zone, &time->zone) : NULL;
}

/* The decimal mark is only a fallback here: see find_decimal. */
static tft_error *settle_conventions(scan *s, tft_reading *reading)
{
    const conventions *given = &s->table->given;
    TFT_TRY(conventions_from_text(&s->arena, reading ? reading->remembered : NULL, &s->remembered));
    s->used = s->remembered;
    if (given->decimal) s->used.decimal = given->decimal;
    if (given->zone) s->used.zone = given->zone;
    if (given->markers.items) s->used.markers = given->markers;
    if (given->ranges.items) s->used.ranges = given->ranges;
    if (!reading || !s->used.zone) return NULL;
    reading->zone = tft_arena_format(&s->table->arena, "%s", s->used.zone);
    return reading->zone ? NULL : tft_error_no_memory();
}

static tft_error *start_columns(pass *p, tft_column *columns, const tft_reading *reading)
{
    scan *s = &p->s;
    p->capacity = most_batch_rows(s->column_count);
    s->lines = tft_arena_array(&s->arena, p->capacity, sizeof *s->lines);
    s->columns = tft_arena_array(&s->arena, s->column_count, sizeof *s->columns);
    s->left_rows = tft_arena_array(&s->arena, p->capacity, sizeof *s->left_rows);
    if (!s->lines || !s->columns || !s->left_rows) return tft_error_no_memory();
    p->batch = (tft_batch){sizeof p->batch, 0, columns, s->lines};
    for (int i = 0; i < s->column_count; i++) {
        scan_column *column = &s->columns[i];
        int index = columns[i].index;
        column->public = &columns[i];
        column->name = *column_name(s, index) ? column_name(s, index) : tft_arena_format(&s->arena, "#%d", index + 1);
        column->cells = tft_arena_array(&s->arena, p->capacity, sizeof(int64_t));
        if (!column->name || !column->cells) return tft_error_no_memory();
        columns[i].cells = column->cells;
        if (columns[i].type == TFT_COLUMN_TIME) TFT_TRY(start_times(s, column, i ? NULL : reading));
    }
    return start_numbers(s);
}

static tft_error *tell_what_was_learned(scan *s, tft_reading *reading)
{
    const scan_column *first = &s->columns[0];
    if (s->column_count && first->public->type == TFT_COLUMN_TIME && first->public->time_kind) {
        s->used.order = first->time.order;
        s->used.format = first->time.format;
        s->used.zoned = first->public->time_kind == TFT_TIME_UTC;
    }
    return conventions_to_text(&s->table->arena, &s->used, &reading->learned);
}

static tft_error *run_pass(pass *p, tft_column *columns, tft_reading *reading)
{
    scan *s = &p->s;
    double start = thread_seconds();
    TFT_TRY(settle_conventions(s, reading));
    const conventions settled = s->used;
    if (s->table->query) {
        TFT_TRY(query_follow_model(s->table, &settled));
        s->used.markers = s->used.ranges = (tft_list){0};
    }
    s->midnights_are_days = reading != NULL;
    const char *level = tft_runtime_string(tft_run_runtime(s->table->run), "log");
    p->is_timed = level && (strcmp(level, "debug") == 0 || strcmp(level, "trace") == 0);
    TFT_TRY(start_columns(p, columns, reading));
    for (int i = 0; i < s->table->files.count; i++) TFT_TRY(read_file(p, i));
    for (int i = 0; i < s->column_count; i++) {
        notice_absent_column(s, &s->columns[i]);
        if (s->columns[i].number) finish_numbers(s, &s->columns[i]);
    }
    tft_log(tft_run_runtime(s->table->run), TFT_LOG_DEBUG,
            "%s: read %d columns of %lld rows and %lld bytes in %.3f processor seconds", s->table->public.name,
            s->column_count, (long long)p->total_rows, (long long)p->total_bytes,
            thread_seconds() - start - p->reader_seconds);
    s->used.markers = settled.markers;
    s->used.ranges = settled.ranges;
    return reading ? tell_what_was_learned(s, reading) : NULL;
}

tft_error *scan_csv(const tft_table *table, tft_reading *reading, tft_column *columns, int column_count,
                    tft_batch_reader *read, void *reader)
{
    TFT_USE_C_LOCALE();
    pass p = {.s = {.table = (csv_table *)table, .column_count = column_count}, .read = read, .reader = reader};
    tft_error *error = run_pass(&p, columns, reading);
    for (int i = 0; p.s.columns && i < column_count; i++) free(p.s.columns[i].text.bytes);
    converter_close(p.s.converter);
    tft_text_clear(&p.s.cell);
    tft_text_clear(&p.s.label);
    tft_arena_clear(&p.s.arena);
    return error;
}
