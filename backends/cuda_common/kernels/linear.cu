/* y = x W^T + bias + addend on a packed weight. A block takes ROWS rows of x into shared memory, and makes SPAN
 * columns of y: each warp 16 at a time, into a second tile from which whole rows are stored. */

typedef tile<ROWS, x_type::width> x_tile;
typedef tile<ROWS, SPAN> y_tile;
static_assert(x_tile::bytes + y_tile::bytes <= SHARED_BYTES, "the tiles fit");

DEVICE void run(const Args &args)
{
    constexpr index_t SPANS = divide_up(y_type::width, SPAN);
    constexpr bool IS_NARROW = is_same<y_type::element, real>;
    const index_t first_row = (index_t)(blockIdx.x / SPANS) * ROWS;
    const int first_column = blockIdx.x % SPANS * SPAN;
    const row_span rows = {first_row, 1, (int)smaller(x_type::rows - first_row, ROWS)};
    const x_tile x = {(real *)shared_memory()};
    const y_tile y = {(real *)(shared_memory() + x_tile::bytes)};
    load_tile(x, args.x, rows);
    if constexpr (addend_type::present) load_tile(y, args.addend, rows, first_column);
    await_tiles();
    each_column_block<SPAN>([&](int first) {
        if (first_column + first >= y_type::width) return;
        sums<ROWS> out;
        out.start_at(args.bias, 0, first_column + first);
        multiply_packed<1>(&out, x, packed_columns<y_type::width>(args.packed, 0, first_column + first));
        out.each(first, [&](int row, int column, float2 sum) {
            if (addend_type::present) sum = {sum.x + y.get(row, column).x, sum.y + y.get(row, column).y};
            if (IS_NARROW) y.put(row, column, sum.x, sum.y);
            if (!IS_NARROW && row < rows.count) write_pair(args.y, first_row + row, first_column + column, sum);
        });
    });
    if (!IS_NARROW) return;
    __syncthreads();
    store_tile(args.y, y, rows, first_column);
}
