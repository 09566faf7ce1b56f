/* The product on the warpgroups of compute 9.0, each of which makes 64 rows of the tile. Operands must be bf16 in
 * aligned runs of eight. They pass through STAGES buffers, as panels of 64 columns whose rows of 128 bytes have their
 * eight runs swizzled, so that neither the copies nor the products meet a bank twice. */

static_assert(TILE_K == 64 && TILE_M == 16 * WARPS && STAGES >= 3, "the shape that the loop is written for");

template <int OUTER, bool K_INNER, index_t EXTENT, class Tensor> struct operand {
    static constexpr int ROWS = K_INNER ? OUTER : TILE_K;
    static constexpr unsigned RUNS = (K_INNER ? TILE_K : OUTER) / 8;
    static constexpr int PANEL_BYTES = 128 * ROWS;
    static constexpr int BYTES = divide_up(RUNS, 8) * PANEL_BYTES;

    matrix_of<Tensor, K_INNER ? EXTENT : SIZE_K> matrix;
    index_t first;

    DEVICE void load(char *to, index_t first_k) const
    {
        constexpr bool DIVIDES = EXTENT % OUTER == 0 && SIZE_K % TILE_K == 0;
#pragma unroll
        for (unsigned turn = 0; turn < ROWS * RUNS; turn += THREADS) {
            const unsigned row = THREADS % RUNS ? (turn + threadIdx.x) / RUNS : turn / RUNS + threadIdx.x / RUNS;
            const unsigned run = (THREADS % RUNS ? turn + threadIdx.x : threadIdx.x) % RUNS;
            const index_t from_row = (K_INNER ? first : first_k) + row;
            const index_t column = (K_INNER ? first_k : first) + 8 * run;
            const bool valid = DIVIDES || (from_row < (K_INNER ? EXTENT : SIZE_K) && column < Tensor::width);
            if (ROWS * RUNS % THREADS && row >= ROWS) return;
            copy_async(to + run / 8 * PANEL_BYTES + 128 * row + 16 * ((run ^ row) % 8),
                       matrix.data + (valid ? matrix.row(from_row) + column : 0), valid);
        }
    }

    /* The descriptor of the part from `k` on, and from `outer`, which is a multiple of 64. */
    static DEVICE uint64_t at(const char *stage, int k, int outer)
    {
        const int offset = K_INNER ? 128 * outer + 2 * k : outer / 64 * PANEL_BYTES + 128 * k;
        return cores(stage + offset, K_INNER ? 16 : PANEL_BYTES, 1024).at(0) | SWIZZLED;
    }
};

typedef operand<TILE_M, A_K_INNER, SIZE_M, a_type> a_operand;
typedef operand<TILE_N, B_K_INNER, SIZE_N, b_type> b_operand;
constexpr int STAGE_BYTES = a_operand::BYTES + b_operand::BYTES;
static_assert(STAGES * STAGE_BYTES + 2 * CORE_BYTES <= SHARED_BYTES, "the stages fit");

DEVICE char *stage_of(int step)
{
    return shared_memory() + (unsigned)step % STAGES * STAGE_BYTES;
}

/* Two cores, from which a product with A gives the sums of its rows. */
DEVICE uint32_t *ones()
{
    return (uint32_t *)(shared_memory() + STAGES * STAGE_BYTES);
}

template <int FIRST> DEVICE void start_columns(float *sums, uint64_t a, const char *b_stage, int k)
{
    if constexpr (FIRST < TILE_N) {
        constexpr int N = TILE_N - FIRST >= 128 ? 128 : TILE_N - FIRST >= 64 ? 64 : 32;
        start_shared_product<N, !A_K_INNER, !B_K_INNER>(sums + FIRST / 2, a, b_operand::at(b_stage, k, FIRST), true);
        start_columns<FIRST + N>(sums, a, b_stage, k);
    }
}

DEVICE void start_step(float *sums, float *row_sums, const char *stage, int first_row)
{
    products_begin();
#pragma unroll
    for (int k = 0; k < TILE_K; k += 16) {
        const uint64_t a = a_operand::at(stage, k, first_row);
        start_columns<0>(sums, a, stage + a_operand::BYTES, k);
        if (row_sum_type::present)
            start_shared_product<8, !A_K_INNER, false>(row_sums, a, cores(ones(), CORE_BYTES, CORE_BYTES).at(0), true);
    }
}

DEVICE void run(const Args &args)
{
    const block_share share;
    const a_operand a = {{args.a, share.batch}, share.first_m};
    const b_operand b = {{args.b, share.batch}, share.first_n};
    auto load_step = [&](int step) {
        if (step < share.steps) {
            a.load(stage_of(step), share.first_k + step * TILE_K);
            b.load(stage_of(step) + a_operand::BYTES, share.first_k + step * TILE_K);
        }
        copies_commit();
    };
#pragma unroll
    for (int step = 0; step < STAGES - 2; step++) load_step(step);
    if (threadIdx.x < 64) ones()[threadIdx.x] = half_pair<real>(1, 1);
    const int first_row = 64 * warpgroup();
    float sums[TILE_N / 2] = {};
    float row_sums[4] = {};
    pin_all<TILE_N / 2>(sums);
    pin_all<4>(row_sums);
    /* One step's products are under way while the next one starts, so a stage is free two steps after its own. */
#pragma unroll 1
    for (int step = 0; step < share.steps; step++) {
        copies_wait<STAGES - 3>();
        publish_to_products();
        __syncthreads();
        start_step(sums, row_sums, stage_of(step), first_row);
        products_wait<1>();
        load_step(step + STAGES - 2);
    }
    products_wait<0>();
    pin_all<TILE_N / 2>(sums);
    pin_all<4>(row_sums);

#pragma unroll
    for (int half = 0; half < 2; half++) {
        const int row = 16 * warp() + 8 * half + lane() / 4;
        if (share.first_m + row >= SIZE_M) continue;
#pragma unroll
        for (int i = 2 * half; i < TILE_N / 2; i += 4)
            write_pair(args.product, share.first_row + row, share.first_n + i / 4 * 8 + lane() % 4 * 2,
                       {sums[i], sums[i + 1]});
        if (share.first_n == 0 && lane() % 4 == 0)
            write_one(args.row_sum, share.first_row + row, 0, row_sums[2 * half]);
    }
}
