/* Packed weights, and the dense layer that uses them.
 *
 * A packed weight has its last two axes padded with zeros to multiples of 16. The order of the elements
 * within each matrix is the backend's own. */
#include "nn.h"

void pack_weights(tft_builder *builder, tft_value *const *weights, int count, tft_value **out_packed)
{
    int made = 0;
    tft_value *const *packed =
        tft_node_outputs(TFT_EMIT(builder, "pack", TFT_INS("weights", weights, count)), NULL, &made);
    for (int i = 0; i < count; i++) out_packed[i] = packed && weights[i] ? *packed++ : NULL;
}

tft_value *transposed(tft_builder *builder, tft_value *weight)
{
    return weight ? tft_swap(builder, weight, -1, -2) : NULL;
}

void dense_gradients(tft_builder *builder, tft_value *x, tft_value *delta, tft_value *weight, tft_value *bias)
{
    if (!weight) return;
    int64_t groups = tft_size(weight, -3);
    tft_node *product =
        TFT_EMIT(builder, "matmul", TFT_IN("x", transposed(builder, rows_by_group(builder, delta, groups))),
                 TFT_IN("y", rows_by_group(builder, x, groups)));
    tft_gradient_add(builder, weight, tft_reshape_like(builder, tft_node_output(product, "product"), weight));
    if (bias) tft_gradient_add(builder, bias, tft_reshape_like(builder, tft_node_output(product, "row_sum"), bias));
}

static tft_error *infer_pack(tft_node *node)
{
    int count = 0;
    tft_value *const *weights = tft_node_inputs(node, NULL, &count);
    for (int i = 0; i < count; i++) {
        tft_tensor packed = *tft_value_tensor(weights[i]);
        packed.dtype = tft_node_compute_type(node);
        for (int axis = packed.rank - 2; axis < packed.rank; axis++)
            packed.shape[axis] = tft_round_up(packed.shape[axis], 16);
        TFT_TRY(tft_node_set_output(node, NULL, packed));
    }
    return NULL;
}

static tft_error *infer_fused_linear(tft_node *node)
{
    tft_dtype dtype = tft_node_int(node, "narrow") ? tft_node_compute_type(node) : TFT_F32;
    return tft_node_set_output(
        node, NULL, with_width(tft_input_tensor(node, "x"), tft_size(tft_node_input(node, "weight"), 0), dtype));
}

static void fused_linear_gradient(tft_node *node, tft_builder *builder)
{
    tft_value *delta = tft_output_gradient(node, NULL);
    tft_value *weight = tft_node_input(node, "weight");
    tft_input_gradient(node, "x", dense(builder, delta, transposed(builder, weight), NULL));
    dense_gradients(builder, tft_node_input(node, "x"), delta, weight, tft_node_input(node, "bias"));
}

static tft_value *emit_fused(const tft_node *linear, tft_builder *builder, tft_value *addend)
{
    tft_value *weight = tft_node_input(linear, "weight");
    tft_value *packed = NULL;
    pack_weights(builder, &weight, 1, &packed);
    return TFT_APPLY(builder, "fused_linear", PASS(linear, "x"), PASS(linear, "weight"), TFT_IN("packed", packed),
                     PASS(linear, "bias"), TFT_IN("addend", addend), PASS_INT(linear, "narrow"));
}

static bool fuse_linear(tft_node *node, tft_builder *builder)
{
    if (tft_node_int(node, "grouped")) return false;
    tft_node_define(node, NULL, emit_fused(node, builder, NULL));
    return true;
}

/* Where a device prefers its general product to packed weights, that still spares a pass and a copy of the result. */
static bool fuse_bias(tft_node *node, tft_builder *builder)
{
    tft_value *x = tft_node_input(node, "x");
    if (tft_node_int(node, "grouped") || !tft_node_input(node, "bias") || tft_node_compute_type(node) != TFT_F32)
        return false;
    tft_value *y = TFT_APPLY(builder, "biased_product", TFT_IN("x", TFT_RESHAPE(builder, x, -1, tft_size(x, -1))),
                             PASS(node, "weight"), PASS(node, "bias"));
    tft_node_define(node, NULL, tft_reshape_like(builder, y, tft_node_output(node, NULL)));
    return true;
}

/* For the backward pass, where a layer's result goes nowhere but into the sum of a value's gradients. */
static bool fuse_addition(tft_node *node, tft_builder *builder)
{
    tft_value *terms[] = {tft_node_input(node, "y"), tft_node_input(node, "x")};
    if (!tft_builder_get_options(builder)->training || tft_gradient_wanted(terms[0]) || tft_gradient_wanted(terms[1]) ||
        !tft_tensor_same_shape(tft_value_tensor(terms[0]), tft_value_tensor(terms[1])))
        return false;
    for (int i = 0; i < 2; i++) {
        const tft_node *linear = origin_named(terms[i], "linear");
        if (!linear || tft_node_int(linear, "grouped")) continue;
        if (tft_value_tensor(terms[i])->dtype != tft_value_tensor(tft_node_output(node, NULL))->dtype) continue;
        tft_node_define(node, NULL, emit_fused(linear, builder, terms[1 - i]));
        return true;
    }
    return false;
}

static double linear_flops(const tft_node *node)
{
    return row_flops(tft_node_input(node, "x"), tft_tensor_count(tft_input_tensor(node, "weight")));
}

static const tft_op ops[] = {
    {sizeof(tft_op), FUSED_OP, "pack", "Weights in the layout and the type in which the backend's products read them",
     TFT_PORTS({"weights", TFT_PORT_LIST | TFT_PORT_NO_GRADIENT}), TFT_PORTS({"packed", TFT_PORT_LIST}),
     .infer = infer_pack},
    {sizeof(tft_op), FUSED_OP, "fused_linear", "linear, on a packed weight",
     TFT_PORTS({"x"}, UNREAD("weight"), {"packed"}, OPTIONAL("bias"),
               {"addend", TFT_PORT_OPTIONAL | TFT_PORT_NO_GRADIENT}),
     TFT_PORTS({"y"}), TFT_ATTRS({"narrow", TFT_ATTR_BOOL}), .infer = infer_fused_linear,
     .gradient = fused_linear_gradient, .flops = linear_flops},
    {sizeof(tft_op), FUSED_OP, "biased_product", "linear, on a matrix and in FP32",
     TFT_PORTS({"x"}, {"weight"}, {"bias"}), TFT_PORTS({"y"}), .infer = infer_fused_linear,
     .gradient = fused_linear_gradient, .flops = linear_flops},
};

tft_error *register_fused_linear(tft_registry *registry)
{
    TFT_TRY(TFT_REGISTRY_ADD_OPS(registry, ops));
    TFT_TRY(add_rewrite(registry, "add", "add a gradient in the layer that makes another", fuse_addition));
    TFT_TRY(add_rewrite(registry, "linear", "multiply by packed weights", fuse_linear));
    return add_rewrite(registry, "linear", "add the bias in the product", fuse_bias);
}
