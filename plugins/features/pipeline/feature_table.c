#include "feature_table.h"

#include <string.h>
#include <tftrun/c_locale.h>
#include <tftrun/dialects/cpu.h>
#include <tftrun/ranks.h>

#include "series_source.h"

enum {
    /* Features are computed row by row, and a scan wants columns. A writer's threads each get a few slices of these. */
    TURNED_CELLS_FOR_THREAD = 1 << 16,
    /* Ranks meet for each block of a CSV file. If that is a whole batch, the others go on while the first writes. */
    SLICES_FOR_RANKS = 8,
    MOST_TURNING_THREADS = 32,
    TURNED_ROWS_IN_TASK = 32,
};

static int label_count(const feature_table *table)
{
    return table->key_count + (table->start_name != NULL);
}

static tft_error *compute(const feature_table *table, bool wants_features, batch_reader *read, void *reader)
{
    TFT_USE_C_LOCALE();
    feature_settings no_settings = {table->layout->settings->node, table->layout->settings->run};
    feature_layout no_features = {&no_settings};
    segment_batch *batch = NULL;
    TFT_TRY(
        segment_batch_create(wants_features ? table->layout : &no_features, table->time_kind, read, reader, &batch));
    tft_error *error = table->add_segments(table, batch);
    segment_batch_destroy(batch);
    return error;
}

typedef struct column_scan {
    const feature_table *table;
    tft_column *columns;
    int column_count;
    tft_batch_reader *read;
    void *reader;
    const tft_device_info *host;
    int64_t most_rows;
    double *cells; /* `most_rows` for each column, of whatever type */
    tft_arena texts;
    bool wants_features; /* a scan of the labels alone computes none */

    /* The rows that are being turned. */
    const double *features;
    int64_t row_count;
} column_scan;

static void turn_features(const void *argument, int64_t task, int worker TFT_UNUSED)
{
    const column_scan *scan = argument;
    int64_t width = scan->table->layout->feature_count;
    int64_t first = task * TURNED_ROWS_IN_TASK;
    int64_t end = tft_min(first + TURNED_ROWS_IN_TASK, scan->row_count);
    int labels = label_count(scan->table);
    for (int i = 0; i < scan->column_count; i++) {
        if (scan->columns[i].index < labels) continue;
        const double *features = scan->features + scan->columns[i].index - labels;
        double *cells = scan->cells + i * scan->most_rows;
        for (int64_t row = first; row < end; row++) cells[row] = features[row * width];
    }
}

/* NULL when out of memory. */
static const char *key_part(tft_arena *arena, const char *key, int part)
{
    for (int i = 0; i < part; i++) key = strchr(key, KEY_SEPARATOR) + 1;
    const char *end = strchr(key, KEY_SEPARATOR);
    return end ? tft_arena_format(arena, "%.*s", (int)(end - key), key) : key;
}

static tft_error *fill_label(column_scan *scan, int column, const segment *segments)
{
    int index = scan->columns[column].index;
    void *cells = scan->cells + column * scan->most_rows;
    for (int64_t row = 0; row < scan->row_count; row++) {
        if (index == scan->table->key_count) {
            ((int64_t *)cells)[row] = segments[row].era.start;
            continue;
        }
        const char *part = key_part(&scan->texts, segments[row].key, index);
        if (!part) return tft_error_no_memory();
        ((const char **)cells)[row] = part;
    }
    return NULL;
}

static tft_error *pass_columns(void *self, const segment *segments, int64_t count, const double *features)
{
    column_scan *scan = self;
    const tft_cpu_services *pool = scan->host->services;
    for (int64_t first = 0; first < count; first += scan->most_rows) {
        scan->features = features;
        scan->row_count = tft_min(scan->most_rows, count - first);
        pool->parallel(scan->host->handle, tft_divide_up(scan->row_count, TURNED_ROWS_IN_TASK), turn_features, scan);
        for (int i = 0; i < scan->column_count; i++) {
            if (scan->columns[i].index < label_count(scan->table)) TFT_TRY(fill_label(scan, i, segments + first));
        }
        TFT_TRY(scan->read(scan->reader, &(tft_batch){sizeof(tft_batch), scan->row_count, scan->columns}));
        tft_arena_clear(&scan->texts);
        if (scan->wants_features) features += scan->row_count * scan->table->layout->feature_count;
    }
    return NULL;
}

static tft_error *start_columns(column_scan *scan, tft_arena *arena)
{
    const tft_table *table = &scan->table->public;
    tft_runtime *runtime = tft_run_runtime(scan->table->layout->settings->run);
    tft_device *host = NULL;
    TFT_TRY(tft_runtime_host_device(runtime, &host));
    scan->host = tft_device_get_info(host);
    int64_t threads = 0;
    TFT_TRY(sum_over_ranks(runtime, tft_runtime_threads(runtime), &threads));
    if (tft_runtime_rank_count(runtime) > 1) threads *= SLICES_FOR_RANKS;
    threads = tft_min(threads, MOST_TURNING_THREADS);
    /* Odd, so that the cells of a row do not compete for places in the cache. */
    scan->most_rows = threads * TURNED_CELLS_FOR_THREAD / tft_max(scan->column_count, 1) | 1;
    scan->cells = tft_arena_array(arena, scan->most_rows * scan->column_count, sizeof *scan->cells);
    if (!scan->cells) return tft_error_no_memory();
    for (int i = 0; i < scan->column_count; i++) {
        tft_column *column = &scan->columns[i];
        if (column->type != table->column_types[column->index]) {
            return tft_bad_input("%s: the column \"%s\" is of another type than its role needs", table->name,
                                 table->column_names[column->index]);
        }
        column->cells = scan->cells + i * scan->most_rows;
        column->time_kind = column->type == TFT_COLUMN_TIME ? scan->table->start_kind : 0;
        scan->wants_features |= column->type == TFT_COLUMN_NUMBER;
    }
    return NULL;
}

static tft_error *scan_columns(const tft_table *public, tft_column *columns, int column_count, tft_batch_reader *read,
                               void *reader)
{
    column_scan scan = {(const feature_table *)public, columns, column_count, read, reader};
    tft_arena arena = {0};
    tft_error *error = start_columns(&scan, &arena);
    if (!error) error = compute(scan.table, scan.wants_features, pass_columns, &scan);
    tft_arena_clear(&scan.texts);
    tft_arena_clear(&arena);
    return error;
}

typedef struct row_scan {
    int64_t first_feature, feature_count;
    tft_rows_reader *read;
    void *reader;
} row_scan;

static tft_error *pass_rows(void *self, const segment *segments TFT_UNUSED, int64_t count, const double *features)
{
    const row_scan *scan = self;
    tft_rows rows = {sizeof rows, TFT_F64, count, scan->feature_count, features + scan->first_feature};
    return scan->read(scan->reader, &rows);
}

static tft_error *scan_rows(const tft_table *public, int first_column, int column_count TFT_UNUSED,
                            tft_rows_reader *read, void *reader)
{
    const feature_table *table = (const feature_table *)public;
    row_scan scan = {first_column - label_count(table), table->layout->feature_count, read, reader};
    return compute(table, true, pass_rows, &scan);
}

/* Where one of the user's columns has the name already, ours gains an underscore. */
static const char *free_name(tft_arena *arena, const char *name, const char *const *taken, int taken_count)
{
    for (int i = 0; name && i < taken_count; i++) {
        if (strcmp(name, taken[i]) == 0)
            return free_name(arena, tft_arena_format(arena, "%s_", name), taken, taken_count);
    }
    return name;
}

tft_error *feature_table_finish(feature_table *table, tft_arena *arena)
{
    int labels = label_count(table);
    int count = labels + table->layout->feature_count;
    const char **names = tft_arena_array(arena, count, sizeof *names);
    tft_column_type *types = tft_arena_array(arena, count, sizeof *types);
    if (!names || !types) return tft_error_no_memory();
    for (int i = 0; i < count; i++) {
        bool is_key = i < table->key_count;
        const char *name = is_key       ? table->key_names[i]
                           : i < labels ? table->start_name
                                        : table->layout->names[i - labels];
        names[i] = is_key ? name : free_name(arena, name, table->key_names, table->key_count);
        types[i] = is_key ? TFT_COLUMN_TEXT : i < labels ? TFT_COLUMN_TIME : TFT_COLUMN_NUMBER;
        if (!names[i]) return tft_error_no_memory();
    }
    table->public = (tft_table){
        sizeof table->public,     "the features",       count, names, types, scan_columns, .scan_rows = scan_rows,
        .is_same_on_ranks = true, .label_count = labels};
    return NULL;
}
