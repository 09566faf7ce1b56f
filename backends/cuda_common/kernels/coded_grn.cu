/* The forward pass of coded_grn. A warp's tile first holds the gate's input, and then what layer norm takes. */

struct row_moments {
    float totals[2] = {};
    float squares[2] = {};
};

DEVICE row_moments gate(weight_ring &ring, const code_operand &code, const strip_words (&dropped)[STRIPS])
{
    row_moments moments;
#pragma unroll 1
    for (int strip = 0; strip < STRIPS; strip++) {
        gate_strip out;
        const char *weights = ring.take();
        take_turn();
        products_begin();
        start_layer<64>(out.glu, dropped, weights);
        code.start(out.sums, weights + GLU_BYTES);
        pass_turn();
        products_wait<0>();
        ring.release();
        out.finish(strip);
#pragma unroll
        for (int i = 0; i < 16; i++) {
            moments.totals[i / 2 % 2] += out.sums[i];
            moments.squares[i / 2 % 2] += out.sums[i] * out.sums[i];
        }
        strip_words::of([&](int half, int i) { return out.sums[sum_index(half, i)]; }).put_in_tile(strip);
    }
    return moments;
}

DEVICE void normalise(const Args &args, row_pair rows, row_moments moments)
{
    float scales[2];
    float shifts[2];
#pragma unroll
    for (int half = 0; half < 2; half++) {
        const float mean = lane_sum<4>(moments.totals[half]) * (1.0F / FEATURES);
        const float variance = lane_sum<4>(moments.squares[half]) * (1.0F / FEATURES) - mean * mean;
        scales[half] = rsqrtf(fmaxf(variance, 0) + (float)EPSILON);
        shifts[half] = -mean * scales[half];
        if (lane() % 4 == 0 && rows.is_real(half))
            write_pair(args.norms, rows.position(half), 0, {scales[half], shifts[half]});
    }
#pragma unroll 2
    for (int strip = 0; strip < STRIPS; strip++) {
        const strip_words sums = strip_words::from_tile(strip);
        const vector_run gain(GAIN, strip);
        const vector_run bias(BIAS, strip);
#pragma unroll
        for (int half = 0; half < 2; half++) {
            float y[8];
#pragma unroll
            for (int i = 0; i < 8; i++)
                y[i] = fmaf(fmaf(sums.get(half, i), scales[half], shifts[half]), gain.at[i], bias.at[i]);
            if (rows.is_real(half)) write_run<8>(args.y, rows.position(half), run_column(strip), y);
        }
    }
}

DEVICE void run(const Args &args)
{
    const int group = group_of(args);
    weight_ring ring(args, group);
    code_operand code(args, row_pair(group, 0));
    load_vectors(args, group);
    __syncthreads();
    start_turns();
#pragma unroll 1
    for (int tile = 0; tile < tile_count(); tile++) {
        const row_pair rows(group, tile);
        strip_words operand[STRIPS];
        activate(ring, code, operand);
        hidden_layer(args, ring, rows, operand, [](int, const strip_words &) {});
#pragma unroll
        for (int strip = 0; strip < STRIPS; strip++) operand[strip] = strip_words::from_tile(strip);
        pin_rows(operand);
        const row_moments moments = gate(ring, code, operand);
        if (tile + 1 < tile_count()) code = code_operand(args, row_pair(group, tile + 1));
        normalise(args, rows, moments);
    }
}
