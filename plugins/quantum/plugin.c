/* Fidelity kernels of quantum feature maps: k(x, y) = |<psi(x)|psi(y)>|^2 (Havlicek and others, Nature 2019). */
#include <tftrun/json.h>

#include "quantum.h"

static tft_error *load(tft_registry *registry)
{
    tft_json_watch_memory();
    TFT_TRY(register_tensor_operators(registry));
    TFT_TRY(register_map(registry));
    TFT_TRY(register_gram(registry));
    TFT_TRY(register_example(registry));
    TFT_TRY(register_cpu_states(registry));
    TFT_TRY(register_cpu_overlaps(registry));
    TFT_TRY(register_cuda_states(registry));
    TFT_TRY(register_cuda_overlaps(registry));
    TFT_TRY(register_cuda_bloch(registry));
    return register_cases(registry);
}

TFT_PLUGIN("quantum", load);
