/* How ranks share a batch of features, on made-up times. */
#include "../plugins/features/pipeline/shares.c" /* NOLINT(bugprone-suspicious-include) */
#include "support.h"

static const struct {
    double batch_seconds[2]; /* that each rank would take alone */
    double other_seconds[2];
    double first_share;
} pairs[] = {
    {{1, 1}, {0, 0}, 0.5},
    {{1, 1}, {0.2, 0}, 0.4},
    {{1, 3}, {0, 0}, 0.75},
    /* Writing takes longer than all the computing. */
    {{1, 1}, {5, 0}, 0.05 / 1.05},
};

START_TEST(ranks_come_to_end_together)
{
    double shares[] = {0.5, 0.5};
    for (int batch = 0; batch < 100; batch++) {
        effort efforts[2];
        for (int rank = 0; rank < 2; rank++) {
            double seconds = shares[rank] * pairs[_i].batch_seconds[rank];
            efforts[rank] = (effort){shares[rank], seconds, pairs[_i].other_seconds[rank]};
        }
        move_shares(efforts, 2, shares);
    }
    ck_assert_double_eq_tol(shares[0], pairs[_i].first_share, 1e-4);
    ck_assert_double_eq_tol(shares[0] + shares[1], 1, 1e-12);
}
END_TEST

START_TEST(a_rank_that_had_no_work_gets_more)
{
    double shares[] = {0.1, 0.9};
    move_shares((effort[]){{0, 0, 0}, {1, 1, 0}}, 2, shares);
    ck_assert_double_eq_tol(shares[0], 0.15, 1e-12);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, ranks_come_to_end_together, 0, TFT_COUNT(pairs));
    tcase_add_test(tests, a_rank_that_had_no_work_gets_more);
}
