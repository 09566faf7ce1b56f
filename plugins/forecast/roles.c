/* Matches the names that the user gave to the table's columns. */
#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

#include "series.h"

const char *const role_names[ROLE_COUNT] = {"target", "observed", "known", "static"};

series_label label_of(const char *key)
{
    series_label label = {"the series"};
    if (*key) snprintf(label.text, sizeof label.text, "series \"%.140s\"", key);
    for (char *next = strchr(label.text, KEY_SEPARATOR); next; next = strchr(next, KEY_SEPARATOR)) *next = ',';
    return label;
}

series_label tally_label(series_tally tally)
{
    series_label label = label_of(tally.first->key);
    size_t used = strlen(label.text);
    if (tally.count > 1) snprintf(label.text + used, sizeof label.text - used, " and %d more", tally.count - 1);
    return label;
}

static int count_matches(const tft_table *table, const char *name, int (*compare)(const char *, const char *),
                         int *out_index)
{
    int count = 0;
    for (int i = table->column_count - 1; i >= 0; i--) {
        if (compare(table->column_names[i], name) != 0) continue;
        *out_index = i;
        count++;
    }
    return count;
}

/* By its exact name, else in any case, else by a position such as #2. */
tft_error *find_column(const tft_table *table, const char *name, int *out_index)
{
    int count = count_matches(table, name, strcmp, out_index);
    if (!count) count = count_matches(table, name, strcasecmp, out_index);
    if (count == 1) return NULL;
    if (count)
        return tft_bad_input("%s: %d columns are called \"%s\"; name one by position, such as #%d", table->name, count,
                             name, *out_index + 1);
    char *end = NULL;
    long position = *name == '#' ? strtol(name + 1, &end, 10) : 0;
    *out_index = (int)position - 1;
    if (position >= 1 && position <= table->column_count && !*end) return NULL;
    tft_hint hint = {.wrong = name};
    for (int i = 0; i < table->column_count; i++) tft_hint_offer(&hint, table->column_names[i]);
    return tft_error_context(tft_hint_error(&hint, "column"), "%s:%lld", table->name,
                             (long long)tft_max(table->header_line, 1));
}

/* The name under which find_column finds a column again: its position, if its own is empty or repeated. */
static const char *lasting_name(tft_arena *arena, const tft_table *table, int index)
{
    int first = 0;
    const char *name = table->column_names[index];
    bool unique = *name && count_matches(table, name, strcmp, &first) == 1;
    return unique ? name : tft_arena_format(arena, "#%d", index + 1);
}

typedef struct matcher {
    tft_arena *arena;
    const tft_node *node;
    const tft_table *table;
    const char **parts; /* for each column, the attribute that named it, or NULL */
} matcher;

static bool is_pattern(const matcher *m, const char *name)
{
    int index = 0;
    return strpbrk(name, "*?") && !count_matches(m->table, name, strcasecmp, &index);
}

static tft_error *add_name(const matcher *m, int index, tft_list *names)
{
    return tft_list_push(m->arena, names, lasting_name(m->arena, m->table, index)) ? NULL : tft_error_no_memory();
}

/* A series column may also be a static input. No other column has two parts. */
static bool may_take(const matcher *m, int index, const char *attr)
{
    return !m->parts[index] || (strcmp(m->parts[index], "series") == 0 && strcmp(attr, "static") == 0);
}

static tft_error *match_name(const matcher *m, const char *attr, const char *name, tft_list *names)
{
    int index = 0;
    TFT_TRY(find_column(m->table, name, &index));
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
        if (m->parts[i] || fnmatch(pattern, m->table->column_names[i], FNM_CASEFOLD) != 0) continue;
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
        if (is_pattern(m, given[i]) == patterns)
            TFT_TRY((patterns ? match_pattern : match_name)(m, attr, given[i], names));
    }
    return NULL;
}

static tft_error *mark_categorical(const matcher *m, schema *columns, const char *name)
{
    int index = 0;
    bool pattern = is_pattern(m, name);
    if (!pattern) TFT_TRY(find_column(m->table, name, &index));
    const char *exact = pattern ? "" : lasting_name(m->arena, m->table, index);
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

tft_error *schema_from_node(tft_arena *arena, const tft_node *node, const tft_table *table, schema *out_schema)
{
    matcher m = {arena, node, table, tft_arena_array(arena, table->column_count, sizeof(const char *))};
    if (!m.parts) return tft_error_no_memory();
    tft_list time = {0};
    tft_list keys = {0};
    tft_list names[ROLE_COUNT] = {0};
    for (int patterns = 0; patterns < 2; patterns++) {
        TFT_TRY(match_attr(&m, "time", patterns, &time));
        TFT_TRY(match_attr(&m, "series", patterns, &keys));
        for (int which = 0; which < ROLE_COUNT; which++)
            TFT_TRY(match_attr(&m, role_names[which], patterns, &names[which]));
    }
    if (time.count != 1) return tft_bad_input("time must name one column");
    if (!names[ROLE_TARGET].count) return tft_bad_input("target must name at least one column");
    *out_schema = (schema){time.items[0], (const char **)keys.items, keys.count};
    return fill_variables(&m, names, out_schema);
}

static bool names_column(const tft_table *table, const char *name, int column)
{
    if (*name == '#' && strtol(name + 1, NULL, 10) == column + 1) return true;
    return strcasecmp(table->column_names[column], name) == 0;
}

void notice_unused_columns(tft_run *run, const tft_table *table, const schema *columns)
{
    enum { MOST_NAMED = 8 };
    tft_text names = {0};
    int unused = 0;
    for (int column = 0; column < table->column_count; column++) {
        bool used = !*table->column_names[column] || names_column(table, columns->time_name, column);
        for (int i = 0; !used && i < columns->key_count; i++) used = names_column(table, columns->key_names[i], column);
        for (int i = 0; !used && i < columns->starts[ROLE_COUNT]; i++)
            used = names_column(table, columns->variables[i].name, column);
        if (!used && unused++ < MOST_NAMED)
            tft_text_format(&names, "%s%s", names.size ? ", " : "", table->column_names[column]);
    }
    if (unused > MOST_NAMED) tft_text_format(&names, " and %d more", unused - MOST_NAMED);
    if (names.data) tft_run_notice(run, "these columns have no role and are not used: %s", names.data);
    tft_text_clear(&names);
}
