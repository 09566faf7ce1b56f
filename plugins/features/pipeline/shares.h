/* Each rank's part of a batch. The first rank also writes, and ranks may differ in speed, so the parts follow the
 * times of earlier batches. */
#ifndef SHARES_H
#define SHARES_H

#include <tftrun/ranks.h>

/* What a rank did since the last exchange. */
typedef struct effort {
    double part; /* of the batch, which it computed */
    double computing_seconds;
    double other_seconds;
} effort;

/* One for each rank, even, and with a sum of 1. NULL when out of memory. */
double *shares_create(const tft_runtime *runtime, tft_arena *arena);
/* Moves them towards those with which all ranks would have ended together. All ranks call it, and get the same. */
TFT_CHECKED tft_error *shares_balance(const tft_runtime *runtime, effort own, double *shares);

#endif
