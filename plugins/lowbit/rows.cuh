/* Magnitudes over a warp, all of which must call these. */

DEVICE float warp_largest(float largest)
{
#pragma unroll
    for (int offset = 16; offset > 0; offset /= 2)
        largest = larger_magnitude(largest, __shfl_xor_sync(~0U, largest, offset));
    return largest;
}

/* Over share `share` of SHARES that together make a row. */
template <int SHARES, class Tensor> DEVICE float row_largest(Tensor x, index_t row, int share)
{
    float largest = 0;
#pragma unroll 8
    for (index_t column = 4 * (32 * share + lane()); column < Tensor::width; column += 4 * 32 * SHARES) {
        float values[4];
        read_run<4>(x, row, column, values);
#pragma unroll
        for (int i = 0; i < 4; i++) largest = larger_magnitude(largest, values[i]);
    }
    return warp_largest(largest);
}

/* The whole block must call it, with a float of shared memory for each warp. */
template <class Tensor> DEVICE float block_largest(Tensor x, index_t row)
{
    float *of_warps = (float *)shared_memory();
    const float own = row_largest<WARPS>(x, row, warp());
    if (lane() == 0) of_warps[warp()] = own;
    __syncthreads();
    return warp_largest(of_warps[lane() % WARPS]);
}

DEVICE index_t global_warp()
{
    return (index_t)blockIdx.x * WARPS + warp();
}
