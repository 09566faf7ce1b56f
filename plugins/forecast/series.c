/* The time_series operator: lays a table's rows out on each series' grid of times. */
#include <stdlib.h>
#include <tftrun/ranks.h>

#include "checksum.h"
#include "ingest.h"

static tft_error *take_models_columns(series_set *set, const tft_model *model)
{
    fitting fit;
    TFT_TRY(fitting_of_model(&set->arena, model, &fit));
    set->columns = fit.columns;
    set->is_for_model = true;
    set->trained_until = fit.trained_until;
    /* A model of the first format remembers no reading, and never took large integers for Unix time. */
    if (!fit.columns.reading && fit.columns.step.kind == TFT_TIME_INTEGER)
        set->columns.reading = "{\"time_format\":\"integer\"}";
    for (int i = 0; i < set->columns.starts[ROLE_COUNT]; i++) set->columns.variables[i].levels = (tft_dictionary){0};
    return NULL;
}

static tft_error *choose_columns(series_set *set, const tft_node *node, const tft_table *table)
{
    schema *columns = &set->columns;
    const tft_model *model = tft_node_object(node, "like");
    TFT_TRY(model ? take_models_columns(set, model) : schema_from_node(&set->arena, node, table, columns));
    if (model) TFT_TRY(check_roles(&set->arena, node, table, columns));
    if (tft_node_has(node, "duplicates"))
        columns->on_duplicates = name_index(duplicates_names, DUPLICATES_COUNT, tft_node_string(node, "duplicates"));
    if (tft_node_has(node, "gaps")) columns->zero_gaps = strcmp(tft_node_string(node, "gaps"), "zero") == 0;
    return NULL;
}

static tft_error *lay_out(ingest *in)
{
    series_set *set = in->set;
    TFT_TRY(choose_columns(set, in->node, in->maps[DATA_TABLE].table));
    in->remembered = set->columns.reading;
    TFT_TRY(map_columns(in));
    TFT_TRY(read_timelines(in));
    if (tft_node_has(in->node, "as_of"))
        TFT_TRY(parse_time_setting(set, "as_of", tft_node_string(in->node, "as_of"), &set->as_of));
    TFT_TRY(settle_step(in));
    TFT_TRY(measure_grid(in));
    TFT_TRY(place_rows(in));
    TFT_TRY(tidy_series(in));
    tft_log(tft_run_runtime(in->run), TFT_LOG_INFO, "%s: %lld rows, %d series%s, steps of %s", set->name,
            (long long)in->data_rows, set->count, is_wide(&set->columns) ? " in columns of their own" : "",
            step_text(&set->columns.step).text);
    return NULL;
}

static void destroy(void *object)
{
    series_set *set = object;
    for (int i = 0; i < set->value_count; i++) {
        free(set->values[i].exact);
        free(set->values[i].narrow);
    }
    tft_arena_clear(&set->arena);
}

/* A query, a pipe or the end of a long file may have given each rank other rows. */
static tft_error *agree_on_series(const series_set *set, const tft_runtime *runtime)
{
    if (tft_runtime_rank_count(runtime) == 1) return NULL;
    int64_t *lengths = calloc((size_t)set->count + 1, sizeof *lengths);
    if (!lengths) return tft_error_no_memory();
    uint64_t times = 0;
    for (int i = 0; i < set->count; i++) {
        lengths[i] = set->series[i].length;
        times = tft_ranks_checksum(times, &set->series[i].first_time, sizeof(int64_t));
    }
    uint64_t checksum = series_checksum(set, lengths) ^ times;
    free(lengths);
    return tft_ranks_agree(runtime, checksum, "the series of %s", set->name);
}

static tft_error *run_time_series(tft_node *node, tft_run *run)
{
    series_set *set = tft_node_alloc(node, 1, sizeof *set);
    if (!set) return tft_error_no_memory();
    TFT_TRY(tft_node_set_object(node, NULL, set, destroy));
    ingest in = {set, node, run, .maps = {{tft_node_object(node, "table")}, {tft_node_object(node, "future")}}};
    set->name = in.maps[DATA_TABLE].table->name;
    set->as_of = TFT_TIME_MISSING;
    tft_error *error = lay_out(&in);
    for (int i = 0; i < timeline_count(&in); i++) free(timeline_at(&in, i)->times);
    tft_text_clear(&in.timelines);
    tft_arena_clear(&in.arena);
    return error ? error : agree_on_series(set, tft_run_runtime(run));
}

static const tft_port inputs[] = {
    {"table", .kind = TFT_KIND_TABLE},
    {"future", TFT_PORT_OPTIONAL, "More rows, with the known columns only", TFT_KIND_TABLE},
    {"like", TFT_PORT_OPTIONAL, "A model that decides the roles, the step and how text is read", TFT_KIND_MODEL},
    {0},
};

static const tft_attr attrs[] = {
    {"series", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "The columns that tell series apart"},
    {"time", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "The column of times, or a date and a time of day"},
    {"target", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "The columns to forecast"},
    {"static", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "Inputs with one value for each series"},
    {"known", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "Inputs that are known ahead of time"},
    {"observed", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "Inputs that are known only for the past"},
    {"categorical", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "The inputs that are categories"},
    {"sample_weight", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "A column that weighs each row in the loss"},
    {"wide", TFT_ATTR_BOOL, TFT_ATTR_OPTIONAL,
     .doc = "Make each target a series; by default when there are over 16 and no series column"},
    {"step", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "A duration such as 15min, or rows; inferred by default"},
    {"duplicates", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .limits = "error|first|last|mean|sum|min|max",
     .doc = "How to combine rows in one step; an error by default"},
    {"gaps", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .limits = "missing|zero",
     .doc = "The target at a time with no row; missing by default"},
    {"as_of", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL,
     .doc = "The time that series should reach, and after which nothing was observed"},
    {"exact_cells", TFT_ATTR_INT, .fallback = "60000000", .limits = "0..",
     .doc = "Values to keep in double precision; columns beyond them, inputs first, take half the memory"},
    {0},
};

const tft_op time_series_op = {
    sizeof(tft_op),
    0,
    "time_series",
    "A table as time series, with a role for each column that is used\n"
    "A column is named in any case, by a position such as #2, or by a pattern such as ret_*.",
    inputs,
    TFT_PORTS({"series", .kind = KIND_SERIES}),
    attrs,
    .run = run_time_series,
};
