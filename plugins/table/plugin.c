#include <tftrun/json.h>

#include "csv.h"

static tft_error *load(tft_registry *registry)
{
    tft_json_watch_memory();
    TFT_TRY(tft_registry_add_op(registry, &read_table_op));
    TFT_TRY(tft_registry_add_op(registry, &sql_op));
    TFT_TRY(tft_registry_add_contract(registry, TFT_CONTRACT_TABLE_SERVICES, &table_services));
    TFT_TRY(tft_registry_add_contract(registry, TFT_CONTRACT_TABLE_FORMAT, &given_format));
    TFT_TRY(tft_registry_add_op(registry, &write_table_op));
    return tft_registry_add_op(registry, &write_metrics_op);
}

TFT_PLUGIN("table", load);
