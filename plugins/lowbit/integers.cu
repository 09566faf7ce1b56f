/* Ternary weights by int8 activations on the warpgroups of compute 9.0. Sums are exact, in int32.
 *
 * A block makes BYTE_TILE samples of a tile of rows for each warp. Bulk copies bring each slab of both operands into
 * one of STAGES buffers. A warpgroup waits for each slab's products before it decodes the next, and meanwhile the
 * others keep the tensor cores busy. */

constexpr index_t SLABS = divide_up(x_type::width, SLAB);
constexpr index_t ROW_TILES = divide_up(y_type::width, TILE_ROWS);
constexpr index_t ROW_BLOCKS = divide_up(ROW_TILES, WARPS);

struct stage {
    char bytes[BYTE_TILE * SLAB];
    char records[WARPS][PIECE_BYTES];
};

struct block_memory {
    stage stages[STAGES];
    float steps[BYTE_TILE];
    uint64_t mailboxes[STAGES];
};
static_assert(sizeof(block_memory) <= SHARED_BYTES, "the memory that the recipe gives");

DEVICE block_memory &on_chip()
{
    return *(block_memory *)shared_memory();
}

DEVICE index_t batch_tile()
{
    return blockIdx.x / ROW_BLOCKS;
}

DEVICE index_t first_tile()
{
    return blockIdx.x % ROW_BLOCKS * WARPS;
}

/* Warps past the last tile multiply whatever the memory holds, and write nothing. */
DEVICE void fetch(const Args &args, index_t slab)
{
    if (slab >= SLABS || threadIdx.x) return;
    stage &to = on_chip().stages[slab % STAGES];
    uint64_t *mailbox = on_chip().mailboxes + slab % STAGES;
    const int record_bytes = smaller(WARPS, ROW_TILES - first_tile()) * PIECE_BYTES;
    mailbox_expect(mailbox, sizeof to.bytes + record_bytes);
    copy_bulk(to.bytes, args.bytes.data + ((int64_t)batch_tile() * SLABS + slab) * sizeof to.bytes, sizeof to.bytes,
              mailbox);
    copy_bulk(to.records, args.arranged.data + args.arranged.row(slab * ROW_TILES + first_tile()), record_bytes,
              mailbox);
}

DEVICE void add_slab(int (&sums)[BYTE_TILE / 2], const stage &from)
{
    constexpr uint32_t TOPS = 0xC0C0C0C0U;
    lane_codes codes;
    codes.read(from.records[warp()]);
    uint4 a[4];
#pragma unroll
    for (int run = 0; run < 4; run++) {
        const uint32_t even = codes.word(0, run) << run % 2 * 4;
        const uint32_t odd = codes.word(1, run) << run % 2 * 4;
        a[run] = {even & TOPS, odd & TOPS, even << 2 & TOPS, odd << 2 & TOPS};
    }
    pin_all<16>((uint32_t *)a);
    products_begin();
#pragma unroll
    for (int run = 0; run < 4; run++)
        start_byte_product<BYTE_TILE>(sums, a[run], cores(from.bytes + 32 * run, 16, 1024).at(0) | SWIZZLED);
    products_wait<0>();
    pin_all<BYTE_TILE / 2>((uint32_t *)sums);
}

DEVICE void write_tile(const Args &args, const int *sums, index_t tile)
{
    constexpr float LEVEL_SIZE = 64;
    const index_t row = tile * TILE_ROWS + lane() / 4 * 2;
    const float2 bias = read_pair(args.bias, 0, row);
    const float2 scale = {args.scale.data[smaller(row, y_type::width - 1) / SCALE_ROWS] / LEVEL_SIZE,
                          args.scale.data[smaller(row + 1, y_type::width - 1) / SCALE_ROWS] / LEVEL_SIZE};
#pragma unroll
    for (int i = 0; i < BYTE_TILE / 4; i++) {
        const int place = i / 2 * 8 + lane() % 4 * 2 + i % 2;
        const index_t sample = batch_tile() * BYTE_TILE + place;
        const int *own = sums + i / 2 * 4 + i % 2;
        const float step = on_chip().steps[place];
        if (x_type::rows % BYTE_TILE == 0 || sample < x_type::rows)
            write_pair(args.y, sample, row, {own[0] * step * scale.x + bias.x, own[2] * step * scale.y + bias.y});
    }
}

DEVICE void run(const Args &args)
{
    if (threadIdx.x < STAGES) mailbox_create(on_chip().mailboxes + threadIdx.x);
    __syncthreads();
#pragma unroll 1
    for (int slab = 0; slab < STAGES; slab++) fetch(args, slab);
    if (threadIdx.x < BYTE_TILE) on_chip().steps[threadIdx.x] = args.steps.data[batch_tile() * BYTE_TILE + threadIdx.x];
    int sums[BYTE_TILE / 2] = {};
#pragma unroll 1
    for (index_t slab = 0; slab < SLABS; slab++) {
        mailbox_wait(on_chip().mailboxes + slab % STAGES, slab / STAGES % 2);
        add_slab(sums, on_chip().stages[slab % STAGES]);
        __syncthreads();
        fetch(args, slab + STAGES);
    }
    write_tile(args, sums, first_tile() + warp());
}
