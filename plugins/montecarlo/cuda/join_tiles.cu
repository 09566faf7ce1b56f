/* The sums of each bundle, from those of its TILES tiles in order. A thread takes one sum. */

DEVICE void run(const Args &args)
{
    index_t bundle = global_thread() / ALL_SUMS;
    if (bundle >= args.place.data[PLACE_BUNDLES]) return;
    const double *parts = args.tiles.data + bundle * TILES * ALL_SUMS + global_thread() % ALL_SUMS;
    double total = 0;
#pragma unroll 16
    for (int i = 0; i < TILES; i++) total += parts[i * ALL_SUMS];
    args.sums.data[global_thread()] = total;
}
