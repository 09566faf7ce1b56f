/* The backend for cards from before tensor cores were of use: compute 3.5 to 7.2. It computes in FP32. */
#include "device.h"

const cuda_family this_family = {
    .name = "cuda_sm52",
    .lowest_compute = OLDEST_COMPUTE,
    .highest_compute = 72,
    .highest_generation = 70,
    .generation_on_later_cards = 52,
    .shared_limit_bytes = 48 << 10,
};

TFT_PLUGIN("cuda_sm52", cuda_register);
