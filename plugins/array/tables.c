/* table_to_array and array_to_table. */
#include <math.h>
#include <stdlib.h>

#include "matrix_table.h"

typedef struct selection {
    const tft_table *table;
    bool *is_taken;
    int32_t *indices;
    int count;
} selection;

static tft_error *take_named(const tft_node *node, const char *attr, selection *chosen)
{
    int count = 0;
    const char *const *names = tft_node_strings(node, attr, &count);
    return tft_table_take_columns(chosen->table, names, count, chosen->is_taken, chosen->indices, &chosen->count);
}

static tft_error *choose_columns(const tft_node *node, tft_run *run, selection *chosen)
{
    const tft_table *table = chosen->table;
    chosen->is_taken = tft_node_alloc(node, tft_table_width(table), sizeof *chosen->is_taken);
    chosen->indices = tft_node_alloc(node, tft_table_width(table), sizeof *chosen->indices);
    if (!chosen->is_taken || !chosen->indices) return tft_error_no_memory();
    TFT_TRY(take_named(node, "exclude", chosen));
    chosen->count = 0;
    if (tft_node_has(node, "columns")) return take_named(node, "columns", chosen);
    if (tft_table_has_row_names(table) && !chosen->is_taken[0]) {
        tft_run_notice(run, "%s: the first column alone has no name, so it is taken to name the rows, and is left out",
                       table->name);
        chosen->is_taken[0] = true;
    }
    int filled = 0;
    TFT_TRY(tft_table_count_filled_columns(table, &filled));
    for (int i = 0; i < filled; i++) {
        if (!chosen->is_taken[i]) chosen->indices[chosen->count++] = i;
    }
    return NULL;
}

typedef struct gathering {
    tft_array array;
    int64_t *lines;
    int64_t capacity; /* in rows */
    bool must_be_finite;
} gathering;

static void destroy_gathered(void *object)
{
    gathering *gathered = object;
    free(gathered->array.tensor.buffer);
    free(gathered->lines);
}

static tft_error *make_room(gathering *gathered, int64_t row_count)
{
    tft_tensor *tensor = &gathered->array.tensor;
    if (row_count <= gathered->capacity) return NULL;
    int64_t capacity = row_count + row_count / 2;
    int64_t row_bytes = tensor->shape[1] * tft_dtype_bytes(tensor->dtype);
    void *values = reallocarray(tensor->buffer, (size_t)capacity, (size_t)row_bytes);
    if (values) tensor->buffer = values;
    int64_t *lines = values ? reallocarray(gathered->lines, (size_t)capacity, sizeof *lines) : NULL;
    if (!lines) {
        return tft_error_new(TFT_ERROR_NO_MEMORY,
                             "%s: as an array it needs over %.0f bytes of memory, which the host lacks",
                             gathered->array.name, (double)row_count * (double)row_bytes);
    }
    gathered->array.lines = gathered->lines = lines;
    gathered->capacity = capacity;
    return NULL;
}

static tft_error *check_row(const tft_array *array, int64_t row, const void *values)
{
    for (int64_t i = 0; i < array->tensor.shape[1]; i++) {
        double value = array->tensor.dtype == TFT_F32 ? ((const float *)values)[i] : ((const double *)values)[i];
        if (isfinite(value)) continue;
        return tft_bad_input("%s, column \"%s\": the value is %s", tft_array_place(array, row).text,
                             array->column_names[i], isnan(value) ? "missing or not finite" : "not finite");
    }
    return NULL;
}

static tft_error *gather_rows(void *self, const tft_rows *rows)
{
    gathering *gathered = self;
    tft_tensor *tensor = &gathered->array.tensor;
    TFT_TRY(make_room(gathered, tensor->shape[0] + rows->row_count));
    for (int64_t i = 0; i < rows->row_count; i++) {
        int64_t row = tensor->shape[0]++;
        const char *values = (const char *)rows->values + i * rows->row_stride * tft_dtype_bytes(rows->dtype);
        char *out = (char *)tensor->buffer + row * tensor->shape[1] * tft_dtype_bytes(tensor->dtype);
        elements_convert(values, element_of(rows->dtype), tensor->shape[1], tensor->dtype, out, 1);
        /* An array's lines would only repeat the numbers of its rows. */
        gathered->lines[row] = rows->lines && rows->lines[i] != row + 1 ? rows->lines[i] : 0;
        if (gathered->must_be_finite) TFT_TRY(check_row(&gathered->array, row, out));
    }
    return NULL;
}

static tft_error *run_to_array(tft_node *node, tft_run *run)
{
    const tft_table *table = tft_node_object(node, NULL);
    selection chosen = {table};
    TFT_TRY(choose_columns(node, run, &chosen));
    gathering *gathered = tft_node_alloc(node, 1, sizeof *gathered);
    const char **names = tft_node_alloc(node, chosen.count, sizeof *names);
    if (!gathered || !names) return tft_error_no_memory();
    tft_dtype dtype = tft_dtype_from_name(tft_node_string(node, "type"));
    gathered->array =
        (tft_array){sizeof gathered->array, table->name, TFT_TENSOR(dtype, 0, chosen.count), names, table};
    gathered->must_be_finite = tft_node_int(node, "finite");
    TFT_TRY(tft_node_set_object(node, NULL, gathered, destroy_gathered));
    for (int i = 0; i < chosen.count; i++) {
        names[i] = tft_table_lasting_name(tft_run_arena(run), table, chosen.indices[i]);
        if (!names[i]) return tft_error_no_memory();
    }
    TFT_TRY(tft_table_scan_rows(table, chosen.indices, chosen.count, gather_rows, gathered));
    return gathered->array.tensor.shape[0] ? NULL : tft_bad_input("%s: the table has no rows", table->name);
}

static tft_error *read_from_memory(const matrix_table *table, int64_t first_row, int64_t row_count, tft_dtype dtype,
                                   void *out)
{
    const char *values = (const char *)table->source + first_row * table->width * tft_dtype_bytes(table->stored);
    elements_convert(values, element_of(table->stored), row_count * table->width, dtype, out, 1);
    return NULL;
}

/* NULL when out of memory. */
static const char *const *numbered_names(tft_arena *arena, int64_t count)
{
    const char **names = tft_arena_array(arena, count, sizeof *names);
    for (int64_t i = 0; names && i < count; i++) {
        names[i] = tft_arena_format(arena, "column_%lld", (long long)i + 1);
        if (!names[i]) return NULL;
    }
    return names;
}

static tft_error *run_to_table(tft_node *node, tft_run *run)
{
    enum { BLOCK_ELEMENTS = 1 << 15 };
    const tft_array *array = tft_node_object(node, NULL);
    int64_t width = tft_tensor_count(&array->tensor) / tft_tensor_size(&array->tensor, 0);
    int name_count = 0;
    const char *const *names = tft_node_strings(node, "names", &name_count);
    if (name_count && name_count != width) {
        return tft_bad_input("node \"%s\": there are %d names, and %s has %lld columns", tft_node_name(node),
                             name_count, array->name, (long long)width);
    }
    matrix_table *table = NULL;
    TFT_TRY(matrix_table_create(run, &table));
    table->block_rows = tft_divide_up(BLOCK_ELEMENTS, width);
    table->source = tft_tensor_data(&array->tensor);
    table->read_rows = read_from_memory;
    if (!name_count) names = array->column_names ? array->column_names : numbered_names(table->arena, width);
    if (!names) return tft_error_no_memory();
    TFT_TRY(matrix_table_finish(table, array->name, &array->tensor, names));
    return tft_node_set_object(node, NULL, table, NULL);
}

static const tft_op ops[] = {
    {sizeof(tft_op), 0, "table_to_array", "A table's columns of numbers as a matrix [rows, columns] in memory",
     TFT_PORTS({"table", .kind = TFT_KIND_TABLE}), TFT_PORTS({"array", .kind = TFT_KIND_ARRAY}),
     TFT_ATTRS({"columns", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "Names or patterns; by default all"},
               {"exclude", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "Columns to leave out"},
               {"type", TFT_ATTR_STRING, .fallback = "f64", .limits = "f32|f64", .doc = "The element type"},
               {"finite", TFT_ATTR_BOOL, .fallback = "true", .doc = "Refuse missing values and infinities"}),
     .run = run_to_array},
    {sizeof(tft_op), 0, "array_to_table", "An array as a table, with a row for each index of its first axis",
     TFT_PORTS({"array", .kind = TFT_KIND_ARRAY}), TFT_PORTS({"table", .kind = TFT_KIND_TABLE}),
     TFT_ATTRS({"names", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL,
                .doc = "Of the columns; by default the array's own, or column_1 and so on"}),
     .run = run_to_table},
};

tft_error *register_array_tables(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_OPS(registry, ops);
}
