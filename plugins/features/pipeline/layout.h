/* Which features are computed from which of a table's columns, and what they are called. */
#ifndef FEATURES_LAYOUT_H
#define FEATURES_LAYOUT_H

#include <tftrun/run.h>

#include "../catalogue.h"
#include "columns.h"
#include "greenhouse.h"

/* The attributes of a feature_set node, checked. */
typedef struct feature_settings {
    const tft_node *node;
    tft_run *run;
    feature_choice choice;
    bool has_greenhouse;
    bool has_plain_names;
    const clock_length *rolling_widths;
    int rolling_count;
    greenhouse_thresholds thresholds;
} feature_settings;

/* A row of features has those of each described sensor, first tsfresh's and then the rolling ones. The measures
 * follow. */
typedef struct feature_layout {
    const feature_settings *settings;
    int32_t *sensors; /* columns of the table: the described ones, then those that only measures read */
    int sensor_count, described_count;
    int features_per_sensor;
    measure *measures;
    int measure_count;
    const char **names;
    int feature_count;
} feature_layout;

/* `reserved` are the columns that are no sensors. The layout lives in `arena`, and borrows `settings`. */
TFT_CHECKED tft_error *layout_for_table(tft_arena *arena, const feature_settings *settings, const tft_table *table,
                                        const int32_t *reserved, int reserved_count, feature_layout *out_layout);
/* For sensors that have no times and no names: "value", or "value_0" and so on. */
TFT_CHECKED tft_error *layout_for_channels(tft_arena *arena, const feature_settings *settings, int count,
                                           feature_layout *out_layout);

#endif
