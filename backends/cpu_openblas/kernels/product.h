/* Our own matrix product, on operands that are in cache.
 *
 * In FP32 a packed matrix of N x K is [N / PANEL][K][PANEL], with N padded by zeros. Each element of a product is
 * summed along K in order, so its bits do not depend on how rows and columns are shared out. */
#ifndef CPU_PRODUCT_H
#define CPU_PRODUCT_H

#include "kernels.h"

enum { PANEL = 16, STEP_ROWS = LANES == 16 ? 8 : 4 };

static inline int64_t padded(int64_t width)
{
    return tft_round_up(width, PANEL);
}

enum { LINE_BYTES = 64, WISH_BYTES = 4 * LINE_BYTES, MOST_WISHES = 2048 };

/* What the products of one task share: their arithmetic, and a list of the memory that the task will soon read or
 * write. They fetch that bit by bit, so that waiting for memory and computing overlap. */
typedef struct multiplier {
    arithmetic arithmetic;
    int granted, wish_count;
    const char *wishes[MOST_WISHES];
} multiplier;

static inline void clear_wishes(multiplier *by)
{
    by->granted = 0;
    by->wish_count = 0;
}

static inline void start_multiplier(multiplier *by, const job *work)
{
    by->arithmetic = work->arithmetic;
    clear_wishes(by);
}

static inline void wish_for(multiplier *by, const float *from, int64_t count)
{
    int64_t last = count * (int64_t)sizeof(float) - WISH_BYTES;
    int next = by->wish_count;
    for (int64_t offset = 0; offset < last && next < MOST_WISHES; offset += WISH_BYTES)
        by->wishes[next++] = (const char *)from + offset;
    if (next < MOST_WISHES) by->wishes[next++] = (const char *)from + tft_max(last, 0);
    by->wish_count = next;
}

static inline void grant_wish(multiplier *by)
{
    if (by->granted == by->wish_count) return;
    const char *wish = by->wishes[by->granted++];
#pragma GCC unroll 4
    for (int offset = 0; offset < WISH_BYTES; offset += LINE_BYTES) __builtin_prefetch(wish + offset, 0, 2);
}

/* Element (i, k) is data[i * row_stride + k * depth_stride]. */
typedef struct matrix {
    const float *data;
    int64_t rows, depth;
    int64_t row_stride, depth_stride;
} matrix;

typedef struct operand {
    const float *data;
    int64_t stride; /* from one row to the next or, if it is packed, from one panel to the next */
    bool is_packed;
    int64_t depth_stride; /* of a packed left operand in FP32, which may lie where it was */
} operand;

/* out = start + left right^T. A row of `out` and of `start` has `columns` floats, which is a multiple of PANEL. */
typedef struct product {
    int64_t rows, columns, depth;
    operand left;
    operand right; /* always packed */
    float *out;
    int64_t out_stride;
    const float *start; /* NULL for zeros; it may be `out` */
    int64_t start_stride;
} product;

void FOR_ISA(multiply)(multiplier *by, const product *p);
#define multiply FOR_ISA(multiply)

/* Packs an operand into panels of padded(from.depth) * PANEL floats. A left one that the product can read as it is
 * stays where it is. */
operand FOR_ISA(pack_right)(const multiplier *by, float *to, matrix from);
#define pack_right FOR_ISA(pack_right)
operand FOR_ISA(pack_left)(const multiplier *by, float *to, matrix from);
#define pack_left FOR_ISA(pack_left)

/* The two forms of a packed operand, and the product of the second. */
operand FOR_ISA(pack_panels)(float *to, matrix from);
#define pack_panels FOR_ISA(pack_panels)
operand FOR_ISA(pack_rounded)(float *to, matrix from, bool is_left);
#define pack_rounded FOR_ISA(pack_rounded)
void FOR_ISA(multiply_rounded)(multiplier *by, const product *p);
#define multiply_rounded FOR_ISA(multiply_rounded)

#endif
