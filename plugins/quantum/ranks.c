/* Shares a Gram matrix among ranks. Each computes a band of rows, and all bands hold about as many pairs. */
#include <stdlib.h>
#include <tftrun/ranks.h>

#include "gram.h"

/* The rows of a triangle up to r hold r^2 / 2 pairs. */
static int64_t band_start(const tft_runtime *runtime, const gram_job *job, int rank)
{
    if (job->columns) return tft_ranks_share(runtime, rank, job->matrix.height);
    return llround((double)job->matrix.height * sqrt((double)rank / tft_runtime_rank_count(runtime)));
}

static gram_outcome outcome_of_all(const gram_outcome *outcomes, int count)
{
    gram_outcome all = {.is_resident = true};
    for (const gram_outcome *own = outcomes; own < outcomes + count; own++) {
        moments_add(&all.off_diagonal, own->off_diagonal);
        all.tile = tft_max(all.tile, own->tile);
        all.blocks += own->blocks;
        all.states_prepared += own->states_prepared;
        all.is_resident &= own->is_resident || !own->blocks;
        all.warm_seconds = fmax(all.warm_seconds, own->warm_seconds);
        all.repeat_seconds = fmax(all.repeat_seconds, own->repeat_seconds);
    }
    return all;
}

tft_error *gram_compute_together(tft_run *run, const tft_node *node, const gram_job *job, gram_outcome *out_outcome)
{
    tft_runtime *runtime = tft_run_runtime(run);
    tft_device *host = NULL;
    int rank = tft_runtime_rank(runtime);
    int count = tft_runtime_rank_count(runtime);
    int64_t *starts = tft_node_alloc(node, count + 1, sizeof *starts);
    gram_outcome *outcomes = tft_node_alloc(node, count, sizeof *outcomes);
    if (!starts || !outcomes) return tft_error_no_memory();
    for (int i = 0; i <= count; i++) starts[i] = band_start(runtime, job, i);
    TFT_TRY(tft_runtime_host_device(runtime, &host));
    matrix_claim(host, job->matrix);
    gram_band band = {starts[rank], starts[rank + 1]};
    if (band.first < band.end) TFT_TRY(gram_compute(run, node, job, band, &outcomes[rank]));
    size_t row_bytes = (size_t)(job->matrix.width * tft_dtype_bytes(job->matrix.dtype));
    TFT_TRY(tft_ranks_merge(runtime, job->matrix.values, row_bytes, starts, 0));
    TFT_TRY(tft_ranks_merge(runtime, outcomes, sizeof *outcomes, NULL, count));
    *out_outcome = outcome_of_all(outcomes, count);
    return count > 1 && !job->columns ? matrix_mirror(host, job->matrix) : NULL;
}
