/* Reverse-mode differentiation over the lowered nodes. */
#include <tftrun/c_locale.h>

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
    if (value->gradient_is_finished)
        tft_builder_fail(builder,
                         tft_failure("a gradient rule adds to %s before any node reads it", value->weight_name));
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

static void find_first_readers(const tft_builder *builder)
{
    for (int i = 0; i < builder->weights.count; i++)
        tft_builder_weight(builder, i)->first_reader = builder->nodes.count;
    for (int i = builder->nodes.count - 1; i >= 0; i--) {
        const tft_node *node = builder->nodes.items[i];
        tft_value *input = NULL;
        for (walk at = {0}; node->op && (input = next_input(node, &at));) input->first_reader = i;
    }
}

static void apply_rule(tft_builder *builder, tft_node *node)
{
    if (!node->op || !has_output_gradient(node)) return;
    builder->name = node->name;
    builder->at = node->at;
    if (node->op->gradient) {
        node->op->gradient(node, builder);
    } else {
        tft_builder_fail(builder,
                         tft_bad_input("%s has no gradient, so nothing before it can be trained", node->op->name));
    }
}

void tft_builder_differentiate_in_turn(tft_builder *builder, tft_value *result, tft_value *seed,
                                       void (*finished)(void *self, int weight), void *self)
{
    TFT_USE_C_LOCALE();
    const char *name = builder->name;
    place at = builder->at;
    int forward_count = builder->nodes.count;
    int unfinished = finished ? builder->weights.count : 0;
    find_first_readers(builder);
    builder->backward = true;
    tft_gradient_add(builder, result, seed);
    for (int i = forward_count - 1; i >= 0 && !builder->error; i--) {
        apply_rule(builder, builder->nodes.items[i]);
        builder->name = name;
        builder->at = at;
        while (unfinished && tft_builder_weight(builder, unfinished - 1)->first_reader >= i) {
            tft_builder_weight(builder, --unfinished)->gradient_is_finished = true;
            finished(self, unfinished);
        }
    }
    builder->backward = false;
}

void tft_builder_differentiate(tft_builder *builder, tft_value *result, tft_value *seed)
{
    tft_builder_differentiate_in_turn(builder, result, seed, NULL, NULL);
}
