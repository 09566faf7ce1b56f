/* The sums of each bundle, from those of its tiles in order. A thread takes one sum. */

DEVICE void run(const Args &args)
{
    constexpr index_t BUNDLES = divide_up(TILES, BUNDLE_TILES);
    index_t bundle = global_thread() / ALL_SUMS;
    index_t row = bundle / BUNDLES;
    if (row >= args.place.data[PLACE_ROWS]) return;
    index_t first = bundle % BUNDLES * BUNDLE_TILES;
    const double *parts = args.tiles.data + (row * TILES + first) * ALL_SUMS + global_thread() % ALL_SUMS;
    double total = 0;
#pragma unroll 16
    for (int i = 0; i < BUNDLE_TILES; i++) total += first + i < TILES ? parts[i * ALL_SUMS] : 0;
    args.sums.data[global_thread()] = total;
}
