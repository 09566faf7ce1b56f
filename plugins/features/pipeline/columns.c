#include "columns.h"

#include <ctype.h>
#include <string.h>
#include <tftrun/contracts/table_format.h>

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

static tft_error *pass_over_excluded(column_choice *choice, const tft_node *node)
{
    int count = choice->count;
    TFT_TRY(column_choice_take(choice, names_of(node, "exclude")));
    choice->count = count;
    return NULL;
}

/* A CSV file holds every column as text, so only another table shows which are no numbers. */
static bool declares_types(const tft_table *table)
{
    bool found = false;
    for (int i = 0; i < table->column_count; i++) found |= table->column_types[i] != TFT_COLUMN_TEXT;
    return found;
}

static void notice_no_numbers(tft_run *run, const tft_table *table, int index)
{
    tft_run_notice(run, "%s: the column \"%s\" holds no numbers, and is left out", table->name,
                   table->column_names[index]);
}

/* In a Parquet file, pandas stores an index with no name as __index_level_0__. */
static bool has_no_name(const tft_table *table, int index)
{
    static const char pandas_index[] = "__index_level_";
    const char *name = table->column_names[index];
    return !*name || strncmp(name, pandas_index, strlen(pandas_index)) == 0;
}

/* Beside columns that have names, one that has none numbers the rows, or comes of a separator that ends each line. */
static void take_the_rest(column_choice *choice, tft_run *run)
{
    const tft_table *table = choice->table;
    bool has_names = false;
    for (int i = 0; i < table->column_count; i++) has_names |= !has_no_name(table, i);
    bool skips_text = declares_types(table);
    for (int i = 0; i < table->column_count; i++) {
        if (choice->is_taken[i]) continue;
        choice->is_taken[i] = true;
        if (has_names && has_no_name(table, i)) {
            tft_run_notice(run, "%s: the column #%d has no name, and is left out unless columns names it", table->name,
                           i + 1);
        } else if (skips_text && table->column_types[i] == TFT_COLUMN_TEXT) {
            notice_no_numbers(run, table, i);
        } else {
            choice->indices[choice->count++] = i;
        }
    }
}

/* Whole numbers are held as times too, and only their kind tells them apart. */
static tft_error *find_true_times(tft_arena *arena, const tft_table *table, bool *out_is_time)
{
    tft_time_kind *kinds = tft_arena_array(arena, table->column_count, sizeof *kinds);
    if (!kinds) return tft_error_no_memory();
    TFT_TRY(tft_table_find_time_kinds(table, table->column_count, kinds));
    for (int i = 0; i < table->column_count; i++) out_is_time[i] = kinds[i] && kinds[i] != TFT_TIME_INTEGER;
    return NULL;
}

tft_error *column_choice_take_numberless(column_choice *choice, tft_arena *arena, const tft_node *node, tft_run *run)
{
    const tft_table *table = choice->table;
    const tft_table_services *services =
        tft_registry_contract(tft_runtime_registry(tft_run_runtime(run)), TFT_CONTRACT_TABLE_SERVICES, 0);
    bool *is_numberless = tft_arena_array(arena, table->column_count, sizeof *is_numberless);
    if (!is_numberless) return tft_error_no_memory();
    TFT_TRY(pass_over_excluded(choice, node));
    if (declares_types(table)) {
        TFT_TRY(find_true_times(arena, table, is_numberless));
    } else if (services) {
        TFT_TRY(services->find_numberless(table, choice->is_taken, is_numberless));
    }
    for (int i = 0; i < table->column_count; i++) {
        if (choice->is_taken[i] || !is_numberless[i]) continue;
        notice_no_numbers(run, table, i);
        choice->is_taken[i] = true;
        choice->indices[choice->count++] = i;
    }
    return NULL;
}

/* A pattern may pass over the ids and times in silence, but a name asks for that very column. */
static tft_error *notice_reserved(const column_choice *choice, name_list wanted, tft_run *run)
{
    const tft_table *table = choice->table;
    for (int i = 0; i < wanted.count; i++) {
        if (tft_table_is_pattern(table, wanted.names[i])) continue;
        int index = 0;
        TFT_TRY(tft_error_context(tft_table_find_column(table, wanted.names[i], &index), "%s", wanted.setting));
        if (!choice->is_taken[index]) continue;
        tft_run_notice(run, "%s: the column \"%s\" holds ids or times, so it gets no features although %s names it",
                       table->name, wanted.names[i], wanted.setting);
    }
    return NULL;
}

tft_error *column_choice_take_sensors(column_choice *choice, const tft_node *node, tft_run *run)
{
    TFT_TRY(notice_reserved(choice, names_of(node, "columns"), run));
    TFT_TRY(pass_over_excluded(choice, node));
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
