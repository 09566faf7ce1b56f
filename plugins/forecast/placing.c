/* The second scan: puts each value at its row of its series, and combines the rows that share a step. */
#include <stdlib.h>

#include "ingest.h"

typedef struct placer {
    ingest *in;
    series_set *set;
    uint8_t *seen; /* a bit for each row of the grid that this table has had */
    /* Only when rows are combined. For each value column and row: the count of a mean, or the time of the row that
     * is kept. */
    int64_t **marks;
    int64_t combined, hidden;
    int64_t latest; /* the time of the latest row with a target */
    table_row twin; /* a row that repeats a step, once one has stopped the scan */
} placer;

/* A row on its way to one series. */
typedef struct placement {
    const table_row *row;
    series *one;
    int64_t at; /* in the value columns */
    bool is_repeat;
    bool is_after_as_of;
} placement;

static int64_t position_of(const ingest *in, const table_row *row)
{
    const timeline *line = timeline_at(in, row->timeline);
    if (!line->row_times) return step_of(&in->set->columns.step, line->first_time, row->time);
    int64_t low = 0;
    for (int64_t high = line->length; low < high;) {
        int64_t middle = (low + high) / 2;
        if (line->row_times[middle] < row->time) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* The user's rule is for the targets. A sum of prices would mean nothing, so under it inputs are averaged. */
static duplicates rule_for(const schema *columns, int column)
{
    duplicates rule = columns->on_duplicates;
    if (rule <= DUPLICATES_LAST || column < role_size(columns, ROLE_TARGET)) return rule;
    return column < temporal_count(columns) && columns->variables[column].categorical ? DUPLICATES_LAST
                                                                                      : DUPLICATES_MEAN;
}

static void combine(duplicates rule, double value, int64_t time, double *kept, int64_t *mark)
{
    bool is_new = isnan(*kept);
    if (rule == DUPLICATES_FIRST || rule == DUPLICATES_LAST) {
        if (!is_new && (rule == DUPLICATES_FIRST) == (time >= *mark)) return;
        *kept = value;
        *mark = time;
        return;
    }
    *mark = is_new ? 1 : *mark + 1;
    if (is_new) {
        *kept = value;
    } else if (rule == DUPLICATES_MEAN) {
        *kept += (value - *kept) / (double)*mark;
    } else {
        *kept = rule == DUPLICATES_SUM   ? *kept + value
                : rule == DUPLICATES_MIN ? fmin(*kept, value)
                                         : fmax(*kept, value);
    }
}

/* A row of the future table adds to the data's row of that time: where it has no value, or no target yet. */
static inline void place_value(placer *p, const placement *to, int column, double value)
{
    const schema *columns = &p->set->columns;
    double *kept = &p->set->values[column].exact[to->at];
    bool is_target = column < role_size(columns, ROLE_TARGET);
    if (to->is_after_as_of && column < columns->starts[ROLE_KNOWN]) {
        p->hidden += is_target;
        return;
    }
    if (to->row->table == FUTURE_TABLE) {
        if (!isnan(*kept) && !isnan(p->set->values[0].exact[to->at])) return;
        if (!to->is_repeat) *kept = NAN;
    }
    if (is_target) p->latest = tft_max(p->latest, to->row->time);
    if (p->marks) {
        combine(rule_for(columns, column), value, to->row->time, kept, &p->marks[column][to->at]);
    } else {
        *kept = value;
    }
}

static tft_error *place_static(const placer *p, const series *one, int column, double value)
{
    const schema *columns = &p->set->columns;
    double *kept =
        &p->set->statics[(one - p->set->series) * role_size(columns, ROLE_STATIC) + column - temporal_count(columns)];
    if (isnan(*kept)) *kept = value;
    if (value == *kept) return NULL;
    return tft_bad_input("the static column \"%s\" changes within %s; make it known or observed",
                         columns->variables[column].name, label_of(one->key).text);
}

static inline tft_error *place_cell(placer *p, const placement *to, int cell, int column)
{
    schema *columns = &p->set->columns;
    const tft_column *given = &to->row->cells[cell];
    double value = NAN;
    if (given->type == TFT_COLUMN_NUMBER) {
        value = ((const double *)given->cells)[to->row->index];
    } else if (((const char *const *)given->cells)[to->row->index]) {
        const char *level = ((const char *const *)given->cells)[to->row->index];
        value = tft_dictionary_add(&p->set->arena, &columns->variables[column].levels, level);
        if (value < 0) return tft_error_no_memory();
    }
    if (isnan(value)) return NULL;
    if (column >= temporal_count(columns)) return place_static(p, to->one, column, value);
    if (column == WEIGHT_CELL && !(value >= 0 && value < 1e30))
        return tft_bad_input("a sample's weight must be 0 or more, but is %g", value);
    place_value(p, to, column == WEIGHT_CELL ? temporal_count(columns) : column, value);
    return NULL;
}

static bool is_after_as_of(const placer *p, const table_row *row, const series *one, int64_t position)
{
    if (p->set->as_of == TFT_TIME_MISSING) return false;
    return (p->set->columns.step.binned ? row->time : series_time(p->set, one, position)) > p->set->as_of;
}

/* Most rows are one step after their series' row before, which takes no division to see. */
static int64_t next_position(const ingest *in, const table_row *row)
{
    const time_step *step = &in->set->columns.step;
    timeline *line = timeline_at(in, row->timeline);
    int64_t next = line->latest_position + 1;
    bool is_next = step->unit == STEP_FIXED && !line->row_times && step_time(step, line->first_time, next) == row->time;
    line->latest_position = is_next ? next : position_of(in, row);
    return line->latest_position;
}

static tft_error *place_row(void *self, const table_row *row)
{
    placer *p = self;
    const column_map *map = &p->in->maps[row->table];
    const timeline *line = timeline_at(p->in, row->timeline);
    int64_t position = next_position(p->in, row);
    if (is_closed_time(&p->set->columns.step, line, position, row->time)) return NULL;
    if (position < 0 || position >= line->length) return tft_bad_input("the table changed while it was being read");
    int64_t bit = line->first_row + position;
    int width = series_per_timeline(p->in);
    placement to = {row, &p->set->series[(int64_t)row->timeline * width], .is_repeat = bit_at(p->seen, bit)};
    if (to.is_repeat && !p->marks) {
        p->twin = *row;
        return tft_bad_input("a time repeats");
    }
    p->combined += to.is_repeat;
    p->seen[bit / 8] |= (uint8_t)(1 << bit % 8);
    to.is_after_as_of = is_after_as_of(p, row, to.one, position);
    int shared_cells = map->cell_count - map->wide_count;
    for (int i = 0; i < width; i++, to.one++) {
        to.at = to.one->first_row + position;
        for (int cell = 0; cell < shared_cells; cell++) TFT_TRY(place_cell(p, &to, cell, map->variables[cell]));
        if (map->wide_count) TFT_TRY(place_cell(p, &to, shared_cells + i, 0));
    }
    return NULL;
}

typedef struct twin_search {
    const ingest *in;
    const table_row *twin;
    table_row found;
} twin_search;

static tft_error *stop_at_twin(void *self, const table_row *row)
{
    twin_search *search = self;
    if (row->timeline != search->twin->timeline) return NULL;
    int64_t position = position_of(search->in, row);
    if (position != position_of(search->in, search->twin)) return NULL;
    if (is_closed_time(&search->in->set->columns.step, timeline_at(search->in, row->timeline), position, row->time))
        return NULL;
    search->found = *row;
    return tft_failure("found");
}

static tft_error *refuse_twin(ingest *in, const table_row *twin)
{
    const time_step *step = &in->set->columns.step;
    const tft_table *table = in->maps[twin->table].table;
    twin_search search = {in, twin, *twin};
    tft_error_destroy(scan_rows(in, twin->table, false, stop_at_twin, &search));
    tft_place_text here = tft_table_place(table, twin->line);
    tft_place_text other = place_beside(here, tft_table_place(table, search.found.line));
    const char *key = tft_dictionary_text(&in->keys, twin->timeline);
    const char *advice = "duplicates=last, mean or sum combines such rows";
    if (search.found.time != twin->time) {
        return tft_bad_input("%s: %s has the time %s here and %s %s, which fall in one step of %s; %s", here.text,
                             label_of(key).text, time_text(step, twin->time).text,
                             time_text(step, search.found.time).text, other.text, step_text(step).text, advice);
    }
    const char *cause = *key ? "" : "if the table holds several series, name their columns in series; else ";
    if (may_be_clock_change(step, twin->time)) cause = "if the clocks went back then, give timezone; else ";
    const char *clock_advice = step->kind == TFT_TIME_DATE && !in->set->columns.clock_name
                                   ? ", and time=Date,Time adds a column with the time of day"
                                   : "";
    return tft_bad_input("%s: %s has the time %s twice, here and %s; %s%s%s", here.text, label_of(key).text,
                         time_text(step, twin->time).text, other.text, cause, advice, clock_advice);
}

static tft_error *place_table(placer *p, int table)
{
    ingest *in = p->in;
    int64_t size_bytes = in->grid_rows / 8 + 1;
    p->seen = tft_arena_array(&in->arena, size_bytes, 1);
    if (!p->seen) return tft_error_no_memory();
    tft_error *error = scan_rows(in, table, true, place_row, p);
    if (p->twin.line) {
        tft_error_destroy(error);
        return refuse_twin(in, &p->twin);
    }
    for (int64_t i = 0; in->filled && i < size_bytes; i++) p->seen[i] |= in->filled[i];
    in->filled = p->seen;
    return error;
}

static tft_error *name_wide_series(series_set *set, series *one, int column)
{
    schema *columns = &set->columns;
    one->column = tft_dictionary_text(&columns->wide_names, column);
    one->key = *one->key ? tft_arena_format(&set->arena, "%s%c%s", one->key, KEY_SEPARATOR, one->column) : one->column;
    tft_dictionary *levels = &columns->variables[columns->starts[ROLE_COUNT] - 1].levels;
    int level = one->key ? tft_dictionary_add(&set->arena, levels, one->key) : -1;
    set->statics[(one - set->series + 1) * role_size(columns, ROLE_STATIC) - 1] = level;
    return level < 0 ? tft_error_no_memory() : NULL;
}

static double *all_missing(double *values, int64_t count)
{
    for (int64_t i = 0; values && i < count; i++) values[i] = NAN;
    return values;
}

static tft_error *make_series(ingest *in)
{
    series_set *set = in->set;
    int64_t width = series_per_timeline(in);
    if (width * timeline_count(in) > INT32_MAX) return tft_bad_input("%s: there are too many series", set->name);
    set->count = (int)width * timeline_count(in);
    set->row_count = width * in->grid_rows;
    int64_t static_count = (int64_t)set->count * role_size(&set->columns, ROLE_STATIC);
    set->series = tft_arena_array(&set->arena, set->count, sizeof *set->series);
    set->statics = all_missing(tft_arena_array(&set->arena, static_count, sizeof(double)), static_count);
    if (!set->series || !set->statics) return tft_error_no_memory();
    for (int i = 0; i < set->count; i++) {
        const timeline *line = timeline_at(in, (int)(i / width));
        set->series[i] =
            (series){tft_dictionary_text(&in->keys, (int)(i / width)), line->first_time,
                     width * line->first_row + i % width * line->length, line->length, .times = line->row_times};
        if (is_wide(&set->columns)) TFT_TRY(name_wide_series(set, &set->series[i], (int)(i % width)));
    }
    return NULL;
}

static tft_error *make_columns(placer *p)
{
    series_set *set = p->set;
    int count = temporal_count(&set->columns) + tft_node_has(p->in->node, "sample_weight");
    bool combines = p->in->shares_rows && set->columns.on_duplicates != DUPLICATES_ERROR;
    set->values = tft_arena_array(&set->arena, count, sizeof *set->values);
    p->marks = combines ? tft_arena_array(&p->in->arena, count, sizeof *p->marks) : NULL;
    if (!set->values || (combines && !p->marks)) return tft_error_no_memory();
    set->value_count = count;
    for (int i = 0; i < count; i++) {
        set->values[i].exact = all_missing(calloc((size_t)set->row_count, sizeof(double)), set->row_count);
        if (combines) p->marks[i] = tft_arena_array(&p->in->arena, set->row_count, sizeof(int64_t));
        if (!set->values[i].exact || (combines && !p->marks[i])) return tft_error_no_memory();
    }
    return NULL;
}

static void give_notices(const placer *p)
{
    const schema *columns = &p->set->columns;
    const time_step *step = &columns->step;
    tft_run *run = p->in->run;
    if (p->combined) {
        tft_run_notice(run, "%lld rows share a step of %s with another, and are combined by duplicates=%s",
                       (long long)p->combined, step_text(step).text, duplicates_names[columns->on_duplicates]);
    }
    if (p->hidden) {
        tft_run_notice(run, "%lld target values come after as_of, %s, and are left out", (long long)p->hidden,
                       time_text(step, p->set->as_of).text);
    }
    if (!step->binned || columns->on_duplicates != DUPLICATES_SUM || p->latest == INT64_MIN) return;
    int64_t first = p->set->series[0].first_time;
    if (step_of(step, first, p->latest + p->in->spacing) == step_of(step, first, p->latest)) {
        tft_run_notice(run, "the rows end at %s, within a step, whose sum may be too low; as_of can leave it out",
                       time_text(step, p->latest).text);
    }
}

tft_error *place_rows(ingest *in)
{
    placer p = {in, in->set, .latest = INT64_MIN};
    TFT_TRY(make_series(in));
    TFT_TRY(make_columns(&p));
    for (int table = 0; table < TABLE_COUNT && in->maps[table].table; table++) TFT_TRY(place_table(&p, table));
    give_notices(&p);
    return NULL;
}
