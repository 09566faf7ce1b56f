/* lstm_scan and, with BACKWARD, its backward pass: the whole time loop in one launch.
 *
 * Tensors of gates come as rows of WIDTH, four for each step. What a step reads from global memory is
 * copied to shared memory AHEAD steps early, or with AHEAD 0 to registers one step early. What it writes goes
 * out after its message, while that is under way. */

DEVICE int first_unit()
{
    return 16 * unit_block() + lane() / 4 * 2;
}

/* Which of the batch a lane's first or second sequence is. Those past the end read the last, and write nothing. */
DEVICE index_t sequence(int which)
{
    return blockIdx.x / CLUSTER * SEQUENCES + lane() % 4 * OWN + which;
}

DEVICE index_t readable_sequence(int which)
{
    return BATCH % SEQUENCES == 0 ? sequence(which) : smaller(sequence(which), BATCH - 1);
}

DEVICE bool is_real_sequence(int which)
{
    return BATCH % SEQUENCES == 0 || sequence(which) < BATCH;
}

template <class Tensor>
constexpr bool has_real_pairs = is_same<typename Tensor::element, real> &&has_bundles<Tensor, 2> &&WIDTH % 16 == 0;

template <class Tensor> DEVICE real_pair fetch_units(Tensor tensor, index_t row)
{
    if constexpr (Tensor::present && has_real_pairs<Tensor>)
        return *(const real_pair *)(tensor.data + Tensor::row(row) + first_unit());
    float2 pair = read_pair(tensor, row, first_unit());
    return real_pair::of(pair.x, pair.y);
}

template <class Tensor> DEVICE void store_units(Tensor tensor, index_t row, real_pair pair)
{
    if constexpr (Tensor::present && has_real_pairs<Tensor>) {
        *(real_pair *)(tensor.data + Tensor::row(row) + first_unit()) = pair;
    } else {
        write_pair(tensor, row, first_unit(), {pair[0], pair[1]});
    }
}

struct step_inputs {
    real_pair gates[4];
    real_pair earlier_cell, d_y; /* backward only */
    float valid;
};

DEVICE float fetch_mask(const Args &args, int which, int number)
{
    return mask_type::present && number < STEPS
               ? read_one(args.mask, readable_sequence(which), BACKWARD ? STEPS - 1 - number : number)
               : 1;
}

#if !AHEAD

DEVICE step_inputs fetch_inputs(const Args &args, int which, int number)
{
    step_inputs in = {};
    if (number >= STEPS) return in;
    const int step = BACKWARD ? STEPS - 1 - number : number;
    const index_t row = readable_sequence(which) * STEPS + step;
#if BACKWARD
    const auto gates = args.gates;
    in.earlier_cell = fetch_units(args.cells, row - (step > 0));
    in.d_y = fetch_units(args.d_y, row);
#else
    const auto gates = args.projected;
#endif
#pragma unroll
    for (int gate = 0; gate < 4; gate++) in.gates[gate] = fetch_units(gates, 4 * row + gate);
    in.valid = fetch_mask(args, which, number);
    return in;
}

/* Runs body(number, buffer, inputs) for each step. */
template <class Body> DEVICE void each_step(const Args &args, Body body)
{
    step_inputs next[2] = {};
#pragma unroll
    for (int which = 0; which < OWN; which++) next[which] = fetch_inputs(args, which, 0);
#pragma unroll 1
    for (int number = 0; number < STEPS; number++) {
        step_inputs inputs[2] = {next[0], next[1]};
#pragma unroll
        for (int which = 0; which < OWN; which++) next[which] = fetch_inputs(args, which, number + 1);
        body(number, number % 2, inputs);
    }
}

#else

/* A warp's ring holds, for each of AHEAD steps, some planes of the sequences by its 16 units. A lane's pair
 * of sequences lie four rows apart, which keeps the lanes of one load in different banks. */
DEVICE real *ring_row(int number, int plane, int which, int pair)
{
    return (real *)(shared_memory() + RING_OFFSET) +
           (((warp() * AHEAD + (unsigned)number % AHEAD) * PLANES + plane) * SEQUENCES + which * 4 + pair) * 16;
}

/* Starts to copy COUNT planes. A sequence's rows of the tensor are COUNT for each step. */
template <int COUNT, class Tensor> DEVICE void fetch_planes(Tensor tensor, int number, int first_plane, int step)
{
    constexpr int CHUNK = 16 / sizeof(real);
    constexpr int CHUNKS = 16 / CHUNK;
#pragma unroll
    for (int first = 0; Tensor::present && first < COUNT * SEQUENCES * CHUNKS; first += 32) {
        const unsigned row = (first + lane()) / (unsigned)CHUNKS;
        const int column = 16 * unit_block() + lane() % CHUNKS * CHUNK;
        if (COUNT * SEQUENCES * CHUNKS < 32 && row >= SEQUENCES) continue;
        const index_t source =
            (smaller(blockIdx.x / CLUSTER * SEQUENCES + row % 4 * OWN + row / 4 % OWN, BATCH - 1) * STEPS + step) *
                COUNT +
            row / SEQUENCES;
        real *to = ring_row(number, first_plane + row / SEQUENCES, row / 4 % OWN, row % 4) + lane() % CHUNKS * CHUNK;
        __builtin_assume(WIDTH % 16 || column < WIDTH);
        fetch_piece<CHUNK>(to, tensor, source, column, true);
    }
}

DEVICE void fetch_step(const Args &args, int number)
{
    if (number < STEPS) {
#if BACKWARD
        const int step = STEPS - 1 - number;
        fetch_planes<4>(args.gates, number, 0, step);
        fetch_planes<1>(args.cells, number, 4, step - (step > 0));
        fetch_planes<1>(args.d_y, number, 5, step);
#else
        fetch_planes<4>(args.projected, number, 0, number);
#endif
    }
    copies_commit();
}

DEVICE real_pair from_ring(int number, int plane, int which)
{
    return ((const real_pair *)ring_row(number, plane, which, lane() % 4))[lane() / 4];
}

template <class Body> DEVICE void each_step(const Args &args, Body body)
{
    for (int number = 0; number < AHEAD - 1; number++) fetch_step(args, number);
    float valid[2] = {fetch_mask(args, 0, 0), fetch_mask(args, 1, 0)};
#pragma unroll 2
    for (int number = 0; number < STEPS; number++) {
        copies_wait<AHEAD - 2>();
        __syncwarp();
        step_inputs inputs[2] = {};
#pragma unroll
        for (int which = 0; which < OWN; which++) {
#pragma unroll
            for (int gate = 0; gate < 4; gate++) inputs[which].gates[gate] = from_ring(number, gate, which);
#if BACKWARD
            inputs[which].earlier_cell = from_ring(number, 4, which);
            if (d_y_type::present) inputs[which].d_y = from_ring(number, 5, which);
#endif
            inputs[which].valid = valid[which];
            valid[which] = fetch_mask(args, which, number + 1);
        }
        fetch_step(args, number + AHEAD - 1);
        body(number, number % 2, inputs);
    }
}

#endif

#if !BACKWARD

DEVICE void scan(const Args &args)
{
    const recurrent_weights weights((const real *)args.packed.data);
    float h[2][2];
    float c[2][2];
#pragma unroll
    for (int which = 0; which < OWN; which++) {
        read_run<2>(args.h, readable_sequence(which), first_unit(), h[which]);
        read_run<2>(args.c, readable_sequence(which), first_unit(), c[which]);
        const real_pair first = real_pair::of(h[which][0], h[which][1]);
        exchange_send(0, which, &first);
    }
    each_step(args, [&](int step, int buffer, const step_inputs *in) {
        float2 sums[4][2];
#pragma unroll
        for (int i = 0; i < 8; i++) sums[i / 2][i % 2] = {in[0].gates[i / 2][i % 2], in[1].gates[i / 2][i % 2]};
        exchange_wait(buffer, step);
        weights.multiply(buffer, sums);
        real_pair y[2];
#pragma unroll
        for (int which = 0; which < OWN; which++) {
#pragma unroll
            for (int unit = 0; unit < 2; unit++) {
                float input = of_sequence(sums[0][unit], which) = sigmoid(of_sequence(sums[0][unit], which));
                float forget = of_sequence(sums[1][unit], which) = sigmoid(of_sequence(sums[1][unit], which));
                float candidate = of_sequence(sums[2][unit], which) = squash(of_sequence(sums[2][unit], which));
                float output = of_sequence(sums[3][unit], which) = sigmoid(of_sequence(sums[3][unit], which));
                float cell = forget * c[which][unit] + input * candidate;
                h[which][unit] = in[which].valid != 0 ? output * squash(cell) : h[which][unit];
                c[which][unit] = in[which].valid != 0 ? cell : c[which][unit];
            }
            y[which] = real_pair::of(h[which][0], h[which][1]);
            exchange_send(1 - buffer, which, &y[which]);
        }
#pragma unroll
        for (int which = 0; which < OWN; which++) {
            if (!is_real_sequence(which)) continue;
            index_t row = sequence(which) * STEPS + step;
            store_units(args.y, row, y[which]);
            store_units(args.cells, row, real_pair::of(c[which][0], c[which][1]));
#pragma unroll
            for (int gate = 0; gate < 4; gate++) {
                store_units(args.gates, 4 * row + gate,
                            real_pair::of(of_sequence(sums[gate][0], which), of_sequence(sums[gate][1], which)));
            }
        }
    });
    exchange_wait(STEPS % 2, STEPS);
#pragma unroll
    for (int which = 0; which < OWN; which++) {
        if (is_real_sequence(which)) write_run<2>(args.last_h, sequence(which), first_unit(), h[which]);
        if (is_real_sequence(which)) write_run<2>(args.last_c, sequence(which), first_unit(), c[which]);
    }
}

#else

/* Adds to d_h what the deltas of the `number`th exchange give it. */
DEVICE void add_product(const recurrent_weights &weights, int buffer, int number, float (&d_h)[2][2])
{
    float2 sums[4][2] = {};
    exchange_wait(buffer, number);
    weights.multiply(buffer, sums);
#pragma unroll
    for (int i = 0; i < 2 * OWN; i++) {
        d_h[i / 2][i % 2] += (of_sequence(sums[0][i % 2], i / 2) + of_sequence(sums[1][i % 2], i / 2)) +
                             (of_sequence(sums[2][i % 2], i / 2) + of_sequence(sums[3][i % 2], i / 2));
    }
}

/* How the deltas of one unit follow from its gradients. None of this waits for the product. */
struct slopes {
    float gates[4]; /* the last by d_h, the others by d_c */
    float cell;     /* of d_c by d_h */
    float forget;

    DEVICE void set(const step_inputs &in, real_pair cells, int unit)
    {
        float input = in.gates[0][unit];
        float candidate = in.gates[2][unit];
        float output = in.gates[3][unit];
        float squashed = squash(cells[unit]);
        forget = in.gates[1][unit];
        gates[0] = candidate * input * (1 - input);
        gates[1] = in.earlier_cell[unit] * forget * (1 - forget);
        gates[2] = input * (1 - candidate * candidate);
        gates[3] = squashed * output * (1 - output);
        cell = output * (1 - squashed * squashed);
    }
};

DEVICE void scan(const Args &args)
{
    const recurrent_weights weights((const real *)args.packed.data);
    float d_h[2][2];
    float d_c[2][2];
    real_pair cells[2];
    real_pair first_cells[2];
#pragma unroll
    for (int which = 0; which < OWN; which++) {
        read_run<2>(args.d_last_h, readable_sequence(which), first_unit(), d_h[which]);
        read_run<2>(args.d_last_c, readable_sequence(which), first_unit(), d_c[which]);
        cells[which] = fetch_units(args.cells, readable_sequence(which) * STEPS + STEPS - 1);
        first_cells[which] = fetch_units(args.c, readable_sequence(which));
    }
    each_step(args, [&](int number, int buffer, step_inputs *in) {
        slopes by[2][2];
#pragma unroll
        for (int which = 0; which < OWN; which++) {
            if (number == STEPS - 1) in[which].earlier_cell = first_cells[which];
#pragma unroll
            for (int unit = 0; unit < 2; unit++) {
                by[which][unit].set(in[which], cells[which], unit);
                d_h[which][unit] += in[which].d_y[unit];
            }
            cells[which] = in[which].earlier_cell;
        }
        if (number > 0) add_product(weights, 1 - buffer, number - 1, d_h);
        real_pair deltas[2][4];
#pragma unroll
        for (int which = 0; which < OWN; which++) {
            const bool valid = in[which].valid != 0;
            float delta[4][2];
#pragma unroll
            for (int unit = 0; unit < 2; unit++) {
                float d_cell = d_c[which][unit] + d_h[which][unit] * by[which][unit].cell;
#pragma unroll
                for (int gate = 0; gate < 4; gate++)
                    delta[gate][unit] =
                        valid ? (gate == 3 ? d_h[which][unit] : d_cell) * by[which][unit].gates[gate] : 0;
                d_c[which][unit] = valid ? d_cell * by[which][unit].forget : d_c[which][unit];
                d_h[which][unit] = valid ? 0 : d_h[which][unit];
            }
#pragma unroll
            for (int gate = 0; gate < 4; gate++) deltas[which][gate] = real_pair::of(delta[gate][0], delta[gate][1]);
            exchange_send(buffer, which, deltas[which]);
        }
#pragma unroll
        for (int i = 0; i < 4 * OWN; i++) {
            if (is_real_sequence(i / 4))
                store_units(args.d_projected, (sequence(i / 4) * STEPS + STEPS - 1 - number) * 4 + i % 4,
                            deltas[i / 4][i % 4]);
        }
    });
    add_product(weights, (STEPS - 1) % 2, STEPS - 1, d_h);
#pragma unroll
    for (int which = 0; which < OWN; which++) {
        if (is_real_sequence(which)) write_run<2>(args.d_h, sequence(which), first_unit(), d_h[which]);
        if (is_real_sequence(which)) write_run<2>(args.d_c, sequence(which), first_unit(), d_c[which]);
    }
}

#endif

/* When the units do not divide evenly, the last block of a cluster has warps to spare, but never only those. */
DEVICE void run(const Args &args)
{
    exchange_start();
    if (CLUSTER * WARPS == STEPS_K || unit_block() < STEPS_K) scan(args);
    exchange_end();
}
