/* The unit for complex128 on f64 tensor cores. It needs three real products for (a - i b)(c + i d): the real part is
 * a c + b d, and the imaginary part is (a - b)(c + d) - a c + b d. */

struct unit {
    static constexpr int DOWN = WARP_M / 8, ACROSS = WARP_N / 8;
    struct parts {
        double2 reals, imaginaries, mixed;
    };
    parts sums[DOWN][ACROSS] = {};

    DEVICE void multiply(const char *rows, const char *columns)
    {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const int piece = lane() % 4 * 2 + half;
            double a_re[DOWN], a_im[DOWN];
            double2 b[ACROSS];
#pragma unroll
            for (int i = 0; i < DOWN; i++) {
                /* A step wants one part of two rows side by side. Read as a whole, each would then have to move. */
                const volatile double *a = (const double *)(rows + 1024 * i + piece_offset(lane() / 4, piece));
                a_re[i] = a[0];
                a_im[i] = a[1];
            }
#pragma unroll
            for (int j = 0; j < ACROSS; j++) b[j] = read_piece<double2>(columns, j, lane() / 4, piece);
#pragma unroll
            for (int n = 0; n < DOWN * ACROSS; n += 2) {
                const int i = n % DOWN, j = n / DOWN;
                f64_step(sums[i][j].reals, sums[i + 1][j].reals, a_re[i], a_re[i + 1], b[j].x);
                f64_step(sums[i][j].imaginaries, sums[i + 1][j].imaginaries, a_im[i], a_im[i + 1], b[j].y);
            }
#pragma unroll
            for (int n = 0; n < DOWN * ACROSS; n += 2) {
                const int i = n % DOWN, j = n / DOWN;
                f64_step(sums[i][j].mixed, sums[i + 1][j].mixed, a_re[i] - a_im[i], a_re[i + 1] - a_im[i + 1],
                         b[j].x + b[j].y);
            }
        }
    }

    DEVICE void settle()
    {
    }

    template <class Take> DEVICE void visit(const Take &take) const
    {
#pragma unroll
        for (int i = 0; i < DOWN * ACROSS; i++) {
            const parts &s = sums[i / ACROSS][i % ACROSS];
            const int row = i / ACROSS * 8 + lane() / 4;
            const int column = i % ACROSS * 8 + lane() % 4 * 2;
            take(row, column, {s.reals.x + s.imaginaries.x, s.mixed.x - s.reals.x + s.imaginaries.x});
            take(row, column + 1, {s.reals.y + s.imaginaries.y, s.mixed.y - s.reals.y + s.imaginaries.y});
        }
    }
};
