/* The columns of a table or a query, and how each is read. */
#include "database.h"

static column_form form_of(Oid type)
{
    static const column_form forms[] = {
        {TYPE_BOOL, TFT_COLUMN_NUMBER, 0, true, "::int::float8"},
        {TYPE_INT2, TFT_COLUMN_TIME, TFT_TIME_INTEGER, false, "::int8"},
        {TYPE_INT4, TFT_COLUMN_TIME, TFT_TIME_INTEGER, false, "::int8"},
        {TYPE_INT8, TFT_COLUMN_TIME, TFT_TIME_INTEGER, false, "::int8"},
        {TYPE_FLOAT4, TFT_COLUMN_FLOAT, 0, false, "::float8"},
        {TYPE_FLOAT8, TFT_COLUMN_NUMBER, 0, false, "::float8"},
        {TYPE_NUMERIC, TFT_COLUMN_NUMBER, 0, true, "::float8"},
        {TYPE_DATE, TFT_COLUMN_TIME, TFT_TIME_DATE, false, "::timestamp"},
        {TYPE_TIMESTAMP, TFT_COLUMN_TIME, TFT_TIME_LOCAL, false, "::timestamp"},
        {TYPE_TIMESTAMPTZ, TFT_COLUMN_TIME, TFT_TIME_UTC, false, "::timestamptz"},
    };
    for (int i = 0; i < TFT_COUNT(forms); i++) {
        if (forms[i].server_type == type) return forms[i];
    }
    return (column_form){type, TFT_COLUMN_TEXT, 0, false, "::text"};
}

tft_error *relation_of_query(database *db, const char *sql, const char *name, relation *out)
{
    TFT_TRY(db_describe(db, sql));
    int count = db->pq.nfields(db->result);
    const char **names = tft_arena_array(&db->arena, count, sizeof *names);
    tft_column_type *types = tft_arena_array(&db->arena, count, sizeof *types);
    out->forms = tft_arena_array(&db->arena, count, sizeof *out->forms);
    if (!names || !types || !out->forms) return tft_error_no_memory();
    for (int i = 0; i < count; i++) {
        out->forms[i] = form_of(db->pq.ftype(db->result, i));
        types[i] = out->forms[i].type;
        names[i] = tft_arena_format(&db->arena, "%s", db->pq.fname(db->result, i));
        if (!names[i]) return tft_error_no_memory();
    }
    out->public = (tft_table){sizeof out->public, name, count, names, types};
    return NULL;
}

tft_error *relation_of_table(database *db, const table_name *table, relation *out)
{
    return relation_of_query(db, tft_arena_format(&db->arena, "SELECT * FROM %s", table->sql), table->shown, out);
}
