/* An array as a table, wherever its rows come from. Its columns have no names unless it is given some. */
#ifndef MATRIX_TABLE_H
#define MATRIX_TABLE_H

#include "array.h"

typedef struct matrix_table matrix_table;

struct matrix_table {
    tft_table public;
    tft_arena *arena; /* the run's */
    const tft_runtime *runtime;
    int64_t row_count, width;
    tft_dtype stored;

    /* The maker sets these three. `dtype` is f32 or f64. */
    int64_t block_rows;
    const void *source;
    tft_error *(*read_rows)(const matrix_table *table, int64_t first_row, int64_t row_count, tft_dtype dtype,
                            void *out);
};

/* `run` owns the table. */
tft_error *matrix_table_create(tft_run *run, matrix_table **out_table);
/* `name` and `column_names`, which may be NULL, are borrowed. */
tft_error *matrix_table_finish(matrix_table *table, const char *name, const tft_tensor *shape,
                               const char *const *column_names);

#endif
