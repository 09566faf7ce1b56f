/* Queries. Each has a connection of its own, in which its inputs are temporary. Its result is kept as a table of the
 * database, since a second run of the query could give other rows, or give them in another order. */
#include <string.h>
#include <tftrun/contracts/time.h>

#include "duck.h"

typedef struct loading {
    duckdb_logical_type *types;
    duckdb_appender appender;
} loading;

static tft_error *new_chunk(feed *in)
{
    in->chunk = in->s->api.create_data_chunk(((const loading *)in->self)->types, (idx_t)in->column_count);
    return in->chunk ? NULL : tft_error_no_memory();
}

static tft_error *append_chunk(feed *in)
{
    const duck_api *api = &in->s->api;
    duckdb_appender appender = ((const loading *)in->self)->appender;
    duckdb_state failed = api->append_data_chunk(appender, in->chunk);
    api->destroy_data_chunk(&in->chunk);
    return failed ? duck_error(api->appender_error(appender)) : NULL;
}

static tft_error *append_rows(feed *in, duckdb_connection connection, const char *name)
{
    const duck_api *api = &in->s->api;
    loading load = {tft_arena_array(&in->s->arena, in->column_count, sizeof(duckdb_logical_type))};
    if (!load.types) return tft_error_no_memory();
    for (int i = 0; i < in->column_count; i++) load.types[i] = api->create_logical_type(in->types[i]);
    in->take = new_chunk;
    in->give = append_chunk;
    in->self = &load;
    bool failed = api->appender_create(connection, NULL, name, &load.appender);
    tft_error *error = failed ? NULL : feed_run(in);
    if (!error && (failed || api->appender_flush(load.appender)))
        error = duck_error(api->appender_error(load.appender));
    in->self = NULL;
    api->destroy_data_chunk(&in->chunk);
    api->appender_destroy(&load.appender);
    for (int i = 0; i < in->column_count; i++) api->destroy_logical_type(&load.types[i]);
    return error;
}

static tft_error *load_table(session *s, duckdb_connection connection, const tft_query_input *input)
{
    feed in;
    TFT_TRY(feed_prepare(s, input->table, input->column_count, &in));
    tft_text sql = {0};
    tft_text_format(&sql, "CREATE TEMP TABLE ");
    append_quoted(&sql, input->name, '"');
    for (int i = 0; i < in.column_count; i++) {
        const char *name = feed_column_name(&in, i);
        sql.failed |= !name;
        tft_text_format(&sql, "%s", i ? ", " : " (");
        append_quoted(&sql, name ? name : "", '"');
        tft_text_format(&sql, " %s", feed_type_name(&in, i));
    }
    tft_text_format(&sql, ")");
    TFT_TRY(tft_error_context(execute(s, connection, &sql), "%s", input->table->name));
    return append_rows(&in, connection, input->name);
}

/* DuckDB then reads only what the query needs of them, and sees nested columns too. */
static tft_error *view_files(session *s, duckdb_connection connection, const tft_query_input *input)
{
    tft_text sql = {0};
    tft_text_format(&sql, "CREATE TEMP VIEW ");
    append_quoted(&sql, input->name, '"');
    for (int i = 0; input->paths[i]; i++) {
        tft_text_format(&sql, "%s", i ? ", " : " AS SELECT * FROM read_parquet([");
        append_path(&sql, input->paths[i]);
    }
    tft_text_format(&sql, "], union_by_name = true)");
    return tft_error_context(execute(s, connection, &sql), "%s", input->table->name);
}

/* Of fixed offsets DuckDB knows the whole hours, under names that have the sign turned round. */
static tft_error *name_zone(session *s, const char *name, const char **out_name)
{
    const tft_zone *zone = NULL;
    *out_name = name;
    if (strchr(name, '/') || !strpbrk(name, "+-")) return NULL;
    TFT_TRY(tft_zone_load(&s->arena, name, &zone));
    int64_t offset = tft_zone_offset(zone, 0);
    *out_name = offset % TFT_HOUR ? "none" : tft_arena_format(&s->arena, "Etc/GMT%+d", (int)(-offset / TFT_HOUR));
    return *out_name ? NULL : tft_error_no_memory();
}

/* Left alone, DuckDB would take this machine's zone. A build without ICU has no zones, and keeps to UTC. */
static tft_error *set_zone(session *s, duckdb_connection connection, const char *zone)
{
    const char *name = "UTC";
    if (zone) TFT_TRY(name_zone(s, zone, &name));
    tft_text sql = {0};
    tft_text_format(&sql, "SET TimeZone = ");
    append_quoted(&sql, name, '\'');
    tft_error *error = execute(s, connection, &sql);
    if (!error || tft_error_get_kind(error) != TFT_ERROR_INPUT) return error;
    tft_error_destroy(error);
    if (!zone) return NULL;
    tft_run_notice(s->run, "DuckDB does not know the zone %s, so the query cuts zoned times into days by UTC", zone);
    return set_zone(s, connection, NULL);
}

/* The query is prepared alone first, so that DuckDB's message quotes the user's own text. */
static tft_error *keep_result(session *s, duckdb_connection connection, const char *text, const char *result)
{
    statement alone = {0};
    tft_error *error = statement_prepare(s, connection, text, &alone);
    if (!error && s->api.prepared_statement_type(alone.prepared) != DUCK_STATEMENT_TYPE_SELECT)
        error = tft_bad_input("a query must be one SELECT statement");
    statement_close(s, &alone);
    if (error) return error;
    tft_text sql = {0};
    tft_text_format(&sql, "CREATE TABLE %s AS %s", result, text);
    return execute(s, connection, &sql);
}

static tft_error *in_query(tft_error *error, const char *text)
{
    enum { LONGEST = 200 };
    if (!error) return NULL;
    char shown[LONGEST + 1];
    size_t length = 0;
    for (text += strspn(text, " \t\r\n"); *text && length < LONGEST; text++) {
        bool is_blank = (unsigned char)*text <= ' ';
        if (!is_blank || (unsigned char)text[1] > ' ') shown[length++] = (char)(is_blank ? ' ' : *text);
    }
    while (length && (*text & 0xC0) == 0x80) {
        text--;
        length--;
    }
    return tft_error_context(error, "query \"%.*s%s\"", (int)length, shown, *text ? "..." : "");
}

static tft_error *run_in(session *s, duckdb_connection connection, const tft_query *query, const char *result)
{
    TFT_TRY(set_zone(s, connection, query->zone));
    for (int i = 0; i < query->input_count; i++) {
        const tft_query_input *input = query->inputs[i];
        TFT_TRY((input->format == &parquet_format ? view_files : load_table)(s, connection, input));
    }
    return in_query(keep_result(s, connection, query->text, result), query->text);
}

static tft_error *run_query(tft_run *run, const tft_query *query, const tft_table **out_table)
{
    session *s = NULL;
    duckdb_connection connection = NULL;
    TFT_TRY(session_of(run, &s));
    TFT_TRY(session_connect(s, &connection));
    char result[32];
    snprintf(result, sizeof result, "tftrun_result_%d", ++s->name_count);
    tft_error *error = run_in(s, connection, query, result);
    s->api.disconnect(&connection);
    tft_table *table = NULL;
    if (!error) error = relation_open(s, result, "the query's result", &table);
    *out_table = table;
    return error;
}

const tft_query_engine duck_engine = {sizeof duck_engine, run_query, relation_also_gives, library_check};
