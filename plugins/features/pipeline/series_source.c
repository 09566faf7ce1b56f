/* Scans a table in its own order, and surveys it. series_sort.c has the rest. */
#include "series_source.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A batch is taken in parts of at most this many rows. */
enum { PART_ROWS = 2048 };

tft_error *series_source_init(series_source *source, tft_arena *arena, tft_run *run, const tft_table *table,
                              name_list keys, name_list time)
{
    column_choice roles;
    TFT_TRY(column_choice_init(&roles, arena, table, NULL, 0));
    TFT_TRY(column_choice_take(&roles, keys));
    *source = (series_source){run, arena, table, roles.indices, roles.count, .base.kind = TFT_TIME_INTEGER};
    TFT_TRY(column_choice_take(&roles, time));
    source->time_count = roles.count - source->key_count;
    if (source->time_count < time.count)
        return tft_bad_input("time names a column twice, or one that %s names", keys.setting);
    if (source->time_count > 2) return tft_bad_input("time must name one column, or two: a date and a time of day");
    return NULL;
}

typedef struct scanner {
    series_source *source;
    stretch_reader *read;
    void *reader;
    tft_reading reading;
    local_reader locals;
    tft_text key, next_key;
    int64_t rows_before;
    int64_t times[PART_ROWS], numbers[PART_ROWS];
    tft_column *columns; /* the time if there is one, the key's, and the sensors' */
    tft_column *part;    /* the same, from the part's first row on */
    const int64_t *lines;
} scanner;

static int first_key_column(const series_source *source)
{
    return source->time_count > 0;
}

static int first_sensor_column(const series_source *source)
{
    return first_key_column(source) + source->key_count;
}

static tft_error *refuse_cell(const scanner *s, int column, int64_t row, const char *fault)
{
    const tft_table *table = s->source->table;
    int index = s->columns[column].index;
    tft_place_text place = tft_table_place(table, s->lines ? s->lines[row] : s->rows_before + row + 1);
    if (!*table->column_names[index]) return tft_bad_input("%s: the column #%d %s", place.text, index + 1, fault);
    return tft_bad_input("%s: the column \"%s\" %s", place.text, table->column_names[index], fault);
}

/* The first row after `first` whose key is not known to be the same. A table gives equal neighbours one address. */
static int64_t end_of_key(const scanner *s, int64_t first, int64_t end)
{
    for (int i = first_key_column(s->source); i < first_sensor_column(s->source); i++) {
        const char *const *cells = s->part[i].cells;
        int64_t row = first + 1;
        while (row < end && cells[row] == cells[first]) row++;
        end = row;
    }
    return end;
}

static tft_error *take_key(scanner *s, int64_t row, bool *out_is_new)
{
    tft_text *key = &s->next_key;
    key->size = 0;
    tft_text_append(key, "", 0);
    for (int i = first_key_column(s->source); i < first_sensor_column(s->source); i++) {
        const char *cell = ((const char *const *)s->part[i].cells)[row];
        if (!cell) return refuse_cell(s, i, row, "is empty, so the row belongs to no series");
        if (strchr(cell, KEY_SEPARATOR)) return refuse_cell(s, i, row, "holds a control character");
        if (key->size) tft_text_append(key, &(char){KEY_SEPARATOR}, 1);
        tft_text_append(key, cell, strlen(cell));
    }
    if (key->failed) return tft_error_no_memory();
    *out_is_new = !s->key.data || strcmp(s->key.data, key->data) != 0;
    tft_text before = s->key;
    s->key = *key;
    *key = before;
    return NULL;
}

/* The bits of a double rise with its size. */
static tft_error *take_ranks(scanner *s, const stretch *rows)
{
    const double *given = s->part[0].cells;
    for (int64_t row = rows->first; row < rows->first + rows->count; row++) {
        if (isnan(given[row])) return refuse_cell(s, 0, row, "has no time");
        int64_t size = 0;
        memcpy(&size, &(double){fabs(given[row])}, sizeof size);
        s->times[row] = given[row] < 0 ? -size : size;
    }
    return NULL;
}

static tft_error *take_times(scanner *s, const stretch *rows)
{
    const series_source *source = s->source;
    const int64_t *given = source->time_count ? s->part[0].cells : s->numbers;
    bool are_local = source->base.zone && s->columns[0].time_kind != TFT_TIME_UTC;
    for (int64_t row = rows->first; row < rows->first + rows->count; row++) {
        s->times[row] = given[row];
        if (given[row] == TFT_TIME_MISSING && source->allows_missing_times) continue;
        if (given[row] == TFT_TIME_MISSING) return refuse_cell(s, 0, row, "has no time");
        if (llabs(given[row]) >= FARTHEST_TIME) return refuse_cell(s, 0, row, "has a time that is too large");
        if (are_local) TFT_TRY(local_reader_convert(&s->locals, source->base.zone, rows->key, &s->times[row]));
    }
    return NULL;
}

static tft_error *read_part(scanner *s, int64_t count)
{
    stretch rows = {
        .times = s->times, .numbers = s->numbers, .cells = s->part + first_sensor_column(s->source), .lines = s->lines};
    for (int64_t row = 0; row < count; row++) s->numbers[row] = s->rows_before + row;
    for (; rows.first < count; rows.first += rows.count) {
        rows.count = end_of_key(s, rows.first, count) - rows.first;
        TFT_TRY(take_key(s, rows.first, &rows.starts_series));
        rows.key = s->key.data;
        TFT_TRY(s->source->time_is_rank ? take_ranks(s, &rows) : take_times(s, &rows));
        TFT_TRY(s->read(s->reader, &rows));
    }
    s->rows_before += count;
    return NULL;
}

static tft_error *learn_time_base(series_source *source, tft_time_kind kind, const char *zone_name)
{
    if (!kind) return NULL;
    source->base.kind = zone_name && kind != TFT_TIME_INTEGER ? TFT_TIME_UTC : kind;
    if (!zone_name || kind == TFT_TIME_INTEGER || source->base.zone) return NULL;
    source->zone_name = zone_name;
    return tft_zone_load(source->arena, zone_name, &source->base.zone);
}

static tft_error *read_batch(void *self, const tft_batch *batch)
{
    scanner *s = self;
    series_source *source = s->source;
    const char *zone_name = s->reading.zone ? s->reading.zone : tft_table_zone(source->table);
    if (source->time_count) TFT_TRY(learn_time_base(source, batch->columns[0].time_kind, zone_name));
    for (int64_t first = 0; first < batch->row_count; first += PART_ROWS) {
        for (int i = 0; i < first_sensor_column(source) + source->sensor_count; i++)
            s->part[i].cells = (const int64_t *)batch->columns[i].cells + first;
        s->lines = batch->lines ? batch->lines + first : NULL;
        TFT_TRY(read_part(s, tft_min(batch->row_count - first, PART_ROWS)));
    }
    return tft_runtime_poll(tft_run_runtime(source->run));
}

static tft_error *scan_columns(scanner *s)
{
    series_source *source = s->source;
    int count = 0;
    const int32_t *time = source->reserved + source->key_count;
    if (source->time_count)
        s->columns[count++] = (tft_column){time[0], source->time_is_rank ? TFT_COLUMN_NUMBER : TFT_COLUMN_TIME};
    for (int i = 0; i < source->key_count; i++)
        s->columns[count++] = (tft_column){source->reserved[i], TFT_COLUMN_TEXT};
    for (int i = 0; i < source->sensor_count; i++)
        s->columns[count++] = (tft_column){source->sensors[i], TFT_COLUMN_NUMBER};
    if (!source->time_count || source->time_is_rank)
        return source->table->scan(source->table, s->columns, count, read_batch, s);
    s->reading = (tft_reading){sizeof s->reading, source->time_count > 1 ? time[1] : -1, source->remembered};
    TFT_TRY(tft_table_scan_times(source->table, &s->reading, s->columns, count, read_batch, s));
    source->learned = s->reading.learned;
    return NULL;
}

tft_error *series_source_scan(series_source *source, stretch_reader *read, void *reader)
{
    tft_arena arena = {0};
    scanner *s = tft_arena_array(&arena, 1, sizeof *s);
    if (!s) return tft_error_no_memory();
    s->source = source;
    s->read = read;
    s->reader = reader;
    s->columns = tft_arena_array(&arena, first_sensor_column(source) + source->sensor_count, sizeof *s->columns);
    s->part = tft_arena_array(&arena, first_sensor_column(source) + source->sensor_count, sizeof *s->part);
    tft_error *error = s->columns && s->part ? scan_columns(s) : tft_error_no_memory();
    tft_text_clear(&s->key);
    tft_text_clear(&s->next_key);
    tft_arena_clear(&s->locals.arena);
    tft_arena_clear(&arena);
    return error;
}

/* Only the hashes of keys are kept. Two that collide cost a sort that was not needed, and change no result. */
typedef struct survey {
    series_source *source;
    uint64_t *hashes; /* 0 is free */
    int64_t hash_count, slot_count;
    int64_t last_time;
} survey;

/* False if it was there already. */
static bool insert_hash(uint64_t *slots, int64_t slot_count, uint64_t hash)
{
    uint64_t mask = (uint64_t)slot_count - 1;
    uint64_t slot = (hash ^ hash >> 32) & mask;
    while (slots[slot] && slots[slot] != hash) slot = (slot + 1) & mask;
    bool is_new = !slots[slot];
    slots[slot] = hash;
    return is_new;
}

static tft_error *note_series(survey *seen, const char *key)
{
    if (4 * seen->hash_count >= 3 * seen->slot_count) {
        int64_t slot_count = tft_max(2 * seen->slot_count, 64);
        uint64_t *slots = calloc((size_t)slot_count, sizeof *slots);
        if (!slots) return tft_error_no_memory();
        for (int64_t i = 0; i < seen->slot_count; i++) {
            if (seen->hashes[i]) insert_hash(slots, slot_count, seen->hashes[i]);
        }
        free(seen->hashes);
        seen->hashes = slots;
        seen->slot_count = slot_count;
    }
    uint64_t hash = tft_hash(TFT_HASH_START, key, strlen(key));
    seen->source->is_in_order = insert_hash(seen->hashes, seen->slot_count, hash ? hash : 1);
    seen->hash_count++;
    seen->last_time = INT64_MIN;
    return NULL;
}

static tft_error *survey_stretch(void *self, const stretch *rows)
{
    survey *seen = self;
    seen->source->row_count += rows->count;
    if (rows->starts_series && seen->source->is_in_order) TFT_TRY(note_series(seen, rows->key));
    for (int64_t row = rows->first; row < rows->first + rows->count; row++) {
        if (rows->times[row] < seen->last_time) seen->source->is_in_order = false;
        seen->last_time = rows->times[row];
    }
    return NULL;
}

tft_error *series_source_survey(series_source *source)
{
    int sensor_count = source->sensor_count;
    survey seen = {source};
    source->row_count = 0;
    source->is_in_order = true;
    /* Some column must count the rows. */
    source->sensor_count = first_sensor_column(source) ? 0 : 1;
    tft_error *error = series_source_scan(source, survey_stretch, &seen);
    source->sensor_count = sensor_count;
    free(seen.hashes);
    if (error || source->row_count) return error;
    return tft_bad_input("%s: the table has no rows", source->table->name);
}
