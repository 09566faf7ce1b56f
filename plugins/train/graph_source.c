/* A source that is itself a graph: its outputs, usually made from random values, are the batch. */
#include <tftrun/contracts/source.h>

#include "train.h"

typedef struct graph_source {
    tft_source public;
    const tft_graph *graph;
} graph_source;

static int emit(tft_source *public, tft_builder *builder, tft_device *device TFT_UNUSED, tft_split split TFT_UNUSED,
                tft_binding *out_values)
{
    const tft_graph *graph = ((const graph_source *)public)->graph;
    int count = 0;
    for (; tft_graph_output_name(graph, count); count++) out_values[count].name = tft_graph_output_name(graph, count);
    tft_graph_emit(graph, builder, NULL, 0, out_values, count);
    return count;
}

static tft_error *run_source(tft_node *node, tft_run *run TFT_UNUSED)
{
    graph_source *source = tft_node_alloc(node, 1, sizeof *source);
    if (!source) return tft_error_no_memory();
    *source = (graph_source){{sizeof source->public, .emit = emit}, tft_node_graph(node, "graph")};
    if (tft_graph_output_name(source->graph, TFT_SOURCE_MAX_VALUES)) {
        return tft_bad_input("node \"%s\": a source can have at most %d outputs", tft_node_name(node),
                             TFT_SOURCE_MAX_VALUES);
    }
    return tft_node_set_object(node, NULL, source, NULL);
}

static const tft_op op = {
    sizeof op,
    0,
    "generate",
    "A source of training samples that a graph makes anew at each step",
    NULL,
    TFT_PORTS({"source", .kind = TFT_KIND_SOURCE}),
    TFT_ATTRS(
        {"graph", TFT_ATTR_GRAPH, .doc = "A model graph with no inputs, whose outputs are the trained model's inputs"}),
    .run = run_source,
};

tft_error *register_graph_source(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}
