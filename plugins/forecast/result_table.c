/* The tables that results are written as. */
#include <stdarg.h>

#include "results.h"

enum { MOST_NAME_BYTES = 64 };

static void add_named(result_table *table, const char *name, tft_column_type type)
{
    table->failed |= !tft_memory_table_add(table->node, table->table, name, type);
}

tft_error *result_table_create(tft_node *node, const series_set *set, int other_columns, int64_t most_rows,
                               result_table *out)
{
    int key_count = set ? set->columns.key_count : 0;
    *out = (result_table){node, set};
    TFT_TRY(tft_memory_table_create(node, tft_node_name(node), key_count + other_columns, most_rows, &out->table));
    if (set) out->table->time_kind = set->columns.step.kind;
    if (set) out->table->public.zone = set->columns.step.zone_name;
    for (int i = 0; i < key_count; i++) add_named(out, set->columns.key_names[i], TFT_COLUMN_TEXT);
    return NULL;
}

static bool is_users_name(const schema *columns, const char *name)
{
    bool taken = strcmp(time_header(columns), name) == 0;
    for (int i = 0; i < columns->key_count; i++) taken |= strcmp(columns->key_names[i], name) == 0;
    return taken;
}

void add_column(result_table *table, tft_column_type type, const char *format, ...)
{
    int most_underscores = table->set ? table->set->columns.key_count + 1 : 0;
    char *name = tft_node_alloc(table->node, MOST_NAME_BYTES + most_underscores, 1);
    va_list args;
    va_start(args, format);
    if (name) vsnprintf(name, MOST_NAME_BYTES, format, args);
    va_end(args);
    while (name && table->set && is_users_name(&table->set->columns, name)) name[strlen(name)] = '_';
    add_named(table, name, type);
}

void add_time_column(result_table *table)
{
    add_named(table, time_header(&table->set->columns), TFT_COLUMN_TIME);
}

/* Cells of every type have eight bytes. */
static void put_cell(result_table *table, const void *cell)
{
    int width = table->table->public.column_count;
    if (table->failed) return;
    memcpy((double *)table->table->cells[table->next % width] + table->next / width, cell, sizeof(double));
    table->next++;
}

void put_text(result_table *table, const char *text)
{
    put_cell(table, (const void *)&text);
}

void put_number(result_table *table, double value)
{
    put_cell(table, &value);
}

void put_time(result_table *table, const series *one, int64_t row)
{
    int64_t time = series_time(table->set, one, row);
    put_cell(table, &time);
}

void put_key(result_table *table, const series *one)
{
    if (table->split_key != one->key) {
        size_t length = strlen(one->key);
        char *parts = tft_node_alloc(table->node, (int64_t)length + 1, 1);
        table->failed |= !parts;
        for (size_t i = 0; parts && i < length; i++) {
            if (one->key[i] != KEY_SEPARATOR) parts[i] = one->key[i];
        }
        table->split_key = one->key;
        table->key_parts = parts;
    }
    const char *part = table->key_parts;
    for (int i = 0; part && i < table->set->columns.key_count; i++, part += strlen(part) + 1) put_text(table, part);
}

tft_error *result_table_finish(result_table *table, const char *port)
{
    if (table->failed) return tft_error_no_memory();
    table->table->row_count = table->next / table->table->public.column_count;
    return tft_node_set_object(table->node, port, table->table, NULL);
}

static void put_forecast(result_table *table, const forecasts *made, const origin_span *span, int64_t index, int target)
{
    const series *one = &made->set->series[span->series];
    int64_t origin = span->first + index * made->origins.stride;
    for (int64_t step = 0; step < forecast_steps(made, one, origin); step++) {
        const double *values = forecast_at(made, span->before + index, step, target);
        put_key(table, one);
        put_text(table, target_name(made->set, one, target));
        put_time(table, one, origin - 1);
        put_time(table, one, origin + step);
        for (int q = 0; q < made->quantile_count; q++) put_number(table, values[q]);
        if (made->is_backtest) put_number(table, series_value(made->set, one, origin + step, target));
    }
}

tft_error *publish_forecasts(tft_node *node, forecasts *made)
{
    const origin_list *origins = &made->origins;
    int targets = target_count(made->set);
    result_table table;
    TFT_TRY(result_table_create(node, made->set, 4 + made->quantile_count, origins->count * made->fit.horizon * targets,
                                &table));
    add_column(&table, TFT_COLUMN_TEXT, "variable");
    add_column(&table, TFT_COLUMN_TIME, "origin");
    add_time_column(&table);
    for (int q = 0; q < made->quantile_count; q++)
        add_column(&table, made->needs_double ? TFT_COLUMN_NUMBER : TFT_COLUMN_FLOAT, "q%.9g", made->quantiles[q]);
    if (made->is_backtest) add_column(&table, TFT_COLUMN_NUMBER, "actual");
    for (const origin_span *span = origins->spans; span < origins->spans + origins->span_count; span++) {
        for (int target = 0; target < targets; target++) {
            for (int64_t i = 0; i < span->count; i++) put_forecast(&table, made, span, i, target);
        }
    }
    TFT_TRY(result_table_finish(&table, "table"));
    return tft_node_set_object(node, "forecasts", made, NULL);
}
