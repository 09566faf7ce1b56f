/* The unit of cards without tensor cores. Lane 4 g + t has the rows g + 8 i and the columns t + 4 j. */

struct unit {
    static constexpr int DOWN = WARP_M / 8, ACROSS = WARP_N / 4, PER_PIECE = 16 / sizeof(amplitude);
    typedef bundle<amplitude, PER_PIECE> piece;
    amplitude sums[DOWN][ACROSS] = {};
    float2 totals[DOWN][ACROSS] = {}; /* f64 needs none */

    DEVICE void multiply(const char *rows, const char *columns)
    {
#pragma unroll 2
        for (int p = 0; p < 8; p++) {
            piece a[DOWN];
#pragma unroll
            for (int i = 0; i < DOWN; i++) a[i] = read_piece<piece>(rows, i, lane() / 4, p);
#pragma unroll
            for (int j = 0; j < ACROSS; j++) {
                const piece b = read_piece<piece>(columns, j / 2, lane() % 4 + j % 2 * 4, p);
#pragma unroll
                for (int i = 0; i < DOWN * PER_PIECE; i++) {
                    const amplitude u = a[i % DOWN].items[i / DOWN];
                    const amplitude v = b.items[i / DOWN];
                    amplitude &sum = sums[i % DOWN][j];
                    sum = {sum.x + u.x * v.x + u.y * v.y, sum.y + u.x * v.y - u.y * v.x};
                }
            }
        }
    }

    DEVICE void settle()
    {
#if !IS_WIDE
#pragma unroll
        for (int i = 0; i < DOWN * ACROSS; i++) {
            settle_sum(totals[i / ACROSS][i % ACROSS].x, sums[i / ACROSS][i % ACROSS].x);
            settle_sum(totals[i / ACROSS][i % ACROSS].y, sums[i / ACROSS][i % ACROSS].y);
        }
#endif
    }

    template <class Take> DEVICE void visit(const Take &take) const
    {
#pragma unroll
        for (int i = 0; i < DOWN; i++) {
#pragma unroll
            for (int j = 0; j < ACROSS; j++) {
                take(8 * i + lane() / 4, 4 * j + lane() % 4,
                     IS_WIDE ? sums[i][j] : amplitude{totals[i][j].x, totals[i][j].y});
            }
        }
    }
};
