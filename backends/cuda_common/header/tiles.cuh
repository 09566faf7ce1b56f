/* Tiles in shared memory, and their products.
 *
 * A warp's sums cover 16 columns. Lane 4 g + t holds, of rows g, g + 8, ..., the columns 2 t and 2 t + 1 of
 * each half. Under mixed precision products run on tensor cores; in FP32 the same lanes hold the same sums.
 *
 * A packed matrix is blocks of 16 x 16, by row of blocks. A 16-bit block is each lane's four words of the B
 * operand. An FP32 block is [k / 4][n][k % 4]. */

/* The elements in 16 bytes. Rows are padded by this much, so that eight of them meet eight different banks. */
constexpr int CHUNK = 16 / sizeof(real);

template <int HEIGHT, int WIDTH> struct tile {
    static constexpr int stride = padded(WIDTH) + CHUNK;
    static constexpr int bytes = HEIGHT * stride * sizeof(real);
    real *data;

    DEVICE real *at(int row, int column) const
    {
        return data + row * stride + column;
    }

    DEVICE float2 get(int row, int column) const
    {
        float values[2];
        read_bundle<2>(at(row, column), values);
        return {values[0], values[1]};
    }

    DEVICE void put(int row, int column, float first, float second) const
    {
        const float values[2] = {first, second};
        write_bundle<2>(at(row, column), values);
    }
};

/* The rows of a tensor that a tile holds: `count` of them, `step` apart. */
struct row_span {
    index_t first;
    int step;
    int count;
};

/* Calls body(i) for this thread's share of COUNT items. */
template <int COUNT, class Body> DEVICE void share_out(Body body)
{
#pragma unroll 8
    for (int first = 0; first < COUNT; first += THREADS) {
        if (COUNT % THREADS == 0 || first + (int)threadIdx.x < COUNT) body(first + threadIdx.x);
    }
}

/* Rows that are aligned only to words move a word for each lane, so that a warp still covers whole sectors. */
constexpr int WORD = 4 / sizeof(real);

template <class Tensor>
constexpr bool moves_words =
    is_same<typename Tensor::element, real> &&has_bundles<Tensor, WORD> && !has_bundles<Tensor, CHUNK>;

/* Starts to load a tile, from a column that is a multiple of 16. What the tensor lacks is zero. */
template <int HEIGHT, int WIDTH, class Tensor>
DEVICE void load_tile(tile<HEIGHT, WIDTH> to, Tensor from, row_span rows, index_t first_column = 0)
{
    constexpr int PIECE = moves_words<Tensor> ? WORD : CHUNK;
    constexpr unsigned PIECES = padded(WIDTH) / PIECE;
    share_out<HEIGHT * PIECES>([&](unsigned i) {
        int row = i / PIECES;
        int column = i % PIECES * PIECE;
        fetch_piece<PIECE>(to.at(row, column), from, rows.first + row * rows.step, first_column + column,
                           row < rows.count);
    });
}

DEVICE void await_tiles()
{
    copies_commit();
    copies_wait<0>();
    __syncthreads();
}

template <int HEIGHT, int WIDTH, class Tensor>
DEVICE void store_tile(Tensor to, tile<HEIGHT, WIDTH> from, row_span rows, index_t first_column = 0)
{
    constexpr int PIECE = moves_words<Tensor> ? WORD : CHUNK;
    constexpr unsigned PIECES = divide_up(WIDTH, PIECE);
    share_out<Tensor::present ? HEIGHT * PIECES : 0>([&](unsigned i) {
        int row = i / PIECES;
        int column = i % PIECES * PIECE;
        if (row >= rows.count || first_column + column >= Tensor::width) return;
        if constexpr (is_same<typename Tensor::element, real> && has_bundles<Tensor, PIECE>) {
            typedef bundle<uint32_t, PIECE / WORD> words;
            *(words *)(to.data + Tensor::row(rows.first + row * rows.step) + first_column + column) =
                *(const words *)from.at(row, column);
        } else {
            float values[CHUNK];
            read_bundle<CHUNK>(from.at(row, column), values);
            write_run<CHUNK>(to, rows.first + row * rows.step, first_column + column, values);
        }
    });
}

template <int HEIGHT> struct sums {
    float2 pairs[HEIGHT / 8][2];

    /* Calls body(row, column, sum) for each of this lane's pairs. */
    template <class Body> DEVICE void each(int first_column, Body body)
    {
#pragma unroll
        for (int i = 0; i < HEIGHT / 4; i++)
            body(i / 2 * 8 + lane() / 4, first_column + i % 2 * 8 + lane() % 4 * 2, pairs[i / 2][i % 2]);
    }

    template <class Tensor> DEVICE void start_at(Tensor bias, index_t row, int first_column)
    {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            float2 pair = read_pair(bias, row, first_column + half * 8 + lane() % 4 * 2);
#pragma unroll
            for (int i = 0; i < HEIGHT / 8; i++) pairs[i][half] = pair;
        }
    }
};

/* Calls body(first_column) for this warp's share of the blocks of 16 columns. */
template <int WIDTH, class Body> DEVICE void each_column_block(Body body)
{
#pragma unroll 1
    for (int column = 16 * warp(); column < WIDTH; column += 16 * WARPS) body(column);
}

/* Where the 16 outputs from `column` on start, in matrix `index` of a packed tensor of OUTPUTS rows. */
template <int OUTPUTS, class Packed> DEVICE const real *packed_columns(Packed packed, int index, int column)
{
    return (const real *)packed.data + ((index_t)index * padded(OUTPUTS) + column) * Packed::width;
}

#if MIXED

/* out[n] += in W_n^T, for COUNT packed matrices that lie `apart` elements from one another. */
template <int COUNT, int HEIGHT, int INNER>
DEVICE void multiply_packed(sums<HEIGHT> *out, tile<HEIGHT, INNER> in, const real *weights, index_t apart = 0)
{
    const real *rows = in.at(lane() % 16, lane() / 16 * 8);
#pragma unroll 16
    for (int k = 0; k < padded(INNER); k += 16) {
        uint4 b[COUNT];
#pragma unroll
        for (int n = 0; n < COUNT; n++) b[n] = __ldg((const uint4 *)(weights + n * apart + 16 * k) + lane());
#pragma unroll
        for (int m = 0; m < HEIGHT / 16; m++) {
            uint4 a = load_matrices<false>(rows + 16 * m * in.stride + k);
#pragma unroll
            for (int n = 0; n < COUNT; n++) {
                tensor_step(out[n].pairs[2 * m][0], out[n].pairs[2 * m + 1][0], a, b[n].x, b[n].y);
                tensor_step(out[n].pairs[2 * m][1], out[n].pairs[2 * m + 1][1], a, b[n].z, b[n].w);
            }
        }
    }
}

/* out[n] += A B for COUNT neighbouring blocks of columns, both from shared memory. An operand with
 * BY_K has its rows along m or n; without, along k. */
template <int COUNT, int INNER, bool A_BY_K, bool B_BY_K, int HEIGHT>
DEVICE void multiply_shared(sums<HEIGHT> *out, const real *a, int a_stride, const real *b, int b_stride)
{
    int by_halves = lane() % 16;
    int half = lane() / 16 * 8;
    int by_quarters = lane() % 8 + half;
    int quarter = lane() / 8 % 2 * 8;
    a += A_BY_K ? by_halves * a_stride + half : by_quarters * a_stride + quarter;
    b += B_BY_K ? by_quarters * b_stride + quarter : by_halves * b_stride + half;
#pragma unroll 4
    for (int k = 0; k < INNER; k += 16) {
        uint4 right[COUNT];
#pragma unroll
        for (int n = 0; n < COUNT; n++)
            right[n] = load_matrices<!B_BY_K>(b + (B_BY_K ? 16 * n * b_stride + k : k * b_stride + 16 * n));
#pragma unroll
        for (int m = 0; m < HEIGHT / 16; m++) {
            uint4 left = load_matrices<!A_BY_K>(a + (A_BY_K ? 16 * m * a_stride + k : k * a_stride + 16 * m));
#pragma unroll
            for (int n = 0; n < COUNT; n++) {
                tensor_step(out[n].pairs[2 * m][0], out[n].pairs[2 * m + 1][0], left, right[n].x, right[n].y);
                tensor_step(out[n].pairs[2 * m][1], out[n].pairs[2 * m + 1][1], left, right[n].z, right[n].w);
            }
        }
    }
}

/* Adds the sum of each of 16 rows of A to the first column of `out`, as a product with ones. */
template <int INNER, bool A_BY_K> DEVICE void add_rows(sums<16> &out, const real *a, int a_stride)
{
    const uint32_t ones = half_pair<real>(1, 1);
    a += A_BY_K ? lane() % 16 * a_stride + lane() / 16 * 8
                : (lane() % 8 + lane() / 16 * 8) * a_stride + lane() / 8 % 2 * 8;
#pragma unroll
    for (int k = 0; k < INNER; k += 16)
        tensor_step(out.pairs[0][0], out.pairs[1][0], load_matrices<!A_BY_K>(a + (A_BY_K ? k : k * a_stride)), ones,
                    ones);
}

#else

DEVICE float add_dot(float sum, float4 a, float4 b)
{
    return fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, sum))));
}

template <int COUNT, int HEIGHT, int INNER>
DEVICE void multiply_packed(sums<HEIGHT> *out, tile<HEIGHT, INNER> in, const real *weights, index_t apart = 0)
{
#pragma unroll 2
    for (int k = 0; k < INNER; k += 4) {
        float4 a[HEIGHT / 8];
#pragma unroll
        for (int i = 0; i < HEIGHT / 8; i++) a[i] = *(const float4 *)in.at(8 * i + lane() / 4, k);
#pragma unroll
        for (int j = 0; j < 2 * COUNT; j++) {
            const float4 *b = (const float4 *)(weights + j / 2 * apart + 16 * k) + j % 2 * 8 + lane() % 4 * 2;
            float4 first = __ldg(b);
            float4 second = __ldg(b + 1);
#pragma unroll
            for (int i = 0; i < HEIGHT / 8; i++) {
                float2 &sum = out[j / 2].pairs[i][j % 2];
                sum = {add_dot(sum.x, a[i], first), add_dot(sum.y, a[i], second)};
            }
        }
    }
}

template <int COUNT, int INNER, bool A_BY_K, bool B_BY_K, int HEIGHT>
DEVICE void multiply_shared(sums<HEIGHT> *out, const real *a, int a_stride, const real *b, int b_stride)
{
#pragma unroll 4
    for (int k = 0; k < INNER; k++) {
        float left[HEIGHT / 8];
#pragma unroll
        for (int i = 0; i < HEIGHT / 8; i++)
            left[i] = a[A_BY_K ? (8 * i + lane() / 4) * a_stride + k : k * a_stride + 8 * i + lane() / 4];
#pragma unroll
        for (int j = 0; j < 2 * COUNT; j++) {
            int column = 8 * j + lane() % 4 * 2;
            float2 right = B_BY_K ? float2{b[column * b_stride + k], b[(column + 1) * b_stride + k]}
                                  : *(const float2 *)(b + k * b_stride + column);
#pragma unroll
            for (int i = 0; i < HEIGHT / 8; i++) {
                float2 &sum = out[j / 2].pairs[i][j % 2];
                sum = {fmaf(left[i], right.x, sum.x), fmaf(left[i], right.y, sum.y)};
            }
        }
    }
}

#endif
