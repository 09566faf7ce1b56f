/* Matches the names that the user gave to the table's columns. */
#include <fnmatch.h>

#include "ingest.h"

/* More targets than this, in a table with no series column, are taken for series. */
enum { MOST_JOINT_TARGETS = 16 };

typedef struct matcher {
    tft_arena *arena;
    const tft_node *node;
    const tft_table *table;
    const char **parts; /* for each column, the attribute that named it, or NULL */
} matcher;

static tft_error *add_name(const matcher *m, int index, tft_list *names)
{
    return tft_list_push(m->arena, names, tft_table_lasting_name(m->arena, m->table, index)) ? NULL
                                                                                             : tft_error_no_memory();
}

/* A series column may also be a static input. No other column has two parts. */
static bool may_take(const matcher *m, int index, const char *attr)
{
    return !m->parts[index] || (strcmp(m->parts[index], "series") == 0 && strcmp(attr, "static") == 0);
}

static tft_error *match_name(const matcher *m, const char *attr, const char *name, tft_list *names)
{
    int index = 0;
    TFT_TRY(tft_table_find_column(m->table, name, &index));
    if (!may_take(m, index, attr))
        return tft_bad_input("the column \"%s\" is named in both %s and %s", name, m->parts[index], attr);
    m->parts[index] = attr;
    return add_name(m, index, names);
}

/* A pattern takes the columns that have no part yet. */
static tft_error *match_pattern(const matcher *m, const char *attr, const char *pattern, tft_list *names)
{
    int before = names->count;
    for (int i = 0; i < m->table->column_count; i++) {
        if (m->parts[i] || !tft_table_column_fits(m->table, i, pattern)) continue;
        m->parts[i] = attr;
        TFT_TRY(add_name(m, i, names));
    }
    return names->count > before
               ? NULL
               : tft_bad_input("%s: no column without a role matches %s=%s", m->table->name, attr, pattern);
}

static tft_error *match_attr(const matcher *m, const char *attr, bool patterns, tft_list *names)
{
    int count = 0;
    const char *const *given = tft_node_strings(m->node, attr, &count);
    for (int i = 0; i < count; i++) {
        if (tft_table_is_pattern(m->table, given[i]) == patterns)
            TFT_TRY((patterns ? match_pattern : match_name)(m, attr, given[i], names));
    }
    return NULL;
}

static tft_error *mark_categorical(const matcher *m, schema *columns, const char *name)
{
    int index = 0;
    bool pattern = tft_table_is_pattern(m->table, name);
    if (!pattern) TFT_TRY(tft_table_find_column(m->table, name, &index));
    const char *exact = pattern ? "" : tft_table_lasting_name(m->arena, m->table, index);
    if (!exact) return tft_error_no_memory();
    bool found = false;
    for (int i = columns->starts[ROLE_OBSERVED]; i < columns->starts[ROLE_COUNT]; i++) {
        variable *input = &columns->variables[i];
        if (pattern ? fnmatch(name, input->name, FNM_CASEFOLD) != 0 : strcmp(exact, input->name) != 0) continue;
        input->categorical = true;
        found = true;
    }
    return found ? NULL
                 : tft_bad_input("categorical names \"%s\", which is not among the static, known and observed columns",
                                 name);
}

static tft_error *fill_variables(const matcher *m, const tft_list *names, schema *columns)
{
    for (int which = 0; which < ROLE_COUNT; which++)
        columns->starts[which + 1] = columns->starts[which] + names[which].count;
    columns->variables = tft_arena_array(m->arena, columns->starts[ROLE_COUNT], sizeof *columns->variables);
    if (!columns->variables) return tft_error_no_memory();
    for (int which = 0; which < ROLE_COUNT; which++) {
        for (int i = 0; i < names[which].count; i++) {
            variable *input = &columns->variables[columns->starts[which] + i];
            input->name = names[which].items[i];
            /* An identifier is a category even when it looks like a number. */
            for (int key = 0; key < columns->key_count; key++)
                input->categorical |= strcmp(columns->key_names[key], input->name) == 0;
        }
    }
    int count = 0;
    const char *const *categorical = tft_node_strings(m->node, "categorical", &count);
    for (int i = 0; i < count; i++) TFT_TRY(mark_categorical(m, columns, categorical[i]));
    return NULL;
}

static bool wants_wide(const tft_node *node, const tft_list *keys, const tft_list *targets)
{
    if (tft_node_has(node, "wide")) return tft_node_int(node, "wide");
    return !keys->count && targets->count > MOST_JOINT_TARGETS;
}

/* Turns the targets into series, and puts one target and one more static variable in their place. */
static tft_error *make_wide(const matcher *m, tft_list *names, schema *columns)
{
    for (int i = 0; i < names[ROLE_TARGET].count; i++) {
        if (tft_dictionary_add(m->arena, &columns->wide_names, names[ROLE_TARGET].items[i]) < 0)
            return tft_error_no_memory();
    }
    int count = 0;
    const char *const *given = tft_node_strings(m->node, "target", &count);
    for (int i = 0; i < count; i++) {
        if (tft_table_is_pattern(m->table, given[i]) &&
            tft_dictionary_add(m->arena, &columns->wide_patterns, given[i]) < 0)
            return tft_error_no_memory();
    }
    names[ROLE_TARGET] = (tft_list){0};
    bool added = tft_list_push(m->arena, &names[ROLE_TARGET], "target") &&
                 tft_list_push(m->arena, &names[ROLE_STATIC], "series");
    return added ? NULL : tft_error_no_memory();
}

/* The weights may also be named as an input, but no pattern takes them. */
static tft_error *reserve_weights(const matcher *m)
{
    int index = 0;
    if (!tft_node_has(m->node, "sample_weight")) return NULL;
    TFT_TRY(tft_table_find_column(m->table, tft_node_string(m->node, "sample_weight"), &index));
    if (!m->parts[index]) m->parts[index] = "sample_weight";
    return NULL;
}

/* Names come before patterns, and target='*' last, so that it takes what is left. */
static tft_error *match_roles(const matcher *m, tft_list *time, tft_list *keys, tft_list *names)
{
    int count = 0;
    const char *const *targets = tft_node_strings(m->node, "target", &count);
    for (int patterns = 0; patterns < 2; patterns++) {
        TFT_TRY(match_attr(m, "time", patterns, time));
        TFT_TRY(match_attr(m, "series", patterns, keys));
        int first = patterns && name_index(targets, count, "*") >= 0;
        for (int which = first; which < first + ROLE_COUNT; which++)
            TFT_TRY(match_attr(m, role_names[which % ROLE_COUNT], patterns, &names[which % ROLE_COUNT]));
        if (!patterns) TFT_TRY(reserve_weights(m));
    }
    return NULL;
}

tft_error *schema_from_node(tft_arena *arena, const tft_node *node, const tft_table *table, schema *out_schema)
{
    matcher m = {arena, node, table, tft_arena_array(arena, tft_table_width(table), sizeof(const char *))};
    if (!m.parts) return tft_error_no_memory();
    tft_list time = {0};
    tft_list keys = {0};
    tft_list names[ROLE_COUNT] = {0};
    TFT_TRY(match_roles(&m, &time, &keys, names));
    if (!time.count) return tft_bad_input("data is given, so time must be given too (the column of times)");
    if (time.count > 2) return tft_bad_input("time must name one column, or two: a date and a time of day");
    if (!names[ROLE_TARGET].count)
        return tft_bad_input("data is given, so target must be given too (the columns to forecast)");
    *out_schema = (schema){time.items[0], (const char **)keys.items, keys.count,
                           .clock_name = time.count > 1 ? time.items[1] : NULL};
    if (wants_wide(node, &keys, &names[ROLE_TARGET])) TFT_TRY(make_wide(&m, names, out_schema));
    TFT_TRY(fill_variables(&m, names, out_schema));
    if (is_wide(out_schema)) out_schema->variables[out_schema->starts[ROLE_COUNT] - 1].categorical = true;
    return NULL;
}

/* The column, or some column of the pattern, must be among `names`. */
static tft_error *check_named(const tft_table *table, const char *attr, const char *given, const tft_list *names)
{
    int wanted = -1;
    bool is_pattern = tft_table_is_pattern(table, given);
    if (!is_pattern) TFT_TRY(tft_table_find_column(table, given, &wanted));
    for (int i = 0; i < names->count; i++) {
        int index = -1;
        tft_error *absent = tft_table_find_column(table, names->items[i], &index);
        bool found = !absent && (is_pattern ? tft_table_column_fits(table, index, given) : index == wanted);
        tft_error_destroy(absent);
        if (found) return NULL;
    }
    return tft_bad_input("%s names \"%s\", but the model decides the roles, and gave it another or none", attr, given);
}

static bool list_role(tft_arena *arena, const schema *columns, const char *attr, tft_list *names)
{
    bool whole = true;
    if (strcmp(attr, "time") == 0) {
        whole = tft_list_push(arena, names, columns->time_name);
        return whole && (!columns->clock_name || tft_list_push(arena, names, columns->clock_name));
    }
    for (int i = 0; strcmp(attr, "series") == 0 && i < columns->key_count; i++)
        whole = whole && tft_list_push(arena, names, columns->key_names[i]);
    int which = name_index(role_names, ROLE_COUNT, attr);
    for (int i = 0; which == ROLE_TARGET && i < columns->wide_names.texts.count; i++)
        whole = whole && tft_list_push(arena, names, tft_dictionary_text(&columns->wide_names, i));
    for (int i = 0; i < columns->starts[ROLE_COUNT]; i++) {
        bool in_role = which >= 0 && i >= columns->starts[which] && i < columns->starts[which + 1];
        if (in_role || (strcmp(attr, "categorical") == 0 && columns->variables[i].categorical))
            whole = whole && tft_list_push(arena, names, columns->variables[i].name);
    }
    return whole;
}

tft_error *check_roles(tft_arena *arena, const tft_node *node, const tft_table *table, const schema *columns)
{
    static const char *const attrs[] = {"time", "series", "target", "observed", "known", "static", "categorical"};
    for (int i = 0; i < TFT_COUNT(attrs); i++) {
        int count = 0;
        const char *const *given = tft_node_strings(node, attrs[i], &count);
        tft_list names = {0};
        if (!list_role(arena, columns, attrs[i], &names)) return tft_error_no_memory();
        for (int j = 0; j < count; j++) TFT_TRY(check_named(table, attrs[i], given[j], &names));
    }
    if (!tft_node_has(node, "wide") || tft_node_int(node, "wide") == is_wide(columns)) return NULL;
    return tft_bad_input("the model decides the roles, and its table is %s", is_wide(columns) ? "wide" : "not wide");
}
