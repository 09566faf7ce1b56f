/* Reads the operator and the attributes of one node. */
#include "module.h"

static const char *const node_keys[] = {"op", "in", "each", "else", "share", "weights"};

static tft_error *check_key(const graph_node *node, const tree *key)
{
    if (attr_index(node->op->attrs, key->text) >= 0) return NULL;
    tft_hint hint = {.wrong = key->text};
    for (const tft_attr *attr = node->op->attrs; attr->name; attr++) tft_hint_offer(&hint, attr->name);
    for (int i = 0; i < TFT_COUNT(node_keys); i++) {
        if (same(node_keys[i], key->text)) return NULL;
        tft_hint_offer(&hint, node_keys[i]);
    }
    return error_in_node(key->at, node->name, tft_hint_error(&hint, "key"));
}

static tft_error *read_graph(const scope *outer, const tft_attr *attr, const tree *value, setting *out)
{
    TFT_TRY(tree_expect(value, TREE_MAP, attr->name));
    if (!tree_get(value, "use") || tree_get(value, "in") || tree_get(value, "each")) {
        return error_at(value->at, tft_bad_input("%s must be {use: MODULE} with the module's parameters", attr->name));
    }
    tft_graph *graph = tft_arena_array(outer->loader->arena, 1, sizeof *graph);
    if (!graph) return tft_error_no_memory();
    *out = (setting){.present = true, .count = 1, .graph = graph};
    scope *inner = NULL;
    TFT_TRY(scope_use_module(outer, value, graph, "", &inner));
    graph->origin = inner;
    return scope_expand_graph(inner);
}

static tft_error *read_attribute(const scope *outer, const tree *map, graph_node *node, int index)
{
    const tft_attr *attr = &node->op->attrs[index];
    setting *out = &node->settings[index];
    const tree *written = tree_get(map, attr->name);
    if (!written) written = tree_get(outer->module->defaults, attr->name);
    const tree *value = NULL;
    TFT_TRY(scope_substitute(outer, written, &value));
    if (value && attr->type == TFT_ATTR_GRAPH) return read_graph(outer, attr, value, out);
    if (value) return setting_from_tree(outer->loader->arena, attr, value, out);
    if (attr->fallback) return setting_parse_typed(outer->loader->arena, attr, attr->fallback, out);
    if (written || (attr->flags & TFT_ATTR_OPTIONAL)) return NULL;
    return error_in_node(node->at, node->name,
                         tft_bad_input("%s needs \"%s\" (%s)", node->op->name, attr->name, attr->doc));
}

static tft_error *read_op(const scope *outer, const tree *map, graph_node *node)
{
    const tree *op = NULL;
    TFT_TRY(scope_substitute(outer, tree_get(map, "op"), &op));
    if (!op) return error_in_node(node->at, node->name, tft_bad_input("it needs \"op\" or \"use\""));
    TFT_TRY(tree_expect(op, TREE_SCALAR, "op"));
    TFT_TRY(error_in_node(op->at, node->name, tft_registry_find_op(outer->loader->registry, op->text, &node->op)));
    if (!outer->loader->pure_only || (node->op->flags & TFT_OP_PURE)) return NULL;
    return error_in_node(op->at, node->name, tft_bad_input("a saved model cannot hold the operator %s", op->text));
}

tft_error *node_read_attributes(const scope *outer, const tree *map, graph_node *node)
{
    TFT_TRY(read_op(outer, map, node));
    for (int i = 0; i < tree_count(map); i++) TFT_TRY(check_key(node, tree_key(map, i)));
    int count = attr_count(node->op->attrs);
    node->settings = tft_arena_array(outer->loader->arena, count, sizeof *node->settings);
    if (!node->settings) return tft_error_no_memory();
    for (int i = 0; i < count; i++) TFT_TRY(read_attribute(outer, map, node, i));
    return NULL;
}

static tft_error *check_default(const tft_registry *registry, const tree *key)
{
    tft_hint hint = {.wrong = key->text};
    for (int i = 0; tft_registry_op(registry, i); i++) {
        const tft_op *op = tft_registry_op(registry, i);
        if (op->flags & TFT_OP_INTERNAL) continue;
        if (attr_index(op->attrs, key->text) >= 0) return NULL;
        for (const tft_attr *attr = op->attrs; attr->name; attr++) tft_hint_offer(&hint, attr->name);
    }
    return error_at(key->at, tft_hint_error(&hint, "attribute"));
}

tft_error *scope_check_defaults(const scope *outer)
{
    const tree *defaults = outer->module->defaults;
    for (int i = 0; i < tree_count(defaults); i++)
        TFT_TRY(check_default(outer->loader->registry, tree_key(defaults, i)));
    return NULL;
}
