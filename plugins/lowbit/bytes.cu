/* Rounds x to int8 for integers.cu, with a block for each row. `bytes` is [tile of rows, slab, row, 128], and `steps`
 * has the size of one level of each row.
 *
 * A thread takes the 16 columns that one word of a record stands for, and puts them in the order in which four shifts
 * of that word give its levels. */

constexpr index_t SLABS = divide_up(x_type::width, SLAB);

/* The sum's last bits are the whole number, in two's complement. No magnitude is above 127. */
DEVICE uint32_t byte_of(float value, float factor)
{
    return __float_as_uint(rintf(value * factor) + 12582912.0F) & 0xFF;
}

DEVICE void run(const Args &args)
{
    const index_t row = blockIdx.x;
    const index_t sample = smaller(row, x_type::rows - 1);
    const float factor = int8_factor(block_largest(args.x, sample));
    if (threadIdx.x == 0) args.steps.data[row] = factor > 0 ? 1 / factor : not_a_number();
#pragma unroll 2
    for (index_t word = threadIdx.x; word < 8 * SLABS; word += THREADS) {
        const index_t slab = word / 8;
        const int half = word % 8 / 4;
        const int owner = word % 4;
        float first[8], second[8];
        read_run<8>(args.x, sample, slab * SLAB + 64 * half + 8 * owner, first);
        read_run<8>(args.x, sample, slab * SLAB + 64 * half + 8 * owner + 32, second);
        uint32_t *to =
            (uint32_t *)(args.bytes.data + ((row / BYTE_TILE * SLABS + slab) * BYTE_TILE + row % BYTE_TILE) * SLAB);
#pragma unroll
        for (int shift = 0; shift < 4; shift++) {
            to[((4 * half + shift) ^ row % 8) * 4 + owner] =
                byte_of(second[2 * shift], factor) | byte_of(first[2 * shift], factor) << 8 |
                byte_of(second[2 * shift + 1], factor) << 16 | byte_of(first[2 * shift + 1], factor) << 24;
        }
    }
}
