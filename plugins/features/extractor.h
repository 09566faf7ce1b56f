/* Computes the chosen columns for batches of series, on the run's device. One thread at a time. */
#ifndef FEATURES_EXTRACTOR_H
#define FEATURES_EXTRACTOR_H

#include <tftrun/run.h>

#include "catalogue.h"

enum { LONGEST_SERIES = 1 << 22 };

/* Series may overlap in memory. */
typedef struct feature_series {
    const double *values; /* in order of time; NaN is missing, and is dropped */
    int64_t count;        /* may be 0; past LONGEST_SERIES it is bad input */
    double *out_features; /* one for each column of the choice */
} feature_series;

typedef struct feature_extractor feature_extractor;

/* `choice` is copied. In a dry run this describes the plan under `node`, and the extractor must not be used. */
TFT_CHECKED tft_error *feature_extractor_create(tft_run *run, const tft_node *node, const feature_choice *choice,
                                                feature_extractor **out_extractor);
void feature_extractor_destroy(feature_extractor *extractor);

/* Returns when every series has its features, which depend on that series alone. It uses the CPU's pool of threads,
 * so no task of that pool may call it. A card needs some 10,000 series in a call to reach its speed. */
TFT_CHECKED tft_error *feature_extractor_run(feature_extractor *extractor, const feature_series *series, int64_t count);

TFT_CHECKED tft_error *register_series_features(tft_registry *registry);

#endif
