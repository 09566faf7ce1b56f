/* The product on panels of packed weights, compiled once for each instruction set.
 *
 * A vector's lanes are rows of the weight, so a sum never crosses lanes. A tile is VECTORS such vectors by up to
 * TILE_BATCH rows of x. Its sums start anew at each slab, and are then scaled and added to the totals. */
#include <tftrun/dialects/cpu.h>

#include "panels.h"

#if defined(__AVX512F__)
#include <immintrin.h>
#define NAME "avx512"
enum { LANES = 16, VECTORS = 4, FEATURES = TFT_CPU_AVX512 };
#elif defined(__AVX2__)
#include <immintrin.h>
#define NAME "avx2"
enum { LANES = 8, VECTORS = 2, FEATURES = TFT_CPU_AVX2 };
#else
#define NAME "portable"
enum { LANES = 4, VECTORS = 2, FEATURES = 0 };
#endif

/* One row of x takes more vectors, or each sum would wait for the one before. */
enum { TILE_BATCH = 4, LONE_VECTORS = 4, TASK_BATCH = 32 };
enum { PREFETCH_WORDS = 16 };

typedef float panel_totals[PANEL_ROWS];
typedef float floats __attribute__((vector_size(4 * LANES)));
typedef uint32_t words __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

typedef struct tile {
    const uint32_t *codes; /* of its first vector */
    const float *x;
    int64_t x_stride;
    floats sums[TILE_BATCH][LONE_VECTORS];
} tile;

/* The levels of the codes in the lowest bits. */
INLINE floats levels_of(int bits, words codes)
{
#if defined(__AVX512F__)
    const floats ternary = {0, 1, -1, 0, 0, 1, -1, 0, 0, 1, -1, 0, 0, 1, -1, 0};
    const floats int4 = {-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7};
    return _mm512_permutexvar_ps((__m512i)codes, bits == 2 ? ternary : int4);
#else
#if defined(__AVX2__)
    if (bits == 2) return _mm256_permutevar_ps((floats){0, 1, -1, 0, 0, 1, -1, 0}, (__m256i)codes);
#endif
    ints levels = bits == 2 ? (ints)(codes & 1) - (ints)(codes >> 1 & 1) : (ints)(codes & 15) - 8;
    return __builtin_convertvector(levels, floats);
#endif
}

/* Adds `count` columns, which lie in one word. */
INLINE void add_word(tile *t, int bits, int batch, int vectors, int count)
{
    words codes[LONE_VECTORS];
    UNROLLED
    for (int v = 0; v < vectors; v++) codes[v] = ((const words *)t->codes)[v];
    int column = 0;
#if defined(__AVX512F__)
    /* Two ternary codes pick one of the 16 sums of their two activations. */
    const floats second = {0, 0, 0, 0, 1, 1, 1, 1, -1, -1, -1, -1, 0, 0, 0, 0};
    const floats first = {0, 1, -1, 0, 0, 1, -1, 0, 0, 1, -1, 0, 0, 1, -1, 0};
    const int paired = bits == 2 && batch < 3 ? count - count % 2 : 0;
    UNROLLED
    for (; column < paired; column += 2) {
        UNROLLED
        for (int m = 0; m < batch; m++) {
            floats table = first * t->x[m * t->x_stride + column] + second * t->x[m * t->x_stride + column + 1];
            UNROLLED
            for (int v = 0; v < vectors; v++) t->sums[m][v] += _mm512_permutexvar_ps((__m512i)codes[v], table);
        }
        UNROLLED
        for (int v = 0; v < vectors; v++) codes[v] >>= 4;
    }
#endif
    _Pragma("GCC unroll 2") for (; column < count; column++)
    {
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            floats levels = levels_of(bits, codes[v]);
            codes[v] >>= bits;
            UNROLLED
            for (int m = 0; m < batch; m++) t->sums[m][v] += levels * t->x[m * t->x_stride + column];
        }
    }
    t->codes += PANEL_ROWS;
    t->x += count;
}

/* `row` is the tile's first in the panel. */
INLINE void add_tile(const panel_product *p, int bits, int batch, int vectors, const uint32_t *panel, int row,
                     const float *x, panel_totals *totals)
{
    const int word_columns = 32 / bits;
    tile t = {panel + row, x, p->form.columns};
    for (int64_t start = 0; start < p->form.columns; start += SLAB) {
        UNROLLED
        for (int i = 0; i < batch * vectors; i++) t.sums[i / vectors][i % vectors] = (floats){0};
        int left = (int)tft_min(SLAB, p->form.columns - start);
        for (; left >= word_columns; left -= word_columns) {
            UNROLLED
            for (int i = 0; i < vectors * LANES; i += 16) __builtin_prefetch(t.codes + PREFETCH_WORDS * PANEL_ROWS + i);
            add_word(&t, bits, batch, vectors, word_columns);
        }
        if (left) add_word(&t, bits, batch, vectors, left);
        const words *scales = (const words *)(panel_scales(p, panel, start) + row);
        UNROLLED
        for (int i = 0; i < batch * vectors; i++)
            ((floats *)(totals[i / vectors] + row))[i % vectors] +=
                t.sums[i / vectors][i % vectors] * (floats)scales[i % vectors];
    }
}

INLINE void add_tiles(const panel_product *p, int bits, int batch, const uint32_t *panel, const float *x,
                      panel_totals *totals)
{
    const int vectors = batch == 1 ? LONE_VECTORS : VECTORS;
    for (int row = 0; row < PANEL_ROWS; row += vectors * LANES)
        add_tile(p, bits, batch, vectors, panel, row, x, totals);
}

/* Takes as many of `left` rows of x as a tile can, and returns their number. */
INLINE int add_rows(const panel_product *p, int bits, int64_t left, const uint32_t *panel, const float *x,
                    panel_totals *totals)
{
    int batch = left >= TILE_BATCH ? TILE_BATCH : left >= 2 ? 2 : 1;
    if (batch == TILE_BATCH) add_tiles(p, bits, TILE_BATCH, panel, x, totals);
    if (batch == 2) add_tiles(p, bits, 2, panel, x, totals);
    if (batch == 1) add_tiles(p, bits, 1, panel, x, totals);
    return batch;
}

static void multiply_panel(const void *argument, int64_t index, int worker TFT_UNUSED)
{
    const panel_product *p = argument;
    const int64_t panel = index % p->panel_count;
    const int64_t first = index / p->panel_count * TASK_BATCH;
    const int64_t end = tft_min(first + TASK_BATCH, p->batch);
    for (int64_t sample = first; sample < end;) {
        _Alignas(64) panel_totals totals[TILE_BATCH] = {0};
        const float *x = p->x + sample * p->form.columns;
        int batch = p->form.bits == 2 ? add_rows(p, 2, end - sample, panel_at(p, panel), x, totals)
                                      : add_rows(p, 4, end - sample, panel_at(p, panel), x, totals);
        for (int i = 0; i < batch; i++) write_totals(p, panel, sample++, totals[i]);
    }
}

static bool supports(const tft_call *call)
{
    return is_arranged_as(call->node, "panels") && is_exact_in_f32(call);
}

static tft_error *launch(const tft_call *call)
{
    const panel_product *p = call->state;
    tft_cpu_parallel(call, p->panel_count * tft_divide_up(p->batch, TASK_BATCH), multiply_panel, p);
    return NULL;
}

tft_error *REGISTER(tft_registry *registry)
{
    static const tft_kernel kernel = {sizeof kernel,     TFT_KERNEL_TUNED,     NAME,
                                      "arranged_linear", TFT_DIALECT_CPU,      FEATURES,
                                      .priority = LANES, .supports = supports, .prepare = prepare_panel_product,
                                      .launch = launch};
    return tft_registry_add_kernel(registry, &kernel);
}
