/* A batched product of SIZE_M x SIZE_K by SIZE_K x SIZE_N, in SPLITS stretches of k.
 *
 * An operand with K_INNER is given as rows along m or n; without, as rows along k. A block makes TILE_M x
 * TILE_N of one split, with WARPS_M x (WARPS / WARPS_M) warps, through STAGES buffers of TILE_K. With
 * several splits the results are partial, [split, batch, SIZE_M, SIZE_N], and the launch with JOINS adds them in order.
 */

#if JOINS

template <class From, class To> DEVICE void add_splits(From from, To to, index_t thread)
{
    constexpr index_t RUNS = divide_up(To::width, 4);
    if (!To::present || thread < 0 || thread >= To::rows * RUNS) return;
    float total[4] = {};
#pragma unroll 16
    for (int split = 0; split < SPLITS; split++) {
        float part[4];
        read_run<4>(from, split * To::rows + thread / RUNS, thread % RUNS * 4, part);
#pragma unroll
        for (int i = 0; i < 4; i++) total[i] += part[i];
    }
    write_run<4>(to, thread / RUNS, thread % RUNS * 4, total);
}

DEVICE void run(const Args &args)
{
    add_splits(args.partial_product, args.product, global_thread());
    add_splits(args.partial_row_sum, args.row_sum,
               global_thread() - product_type::rows * divide_up(product_type::width, 4));
}

#else

constexpr int WARP_M = TILE_M / WARPS_M;
constexpr int WARP_N = TILE_N / (WARPS / WARPS_M);
constexpr index_t TILES_M = divide_up(SIZE_M, TILE_M);
constexpr index_t TILES_N = divide_up(SIZE_N, TILE_N);
constexpr index_t SPLIT_STEPS = divide_up(divide_up(SIZE_K, TILE_K), SPLITS);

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

/* One matrix of a batch. Its rows are evenly spaced, which spares each load a division. */
template <class Tensor, index_t ROW_COUNT> struct matrix_of : Tensor {
    DEVICE matrix_of(Tensor all, index_t batch)
    {
        this->data = all.data + Tensor::row(batch * ROW_COUNT);
    }

    static DEVICE index_t row(index_t r)
    {
        return ROW_COUNT > 1 ? r * Tensor::row(1) : 0;
    }
};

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
    const index_t first_n = blockIdx.x % TILES_N * TILE_N;
    const index_t first_m = blockIdx.x / TILES_N % TILES_M * TILE_M;
    const index_t batch = blockIdx.x / (TILES_N * TILES_M) % BATCHES;
    const index_t split = blockIdx.x / (TILES_N * TILES_M * BATCHES);
    const int steps = (int)smaller(SPLIT_STEPS, divide_up(SIZE_K, TILE_K) - split * SPLIT_STEPS);
    const int warp_m = warp() % WARPS_M * WARP_M;
    const int warp_n = warp() / WARPS_M * WARP_N;
    auto load_step = [&](int step) {
        if (step < steps) {
            load_operand<A_K_INNER, SIZE_M>(a_stage(step), args.a, batch, first_m,
                                            (split * SPLIT_STEPS + step) * TILE_K);
            load_operand<B_K_INNER, SIZE_N>(b_stage(step), args.b, batch, first_n,
                                            (split * SPLIT_STEPS + step) * TILE_K);
        }
        copies_commit();
    };

    sums<WARP_M> out[WARP_N / 16] = {};
    /* The warps take turns at the blocks of 16 rows whose sums are wanted. */
    constexpr int SUM_BLOCKS = divide_up(TILE_M / 16, WARPS);
    sums<16> row_sums[SUM_BLOCKS] = {};
    const bool sums_rows = row_sum_type::present && first_n == 0;
#pragma unroll
    for (int step = 0; step < STAGES - 1; step++) load_step(step);
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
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

    const index_t first_row = (split * BATCHES + batch) * SIZE_M + first_m;
#pragma unroll
    for (int n = 0; n < WARP_N / 16; n++) {
        out[n].each(warp_n + 16 * n, [&](int row, int column, float2 sum) {
            if (first_m + warp_m + row < SIZE_M)
                write_pair(args.product, first_row + warp_m + row, first_n + column, sum);
        });
    }
#pragma unroll
    for (int i = 0; i < 2 * SUM_BLOCKS; i++) {
        const int row = 16 * (i / 2 * WARPS + warp()) + i % 2 * 8 + lane() / 4;
        const bool writes = sums_rows && lane() % 4 == 0 && row < TILE_M && first_m + row < SIZE_M;
        if (writes) write_one(args.row_sum, first_row + row, 0, row_sums[i / 2].pairs[i % 2][0].x);
    }
}

#endif
