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
            double2 a[DOWN];
#pragma unroll
            for (int i = 0; i < DOWN; i++) a[i] = read_piece<double2>(rows, i, lane() / 4, piece);
#pragma unroll
            for (int j = 0; j < ACROSS; j++) {
                const double2 b = read_piece<double2>(columns, j, lane() / 4, piece);
#pragma unroll
                for (int i = 0; i < DOWN; i += 2) {
                    parts &upper = sums[i][j];
                    parts &lower = sums[i + 1][j];
                    f64_step(upper.reals, lower.reals, a[i].x, a[i + 1].x, b.x);
                    f64_step(upper.imaginaries, lower.imaginaries, a[i].y, a[i + 1].y, b.y);
                    f64_step(upper.mixed, lower.mixed, a[i].x - a[i].y, a[i + 1].x - a[i + 1].y, b.x + b.y);
                }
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
