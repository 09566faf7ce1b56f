/* What both passes of coded_grn do. Compute 9.0 only.
 *
 * A warp takes 16 rows through all layers, so nothing passes between warps and layer norm needs only shuffles. A
 * block takes TILES tiles of one group in turn. Its warps share the group's weights, which flow through a ring of
 * SLOTS slots in shared memory; the warp that is last to finish with a slot has it filled again. */

constexpr int TILE_ROWS = 16 * WARPS;
constexpr index_t GROUP_ROWS = x_type::rows / GROUPS;
constexpr index_t GROUP_TILES = divide_up(GROUP_ROWS, TILE_ROWS);
constexpr int RUNS = divide_up(FEATURES, 8);
constexpr int HIDDEN_PARTS = divide_up(WIDTH, 64);

enum { INPUT_BIAS, HIDDEN_BIAS, VALUE_BIAS, GATE_BIAS, SKIP_BIAS, GAIN, BIAS, VECTORS };

struct shared_parts {
    char slots[SLOTS][STRIP_BYTES];
    uint32_t tiles[WARPS][2][WIDTH / 8][32]; /* for each warp, two rows of cores */
    float vectors[VECTORS][WIDTH];
    float norm_sums[BACKWARD ? WARPS : 1][2][WIDTH];
    uint64_t mailboxes[SLOTS];
    uint32_t finished[SLOTS];
};
static_assert(sizeof(shared_parts) <= SHARED_BYTES && INPUT_BYTES <= STRIP_BYTES, "the parts fit");

DEVICE shared_parts &shared()
{
    return *(shared_parts *)shared_memory();
}

/* The first group comes in a tensor, so that all parts of a backward pass share one compiled kernel. */
DEVICE int group_of(const Args &args)
{
    return (int)read_one(args.first_group, 0, 0) + blockIdx.x % GROUP_COUNT;
}

DEVICE index_t first_tile()
{
    return (index_t)(blockIdx.x / GROUP_COUNT) * TILES;
}

DEVICE int tile_count()
{
    return GROUP_TILES % TILES == 0 ? TILES : (int)smaller(GROUP_TILES - first_tile(), TILES);
}

/* A tile takes the input weight, the hidden weight 64 rows at a time, and the strips. Backward, the hidden and the
 * input weight then come once more. */
struct weight_ring {
    static constexpr int FORWARD_PARTS = 1 + HIDDEN_PARTS + STRIPS;
    static constexpr int PARTS = FORWARD_PARTS + BACKWARD * (HIDDEN_PARTS + 1);
    const char *packed;
    unsigned taken;

    DEVICE void request(unsigned number) const
    {
        if (number >= PARTS * tile_count()) return;
        int part = number % PARTS;
        if (part >= FORWARD_PARTS) part = (part - FORWARD_PARTS + 1) % (HIDDEN_PARTS + 1);
        int offset = INPUT_BYTES + HIDDEN_BYTES + (part - 1 - HIDDEN_PARTS) * STRIP_BYTES;
        int bytes = STRIP_BYTES;
        if (part <= HIDDEN_PARTS) {
            offset = part ? INPUT_BYTES + (part - 1) * GLU_BYTES : 0;
            bytes = part ? smaller(GLU_BYTES, INPUT_BYTES + HIDDEN_BYTES - offset) : INPUT_BYTES;
        }
        mailbox_expect(&shared().mailboxes[number % SLOTS], bytes);
        copy_bulk(shared().slots[number % SLOTS], packed + offset, bytes, &shared().mailboxes[number % SLOTS]);
    }

    /* A barrier must follow. */
    DEVICE weight_ring(const Args &args, int group)
        : packed((const char *)(args.packed.data + packed_type::row(group))), taken(0)
    {
        if (threadIdx.x < SLOTS) {
            mailbox_create(&shared().mailboxes[threadIdx.x]);
            shared().finished[threadIdx.x] = 0;
            publish_to_products();
        }
        /* To racecheck, one lane makes the mailboxes for all. */
        __syncwarp();
        if (threadIdx.x < SLOTS) request(threadIdx.x);
    }

    DEVICE const char *take() const
    {
        mailbox_wait(&shared().mailboxes[taken % SLOTS], taken / SLOTS % 2);
        __syncwarp();
        return shared().slots[taken % SLOTS];
    }

    DEVICE void release()
    {
        if (lane() == 0 && atomicInc(&shared().finished[taken % SLOTS], WARPS - 1) == WARPS - 1) request(taken + SLOTS);
        taken++;
        __syncwarp();
    }
};

/* Forward, warpgroups take turns at the tensor cores, so that one multiplies while the others work on their sums. Left
 * to themselves they keep in step, and the two kinds of unit wait for each other. Backward, turns gain nothing. */
constexpr bool TAKES_TURNS = !BACKWARD && WARPS > 4;

DEVICE void take_turn()
{
#ifndef EMULATED
    if (TAKES_TURNS) asm volatile("bar.sync %0, 256;" ::"r"(5 + threadIdx.x / 128) : "memory");
#endif
}

DEVICE void pass_turn()
{
#ifndef EMULATED
    if (TAKES_TURNS) asm volatile("bar.arrive %0, 256;" ::"r"(5 + (threadIdx.x / 128 + 1) % (WARPS / 4)) : "memory");
#endif
}

DEVICE void start_turns()
{
    if (threadIdx.x / 128 == WARPS / 4 - 1) pass_turn();
}

/* A packed matrix that is `depth` wide, and the same matrix for a product that sums over its rows. */
DEVICE cores matrix_at(const void *first, int depth)
{
    return cores(first, CORE_BYTES, depth / 8 * CORE_BYTES);
}

DEVICE cores turned_at(const void *first, int depth)
{
    return cores(first, depth / 8 * CORE_BYTES, CORE_BYTES);
}

/* Constant factors go into the biases here, so that one multiply-add later serves for both. Adding +0 keeps -0
 * free to mark what was dropped. */
DEVICE void load_vectors(const Args &args, int group)
{
    for (int i = threadIdx.x; i < WIDTH; i += THREADS) {
        float(&to)[VECTORS][WIDTH] = shared().vectors;
        to[INPUT_BIAS][i] = read_one(args.input_bias, group, i);
        to[HIDDEN_BIAS][i] = fmaf(read_one(args.hidden_bias, group, i), tft_dropout_scale(THRESHOLD), 0.0F);
        to[VALUE_BIAS][i] = i < FEATURES ? read_one(args.glu_bias, group, i) : 0;
        to[GATE_BIAS][i] = 0.5F * read_one(args.glu_bias, group, FEATURES + i);
        to[SKIP_BIAS][i] = read_one(args.skip_bias, group, i);
        to[GAIN][i] = read_one(args.gain, group, i);
        to[BIAS][i] = read_one(args.bias, group, i);
    }
}

DEVICE int run_column(int strip)
{
    return 32 * strip + lane() % 4 * 8;
}

/* This lane's eight entries of a vector. */
struct vector_run {
    float at[8];

    DEVICE vector_run(int vector, int strip)
    {
        read_bundle<8>(&shared().vectors[vector][run_column(strip)], at);
    }
};

/* Where a strip's sums have element i of this lane's run of its first or second row. */
DEVICE constexpr int sum_index(int half, int i)
{
    return i / 2 * 4 + 2 * half + i % 2;
}

/* This lane's two rows. Those past the end repeat the last, and are not written. */
struct row_pair {
    int group;
    index_t first;

    DEVICE row_pair(int of_group, int tile)
        : group(of_group), first((first_tile() + tile) * TILE_ROWS + 16 * warp() + lane() / 4)
    {
    }

    DEVICE bool is_real(int half) const
    {
        return GROUP_ROWS % TILE_ROWS == 0 || first + 8 * half < GROUP_ROWS;
    }

    DEVICE index_t in_group(int half) const
    {
        return is_real(half) ? first + 8 * half : GROUP_ROWS - 1;
    }

    /* In a tensor whose last axis but one is the group. */
    DEVICE index_t position(int half) const
    {
        return in_group(half) * GROUPS + group;
    }

    /* In a tensor whose first axis is this launch's groups. */
    DEVICE index_t by_group(int half) const
    {
        return (blockIdx.x % GROUP_COUNT) * GROUP_ROWS + in_group(half);
    }
};

/* This lane's part of a strip in 16 bits, in the order of the sums. */
struct strip_words {
    uint32_t words[8];

    /* `value` gives element i of a half. */
    template <class Value> static DEVICE strip_words of(Value value)
    {
        strip_words made;
#pragma unroll
        for (int i = 0; i < 8; i++)
            made.words[i] = half_pair<real>(value(i % 2, i / 2 * 2), value(i % 2, i / 2 * 2 + 1));
        return made;
    }

    DEVICE float get(int half, int i) const
    {
        const float2 pair = half_values<real>(words[i / 2 * 2 + half]);
        return i % 2 ? pair.y : pair.x;
    }

    DEVICE uint4 operand(int step) const
    {
        return {words[4 * step], words[4 * step + 1], words[4 * step + 2], words[4 * step + 3]};
    }

    DEVICE uint4 run(int half) const
    {
        return {words[half], words[2 + half], words[4 + half], words[6 + half]};
    }

    DEVICE void put_in_tile(int strip) const
    {
#pragma unroll
        for (int i = 0; i < 8; i++) shared().tiles[warp()][i % 2][4 * strip + i / 2][lane()] = words[i];
    }

    static DEVICE strip_words from_tile(int strip)
    {
        strip_words read;
#pragma unroll
        for (int i = 0; i < 8; i++) read.words[i] = shared().tiles[warp()][i % 2][4 * strip + i / 2][lane()];
        return read;
    }
};

struct code_operand {
    uint32_t words[CODE / 4];

    DEVICE code_operand(const Args &args, row_pair rows)
    {
#pragma unroll
        for (int i = 0; i < CODE / 4; i++) {
            const float2 pair = read_pair(args.x, rows.position(i % 2), i / 2 * 8 + lane() % 4 * 2);
            words[i] = half_pair<real>(pair.x, pair.y);
        }
        pin_all<CODE / 4>(words);
    }

    /* Starts the product with the 32 rows of a weight from `first` on. */
    DEVICE void start(float *sums, const char *weight, int first = 0) const
    {
#pragma unroll
        for (int i = 0; i < CODE / 4; i += 4)
            start_product<32, false>(sums, {words[i], words[i + 1], words[i + 2], words[i + 3]},
                                     matrix_at(weight, CODE).at(4 * i, first), i > 0);
    }
};

/* Starts the product of whole rows with N rows of a weight. */
template <int N> DEVICE void start_layer(float *sums, const strip_words (&rows)[STRIPS], const char *weight)
{
#pragma unroll
    for (int step = 0; step < 2 * STRIPS; step++)
        start_product<N, false>(sums, rows[step / 2].operand(step % 2), matrix_at(weight, WIDTH).at(16 * step),
                                step > 0);
}

DEVICE void pin_rows(strip_words (&rows)[STRIPS])
{
#pragma unroll
    for (int strip = 0; strip < STRIPS; strip++) pin_all<8>(rows[strip].words);
}

/* Calls body(strip, inner) with each strip of the first layer before its activation. AT_ONCE strips share a wait. */
template <int AT_ONCE, class Body> DEVICE void each_inner_strip(weight_ring &ring, const code_operand &code, Body body)
{
    const char *weight = ring.take();
#pragma unroll
    for (int first = 0; first < STRIPS; first += AT_ONCE) {
        float sums[AT_ONCE][16];
        products_begin();
#pragma unroll
        for (int i = 0; i < AT_ONCE && first + i < STRIPS; i++) code.start(sums[i], weight, 32 * (first + i));
        products_wait<0>();
#pragma unroll
        for (int i = 0; i < AT_ONCE && first + i < STRIPS; i++) {
            pin_all<16>(sums[i]);
            const vector_run bias(INPUT_BIAS, first + i);
#pragma unroll
            for (int j = 0; j < 16; j++) sums[i][sum_index(j / 8, j % 8)] += bias.at[j % 8];
            body(first + i, sums[i]);
        }
    }
    ring.release();
}

DEVICE void activate(weight_ring &ring, const code_operand &code, strip_words (&activated)[STRIPS])
{
    each_inner_strip<2>(ring, code, [&](int strip, const float *inner) {
        activated[strip] = strip_words::of([&](int half, int i) { return elu(inner[sum_index(half, i)]); });
    });
    pin_rows(activated);
}

DEVICE strip_words drop(const int64_t *clock, row_pair rows, int strip, const float *sums)
{
    const vector_run bias(HIDDEN_BIAS, strip);
    tft_random_words blocks[2] = {};
#pragma unroll
    for (int half = 0; THRESHOLD && half < 2; half++) {
        const unsigned_index_t position = rows.position(half);
        blocks[half] = tft_random_draw(clock, STREAM, position / (SAMPLE_ROWS * GROUPS),
                                       position % (SAMPLE_ROWS * GROUPS) * RUNS + run_column(strip) / 8);
    }
    return strip_words::of([&](int half, int i) {
        const float kept = fmaf(sums[sum_index(half, i)], tft_dropout_scale(THRESHOLD), bias.at[i]);
        return tft_dropout_drops(&blocks[half], i, THRESHOLD) ? -0.0F : kept;
    });
}

template <int N, class Body>
DEVICE void hidden_part(weight_ring &ring, const int64_t *clock, row_pair rows, const strip_words (&activated)[STRIPS],
                        int first, Body body)
{
    float sums[N / 2];
    const char *weight = ring.take();
    take_turn();
    products_begin();
    start_layer<N>(sums, activated, weight);
    pass_turn();
    products_wait<0>();
    pin_all<N / 2>(sums);
    ring.release();
#pragma unroll
    for (int i = 0; i < N / 32; i++) {
        const strip_words dropped = drop(clock, rows, first + i, sums + 16 * i);
        dropped.put_in_tile(first + i);
        body(first + i, dropped);
    }
}

/* Leaves the gate's input in the warp's tile, and calls body(strip, words) with each strip of it. */
template <class Body>
DEVICE void hidden_layer(const Args &args, weight_ring &ring, row_pair rows, const strip_words (&activated)[STRIPS],
                         Body body)
{
    int64_t clock[3] = {};
#pragma unroll
    for (int i = 0; clock_type::present && i < 3; i++) clock[i] = args.clock.data[i];
#pragma unroll 1
    for (int strip = 0; strip + 1 < STRIPS; strip += 2) hidden_part<64>(ring, clock, rows, activated, strip, body);
    if constexpr (STRIPS % 2) hidden_part<32>(ring, clock, rows, activated, STRIPS - 1, body);
}

/* The products of one strip of the gate. `finish` turns them into the GLU's values, its openings, and the sums
 * that layer norm takes. */
struct gate_strip {
    float glu[32];
    float sums[16];

    DEVICE void finish(int strip)
    {
        pin_all<32>(glu);
        pin_all<16>(sums);
        const vector_run value_bias(VALUE_BIAS, strip);
        const vector_run gate_bias(GATE_BIAS, strip);
        const vector_run skip_bias(SKIP_BIAS, strip);
#pragma unroll
        for (int j = 0; j < 16; j++) {
            const int at = sum_index(j / 8, j % 8);
            glu[at] += value_bias.at[j % 8];
            glu[16 + at] = fmaf(rough_tanh(fmaf(glu[16 + at], 0.5F, gate_bias.at[j % 8])), 0.5F, 0.5F);
            sums[at] = fmaf(glu[at], glu[16 + at], sums[at] + skip_bias.at[j % 8]);
        }
    }
};
