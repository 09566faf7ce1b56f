/* Emitting a node from C, and declaring its outputs. */
#include <tftrun/c_locale.h>

#include "node.h"

static tft_error *set_inputs(tft_node *node, const tft_arg *arg)
{
    int port = port_index(node->op->inputs, arg->name);
    if (port < 0) return unknown_port(node->op->inputs, arg->name, "input");
    tft_value *const *values = arg->items;
    for (int i = 0; i < arg->count; i++) {
        if (values[i] && !tft_list_push(node->arena, &node->inputs[port], values[i])) return tft_error_no_memory();
    }
    return NULL;
}

/* Numbers pass through text, so that they meet the same checks as in a graph, and so that a number can be
 * given where text is expected, as for an axis. */
static const char *item_text(tft_arena *arena, const tft_arg *arg, int index)
{
    if (arg->type == TFT_ATTR_INT || arg->type == TFT_ATTR_INTS) {
        return tft_arena_format(arena, "%lld", (long long)((const int64_t *)arg->items)[index]);
    }
    if (arg->type == TFT_ATTR_FLOAT || arg->type == TFT_ATTR_FLOATS) {
        return tft_arena_format(arena, "%.17g", ((const double *)arg->items)[index]);
    }
    return ((const char *const *)arg->items)[index];
}

static tft_error *set_attribute(tft_node *node, setting *settings, const tft_arg *arg)
{
    int index = attr_index(node->op->attrs, arg->name);
    if (index < 0) return tft_failure("there is no attribute \"%s\"", arg->name);
    tft_arena scratch = {0};
    const char **items = tft_arena_array(&scratch, arg->count, sizeof *items);
    bool whole = items != NULL;
    for (int i = 0; whole && i < arg->count; i++) {
        items[i] = item_text(&scratch, arg, i);
        whole = items[i] != NULL;
    }
    tft_error *error = whole ? setting_parse(node->arena, &node->op->attrs[index], items, arg->count, &settings[index])
                             : tft_error_no_memory();
    tft_arena_clear(&scratch);
    return error;
}

static tft_error *set_arguments(tft_node *node, const tft_arg *args, int arg_count)
{
    const tft_attr *attrs = node->op->attrs;
    setting *settings = tft_arena_array(node->arena, attr_count(attrs), sizeof *settings);
    if (!settings) return tft_error_no_memory();
    node->settings = settings;
    for (int i = 0; i < arg_count; i++) {
        if (args[i].name) TFT_TRY(args[i].type ? set_attribute(node, settings, &args[i]) : set_inputs(node, &args[i]));
    }
    for (int i = 0; attrs[i].name; i++) {
        if (settings[i].present || !attrs[i].fallback) continue;
        TFT_TRY(setting_parse_typed(node->arena, &attrs[i], attrs[i].fallback, &settings[i]));
    }
    return node_is_present(node) ? NULL : tft_failure("a required input or attribute is missing");
}

tft_node *tft_emit(tft_builder *builder, const char *op, const tft_arg *args, int arg_count)
{
    TFT_USE_C_LOCALE();
    if (builder->error) return NULL;
    const tft_registry *registry = builder->device->runtime->registry;
    const tft_op *found = registry_op(registry, op);
    if (!found || !found->infer) {
        tft_builder_fail(builder,
                         registry_mention_refusal(registry, tft_failure("no plugin has the tensor operator %s", op)));
        return NULL;
    }
    tft_node *node = builder_new_node(builder, found);
    if (!node) return NULL;
    tft_builder_fail(builder, tft_error_context(set_arguments(node, args, arg_count), "%s", op));
    builder_lower(builder, node);
    return builder->error ? NULL : node;
}

static tft_error *add_output(tft_node *node, const char *port, tft_value *value)
{
    int index = port_index(node->op->outputs, port);
    if (index < 0) return unknown_port(node->op->outputs, port, "output");
    if (value && builder_push(node->builder, &node->outputs[index], value)) value->producer = node;
    return tft_builder_error(node->builder);
}

tft_error *tft_node_set_output(tft_node *node, const char *port, tft_tensor tensor)
{
    return add_output(node, port, builder_new_value(node->builder, VALUE_COMPUTED, &tensor));
}

tft_error *tft_node_set_view(tft_node *node, const char *port, tft_tensor tensor)
{
    const tft_value *viewed = tft_node_input(node, NULL);
    tft_value *view = builder_new_value(node->builder, VALUE_VIEW, &tensor);
    if (view) {
        view->base = value_root(viewed);
        view->tensor.buffer = NULL;
        if (viewed->kind != VALUE_VIEW) view->tensor.offset_bytes -= viewed->tensor.offset_bytes;
    }
    node->kind = NODE_VIEW;
    return add_output(node, port, view);
}

void tft_node_define(tft_node *node, const char *port, tft_value *value)
{
    int index = port_index(node->op->outputs, port);
    if (index < 0) tft_builder_fail(node->builder, unknown_port(node->op->outputs, port, "output"));
    if (index >= 0 && value) builder_push(node->builder, &node->defined[index], value);
}
