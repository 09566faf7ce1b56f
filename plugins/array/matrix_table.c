#include "matrix_table.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_COLUMNS = 1 << 20, NUMBER_TEXT_BYTES = 32 };

static bool is_single(const matrix_table *table)
{
    return table->stored >= TFT_F16 && table->stored <= TFT_F32;
}

/* A row's line is its number. */
static tft_error *scan_blocks(const matrix_table *table, tft_dtype dtype, int first_column, tft_rows_reader *read,
                              void *reader)
{
    char *values = calloc((size_t)(table->block_rows * table->width), (size_t)tft_dtype_bytes(dtype));
    int64_t *lines = calloc((size_t)table->block_rows, sizeof *lines);
    tft_error *error = values && lines ? NULL : tft_error_no_memory();
    for (int64_t first = 0; !error && first < table->row_count; first += table->block_rows) {
        tft_rows rows = {sizeof rows, dtype, tft_min(table->block_rows, table->row_count - first), table->width};
        rows.values = values + (int64_t)first_column * tft_dtype_bytes(dtype);
        rows.lines = lines;
        for (int64_t row = 0; row < rows.row_count; row++) lines[row] = first + row + 1;
        error = tft_runtime_poll(table->runtime);
        if (!error) error = table->read_rows(table, first, rows.row_count, dtype, values);
        if (!error) error = read(reader, &rows);
    }
    free(values);
    free(lines);
    return error;
}

static tft_error *scan_rows(const tft_table *public, int first_column, int column_count TFT_UNUSED,
                            tft_rows_reader *read, void *reader)
{
    const matrix_table *table = (const matrix_table *)public;
    return scan_blocks(table, is_single(table) ? TFT_F32 : TFT_F64, first_column, read, reader);
}

typedef struct column_scan {
    const matrix_table *table;
    tft_column *columns;
    int column_count;
    void **cells; /* for each column: a block's numbers, times, or texts followed by their characters */
    tft_batch_reader *read;
    void *reader;
} column_scan;

/* The fewest digits that read back as the same number, so that 3.0 is the label "3". */
static const char *number_text(double value, bool single, char *text)
{
    if (isnan(value)) return NULL;
    for (int digits = value == rint(value) ? 17 : single ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, NUMBER_TEXT_BYTES, "%.*g", digits, value + 0.0);
        if (single ? strtof(text, NULL) == (float)value : strtod(text, NULL) == value) break;
    }
    return text;
}

static tft_error *take_times(const matrix_table *table, const tft_rows *rows, int index, int64_t *times)
{
    for (int64_t row = 0; row < rows->row_count; row++) {
        double value = ((const double *)rows->values)[row * rows->row_stride + index];
        if (!isnan(value) && (value != rint(value) || fabs(value) > 0x1p53)) {
            return tft_bad_input("%s: column #%d: %g is no time; in an array, times are whole numbers up to 2^53",
                                 tft_table_place(&table->public, rows->lines[row]).text, index + 1, value);
        }
        times[row] = isnan(value) ? TFT_TIME_MISSING : (int64_t)value;
    }
    return NULL;
}

static tft_error *take_column(const matrix_table *table, const tft_rows *rows, tft_column *column, void *cells)
{
    const double *values = (const double *)rows->values + column->index;
    column->cells = cells;
    if (column->type == TFT_COLUMN_TIME) {
        column->time_kind = TFT_TIME_INTEGER;
        return take_times(table, rows, column->index, cells);
    }
    if (column->type == TFT_COLUMN_TEXT) {
        const char **texts = cells;
        char *characters = (char *)(texts + table->block_rows);
        for (int64_t row = 0; row < rows->row_count; row++)
            texts[row] =
                number_text(values[row * rows->row_stride], is_single(table), characters + row * NUMBER_TEXT_BYTES);
        return NULL;
    }
    for (int64_t row = 0; row < rows->row_count; row++) ((double *)cells)[row] = values[row * rows->row_stride];
    return NULL;
}

static tft_error *pass_columns(void *self, const tft_rows *rows)
{
    const column_scan *scan = self;
    for (int i = 0; i < scan->column_count; i++)
        TFT_TRY(take_column(scan->table, rows, &scan->columns[i], scan->cells[i]));
    tft_batch batch = {sizeof batch, rows->row_count, scan->columns, rows->lines};
    return scan->read(scan->reader, &batch);
}

static tft_error *scan_columns(const tft_table *public, tft_column *columns, int column_count, tft_batch_reader *read,
                               void *reader)
{
    const matrix_table *table = (const matrix_table *)public;
    tft_arena arena = {0};
    column_scan scan = {table, columns, column_count, tft_arena_array(&arena, column_count, sizeof(void *)),
                        read,  reader};
    bool whole = scan.cells;
    for (int i = 0; whole && i < column_count; i++) {
        size_t cell_bytes = columns[i].type == TFT_COLUMN_TEXT ? sizeof(char *) + NUMBER_TEXT_BYTES : sizeof(double);
        scan.cells[i] = tft_arena_array(&arena, table->block_rows, cell_bytes);
        whole = scan.cells[i];
    }
    tft_error *error = whole ? scan_blocks(table, TFT_F64, 0, pass_columns, &scan) : tft_error_no_memory();
    tft_arena_clear(&arena);
    return error;
}

tft_error *matrix_table_create(tft_run *run, matrix_table **out_table)
{
    matrix_table empty = {.arena = tft_run_arena(run), .runtime = tft_run_runtime(run)};
    *out_table = tft_arena_copy(empty.arena, &empty, 1, sizeof empty);
    return *out_table ? NULL : tft_error_no_memory();
}

tft_error *matrix_table_finish(matrix_table *table, const char *name, const tft_tensor *shape,
                               const char *const *column_names)
{
    table->stored = shape->dtype;
    table->row_count = tft_tensor_size(shape, 0);
    table->width = tft_tensor_count(shape) / table->row_count;
    if (element_of(table->stored).kind == 'c')
        return tft_bad_input("%s: the array holds complex numbers, which a table cannot", name);
    if (table->width > MAX_COLUMNS) {
        return tft_bad_input("%s: the array has %lld columns, and a table's limit is %d", name, (long long)table->width,
                             MAX_COLUMNS);
    }
    const char **names = tft_arena_array(table->arena, table->width, sizeof *names);
    tft_column_type *types = tft_arena_array(table->arena, table->width, sizeof *types);
    if (!names || !types) return tft_error_no_memory();
    for (int64_t i = 0; i < table->width; i++) {
        names[i] = column_names ? column_names[i] : "";
        types[i] = is_single(table) ? TFT_COLUMN_FLOAT : TFT_COLUMN_NUMBER;
    }
    table->public = (tft_table){sizeof table->public, name, (int32_t)table->width, names, types, scan_columns};
    table->public.scan_rows = scan_rows;
    return NULL;
}
