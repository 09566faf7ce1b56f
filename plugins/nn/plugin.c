#include "nn.h"

tft_error *add_rewrite(tft_registry *registry, const char *op, const char *name,
                       bool (*apply)(tft_node *, tft_builder *))
{
    tft_rewrite rewrite = {.struct_size = sizeof rewrite, .name = name, .op = op, .apply = apply};
    return tft_registry_add_rewrite(registry, &rewrite);
}

static tft_error *load(tft_registry *registry)
{
    TFT_TRY(register_layers(registry));
    TFT_TRY(register_grn(registry));
    TFT_TRY(register_embed(registry));
    TFT_TRY(register_selection(registry));
    TFT_TRY(register_lstm(registry));
    TFT_TRY(register_attention(registry));
    TFT_TRY(register_quantiles(registry));
    TFT_TRY(register_seasonal(registry));
    TFT_TRY(register_fused_linear(registry));
    TFT_TRY(register_coded_grn(registry));
    return register_fused_grn(registry);
}

TFT_PLUGIN("nn", load);
