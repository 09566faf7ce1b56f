/* Made-up daily sales, so that the shipped graphs run with no data. */
#include "forecast.h"

enum { STORES = 6, FUTURE_DAYS = 120, BLOCK_DAYS = 820 };

static tft_error *run_example(tft_node *node, tft_run *run TFT_UNUSED)
{
    static const char *const stores[STORES] = {"airport", "east", "harbour", "north", "south", "west"};
    static const double by_weekday[7] = {0.9, 0.85, 0.9, 1.0, 1.2, 1.4, 0.75};
    const int64_t past_days = tft_node_int(node, "days");
    const int64_t days = past_days + FUTURE_DAYS;
    tft_memory_table *table = NULL;
    TFT_TRY(tft_memory_table_create(node, "the example table", 4, STORES * days, &table));
    table->time_kind = TFT_TIME_DATE;
    const char **store = tft_memory_table_add(node, table, "store", TFT_COLUMN_TEXT);
    int64_t *date = tft_memory_table_add(node, table, "date", TFT_COLUMN_TIME);
    double *units = tft_memory_table_add(node, table, "units", TFT_COLUMN_NUMBER);
    double *promotion = tft_memory_table_add(node, table, "promotion", TFT_COLUMN_NUMBER);
    if (!store || !date || !units || !promotion) return tft_error_no_memory();
    for (int64_t row = 0; row < STORES * days; row++) {
        int64_t day = row % days;
        int64_t which = row / days;
        tft_random_words block = tft_philox(
            (tft_random_words){{(uint32_t)(which * BLOCK_DAYS + day % BLOCK_DAYS), (uint32_t)(day / BLOCK_DAYS)}}, 0,
            TFT_DRAW_ROUNDS);
        double noise =
            sqrt(-2 * log((double)tft_random_unit(block.word[0]))) * cos(2 * M_PI * tft_random_unit(block.word[1]));
        store[row] = stores[which];
        date[row] = tft_time_of_date(2024, 1, 1 + day); /* a Monday */
        promotion[row] = tft_random_unit(block.word[2]) < 0.15F;
        double level = 80.0 * (double)(which + 1);
        units[row] = day < past_days ? round(level * (by_weekday[day % 7] + 0.6 * promotion[row] + 0.08 * noise)) : NAN;
    }
    return tft_node_set_object(node, NULL, table, NULL);
}

const tft_op example_op = {
    sizeof(tft_op),
    0,
    "example_sales",
    "A made-up table of daily sales, with the columns store, date, units and promotion\nThe last 120 days have no "
    "units.",
    NULL,
    TFT_PORTS({"table", .kind = TFT_KIND_TABLE}),
    TFT_ATTRS({"days", TFT_ATTR_INT, .fallback = "700", .limits = "1..100000",
               .doc = "The days with units; more of them change no earlier day"}),
    .run = run_example,
};
