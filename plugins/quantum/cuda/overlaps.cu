/* The fidelities of TILE_M x TILE_N pairs of states in each block, which pass through STAGES buffers of PANELS panels.
 * A tile that is not wanted only writes its zeros.
 *
 * A long state is cut into SEGMENTS, each with blocks of its own, which leave their inner products to overlaps_join.
 * Segments and settling depend on the length of a state alone, so no tile and no size of a block changes a result. */

constexpr int64_t AMPLITUDES = rows_type::width;
constexpr int STEP_AMPLITUDES = PANELS * PANEL_AMPLITUDES;
constexpr int STEPS = divide_up(AMPLITUDES / SEGMENTS, STEP_AMPLITUDES);
constexpr int SETTLING_STEPS = 128 / STEP_AMPLITUDES;
constexpr int TILES_DOWN = divide_up(HEIGHT, TILE_M);
constexpr int TILES_ACROSS = divide_up(WIDTH, TILE_N);
static_assert(TILE_M * TILE_N == WARPS * WARP_M * WARP_N && THREADS % 64 == 0, "the warps cover the tile");
static_assert(STAGES >= 2 && STAGES * PANELS * PANEL_BYTES <= SHARED_BYTES, "the stages fit");

/* Neighbouring blocks go down a band of tiles, so that those which run together share their states in the L2 cache. */
struct tile_place {
    int first_row, first_column, segment;

    DEVICE tile_place()
    {
        constexpr int BAND = 1024 / TILE_M;
        const int tile = blockIdx.x % (TILES_DOWN * TILES_ACROSS);
        const int top = tile / (BAND * TILES_ACROSS) * BAND;
        const int height = smaller(BAND, TILES_DOWN - top);
        const int within = tile % (BAND * TILES_ACROSS);
        first_row = (top + within % height) * TILE_M;
        first_column = within / height * TILE_N;
        segment = blockIdx.x / (TILES_DOWN * TILES_ACROSS);
    }
};

/* Copies panels of COUNT states, of which those past the block's end are zeros. Eight threads share a state. */
template <int COUNT> struct state_loader {
    const amplitude *from;
    int states_left;

    DEVICE state_loader(const amplitude *states, int first, int end, int segment)
    {
        const int state = first + threadIdx.x / 8;
        from =
            states + state * AMPLITUDES + segment * (AMPLITUDES / SEGMENTS) + threadIdx.x % 8 * (PANEL_AMPLITUDES / 8);
        states_left = end - state;
    }

    DEVICE void load(char *to, int first_amplitude) const
    {
        const bool is_inside =
            AMPLITUDES >= STEP_AMPLITUDES || first_amplitude + threadIdx.x % 8 * (PANEL_AMPLITUDES / 8) < AMPLITUDES;
        to += piece_offset(threadIdx.x / 8, threadIdx.x % 8);
#pragma unroll
        for (int state = 0; state < COUNT; state += THREADS / 8) {
            if (state + THREADS / 8 > COUNT && state + threadIdx.x / 8 >= COUNT) return;
            copy_async(to + 128 * state, from + state * AMPLITUDES + first_amplitude, is_inside && state < states_left);
        }
    }
};

struct tile_loader {
    state_loader<TILE_M> rows;
    state_loader<TILE_N> columns;

    DEVICE void load(int step, char *stage) const
    {
#pragma unroll
        for (int panel = 0; panel < PANELS; panel++) {
            if (step >= STEPS) break;
            const int first = step * STEP_AMPLITUDES + panel * PANEL_AMPLITUDES;
            rows.load(stage + panel * PANEL_BYTES, first);
            columns.load(stage + panel * PANEL_BYTES + 128 * TILE_M, first);
        }
        copies_commit();
    }
};

DEVICE char *stage_of(int step)
{
    return shared_memory() + (unsigned)step % STAGES * (PANELS * PANEL_BYTES);
}

DEVICE int warp_row()
{
    return warp() % (TILE_M / WARP_M) * WARP_M;
}

DEVICE int warp_column()
{
    return warp() / (TILE_M / WARP_M) * WARP_N;
}

DEVICE void multiply_states(const tile_loader &loader, unit &products)
{
#pragma unroll
    for (int step = 0; step < STAGES - 1; step++) loader.load(step, stage_of(step));
#pragma unroll 1
    for (int step = 0; step < STEPS; step++) {
        copies_wait<STAGES - 2>();
        __syncthreads();
#pragma unroll
        for (int panel = 0; panel < PANELS; panel++) {
            const char *states = stage_of(step) + panel * PANEL_BYTES;
            products.multiply(states + 128 * warp_row(), states + 128 * (TILE_M + warp_column()));
            if (panel == 0) loader.load(step + STAGES - 1, stage_of(step + STAGES - 1));
        }
        if ((step + 1) % SETTLING_STEPS == 0 || step + 1 == STEPS) products.settle();
    }
}

struct result_writer {
    const Args &args;
    const block_extent &extent;
    const tile_place &place;

    DEVICE void operator()(int own_row, int own_column, amplitude sum) const
    {
        const int row = place.first_row + warp_row() + own_row;
        const int column = place.first_column + warp_column() + own_column;
#if SEGMENTS > 1
        if (extent.wants(row, column))
            args.partial.data[((int64_t)place.segment * HEIGHT + row) * WIDTH + column] = sum;
#else
        extent.write(args, row, column, sum.x * sum.x + sum.y * sum.y);
#endif
    }
};

DEVICE void run(const Args &args)
{
    const block_extent extent(args);
    const tile_place place;
    unit products;
    const int last_row = smaller(place.first_row + TILE_M, extent.rows) - 1;
    if (last_row >= place.first_row && extent.wants(last_row, place.first_column)) {
        const tile_loader loader = {{args.rows.data, place.first_row, extent.rows, place.segment},
                                    {args.columns.data, place.first_column, extent.columns, place.segment}};
        multiply_states(loader, products);
    }
    products.visit(result_writer{args, extent, place});
}
