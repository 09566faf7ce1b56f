/* Packs up to four weights into the layout that tiles.cuh describes. A thread writes 16 bytes. HEIGHTn is
 * the number of rows in each matrix of weight n. */

constexpr int CHUNK = 16 / sizeof(real);

template <int HEIGHT, class From, class To> DEVICE index_t pack_weight(From from, To to, index_t thread)
{
    constexpr index_t COUNT = From::present ? To::rows * To::width / CHUNK : 0;
    constexpr unsigned BLOCK_THREADS = 256 / CHUNK;
    constexpr unsigned DEPTH_BLOCKS = divide_up(To::width, 16);
    if (thread < 0 || thread >= COUNT) return thread - COUNT;
    unsigned_index_t block = (unsigned_index_t)thread / BLOCK_THREADS;
    int within = (unsigned_index_t)thread % BLOCK_THREADS;
    index_t matrix = block / DEPTH_BLOCKS * 16 / padded(HEIGHT);
    int first_row = block / DEPTH_BLOCKS * 16 % padded(HEIGHT);
    float values[CHUNK] = {};
#pragma unroll
    for (int word = 0; word < CHUNK / 2; word++) {
        int row = first_row + (MIXED ? within / 4 + word / 2 * 8 : within % 16);
        int column = block % DEPTH_BLOCKS * 16 + (MIXED ? within % 4 * 2 + word % 2 * 8 : within / 16 * 4 + 2 * word);
        if (row < HEIGHT) read_run<2>(from, matrix * HEIGHT + row, column, values + 2 * word);
    }
    write_bundle<CHUNK>((real *)to.data + thread * CHUNK, values);
    return -1;
}

DEVICE void run(const Args &args)
{
    index_t thread = pack_weight<HEIGHT0>(args.from0, args.to0, global_thread());
    thread = pack_weight<HEIGHT1>(args.from1, args.to1, thread);
    thread = pack_weight<HEIGHT2>(args.from2, args.to2, thread);
    pack_weight<HEIGHT3>(args.from3, args.to3, thread);
}
