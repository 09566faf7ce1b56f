/* The product on records of weights, which stream through once for each BATCH_TILE rows of x.
 *
 * A block is ROW_WARPS by K_WARPS warps. Each warp has TILES tiles of rows and takes every K_WARPS-th slab, through a
 * ring of DEPTH steps that is its own, so weights need no barrier. The block holds x as staging.cuh says. It
 * stages a small x itself and whole. A larger one comes from stage.cu, in chunks of CHUNK_STEPS steps through two
 * buffers. Last, the warps' sums meet in the same memory and are added in a fixed order. */

constexpr index_t STEPS = divide_up(SLABS, K_WARPS);
constexpr index_t CHUNKS = divide_up(STEPS, CHUNK_STEPS);
constexpr int CHUNK_BYTES = smaller(CHUNK_STEPS * K_WARPS, SLABS) * SLAB_BYTES;
constexpr index_t ROW_TILES = divide_up(y_type::width, TILE_ROWS);
constexpr index_t BATCH_BLOCKS = divide_up(x_type::rows, BATCH_TILE);
constexpr int BLOCK_ROWS = ROW_WARPS * TILES * TILE_ROWS;
constexpr int RECORD_BYTES = RECORD_BYTES_OF(BITS, GROUPS > 1);
constexpr int RING_BYTES = DEPTH * TILES * RECORD_BYTES;
constexpr int SUM_PITCH = BLOCK_ROWS + 4;

struct block_memory {
    union {
        struct {
            char staged[smaller(CHUNKS, 2)][CHUNK_BYTES];
            char rings[WARPS][RING_BYTES];
        } operands;
        float sums[K_WARPS][COLUMNS][SUM_PITCH];
    };
    float scales[BLOCK_ROWS];
    float biases[BLOCK_ROWS];
    float factors[padded(BATCH_TILE)];
};
static_assert(sizeof(block_memory) <= SHARED_BYTES && DEPTH >= 2, "the memory that the recipe gives");
static_assert(CHUNKS == 1 || (staged_type::present && CHUNK_STEPS >= DEPTH - 1), "a chunk lands before it is needed");

DEVICE block_memory &on_chip()
{
    return *(block_memory *)shared_memory();
}

DEVICE index_t first_sample()
{
    return blockIdx.x % BATCH_BLOCKS * BATCH_TILE;
}

DEVICE index_t first_row()
{
    return blockIdx.x / BATCH_BLOCKS * BLOCK_ROWS;
}

/* Samples past the last repeat it. */
DEVICE index_t sample_at(int place)
{
    return smaller(first_sample() + place, x_type::rows - 1);
}

struct weight_stream {
    const char *tiles[TILES]; /* this lane's bytes of the warp's first slab */
    char *ring;
    int first_slab;

    DEVICE weight_stream(const Args &args) : ring(on_chip().operands.rings[warp()]), first_slab(warp() % K_WARPS)
    {
#pragma unroll
        for (int i = 0; i < TILES; i++) {
            const int64_t tile = smaller(first_row() / TILE_ROWS + warp() / K_WARPS * TILES + i, ROW_TILES - 1);
            tiles[i] = (const char *)args.arranged.data + ((int64_t)first_slab * ROW_TILES + tile) * RECORD_BYTES +
                       16 * lane();
        }
    }

    DEVICE bool has(index_t step) const
    {
        return step * K_WARPS + first_slab < SLABS;
    }

    DEVICE char *record(index_t step, int tile) const
    {
        return ring + ((unsigned)step % DEPTH * TILES + tile) * RECORD_BYTES;
    }

    DEVICE void fetch(index_t step) const
    {
        if (has(step)) {
#pragma unroll
            for (int i = 0; i < TILES; i++) {
                const char *from = tiles[i] + (int64_t)step * K_WARPS * ROW_TILES * RECORD_BYTES;
#pragma unroll
                for (int byte = 0; byte < RECORD_BYTES; byte += PIECE_BYTES) {
                    if (byte + 16 * lane() < RECORD_BYTES)
                        stream_async(record(step, i) + byte + 16 * lane(), from + byte);
                }
            }
        }
        copies_commit();
    }
};

/* They land with the first weights, so that the end of the kernel waits for no memory. */
DEVICE void fetch_factors(const Args &args)
{
    for (int i = threadIdx.x; i < BLOCK_ROWS; i += THREADS) {
        const index_t row = smaller(first_row() + i, y_type::width - 1);
        if (GROUPS == 1) copy_word_async(on_chip().scales + i, args.scale.data + row / SCALE_ROWS, true);
        if (bias_type::present) copy_word_async(on_chip().biases + i, args.bias.data + row, true);
    }
    for (int i = threadIdx.x; factors_type::present && i < BATCH_TILE; i += THREADS)
        copy_word_async(on_chip().factors + i, args.factors.data + sample_at(i), true);
}

DEVICE void find_factors(const Args &args)
{
    for (int place = warp(); place < BATCH_TILE; place += WARPS) {
        const float largest = row_largest<1>(args.x, sample_at(place), 0);
        if (lane() == 0) on_chip().factors[place] = int8_factor(largest);
    }
    __syncthreads();
}

/* A thread's share of a small x. */
struct own_runs {
    static constexpr int RUNS = staged_type::present ? 1 : BATCH_TILE * SLABS * SLAB / 8;
    float values[divide_up(RUNS, THREADS)][8];

    DEVICE void read(const Args &args)
    {
#pragma unroll
        for (int i = 0; i * THREADS < RUNS; i++) {
            const run_place<BATCH_TILE> at(threadIdx.x + i * THREADS);
            if (at.first < SLABS * SLAB) read_run<8>(args.x, sample_at(at.row), at.first, values[i]);
        }
    }

    DEVICE void stage(const Args &args)
    {
        if (ROUNDING == ROUND_INT8) find_factors(args);
#pragma unroll
        for (int i = 0; i * THREADS < RUNS; i++) {
            const run_place<BATCH_TILE> at(threadIdx.x + i * THREADS);
            const float factor = ROUNDING == ROUND_INT8 ? on_chip().factors[at.row] : 1;
            if (at.first < SLABS * SLAB) stage_run(on_chip().operands.staged[0], at.row, at.first, values[i], factor);
        }
    }
};

/* It joins the group of the weights that are fetched next. */
DEVICE void fetch_chunk(const Args &args, index_t chunk)
{
    const char *from =
        (const char *)args.staged.data + args.staged.row(blockIdx.x % BATCH_BLOCKS) + chunk * CHUNK_BYTES;
    const int bytes = smaller(CHUNK_BYTES, staged_type::width - chunk * CHUNK_BYTES);
#pragma unroll
    for (int first = 0; first < CHUNK_BYTES; first += 16 * THREADS) {
        const int byte = first + 16 * threadIdx.x;
        if (byte < bytes) copy_async(on_chip().operands.staged[chunk % 2] + byte, from + byte, true);
    }
}

DEVICE void add_slab(warp_sums &totals, const weight_stream &weights, index_t step, const char *staged)
{
    const int slab = (unsigned)step % CHUNK_STEPS * K_WARPS + weights.first_slab;
    lane_codes codes[TILES];
#pragma unroll
    for (int i = 0; i < TILES; i++) codes[i].read(weights.record(step, i));
    warp_sums sums;
    sums.multiply(codes, staged + slab * SLAB_BYTES);
#pragma unroll
    for (int i = 0; i < TILES; i++) {
        const float2 *scales = (const float2 *)(weights.record(step, i) + BITS / 2 * PIECE_BYTES);
        totals.add_scaled(sums, i, GROUPS > 1 ? scales[lane() / 4] : float2{1, 1});
    }
}

DEVICE void write_outputs(const Args &args)
{
    constexpr float LEVEL_SIZE = BITS == 2 ? 2 : 1;
#pragma unroll 2
    for (unsigned i = 2 * threadIdx.x; i < BATCH_TILE * BLOCK_ROWS; i += 2 * THREADS) {
        const int place = i / BLOCK_ROWS;
        const int row = i % BLOCK_ROWS;
        if (first_sample() + place >= x_type::rows) return;
        float pair[2] = {};
#pragma unroll
        for (int part = 0; part < K_WARPS * PLANES; part++) {
            const float2 sums = *(const float2 *)&on_chip().sums[part / PLANES][place * PLANES + part % PLANES][row];
            pair[0] += sums.x;
            pair[1] += sums.y;
        }
#pragma unroll
        for (int e = 0; e < 2; e++) {
            pair[e] *= (GROUPS == 1 ? on_chip().scales[row + e] : 1) / LEVEL_SIZE;
            if (ROUNDING == ROUND_INT8) pair[e] /= on_chip().factors[place];
            if (bias_type::present) pair[e] += on_chip().biases[row + e];
        }
        write_run<2>(args.y, first_sample() + place, first_row() + row, pair);
    }
}

/* The first of x is asked for before any weight, behind which it would queue. */
DEVICE void start_copies(const Args &args, const weight_stream &weights)
{
    own_runs x;
    if (staged_type::present) fetch_chunk(args, 0);
    if (!staged_type::present) x.read(args);
    fetch_factors(args);
#pragma unroll
    for (int step = 0; step < DEPTH - 1; step++) weights.fetch(step);
    if (!staged_type::present) x.stage(args);
}

DEVICE void run(const Args &args)
{
    const weight_stream weights(args);
    start_copies(args, weights);
    warp_sums totals;
    copies_wait<DEPTH - 2>();
#pragma unroll 1
    for (index_t chunk = 0; chunk < CHUNKS; chunk++) {
#if ON_WARPGROUPS
        publish_to_products();
#endif
        __syncthreads();
        if (chunk + 1 < CHUNKS) fetch_chunk(args, chunk + 1);
#pragma unroll 1
        for (index_t step = chunk * CHUNK_STEPS; step < smaller((chunk + 1) * CHUNK_STEPS, STEPS); step++) {
            weights.fetch(step + DEPTH - 1);
            if (weights.has(step)) add_slab(totals, weights, step, on_chip().operands.staged[chunk % 2]);
            copies_wait<DEPTH - 2>();
            __syncwarp();
        }
    }
    __syncthreads();
    totals.write(&on_chip().sums[warp() % K_WARPS][0][warp() / K_WARPS * TILES * TILE_ROWS], SUM_PITCH);
    __syncthreads();
    write_outputs(args);
}
