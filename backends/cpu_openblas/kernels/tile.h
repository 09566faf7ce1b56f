/* A tile is a few rows that stay in cache through a whole block. Its rows are padded with zeros to a
 * multiple of PANEL floats, so that vector loops need no tails.
 *
 * A packed matrix of N x K is [N / PANEL][K][PANEL], with N and K padded. */
#ifndef CPU_TILE_H
#define CPU_TILE_H

#include "kernels.h"

enum { PANEL = 16, TILE_ROWS = 48 };

typedef struct tile {
    float *data;
    int64_t width; /* padded */
    int64_t rows;
} tile;

/* Which rows of a tensor a tile holds: `count` rows, `step` apart. */
typedef struct row_span {
    int64_t first, step, count;
} row_span;

static inline int64_t padded(int64_t width)
{
    return tft_round_up(width, PANEL);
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
    for (; i < count; i++) {
        to[i] = from[i];
        KEEP_LOOP();
    }
}

/* Copies `count` floats into a padded row. NULL gives zeros. */
static inline void load_row(float *to, int64_t width, const float *from, int64_t count)
{
    for (int64_t i = from ? width - PANEL : 0; i < width && (!from || count < width); i += LANES) {
        store(to + i, splat(0));
        KEEP_LOOP();
    }
    if (from) copy_floats(to, from, count);
}

/* Starts each row as a bias, or as zeros for NULL. */
static inline void fill_tile(tile to, const float *bias, int64_t count)
{
    for (int64_t row = 0; row < to.rows; row++) load_row(tile_row(to, row), to.width, bias, count);
}

static inline void load_tile(tile to, const tft_tensor *from, row_span span)
{
    int64_t width = tft_tensor_size(from, -1);
    const float *dense = tft_tensor_is_contiguous(from) ? tft_tensor_data(from) : NULL;
    for (int64_t row = 0; row < span.count; row++) {
        int64_t index = span.first + row * span.step;
        load_row(tile_row(to, row), to.width, dense ? dense + index * width : row_of(from, index), width);
    }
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

/* out += in W^T, where W is matrix `index` of a packed tensor. Only `depth` columns of `in` count. */
void FOR_ISA(multiply_tile)(tile out, tile in, int64_t depth, const tft_tensor *packed, int64_t index);
#define multiply_tile FOR_ISA(multiply_tile)

#endif
