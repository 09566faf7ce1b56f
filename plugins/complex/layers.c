/* The dense layer and the activations of Trabelsi and others, "Deep complex networks" (2018). */
#include "complex_ops.h"

#define MODULUS_EPSILON 1e-9

static tft_error *check_complex(const tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    if (x->rank >= 2 && tft_tensor_size(x, -2) == 2 && tft_dtype_is_float(x->dtype)) return NULL;
    return tft_bad_input("the input must be complex, which is floats of the shape [..., 2, width], but is %s; the "
                         "operator `complex` makes such a tensor",
                         tft_tensor_text(x).text);
}

tft_error *infer_like_input(tft_node *node)
{
    TFT_TRY(check_complex(node));
    return tft_node_set_output(node, NULL, tft_tensor_like(tft_input_tensor(node, "x"), TFT_F32));
}

/* `like` with an axis of `parts` before its last. */
static tft_tensor with_parts(const tft_tensor *like, int64_t parts)
{
    int64_t shape[TFT_MAX_RANK];
    memcpy(shape, like->shape, sizeof shape);
    shape[like->rank] = shape[like->rank - 1];
    shape[like->rank - 1] = parts;
    return tft_tensor_make(TFT_F32, like->rank + 1, shape);
}

static tft_error *infer_complex(tft_node *node)
{
    const tft_tensor *real = tft_input_tensor(node, "real");
    const tft_tensor *imaginary = tft_input_tensor(node, "imaginary");
    if (real->rank < 1 || real->rank == TFT_MAX_RANK)
        return tft_bad_input("the real parts need 1 to %d axes, and are %s", TFT_MAX_RANK - 1,
                             tft_tensor_text(real).text);
    if (imaginary && !tft_tensor_same_shape(real, imaginary)) {
        return tft_bad_input("the real parts are %s, and the imaginary ones %s", tft_tensor_text(real).text,
                             tft_tensor_text(imaginary).text);
    }
    return tft_node_set_output(node, NULL, with_parts(real, 2));
}

static void decompose_complex(tft_node *node, tft_builder *builder)
{
    tft_tensor part = with_parts(tft_input_tensor(node, "real"), 1);
    tft_value *imaginary = tft_node_input(node, "imaginary");
    tft_value *parts[] = {tft_reshape(builder, tft_node_input(node, "real"), part),
                          imaginary ? tft_reshape(builder, imaginary, part) : tft_zeros(builder, part)};
    tft_node_define(node, NULL, tft_concat(builder, parts, 2, -2));
}

static tft_error *infer_linear(tft_node *node)
{
    TFT_TRY(check_complex(node));
    tft_tensor shape = *tft_input_tensor(node, "x");
    int64_t inputs = tft_tensor_size(&shape, -1);
    int64_t width = tft_node_int(node, "width");
    tft_weight_start xavier = {0, sqrt(6 / (double)(inputs + width))};
    TFT_TRY(tft_node_need_weight(node, "weight", TFT_TENSOR(TFT_F32, 2, width, inputs), xavier));
    TFT_TRY(tft_node_need_weight(node, "bias", TFT_TENSOR(TFT_F32, 2, width), (tft_weight_start){0}));
    shape.shape[shape.rank - 1] = width;
    return tft_node_set_output(node, NULL, tft_tensor_like(&shape, TFT_F32));
}

/* A + iB acts on the stacked parts as the real matrix [A, -B; B, A], so the layer is one real product. A small product
 * lays out those four blocks. */
static void decompose_linear(tft_node *node, tft_builder *builder)
{
    static const float signs[4][2] = {{1, 0}, {0, -1}, {0, 1}, {1, 0}};
    tft_value *weight = tft_node_input(node, "weight");
    int64_t width = tft_size(weight, 1);
    int64_t inputs = tft_size(weight, 2);
    tft_value *blocks = tft_matmul(builder, tft_builder_constant(builder, TFT_TENSOR(TFT_F32, 4, 2), signs),
                                   TFT_RESHAPE(builder, weight, 2, -1));
    tft_value *ordered = tft_swap(builder, TFT_RESHAPE(builder, blocks, 2, 2, width, inputs), 1, 2);
    tft_value *y =
        TFT_APPLY(builder, "linear", TFT_IN("x", TFT_RESHAPE(builder, tft_node_input(node, "x"), -1, 2 * inputs)),
                  TFT_IN("weight", TFT_RESHAPE(builder, ordered, 2 * width, 2 * inputs)),
                  TFT_IN("bias", TFT_RESHAPE(builder, tft_node_input(node, "bias"), 2 * width)),
                  TFT_INT("width", 2 * width), TFT_INT("narrow", 0));
    tft_node_define(node, NULL, tft_reshape_like(builder, y, tft_node_output(node, NULL)));
}

static tft_error *infer_mod_relu(tft_node *node)
{
    TFT_TRY(infer_like_input(node));
    return tft_node_need_weight(node, "bias", TFT_TENSOR(TFT_F32, tft_size(tft_node_input(node, "x"), -1)),
                                (tft_weight_start){0});
}

static void decompose_mod_relu(tft_node *node, tft_builder *builder)
{
    tft_value *x = tft_node_input(node, "x");
    tft_value *squares = tft_sum(builder, tft_multiply(builder, x, x), -2);
    tft_value *modulus = tft_unary(builder, "sqrt", tft_add(builder, squares, tft_scalar(builder, MODULUS_EPSILON)));
    tft_value *kept = tft_unary(builder, "relu", tft_add(builder, modulus, tft_node_input(node, "bias")));
    tft_node_define(node, NULL, tft_multiply(builder, x, tft_binary(builder, "divide", kept, modulus)));
}

static void decompose_z_relu(tft_node *node, tft_builder *builder)
{
    tft_value *x = tft_node_input(node, "x");
    tft_value *zero = tft_scalar(builder, 0);
    tft_value *negative_parts = tft_sum(builder, tft_binary(builder, "greater", zero, x), -2);
    tft_node_define(node, NULL, tft_ternary(builder, "select", negative_parts, zero, x));
}

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_PURE, "complex", "A complex tensor, [..., 2, width], from parts that are [..., width]",
     TFT_PORTS({"real"}, {"imaginary", TFT_PORT_OPTIONAL, "0 by default"}), TFT_PORTS({"y"}), .infer = infer_complex,
     .decompose = decompose_complex},
    {sizeof(tft_op), TFT_OP_PURE, "complex_linear",
     "A complex dense layer: W x + b\nBoth parts of W start Xavier-uniform, and b starts at 0.",
     TFT_PORTS(COMPLEX_INPUT, {"weight", TFT_PORT_WEIGHT, "[2, width, inputs]"},
               {"bias", TFT_PORT_WEIGHT, "[2, width]"}),
     TFT_PORTS({"y"}), TFT_ATTRS({"width", TFT_ATTR_INT, .limits = "1..65536", .doc = "The number of complex outputs"}),
     .infer = infer_linear, .decompose = decompose_linear},
    {sizeof(tft_op), TFT_OP_PURE, "mod_relu", "x max(m + b, 0) / m, where m is the root of |x|^2 + 1e-9",
     TFT_PORTS(COMPLEX_INPUT, {"bias", TFT_PORT_WEIGHT, "b: real, for each feature, and 0 at first"}), TFT_PORTS({"y"}),
     .infer = infer_mod_relu, .decompose = decompose_mod_relu},
    {sizeof(tft_op), TFT_OP_PURE, "z_relu", "x where neither of its parts is negative, else 0",
     TFT_PORTS(COMPLEX_INPUT), TFT_PORTS({"y"}), .infer = infer_like_input, .decompose = decompose_z_relu},
};

tft_error *register_layers(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_OPS(registry, ops);
}
