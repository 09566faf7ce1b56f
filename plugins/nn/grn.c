/* The gate and the gated residual network of Lim, Arik, Loeff and Pfister (arXiv:1912.09363), section 4.1.
 *
 *     gate_norm(x, s) = LN(s + GLU(drop(x)))
 *     grn(a, c)       = gate_norm(W1 ELU(W2 a + W3 c + b2) + b1, skip(a))
 *
 * The first half of glu_weight's rows gives the values and the second half their gates, as in PyTorch. */
#include "nn.h"

static const char *const grn_ports[] = {GRN_WEIGHTS(NAME_ONLY, "")};

static tft_error *need_gate_weights(tft_node *node, const char *const *ports, grn_shape shape)
{
    TFT_TRY(need_matrix(node, ports[GRN_GLU_WEIGHT], shape.groups, 2 * shape.output, shape.hidden));
    TFT_TRY(need_bias(node, ports[GRN_GLU_BIAS], shape.groups, 2 * shape.output, shape.hidden));
    TFT_TRY(need_filled(node, ports[GRN_GAIN], shape.groups, shape.output, !shape.starts_level));
    return need_filled(node, ports[GRN_BIAS], shape.groups, shape.output, 0);
}

tft_error *need_grn_weights(tft_node *node, const char *const *ports, grn_shape shape)
{
    TFT_TRY(need_matrix(node, ports[GRN_INPUT_WEIGHT], shape.groups, shape.hidden, shape.input));
    TFT_TRY(need_bias(node, ports[GRN_INPUT_BIAS], shape.groups, shape.hidden, shape.input));
    if (shape.context) TFT_TRY(need_matrix(node, ports[GRN_CONTEXT_WEIGHT], 0, shape.hidden, shape.context));
    TFT_TRY(need_matrix(node, ports[GRN_HIDDEN_WEIGHT], shape.groups, shape.hidden, shape.hidden));
    TFT_TRY(need_bias(node, ports[GRN_HIDDEN_BIAS], shape.groups, shape.hidden, shape.hidden));
    TFT_TRY(need_gate_weights(node, ports, shape));
    if (!shape.projects_skip) return NULL;
    TFT_TRY(need_matrix(node, ports[GRN_SKIP_WEIGHT], shape.groups, shape.output, shape.input));
    return need_bias(node, ports[GRN_SKIP_BIAS], shape.groups, shape.output, shape.input);
}

static tft_error *infer_gate_norm(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    const tft_tensor *skip = tft_input_tensor(node, "skip");
    grn_shape shape = {.hidden = tft_tensor_size(x, -1), .output = tft_tensor_size(skip, -1)};
    TFT_TRY(count_groups(node, x, &shape.groups));
    tft_tensor y = with_width(skip, shape.hidden, tft_node_compute_type(node));
    if (!tft_tensor_same_shape(&y, x)) {
        return tft_bad_input("x is %s and skip is %s, but they may differ only in width", tft_tensor_text(x).text,
                             tft_tensor_text(skip).text);
    }
    TFT_TRY(need_gate_weights(node, grn_ports, shape));
    for (int axis = 0; axis < y.rank; axis++) {
        if (!y.axes[axis]) y.axes[axis] = x->axes[axis];
    }
    return tft_node_set_output(node, NULL, with_width(&y, shape.output, y.dtype));
}

static void decompose_gate_norm(tft_node *node, tft_builder *builder)
{
    tft_value *dropped = TFT_APPLY(builder, "dropout", PASS(node, "x"), PASS_FLOAT(node, "dropout"),
                                   TFT_INT("stream", tft_random_stream(node)));
    tft_value *both = dense(builder, dropped, tft_node_input(node, "glu_weight"), tft_node_input(node, "glu_bias"));
    int count = 0;
    tft_value *const *halves =
        tft_node_outputs(TFT_EMIT(builder, "split", TFT_IN("x", both), TFT_INT("count", 2)), NULL, &count);
    if (!halves) return;
    tft_value *gate = tft_unary(builder, "sigmoid", halves[1]);
    tft_value *sum = tft_ternary(builder, "multiply_add", halves[0], gate, tft_node_input(node, "skip"));
    tft_node_define(node, NULL,
                    TFT_APPLY(builder, "layer_norm", TFT_IN("x", sum), PASS(node, "gain"), PASS(node, "bias"),
                              PASS_FLOAT(node, "epsilon"), PASS_INT(node, "grouped")));
}

static tft_error *infer_grn(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    const tft_tensor *context = tft_input_tensor(node, "context");
    grn_shape shape = {.input = tft_tensor_size(x, -1), .hidden = tft_node_int(node, "width")};
    TFT_TRY(count_groups(node, x, &shape.groups));
    if (context && (context->rank != 2 || context->shape[0] != x->shape[0])) {
        return tft_bad_input("the context must be one row for each sample of %s, but is %s", tft_tensor_text(x).text,
                             tft_tensor_text(context).text);
    }
    shape.output = tft_node_has(node, "output_width") ? tft_node_int(node, "output_width") : shape.hidden;
    shape.context = context ? context->shape[1] : 0;
    shape.projects_skip = shape.input != shape.output || tft_node_input(node, "skip_weight");
    TFT_TRY(need_grn_weights(node, grn_ports, shape));
    return tft_node_set_output(node, NULL, with_width(x, shape.output, tft_node_compute_type(node)));
}

static tft_value *add_context(const tft_node *node, tft_builder *builder, tft_value *inner)
{
    tft_value *context = tft_node_input(node, "context");
    if (!context) return inner;
    tft_tensor spread = *tft_value_tensor(inner);
    for (int axis = 1; axis < spread.rank - 1; axis++) spread.shape[axis] = 1;
    tft_value *projected = dense(builder, context, tft_node_input(node, "context_weight"), NULL);
    return tft_add(builder, inner, tft_reshape(builder, projected, spread));
}

static void decompose_grn(tft_node *node, tft_builder *builder)
{
    tft_value *x = tft_node_input(node, "x");
    tft_value *inner = dense(builder, x, tft_node_input(node, "input_weight"), tft_node_input(node, "input_bias"));
    tft_value *activated = tft_unary(builder, "elu", add_context(node, builder, inner));
    tft_value *hidden =
        dense(builder, activated, tft_node_input(node, "hidden_weight"), tft_node_input(node, "hidden_bias"));
    tft_value *skip_weight = tft_node_input(node, "skip_weight");
    tft_value *skip = skip_weight ? dense(builder, x, skip_weight, tft_node_input(node, "skip_bias")) : x;
    tft_node_define(node, NULL,
                    TFT_APPLY(builder, "gate_norm", TFT_IN("x", hidden), TFT_IN("skip", skip), PASS(node, "glu_weight"),
                              PASS(node, "glu_bias"), PASS(node, "gain"), PASS(node, "bias"),
                              PASS_FLOAT(node, "dropout"), PASS_FLOAT(node, "epsilon"), PASS_INT(node, "grouped"),
                              TFT_INT("stream", tft_random_stream(node))));
}

tft_value *emit_grn(const tft_node *node, tft_value *x, tft_value *context, tft_value *const *weights, int64_t stream)
{
    enum { OTHER_ARGS = 8 };
    tft_arg args[OTHER_ARGS + GRN_WEIGHT_COUNT] = {
        TFT_IN("x", x),
        TFT_IN("context", context),
        TFT_INT("width", tft_size(weights[GRN_HIDDEN_BIAS], -1)),
        TFT_INT("output_width", tft_size(weights[GRN_GAIN], -1)),
        TFT_INT("grouped", tft_rank(weights[GRN_GAIN]) == 2),
        TFT_INT("stream", stream),
        PASS_FLOAT(node, "dropout"),
        PASS_FLOAT(node, "epsilon"),
    };
    for (int i = 0; i < GRN_WEIGHT_COUNT; i++) args[OTHER_ARGS + i] = TFT_INS(grn_ports[i], &weights[i], 1);
    return tft_node_output(tft_emit(tft_node_builder(node), "grn", args, TFT_COUNT(args)), NULL);
}

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_PURE, "gate_norm", "A gated skip connection: LN(skip + GLU(drop(x)))",
     TFT_PORTS({"x"}, {"skip"}, WEIGHT("glu_weight"), WEIGHT("glu_bias"), WEIGHT("gain"), WEIGHT("bias")),
     TFT_PORTS({"y"}), TFT_ATTRS(DROPOUT_ATTR, EPSILON_ATTR, GROUPED_ATTR, STREAM_ATTR, QUANTIZE_ATTR),
     .infer = infer_gate_norm, .decompose = decompose_gate_norm},
    {sizeof(tft_op), TFT_OP_PURE, "grn",
     "A gated residual network: gate_norm(W1 ELU(W2 x + W3 context + b2) + b1, skip(x))\nskip(x) is x, or a dense "
     "layer "
     "when x and the result differ in width.",
     TFT_PORTS({"x"}, {"context", TFT_PORT_OPTIONAL, "One row for each sample"}, GRN_WEIGHTS(WEIGHT, "")),
     TFT_PORTS({"y"}),
     TFT_ATTRS(WIDTH_ATTR("The inner width"),
               {"output_width", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..1048576",
                .doc = "The result's width; by default the inner one"},
               DROPOUT_ATTR, EPSILON_ATTR, GROUPED_ATTR, STREAM_ATTR, QUANTIZE_ATTR),
     .infer = infer_grn, .decompose = decompose_grn},
};

tft_error *register_grn(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_OPS(registry, ops);
}
