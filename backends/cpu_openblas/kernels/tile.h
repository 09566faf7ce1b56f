/* A tile is a few rows that stay in cache through a whole block. Its rows are padded with zeros to a
 * multiple of PANEL floats, so that vector loops need no tails. */
#ifndef CPU_TILE_H
#define CPU_TILE_H

#include "product.h"

enum { TILE_ROWS = 48 };

typedef struct tile {
    float *data;
    int64_t width; /* padded */
    int64_t rows;
} tile;

/* Which rows of a tensor a tile holds: `count` rows, `step` apart. */
typedef struct row_span {
    int64_t first, step, count;
} row_span;

/* Tiles are shorter where that shares the work out better among the threads. No row's result depends on it. */
static inline int64_t choose_tile_rows(const tft_call *call, int64_t rows, int64_t groups)
{
    enum { LEAST_ROWS = 8, COST_OF_A_TILE = 3 }; /* in rows */
    int64_t best = TILE_ROWS;
    int64_t best_cost = INT64_MAX;
    for (int64_t size = TILE_ROWS; size >= LEAST_ROWS; size -= LEAST_ROWS) {
        int64_t rounds = tft_divide_up(tft_divide_up(rows, size) * groups, tft_cpu_threads(call));
        int64_t cost = rounds * (tft_min(size, rows) + COST_OF_A_TILE);
        if (cost < best_cost) best = size;
        best_cost = tft_min(cost, best_cost);
    }
    return best;
}

/* Cuts a tile off scratch memory. */
static inline tile take_tile(float **scratch, int64_t rows, int64_t width)
{
    tile made = {*scratch, padded(width), rows};
    *scratch += rows * made.width;
    return made;
}

static inline float *tile_row(tile of, int64_t row)
{
    return of.data + row * of.width;
}

/* Keeps the compiler from turning a loop into a library call, which costs more than a short row does. */
#define KEEP_LOOP() __asm__ volatile("")

static inline void copy_floats(float *restrict to, const float *restrict from, int64_t count)
{
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        store(to + i, load(from + i));
        KEEP_LOOP();
    }
    if (i < count) store_some(to + i, load_some(from + i, count - i), count - i);
}

/* Adds `count` floats to a padded row. */
static inline void add_floats(float *to, const float *from, int64_t count)
{
    for (int64_t i = 0; i < count; i += LANES) store(to + i, load(to + i) + load_some(from + i, count - i));
}

/* Copies `count` floats into a padded row. NULL gives zeros. */
static inline void load_row(float *to, int64_t width, const float *from, int64_t count)
{
    int64_t i = 0;
    for (; from && i + LANES <= count; i += LANES) {
        store(to + i, load(from + i));
        KEEP_LOOP();
    }
    for (; i < width; i += LANES) {
        store(to + i, from && i < count ? load_some(from + i, count - i) : splat(0));
        KEEP_LOOP();
    }
}

/* Starts each row as a bias, or as zeros for NULL. */
static inline void fill_tile(tile to, const float *bias, int64_t count)
{
    for (int64_t row = 0; row < to.rows; row++) load_row(tile_row(to, row), to.width, bias, count);
}

/* Finds the rows of a tensor, without dividing where they are evenly spaced. */
typedef struct row_finder {
    const tft_tensor *uneven;
    float *data; /* NULL for no tensor */
    int64_t stride, width;
} row_finder;

static inline row_finder rows_in(const tft_tensor *tensor)
{
    if (!tensor) return (row_finder){0};
    row_finder rows = {NULL, tft_tensor_data(tensor), 0, tft_tensor_size(tensor, -1)};
    int64_t count = 1;
    for (int axis = tensor->rank - 2; axis >= 0; count *= tensor->shape[axis--]) {
        if (count == 1) rows.stride = tensor->strides[axis];
        if (tensor->shape[axis] > 1 && tensor->strides[axis] != rows.stride * count) rows.uneven = tensor;
    }
    return rows;
}

static inline float *find_row(const row_finder *rows, int64_t row)
{
    return rows->uneven ? row_of(rows->uneven, row) : rows->data + row * rows->stride;
}

static inline void load_tile(tile to, const tft_tensor *from, row_span span)
{
    row_finder rows = rows_in(from);
    for (int64_t row = 0; row < span.count; row++)
        load_row(tile_row(to, row), to.width, find_row(&rows, span.first + row * span.step), rows.width);
}

/* A NULL tensor is skipped. */
static inline void wish_for_rows(multiplier *by, const tft_tensor *tensor, row_span span)
{
    row_finder rows = rows_in(tensor);
    if (!rows.data || span.count <= 0) return;
    if (!rows.uneven && span.step * rows.stride == rows.width) {
        wish_for(by, find_row(&rows, span.first), span.count * rows.width);
        return;
    }
    for (int64_t row = 0; row < span.count; row++)
        wish_for(by, find_row(&rows, span.first + row * span.step), rows.width);
}

/* Writes `count` columns into a row-major tensor from `column` on. A NULL tensor is skipped. */
static inline void store_columns(const tft_tensor *to, int64_t column, int64_t count, tile from, row_span span)
{
    float *data = tft_tensor_data(to);
    for (int64_t row = 0; data && row < span.count; row++) {
        copy_floats(data + (span.first + row * span.step) * tft_tensor_size(to, -1) + column, tile_row(from, row),
                    count);
    }
}

static inline void store_tile(const tft_tensor *to, tile from, row_span span)
{
    if (to) store_columns(to, 0, tft_tensor_size(to, -1), from, span);
}

/* A row that stands for every row of a tile. */
static inline tile repeated_row(float *row)
{
    return (tile){row, 0, 1};
}

#define ZEROS ((tile){0})

/* out = start + in W^T, where W is matrix `index` of a packed tensor. Only `depth` columns of `in` count. */
static inline void multiply_tile(multiplier *by, tile out, tile start, tile in, int64_t depth, const tft_tensor *packed,
                                 int64_t index)
{
    operand weight = {(const float *)tft_tensor_data(packed) + index * out.width * in.width, in.width * PANEL, true};
    multiply(
        by, &(product){
                out.rows, out.width, depth, {in.data, in.width}, weight, out.data, out.width, start.data, start.width});
}

#endif
