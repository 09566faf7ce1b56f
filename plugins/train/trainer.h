/* A trainer holds the plans that train one graph on one split of a source, and the memory that they share. */
#ifndef TRAINER_H
#define TRAINER_H

#include "adamw.h"
#include "recipe.h"

#define OPTIMISER_LABEL "optimiser"
#define SUM_LABEL "sum over ranks"

typedef struct trainer_pass {
    tft_builder *builder;
    tft_plan *plan;
    tft_value *clock;
    tft_value *last_sum; /* its ticket */
} trainer_pass;

/* A part of the gradients that the ranks sum at once. */
typedef struct bucket {
    int64_t first; /* among the floats of the gradients and their header */
    tft_value *range, *ticket;
} bucket;

typedef struct trainer {
    const recipe *recipe;
    const tft_node *node;
    tft_run *run;
    tft_device *device;
    tft_source *source;
    int64_t batch, first_sample; /* this rank's share of the node's batch */
    int64_t accumulate;
    int64_t floats; /* of all weights, each padded */

    /* Without accumulation `training` is a whole step, and there is no `update`. */
    trainer_pass training, update, validation;
    int64_t seed, step; /* where the clocks stand */
    int64_t steps_run;

    /* One allocation: the weights, their gradients, their moments, the loss scale, the state, and any sums. */
    void *buffer;
    int64_t buffer_floats;
    tft_value *weights, *gradients, *moments, *state;
    tft_arena arena;
    tft_list slots;            /* where the loss, its count and the gradients are stored */
    tft_value *loss_scales[2]; /* as the backward pass reads it, and as the optimiser writes it */
    tft_value *batch_gradients, *sums, *is_later_batch; /* for accumulation */
    tft_value *validation_loss;                         /* its sum and its count, over all ranks */
    bucket *buckets;
    int bucket_count;
} trainer;

/* Call trainer_close whether or not this fails. In a dry run the plans can only be described.
 * `tuning` is NULL, or what an earlier trainer's plan had chosen. */
tft_error *trainer_open(trainer *t, const recipe *settings, tft_run *run, tft_source *source, tft_split split,
                        const char *tuning);
void trainer_close(trainer *t);

static inline bool trainer_scales_loss(const trainer *t)
{
    return tft_builder_compute_type(t->training.builder) == TFT_F16;
}

/* trainer_gradients.c. `loss` is the sum and its count. */
void trainer_emit_gradients(trainer *t, tft_value *const *loss);
/* The gradients' header is at this float of the buffer. */
void trainer_bind_slots(const trainer *t, int64_t first);

/* trainer_sums.c. The sum of `x` over the ranks. */
tft_value *trainer_sum(const trainer *t, trainer_pass *pass, tft_value *x);
/* Says, within the backward pass, that the gradients are whole from this float on. */
void trainer_offer_gradients(trainer *t, int64_t first);
/* What is emitted after this finds the gradients of all ranks in `t->gradients`. */
void trainer_sum_gradients(trainer *t, trainer_pass *pass);
void trainer_bind_buckets(const trainer *t);

/* trainer_steps.c. Weights on the host are `floats` floats, laid out as on the device. Moments are twice that. */

tft_error *trainer_load(trainer *t, const float *weights, const float *moments, const double *state, int64_t seed,
                        int64_t step);
/* Queues steps, and waits for none unless it accumulates. */
tft_error *trainer_step(trainer *t, int64_t count);
/* The mean loss on the source's validation samples. */
tft_error *trainer_validate(trainer *t, double *out_loss);
/* Runs a failed step again, counted from 1, and returns an error that says where its numbers went wrong. */
tft_error *trainer_diagnose(trainer *t, int64_t bad_step);
/* The norm of the last step's gradient for each node that has weights, given the norm of the whole. */
tft_error *trainer_layer_norms(trainer *t, double whole_norm, json_t *out_norms);

/* Where the trainer's `index`th weight lies among the floats. */
static inline int64_t trainer_weight_offset(const trainer *t, int index)
{
    return tft_value_tensor(tft_builder_weight(t->training.builder, index))->offset_bytes / (int64_t)sizeof(float);
}

#endif
