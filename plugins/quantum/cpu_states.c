/* State vectors on the CPU, one to a thread, in place. Arithmetic is in f64, whatever the state is kept in. */
#include "cpu.h"

enum {
    RUN_BITS = 8, /* a run of amplitudes shares the phases of its higher qubits */
    RUN = 1 << RUN_BITS,
    CHUNK_BITS = 11, /* a chunk stays in the first cache through the gates of its qubits */
};

typedef double amplitude __attribute__((vector_size(16)));

static inline amplitude times(amplitude a, amplitude b)
{
    return a * b[0] + (amplitude){a[1], a[0]} * (amplitude){-b[1], b[1]};
}

static inline amplitude turn(double angle)
{
    return (amplitude){cos(angle), sin(angle)};
}

typedef struct state_vector {
    void *values;
    tft_dtype dtype;
} state_vector;

SPECIALISED amplitude load(state_vector state, int64_t index)
{
    return (amplitude){real_at(state.values, state.dtype, 2 * index),
                       real_at(state.values, state.dtype, 2 * index + 1)};
}

SPECIALISED void store(state_vector state, int64_t index, amplitude value)
{
    set_real(state.values, state.dtype, 2 * index, value[0]);
    set_real(state.values, state.dtype, 2 * index + 1, value[1]);
}

/* The diagonal as a product: of `single[i]` for each set bit of the index, and of `pair[i][j]` for each two, j < i. */
typedef struct diagonal {
    int qubits, run_bits;
    amplitude single[MOST_SIMULATED_QUBITS];
    amplitude pair[MOST_SIMULATED_QUBITS][MOST_SIMULATED_QUBITS];
    amplitude within_run[RUN]; /* of the pairs among a run's own qubits, with the norm of a Hadamard layer */
} diagonal;

/* products[b] = start times the factors of the set bits of b. */
static void fill_products(amplitude start, const amplitude *factors, int bits, amplitude *products)
{
    products[0] = start;
    for (int bit = 0; bit < bits; bit++) {
        for (int i = 0; i < 1 << bit; i++) products[(1 << bit) + i] = times(products[i], factors[bit]);
    }
}

/* b_i xor b_j = b_i + b_j - 2 b_i b_j. */
static void make_diagonal(const circuit *c, const double *angles, diagonal *d)
{
    d->qubits = c->qubits;
    d->run_bits = (int)tft_min(c->qubits, RUN_BITS);
    for (int i = 0; i < c->qubits; i++) {
        d->single[i] = turn(c->factor * angles[i]);
        for (int j = 0; j < i; j++) {
            double count = c->table[i * c->qubits + j];
            amplitude once = turn(c->factor * count * (c->origin - angles[i]) * (c->origin - angles[j]));
            amplitude twice = times(once, once);
            d->single[i] = times(d->single[i], once);
            d->single[j] = times(d->single[j], once);
            d->pair[i][j] = (amplitude){twice[0], -twice[1]};
        }
    }
    d->within_run[0] = (amplitude){pow(2, -0.5 * c->qubits), 0};
    for (int bit = 0; bit < d->run_bits; bit++) {
        amplitude *upper = d->within_run + (1 << bit);
        fill_products((amplitude){1, 0}, d->pair[bit], bit, upper);
        for (int i = 0; i < 1 << bit; i++) upper[i] = times(upper[i], d->within_run[i]);
    }
}

/* The rest of the diagonal, for the run that starts at `first`. */
static void fill_run(const diagonal *d, int64_t first, amplitude *products)
{
    amplitude start = {1, 0};
    amplitude factors[RUN_BITS];
    for (int j = 0; j < d->run_bits; j++) factors[j] = d->single[j];
    for (int i = d->run_bits; i < d->qubits; i++) {
        if (!(first >> i & 1)) continue;
        start = times(start, d->single[i]);
        for (int j = 0; j < d->run_bits; j++) factors[j] = times(factors[j], d->pair[i][j]);
        for (int j = d->run_bits; j < i; j++) {
            if (first >> j & 1) start = times(start, d->pair[i][j]);
        }
    }
    fill_products(start, factors, d->run_bits, products);
}

/* With `starts`, the state is taken to be all ones. */
SPECIALISED void apply_diagonal(state_vector state, const diagonal *d, bool starts)
{
    int run = 1 << d->run_bits;
    for (int64_t first = 0; first < INT64_C(1) << d->qubits; first += run) {
        amplitude products[RUN];
        fill_run(d, first, products);
        for (int i = 0; i < run; i++) {
            amplitude value = times(products[i], d->within_run[i]);
            store(state, first + i, starts ? value : times(value, load(state, first + i)));
        }
    }
}

/* Some qubits, and a stretch of amplitudes that holds whole groups of them. */
typedef struct sweep {
    int64_t first, end;
    int first_qubit, end_qubit;
} sweep;

/* Two qubits at a time, and without the norm. */
SPECIALISED void apply_hadamards(state_vector state, sweep s)
{
    int qubit = s.first_qubit;
    for (; qubit + 1 < s.end_qubit; qubit += 2) {
        int64_t step = INT64_C(1) << qubit;
        for (int64_t group = s.first; group < s.end; group += 4 * step) {
            for (int64_t i = group; i < group + step; i++) {
                amplitude a = load(state, i);
                amplitude b = load(state, i + step);
                amplitude c = load(state, i + 2 * step);
                amplitude d = load(state, i + 3 * step);
                store(state, i, (a + b) + (c + d));
                store(state, i + step, (a - b) + (c - d));
                store(state, i + 2 * step, (a + b) - (c + d));
                store(state, i + 3 * step, (a - b) - (c - d));
            }
        }
    }
    int64_t step = INT64_C(1) << qubit;
    for (int64_t group = s.first; qubit < s.end_qubit && group < s.end; group += 2 * step) {
        for (int64_t i = group; i < group + step; i++) {
            amplitude a = load(state, i);
            amplitude b = load(state, i + step);
            store(state, i, a + b);
            store(state, i + step, a - b);
        }
    }
}

SPECIALISED void apply_gates(state_vector state, sweep s, const qubit_gate *gates)
{
    for (int qubit = s.first_qubit; qubit < s.end_qubit; qubit++) {
        const qubit_gate g = gates[qubit];
        int64_t step = INT64_C(1) << qubit;
        for (int64_t group = s.first; group < s.end; group += 2 * step) {
            for (int64_t i = group; i < group + step; i++) {
                amplitude zero = load(state, i);
                amplitude one = load(state, i + step);
                store(state, i, times(zero, (amplitude){g.a_re, g.a_im}) + times(one, (amplitude){-g.b_re, g.b_im}));
                store(state, i + step,
                      times(zero, (amplitude){g.b_re, g.b_im}) + times(one, (amplitude){g.a_re, -g.a_im}));
            }
        }
    }
}

/* One gate on each qubit. NULL stands for Hadamard gates. */
SPECIALISED void apply_layer(state_vector state, int qubits, const qubit_gate *gates)
{
    int low = (int)tft_min(qubits, CHUNK_BITS);
    int64_t chunks = INT64_C(1) << (qubits - low);
    for (int64_t i = 0; i <= chunks; i++) {
        sweep s = i < chunks ? (sweep){i << low, (i + 1) << low, 0, low} : (sweep){0, chunks << low, low, qubits};
        if (gates) {
            apply_gates(state, s, gates);
        } else {
            apply_hadamards(state, s);
        }
    }
}

SPECIALISED void apply_cnot(state_vector state, int qubits, int control, int target)
{
    int64_t controlling = INT64_C(1) << control;
    int64_t flipped = INT64_C(1) << target;
    int64_t both = controlling | flipped;
    for (int64_t rest = 0; rest < INT64_C(1) << qubits; rest = ((rest | both) + 1) & ~both) {
        amplitude kept = load(state, rest | controlling);
        store(state, rest | controlling, load(state, rest | both));
        store(state, rest | both, kept);
    }
}

SPECIALISED void start_as_product(state_vector state, int qubits, const qubit_gate *gates)
{
    store(state, 0, (amplitude){1, 0});
    for (int qubit = 0; qubit < qubits; qubit++) {
        const qubit_gate g = gates[qubit];
        int64_t half = INT64_C(1) << qubit;
        for (int64_t i = 0; i < half; i++) {
            amplitude value = load(state, i);
            store(state, i, times(value, (amplitude){g.a_re, g.a_im}));
            store(state, half + i, times(value, (amplitude){g.b_re, g.b_im}));
        }
    }
}

SPECIALISED void run_rotations(state_vector state, const circuit *c, const double *angles)
{
    for (int stage = 0; stage < c->stages; stage++) {
        qubit_gate gates[MOST_SIMULATED_QUBITS];
        for (int i = 0; i < c->qubits; i++)
            gates[i] = gate_of_stage(c->embedding, angles[i], c->table + (stage * c->qubits + i) * GATE_ROW);
        if (stage == 0) {
            start_as_product(state, c->qubits, gates);
            continue;
        }
        for (int i = 0; i < c->cnot_count; i++)
            apply_cnot(state, c->qubits, i, (int)((i + c->ranges[stage - 1]) % c->qubits));
        apply_layer(state, c->qubits, gates);
    }
}

SPECIALISED void run_circuit(state_vector state, const circuit *c, const double *angles)
{
    if (c->embedding != EMBED_PHASES) {
        run_rotations(state, c, angles);
        return;
    }
    diagonal d;
    make_diagonal(c, angles, &d);
    apply_diagonal(state, &d, true);
    for (int stage = 1; stage < c->stages; stage++) {
        apply_layer(state, c->qubits, NULL);
        apply_diagonal(state, &d, false);
    }
}

static void prepare_sample(const void *argument, int64_t sample, int worker TFT_UNUSED)
{
    const state_call *state = argument;
    const circuit *c = &state->circuit;
    double angles[MOST_SIMULATED_QUBITS];
    for (int i = 0; i < c->qubits; i++) angles[i] = state_call_angle(state, sample, i);
    char *values =
        (char *)tft_tensor_data(state->states) + (sample << c->qubits) * tft_dtype_bytes(state->states->dtype);
    if (c->precision == TFT_F32) {
        run_circuit((state_vector){values, TFT_F32}, c, angles);
    } else {
        run_circuit((state_vector){values, TFT_F64}, c, angles);
    }
}

static tft_error *launch(const tft_call *call)
{
    tft_cpu_parallel(call, state_call_count(call->state), prepare_sample, call->state);
    return NULL;
}

tft_error *register_cpu_states(tft_registry *registry)
{
    const tft_kernel kernel = {sizeof kernel,
                               .name = "fused",
                               .op = "quantum_states",
                               .dialect = TFT_DIALECT_CPU,
                               .prepare = state_call_prepare,
                               .launch = launch};
    return tft_registry_add_kernel(registry, &kernel);
}
