/* Reverse-mode differentiation over the lowered nodes. */
#include "node.h"

void tft_value_track(tft_value *value)
{
    if (value) value->tracked = true;
}

tft_value *tft_gradient_of(const tft_value *value)
{
    return value ? value->gradient : NULL;
}

bool tft_gradient_wanted(const tft_value *value)
{
    return value && value->tracked;
}

void tft_gradient_add(tft_builder *builder, tft_value *value, tft_value *gradient)
{
    if (!gradient || !tft_gradient_wanted(value)) return;
    if (!tft_tensor_same_shape(&value->tensor, &gradient->tensor)) {
        tft_builder_fail(builder,
                         tft_failure("a gradient rule gives %s for a value that is %s",
                                     tft_tensor_text(&gradient->tensor).text, tft_tensor_text(&value->tensor).text));
        return;
    }
    value->gradient = value->gradient ? builder_role(builder, TFT_ROLE_ADD, value->gradient, gradient, 0) : gradient;
}

static bool has_output_gradient(const tft_node *node)
{
    const tft_value *output = NULL;
    for (walk at = {0}; (output = next_output(node, &at));) {
        if (output->gradient) return true;
    }
    return false;
}

void tft_builder_differentiate(tft_builder *builder, tft_value *result, tft_value *seed)
{
    const char *name = builder->name;
    place at = builder->at;
    int forward_count = builder->nodes.count;
    builder->backward = true;
    tft_gradient_add(builder, result, seed);
    for (int i = forward_count - 1; i >= 0 && !builder->error; i--) {
        tft_node *node = builder->nodes.items[i];
        if (!node->op || !has_output_gradient(node)) continue;
        builder->name = node->name;
        builder->at = node->at;
        if (node->op->gradient) {
            node->op->gradient(node, builder);
        } else {
            tft_builder_fail(builder,
                             tft_bad_input("%s has no gradient, so nothing before it can be trained", node->op->name));
        }
    }
    builder->backward = false;
    builder->name = name;
    builder->at = at;
}
