/* The graph language. A pipeline is only loaded, since running one would write wherever the input says. */
#include "fuzz.h"

/* What a model file keeps of a graph must load again. */
static void write_and_reload(const tft_graph *model)
{
    tft_text text = {0};
    tft_graph *again = NULL;
    tft_error *error = tft_graph_write(model, &text);
    if (!error) error = tft_graph_load_model(registry, "written", text.data, &again);
    require(!error, error ? tft_error_message(error) : "");
    tft_graph_destroy(again);
    tft_text_clear(&text);
}

tft_error *fuzz_one(const char *input, size_t size_bytes TFT_UNUSED)
{
    tft_graph *graph = NULL;
    tft_error_destroy(tft_graph_load_model(registry, "model.yaml", input, &graph));
    if (graph) write_and_reload(graph);
    tft_graph_destroy(graph);
    tft_error *error = tft_graph_load_text(registry, "input.yaml", input, NULL, &graph);
    tft_graph_destroy(graph);
    return error;
}
