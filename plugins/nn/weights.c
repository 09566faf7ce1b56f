/* Declaring weights. They start as PyTorch's dense layers do: uniform within 1 / sqrt(inputs). */
#include "nn.h"

tft_error *count_groups(const tft_node *node, const tft_tensor *x, int64_t *out_groups)
{
    bool grouped = tft_node_int(node, "grouped");
    *out_groups = grouped ? tft_tensor_size(x, -2) : 0;
    if (x->rank >= 2 + grouped && tft_dtype_is_float(x->dtype)) return NULL;
    return tft_bad_input("the input must be floats with at least %d axes, but is %s", 2 + grouped,
                         tft_tensor_text(x).text);
}

static tft_tensor vector_shape(int64_t groups, int64_t size)
{
    return groups ? TFT_TENSOR(TFT_F32, groups, size) : TFT_TENSOR(TFT_F32, size);
}

/* A matrix that the node's `weights` has already rounded keeps that rule. */
tft_error *quantize_matrix(tft_node *node, const char *port)
{
    const char *rule = tft_node_string(node, "quantize");
    tft_value *weight = tft_node_input(node, port);
    if (!rule || strcmp(rule, "none") == 0 || !weight || origin_named(weight, "quantize")) return NULL;
    tft_builder *builder = tft_node_builder(node);
    tft_node_replace_input(node, port,
                           TFT_APPLY(builder, "quantize", TFT_IN("weight", weight), TFT_STRING("rule", rule)));
    return tft_builder_error(builder);
}

tft_error *need_matrix(tft_node *node, const char *port, int64_t groups, int64_t rows, int64_t columns)
{
    tft_tensor shape = groups ? TFT_TENSOR(TFT_F32, groups, rows, columns) : TFT_TENSOR(TFT_F32, rows, columns);
    TFT_TRY(tft_node_need_weight(node, port, shape, (tft_weight_start){0, 1 / sqrt((double)columns)}));
    return quantize_matrix(node, port);
}

tft_error *need_bias(tft_node *node, const char *port, int64_t groups, int64_t size, int64_t fan_in)
{
    return tft_node_need_weight(node, port, vector_shape(groups, size),
                                (tft_weight_start){0, 1 / sqrt((double)fan_in)});
}

tft_error *need_filled(tft_node *node, const char *port, int64_t groups, int64_t size, double value)
{
    return tft_node_need_weight(node, port, vector_shape(groups, size), (tft_weight_start){value, 0});
}

tft_tensor with_width(const tft_tensor *like, int64_t width, tft_dtype dtype)
{
    tft_tensor shape = *like;
    if (shape.rank) shape.shape[shape.rank - 1] = width;
    return tft_tensor_like(&shape, dtype);
}
