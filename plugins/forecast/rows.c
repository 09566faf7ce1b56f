/* Scans a table row by row, with each row's key looked up and its time made one of the set's kind. */
#include <stdlib.h>

#include "ingest.h"

typedef struct scanner {
    ingest *in;
    const column_map *map;
    row_visitor *visit;
    void *self;
    tft_reading reading;
    table_row row;
    tft_text key;
    tft_time_kind first_kind;
    tft_arena arena;
    tft_dictionary taken; /* the instants in repeated hours that each timeline has had */
} scanner;

static const char *key_cell(const tft_batch *batch, int part, int64_t index)
{
    return ((const char *const *)batch->columns[1 + part].cells)[index];
}

static bool repeats_key(const scanner *s, const tft_batch *batch, int64_t index)
{
    bool same = index > 0;
    for (int i = 0; same && i < s->in->set->columns.key_count; i++)
        same = key_cell(batch, i, index) == key_cell(batch, i, index - 1);
    return same;
}

static tft_error *join_key(scanner *s, const tft_batch *batch, int64_t index)
{
    const schema *columns = &s->in->set->columns;
    s->key.size = 0;
    tft_text_append(&s->key, "", 0);
    for (int i = 0; i < columns->key_count; i++) {
        const char *cell = key_cell(batch, i, index);
        if (!cell || strchr(cell, KEY_SEPARATOR)) {
            return tft_bad_input("the series column \"%s\" is empty or holds a control character",
                                 columns->key_names[i]);
        }
        if (i) tft_text_append(&s->key, &(char){KEY_SEPARATOR}, 1);
        tft_text_append(&s->key, cell, strlen(cell));
    }
    return s->key.failed ? tft_error_no_memory() : NULL;
}

static tft_error *find_timeline(scanner *s, const tft_batch *batch, int64_t index)
{
    ingest *in = s->in;
    if (repeats_key(s, batch, index)) return NULL;
    TFT_TRY(join_key(s, batch, index));
    if (in->keys_are_known) {
        s->row.timeline = tft_dictionary_find(&in->keys, s->key.data);
        return s->row.timeline < 0 ? tft_bad_input("the table changed while it was being read") : NULL;
    }
    s->row.timeline = tft_dictionary_add(&in->set->arena, &in->keys, s->key.data);
    if (s->row.timeline == timeline_count(in))
        tft_text_append(&in->timelines, &(timeline){.previous = INT64_MIN, .before_future = INT64_MIN},
                        sizeof(timeline));
    return s->row.timeline < 0 || in->timelines.failed ? tft_error_no_memory() : NULL;
}

/* In an hour that repeats, a row is the instant that carries on from its series' row before, unless an earlier row
 * was that one. */
static tft_error *choose_instant(scanner *s, const timeline *line, const int64_t instants[2])
{
    int choice = line->falling ? instants[1] < line->previous : instants[0] <= line->previous;
    char name[48];
    snprintf(name, sizeof name, "%d %lld", s->row.timeline, (long long)instants[choice]);
    s->row.time = instants[tft_dictionary_find(&s->taken, name) < 0 ? choice : !choice];
    snprintf(name, sizeof name, "%d %lld", s->row.timeline, (long long)s->row.time);
    return tft_dictionary_add(&s->arena, &s->taken, name) < 0 ? tft_error_no_memory() : NULL;
}

static tft_error *make_utc(scanner *s)
{
    timeline *line = timeline_at(s->in, s->row.timeline);
    int64_t instants[2];
    int count = tft_zone_to_utc(s->in->set->columns.step.zone, s->row.time, instants);
    s->row.time = instants[0];
    if (count == 2) TFT_TRY(choose_instant(s, line, instants));
    line->falling = s->row.time < line->previous;
    line->previous = s->row.time;
    return NULL;
}

/* Dates stay dates, unless they follow zoned times. */
static bool needs_zone(const time_step *step, tft_time_kind kind)
{
    return step->zone && (kind == TFT_TIME_LOCAL || (kind == TFT_TIME_DATE && step->kind == TFT_TIME_UTC));
}

static tft_error *read_row(scanner *s, const tft_batch *batch, bool is_local)
{
    s->row.time = ((const int64_t *)batch->columns[0].cells)[s->row.index];
    if (s->row.time == TFT_TIME_MISSING)
        return tft_bad_input("the time column \"%s\" is empty", s->in->set->columns.time_name);
    if (llabs(s->row.time) >= FARTHEST_TIME) return tft_bad_input("the time %lld is too large", (long long)s->row.time);
    TFT_TRY(find_timeline(s, batch, s->row.index));
    if (is_local) TFT_TRY(make_utc(s));
    return s->visit(s->self, &s->row);
}

static tft_error *load_zone(scanner *s)
{
    series_set *set = s->in->set;
    time_step *step = &set->columns.step;
    if (!s->reading.zone || (step->zone && strcmp(step->zone_name, s->reading.zone) == 0)) return NULL;
    step->zone_name = tft_arena_format(&set->arena, "%s", s->reading.zone);
    return step->zone_name ? tft_zone_load(&set->arena, step->zone_name, &step->zone) : tft_error_no_memory();
}

static tft_error *read_batch(void *self, const tft_batch *batch)
{
    scanner *s = self;
    TFT_TRY(load_zone(s));
    if (!s->first_kind) s->first_kind = s->map->kind ? s->map->kind : batch->columns[0].time_kind;
    bool is_local = needs_zone(&s->in->set->columns.step, s->first_kind);
    s->row.cells = batch->columns + 1 + s->in->set->columns.key_count;
    for (s->row.index = 0; s->row.index < batch->row_count; s->row.index++) {
        s->row.line = batch->lines ? batch->lines[s->row.index] : s->row.line + 1;
        tft_error *error = read_row(s, batch, is_local);
        if (error) return tft_error_context(error, "%s", tft_table_place(s->map->table, s->row.line).text);
    }
    return tft_runtime_poll(tft_run_runtime(s->in->run));
}

static bool names_an_input(const schema *columns, const char *message)
{
    const char *name = strstr(message, "column \"");
    for (int i = columns->starts[ROLE_OBSERVED]; name && i < columns->starts[ROLE_COUNT]; i++) {
        size_t length = strlen(columns->variables[i].name);
        if (strncmp(name + 8, columns->variables[i].name, length) == 0 && name[8 + length] == '"') return true;
    }
    return false;
}

static tft_error *with_advice(const schema *columns, tft_error *error)
{
    const char *ending = error ? strrchr(tft_error_message(error), '"') : NULL;
    if (!ending || strcmp(ending, "\" is not a number") != 0) return error;
    const char *message = tft_error_message(error);
    tft_error *longer =
        tft_bad_input("%s; %s", message,
                      names_an_input(columns, message)
                          ? "an input that is a category belongs in categorical, and a marker in missing_values"
                          : "a marker belongs in missing_values");
    tft_error_destroy(error);
    return longer;
}

static tft_error *scan_with(scanner *s, bool with_cells)
{
    schema *columns = &s->in->set->columns;
    for (int i = 0; i < timeline_count(s->in); i++) {
        timeline *line = timeline_at(s->in, i);
        line->previous = s->row.table == FUTURE_TABLE ? line->before_future : INT64_MIN;
        line->falling = false;
    }
    s->reading = (tft_reading){sizeof s->reading, s->map->clock,
                               s->row.table == DATA_TABLE ? s->in->remembered : columns->reading};
    int count = 1 + columns->key_count + (with_cells ? s->map->cell_count : 0);
    tft_error *error = tft_table_scan_times(s->map->table, &s->reading, s->map->columns, count, read_batch, s);
    tft_text_clear(&s->key);
    tft_arena_clear(&s->arena);
    if (!error && s->row.table == DATA_TABLE && s->reading.learned) {
        columns->reading = tft_arena_format(&s->in->set->arena, "%s", s->reading.learned);
        if (!columns->reading) return tft_error_no_memory();
    }
    return with_advice(columns, error);
}

tft_error *scan_rows(ingest *in, int table, bool with_cells, row_visitor *visit, void *self)
{
    scanner s = {in, &in->maps[table], visit, self, .row = {table}};
    return scan_with(&s, with_cells);
}

static tft_error *note_time(void *self, const table_row *row)
{
    ingest *in = self;
    timeline *line = timeline_at(in, row->timeline);
    if (line->count == line->capacity) {
        int64_t capacity = line->capacity + line->capacity / 2 + 8;
        int64_t *times = realloc(line->times, (size_t)capacity * sizeof *times);
        if (!times) return tft_error_no_memory();
        line->times = times;
        line->capacity = capacity;
    }
    line->times[line->count++] = row->time;
    in->table_rows++;
    in->data_rows += row->table == DATA_TABLE;
    line->data_count += row->table == DATA_TABLE;
    return NULL;
}

static tft_error *merge_time_kind(time_step *step, tft_time_kind kind, const tft_table *table)
{
    if (needs_zone(step, kind)) kind = TFT_TIME_UTC;
    bool both_plain = kind != TFT_TIME_INTEGER && kind != TFT_TIME_UTC && step->kind != TFT_TIME_INTEGER &&
                      step->kind != TFT_TIME_UTC;
    if (kind && step->kind && kind != step->kind && !both_plain) {
        return tft_bad_input("%s: the times are of another kind than those they follow: integers, local times and "
                             "zoned times cannot be mixed",
                             table->name);
    }
    if (kind > step->kind) step->kind = kind;
    return NULL;
}

static tft_error *read_times(ingest *in, int table)
{
    column_map *map = &in->maps[table];
    time_step *step = &in->set->columns.step;
    scanner s = {in, map, note_time, in, .row = {table}};
    TFT_TRY(scan_with(&s, false));
    if (!in->table_rows) return tft_bad_input("%s: the table has no rows", in->set->name);
    map->kind = map->columns[0].time_kind;
    if (needs_zone(step, map->kind) == needs_zone(step, s.first_kind) || table != DATA_TABLE)
        return merge_time_kind(step, map->kind, map->table);
    /* The first rows were bare dates, and only later ones have shown that they meant midnight in the zone. */
    for (int i = 0; i < timeline_count(in); i++) timeline_at(in, i)->count = timeline_at(in, i)->data_count = 0;
    in->table_rows = in->data_rows = 0;
    return read_times(in, table);
}

/* A future table that starts in the second pass of a repeated hour was first taken to start an hour earlier. It then
 * overlaps the data's end, and lacks what follows. Returns that end if so, and otherwise INT64_MIN. */
static int64_t end_to_carry_on_from(const timeline *line)
{
    if (!line->data_count || line->count == line->data_count) return INT64_MIN;
    int64_t end = INT64_MIN;
    for (int64_t i = 0; i < line->data_count; i++) end = tft_max(end, line->times[i]);
    int64_t start = line->times[line->data_count];
    if (start > end || start + TFT_HOUR <= end) return INT64_MIN;
    for (int64_t i = line->data_count; i < line->count; i++) {
        if (line->times[i] > end && line->times[i] <= start + TFT_HOUR) return INT64_MIN;
    }
    return end;
}

static tft_error *read_future_times(ingest *in)
{
    TFT_TRY(read_times(in, FUTURE_TABLE));
    if (!needs_zone(&in->set->columns.step, in->maps[FUTURE_TABLE].kind)) return NULL;
    bool reads_again = false;
    for (int i = 0; i < timeline_count(in); i++) {
        timeline *line = timeline_at(in, i);
        line->before_future = end_to_carry_on_from(line);
        reads_again |= line->before_future != INT64_MIN;
    }
    if (!reads_again) return NULL;
    for (int i = 0; i < timeline_count(in); i++) timeline_at(in, i)->count = timeline_at(in, i)->data_count;
    in->table_rows = in->data_rows;
    return read_times(in, FUTURE_TABLE);
}

static int rising(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

void sort_times(int64_t *times, int64_t count)
{
    int64_t sorted = 1;
    while (sorted < count && times[sorted - 1] <= times[sorted]) sorted++;
    if (sorted < count) qsort(times, (size_t)count, sizeof *times, rising);
}

/* Series are numbered in sorted order, so that the order of the rows changes nothing. */
tft_error *read_timelines(ingest *in)
{
    TFT_TRY(read_times(in, DATA_TABLE));
    if (in->maps[FUTURE_TABLE].table) TFT_TRY(read_future_times(in));
    const int *numbers = tft_dictionary_sort(&in->arena, &in->keys);
    const timeline *before = tft_arena_copy(&in->arena, in->timelines.data, timeline_count(in), sizeof *before);
    if (!numbers || !before) return tft_error_no_memory();
    for (int i = 0; i < timeline_count(in); i++) {
        *timeline_at(in, numbers[i]) = before[i];
        sort_times(before[i].times, before[i].count);
    }
    in->keys_are_known = true;
    return NULL;
}

static tft_error *stop_at_time(void *self, const table_row *row)
{
    table_row *wanted = self;
    if (row->timeline != wanted->timeline || row->time != wanted->time) return NULL;
    wanted->line = row->line;
    return tft_failure("found");
}

tft_place_text place_of_time(ingest *in, int index, int64_t time)
{
    table_row wanted = {.timeline = index, .time = time};
    for (int table = 0; table < TABLE_COUNT && in->maps[table].table; table++) {
        tft_error_destroy(scan_rows(in, table, false, stop_at_time, &wanted));
        if (wanted.line) return tft_table_place(in->maps[table].table, wanted.line);
    }
    return tft_table_place(in->maps[DATA_TABLE].table, 1);
}

tft_place_text place_beside(tft_place_text here, tft_place_text other)
{
    const char *line = strrchr(other.text, ':') + 1;
    bool same_file = strncmp(here.text, other.text, (size_t)(line - other.text)) == 0;
    tft_place_text out;
    snprintf(out.text, sizeof out.text, "%s %.310s", same_file ? "on line" : "at", same_file ? line : other.text);
    return out;
}
