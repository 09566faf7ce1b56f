/* What the CUDA recipes share. */
#ifndef RECIPES_H
#define RECIPES_H

#include <tftrun/dialects/cuda.h>

#include "lowbit.h"

/* It expects `call` and `recipe` in scope. */
#define DEFINE(name, value) tft_cuda_int(call, recipe, (name), (value))

/* Starts a launch with the node's ports, and the constants of its packing and its rounding if it has those. */
void begin_launch(const tft_call *call, tft_cuda_recipe *recipe, const char *name, const char *source);

#endif
