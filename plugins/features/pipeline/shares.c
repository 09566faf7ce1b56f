#include "shares.h"

#include <math.h>

/* One batch's times are noisy, so each moves the shares only this far. */
#define STEP 0.125
/* Of an even share. A rank with no work could not show that it has become quick. */
#define LEAST_SHARE 0.1

double *shares_create(const tft_runtime *runtime, tft_arena *arena)
{
    int count = tft_runtime_rank_count(runtime);
    double *shares = tft_arena_array(arena, count, sizeof *shares);
    for (int rank = 0; shares && rank < count; rank++) shares[rank] = 1.0 / count;
    return shares;
}

static double rate_of(const effort *made)
{
    return made->part / made->computing_seconds;
}

/* When all ranks would end, if the batch were shared out for that. 0 if some rank's rate is not known. */
static double common_end_seconds(const effort *efforts, int count)
{
    double work = 1;
    double rate = 0;
    for (int rank = 0; rank < count; rank++) {
        if (efforts[rank].part <= 0 || efforts[rank].computing_seconds <= 0) return 0;
        work += efforts[rank].other_seconds * rate_of(&efforts[rank]);
        rate += rate_of(&efforts[rank]);
    }
    return work / rate;
}

static void move_shares(const effort *efforts, int count, double *shares)
{
    double end_seconds = common_end_seconds(efforts, count);
    double sum = 0;
    for (int rank = 0; rank < count; rank++) {
        const effort *made = &efforts[rank];
        double wanted = end_seconds > 0 ? (end_seconds - made->other_seconds) * rate_of(made) : 1.0 / count;
        shares[rank] += STEP * (fmin(fmax(wanted, LEAST_SHARE / count), 1) - shares[rank]);
        sum += shares[rank];
    }
    for (int rank = 0; rank < count; rank++) shares[rank] /= sum;
}

tft_error *shares_balance(const tft_runtime *runtime, effort own, double *shares)
{
    int count = tft_runtime_rank_count(runtime);
    tft_arena arena = {0};
    tft_gathered all;
    tft_error *error = tft_ranks_gather(runtime, &arena, &own, sizeof own, &all);
    if (!error) move_shares((const effort *)all.data, count, shares);
    tft_arena_clear(&arena);
    return error;
}
