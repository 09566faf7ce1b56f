/* PostgreSQL, in layers: libpq (library.c), a connection (connection.c), statements (statements.c), the names of
 * tables (names.c), the columns of a query (relation.c) and rows in COPY's binary form (copy_out.c, copy_in.c,
 * json_row.c). The table format (reader.c, writer.c) and the operator era_features (eras.h) stand on those. */
#ifndef DATABASE_H
#define DATABASE_H

#include <libpq-fe.h>
#include <tftrun/contracts/examiner.h>
#include <tftrun/contracts/table_format.h>
#include <tftrun/contracts/time.h>
#include <tftrun/ranks.h>

/* clang-format off */
#define LIBPQ_FUNCTIONS(X) \
    X(cancel) X(clear) X(connectdbParams) X(conninfoFree) X(conninfoParse) X(consumeInput) X(describePrepared) \
    X(errorMessage) X(finish) X(fname) X(freeCancel) X(freemem) X(ftype) X(getCancel) X(getCopyData) X(getResult) \
    X(getisnull) X(getvalue) X(isBusy) X(libVersion) X(nfields) X(ntuples) X(putCopyData) X(putCopyEnd) \
    X(resultErrorField) X(resultStatus) X(sendPrepare) X(sendQueryParams) X(setNoticeReceiver) X(socket) X(status) \
    X(transactionStatus)
/* clang-format on */

typedef struct libpq {
#define LIBPQ_FIELD(name) __typeof__(PQ##name) *(name);
    LIBPQ_FUNCTIONS(LIBPQ_FIELD)
} libpq;

tft_error *libpq_load(libpq *out);
extern const tft_examiner libpq_examiner;

typedef struct database {
    libpq pq;
    tft_run *run;
    PGconn *connection;
    PGresult *result; /* of the latest statement, in binary */
    tft_arena arena;  /* outlasts the connection */
    char farewell[256];
} database;

/* Of several ranks, only this one writes. */
static inline bool is_first_rank(const tft_run *run)
{
    return tft_runtime_rank(tft_run_runtime(run)) == 0;
}

/* Connects by DATABASE_URL. The run owns the result. No message ever holds a part of the password. */
tft_error *db_connect(tft_run *run, database **out_db);
/* Ends the connection early, with whatever it is doing and has not committed. */
void db_disconnect(database *db);

enum { MOST_VALUES = 5 };

/* One statement, with texts for $1, $2 and so on. An `sql` of NULL stands for a lack of memory. */
tft_error *db_query(database *db, const char *sql, int value_count, const char *const *values);
#define DB_VALUES(...) TFT_COUNT(((const char *[]){__VA_ARGS__})), ((const char *[]){__VA_ARGS__})

static inline tft_error *db_execute(database *db, const char *sql)
{
    return db_query(db, sql, 0, NULL);
}

/* Makes the result a description of the columns of `sql`, which is not run. */
tft_error *db_describe(database *db, const char *sql);
/* Waits for more from the server, for as long as the run may go on. */
tft_error *db_wait(database *db);
/* Waits for the end of the statement, or for the start of its COPY. */
tft_error *db_finish(database *db);
/* For a call of libpq's that has failed. */
tft_error *db_lost(const database *db);

/* Cells of the result. NULL is NULL, false or TFT_TIME_MISSING. */
const char *db_text(const database *db, int row, int column);
bool db_truth(const database *db, int row, int column);
int64_t db_integer(const database *db, int row, int column);

/* The server counts microseconds from 2000, and has the extremes for its infinities. */
#define SERVER_EPOCH (10957 * TFT_DAY)

static inline int64_t time_from_server(int64_t time)
{
    if (time > INT64_MAX - SERVER_EPOCH) return INT64_MAX;
    return time == INT64_MIN ? TFT_TIME_MISSING : time + SERVER_EPOCH;
}

/* The server cuts longer names short, with no error. */
enum { MOST_NAME_BYTES = 63 };

typedef struct table_name {
    const char *shown;  /* for messages */
    const char *schema; /* NULL when the search path decides */
    const char *name;
    const char *sql;
    bool exists;
} table_name;

/* NULL when out of memory. */
const char *quote_name(tft_arena *arena, const char *name);
/* Takes NAME or SCHEMA.NAME, with or without SQL's quotes. A table that is not there is no error. */
tft_error *table_find(database *db, const char *given, table_name *out);
/* The table in the same schema whose name has `suffix` added. */
tft_error *table_find_beside(database *db, const table_name *table, const char *suffix, table_name *out);
/* Fails unless it exists and we have these permissions on it, such as "SELECT,INSERT". */
tft_error *table_require(database *db, const table_name *table, const char *permissions);

/* Of the server's types, by their numbers in its catalogue. */
enum {
    TYPE_BOOL = 16,
    TYPE_INT8 = 20,
    TYPE_INT2 = 21,
    TYPE_INT4 = 23,
    TYPE_TEXT = 25,
    TYPE_JSON = 114,
    TYPE_FLOAT4 = 700,
    TYPE_FLOAT8 = 701,
    TYPE_DATE = 1082,
    TYPE_TIMESTAMP = 1114,
    TYPE_TIMESTAMPTZ = 1184,
    TYPE_NUMERIC = 1700,
    TYPE_JSONB = 3802,
};

/* How a type is read. */
typedef struct column_form {
    Oid server_type;
    tft_column_type type;
    tft_time_kind time_kind;
    bool has_exact_text;
    const char *cast; /* to text, or to eight bytes */
} column_form;

/* The columns of a table or a query. `public` has no `scan`. It lives in the database's arena. */
typedef struct relation {
    tft_table public;
    column_form *forms;
} relation;

tft_error *relation_of_query(database *db, const char *sql, const char *name, relation *out);
tft_error *relation_of_table(database *db, const table_name *table, relation *out);

enum { BLOCK_ROWS = 2048 };

/* A block holds up to BLOCK_ROWS rows as COPY sends them. */
typedef tft_error *block_reader(void *self, tft_text *block);
/* Runs a SELECT. After a failure the connection is of no more use. */
tft_error *copy_out(database *db, const char *select, block_reader *read, void *self);

/* Turns blocks into batches. */
typedef struct decoder {
    const char *name;
    int field_count;
    const char **values; /* of one row's fields */
    tft_column *columns;
    int column_count;
    int *fields; /* set by the caller, as are the columns' kinds: which field each column is */
} decoder;

tft_error *decoder_prepare(tft_arena *arena, decoder *out, const char *name, int field_count, tft_column *columns,
                           int column_count);
tft_error *decode_block(const decoder *from, const tft_text *block, tft_batch_reader *read, void *reader);

/* Rows on their way to the server. The caller clears `rows` at the end. */
typedef struct copy_in {
    database *db;
    bool is_binary;
    tft_text rows;
    int fields_left;
} copy_in;

/* `target` is a table and its list of columns. */
tft_error *copy_begin(copy_in *copy, const char *target, bool is_binary);
tft_error *copy_row(copy_in *copy, int field_count);
/* Each adds a field to the row, and `bytes` may be NULL. In a COPY that is not binary, all fields are text. */
void copy_bytes(copy_in *copy, const char *bytes, size_t size_bytes);
void copy_integer(copy_in *copy, int64_t value, size_t size_bytes);
tft_error *copy_end(copy_in *copy);

typedef struct json_key {
    const char *text; /* with the punctuation around it */
    size_t size_bytes;
    int index; /* of its number */
} json_key;

/* Writes numbers as one JSON object, in which one that is not finite is null. It lives in an arena. */
typedef struct json_row {
    const tft_table_services *services;
    int count;
    json_key *keys;
    char *text;
} json_row;

tft_error *find_table_services(const tft_run *run, const tft_table_services **out_services);
tft_error *json_row_prepare(database *db, const char *const *names, int count, json_row *out);
/* Adds the object to the row as a field of the type jsonb. */
void copy_json(copy_in *copy, const json_row *row, const double *numbers);

#define PATH_PREFIX "postgres:"

tft_error *open_table(tft_run *run, const char *path, const tft_table **out_table);
bool table_also_gives(const tft_table *table, int index, tft_column_type type);
tft_error *check_written_table(tft_run *run, const char *path);
tft_error *write_table(tft_run *run, const tft_table *table, const char *path);

extern const tft_op era_features_op;

#endif
