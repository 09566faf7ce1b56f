/* From DATABASE_URL to a connection. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "database.h"

#define URL_FORM "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"

/* SQLAlchemy's URLs name a driver, as in postgresql+psycopg2://. */
static const char *without_driver(tft_arena *arena, const char *url)
{
    const char *rest = strstr(url, "://");
    return rest && strncmp(url, "postgresql+", 11) == 0 ? tft_arena_format(arena, "postgresql%s", rest) : url;
}

/* A bare @ or / in a password ends it early, and libpq then takes the rest for a host, a port or a database. */
static bool has_stray_at_sign(const char *url)
{
    const char *rest = strstr(url, "://");
    if (!rest || strncmp(url, "postgres", 8) != 0) return false;
    rest += 3;
    size_t credentials = strcspn(rest, "@/");
    if (rest[credentials] == '@') rest += credentials + 1;
    return rest[strcspn(rest, "@?")] == '@';
}

/* libpq's own messages quote the part that they object to, which may be the password. */
static tft_error *check_url(const libpq *pq, const char *url)
{
    errno = 0;
    PQconninfoOption *options = pq->conninfoParse(url, NULL);
    if (!options && errno == ENOMEM) return tft_error_no_memory();
    bool is_sound = options && !has_stray_at_sign(url);
    for (const PQconninfoOption *option = options; is_sound && option->keyword; option++) {
        if (option->val && strcmp(option->keyword, "port") == 0)
            is_sound = !option->val[strspn(option->val, "0123456789,")];
    }
    pq->conninfoFree(options);
    if (is_sound) return NULL;
    return tft_bad_input("DATABASE_URL is not of the form " URL_FORM
                         ", with only libpq's options after a ?; in a password, "
                         "write @ as %%40, / as %%2F and %% as %%25");
}

/* libpq would print these. One that comes as the server hangs up says why it does. */
static void take_notice(void *self, const PGresult *notice)
{
    database *db = self;
    const char *severity = db->pq.resultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED);
    const char *message = db->pq.resultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
    if (!message) return;
    if (severity && strcmp(severity, "FATAL") == 0) snprintf(db->farewell, sizeof db->farewell, "%s", message);
    tft_log(tft_run_runtime(db->run), TFT_LOG_DEBUG, "PostgreSQL: %s", message);
}

void db_disconnect(database *db)
{
    if (!db->connection) return;
    /* A server that is sorting or waits for a lock would not notice that we have gone. */
    bool is_busy = db->pq.transactionStatus(db->connection) == PQTRANS_ACTIVE;
    PGcancel *cancel = is_busy ? db->pq.getCancel(db->connection) : NULL;
    char reason[256];
    if (cancel) db->pq.cancel(cancel, reason, sizeof reason);
    db->pq.freeCancel(cancel);
    db->pq.clear(db->result);
    db->pq.finish(db->connection);
    db->result = NULL;
    db->connection = NULL;
}

static void destroy(void *object)
{
    database *db = object;
    db_disconnect(db);
    tft_arena_clear(&db->arena);
    free(db);
}

/* What comes before the URL is a default, and what comes after it overrules it. */
static tft_error *open_connection(database *db, const char *url)
{
    const char *const keywords[] = {"fallback_application_name",
                                    "connect_timeout",
                                    "keepalives_idle",
                                    "keepalives_interval",
                                    "dbname",
                                    "client_encoding",
                                    NULL};
    const char *const values[] = {"tftrun", getenv("PGCONNECT_TIMEOUT") ? NULL : "15", "60", "10", url, "UTF8", NULL};
    db->connection = db->pq.connectdbParams(keywords, values, true);
    if (!db->connection) return tft_error_no_memory();
    db->pq.setNoticeReceiver(db->connection, take_notice, db);
    if (db->pq.status(db->connection) == CONNECTION_OK) return NULL;
    const char *message = db->pq.errorMessage(db->connection);
    return tft_failure("cannot connect by DATABASE_URL: %.*s", (int)strcspn(message, "\n"), message);
}

tft_error *db_connect(tft_run *run, database **out_db)
{
    const char *url = getenv("DATABASE_URL");
    if (!url || !*url) return tft_bad_input("DATABASE_URL is not set; set it to " URL_FORM);
    database *db = calloc(1, sizeof *db);
    if (!db) return tft_error_no_memory();
    db->run = run;
    *out_db = db;
    TFT_TRY(tft_run_keep(run, db, destroy));
    TFT_TRY(libpq_load(&db->pq));
    url = without_driver(&db->arena, url);
    if (!url) return tft_error_no_memory();
    TFT_TRY(check_url(&db->pq, url));
    return open_connection(db, url);
}
