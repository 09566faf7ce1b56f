/* The format Parquet. */
#include <tftrun/contracts/time.h>

#include "duck.h"

static void take_zone(session *s, duckdb_data_chunk chunk, tft_table *table)
{
    const duck_string *schema = s->api.vector_get_data(s->api.data_chunk_get_vector(chunk, 0));
    if (schema->outer.length <= sizeof schema->inner.bytes) return;
    uint32_t length = 0;
    const char *found = arrow_zone((const uint8_t *)schema->outer.bytes, schema->outer.length, &length);
    const char *name = found ? tft_arena_format(&s->arena, "%.*s", (int)length, found) : NULL;
    const tft_zone *zone = NULL;
    tft_error *unknown = name ? tft_zone_load(&s->arena, name, &zone) : NULL;
    if (!unknown) table->zone = name;
    tft_error_destroy(unknown);
}

/* The zone only tells days that start at local midnight from other instants, so the file serves without it. */
static void find_zone(session *s, const char *path, tft_table *table)
{
    duckdb_connection connection = NULL;
    duckdb_data_chunk chunk = NULL;
    statement running = {0};
    tft_text sql = {0};
    tft_text_format(&sql, "SELECT from_base64(decode(value)) FROM parquet_kv_metadata(");
    append_path(&sql, path);
    tft_text_format(&sql, ") WHERE key = 'ARROW:schema' AND value IS NOT NULL");
    tft_error *error = session_connect(s, &connection);
    if (!error) error = statement_run(s, connection, &sql, &running);
    if (!error) error = statement_fetch(s, &running, &chunk);
    if (chunk && s->api.data_chunk_get_size(chunk)) take_zone(s, chunk, table);
    tft_error_destroy(error);
    tft_text_clear(&sql);
    s->api.destroy_data_chunk(&chunk);
    statement_close(s, &running);
    s->api.disconnect(&connection);
}

static tft_error *open_parquet(tft_run *run, const char *path, const tft_table **out_table)
{
    session *s = NULL;
    TFT_TRY(tft_error_context(session_of(run, &s), "%s", path));
    tft_text source = {0};
    tft_text_format(&source, "read_parquet(");
    append_path(&source, path);
    tft_text_format(&source, ")");
    tft_table *table = NULL;
    tft_error *error = source.failed ? tft_error_no_memory() : relation_open(s, source.data, path, &table);
    tft_text_clear(&source);
    if (error) return tft_error_context(error, "%s", path);
    if (relation_has_instants(table)) find_zone(s, path, table);
    *out_table = table;
    return NULL;
}

static tft_error *check(tft_run *run, const char *path, TFT_UNUSED bool is_written)
{
    return tft_error_context(library_check(run), "%s", path);
}

const tft_table_format parquet_format = {
    sizeof parquet_format,
    "Parquet",
    TFT_EXTENSIONS(".parquet", ".parq", ".pq", ".parquet.gzip"),
    .open = open_parquet,
    .also_gives = relation_also_gives,
    .write = parquet_write,
    .check = check,
};
