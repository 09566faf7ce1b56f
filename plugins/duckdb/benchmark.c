/* tftrun bench parquet: read_table beside DuckDB's own scan, in turns, on one file in the page cache. */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "duck.h"

/* The file's last two columns are not read. */
#define READ_COLUMNS "store, time, weather, load, price, temperature, visitors, promotion"
#define MADE_UP_TABLE                                                                                                \
    "SELECT 'store_' || lpad((i // 8760)::VARCHAR, 5, '0') AS store, "                                               \
    "TIMESTAMP '2023-01-01' + to_hours(i %% 8760) AS time, "                                                         \
    "['sun', 'rain', 'cloudy', 'snow'][1 + (hash(i) %% 4)::INT] AS weather, hash(i + 1) %% 1000000 / 1000 AS load, " \
    "hash(i + 2) %% 3000 / 100 AS price, hash(i + 3) %% 400 / 10 - 10 AS temperature, "                              \
    "CASE WHEN hash(i + 4) %% 50 > 0 THEN (hash(i + 5) %% 1000)::INT END AS visitors, hash(i + 6) %% 10 = 0 AS "     \
    "promotion, 'note ' || hash(i + 7) %% 100 AS note, i AS serial FROM range(%lld) rows(i)"

static const tft_column_type read_types[] = {TFT_COLUMN_TEXT,   TFT_COLUMN_TIME,   TFT_COLUMN_TEXT,
                                             TFT_COLUMN_NUMBER, TFT_COLUMN_NUMBER, TFT_COLUMN_NUMBER,
                                             TFT_COLUMN_NUMBER, TFT_COLUMN_NUMBER};

enum { DEFAULT_ROWS = 2000000, MOST_REPEATS = 99 };

typedef struct trial {
    const tft_benchmark_call *call;
    tft_run *run;
    session *s;
    duckdb_connection connection;
    int64_t rows;
    char path[4096];
} trial;

static tft_error *run_on_file(trial *t, const char *before, const char *after)
{
    tft_text sql = {0};
    tft_text_format(&sql, "%s", before);
    append_path(&sql, t->path);
    tft_text_format(&sql, "%s", after);
    return execute(t->s, t->connection, &sql);
}

/* Under EXPLAIN ANALYZE every chunk is decoded, on all threads and in any order, and then dropped. */
static tft_error *scan_by_duckdb(trial *t)
{
    return run_on_file(t, "EXPLAIN ANALYZE SELECT " READ_COLUMNS " FROM read_parquet(", ")");
}

/* The same scan, with its chunks fetched in order through the C interface, which copies each. */
static tft_error *fetch_by_duckdb(trial *t)
{
    tft_text sql = {0};
    tft_text_format(&sql, "SELECT " READ_COLUMNS " FROM read_parquet(");
    append_path(&sql, t->path);
    tft_text_format(&sql, ")");
    statement running = {0};
    tft_error *error = statement_run(t->s, t->connection, &sql, &running);
    for (bool has_more = true; !error && has_more;) {
        duckdb_data_chunk chunk = NULL;
        error = statement_fetch(t->s, &running, &chunk);
        has_more = chunk;
        t->s->api.destroy_data_chunk(&chunk);
    }
    statement_close(t->s, &running);
    return error;
}

static tft_error *count_rows(void *count, const tft_batch *batch)
{
    *(int64_t *)count += batch->row_count;
    return NULL;
}

static tft_error *scan_table(const trial *t, const tft_table *table)
{
    tft_column columns[TFT_COUNT(read_types)];
    for (int i = 0; i < TFT_COUNT(columns); i++) columns[i] = (tft_column){i, read_types[i]};
    int64_t rows = 0;
    tft_reading reading = {sizeof reading, -1};
    TFT_TRY(tft_table_scan_times(table, &reading, columns, TFT_COUNT(columns), count_rows, &rows));
    return rows == t->rows ? NULL : tft_failure("%lld of %lld rows were read", (long long)rows, (long long)t->rows);
}

static tft_error *scan_by_graph(trial *t)
{
    char assignment[sizeof t->path + sizeof "data="];
    snprintf(assignment, sizeof assignment, "data=%s", t->path);
    tft_graph_options options = {sizeof options, 1, (const char *[]){assignment}};
    tft_graph *graph = NULL;
    tft_run *run = NULL;
    tft_error *error = tft_graph_load(tft_runtime_registry(t->call->runtime), "bench/read.yaml", &options, &graph);
    if (!error) error = tft_run_create(t->call->runtime, TFT_RUN_EXECUTE, &run);
    if (!error) error = tft_run_graph(run, graph);
    if (!error) error = scan_table(t, tft_run_output(run, "table", TFT_KIND_TABLE));
    tft_run_destroy(run);
    tft_graph_destroy(graph);
    return error;
}

typedef struct timings {
    double seconds[MOST_REPEATS], processor_seconds[MOST_REPEATS];
} timings;

static tft_error *time_scan(trial *t, tft_error *(*scan)(trial *t), timings *times, int repeat)
{
    double start = tft_seconds();
    clock_t processor_start = clock();
    TFT_TRY(scan(t));
    times->seconds[repeat] = tft_seconds() - start;
    times->processor_seconds[repeat] = (double)(clock() - processor_start) / CLOCKS_PER_SEC;
    return NULL;
}

static const struct {
    const char *name;
    tft_error *(*scan)(trial *t);
} scans[] = {
    {"read_table", scan_by_graph}, {"DuckDB, rows fetched", fetch_by_duckdb}, {"DuckDB, rows dropped", scan_by_duckdb}};

static tft_error *report(const trial *t, timings *times, int repeats)
{
    double ours = tft_median(times[0].seconds, repeats);
    for (int i = 0; i < TFT_COUNT(scans); i++) {
        double seconds = tft_median(times[i].seconds, repeats);
        const char *json = tft_arena_format(
            &t->s->arena,
            "{\"case\": \"%s\", \"duckdb\": \"%s\", \"rows\": %lld, \"threads\": %d, \"seconds\": %g, "
            "\"processor_seconds\": %g, \"read_table_over_this\": %g}",
            scans[i].name, t->s->api.library_version(), (long long)t->rows, tft_runtime_threads(t->call->runtime),
            seconds, tft_median(times[i].processor_seconds, repeats), ours / seconds);
        TFT_TRY(json ? t->call->report(t->call->listener, json) : tft_error_no_memory());
    }
    return NULL;
}

static tft_error *measure(trial *t)
{
    TFT_TRY(session_connect(t->s, &t->connection));
    const char *copy = tft_arena_format(&t->s->arena, "COPY (" MADE_UP_TABLE ") TO ", (long long)t->rows);
    TFT_TRY(copy ? run_on_file(t, copy, " (FORMAT parquet)") : tft_error_no_memory());
    int repeats = (int)tft_min((int64_t)tft_runtime_number(t->call->runtime, "repeats", 1), MOST_REPEATS);
    timings times[TFT_COUNT(scans)];
    for (int repeat = 0; repeat < repeats; repeat++) {
        for (int i = 0; i < TFT_COUNT(scans); i++) TFT_TRY(time_scan(t, scans[i].scan, &times[i], repeat));
    }
    return report(t, times, repeats);
}

static tft_error *read_assignments(trial *t)
{
    for (int i = 0; i < t->call->assignment_count; i++) {
        const char *given = t->call->assignments[i];
        char *end = NULL;
        t->rows = strncmp(given, "rows=", 5) == 0 ? strtoll(given + 5, &end, 10) : 0;
        if (t->rows < 1 || *end) return tft_bad_input("it has no use for \"%s\"; it takes rows=COUNT", given);
    }
    return NULL;
}

static tft_error *measure_in_file(trial *t)
{
    snprintf(t->path, sizeof t->path, "%s/tftrun-XXXXXX.parquet", tft_scratch_directory());
    int file = mkstemps(t->path, (int)strlen(".parquet"));
    if (file < 0) return tft_failure("cannot write in the temporary directory (TMPDIR)");
    close(file);
    tft_error *error = measure(t);
    t->s->api.disconnect(&t->connection);
    unlink(t->path);
    return error;
}

static tft_error *run_benchmark(const tft_benchmark_call *call)
{
    trial t = {call, .rows = DEFAULT_ROWS};
    TFT_TRY(read_assignments(&t));
    TFT_TRY(tft_run_create(call->runtime, TFT_RUN_EXECUTE, &t.run));
    tft_error *missing = session_of(t.run, &t.s);
    if (missing) tft_log(call->runtime, TFT_LOG_WARN, "bench parquet is skipped: %s", tft_error_message(missing));
    tft_error *error = missing ? NULL : measure_in_file(&t);
    tft_error_destroy(missing);
    tft_run_destroy(t.run);
    return error;
}

const tft_benchmark parquet_benchmark = {
    sizeof(tft_benchmark),
    "parquet",
    "reading a Parquet file, beside DuckDB's own scan of the same columns\n  rows=COUNT   by default 2 million",
    run_benchmark,
};
