/* STAGE 0: one block finds the summary of one row, and its percentiles bit by bit, by counting the values below a
 * guess. Sums go over a thread's values, then over lanes, then over warps. Shared memory has a word for each warp.
 * STAGE 1 and 2: one thread for each root of a mean, and then one for each step of each window. Any architecture. */

#if STAGE == 0
DEVICE uint32_t lane_count(uint32_t count)
{
    for (int offset = 16; offset > 0; offset /= 2)
        count += __float_as_uint(__shfl_xor_sync(~0U, __uint_as_float(count), offset));
    return count;
}

DEVICE uint32_t block_count(uint32_t count)
{
    count = lane_count(count);
    if (WARPS == 1) return count;
    uint32_t *by_warp = (uint32_t *)shared_memory();
    if (lane() == 0) by_warp[warp()] = count;
    __syncthreads();
    count = lane_count(lane() < WARPS ? by_warp[lane()] : 0);
    __syncthreads();
    return count;
}

DEVICE void run(const Args &args)
{
    const float *row = args.x.data + (int64_t)blockIdx.x * x_type::width;
    double sum = 0;
    uint32_t count = 0;
    for (index_t i = threadIdx.x; i < x_type::width; i += THREADS) {
        sum += row[i] == row[i] ? row[i] : 0;
        count += row[i] == row[i];
    }
    count = block_count(count);
    uint32_t keys[PERCENTILES] = {};
    for (uint32_t bit = 0x80000000U; bit; bit >>= 1) {
        uint32_t below[PERCENTILES] = {};
        for (index_t i = threadIdx.x; i < x_type::width; i += THREADS) {
            uint32_t key = row[i] == row[i] ? key_of_bits(__float_as_uint(row[i])) : ~0U;
#pragma unroll
            for (int p = 0; p < PERCENTILES; p++) below[p] += key < (keys[p] | bit);
        }
#pragma unroll
        for (int p = 0; p < PERCENTILES; p++) keys[p] |= block_count(below[p]) <= values_before(p, count) ? bit : 0;
    }
    float total = block_sum((float)sum, (float *)shared_memory());
    if (threadIdx.x) return;
    float *summary = args.summary.data + (int64_t)blockIdx.x * SUMMARY_SIZE;
    for (int p = 0; p < PERCENTILES; p++) summary[p] = count ? __uint_as_float(bits_of_key(keys[p])) : not_a_number();
    summary[SUMMARY_MEAN] = count ? total / (float)count : not_a_number();
}
#else
DEVICE void run(const Args &args)
{
    constexpr int64_t WINDOWS = attention_type::width;
    constexpr int64_t SPANS = starts_type::width - 1;
    int64_t item = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (STAGE == 1 && item < attention_type::rows * SPANS)
        args.roots.data[item] =
            root_of_mean(args.attention.data, args.starts.data, WINDOWS, item / SPANS, item % SPANS);
    if (STAGE == 2 && item < attention_type::rows / POSITIONS * WINDOWS) {
        args.distances.data[item] = row_distance(args.attention.data, args.roots.data, POSITIONS, WINDOWS, SPANS,
                                                 item / WINDOWS, item % WINDOWS, args.spans.data[item % WINDOWS]);
    }
}
#endif
