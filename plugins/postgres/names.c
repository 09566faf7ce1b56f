/* From the name that a user gives to a table, and what we may do with it. A name only ever enters SQL in quotes. */
#include <string.h>

#include "database.h"

const char *quote_name(tft_arena *arena, const char *name)
{
    char *quoted = tft_arena_array(arena, 2 * (int64_t)strlen(name) + 3, 1);
    if (!quoted) return NULL;
    char *end = quoted;
    *end++ = '"';
    for (; *name; name++) {
        if (*name == '"') *end++ = '"';
        *end++ = *name;
    }
    *end = '"';
    return quoted;
}

static bool needs_no_quotes(const char *name)
{
    for (; *name; name++) {
        bool is_letter = (*name | 0x20) >= 'a' && (*name | 0x20) <= 'z';
        if (!is_letter && !strchr("_$0123456789", *name) && (unsigned char)*name < 0x80) return false;
    }
    return true;
}

/* Copies a part in SQL's quotes without them, and returns its end. NULL for any other part. */
static const char *unquote(const char *text, char *part)
{
    if (*text != '"') return NULL;
    for (text++; *text && (*text != '"' || text[1] == '"'); text++) {
        text += *text == '"';
        *part++ = *text;
    }
    *part = 0;
    return *text && (!text[1] || text[1] == '.') ? text + 1 : NULL;
}

/* Moves *text to the point or the end after the part. NULL when out of memory. */
static const char *take_part(tft_arena *arena, const char **text, bool folds)
{
    char *part = tft_arena_format(arena, "%s", *text);
    const char *end = part ? unquote(*text, part) : NULL;
    if (part && !end) {
        end = strchrnul(*text, '.');
        snprintf(part, (size_t)(end - *text) + 1, "%s", *text);
        for (char *next = part; folds && needs_no_quotes(part) && *next; next++) {
            if (*next >= 'A' && *next <= 'Z') *next += 'a' - 'A';
        }
    }
    if (part) *text = end;
    return part;
}

static tft_error *split_name(tft_arena *arena, const char *given, bool folds, table_name *out)
{
    const char *rest = given;
    *out = (table_name){given, .name = take_part(arena, &rest, folds)};
    if (out->name && *rest) {
        rest++;
        out->schema = out->name;
        out->name = take_part(arena, &rest, folds);
    }
    if (!out->name) return tft_error_no_memory();
    if (!*rest && *out->name && (!out->schema || *out->schema)) return NULL;
    return tft_bad_input("\"%s\" is not of the form TABLE or SCHEMA.TABLE", given);
}

static tft_error *spell_name(tft_arena *arena, table_name *table)
{
    const char *schema = table->schema ? quote_name(arena, table->schema) : "";
    const char *name = quote_name(arena, table->name);
    table->sql = schema && name ? tft_arena_format(arena, "%s%s%s", schema, *schema ? "." : "", name) : NULL;
    return table->sql ? NULL : tft_error_no_memory();
}

static tft_error *look_up(database *db, table_name *table)
{
    if (strlen(table->name) > MOST_NAME_BYTES)
        return tft_bad_input("the name \"%s\" has more than PostgreSQL's %d bytes", table->name, MOST_NAME_BYTES);
    TFT_TRY(spell_name(&db->arena, table));
    TFT_TRY(db_query(db,
                     "SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
                     "WHERE c.oid = to_regclass($1)",
                     DB_VALUES(table->sql)));
    table->exists = db->pq.ntuples(db->result) > 0;
    if (!table->exists) return NULL;
    table->schema = tft_arena_format(&db->arena, "%s", db_text(db, 0, 0));
    return table->schema ? spell_name(&db->arena, table) : tft_error_no_memory();
}

/* A shell takes the quotes off "Sales", so the name is tried as it stands before it is folded as SQL would. */
tft_error *table_find(database *db, const char *given, table_name *out)
{
    TFT_TRY(split_name(&db->arena, given, false, out));
    TFT_TRY(look_up(db, out));
    if (out->exists) return NULL;
    TFT_TRY(split_name(&db->arena, given, true, out));
    return look_up(db, out);
}

tft_error *table_find_beside(database *db, const table_name *table, const char *suffix, table_name *out)
{
    const char *name = tft_arena_format(&db->arena, "%s%s", table->name, suffix);
    *out = (table_name){name, table->schema, name};
    return name ? look_up(db, out) : tft_error_no_memory();
}

static tft_error *missing_table(database *db, const table_name *table)
{
    enum { NEAR = 3 };
    TFT_TRY(db_query(db,
                     "SELECT relname, relnamespace::regnamespace::text || '.' || quote_ident(relname) FROM pg_class "
                     "WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relnamespace <> 'pg_catalog'::regnamespace",
                     0, NULL));
    tft_hint hint = {.wrong = table->name};
    const char *nearest = NULL;
    for (int row = 0; row < db->pq.ntuples(db->result); row++) {
        tft_hint_offer(&hint, db_text(db, row, 0));
        if (hint.nearest == db_text(db, row, 0)) nearest = db_text(db, row, 1);
    }
    if (!nearest || hint.distance > NEAR) return tft_bad_input("the database has no table \"%s\"", table->shown);
    return tft_bad_input("the database has no table \"%s\"; the nearest is %s", table->shown, nearest);
}

/* The server's own refusal does not say which permission it misses. One that is given for some columns may be enough.
 */
tft_error *table_require(database *db, const table_name *table, const char *permissions)
{
    if (!table->exists) return missing_table(db, table);
    TFT_TRY(db_query(db,
                     "SELECT current_user, string_agg(p, ', ') FROM unnest(string_to_array($2, ',')) p WHERE NOT "
                     "CASE p WHEN 'DELETE' THEN has_table_privilege($1, p) ELSE has_any_column_privilege($1, p) END",
                     DB_VALUES(table->sql, permissions)));
    if (!db_text(db, 0, 1)) return NULL;
    return tft_bad_input("the role \"%s\" lacks the permission %s on the table \"%s\"", db_text(db, 0, 0),
                         db_text(db, 0, 1), table->shown);
}
