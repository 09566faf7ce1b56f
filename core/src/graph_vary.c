/* A graph that an attribute holds, expanded again with other values for its parameters. */
#include <stdlib.h>
#include <tftrun/c_locale.h>

#include "module.h"

const char *tft_graph_param(const tft_graph *graph, const char *name)
{
    int index = graph->origin ? module_param_index(graph->origin->module, name) : -1;
    const tree *value = index >= 0 ? graph->origin->values[index] : NULL;
    return value && value->kind == TREE_SCALAR ? value->text : NULL;
}

static tft_error *expand_again(loader *from, const scope *origin, const tft_graph_options *options, tft_graph *graph)
{
    scope *varied = NULL;
    TFT_TRY(scope_create(from, origin->module, graph, "", &varied));
    TFT_TRY(scope_assign(varied, options));
    for (int i = 0; i < origin->module->params.count; i++) {
        if (!varied->values[i]) varied->values[i] = origin->values[i];
    }
    graph->origin = varied;
    return scope_expand_graph(varied);
}

tft_error *tft_graph_vary(const tft_registry *registry, const tft_graph *graph, const char *const *assignments,
                          int count, tft_graph **out_graph)
{
    TFT_USE_C_LOCALE();
    *out_graph = NULL;
    if (!graph->origin) return tft_bad_input("this graph has no parameters to vary");
    tft_graph *varied = calloc(1, sizeof *varied);
    if (!varied) return tft_error_no_memory();
    loader from = {.arena = &varied->arena, .registry = registry};
    tft_graph_options options = {sizeof options, count, assignments};
    tft_error *error = expand_again(&from, graph->origin, &options, varied);
    if (error) tft_graph_destroy(varied);
    *out_graph = error ? NULL : varied;
    return error;
}
