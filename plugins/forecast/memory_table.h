/* A table whose columns the caller fills. It lives as long as the node. */
#ifndef MEMORY_TABLE_H
#define MEMORY_TABLE_H

#include <tftrun/contracts/table.h>
#include <tftrun/op.h>

typedef struct memory_table {
    tft_table public;
    int64_t row_count;
    tft_time_kind time_kind;
    const char **names;
    tft_column_type *types;
    void **cells;
} memory_table;

tft_error *memory_table_create(tft_node *node, const char *name, int most_columns, int64_t row_count,
                               memory_table **out_table);
/* Returns the cells, or NULL when out of memory or when `name` is NULL. */
void *memory_table_add(tft_node *node, memory_table *table, const char *name, tft_column_type type);

#endif
