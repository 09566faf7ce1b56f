/* One pass of one stage of a circuit, in place. A block holds the 2^LOCAL_BITS amplitudes of one state that differ in
 * the lowest LOW_BITS qubits and in those from HIGH_FIRST on, and applies the gates of its qubits from FIRST_GATE on.
 * It does so in rounds: a thread holds 16 amplitudes that differ in four qubits, and they change hands in shared
 * memory.
 *
 * The first pass of all STARTS from the circuit's first stage, which needs no gates. CNOTs move nothing: they change
 * the bits of an address that a qubit flips. The amplitudes so end in an order of their own, which all states share. */

typedef SCALAR scalar;
typedef typename states_type::element amplitude;

constexpr bool HAS_PHASES = EMBEDDING == EMBED_PHASES;
constexpr int HELD_BITS = LOCAL_BITS < 4 ? LOCAL_BITS : 4;
constexpr int HELD = 1 << HELD_BITS;
constexpr int HOLDERS = 1 << (LOCAL_BITS - HELD_BITS);
constexpr int ROUNDS = FIRST_GATE == LOCAL_BITS ? 1 : divide_up(LOCAL_BITS - FIRST_GATE, HELD_BITS);

#if QUBITS < 32
typedef uint32_t address;
#else
typedef uint64_t address;
#endif

/* A phase is a fixed-point part of a turn, so that sums wrap without loss. */
#if IS_WIDE
typedef uint64_t phase;
#else
typedef uint32_t phase;
#endif

struct tables {
    phase phases[QUBITS][QUBITS]; /* of b_i on the diagonal, and of b_i xor b_j beside it */
    phase shares[QUBITS];         /* see share_of */
    amplitude starts[QUBITS][2];  /* each qubit after the first stage */
    amplitude gates[QUBITS][2];
    address flips[QUBITS];
};
static_assert(sizeof(tables) <= TABLE_BYTES, "the tables fit");

DEVICE tables &shared_tables()
{
    return *(tables *)shared_memory();
}

/* With a gap after every 16, no round meets a bank twice. */
DEVICE amplitude &shared_amplitude(int local)
{
    return ((amplitude *)(shared_memory() + TABLE_BYTES))[local + local / 16];
}

DEVICE amplitude times(amplitude a, amplitude b)
{
    return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

DEVICE phase phase_of(double radians)
{
    double turns = radians * (0.5 / QUANTUM_PI);
    uint64_t bits = (uint64_t)(int64_t)((turns - rint(turns)) * 9223372036854775808.0) << 1;
    return (phase)(IS_WIDE ? bits : (bits + (1U << 31)) >> 32);
}

/* With the norm of a Hadamard layer. */
DEVICE amplitude turned(phase p)
{
#if IS_WIDE
    amplitude unit;
    sincospi((double)(int64_t)p * (1 / 9223372036854775808.0), &unit.y, &unit.x);
#else
    float radians = (float)(int32_t)p * (float)(QUANTUM_PI / 2147483648.0);
    amplitude unit = {__cosf(radians), __sinf(radians)};
#endif
    return {unit.x * (scalar)NORM, unit.y * (scalar)NORM};
}

DEVICE void put_gate(qubit_gate gate, amplitude *to)
{
    to[0] = {(scalar)gate.a_re, (scalar)gate.a_im};
    to[1] = {(scalar)gate.b_re, (scalar)gate.b_im};
}

/* `value` with COUNT zeros put in at bit POSITION. */
template <int POSITION, int COUNT, class T> DEVICE T opened(T value)
{
    const T low = value & (((T)1 << POSITION) - 1);
    return (value - low) << COUNT | low;
}

/* The bits of an index that all the block's amplitudes share. */
DEVICE address block_index()
{
    const address chunk = blockIdx.x % (1U << (QUBITS - LOCAL_BITS));
    return opened<HIGH_FIRST, LOCAL_BITS - LOW_BITS>(chunk << LOW_BITS);
}

/* The phase at the block's index is the sum of the shares of its set qubits. The share of any other qubit is what
 * setting it alone would add. Setting two adds both shares, less twice the phase of their pair. */
DEVICE phase share_of(int qubit)
{
    const phase *row = shared_tables().phases[qubit];
    const address index = block_index();
    const bool is_set = index >> qubit & 1;
    phase share = 0;
#pragma unroll 4
    for (int j = 0; j < QUBITS; j++) share += j == qubit || !(index >> j & 1) ? row[j] : is_set ? 0 : -row[j];
    return share;
}

DEVICE void fill_tables(const Args &args, int64_t sample)
{
    tables &t = shared_tables();
    const auto *x = args.x.data + sample * QUBITS;
    if constexpr (HAS_PHASES) {
        for (int entry = threadIdx.x; entry < QUBITS * QUBITS; entry += THREADS) {
            const int i = entry / QUBITS;
            const int j = entry % QUBITS;
            const double pair = args.stage.data[entry] * ((ORIGIN - SCALE * x[i]) * (ORIGIN - SCALE * x[j]));
            t.phases[i][j] = phase_of(FACTOR * (i == j ? SCALE * x[i] : pair));
        }
        __syncthreads();
        for (int i = threadIdx.x; i < QUBITS; i += THREADS) t.shares[i] = share_of(i);
    } else {
        for (int i = threadIdx.x; i < QUBITS; i += THREADS) {
            put_gate(gate_of_stage(EMBEDDING, SCALE * x[i], args.stage.data + i * GATE_ROW), t.gates[i]);
            t.flips[i] = (address)args.stage.data[i * GATE_ROW + GATE_ADDRESS];
            if (STARTS) put_gate(gate_of_stage(EMBEDDING, SCALE * x[i], args.first.data + i * GATE_ROW), t.starts[i]);
        }
    }
    __syncthreads();
}

DEVICE constexpr int qubit_of(int local_bit)
{
    return local_bit < LOW_BITS ? local_bit : HIGH_FIRST + local_bit - LOW_BITS;
}

/* Of a number from 1 to 15. */
DEVICE constexpr int top_bit(int number)
{
    return (number > 1) + (number > 3) + (number > 7);
}

/* What a thread holds in a round: the amplitudes that differ from its first one in the local bits from SHIFT on. */
template <int ROUND> struct holding {
    static constexpr int FIRST_BIT = FIRST_GATE + HELD_BITS * ROUND;
    static constexpr int SHIFT = smaller(FIRST_BIT, LOCAL_BITS - HELD_BITS);
    int local;
    address index;

    DEVICE holding()
    {
        local = opened<SHIFT, HELD_BITS>((int)threadIdx.x % HOLDERS);
        index = block_index() | opened<LOW_BITS, HIGH_FIRST - LOW_BITS>((address)local);
    }

    DEVICE void find_addresses(address *addresses) const
    {
        addresses[0] = HAS_PHASES ? index : 0;
        for (int i = 0; !HAS_PHASES && i < QUBITS; i++) addresses[0] ^= index >> i & 1 ? shared_tables().flips[i] : 0;
#pragma unroll
        for (int i = 1; i < HELD; i++) {
            const address lower = addresses[i - (1 << top_bit(i))];
            const int qubit = qubit_of(SHIFT + top_bit(i));
            addresses[i] = HAS_PHASES ? lower + ((address)1 << qubit) : lower ^ shared_tables().flips[qubit];
        }
    }

    /* The phases of the pairs of a local bit with the set ones of `local` below `end`. */
    DEVICE phase pair_phases(int bit, int end) const
    {
        phase sum = 0;
#pragma unroll
        for (int other = 0; other < LOCAL_BITS; other++) {
            const bool is_held = other >= SHIFT && other < SHIFT + HELD_BITS;
            if (other < end && !is_held && local >> other & 1)
                sum += shared_tables().phases[qubit_of(bit)][qubit_of(other)];
        }
        return sum;
    }

    DEVICE void find_phases(phase *phases) const
    {
        const auto &table = shared_tables().phases;
        const phase *shares = shared_tables().shares;
        phase slopes[HELD_BITS];
        phases[0] = 0;
#pragma unroll
        for (int i = 0; i < QUBITS; i++) phases[0] += index >> i & 1 ? shares[i] : 0;
#pragma unroll
        for (int bit = 0; bit < LOCAL_BITS; bit++) {
            if (bit >= SHIFT && bit < SHIFT + HELD_BITS) {
                slopes[bit - SHIFT] = shares[qubit_of(bit)] - 2 * pair_phases(bit, LOCAL_BITS);
            } else if (local >> bit & 1) {
                phases[0] -= 2 * pair_phases(bit, bit);
            }
        }
#pragma unroll
        for (int i = 1; i < HELD; i++) {
            const int bit = top_bit(i);
            phases[i] = phases[i - (1 << bit)] + slopes[bit];
#pragma unroll
            for (int other = 0; other < HELD_BITS; other++) {
                if (other < bit && i >> other & 1)
                    phases[i] -= 2 * table[qubit_of(SHIFT + bit)][qubit_of(SHIFT + other)];
            }
        }
    }

    DEVICE void apply_gates(amplitude *values) const
    {
#pragma unroll
        for (int bit = FIRST_BIT - SHIFT; bit < HELD_BITS; bit++) {
            const amplitude a = HAS_PHASES ? amplitude{} : shared_tables().gates[qubit_of(SHIFT + bit)][0];
            const amplitude b = HAS_PHASES ? amplitude{} : shared_tables().gates[qubit_of(SHIFT + bit)][1];
#pragma unroll
            for (int i = 0; i < HELD; i++) {
                if (i >> bit & 1) continue;
                const amplitude u = values[i];
                const amplitude v = values[i + (1 << bit)];
                if constexpr (HAS_PHASES) {
                    values[i] = {u.x + v.x, u.y + v.y};
                    values[i + (1 << bit)] = {u.x - v.x, u.y - v.y};
                } else {
                    values[i] = {a.x * u.x - a.y * u.y - b.x * v.x - b.y * v.y,
                                 a.x * u.y + a.y * u.x - b.x * v.y + b.y * v.x};
                    values[i + (1 << bit)] = {b.x * u.x - b.y * u.y + a.x * v.x + a.y * v.y,
                                              b.x * u.y + b.y * u.x + a.x * v.y - a.y * v.x};
                }
            }
        }
    }
};

DEVICE bool is_holder()
{
    return HOLDERS == THREADS || threadIdx.x < HOLDERS;
}

DEVICE amplitude product_amplitude(address index)
{
    amplitude product = shared_tables().starts[0][index & 1];
#pragma unroll 1
    for (int i = 1; i < QUBITS; i++) product = times(product, shared_tables().starts[i][index >> i & 1]);
    return product;
}

DEVICE void begin(const amplitude *state, amplitude *values)
{
    const holding<0> held;
    if constexpr (STARTS && HAS_PHASES) {
        phase phases[HELD];
        held.find_phases(phases);
#pragma unroll
        for (int i = 0; i < HELD; i++) values[i] = turned(phases[i]);
    } else {
        address addresses[HELD];
        held.find_addresses(addresses);
#pragma unroll
        for (int i = 0; i < HELD; i++) values[i] = STARTS ? product_amplitude(addresses[i]) : state[addresses[i]];
    }
}

/* A thread writes only where it has last read, so one barrier serves a round. */
template <int ROUND> DEVICE void run_rounds(amplitude *values)
{
    const holding<ROUND> held;
    held.apply_gates(values);
    if constexpr (ROUND + 1 < ROUNDS) {
        const holding<ROUND + 1> next;
#pragma unroll
        for (int i = 0; i < HELD; i++) {
            if (is_holder()) shared_amplitude(held.local + (i << held.SHIFT)) = values[i];
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < HELD; i++) {
            if (is_holder()) values[i] = shared_amplitude(next.local + (i << next.SHIFT));
        }
        run_rounds<ROUND + 1>(values);
    }
}

#if SPLITS
/* Two f16 in place of a float; unit_f16.cuh says why these. */
DEVICE float split(float value)
{
    const float scaled = value * 32768;
    const float major = f16_value((uint16_t)f16_pair(scaled * 0.99215674F, 0));
    return __uint_as_float(f16_pair(major, 8 * fmaf(major, -0.99215674F, scaled)));
}
#else
DEVICE scalar split(scalar value)
{
    return value;
}
#endif

DEVICE void end(amplitude *state, amplitude *values)
{
    const holding<ROUNDS - 1> held;
    if constexpr (HAS_PHASES && ENDS_STAGE) {
        phase phases[HELD];
        held.find_phases(phases);
#pragma unroll
        for (int i = 0; i < HELD; i++) values[i] = times(values[i], turned(phases[i]));
    }
    address addresses[HELD];
    held.find_addresses(addresses);
#pragma unroll
    for (int i = 0; i < HELD; i++) state[addresses[i]] = {split(values[i].x), split(values[i].y)};
}

DEVICE void run(const Args &args)
{
    const int64_t sample = blockIdx.x >> (QUBITS - LOCAL_BITS);
    if (extent_type::present && sample >= args.extent.data[0]) return;
    amplitude *state = args.states.data + (sample << QUBITS);
    if (!HAS_PHASES || STARTS || ENDS_STAGE) fill_tables(args, sample);
    amplitude values[HELD] = {};
    if (is_holder()) begin(state, values);
    run_rounds<0>(values);
    if (is_holder()) end(state, values);
}
