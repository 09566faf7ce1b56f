#include "tensor_ops.h"

static tft_error *load(tft_registry *registry)
{
    TFT_TRY(register_elementwise(registry));
    TFT_TRY(register_views(registry));
    TFT_TRY(register_movement(registry));
    TFT_TRY(register_reductions(registry));
    TFT_TRY(register_generators(registry));
    TFT_TRY(tft_registry_add_role(registry, TFT_ROLE_ADD, "add"));
    return tft_registry_add_role(registry, TFT_ROLE_COPY, "copy");
}

TFT_PLUGIN("tensor", load);
