/* The unit for complex64 on f16 tensor cores, which needs two products where the usual split needs three.
 *
 * A real x, times 2^15, is kept as u = f16(c x) and v = f16((x - c u) / s), with s = 1/8 and c^2 + s^2 = 1. So (u, v)
 * is x times the unit vector (c, s), plus an error of at most 2^-14 x along that vector and 2^-8 x across it. In u u' +
 * v v' the errors across meet only each other, and the result is x x' within 2^-15, whatever the states.
 *
 * A step multiplies eight rows. Its upper half is the rows themselves and gives the real parts of the inner products,
 * and its lower half is the rows times i and gives the imaginary parts. */

struct unit {
    static constexpr int DOWN = WARP_M / 8, ACROSS = WARP_N / 8;
    struct parts {
        float2 re, im;
    };
    parts sums[DOWN][ACROSS] = {}, totals[DOWN][ACROSS] = {};

    static DEVICE uint4 with_turned(uint32_t re, uint32_t im)
    {
        return {re, im ^ 0x80008000U, im, re};
    }

    DEVICE void multiply(const char *rows, const char *columns)
    {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const int piece = lane() % 4 * 2 + half;
            uint4 b[ACROSS];
#pragma unroll
            for (int j = 0; j < ACROSS; j++) b[j] = read_piece<uint4>(columns, j, lane() / 4, piece);
#pragma unroll
            for (int i = 0; i < DOWN; i++) {
                const uint4 a = read_piece<uint4>(rows, i, lane() / 4, piece);
#pragma unroll
                for (int j = 0; j < ACROSS; j++)
                    f16_step(sums[i][j].re, sums[i][j].im, with_turned(a.x, a.y), b[j].x, b[j].y);
#pragma unroll
                for (int j = 0; j < ACROSS; j++)
                    f16_step(sums[i][j].re, sums[i][j].im, with_turned(a.z, a.w), b[j].z, b[j].w);
            }
        }
    }

    DEVICE void settle()
    {
#pragma unroll
        for (int i = 0; i < DOWN * ACROSS; i++) {
            parts &total = totals[i / ACROSS][i % ACROSS];
            parts &sum = sums[i / ACROSS][i % ACROSS];
            settle_sum(total.re.x, sum.re.x);
            settle_sum(total.re.y, sum.re.y);
            settle_sum(total.im.x, sum.im.x);
            settle_sum(total.im.y, sum.im.y);
        }
    }

    template <class Take> DEVICE void visit(const Take &take) const
    {
        constexpr float UNSCALE = 1.0F / (1 << 30);
#pragma unroll
        for (int i = 0; i < DOWN * ACROSS; i++) {
            const parts &total = totals[i / ACROSS][i % ACROSS];
            const int row = i / ACROSS * 8 + lane() / 4;
            const int column = i % ACROSS * 8 + lane() % 4 * 2;
            take(row, column, {total.re.x * UNSCALE, total.im.x * UNSCALE});
            take(row, column + 1, {total.re.y * UNSCALE, total.im.y * UNSCALE});
        }
    }
};
