/* The backend for cards with tensor cores: compute 7.5 and later. */
#include "device.h"

static tft_error *probe(tft_runtime *runtime, int *out_score)
{
    return cuda_probe(runtime, 75, out_score);
}

static tft_error *load(tft_registry *registry)
{
    return cuda_register(registry, (tft_backend){.name = "cuda_sm75plus", .probe = probe});
}

TFT_PLUGIN("cuda_sm75plus", load);
