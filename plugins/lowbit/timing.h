/* Times one kind of layer at one shape, for bench.c. */
#ifndef TIMING_H
#define TIMING_H

#include <tftrun/runtime.h>

typedef struct layer_shape {
    int64_t batch, inputs, outputs;
} layer_shape;

typedef struct layer {
    layer_shape shape;
    const char *rule;        /* NULL for dense weights */
    const char *activations; /* for dense weights, exact or mixed */
} layer;

typedef struct timing {
    double seconds;       /* the median, for one call */
    int64_t weight_bytes; /* that one call reads */
} timing;

/* Runs `copies` layers one after another in one plan, each on weights of its own. With `through_host`, each run also
 * writes x and reads y. */
tft_error *time_layer(tft_runtime *runtime, const layer *timed, int64_t copies, bool through_host, timing *out_timing);
/* Bytes a second of a large copy, counting those read and those written. */
tft_error *time_copy(tft_runtime *runtime, int64_t size_bytes, double *out_rate);

#endif
