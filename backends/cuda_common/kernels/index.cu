/* gather and scatter_add. `index` is one row. A warp takes 32 columns of one row of the result. In
 * scatter_add it searches all indices for its row, so that each sum is taken in their order. */

/* -1 for an index outside the table. */
DEVICE index_t table_row(const Args &args, index_t position, index_t table_rows)
{
    auto given = args.index.data[position * index_type::step];
    if constexpr (is_same<index_type::element, int32_t> || is_same<index_type::element, int64_t>) {
        return given >= 0 && given < table_rows ? (index_t)given : -1;
    } else {
        return widen(given) >= 0 && widen(given) < (float)table_rows ? (index_t)widen(given) : -1;
    }
}

DEVICE void run(const Args &args)
{
    constexpr index_t STRIPS = divide_up(result_type::width, 32);
    index_t row = global_thread() / 32 / STRIPS;
    index_t column = global_thread() / 32 % STRIPS * 32 + lane();
    if (row >= result_type::rows) return;
    float value = 0;
#if SCATTER
    for (index_t first = 0; first < index_type::width; first += 32) {
        bool matches = first + lane() < index_type::width && table_row(args, first + lane(), result_type::rows) == row;
        for (unsigned found = __ballot_sync(~0U, matches); found; found &= found - 1)
            value += read_one(args.source, first + __ffs(found) - 1, column);
    }
#else
    index_t source_row = table_row(args, row, source_type::rows);
    if (source_row >= 0) value = read_one(args.source, source_row, column);
#endif
    write_one(args.result, row, column, value);
}
