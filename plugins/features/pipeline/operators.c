#include "operators.h"

tft_error *register_feature_pipeline(tft_registry *registry)
{
    const tft_op *ops[] = {&feature_set_op, &extract_features_op, &rolling_features_op, &keep_rolling_op,
                           &example_sensors_op};
    for (int i = 0; i < TFT_COUNT(ops); i++) TFT_TRY(tft_registry_add_op(registry, ops[i]));
    return NULL;
}
