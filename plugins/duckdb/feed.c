/* A tft_table's batches as DuckDB's chunks. A missing value, NaN included, becomes NULL. */
#include <math.h>
#include <tftrun/contracts/time.h>

#include "duck.h"

static duckdb_type type_for(tft_column_type type, tft_time_kind kind)
{
    if (type == TFT_COLUMN_TEXT) return DUCK_TYPE_VARCHAR;
    if (type != TFT_COLUMN_TIME) return type == TFT_COLUMN_FLOAT ? DUCK_TYPE_FLOAT : DUCK_TYPE_DOUBLE;
    if (kind == TFT_TIME_DATE) return DUCK_TYPE_DATE;
    if (kind == TFT_TIME_LOCAL) return DUCK_TYPE_TIMESTAMP;
    return kind == TFT_TIME_UTC ? DUCK_TYPE_TIMESTAMP_TZ : DUCK_TYPE_BIGINT;
}

const char *feed_type_name(const feed *in, int column)
{
    static const char *const names[] = {
        [DUCK_TYPE_VARCHAR] = "VARCHAR", [DUCK_TYPE_FLOAT] = "FLOAT",         [DUCK_TYPE_DOUBLE] = "DOUBLE",
        [DUCK_TYPE_DATE] = "DATE",       [DUCK_TYPE_TIMESTAMP] = "TIMESTAMP", [DUCK_TYPE_TIMESTAMP_TZ] = "TIMESTAMPTZ",
        [DUCK_TYPE_BIGINT] = "BIGINT"};
    return names[in->types[column]];
}

const char *feed_column_name(const feed *in, int column)
{
    return tft_table_stored_name(&in->s->arena, in->table, column);
}

tft_error *feed_prepare(session *s, const tft_table *table, int column_count, feed *out)
{
    *out = (feed){s, table, column_count};
    out->columns = tft_arena_array(&s->arena, column_count, sizeof *out->columns);
    out->types = tft_arena_array(&s->arena, column_count, sizeof *out->types);
    tft_time_kind *kinds = tft_arena_array(&s->arena, column_count, sizeof *kinds);
    if (!out->columns || !out->types || !kinds) return tft_error_no_memory();
    TFT_TRY(tft_table_find_time_kinds(table, column_count, kinds));
    for (int i = 0; i < column_count; i++) {
        out->columns[i] = (tft_column){i, table->column_types[i]};
        out->types[i] = type_for(table->column_types[i], kinds[i]);
    }
    return NULL;
}

/* Some rows of a batch's column, and where they go. */
typedef struct stretch {
    const duck_api *api;
    duckdb_vector vector;
    void *target;
    int64_t first, count;
} stretch;

static void set_null(const stretch *to, int64_t row)
{
    row += to->first;
    to->api->vector_ensure_validity_writable(to->vector);
    to->api->vector_get_validity(to->vector)[row / 64] &= ~(UINT64_C(1) << row % 64);
}

static void put_texts(const stretch *to, const char *const *texts)
{
    for (int64_t row = 0; row < to->count; row++) {
        if (texts[row]) to->api->vector_assign_string_element(to->vector, (idx_t)(to->first + row), texts[row]);
        if (!texts[row]) set_null(to, row);
    }
}

static void put_numbers(const stretch *to, const double *numbers, bool single)
{
    for (int64_t row = 0; row < to->count; row++) {
        if (single) ((float *)to->target)[to->first + row] = (float)numbers[row];
        if (!single) ((double *)to->target)[to->first + row] = numbers[row];
        if (isnan(numbers[row])) set_null(to, row);
    }
}

static void put_times(const stretch *to, const int64_t *times, bool as_days)
{
    for (int64_t row = 0; row < to->count; row++) {
        if (as_days) ((int32_t *)to->target)[to->first + row] = (int32_t)(times[row] / TFT_DAY);
        if (!as_days) ((int64_t *)to->target)[to->first + row] = times[row];
        if (times[row] == TFT_TIME_MISSING) set_null(to, row);
    }
}

static void put_column(const feed *in, const tft_batch *batch, int index, int64_t first, int64_t count)
{
    const duck_api *api = &in->s->api;
    const tft_column *column = &batch->columns[index];
    duckdb_vector vector = api->data_chunk_get_vector(in->chunk, (idx_t)index);
    stretch to = {api, vector, api->vector_get_data(vector), in->filled, count};
    if (column->type == TFT_COLUMN_TEXT) {
        put_texts(&to, (const char *const *)column->cells + first);
    } else if (column->type == TFT_COLUMN_TIME) {
        put_times(&to, (const int64_t *)column->cells + first, in->types[index] == DUCK_TYPE_DATE);
    } else {
        put_numbers(&to, (const double *)column->cells + first, column->type == TFT_COLUMN_FLOAT);
    }
}

static tft_error *give_chunk(feed *in)
{
    in->s->api.data_chunk_set_size(in->chunk, (idx_t)in->filled);
    in->filled = 0;
    TFT_TRY(in->give(in));
    return tft_runtime_poll(tft_run_runtime(in->s->run));
}

static tft_error *put_batch(void *self, const tft_batch *batch)
{
    feed *in = self;
    int64_t capacity = (int64_t)in->s->api.vector_size();
    for (int64_t first = 0, count = 0; first < batch->row_count; first += count) {
        if (!in->filled) TFT_TRY(in->take(in));
        count = tft_min(batch->row_count - first, capacity - in->filled);
        for (int i = 0; i < in->column_count; i++) put_column(in, batch, i, first, count);
        in->filled += count;
        if (in->filled == capacity) TFT_TRY(give_chunk(in));
    }
    return NULL;
}

tft_error *feed_run(feed *in)
{
    TFT_TRY(in->table->scan(in->table, in->columns, in->column_count, put_batch, in));
    return in->filled ? give_chunk(in) : NULL;
}
