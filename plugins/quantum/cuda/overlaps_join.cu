/* Adds the inner products of the segments in their order, and squares the modulus. A thread takes one pair of states.
 */

DEVICE void run(const Args &args)
{
    const block_extent extent(args);
    const int row = (int)(global_thread() / WIDTH);
    const int column = (int)(global_thread() % WIDTH);
    double re = 0;
    double im = 0;
    for (int segment = 0; extent.wants(row, column) && segment < SEGMENTS; segment++) {
        const auto sum = args.partial.data[((int64_t)segment * HEIGHT + row) * WIDTH + column];
        re += sum.x;
        im += sum.y;
    }
    extent.write(args, row, column, re * re + im * im);
}
