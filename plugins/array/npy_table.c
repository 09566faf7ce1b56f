/* .npy as a format of read_table and write_table. Both stream, so a file may be larger than memory. */
#include <errno.h>
#include <string.h>
#include <tftrun/contracts/table_format.h>

#include "matrix_table.h"

static tft_error *read_from_file(const matrix_table *table, int64_t first_row, int64_t row_count, tft_dtype dtype,
                                 void *out)
{
    return npy_read_rows(table->source, first_row, row_count, dtype, out);
}

static tft_error *open_table(tft_run *run, const char *path, const tft_table **out_table)
{
    matrix_table *table = NULL;
    TFT_TRY(matrix_table_create(run, &table));
    npy_file *file = tft_arena_array(table->arena, 1, sizeof *file);
    const char *name = tft_arena_format(table->arena, "%s", path);
    if (!file || !name) return tft_error_no_memory();
    TFT_TRY(npy_open(run, name, file));
    if (file->shape.rank > 2) {
        tft_run_notice(run, "%s: the array is %s, and is read as %lld rows of %lld columns", path,
                       tft_tensor_text(&file->shape).text, (long long)file->row_count, (long long)file->width);
    }
    table->block_rows = npy_block_rows(file);
    table->source = file;
    table->read_rows = read_from_file;
    *out_table = &table->public;
    return matrix_table_finish(table, name, &file->shape, NULL);
}

typedef struct writing {
    tft_run *run;
    tft_arena arena;
    const char *path;
    FILE *file;
    tft_tensor written;
    void *row; /* for rows that come as another type */
} writing;

static tft_error *write_rows(void *self, const tft_rows *rows)
{
    writing *out = self;
    int64_t width = out->written.shape[1];
    bool converts = rows->dtype != out->written.dtype;
    int64_t at_once = !converts && rows->row_stride == width ? rows->row_count : 1;
    for (int64_t row = 0; row < rows->row_count; row += at_once) {
        const void *values = (const char *)rows->values + row * rows->row_stride * tft_dtype_bytes(rows->dtype);
        if (converts) elements_convert(values, element_of(rows->dtype), width, out->written.dtype, out->row, 1);
        size_t bytes = (size_t)(at_once * width * tft_dtype_bytes(out->written.dtype));
        TFT_TRY(tft_run_write(out->run, out->file, converts ? out->row : values, bytes));
    }
    out->written.shape[0] += rows->row_count;
    return NULL;
}

/* The file is f32 only if that loses nothing. */
static void choose_numbers(tft_run *run, const tft_table *table, const tft_time_kind *kinds, writing *out,
                           int32_t *out_indices)
{
    out->written = TFT_TENSOR(TFT_F32, 0, 0);
    for (int i = tft_table_label_count(table); i < table->column_count; i++) {
        /* Tables hold whole numbers as times of that kind. */
        bool is_double = table->column_types[i] == TFT_COLUMN_NUMBER || kinds[i] == TFT_TIME_INTEGER;
        if (is_double) out->written.dtype = TFT_F64;
        if (is_double || table->column_types[i] == TFT_COLUMN_FLOAT) {
            out_indices[out->written.shape[1]++] = i;
        } else {
            tft_log(tft_run_runtime(run), TFT_LOG_INFO, "%s holds only numbers, so column %d, \"%s\", is left out",
                    out->path, i + 1, table->column_names[i]);
        }
    }
}

static bool has_times(const tft_table *table)
{
    bool found = false;
    for (int i = tft_table_label_count(table); i < table->column_count; i++)
        found |= table->column_types[i] == TFT_COLUMN_TIME;
    return found;
}

static tft_error *write_numbers(tft_run *run, const tft_table *table, writing *out)
{
    int32_t *indices = tft_arena_array(&out->arena, table->column_count, sizeof *indices);
    out->row = tft_arena_array(&out->arena, table->column_count, sizeof(double));
    tft_time_kind *kinds = tft_arena_array(&out->arena, table->column_count, sizeof *kinds);
    if (!indices || !out->row || !kinds) return tft_error_no_memory();
    if (has_times(table)) TFT_TRY(tft_table_find_time_kinds(table, table->column_count, kinds));
    choose_numbers(run, table, kinds, out, indices);
    if (!out->written.shape[1]) return tft_bad_input("cannot write %s: the table has no column of numbers", out->path);
    TFT_TRY(tft_run_stage(run, out->path, &out->file));
    npy_write_header(out->file, &out->written);
    TFT_TRY(tft_table_scan_rows(table, indices, (int)out->written.shape[1], write_rows, out));
    if (fseek(out->file, 0, SEEK_SET) != 0) return tft_failure("cannot write %s: %s", out->path, strerror(errno));
    npy_write_header(out->file, &out->written);
    return NULL;
}

static tft_error *write_table(tft_run *run, const tft_table *table, const char *path)
{
    writing out = {run, .path = path};
    tft_error *error = write_numbers(run, table, &out);
    tft_arena_clear(&out.arena);
    return error;
}

static const tft_table_format format = {sizeof format, "NumPy", TFT_EXTENSIONS(".npy"), .open = open_table,
                                        .write = write_table};

tft_error *register_npy_format(tft_registry *registry)
{
    return tft_registry_add_contract(registry, TFT_CONTRACT_TABLE_FORMAT, &format);
}
