/* The table of features, and the table of sources beside it, which says what each row was computed from.
 *
 * COPY cannot replace a row, so a batch streams into a temporary table, and one transaction takes it from there into
 * both. A source counts only while its row of features exists, so users may delete those as they please. */
#include <string.h>

#include "eras.h"

#define SOURCES_SUFFIX "_sources"

/* Runs that write one table take turns from here to their commit, so that none acts on what another is changing. */
static tft_error *take_turn(era_job *job)
{
    const char *name = job->features_table.name;
    char sql[64];
    snprintf(sql, sizeof sql, "SELECT pg_advisory_xact_lock(%lld)",
             (long long)(tft_hash(TFT_HASH_START, name, strlen(name)) >> 1));
    return db_execute(job->db, sql);
}

static tft_error *create_batch_table(era_job *job)
{
    /* The server's own way to compress the rows takes longer than computing them. One that somebody has set stays. */
    TFT_TRY(db_execute(job->db, "SELECT set_config(name, 'lz4', true) FROM pg_settings WHERE name = "
                                "'default_toast_compression' AND source = 'default' AND 'lz4' = ANY (enumvals)"));
    return db_execute(job->db, "CREATE TEMP TABLE tftrun_batch (id int8, start_time timestamptz, end_time timestamptz, "
                               "features jsonb) ON COMMIT DROP");
}

static tft_error *begin(era_job *job)
{
    return db_execute(job->db, "BEGIN ISOLATION LEVEL READ COMMITTED");
}

static tft_error *create_table(era_job *job, table_name *table, const char *columns)
{
    TFT_TRY(take_turn(job));
    const char *sql = tft_arena_format(&job->db->arena, "CREATE TABLE IF NOT EXISTS %s (%s)", table->sql, columns);
    TFT_TRY(tft_error_context(db_execute(job->db, sql), "the database has no table \"%s\", and it cannot be created",
                              table->shown));
    tft_log(tft_run_runtime(job->db->run), TFT_LOG_INFO, "creating the table %s", table->shown);
    table->exists = true;
    return NULL;
}

enum { FEATURE_COLUMNS = 4 };

static tft_error *create_features_table(era_job *job)
{
    int count = 0;
    const char *const *given = tft_node_strings(job->node, "feature_columns", &count);
    if (count != FEATURE_COLUMNS)
        return tft_bad_input("feature_columns names %d columns, and must name %d", count, FEATURE_COLUMNS);
    const char *names[FEATURE_COLUMNS];
    for (int i = 0; i < FEATURE_COLUMNS; i++) {
        names[i] = quote_name(&job->db->arena, given[i]);
        if (!names[i]) return tft_error_no_memory();
    }
    const char *columns =
        tft_arena_format(&job->db->arena, "%s integer, %s char(1), %s jsonb, %s timestamp, PRIMARY KEY (%s, %s)",
                         names[0], names[1], names[2], names[3], names[0], names[1]);
    return columns ? create_table(job, &job->features_table, columns) : tft_error_no_memory();
}

static tft_error *open_tables(era_job *job)
{
    static const char *const words[FEATURE_COLUMNS] = {"row_id", "row_level", "features", "computed_at"};
    TFT_TRY(table_find_beside(job->db, &job->features_table, SOURCES_SUFFIX, &job->sources_table));
    if (!job->features_table.exists) TFT_TRY(create_features_table(job));
    TFT_TRY(table_require(job->db, &job->features_table, "SELECT,INSERT,UPDATE"));
    TFT_TRY(era_define_columns(job, &job->features_table, "feature_columns", words, FEATURE_COLUMNS));
    if (!job->sources_table.exists) {
        TFT_TRY(create_table(job, &job->sources_table,
                             "era_id bigint, era_level text, signal_name text NOT NULL, stage text NOT NULL, "
                             "start_time timestamptz NOT NULL, end_time timestamptz, data_until timestamptz, "
                             "feature_set text NOT NULL, PRIMARY KEY (era_id, era_level)"));
    }
    TFT_TRY(table_require(job->db, &job->sources_table, "SELECT,INSERT,UPDATE"));
    TFT_TRY(era_define_name(job, "features_table", job->features_table.sql));
    TFT_TRY(era_define_name(job, "sources_table", job->sources_table.sql));
    /* The row of the era e, as its source. OFFSET keeps this one look-up by key, whatever the planner believes of
     * tables that we are just filling. */
    return era_define(job, "stored",
                      "LATERAL (SELECT s.* FROM {features_table} f LEFT JOIN {sources_table} s ON s.era_id = e.id AND "
                      "s.era_level = $3 WHERE f.{row_id} = e.id AND f.{row_level}::text = $3 OFFSET 0)");
}

#define OTHERS_ROWS(eras)                                                                                         \
    "SELECT e.id, s.signal_name, s.stage FROM " eras " e, {stored} s WHERE (s.signal_name, s.stage) <> ($1, $2) " \
    "LIMIT 1"

static tft_error *refuse_rows(era_job *job, const char *sql, const char *whose)
{
    const database *db = job->db;
    TFT_TRY(era_query(job, sql));
    if (!db->pq.ntuples(db->result)) return NULL;
    return tft_bad_input("the row of era %lld at level %s %s signal_name=%s stage=%s; give each signal and stage a "
                         "features_table of its own, or delete those rows",
                         (long long)db_integer(db, 0, 0), job->level, whose, db_text(db, 0, 1), db_text(db, 0, 2));
}

/* A row that another program wrote has no source. It is ours to replace unless another signal has an era of that id. */
static tft_error *check_owners(era_job *job)
{
    TFT_TRY(refuse_rows(job, OTHERS_ROWS("{eras}"), "belongs to"));
    return refuse_rows(job,
                       "SELECT e.id, e.signal_name, e.stage FROM (SELECT *, bool_or((signal_name, stage) = ($1, $2)) "
                       "OVER (PARTITION BY id) AS is_our_id FROM {level_eras} l) e, {stored} s "
                       "WHERE e.is_our_id AND (e.signal_name, e.stage) <> ($1, $2) AND s.era_id IS NULL LIMIT 1",
                       "was not written by tftrun, and may belong to");
}

static tft_error *merge_batch(era_job *job)
{
    TFT_TRY(era_query(job,
                      "INSERT INTO {features_table} ({row_id}, {row_level}, {features}, {computed_at}) "
                      "SELECT id, $3, features, now() FROM pg_temp.tftrun_batch ON CONFLICT ({row_id}, {row_level}) "
                      "DO UPDATE SET {features} = excluded.{features}, {computed_at} = excluded.{computed_at}"));
    return era_query(job, "INSERT INTO {sources_table} "
                          "(era_id, era_level, signal_name, stage, start_time, end_time, data_until, feature_set) "
                          "SELECT id, $3, $1, $2, start_time, end_time, $5::timestamptz, $4 FROM pg_temp.tftrun_batch "
                          "ON CONFLICT (era_id, era_level) DO UPDATE SET signal_name = $1, stage = $2, "
                          "start_time = excluded.start_time, end_time = excluded.end_time, "
                          "data_until = excluded.data_until, feature_set = $4");
}

/* A batch with no eras shows before any work whether the tables can take one. */
static tft_error *rehearse(era_job *job)
{
    TFT_TRY(create_batch_table(job));
    return merge_batch(job);
}

tft_error *store_open(era_job *job)
{
    job->copy.db = job->db;
    TFT_TRY(json_row_prepare(job->db, job->extractor->feature_names, job->extractor->feature_count, &job->json));
    TFT_TRY(begin(job));
    TFT_TRY(open_tables(job));
    TFT_TRY(tft_error_context(rehearse(job), "writing %s", job->features_table.shown));
    return tft_error_context(check_owners(job), "%s", job->features_table.shown);
}

static tft_error *start_batch(era_job *job)
{
    TFT_TRY(begin(job));
    /* now() is then UTC in a column with no zone too. */
    TFT_TRY(db_execute(job->db, "SET LOCAL TimeZone = 'UTC'"));
    TFT_TRY(create_batch_table(job));
    return copy_begin(&job->copy, "pg_temp.tftrun_batch", true);
}

static tft_error *end_batch(era_job *job)
{
    TFT_TRY(copy_end(&job->copy));
    TFT_TRY(take_turn(job));
    TFT_TRY(refuse_rows(job, OTHERS_ROWS("pg_temp.tftrun_batch"), "has just been written for"));
    TFT_TRY(merge_batch(job));
    TFT_TRY(db_execute(job->db, "COMMIT"));
    job->committed_count = job->written_count;
    job->batch_count++;
    tft_progress(tft_run_runtime(job->db->run), "era", job->committed_count, job->era_count, "");
    return NULL;
}

static tft_error *store_era(era_job *job, const double *features)
{
    tft_era era = ((const tft_era *)job->eras.data)[job->written_count];
    if (job->written_count == job->committed_count) TFT_TRY(start_batch(job));
    TFT_TRY(copy_row(&job->copy, 4));
    copy_integer(&job->copy, ((const int64_t *)job->ids.data)[job->written_count], sizeof(int64_t));
    copy_integer(&job->copy, era.start - SERVER_EPOCH, sizeof(int64_t));
    if (era.end == TFT_ERA_OPEN) {
        copy_bytes(&job->copy, NULL, 0);
    } else {
        copy_integer(&job->copy, era.end - SERVER_EPOCH, sizeof(int64_t));
    }
    copy_json(&job->copy, &job->json, features);
    job->written_count++;
    bool is_full = job->written_count - job->committed_count == job->batch_size;
    return is_full || job->written_count == job->era_count ? end_batch(job) : NULL;
}

tft_error *store_features(void *reader, TFT_UNUSED int64_t first, int64_t count, const double *features)
{
    era_job *job = reader;
    if (!is_first_rank(job->db->run)) return NULL;
    double start = tft_seconds();
    tft_error *error = NULL;
    for (int64_t i = 0; !error && i < count; i++) error = store_era(job, features + i * job->json.count);
    job->store_seconds += tft_seconds() - start;
    return tft_error_context(error, "writing %s", job->features_table.shown);
}
