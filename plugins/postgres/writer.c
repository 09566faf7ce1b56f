/* Writes a table to postgres:TABLE, postgres:TABLE:append or postgres:TABLE:replace. All that a run writes is one
 * transaction, which is committed when its files are put in place. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "database.h"

#define PACKED_COLUMN "features"

/* A row of numbers must fit a page of 8 KB. */
enum { MOST_COLUMNS = 1000 };

typedef enum write_mode { WRITE_NEW, WRITE_APPEND, WRITE_REPLACE } write_mode;

typedef struct destination {
    table_name table;
    write_mode mode;
} destination;

static bool cut_suffix(char *text, const char *suffix)
{
    char *last = strrchr(text, ':');
    if (!last || strcmp(last, suffix) != 0) return false;
    *last = 0;
    return true;
}

static tft_error *require_no_rows(database *db, const table_name *table)
{
    TFT_TRY(db_execute(db, tft_arena_format(&db->arena, "SELECT FROM %s LIMIT 1", table->sql)));
    if (!db->pq.ntuples(db->result)) return NULL;
    return tft_bad_input("the table has rows already; write " PATH_PREFIX "%s:append or " PATH_PREFIX "%s:replace",
                         table->shown, table->shown);
}

static tft_error *require_schema(database *db, const table_name *table)
{
    TFT_TRY(db_query(db,
                     "SELECT current_user, name, has_schema_privilege(name, 'CREATE') "
                     "FROM coalesce($1, current_schema()::text) name",
                     DB_VALUES(table->schema)));
    if (db_truth(db, 0, 2) || !db_text(db, 0, 1)) return NULL;
    return tft_bad_input("there is no such table, and the role \"%s\" lacks the permission CREATE on the schema \"%s\"",
                         db_text(db, 0, 0), db_text(db, 0, 1));
}

static tft_error *find_destination(database *db, const char *path, destination *out)
{
    static const char *const permissions[] = {"SELECT,INSERT", "INSERT", "INSERT,DELETE"};
    char *name = tft_arena_format(&db->arena, "%s", path + strlen(PATH_PREFIX));
    if (!name) return tft_error_no_memory();
    if (strchr(name, '/') && !strchr(name, '"'))
        return tft_bad_input("a table cannot stand for a directory; to write a forecast to one, set forecast_table");
    out->mode = cut_suffix(name, ":append") ? WRITE_APPEND : cut_suffix(name, ":replace") ? WRITE_REPLACE : WRITE_NEW;
    if (strchr(name, ':') && !strchr(name, '"')) return tft_bad_input("only :append or :replace may follow the table");
    TFT_TRY(table_find(db, name, &out->table));
    if (!out->table.exists) return require_schema(db, &out->table);
    TFT_TRY(table_require(db, &out->table, permissions[out->mode]));
    return out->mode == WRITE_NEW ? require_no_rows(db, &out->table) : NULL;
}

/* The run finds its transaction by this function. */
static void forget_transaction(TFT_UNUSED void *db)
{
}

static tft_error *join_transaction(tft_run *run, database **out_db)
{
    *out_db = tft_run_find_kept(run, forget_transaction);
    if (*out_db) return NULL;
    TFT_TRY(db_connect(run, out_db));
    TFT_TRY(db_execute(*out_db, "BEGIN"));
    return tft_run_keep(run, *out_db, forget_transaction);
}

static tft_error *commit(tft_run *run)
{
    database *db = tft_run_find_kept(run, forget_transaction);
    if (!db || !db->connection) return NULL;
    TFT_TRY(db_execute(db, "COMMIT"));
    db_disconnect(db);
    return NULL;
}

tft_error *check_written_table(tft_run *run, const char *path)
{
    database *db = NULL;
    destination to;
    if (!is_first_rank(run)) return NULL;
    TFT_TRY(tft_error_context(db_connect(run, &db), "%s", path));
    TFT_TRY(tft_error_context(find_destination(db, path, &to), "%s", path));
    db_disconnect(db);
    return tft_run_claim_result(run, path, commit);
}

typedef struct writer {
    database *db;
    const tft_table *table;
    const tft_table_services *services;
    const tft_zone *zone;
    destination to;
    relation existing;

    /* The columns that keep to themselves come first. Any others are numbers that are packed into one last field. */
    tft_column *columns;
    int own_count;
    json_row packed;
    double *packed_numbers;

    int field_count;
    const char **names;
    Oid *types;
    copy_in copy;
} writer;

static bool is_number(tft_column_type type)
{
    return type == TFT_COLUMN_NUMBER || type == TFT_COLUMN_FLOAT;
}

static Oid type_for(tft_column_type type, tft_time_kind kind)
{
    if (type == TFT_COLUMN_TEXT) return TYPE_TEXT;
    if (type != TFT_COLUMN_TIME) return type == TFT_COLUMN_FLOAT ? TYPE_FLOAT4 : TYPE_FLOAT8;
    if (kind == TFT_TIME_DATE) return TYPE_DATE;
    if (kind == TFT_TIME_LOCAL) return TYPE_TIMESTAMP;
    return kind == TFT_TIME_UTC ? TYPE_TIMESTAMPTZ : TYPE_INT8;
}

static const char *type_name(Oid type)
{
    static const struct {
        Oid type;
        const char *name;
    } names[] = {
        {TYPE_INT8, "int8"},   {TYPE_FLOAT4, "float4"},       {TYPE_FLOAT8, "float8"},          {TYPE_DATE, "date"},
        {TYPE_JSONB, "jsonb"}, {TYPE_TIMESTAMP, "timestamp"}, {TYPE_TIMESTAMPTZ, "timestamptz"}};
    for (int i = 0; i < TFT_COUNT(names); i++) {
        if (names[i].type == type) return names[i].name;
    }
    return "text";
}

static int exact_column(const tft_table *table, const char *name)
{
    for (int i = 0; i < table->column_count; i++) {
        if (strcmp(table->column_names[i], name) == 0) return i;
    }
    return -1;
}

static bool needs_packing(const writer *w)
{
    const tft_table *table = w->table;
    if (exact_column(table, PACKED_COLUMN) >= 0) return false;
    if (w->to.table.exists) {
        int index = exact_column(&w->existing.public, PACKED_COLUMN);
        Oid type = index < 0 ? 0 : w->existing.forms[index].server_type;
        return type == TYPE_JSONB || type == TYPE_JSON;
    }
    bool fits = table->column_count <= MOST_COLUMNS;
    for (int i = 0; i < table->column_count; i++)
        fits &= !is_number(table->column_types[i]) || strlen(table->column_names[i]) <= MOST_NAME_BYTES;
    return !fits;
}

static tft_error *add_field(writer *w, const char *name, Oid type)
{
    if (!name) return tft_error_no_memory();
    if (strlen(name) > MOST_NAME_BYTES)
        return tft_bad_input("the name of the column \"%s\" has more than PostgreSQL's %d bytes", name,
                             MOST_NAME_BYTES);
    w->names[w->field_count] = name;
    w->types[w->field_count++] = type;
    return NULL;
}

static bool is_packed(const writer *w, int index)
{
    return is_number(w->table->column_types[index]) &&
           exact_column(&w->existing.public, w->table->column_names[index]) < 0;
}

static tft_error *pack_numbers(writer *w)
{
    tft_arena *arena = &w->db->arena;
    int count = 0;
    const char **names = tft_arena_array(arena, w->table->column_count, sizeof *names);
    w->packed_numbers = tft_arena_array(arena, w->table->column_count, sizeof *w->packed_numbers);
    if (!names || !w->packed_numbers) return tft_error_no_memory();
    for (int i = 0; i < w->table->column_count; i++) {
        if (!is_packed(w, i)) continue;
        w->columns[w->own_count + count] = (tft_column){i, w->table->column_types[i]};
        names[count] = tft_table_stored_name(arena, w->table, i);
        if (!names[count++]) return tft_error_no_memory();
    }
    if (!w->to.table.exists) {
        tft_run_notice(w->db->run,
                       "%s: the %d columns of numbers are too many or their names too long for PostgreSQL, "
                       "so they are one JSONB column, " PACKED_COLUMN,
                       w->to.table.shown, count);
    }
    TFT_TRY(add_field(w, PACKED_COLUMN, TYPE_JSONB));
    return json_row_prepare(w->db, names, count, &w->packed);
}

static tft_error *choose_fields(writer *w)
{
    tft_arena *arena = &w->db->arena;
    const tft_table *table = w->table;
    tft_time_kind *kinds = tft_arena_array(arena, table->column_count, sizeof *kinds);
    w->columns = tft_arena_array(arena, table->column_count, sizeof *w->columns);
    w->names = tft_arena_array(arena, table->column_count + 1, sizeof *w->names);
    w->types = tft_arena_array(arena, table->column_count + 1, sizeof *w->types);
    if (!kinds || !w->columns || !w->names || !w->types) return tft_error_no_memory();
    TFT_TRY(tft_table_find_time_kinds(table, table->column_count, kinds));
    bool packs = needs_packing(w);
    for (int i = 0; i < table->column_count; i++) {
        if (packs && is_packed(w, i)) continue;
        w->columns[w->own_count++] = (tft_column){i, table->column_types[i]};
        TFT_TRY(add_field(w, tft_table_stored_name(arena, table, i), type_for(table->column_types[i], kinds[i])));
    }
    return w->own_count < table->column_count ? pack_numbers(w) : NULL;
}

/* Binary rows must have the table's very types. Where it has others, the server reads them from text. */
static tft_error *match_columns(writer *w, bool *out_is_binary)
{
    for (int i = 0; i < w->field_count; i++) {
        int index = 0;
        TFT_TRY(tft_table_find_column(&w->existing.public, w->names[i], &index));
        w->names[i] = w->existing.public.column_names[index];
        *out_is_binary &= w->existing.forms[index].server_type == w->types[i];
    }
    return NULL;
}

/* The table with its list of columns. NULL when out of memory. */
static const char *spell_target(const writer *w, const char *start, bool with_types)
{
    tft_text sql = {0};
    tft_text_format(&sql, "%s%s", start, w->to.table.sql);
    for (int i = 0; i < w->field_count; i++) {
        const char *name = quote_name(&w->db->arena, w->names[i]);
        sql.failed |= !name;
        if (name) tft_text_format(&sql, "%s%s %s", i ? ", " : " (", name, with_types ? type_name(w->types[i]) : "");
    }
    const char *kept = sql.failed ? NULL : tft_arena_format(&w->db->arena, "%s)", sql.data);
    tft_text_clear(&sql);
    return kept;
}

static void put_number(writer *w, double value, bool single)
{
    char text[TFT_NUMBER_TEXT_BYTES];
    union {
        double wide;
        float narrow;
        int64_t wide_bits;
        int32_t narrow_bits;
    } number = {value};
    if (single) number.narrow = (float)value;
    if (isnan(value)) {
        copy_bytes(&w->copy, NULL, 0);
    } else if (!w->copy.is_binary) {
        copy_bytes(&w->copy, text, w->services->format_number(value, single, text));
    } else {
        copy_integer(&w->copy, single ? number.narrow_bits : number.wide_bits, single ? sizeof(float) : sizeof(double));
    }
}

static void put_time(writer *w, int64_t time, tft_time_kind kind, Oid type)
{
    if (time == TFT_TIME_MISSING) {
        copy_bytes(&w->copy, NULL, 0);
    } else if (!w->copy.is_binary) {
        tft_time_text spelt =
            w->zone && kind == TFT_TIME_UTC ? tft_zone_format(w->zone, time) : tft_time_format(time, kind);
        copy_bytes(&w->copy, spelt.text, strlen(spelt.text));
    } else if (type == TYPE_DATE) {
        copy_integer(&w->copy, (time - SERVER_EPOCH) / TFT_DAY, sizeof(int32_t));
    } else {
        copy_integer(&w->copy, type == TYPE_INT8 ? time : time - SERVER_EPOCH, sizeof(int64_t));
    }
}

static void put_cell(writer *w, const tft_column *column, int64_t row, Oid type)
{
    if (column->type == TFT_COLUMN_TEXT) {
        const char *text = ((const char *const *)column->cells)[row];
        copy_bytes(&w->copy, text, text ? strlen(text) : 0);
    } else if (column->type == TFT_COLUMN_TIME) {
        put_time(w, ((const int64_t *)column->cells)[row], column->time_kind, type);
    } else {
        put_number(w, ((const double *)column->cells)[row], column->type == TFT_COLUMN_FLOAT);
    }
}

static tft_error *put_batch(void *self, const tft_batch *batch)
{
    writer *w = self;
    for (int64_t row = 0; row < batch->row_count; row++) {
        TFT_TRY(copy_row(&w->copy, w->field_count));
        for (int i = 0; i < w->own_count; i++) put_cell(w, &batch->columns[i], row, w->types[i]);
        for (int i = 0; i < w->packed.count; i++)
            w->packed_numbers[i] = ((const double *)batch->columns[w->own_count + i].cells)[row];
        if (w->packed.count) copy_json(&w->copy, &w->packed, w->packed_numbers);
    }
    return NULL;
}

/* The rows are deleted, and the table stays with its indexes, views and grants. Readers see the old ones until the end.
 * The lock keeps a second run from adding its rows to ours. */
static tft_error *empty_table(database *db, const table_name *table)
{
    TFT_TRY(db_execute(db, tft_arena_format(&db->arena, "LOCK %s IN SHARE ROW EXCLUSIVE MODE", table->sql)));
    return db_execute(db, tft_arena_format(&db->arena, "DELETE FROM %s", table->sql));
}

static tft_error *write_rows(writer *w, tft_run *run, const char *path)
{
    TFT_TRY(find_table_services(run, &w->services));
    TFT_TRY(join_transaction(run, &w->db));
    database *db = w->copy.db = w->db;
    if (tft_table_zone(w->table)) TFT_TRY(tft_zone_load(&db->arena, tft_table_zone(w->table), &w->zone));
    TFT_TRY(find_destination(db, path, &w->to));
    bool exists = w->to.table.exists;
    bool is_binary = true;
    if (exists) TFT_TRY(relation_of_table(db, &w->to.table, &w->existing));
    TFT_TRY(choose_fields(w));
    TFT_TRY(exists ? match_columns(w, &is_binary) : db_execute(db, spell_target(w, "CREATE TABLE ", true)));
    if (exists && w->to.mode == WRITE_REPLACE) TFT_TRY(empty_table(db, &w->to.table));
    const char *target = spell_target(w, "", false);
    TFT_TRY(target ? copy_begin(&w->copy, target, is_binary) : tft_error_no_memory());
    TFT_TRY(w->table->scan(w->table, w->columns, w->table->column_count, put_batch, w));
    return copy_end(&w->copy);
}

tft_error *write_table(tft_run *run, const tft_table *table, const char *path)
{
    if (!is_first_rank(run)) return tft_table_scan_along(table);
    writer w = {.table = table};
    tft_error *error = write_rows(&w, run, path);
    tft_text_clear(&w.copy.rows);
    return tft_error_context(error, "writing %s", path);
}
