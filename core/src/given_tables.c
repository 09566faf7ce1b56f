/* Tables whose cells lie in the host program's memory. */
#include <stdlib.h>
#include <tftrun/embed.h>

#include "setting.h"

typedef struct given_table {
    tft_table public;
    tft_given_column *columns;
    int64_t row_count;
} given_table;

/* A run has one of these, from its first given table on. */
typedef struct gifts {
    tft_arena arena;
    tft_list tables;
} gifts;

static void destroy_gifts(void *object)
{
    gifts *all = object;
    tft_arena_clear(&all->arena);
    free(all);
}

static const tft_table *find_table(const gifts *all, const char *name)
{
    for (int i = 0; all && i < all->tables.count; i++) {
        const tft_table *table = all->tables.items[i];
        if (same(table->name + strlen(TFT_GIVEN_PREFIX), name)) return table;
    }
    return NULL;
}

static tft_error *scan(const tft_table *public, tft_column *columns, int column_count, tft_batch_reader *read,
                       void *reader)
{
    const given_table *table = (const given_table *)public;
    for (int i = 0; i < column_count; i++) {
        const tft_given_column *given = &table->columns[columns[i].index];
        if (columns[i].type != given->type)
            return tft_bad_input("%s: the column \"%s\" is held as another type", public->name, given->name);
        columns[i].cells = given->cells;
        columns[i].time_kind = given->time_kind;
    }
    tft_batch batch = {sizeof batch, table->row_count, columns};
    return table->row_count ? read(reader, &batch) : NULL;
}

static tft_error *check_column(const tft_given_column *column, int index, int64_t row_count)
{
    if (!column->name) return tft_bad_input("column %d has no name", index + 1);
    if (!column->cells && row_count) return tft_bad_input("the column \"%s\" has no cells", column->name);
    if (column->type == TFT_COLUMN_TEXT || column->type == TFT_COLUMN_NUMBER) return NULL;
    if (column->type != TFT_COLUMN_TIME)
        return tft_bad_input("the column \"%s\" must hold text, numbers or times", column->name);
    if (column->time_kind >= TFT_TIME_INTEGER && column->time_kind <= TFT_TIME_UTC) return NULL;
    return tft_bad_input("the column \"%s\" holds times, so it needs a time_kind", column->name);
}

static tft_error *add_table(gifts *all, const char *name, const tft_given_column *columns, int column_count,
                            int64_t row_count)
{
    if (find_table(all, name)) return tft_bad_input("it has been given already");
    if (column_count < 1 || row_count < 0)
        return tft_bad_input("it cannot have %d columns and %lld rows", column_count, (long long)row_count);
    tft_arena *arena = &all->arena;
    const char *path = tft_arena_format(arena, TFT_GIVEN_PREFIX "%s", name);
    const char **names = tft_arena_array(arena, column_count, sizeof *names);
    tft_column_type *types = tft_arena_array(arena, column_count, sizeof *types);
    given_table table = {{sizeof table.public, path, column_count, names, types, scan},
                         tft_arena_copy(arena, columns, column_count, sizeof *columns),
                         row_count};
    if (!path || !names || !types || !table.columns) return tft_error_no_memory();
    for (int i = 0; i < column_count; i++) {
        TFT_TRY(check_column(&columns[i], i, row_count));
        names[i] = tft_arena_format(arena, "%s", columns[i].name);
        if (!names[i]) return tft_error_no_memory();
        table.columns[i].name = names[i];
        types[i] = columns[i].type;
    }
    bool kept = tft_list_push(arena, &all->tables, tft_arena_copy(arena, &table, 1, sizeof table));
    return kept ? NULL : tft_error_no_memory();
}

tft_error *tft_run_give_table(tft_run *run, const char *name, const tft_given_column *columns, int column_count,
                              int64_t row_count)
{
    gifts *all = tft_run_find_kept(run, destroy_gifts);
    if (!all) {
        all = calloc(1, sizeof *all);
        TFT_TRY(all ? tft_run_keep(run, all, destroy_gifts) : tft_error_no_memory());
    }
    return tft_error_context(add_table(all, name, columns, column_count, row_count), TFT_GIVEN_PREFIX "%s", name);
}

tft_error *tft_run_find_given_table(const tft_run *run, const char *name, const tft_table **out_table)
{
    *out_table = find_table(tft_run_find_kept(run, destroy_gifts), name);
    if (*out_table) return NULL;
    return tft_bad_input(TFT_GIVEN_PREFIX "%s: the program that runs this graph has given no such table", name);
}
