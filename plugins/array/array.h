/* The array plugin: NumPy's files, arrays from and to tables, and tensor operators applied to arrays. */
#ifndef ARRAY_H
#define ARRAY_H

#include <tftrun/contracts/array.h>

tft_error *register_array_files(tft_registry *registry);
tft_error *register_array_tables(tft_registry *registry);
tft_error *register_append(tft_registry *registry);
tft_error *register_npy_format(tft_registry *registry);
tft_error *register_apply(tft_registry *registry);

/* How an element is stored, in NumPy's terms, which cover more than tft_dtype does. */
typedef struct element {
    char kind; /* b, i, u, f or c; or B for bf16, which NumPy lacks */
    int bytes;
} element;

element element_of(tft_dtype dtype);
/* The narrowest type that holds it, or 0 for one that cannot be read. */
tft_dtype element_dtype(element type);
void elements_swap(void *values, element type, int64_t count);
/* Writes every `stride`-th element of `out`. `dtype` is element_dtype(type) or, unless that is complex, f32 or f64.
 * False if an integer does not fit. */
bool elements_convert(const void *values, element type, int64_t count, tft_dtype dtype, void *out, int64_t stride);

/* A .npy file, seen as rows along its first axis. */
typedef struct npy_file {
    const char *path;
    int descriptor; /* only while it is being read, as a table may have thousands of files */
    element type;
    bool swapped, fortran_order;
    tft_tensor shape;
    int64_t row_count, width;
    int64_t data_offset;
} npy_file;

/* Reads the header. The file borrows `path`, and needs no closing. */
tft_error *npy_open(tft_run *run, const char *path, npy_file *out_file);
/* How many rows to read at once. */
int64_t npy_block_rows(const npy_file *file);
/* `dtype` is as for elements_convert. */
tft_error *npy_read_rows(const npy_file *file, int64_t first_row, int64_t row_count, tft_dtype dtype, void *out);

/* Parses the dictionary that follows a header's length. */
tft_error *npy_parse_header(const char *text, npy_file *file);
/* The header's size does not depend on the sizes in `tensor`, so it can be written again once the rows are counted. */
void npy_write_header(FILE *file, const tft_tensor *tensor);

#endif
