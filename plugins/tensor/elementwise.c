/* Functions of one, two or three tensors, element by element. Shapes repeat by NumPy's rule. */
#include "tensor_ops.h"

/* What a gradient rule works with: the inputs, the result and the result's gradient. */
typedef struct terms {
    tft_builder *builder;
    tft_value *x, *y, *z;
    tft_value *result;
    tft_value *gradient;
} terms;

typedef struct function {
    const char *name;
    int arity;
    const char *doc;
    /* The gradient for input `which`, in the result's shape, or NULL. No rule: no input has one. */
    tft_value *(*rule)(const terms *t, int which);
} function;

static tft_value *times(const terms *t, tft_value *slope)
{
    return tft_multiply(t->builder, t->gradient, slope);
}

static tft_value *one_minus(const terms *t, tft_value *value)
{
    return tft_binary(t->builder, "subtract", tft_scalar(t->builder, 1), value);
}

static tft_value *where_greater(const terms *t, tft_value *a, tft_value *b, tft_value *then, tft_value *otherwise)
{
    return tft_ternary(t->builder, "select", tft_binary(t->builder, "greater", a, b), then, otherwise);
}

static tft_value *identity_rule(const terms *t, int which TFT_UNUSED)
{
    return t->gradient;
}

static tft_value *exp_rule(const terms *t, int which TFT_UNUSED)
{
    return times(t, t->result);
}

static tft_value *log_rule(const terms *t, int which TFT_UNUSED)
{
    return tft_binary(t->builder, "divide", t->gradient, t->x);
}

static tft_value *sqrt_rule(const terms *t, int which TFT_UNUSED)
{
    return tft_binary(t->builder, "divide", t->gradient, tft_scale(t->builder, t->result, 2));
}

static tft_value *tanh_rule(const terms *t, int which TFT_UNUSED)
{
    return times(t, one_minus(t, tft_multiply(t->builder, t->result, t->result)));
}

static tft_value *sigmoid_rule(const terms *t, int which TFT_UNUSED)
{
    return times(t, tft_multiply(t->builder, t->result, one_minus(t, t->result)));
}

static tft_value *elu_rule(const terms *t, int which TFT_UNUSED)
{
    tft_value *below = tft_ternary(t->builder, "multiply_add", t->gradient, t->result, t->gradient);
    return where_greater(t, t->result, tft_scalar(t->builder, 0), t->gradient, below);
}

static tft_value *relu_rule(const terms *t, int which TFT_UNUSED)
{
    tft_value *zero = tft_scalar(t->builder, 0);
    return where_greater(t, t->result, zero, t->gradient, zero);
}

static tft_value *subtract_rule(const terms *t, int which)
{
    return which == 0 ? t->gradient : tft_scale(t->builder, t->gradient, -1);
}

static tft_value *multiply_rule(const terms *t, int which)
{
    return which == 2 ? t->gradient : times(t, which == 0 ? t->y : t->x);
}

static tft_value *divide_rule(const terms *t, int which)
{
    tft_value *quotient = tft_binary(t->builder, "divide", t->gradient, t->y);
    return which == 0 ? quotient : tft_scale(t->builder, tft_multiply(t->builder, quotient, t->result), -1);
}

static tft_value *maximum_rule(const terms *t, int which)
{
    tft_value *zero = tft_scalar(t->builder, 0);
    return where_greater(t, t->y, t->x, which == 0 ? zero : t->gradient, which == 0 ? t->gradient : zero);
}

static tft_value *select_rule(const terms *t, int which)
{
    if (which == 0) return NULL;
    tft_value *zero = tft_scalar(t->builder, 0);
    return tft_ternary(t->builder, "select", t->x, which == 1 ? t->gradient : zero, which == 1 ? zero : t->gradient);
}

static tft_value *pinball_rule(const terms *t, int which)
{
    if (which == 2) return NULL;
    tft_value *gradient = times(t, tft_ternary(t->builder, "pinball_slope", t->x, t->y, t->z));
    return which == 0 ? gradient : tft_scale(t->builder, gradient, -1);
}

static const function functions[] = {
    {"copy", 1, "x, in row-major order", identity_rule},
    {"exp", 1, "e to the power x", exp_rule},
    {"log", 1, "The natural logarithm of x", log_rule},
    {"sqrt", 1, "The square root of x", sqrt_rule},
    {"tanh", 1, "The hyperbolic tangent of x", tanh_rule},
    {"sigmoid", 1, "1 / (1 + exp(-x))", sigmoid_rule},
    {"elu", 1, "x where it is positive, else exp(x) - 1", elu_rule},
    {"relu", 1, "x where it is positive, else 0", relu_rule},
    {"is_finite", 1, "1 where x is finite, else 0"},
    {"add", 2, "x + y", identity_rule},
    {"subtract", 2, "x - y", subtract_rule},
    {"multiply", 2, "x y", multiply_rule},
    {"divide", 2, "x / y", divide_rule},
    {"maximum", 2, "y where it is greater than x, else x", maximum_rule},
    {"greater", 2, "1 where x > y, else 0"},
    {"select", 3, "y where x is not 0, else z", select_rule},
    {"multiply_add", 3, "x y + z", multiply_rule},
};

/* Only rewrites emit these, so a backend may leave them out. */
static const function internal_functions[] = {
    {"encode", 2, "For a slot y of 0 or more, 1 where x is y; for -1, x; for -2, 1; else 0"},
    {"pinball", 3, "The loss of the forecast x of quantile z, where the target y is finite; else 0", pinball_rule},
    {"pinball_slope", 3, "The derivative of pinball by x"},
};

static const char *const port_names[] = {"x", "y", "z"};

static tft_error *infer(tft_node *node)
{
    tft_tensor shape = *tft_input_tensor(node, "x");
    tft_dtype widest = shape.dtype;
    for (int i = 1; i < TFT_COUNT(port_names) && tft_node_input(node, port_names[i]); i++) {
        const tft_tensor *input = tft_input_tensor(node, port_names[i]);
        TFT_TRY(broadcast_shapes(&shape, input, 0, &shape));
        if (input->dtype > widest) widest = input->dtype;
    }
    shape.dtype = tft_node_has(node, "type") ? tft_dtype_from_name(tft_node_string(node, "type")) : widest;
    return tft_node_set_output(node, NULL, shape);
}

static void gradient(tft_node *node, tft_builder *builder)
{
    const function *described = tft_node_op(node)->data;
    terms t = {builder,
               tft_node_input(node, "x"),
               tft_node_input(node, "y"),
               tft_node_input(node, "z"),
               tft_node_output(node, NULL),
               tft_output_gradient(node, NULL)};
    for (int i = 0; i < TFT_COUNT(port_names) && described->rule; i++) {
        if (!tft_gradient_wanted(tft_node_input(node, port_names[i]))) continue;
        unbroadcast_gradient(node, port_names[i], described->rule(&t, i));
    }
}

static tft_error *add_function(tft_registry *registry, const function *described, uint32_t flags)
{
    static const tft_port inputs[][4] = {{{"x"}}, {{"x"}, {"y"}}, {{"x"}, {"y"}, {"z"}}};
    static const tft_port outputs[2] = {{"result"}};
    static const tft_attr attrs[2] = {{"type", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL,
                                       .limits = "bool|u8|i8|i32|i64|f16|bf16|f32|f64|c64|c128",
                                       .doc = "The result's element type; by default the widest input's"}};
    tft_op op = {sizeof op, flags, described->name, described->doc, inputs[described->arity - 1],
                 outputs,   attrs, described,       infer,          gradient};
    return tft_registry_add_op(registry, &op);
}

tft_error *register_elementwise(tft_registry *registry)
{
    for (int i = 0; i < TFT_COUNT(functions); i++) TFT_TRY(add_function(registry, &functions[i], TFT_OP_PURE));
    for (int i = 0; i < TFT_COUNT(internal_functions); i++) {
        TFT_TRY(add_function(registry, &internal_functions[i], TFT_OP_PURE | TFT_OP_INTERNAL));
    }
    return NULL;
}
