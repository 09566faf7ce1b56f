/* Statements and their errors. All waiting is done here, so that Ctrl-C ends it. */
#include <endian.h>
#include <poll.h>
#include <string.h>

#include "database.h"

static tft_error *lost_for(const char *reason)
{
    return tft_failure("the connection to PostgreSQL was lost: %.*s", (int)strcspn(reason, "\n"), reason);
}

tft_error *db_lost(const database *db)
{
    return lost_for(*db->farewell ? db->farewell : db->pq.errorMessage(db->connection));
}

/* By the class of an error's code: a connection, a deadlock, resources, a lock, an operator, the system, a bug. */
static bool is_fault_of_server(const char *code)
{
    static const char *const classes[] = {"08", "40", "53", "55", "57", "58", "XX"};
    for (int i = 0; i < TFT_COUNT(classes); i++) {
        if (strncmp(code, classes[i], 2) == 0) return true;
    }
    return false;
}

static tft_error *result_error(const database *db)
{
    static const int additions[] = {PG_DIAG_MESSAGE_DETAIL, PG_DIAG_MESSAGE_HINT, PG_DIAG_CONTEXT};
    const char *code = db->pq.resultErrorField(db->result, PG_DIAG_SQLSTATE);
    const char *severity = db->pq.resultErrorField(db->result, PG_DIAG_SEVERITY_NONLOCALIZED);
    const char *message = db->pq.resultErrorField(db->result, PG_DIAG_MESSAGE_PRIMARY);
    if (!code || !message) return db_lost(db);
    if (severity && strcmp(severity, "ERROR") != 0) return lost_for(message);
    tft_text line = {0};
    tft_text_format(&line, "%s", message);
    for (int i = 0; i < TFT_COUNT(additions); i++) {
        const char *addition = db->pq.resultErrorField(db->result, additions[i]);
        if (addition) tft_text_format(&line, " (%.*s)", (int)tft_min((int64_t)strcspn(addition, "\n"), 300), addition);
    }
    tft_error_kind kind = is_fault_of_server(code) ? TFT_ERROR_FAILURE : TFT_ERROR_INPUT;
    tft_error *error = line.failed ? tft_error_no_memory() : tft_error_new(kind, "%s", line.data);
    tft_text_clear(&line);
    return error;
}

tft_error *db_wait(database *db)
{
    enum { MILLISECONDS_BETWEEN_POLLS = 100 };
    struct pollfd waiting = {db->pq.socket(db->connection), POLLIN};
    if (waiting.fd < 0) return db_lost(db);
    TFT_TRY(tft_runtime_poll(tft_run_runtime(db->run)));
    /* libpq reads after a silence too, as the rest of a large TLS record waits in OpenSSL and not in the socket. */
    poll(&waiting, 1, MILLISECONDS_BETWEEN_POLLS);
    return db->pq.consumeInput(db->connection) ? NULL : db_lost(db);
}

static bool has_failed(const database *db)
{
    return db->result && db->pq.resultStatus(db->result) == PGRES_FATAL_ERROR;
}

/* Keeps the first result that is an error, or else the last. */
static tft_error *take_results(database *db)
{
    while (true) {
        while (db->pq.isBusy(db->connection)) TFT_TRY(db_wait(db));
        PGresult *next = db->pq.getResult(db->connection);
        if (!next) return NULL;
        ExecStatusType status = db->pq.resultStatus(next);
        bool keeps_earlier = has_failed(db);
        db->pq.clear(keeps_earlier ? next : db->result);
        if (!keeps_earlier) db->result = next;
        if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT) return NULL;
    }
}

tft_error *db_finish(database *db)
{
    db->pq.clear(db->result);
    db->result = NULL;
    tft_error *error = take_results(db);
    if (!has_failed(db)) return error;
    tft_error_destroy(error);
    return result_error(db);
}

static void trace(const database *db, const char *sql)
{
    tft_log(tft_run_runtime(db->run), TFT_LOG_TRACE, "PostgreSQL: %s", sql);
}

tft_error *db_query(database *db, const char *sql, int value_count, const char *const *values)
{
    enum { BINARY = 1 };
    static const Oid types[MOST_VALUES] = {TYPE_TEXT, TYPE_TEXT, TYPE_TEXT, TYPE_TEXT, TYPE_TEXT};
    if (!sql) return tft_error_no_memory();
    trace(db, sql);
    if (!db->pq.sendQueryParams(db->connection, sql, value_count, types, values, NULL, NULL, BINARY))
        return db_lost(db);
    return db_finish(db);
}

tft_error *db_describe(database *db, const char *sql)
{
    if (!sql) return tft_error_no_memory();
    trace(db, sql);
    if (!db->pq.sendPrepare(db->connection, "", sql, 0, NULL)) return db_lost(db);
    TFT_TRY(db_finish(db));
    db->pq.clear(db->result);
    db->result = db->pq.describePrepared(db->connection, "");
    return db->pq.resultStatus(db->result) == PGRES_COMMAND_OK ? NULL : result_error(db);
}

const char *db_text(const database *db, int row, int column)
{
    return db->pq.getisnull(db->result, row, column) ? NULL : db->pq.getvalue(db->result, row, column);
}

bool db_truth(const database *db, int row, int column)
{
    const char *cell = db_text(db, row, column);
    return cell && *cell;
}

int64_t db_integer(const database *db, int row, int column)
{
    const char *cell = db_text(db, row, column);
    if (!cell) return TFT_TIME_MISSING;
    uint64_t bits = 0;
    memcpy(&bits, cell, sizeof bits);
    return (int64_t)be64toh(bits);
}
