/* A table whose columns the caller fills. It lives as long as its node. All of it is compiled into the plugin, which
 * alone knows its size. */
#ifndef TFTRUN_MEMORY_TABLE_H
#define TFTRUN_MEMORY_TABLE_H

#include <tftrun/contracts/table.h>
#include <tftrun/op.h>

typedef struct tft_memory_table {
    tft_table public;
    int64_t row_count;
    tft_time_kind time_kind;
    const char **names;
    tft_column_type *types;
    void **cells;
} tft_memory_table;

static inline tft_error *tft_memory_table_scan(const tft_table *public, tft_column *columns, int column_count,
                                               tft_batch_reader *read, void *reader)
{
    const tft_memory_table *table = (const tft_memory_table *)public;
    for (int i = 0; i < column_count; i++) {
        tft_column_type held = table->types[columns[i].index];
        if (held != columns[i].type && !(held == TFT_COLUMN_FLOAT && columns[i].type == TFT_COLUMN_NUMBER)) {
            return tft_bad_input("%s: the column \"%s\" is of another type than its role needs", public->name,
                                 table->names[columns[i].index]);
        }
        columns[i].cells = table->cells[columns[i].index];
        columns[i].time_kind = table->time_kind;
    }
    tft_batch batch = {sizeof batch, table->row_count, columns};
    return read(reader, &batch);
}

static inline tft_error *tft_memory_table_create(tft_node *node, const char *name, int most_columns, int64_t row_count,
                                                 tft_memory_table **out_table)
{
    tft_memory_table *table = tft_node_alloc(node, 1, sizeof *table);
    if (!table) return tft_error_no_memory();
    table->row_count = row_count;
    table->names = tft_node_alloc(node, most_columns, sizeof(const char *));
    table->types = tft_node_alloc(node, most_columns, sizeof *table->types);
    table->cells = tft_node_alloc(node, most_columns, sizeof(void *));
    table->public = (tft_table){sizeof table->public, name, 0, table->names, table->types, tft_memory_table_scan};
    *out_table = table;
    return table->names && table->types && table->cells ? NULL : tft_error_no_memory();
}

/* Returns the cells, or NULL when out of memory or when `name` is NULL. */
static inline void *tft_memory_table_add(tft_node *node, tft_memory_table *table, const char *name,
                                         tft_column_type type)
{
    int index = table->public.column_count++;
    table->names[index] = name;
    table->types[index] = type;
    table->cells[index] = name ? tft_node_alloc(node, table->row_count, sizeof(double)) : NULL;
    return table->cells[index];
}

#endif
