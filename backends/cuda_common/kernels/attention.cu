/* attend and, with BACKWARD, the queries' side of its backward pass. A block takes ROWS queries of one
 * sample through all heads, with each head's keys, and the values, in shared memory in turn. A stage is
 * KEY_CHUNK of them, which is all where they fit. A warp takes whole rows of scores, each lane two neighbours
 * in every 64.
 *
 * `query` and `key` have a row of DEPTH for each position and head. The backward pass leaves the scores'
 * deltas and the mean weights in scratch memory, from which two products make the keys' and values' gradients. */

constexpr int CHUNKS = divide_up(KEYS, KEY_CHUNK);
constexpr int PADDED_KEYS = CHUNKS * KEY_CHUNK;
constexpr int SCORE_STRIDE = PADDED_KEYS + 8;
constexpr int WARP_ROWS = ROWS / WARPS;
constexpr int LANE_PAIRS = divide_up(PADDED_KEYS, 64);
constexpr int QUERY_TILES = divide_up(QUERIES, ROWS);

typedef tile<ROWS, DEPTH> query_tile;
typedef tile<KEY_CHUNK, DEPTH> key_tile;
typedef tile<ROWS, PADDED_KEYS> weight_tile;
constexpr int STAGE_BYTES = query_tile::bytes + key_tile::bytes;
static_assert(2 * STAGE_BYTES + weight_tile::bytes + 4 * ROWS * SCORE_STRIDE <= SHARED_BYTES, "the tiles fit");

DEVICE query_tile queries(int turn)
{
    return {(real *)(shared_memory() + turn % 2 * STAGE_BYTES)};
}

DEVICE key_tile keys(int stage)
{
    return {(real *)(shared_memory() + stage % 2 * STAGE_BYTES + query_tile::bytes)};
}

DEVICE weight_tile weights()
{
    return {(real *)(shared_memory() + 2 * STAGE_BYTES)};
}

DEVICE float2 &score_pair(int row, int key)
{
    return *(float2 *)((float *)(shared_memory() + 2 * STAGE_BYTES + weight_tile::bytes) + row * SCORE_STRIDE + key);
}

DEVICE index_t sample()
{
    return blockIdx.x / QUERY_TILES;
}

DEVICE int first_query()
{
    return blockIdx.x % QUERY_TILES * ROWS;
}

/* The block's rows of a tensor that has `heads` rows for each query. */
DEVICE row_span query_rows(int heads, int head)
{
    return {(sample() * QUERIES + first_query()) * heads + head, heads, (int)smaller(QUERIES - first_query(), ROWS)};
}

DEVICE index_t share_row(int head, int row)
{
    return (sample() * HEADS + head) * QUERIES + first_query() + row;
}

DEVICE int key_of(int pair)
{
    return 64 * pair + 2 * lane();
}

/* Each head has a turn of CHUNKS stages, and so have the values: the last turn forward, and the first backward. */
DEVICE void load_stage(const Args &args, int stage)
{
    const int turn = stage / CHUNKS;
    const int head = turn - BACKWARD;
    const int first_key = stage % CHUNKS * KEY_CHUNK;
    const int count = (int)smaller(KEYS - first_key, KEY_CHUNK);
    if (turn > HEADS) return;
#if BACKWARD
    if (stage == 0) load_tile(queries(turn), args.d_y, query_rows(1, 0));
#else
    if (first_key == 0 && head < HEADS) load_tile(queries(turn), args.query, query_rows(HEADS, head));
#endif
    if (head < 0 || head == HEADS) return load_tile(keys(stage), args.value, {sample() * KEYS + first_key, 1, count});
    load_tile(keys(stage), args.key, {(sample() * KEYS + first_key) * HEADS + head, HEADS, count});
}

/* Calls body(chunk of keys, its first key) for the stages of a turn, each while the next one loads. */
template <class Body> DEVICE void each_stage(const Args &args, int turn, Body body)
{
#pragma unroll 1
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        await_tiles();
        load_stage(args, turn * CHUNKS + chunk + 1);
        body(keys(turn * CHUNKS + chunk), chunk * KEY_CHUNK);
    }
}

/* scores = queries keys^T */
DEVICE void find_scores(const Args &args, int turn)
{
    each_stage(args, turn, [&](key_tile chunk, int first_key) {
        each_column_block<KEY_CHUNK>([&](int first) {
            sums<ROWS> out = {};
            multiply_shared<1, padded(DEPTH), true, true>(&out, queries(turn).data, query_tile::stride,
                                                          chunk.at(first, 0), key_tile::stride);
            out.each(first_key + first, [&](int row, int key, float2 sum) { score_pair(row, key) = sum; });
        });
    });
}

constexpr int RESULT_BLOCKS = ROWS / 16 * divide_up(DEPTH, 16);
constexpr int OWN_BLOCKS = divide_up(RESULT_BLOCKS, WARPS);

/* Calls body(sums, first row, first column) for this warp's blocks of a result. */
template <class Body> DEVICE void each_own_block(sums<16> (&out)[OWN_BLOCKS], Body body)
{
#pragma unroll
    for (int i = 0; i < OWN_BLOCKS; i++) {
        const int block = i * WARPS + warp();
        if (block < RESULT_BLOCKS) body(out[i], block % (ROWS / 16) * 16, block / (ROWS / 16) * 16);
    }
}

/* to = weights keys */
template <class Tensor> DEVICE void weigh_keys(const Args &args, Tensor to, int turn, row_span rows)
{
    sums<16> out[OWN_BLOCKS] = {};
    each_stage(args, turn, [&](key_tile chunk, int first_key) {
        each_own_block(out, [&](sums<16> &own, int top, int first) {
            multiply_shared<1, KEY_CHUNK, true, false>(&own, weights().at(top, first_key), weight_tile::stride,
                                                       chunk.at(0, first), key_tile::stride);
        });
    });
    each_own_block(out, [&](sums<16> &own, int top, int first) {
        own.each(first, [&](int row, int column, float2 sum) {
            if (top + row < rows.count) write_pair(to, rows.first + (top + row) * rows.step, column, sum);
        });
    });
}

#if !BACKWARD

constexpr float HIDDEN_SCORE = -1e30F;

/* Turns one row of scores into weights, which are zeros if the query sees nothing. */
DEVICE void softmax_row(int row, const float2 (&valid)[LANE_PAIRS], float2 (&out)[LANE_PAIRS])
{
    const int visible = CAUSAL ? smaller(KEYS - QUERIES + first_query() + row + 1, KEYS) : KEYS;
    float largest = HIDDEN_SCORE;
#pragma unroll
    for (int i = 0; i < LANE_PAIRS; i++) {
        float2 score = key_of(i) < PADDED_KEYS ? score_pair(row, key_of(i)) : float2{0, 0};
        out[i].x = key_of(i) < visible && valid[i].x != 0 ? score.x * (float)SCALE : HIDDEN_SCORE;
        out[i].y = key_of(i) + 1 < visible && valid[i].y != 0 ? score.y * (float)SCALE : HIDDEN_SCORE;
        largest = fmaxf(largest, fmaxf(out[i].x, out[i].y));
    }
    largest = lane_max<32>(largest);
    float total = 0;
#pragma unroll
    for (int i = 0; i < LANE_PAIRS; i++) {
        out[i] = {rough_exp(out[i].x - largest), rough_exp(out[i].y - largest)};
        total += out[i].x + out[i].y;
    }
    total = lane_sum<32>(total);
    float scale = largest == HIDDEN_SCORE ? 0 : __fdividef(1, total);
#pragma unroll
    for (int i = 0; i < LANE_PAIRS; i++) out[i] = {out[i].x * scale, out[i].y * scale};
}

DEVICE void run(const Args &args)
{
    load_stage(args, 0);
    float2 valid[LANE_PAIRS];
#pragma unroll
    for (int i = 0; i < LANE_PAIRS; i++) {
        valid[i] = read_pair(args.mask, sample(), key_of(i));
        if (!mask_type::present || key_of(i) >= mask_type::width) valid[i].x = 1;
        if (!mask_type::present || key_of(i) + 1 >= mask_type::width) valid[i].y = 1;
    }
    float2 mean[WARP_ROWS][LANE_PAIRS] = {};
#pragma unroll 1
    for (int head = 0; head < HEADS; head++) {
        find_scores(args, head);
        __syncthreads();
#pragma unroll
        for (int r = 0; r < WARP_ROWS; r++) {
            const int row = r * WARPS + warp();
            if (first_query() + row >= QUERIES) continue;
            float2 shares[LANE_PAIRS];
            softmax_row(row, valid, shares);
#pragma unroll
            for (int i = 0; i < LANE_PAIRS; i++) {
                write_pair(args.shares, share_row(head, row), key_of(i), shares[i]);
                mean[r][i] = {mean[r][i].x + shares[i].x * (1.0F / HEADS), mean[r][i].y + shares[i].y * (1.0F / HEADS)};
            }
        }
    }
#pragma unroll
    for (int i = 0; i < WARP_ROWS * LANE_PAIRS; i++) {
        const float2 pair = mean[i / LANE_PAIRS][i % LANE_PAIRS];
        if (key_of(i % LANE_PAIRS) < PADDED_KEYS)
            weights().put(i / LANE_PAIRS * WARPS + warp(), key_of(i % LANE_PAIRS), pair.x, pair.y);
    }
    weigh_keys(args, args.y, HEADS, query_rows(1, 0));
}

#else

/* Leaves the deltas of one row of scores in `weights` and in scratch memory. */
DEVICE void softmax_row_backward(const Args &args, int head, int row, const float2 (&shares)[LANE_PAIRS])
{
    float2 d_mean[LANE_PAIRS];
    float expected = 0;
#pragma unroll
    for (int i = 0; i < LANE_PAIRS; i++) {
        d_mean[i] = key_of(i) < PADDED_KEYS ? score_pair(row, key_of(i)) : float2{0, 0};
        expected += shares[i].x * d_mean[i].x + shares[i].y * d_mean[i].y;
    }
    expected = lane_sum<32>(expected);
#pragma unroll
    for (int i = 0; i < LANE_PAIRS; i++) {
        constexpr float FACTOR = (float)(SCALE / HEADS);
        float2 delta = {shares[i].x * (d_mean[i].x - expected) * FACTOR,
                        shares[i].y * (d_mean[i].y - expected) * FACTOR};
        if (key_of(i) < PADDED_KEYS) weights().put(row, key_of(i), delta.x, delta.y);
        if (first_query() + row < QUERIES) write_pair(args.d_scores, share_row(head, row), key_of(i), delta);
    }
}

DEVICE void run(const Args &args)
{
    load_stage(args, 0);
    find_scores(args, 0);
    float2 mean[WARP_ROWS][LANE_PAIRS] = {};
#pragma unroll 1
    for (int head = 0; head < HEADS; head++) {
        float2 shares[WARP_ROWS][LANE_PAIRS] = {};
#pragma unroll
        for (int i = 0; i < WARP_ROWS * LANE_PAIRS; i++) {
            const int row = i / LANE_PAIRS * WARPS + warp();
            float2 &share = shares[i / LANE_PAIRS][i % LANE_PAIRS];
            float2 &total = mean[i / LANE_PAIRS][i % LANE_PAIRS];
            if (first_query() + row < QUERIES)
                share = read_pair(args.shares, share_row(head, row), key_of(i % LANE_PAIRS));
            total = {total.x + share.x * (1.0F / HEADS), total.y + share.y * (1.0F / HEADS)};
        }
        __syncthreads();
#pragma unroll
        for (int r = 0; r < WARP_ROWS; r++) softmax_row_backward(args, head, r * WARPS + warp(), shares[r]);
        weigh_keys(args, args.d_query, head + 1, query_rows(HEADS, head));
    }
#pragma unroll
    for (int i = 0; i < WARP_ROWS * LANE_PAIRS; i++) {
        const int query = first_query() + i / LANE_PAIRS * WARPS + warp();
        if (query < QUERIES)
            write_pair(args.mean, sample() * QUERIES + query, key_of(i % LANE_PAIRS),
                       mean[i / LANE_PAIRS][i % LANE_PAIRS]);
    }
}

#endif
