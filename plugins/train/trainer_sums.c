/* Sums a trainer's gradients over the ranks, where they lie. A bucket starts as soon as the backward pass has filled
 * it, and all are awaited just before the optimiser. */
#include <stddef.h>
#include <tftrun/emit.h>

#include "trainer.h"

/* A smaller bucket would cost more in latency than it gains by starting early. */
enum { BUCKETS = 8, LEAST_BUCKET_FLOATS = 1 << 17, MOST_BUCKET_FLOATS = 1 << 23 };

static bool sums_in_parts(const tft_collective *collective)
{
    return collective->struct_size > offsetof(tft_collective, finish_sum) && collective->start_sum;
}

static tft_value *start_sum(const trainer *t, trainer_pass *pass, tft_value *x)
{
    const tft_collective *collective = t->recipe->collective;
    tft_builder_label(pass->builder, SUM_LABEL);
    pass->last_sum = sums_in_parts(collective) ? collective->start_sum(collective, pass->builder, x, pass->last_sum)
                                               : collective->sum(collective, pass->builder, x);
    tft_builder_label(pass->builder, OPTIMISER_LABEL);
    return pass->last_sum;
}

/* A sum that comes in one part may not be stored where its input is, so that gets a copy. */
static tft_value *finish_sum(const trainer *t, const trainer_pass *pass, tft_value *ticket)
{
    const tft_collective *collective = t->recipe->collective;
    tft_builder_label(pass->builder, SUM_LABEL);
    tft_value *sum = sums_in_parts(collective) ? collective->finish_sum(collective, pass->builder, ticket)
                                               : tft_scale(pass->builder, ticket, 1);
    tft_builder_label(pass->builder, OPTIMISER_LABEL);
    return sum;
}

tft_value *trainer_sum(const trainer *t, trainer_pass *pass, tft_value *x)
{
    return t->recipe->collective ? finish_sum(t, pass, start_sum(t, pass, x)) : x;
}

static int64_t unsent_end(const trainer *t)
{
    return t->bucket_count ? t->buckets[t->bucket_count - 1].first : GRADIENT_HEADER + t->floats;
}

static void start_bucket(trainer *t, trainer_pass *pass, int64_t first)
{
    if (!t->buckets) {
        int most = tft_builder_weight_count(t->training.builder) + 1;
        t->buckets = tft_builder_alloc(t->training.builder, most, sizeof *t->buckets);
        if (!t->buckets) return;
    }
    tft_value *range = tft_builder_input(pass->builder, TFT_TENSOR(TFT_F32, unsent_end(t) - first));
    t->buckets[t->bucket_count++] = (bucket){first, range, start_sum(t, pass, range)};
}

/* Accumulated gradients are summed only once they are all there. */
void trainer_offer_gradients(trainer *t, int64_t first)
{
    if (!t->recipe->collective || !sums_in_parts(t->recipe->collective) || t->accumulate > 1) return;
    int64_t enough = tft_min(tft_max(t->floats / BUCKETS, LEAST_BUCKET_FLOATS), MOST_BUCKET_FLOATS);
    if (unsent_end(t) - first >= enough && first > GRADIENT_HEADER) start_bucket(t, &t->training, first);
}

void trainer_sum_gradients(trainer *t, trainer_pass *pass)
{
    if (!t->recipe->collective) return;
    start_bucket(t, pass, 0);
    for (const bucket *sent = t->buckets; sent < t->buckets + t->bucket_count; sent++)
        tft_builder_store(pass->builder, finish_sum(t, pass, sent->ticket), sent->range);
}

void trainer_bind_buckets(const trainer *t)
{
    int64_t start_bytes = tft_value_tensor(t->gradients)->offset_bytes;
    for (int i = 0; i < t->bucket_count; i++)
        tft_value_bind(t->buckets[i].range, t->buffer, start_bytes + t->buckets[i].first * (int64_t)sizeof(float));
}
