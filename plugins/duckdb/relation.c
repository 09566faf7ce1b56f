/* A file or a table of DuckDB's as a tft_table. Each scan is a query for just its columns, whose chunks are the
 * batches. DuckDB casts every column to eight bytes a cell, so numbers and times are used where they lie. */
#include <math.h>
#include <string.h>
#include <tftrun/c_locale.h>

#include "duck.h"

typedef struct column_form {
    tft_column_type type;
    tft_time_kind time_kind;
    const char *cast; /* NULL for a nested column */
    bool has_exact_text;
} column_form;

typedef struct relation {
    tft_table public;
    session *s;
    const char *source;
    column_form *forms;
} relation;

static column_form form_of(const duck_api *api, duckdb_logical_type type)
{
    enum { EXACT_DIGITS = 15, FEW_DECIMALS = 4 };
    switch (api->get_type_id(type)) {
    case DUCK_TYPE_TINYINT:
    case DUCK_TYPE_SMALLINT:
    case DUCK_TYPE_INTEGER:
    case DUCK_TYPE_BIGINT:
    case DUCK_TYPE_UTINYINT:
    case DUCK_TYPE_USMALLINT:
    case DUCK_TYPE_UINTEGER:
        return (column_form){TFT_COLUMN_TIME, TFT_TIME_INTEGER, "::BIGINT"};
    case DUCK_TYPE_BOOLEAN:
    case DUCK_TYPE_UBIGINT:
    case DUCK_TYPE_HUGEINT:
    case DUCK_TYPE_UHUGEINT:
        return (column_form){TFT_COLUMN_NUMBER, 0, "::DOUBLE", true};
    case DUCK_TYPE_DECIMAL: {
        /* The plain cast divides, which rounds twice once the digits are more than a double holds. */
        bool is_long = api->decimal_width(type) > EXACT_DIGITS && api->decimal_scale(type) > FEW_DECIMALS;
        return (column_form){TFT_COLUMN_NUMBER, 0, is_long ? "::VARCHAR::DOUBLE" : "::DOUBLE", true};
    }
    case DUCK_TYPE_FLOAT:
        return (column_form){TFT_COLUMN_FLOAT, 0, "::DOUBLE"};
    case DUCK_TYPE_DOUBLE:
        return (column_form){TFT_COLUMN_NUMBER, 0, ""};
    case DUCK_TYPE_DATE:
        return (column_form){TFT_COLUMN_TIME, TFT_TIME_DATE, "::TIMESTAMP"};
    case DUCK_TYPE_TIMESTAMP:
    case DUCK_TYPE_TIMESTAMP_S:
    case DUCK_TYPE_TIMESTAMP_MS:
    case DUCK_TYPE_TIMESTAMP_NS:
        return (column_form){TFT_COLUMN_TIME, TFT_TIME_LOCAL, "::TIMESTAMP"};
    case DUCK_TYPE_TIMESTAMP_TZ:
        return (column_form){TFT_COLUMN_TIME, TFT_TIME_UTC, ""};
    case DUCK_TYPE_LIST:
    case DUCK_TYPE_STRUCT:
    case DUCK_TYPE_MAP:
    case DUCK_TYPE_UNION:
    case DUCK_TYPE_ARRAY:
        return (column_form){TFT_COLUMN_TEXT};
    default:
        return (column_form){TFT_COLUMN_TEXT, 0, "::VARCHAR"};
    }
}

bool relation_also_gives(const tft_table *table, int index, tft_column_type type)
{
    const column_form *form = &((const relation *)table)->forms[index];
    return type == TFT_COLUMN_TEXT ? form->has_exact_text
                                   : type == TFT_COLUMN_NUMBER && form->time_kind == TFT_TIME_INTEGER;
}

bool relation_has_instants(const tft_table *table)
{
    bool found = false;
    for (int i = 0; i < table->column_count; i++)
        found |= ((const relation *)table)->forms[i].time_kind == TFT_TIME_UTC;
    return found;
}

typedef struct relation_scan {
    const relation *table;
    tft_column *columns;
    int column_count;
    duckdb_connection connection;
    statement running;
    tft_arena arena;
    const char ***texts; /* by column */
    tft_arena long_texts;
} relation_scan;

static bool is_valid(const uint64_t *validity, int64_t row)
{
    return !validity || (validity[row / 64] >> (row % 64) & 1);
}

/* `missing` has eight bytes, as a cell has. */
static void fill_nulls(void *cells, const uint64_t *validity, int64_t count, const void *missing)
{
    for (int64_t first = 0; validity && first < count; first += 64) {
        for (uint64_t nulls = ~validity[first / 64]; nulls; nulls &= nulls - 1) {
            int64_t row = first + __builtin_ctzll(nulls);
            if (row < count) memcpy((int64_t *)cells + row, missing, sizeof(int64_t));
        }
    }
}

/* The timestamps "infinity" and "-infinity" stand for no time. */
static void drop_infinities(int64_t *times, int64_t count)
{
    for (int64_t row = 0; row < count; row++) {
        if (times[row] == INT64_MAX || times[row] == -INT64_MAX) times[row] = TFT_TIME_MISSING;
    }
}

static bool is_inner(const duck_string *cell)
{
    return cell->inner.length <= sizeof cell->inner.bytes;
}

/* A cell's length and first four bytes, then its last eight. For a short text that is all of it. */
typedef struct text_key {
    uint64_t head, tail;
} text_key;

static text_key key_of(const duck_string *cell)
{
    text_key key;
    memcpy(&key, cell, sizeof key);
    if (!is_inner(cell)) memcpy(&key.tail, cell->outer.bytes + cell->outer.length - sizeof key.tail, sizeof key.tail);
    return key;
}

/* NULL when out of memory. */
static const char *with_zero(relation_scan *scan, const duck_string *cell)
{
    uint32_t length = cell->inner.length;
    if (length < sizeof cell->inner.bytes) return cell->inner.bytes;
    char *copy = tft_arena_array(&scan->long_texts, (int64_t)length + 1, 1);
    return copy ? memcpy(copy, is_inner(cell) ? cell->inner.bytes : cell->outer.bytes, length) : NULL;
}

/* Most texts are ids and categories. One that recurs in a chunk gets the same address, which spares readers a look at
 * it. */
static tft_error *take_texts(relation_scan *scan, const duck_string *cells, const uint64_t *validity, int64_t count,
                             const char **texts)
{
    struct {
        text_key key;
        const char *text;
    } known[256] = {0}, *slot = NULL;
    for (int64_t row = 0; row < count; row++) {
        const duck_string *cell = &cells[row];
        if (!is_valid(validity, row)) {
            texts[row] = NULL;
            continue;
        }
        text_key key = key_of(cell);
        slot = &known[(key.head + 3 * key.tail) * UINT64_C(0x9E3779B97F4A7C15) >> 56];
        bool is_known = slot->text && key.head == slot->key.head && key.tail == slot->key.tail &&
                        (is_inner(cell) || memcmp(slot->text, cell->outer.bytes, cell->outer.length) == 0);
        if (__builtin_expect(!is_known, false)) {
            slot->key = key;
            slot->text = with_zero(scan, cell);
            if (!slot->text) return tft_error_no_memory();
        }
        texts[row] = slot->text;
    }
    return NULL;
}

static tft_error *take_column(relation_scan *scan, duckdb_data_chunk chunk, int index, int64_t count)
{
    const duck_api *api = &scan->table->s->api;
    tft_column *column = &scan->columns[index];
    duckdb_vector vector = api->data_chunk_get_vector(chunk, (idx_t)index);
    void *cells = api->vector_get_data(vector);
    const uint64_t *validity = api->vector_get_validity(vector);
    column->cells = cells;
    if (column->type == TFT_COLUMN_TEXT) {
        column->cells = (const void *)scan->texts[index];
        return take_texts(scan, cells, validity, count, scan->texts[index]);
    }
    if (column->type != TFT_COLUMN_TIME) {
        fill_nulls(cells, validity, count, &(double){NAN});
        return NULL;
    }
    fill_nulls(cells, validity, count, &(int64_t){TFT_TIME_MISSING});
    column->time_kind = scan->table->forms[column->index].time_kind;
    if (column->time_kind != TFT_TIME_INTEGER) drop_infinities(cells, count);
    return NULL;
}

static tft_error *read_chunk(relation_scan *scan, duckdb_data_chunk chunk, tft_batch_reader *read, void *reader)
{
    tft_batch batch = {sizeof batch, (int64_t)scan->table->s->api.data_chunk_get_size(chunk), scan->columns};
    tft_arena_clear(&scan->long_texts);
    for (int i = 0; i < scan->column_count; i++) TFT_TRY(take_column(scan, chunk, i, batch.row_count));
    return read(reader, &batch);
}

/* Asked for it as a number, DuckDB says what it holds. */
static tft_error *refuse_nested(relation_scan *scan, int index)
{
    const relation *table = scan->table;
    tft_text sql = {0};
    tft_text_format(&sql, "SELECT max(#%d::DOUBLE) FROM %s", index + 1, table->source);
    tft_error *cause = execute(table->s, scan->connection, &sql);
    tft_error *error = tft_bad_input("column \"%s\" is nested (%.*s); a query can take a part of it",
                                     table->public.column_names[index],
                                     cause ? (int)strcspn(tft_error_message(cause), ")") + 1 : INT32_MAX,
                                     cause ? tft_error_message(cause) : "and has no values");
    tft_error_destroy(cause);
    return error;
}

static tft_error *start_scan(relation_scan *scan)
{
    const relation *table = scan->table;
    session *s = table->s;
    TFT_TRY(session_connect(s, &scan->connection));
    scan->texts = tft_arena_array(&scan->arena, scan->column_count, sizeof *scan->texts);
    if (!scan->texts) return tft_error_no_memory();
    for (int i = 0; i < scan->column_count; i++) {
        if (!table->forms[scan->columns[i].index].cast) return refuse_nested(scan, scan->columns[i].index);
        if (scan->columns[i].type != TFT_COLUMN_TEXT) continue;
        scan->texts[i] = tft_arena_array(&scan->arena, (int64_t)s->api.vector_size(), sizeof(const char *));
        if (!scan->texts[i]) return tft_error_no_memory();
    }
    tft_text sql = {0};
    for (int i = 0; i < scan->column_count; i++) {
        int index = scan->columns[i].index;
        const char *cast = table->forms[index].cast;
        if (scan->columns[i].type != table->forms[index].type) cast = scan->texts[i] ? "::VARCHAR" : "::DOUBLE";
        tft_text_format(&sql, "%s #%d%s", i ? "," : "SELECT", index + 1, cast);
    }
    tft_text_format(&sql, " FROM %s", table->source);
    return statement_run(s, scan->connection, &sql, &scan->running);
}

static tft_error *read_chunks(relation_scan *scan, tft_batch_reader *read, void *reader)
{
    session *s = scan->table->s;
    const char *name = scan->table->public.name;
    TFT_TRY(tft_error_context(start_scan(scan), "%s", name));
    while (true) {
        duckdb_data_chunk chunk = NULL;
        TFT_TRY(tft_error_context(statement_fetch(s, &scan->running, &chunk), "%s", name));
        if (!chunk) return NULL;
        tft_error *error = read_chunk(scan, chunk, read, reader);
        s->api.destroy_data_chunk(&chunk);
        if (error) return error;
    }
}

static tft_error *scan_relation(const tft_table *table, tft_column *columns, int column_count, tft_batch_reader *read,
                                void *reader)
{
    TFT_USE_C_LOCALE();
    relation_scan scan = {(const relation *)table, columns, column_count};
    session *s = scan.table->s;
    tft_error *error = read_chunks(&scan, read, reader);
    statement_close(s, &scan.running);
    s->api.disconnect(&scan.connection);
    tft_arena_clear(&scan.long_texts);
    tft_arena_clear(&scan.arena);
    return error;
}

static tft_error *take_columns(relation *table, duckdb_result *result)
{
    session *s = table->s;
    int count = (int)s->api.column_count(result);
    const char **names = tft_arena_array(&s->arena, count, sizeof *names);
    tft_column_type *types = tft_arena_array(&s->arena, count, sizeof *types);
    table->forms = tft_arena_array(&s->arena, count, sizeof *table->forms);
    if (!names || !types || !table->forms) return tft_error_no_memory();
    for (int i = 0; i < count; i++) {
        duckdb_logical_type type = s->api.column_logical_type(result, (idx_t)i);
        table->forms[i] = form_of(&s->api, type);
        s->api.destroy_logical_type(&type);
        types[i] = table->forms[i].type;
        names[i] = tft_arena_format(&s->arena, "%s", s->api.column_name(result, (idx_t)i));
        if (!names[i]) return tft_error_no_memory();
    }
    table->public.column_count = count;
    table->public.column_names = names;
    table->public.column_types = types;
    return NULL;
}

tft_error *relation_open(session *s, const char *source, const char *name, tft_table **out_table)
{
    relation *table = tft_arena_array(&s->arena, 1, sizeof *table);
    if (!table) return tft_error_no_memory();
    *table = (relation){{sizeof table->public, tft_arena_format(&s->arena, "%s", name), .scan = scan_relation},
                        s,
                        tft_arena_format(&s->arena, "%s", source)};
    if (!table->public.name || !table->source) return tft_error_no_memory();
    *out_table = &table->public;
    duckdb_connection connection = NULL;
    TFT_TRY(session_connect(s, &connection));
    tft_text sql = {0};
    tft_text_format(&sql, "SELECT * FROM %s LIMIT 0", source);
    statement running = {0};
    tft_error *error = statement_run(s, connection, &sql, &running);
    if (!error) error = take_columns(table, &running.result);
    statement_close(s, &running);
    s->api.disconnect(&connection);
    return error;
}
