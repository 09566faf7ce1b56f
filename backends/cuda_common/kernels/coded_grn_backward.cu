/* The backward pass of coded_grn, which computes the forward pass again. The two means that layer norm's gradient
 * takes off follow from dot products with d_y, so each strip of the gate is finished at once, and goes back through the
 * weights that are still in the slot. A block leaves one partial sum of the gradients of gain and bias. */

template <class Tensor> DEVICE void store_strip(Tensor to, row_pair rows, int column, const strip_words &strip)
{
#pragma unroll
    for (int half = 0; Tensor::present && half < 2; half++) {
        if (rows.is_real(half)) *(uint4 *)(to.data + Tensor::row(rows.by_group(half)) + column) = strip.run(half);
    }
}

template <class Tensor> DEVICE strip_words load_strip(Tensor from, row_pair rows, int strip)
{
    strip_words read;
#pragma unroll
    for (int half = 0; half < 2; half++) {
        word_bundle<8> run;
        if constexpr (is_same<typename Tensor::element, real> && has_bundles<Tensor, 8> && FEATURES == WIDTH) {
            run = *(const word_bundle<8> *)(from.data + Tensor::row(rows.position(half)) + run_column(strip));
        } else {
            float values[8];
            read_run<8>(from, rows.position(half), run_column(strip), values);
            write_bundle<8>((real *)run.words, values);
        }
#pragma unroll
        for (int i = 0; i < 4; i++) read.words[2 * i + half] = run.words[i];
    }
    return read;
}

/* With normal = sum scale + shift and d = d_y factor, the sum's delta is (d gain - mean - normal slope) scale. */
struct row_norm {
    float scale, shift, factor, mean, slope;
};

/* The dot products of this lane's rows of d_y with the gain, and with y less the bias. */
struct row_dots {
    float gain[2], normal[2];
};

DEVICE row_dots read_dots(const Args &args, row_pair rows)
{
    row_dots dots;
#pragma unroll
    for (int half = 0; half < 2; half++) {
        const index_t row = rows.in_group(half);
        dots.gain[half] = read_one(args.vector_dots, row, rows.group);
        dots.normal[half] =
            read_one(args.y_dots, row, rows.group) - read_one(args.vector_dots, row, GROUPS + rows.group);
    }
    return dots;
}

DEVICE row_dots compute_dots(const Args &args, row_pair rows)
{
    row_dots dots = {};
#pragma unroll
    for (int strip = 0; strip < STRIPS; strip++) {
        const strip_words d_y = load_strip(args.d_y, rows, strip);
        const strip_words y = load_strip(args.y, rows, strip);
        const vector_run gain(GAIN, strip);
        const vector_run bias(BIAS, strip);
#pragma unroll
        for (int j = 0; j < 16; j++) {
            dots.gain[j / 8] += d_y.get(j / 8, j % 8) * gain.at[j % 8];
            dots.normal[j / 8] += d_y.get(j / 8, j % 8) * (y.get(j / 8, j % 8) - bias.at[j % 8]);
        }
    }
#pragma unroll
    for (int half = 0; half < 2; half++) {
        dots.gain[half] = lane_sum<4>(dots.gain[half]);
        dots.normal[half] = lane_sum<4>(dots.normal[half]);
    }
    return dots;
}

DEVICE void find_norms(const Args &args, row_pair rows, row_norm (&norms)[2])
{
    const row_dots dots = y_type::present ? compute_dots(args, rows) : read_dots(args, rows);
#pragma unroll
    for (int half = 0; half < 2; half++) {
        const float2 saved = read_pair(args.norms, rows.position(half), 0);
        const float given = d_y_factor_type::present ? read_one(args.d_y_factor, rows.position(half), 0) : 1;
        const float factor = rows.is_real(half) ? given : 0;
        const float share = factor * (1.0F / FEATURES);
        norms[half] = {saved.x, saved.y, factor, dots.gain[half] * share, dots.normal[half] * share};
    }
}

/* Turns a strip's sums, values and openings into their deltas, and adds its terms to the warp's norm_sums. */
DEVICE void gate_deltas(gate_strip &out, const strip_words &d_y, const row_norm (&norms)[2], int strip)
{
    const vector_run gain(GAIN, strip);
    float d_gain[8] = {};
    float d_bias[8] = {};
#pragma unroll
    for (int j = 0; j < 16; j++) {
        const int i = j / 2;
        const int at = sum_index(j % 2, i);
        const row_norm &norm = norms[j % 2];
        const float given = d_y.get(j % 2, i) * norm.factor;
        const float normal = fmaf(out.sums[at], norm.scale, norm.shift);
        d_gain[i] += given * normal;
        d_bias[i] += given;
        out.sums[at] = (fmaf(given, gain.at[i], -norm.mean) - normal * norm.slope) * norm.scale;
        const float d_value = out.sums[at] * out.glu[16 + at];
        out.glu[16 + at] = d_value * fmaf(-out.glu[at], out.glu[16 + at], out.glu[at]);
        out.glu[at] = d_value;
    }
    shared().norm_sums[warp()][0][run_column(strip) + lane() / 4] += scatter_sums(d_gain);
    shared().norm_sums[warp()][1][run_column(strip) + lane() / 4] += scatter_sums(d_bias);
}

/* Starts to add to whole rows the product of a strip with the 32 rows of a weight from `first` on. */
DEVICE void start_back(float (&sums)[WIDTH / 2], const strip_words &delta, const char *weight, int first, bool adds)
{
#pragma unroll
    for (int step = 0; step < 2; step++) {
        const cores turned = turned_at(weight, WIDTH);
#pragma unroll
        for (int column = 0; column + 64 <= WIDTH; column += 64)
            start_product<64, true>(sums + column / 2, delta.operand(step), turned.at(first + 16 * step, column),
                                    adds || step);
        if constexpr (WIDTH % 64)
            start_product<32, true>(sums + WIDTH / 2 - 16, delta.operand(step),
                                    turned.at(first + 16 * step, WIDTH - 32), adds || step);
    }
}

DEVICE strip_words words_of(const float *sums)
{
    return strip_words::of([&](int half, int i) { return sums[sum_index(half, i)]; });
}

DEVICE void gate_backward(const Args &args, weight_ring &ring, row_pair rows, const code_operand &code,
                          const row_norm (&norms)[2], float (&d_dropped)[WIDTH / 2])
{
    const cores dropped = matrix_at(shared().tiles[4 * warpgroup()], WIDTH);
#pragma unroll
    for (int i = 0; i < WIDTH / 2; i++) d_dropped[i] = 0;
    pin_all<WIDTH / 2>(d_dropped);
#pragma unroll 1
    for (int strip = 0; strip < STRIPS; strip++) {
        strip_words d_y = load_strip(args.d_y, rows, strip);
        gate_strip out;
        const char *weights = ring.take();
        products_begin();
#pragma unroll
        for (int k = 0; k < WIDTH; k += 16)
            start_shared_product<64, false, false>(out.glu, dropped.at(k), matrix_at(weights, WIDTH).at(k), k > 0);
        code.start(out.sums, weights + GLU_BYTES);
        products_wait<0>();
        out.finish(strip);
        /* Else the compiler unpacks d_y before the products, and waits for it there. */
        pin_all<8>(d_y.words);
        gate_deltas(out, d_y, norms, strip);
        strip_words d_value = words_of(out.glu);
        strip_words d_gate = words_of(out.glu + 16);
        store_strip(args.d_first, rows, WIDTH + run_column(strip), words_of(out.sums));
        store_strip(args.d_glu, rows, run_column(strip), d_value);
        store_strip(args.d_glu, rows, WIDTH + run_column(strip), d_gate);
        pin_all<8>(d_value.words);
        pin_all<8>(d_gate.words);
        products_begin();
        start_back(d_dropped, d_value, weights, 0, true);
        start_back(d_dropped, d_gate, weights, 32, true);
        products_wait<0>();
        pin_all<WIDTH / 2>(d_dropped);
        ring.release();
    }
}

DEVICE void through_dropout(const Args &args, row_pair rows, const float (&d_dropped)[WIDTH / 2],
                            strip_words (&d_hidden)[STRIPS])
{
#pragma unroll
    for (int strip = 0; strip < STRIPS; strip++) {
        const strip_words dropped = strip_words::from_tile(strip);
        d_hidden[strip] = strip_words::of([&](int half, int i) {
            const bool removed = THRESHOLD && __float_as_uint(dropped.get(half, i)) == 0x80000000U;
            return removed ? 0 : d_dropped[16 * strip + sum_index(half, i)] * tft_dropout_scale(THRESHOLD);
        });
        store_strip(args.d_hidden, rows, run_column(strip), d_hidden[strip]);
    }
    pin_rows(d_hidden);
}

DEVICE void layers_backward(const Args &args, weight_ring &ring, row_pair rows, const code_operand &code,
                            const strip_words (&d_hidden)[STRIPS])
{
    float d_activated[WIDTH / 2];
#pragma unroll
    for (int strip = 0; strip < STRIPS; strip += 2) {
        const char *weight = ring.take();
        products_begin();
        start_back(d_activated, d_hidden[strip], weight, 0, strip > 0);
        if (strip + 1 < STRIPS) start_back(d_activated, d_hidden[(strip + 1) % STRIPS], weight, 32, true);
        products_wait<0>();
        pin_all<WIDTH / 2>(d_activated);
        ring.release();
    }
    each_inner_strip<(WIDTH > 192 ? 1 : 2)>(ring, code, [&](int strip, const float *inner) {
        const strip_words d_inner = strip_words::of([&](int half, int i) {
            return d_activated[16 * strip + sum_index(half, i)] * rough_exp(fminf(inner[sum_index(half, i)], 0));
        });
        store_strip(args.d_first, rows, run_column(strip), d_inner);
    });
}

DEVICE void recompute(const Args &args, weight_ring &ring, row_pair rows, const code_operand &code)
{
    strip_words activated[STRIPS];
    activate(ring, code, activated);
#pragma unroll
    for (int strip = 0; strip < STRIPS; strip++) store_strip(args.activated, rows, run_column(strip), activated[strip]);
    hidden_layer(args, ring, rows, activated, [&](int strip, const strip_words &dropped) {
        store_strip(args.dropped, rows, run_column(strip), dropped);
    });
    publish_to_products();
    warpgroup_barrier();
}

DEVICE void run(const Args &args)
{
    const int group = group_of(args);
    weight_ring ring(args, group);
    load_vectors(args, group);
    for (int i = lane(); i < 2 * WIDTH; i += 32) shared().norm_sums[warp()][i / WIDTH][i % WIDTH] = 0;
    __syncthreads();
#pragma unroll 1
    for (int tile = 0; tile < tile_count(); tile++) {
        const row_pair rows(group, tile);
        const code_operand code(args, rows);
        row_norm norms[2];
        float d_dropped[WIDTH / 2];
        strip_words d_hidden[STRIPS];
        find_norms(args, rows, norms);
        recompute(args, ring, rows, code);
        gate_backward(args, ring, rows, code, norms, d_dropped);
        through_dropout(args, rows, d_dropped, d_hidden);
        layers_backward(args, ring, rows, code, d_hidden);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < 2 * WIDTH; i += THREADS) {
        float total = 0;
        for (int from = 0; from < WARPS; from++) total += shared().norm_sums[from][i / WIDTH][i % WIDTH];
        write_one(args.partial_norm, blockIdx.x, i, total);
    }
}
