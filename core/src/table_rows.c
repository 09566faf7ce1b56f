/* Any table as rows of numbers. */
#include <tftrun/contracts/table.h>

/* Rows are turned a few at a time, so that they are still in the cache when the reader gets them. */
enum { TURNED_CELLS = 1 << 15, LEAST_TURNED_ROWS = 8 };

typedef struct turning {
    int column_count;
    int64_t most_rows;
    double *values;
    tft_rows_reader *read;
    void *reader;
} turning;

static tft_error *turn_batch(void *self, const tft_batch *batch)
{
    const turning *turn = self;
    for (int64_t first = 0; first < batch->row_count; first += turn->most_rows) {
        int64_t count = tft_min(turn->most_rows, batch->row_count - first);
        for (int column = 0; column < turn->column_count; column++) {
            const double *cells = (const double *)batch->columns[column].cells + first;
            for (int64_t row = 0; row < count; row++) turn->values[row * turn->column_count + column] = cells[row];
        }
        const int64_t *lines = batch->lines ? batch->lines + first : NULL;
        tft_rows rows = {sizeof rows, TFT_F64, count, turn->column_count, turn->values, lines};
        TFT_TRY(turn->read(turn->reader, &rows));
    }
    return NULL;
}

static bool lies_in_rows(const tft_table *table, const int32_t *indices, int column_count)
{
    if (table->struct_size <= offsetof(tft_table, scan_rows) || !table->scan_rows) return false;
    for (int i = 0; i < column_count; i++) {
        tft_column_type type = table->column_types[indices[i]];
        if (indices[i] != indices[0] + i || (type != TFT_COLUMN_NUMBER && type != TFT_COLUMN_FLOAT)) return false;
    }
    return true;
}

tft_error *tft_table_scan_rows(const tft_table *table, const int32_t *indices, int column_count, tft_rows_reader *read,
                               void *reader)
{
    if (column_count < 1) return tft_bad_input("%s: there is no column of numbers to read", table->name);
    if (lies_in_rows(table, indices, column_count))
        return table->scan_rows(table, indices[0], column_count, read, reader);
    tft_arena arena = {0};
    turning turn = {column_count, tft_max(TURNED_CELLS / column_count, LEAST_TURNED_ROWS), NULL, read, reader};
    turn.values = tft_arena_array(&arena, turn.most_rows * column_count, sizeof *turn.values);
    tft_column *columns = tft_arena_array(&arena, column_count, sizeof *columns);
    tft_error *error = turn.values && columns ? NULL : tft_error_no_memory();
    for (int i = 0; !error && i < column_count; i++) columns[i] = (tft_column){indices[i], TFT_COLUMN_NUMBER};
    if (!error) error = table->scan(table, columns, column_count, turn_batch, &turn);
    tft_arena_clear(&arena);
    return error;
}
