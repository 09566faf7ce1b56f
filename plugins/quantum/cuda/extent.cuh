/* The part of a block of overlaps that is wanted, as circuit.h defines it. */

constexpr int HEIGHT = overlaps_type::rows;
constexpr int WIDTH = overlaps_type::width;

struct block_extent {
    int rows = HEIGHT, columns = WIDTH;
    bool is_triangle = false;

    DEVICE block_extent(const Args &args)
    {
        if (!extent_type::present) return;
        rows = (int)args.extent.data[0];
        columns = (int)args.extent.data[1];
        is_triangle = args.extent.data[2];
    }

    DEVICE bool wants(int row, int column) const
    {
        return row < rows && column < columns && !(is_triangle && column > row);
    }

    /* Rounding may take a fidelity past 1. */
    template <class T> DEVICE void write(const Args &args, int row, int column, T value) const
    {
        if (row >= HEIGHT || column >= WIDTH) return;
        const T kept = !wants(row, column) ? 0 : value > 1 ? 1 : value;
        args.overlaps.data[(int64_t)row * WIDTH + column] = (typename overlaps_type::element)kept;
    }
};
