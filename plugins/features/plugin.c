#include <tftrun/json.h>

#include "extractor.h"
#include "pipeline/operators.h"

static tft_error *load(tft_registry *registry)
{
    tft_json_watch_memory();
    TFT_TRY(register_feature_pipeline(registry));
    return register_series_features(registry);
}

TFT_PLUGIN("features", load);
