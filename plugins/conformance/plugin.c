/* The conformance cases of the primitives and the blocks: what every backend must get right. */
#include "cases.h"

static tft_error *load(tft_registry *registry)
{
    TFT_TRY(register_known_cases(registry));
    TFT_TRY(register_primitive_cases(registry));
    return register_block_cases(registry);
}

TFT_PLUGIN("conformance", load);
