/* Shape rules that several operators share. */
#include "tensor_ops.h"

tft_error *check_rank(int rank)
{
    return rank <= TFT_MAX_RANK ? NULL : tft_bad_input("a tensor can have at most %d axes", TFT_MAX_RANK);
}

tft_error *broadcast_shapes(const tft_tensor *a, const tft_tensor *b, int ignored, tft_tensor *out_shape)
{
    const tft_tensor *shorter = a->rank >= b->rank ? b : a;
    tft_tensor shape = a->rank >= b->rank ? *a : *b;
    for (int own = 0; own < shorter->rank - ignored; own++) {
        int axis = own + shape.rank - shorter->rank;
        if (shape.shape[axis] == 1) shape.shape[axis] = shorter->shape[own];
        if (!shape.axes[axis]) shape.axes[axis] = shorter->axes[own];
        if (shorter->shape[own] == 1 || shorter->shape[own] == shape.shape[axis]) continue;
        return tft_bad_input("the shapes %s and %s do not fit", tft_tensor_text(a).text, tft_tensor_text(b).text);
    }
    *out_shape = shape;
    return NULL;
}

void unbroadcast_gradient(const tft_node *node, const char *port, tft_value *gradient)
{
    tft_builder *builder = tft_node_builder(node);
    tft_value *input = tft_node_input(node, port);
    if (!gradient || !tft_gradient_wanted(input)) return;

    /* Neighbouring axes that are all summed, or all kept, become one, so that a bias takes a single sum. */
    int64_t runs[TFT_MAX_RANK];
    bool summed[TFT_MAX_RANK];
    int count = 0;
    bool any = false;
    for (int axis = -tft_rank(gradient); axis < 0; axis++) {
        if (tft_size(gradient, axis) == 1) continue;
        bool repeats = tft_size(input, axis) == 1;
        if (!count || summed[count - 1] != repeats) runs[count++] = 1;
        runs[count - 1] *= tft_size(gradient, axis);
        summed[count - 1] = repeats;
        any |= repeats;
    }
    if (any) gradient = tft_reshape(builder, gradient, tft_tensor_make(TFT_F32, count, runs));
    for (int run = 0; run < count; run++) {
        if (summed[run]) gradient = tft_sum(builder, gradient, run);
    }
    tft_gradient_add(builder, input, tft_reshape_like(builder, gradient, input));
}

tft_error *name_axes(const tft_node *node, tft_tensor *tensor)
{
    int count = 0;
    const char *const *names = tft_node_strings(node, "axes", &count);
    if (count && count != tensor->rank) return tft_bad_input("axes has %d names for %d axes", count, tensor->rank);
    for (int axis = 0; axis < count; axis++) tensor->axes[axis] = *names[axis] ? names[axis] : NULL;
    return NULL;
}
