/* Nodes, values and the builder, as the core sees them. */
#ifndef CORE_NODE_H
#define CORE_NODE_H

#include <tftrun/run.h>

#include "graph.h"
#include "runtime.h"

typedef enum value_kind {
    VALUE_COMPUTED, /* by `producer`, in memory that the plan assigns */
    VALUE_VIEW,     /* of `base`, which is never a view itself */
    VALUE_EXTERNAL, /* an input or a weight, in the caller's memory */
    VALUE_CONSTANT, /* `content`, uploaded once to memory that the plan keeps */
} value_kind;

struct tft_value {
    tft_tensor tensor; /* of a view, the offset counts from its base until memory is planned */
    value_kind kind;
    int serial; /* its place among the builder's values */
    tft_builder *builder;
    tft_device *device;
    tft_value *base;
    tft_node *producer;
    const tft_node *origin;
    const void *content;
    tft_value *stored_in; /* the input whose memory this computed value takes */
    tft_list tags;
    void *object; /* in a pipeline */

    const char *weight_name;
    tft_weight_start start;
    tft_value *next; /* of a statistic */
    bool tracked;
    tft_value *gradient;
    bool gradient_is_finished;
    int first_reader; /* of a weight, during differentiation: the place of that node */

    bool kept;
    bool needed;
    bool unchanging; /* from run to run, until the weights change */
    struct memory_block *block;
};

typedef enum node_kind { NODE_KERNEL, NODE_VIEW, NODE_TRANSFER } node_kind;

struct tft_node {
    const tft_op *op;         /* NULL for a transfer between devices */
    const graph_node *source; /* NULL for a node that a rule emitted */
    const char *name;
    place at;
    tft_arena *arena;
    tft_builder *builder;
    tft_run *run;
    const setting *settings;
    tft_list *inputs;  /* for each port, its values */
    tft_list *outputs; /* the same */
    tft_list *defined; /* what a decomposition or a rewrite has made of the outputs */

    node_kind kind;
    tft_device *device;
    tft_call call;
    tft_value *workspace;
    bool backward;
    bool needed;
    bool prepared;
};

typedef struct applied_rewrite {
    const char *name;
    const char *node;
} applied_rewrite;

struct tft_builder {
    tft_arena arena;
    tft_device *device;
    tft_builder_options options;
    bool baseline;
    tft_error *error;

    tft_list nodes; /* those that are not lowered any further, in order */
    tft_list values;
    tft_list weights;
    tft_list rewrites;
    tft_value *clock;

    const char *name; /* of the graph node that is being emitted, and its place */
    place at;
    int trying; /* rewrites in progress, within which nothing falls back to the host */
    int depth;
    bool backward;
};

/* The value that owns a value's memory. */
static inline tft_value *value_root(const tft_value *value)
{
    return value->kind == VALUE_VIEW ? value->base : (tft_value *)value;
}

/* A node's values in turn: `for (walk at = {0}; (value = next_input(node, &at));)`. `at.port` is its port. */
typedef struct walk {
    int port;
    int item;
} walk;
tft_value *next_input(const tft_node *node, walk *at);
tft_value *next_output(const tft_node *node, walk *at);
/* Leaves out the inputs that no kernel reads. */
tft_value *next_read(const tft_node *node, walk *at);

/* node.c. NULL when out of memory. */
tft_node *node_create(tft_arena *arena, const tft_op *op);

/* builder.c. These fail the builder and return NULL or false when out of memory. */
tft_node *builder_new_node(tft_builder *builder, const tft_op *op);
tft_value *builder_new_value(tft_builder *builder, value_kind kind, const tft_tensor *tensor);
bool builder_push(tft_builder *builder, tft_list *list, const void *item);
/* Emits the operator that fills a role. `type` is for a copy. */
tft_value *builder_role(tft_builder *builder, tft_role role, tft_value *x, tft_value *y, tft_dtype type);

/* lower.c. Infers a node whose inputs and settings are set, and lowers it. */
void builder_lower(tft_builder *builder, tft_node *node);

/* graph_emit.c */
/* Whether the node can run: it has its required attributes, and a value at each required port. */
bool node_is_present(const tft_node *node);
/* The port of `source`'s stand-in that takes the place of one of its own, or -1. */
int otherwise_port(const graph_node *source, int port);
tft_value *emit_weight_filter(tft_builder *builder, const graph_node *filter, tft_value *weight);

#endif
