/* A loaded graph: a flat list of nodes in which each comes after those that it reads. */
#ifndef CORE_GRAPH_H
#define CORE_GRAPH_H

#include <tftrun/graph.h>

#include "setting.h"
#include "yaml_tree.h"

typedef struct graph_node graph_node;

typedef struct graph_edge {
    const graph_node *node;
    int port;
} graph_edge;

struct graph_node {
    const char *name;
    place at;
    int index;
    const tft_op *op; /* NULL for an input of the graph */
    bool required;    /* of an input */
    setting *settings;
    tft_list *inputs;            /* for each port, its edges */
    const graph_node *otherwise; /* stands in when this node is absent */
    const char *weight_owner;    /* the node whose name the weights carry */
    graph_node **filters;        /* for each port, NULL or a node that its weight passes through */
};

typedef struct graph_output {
    const char *name;
    const graph_edge *edge; /* NULL when it is always absent */
} graph_output;

/* The outermost graph's arena also holds the graphs in its attributes. */
struct tft_graph {
    tft_arena arena;
    tft_list nodes;
    tft_list outputs;
    const struct scope *origin; /* of a graph in an attribute: its module and its parameters, but no loader */
};

/* Puts the place and the name of a node in front of an error. NULL stays NULL. */
static inline tft_error *error_in_node(place at, const char *name, tft_error *error)
{
    return error_at(at, tft_error_context(error, "node \"%s\"", name));
}

#endif
