/* What a surrogate's network was trained to give, which its model file keeps. */
#ifndef SURROGATE_H
#define SURROGATE_H

#include <tftrun/contracts/model.h>

#include "montecarlo.h"

#define SURROGATE_FITTED_NAME "spectral"

typedef struct surrogate {
    contract_bounds bounds;
    bool is_characteristic;
    int64_t bins;
    double scale;   /* the price that an output of 1 stands for */
    double spacing; /* of the characteristic function's frequencies */
} surrogate;

/* A value at its lowest bound becomes -1, and one at its highest 1. */
static inline double network_input(const contract_bounds *bounds, int column, double value)
{
    double width = bounds->high[column] - bounds->low[column];
    return width > 0 ? 2 * (value - bounds->low[column]) / width - 1 : 0;
}

/* Part i of a spectrum, of which the real ones come first, is the network's output times its unit, plus its origin.
 *
 * So the network learns (phi(u) - 1) / u, whose imaginary part tends to the price. The low frequencies, which carry the
 * price, then weigh most in the loss. */
static inline double output_unit(const surrogate *described, int64_t part)
{
    double frequency = (double)(part % described->bins + 1) * described->spacing;
    return described->scale * (described->is_characteristic ? frequency : (double)described->bins);
}

static inline double output_origin(const surrogate *described, int64_t part)
{
    return described->is_characteristic && part < described->bins ? 1 : 0;
}

/* Chooses the scale and the spacing, from the bounds. */
tft_error *surrogate_create(const tft_node *node, surrogate *out);
/* NULL when out of memory. */
json_t *surrogate_json(const surrogate *described);
tft_error *surrogate_read(const tft_model *model, surrogate *out);
/* The put is the sum of a spectrum's 2 x bins parts, each times its weight. */
void fill_put_weights(const surrogate *described, double *out_weights);

#endif
