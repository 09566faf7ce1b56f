/* Made-up labelled rows, so that the shipped graphs run with no data. */
#include <tftrun/memory_table.h>
#include <tftrun/random.h>

#include "classifier.h"

static double normal(uint32_t row, uint32_t index, uint64_t seed)
{
    tft_random_words block = tft_philox((tft_random_words){{row, index}}, seed, TFT_DRAW_ROUNDS);
    return sqrt(-2 * log((double)tft_random_unit(block.word[0]))) * cos(2 * M_PI * tft_random_unit(block.word[1]));
}

static tft_error *run_example(tft_node *node, tft_run *run)
{
    if (tft_node_has(node, "unless")) return NULL;
    const classifier *model = tft_node_object(node, "model");
    int inputs = model ? model->transform.input_count : (int)tft_node_int(node, "inputs");
    uint64_t seed = (uint64_t)tft_node_int(node, "seed");
    tft_arena *arena = tft_run_arena(run);
    tft_memory_table *table = NULL;
    TFT_TRY(tft_memory_table_create(node, "the example table", inputs + 1, tft_node_int(node, "rows"), &table));
    for (uint32_t input = 0; input < (uint32_t)inputs; input++) {
        double *cells = tft_memory_table_add(node, table, tft_arena_format(arena, "x%u", input + 1), TFT_COLUMN_NUMBER);
        if (!cells) return tft_error_no_memory();
        for (uint32_t row = 0; row < table->row_count; row++) {
            double radius = (row % 2 ? 2 : 1) + 0.25 * normal(row, 0, seed);
            double angle = 100 * normal(row, 1, seed);
            cells[row] = radius * cos(angle + input) + 0.1 * normal(row, 2 + input, seed);
        }
    }
    const char **labels = tft_memory_table_add(node, table, "label", TFT_COLUMN_TEXT);
    if (!labels) return tft_error_no_memory();
    for (int64_t row = 0; row < table->row_count; row++) labels[row] = row % 2 ? "outer" : "inner";
    return tft_node_set_object(node, NULL, table, NULL);
}

const tft_op example_op = {
    sizeof(tft_op),
    0,
    "example_rings",
    "A made-up table of two noisy rings, with the columns x1, x2 and so on, and label",
    TFT_PORTS({"model", TFT_PORT_OPTIONAL, "Settles the number of inputs", KIND_CLASSIFIER}),
    TFT_PORTS({"table", .kind = TFT_KIND_TABLE}),
    TFT_ATTRS(
        {"rows", TFT_ATTR_INT, .fallback = "200", .limits = "1..1000000", .doc = "How many"},
        {"inputs", TFT_ATTR_INT, .fallback = "2", .limits = "1..100000", .doc = "The dimensions in which they lie"},
        {"seed", TFT_ATTR_INT, .fallback = "0", .doc = "Another gives other rows"},
        {"unless", TFT_ATTR_PATH, TFT_ATTR_OPTIONAL, .doc = "If this is given, there is no table"}),
    .run = run_example,
};
