/* Dense layers, layer norm and softmax. */
#include "nn.h"

tft_value *dense(tft_builder *builder, tft_value *x, tft_value *weight, tft_value *bias)
{
    return TFT_APPLY(builder, "linear", TFT_IN("x", x), TFT_IN("weight", weight), TFT_IN("bias", bias),
                     TFT_INT("width", tft_size(weight, -2)), TFT_INT("use_bias", bias != NULL),
                     TFT_INT("grouped", tft_rank(weight) == 3));
}

tft_value *rows_by_group(tft_builder *builder, tft_value *x, int64_t groups)
{
    return tft_swap(builder, TFT_RESHAPE(builder, x, -1, groups, tft_size(x, -1)), 0, 1);
}

static tft_error *infer_linear(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    int64_t width = tft_node_int(node, "width");
    int64_t groups = 0;
    TFT_TRY(count_groups(node, x, &groups));
    TFT_TRY(need_matrix(node, "weight", groups, width, tft_tensor_size(x, -1)));
    if (tft_node_int(node, "use_bias") || tft_node_input(node, "bias")) {
        TFT_TRY(need_bias(node, "bias", groups, width, tft_tensor_size(x, -1)));
    }
    return tft_node_set_output(
        node, NULL, with_width(x, width, tft_node_int(node, "narrow") ? tft_node_compute_type(node) : TFT_F32));
}

static void decompose_linear(tft_node *node, tft_builder *builder)
{
    tft_value *weight = tft_node_input(node, "weight");
    tft_value *bias = tft_node_input(node, "bias");
    tft_value *rows = rows_by_group(builder, tft_node_input(node, "x"), tft_size(weight, -3));
    tft_value *product = tft_swap(builder, tft_matmul(builder, rows, transposed(builder, weight)), 0, 1);
    tft_node_define(
        node, NULL,
        tft_reshape_like(builder, bias ? tft_add(builder, product, bias) : product, tft_node_output(node, NULL)));
}

static tft_error *infer_layer_norm(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    int64_t groups = 0;
    TFT_TRY(count_groups(node, x, &groups));
    TFT_TRY(need_filled(node, "gain", groups, tft_tensor_size(x, -1), 1));
    TFT_TRY(need_filled(node, "bias", groups, tft_tensor_size(x, -1), 0));
    return tft_node_set_output(node, NULL, tft_tensor_like(x, tft_node_compute_type(node)));
}

static void decompose_layer_norm(tft_node *node, tft_builder *builder)
{
    tft_value *x = tft_node_input(node, "x");
    tft_value *centred = tft_binary(builder, "subtract", x, tft_mean(builder, x, -1));
    tft_value *variance = tft_mean(builder, tft_multiply(builder, centred, centred), -1);
    tft_value *deviation =
        tft_unary(builder, "sqrt", tft_add(builder, variance, tft_scalar(builder, tft_node_float(node, "epsilon"))));
    tft_value *normal = tft_binary(builder, "divide", centred, deviation);
    tft_node_define(
        node, NULL,
        tft_ternary(builder, "multiply_add", normal, tft_node_input(node, "gain"), tft_node_input(node, "bias")));
}

static tft_error *infer_softmax(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    int axis = 0;
    TFT_TRY(tft_node_axis(node, "axis", x, &axis));
    return tft_node_set_output(node, NULL, tft_tensor_like(x, TFT_F32));
}

static void decompose_softmax(tft_node *node, tft_builder *builder)
{
    tft_value *x = tft_node_input(node, "x");
    int axis = tft_checked_axis(node, tft_value_tensor(x));
    tft_value *largest =
        TFT_APPLY(builder, "max", TFT_IN("x", tft_unary(builder, "stop_gradient", x)), TFT_INT("axis", axis));
    tft_value *powers = tft_unary(builder, "exp", tft_binary(builder, "subtract", x, largest));
    tft_node_define(node, NULL, tft_binary(builder, "divide", powers, tft_sum(builder, powers, axis)));
}

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_PURE, "linear", "A dense layer over the last axis: x W^T + b",
     TFT_PORTS({"x"}, WEIGHT("weight"), WEIGHT("bias")), TFT_PORTS({"y"}),
     TFT_ATTRS(WIDTH_ATTR("The number of outputs"),
               {"use_bias", TFT_ATTR_BOOL, .fallback = "true", .doc = "Add a bias"}, GROUPED_ATTR,
               {"narrow", TFT_ATTR_BOOL, .fallback = "true", .doc = "Under mixed precision, let the result be 16-bit"},
               QUANTIZE_ATTR),
     .infer = infer_linear, .decompose = decompose_linear},
    {sizeof(tft_op), TFT_OP_PURE, "layer_norm", "Each row brought to mean 0 and variance 1, then scaled and shifted",
     TFT_PORTS({"x"}, WEIGHT("gain"), WEIGHT("bias")), TFT_PORTS({"y"}), TFT_ATTRS(EPSILON_ATTR, GROUPED_ATTR),
     .infer = infer_layer_norm, .decompose = decompose_layer_norm},
    {sizeof(tft_op), TFT_OP_PURE, "softmax", "exp(x), scaled to sum to 1 along an axis", TFT_PORTS({"x"}),
     TFT_PORTS({"y"}),
     TFT_ATTRS({"axis", TFT_ATTR_STRING, .fallback = "-1", .doc = "The axis, by name or number; -1 is the last"}),
     .infer = infer_softmax, .decompose = decompose_softmax},
};

tft_error *register_layers(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_OPS(registry, ops);
}
