/* fused_grn and, with BACKWARD, its backward pass. A block takes ROWS rows of one group through the whole
 * GRN in shared memory. In a product each warp owns blocks of 16 columns and reads their packed weights
 * straight from L2; in layer norm ROW_LANES lanes share a row.
 *
 * `residual` is IN wide, the hidden layers HIDDEN and the result OUT. `glu_bias` and `d_glu` come as rows of
 * OUT, a value's row before its gate's. */

typedef tile<ROWS, IN> in_tile;
typedef tile<ROWS, HIDDEN> hidden_tile;
typedef tile<ROWS, OUT> out_tile;

constexpr bool PROJECTS = skip_packed_type::present;
constexpr index_t GROUP_ROWS = SAMPLES * SAMPLE_ROWS;
constexpr int EITHER_BYTES = hidden_tile::bytes > out_tile::bytes ? hidden_tile::bytes : out_tile::bytes;
constexpr int ROW_RUNS = divide_up(OUT, 8 * ROW_LANES);

DEVICE int group()
{
    return blockIdx.x % GROUPS;
}

DEVICE index_t first_row()
{
    return (index_t)(blockIdx.x / GROUPS) * ROWS;
}

DEVICE row_span block_rows()
{
    return {first_row() * GROUPS + group(), GROUPS,
            GROUP_ROWS % ROWS == 0 ? ROWS : (int)smaller(GROUP_ROWS - first_row(), ROWS)};
}

/* A tensor whose samples each go on in a second one, of the same type and with the same step. */
template <class Head, class Tail> struct joined : Head {
    static constexpr int alignment = smaller(Head::alignment, Tail::alignment);
    int64_t gap;

    DEVICE int64_t row(unsigned_index_t r) const
    {
        constexpr index_t HEAD_STEPS = Head::rows / SAMPLES;
        const index_t sample = r / SAMPLE_ROWS;
        const index_t step = r % SAMPLE_ROWS;
        if (step < HEAD_STEPS) return Head::row(sample * HEAD_STEPS + step);
        return gap + Tail::row(sample * (SAMPLE_ROWS - HEAD_STEPS) + step - HEAD_STEPS);
    }
};

template <class Tile, class Head, class Tail> DEVICE void load_joined(Tile to, Head head, Tail tail)
{
    if constexpr (Tail::present) {
        load_tile(to, joined<Head, Tail>{head, tail.data - head.data}, block_rows());
    } else {
        load_tile(to, head, block_rows());
    }
}

/* Calls body(row, column, value, opening, sum) for pairs of the GLU's values, their gates, and what layer norm takes.
 */
template <class Body> DEVICE void gate(const Args &args, hidden_tile dropped, in_tile residual, Body body)
{
    each_column_block<OUT>([&](int first) {
        sums<ROWS> glu[2];
        glu[0].start_at(args.glu_bias, 2 * group(), first);
        glu[1].start_at(args.glu_bias, 2 * group() + 1, first);
        multiply_packed<2>(glu, dropped, packed_columns<OUT>(args.glu_packed, 2 * group(), first),
                           padded(OUT) * padded(HIDDEN));
        sums<ROWS> skip;
        if constexpr (PROJECTS) {
            skip.start_at(args.skip_bias, group(), first);
            multiply_packed<1>(&skip, residual, packed_columns<OUT>(args.skip_packed, group(), first));
        }
#pragma unroll
        for (int i = 0; i < ROWS / 4; i++) {
            int row = i / 2 * 8 + lane() / 4;
            int column = first + i % 2 * 8 + lane() % 4 * 2;
            float2 value = glu[0].pairs[i / 2][i % 2];
            float2 opening = {sigmoid(glu[1].pairs[i / 2][i % 2].x), sigmoid(glu[1].pairs[i / 2][i % 2].y)};
            float2 carried = PROJECTS ? skip.pairs[i / 2][i % 2] : residual.get(row, column);
            body(row, column, value, opening, float2{carried.x + value.x * opening.x, carried.y + value.y * opening.y});
        }
    });
}

DEVICE int run_column(int run)
{
    return 8 * (run * ROW_LANES + lane() % ROW_LANES);
}

/* Calls body(row, centred, mean, scale) for each row, with this lane's runs of it. Columns past OUT are 0. */
template <class Body> DEVICE void each_centred_row(out_tile sum, Body body)
{
#pragma unroll 1
    for (int row = threadIdx.x / ROW_LANES; row < ROWS; row += THREADS / ROW_LANES) {
        float values[ROW_RUNS][8] = {};
        float total = 0;
#pragma unroll
        for (int r = 0; r < ROW_RUNS; r++) {
            if (run_column(r) < OUT) read_bundle<8>(sum.at(row, run_column(r)), values[r]);
#pragma unroll
            for (int i = 0; i < 8; i++) total += values[r][i];
        }
        float mean = lane_sum<ROW_LANES>(total) * (1.0F / OUT);
        float squares = 0;
#pragma unroll
        for (int i = 0; i < 8 * ROW_RUNS; i++) {
            float &value = values[i / 8][i % 8];
            value = (i / 8 + 1) * 8 * ROW_LANES <= OUT || run_column(i / 8) + i % 8 < OUT ? value - mean : 0;
            squares += value * value;
        }
        body(row, values, mean, rsqrtf(lane_sum<ROW_LANES>(squares) * (1.0F / OUT) + (float)EPSILON));
    }
}

#if !BACKWARD

static_assert(in_tile::bytes + hidden_tile::bytes + EITHER_BYTES <= SHARED_BYTES, "the tiles fit");

DEVICE void hidden_layers(const Args &args, in_tile x, hidden_tile activated, hidden_tile hidden)
{
    each_column_block<HIDDEN>([&](int first) {
        sums<ROWS> inner;
        inner.start_at(args.input_bias, group(), first);
        inner.each(first, [&](int row, int column, float2 &sum) {
            if (!context_type::present) return;
            float2 context = read_pair(
                args.context, (unsigned_index_t)smaller(first_row() + row, GROUP_ROWS - 1) / SAMPLE_ROWS, column);
            sum = {sum.x + context.x, sum.y + context.y};
        });
        multiply_packed<1>(&inner, x, packed_columns<HIDDEN>(args.input_packed, group(), first));
        inner.each(first, [&](int row, int column, float2 sum) { activated.put(row, column, elu(sum.x), elu(sum.y)); });
    });
    __syncthreads();
    store_tile(args.activated, activated, block_rows());
    each_column_block<HIDDEN>([&](int first) {
        sums<ROWS> out;
        out.start_at(args.hidden_bias, group(), first);
        multiply_packed<1>(&out, activated, packed_columns<HIDDEN>(args.hidden_packed, group(), first));
        out.each(first, [&](int row, int column, float2 sum) { hidden.put(row, column, sum.x, sum.y); });
    });
    __syncthreads();
}

/* Adding +0 turns a kept -0 into +0, which leaves -0 to mark what was dropped. */
DEVICE void drop(const Args &args, hidden_tile hidden)
{
    constexpr unsigned RUNS = divide_up(HIDDEN, 8);
    const row_span rows = block_rows();
    const int64_t clock[3] = {(int64_t)args.clock.data[0], (int64_t)args.clock.data[1], (int64_t)args.clock.data[2]};
    share_out<ROWS * RUNS>([&](unsigned i) {
        int row = i / RUNS;
        unsigned_index_t position = rows.first + row * GROUPS;
        tft_random_words block = tft_random_draw(clock, STREAM, position / (SAMPLE_ROWS * GROUPS),
                                                 position % (SAMPLE_ROWS * GROUPS) * RUNS + i % RUNS);
        float values[8];
        read_bundle<8>(hidden.at(row, i % RUNS * 8), values);
#pragma unroll
        for (int j = 0; j < 8; j++)
            values[j] =
                tft_dropout_drops(&block, j, THRESHOLD) ? -0.0F : fmaf(values[j], tft_dropout_scale(THRESHOLD), 0.0F);
        write_bundle<8>(hidden.at(row, i % RUNS * 8), values);
        if (row < rows.count) write_run<8>(args.dropped, position, i % RUNS * 8, values);
    });
    __syncthreads();
}

DEVICE void run(const Args &args)
{
    const in_tile residual = {(real *)shared_memory()};
    const hidden_tile dropped = {(real *)(shared_memory() + in_tile::bytes)};
    const hidden_tile activated = {(real *)(shared_memory() + in_tile::bytes + hidden_tile::bytes)};
    const out_tile sum = {activated.data};
    const row_span rows = block_rows();
    load_joined(residual, args.residual, args.skip_tail);
    if constexpr (!input_packed_type::present) load_joined(dropped, args.x, args.x_tail);
    await_tiles();
    if constexpr (input_packed_type::present) hidden_layers(args, residual, activated, dropped);
    if constexpr (clock_type::present) {
        drop(args, dropped);
    } else {
        store_tile(args.dropped, dropped, rows);
    }
    gate(args, dropped, residual,
         [&](int row, int column, float2, float2, float2 total) { sum.put(row, column, total.x, total.y); });
    __syncthreads();
    each_centred_row(sum, [&](int row, float(&centred)[ROW_RUNS][8], float, float scale) {
#pragma unroll
        for (int r = 0; r < ROW_RUNS; r++) {
            float gain[8];
            float bias[8];
            read_run<8>(args.gain, group(), run_column(r), gain);
            read_run<8>(args.bias, group(), run_column(r), bias);
#pragma unroll
            for (int i = 0; i < 8; i++) bias[i] += centred[r][i] * scale * gain[i];
            if (row < rows.count) write_run<8>(args.y, rows.first + row * GROUPS, run_column(r), bias);
        }
    });
}

#else

/* FP32 tiles are large, so there d_y is read where it lies. */
constexpr bool HOLDS_D_Y = MIXED;

/* The first four are overwritten by their deltas. Without a projection, `sum` starts as the residual. */
struct tiles {
    hidden_tile dropped;
    out_tile opening, sum, value, d_y;
    hidden_tile activated; /* in the place of d_y, or else of `value` */
    in_tile residual;
    float4 *norms;  /* for each row: its mean, its scale, and the two means that layer norm's gradient takes off */
    float *factors; /* of d_y, for each row */

    DEVICE tiles()
    {
        char *next = shared_memory();
        dropped.data = (real *)next;
        opening.data = (real *)(next += hidden_tile::bytes);
        sum.data = (real *)(next += out_tile::bytes);
        value.data = (real *)(next += out_tile::bytes);
        activated.data = d_y.data = (real *)(next += HOLDS_D_Y * out_tile::bytes);
        norms = (float4 *)(next += EITHER_BYTES);
        factors = (float *)(norms + ROWS);
        residual.data = PROJECTS ? (real *)(factors + ROWS) : sum.data;
    }
};
static_assert(hidden_tile::bytes + (2 + HOLDS_D_Y) * out_tile::bytes + EITHER_BYTES + 20 * ROWS +
                      PROJECTS * in_tile::bytes <=
                  SHARED_BYTES,
              "the tiles fit");

/* Adds N values of d_y_late, if the tile's row is one of the last steps. Returns whether it is. */
template <int N> DEVICE bool add_late(const Args &args, int row, int column, float (&values)[N])
{
    constexpr index_t LATE_STEPS = d_y_late_type::present ? d_y_late_type::rows / SAMPLES : 0;
    const unsigned_index_t position = first_row() + row;
    const index_t step = (index_t)(position % SAMPLE_ROWS) - (SAMPLE_ROWS - LATE_STEPS);
    if (!LATE_STEPS || step < 0 || position >= GROUP_ROWS) return false;
    float late[N];
    read_run<N>(args.d_y_late, position / SAMPLE_ROWS * LATE_STEPS + step, column, late);
#pragma unroll
    for (int i = 0; i < N; i++) values[i] += late[i];
    return true;
}

DEVICE void add_late_to_tile(const Args &args, out_tile d_y)
{
    constexpr unsigned RUNS = divide_up(OUT, 8);
    share_out<d_y_late_type::present ? ROWS * RUNS : 0>([&](unsigned i) {
        float late[8] = {};
        float values[8];
        if (!add_late(args, i / RUNS, i % RUNS * 8, late)) return;
        read_bundle<8>(d_y.at(i / RUNS, i % RUNS * 8), values);
#pragma unroll
        for (int j = 0; j < 8; j++) values[j] += late[j];
        write_bundle<8>(d_y.at(i / RUNS, i % RUNS * 8), values);
    });
}

/* N values of d_y, which are zeros past its rows and columns. */
template <int N> DEVICE void read_d_y(const Args &args, const tiles &t, int row, int column, float (&values)[N])
{
    const row_span rows = block_rows();
#pragma unroll
    for (int i = 0; i < N; i++) values[i] = 0;
    if (HOLDS_D_Y && (N == 2 || column < OUT)) read_bundle<N>(t.d_y.at(row, column), values);
    if (!HOLDS_D_Y && row < rows.count) read_run<N>(args.d_y, rows.first + row * GROUPS, column, values);
    if (!HOLDS_D_Y) add_late(args, row, column, values);
}

DEVICE void find_norms(const Args &args, const tiles &t)
{
    each_centred_row(t.sum, [&](int row, float(&centred)[ROW_RUNS][8], float mean, float scale) {
        float total = 0;
        float along = 0;
#pragma unroll
        for (int r = 0; r < ROW_RUNS; r++) {
            float gain[8];
            float d_y[8];
            read_run<8>(args.gain, group(), run_column(r), gain);
            read_d_y(args, t, row, run_column(r), d_y);
#pragma unroll
            for (int i = 0; i < 8; i++) {
                total += d_y[i] * gain[i];
                along += d_y[i] * gain[i] * centred[r][i];
            }
        }
        total = lane_sum<ROW_LANES>(total) * (1.0F / OUT);
        along = lane_sum<ROW_LANES>(along) * (1.0F / OUT) * scale;
        const float factor = d_y_factor_type::present ? t.factors[row] : 1;
        if (lane() % ROW_LANES == 0) t.norms[row] = {mean, scale, total * factor, along * factor};
    });
}

/* The deltas of one pair. `sums` gains the pair's terms of the gain's gradient, and at 4 and 5 the bias's. */
DEVICE void gate_pair_backward(const Args &args, const tiles &t, int row, int column, float2 gain, float *sums)
{
    const float4 norm = t.norms[row];
    float2 sum = t.sum.get(row, column);
    float given[2];
    read_d_y(args, t, row, column, given);
    const float factor = d_y_factor_type::present ? t.factors[row] : 1;
    float2 d_y = {given[0] * factor, given[1] * factor};
    float2 value = t.value.get(row, column);
    float2 opening = t.opening.get(row, column);
    float2 normal = {(sum.x - norm.x) * norm.y, (sum.y - norm.x) * norm.y};
    sums[0] += d_y.x * normal.x;
    sums[1] += d_y.y * normal.y;
    sums[4] += d_y.x;
    sums[5] += d_y.y;
    float2 d_sum = {(d_y.x * gain.x - norm.z - normal.x * norm.w) * norm.y,
                    (d_y.y * gain.y - norm.z - normal.y * norm.w) * norm.y};
    float2 d_value = {d_sum.x * opening.x, d_sum.y * opening.y};
    t.sum.put(row, column, d_sum.x, d_sum.y);
    t.value.put(row, column, d_value.x, d_value.y);
    t.opening.put(row, column, d_value.x * value.x * (1 - opening.x), d_value.y * value.y * (1 - opening.y));
}

DEVICE void gate_backward(const Args &args, const tiles &t)
{
    constexpr int NORM_ROWS = MIXED ? 16 : 8;
    constexpr index_t ENTRIES = divide_up(GROUP_ROWS, NORM_ROWS);
    each_column_block<OUT>([&](int first) {
        const int column = first + lane() % 4 * 2;
        const float2 gains[2] = {read_pair(args.gain, group(), column), read_pair(args.gain, group(), column + 8)};
#pragma unroll
        for (int top = 0; top < ROWS; top += NORM_ROWS) {
            float sums[8] = {};
#pragma unroll
            for (int i = 0; i < NORM_ROWS / 4; i++)
                gate_pair_backward(args, t, top + i / 2 * 8 + lane() / 4, column + i % 2 * 8, gains[i % 2],
                                   sums + i % 2 * 2);
            float total = scatter_sums(sums);
            index_t entry = (first_row() + top) / NORM_ROWS;
            int held = lane() / 4;
            if (entry < ENTRIES)
                write_one(args.d_norm, (held / 4 * ENTRIES + entry) * GROUPS + group(),
                          column + held / 2 % 2 * 8 + held % 2, total);
        }
    });
}

DEVICE float through_dropout(float gradient, float dropped)
{
    if (THRESHOLD == 0) return gradient;
    return __float_as_uint(dropped) == 0x80000000U ? 0 : gradient * tft_dropout_scale(THRESHOLD);
}

DEVICE void hidden_layers_backward(const Args &args, const tiles &t)
{
    const hidden_tile activated = t.activated;
    if constexpr (!HOLDS_D_Y) {
        load_tile(activated, args.activated, block_rows());
        await_tiles();
    }
    each_column_block<HIDDEN>([&](int first) {
        sums<ROWS> out = {};
        multiply_packed<1>(&out, t.dropped, packed_columns<HIDDEN>(args.hidden_back, group(), first));
        out.each(first, [&](int row, int column, float2 sum) {
            float2 level = activated.get(row, column);
            activated.put(row, column, sum.x * fminf(level.x + 1, 1), sum.y * fminf(level.y + 1, 1));
        });
    });
    __syncthreads();
    store_tile(args.d_inner, activated, block_rows());
    if constexpr (d_x_type::present) {
        each_column_block<IN>([&](int first) {
            sums<ROWS> out = {};
            if constexpr (PROJECTS) multiply_packed<1>(&out, t.sum, packed_columns<IN>(args.skip_back, group(), first));
            if constexpr (!PROJECTS)
                out.each(first, [&](int row, int column, float2 &sum) { sum = t.sum.get(row, column); });
            multiply_packed<1>(&out, activated, packed_columns<IN>(args.input_back, group(), first));
            out.each(first, [&](int row, int column, float2 sum) { t.residual.put(row, column, sum.x, sum.y); });
        });
        __syncthreads();
        store_tile(args.d_x, t.residual, block_rows());
    }
}

DEVICE void run(const Args &args)
{
    const tiles t;
    const row_span rows = block_rows();
    load_tile(t.dropped, args.dropped, rows);
    load_joined(t.residual, args.residual, args.residual_tail);
    if constexpr (HOLDS_D_Y) load_tile(t.d_y, args.d_y, rows);
    share_out<d_y_factor_type::present ? ROWS : 0>([&](int row) {
        t.factors[row] = row < rows.count ? read_one(args.d_y_factor, rows.first + row * GROUPS, 0) : 0;
    });
    await_tiles();
    if constexpr (HOLDS_D_Y) add_late_to_tile(args, t.d_y);
    gate(args, t.dropped, t.residual, [&](int row, int column, float2 value, float2 opening, float2 sum) {
        t.value.put(row, column, value.x, value.y);
        t.opening.put(row, column, opening.x, opening.y);
        t.sum.put(row, column, sum.x, sum.y);
    });
    __syncthreads();
    find_norms(args, t);
    __syncthreads();
    gate_backward(args, t);
    __syncthreads();

    if constexpr (activated_type::present && HOLDS_D_Y) load_tile(t.activated, args.activated, rows);
    store_tile(args.d_sum, t.sum, rows);
    store_tile(args.d_glu, t.value, {2 * rows.first, 2 * GROUPS, rows.count});
    store_tile(args.d_glu, t.opening, {2 * rows.first + 1, 2 * GROUPS, rows.count});
    each_column_block<HIDDEN>([&](int first) {
        sums<ROWS> out = {};
        multiply_packed<1>(&out, t.value, packed_columns<HIDDEN>(args.glu_back, 2 * group(), first));
        multiply_packed<1>(&out, t.opening, packed_columns<HIDDEN>(args.glu_back, 2 * group() + 1, first));
        out.each(first, [&](int row, int column, float2 sum) {
            float2 dropped = t.dropped.get(row, column);
            t.dropped.put(row, column, through_dropout(sum.x, dropped.x), through_dropout(sum.y, dropped.y));
        });
    });
    await_tiles();
    store_tile(args.d_hidden, t.dropped, rows);
    if constexpr (activated_type::present) hidden_layers_backward(args, t);
}

#endif
