#include "extractor.h"
#include "pipeline/operators.h"

static tft_error *load(tft_registry *registry)
{
    TFT_TRY(register_feature_pipeline(registry));
    return register_series_features(registry);
}

TFT_PLUGIN("features", load);
