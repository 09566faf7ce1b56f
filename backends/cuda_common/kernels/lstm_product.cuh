/* The recurrent product of the LSTM kernels, and how its operand travels between warps.
 *
 * A cluster of blocks owns 4 OWN sequences, and each warp 16 units of all four gates. Lane 4 g + t holds units 2 g and
 * 2 g + 1 of the OWN sequences from OWN t on. With OWN 1 half of each product is wasted, but a warp has half as much
 * else to do. At each step every warp sends its part of the operand to all blocks: one pair of units forward, and one
 * for each gate backward. Operands alternate between two buffers.
 *
 * The first REGISTER_STEPS blocks of 16 along k keep their weights in registers and the next SHARED_STEPS in
 * shared memory. The rest come from L2 at each step. */

constexpr int SEQUENCES = 4 * OWN;
constexpr int STEPS_K = padded(WIDTH) / 16;
constexpr int PARTS = BACKWARD ? 4 : 1;
constexpr int PAIR_WORDS = MIXED ? 1 : 2;
constexpr int MESSAGE_WORDS = PARTS * PAIR_WORDS;

/* A sequence's operand, padded so that the lanes of one load meet different banks. */
constexpr int OPERAND_WORDS = divide_up(8 * STEPS_K * MESSAGE_WORDS, 32) * 32 + (!MIXED ? 4 : BACKWARD ? 16 : 8);
constexpr int BLOCK_WORDS = 128 * PAIR_WORDS;
constexpr int MAILBOX_BYTES = 16;
constexpr int RING_OFFSET =
    MAILBOX_BYTES + 4 * (2 * SEQUENCES * OPERAND_WORDS + WARPS * SHARED_STEPS * 4 * BLOCK_WORDS);
constexpr int PLANES = BACKWARD ? 6 : 4;
static_assert(RING_OFFSET + WARPS * AHEAD * PLANES * SEQUENCES * 16 * sizeof(real) <= SHARED_BYTES, "the buffers fit");

/* Two neighbouring values in the compute type. */
struct alignas(4 * PAIR_WORDS) real_pair {
    uint32_t words[PAIR_WORDS];

    static DEVICE real_pair of(float first, float second)
    {
#if MIXED
        return {{half_pair<real>(first, second)}};
#else
        return {{__float_as_uint(first), __float_as_uint(second)}};
#endif
    }

    DEVICE float operator[](int index) const
    {
#if MIXED
        return index ? half_values<real>(words[0]).y : half_values<real>(words[0]).x;
#else
        return __uint_as_float(words[index]);
#endif
    }
};

DEVICE float &of_sequence(float2 &both, int which)
{
    return which ? both.y : both.x;
}

DEVICE int unit_block()
{
    return blockIdx.x % CLUSTER * WARPS + warp();
}

DEVICE uint64_t *mailbox(int buffer)
{
    return (uint64_t *)shared_memory() + buffer;
}

DEVICE uint32_t *operand(int buffer, int sequence)
{
    return (uint32_t *)(shared_memory() + MAILBOX_BYTES) + (SEQUENCES * buffer + sequence) * OPERAND_WORDS;
}

DEVICE void exchange_start()
{
#if CLUSTER > 1
    if (threadIdx.x < 2) mailbox_create(mailbox(threadIdx.x));
    cluster_barrier();
#endif
}

/* No block may end while another still sends to it. */
DEVICE void exchange_end()
{
#if CLUSTER > 1
    cluster_barrier();
#endif
}

/* `parts` holds this lane's PARTS pairs for one of its two sequences. */
DEVICE void exchange_send(int buffer, int which, const real_pair *parts)
{
    /* Forward, a lane's two words of the B operand are made neighbours. */
    int pair = MIXED && !BACKWARD ? lane() / 4 % 4 * 2 + lane() / 16 : lane() / 4;
    uint32_t *to = operand(buffer, lane() % 4 * OWN + which) + (8 * unit_block() + pair) * MESSAGE_WORDS;
    constexpr int WORDS = BACKWARD ? 4 : 1;
#pragma unroll
    for (int first = 0; first < MESSAGE_WORDS; first += WORDS) {
        bundle<uint32_t, WORDS> message;
#pragma unroll
        for (int i = 0; i < WORDS; i++)
            message.items[i] = parts[(first + i) / PAIR_WORDS].words[(first + i) % PAIR_WORDS];
#if CLUSTER > 1
#pragma unroll
        for (int block = 0; block < CLUSTER; block++)
            mailbox_send<WORDS>(to + first, message.items, mailbox(buffer), block);
#else
        *(bundle<uint32_t, WORDS> *)(to + first) = message;
#endif
    }
}

/* Waits for the operand of the `number`th exchange, which is in buffer number % 2. */
DEVICE void exchange_wait(int buffer, int number)
{
#if CLUSTER > 1
    if (threadIdx.x == 0) mailbox_expect(mailbox(buffer), SEQUENCES * 8 * STEPS_K * MESSAGE_WORDS * 4);
    mailbox_wait(mailbox(buffer), number / 2 % 2);
#else
    __syncthreads();
#endif
}

/* A lane's loads of 16 bytes for one step along k: of each gate in turn, and in FP32 of two halves. */
constexpr int STEP_LOADS = 4 * PAIR_WORDS;

struct recurrent_weights {
    const uint32_t *packed; /* this warp's blocks of the first gate */
    uint32_t *shared;
    uint4 held[REGISTER_STEPS ? REGISTER_STEPS : 1][STEP_LOADS];

    DEVICE const uint32_t *block(int gate, int step) const
    {
        return packed + (gate * STEPS_K * STEPS_K + step) * BLOCK_WORDS;
    }

    DEVICE uint4 &in_shared(int load, int step) const
    {
        return ((uint4 *)shared)[(STEP_LOADS * (step - REGISTER_STEPS) + load) * 32 + lane()];
    }

    DEVICE uint4 fetch(int load, int step) const
    {
#if MIXED
        /* The A operand, with units 2 g and 2 g + 1 as its rows g and g + 8. */
        const uint2 *words = (const uint2 *)block(load, step) + (lane() / 4 % 4 * 8 + lane() % 4) * 2 + lane() / 16;
        uint2 even = __ldg(words);
        uint2 odd = __ldg(words + 8);
        return {even.x, odd.x, even.y, odd.y};
#else
        /* Four values along k of unit 2 g + t % 2, which are quarter 2 (load / 4) + t / 2 of the step. */
        return __ldg((const uint4 *)block(load % 4, step) + load / 4 * 32 + lane() / 2 % 2 * 16 + lane() / 4 * 2 +
                     lane() % 2);
#endif
    }

    DEVICE explicit recurrent_weights(const real *all)
    {
        packed = (const uint32_t *)all + unit_block() * STEPS_K * BLOCK_WORDS;
        shared = operand(2, 0) + warp() * SHARED_STEPS * 4 * BLOCK_WORDS;
#pragma unroll
        for (int i = 0; i < STEP_LOADS * (REGISTER_STEPS + SHARED_STEPS); i++) {
            const int step = i / STEP_LOADS;
            const uint4 words = fetch(i % STEP_LOADS, step);
            if (step < REGISTER_STEPS) held[step < REGISTER_STEPS ? step : 0][i % STEP_LOADS] = words;
            if (step >= REGISTER_STEPS) in_shared(i % STEP_LOADS, step) = words;
        }
    }

#if MIXED
    DEVICE uint4 get(int load, int step) const
    {
        if (step < REGISTER_STEPS) return held[step < REGISTER_STEPS ? step : 0][load];
        return step < REGISTER_STEPS + SHARED_STEPS ? in_shared(load, step) : fetch(load, step);
    }

    /* Adds each gate's product to sums[gate][unit], whose x and y are the two sequences. */
    DEVICE void multiply(int buffer, float2 (&sums)[4][2]) const
    {
        const uint32_t *words = operand(buffer, lane() / 4 * OWN / 2);
#pragma unroll
        for (int step = 0; step < STEPS_K; step++) {
            bundle<uint32_t, PARTS> low;
            bundle<uint32_t, PARTS> high;
            if constexpr (BACKWARD) {
                low = ((const bundle<uint32_t, PARTS> *)words)[8 * step + lane() % 4];
                high = ((const bundle<uint32_t, PARTS> *)words)[8 * step + lane() % 4 + 4];
            } else {
                uint2 both = ((const uint2 *)words)[4 * step + lane() % 4];
                low.items[0] = both.x;
                high.items[0] = both.y;
            }
#pragma unroll
            for (int gate = 0; gate < 4; gate++)
                tensor_step(sums[gate][0], sums[gate][1], get(gate, step), low.items[gate % PARTS],
                            high.items[gate % PARTS]);
        }
    }
#else
    /* A lane multiplies its own weights by all the sequences. `weight` gives a load of the step. */
    template <class Weight>
    static DEVICE void add_step(float (&partial)[4][SEQUENCES], int buffer, int step, Weight weight)
    {
#pragma unroll
        for (int i = 0; i < 2 * SEQUENCES; i++) {
            const int half = i / SEQUENCES;
            const int quarter = 4 * step + 2 * half + lane() / 2 % 2;
            float x[4 * PARTS];
            read_bundle<4 * PARTS>((const float *)operand(buffer, i % SEQUENCES) + 4 * PARTS * quarter, x);
#pragma unroll
            for (int gate = 0; gate < 4; gate++) {
                const uint4 w = weight(4 * half + gate);
                const float *pairs = x + gate % PARTS * 2;
                float &sum = partial[gate][i % SEQUENCES];
                sum = fmaf(__uint_as_float(w.y), pairs[1], fmaf(__uint_as_float(w.x), pairs[0], sum));
                sum =
                    fmaf(__uint_as_float(w.w), pairs[2 * PARTS + 1], fmaf(__uint_as_float(w.z), pairs[2 * PARTS], sum));
            }
        }
    }

    /* From one unit's partial sums for all sequences to both units' sums for one of this lane's own. */
    static DEVICE float2 collect(const float (&partial)[SEQUENCES], int which)
    {
        const bool upper = lane() & 2;
        const bool odd = lane() & 1;
        float whole[2];
#pragma unroll
        for (int i = 0; i < 2; i++) {
            const float low = partial[i * OWN + which];
            const float high = partial[(i + 2) * OWN + which];
            whole[i] = (upper ? high : low) + __shfl_xor_sync(~0U, upper ? low : high, 2);
        }
        const float other_unit = __shfl_xor_sync(~0U, odd ? whole[0] : whole[1], 1);
        return odd ? float2{other_unit, whole[1]} : float2{whole[0], other_unit};
    }

    DEVICE void multiply(int buffer, float2 (&sums)[4][2]) const
    {
        float partial[4][SEQUENCES] = {};
#pragma unroll
        for (int step = 0; step < REGISTER_STEPS; step++)
            add_step(partial, buffer, step, [&](int load) { return held[step][load]; });
#pragma unroll 1
        for (int step = REGISTER_STEPS; step < REGISTER_STEPS + SHARED_STEPS; step++)
            add_step(partial, buffer, step, [&](int load) { return in_shared(load, step); });
#pragma unroll 2
        for (int step = REGISTER_STEPS + SHARED_STEPS; step < STEPS_K; step++)
            add_step(partial, buffer, step, [&](int load) { return fetch(load, step); });
#pragma unroll
        for (int i = 0; i < 4 * OWN; i++) {
            const float2 units = collect(partial[i % 4], i / 4);
            of_sequence(sums[i % 4][0], i / 4) += units.x;
            of_sequence(sums[i % 4][1], i / 4) += units.y;
        }
    }
#endif
};
