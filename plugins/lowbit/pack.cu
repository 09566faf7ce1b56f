/* Packs a weight by the rule's SCALE_FORMULA and LEVEL_FORMULA. A warp takes one group of a row.
 *
 * Where a whole matrix shares a scale, a first launch that MEASURES leaves the largest magnitude and the sum of
 * magnitudes of each of its PARTS in `parts`. Sums are in FP64, as on the CPU. */

constexpr index_t COLUMNS = weight_type::width;

struct magnitudes {
    float largest = 0;
    double total = 0;

    DEVICE void add(const float *weights, index_t first, index_t end, index_t step)
    {
#pragma unroll 4
        for (index_t i = first; i < end; i += step) {
            largest = larger_magnitude(largest, weights[i]);
            total += fabsf(weights[i]);
        }
    }

    DEVICE void join_lanes()
    {
        largest = warp_largest(largest);
#pragma unroll
        for (int offset = 16; offset > 0; offset /= 2) total += __shfl_xor_sync(~0U, total, offset);
    }
};

DEVICE void measure_part(const Args &args)
{
    const index_t part = global_warp();
    if (part >= parts_type::rows) return;
    constexpr index_t COUNT = SCALE_ROWS * COLUMNS;
    magnitudes own;
    own.add(args.weight.data + part / PARTS * COUNT, part % PARTS * 32 + lane(), COUNT, 32 * PARTS);
    own.join_lanes();
    if (lane() < 2) args.parts.data[2 * part + lane()] = lane() ? own.total : own.largest;
}

DEVICE float scale_of(const Args &args, index_t row, index_t first, index_t end)
{
    magnitudes all;
    if (!parts_type::present) all.add(args.weight.data + row * COLUMNS, first + lane(), end, 32);
    for (int part = lane(); parts_type::present && part < PARTS; part += 32) {
        const index_t at = 2 * (row / SCALE_ROWS * PARTS + part);
        all.largest = larger_magnitude(all.largest, (float)args.parts.data[at]);
        all.total += args.parts.data[at + 1];
    }
    all.join_lanes();
    const float largest = all.largest;
    const float mean = (float)(all.total / ((double)SCALE_ROWS * (end - first)));
    return largest == largest ? (SCALE_FORMULA) : largest;
}

DEVICE float level_of(float weight, float scale)
{
    const float threshold = THRESHOLD;
    return (LEVEL_FORMULA);
}

DEVICE void run(const Args &args)
{
    if (MEASURES) return measure_part(args);
    const index_t row = global_warp() / GROUPS;
    const index_t group = global_warp() % GROUPS;
    if (row >= weight_type::rows) return;
    const index_t first = group * SCALE_COLUMNS;
    const index_t end = smaller(first + SCALE_COLUMNS, COLUMNS);
    const float scale = scale_of(args, row, first, end);
    if (lane() == 0 && row % SCALE_ROWS == 0) args.scale.data[row / SCALE_ROWS * GROUPS + group] = scale;
    constexpr int IN_BYTE = 8 / BITS;
    for (index_t column = first + IN_BYTE * lane(); column < end; column += IN_BYTE * 32) {
        float weights[IN_BYTE];
        read_run<IN_BYTE>(args.weight, row, column, weights);
        unsigned byte = 0;
#pragma unroll
        for (int i = 0; i < IN_BYTE; i++)
            byte |= code_of_level(BITS, column + i < end ? level_of(weights[i], scale) : 0) << BITS * i;
        args.packed.data[args.packed.row(row) + column / IN_BYTE] = byte;
    }
}
