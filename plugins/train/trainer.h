/* A trainer holds two plans over one set of weights: the training step, and a validation batch. */
#ifndef TRAINER_H
#define TRAINER_H

#include <tftrun/contracts/collective.h>
#include <tftrun/contracts/source.h>

#include "adamw.h"

typedef struct trainer_pass {
    tft_builder *builder;
    tft_plan *plan;
    tft_value *clock;
    tft_value *loss; /* its sum and its count, over all ranks */
} trainer_pass;

typedef struct trainer {
    const tft_node *node;
    tft_run *run;
    tft_device *device;
    tft_source *source;
    const tft_collective *collective; /* NULL for one rank */
    int64_t global_batch, first_sample, batch;
    trainer_pass training, validation;

    /* One allocation: the weights, their gradients, their moments, the loss scale and the optimiser's state. */
    void *buffer;
    tft_value *weights, *gradients, *moments, *loss_scale, *state;
    tft_value **gradient_slots; /* for the loss, its count and each weight */
} trainer;

/* The samples of the global batch that a rank takes start here. */
int64_t trainer_first_sample(const trainer *t, int rank);

/* Call trainer_close whether or not this fails. In a dry run the plans can only be described. */
tft_error *trainer_open(trainer *t, const tft_node *node, tft_run *run);
void trainer_close(trainer *t);

/* The mean loss on the source's validation samples. */
tft_error *trainer_validate(trainer *t, double *out_loss);

#endif
