/* The sensors' rows. One COPY brings those of all eras, in the order of time, so a table with no index is read once. */
#include <string.h>

#include "eras.h"

/* Whole numbers are sensors too. Times are none, and texts only where they are asked for. */
static tft_error *open_extractor(era_job *job)
{
    tft_table *table = &job->sensors.public;
    tft_column_type *types = tft_node_alloc(job->node, table->column_count, sizeof *types);
    int32_t *reserved = tft_node_alloc(job->node, table->column_count, sizeof *reserved);
    if (!types || !reserved) return tft_error_no_memory();
    int reserved_count = 0;
    for (int i = 0; i < table->column_count; i++) {
        const column_form *form = &job->sensors.forms[i];
        types[i] = form->time_kind == TFT_TIME_INTEGER ? TFT_COLUMN_NUMBER : form->type;
        if (types[i] == TFT_COLUMN_TIME) reserved[reserved_count++] = i;
    }
    table->column_types = types;
    const tft_feature_set *set = tft_node_object(job->node, "features");
    TFT_TRY(set->open(set, table, reserved, reserved_count, &job->extractor));
    job->feature_set =
        tft_arena_format(&job->db->arena, "%s of %s.%s by %s", job->extractor->fingerprint, job->sensor_table.schema,
                         job->sensor_table.name, table->column_names[job->time_index]);
    return job->feature_set ? NULL : tft_error_no_memory();
}

static tft_error *find_time(era_job *job)
{
    const tft_table *table = &job->sensors.public;
    TFT_TRY(tft_table_find_column(table, tft_node_string(job->node, "time"), &job->time_index));
    const char *name = table->column_names[job->time_index];
    tft_time_kind kind = job->sensors.forms[job->time_index].time_kind;
    if (!kind || kind == TFT_TIME_INTEGER)
        return tft_bad_input("%s: the column \"%s\" must be of the type timestamptz, timestamp or date", table->name,
                             name);
    job->time_kind = kind == TFT_TIME_UTC ? kind : TFT_TIME_LOCAL;
    TFT_TRY(era_define(job, "as_instant", kind == TFT_TIME_UTC ? "::timestamptz" : "::timestamp AT TIME ZONE 'UTC'"));
    return era_define_name(job, "time", quote_name(&job->db->arena, name));
}

static tft_error *find_last_time(era_job *job)
{
    TFT_TRY(era_query(job, "SELECT max({time}){as_instant} FROM {sensor_table} WHERE {time} < 'infinity'"));
    int64_t last = time_from_server(db_integer(job->db, 0, 0));
    if (last == TFT_TIME_MISSING) return NULL;
    job->data_until = tft_arena_format(&job->db->arena, "%s", tft_time_format(last, TFT_TIME_UTC).text);
    return job->data_until ? NULL : tft_error_no_memory();
}

tft_error *sensors_open(era_job *job)
{
    TFT_TRY(table_require(job->db, &job->sensor_table, "SELECT"));
    TFT_TRY(era_define_name(job, "sensor_table", job->sensor_table.sql));
    TFT_TRY(relation_of_table(job->db, &job->sensor_table, &job->sensors));
    TFT_TRY(find_time(job));
    TFT_TRY(open_extractor(job));
    if (!is_first_rank(job->db->run)) return NULL;
    return tft_error_context(find_last_time(job), "%s", job->sensor_table.shown);
}

static void append_name(const era_job *job, tft_text *sql, int index)
{
    const char *quoted = quote_name(&job->db->arena, job->sensors.public.column_names[index]);
    sql->failed |= !quoted;
    if (quoted) tft_text_format(sql, "%s", quoted);
}

/* COPY takes no parameters, so this is the one place where values stand in a statement. They are our own digits. */
static void append_bound(const era_job *job, tft_text *sql, const char *comparison, int64_t time)
{
    append_name(job, sql, job->time_index);
    tft_text_format(sql, " %s '%s'::%s", comparison,
                    time == TFT_ERA_OPEN ? "infinity" : tft_time_format(time, job->time_kind).text,
                    job->time_kind == TFT_TIME_UTC ? "timestamptz" : "timestamp");
}

/* The times that the eras cover, but for short gaps between them. A rerun for a few eras then reads little. */
static void append_ranges(const era_job *job, tft_text *sql)
{
    enum { MOST_GAPS = 64 };
    const tft_era *eras = (const tft_era *)job->eras.data;
    int64_t short_gap = eras[job->era_count - 1].start / MOST_GAPS - eras[0].start / MOST_GAPS;
    for (int64_t next = 0; next < job->era_count;) {
        tft_text_format(sql, " %s ", next ? "OR" : "WHERE");
        append_bound(job, sql, ">=", eras[next].start);
        int64_t end = eras[next].end;
        for (; next < job->era_count && eras[next].start - short_gap <= end; next++) end = tft_max(end, eras[next].end);
        tft_text_format(sql, " AND ");
        append_bound(job, sql, "<", end);
    }
}

/* A table has no order of its own, so rows with one time go by their values. Runs then repeat. */
static void compose_select(const era_job *job, tft_text *sql)
{
    const tft_extractor *extractor = job->extractor;
    tft_text_format(sql, "SELECT ");
    append_name(job, sql, job->time_index);
    tft_text_format(sql, "%s", job->sensors.forms[job->time_index].cast);
    for (int i = 0; i < extractor->sensor_count; i++) {
        tft_text_format(sql, ", ");
        append_name(job, sql, extractor->sensors[i]);
        tft_text_format(sql, "%s::float8",
                        job->sensors.forms[extractor->sensors[i]].server_type == TYPE_BOOL ? "::int" : "");
    }
    tft_text_format(sql, " FROM %s", job->sensor_table.sql);
    append_ranges(job, sql);
    for (int i = 0; i <= extractor->sensor_count; i++) tft_text_format(sql, "%s %d", i ? "," : " ORDER BY", i + 1);
}

typedef struct extraction {
    era_job *job;
    decoder from;
    bool has_failed; /* in the extractor or the store, not in reading */
} extraction;

static tft_error *add_batch(void *self, const tft_batch *batch)
{
    extraction *e = self;
    double start = tft_seconds();
    tft_error *error = e->job->extractor->add_rows(e->job->extractor, batch);
    e->job->extractor_seconds += tft_seconds() - start;
    e->job->row_count += batch->row_count;
    e->has_failed = error;
    return error;
}

static tft_error *add_block(void *self, tft_text *block)
{
    extraction *e = self;
    TFT_TRY(era_broadcast(e->job, block));
    return decode_block(&e->from, block, add_batch, e);
}

static tft_error *fetch_blocks(extraction *e)
{
    database *source = NULL;
    TFT_TRY(db_connect(e->job->db->run, &source));
    tft_text select = {0};
    compose_select(e->job, &select);
    tft_error *error = copy_out(source, select.failed ? NULL : select.data, add_block, e);
    db_disconnect(source);
    tft_text_clear(&select);
    return error ? error : era_broadcast(e->job, &(tft_text){0});
}

/* An empty block ends them. */
static tft_error *receive_blocks(extraction *e)
{
    tft_text block = {0};
    tft_error *error = NULL;
    do {
        error = era_broadcast(e->job, &block);
        if (!error && block.size) error = decode_block(&e->from, &block, add_batch, e);
    } while (!error && block.size);
    tft_text_clear(&block);
    return error;
}

static tft_error *read_rows(extraction *e)
{
    era_job *job = e->job;
    int count = job->extractor->sensor_count + 1;
    tft_column *columns = tft_node_alloc(job->node, count, sizeof *columns);
    if (!columns) return tft_error_no_memory();
    columns[0] = (tft_column){job->time_index, TFT_COLUMN_TIME, job->time_kind};
    for (int i = 1; i < count; i++) columns[i] = (tft_column){job->extractor->sensors[i - 1], TFT_COLUMN_NUMBER};
    TFT_TRY(decoder_prepare(&job->db->arena, &e->from, job->sensor_table.shown, count, columns, count));
    for (int i = 0; i < count; i++) e->from.fields[i] = i;
    return is_first_rank(job->db->run) ? fetch_blocks(e) : receive_blocks(e);
}

tft_error *sensors_extract(era_job *job)
{
    tft_extractor *extractor = job->extractor;
    TFT_TRY(extractor->begin(extractor, (const tft_era *)job->eras.data, job->era_count, job->time_kind, store_features,
                             job));
    extraction e = {job};
    tft_error *error = read_rows(&e);
    if (error) return e.has_failed ? error : tft_error_context(error, "reading %s", job->sensor_table.shown);
    double start = tft_seconds();
    error = extractor->finish(extractor);
    job->extractor_seconds += tft_seconds() - start;
    return error;
}
