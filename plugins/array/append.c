/* The append_columns operator. The table is not copied: a scan of the result scans it, and adds the array's rows. */
#include <stdlib.h>
#include <string.h>

#include "array.h"

typedef struct wider_table {
    tft_table public;
    const tft_table *inner;
    int64_t row_count;
    double *added; /* column by column */
} wider_table;

typedef struct wider_scan {
    const wider_table *table;
    tft_column *columns;
    int column_count;
    tft_batch_reader *read;
    void *reader;
    int64_t rows_done;
} wider_scan;

static tft_error *other_length(const wider_table *table)
{
    return tft_bad_input("%s does not have the %lld rows of the columns that are added to it", table->public.name,
                         (long long)table->row_count);
}

static tft_error *widen_batch(void *self, const tft_batch *batch)
{
    wider_scan *scan = self;
    const wider_table *table = scan->table;
    if (batch->row_count > table->row_count - scan->rows_done) return other_length(table);
    const tft_column *own = batch->columns;
    for (int i = 0; i < scan->column_count; i++) {
        int added = scan->columns[i].index - table->inner->column_count;
        if (added >= 0) {
            scan->columns[i].cells = table->added + added * table->row_count + scan->rows_done;
        } else {
            scan->columns[i] = *own++;
        }
    }
    scan->rows_done += batch->row_count;
    return scan->read(scan->reader, &(tft_batch){sizeof(tft_batch), batch->row_count, scan->columns, batch->lines});
}

static tft_error *scan_wider(const tft_table *public, tft_column *columns, int column_count, tft_batch_reader *read,
                             void *reader)
{
    const wider_table *table = (const wider_table *)public;
    const tft_table *inner = table->inner;
    for (int i = 0; i < column_count; i++) {
        bool is_number = columns[i].type == TFT_COLUMN_NUMBER || columns[i].type == TFT_COLUMN_FLOAT;
        if (columns[i].index < inner->column_count || is_number) continue;
        return tft_bad_input("%s: the column \"%s\" holds numbers", public->name,
                             public->column_names[columns[i].index]);
    }
    tft_column *own = calloc((size_t)column_count + 1, sizeof *own);
    if (!own) return tft_error_no_memory();
    /* With none of its own columns asked for, the first is still read, for its rows. */
    own[0] = (tft_column){0, inner->column_types[0]};
    int own_count = 0;
    for (int i = 0; i < column_count; i++) {
        if (columns[i].index < inner->column_count) own[own_count++] = columns[i];
    }
    wider_scan scan = {table, columns, column_count, read, reader};
    tft_error *error = inner->scan(inner, own, own_count ? own_count : 1, widen_batch, &scan);
    free(own);
    return error || scan.rows_done == table->row_count ? error : other_length(table);
}

static bool is_among(const char *name, const char *const *names, int count)
{
    for (int i = 0; i < count; i++) {
        if (strcasecmp(names[i], name) == 0) return true;
    }
    return false;
}

/* With trailing underscores until it differs from the names before it. NULL when out of memory. */
static const char *unused_name(const tft_node *node, const char *wanted, const char *const *names, int count)
{
    size_t length = strlen(wanted);
    char *name = tft_node_alloc(node, (int64_t)length + count + 1, 1);
    if (name) memcpy(name, wanted, length + 1);
    while (name && is_among(name, names, count)) name[length++] = '_';
    return name;
}

static tft_error *describe_columns(const tft_node *node, const tft_array *array, wider_table *table)
{
    const tft_table *inner = table->inner;
    int count = table->public.column_count;
    const char **names = tft_node_alloc(node, count, sizeof *names);
    tft_column_type *types = tft_node_alloc(node, count, sizeof *types);
    if (!names || !types) return tft_error_no_memory();
    for (int i = 0; i < count; i++) {
        int added = i - inner->column_count;
        names[i] = added < 0 ? inner->column_names[i] : unused_name(node, array->column_names[added], names, i);
        types[i] = added < 0 ? inner->column_types[i] : TFT_COLUMN_NUMBER;
        if (!names[i]) return tft_error_no_memory();
    }
    int number_count = 0;
    const char *const *numbers = tft_node_strings(node, "numbers", &number_count);
    for (int i = 0; i < number_count; i++) {
        int index = 0;
        if (tft_table_is_pattern(inner, numbers[i])) continue;
        TFT_TRY(tft_table_find_column(inner, numbers[i], &index));
        if (index < inner->column_count && types[index] == TFT_COLUMN_TEXT) types[index] = TFT_COLUMN_NUMBER;
    }
    table->public.column_names = names;
    table->public.column_types = types;
    return NULL;
}

static tft_error *run_append(tft_node *node, tft_run *run TFT_UNUSED)
{
    const tft_table *inner = tft_node_object(node, "table");
    const tft_array *array = tft_node_object(node, "array");
    if (array->tensor.dtype != TFT_F64 || array->tensor.rank != 2 || !array->column_names)
        return tft_bad_input("node \"%s\": %s is no f64 matrix with named columns", tft_node_name(node), array->name);
    int64_t rows = array->tensor.shape[0];
    int64_t width = array->tensor.shape[1];
    wider_table *table = tft_node_alloc(node, 1, sizeof *table);
    double *added = tft_node_alloc(node, rows * width, sizeof *added);
    if (!table || !added) return tft_error_no_memory();
    const double *values = tft_tensor_data(&array->tensor);
    for (int64_t i = 0; i < rows * width; i++) added[i % width * rows + i / width] = values[i];
    *table = (wider_table){{sizeof table->public, inner->name, inner->column_count + (int32_t)width, .scan = scan_wider,
                            .zone = tft_table_zone(inner)},
                           inner,
                           rows,
                           added};
    TFT_TRY(describe_columns(node, array, table));
    return tft_node_set_object(node, NULL, table, NULL);
}

static const tft_op op = {
    sizeof op,
    0,
    "append_columns",
    "A table with the named columns of a matrix added, row for row\nA name that the table already has gains a trailing "
    "underscore.",
    TFT_PORTS({"table", .kind = TFT_KIND_TABLE}, {"array", .kind = TFT_KIND_ARRAY}),
    TFT_PORTS({"table", .kind = TFT_KIND_TABLE}),
    TFT_ATTRS({"numbers", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL,
               .doc = "Columns of the table to pass on as numbers, where it holds them as text"}),
    .run = run_append,
};

tft_error *register_append(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}
