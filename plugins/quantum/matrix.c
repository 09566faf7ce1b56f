/* The Gram matrix on the host: blocks are put in their places and mirrored, on all threads. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <tftrun/dialects/cpu.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "gram.h"
#include "reals.h"

enum { SIDE = 64, ROWS_AHEAD = 4, LINE_BYTES = 64, PAGE_BYTES = 4096, CLAIM_BYTES = 2 << 20 };

static void in_parallel(tft_device *host, int64_t count, tft_cpu_task *task, const void *argument)
{
    const tft_device_info *info = tft_device_get_info(host);
    ((const tft_cpu_services *)info->services)->parallel(info->handle, count, task, argument);
}

static void claim_pages(const void *argument, int64_t index, int worker TFT_UNUSED)
{
    const gram_matrix *matrix = argument;
    int64_t end = tft_min((index + 1) * CLAIM_BYTES, matrix_bytes(*matrix));
    for (int64_t offset = index * CLAIM_BYTES; offset < end; offset += PAGE_BYTES) ((char *)matrix->values)[offset] = 0;
}

/* A mirrored block touches a page for each of its columns, so large pages help. */
void matrix_claim(tft_device *host, gram_matrix matrix)
{
    int64_t lead = (int64_t)(-(uintptr_t)matrix.values % PAGE_BYTES);
    int64_t whole = (matrix_bytes(matrix) - lead) / PAGE_BYTES * PAGE_BYTES;
    if (whole > CLAIM_BYTES) madvise((char *)matrix.values + lead, (size_t)whole, MADV_HUGEPAGE);
    in_parallel(host, tft_divide_up(matrix_bytes(matrix), CLAIM_BYTES), claim_pages, &matrix);
}

typedef struct placement {
    gram_matrix matrix;
    gram_block block;
    moments *parts; /* one for each tile */
} placement;

typedef struct tile {
    int64_t row, column; /* in the block */
    int height, width;
    bool is_triangle;
    /* Padded, so that a column is spread over the cache. */
    _Alignas(LINE_BYTES) char rows[SIDE][SIDE * sizeof(double) + LINE_BYTES];
} tile;

/* Whole lines go past the cache, so that memory is not first read only to be overwritten. That halves the
 * time, and up to about 12 qubits an H100 waits for nothing else. */
static inline void copy_out(char *to, const char *from, int64_t size_bytes)
{
    int64_t done = 0;
#ifdef __SSE2__
    done = tft_min((int64_t)(-(uintptr_t)to % LINE_BYTES), size_bytes);
    if (done) memcpy(to, from, (size_t)done);
    for (int64_t end = done + (size_bytes - done) / LINE_BYTES * LINE_BYTES; done < end; done += sizeof(__m128i))
        _mm_stream_si128((__m128i *)(to + done), _mm_loadu_si128((const __m128i *)(from + done)));
#endif
    if (done < size_bytes) memcpy(to + done, from + done, (size_t)(size_bytes - done));
}

/* What copy_out will write through the cache. */
SPECIALISED void fetch_line_ends(const char *to, int64_t size_bytes)
{
    if ((uintptr_t)to % LINE_BYTES) __builtin_prefetch(to, 1);
    if ((uintptr_t)(to + size_bytes) % LINE_BYTES) __builtin_prefetch(to + size_bytes, 1);
}

SPECIALISED moments read_tile(const gram_block *block, tft_dtype dtype, tile *t)
{
    const int64_t size = dtype == TFT_F32 ? 4 : 8;
    double sums[SIDE] = {0};
    double squares[SIDE] = {0};
    moments part = {0};
    for (int i = 0; i < t->height; i++) {
        const char *from = (const char *)block->values + ((t->row + i) * block->stride + t->column) * size;
        int width = t->is_triangle ? i : t->width;
        for (int j = 0; i + ROWS_AHEAD < t->height && j < width * size; j += LINE_BYTES)
            __builtin_prefetch(from + ROWS_AHEAD * block->stride * size + j);
        for (int j = 0; j < width; j++) {
            double value = real_at(from, dtype, j);
            set_real(t->rows[i], dtype, j, value);
            sums[j] += value;
            squares[j] += value * value;
        }
        part.count += width;
    }
    for (int j = 0; j < t->width; j++) moments_add(&part, (moments){0, sums[j], squares[j]});
    for (int i = 0; t->is_triangle && i < t->height; i++) {
        set_real(t->rows[i], dtype, i, 1);
        for (int j = 0; j < i; j++) set_real(t->rows[j], dtype, i, real_at(t->rows[i], dtype, j));
    }
    return part;
}

SPECIALISED void write_tile(const placement *p, tft_dtype dtype, const tile *t)
{
    const int64_t size = dtype == TFT_F32 ? 4 : 8;
    const int64_t row = p->block.first_row + t->row;
    const int64_t column = p->block.first_column + t->column;
    const int64_t stride = p->matrix.width * size;
    char *to = (char *)p->matrix.values + row * stride + column * size;
    for (int i = 0; p->block.as_is && i < t->height; i++, to += stride) {
        if (i + ROWS_AHEAD < t->height) fetch_line_ends(to + ROWS_AHEAD * stride, t->width * size);
        copy_out(to, t->rows[i], t->width * size);
    }
    to = (char *)p->matrix.values + column * stride + row * size;
    for (int j = 0; p->block.turned && j < t->width; j++, to += stride) {
        char line[SIDE * sizeof(double)];
        if (j + ROWS_AHEAD < t->width) fetch_line_ends(to + ROWS_AHEAD * stride, t->height * size);
        for (int i = 0; i < t->height; i++) memcpy(line + i * size, t->rows[i] + j * size, size);
        copy_out(to, line, t->height * size);
    }
#ifdef __SSE2__
    _mm_sfence();
#endif
}

static void place_tile(const void *argument, int64_t index, int worker TFT_UNUSED)
{
    const placement *p = argument;
    const gram_block *block = &p->block;
    int64_t across = tft_divide_up(block->width, SIDE);
    tile t;
    t.row = index / across * SIDE;
    t.column = index % across * SIDE;
    if (block->is_triangle && t.column > t.row) return;
    t.height = (int)tft_min(SIDE, block->height - t.row);
    t.width = (int)tft_min(SIDE, block->width - t.column);
    t.is_triangle = block->is_triangle && t.column == t.row;
    if (p->matrix.dtype == TFT_F32) {
        p->parts[index] = read_tile(block, TFT_F32, &t);
        write_tile(p, TFT_F32, &t);
    } else {
        p->parts[index] = read_tile(block, TFT_F64, &t);
        write_tile(p, TFT_F64, &t);
    }
}

tft_error *matrix_place(tft_device *host, gram_matrix matrix, gram_block block, moments *total)
{
    int64_t count = tft_divide_up(block.height, SIDE) * tft_divide_up(block.width, SIDE);
    placement p = {matrix, block, calloc((size_t)count, sizeof(moments))};
    if (!p.parts) return tft_error_no_memory();
    in_parallel(host, count, place_tile, &p);
    for (int64_t i = 0; i < count; i++) moments_add(total, p.parts[i]);
    free(p.parts);
    if (isfinite(total->sum)) return NULL;
    return tft_failure("the device gave a fidelity that is not finite, in the block from row %lld and column %lld",
                       (long long)block.first_row + 1, (long long)block.first_column + 1);
}

tft_error *matrix_mirror(tft_device *host, gram_matrix matrix)
{
    gram_block whole = {matrix.values,         matrix.width,        .height = matrix.height,
                        .width = matrix.width, .is_triangle = true, .turned = true};
    return matrix_place(host, matrix, whole, &(moments){0});
}

static double mean_of_row(const gram_matrix *matrix, int64_t row)
{
    double sum = 0;
    for (int64_t j = 0; j < matrix->width; j++) sum += real_at(matrix->values, matrix->dtype, row * matrix->width + j);
    return sum / (double)matrix->width;
}

/* The matrix is symmetric, and means of rows have the very bits that centring will find for them. */
void matrix_column_means(gram_matrix matrix, double *out_means)
{
    for (int64_t row = 0; row < matrix.height; row++) out_means[row] = mean_of_row(&matrix, row);
}

typedef struct centring {
    gram_matrix matrix;
    const double *means;
    double overall;
} centring;

/* The two means are added first, so that a symmetric matrix stays exactly so. */
static void center_row(const void *argument, int64_t row, int worker TFT_UNUSED)
{
    const centring *c = argument;
    const gram_matrix *m = &c->matrix;
    double own = mean_of_row(m, row);
    for (int64_t j = 0; j < m->width; j++) {
        int64_t index = row * m->width + j;
        set_real(m->values, m->dtype, index, real_at(m->values, m->dtype, index) - (own + c->means[j]) + c->overall);
    }
}

void matrix_center(tft_device *host, gram_matrix matrix, const double *means)
{
    centring c = {matrix, means};
    for (int64_t j = 0; j < matrix.width; j++) c.overall += means[j];
    c.overall /= (double)matrix.width;
    in_parallel(host, matrix.height, center_row, &c);
}
