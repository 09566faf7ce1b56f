#include "extractor.h"

static tft_error *load(tft_registry *registry TFT_UNUSED)
{
    return NULL;
}

TFT_PLUGIN("features", load);
