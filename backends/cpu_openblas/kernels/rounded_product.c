/* The product of mixed precision: operands are rounded to bf16 as they are packed, and sums are FP32.
 *
 * A panel is a run of squares, each 16 rows by 32 of depth in 16 x 16 words. A word holds depths k and k + 16 of the
 * square. The left operand's squares are [row][k], and the right's are [k][row], as AMX takes them. */
#include "product.h"

enum { SQUARE_DEPTH = 2 * PANEL, SQUARE = PANEL * PANEL, BLOCK = 2 * PANEL, CHUNK_SQUARES = 16 };

typedef uint32_t bits __attribute__((vector_size(4 * LANES)));

/* To the nearest, with ties away from zero. */
static vector pair_up(vector low, vector high)
{
    return (vector)(((bits)low + 0x8000) >> 16 | (((bits)high + 0x8000) & 0xFFFF0000));
}

static vector load_or_zeros(const float *data, int64_t offset, int64_t count)
{
    return count > 0 ? load_some(data + offset, count) : splat(0);
}

static void pair_along_rows(float *square, matrix from)
{
    for (int64_t row = 0; row < PANEL; row++) {
        int64_t depth = row < from.rows ? from.depth : 0;
        for (int64_t k = 0; k < PANEL; k += LANES) {
            int64_t offset = row * from.row_stride + k;
            store(square + row * PANEL + k, pair_up(load_or_zeros(from.data, offset, depth - k),
                                                    load_or_zeros(from.data, offset + PANEL, depth - k - PANEL)));
        }
    }
}

static void pair_across_rows(float *square, matrix from)
{
    for (int64_t k = 0; k < PANEL; k++) {
        for (int64_t row = 0; row < PANEL; row += LANES) {
            int64_t offset = k * from.depth_stride + row;
            vector low = load_or_zeros(from.data, offset, k < from.depth ? from.rows - row : 0);
            vector high = load_or_zeros(from.data, offset + PANEL * from.depth_stride,
                                        k + PANEL < from.depth ? from.rows - row : 0);
            store(square + k * PANEL + row, pair_up(low, high));
        }
    }
}

static void pack_square(float *to, matrix from, bool is_left)
{
    _Alignas(LINE_BYTES) float gathered[PANEL * SQUARE_DEPTH];
    _Alignas(LINE_BYTES) float flipped[SQUARE];
    if (from.row_stride != 1 && from.depth_stride != 1) {
        pack_panels(gathered, from);
        from = (matrix){gathered, from.rows, from.depth, 1, PANEL};
    }
    bool is_along_rows = from.depth_stride == 1;
    (is_along_rows ? pair_along_rows : pair_across_rows)(is_along_rows == is_left ? to : flipped, from);
    if (is_along_rows != is_left) pack_panels(to, (matrix){flipped, PANEL, PANEL, PANEL, 1});
}

static operand pack_squares(float *to, int64_t stride, matrix from, bool is_left)
{
    for (int64_t k = 0; k < from.depth; k += SQUARE_DEPTH) {
        for (int64_t row = 0; row < from.rows; row += PANEL) {
            matrix part = {from.data + row * from.row_stride + k * from.depth_stride, tft_min(PANEL, from.rows - row),
                           tft_min(SQUARE_DEPTH, from.depth - k), from.row_stride, from.depth_stride};
            pack_square(to + row / PANEL * stride + k / SQUARE_DEPTH * SQUARE, part, is_left);
        }
    }
    return (operand){to, stride, true};
}

operand pack_rounded(float *to, matrix from, bool is_left)
{
    return pack_squares(to, padded(from.depth) * PANEL, from, is_left);
}

/* A block is a product of one or two panels by one or two, whose depth counts squares. It writes whole panels' rows. */
typedef void block_function(multiplier *by, const product *block);

static inline __attribute__((always_inline)) vector add_pairs(vector sum, vector left, vector right, bool is_native)
{
#if LANES == 16
    if (is_native) {
        __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
        return sum;
    }
#endif
    (void)is_native;
    sum += (vector)((bits)left & 0xFFFF0000) * (vector)((bits)right & 0xFFFF0000);
    return sum + (vector)((bits)left << 16) * (vector)((bits)right << 16);
}

/* Two vectors of STEP_ROWS rows. Where only one is left, it is taken twice. */
static inline __attribute__((always_inline)) void step_by_vectors(const product *b, int64_t row, int64_t column,
                                                                  bool is_native)
{
    int64_t columns[2] = {column, tft_min(column + LANES, b->columns - LANES)};
    const float *left = b->left.data + row / PANEL * b->left.stride + row % PANEL * PANEL;
    const float *right[2];
    vector sums[2 * STEP_ROWS];
    for (int j = 0; j < 2; j++) right[j] = b->right.data + columns[j] / PANEL * b->right.stride + columns[j] % PANEL;
#pragma GCC unroll 16
    for (int i = 0; i < 2 * STEP_ROWS; i++)
        sums[i] = b->start ? load(b->start + (row + i / 2) * b->start_stride + columns[i % 2]) : splat(0);
    for (int64_t k = 0; k < b->depth * PANEL; k++) {
        const float *pairs = left + k / PANEL * SQUARE + k % PANEL;
#pragma GCC unroll 16
        for (int64_t i = 0; i < (int64_t)2 * STEP_ROWS; i++) {
            uint32_t pair = 0;
            memcpy(&pair, pairs + i / 2 * PANEL, sizeof pair);
            sums[i] = add_pairs(sums[i], (vector)(pair + (bits){0}), load(right[i % 2] + k * PANEL), is_native);
        }
    }
#pragma GCC unroll 16
    for (int i = 0; i < 2 * STEP_ROWS; i++) store(b->out + (row + i / 2) * b->out_stride + columns[i % 2], sums[i]);
}

static inline __attribute__((always_inline)) void block_by_vectors(multiplier *by, const product *block, bool is_native)
{
    for (int64_t column = 0; column < block->columns; column += (int64_t)2 * LANES) {
        for (int64_t row = 0; row < block->rows; row += STEP_ROWS) {
            for (int64_t square = 0; square < block->depth; square++) grant_wish(by);
            step_by_vectors(block, row, column, is_native);
        }
    }
}

static void block_emulated(multiplier *by, const product *block)
{
    block_by_vectors(by, block, false);
}

#if LANES == 16
static void block_by_avx512(multiplier *by, const product *block)
{
    block_by_vectors(by, block, true);
}

#define TILE_LOAD(tile, from, stride) \
    __asm__ volatile("tileloadd (%0,%1,4), %%tmm" #tile ::"r"(from), "r"((int64_t)(stride)) : "memory")
#define TILE_STORE(tile, to, stride) \
    __asm__ volatile("tilestored %%tmm" #tile ", (%0,%1,4)" ::"r"(to), "r"((int64_t)(stride)) : "memory")
#define TILE_ADD_PRODUCT(sums, left, right) \
    __asm__ volatile("tdpbf16ps %%tmm" #right ", %%tmm" #left ", %%tmm" #sums ::)

static void configure_tiles(void)
{
    static const struct {
        _Alignas(LINE_BYTES) uint8_t palette;
        uint8_t reserved[15];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } shapes = {1, {0}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
    __asm__ volatile("ldtilecfg %0" ::"m"(shapes));
}

/* Tiles 0 to 3 hold sums, 4 and 5 the left operand, and 6 and 7 the right. */
static void block_by_amx(multiplier *by, const product *b)
{
    static const float zeros[BLOCK] = {0};
    bool is_tall = b->rows > PANEL;
    bool is_wide = b->columns > PANEL;
    const float *start = b->start ? b->start : zeros;
    int64_t start_stride = b->start ? b->start_stride : 0;
    TILE_LOAD(0, start, start_stride);
    if (is_wide) TILE_LOAD(1, start + PANEL, start_stride);
    if (is_tall) TILE_LOAD(2, start + PANEL * start_stride, start_stride);
    if (is_tall && is_wide) TILE_LOAD(3, start + PANEL * start_stride + PANEL, start_stride);
    for (int64_t offset = 0; offset < b->depth * SQUARE; offset += SQUARE) {
        TILE_LOAD(4, b->left.data + offset, PANEL);
        TILE_LOAD(6, b->right.data + offset, PANEL);
        TILE_ADD_PRODUCT(0, 4, 6);
        if (is_wide) TILE_LOAD(7, b->right.data + b->right.stride + offset, PANEL);
        if (is_wide) TILE_ADD_PRODUCT(1, 4, 7);
        if (is_tall) TILE_LOAD(5, b->left.data + b->left.stride + offset, PANEL);
        if (is_tall) TILE_ADD_PRODUCT(2, 5, 6);
        if (is_tall && is_wide) TILE_ADD_PRODUCT(3, 5, 7);
        grant_wish(by);
        grant_wish(by);
    }
    TILE_STORE(0, b->out, b->out_stride);
    if (is_wide) TILE_STORE(1, b->out + PANEL, b->out_stride);
    if (is_tall) TILE_STORE(2, b->out + PANEL * b->out_stride, b->out_stride);
    if (is_tall && is_wide) TILE_STORE(3, b->out + PANEL * b->out_stride + PANEL, b->out_stride);
}
#endif

static void copy_block(float *to, int64_t to_stride, const float *from, int64_t from_stride, const product *block)
{
    for (int64_t row = 0; row < block->rows; row++) {
        for (int64_t i = 0; i < BLOCK; i += LANES) {
            if (i < block->columns) store(to + row * to_stride + i, load(from + row * from_stride + i));
        }
    }
}

/* The last rows, when they do not fill their panels, go through memory that has room for the rest. */
static void multiply_short_block(multiplier *by, block_function *multiply_block, const product *block, float *room)
{
    product roomy = *block;
    roomy.out = room;
    roomy.out_stride = BLOCK;
    if (block->start && block->start_stride) {
        copy_block(room, BLOCK, block->start, block->start_stride, block);
        roomy.start = room;
        roomy.start_stride = BLOCK;
    }
    multiply_block(by, &roomy);
    copy_block(block->out, block->out_stride, room, BLOCK, block);
}

/* `strip` has the rows and the depth of a block, and all columns. */
static void multiply_strip(multiplier *by, block_function *multiply_block, const product *strip)
{
    _Alignas(LINE_BYTES) float room[BLOCK * BLOCK];
    if (strip->rows % PANEL) memset(room, 0, (size_t)padded(strip->rows) * BLOCK * sizeof *room);
    for (int64_t column = 0; column < strip->columns; column += BLOCK) {
        product block = *strip;
        block.columns = tft_min(BLOCK, strip->columns - column);
        block.right.data += column / PANEL * strip->right.stride;
        block.out += column;
        if (block.start) block.start += column;
        if (strip->rows % PANEL) {
            multiply_short_block(by, multiply_block, &block, room);
        } else {
            multiply_block(by, &block);
        }
    }
}

static block_function *start_blocks(const multiplier *by TFT_UNUSED)
{
#if LANES == 16
    if (by->arithmetic == BF16_BY_AVX512) return block_by_avx512;
    if (by->arithmetic == BF16_BY_AMX) {
        configure_tiles();
        return block_by_amx;
    }
#endif
    return block_emulated;
}

void multiply_rounded(multiplier *by, const product *p)
{
    enum { CHUNK_DEPTH = CHUNK_SQUARES * SQUARE_DEPTH, CHUNK_FLOATS = CHUNK_SQUARES * SQUARE };
    _Alignas(LINE_BYTES) float squares[2 * CHUNK_FLOATS];
    block_function *multiply_block = start_blocks(by);
    for (int64_t row = 0; row < p->rows; row += BLOCK) {
        product strip = *p;
        strip.rows = tft_min(BLOCK, p->rows - row);
        strip.out += row * p->out_stride;
        if (p->start) strip.start += row * p->start_stride;
        for (int64_t k = 0; k < p->depth; k += CHUNK_DEPTH) {
            int64_t depth = tft_min(CHUNK_DEPTH, p->depth - k);
            strip.depth = tft_divide_up(depth, SQUARE_DEPTH);
            strip.right.data = p->right.data + k / SQUARE_DEPTH * SQUARE;
            if (p->left.is_packed) {
                strip.left.data = p->left.data + row / PANEL * p->left.stride + k / SQUARE_DEPTH * SQUARE;
            } else {
                matrix rows = {p->left.data + row * p->left.stride + k, strip.rows, depth, p->left.stride, 1};
                strip.left = pack_squares(squares, CHUNK_FLOATS, rows, true);
            }
            multiply_strip(by, multiply_block, &strip);
            strip.start = strip.out;
            strip.start_stride = strip.out_stride;
        }
    }
}
