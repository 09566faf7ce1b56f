/* Activations as stream.cu multiplies them, for BATCH_TILE rows of x at a time.
 *
 * FP32 units take floats. On tensor cores, fp16 and int8 activations are exact in f16, and an exact activation is the
 * sum of three bf16, its PLANES. Each plane of each row is one of a product's COLUMNS, and there is room for
 * HELD_COLUMNS.
 *
 * A band is 32 neighbours of every column, and bands follow each other. In a band, a column's four runs of eight lie
 * together. Warpgroups instead take four cores, of which core p has pair p of each run. */

constexpr int COLUMNS = BATCH_TILE * PLANES;
constexpr int RUN_BYTES = 8 * STAGED_BYTES;
constexpr int BAND_BYTES = HELD_COLUMNS * 4 * RUN_BYTES;
constexpr int SLAB_BYTES = SLAB / 32 * BAND_BYTES;
constexpr index_t SLABS = divide_up(x_type::width, SLAB);

/* Runs are numbered band by band, so that neighbouring threads read and write neighbours. */
template <int ROWS> struct run_place {
    int row;
    index_t first;

    DEVICE run_place(unsigned_index_t run) : row(run / 4 % ROWS), first(run / 4 / ROWS * 32 + run % 4 * 8)
    {
    }
};

/* Each plane keeps a further eight bits of the significand. */
DEVICE float plane_of(float value, int plane)
{
    const float high = __uint_as_float(__float_as_uint(value) & 0xFFFF0000U);
    const float both = __uint_as_float(__float_as_uint(value) & 0xFFFFFF00U);
    return plane == 0 ? high : plane == 1 ? both - high : value - both;
}

DEVICE uint32_t staged_pair(float low, float high, int plane)
{
    return PLANES == 1 ? f16_pair(low, high) : bf16_pair(plane_of(low, plane), plane_of(high, plane));
}

DEVICE void stage_plane(char *band, int column, int run, const float (&values)[8], int plane)
{
    uint32_t pairs[4];
#pragma unroll
    for (int p = 0; p < 4; p++) {
        pairs[p] = staged_pair(values[2 * p], values[2 * p + 1], plane);
        if (ON_WARPGROUPS) ((uint32_t *)band)[(p * HELD_COLUMNS + column) * 4 + run] = pairs[p];
    }
    if (!ON_WARPGROUPS) ((uint4 *)band)[column * 4 + run] = {pairs[0], pairs[1], pairs[2], pairs[3]};
}

/* Rounds and writes the eight values from `first` on of one row of the tile. `factor` is that of int8. */
DEVICE void stage_run(char *staged, int row, index_t first, float (&values)[8], float factor)
{
#pragma unroll
    for (int i = 0; i < 8; i++) {
        if (ROUNDING == ROUND_INT8) values[i] = int8_level(values[i], factor);
        if (ROUNDING == ROUND_FP16 && STAGED_BYTES == 4) values[i] = widen(narrow<f16>(values[i]));
    }
    char *band = staged + (int64_t)(first / 32) * BAND_BYTES;
    if (STAGED_BYTES == 4) return write_bundle<8>((float *)band + row * 32 + first % 32, values);
#pragma unroll
    for (int plane = 0; plane < PLANES; plane++) stage_plane(band, row * PLANES + plane, first % 32 / 8, values, plane);
}
