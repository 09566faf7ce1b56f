/* The operator extract_features: decides what the segments are, and feeds them to a feature_table. */
#include <stdlib.h>
#include <string.h>

#include "cutter.h"
#include "era_list.h"
#include "feature_table.h"
#include "operators.h"
#include "row_series.h"

typedef struct extraction {
    feature_table table;
    tft_arena *arena;
    const tft_node *node;
    const feature_settings *settings;
    series_source source;
    feature_layout layout;
    window_grid windows;
    era_list eras;
} extraction;

/* One scan of a table that has a row for each time. */
typedef struct long_scan {
    series_source source;
    cutter cut;
    window_grid windows;
    tft_text key;
    int64_t rows_done, rows_shown;
    int64_t last_time;
    int64_t repeated_count, first_repeated_row;
} long_scan;

static void count_repeated_times(long_scan *scan, const stretch *rows)
{
    if (rows->starts_series) scan->last_time = INT64_MIN;
    for (int64_t row = rows->first; row < rows->first + rows->count; row++) {
        if (rows->times[row] == scan->last_time && !scan->repeated_count++)
            scan->first_repeated_row = rows->numbers[row] + 1;
        scan->last_time = rows->times[row];
    }
}

static void show_progress(long_scan *scan, int64_t done)
{
    scan->rows_shown = done;
    tft_progress(tft_run_runtime(scan->source.run), "features", done, scan->source.row_count, "rows");
}

static tft_error *cut_stretch(void *self, const stretch *rows)
{
    enum { ROWS_BETWEEN_REPORTS = 1 << 14 };
    long_scan *scan = self;
    if (rows->starts_series) {
        if (scan->key.data) TFT_TRY(cutter_end_series(&scan->cut));
        scan->key.size = 0;
        tft_text_append(&scan->key, rows->key, strlen(rows->key));
        if (scan->key.failed) return tft_error_no_memory();
    }
    if (scan->rows_done >= scan->rows_shown + ROWS_BETWEEN_REPORTS) show_progress(scan, scan->rows_done);
    scan->rows_done += rows->count;
    count_repeated_times(scan, rows);
    return cutter_add_rows(&scan->cut, scan->key.data, rows->times, rows->cells, rows->first, rows->count);
}

static tft_error *with_advice(tft_error *error)
{
    const char *ending = error ? strrchr(tft_error_message(error), '"') : NULL;
    if (!ending || strcmp(ending, "\" is not a number") != 0) return error;
    tft_error *longer =
        tft_bad_input("%s; a column that is no sensor belongs in id, time or exclude, and a marker in missing_values",
                      tft_error_message(error));
    tft_error_destroy(error);
    return longer;
}

static tft_error *cut_series(const extraction *job, long_scan *scan)
{
    int64_t sort_bytes = (int64_t)(tft_node_float(job->settings->node, "batch_mb") * 1e6 / 2);
    TFT_TRY(with_advice(series_source_scan_in_order(&scan->source, sort_bytes, cut_stretch, scan)));
    TFT_TRY(cutter_end_series(&scan->cut));
    TFT_TRY(segment_batch_flush(scan->cut.batch));
    if (scan->rows_shown) show_progress(scan, scan->source.row_count);
    if (!scan->repeated_count) return NULL;
    tft_run_notice(scan->source.run,
                   "%s: %lld rows repeat a time of their series, such as row %lld, and all are kept; %s",
                   scan->source.table->name, (long long)scan->repeated_count, (long long)scan->first_repeated_row,
                   "id tells series apart, and timezone the two hours of a clock change");
    return NULL;
}

static tft_error *add_cut_segments(const feature_table *table, segment_batch *batch)
{
    const extraction *job = (const extraction *)table;
    long_scan scan = {job->source, {batch, job->source.sensor_count, whole_series}, job->windows};
    if (job->windows.width) scan.cut.cuts = (cutting){.windows = &scan.windows};
    if (job->eras.count)
        scan.cut.cuts = (cutting){.eras = job->eras.eras, .era_keys = job->eras.keys, .era_count = job->eras.count};
    tft_error *error = cut_series(job, &scan);
    cutter_clear(&scan.cut);
    tft_text_clear(&scan.key);
    return error;
}

static tft_error *add_row_segments(const feature_table *table, segment_batch *batch)
{
    series_source source = ((const extraction *)table)->source;
    return with_advice(row_series_add(&source, table->layout->sensor_count, batch));
}

static bool cuts_by_time(const tft_node *node)
{
    return tft_node_has(node, "window") || tft_node_input(node, "eras");
}

/* An array has numbers and no names. */
static bool has_series_in_rows(const extraction *job)
{
    const char *layout = tft_node_string(job->node, "layout");
    if (strcmp(layout, "auto") != 0) return strcmp(layout, "rows") == 0;
    const tft_table *table = job->source.table;
    bool is_matrix = table->column_count > 1;
    for (int i = 0; i < table->column_count; i++)
        is_matrix &= !*table->column_names[i] && table->column_types[i] != TFT_COLUMN_TEXT;
    return is_matrix && !job->source.key_count && !job->source.time_count && !cuts_by_time(job->node);
}

static tft_error *plan_row_series(extraction *job)
{
    series_source *source = &job->source;
    if (source->time_count || cuts_by_time(job->node) || job->settings->has_greenhouse)
        return tft_bad_input(
            "each row is a series, which has no times for time, window, eras or set=greenhouse; see layout");
    column_choice points;
    TFT_TRY(column_choice_init(&points, job->arena, source->table, source->reserved, source->key_count));
    TFT_TRY(column_choice_take_sensors(&points, job->settings->node, source->run));
    if (!points.count) return tft_bad_input("%s: no column is left to compute features of", source->table->name);
    source->sensors = points.indices;
    source->sensor_count = points.count;
    job->table.add_segments = add_row_segments;
    int channels = (int)tft_max(tft_node_int(job->node, "channels"), 1);
    if (points.count % channels)
        return tft_bad_input("channels is %d, which does not divide the %d points of a row", channels, points.count);
    return layout_for_channels(job->arena, job->settings, channels, &job->layout);
}

/* With nothing to tell segments apart, a column of text is more likely a forgotten id than a remark, and stays an
 * error. */
static tft_error *plan_sensors(extraction *job)
{
    series_source *source = &job->source;
    column_choice others;
    TFT_TRY(column_choice_init(&others, job->arena, source->table, source->reserved,
                               source->key_count + source->time_count));
    others.count = source->key_count + source->time_count;
    memcpy(others.indices, source->reserved, (size_t)others.count * sizeof *others.indices);
    if (!tft_node_has(job->settings->node, "columns") && (source->key_count || cuts_by_time(job->node)))
        TFT_TRY(column_choice_take_numberless(&others, job->arena, job->settings->node, source->run));
    TFT_TRY(layout_for_table(job->arena, job->settings, source->table, others.indices, others.count, &job->layout));
    source->sensors = job->layout.sensors;
    source->sensor_count = job->layout.sensor_count;
    return NULL;
}

static tft_error *plan_windows(extraction *job)
{
    clock_length width;
    clock_length stride;
    TFT_TRY(clock_length_parse("window", tft_node_string(job->node, "window"), &width));
    stride = width;
    if (tft_node_has(job->node, "stride"))
        TFT_TRY(clock_length_parse("stride", tft_node_string(job->node, "stride"), &stride));
    TFT_TRY(window_grid_init(&job->windows, &width, &stride, job->source.base));
    job->table.start_name = "start";
    job->table.start_kind = window_grid_kind(&job->windows);
    return NULL;
}

static tft_error *plan_eras(extraction *job)
{
    TFT_TRY(era_list_read(job->arena, job->node, tft_node_object(job->node, "eras"), &job->source, &job->eras));
    job->table.key_names = job->eras.key_names;
    job->table.key_count = job->eras.key_count;
    job->table.start_name = job->eras.key_count ? NULL : "start";
    job->table.start_kind = job->source.base.kind == TFT_TIME_DATE ? TFT_TIME_LOCAL : job->source.base.kind;
    return NULL;
}

static tft_error *check_segments(const extraction *job)
{
    bool has_eras = tft_node_input(job->node, "eras");
    if (tft_node_has(job->node, "channels"))
        return tft_bad_input("channels needs rows that are whole series; see layout");
    if (has_eras && tft_node_has(job->node, "window")) return tft_bad_input("give eras or window, and not both");
    if (has_eras && job->source.key_count)
        return tft_bad_input("eras take the place of id, as they cut one series; era_id names the eras' own column");
    if (job->source.time_count || (!cuts_by_time(job->node) && !job->settings->has_greenhouse)) return NULL;
    return tft_bad_input("%s time, the column of times", has_eras                  ? "eras need"
                                                         : cuts_by_time(job->node) ? "window needs"
                                                                                   : "set=greenhouse needs");
}

/* Where times only order the rows, any numbers will do, as in tsfresh. */
static tft_error *survey_rows(extraction *job)
{
    series_source *source = &job->source;
    tft_error *as_times = series_source_survey(source);
    bool needs_clock = cuts_by_time(job->node) || job->settings->has_greenhouse;
    if (!as_times || needs_clock || source->time_count != 1 || tft_error_get_kind(as_times) != TFT_ERROR_INPUT)
        return as_times;
    source->time_is_rank = true;
    tft_error *as_ranks = series_source_survey(source);
    tft_error_destroy(as_ranks ? as_ranks : as_times);
    if (as_ranks) return as_times;
    tft_log(tft_run_runtime(source->run), TFT_LOG_INFO,
            "%s: the times are taken as plain numbers, which order the rows", source->table->name);
    return NULL;
}

static tft_error *plan_cut_series(extraction *job)
{
    TFT_TRY(check_segments(job));
    TFT_TRY(plan_sensors(job));
    TFT_TRY(with_advice(survey_rows(job)));
    job->table.add_segments = add_cut_segments;
    if (tft_node_has(job->node, "window")) return plan_windows(job);
    return tft_node_input(job->node, "eras") ? plan_eras(job) : NULL;
}

static tft_error *plan_table(extraction *job)
{
    const series_source *source = &job->source;
    feature_table *table = &job->table;
    table->layout = &job->layout;
    table->key_names = label_columns(job->arena, source->table, source->reserved, source->key_count, false);
    table->key_count = source->key_count;
    if (!table->key_names) return tft_error_no_memory();
    bool is_in_rows = has_series_in_rows(job);
    TFT_TRY(is_in_rows ? plan_row_series(job) : plan_cut_series(job));
    table->time_kind = source->base.kind;
    if (is_in_rows && !table->key_count) {
        table->start_name = "id";
        table->start_kind = TFT_TIME_INTEGER;
    }
    TFT_TRY(feature_table_finish(table, job->arena));
    table->public.zone = source->zone_name;
    return NULL;
}

static tft_error *describe(const extraction *job)
{
    segment_batch *batch = NULL;
    TFT_TRY(segment_batch_create(&job->layout, job->table.time_kind, NULL, NULL, &batch));
    segment_batch_destroy(batch);
    return NULL;
}

static tft_error *run_extract(tft_node *node, tft_run *run)
{
    extraction *job = tft_node_alloc(node, 1, sizeof *job);
    if (!job) return tft_error_no_memory();
    job->arena = tft_run_arena(run);
    job->node = node;
    job->settings = feature_settings_of(tft_node_object(node, "set"));
    if (!job->settings) return tft_bad_input("set must come from the operator feature_set");
    TFT_TRY(series_source_init(&job->source, job->arena, run, tft_node_object(node, "table"), names_of(node, "id"),
                               names_of(node, "time")));
    TFT_TRY(plan_table(job));
    return tft_run_is_dry(run) ? describe(job) : tft_node_set_object(node, NULL, job, NULL);
}

const tft_op extract_features_op = {
    sizeof(tft_op),
    0,
    "extract_features",
    "A row of features for each series, window or era of a table\n"
    "They are computed a batch at a time, while the result is being read.",
    TFT_PORTS({"table", .kind = TFT_KIND_TABLE}, {"set", .kind = TFT_KIND_FEATURE_SET},
              {"eras", TFT_PORT_OPTIONAL, "a row for each era; an empty end is the end of the data", TFT_KIND_TABLE}),
    TFT_PORTS({"features", .kind = TFT_KIND_TABLE}),
    TFT_ATTRS(
        {"id", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "The columns that tell series apart"},
        {"time", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL,
         .doc = "The column of times, or a date and a time of day; without it, rows count in their own order"},
        {"window", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "Cut each series into windows this long, such as 1d"},
        {"stride", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL,
         .doc = "From one window's start to the next; by default the window"},
        {"era_id", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL,
         .doc = "The columns that name an era; by default era_id, id or era"},
        {"era_start", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "By default start_time or start"},
        {"era_end", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "By default end_time or end"},
        {"layout", TFT_ATTR_STRING, .fallback = "auto", .limits = "auto|long|rows",
         .doc = "Whether a row is one time or a whole series; auto takes the rows of an array for series"},
        {"channels", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..100000",
         .doc = "The sensors that such a row holds, one after another; 1 by default"}),
    .run = run_extract,
};
