/* Stages all of x for stream.cu, as `staged` [tile of rows, bytes], with zeros up to a whole slab. ROW_SHARES blocks
 * share BLOCK_ROWS rows. For int8 both are 1, and `factors` gets each row's. */

DEVICE void run(const Args &args)
{
    const index_t first_row = blockIdx.x / ROW_SHARES * BLOCK_ROWS;
    const float factor = ROUNDING == ROUND_INT8 ? int8_factor(block_largest(args.x, first_row)) : 1;
    if (ROUNDING == ROUND_INT8 && threadIdx.x == 0) args.factors.data[first_row] = factor;
#pragma unroll 4
    for (index_t run = blockIdx.x % ROW_SHARES * THREADS + threadIdx.x; run < BLOCK_ROWS * SLABS * SLAB / 8;
         run += ROW_SHARES * THREADS) {
        const run_place<BLOCK_ROWS> at(run);
        const index_t row = first_row + at.row;
        if (row >= x_type::rows) continue;
        float values[8];
        read_run<8>(args.x, row, at.first, values);
        stage_run((char *)args.staged.data + args.staged.row(row / BATCH_TILE), row % BATCH_TILE, at.first, values,
                  factor);
    }
}
