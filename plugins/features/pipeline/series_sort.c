/* Sorts a table's rows by series and time. Rows that fill the memory are sorted and written to a temporary file as a
 * run, and the runs are then merged. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "series_source.h"

enum { STRETCH_CELLS = 1 << 14, LEAST_RUN_ROWS = 16 };

typedef struct record {
    int64_t series, time, number;
    double values[];
} record;

/* A sorted run, of which `held` records from `next` on are in memory. */
typedef struct sorted_run {
    char *buffer, *next;
    int64_t held;
    int64_t file_row, end_row;
} sorted_run;

typedef struct sorter {
    series_source *source;
    tft_arena arena;
    tft_dictionary keys;
    int64_t series; /* of the rows that are being read */
    int64_t record_bytes;

    char *records, *sorted;
    int64_t count, capacity;
    int file; /* -1 while all rows fit the memory */
    int64_t written_rows;

    sorted_run *runs; /* a heap, with the earliest record first */
    int64_t run_count, run_buffer_rows;

    /* The stretch that is being gathered. */
    stretch out;
    int64_t out_series, out_capacity;
    int64_t *times, *numbers;
    double *values;
} sorter;

static record *record_at(const sorter *s, char *records, int64_t index)
{
    return (record *)(records + index * s->record_bytes);
}

static int compare_records(const void *left, const void *right)
{
    const record *a = left;
    const record *b = right;
    if (a->series != b->series) return a->series < b->series ? -1 : 1;
    if (a->time != b->time) return a->time < b->time ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static void sort_by_time(const sorter *s, int64_t first, int64_t end)
{
    int64_t row = first + 1;
    while (row < end && record_at(s, s->sorted, row - 1)->time <= record_at(s, s->sorted, row)->time) row++;
    if (row < end)
        qsort(record_at(s, s->sorted, first), (size_t)(end - first), (size_t)s->record_bytes, compare_records);
}

/* By counting, as series that are interleaved are usually each in order. */
static tft_error *sort_records(sorter *s)
{
    int series_count = s->keys.texts.count;
    int64_t *places = calloc((size_t)series_count + 1, sizeof *places);
    if (!places) return tft_error_no_memory();
    for (int64_t i = 0; i < s->count; i++) places[record_at(s, s->records, i)->series + 1]++;
    for (int i = 0; i < series_count; i++) places[i + 1] += places[i];
    for (int64_t i = 0; i < s->count; i++) {
        const record *row = record_at(s, s->records, i);
        memcpy(record_at(s, s->sorted, places[row->series]++), row, (size_t)s->record_bytes);
    }
    for (int i = 0; i < series_count; i++) sort_by_time(s, i ? places[i - 1] : 0, places[i]);
    free(places);
    return NULL;
}

static tft_error *file_failure(const sorter *s)
{
    return tft_failure("%s: the rows need sorting, for which the temporary directory (TMPDIR) must hold %.0f MB: %s",
                       s->source->table->name, (double)s->source->row_count * (double)s->record_bytes / 1e6,
                       strerror(errno));
}

static tft_error *write_run(sorter *s)
{
    TFT_TRY(sort_records(s));
    if (s->file < 0) s->file = tft_open_scratch_file();
    if (s->file < 0) return file_failure(s);
    for (int64_t done = 0; done < s->count * s->record_bytes;) {
        ssize_t written = write(s->file, s->sorted + done, (size_t)(s->count * s->record_bytes - done));
        if (written < 0 && errno != EINTR) return file_failure(s);
        done += tft_max(written, 0);
    }
    s->written_rows += s->count;
    s->count = 0;
    return NULL;
}

static tft_error *keep_stretch(void *self, const stretch *rows)
{
    sorter *s = self;
    if (rows->starts_series) s->series = tft_dictionary_add(&s->arena, &s->keys, rows->key);
    if (s->series < 0) return tft_error_no_memory();
    for (int64_t row = rows->first; row < rows->first + rows->count; row++) {
        if (s->count == s->capacity) TFT_TRY(write_run(s));
        record *kept = record_at(s, s->records, s->count++);
        *kept = (record){s->series, rows->times[row], rows->numbers[row]};
        for (int i = 0; i < s->source->sensor_count; i++) kept->values[i] = ((const double *)rows->cells[i].cells)[row];
    }
    return NULL;
}

static tft_error *refill(const sorter *s, sorted_run *run)
{
    run->next = run->buffer;
    run->held = tft_min(s->run_buffer_rows, run->end_row - run->file_row);
    int64_t size = run->held * s->record_bytes;
    for (int64_t done = 0; done < size;) {
        ssize_t count =
            pread(s->file, run->buffer + done, (size_t)(size - done), run->file_row * s->record_bytes + done);
        if (count == 0 || (count < 0 && errno != EINTR)) return file_failure(s);
        done += tft_max(count, 0);
    }
    run->file_row += run->held;
    return NULL;
}

static void sift_down(sorter *s, int64_t place)
{
    sorted_run *runs = s->runs;
    for (int64_t child = 2 * place + 1; child < s->run_count; place = child, child = 2 * place + 1) {
        if (child + 1 < s->run_count && compare_records(runs[child + 1].next, runs[child].next) < 0) child++;
        if (compare_records(runs[place].next, runs[child].next) < 0) return;
        sorted_run later = runs[place];
        runs[place] = runs[child];
        runs[child] = later;
    }
}

/* The runs share the memory in which they were sorted. */
static tft_error *open_written_runs(sorter *s)
{
    TFT_TRY(write_run(s));
    s->run_count = tft_divide_up(s->written_rows, s->capacity);
    s->run_buffer_rows = tft_max(s->capacity / s->run_count, 1);
    s->runs = tft_arena_array(&s->arena, s->run_count, sizeof *s->runs);
    char *buffers =
        s->run_count <= s->capacity ? s->sorted : tft_arena_array(&s->arena, s->run_count, (size_t)s->record_bytes);
    if (!s->runs || !buffers) return tft_error_no_memory();
    for (int64_t i = 0; i < s->run_count; i++) {
        s->runs[i] = (sorted_run){
            .buffer = buffers + i * s->run_buffer_rows * s->record_bytes,
            .file_row = i * s->capacity,
            .end_row = tft_min((i + 1) * s->capacity, s->written_rows),
        };
        TFT_TRY(refill(s, &s->runs[i]));
    }
    for (int64_t i = s->run_count / 2; i >= 0; i--) sift_down(s, i);
    return NULL;
}

static tft_error *open_held_run(sorter *s)
{
    s->run_count = s->count > 0;
    s->runs = tft_arena_copy(&s->arena, &(sorted_run){s->sorted, s->sorted, s->count}, 1, sizeof *s->runs);
    return s->runs ? sort_records(s) : tft_error_no_memory();
}

static tft_error *start_stretches(sorter *s)
{
    int sensor_count = s->source->sensor_count;
    s->out_series = -1;
    /* Odd, so that the sensors' cells do not compete for places in the cache. */
    s->out_capacity = tft_divide_up(STRETCH_CELLS, sensor_count + 1) | 1;
    s->times = tft_arena_array(&s->arena, s->out_capacity, sizeof *s->times);
    s->numbers = tft_arena_array(&s->arena, s->out_capacity, sizeof *s->numbers);
    s->values = tft_arena_array(&s->arena, s->out_capacity * sensor_count, sizeof *s->values);
    tft_column *cells = tft_arena_array(&s->arena, sensor_count, sizeof *cells);
    if (!s->times || !s->numbers || !s->values || !cells) return tft_error_no_memory();
    for (int i = 0; i < sensor_count; i++) cells[i].cells = s->values + i * s->out_capacity;
    s->out = (stretch){.times = s->times, .numbers = s->numbers, .cells = cells};
    return NULL;
}

/* Takes the earliest record of all into the stretch. */
static tft_error *take_record(sorter *s)
{
    sorted_run *run = &s->runs[0];
    const record *row = (const record *)run->next;
    s->times[s->out.count] = row->time;
    s->numbers[s->out.count] = row->number;
    for (int i = 0; i < s->source->sensor_count; i++) s->values[i * s->out_capacity + s->out.count] = row->values[i];
    s->out.count++;
    run->next += s->record_bytes;
    if (!--run->held) TFT_TRY(refill(s, run));
    if (!run->held) *run = s->runs[--s->run_count];
    sift_down(s, 0);
    return NULL;
}

static int64_t earliest_series(const sorter *s)
{
    return s->run_count ? ((const record *)s->runs[0].next)->series : -1;
}

static tft_error *merge_runs(sorter *s, stretch_reader *read, void *reader)
{
    TFT_TRY(start_stretches(s));
    while (s->run_count) {
        s->out.starts_series = earliest_series(s) != s->out_series;
        s->out_series = earliest_series(s);
        s->out.key = tft_dictionary_text(&s->keys, (int)s->out_series);
        s->out.count = 0;
        while (earliest_series(s) == s->out_series && s->out.count < s->out_capacity) TFT_TRY(take_record(s));
        TFT_TRY(read(reader, &s->out));
        TFT_TRY(tft_runtime_poll(tft_run_runtime(s->source->run)));
    }
    return NULL;
}

static tft_error *gather_runs(sorter *s, int64_t sort_bytes)
{
    s->capacity = tft_max(tft_min(sort_bytes / 2 / s->record_bytes, s->source->row_count), LEAST_RUN_ROWS);
    s->records = malloc((size_t)(s->capacity * s->record_bytes));
    s->sorted = tft_arena_array(&s->arena, s->capacity, (size_t)s->record_bytes);
    tft_error *error = s->records && s->sorted ? series_source_scan(s->source, keep_stretch, s) : tft_error_no_memory();
    if (!error) error = s->file < 0 ? open_held_run(s) : open_written_runs(s);
    free(s->records);
    return error;
}

tft_error *series_source_scan_in_order(series_source *source, int64_t sort_bytes, stretch_reader *read, void *reader)
{
    if (source->is_in_order) return series_source_scan(source, read, reader);
    sorter s = {source, .record_bytes = (int64_t)(sizeof(record) + (size_t)source->sensor_count * sizeof(double)),
                .file = -1};
    tft_error *error = gather_runs(&s, sort_bytes);
    if (!error) error = merge_runs(&s, read, reader);
    if (s.file >= 0) close(s.file);
    tft_arena_clear(&s.arena);
    return error;
}
