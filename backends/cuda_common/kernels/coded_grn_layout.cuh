/* The packed weights of coded_grn, which are the bytes that its products read from shared memory.
 *
 * Columns go in strips of 32. Within a strip they are reordered, so that the eight sums which a lane gets of a row
 * are neighbours, and so are the eight operands that it gives to the next product. Then a lane reads and writes
 * global memory 16 bytes at a time, and draws one block of random words for each.
 *
 * A group has its input weight, its hidden weight, and for each strip the GLU's 32 values, its 32 gates and the skip
 * weight's 32 rows. Each of these matrices is cores, by row of cores. */

constexpr int STRIPS = divide_up(FEATURES, 32);
constexpr int WIDTH = 32 * STRIPS; /* what lies past the features is zero in every weight */
constexpr int CODE = padded(IN);
constexpr int INPUT_BYTES = 2 * WIDTH * CODE;
constexpr int HIDDEN_BYTES = 2 * WIDTH * WIDTH;
constexpr int GLU_BYTES = 2 * 64 * WIDTH;
constexpr int STRIP_BYTES = GLU_BYTES + 2 * 32 * CODE;
constexpr int GROUP_BYTES = INPUT_BYTES + HIDDEN_BYTES + STRIPS * STRIP_BYTES;

/* The column that stands at a position. */
DEVICE int reordered(int position)
{
    return position / 32 * 32 + position % 8 / 2 * 8 + position % 32 / 8 * 2 + position % 2;
}
