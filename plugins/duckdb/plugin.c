#include "duck.h"

static const tft_option options[] = {
    {sizeof(tft_option),
     {"duckdb", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "The DuckDB library, for Parquet and SQL; found by default"},
     "TFTRUN_DUCKDB"},
    {sizeof(tft_option),
     {"duckdb-memory", TFT_ATTR_INT, .fallback = "1024", .limits = "32..",
      .doc = "The MiB that DuckDB may hold before it turns to temporary files"},
     "TFTRUN_DUCKDB_MEMORY"},
};

static tft_error *load(tft_registry *registry)
{
    for (int i = 0; i < TFT_COUNT(options); i++) TFT_TRY(tft_registry_add_option(registry, &options[i]));
    TFT_TRY(tft_registry_add_contract(registry, TFT_CONTRACT_TABLE_FORMAT, &parquet_format));
    TFT_TRY(tft_registry_add_contract(registry, TFT_CONTRACT_QUERY_ENGINE, &duck_engine));
    TFT_TRY(tft_registry_add_contract(registry, TFT_CONTRACT_BENCHMARK, &parquet_benchmark));
    return tft_registry_add_contract(registry, TFT_CONTRACT_EXAMINER, &library_examiner);
}

TFT_PLUGIN("duckdb", load);
