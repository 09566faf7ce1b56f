/* A lane's share of one record. */
struct lane_codes {
    uint4 pieces[BITS / 2];

    DEVICE void read(const char *record)
    {
#pragma unroll
        for (int i = 0; i < BITS / 2; i++) pieces[i] = ((const uint4 *)(record + i * PIECE_BYTES))[lane()];
    }

    /* The word that holds a run of its even or its odd row. */
    DEVICE uint32_t word(int odd, int run) const
    {
        const int index = run * BITS / 4;
        const uint4 piece = pieces[index / 2];
        return odd ? (index % 2 ? piece.w : piece.z) : (index % 2 ? piece.y : piece.x);
    }
};
