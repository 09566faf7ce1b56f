/* What the tiled products share. They multiply batches of SIZE_M x SIZE_K by SIZE_K x SIZE_N, in SPLITS stretches
 * of k. A block makes TILE_M x TILE_N of one split, in steps of TILE_K.
 *
 * An operand with K_INNER is given as rows along m or n; without, as rows along k. With several splits the results
 * are partial, [split, batch, SIZE_M, SIZE_N], and matmul_join.cu adds them. */

struct block_share {
    index_t first_m, first_n, first_k, batch;
    index_t first_row; /* of the result */
    int steps;

    DEVICE block_share()
    {
        constexpr index_t TILES_M = divide_up(SIZE_M, TILE_M);
        constexpr index_t TILES_N = divide_up(SIZE_N, TILE_N);
        constexpr index_t SPLIT_STEPS = divide_up(divide_up(SIZE_K, TILE_K), SPLITS);
        const index_t split = blockIdx.x / (TILES_N * TILES_M * BATCHES);
        first_n = blockIdx.x % TILES_N * TILE_N;
        first_m = blockIdx.x / TILES_N % TILES_M * TILE_M;
        first_k = split * SPLIT_STEPS * TILE_K;
        batch = blockIdx.x / (TILES_N * TILES_M) % BATCHES;
        first_row = (split * BATCHES + batch) * SIZE_M + first_m;
        steps = (int)smaller(SPLIT_STEPS, divide_up(SIZE_K, TILE_K) - split * SPLIT_STEPS);
    }
};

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
