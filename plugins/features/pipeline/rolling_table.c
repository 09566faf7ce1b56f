/* The operators rolling_features and keep_rolling. The table is a view of its input with more columns, so a reader
 * gets the rows in their own order, with their lines and their local times. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "operators.h"
#include "rolling_settings.h"
#include "series_source.h"

enum { SORT_BYTES = 80000000, MOST_ADDED_COLUMNS = 1 << 16 };
enum { STATISTIC_MEAN, STATISTIC_STD, STATISTIC_MIN, STATISTIC_MAX, STATISTIC_COUNT };

static const char *const statistic_names[STATISTIC_COUNT] = {"mean", "std", "min", "max"};

/* Its columns are the input's, then the added ones by sensor, width and statistic, then the input's hidden ones. */
typedef struct rolling_table {
    tft_table public;
    tft_arena *arena;
    rolling_settings settings;
    series_source source;
    const clock_length *widths;
    int width_count;
    int statistics[STATISTIC_COUNT];
    int statistic_count;
    int added_count;
    /* Each added column in turn. The first scan that needs them computes them, as only a scan shows what a model
     * remembers about reading the table. */
    double *cells;
} rolling_table;

typedef struct roller {
    const rolling_table *table;
    int64_t *widths;
    rolling_window *windows; /* for each sensor and width */
    double *cells;
    double *most_counts; /* for each width */
} roller;

static tft_error *changed_meanwhile(const rolling_table *table)
{
    return tft_bad_input("%s changed while it was being read", table->public.name);
}

static tft_error *roll_window(const roller *r, const stretch *rows, int sensor, int width)
{
    const rolling_table *table = r->table;
    int index = sensor * table->width_count + width;
    int64_t row_count = table->source.row_count;
    double *cells = r->cells + index * table->statistic_count * row_count;
    const double *values = rows->cells[sensor].cells;
    if (rows->starts_series) rolling_window_restart(&r->windows[index]);
    for (int64_t row = rows->first; row < rows->first + rows->count; row++) {
        rolling_summary seen;
        if (rows->numbers[row] >= row_count) return changed_meanwhile(table);
        if (!rolling_window_advance(&r->windows[index], r->widths[width], rows->times[row], values[row], &seen))
            return tft_error_no_memory();
        const double results[STATISTIC_COUNT] = {seen.mean, sqrt(seen.squares / seen.count), seen.least, seen.greatest};
        for (int i = 0; i < table->statistic_count; i++)
            cells[i * row_count + rows->numbers[row]] = results[table->statistics[i]];
        if (seen.count > r->most_counts[width]) r->most_counts[width] = seen.count;
    }
    return NULL;
}

static tft_error *roll_stretch(void *self, const stretch *rows)
{
    const roller *r = self;
    for (int sensor = 0; sensor < r->table->source.sensor_count; sensor++) {
        for (int width = 0; width < r->table->width_count; width++) TFT_TRY(roll_window(r, rows, sensor, width));
    }
    return NULL;
}

static tft_error *roll_series(rolling_table *table, roller *r)
{
    for (int i = 0; i < table->width_count; i++)
        TFT_TRY(clock_length_ticks(&table->widths[i], table->source.base.kind, &r->widths[i]));
    TFT_TRY(series_source_scan_in_order(&table->source, SORT_BYTES, roll_stretch, r));
    for (int i = 0; i < table->width_count; i++) {
        if (r->most_counts[i] > 1) continue;
        tft_run_notice(table->source.run,
                       "a rolling window of %s never holds two values, so it adds nothing; see rolling",
                       table->widths[i].text);
    }
    table->cells = r->cells;
    return NULL;
}

static tft_error *compute_cells(rolling_table *table, const char *remembered)
{
    table->source.remembered = remembered;
    TFT_TRY(series_source_survey(&table->source));
    int window_count = table->source.sensor_count * table->width_count;
    roller r = {
        .table = table,
        .widths = tft_arena_array(table->arena, table->width_count, sizeof *r.widths),
        .windows = tft_arena_array(table->arena, window_count, sizeof *r.windows),
        .cells = tft_arena_array(table->arena, table->source.row_count, (size_t)table->added_count * sizeof(double)),
        .most_counts = tft_arena_array(table->arena, table->width_count, sizeof *r.most_counts),
    };
    if (!r.widths || !r.windows || !r.cells || !r.most_counts) return tft_error_no_memory();
    tft_error *error = roll_series(table, &r);
    for (int i = 0; i < window_count; i++) rolling_window_clear(&r.windows[i]);
    return error;
}

/* The column's place among the added ones, or -1. */
static int added_index(const rolling_table *table, int index)
{
    int added = index - table->source.table->column_count;
    return added >= 0 && added < table->added_count ? added : -1;
}

typedef struct view_scan {
    rolling_table *table;
    tft_column *columns;
    int column_count;
    tft_batch_reader *read;
    void *reader;
    tft_column *asked; /* of the input */
    int asked_count;
    int64_t rows_before;
} view_scan;

static tft_error *pass_batch(void *self, const tft_batch *batch)
{
    view_scan *scan = self;
    const rolling_table *table = scan->table;
    const tft_column *given = batch->columns;
    for (int i = 0; i < scan->column_count; i++) {
        tft_column *column = &scan->columns[i];
        int added = added_index(table, column->index);
        if (added < 0) {
            column->time_kind = given->time_kind;
            column->cells = given++->cells;
            continue;
        }
        if (scan->rows_before + batch->row_count > table->source.row_count) return changed_meanwhile(table);
        column->cells = table->cells + added * table->source.row_count + scan->rows_before;
    }
    scan->rows_before += batch->row_count;
    return scan->read(scan->reader, &(tft_batch){sizeof(tft_batch), batch->row_count, scan->columns, batch->lines});
}

static tft_error *scan_input(view_scan *scan, tft_reading *reading)
{
    rolling_table *table = scan->table;
    const tft_table *input = table->source.table;
    for (int i = 0; i < scan->column_count; i++) {
        tft_column column = scan->columns[i];
        if (added_index(table, column.index) < 0) {
            if (column.index >= input->column_count) column.index -= table->added_count;
            scan->asked[scan->asked_count++] = column;
        } else if (column.type != TFT_COLUMN_NUMBER && column.type != TFT_COLUMN_FLOAT) {
            return tft_bad_input("the column \"%s\" holds numbers, and cannot have this role",
                                 table->public.column_names[column.index]);
        }
    }
    if (scan->asked_count < scan->column_count && !table->cells)
        TFT_TRY(compute_cells(table, reading ? reading->remembered : NULL));
    /* Some column must count the rows. */
    if (!scan->asked_count)
        scan->asked[scan->asked_count++] = (tft_column){table->source.sensors[0], TFT_COLUMN_NUMBER};
    if (reading) return tft_table_scan_times(input, reading, scan->asked, scan->asked_count, pass_batch, scan);
    return input->scan(input, scan->asked, scan->asked_count, pass_batch, scan);
}

static tft_error *scan_times(const tft_table *public, tft_reading *reading, tft_column *columns, int column_count,
                             tft_batch_reader *read, void *reader)
{
    view_scan scan = {(rolling_table *)public, columns, column_count, read, reader};
    scan.asked = calloc((size_t)column_count + 1, sizeof *scan.asked);
    tft_error *error = scan.asked ? scan_input(&scan, reading) : tft_error_no_memory();
    free(scan.asked);
    return error;
}

static tft_error *scan_plainly(const tft_table *public, tft_column *columns, int column_count, tft_batch_reader *read,
                               void *reader)
{
    return scan_times(public, NULL, columns, column_count, read, reader);
}

static const char *locate(const tft_table *public, int64_t *line)
{
    const tft_table *input = ((const rolling_table *)public)->source.table;
    bool can_locate = input->struct_size > offsetof(tft_table, locate) && input->locate;
    return can_locate ? input->locate(input, line) : input->name;
}

static tft_error *choose_statistics(rolling_table *table, name_list wanted)
{
    for (int statistic = 0; statistic < STATISTIC_COUNT; statistic++) {
        bool is_wanted = false;
        for (int i = 0; i < wanted.count; i++) is_wanted |= strcmp(wanted.names[i], statistic_names[statistic]) == 0;
        if (is_wanted) table->statistics[table->statistic_count++] = statistic;
    }
    return table->statistic_count ? NULL : tft_bad_input("statistics is empty");
}

/* A model keeps the columns that a pattern found, whatever else a later table has. */
static tft_error *choose_sensors(rolling_table *table)
{
    series_source *source = &table->source;
    name_list *wanted = &table->settings.lists[ROLLING_COLUMNS];
    column_choice sensors;
    TFT_TRY(column_choice_init(&sensors, table->arena, source->table, source->reserved,
                               source->key_count + source->time_count));
    TFT_TRY(column_choice_take(&sensors, *wanted));
    if (!sensors.count) return tft_bad_input("no column is named to compute rolling features of");
    source->sensors = sensors.indices;
    source->sensor_count = sensors.count;
    const char **names = tft_arena_array(table->arena, sensors.count, sizeof *names);
    *wanted = (name_list){wanted->setting, names, sensors.count};
    for (int i = 0; i < sensors.count; i++) {
        if (!names || !(names[i] = tft_table_lasting_name(table->arena, source->table, sensors.indices[i])))
            return tft_error_no_memory();
    }
    return NULL;
}

static tft_error *name_added_columns(rolling_table *table, const char **names)
{
    const series_source *source = &table->source;
    const char **labels = label_columns(table->arena, source->table, source->sensors, source->sensor_count, false);
    if (!labels) return tft_error_no_memory();
    for (int i = 0; i < table->added_count; i++) {
        int window = i / table->statistic_count;
        names[i] = tft_arena_format(table->arena, "%s__rolling_%s__%s", labels[window / table->width_count],
                                    table->widths[window % table->width_count].text,
                                    statistic_names[table->statistics[i % table->statistic_count]]);
        if (!names[i]) return tft_error_no_memory();
    }
    return NULL;
}

static tft_error *make_view(rolling_table *table)
{
    const tft_table *input = table->source.table;
    int64_t added_count = (int64_t)table->source.sensor_count * table->width_count * table->statistic_count;
    if (added_count > MOST_ADDED_COLUMNS)
        return tft_bad_input("there would be %lld rolling features, and the limit is %d", (long long)added_count,
                             MOST_ADDED_COLUMNS);
    table->added_count = (int)added_count;
    int width = tft_table_width(input);
    const char **names = tft_arena_array(table->arena, width + added_count, sizeof *names);
    tft_column_type *types = tft_arena_array(table->arena, width + added_count, sizeof *types);
    if (!names || !types) return tft_error_no_memory();
    for (int i = 0; i < added_count; i++) types[input->column_count + i] = TFT_COLUMN_NUMBER;
    for (int i = 0; i < width; i++) {
        int place = i < input->column_count ? i : i + table->added_count;
        names[place] = input->column_names[i];
        types[place] = input->column_types[i];
    }
    table->public = (tft_table){
        .struct_size = sizeof table->public,
        .name = input->name,
        .column_count = input->column_count + table->added_count,
        .column_names = names,
        .column_types = types,
        .scan = scan_plainly,
        .header_line = input->header_line,
        .hidden_count = width - input->column_count,
        .scan_times = scan_times,
        .locate = locate,
        .zone = tft_table_zone(input),
    };
    return name_added_columns(table, names + input->column_count);
}

static tft_error *check_avoided(const rolling_table *table, name_list avoided)
{
    const tft_table *view = &table->public;
    for (int i = 0; i < avoided.count; i++) {
        for (int column = view->column_count - table->added_count; column < view->column_count; column++) {
            if (!tft_table_column_fits(view, column, avoided.names[i])) continue;
            return tft_bad_input("\"%s\" would take the rolling feature \"%s\" too; name the table's own columns",
                                 avoided.names[i], view->column_names[column]);
        }
    }
    return NULL;
}

static tft_error *run_rolling(tft_node *node, tft_run *run)
{
    rolling_table *table = tft_node_alloc(node, 1, sizeof *table);
    if (!table) return tft_error_no_memory();
    TFT_TRY(tft_node_set_object(node, NULL, table, NULL));
    table->arena = tft_run_arena(run);
    table->settings = rolling_settings_of_node(node);
    const tft_model *model = tft_node_object(node, "like");
    if (model) TFT_TRY(rolling_settings_of_model(table->arena, model, &table->settings));
    const name_list *lists = table->settings.lists;
    if (!lists[ROLLING_TIME].count) return tft_bad_input("rolling features need time, the column of times");
    table->width_count = lists[ROLLING_WIDTHS].count;
    if (!table->width_count) return tft_bad_input("rolling is empty");
    TFT_TRY(rolling_widths_parse(table->arena, lists[ROLLING_WIDTHS], &table->widths));
    TFT_TRY(choose_statistics(table, lists[ROLLING_STATISTICS]));
    TFT_TRY(series_source_init(&table->source, table->arena, run, tft_node_object(node, "table"), lists[ROLLING_SERIES],
                               lists[ROLLING_TIME]));
    TFT_TRY(choose_sensors(table));
    TFT_TRY(make_view(table));
    return check_avoided(table, names_of(node, "avoid"));
}

static tft_error *run_keep(tft_node *node, tft_run *run)
{
    const tft_model *model = tft_node_object(node, "model");
    rolling_table *table = tft_node_object(node, "table");
    if (table->public.scan != scan_plainly) return tft_bad_input("table must come from the operator rolling_features");
    if (model->struct_size <= offsetof(tft_model, with_fitted) || !model->with_fitted)
        return tft_error_new(TFT_ERROR_UNSUPPORTED, "%s cannot keep more settings", model->name);
    const char *json = NULL;
    TFT_TRY(rolling_settings_to_json(table->arena, &table->settings, &json));
    tft_model *copy = NULL;
    TFT_TRY(model->with_fitted(model, run, ROLLING_FITTED_NAME, json, &copy));
    return tft_node_set_object(node, NULL, copy, NULL);
}

const tft_op rolling_features_op = {
    sizeof(tft_op),
    0,
    "rolling_features",
    "Adds columns such as air__rolling_1h__mean to a table\n"
    "The window of a row at time t is (t - width, t] of its own series, so no row sees a later one.",
    TFT_PORTS({"table", .kind = TFT_KIND_TABLE},
              {"like", TFT_PORT_OPTIONAL, "a model from keep_rolling, whose settings take the place of the attributes",
               TFT_KIND_MODEL}),
    TFT_PORTS({"table", .kind = TFT_KIND_TABLE}),
    TFT_ATTRS({"series", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "The columns that tell series apart"},
              {"time", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "The column of times, or a date and a time of day"},
              {"columns", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "The columns of numbers to describe"},
              {"rolling", TFT_ATTR_STRINGS, .fallback = "1min,5min,15min,1h", .doc = "The widths of the windows"},
              {"statistics", TFT_ATTR_STRINGS, .fallback = "mean,std,min,max", .limits = "mean|std|min|max",
               .doc = "What each window gives; std divides by n"},
              {"avoid", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL,
               .doc = "Names and patterns that must fit no new column, such as a forecast's targets and known inputs"}),
    .run = run_rolling,
};

const tft_op keep_rolling_op = {
    sizeof(tft_op),
    0,
    "keep_rolling",
    "Gives a copy of a model that remembers how its table got its rolling features",
    TFT_PORTS({"model", .kind = TFT_KIND_MODEL}, {"table", 0, "from rolling_features", TFT_KIND_TABLE}),
    TFT_PORTS({"model", .kind = TFT_KIND_MODEL}),
    .run = run_keep,
};
