/* What the operator rolling_features adds to a table. A model keeps it, so that a forecast gets the same inputs. */
#ifndef FEATURES_ROLLING_SETTINGS_H
#define FEATURES_ROLLING_SETTINGS_H

#include <tftrun/contracts/model.h>

#include "columns.h"

/* The name under which a model keeps them. */
#define ROLLING_FITTED_NAME "rolling"

enum { ROLLING_SERIES, ROLLING_TIME, ROLLING_COLUMNS, ROLLING_WIDTHS, ROLLING_STATISTICS, ROLLING_LISTS };

typedef struct rolling_settings {
    name_list lists[ROLLING_LISTS];
} rolling_settings;

rolling_settings rolling_settings_of_node(const tft_node *node);
/* What these two make lives in `arena`. */
TFT_CHECKED tft_error *rolling_settings_of_model(tft_arena *arena, const tft_model *model,
                                                 rolling_settings *out_settings);
TFT_CHECKED tft_error *rolling_settings_to_json(tft_arena *arena, const rolling_settings *settings,
                                                const char **out_json);

#endif
