/* The pipeline operators of the features plugin. */
#ifndef FEATURES_OPERATORS_H
#define FEATURES_OPERATORS_H

#include <tftrun/plugin.h>

#include "layout.h"

TFT_CHECKED tft_error *register_feature_pipeline(tft_registry *registry);

/* NULL for a set that another plugin has made. */
const feature_settings *feature_settings_of(const tft_feature_set *set);
/* The `open` of a feature_set. */
tft_error *open_era_extractor(const tft_feature_set *set, const tft_table *table, const int32_t *reserved,
                              int reserved_count, tft_extractor **out_extractor);

extern const tft_op feature_set_op;
extern const tft_op extract_features_op;
extern const tft_op rolling_features_op;
extern const tft_op keep_rolling_op;
extern const tft_op example_sensors_op;

#endif
