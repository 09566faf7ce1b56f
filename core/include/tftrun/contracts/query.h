/* The engine behind the operator `sql`, and behind the attribute `query` of `read_table`. */
#ifndef TFTRUN_CONTRACTS_QUERY_H
#define TFTRUN_CONTRACTS_QUERY_H

#include <tftrun/contracts/table_format.h>

/* The name in the registry of each tft_query_engine. The first is used. */
#define TFT_CONTRACT_QUERY_ENGINE "query_engine/1"

typedef struct tft_query_input {
    uint32_t struct_size;
    const char *name; /* in the query */
    const tft_table *table;
    int32_t column_count; /* to take from it, which may reach into its hidden columns */
    /* Where the table is no more than these files of one format, an engine may read them by itself. Else NULL. */
    const tft_table_format *format;
    const char *const *paths; /* then NULL */
} tft_query_input;

typedef struct tft_query {
    uint32_t struct_size;
    const char *text;
    const char *zone; /* by whose clocks instants are cut into days and hours; NULL for UTC */
    int32_t input_count;
    const tft_query_input *const *inputs;
} tft_query;

typedef struct tft_query_engine {
    uint32_t struct_size;
    /* Runs the query once. Its result is a table as tft_table_format.open gives one, with the same rows in every scan.
     */
    tft_error *(*run)(tft_run *run, const tft_query *query, const tft_table **out_table);
    bool (*also_gives)(const tft_table *table, int index, tft_column_type type);
    /* As tft_table_format.check. */
    tft_error *(*check)(tft_run *run);
} tft_query_engine;

#endif
