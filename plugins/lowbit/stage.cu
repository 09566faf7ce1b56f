/* Stages all of x for stream.cu, as `staged` [row, plane, bytes], with zeros up to a whole slab. ROW_BLOCKS blocks
 * share a row. For int8, `factors` gets each row's. */

DEVICE void run(const Args &args)
{
    const index_t row = blockIdx.x / ROW_BLOCKS;
    const float factor = ROUNDING == ROUND_INT8 ? int8_factor(block_largest(args.x, row)) : 1;
    if (ROUNDING == ROUND_INT8 && threadIdx.x == 0) args.factors.data[row] = factor;
    char *to = (char *)args.staged.data + args.staged.row(row * PLANES);
    const index_t first = 8 * (blockIdx.x % ROW_BLOCKS * THREADS + threadIdx.x);
#pragma unroll 4
    for (index_t column = first; column < staged_type::width / STAGED_BYTES; column += 8 * ROW_BLOCKS * THREADS) {
        float values[8];
        read_run<8>(args.x, row, column, values);
        stage_run(to + column * STAGED_BYTES, staged_type::width, values, factor);
    }
}
