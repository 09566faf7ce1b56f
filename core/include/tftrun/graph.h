/* A graph is a YAML file loaded, checked and expanded: parameters filled in, modules inlined. It never
 * changes, so any thread may read it. Its registry must outlive it. docs/graphs.md gives the language. */
#ifndef TFTRUN_GRAPH_H
#define TFTRUN_GRAPH_H

#include <tftrun/plugin.h>

typedef struct tft_graph_options {
    uint32_t struct_size;
    int32_t assignment_count;
    const char *const *assignments; /* "name=value", as on the command line */
    const char *params_path;        /* a YAML or JSON file of values, over which the assignments win */
} tft_graph_options;

/* A `path` that is no file is looked up among the installed graphs. `options` may be NULL. */
TFT_API TFT_CHECKED tft_error *tft_graph_load(const tft_registry *registry, const char *path,
                                              const tft_graph_options *options, tft_graph **out_graph);

/* Loads a model graph from text that may come from a stranger: it can import nothing, and can hold pure
 * operators only. `name` stands for the file in messages. */
TFT_API TFT_CHECKED tft_error *tft_graph_load_model(const tft_registry *registry, const char *name, const char *text,
                                                    tft_graph **out_graph);
TFT_API void tft_graph_destroy(tft_graph *graph);

/* For a graph that is a node's attribute. The value of one of its parameters, or NULL for a list or for none. */
TFT_API const char *tft_graph_param(const tft_graph *graph, const char *name);
/* The same graph with some "name=value" changed. `graph` must outlive it. */
TFT_API TFT_CHECKED tft_error *tft_graph_vary(const tft_registry *registry, const tft_graph *graph,
                                              const char *const *assignments, int count, tft_graph **out_graph);

/* Appends a model graph as JSON with every default written out, for tft_graph_load_model. */
TFT_API TFT_CHECKED tft_error *tft_graph_write(const tft_graph *graph, tft_text *text);

/* Appends the description and the parameters of the graph at `path`. */
TFT_API TFT_CHECKED tft_error *tft_graph_help(const tft_registry *registry, const char *path, tft_text *text);

/* NULL past the last. */
TFT_API const char *tft_graph_input_name(const tft_graph *graph, int index);
TFT_API const char *tft_graph_output_name(const tft_graph *graph, int index);

/* Values by name. This struct never grows. */
typedef struct tft_binding {
    const char *name;
    tft_value *value;
} tft_binding;

/* Emits the nodes of a model graph that the named `outputs` need, and fills in their values. An output that
 * is absent, or that the graph does not have, stays NULL. Inputs that the graph does not declare are
 * ignored. The graph must outlive the builder. */
TFT_API void tft_graph_emit(const tft_graph *graph, tft_builder *builder, const tft_binding *inputs, int input_count,
                            tft_binding *outputs, int output_count);

#endif
