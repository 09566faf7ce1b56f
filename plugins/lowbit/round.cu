/* Rounds activations to fp16 or int8, and writes them as floats. A warp for each row. */

DEVICE void run(const Args &args)
{
    const index_t row = global_warp();
    if (row >= x_type::rows) return;
    const float factor = ROUNDING == ROUND_INT8 ? int8_factor(row_largest<1>(args.x, row, 0)) : 1;
    for (index_t column = lane(); column < x_type::width; column += 32) {
        const float value = read_one(args.x, row, column);
        write_one(args.y, row, column,
                  ROUNDING == ROUND_INT8 ? int8_level(value, factor) / factor : widen(narrow<f16>(value)));
    }
}
