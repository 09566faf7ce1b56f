/* Variable selection: Lim et al., section 4.2.
 *
 *     v = softmax(GRN_selector(concat(e_1 .. e_V), c))        y = sum_j v_j GRN_j(e_j)
 *
 * With one variable v is 1, and there is no selector. */
#include "nn.h"

static const char *const each_ports[] = {GRN_WEIGHTS(NAME_ONLY, "each_")};
static const char *const selector_ports[] = {GRN_WEIGHTS(NAME_ONLY, "selector_")};

/* [..., V, H] without its last axis, and [..., V, H] without its last but one. */
static tft_tensor per_variable(const tft_tensor *x)
{
    tft_tensor shape = *x;
    shape.axes[--shape.rank] = NULL;
    return tft_tensor_like(&shape, TFT_F32);
}

static tft_tensor over_variables(const tft_tensor *x, tft_dtype dtype)
{
    tft_tensor shape = per_variable(x);
    shape.axes[shape.rank - 1] = x->axes[x->rank - 1];
    return with_width(&shape, x->shape[x->rank - 1], dtype);
}

static tft_error *joined_shape(const tft_node *node, tft_tensor *out_shape)
{
    int count = 0;
    tft_value *const *parts = tft_node_inputs(node, "x", &count);
    tft_tensor joined = *tft_value_tensor(parts[0]);
    if (joined.rank < 3)
        return tft_bad_input("x must be [batch, ..., variable, width], not %s", tft_tensor_text(&joined).text);
    for (int i = 1; i < count; i++) {
        const tft_tensor *part = tft_value_tensor(parts[i]);
        tft_tensor expected = joined;
        expected.shape[joined.rank - 2] = tft_tensor_size(part, -2);
        if (!tft_tensor_same_shape(&expected, part)) {
            return tft_bad_input("%s and %s may differ only in their variables", tft_tensor_text(&joined).text,
                                 tft_tensor_text(part).text);
        }
        joined.shape[joined.rank - 2] += tft_tensor_size(part, -2);
    }
    *out_shape = joined;
    return NULL;
}

static tft_error *infer_selection(tft_node *node)
{
    tft_tensor x = {0};
    TFT_TRY(joined_shape(node, &x));
    const tft_tensor *context = tft_input_tensor(node, "context");
    int64_t variables = tft_tensor_size(&x, -2);
    int64_t width = tft_tensor_size(&x, -1);
    TFT_TRY(need_grn_weights(node, each_ports, (grn_shape){variables, width, width, width}));
    grn_shape selector = {0,   variables * width, width, variables, context ? tft_tensor_size(context, -1) : 0, true,
                          true};
    if (variables > 1) TFT_TRY(need_grn_weights(node, selector_ports, selector));
    TFT_TRY(tft_node_set_output(node, "y", over_variables(&x, tft_node_compute_type(node))));
    return tft_node_set_output(node, "weights", per_variable(&x));
}

typedef struct selection_weights {
    tft_value *each[GRN_WEIGHT_COUNT];
    tft_value *selector[GRN_WEIGHT_COUNT];
} selection_weights;

static selection_weights weights_of(const tft_node *node)
{
    selection_weights weights;
    for (int i = 0; i < GRN_WEIGHT_COUNT; i++) {
        weights.each[i] = tft_node_input(node, each_ports[i]);
        weights.selector[i] = tft_node_input(node, selector_ports[i]);
    }
    return weights;
}

static void select_variables(tft_node *node, tft_builder *builder, tft_value *x, const selection_weights *weights)
{
    int64_t stream = tft_random_stream(node);
    const tft_tensor *shares = tft_output_tensor(node, "weights");
    tft_value *values = emit_grn(node, x, NULL, weights->each, stream);
    if (tft_size(x, -2) == 1) {
        tft_node_define(node, "y", tft_reshape_like(builder, values, tft_node_output(node, "y")));
        tft_node_define(node, "weights", tft_broadcast(builder, tft_scalar(builder, 1), *shares));
        return;
    }
    tft_value *flat = tft_reshape(builder, x, with_width(shares, tft_size(x, -2) * tft_size(x, -1), TFT_F32));
    tft_value *logits = emit_grn(node, flat, tft_node_input(node, "context"), weights->selector, stream + 1);
    tft_node_define(node, "y", TFT_APPLY(builder, "mix", TFT_IN("values", values), TFT_IN("logits", logits)));
    tft_node_define(node, "weights", tft_unary(builder, "softmax", logits));
}

static void decompose_selection(tft_node *node, tft_builder *builder)
{
    int count = 0;
    tft_value *const *parts = tft_node_inputs(node, "x", &count);
    selection_weights weights = weights_of(node);
    select_variables(node, builder, tft_concat(builder, parts, count, -2), &weights);
}

/* From [outputs, V H] over embeddings to [outputs, V R] over codes. */
static tft_value *fold_selector(tft_builder *builder, tft_value *weight, tft_value *basis)
{
    if (!weight) return NULL;
    int64_t outputs = tft_size(weight, 0);
    tft_value *by_variable = TFT_RESHAPE(builder, transposed(builder, weight), tft_size(basis, 0), -1, outputs);
    return transposed(builder, TFT_RESHAPE(builder, tft_matmul(builder, basis, by_variable), -1, outputs));
}

static bool fold_embeddings(tft_node *node, tft_builder *builder)
{
    int count = 0;
    tft_value *const *parts = tft_node_inputs(node, "x", &count);
    tft_value *codes = NULL;
    tft_value *basis = NULL;
    if (!factor_embeddings(builder, parts, count, &codes, &basis)) return false;
    selection_weights weights = weights_of(node);
    if (weights.each[GRN_SKIP_WEIGHT]) return false;
    weights.each[GRN_SKIP_WEIGHT] = transposed(builder, basis);
    weights.each[GRN_SKIP_BIAS] = tft_zeros(builder, *tft_value_tensor(weights.each[GRN_BIAS]));
    weights.each[GRN_INPUT_WEIGHT] = tft_matmul(builder, weights.each[GRN_INPUT_WEIGHT], weights.each[GRN_SKIP_WEIGHT]);
    weights.selector[GRN_INPUT_WEIGHT] = fold_selector(builder, weights.selector[GRN_INPUT_WEIGHT], basis);
    weights.selector[GRN_SKIP_WEIGHT] = fold_selector(builder, weights.selector[GRN_SKIP_WEIGHT], basis);
    select_variables(node, builder, codes, &weights);
    return true;
}

static tft_error *infer_mix(tft_node *node)
{
    return tft_node_set_output(node, NULL,
                               over_variables(tft_input_tensor(node, "values"), tft_node_compute_type(node)));
}

static void decompose_mix(tft_node *node, tft_builder *builder)
{
    tft_value *values = tft_node_input(node, "values");
    tft_value *shares = tft_unary(builder, "softmax", tft_node_input(node, "logits"));
    tft_value *weighted =
        tft_multiply(builder, values, tft_reshape(builder, shares, with_width(tft_value_tensor(values), 1, TFT_F32)));
    tft_node_define(node, NULL, tft_reshape_like(builder, tft_sum(builder, weighted, -2), tft_node_output(node, NULL)));
}

static void mix_gradient(tft_node *node, tft_builder *builder)
{
    tft_node *backward = TFT_EMIT(builder, "mix_backward", PASS(node, "values"), PASS(node, "logits"),
                                  TFT_IN("d_y", tft_output_gradient(node, NULL)));
    /* A fused GRN takes this product apart again, and then it is never stored. */
    tft_tensor one_variable = *tft_input_tensor(node, "values");
    one_variable.shape[one_variable.rank - 2] = 1;
    tft_value *d_y = tft_broadcast(builder, tft_reshape(builder, tft_output_gradient(node, NULL), one_variable),
                                   *tft_input_tensor(node, "values"));
    tft_input_gradient(node, "values", tft_multiply(builder, d_y, tft_node_output(backward, "shares")));
    tft_input_gradient(node, "logits", tft_node_output(backward, "d_logits"));
}

static tft_error *infer_mix_backward(tft_node *node)
{
    tft_dtype dtype = tft_node_compute_type(node);
    TFT_TRY(tft_node_set_output(node, "shares", with_width(tft_input_tensor(node, "values"), 1, TFT_F32)));
    TFT_TRY(tft_node_set_output(node, "dots", tft_tensor_like(tft_input_tensor(node, "logits"), TFT_F32)));
    return tft_node_set_output(node, "d_logits", tft_tensor_like(tft_input_tensor(node, "logits"), dtype));
}

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_PURE, "variable_selection",
     "A weighted sum of one GRN for each variable, with weights that a further GRN picks",
     TFT_PORTS({"x", TFT_PORT_LIST, "Embeddings, [batch, ..., variable, width]"},
               {"context", TFT_PORT_OPTIONAL, "One row for each sample"}, GRN_WEIGHTS(WEIGHT, "each_"),
               GRN_WEIGHTS(WEIGHT, "selector_")),
     TFT_PORTS({"y", .doc = "[batch, ..., width]"},
               {"weights", .doc = "Each variable's share, [batch, ..., variable]"}),
     TFT_ATTRS(DROPOUT_ATTR, EPSILON_ATTR, STREAM_ATTR, QUANTIZE_ATTR), .infer = infer_selection,
     .decompose = decompose_selection},
    {sizeof(tft_op), FUSED_OP, "mix", "The values [..., V, H] summed with the weights softmax(logits)",
     TFT_PORTS({"values"}, {"logits"}), TFT_PORTS({"y"}), .infer = infer_mix, .gradient = mix_gradient,
     .decompose = decompose_mix},
    {sizeof(tft_op), FUSED_OP, "mix_backward",
     "The gradient of mix by its logits, its weights, and the dot product of d_y with each value",
     TFT_PORTS({"values"}, {"logits"}, {"d_y"}), TFT_PORTS({"shares"}, {"d_logits"}, OPTIONAL("dots")),
     .infer = infer_mix_backward},
};

tft_error *register_selection(tft_registry *registry)
{
    TFT_TRY(TFT_REGISTRY_ADD_OPS(registry, ops));
    return add_rewrite(registry, "variable_selection", "fold the embeddings into the first layers", fold_embeddings);
}
