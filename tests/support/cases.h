/* The conformance cases: small model graphs, and the way to run one forward and backward. */
#ifndef TEST_CASES_H
#define TEST_CASES_H

#include "support.h"

enum { MOST_CASE_INPUTS = 6 };

typedef enum input_kind {
    SIGNED,   /* in [-1, 1), with a gradient */
    POSITIVE, /* in [0.5, 1.5), with a gradient */
    FIXED,    /* in [-1, 1), with none */
    LEVELS,   /* 0 to 4 */
    CODED,    /* a level in each even column, a real in each odd one */
    MASK,     /* zeros, then ones; the first row has no ones */
    GAPPY,    /* a fifth is NaN */
} input_kind;

typedef struct case_input {
    const char *name;
    int64_t shape[5]; /* ends with 0 */
    input_kind kind;
} case_input;

typedef struct test_case {
    const char *nodes;   /* the inside of a YAML mapping */
    const char *outputs; /* references, separated by spaces */
    case_input inputs[MOST_CASE_INPUTS];
    const char *fused; /* an operator that the plan must hold, unless the kernels are the baseline's */
} test_case;

extern const test_case cases[];
extern const int case_count;

/* A tensor on the host. */
typedef struct array {
    const char *name;
    const tft_value *value;
    int64_t count;
    float *data;
} array;

/* The objective is the sum of the outputs, each times a fixed random tensor. */
typedef struct trial {
    tft_device *device;
    tft_graph *graph;
    tft_builder *builder;
    tft_plan *plan;
    tft_list buffers;
    tft_list variables; /* of array: the inputs that have gradients, and the weights */
    tft_list gradients; /* one for each of those */
    tft_list outputs;
    tft_list factors; /* one for each output */
} trial;

/* Every trial of one case gets the same inputs and weights. */
void trial_open(trial *t, const test_case *tested, tft_runtime *runtime, bool training, bool mixed);
/* Runs the plan, and reads the outputs and the gradients. */
void trial_run(trial *t);
void trial_close(trial *t);

#endif
