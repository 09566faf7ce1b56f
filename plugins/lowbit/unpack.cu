/* A thread for each weight. */

DEVICE void run(const Args &args)
{
    const index_t row = global_thread() / y_type::width;
    const index_t column = global_thread() % y_type::width;
    if (row >= y_type::rows) return;
    const float scale = scale_type::present ? args.scale.data[row / SCALE_ROWS * GROUPS + column / SCALE_COLUMNS] : 1;
    write_one(args.y, row, column, scale * level_at(BITS, args.packed.data + args.packed.row(row), column));
}
