/* The backend for cards with tensor cores: compute 7.5 and later. */
#include "device.h"

const cuda_family this_family = {
    .name = "cuda_sm75plus",
    .lowest_compute = 75,
    .highest_compute = INT32_MAX,
    .highest_generation = INT32_MAX,
    .shared_limit_bytes = INT32_MAX,
};

TFT_PLUGIN("cuda_sm75plus", cuda_register);
