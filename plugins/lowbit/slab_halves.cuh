/* One slab of stream.cu on tensor cores, from compute 7.5.
 *
 * Tensor cores cut their sums short where FP32 would round, so a sum is kept there for only one slab. */

constexpr bool IS_BF16 = PLANES > 1;
constexpr int COLUMN_TILES = divide_up(HELD_COLUMNS, 8);

/* An int4 code becomes the last bits of a number whose last place is 1. In f16 there is room for it four bits higher,
 * as 1024 + 16 x code, which saves a shift. */
DEVICE uint32_t pair_of_levels(uint32_t word, int run, int pair)
{
    constexpr uint32_t BOTH = 0x10001U;
    if (BITS == 2) return word << 2 * (run % 2 * 4 + pair) & 0xC000 * BOTH;
    constexpr uint32_t BF16_1 = 0x3F80 * BOTH, BF16_128 = 0x4300 * BOTH, BF16_MINUS_136 = 0xC308 * BOTH;
    constexpr uint32_t F16_1 = 0x3C00 * BOTH, F16_1024 = 0x6400 * BOTH, F16_MINUS_1032 = 0xE408 * BOTH;
    constexpr uint32_t F16_SIXTEENTH = 0x2C00 * BOTH, F16_MINUS_72 = 0xD480 * BOTH;
    if (IS_BF16)
        return fma_halves<IS_BF16>(mask_and_set(word >> 4 * pair, 0xF * BOTH, BF16_128), BF16_1, BF16_MINUS_136);
    const uint32_t bytes = word >> pair / 2 * 8;
    if (pair % 2) return fma_halves<IS_BF16>(mask_and_set(bytes, 0xF0 * BOTH, F16_1024), F16_SIXTEENTH, F16_MINUS_72);
    return fma_halves<IS_BF16>(mask_and_set(bytes, 0xF * BOTH, F16_1024), F16_1, F16_MINUS_1032);
}

/* A tensor core's operand: half of a run of each of the lane's two rows. */
DEVICE uint4 levels_of(const lane_codes &codes, int run, int half)
{
    const uint32_t even = codes.word(0, run);
    const uint32_t odd = codes.word(1, run);
    return {pair_of_levels(even, run, 2 * half), pair_of_levels(odd, run, 2 * half),
            pair_of_levels(even, run, 2 * half + 1), pair_of_levels(odd, run, 2 * half + 1)};
}

struct warp_sums {
    float2 of[TILES][COLUMN_TILES][2] = {};

#if ON_WARPGROUPS
    /* While a warpgroup waits for its products, the others decode. */
    DEVICE void multiply(const lane_codes (&codes)[1], const char *slab)
    {
        uint4 a[8];
#pragma unroll
        for (int i = 0; i < 8; i++) a[i] = levels_of(codes[0], i / 2, i % 2);
        const cores b(slab, 16 * HELD_COLUMNS, CORE_BYTES);
        pin_all<32>((uint32_t *)a);
        products_begin();
#pragma unroll
        for (int i = 0; i < 8; i++) start_halves_product<HELD_COLUMNS, IS_BF16>((float *)of, a[i], b.at(16 * i), i > 0);
        products_wait<0>();
        pin_all<HELD_COLUMNS / 2>((float *)of);
    }
#else
    DEVICE void add_run(const lane_codes (&codes)[TILES], int run, const char *band)
    {
        uint4 a[TILES][2];
#pragma unroll
        for (int i = 0; i < 2 * TILES; i++) a[i / 2][i % 2] = levels_of(codes[i / 2], run, i % 2);
#pragma unroll
        for (int j = 0; j < COLUMN_TILES; j++) {
            const int column = 8 * j + 8 <= COLUMNS ? 8 * j + lane() / 4 : smaller(8 * j + lane() / 4, COLUMNS - 1);
            const uint4 b = ((const uint4 *)band)[4 * column + lane() % 4];
#pragma unroll
            for (int tile = 0; tile < TILES; tile++) {
                multiply_halves<IS_BF16>(of[tile][j][0], of[tile][j][1], a[tile][0], b.x, b.y);
                multiply_halves<IS_BF16>(of[tile][j][0], of[tile][j][1], a[tile][1], b.z, b.w);
            }
        }
    }

    DEVICE void multiply(const lane_codes (&codes)[TILES], const char *slab)
    {
#pragma unroll
        for (int run = 0; run < 4; run++) add_run(codes, run, slab + run * BAND_BYTES);
    }
#endif

    DEVICE void add_scaled(const warp_sums &slab, int tile, float2 scales)
    {
#pragma unroll
        for (int i = 0; i < 2 * COLUMN_TILES; i++) {
            of[tile][i / 2][i % 2].x += slab.of[tile][i / 2][i % 2].x * (i % 2 ? scales.y : scales.x);
            of[tile][i / 2][i % 2].y += slab.of[tile][i / 2][i % 2].y * (i % 2 ? scales.y : scales.x);
        }
    }

    /* To `to[column * pitch + row]`. */
    DEVICE void write(float *to, int pitch) const
    {
#pragma unroll
        for (int i = 0; i < TILES * COLUMN_TILES; i++) {
            const float2(&own)[2] = of[i / COLUMN_TILES][i % COLUMN_TILES];
            const int column = i % COLUMN_TILES * 8 + lane() % 4 * 2;
            float *at = to + column * pitch + i / COLUMN_TILES * TILE_ROWS + lane() / 4 * 2;
            if (column < COLUMNS) *(float2 *)at = {own[0].x, own[1].x};
            if (column + 1 < COLUMNS) *(float2 *)(at + pitch) = {own[0].y, own[1].y};
        }
    }
};
