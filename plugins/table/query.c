/* The operator `sql`, and the attribute `query` of read_table. Another plugin has the engine.
 *
 * The settings that change values hold for what goes into a query, and not again for what comes out. The zone is the
 * exception: a query sees local times as they were written, and its result takes the zone. */
#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <tftrun/contracts/query.h>

#include "csv.h"

static bool is_name_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

static bool has_word(const char *text, const char *word)
{
    for (const char *found = strcasestr(text, word); found; found = strcasestr(found + 1, word)) {
        if ((found == text || !is_name_byte(found[-1])) && !is_name_byte(found[strlen(word)])) return true;
    }
    return false;
}

/* The column "file" is there only for a query that names it, so that * leaves it out. */
static bool needs_file_column(const tft_table *table, const char *text)
{
    bool has_own = false;
    for (int i = 0; i < table->column_count; i++) has_own |= strcasecmp(table->column_names[i], "file") == 0;
    return !has_own && has_word(text, "file");
}

static tft_error *offer_files(csv_table *result, const csv_table *source, tft_query_input *input)
{
    const char **paths = tft_arena_array(&result->arena, source->files.count + 1, sizeof *paths);
    if (!paths) return tft_error_no_memory();
    for (int i = 0; i < source->files.count; i++) {
        if (!file_at(source, i)->format || file_at(source, i)->format != file_at(source, 0)->format) return NULL;
        paths[i] = file_at(source, i)->name;
    }
    input->format = file_at(source, 0)->format;
    input->paths = paths;
    return NULL;
}

static tft_error *prepare_input(csv_table *result, const char *text, const conventions *given, tft_query_input *input)
{
    const csv_table *source = as_csv_table(input->table);
    input->column_count = input->table->column_count;
    if (!source) return NULL;
    conventions inner = given ? *given : source->given;
    inner.zone = NULL;
    bool with_file = needs_file_column(input->table, text);
    input->column_count += with_file;
    if (!with_file && !inner.markers.count && !inner.ranges.count) TFT_TRY(offer_files(result, source, input));
    return view_with_types(source, &inner, &input->table);
}

static tft_error *find_engine(const tft_run *run, const tft_query_engine **out_engine)
{
    *out_engine = tft_registry_contract(tft_runtime_registry(tft_run_runtime(run)), TFT_CONTRACT_QUERY_ENGINE, 0);
    return *out_engine ? NULL
                       : tft_bad_input("a query needs the plugin duckdb, which is not loaded; see tftrun doctor");
}

tft_error *query_check(const tft_node *node, tft_run *run)
{
    const tft_query_engine *engine = NULL;
    if (!tft_node_has(node, "query")) return NULL;
    TFT_TRY(find_engine(run, &engine));
    return engine->check ? engine->check(run) : NULL;
}

static tft_error *run_over_source(csv_table *result, const conventions *given, const tft_table **out_opened)
{
    const tft_query_engine *engine = NULL;
    TFT_TRY(find_engine(result->run, &engine));
    tft_query_input input = {sizeof input, "data", &result->source->public};
    TFT_TRY(prepare_input(result, result->query, given, &input));
    tft_query query = {sizeof query, result->query, given->zone, 1, (const tft_query_input *[]){&input}};
    return engine->run(result->run, &query, out_opened);
}

tft_error *query_open(csv_table *result, const csv_table *source, const char *text)
{
    const tft_query_engine *engine = NULL;
    const tft_table *opened = NULL;
    result->source = source;
    result->query = text;
    TFT_TRY(find_engine(result->run, &engine));
    TFT_TRY(run_over_source(result, &source->given, &opened));
    return table_adopt(result, opened, engine->also_gives);
}

tft_error *query_follow_model(csv_table *result, const conventions *used)
{
    const conventions *given = &result->source->given;
    bool differs = used->markers.count != given->markers.count || used->ranges.count != given->ranges.count ||
                   (used->zone && !given->zone) || (used->decimal == ',' && !given->decimal);
    if (!differs || result->follows_model) return NULL;
    result->follows_model = true;
    conventions followed = *used;
    followed.order = given->order;
    followed.format = given->format;
    const tft_table *opened = NULL;
    TFT_TRY(run_over_source(result, &followed, &opened));
    csv_file *file = file_at(result, 0);
    if (opened->column_count != file->width)
        return tft_bad_input("the query's columns changed while it was being read");
    file->opened = opened;
    return NULL;
}

static tft_error *gather_inputs(tft_node *node, csv_table *result, tft_query *query)
{
    int name_count = 0;
    const char *const *names = tft_node_strings(node, "names", &name_count);
    tft_value *const *tables = tft_node_inputs(node, "tables", &query->input_count);
    if (query->input_count && query->input_count != name_count) {
        return tft_bad_input("node \"%s\" has %d tables and %d names for them", tft_node_name(node), query->input_count,
                             name_count);
    }
    tft_query_input **inputs = tft_node_alloc(node, query->input_count, sizeof(tft_query_input *));
    if (!inputs) return tft_error_no_memory();
    query->inputs = (const tft_query_input *const *)inputs;
    for (int i = 0; i < query->input_count; i++) {
        inputs[i] = tft_node_alloc(node, 1, sizeof *inputs[i]);
        if (!inputs[i]) return tft_error_no_memory();
        *inputs[i] = (tft_query_input){sizeof *inputs[i], names[i], tft_value_object(tables[i])};
        if (!query->zone) query->zone = tft_table_zone(inputs[i]->table);
        TFT_TRY(prepare_input(result, query->text, NULL, inputs[i]));
    }
    return NULL;
}

static tft_error *run_sql(tft_node *node, tft_run *run)
{
    const tft_query_engine *engine = NULL;
    csv_table *result = NULL;
    TFT_TRY(find_engine(run, &engine));
    TFT_TRY(table_create(node, run, &result));
    tft_query query = {sizeof query, tft_node_string(node, "query"), result->given.zone};
    TFT_TRY(gather_inputs(node, result, &query));
    result->given.zone = result->public.zone = query.zone;
    const tft_table *opened = NULL;
    TFT_TRY(engine->run(run, &query, &opened));
    TFT_TRY(table_adopt(result, opened, engine->also_gives));
    return tft_node_set_object(node, NULL, result, NULL);
}

const tft_op sql_op = {
    sizeof(tft_op),
    0,
    "sql",
    "Runs one SELECT over tables of the graph and over files\nIt needs DuckDB, and is written in its dialect.",
    TFT_PORTS({"tables", TFT_PORT_LIST | TFT_PORT_OPTIONAL, .kind = TFT_KIND_TABLE}),
    TFT_PORTS({"table", .kind = TFT_KIND_TABLE}),
    TFT_ATTRS({"query", TFT_ATTR_STRING, .doc = "The statement"},
              {"names", TFT_ATTR_STRINGS, .fallback = "data", .doc = "What the query calls each of the tables"},
              {"timezone", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL,
               .doc = "The zone of the result, and of the days of zoned times; by default the tables' own, else UTC"}),
    .run = run_sql,
    .check = query_check,
};
