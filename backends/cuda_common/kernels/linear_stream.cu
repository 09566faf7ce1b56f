/* fused_linear for very many rows, on tensor cores. Each warp keeps the weights of OWN blocks of 16 columns in
 * registers, and a block takes every BLOCKS-th tile of ROWS rows. While it multiplies one tile it stores the one before
 * and loads the two after. */

constexpr int STAGES = 4;
constexpr int STEPS_K = padded(x_type::width) / 16;
constexpr index_t TILES = divide_up(x_type::rows, ROWS);

typedef tile<ROWS, x_type::width> x_tile;
typedef tile<ROWS, y_type::width> y_tile;
static_assert(STAGES * (x_tile::bytes + y_tile::bytes) <= SHARED_BYTES, "the stages fit");

DEVICE x_tile x_stage(int turn)
{
    return {(real *)(shared_memory() + (unsigned)turn % STAGES * (x_tile::bytes + y_tile::bytes))};
}

DEVICE y_tile y_stage(int turn)
{
    return {(real *)((char *)x_stage(turn).data + x_tile::bytes)};
}

DEVICE row_span rows_of(int turn)
{
    const index_t first = ((index_t)turn * BLOCKS + blockIdx.x) * ROWS;
    return {first, 1, x_type::rows % ROWS ? (int)smaller(x_type::rows - first, ROWS) : ROWS};
}

struct own_columns {
    uint4 weights[OWN][STEPS_K];
    float2 biases[OWN][2];

    static DEVICE int first(int block)
    {
        return 16 * (warp() * OWN + block);
    }

    DEVICE explicit own_columns(const Args &args)
    {
#pragma unroll
        for (int block = 0; block < OWN; block++) {
            const int column = smaller(first(block), padded(y_type::width) - 16);
            const uint4 *words = (const uint4 *)packed_columns<y_type::width>(args.packed, 0, column) + lane();
#pragma unroll
            for (int step = 0; step < STEPS_K; step++) weights[block][step] = __ldg(words + 32 * step);
#pragma unroll
            for (int half = 0; half < 2; half++)
                biases[block][half] = read_pair(args.bias, 0, column + 8 * half + lane() % 4 * 2);
        }
    }

    DEVICE void multiply(y_tile y, x_tile x, int top) const
    {
        sums<16> out[OWN];
#pragma unroll
        for (int i = 0; i < 4 * OWN; i++) out[i / 4].pairs[i / 2 % 2][i % 2] = biases[i / 4][i % 2];
#pragma unroll
        for (int step = 0; step < STEPS_K; step++) {
            const uint4 a = load_matrices<false>(x.at(top + lane() % 16, 16 * step + lane() / 16 * 8));
#pragma unroll
            for (int block = 0; block < OWN; block++) {
                const uint4 b = weights[block][step];
                tensor_step(out[block].pairs[0][0], out[block].pairs[1][0], a, b.x, b.y);
                tensor_step(out[block].pairs[0][1], out[block].pairs[1][1], a, b.z, b.w);
            }
        }
#pragma unroll
        for (int block = 0; block < OWN; block++) {
            if (first(block) >= y_type::width) continue;
            out[block].each(first(block), [&](int row, int column, float2 sum) {
                const float2 addend = addend_type::present ? y.get(top + row, column) : float2{0, 0};
                y.put(top + row, column, sum.x + addend.x, sum.y + addend.y);
            });
        }
    }
};

DEVICE void run(const Args &args)
{
    const int turns = (int)divide_up(TILES - blockIdx.x, BLOCKS);
    auto load = [&](int turn) {
        if (turn < turns) load_tile(x_stage(turn), args.x, rows_of(turn));
        if (turn < turns && addend_type::present) load_tile(y_stage(turn), args.addend, rows_of(turn));
        copies_commit();
    };
    load(0);
    load(1);
    const own_columns columns(args);
#pragma unroll 1
    for (int turn = 0; turn <= turns; turn++) {
        copies_wait<1>();
        __syncthreads();
        load(turn + 2);
        if (turn > 0) store_tile(args.y, y_stage(turn - 1), rows_of(turn - 1));
        if (turn == turns) return;
#pragma unroll 2
        for (int top = 0; top < ROWS; top += 16) columns.multiply(y_stage(turn), x_stage(turn), top);
    }
}
