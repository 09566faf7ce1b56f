/* A low-bit rule from outside the tree: ternary levels with the least squared error on Gaussian weights.
 *
 * For a deviation of 1, Lloyd's method puts the outer levels at 1.224 and the thresholds halfway to them. The mean
 * magnitude is 0.798, so the scale is 1.534 times the mean. Each 128 neighbours in a row get their own. */
#include <tftrun/contracts/quantiser.h>

TFT_DEFINE_FORMULAS(lloyd, 1.534F * mean, weight / scale);

static const tft_quantiser rule = {sizeof rule, .name = "my_lloyd", .bits = 2, .group = 128, TFT_FORMULAS_OF(lloyd)};

static tft_error *load(tft_registry *registry)
{
    return tft_registry_add_contract(registry, TFT_CONTRACT_QUANTISER, &rule);
}

TFT_PLUGIN("my_lloyd", load);
