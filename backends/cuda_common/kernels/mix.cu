/* mix and its backward pass. LANES lanes share a row, and each takes every LANES-th run of eight columns.
 * The backward pass keeps a float for each row and variable in shared memory. */

constexpr int VARIABLES = logits_type::width;
constexpr int RUNS = divide_up(values_type::width, 8 * LANES);

struct softmax {
    float largest, scale;

    DEVICE softmax(const Args &args, index_t row)
    {
        largest = -3e38F;
        for (int v = lane() % LANES; v < VARIABLES; v += LANES) largest = fmaxf(largest, read_one(args.logits, row, v));
        largest = lane_max<LANES>(largest);
        float total = 0;
        for (int v = lane() % LANES; v < VARIABLES; v += LANES)
            total += rough_exp(read_one(args.logits, row, v) - largest);
        scale = 1 / lane_sum<LANES>(total);
    }

    DEVICE float share(const Args &args, index_t row, int variable) const
    {
        return rough_exp(read_one(args.logits, row, variable) - largest) * scale;
    }
};

DEVICE int column_of(int run)
{
    return 8 * (run * LANES + lane() % LANES);
}

DEVICE void run(const Args &args)
{
    /* Lanes past the last row repeat it, so that whole warps reach the shuffles. */
    const bool valid = global_thread() / LANES < logits_type::rows;
    const index_t row = valid ? global_thread() / LANES : logits_type::rows - 1;
    const softmax weights(args, row);
    float own[RUNS][8] = {};
#if BACKWARD
    float *dots = (float *)shared_memory() + threadIdx.x / LANES * VARIABLES;
    float mean = 0;
#pragma unroll
    for (int r = 0; r < RUNS; r++) read_run<8>(args.d_y, row, column_of(r), own[r]);
#endif
#pragma unroll 4
    for (int v = 0; v < VARIABLES; v++) {
        float share = weights.share(args, row, v);
        float values[RUNS][8];
#pragma unroll
        for (int r = 0; r < RUNS; r++) read_run<8>(args.values, row * VARIABLES + v, column_of(r), values[r]);
#if BACKWARD
        float dot = 0;
#pragma unroll
        for (int i = 0; i < 8 * RUNS; i++) dot += own[i / 8][i % 8] * values[i / 8][i % 8];
        dot = lane_sum<LANES>(dot);
        mean += share * dot;
        if (v % LANES == lane() % LANES) dots[v] = dot;
#else
#pragma unroll
        for (int i = 0; i < 8 * RUNS; i++) own[i / 8][i % 8] += share * values[i / 8][i % 8];
#endif
    }
    if (!valid) return;
#if BACKWARD
    for (int v = lane() % LANES; v < VARIABLES; v += LANES) {
        float share = weights.share(args, row, v);
        write_one(args.d_logits, row, v, share * (dots[v] - mean));
        write_one(args.dots, row, v, dots[v]);
        write_one(args.shares, row * VARIABLES + v, 0, share);
    }
#else
#pragma unroll
    for (int r = 0; r < RUNS; r++) write_run<8>(args.y, row, column_of(r), own[r]);
#endif
}
