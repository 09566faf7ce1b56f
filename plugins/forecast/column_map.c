/* Finds the columns of a schema in a table. */
#include "ingest.h"

enum { MOST_NAMED = 8 };

typedef struct mapper {
    ingest *in;
    column_map *map;
    int count; /* columns so far */
    bool *used;
} mapper;

/* Such as "a, b and 3 more". */
typedef struct name_list {
    tft_text text;
    int count;
} name_list;

static void list_name(name_list *names, const char *name)
{
    if (names->count++ < MOST_NAMED) tft_text_format(&names->text, "%s%s", names->text.size ? ", " : "", name);
}

static void notice_names(tft_run *run, const char *what, name_list *names)
{
    if (names->count > MOST_NAMED) tft_text_format(&names->text, " and %d more", names->count - MOST_NAMED);
    if (names->text.data) tft_run_notice(run, "%s: %s", what, names->text.data);
    tft_text_clear(&names->text);
}

static void add_index(mapper *m, int index, tft_column_type type)
{
    m->map->columns[m->count++] = (tft_column){index, type};
    m->used[index] = true;
}

static tft_error *add_column(mapper *m, const char *name, tft_column_type type)
{
    int index = 0;
    TFT_TRY(tft_table_find_column(m->map->table, name, &index));
    add_index(m, index, type);
    return NULL;
}

static tft_error *add_variables(mapper *m, int first, int end)
{
    for (int i = first; i < end; i++) {
        const variable *input = &m->in->set->columns.variables[i];
        m->map->variables[m->map->cell_count++] = i;
        TFT_TRY(add_column(m, input->name, input->categorical ? TFT_COLUMN_TEXT : TFT_COLUMN_NUMBER));
    }
    return NULL;
}

static bool fits_a_pattern(const mapper *m, int index)
{
    const tft_dictionary *patterns = &m->in->set->columns.wide_patterns;
    bool fits = false;
    for (int i = 0; i < patterns->texts.count; i++)
        fits |= tft_table_column_fits(m->map->table, index, tft_dictionary_text(patterns, i));
    return fits;
}

/* Leaves in the schema the series that this table has: those that it names, and then any new ones. */
static tft_error *add_wide_columns(mapper *m)
{
    series_set *set = m->in->set;
    const tft_table *table = m->map->table;
    tft_dictionary present = {0};
    name_list absent = {0};
    bool whole = true;
    for (int i = 0; i < set->columns.wide_names.texts.count; i++) {
        const char *name = tft_dictionary_text(&set->columns.wide_names, i);
        tft_error *error = add_column(m, name, TFT_COLUMN_NUMBER);
        if (error) list_name(&absent, name);
        whole = whole && (error || tft_dictionary_add(&set->arena, &present, name) >= 0);
        tft_error_destroy(error);
    }
    for (int i = 0; whole && i < table->column_count; i++) {
        if (m->used[i] || !fits_a_pattern(m, i)) continue;
        const char *name = tft_table_lasting_name(&set->arena, table, i);
        if (name && tft_dictionary_find(&present, name) >= 0) continue;
        whole = name && tft_dictionary_add(&set->arena, &present, name) >= 0;
        add_index(m, i, TFT_COLUMN_NUMBER);
    }
    notice_names(m->in->run, "the table lacks these series of the model", &absent);
    if (!whole) return tft_error_no_memory();
    if (!present.texts.count) return tft_bad_input("%s: no column is one of the model's series", set->name);
    set->columns.wide_names = present;
    m->map->wide_count = present.texts.count;
    m->map->cell_count += present.texts.count;
    return NULL;
}

static tft_error *add_data_cells(mapper *m)
{
    const schema *columns = &m->in->set->columns;
    int wide = is_wide(columns);
    TFT_TRY(add_variables(m, wide, columns->starts[ROLE_COUNT] - wide));
    if (tft_node_has(m->in->node, "sample_weight")) {
        m->map->variables[m->map->cell_count++] = WEIGHT_CELL;
        TFT_TRY(add_column(m, tft_node_string(m->in->node, "sample_weight"), TFT_COLUMN_NUMBER));
    }
    if (wide) TFT_TRY(add_wide_columns(m));
    /* A model is often given more columns than it knows. */
    if (m->in->set->is_for_model && !wide) return NULL;
    name_list unused = {0};
    for (int i = 0; i < m->map->table->column_count; i++) {
        if (!m->used[i] && *m->map->table->column_names[i]) list_name(&unused, m->map->table->column_names[i]);
    }
    notice_names(m->in->run, "these columns have no role and are not used", &unused);
    return NULL;
}

static tft_error *map_table(ingest *in, int table)
{
    const schema *columns = &in->set->columns;
    column_map *map = &in->maps[table];
    int width = tft_table_width(map->table);
    int most = 2 + columns->key_count + columns->starts[ROLE_COUNT] + columns->wide_names.texts.count + width;
    mapper m = {in, map, 0, tft_arena_array(&in->arena, width, sizeof(bool))};
    map->columns = tft_arena_array(&in->arena, most, sizeof *map->columns);
    map->variables = tft_arena_array(&in->arena, most, sizeof *map->variables);
    if (!m.used || !map->columns || !map->variables) return tft_error_no_memory();
    map->clock = -1;
    if (columns->clock_name) {
        TFT_TRY(tft_table_find_column(map->table, columns->clock_name, &map->clock));
        m.used[map->clock] = true;
    }
    TFT_TRY(add_column(&m, columns->time_name, TFT_COLUMN_TIME));
    for (int i = 0; i < columns->key_count; i++) TFT_TRY(add_column(&m, columns->key_names[i], TFT_COLUMN_TEXT));
    if (table == DATA_TABLE) return add_data_cells(&m);
    return add_variables(&m, columns->starts[ROLE_KNOWN], columns->starts[ROLE_STATIC]);
}

tft_error *map_columns(ingest *in)
{
    for (int table = 0; table < TABLE_COUNT && in->maps[table].table; table++) TFT_TRY(map_table(in, table));
    return NULL;
}
