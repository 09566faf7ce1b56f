/* Puts packed weights into the records of records.h. A thread for each word. Rows past the last repeat it, and
 * columns past the last have the level 0. */

constexpr int CODE_WORDS = BITS / 2 * PIECE_BYTES / 4;
constexpr index_t ROW_TILES = divide_up(packed_type::rows, TILE_ROWS);

DEVICE uint32_t word_of_codes(const Args &args, index_t first_row, index_t first_column, int word)
{
    constexpr int RUNS_IN_WORD = 4 / BITS;
    const int owner = word / 4 % 32;
    const index_t row = smaller(first_row + owner / 4 * 2 + word % 4 / 2, packed_type::rows - 1);
    const int first_run = (word / (PIECE_BYTES / 4) * 2 + word % 2) * RUNS_IN_WORD;
    uint32_t codes = 0;
#pragma unroll 4
    for (int i = 0; i < 8 * RUNS_IN_WORD; i++) {
        const index_t column = first_column + 32 * (first_run + i / 8) + 8 * (owner % 4) + i % 8;
        const int level = column < COLUMNS ? level_at(BITS, args.packed.data + args.packed.row(row), column) : 0;
        codes |= (BITS == 2 ? (level & 3U) << (14 - i / 2 * 2) : (level + 8U) << (i / 2 * 4)) << (i % 2 * 16);
    }
    return codes;
}

DEVICE void run(const Args &args)
{
    const index_t record = global_thread() / arranged_type::width;
    const int word = global_thread() % arranged_type::width;
    if (record >= arranged_type::rows) return;
    const index_t first_row = record % ROW_TILES * TILE_ROWS;
    const index_t first_column = record / ROW_TILES * SLAB;
    if (word < CODE_WORDS) {
        args.arranged.data[global_thread()] = word_of_codes(args, first_row, first_column, word);
    } else {
        const index_t row = smaller(first_row + word - CODE_WORDS, packed_type::rows - 1);
        args.arranged.data[global_thread()] =
            __float_as_uint(args.scale.data[row * GROUPS + first_column / SCALE_COLUMNS]);
    }
}
