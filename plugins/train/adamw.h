/* The optimiser's two operators. `gradients` holds GRADIENT_HEADER floats, then the weights' gradients. */
#ifndef ADAMW_H
#define ADAMW_H

#include "adamw_math.h"
#include "train.h"

/* The loss and its count travel with the gradients, so that ranks need one sum a step. */
enum { HEADER_LOSS, HEADER_COUNT, GRADIENT_HEADER = 16 };

tft_error *register_adamw_cpu(tft_registry *registry);
tft_error *register_adamw_cuda(tft_registry *registry);

#endif
