#include "columns.h"

#include <ctype.h>

name_list names_of(const tft_node *node, const char *attr)
{
    name_list list = {attr};
    list.names = tft_node_strings(node, attr, &list.count);
    return list;
}

tft_error *column_choice_init(column_choice *choice, tft_arena *arena, const tft_table *table, const int32_t *reserved,
                              int reserved_count)
{
    *choice = (column_choice){
        .table = table,
        .is_taken = tft_arena_array(arena, tft_table_width(table), sizeof *choice->is_taken),
        .indices = tft_arena_array(arena, tft_table_width(table), sizeof *choice->indices),
    };
    if (!choice->is_taken || !choice->indices) return tft_error_no_memory();
    for (int i = 0; i < reserved_count; i++) choice->is_taken[reserved[i]] = true;
    return NULL;
}

tft_error *column_choice_take(column_choice *choice, name_list wanted)
{
    tft_error *error = tft_table_take_columns(choice->table, wanted.names, wanted.count, choice->is_taken,
                                              choice->indices, &choice->count);
    return tft_error_context(error, "%s", wanted.setting);
}

/* A CSV file holds every column as text, so only another table shows which are no numbers. */
static bool declares_types(const tft_table *table)
{
    bool found = false;
    for (int i = 0; i < table->column_count; i++) found |= table->column_types[i] != TFT_COLUMN_TEXT;
    return found;
}

static void take_the_rest(column_choice *choice, tft_run *run)
{
    const tft_table *table = choice->table;
    if (tft_table_has_row_names(table) && !choice->is_taken[0]) {
        tft_run_notice(run, "%s: the first column alone has no name, so it is taken to name the rows, and is left out",
                       table->name);
        choice->is_taken[0] = true;
    }
    bool skips_text = declares_types(table);
    for (int i = 0; i < table->column_count; i++) {
        if (choice->is_taken[i]) continue;
        choice->is_taken[i] = true;
        if (skips_text && table->column_types[i] == TFT_COLUMN_TEXT) {
            tft_run_notice(run, "%s: the column \"%s\" holds text, and is left out", table->name,
                           table->column_names[i]);
        } else {
            choice->indices[choice->count++] = i;
        }
    }
}

tft_error *column_choice_take_sensors(column_choice *choice, const tft_node *node, tft_run *run)
{
    int count = choice->count;
    TFT_TRY(column_choice_take(choice, names_of(node, "exclude")));
    choice->count = count;
    if (tft_node_has(node, "columns")) return column_choice_take(choice, names_of(node, "columns"));
    take_the_rest(choice, run);
    return NULL;
}

void make_plain(char *name)
{
    for (; *name; name++) {
        if ((signed char)*name > 0 && !isalnum((unsigned char)*name)) *name = '_';
    }
}

static char *label_of(tft_arena *arena, const tft_table *table, int index, bool plain)
{
    const char *name = table->column_names[index];
    char *label = *name ? tft_arena_format(arena, "%s", name) : tft_arena_format(arena, "column_%d", index + 1);
    if (label && plain) make_plain(label);
    return label;
}

const char **label_columns(tft_arena *arena, const tft_table *table, const int32_t *indices, int count, bool plain)
{
    const char **labels = tft_arena_array(arena, count, sizeof *labels);
    tft_dictionary taken = {0};
    for (int i = 0; labels && i < count; i++) {
        const char *label = label_of(arena, table, indices[i], plain);
        while (label && tft_dictionary_find(&taken, label) >= 0)
            label = tft_arena_format(arena, "%s_%d", label, indices[i] + 1);
        if (!label || tft_dictionary_add(arena, &taken, label) < 0) return NULL;
        labels[i] = label;
    }
    return labels;
}
