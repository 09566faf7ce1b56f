/* Packs the weights of coded_grn. A thread writes one row of a core. */

/* `offset` counts bytes from `first_row` of a packed matrix that is DEPTH wide. */
template <int DEPTH, bool REORDERS_K, class Tensor>
DEVICE void read_core_row(Tensor weight, index_t matrix, int first_row, int offset, float *values)
{
    const int row = first_row + reordered(offset / (16 * DEPTH) * 8 + offset / 16 % 8);
    const int first = offset / 128 % (DEPTH / 8) * 8;
#pragma unroll
    for (int i = 0; i < 8 && row < FEATURES; i += 2)
        read_run<2>(weight, matrix * FEATURES + row, REORDERS_K ? reordered(first + i) : first + i, values + i);
}

DEVICE void run(const Args &args)
{
    const index_t group = global_thread() / (GROUP_BYTES / 16);
    const int offset = global_thread() % (GROUP_BYTES / 16) * 16;
    const int strip = (offset - INPUT_BYTES - HIDDEN_BYTES) / STRIP_BYTES;
    const int within = (offset - INPUT_BYTES - HIDDEN_BYTES) % STRIP_BYTES;
    if (group >= packed_type::rows) return;
    float values[8] = {};
    if (offset < INPUT_BYTES) {
        read_core_row<CODE, false>(args.input_weight, group, 0, offset, values);
    } else if (offset < INPUT_BYTES + HIDDEN_BYTES) {
        read_core_row<WIDTH, true>(args.hidden_weight, group, 0, offset - INPUT_BYTES, values);
    } else if (within < GLU_BYTES) {
        const int half = within / (GLU_BYTES / 2);
        read_core_row<WIDTH, true>(args.glu_weight, 2 * group + half, 32 * strip, within % (GLU_BYTES / 2), values);
    } else {
        read_core_row<CODE, false>(args.skip_weight, group, 32 * strip, within - GLU_BYTES, values);
    }
    write_run<8>(args.packed, group, offset / 2, values);
}
