#include "product.h"

/* A step keeps the sums of some rows by some vectors in registers. With few rows it takes more vectors, so that enough
 * sums are under way to hide their latency. */
enum {
    STEP_VECTORS = LANES == 4 ? 2 : 3,
    HALF_ROWS = STEP_ROWS / 2,
    HALF_VECTORS = LANES == 16 ? 5 : 4,
    MOST_VECTORS = 5,
    PANEL_VECTORS = PANEL / LANES,
    RUN_DEPTH = 8,
    RUNS_PER_WISH = LANES == 16 ? 1 : 2,
};

#define INLINE static inline __attribute__((always_inline))
#ifdef __SANITIZE_ADDRESS__
#define UNROLL
#else
#define UNROLL _Pragma("GCC unroll 8")
#endif

/* What the compiler keeps in registers. For that, `rows`, `vectors` and `is_packed` must reach it as constants. */
typedef struct step {
    const float *left[STEP_ROWS];
    const float *right[MOST_VECTORS];
    int64_t depth_stride;
    vector sums[STEP_ROWS][MOST_VECTORS];
} step;

/* Rows past the last repeat it, and are not stored. */
INLINE void start_step(step *s, int rows, int vectors, bool is_packed, const product *p, int64_t row,
                       int64_t first_vector)
{
    s->depth_stride = p->left.depth_stride;
    UNROLL for (int i = 0; i < rows; i++)
    {
        s->left[i] = is_packed ? p->left.data + row / PANEL * p->left.stride + row % PANEL
                               : p->left.data + tft_min(row + i, p->rows - 1) * p->left.stride;
        UNROLL for (int j = 0; j < vectors; j++) s->sums[i][j] = splat(0);
    }
    UNROLL for (int j = 0; j < vectors; j++)
    {
        int64_t index = first_vector + j;
        s->right[j] = p->right.data + index / PANEL_VECTORS * p->right.stride + index % PANEL_VECTORS * LANES;
    }
}

/* Hiding the pointers keeps the compiler from indexing them all by one counter, which makes each load dearer. */
INLINE void advance_step(step *s, int rows, int vectors, bool is_packed, int64_t depth)
{
    UNROLL for (int64_t k = 0; k < depth; k++)
    {
        vector factors[MOST_VECTORS];
        UNROLL for (int j = 0; j < vectors; j++) factors[j] = load(s->right[j] + k * PANEL);
        UNROLL for (int i = 0; i < rows; i++)
        {
            float factor = is_packed ? s->left[0][i] : s->left[i][k];
            UNROLL for (int j = 0; j < vectors; j++) s->sums[i][j] += factor * factors[j];
        }
        if (!is_packed) continue;
        s->left[0] += s->depth_stride;
        __asm__("" : "+r"(s->left[0]));
    }
    int pointers = is_packed ? 0 : rows;
    UNROLL for (int i = 0; i < pointers; i++)
    {
        s->left[i] += depth;
        __asm__("" : "+r"(s->left[i]));
    }
    UNROLL for (int j = 0; j < vectors; j++)
    {
        s->right[j] += depth * PANEL;
        __asm__("" : "+r"(s->right[j]));
    }
}

INLINE void finish_step(step *s, int rows, int vectors, const product *p, int64_t row, int64_t column)
{
    const float *start = p->start ? p->start + row * p->start_stride + column : NULL;
    float *out = p->out + row * p->out_stride + column;
    int64_t start_stride = p->start_stride;
    int64_t out_stride = p->out_stride;
    int64_t real_rows = p->rows - row;
    UNROLL for (int64_t i = 0; i < rows; i++)
    {
        if (i == real_rows) break;
        UNROLL for (int64_t j = 0; j < vectors; j++)
        {
            if (start) s->sums[i][j] += load(start + i * start_stride + j * LANES);
            store(out + i * out_stride + j * LANES, s->sums[i][j]);
        }
    }
}

INLINE void take_step(multiplier *by, const product *p, int rows, int vectors, bool is_packed, int64_t row,
                      int64_t first_vector)
{
    step s;
    start_step(&s, rows, vectors, is_packed, p, row, first_vector);
    for (int64_t run = p->depth / RUN_DEPTH; run > 0; run--) {
        if (run % RUNS_PER_WISH == 0) grant_wish(by);
        advance_step(&s, rows, vectors, is_packed, RUN_DEPTH);
    }
#pragma GCC unroll 1
    for (int64_t rest = p->depth % RUN_DEPTH; rest > 0; rest--) advance_step(&s, rows, vectors, is_packed, 1);
    finish_step(&s, rows, vectors, p, row, first_vector * LANES);
}

typedef void step_function(multiplier *by, const product *p, int64_t row, int64_t first_vector);

typedef struct step_family {
    int64_t rows, most_vectors;
    step_function *by_vectors[MOST_VECTORS];
} step_family;

#define DEFINE_STEP(name, rows, most, is_packed, vectors)                                             \
    static void name##_##vectors(multiplier *by, const product *p, int64_t row, int64_t first_vector) \
    {                                                                                                 \
        if ((vectors) <= (most)) take_step(by, p, rows, vectors, is_packed, row, first_vector);       \
    }
#define DEFINE_STEPS(name, rows, most, is_packed) \
    DEFINE_STEP(name, rows, most, is_packed, 1)   \
    DEFINE_STEP(name, rows, most, is_packed, 2)   \
    DEFINE_STEP(name, rows, most, is_packed, 3)   \
    DEFINE_STEP(name, rows, most, is_packed, 4)   \
    DEFINE_STEP(name, rows, most, is_packed, 5)   \
    static const step_family name = {rows, most, {name##_1, name##_2, name##_3, name##_4, name##_5}};

DEFINE_STEPS(packed_steps, STEP_ROWS, STEP_VECTORS, true)
DEFINE_STEPS(full_steps, STEP_ROWS, STEP_VECTORS, false)
DEFINE_STEPS(half_steps, HALF_ROWS, HALF_VECTORS, false)
DEFINE_STEPS(row_steps, 1, MOST_VECTORS, false)

/* The last two steps of a row share what is left, since a step of one vector is bound by its loads. */
static void multiply_rows(multiplier *by, const product *p, const step_family *steps, int64_t first, int64_t end)
{
    int64_t vectors = p->columns / LANES;
    for (int64_t done = 0; done < vectors;) {
        int64_t rest = vectors - done;
        int64_t count = rest <= steps->most_vectors ? rest : tft_min((rest + 1) / 2, steps->most_vectors);
        for (int64_t row = first; row < end; row += steps->rows) steps->by_vectors[count - 1](by, p, row, done);
        done += count;
    }
}

void multiply(multiplier *by, const product *p)
{
    if (by->arithmetic != FP32) {
        multiply_rounded(by, p);
        return;
    }
    int64_t rows = p->rows;
    int64_t rest = p->left.is_packed || rows % STEP_ROWS > HALF_ROWS ? 0 : rows % STEP_ROWS;
    if (rows > rest) multiply_rows(by, p, p->left.is_packed ? &packed_steps : &full_steps, 0, rows - rest);
    if (rest) multiply_rows(by, p, rest == 1 ? &row_steps : &half_steps, rows - rest, rows);
}

static void pack_plainly(float *panel, matrix from, int64_t first_depth)
{
    for (int64_t k = first_depth; k < from.depth; k++) {
        for (int64_t i = 0; i < PANEL; i += LANES) store(panel + k * PANEL + i, splat(0));
        for (int64_t i = 0; i < from.rows; i++)
            panel[k * PANEL + i] = from.data[i * from.row_stride + k * from.depth_stride];
    }
}

static void pack_transposing(float *panel, matrix from)
{
    int64_t k = 0;
    for (; k + LANES <= from.depth; k += LANES) {
        for (int64_t first = 0; first < PANEL; first += LANES) {
            vector square[LANES];
#pragma GCC unroll 16
            for (int64_t i = 0; i < LANES; i++)
                square[i] = first + i < from.rows ? load(from.data + (first + i) * from.row_stride + k) : splat(0);
            transpose(square);
#pragma GCC unroll 16
            for (int64_t i = 0; i < LANES; i++) store(panel + (k + i) * PANEL + first, square[i]);
        }
    }
    pack_plainly(panel, from, k);
}

/* Reads memory in the order in which it lies. */
static void pack_copying(float *to, int64_t stride, matrix from)
{
    int64_t whole = from.rows / PANEL;
    for (int64_t k = 0; k < from.depth; k++) {
        const float *source = from.data + k * from.depth_stride;
        float *target = to + k * PANEL;
        for (int64_t panel = 0; panel < whole; panel++, source += PANEL, target += stride) {
            for (int64_t i = 0; i < PANEL; i += LANES) store(target + i, load(source + i));
        }
        for (int64_t i = 0; from.rows % PANEL && i < PANEL; i += LANES)
            store(target + i, i < from.rows % PANEL ? load_some(source + i, from.rows % PANEL - i) : splat(0));
    }
}

operand pack_panels(float *to, matrix from)
{
    int64_t stride = padded(from.depth) * PANEL;
    if (from.row_stride == 1) pack_copying(to, stride, from);
    for (int64_t row = 0; from.row_stride != 1 && row < from.rows; row += PANEL) {
        matrix part = from;
        part.data += row * from.row_stride;
        part.rows = tft_min(PANEL, from.rows - row);
        if (from.depth_stride == 1) {
            pack_transposing(to + row / PANEL * stride, part);
        } else {
            pack_plainly(to + row / PANEL * stride, part, 0);
        }
    }
    return (operand){to, stride, true, PANEL};
}

operand pack_right(const multiplier *by, float *to, matrix from)
{
    return by->arithmetic == FP32 ? pack_panels(to, from) : pack_rounded(to, from, false);
}

operand pack_left(const multiplier *by, float *to, matrix from)
{
    if (by->arithmetic != FP32) return pack_rounded(to, from, true);
    if (from.depth_stride == 1) return (operand){from.data, from.row_stride};
    if (from.row_stride == 1 && from.rows % STEP_ROWS == 0) return (operand){from.data, PANEL, true, from.depth_stride};
    return pack_panels(to, from);
}
