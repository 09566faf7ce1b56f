/* The product in FP32, for any card. A thread keeps THREAD_M x THREAD_N sums in registers, as runs of four that lie
 * evenly over the tile. The next step's operands wait in registers while this one's are multiplied, and then go to
 * the other of two buffers, where both have their rows along k. Sums follow the order of k. */

constexpr int THREADS_M = TILE_M / THREAD_M;
constexpr int THREADS_N = TILE_N / THREAD_N;
/* A warp covers a patch of the threads that is this wide, so that its loads have few different addresses. */
constexpr int PATCH_N = THREADS_N % 8 == 0 && THREADS_M % 4 == 0 ? 8 : 4;

template <int OUTER, bool K_INNER, index_t EXTENT, class Tensor> struct operand {
    static constexpr int STRIDE = OUTER + 4;
    static constexpr int FLOATS = TILE_K * STRIDE;
    static constexpr unsigned RUNS = OUTER * TILE_K / 4;
    static constexpr unsigned ROW_RUNS = (K_INNER ? TILE_K : OUTER) / 4;
    static constexpr int TURNS = divide_up(RUNS, THREADS);

    matrix_of<Tensor, K_INNER ? EXTENT : SIZE_K> matrix;
    index_t first;
    float *buffers;
    float waiting[TURNS][4];

    /* Calls body(values, along m or n, along k) for this thread's runs of a step. */
    template <class Body> DEVICE void each_run(Body body)
    {
#pragma unroll
        for (int turn = 0; turn < TURNS; turn++) {
            const unsigned run = turn * THREADS + threadIdx.x;
            const int row = run / ROW_RUNS;
            const int column = run % ROW_RUNS * 4;
            if (RUNS % THREADS == 0 || run < RUNS) body(waiting[turn], K_INNER ? row : column, K_INNER ? column : row);
        }
    }

    DEVICE void fetch(index_t first_k)
    {
        each_run([&](float *values, int outer, int k) {
            const index_t row = K_INNER ? first + outer : first_k + k;
            const index_t column = K_INNER ? first_k + k : first + outer;
            constexpr bool ROWS_DIVIDE = (K_INNER ? EXTENT % OUTER : SIZE_K % TILE_K) == 0;
            constexpr bool COLUMNS_DIVIDE = (K_INNER ? SIZE_K % TILE_K : EXTENT % OUTER) == 0;
            if (!ROWS_DIVIDE && row >= (K_INNER ? EXTENT : SIZE_K)) {
                values[0] = values[1] = values[2] = values[3] = 0;
            } else if constexpr (COLUMNS_DIVIDE && has_bundles<Tensor, 4>) {
                read_bundle<4>(matrix.data + matrix.row(row) + column, values);
            } else {
                read_run<4>(matrix, row, column, values);
            }
        });
    }

    DEVICE void place(int buffer)
    {
        each_run([&](const float *values, int outer, int k) {
            float *to = buffers + buffer * FLOATS + k * STRIDE + outer;
            if (!K_INNER) return write_bundle<4>(to, values);
#pragma unroll
            for (int i = 0; i < 4; i++) to[i * STRIDE] = values[i];
        });
    }

    /* The COUNT values at one k of the thread that stands at `position`. */
    template <int COUNT> DEVICE void read(int buffer, int k, int position, float (&values)[COUNT]) const
    {
#pragma unroll
        for (int i = 0; i < COUNT; i += 4)
            read_bundle<4>(buffers + buffer * FLOATS + k * STRIDE + i * (OUTER / COUNT) + 4 * position, values + i);
    }
};

typedef operand<TILE_M, A_K_INNER, SIZE_M, a_type> a_operand;
typedef operand<TILE_N, B_K_INNER, SIZE_N, b_type> b_operand;
static_assert(8 * (a_operand::FLOATS + b_operand::FLOATS) <= SHARED_BYTES, "the buffers fit");
static_assert(THREADS_M * THREADS_N == THREADS && THREADS_M % (32 / PATCH_N) == 0, "whole warps cover the tile");
static_assert(TILE_M <= THREADS, "each row's sum has a thread");

DEVICE int position_m()
{
    return warp() / (THREADS_N / PATCH_N) * (32 / PATCH_N) + lane() / (2 * PATCH_N) * 2 + lane() % 2;
}

DEVICE int position_n()
{
    return warp() % (THREADS_N / PATCH_N) * PATCH_N + lane() / 2 % PATCH_N;
}

DEVICE void multiply_step(float (&sums)[THREAD_M][THREAD_N], const a_operand &a, const b_operand &b, int buffer)
{
#pragma unroll
    for (int k = 0; k < TILE_K; k++) {
        float left[THREAD_M];
        float right[THREAD_N];
        a.read(buffer, k, position_m(), left);
        b.read(buffer, k, position_n(), right);
#pragma unroll
        for (int i = 0; i < THREAD_M * THREAD_N; i++)
            sums[i / THREAD_N][i % THREAD_N] =
                fmaf(left[i / THREAD_N], right[i % THREAD_N], sums[i / THREAD_N][i % THREAD_N]);
    }
}

/* Of several splits, the first adds it. */
DEVICE void add_bias(const Args &args, const block_share &share, float (&sums)[THREAD_M][THREAD_N])
{
    if (!bias_type::present || share.first_k) return;
#pragma unroll
    for (int j = 0; j < THREAD_N; j += 4) {
        float bias[4];
        read_run<4>(args.bias, 0, share.first_n + j * THREADS_N + 4 * position_n(), bias);
#pragma unroll
        for (int i = 0; i < 4 * THREAD_M; i++) sums[i / 4][j + i % 4] += bias[i % 4];
    }
}

DEVICE void run(const Args &args)
{
    const block_share share;
    a_operand a = {{args.a, share.batch}, share.first_m, (float *)shared_memory()};
    b_operand b = {{args.b, share.batch}, share.first_n, a.buffers + 2 * a_operand::FLOATS};
    float sums[THREAD_M][THREAD_N] = {};
    float row_sum = 0;
    const bool sums_row = row_sum_type::present && share.first_n == 0 && threadIdx.x < TILE_M;
    a.fetch(share.first_k);
    b.fetch(share.first_k);
#pragma unroll 1
    for (int step = 0; step < share.steps; step++) {
        a.place(step % 2);
        b.place(step % 2);
        __syncthreads();
        /* The last step fetches its own operands again, which keeps a branch out of the loop. */
        const index_t next_k = share.first_k + smaller(step + 1, share.steps - 1) * TILE_K;
        a.fetch(next_k);
        b.fetch(next_k);
        multiply_step(sums, a, b, step % 2);
        if (!sums_row) continue;
#pragma unroll
        for (int k = 0; k < TILE_K; k++) row_sum += a.buffers[step % 2 * a.FLOATS + k * a.STRIDE + threadIdx.x];
    }

    add_bias(args, share, sums);
#pragma unroll
    for (int i = 0; i < THREAD_M; i++) {
        const int row = i / 4 * 4 * THREADS_M + 4 * position_m() + i % 4;
        if (SIZE_M % TILE_M && share.first_m + row >= SIZE_M) continue;
#pragma unroll
        for (int j = 0; j < THREAD_N; j += 4)
            write_run<4>(args.product, share.first_row + row, share.first_n + j * THREADS_N + 4 * position_n(),
                         sums[i] + j);
    }
    if (sums_row && share.first_m + threadIdx.x < SIZE_M)
        write_one(args.row_sum, share.first_row + threadIdx.x, 0, row_sum);
}
