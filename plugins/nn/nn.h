/* The nn plugin. Each block is defined by its decomposition. The fused_*.c files hold rewrites of those
 * blocks into internal operators, which a backend may implement with one kernel each. */
#ifndef NN_H
#define NN_H

#include <math.h>
#include <tftrun/emit.h>
#include <tftrun/plugin.h>

tft_error *register_layers(tft_registry *registry);
tft_error *register_grn(tft_registry *registry);
tft_error *register_embed(tft_registry *registry);
tft_error *register_selection(tft_registry *registry);
tft_error *register_lstm(tft_registry *registry);
tft_error *register_attention(tft_registry *registry);
tft_error *register_quantiles(tft_registry *registry);
tft_error *register_seasonal(tft_registry *registry);
tft_error *register_fused_linear(tft_registry *registry);
tft_error *register_fused_grn(tft_registry *registry);
tft_error *register_coded_grn(tft_registry *registry);

#define FUSED_OP (TFT_OP_PURE | TFT_OP_INTERNAL)
#define WEIGHT(name)            \
    {                           \
        (name), TFT_PORT_WEIGHT \
    }
#define OPTIONAL(name)            \
    {                             \
        (name), TFT_PORT_OPTIONAL \
    }
/* A fused operator's kernel reads a weight's packed form; the weight itself is there for its gradient. */
#define UNREAD(name)                                \
    {                                               \
        (name), TFT_PORT_OPTIONAL | TFT_PORT_UNREAD \
    }

#define WIDTH_ATTR(text)                                             \
    {                                                                \
        "width", TFT_ATTR_INT, .limits = "1..1048576", .doc = (text) \
    }
#define DROPOUT_ATTR                                                                                               \
    {                                                                                                              \
        "dropout", TFT_ATTR_FLOAT, .fallback = "0", .limits = "0..0.99", .doc = "The dropout rate before the gate" \
    }
#define EPSILON_ATTR                                                                                                  \
    {                                                                                                                 \
        "epsilon", TFT_ATTR_FLOAT, .fallback = "0.001", .limits = "0..", .doc = "Added to the variance in layer norm" \
    }
#define GROUPED_ATTR                                                                                   \
    {                                                                                                  \
        "grouped", TFT_ATTR_BOOL, .fallback = "false",                                                 \
                                  .doc = "Give each position of the last axis but one its own weights" \
    }
#define QUANTIZE_ATTR                                                                                  \
    {                                                                                                  \
        "quantize", TFT_ATTR_STRING, .fallback = "none",                                               \
                                     .doc = "A low-bit rule for its matrices, such as int4 or ternary" \
    }
#define STREAM_ATTR                                                                           \
    {                                                                                         \
        "stream", TFT_ATTR_INT, TFT_ATTR_OPTIONAL,                                            \
            .limits = "0..4294967294",                                                        \
            .doc = "The random stream of dropout; by default it follows from the node's name" \
    }

/* Pass on one of a node's own inputs or attributes under the same name. */
#define PASS(node, port) TFT_IN((port), tft_node_input((node), (port)))
#define PASS_INT(node, attr) TFT_INT((attr), tft_node_int((node), (attr)))
#define PASS_FLOAT(node, attr) TFT_FLOAT((attr), tft_node_float((node), (attr)))

/* weights.c. `groups` is 0 for weights with no group axis. */
tft_error *count_groups(const tft_node *node, const tft_tensor *x, int64_t *out_groups);
/* Puts the weight at `port` through the rule that the node's attribute `quantize` names, if any. */
tft_error *quantize_matrix(tft_node *node, const char *port);
tft_error *need_matrix(tft_node *node, const char *port, int64_t groups, int64_t rows, int64_t columns);
/* A bias for a layer with `fan_in` inputs. */
tft_error *need_bias(tft_node *node, const char *port, int64_t groups, int64_t size, int64_t fan_in);
tft_error *need_filled(tft_node *node, const char *port, int64_t groups, int64_t size, double value);

/* `like` with another size along its last axis, row-major. */
tft_tensor with_width(const tft_tensor *like, int64_t width, tft_dtype dtype);

/* The node that made a value, if it applies the operator `op`; else NULL. */
static inline const tft_node *origin_named(const tft_value *value, const char *op)
{
    const tft_node *origin = tft_value_origin(value);
    return origin && strcmp(tft_node_op(origin)->name, op) == 0 ? origin : NULL;
}

/* The node's mask, or NULL when its source says that it hides nothing. */
static inline tft_value *mask_of(const tft_node *node)
{
    int count = 0;
    return tft_value_tag(tft_node_input(node, "mask"), "all_ones", &count) ? NULL : tft_node_input(node, "mask");
}

/* The operations of taking each row of `x` through `weights` weights. */
static inline double row_flops(const tft_value *x, int64_t weights)
{
    return 2.0 * (double)tft_tensor_rows(tft_value_tensor(x)) * (double)weights;
}

/* x W^T + bias, where a weight of three axes is grouped. `bias` may be NULL. */
tft_value *dense(tft_builder *builder, tft_value *x, tft_value *weight, tft_value *bias);
/* The rows of x as [groups, rows, width]. */
tft_value *rows_by_group(tft_builder *builder, tft_value *x, int64_t groups);

/* grn.c */
typedef struct grn_shape {
    int64_t groups, input, hidden, output;
    int64_t context; /* its width, or 0 */
    bool projects_skip;
    bool starts_level; /* a selector: all variables start with one weight, so that their rank is learnt and not drawn */
} grn_shape;

enum {
    GRN_INPUT_WEIGHT,
    GRN_INPUT_BIAS,
    GRN_HIDDEN_WEIGHT,
    GRN_HIDDEN_BIAS,
    GRN_GLU_WEIGHT,
    GRN_GLU_BIAS,
    GRN_GAIN,
    GRN_BIAS,
    GRN_SKIP_WEIGHT,
    GRN_SKIP_BIAS,
    GRN_CONTEXT_WEIGHT,
    GRN_WEIGHT_COUNT,
};

/* The names of a GRN's weights, in that order. */
#define GRN_WEIGHTS(make, prefix)                                                                                     \
    make(prefix "input_weight"), make(prefix "input_bias"), make(prefix "hidden_weight"), make(prefix "hidden_bias"), \
        make(prefix "glu_weight"), make(prefix "glu_bias"), make(prefix "gain"), make(prefix "bias"),                 \
        make(prefix "skip_weight"), make(prefix "skip_bias"), make(prefix "context_weight")
#define NAME_ONLY(name) name

tft_error *need_grn_weights(tft_node *node, const char *const *ports, grn_shape shape);
/* A GRN with the dropout and epsilon of `node`. Weights that it does not have are NULL. */
tft_value *emit_grn(const tft_node *node, tft_value *x, tft_value *context, tft_value *const *weights, int64_t stream);

/* embed.c. The levels of each variable of an embed node's input, 0 for a real. NULL when all are real. */
const int64_t *embed_levels(const tft_node *node);

/* fold.c. Writes embeddings as codes [..., V, R] times a basis [V, R, H]. False when that would not pay. */
bool factor_embeddings(tft_builder *builder, tft_value *const *embedded, int count, tft_value **out_codes,
                       tft_value **out_basis);

/* fused_grn.c. A gradient that is a tensor times one factor for each row is read as those two. Returns the factors,
 * or NULL. */
tft_value *split_row_factors(tft_value **gradient);

/* fused_linear.c */
enum { MAX_PACKED = 4 };
/* Packs up to MAX_PACKED weights in one node. A NULL weight gives NULL. */
void pack_weights(tft_builder *builder, tft_value *const *weights, int count, tft_value **out_packed);
/* A weight with its last two axes exchanged, or NULL for NULL. */
tft_value *transposed(tft_builder *builder, tft_value *weight);
/* Adds the gradients of a dense layer's weight and bias, given its input and its output's gradient. */
void dense_gradients(tft_builder *builder, tft_value *x, tft_value *delta, tft_value *weight, tft_value *bias);

tft_error *add_rewrite(tft_registry *registry, const char *op, const char *name,
                       bool (*apply)(tft_node *, tft_builder *));

#endif
