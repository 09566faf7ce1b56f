/* A panel in shared memory holds 128 bytes of each state of a tile: first those of its TILE_M rows, then those of its
 * TILE_N columns. The eight pieces of a state are swizzled, so that neither copies nor reads meet a bank twice. */

typedef typename rows_type::element amplitude;
typedef decltype(amplitude::x) scalar;

constexpr int PANEL_BYTES = 128 * (TILE_M + TILE_N);
constexpr int PANEL_AMPLITUDES = 128 / sizeof(amplitude);

DEVICE int piece_offset(int state, int piece)
{
    return 128 * state + 16 * (piece ^ state % 8);
}

/* Piece `piece` of the state 8 `group` + `state`, which is counted from a multiple of 8. */
template <class T> DEVICE T read_piece(const char *states, int group, int state, int piece)
{
    return *(const T *)(states + 1024 * group + piece_offset(state, piece));
}

/* Moves what it can of a running sum into its total, and leaves the rounding error behind. So a sum stays short, and
 * loses little even where a tensor core truncates it. */
DEVICE void settle_sum(float &total, float &sum)
{
    const float grown = total + sum;
    sum -= grown - total;
    total = grown;
}

/* A unit multiplies panels for a warp's WARP_M x WARP_N pairs of states. It has
 *     multiply(rows, columns)   adds one panel, given the warp's first row and column in it
 *     settle()                  is called every few panels, and at the end
 *     visit(take)               calls take(row, column, inner product) for each of the thread's pairs */
