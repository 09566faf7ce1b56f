/* A collective joins the ranks that train one model together. Without one there is a single rank. */
#ifndef TFTRUN_CONTRACTS_COLLECTIVE_H
#define TFTRUN_CONTRACTS_COLLECTIVE_H

#include <tftrun/builder.h>

/* The kind of a port that passes a tft_collective. */
#define TFT_KIND_COLLECTIVE "collective"

typedef struct tft_collective {
    uint32_t struct_size;
    int32_t rank;
    int32_t rank_count;
    /* Emits the sum of the f32 tensor `x` over all ranks. Every rank gets the same bits, and must run its
     * sums in the same order. */
    tft_value *(*sum)(const struct tft_collective *collective, tft_builder *builder, tft_value *x);

    /* Since 1.2, and optional as a pair: a sum in two parts, between which other work goes on. `start_sum` reads the
     * row-major `x` and gives a ticket. `after` is the ticket of the plan's sum before this one, or NULL.
     * `finish_sum` gives the sum, which may be stored where `x` is. */
    tft_value *(*start_sum)(const struct tft_collective *collective, tft_builder *builder, tft_value *x,
                            tft_value *after);
    tft_value *(*finish_sum)(const struct tft_collective *collective, tft_builder *builder, tft_value *ticket);
} tft_collective;

#endif
