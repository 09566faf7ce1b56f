/* The Gram matrix on the host: blocks are put in their places and mirrored, on all threads. */
#include <stdlib.h>
#include <sys/mman.h>
#include <tftrun/dialects/cpu.h>

#include "gram.h"
#include "reals.h"

enum { SIDE = 64, PAGE_BYTES = 4096, CLAIM_BYTES = 2 << 20 };

static void in_parallel(tft_device *host, int64_t count, tft_cpu_task *task, const void *argument)
{
    const tft_device_info *info = tft_device_get_info(host);
    ((const tft_cpu_services *)info->services)->parallel(info->handle, count, task, argument);
}

static int64_t matrix_bytes(const gram_matrix *matrix)
{
    return matrix->height * matrix->width * tft_dtype_bytes(matrix->dtype);
}

static void claim_pages(const void *argument, int64_t index, int worker TFT_UNUSED)
{
    const gram_matrix *matrix = argument;
    int64_t end = tft_min((index + 1) * CLAIM_BYTES, matrix_bytes(matrix));
    for (int64_t offset = index * CLAIM_BYTES; offset < end; offset += PAGE_BYTES) ((char *)matrix->values)[offset] = 0;
}

/* A mirrored block touches a page for each of its columns, so large pages help. */
void matrix_claim(tft_device *host, gram_matrix matrix)
{
    int64_t lead = (int64_t)(-(uintptr_t)matrix.values % PAGE_BYTES);
    int64_t whole = (matrix_bytes(&matrix) - lead) / PAGE_BYTES * PAGE_BYTES;
    if (whole > CLAIM_BYTES) madvise((char *)matrix.values + lead, (size_t)whole, MADV_HUGEPAGE);
    in_parallel(host, tft_divide_up(matrix_bytes(&matrix), CLAIM_BYTES), claim_pages, &matrix);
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
    double values[SIDE][SIDE + 2]; /* padded, so that a column is spread over the cache */
} tile;

SPECIALISED moments read_tile(const gram_block *block, tft_dtype dtype, tile *t)
{
    double sums[SIDE] = {0};
    double squares[SIDE] = {0};
    moments part = {0};
    for (int i = 0; i < t->height; i++) {
        int width = t->is_triangle ? i : t->width;
        for (int j = 0; j < width; j++) {
            double value = real_at(block->values, dtype, (t->row + i) * block->stride + t->column + j);
            t->values[i][j] = value;
            sums[j] += value;
            squares[j] += value * value;
        }
        part.count += width;
    }
    for (int j = 0; j < t->width; j++) moments_add(&part, (moments){0, sums[j], squares[j]});
    return part;
}

static void complete_triangle(tile *t)
{
    for (int i = 0; i < t->height; i++) {
        t->values[i][i] = 1;
        for (int j = 0; j < i; j++) t->values[j][i] = t->values[i][j];
    }
}

SPECIALISED void write_tile(const placement *p, tft_dtype dtype, const tile *t)
{
    const int64_t row = p->block.first_row + t->row;
    const int64_t column = p->block.first_column + t->column;
    const int64_t stride = p->matrix.width;
    void *values = p->matrix.values;
    for (int i = 0; p->block.as_is && i < t->height; i++) {
        for (int j = 0; j < t->width; j++) set_real(values, dtype, (row + i) * stride + column + j, t->values[i][j]);
    }
    for (int j = 0; p->block.turned && j < t->width; j++) {
        for (int i = 0; i < t->height; i++) set_real(values, dtype, (column + j) * stride + row + i, t->values[i][j]);
    }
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
    p->parts[index] = block->dtype == TFT_F32 ? read_tile(block, TFT_F32, &t) : read_tile(block, TFT_F64, &t);
    if (t.is_triangle) complete_triangle(&t);
    if (p->matrix.dtype == TFT_F32) {
        write_tile(p, TFT_F32, &t);
    } else {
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
