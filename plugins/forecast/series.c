/* The time_series operator: lays a table's rows out on each series' grid of times. */
#include <tftrun/contracts/model.h>

#include "forecast.h"

/* A grid may have this many empty rows for each that is filled, and some more. Beyond that a time is mistyped. */
enum { GAPS_PER_ROW = 10, SPARE_GAPS = 10000 };

static tft_error *check_time(const series_set *set, const table_rows *rows, int64_t index, int64_t position)
{
    const time_step *step = &set->columns.step;
    const table_row *row = row_at(rows, index);
    const series *one = &set->series[row->series];
    bool repeated = position < one->length;
    if (step_time(step, one->first_time, position) != row->time) {
        return tft_bad_input("the time %s is not a whole number of steps of %s after %s, where %s starts",
                             tft_time_format(row->time, step->kind).text, step_text(step).text,
                             row_time_text(set, one, 0).text, label_of(one->key).text);
    }
    if (!repeated) return NULL;
    return tft_bad_input("%s has the time %s twice, here and on line %lld%s", label_of(one->key).text,
                         tft_time_format(row->time, step->kind).text, (long long)row_at(rows, index - 1)->line,
                         *one->key ? "" : "; if the table holds several series, name their columns in series");
}

static tft_error *gap_too_long(const series_set *set, const table_rows *rows, int64_t index)
{
    tft_time_kind kind = set->columns.step.kind;
    const table_row *before = row_at(rows, index - 1);
    const table_row *row = row_at(rows, index);
    return error_in_row(rows, row,
                        tft_bad_input("%s jumps from %s on line %lld to %s, so with steps of %s nearly all rows would "
                                      "be missing; is a time mistyped?",
                                      label_of(set->series[row->series].key).text,
                                      tft_time_format(before->time, kind).text, (long long)before->line,
                                      tft_time_format(row->time, kind).text, step_text(&set->columns.step).text));
}

static tft_error *measure_series(series_set *set, const table_rows *rows)
{
    int64_t longest_gap = 0;
    int64_t after_gap = 0;
    for (int64_t i = 0; i < rows->count; i++) {
        const table_row *row = row_at(rows, i);
        series *one = &set->series[row->series];
        if (!one->key) *one = (series){dictionary_text(&rows->keys, row->series), row->time, set->row_count};
        int64_t position = steps_between(&set->columns.step, one->first_time, row->time);
        TFT_TRY(error_in_row(rows, row, check_time(set, rows, i, position)));
        if (position - one->length > longest_gap) {
            longest_gap = position - one->length;
            after_gap = i;
        }
        one->length = position + 1;
        set->row_count = one->first_row + one->length;
        if (set->row_count > (1 + GAPS_PER_ROW) * rows->count + SPARE_GAPS) return gap_too_long(set, rows, after_gap);
    }
    return NULL;
}

static tft_error *place_row(series_set *set, const table_row *row)
{
    const schema *columns = &set->columns;
    series *one = &set->series[row->series];
    int64_t position = steps_between(&columns->step, one->first_time, row->time);
    int temporal = temporal_count(columns);
    memcpy(set->values + (one->first_row + position) * temporal, row->values, (size_t)temporal * sizeof(double));
    for (int i = 0; i < role_size(columns, ROLE_TARGET); i++) {
        if (!isnan(row->values[i])) one->history = position + 1;
    }
    for (int i = 0; i < role_size(columns, ROLE_STATIC); i++) {
        double *kept = &set->statics[(int64_t)row->series * role_size(columns, ROLE_STATIC) + i];
        double given = row->values[temporal + i];
        if (isnan(*kept)) *kept = given;
        if (isnan(given) || given == *kept) continue;
        return tft_bad_input("the static column \"%s\" changes within %s; make it known or observed",
                             columns->variables[temporal + i].name, label_of(one->key).text);
    }
    return NULL;
}

static double *missing_values(tft_arena *arena, int64_t count)
{
    double *values = tft_arena_array(arena, count, sizeof *values);
    for (int64_t i = 0; values && i < count; i++) values[i] = NAN;
    return values;
}

static void notice_missing(const series_set *set, int64_t table_row_count, tft_run *run)
{
    if (set->row_count > table_row_count) {
        tft_run_notice(run, "%lld times have no row, and are taken as missing values",
                       (long long)(set->row_count - table_row_count));
    }
    series_tally empty = {0};
    for (int i = 0; i < set->count; i++) {
        if (!set->series[i].history) tally_series(&empty, &set->series[i]);
    }
    if (empty.count) tft_run_notice(run, "no target value, and so no forecast: %s", tally_label(empty).text);
}

/* A model's step stays, but rows that are all further apart are other data, and not data with gaps. */
static tft_error *settle_step(series_set *set, const table_rows *rows)
{
    time_step *step = &set->columns.step;
    if (!step->size) return infer_step(rows, step);
    int far_count = 0;
    for (int64_t i = 1; i < rows->count; i++) {
        if (row_at(rows, i)->series != row_at(rows, i - 1)->series || row_at(rows, i)->table) continue;
        if (steps_between(step, row_at(rows, i - 1)->time, row_at(rows, i)->time) <= 1) return NULL;
        far_count++;
    }
    if (far_count < 2) return NULL;
    return tft_bad_input("%s: the model was trained on steps of %s, and no two rows here are that close", set->name,
                         step_text(step).text);
}

static tft_error *lay_out(series_set *set, table_rows *rows, tft_run *run)
{
    schema *columns = &set->columns;
    TFT_TRY(rows_read(rows, set, run));
    TFT_TRY(settle_step(set, rows));
    set->count = rows->keys.texts.count;
    set->series = tft_arena_array(&set->arena, set->count, sizeof *set->series);
    if (!set->series) return tft_error_no_memory();
    TFT_TRY(measure_series(set, rows));
    set->values = missing_values(&set->arena, set->row_count * temporal_count(columns));
    set->statics = missing_values(&set->arena, (int64_t)set->count * role_size(columns, ROLE_STATIC));
    if (!set->values || !set->statics) return tft_error_no_memory();
    for (int64_t i = 0; i < rows->count; i++)
        TFT_TRY(error_in_row(rows, row_at(rows, i), place_row(set, row_at(rows, i))));

    bool has_target = false;
    for (int i = 0; i < set->count; i++) has_target |= set->series[i].history > 0;
    if (!has_target)
        return tft_bad_input("%s: the target column \"%s\" holds no number", set->name, columns->variables[0].name);
    notice_missing(set, rows->count, run);
    tft_log(tft_run_runtime(run), TFT_LOG_INFO, "%s: %lld rows, %d series, steps of %s", set->name,
            (long long)rows->count, set->count, step_text(&columns->step).text);
    return NULL;
}

static tft_error *choose_columns(series_set *set, const tft_node *node, const tft_table *table, tft_run *run)
{
    const tft_model *model = tft_node_object(node, "like");
    if (!model) {
        TFT_TRY(schema_from_node(&set->arena, node, table, &set->columns));
        notice_unused_columns(run, table, &set->columns);
        return NULL;
    }
    for (const tft_attr *attr = tft_node_op(node)->attrs; attr->name; attr++) {
        if (tft_node_has(node, attr->name))
            return tft_bad_input("node \"%s\": with \"like\", the model decides %s", tft_node_name(node), attr->name);
    }
    fitting fit;
    TFT_TRY(fitting_of_model(&set->arena, model, &fit));
    set->columns = fit.columns;
    for (int i = 0; i < set->columns.starts[ROLE_COUNT]; i++) set->columns.variables[i].levels = (dictionary){0};
    return NULL;
}

static void destroy(void *object)
{
    tft_arena_clear(&((series_set *)object)->arena);
}

static tft_error *run_time_series(tft_node *node, tft_run *run)
{
    series_set *set = tft_node_alloc(node, 1, sizeof *set);
    if (!set) return tft_error_no_memory();
    TFT_TRY(tft_node_set_object(node, NULL, set, destroy));
    table_rows rows = {.tables = {tft_node_object(node, "table"), tft_node_object(node, "future")}};
    set->name = rows.tables[0]->name;
    tft_error *error = choose_columns(set, node, rows.tables[0], run);
    if (!error) error = lay_out(set, &rows, run);
    tft_text_clear(&rows.storage);
    return error;
}

#define COLUMNS_ATTR(name, text)                                   \
    {                                                              \
        (name), TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = (text) \
    }

const tft_op time_series_op = {
    sizeof(tft_op),
    0,
    "time_series",
    "A table as time series, with a role for each column that is used\nA column is named in any case, by a position "
    "such as #2, "
    "or by a pattern such as ret_*.",
    TFT_PORTS({"table", .kind = TFT_KIND_TABLE},
              {"future", TFT_PORT_OPTIONAL, "More rows, with the known columns only", TFT_KIND_TABLE},
              {"like", TFT_PORT_OPTIONAL, "A model whose roles and time step to take, in place of the attributes",
               TFT_KIND_MODEL}),
    TFT_PORTS({"series", .kind = KIND_SERIES}),
    TFT_ATTRS(COLUMNS_ATTR("series", "The columns that tell series apart"), COLUMNS_ATTR("time", "The column of times"),
              COLUMNS_ATTR("target", "The columns to forecast"),
              COLUMNS_ATTR("static", "Inputs with one value for each series"),
              COLUMNS_ATTR("known", "Inputs that are known ahead of time"),
              COLUMNS_ATTR("observed", "Inputs that are known only for the past"),
              COLUMNS_ATTR("categorical", "The inputs that are categories")),
    .run = run_time_series,
};
