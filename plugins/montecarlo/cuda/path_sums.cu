/* The sums of each tile of paths, as `tiles` [bundles, TILES, ALL_SUMS].
 *
 * A warp takes one tile, so the size of a block changes no result. A lane sums at most 128 samples in the paths'
 * precision, and from there on all is FP64. No shared memory; any architecture. */

DEVICE void run(const Args &args)
{
    constexpr path_rules rules = RULES;
    index_t task = (index_t)blockIdx.x * WARPS + warp();
    if (task / TILES >= args.place.data[PLACE_BUNDLES]) return;
    tile_place at = place_of_task(args.place.data, TILES, task);
    number terms[TERM_SIZE];
    UNROLLED
    for (int i = 0; i < TERM_SIZE; i++) terms[i] = args.terms.data[at.row * TERM_SIZE + i];

    numbers sums[ALL_SUMS];
    sum_tile_lane(rules, terms, args.place.data, at.row, at.tile * ROUNDS * TILE_LANES + lane(), ROUNDS, sums);

    double own = 0;
    UNROLLED
    for (int i = 0; i < ALL_SUMS; i++) {
        if (!is_summed(rules, i)) continue;
        double total = sums[i];
        UNROLLED
        for (int offset = TILE_LANES / 2; offset > 0; offset /= 2) total += __shfl_xor_sync(~0U, total, offset);
        if (lane() == i) own = total;
    }
    if (lane() < ALL_SUMS) args.tiles.data[task * ALL_SUMS + lane()] = own;
}
