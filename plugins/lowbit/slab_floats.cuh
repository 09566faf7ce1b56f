/* One slab of stream.cu in plain FP32, for any card. A lane sums its own runs, and the four lanes of a row meet last.
 */

/* An int4 code becomes the last bits of a number whose last place is 1. */
DEVICE float level_in(uint32_t word, int run, int column)
{
    if (BITS == 2) return __uint_as_float(word << (run % 2 * 8 + column / 2 * 2 + 16 - column % 2 * 16) & 0xC0000000U);
    return __uint_as_float((word >> (column / 2 * 4 + column % 2 * 16) & 15) | 0x4B000000U) - 8388616.0F;
}

struct warp_sums {
    float of[2 * TILES][BATCH_TILE] = {};

    DEVICE void add_run(const lane_codes (&codes)[TILES], int run, const char *band)
    {
        float levels[2 * TILES][8];
#pragma unroll
        for (int i = 0; i < 16 * TILES; i++)
            levels[i / 8][i % 8] = level_in(codes[i / 16].word(i / 8 % 2, run), run, i % 8);
#pragma unroll
        for (int sample = 0; sample < BATCH_TILE; sample++) {
            float x[8];
            read_bundle<8>((const float *)band + 32 * sample + 8 * (lane() % 4), x);
#pragma unroll
            for (int i = 0; i < 16 * TILES; i++) of[i / 8][sample] += levels[i / 8][i % 8] * x[i % 8];
        }
    }

    DEVICE void multiply(const lane_codes (&codes)[TILES], const char *slab)
    {
#pragma unroll
        for (int run = 0; run < 4; run++) add_run(codes, run, slab + run * BAND_BYTES);
    }

    DEVICE void add_scaled(const warp_sums &slab, int tile, float2 scales)
    {
#pragma unroll
        for (int sample = 0; sample < BATCH_TILE; sample++) {
            of[2 * tile][sample] += slab.of[2 * tile][sample] * scales.x;
            of[2 * tile + 1][sample] += slab.of[2 * tile + 1][sample] * scales.y;
        }
    }

    /* To `to[sample * pitch + row]`. */
    DEVICE void write(float *to, int pitch) const
    {
#pragma unroll
        for (int i = 0; i < TILES * BATCH_TILE; i++) {
            const int tile = i / BATCH_TILE;
            const int sample = i % BATCH_TILE;
            const float2 pair = {lane_sum<4>(of[2 * tile][sample]), lane_sum<4>(of[2 * tile + 1][sample])};
            if (lane() % 4 == 0) *(float2 *)(to + sample * pitch + tile * TILE_ROWS + lane() / 4 * 2) = pair;
        }
    }
};
