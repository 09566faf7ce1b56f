/* The product on tensor cores, with WARPS_M x (WARPS / WARPS_M) warps and STAGES buffers. */

constexpr int WARP_M = TILE_M / WARPS_M;
constexpr int WARP_N = TILE_N / (WARPS / WARPS_M);

template <int OUTER, bool K_INNER> using operand_tile = tile<K_INNER ? OUTER : TILE_K, K_INNER ? TILE_K : OUTER>;
typedef operand_tile<TILE_M, A_K_INNER> a_tile;
typedef operand_tile<TILE_N, B_K_INNER> b_tile;
static_assert(STAGES * (a_tile::bytes + b_tile::bytes) <= SHARED_BYTES, "the stages fit");

DEVICE a_tile a_stage(int step)
{
    return {(real *)(shared_memory() + step % STAGES * (a_tile::bytes + b_tile::bytes))};
}

DEVICE b_tile b_stage(int step)
{
    return {(real *)((char *)a_stage(step).data + a_tile::bytes)};
}

template <bool K_INNER, index_t EXTENT, class Tile, class Tensor>
DEVICE void load_operand(Tile to, Tensor from, index_t batch, index_t outer, index_t k)
{
    const matrix_of<Tensor, K_INNER ? EXTENT : SIZE_K> matrix(from, batch);
    if (K_INNER) {
        load_tile(to, matrix, {outer, 1, (int)smaller(EXTENT - outer, 1024)}, k);
    } else {
        load_tile(to, matrix, {k, 1, SIZE_K % TILE_K ? (int)smaller(SIZE_K - k, TILE_K) : TILE_K}, outer);
    }
}

DEVICE void run(const Args &args)
{
    const block_share share;
    const int warp_m = warp() % WARPS_M * WARP_M;
    const int warp_n = warp() / WARPS_M * WARP_N;
    auto load_step = [&](int step) {
        if (step < share.steps) {
            const index_t k = share.first_k + step * TILE_K;
            load_operand<A_K_INNER, SIZE_M>(a_stage(step), args.a, share.batch, share.first_m, k);
            load_operand<B_K_INNER, SIZE_N>(b_stage(step), args.b, share.batch, share.first_n, k);
        }
        copies_commit();
    };

    sums<WARP_M> out[WARP_N / 16] = {};
    /* The warps take turns at the blocks of 16 rows whose sums are wanted. */
    constexpr int SUM_BLOCKS = divide_up(TILE_M / 16, WARPS);
    sums<16> row_sums[SUM_BLOCKS] = {};
    const bool sums_rows = row_sum_type::present && share.first_n == 0;
#pragma unroll
    for (int step = 0; step < STAGES - 1; step++) load_step(step);
#pragma unroll 1
    for (int step = 0; step < share.steps; step++) {
        copies_wait<STAGES - 2>();
        __syncthreads();
        load_step(step + STAGES - 1);
        const a_tile a = a_stage(step);
        const b_tile b = b_stage(step);
        multiply_shared<WARP_N / 16, TILE_K, A_K_INNER, B_K_INNER>(
            out, A_K_INNER ? a.at(warp_m, 0) : a.at(0, warp_m), a.stride, B_K_INNER ? b.at(warp_n, 0) : b.at(0, warp_n),
            b.stride);
#pragma unroll
        for (int i = 0; i < SUM_BLOCKS; i++) {
            const int top = 16 * (i * WARPS + warp());
            if (sums_rows && top < TILE_M)
                add_rows<TILE_K, A_K_INNER>(row_sums[i], A_K_INNER ? a.at(top, 0) : a.at(0, top), a.stride);
        }
    }

#pragma unroll
    for (int n = 0; n < WARP_N / 16; n++) {
        out[n].each(warp_n + 16 * n, [&](int row, int column, float2 sum) {
            if (share.first_m + warp_m + row < SIZE_M)
                write_pair(args.product, share.first_row + warp_m + row, share.first_n + column, sum);
        });
    }
#pragma unroll
    for (int i = 0; i < 2 * SUM_BLOCKS; i++) {
        const int row = 16 * (i / 2 * WARPS + warp()) + i % 2 * 8 + lane() / 4;
        const bool writes = sums_rows && lane() % 4 == 0 && row < TILE_M && share.first_m + row < SIZE_M;
        if (writes) write_one(args.row_sum, share.first_row + row, 0, row_sums[i / 2].pairs[i % 2][0].x);
    }
}
