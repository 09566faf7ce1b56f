/* Operators, and the nodes that apply them.
 *
 * An operator is a description: ports, attributes and rules. Validation, help text and the reference all
 * come from it. A tensor operator has `infer` and is run by a kernel or through its decomposition. A
 * pipeline operator has `run`, and passes objects such as tables and models. */
#ifndef TFTRUN_OP_H
#define TFTRUN_OP_H

#include <tftrun/tensor.h>

typedef struct tft_builder tft_builder;
typedef struct tft_graph tft_graph;
typedef struct tft_node tft_node;
typedef struct tft_run tft_run;
typedef struct tft_value tft_value;

enum {
    /* An input that may be absent, or an output that a kernel skips when nothing reads it. */
    TFT_PORT_OPTIONAL = 1 << 0,
    TFT_PORT_LIST = 1 << 1,
    /* Left unwired, this input becomes a weight named `node.port`: see tft_node_need_weight. */
    TFT_PORT_WEIGHT = 1 << 2,
    /* The rules look at this input, but no kernel reads it, so it keeps nothing alive. */
    TFT_PORT_UNREAD = 1 << 3,
    /* No gradient passes through this input. */
    TFT_PORT_NO_GRADIENT = 1 << 4,
};

/* Ports and attributes travel in arrays that end with a zeroed entry, so these two structs never grow. */
typedef struct tft_port {
    const char *name;
    uint32_t flags;
    const char *doc;
    const char *kind; /* the contract of the object that passes here; NULL for a tensor */
    const void *reserved;
} tft_port;

typedef enum tft_attr_type {
    TFT_ATTR_INT = 1,
    TFT_ATTR_FLOAT,
    TFT_ATTR_BOOL,
    TFT_ATTR_STRING,
    TFT_ATTR_PATH,
    TFT_ATTR_INTS,
    TFT_ATTR_FLOATS,
    TFT_ATTR_STRINGS,
    TFT_ATTR_GRAPH,
} tft_attr_type;

enum {
    /* With no default, the attribute may still be left out. */
    TFT_ATTR_OPTIONAL = 1 << 0,
    /* A path that the node writes through tft_run_stage. It is checked before any node runs, and when the
     * node is absent an earlier run's file there is removed with the other results. */
    TFT_ATTR_RESULT = 1 << 1,
    /* Since 1.2. A path that rank 0 writes in another way, such as a log. Ranks do not compare its content. */
    TFT_ATTR_WRITTEN = 1 << 2,
    /* Since 1.2. With TFT_ATTR_RESULT: this file is the first to go and the last to come when the results are
     * replaced. Where it exists, the others are all there and are of the same run. */
    TFT_ATTR_SEAL = 1 << 3,
};

typedef struct tft_attr {
    const char *name;
    tft_attr_type type;
    uint32_t flags;
    const char *fallback; /* the default, as a user would type it */
    const char *limits;   /* "1..", "0..0.5" or "auto|fp32|mixed"; NULL for none */
    const char *doc;
    const void *reserved;
} tft_attr;

#define TFT_PORTS(...) ((const tft_port[]){__VA_ARGS__, {0}})
#define TFT_ATTRS(...) ((const tft_attr[]){__VA_ARGS__, {0}})

enum {
    /* Touches nothing but its tensors. A model file may hold only such operators. */
    TFT_OP_PURE = 1 << 0,
    /* Emitted by rules only. No graph can name it, so it may change between releases. */
    TFT_OP_INTERNAL = 1 << 1,
    /* A pipeline operator that runs for its effect, although nothing reads its outputs. */
    TFT_OP_EFFECT = 1 << 2,
    /* Since 1.2. An effect that happens on rank 0 alone. Without this or a TFT_ATTR_RESULT, several ranks refuse it. */
    TFT_OP_KNOWS_RANKS = 1 << 3,
};

typedef struct tft_op {
    uint32_t struct_size;
    uint32_t flags;
    const char *name;
    const char *doc; /* a one-line summary, then any details */
    const tft_port *inputs;
    const tft_port *outputs;
    const tft_attr *attrs;
    const void *data; /* for the rules, when several operators share them */

    /* Checks inputs and attributes, and declares weights and outputs. */
    tft_error *(*infer)(tft_node *node);
    /* Emits the inputs' gradients: see tft_gradient_of. NULL: the decomposition is differentiated. */
    void (*gradient)(tft_node *node, tft_builder *builder);
    /* Emits simpler nodes and passes their results to tft_node_define. This defines a block. */
    void (*decompose)(tft_node *node, tft_builder *builder);
    tft_error *(*run)(tft_node *node, tft_run *run);
    /* For profiles: the multiplications and additions of a node's products, padding left out. NULL for none. */
    double (*flops)(const tft_node *node);
    /* For a pipeline operator: called before any node runs, so that a missing library does not end a run only after its
     * long work. The node has no inputs yet, and may lack any attribute and so turn out absent. May be NULL. */
    tft_error *(*check)(const tft_node *node, tft_run *run);
} tft_op;

/* Another way to compute one operator, tried before its kernel and its decomposition. */
typedef struct tft_rewrite {
    uint32_t struct_size;
    int32_t priority; /* the highest is tried first */
    const char *name;
    const char *op;
    /* Like `decompose`. What it emitted is discarded when it returns false, or when the device cannot
     * run one of those nodes. */
    bool (*apply)(tft_node *node, tft_builder *builder);
} tft_rewrite;

/* All that a node returns lives as long as its builder or its run. A NULL port name means the first port.
 * A name that the operator does not declare reads as absent. */

TFT_API const tft_op *tft_node_op(const tft_node *node);
/* The path of the graph node that this one is, or is a part of. */
TFT_API const char *tft_node_name(const tft_node *node);
/* Zeroed memory that lives as long as the node, or NULL. */
TFT_API void *tft_node_alloc(const tft_node *node, int64_t count, size_t item_bytes);

TFT_API bool tft_node_has(const tft_node *node, const char *attr);
TFT_API int64_t tft_node_int(const tft_node *node, const char *attr); /* also reads a bool */
TFT_API double tft_node_float(const tft_node *node, const char *attr);
TFT_API const char *tft_node_string(const tft_node *node, const char *attr); /* also reads a path; NULL if unset */
TFT_API const int64_t *tft_node_ints(const tft_node *node, const char *attr, int *out_count);
TFT_API const double *tft_node_floats(const tft_node *node, const char *attr, int *out_count);
TFT_API const char *const *tft_node_strings(const tft_node *node, const char *attr, int *out_count);
TFT_API const tft_graph *tft_node_graph(const tft_node *node, const char *attr);

TFT_API tft_value *tft_node_input(const tft_node *node, const char *port);
TFT_API tft_value *tft_node_output(const tft_node *node, const char *port);
TFT_API tft_value *const *tft_node_inputs(const tft_node *node, const char *port, int *out_count);
TFT_API tft_value *const *tft_node_outputs(const tft_node *node, const char *port, int *out_count);

/* NULL for an absent value and, once planned, for an optional output that nothing reads. */
TFT_API const tft_tensor *tft_input_tensor(const tft_node *node, const char *port);
TFT_API const tft_tensor *tft_output_tensor(const tft_node *node, const char *port);

/* The type of activations and of the operands of products: f32, or 16 bits under mixed precision. */
TFT_API tft_dtype tft_node_compute_type(const tft_node *node);
TFT_API tft_builder *tft_node_builder(const tft_node *node);

/* For `infer`. Declares an output of this type, shape and axis names; on a list port, one more. */
TFT_API TFT_CHECKED tft_error *tft_node_set_output(tft_node *node, const char *port, tft_tensor tensor);

/* For `infer`. Declares an output that shares the first input's memory, with the strides and offset of
 * `tensor`. A node with such outputs needs no kernel. */
TFT_API TFT_CHECKED tft_error *tft_node_set_view(tft_node *node, const char *port, tft_tensor tensor);

/* A weight starts uniform in [centre - spread, centre + spread]. */
typedef struct tft_weight_start {
    double centre;
    double spread;
} tft_weight_start;

/* For `infer`. Checks the shape of what is wired to a weight port, or creates the weight. */
TFT_API TFT_CHECKED tft_error *tft_node_need_weight(tft_node *node, const char *port, tft_tensor tensor,
                                                    tft_weight_start start);

/* Since 1.2. For `infer`. Puts `value` in the place of a port's input, such as a weight that was rounded. */
TFT_API void tft_node_replace_input(tft_node *node, const char *port, tft_value *value);

/* For decompositions and rewrites. Says which value an output is; on a list port, the next one. */
TFT_API void tft_node_define(tft_node *node, const char *port, tft_value *value);

/* Never NULL: an absent value reads as a scalar, so that a rule can go on after its builder has failed. */
TFT_API const tft_tensor *tft_value_tensor(const tft_value *value);
/* The outermost node that yielded the value, or NULL. For rewrites that look at what feeds a node. */
TFT_API const tft_node *tft_value_origin(const tft_value *value);
/* Since 1.2. The nodes so far that read the value and were not lowered any further. NULL past the last. */
TFT_API const tft_node *tft_value_reader(const tft_value *value, int index);

/* Tags carry what a shape cannot, such as the number of levels of each variable. `ints` is copied. */
TFT_API void tft_value_set_tag(tft_value *value, const char *name, const int64_t *ints, int count);
TFT_API const int64_t *tft_value_tag(const tft_value *value, const char *name, int *out_count);

#endif
