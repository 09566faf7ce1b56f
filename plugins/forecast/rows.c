/* Collects the rows of the data and of the future table, and sorts them. */
#include <stdlib.h>

#include "series.h"

/* A scan asks for the time, the keys, and then `count` variables from `first` on. */
typedef struct collector {
    table_rows *rows;
    series_set *set;
    tft_run *run;
    int table;
    int first, count;
    table_row *row;
    tft_text key;
} collector;

tft_error *error_in_row(const table_rows *rows, const table_row *row, tft_error *error)
{
    return tft_error_context(error, "%s:%lld", rows->tables[row->table]->name, (long long)row->line);
}

static tft_error *read_key(collector *c, const tft_column *columns, int64_t index)
{
    const schema *roles = &c->set->columns;
    c->key.size = 0;
    tft_text_append(&c->key, "", 0);
    for (int i = 0; i < roles->key_count; i++) {
        const char *cell = ((const char *const *)columns[i].cells)[index];
        if (!cell || strchr(cell, KEY_SEPARATOR))
            return tft_bad_input("the series column \"%s\" is empty or holds a control character", roles->key_names[i]);
        if (i) tft_text_append(&c->key, &(char){KEY_SEPARATOR}, 1);
        tft_text_append(&c->key, cell, strlen(cell));
    }
    c->row->series = c->key.failed ? -1 : dictionary_add(&c->set->arena, &c->rows->keys, c->key.data);
    return c->row->series < 0 ? tft_error_no_memory() : NULL;
}

static tft_error *read_row(collector *c, const tft_batch *batch, int64_t index)
{
    schema *roles = &c->set->columns;
    c->row->time = ((const int64_t *)batch->columns[0].cells)[index];
    if (c->row->time == TFT_TIME_MISSING) return tft_bad_input("the time column \"%s\" is empty", roles->time_name);
    TFT_TRY(read_key(c, batch->columns + 1, index));
    for (int i = 0; i < c->count; i++) {
        const void *cells = batch->columns[1 + roles->key_count + i].cells;
        variable *input = &roles->variables[c->first + i];
        double *value = &c->row->values[c->first + i];
        if (!input->categorical) {
            *value = ((const double *)cells)[index];
            continue;
        }
        const char *level = ((const char *const *)cells)[index];
        *value = level ? dictionary_add(&c->set->arena, &input->levels, level) : (double)NAN;
        if (*value < 0) return tft_error_no_memory();
    }
    tft_text_append(&c->rows->storage, c->row, c->rows->row_bytes);
    c->rows->count++;
    return c->rows->storage.failed ? tft_error_no_memory() : NULL;
}

static tft_error *read_batch(void *self, const tft_batch *batch)
{
    collector *c = self;
    for (int64_t i = 0; i < batch->row_count; i++) {
        c->row->line = batch->lines ? batch->lines[i] : c->row->line + 1;
        tft_error *error = read_row(c, batch, i);
        if (error) return error_in_row(c->rows, c->row, error);
    }
    return tft_runtime_poll(tft_run_runtime(c->run));
}

static tft_error *merge_time_kind(time_step *step, tft_time_kind kind, const tft_table *table)
{
    bool both_plain = kind != TFT_TIME_INTEGER && kind != TFT_TIME_UTC && step->kind != TFT_TIME_INTEGER &&
                      step->kind != TFT_TIME_UTC;
    if (kind && step->kind && kind != step->kind && !both_plain) {
        return tft_bad_input("%s: the times are of another kind than those they follow: integers, local times and "
                             "zoned times cannot be mixed",
                             table->name);
    }
    if (kind > step->kind) step->kind = kind;
    return NULL;
}

static tft_error *suggest_categorical(tft_error *error)
{
    const char *ending = error ? strrchr(tft_error_message(error), '"') : NULL;
    if (!ending || strcmp(ending, "\" is not a number") != 0) return error;
    tft_error *longer =
        tft_bad_input("%s; an input that is a category belongs in categorical, and a marker in missing_values",
                      tft_error_message(error));
    tft_error_destroy(error);
    return longer;
}

static tft_error *scan_table(collector *c)
{
    const tft_table *table = c->rows->tables[c->table];
    schema *roles = &c->set->columns;
    int count = 1 + roles->key_count + c->count;
    tft_column *columns = tft_arena_array(&c->set->arena, count, sizeof *columns);
    c->row = tft_arena_array(&c->set->arena, 1, c->rows->row_bytes);
    if (!columns || !c->row) return tft_error_no_memory();
    c->row->table = c->table;
    for (int i = 0; i < roles->starts[ROLE_COUNT]; i++) c->row->values[i] = NAN;
    for (int i = 0; i < count; i++) {
        const variable *input = i > roles->key_count ? &roles->variables[c->first + i - 1 - roles->key_count] : NULL;
        columns[i].type = i == 0 ? TFT_COLUMN_TIME : input && !input->categorical ? TFT_COLUMN_NUMBER : TFT_COLUMN_TEXT;
        TFT_TRY(find_column(table,
                            input ? input->name
                            : i   ? roles->key_names[i - 1]
                                  : roles->time_name,
                            &columns[i].index));
    }
    TFT_TRY(suggest_categorical(table->scan(table, columns, count, read_batch, c)));
    return merge_time_kind(&roles->step, columns[0].time_kind, table);
}

static int by_series_and_time(const void *left, const void *right)
{
    const table_row *a = left;
    const table_row *b = right;
    if (a->series != b->series) return a->series < b->series ? -1 : 1;
    if (a->time != b->time) return a->time < b->time ? -1 : 1;
    if (a->table != b->table) return a->table - b->table;
    return (a->line > b->line) - (a->line < b->line);
}

/* Series and levels are numbered in sorted order, so that the order of the rows changes nothing. */
static tft_error *sort_rows(table_rows *rows, series_set *set)
{
    const int *numbers = dictionary_sort(&set->arena, &rows->keys);
    if (!numbers) return tft_error_no_memory();
    for (int64_t i = 0; i < rows->count; i++) row_at(rows, i)->series = numbers[row_at(rows, i)->series];
    for (int column = 0; column < set->columns.starts[ROLE_COUNT]; column++) {
        if (!set->columns.variables[column].categorical) continue;
        numbers = dictionary_sort(&set->arena, &set->columns.variables[column].levels);
        if (!numbers) return tft_error_no_memory();
        for (int64_t i = 0; i < rows->count; i++) {
            double *value = &row_at(rows, i)->values[column];
            if (!isnan(*value)) *value = numbers[(int)*value];
        }
    }
    qsort(rows->storage.data, (size_t)rows->count, rows->row_bytes, by_series_and_time);
    return NULL;
}

/* A row of the future table adds to the data's row of that time: where it has no value, or no target yet. */
static void merge_future(table_rows *rows, const schema *roles)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < rows->count; i++) {
        const table_row *row = row_at(rows, i);
        table_row *last = kept ? row_at(rows, kept - 1) : NULL;
        if (!last || last->series != row->series || last->time != row->time || last->table == row->table) {
            memmove(row_at(rows, kept++), row, rows->row_bytes);
            continue;
        }
        for (int column = roles->starts[ROLE_KNOWN]; column < roles->starts[ROLE_STATIC]; column++) {
            if (!isnan(row->values[column]) && (isnan(last->values[column]) || isnan(last->values[0])))
                last->values[column] = row->values[column];
        }
    }
    rows->count = kept;
}

tft_error *rows_read(table_rows *rows, series_set *set, tft_run *run)
{
    const schema *roles = &set->columns;
    rows->row_bytes = sizeof(table_row) + (size_t)roles->starts[ROLE_COUNT] * sizeof(double);
    for (int table = 0; table < TFT_COUNT(rows->tables) && rows->tables[table]; table++) {
        collector c = {rows,
                       set,
                       run,
                       table,
                       table ? roles->starts[ROLE_KNOWN] : 0,
                       table ? role_size(roles, ROLE_KNOWN) : roles->starts[ROLE_COUNT]};
        tft_error *error = scan_table(&c);
        tft_text_clear(&c.key);
        TFT_TRY(error);
        if (!rows->count) return tft_bad_input("%s: the table has no rows", set->name);
    }
    TFT_TRY(sort_rows(rows, set));
    if (rows->tables[1]) merge_future(rows, roles);
    return NULL;
}
