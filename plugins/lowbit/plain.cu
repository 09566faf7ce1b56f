/* The baseline product: a warp for each output, which decodes its weights one at a time. */

DEVICE void run(const Args &args)
{
    const index_t sample = global_warp() / y_type::width;
    const index_t row = global_warp() % y_type::width;
    if (sample >= y_type::rows) return;
    const uint8_t *bytes = args.packed.data + args.packed.row(row);
    float sum = 0;
    for (index_t k = lane(); k < x_type::width; k += 32) {
        const float scale = args.scale.data[row / SCALE_ROWS * GROUPS + k / SCALE_COLUMNS];
        sum += read_one(args.x, sample, k) * (scale * level_at(BITS, bytes, k));
    }
    sum = lane_sum<32>(sum);
    if (lane() == 0) write_one(args.y, sample, row, sum + read_one(args.bias, 0, row));
}
