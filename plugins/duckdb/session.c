/* A run's database, and statements in it. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "duck.h"

typedef struct owned_session {
    session public;
    char *scratch; /* a directory that only we can enter */
} owned_session;

static tft_error *error_up_to(const char *message, const char *end)
{
    tft_text line = {0};
    tft_text_append(&line, "", 0);
    for (const char *next = message; next < end;) {
        size_t length = strcspn(next, "\n");
        size_t blank = strspn(next, " \t^");
        if (blank < length) tft_text_format(&line, "%s%.*s", line.size ? " " : "", (int)(length - blank), next + blank);
        next += length + (next[length] != 0);
    }
    tft_error *error = NULL;
    if (line.failed) {
        error = tft_error_no_memory();
    } else if (strncmp(message, "Out of Memory", 13) == 0) {
        error = tft_error_new(TFT_ERROR_NO_MEMORY, "%.*s; raise --duckdb-memory, or lower --threads",
                              (int)strcspn(message, "\n"), message);
    } else {
        error =
            tft_error_new(strstr(message, "Could not write") ? TFT_ERROR_FAILURE : TFT_ERROR_INPUT, "%s", line.data);
    }
    tft_text_clear(&line);
    return error;
}

tft_error *duck_error(const char *message)
{
    if (!message) message = "DuckDB failed, and gave no reason";
    const char *quotation = strstr(message, "\nLINE ");
    return error_up_to(message, quotation ? quotation : strchr(message, 0));
}

static void destroy(void *object)
{
    owned_session *owned = object;
    if (owned->public.database) owned->public.api.close(&owned->public.database);
    if (owned->scratch) rmdir(owned->scratch);
    tft_arena_clear(&owned->public.arena);
    free(owned);
}

/* Left alone, DuckDB would spill into the working directory. With nowhere to spill, it stays within memory. */
static const char *spill_directory(owned_session *owned)
{
    char *path = tft_arena_format(&owned->public.arena, "%s/tftrun-XXXXXX", tft_scratch_directory());
    owned->scratch = path ? mkdtemp(path) : NULL;
    return owned->scratch ? tft_arena_format(&owned->public.arena, "%s/duckdb", path) : "";
}

static tft_error *configure(owned_session *owned, duckdb_config config)
{
    session *s = &owned->public;
    const tft_runtime *runtime = tft_run_runtime(s->run);
    const char *const settings[][2] = {
        {"autoinstall_known_extensions", "false"},
        {"autoload_known_extensions", "false"},
        {"threads", tft_arena_format(&s->arena, "%d", tft_runtime_threads(runtime))},
        {"memory_limit", tft_arena_format(&s->arena, "%.0fMiB", tft_runtime_number(runtime, "duckdb-memory", 0))},
        {"temp_directory", spill_directory(owned)},
    };
    for (int i = 0; i < TFT_COUNT(settings); i++) {
        if (!settings[i][1]) return tft_error_no_memory();
        if (s->api.set_config(config, settings[i][0], settings[i][1]))
            return tft_failure("DuckDB does not take %s = %s", settings[i][0], settings[i][1]);
    }
    return NULL;
}

static tft_error *open_database(owned_session *owned)
{
    session *s = &owned->public;
    duckdb_config config = NULL;
    char *message = NULL;
    TFT_TRY(library_load(tft_run_runtime(s->run), &s->api));
    if (s->api.create_config(&config)) return tft_error_no_memory();
    tft_error *error = configure(owned, config);
    if (!error && s->api.open_ext(NULL, &s->database, config, &message)) error = duck_error(message);
    s->api.free(message);
    s->api.destroy_config(&config);
    return error;
}

tft_error *session_of(tft_run *run, session **out_session)
{
    *out_session = tft_run_find_kept(run, destroy);
    if (*out_session) return NULL;
    owned_session *owned = calloc(1, sizeof *owned);
    if (!owned) return tft_error_no_memory();
    owned->public.run = run;
    tft_error *error = open_database(owned);
    if (error) {
        destroy(owned);
        return error;
    }
    *out_session = &owned->public;
    return tft_run_keep(run, owned, destroy);
}

tft_error *session_connect(session *s, duckdb_connection *out_connection)
{
    return s->api.connect(s->database, out_connection) ? tft_failure("cannot connect to DuckDB") : NULL;
}

tft_error *statement_prepare(session *s, duckdb_connection connection, const char *sql, statement *out)
{
    if (!s->api.prepare(connection, sql, &out->prepared)) return NULL;
    const char *message = s->api.prepare_error(out->prepared);
    return message ? error_up_to(message, strchr(message, 0)) : duck_error(message);
}

/* This thread works too, a task at a time, so that Ctrl-C ends a long query. */
static tft_error *work_until_ready(session *s, duckdb_connection connection, statement *running)
{
    enum { IDLE_MICROSECONDS = 200 };
    while (true) {
        duckdb_pending_state state = s->api.pending_execute_task(running->pending);
        if (state == DUCK_PENDING_RESULT_READY) return NULL;
        if (state == DUCK_PENDING_ERROR) return duck_error(s->api.pending_error(running->pending));
        if (state == DUCK_PENDING_NO_TASKS_AVAILABLE) usleep(IDLE_MICROSECONDS);
        tft_error *error = tft_runtime_poll(tft_run_runtime(s->run));
        if (!error) continue;
        /* The query holds on to the database until it has run into the interruption. */
        s->api.interrupt(connection);
        s->api.execute_pending(running->pending, &running->result);
        return error;
    }
}

tft_error *statement_run(session *s, duckdb_connection connection, tft_text *sql, statement *out)
{
    tft_error *error = sql->failed ? tft_error_no_memory() : NULL;
    if (!error && s->api.prepare(connection, sql->data, &out->prepared))
        error = duck_error(s->api.prepare_error(out->prepared));
    tft_text_clear(sql);
    if (error) return error;
    if (s->api.pending_prepared_streaming(out->prepared, &out->pending))
        return duck_error(s->api.pending_error(out->pending));
    TFT_TRY(work_until_ready(s, connection, out));
    return s->api.execute_pending(out->pending, &out->result) ? duck_error(s->api.result_error(&out->result)) : NULL;
}

tft_error *statement_fetch(session *s, statement *running, duckdb_data_chunk *out_chunk)
{
    *out_chunk = s->api.stream_fetch_chunk(running->result);
    const char *message = *out_chunk ? NULL : s->api.result_error(&running->result);
    return message ? duck_error(message) : NULL;
}

void statement_close(session *s, statement *done)
{
    s->api.destroy_result(&done->result);
    s->api.destroy_pending(&done->pending);
    s->api.destroy_prepare(&done->prepared);
}

tft_error *execute(session *s, duckdb_connection connection, tft_text *sql)
{
    statement running = {0};
    tft_error *error = statement_run(s, connection, sql, &running);
    statement_close(s, &running);
    return error;
}

void append_quoted(tft_text *sql, const char *text, char quote)
{
    tft_text_append(sql, &quote, 1);
    for (; *text; text++) {
        if (*text == quote) tft_text_append(sql, text, 1);
        tft_text_append(sql, text, 1);
    }
    tft_text_append(sql, &quote, 1);
}

void append_path(tft_text *sql, const char *path)
{
    tft_text_format(sql, "'%s", *path == '/' ? "" : "./");
    for (; *path; path++) tft_text_format(sql, strchr("*?[", *path) ? "[%c]" : *path == '\'' ? "'%c" : "%c", *path);
    tft_text_append(sql, "'", 1);
}
