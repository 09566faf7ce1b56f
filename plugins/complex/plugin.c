#include "complex_ops.h"

static tft_error *load(tft_registry *registry)
{
    TFT_TRY(register_layers(registry));
    TFT_TRY(register_batch_norm(registry));
    TFT_TRY(register_fft(registry));
    return register_cases(registry);
}

TFT_PLUGIN("complex", load);
