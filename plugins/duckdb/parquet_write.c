/* Streams a table into a Parquet file.
 *
 * A table pushes its batches and DuckDB's COPY pulls its chunks, so the COPY runs on a thread of its own. It reads a
 * table function, which lends each empty chunk to the run's thread and waits to get it back. */
#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/ranks.h>

#include "duck.h"

typedef struct copy {
    feed in;
    duckdb_connection connection;
    tft_text sql;
    duckdb_result result;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    duckdb_data_chunk lent; /* NULL while DuckDB has it */
    bool rows_ended, copy_ended;
} copy;

static void declare_columns(duckdb_bind_info info, const feed *in)
{
    const duck_api *api = &in->s->api;
    for (int i = 0; i < in->column_count; i++) {
        char name[16];
        snprintf(name, sizeof name, "c%d", i);
        duckdb_logical_type type = api->create_logical_type(in->types[i]);
        api->bind_add_result_column(info, name, type);
        api->destroy_logical_type(&type);
    }
}

/* DuckDB's callbacks get their own state only through these two functions. They are the same for every run. */
static void *(*_Atomic state_of_bind)(duckdb_bind_info);
static void *(*_Atomic state_of_call)(duckdb_function_info);

static void bind(duckdb_bind_info info)
{
    declare_columns(info, &((const copy *)state_of_bind(info))->in);
}

static void start(TFT_UNUSED duckdb_init_info info)
{
}

/* A chunk that comes back empty ends the rows. */
static void lend(duckdb_function_info info, duckdb_data_chunk chunk)
{
    copy *c = state_of_call(info);
    pthread_mutex_lock(&c->lock);
    c->lent = chunk;
    pthread_cond_broadcast(&c->changed);
    while (c->lent && !c->rows_ended) pthread_cond_wait(&c->changed, &c->lock);
    pthread_mutex_unlock(&c->lock);
}

static tft_error *borrow(feed *in)
{
    copy *c = in->self;
    pthread_mutex_lock(&c->lock);
    while (!c->lent && !c->copy_ended) pthread_cond_wait(&c->changed, &c->lock);
    in->chunk = c->lent;
    pthread_mutex_unlock(&c->lock);
    return in->chunk ? NULL : tft_failure("DuckDB stopped writing");
}

static tft_error *give_back(feed *in)
{
    copy *c = in->self;
    pthread_mutex_lock(&c->lock);
    c->lent = NULL;
    pthread_cond_broadcast(&c->changed);
    pthread_mutex_unlock(&c->lock);
    return NULL;
}

static void set_flag(copy *c, bool *flag)
{
    pthread_mutex_lock(&c->lock);
    *flag = true;
    pthread_cond_broadcast(&c->changed);
    pthread_mutex_unlock(&c->lock);
}

static void *run_copy(void *self)
{
    copy *c = self;
    c->in.s->api.query(c->connection, c->sql.data, &c->result);
    set_flag(c, &c->copy_ended);
    return NULL;
}

static tft_error *add_function(copy *c, const char *name)
{
    const duck_api *api = &c->in.s->api;
    state_of_bind = api->bind_get_extra_info;
    state_of_call = api->function_get_extra_info;
    duckdb_table_function function = api->create_table_function();
    api->table_function_set_name(function, name);
    api->table_function_set_extra_info(function, c, NULL);
    api->table_function_set_bind(function, bind);
    api->table_function_set_init(function, start);
    api->table_function_set_function(function, lend);
    duckdb_state failed = api->register_table_function(c->connection, function);
    api->destroy_table_function(&function);
    return failed ? tft_failure("DuckDB does not take a table function") : NULL;
}

/* A row group is held whole, so a wide table gets short ones. */
static int64_t group_rows(int column_count)
{
    enum { GROUP_BYTES = 64 << 20, LEAST_ROWS = 2048, MOST_ROWS = 122880 };
    return tft_min(tft_max(GROUP_BYTES / 8 / column_count, LEAST_ROWS), MOST_ROWS);
}

/* DuckDB would rename the second of two such columns. */
static tft_error *check_name(tft_arena *arena, tft_dictionary *folded_names, const char *name)
{
    char *folded = tft_arena_format(arena, "%s", name);
    if (!folded) return tft_error_no_memory();
    for (char *letter = folded; *letter; letter++) *letter = (char)tolower((unsigned char)*letter);
    if (tft_dictionary_find(folded_names, folded) >= 0)
        return tft_bad_input("Parquet cannot be written with \"%s\" and a name that differs only in case", name);
    return tft_dictionary_add(arena, folded_names, folded) < 0 ? tft_error_no_memory() : NULL;
}

static tft_error *compose(copy *c, const char *function, FILE *file)
{
    tft_dictionary folded_names = {0};
    for (int i = 0; i < c->in.column_count; i++) {
        const char *name = feed_column_name(&c->in, i);
        if (!name) return tft_error_no_memory();
        TFT_TRY(check_name(&c->in.s->arena, &folded_names, name));
        tft_text_format(&c->sql, "%s c%d AS ", i ? "," : "COPY (SELECT", i);
        append_quoted(&c->sql, name, '"');
    }
    tft_text_format(&c->sql,
                    " FROM %s()) TO '/proc/self/fd/%d' (FORMAT parquet, USE_TMP_FILE false, ROW_GROUP_SIZE %lld)",
                    function, fileno(file), (long long)group_rows(c->in.column_count));
    return c->sql.failed ? tft_error_no_memory() : NULL;
}

static tft_error *stream(copy *c, const char *path)
{
    session *s = c->in.s;
    char function[32];
    snprintf(function, sizeof function, "tftrun_rows_%d", ++s->name_count);
    FILE *file = NULL;
    TFT_TRY(tft_run_stage(s->run, path, &file));
    TFT_TRY(session_connect(s, &c->connection));
    TFT_TRY(add_function(c, function));
    TFT_TRY(compose(c, function, file));
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, run_copy, c);
    if (cause) return tft_failure("cannot start a thread: %s", strerror(cause));
    tft_error *error = feed_run(&c->in);
    set_flag(c, &c->rows_ended);
    pthread_join(thread, NULL);
    const char *message = s->api.result_error(&c->result);
    if (!message) return error;
    tft_error_destroy(error);
    return tft_error_context(duck_error(message), "cannot write %s", path);
}

tft_error *parquet_write(tft_run *run, const tft_table *table, const char *path)
{
    if (tft_runtime_rank(tft_run_runtime(run)) != 0) return tft_table_scan_along(table);
    session *s = NULL;
    TFT_TRY(tft_error_context(session_of(run, &s), "%s", path));
    /* The function stays in the database, so its state stays too. */
    copy *c = tft_arena_array(&s->arena, 1, sizeof *c);
    if (!c) return tft_error_no_memory();
    *c = (copy){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    TFT_TRY(feed_prepare(s, table, table->column_count, &c->in));
    c->in.take = borrow;
    c->in.give = give_back;
    c->in.self = c;
    tft_error *error = stream(c, path);
    s->api.destroy_result(&c->result);
    s->api.disconnect(&c->connection);
    tft_text_clear(&c->sql);
    return error;
}
