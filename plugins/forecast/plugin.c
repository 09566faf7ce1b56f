#include <tftrun/json.h>

#include "results.h"

static tft_error *load(tft_registry *registry)
{
    tft_json_watch_memory();
    static const tft_op *const ops[] = {&time_series_op, &windows_op, &forecast_op, &backtest_op,
                                        &calibrate_op,   &explain_op, &charts_op,   &example_op};
    for (int i = 0; i < TFT_COUNT(ops); i++) TFT_TRY(tft_registry_add_op(registry, ops[i]));
    TFT_TRY(register_gather(registry));
    TFT_TRY(register_statistics(registry));
    return register_cut(registry);
}

TFT_PLUGIN("forecast", load);
