/* The fidelities of a tile. The product (a - i b)(c + i d) takes three real ones: its real part is a c + b d, and its
 * imaginary part (a - b)(c + d) - a c + b d. So there are three real matrix products, each of one *plane* of the rows
 * with one of the columns. They are summed in the states' precision for DEPTH amplitudes, and from there on in f64. */
#ifndef QUANTUM_CPU_FIDELITIES_H
#define QUANTUM_CPU_FIDELITIES_H

#include <string.h>

#include "packet.h"
#include "routines.h"

enum { REALS, IMAGINARIES, MIXED, PLANES };
/* The sums of a strip of rows with a strip of columns fill the registers. */
enum { STRIP_ROWS = VECTOR_BITS == 6 ? 8 : 6, STRIP_COLUMNS = 2 * LANES, DEPTH = 1024 / sizeof(scalar) };

typedef scalar row_plane[STRIP_ROWS][DEPTH];
typedef scalar column_plane[DEPTH][STRIP_COLUMNS];
typedef double strip_sums[STRIP_ROWS][STRIP_COLUMNS];

enum { STRIPS_DOWN = (LARGEST_TILE_SIDE - 1) / STRIP_ROWS + 1, STRIPS_ACROSS = LARGEST_TILE_SIDE / STRIP_COLUMNS };

typedef struct tile_scratch {
    row_plane rows[PLANES];
    column_plane columns[STRIPS_ACROSS][PLANES];
    strip_sums sums[STRIPS_DOWN][STRIPS_ACROSS][PLANES];
} tile_scratch;

/* The amplitudes that are summed in one go. */
typedef struct stretch {
    int64_t first;
    int count;
} stretch;

/* The parts of a strip past the tile's edge keep what they had, which is finite, and their sums are not read. */
static void pack_rows(const state_tile *tile, int first_row, stretch s, row_plane *restrict planes)
{
    for (int i = 0; i < tft_min(STRIP_ROWS, tile->height - first_row); i++) {
        const scalar *from = (const scalar *)tile->rows + 2 * ((first_row + i) * tile->length + s.first);
        for (int64_t k = 0; k < s.count; k++) {
            planes[REALS][i][k] = from[2 * k];
            planes[IMAGINARIES][i][k] = from[2 * k + 1];
            planes[MIXED][i][k] = from[2 * k] - from[2 * k + 1];
        }
    }
}

static void pack_column(const state_tile *tile, int column, stretch s, column_plane *restrict planes)
{
    const scalar *from = (const scalar *)tile->columns + 2 * (column * tile->length + s.first);
    int j = column % STRIP_COLUMNS;
    for (int64_t k = 0; k < s.count; k++) {
        planes[REALS][k][j] = from[2 * k];
        planes[IMAGINARIES][k][j] = from[2 * k + 1];
        planes[MIXED][k][j] = from[2 * k] + from[2 * k + 1];
    }
}

static void multiply_strips(row_plane rows, column_plane columns, int depth, strip_sums sums)
{
    vector products[STRIP_ROWS][2] = {0};
    for (int k = 0; k < depth; k++) {
        const vector left = *(const vector *)columns[k];
        const vector right = *(const vector *)(columns[k] + LANES);
#pragma GCC unroll 8
        for (int i = 0; i < STRIP_ROWS; i++) {
            products[i][0] += rows[i][k] * left;
            products[i][1] += rows[i][k] * right;
        }
    }
    typedef double wide_vector __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
#pragma GCC unroll 16
    for (int i = 0; i < 2 * STRIP_ROWS; i++)
        ((wide_vector *)sums)[i] += __builtin_convertvector(products[i / 2][i % 2], wide_vector);
}

/* How many columns the strip of rows from `first_row` on wants. */
static int strip_width(const state_tile *tile, int first_row)
{
    return (int)tft_min(tile->width, first_row + STRIP_ROWS + tile->diagonal);
}

static void add_stretch(const state_tile *tile, stretch s, tile_scratch *scratch)
{
    for (int column = 0; column < tile->width; column++)
        pack_column(tile, column, s, scratch->columns[column / STRIP_COLUMNS]);
    for (int down = 0; down * STRIP_ROWS < tile->height; down++) {
        pack_rows(tile, down * STRIP_ROWS, s, scratch->rows);
        for (int across = 0; across * STRIP_COLUMNS < strip_width(tile, down * STRIP_ROWS); across++) {
            for (int plane = 0; plane < PLANES; plane++) {
                multiply_strips(scratch->rows[plane], scratch->columns[across][plane], s.count,
                                scratch->sums[down][across][plane]);
            }
        }
    }
}

static double fidelity_of(const tile_scratch *scratch, int row, int column)
{
    const strip_sums *planes = scratch->sums[row / STRIP_ROWS][column / STRIP_COLUMNS];
    int i = row % STRIP_ROWS;
    int j = column % STRIP_COLUMNS;
    double re = planes[REALS][i][j] + planes[IMAGINARIES][i][j];
    double im = planes[MIXED][i][j] - planes[REALS][i][j] + planes[IMAGINARIES][i][j];
    return re * re + im * im;
}

static void find_fidelities(const state_tile *tile, void *memory, double *out_fidelities)
{
    tile_scratch *scratch = memory;
    memset(scratch->rows, 0, sizeof scratch->rows);
    memset(scratch->columns[(tile->width - 1) / STRIP_COLUMNS], 0, sizeof scratch->columns[0]);
    memset(scratch->sums, 0, (size_t)tft_divide_up(tile->height, STRIP_ROWS) * sizeof scratch->sums[0]);
    for (int64_t first = 0; first < tile->length; first += DEPTH)
        add_stretch(tile, (stretch){first, (int)tft_min(DEPTH, tile->length)}, scratch);
    for (int row = 0; row < tile->height; row++) {
        for (int column = 0; column < tile->width; column++)
            out_fidelities[row * LARGEST_TILE_SIDE + column] = fidelity_of(scratch, row, column);
    }
}

#endif
