/* A module is one graph file, checked in outline. A scope is one use of it, with its parameters set. */
#ifndef CORE_MODULE_H
#define CORE_MODULE_H

#include "graph.h"

typedef struct module_param {
    tft_attr attr;
    place at;
    const tree *fallback;
    const tree *needs;
} module_param;

typedef struct module {
    const char *name; /* the file's name without its directory and extension */
    const char *real_path;
    const tree *root;
    const tree *nodes;
    const tree *param_map; /* this and the defaults hold those of included files too */
    const tree *defaults;
    const tree *outputs;
    tft_list params;
    tft_list inputs; /* their names, as trees; the required ones come first */
    int required_count;
    tft_list imports;
    bool importing;
} module;

typedef struct loader {
    tft_arena *arena;
    const tft_registry *registry;
    bool pure_only;
    tft_list modules;
    int file_count;
    int node_count;
} loader;

typedef struct scope {
    loader *loader;
    const module *module;
    tft_graph *graph;
    const char *prefix;        /* of its nodes' names */
    const tree **values;       /* for each parameter; NULL when absent */
    tft_list *inputs;          /* for each input, its edges */
    struct scope_entry *nodes; /* for each key under `nodes` */
} scope;

/* module.c */
tft_error *module_read(loader *from, const char *path, module **out_module);
tft_error *module_from_tree(loader *from, const tree *root, module **out_module);
int module_param_index(const module *owner, const char *name);
tft_error *module_unknown_param(const module *owner, const char *name);
tft_error *check_name(const tree *name);

/* params.c */
tft_error *scope_create(loader *from, const module *source, tft_graph *graph, const char *prefix, scope **out_scope);
/* `value` is NULL for absent, which leaves the default. */
tft_error *scope_set_param(scope *inner, int index, const tree *value);
tft_error *scope_assign(scope *inner, const tft_graph_options *options);
/* Fills in defaults, and fails at `use` when a required parameter is missing. */
tft_error *scope_finish_params(scope *inner, place use);
/* Replaces `$name` and `${name}`. *out_value is NULL when the value is absent. */
tft_error *scope_substitute(const scope *outer, const tree *value, const tree **out_value);
tft_error *setting_from_tree(tft_arena *arena, const tft_attr *attr, const tree *value, setting *out);

/* expand.c */
/* Makes the inputs, nodes and outputs of a scope those of its graph. */
tft_error *scope_expand_graph(scope *outer);
tft_error *scope_use_module(const scope *outer, const tree *use, tft_graph *graph, const char *prefix,
                            scope **out_inner);

/* attributes.c */
/* Sets the operator and the attributes of a node from its mapping. */
tft_error *node_read_attributes(const scope *outer, const tree *map, graph_node *node);
tft_error *scope_check_defaults(const scope *outer);

#endif
