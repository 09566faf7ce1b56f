/* Shorthand for emitting the tensor plugin's operators from a rule. Negative axes count from the end. */
#ifndef TFTRUN_EMIT_H
#define TFTRUN_EMIT_H

#include <stdio.h>
#include <string.h>
#include <tftrun/builder.h>

static inline int64_t tft_size(const tft_value *x, int axis)
{
    return tft_tensor_size(tft_value_tensor(x), axis);
}

static inline int tft_rank(const tft_value *x)
{
    return tft_value_tensor(x)->rank;
}

static inline tft_value *tft_unary(tft_builder *builder, const char *op, tft_value *x)
{
    return TFT_APPLY(builder, op, TFT_IN("x", x));
}

static inline tft_value *tft_binary(tft_builder *builder, const char *op, tft_value *x, tft_value *y)
{
    return TFT_APPLY(builder, op, TFT_IN("x", x), TFT_IN("y", y));
}

static inline tft_value *tft_ternary(tft_builder *builder, const char *op, tft_value *x, tft_value *y, tft_value *z)
{
    return TFT_APPLY(builder, op, TFT_IN("x", x), TFT_IN("y", y), TFT_IN("z", z));
}

static inline tft_value *tft_add(tft_builder *builder, tft_value *x, tft_value *y)
{
    return tft_binary(builder, "add", x, y);
}

static inline tft_value *tft_multiply(tft_builder *builder, tft_value *x, tft_value *y)
{
    return tft_binary(builder, "multiply", x, y);
}

static inline tft_value *tft_matmul(tft_builder *builder, tft_value *x, tft_value *y)
{
    return tft_binary(builder, "matmul", x, y);
}

static inline tft_value *tft_scalar(tft_builder *builder, double value)
{
    float narrow = (float)value;
    return tft_builder_constant(builder, tft_tensor_make(TFT_F32, 0, NULL), &narrow);
}

static inline tft_value *tft_scale(tft_builder *builder, tft_value *x, double factor)
{
    return tft_multiply(builder, x, tft_scalar(builder, factor));
}

/* Takes the shape and the axis names of `like`. */
static inline tft_value *tft_reshape(tft_builder *builder, tft_value *x, tft_tensor like)
{
    const char *axes[TFT_MAX_RANK];
    for (int axis = 0; axis < like.rank; axis++) axes[axis] = like.axes[axis] ? like.axes[axis] : "";
    return TFT_APPLY(builder, "reshape", TFT_IN("x", x), TFT_INTS("shape", like.shape, like.rank),
                     TFT_STRINGS("axes", axes, like.rank));
}
#define TFT_RESHAPE(builder, x, ...) tft_reshape((builder), (x), TFT_TENSOR(TFT_F32, __VA_ARGS__))

static inline tft_value *tft_reshape_like(tft_builder *builder, tft_value *x, const tft_value *like)
{
    return tft_reshape(builder, x, *tft_value_tensor(like));
}

static inline tft_value *tft_broadcast(tft_builder *builder, tft_value *x, tft_tensor like)
{
    return TFT_APPLY(builder, "broadcast", TFT_IN("x", x), TFT_INTS("shape", like.shape, like.rank));
}

static inline tft_value *tft_zeros(tft_builder *builder, tft_tensor like)
{
    return tft_broadcast(builder, tft_scalar(builder, 0), like);
}

/* Exchanges two axes. */
static inline tft_value *tft_swap(tft_builder *builder, tft_value *x, int first, int second)
{
    int rank = tft_rank(x);
    int64_t order[TFT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        order[axis] = axis == first || axis == first + rank ? second : axis;
        if (axis == second || axis == second + rank) order[axis] = first;
    }
    return TFT_APPLY(builder, "permute", TFT_IN("x", x), TFT_INTS("order", order, rank));
}

static inline tft_value *tft_slice(tft_builder *builder, tft_value *x, int axis, int64_t start, int64_t size)
{
    return TFT_APPLY(builder, "slice", TFT_IN("x", x), TFT_INT("axis", axis), TFT_INT("start", start),
                     TFT_INT("size", size));
}

static inline tft_value *tft_concat(tft_builder *builder, tft_value *const *parts, int count, int axis)
{
    return TFT_APPLY(builder, "concat", TFT_INS("x", parts, count), TFT_INT("axis", axis));
}

/* These keep the axis, with size 1. */
static inline tft_value *tft_sum(tft_builder *builder, tft_value *x, int axis)
{
    return TFT_APPLY(builder, "sum", TFT_IN("x", x), TFT_INT("axis", axis));
}

static inline tft_value *tft_mean(tft_builder *builder, tft_value *x, int axis)
{
    return tft_scale(builder, tft_sum(builder, x, axis), 1.0 / (double)tft_size(x, axis));
}

/* The sum of all elements, as a scalar. */
static inline tft_value *tft_total(tft_builder *builder, tft_value *x)
{
    tft_value *flat = TFT_RESHAPE(builder, x, tft_tensor_count(tft_value_tensor(x)));
    return tft_reshape(builder, tft_sum(builder, flat, 0), tft_tensor_make(TFT_F32, 0, NULL));
}

/* The gradient of one of a node's outputs, and the way to pass one on to an input. */
static inline tft_value *tft_output_gradient(const tft_node *node, const char *port)
{
    return tft_gradient_of(tft_node_output(node, port));
}

static inline void tft_input_gradient(const tft_node *node, const char *port, tft_value *gradient)
{
    tft_gradient_add(tft_node_builder(node), tft_node_input(node, port), gradient);
}

/* The node's attribute `stream` if it is set; otherwise a number that follows from the node's name. */
static inline int64_t tft_random_stream(const tft_node *node)
{
    if (tft_node_has(node, "stream")) return tft_node_int(node, "stream");
    const char *name = tft_node_name(node);
    return (int64_t)(tft_hash(TFT_HASH_START, name, strlen(name)) >> 33);
}

/* Reads an attribute that gives an axis of `tensor` by name or by number. */
static inline tft_error *tft_node_axis(const tft_node *node, const char *attr, const tft_tensor *tensor, int *out_axis)
{
    tft_hint hint = {.wrong = tft_node_string(node, attr)};
    for (int axis = 0; axis < tensor->rank; axis++) {
        char forward[16];
        char backward[16];
        snprintf(forward, sizeof forward, "%d", axis);
        snprintf(backward, sizeof backward, "%d", axis - tensor->rank);
        bool named = tensor->axes[axis] && strcmp(tensor->axes[axis], hint.wrong) == 0;
        *out_axis = axis;
        if (named || strcmp(forward, hint.wrong) == 0 || strcmp(backward, hint.wrong) == 0) return NULL;
        if (tensor->axes[axis]) tft_hint_offer(&hint, tensor->axes[axis]);
    }
    *out_axis = 0;
    return tft_error_context(tft_hint_error(&hint, "axis"), "the input is %s", tft_tensor_text(tensor).text);
}

/* The same, for rules and kernels, which run after `infer` has checked it. */
static inline int tft_checked_axis(const tft_node *node, const tft_tensor *tensor)
{
    int axis = 0;
    tft_error_destroy(tft_node_axis(node, "axis", tensor, &axis));
    return axis;
}

#endif
