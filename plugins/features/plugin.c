#include "extractor.h"

static tft_error *load(tft_registry *registry)
{
    return register_series_features(registry);
}

TFT_PLUGIN("features", load);
