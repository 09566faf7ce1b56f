/* The sum or the maximum of each row of x, in as many equal parts as `result` is wide.
 *
 * SLICES threads share a row and each takes every SLICES-th element; a tree in shared memory then joins
 * them. Neighbouring threads go ALONG the row where that is contiguous, and else across rows. */

constexpr int ROWS = THREADS / SLICES;
constexpr index_t PART = divide_up(x_type::width, result_type::width);

DEVICE float join(float a, float b)
{
    return !IS_MAX ? a + b : b > a ? b : a;
}

DEVICE void run(const Args &args)
{
    float *partials = (float *)shared_memory();
    int slice = ALONG ? threadIdx.x % SLICES : threadIdx.x / ROWS;
    index_t row =
        (index_t)(blockIdx.x / result_type::width) * ROWS + (ALONG ? threadIdx.x / SLICES : threadIdx.x % ROWS);
    index_t part = blockIdx.x % result_type::width;
    index_t end = row < x_type::rows ? smaller((part + 1) * PART, x_type::width) : 0;
    float value = IS_MAX ? __uint_as_float(0xFF800000U) : 0;
#pragma unroll 8
    for (index_t i = part * PART + slice; i < end; i += SLICES)
        value = join(value, widen(args.x.data[x_type::row(row) + i * x_type::step]));
#pragma unroll
    for (int half = SLICES / 2; half > 0; half /= 2) {
        if (slice >= half && slice < 2 * half) partials[threadIdx.x] = value;
        __syncthreads();
        if (slice < half) value = join(value, partials[threadIdx.x + half * (ALONG ? 1 : ROWS)]);
    }
    if (slice == 0 && row < x_type::rows) write_one(args.result, row, part, value);
}
