#include <tftrun/json.h>

#include "classes.h"

static tft_error *load(tft_registry *registry)
{
    tft_json_watch_memory();
    TFT_TRY(register_rows(registry));
    TFT_TRY(register_scores(registry));
    return register_loss(registry);
}

TFT_PLUGIN("classes", load);
