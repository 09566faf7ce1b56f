#include <tftrun/json.h>

#include "array.h"

static tft_error *load(tft_registry *registry)
{
    tft_json_watch_memory();
    TFT_TRY(register_array_files(registry));
    TFT_TRY(register_array_tables(registry));
    TFT_TRY(register_append(registry));
    TFT_TRY(register_npy_format(registry));
    return register_apply(registry);
}

TFT_PLUGIN("array", load);
