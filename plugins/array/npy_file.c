/* Reads blocks of rows from a .npy file. It is never mapped, so a file that shrinks is an error and no crash. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "array.h"

enum { MAGIC_BYTES = 6, START_BYTES = 12, MOST_HEADER_BYTES = 1 << 20 };
/* A block of rows fits the second-level cache. In Fortran's order each of its columns is a read, so it is larger. */
enum { BLOCK_ELEMENTS = 1 << 16, FORTRAN_BLOCK_ELEMENTS = 1 << 20 };

static tft_error *read_bytes(const npy_file *file, int64_t offset, int64_t size_bytes, void *out)
{
    for (int64_t done = 0; done < size_bytes;) {
        ssize_t count = pread(file->descriptor, (char *)out + done, (size_t)(size_bytes - done), offset + done);
        if (count == 0) return tft_bad_input("the file is cut short");
        if (count < 0 && errno != EINTR) return tft_error_of_reading(errno);
        done += tft_max(count, 0);
    }
    return NULL;
}

static tft_error *read_header(npy_file *file, int64_t file_bytes)
{
    uint8_t start[START_BYTES] = {0};
    if (!file_bytes) return tft_bad_input("the file is empty");
    TFT_TRY(read_bytes(file, 0, tft_min(file_bytes, START_BYTES), start));
    if (memcmp(start, "PK", 2) == 0)
        return tft_bad_input("this is a zip archive, such as a .npz or .pt file; save one array, with numpy.save");
    if (memcmp(start, "\x93NUMPY", MAGIC_BYTES) != 0) return tft_bad_input("this is not a .npy file");
    if (file_bytes < START_BYTES) return tft_bad_input("the file is cut short");
    int version = start[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return tft_bad_input("this is version %d of the .npy format, and only 1 to 3 are known", version);
    uint32_t length = 0;
    int length_bytes = version == 1 ? 2 : 4;
    memcpy(&length, start + MAGIC_BYTES + 2, (size_t)length_bytes);
    if (length > MOST_HEADER_BYTES) return tft_bad_input("the .npy header is damaged");
    file->data_offset = MAGIC_BYTES + 2 + length_bytes + (int64_t)length;
    char *text = calloc(1, (size_t)length + 1);
    if (!text) return tft_error_no_memory();
    tft_error *error = read_bytes(file, file->data_offset - length, length, text);
    if (!error) error = npy_parse_header(text, file);
    free(text);
    return error;
}

static tft_error *check_size(tft_run *run, npy_file *file, int64_t file_bytes)
{
    const tft_tensor *shape = &file->shape;
    int64_t count = tft_tensor_count(shape);
    int64_t held_bytes = file_bytes - file->data_offset;
    if (count > held_bytes / file->type.bytes) {
        return tft_bad_input("the file is cut short: %s needs %.0f bytes after the header, and there are %lld",
                             tft_tensor_text(shape).text, (double)count * file->type.bytes, (long long)held_bytes);
    }
    if (!count) return tft_bad_input("the array is %s, which holds no values", tft_tensor_text(shape).text);
    if (held_bytes > count * file->type.bytes) {
        tft_run_notice(run, "%s: %lld bytes follow the array, and are left out", file->path,
                       (long long)(held_bytes - count * file->type.bytes));
    }
    file->row_count = tft_tensor_size(shape, 0);
    file->width = count / file->row_count;
    return NULL;
}

static tft_error *open_file(tft_run *run, npy_file *file)
{
    struct stat status;
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0) return tft_error_of_reading(errno);
    if (!S_ISREG(status.st_mode)) return tft_bad_input("an array is read from a regular file, and this is none");
    TFT_TRY(read_header(file, status.st_size));
    return check_size(run, file, status.st_size);
}

tft_error *npy_open(tft_run *run, const char *path, npy_file *out_file)
{
    *out_file = (npy_file){path};
    tft_error *error = open_file(run, out_file);
    if (out_file->descriptor >= 0) close(out_file->descriptor);
    out_file->descriptor = -1;
    return tft_error_context(error, "%s", path);
}

int64_t npy_block_rows(const npy_file *file)
{
    int64_t elements = file->fortran_order ? FORTRAN_BLOCK_ELEMENTS : BLOCK_ELEMENTS;
    return tft_min(tft_max(elements / file->width, 1), file->row_count);
}

/* Neighbours in the file go to every `stride`-th element of `out`. */
static tft_error *read_run(const npy_file *file, int64_t first, int64_t count, tft_dtype dtype, char *out,
                           int64_t stride)
{
    element type = file->type;
    int64_t offset = file->data_offset + first * type.bytes;
    bool is_as_stored = element_of(dtype).kind == type.kind && element_of(dtype).bytes == type.bytes;
    if (is_as_stored && stride == 1 && !file->swapped) return read_bytes(file, offset, count * type.bytes, out);
    int64_t most = tft_min(count, BLOCK_ELEMENTS);
    void *stored = malloc((size_t)(most * type.bytes));
    tft_error *error = stored ? NULL : tft_error_no_memory();
    for (int64_t done = 0; !error && done < count; done += most) {
        int64_t part = tft_min(most, count - done);
        error = read_bytes(file, offset + done * type.bytes, part * type.bytes, stored);
        if (!error && file->swapped) elements_swap(stored, type, part);
        if (!error &&
            !elements_convert(stored, type, part, dtype, out + done * stride * tft_dtype_bytes(dtype), stride))
            error = tft_bad_input("an unsigned integer is above 2^63 - 1, the largest that an array can hold");
    }
    free(stored);
    return error;
}

/* Where a place in a row stands among the columns of a file in Fortran's order, in which the axes are reversed. */
static int64_t fortran_column(const tft_tensor *shape, int64_t column)
{
    int64_t stored = 0;
    for (int axis = shape->rank - 1; axis > 0; axis--) {
        stored = stored * shape->shape[axis] + column % shape->shape[axis];
        column /= shape->shape[axis];
    }
    return stored;
}

static tft_error *read_rows(const npy_file *file, int64_t first_row, int64_t row_count, tft_dtype dtype, char *out)
{
    if (!file->fortran_order) return read_run(file, first_row * file->width, row_count * file->width, dtype, out, 1);
    for (int64_t column = 0; column < file->width; column++) {
        int64_t first = fortran_column(&file->shape, column) * file->row_count + first_row;
        TFT_TRY(read_run(file, first, row_count, dtype, out + column * tft_dtype_bytes(dtype), file->width));
    }
    return NULL;
}

tft_error *npy_read_rows(const npy_file *file, int64_t first_row, int64_t row_count, tft_dtype dtype, void *out)
{
    npy_file opened = *file;
    opened.descriptor = open(file->path, O_RDONLY | O_CLOEXEC);
    if (opened.descriptor < 0) return tft_error_context(tft_error_of_reading(errno), "%s", file->path);
    tft_error *error = read_rows(&opened, first_row, row_count, dtype, out);
    close(opened.descriptor);
    return tft_error_context(error, "%s", file->path);
}
