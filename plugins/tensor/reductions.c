/* Sums, maxima and matrix products. Their results are never 16-bit. */
#include "tensor_ops.h"

static tft_dtype result_type(tft_dtype input)
{
    return input == TFT_F16 || input == TFT_BF16 ? TFT_F32 : input;
}

static tft_error *infer_reduction(tft_node *node)
{
    tft_tensor result = *tft_input_tensor(node, "x");
    int axis = 0;
    TFT_TRY(tft_node_axis(node, "axis", &result, &axis));
    result.shape[axis] = 1;
    result.dtype = result_type(result.dtype);
    return tft_node_set_output(node, NULL, result);
}

static void sum_gradient(tft_node *node, tft_builder *builder)
{
    tft_input_gradient(node, "x",
                       tft_broadcast(builder, tft_output_gradient(node, NULL), *tft_input_tensor(node, "x")));
}

/* Elements that tie for the maximum share its gradient. */
static void max_gradient(tft_node *node, tft_builder *builder)
{
    tft_value *x = tft_node_input(node, "x");
    tft_value *below = tft_binary(builder, "greater", tft_node_output(node, NULL), x);
    tft_value *is_max = tft_binary(builder, "subtract", tft_scalar(builder, 1), below);
    tft_value *ties = tft_sum(builder, is_max, tft_checked_axis(node, tft_value_tensor(x)));
    tft_input_gradient(
        node, "x", tft_multiply(builder, is_max, tft_binary(builder, "divide", tft_output_gradient(node, NULL), ties)));
}

static void decompose_mean(tft_node *node, tft_builder *builder)
{
    tft_value *x = tft_node_input(node, "x");
    tft_node_define(node, NULL, tft_mean(builder, x, tft_checked_axis(node, tft_value_tensor(x))));
}

static tft_error *infer_total(tft_node *node)
{
    return tft_node_set_output(node, NULL, tft_tensor_make(TFT_F32, 0, NULL));
}

static void decompose_total(tft_node *node, tft_builder *builder)
{
    tft_node_define(node, NULL, tft_total(builder, tft_node_input(node, "x")));
}

static tft_error *infer_matmul(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    const tft_tensor *y = tft_input_tensor(node, "y");
    if (x->rank < 2 || y->rank < 2 || tft_tensor_size(x, -1) != tft_tensor_size(y, -2)) {
        return tft_bad_input("cannot multiply %s by %s", tft_tensor_text(x).text, tft_tensor_text(y).text);
    }
    tft_tensor product = {0};
    TFT_TRY(broadcast_shapes(x, y, 2, &product));
    int last = product.rank - 1;
    product.dtype = result_type(x->dtype > y->dtype ? x->dtype : y->dtype);
    product.shape[last - 1] = x->shape[x->rank - 2];
    product.axes[last - 1] = x->axes[x->rank - 2];
    product.shape[last] = y->shape[y->rank - 1];
    product.axes[last] = y->axes[y->rank - 1];
    TFT_TRY(tft_node_set_output(node, "product", product));
    product.shape[last] = 1;
    return tft_node_set_output(node, "row_sum", product);
}

static void matmul_gradient(tft_node *node, tft_builder *builder)
{
    tft_value *x = tft_node_input(node, "x");
    tft_value *y = tft_node_input(node, "y");
    tft_value *gradient = tft_output_gradient(node, "product");
    if (gradient) {
        unbroadcast_gradient(node, "x", tft_matmul(builder, gradient, tft_swap(builder, y, -1, -2)));
        unbroadcast_gradient(node, "y", tft_matmul(builder, tft_swap(builder, x, -1, -2), gradient));
    }
    gradient = tft_output_gradient(node, "row_sum");
    if (!gradient) return;
    tft_tensor rows = *tft_value_tensor(gradient);
    rows.shape[rows.rank - 1] = tft_size(x, -1);
    unbroadcast_gradient(node, "x", tft_broadcast(builder, gradient, rows));
}

static double matmul_flops(const tft_node *node)
{
    return 2.0 * (double)tft_tensor_count(tft_value_tensor(tft_node_output(node, "product"))) *
           (double)tft_size(tft_node_input(node, "x"), -1);
}

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_PURE, "sum", "The sum along an axis, which stays with size 1", TFT_PORTS({"x"}),
     TFT_PORTS({"result"}), TFT_ATTRS(AXIS_ATTR), .infer = infer_reduction, .gradient = sum_gradient},
    {sizeof(tft_op), TFT_OP_PURE, "max", "The maximum along an axis, which stays with size 1", TFT_PORTS({"x"}),
     TFT_PORTS({"result"}), TFT_ATTRS(AXIS_ATTR), .infer = infer_reduction, .gradient = max_gradient},
    {sizeof(tft_op), TFT_OP_PURE, "mean", "The mean along an axis, which stays with size 1", TFT_PORTS({"x"}),
     TFT_PORTS({"result"}), TFT_ATTRS(AXIS_ATTR), .infer = infer_reduction, .decompose = decompose_mean},
    {sizeof(tft_op), TFT_OP_PURE, "total", "The sum of all elements", TFT_PORTS({"x"}), TFT_PORTS({"result"}),
     .infer = infer_total, .decompose = decompose_total},
    {sizeof(tft_op), TFT_OP_PURE, "matmul",
     "The matrix product over the last two axes\nEarlier axes repeat by NumPy's rule. Under mixed precision the "
     "operands may be rounded to 16 bits.",
     TFT_PORTS({"x"}, {"y"}),
     TFT_PORTS({"product"}, {"row_sum", TFT_PORT_OPTIONAL, "The sum of each row of x, which a bias's gradient needs"}),
     .infer = infer_matmul, .gradient = matmul_gradient, .flops = matmul_flops},
};

tft_error *register_reductions(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_OPS(registry, ops);
}
