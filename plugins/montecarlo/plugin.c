#include <tftrun/json.h>

#include "montecarlo.h"

static tft_error *load(tft_registry *registry)
{
    tft_json_watch_memory();
    TFT_TRY(register_simulation(registry));
    TFT_TRY(register_sobol(registry));
    TFT_TRY(register_recipes(registry));
    TFT_TRY(register_contracts(registry));
    TFT_TRY(register_price(registry));
    TFT_TRY(register_surrogate_source(registry));
    TFT_TRY(register_surrogate_price(registry));
    TFT_TRY(register_cases(registry));
    return register_benchmark(registry);
}

TFT_PLUGIN("montecarlo", load);
