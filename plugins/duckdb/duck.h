/* Parquet and SQL through DuckDB: finding the library (library.c), a run's database (session.c), what DuckDB holds as
 * a tft_table (relation.c), and a tft_table as DuckDB's chunks (feed.c). The format and the engine stand on those. */
#ifndef DUCK_H
#define DUCK_H

#include <tftrun/contracts/benchmark.h>
#include <tftrun/contracts/examiner.h>
#include <tftrun/contracts/query.h>

#include "api.h"

/* The library stays loaded, as its threads and allocator cannot be taken back. */
tft_error *library_load(const tft_runtime *runtime, duck_api *out_api);
/* Loads it before any node runs. It must come before NVRTC, which brings in the system's C++ library, since conda's
 * DuckDB needs the newer one that lies beside it. */
tft_error *library_check(tft_run *run);
extern const tft_examiner library_examiner;

typedef struct session {
    duck_api api;
    tft_run *run;
    tft_arena arena;
    duckdb_database database;
    int name_count; /* of the tables and functions that we have made in it */
} session;

/* The run's one database, in memory, which is opened on first use. */
tft_error *session_of(tft_run *run, session **out_session);
tft_error *session_connect(session *s, duckdb_connection *out_connection);
/* DuckDB's message as one line, without its quotation of the statement, which the user did not write. */
tft_error *duck_error(const char *message);

/* A statement, with its result to come in chunks. It starts zeroed, and is closed whether or not it has failed. */
typedef struct statement {
    duckdb_prepared_statement prepared;
    duckdb_pending_result pending;
    duckdb_result result;
} statement;

/* For a user's own text, which an error quotes. */
tft_error *statement_prepare(session *s, duckdb_connection connection, const char *sql, statement *out);
/* Prepares it, and runs it until its first rows are ready. `sql` is cleared. */
tft_error *statement_run(session *s, duckdb_connection connection, tft_text *sql, statement *out);
/* *out_chunk is NULL at the end. The caller destroys it. */
tft_error *statement_fetch(session *s, statement *running, duckdb_data_chunk *out_chunk);
void statement_close(session *s, statement *done);
/* All of these, for a statement whose result does not matter. */
tft_error *execute(session *s, duckdb_connection connection, tft_text *sql);

/* `quote` is ' for text and " for a name. */
void append_quoted(tft_text *sql, const char *text, char quote);
/* A local file's path as text, in a form that DuckDB takes for neither a pattern nor an address. */
void append_path(tft_text *sql, const char *path);

/* `source` is what follows FROM, and is copied. `name` is for messages. The session owns the table. */
tft_error *relation_open(session *s, const char *source, const char *name, tft_table **out_table);
bool relation_also_gives(const tft_table *table, int index, tft_column_type type);
bool relation_has_instants(const tft_table *table);

/* Moves a table's rows into chunks. */
typedef struct feed {
    session *s;
    const tft_table *table;
    int column_count;
    tft_column *columns;
    duckdb_type *types;
    /* `take` gives an empty chunk, and `give` gets it back with rows in it. */
    tft_error *(*take)(struct feed *in);
    tft_error *(*give)(struct feed *in);
    void *self;
    duckdb_data_chunk chunk;
    int64_t filled;
} feed;

/* Chooses the types of the table's first `column_count` columns. The caller then sets `take` and `give`. */
tft_error *feed_prepare(session *s, const tft_table *table, int column_count, feed *out);
tft_error *feed_run(feed *in);
const char *feed_type_name(const feed *in, int column);
/* NULL when out of memory. */
const char *feed_column_name(const feed *in, int column);

/* The zone of the first zoned column in an Arrow schema, within `bytes`, and its length. NULL when there is none. */
const char *arrow_zone(const uint8_t *bytes, uint32_t size_bytes, uint32_t *out_length);

tft_error *parquet_write(tft_run *run, const tft_table *table, const char *path);
extern const tft_table_format parquet_format;
extern const tft_query_engine duck_engine;
extern const tft_benchmark parquet_benchmark;

#endif
