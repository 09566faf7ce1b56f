#include <tftrun/json.h>

#include "train.h"

static tft_error *load(tft_registry *registry)
{
    tft_json_watch_memory();
    TFT_TRY(register_train(registry));
    TFT_TRY(register_adamw(registry));
    TFT_TRY(register_model_files(registry));
    TFT_TRY(register_tensor_files(registry));
    TFT_TRY(register_journal(registry));
    return register_graph_source(registry);
}

TFT_PLUGIN("train", load);
