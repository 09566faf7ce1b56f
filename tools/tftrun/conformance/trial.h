/* One conformance case, planned on one device with its inputs and weights. */
#ifndef CONFORMANCE_TRIAL_H
#define CONFORMANCE_TRIAL_H

#include <tftrun/contracts/conformance.h>
#include <tftrun/run.h>

/* A tensor on the host. */
typedef struct trial_array {
    const char *name;
    const tft_value *value;
    int64_t count;
    float *data;
} trial_array;

typedef struct trial_options {
    bool training;
    bool mixed;
    bool is_reference; /* runs the case's `same_as`, if it has one */
    bool describe_only;
} trial_options;

/* The objective is the sum of the outputs, each times a fixed random tensor. */
typedef struct trial {
    trial_options options;
    tft_arena arena;
    tft_device *device;
    tft_graph *graph;
    tft_builder *builder;
    tft_plan *plan;
    tft_list buffers;
    tft_list variables; /* of trial_array: the inputs that have gradients, and the weights */
    tft_list gradients; /* one for each of those */
    tft_list outputs;
    tft_list factors; /* one for each output */
} trial;

/* Every trial of one case gets the same inputs and weights. Close it even when this fails. */
tft_error *trial_open(trial *t, const tft_case *tested, tft_runtime *runtime, trial_options options);
/* Runs the plan, and reads the outputs and the gradients. */
tft_error *trial_run(trial *t);
void trial_close(trial *t);

/* In [-1, 1), from the name and the index alone. */
float trial_noise(const char *name, int64_t index);

/* slopes.c. Holds each gradient to central differences. */
tft_error *trial_check_slopes(trial *t);

#endif
