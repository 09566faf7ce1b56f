/* Turns the nodes of a scope into graph nodes: follows references, repeats `each`, and inlines modules.
 * A node is expanded when it is first referred to, which both orders the graph and finds cycles. */
#include "module.h"

enum { MAX_NODES = 4096 };

/* What one name under `nodes`, or one name of its `each`, stands for: a node or a used module. */
typedef struct instance {
    const char *each_name;
    graph_node *node;
    scope *inner;
} instance;

typedef struct scope_entry {
    enum { ENTRY_WAITING, ENTRY_EXPANDING, ENTRY_DONE } state;
    tft_list instances;
} scope_entry;

static tft_error *expand_entry(scope *outer, int index, place referrer);
static tft_error *resolve(scope *outer, const tree *reference, const char *inline_name, tft_list *edges);

static tft_error *push_edge(tft_arena *arena, tft_list *edges, const graph_node *node, int port)
{
    graph_edge edge = {node, port};
    return tft_list_push(arena, edges, tft_arena_copy(arena, &edge, 1, sizeof edge)) ? NULL : tft_error_no_memory();
}

static tft_error *count_node(loader *from, place at)
{
    if (++from->node_count <= MAX_NODES) return NULL;
    return error_at(at, tft_bad_input("with its modules expanded, the graph has more than %d nodes", MAX_NODES));
}

static tft_error *new_node(scope *outer, const char *name, place at, graph_node **out_node)
{
    *out_node = tft_arena_array(outer->loader->arena, 1, sizeof **out_node);
    if (!*out_node || !name) return tft_error_no_memory();
    **out_node = (graph_node){.name = name, .at = at, .weight_owner = name};
    return count_node(outer->loader, at);
}

static tft_error *append_node(scope *outer, graph_node *node)
{
    tft_list *nodes = &outer->graph->nodes;
    for (int i = 0; i < nodes->count; i++) {
        if (!same(((const graph_node *)nodes->items[i])->name, node->name)) continue;
        return error_at(node->at, tft_bad_input("two nodes would be called \"%s\"", node->name));
    }
    node->index = nodes->count;
    return tft_list_push(outer->loader->arena, nodes, node) ? NULL : tft_error_no_memory();
}

static int input_index(const module *owner, const char *name)
{
    for (int i = 0; i < owner->inputs.count; i++) {
        if (!name || same(((const tree *)owner->inputs.items[i])->text, name)) return i;
    }
    return -1;
}

static tft_error *unknown_name(const module *owner, const tree *keys, const char *name, const char *what)
{
    tft_hint hint = {.wrong = name ? name : ""};
    for (int i = 0; i < tree_count(keys); i++) tft_hint_offer(&hint, tree_key(keys, i)->text);
    for (int i = 0; owner && i < owner->inputs.count; i++)
        tft_hint_offer(&hint, ((const tree *)owner->inputs.items[i])->text);
    return tft_hint_error(&hint, what);
}

static tft_error *pick_instance(const scope_entry *entry, char **rest, const instance **out_instance)
{
    const instance *first = entry->instances.items[0];
    *out_instance = first;
    if (!first->each_name) return NULL;
    if (!*rest) return tft_bad_input("this node has \"each\", so name one of them, such as .%s", first->each_name);
    tft_hint hint = {.wrong = strsep(rest, ".")};
    for (int i = 0; i < entry->instances.count; i++) {
        *out_instance = entry->instances.items[i];
        if (same((*out_instance)->each_name, hint.wrong)) return NULL;
        tft_hint_offer(&hint, (*out_instance)->each_name);
    }
    return tft_hint_error(&hint, "name");
}

static tft_error *resolve_output(const instance *target, const char *port, place at, tft_list *edges, tft_arena *arena)
{
    if (target->node) {
        int index = port_index(target->node->op->outputs, port);
        if (index < 0) return error_at(at, unknown_port(target->node->op->outputs, port, "output"));
        return push_edge(arena, edges, target->node, index);
    }
    const tree *outputs = target->inner->module->outputs;
    int index = port ? tree_key_index(outputs, port) : 0;
    if (index < 0 || index >= tree_count(outputs)) return error_at(at, unknown_name(NULL, outputs, port, "output"));
    return resolve(target->inner, tree_item(outputs, index), NULL, edges);
}

/* A reference is `input`, `node` or `node.port`, with the name from `each` after the node. */
static tft_error *resolve_name(scope *outer, const tree *reference, tft_list *edges)
{
    tft_arena *arena = outer->loader->arena;
    char *rest = tft_arena_format(arena, "%s", reference->text);
    if (!rest) return tft_error_no_memory();
    int input = input_index(outer->module, rest);
    if (input >= 0) {
        for (int i = 0; i < outer->inputs[input].count; i++) {
            if (edges->count >= MAX_NODES)
                return error_at(reference->at, tft_bad_input("more than %d values", MAX_NODES));
            if (!tft_list_push(arena, edges, outer->inputs[input].items[i])) return tft_error_no_memory();
        }
        return NULL;
    }
    const char *name = strsep(&rest, ".");
    int index = tree_key_index(outer->module->nodes, name);
    if (index < 0)
        return error_at(reference->at, unknown_name(outer->module, outer->module->nodes, name, "node or input"));
    TFT_TRY(expand_entry(outer, index, reference->at));
    const instance *target = NULL;
    TFT_TRY(error_at(reference->at, pick_instance(&outer->nodes[index], &rest, &target)));
    return resolve_output(target, rest, reference->at, edges, arena);
}

static tft_error *expand_node(scope *outer, const tree *map, const char *name, graph_node **out_node);

static tft_error *resolve_inline(scope *outer, const tree *map, const char *name, tft_list *edges)
{
    if (!name || tree_get(map, "use") || tree_get(map, "each")) {
        return error_at(map->at, tft_bad_input("this node cannot be inline: give it a name under \"nodes\""));
    }
    instance made = {0};
    TFT_TRY(expand_node(outer, map, name, &made.node));
    for (const tft_port *port = made.node->op->inputs; port->name; port++) {
        if (!(port->flags & TFT_PORT_WEIGHT)) continue;
        return error_at(map->at,
                        tft_bad_input("%s has weights, so it needs a name under \"nodes\"", made.node->op->name));
    }
    return resolve_output(&made, NULL, map->at, edges, outer->loader->arena);
}

/* Adds the edges that `reference` stands for. An inline node in it is called `inline_name`. */
static tft_error *resolve(scope *outer, const tree *reference, const char *inline_name, tft_list *edges)
{
    if (reference->kind == TREE_SCALAR) return resolve_name(outer, reference, edges);
    if (reference->kind == TREE_MAP) return resolve_inline(outer, reference, inline_name, edges);
    for (int i = 0; i < tree_count(reference); i++) {
        const char *name = inline_name ? tft_arena_format(outer->loader->arena, "%s/%d", inline_name, i) : NULL;
        if (inline_name && !name) return tft_error_no_memory();
        TFT_TRY(resolve(outer, tree_item(reference, i), name, edges));
    }
    return NULL;
}

static tft_error *check_edges(const graph_node *node, const tft_port *port, const tft_list *edges)
{
    if (edges->count > 1 && !(port->flags & TFT_PORT_LIST)) {
        return tft_bad_input("the input \"%s\" takes one value, not %d", port->name, edges->count);
    }
    for (int i = 0; i < edges->count; i++) {
        const graph_edge *edge = edges->items[i];
        const tft_port *source = edge->node->op ? &edge->node->op->outputs[edge->port] : &(const tft_port){0};
        const char *given = source->kind ? source->kind : "tensor";
        const char *wanted = port->kind ? port->kind : "tensor";
        if (same(given, wanted)) continue;
        return tft_bad_input("the input \"%s\" of %s takes a %s, but \"%s\" gives a %s", port->name, node->op->name,
                             wanted, edge->node->name, given);
    }
    return NULL;
}

static tft_error *wire_port(scope *outer, graph_node *node, int port, const tree *reference)
{
    const tft_port *described = &node->op->inputs[port];
    const char *name = tft_arena_format(outer->loader->arena, "%s/%s", node->name, described->name);
    if (!name) return tft_error_no_memory();
    TFT_TRY(resolve(outer, reference, name, &node->inputs[port]));
    return error_in_node(reference->at, node->name, check_edges(node, described, &node->inputs[port]));
}

/* `in` is a mapping by port; or one value or a list, for a first port that is a list or else port by port. */
static const tree *reference_for(const tft_op *op, const tree *in, int port)
{
    if (in && in->kind == TREE_MAP && !tree_get(in, "op")) return tree_get(in, op->inputs[port].name);
    if (op->inputs[0].flags & TFT_PORT_LIST) return port == 0 ? in : NULL;
    return port < tree_list_count(in) ? tree_list_item(in, port) : NULL;
}

static tft_error *check_in(const graph_node *node, const tree *in)
{
    const tft_port *ports = node->op->inputs;
    if (in && in->kind == TREE_MAP && !tree_get(in, "op")) {
        for (int i = 0; i < tree_count(in); i++) {
            const tree *key = tree_key(in, i);
            if (port_index(ports, key->text) < 0)
                return error_in_node(key->at, node->name, unknown_port(ports, key->text, "input"));
        }
        return NULL;
    }
    if ((ports[0].flags & TFT_PORT_LIST) || tree_list_count(in) <= port_count(ports)) return NULL;
    return error_in_node(node->at, node->name,
                         tft_bad_input("%s takes at most %d inputs", node->op->name, port_count(ports)));
}

static tft_error *wire_inputs(scope *outer, const tree *in, graph_node *node)
{
    TFT_TRY(check_in(node, in));
    for (int i = 0; node->op->inputs[i].name; i++) {
        const tft_port *port = &node->op->inputs[i];
        const tree *reference = reference_for(node->op, in, i);
        if (reference) TFT_TRY(wire_port(outer, node, i, reference));
        if (reference || (port->flags & (TFT_PORT_OPTIONAL | TFT_PORT_WEIGHT))) continue;
        return error_in_node(node->at, node->name,
                             tft_bad_input("%s needs the input \"%s\"", node->op->name, port->name));
    }
    return NULL;
}

/* For `else` and `share`, which name one node. */
static tft_error *resolve_node(scope *outer, const graph_node *node, const tree *map, const char *key,
                               const graph_node **out_node)
{
    const tree *reference = tree_get(map, key);
    if (!reference) return NULL;
    const char *name = tft_arena_format(outer->loader->arena, "%s/%s", node->name, key);
    if (!name) return tft_error_no_memory();
    tft_list edges = {0};
    TFT_TRY(resolve(outer, reference, name, &edges));
    const graph_edge *edge = edges.count == 1 ? edges.items[0] : NULL;
    if (!edge || edge->port != 0)
        return error_in_node(reference->at, node->name, tft_bad_input("\"%s\" must name one node", key));
    *out_node = edge->node;
    return NULL;
}

static tft_error *wire_else_and_share(scope *outer, const tree *map, graph_node *node)
{
    TFT_TRY(resolve_node(outer, node, map, "else", &node->otherwise));
    if (node->otherwise) {
        tft_list edges = {.items = (void *[]){&(graph_edge){node->otherwise, 0}}, .count = 1};
        tft_port port = {"else", .kind = node->op->outputs[0].kind};
        TFT_TRY(error_in_node(node->at, node->name, check_edges(node, &port, &edges)));
    }
    const graph_node *owner = NULL;
    TFT_TRY(resolve_node(outer, node, map, "share", &owner));
    if (!owner) return NULL;
    node->weight_owner = owner->weight_owner;
    if (owner->op == node->op) return NULL;
    return error_in_node(node->at, node->name,
                         tft_bad_input("it can share weights only with another %s", node->op->name));
}

static tft_error *read_filters(scope *outer, const tree *weights, graph_node *node)
{
    TFT_TRY(tree_expect(weights, TREE_MAP, "weights"));
    for (int i = 0; i < tree_count(weights); i++) {
        const tree *key = tree_key(weights, i);
        const tree *map = tree_item(weights, i);
        int port = port_index(node->op->inputs, key->text);
        if (port < 0) return error_in_node(key->at, node->name, unknown_port(node->op->inputs, key->text, "weight"));
        TFT_TRY(tree_expect(map, TREE_MAP, "a weight's operator"));
        const char *name = tft_arena_format(outer->loader->arena, "%s/%s", node->name, key->text);
        TFT_TRY(new_node(outer, name, key->at, &node->filters[port]));
        TFT_TRY(node_read_attributes(outer, map, node->filters[port]));
        const tft_op *op = node->filters[port]->op;
        if ((node->op->inputs[port].flags & TFT_PORT_WEIGHT) && op->infer && op->inputs[0].name && !tree_get(map, "in"))
            continue;
        return error_in_node(key->at, node->name,
                             tft_bad_input("\"weights\" maps a weight to a tensor operator with no \"in\""));
    }
    return NULL;
}

static tft_error *expand_node(scope *outer, const tree *map, const char *name, graph_node **out_node)
{
    TFT_TRY(new_node(outer, name, map->at, out_node));
    graph_node *node = *out_node;
    TFT_TRY(node_read_attributes(outer, map, node));
    node->inputs = tft_arena_array(outer->loader->arena, port_count(node->op->inputs), sizeof *node->inputs);
    node->filters = tft_arena_array(outer->loader->arena, port_count(node->op->inputs), sizeof(graph_node *));
    if (!node->inputs || !node->filters) return tft_error_no_memory();
    TFT_TRY(wire_inputs(outer, tree_get(map, "in"), node));
    TFT_TRY(wire_else_and_share(outer, map, node));
    TFT_TRY(read_filters(outer, tree_get(map, "weights"), node));
    return append_node(outer, node);
}

static tft_error *find_import(const scope *outer, const tree *name, const module **out_module)
{
    TFT_TRY(tree_expect(name, TREE_SCALAR, "use"));
    tft_hint hint = {.wrong = name->text};
    for (int i = 0; i < outer->module->imports.count; i++) {
        *out_module = outer->module->imports.items[i];
        if (same((*out_module)->name, name->text)) return NULL;
        tft_hint_offer(&hint, (*out_module)->name);
    }
    return error_at(name->at, tft_hint_error(&hint, "imported module"));
}

tft_error *scope_use_module(const scope *outer, const tree *use, tft_graph *graph, const char *prefix,
                            scope **out_inner)
{
    const module *used = NULL;
    TFT_TRY(count_node(outer->loader, use->at));
    TFT_TRY(find_import(outer, tree_get(use, "use"), &used));
    TFT_TRY(scope_create(outer->loader, used, graph, prefix, out_inner));
    for (int i = 0; i < tree_count(use); i++) {
        const tree *key = tree_key(use, i);
        if (same(key->text, "use") || same(key->text, "in") || same(key->text, "each")) continue;
        int index = module_param_index(used, key->text);
        if (index < 0) return error_at(key->at, module_unknown_param(used, key->text));
        const tree *value = NULL;
        TFT_TRY(scope_substitute(outer, tree_item(use, i), &value));
        TFT_TRY(scope_set_param(*out_inner, index, value));
    }
    return scope_finish_params(*out_inner, use->at);
}

static tft_error *expand_nodes(scope *outer)
{
    int count = tree_count(outer->module->nodes);
    outer->nodes = tft_arena_array(outer->loader->arena, count, sizeof *outer->nodes);
    if (!outer->nodes) return tft_error_no_memory();
    TFT_TRY(scope_check_defaults(outer));
    for (int i = 0; i < count; i++) TFT_TRY(expand_entry(outer, i, tree_key(outer->module->nodes, i)->at));
    return NULL;
}

static tft_error *wire_module(scope *outer, const tree *use, scope *inner)
{
    const tree *in = tree_get(use, "in");
    bool by_name = in && in->kind == TREE_MAP;
    const module *used = inner->module;
    int count = by_name ? tree_count(in) : tree_list_count(in);
    for (int i = 0; i < count; i++) {
        const tree *reference = by_name ? tree_item(in, i) : tree_list_item(in, i);
        int input = by_name ? input_index(used, tree_key(in, i)->text) : i;
        if (input < 0) return error_at(tree_key(in, i)->at, unknown_name(used, NULL, tree_key(in, i)->text, "input"));
        if (input >= used->inputs.count)
            return error_at(use->at, tft_bad_input("%s takes at most %d inputs", used->name, input));
        const char *name = tft_arena_format(outer->loader->arena, "%s%s", inner->prefix,
                                            ((const tree *)used->inputs.items[input])->text);
        TFT_TRY(name ? resolve(outer, reference, name, &inner->inputs[input]) : tft_error_no_memory());
    }
    for (int i = 0; i < used->required_count; i++) {
        const char *name = ((const tree *)used->inputs.items[i])->text;
        if (by_name ? tree_get(in, name) != NULL : i < count) continue;
        return error_at(use->at, tft_bad_input("%s needs the input \"%s\"", used->name, name));
    }
    return NULL;
}

static tft_error *expand_instance(scope *outer, int index, const tree *each_name)
{
    tft_arena *arena = outer->loader->arena;
    const tree *map = tree_item(outer->module->nodes, index);
    const char *name = tft_arena_format(arena, "%s%s%s%s", outer->prefix, tree_key(outer->module->nodes, index)->text,
                                        each_name ? "/" : "", each_name ? each_name->text : "");
    instance *made = tft_arena_array(arena, 1, sizeof *made);
    if (!name || !tft_list_push(arena, &outer->nodes[index].instances, made)) return tft_error_no_memory();
    made->each_name = each_name ? each_name->text : NULL;
    if (!tree_get(map, "use")) return expand_node(outer, map, name, &made->node);
    TFT_TRY(scope_use_module(outer, map, outer->graph, tft_arena_format(arena, "%s/", name), &made->inner));
    TFT_TRY(wire_module(outer, map, made->inner));
    return expand_nodes(made->inner);
}

static tft_error *expand_entry(scope *outer, int index, place referrer)
{
    scope_entry *entry = &outer->nodes[index];
    const tree *key = tree_key(outer->module->nodes, index);
    const tree *map = tree_item(outer->module->nodes, index);
    if (entry->state == ENTRY_DONE) return NULL;
    if (entry->state == ENTRY_EXPANDING) {
        return error_at(referrer, tft_bad_input("node \"%s\" depends on itself: the nodes form a cycle", key->text));
    }
    entry->state = ENTRY_EXPANDING;
    TFT_TRY(check_name(key));
    TFT_TRY(tree_expect(map, TREE_MAP, "a node"));
    const tree *each = NULL;
    TFT_TRY(scope_substitute(outer, tree_get(map, "each"), &each));
    if (each && !tree_list_count(each)) return error_at(map->at, tft_bad_input("\"each\" needs at least one name"));
    if (!each) TFT_TRY(expand_instance(outer, index, NULL));
    for (int i = 0; i < tree_list_count(each); i++) {
        TFT_TRY(check_name(tree_list_item(each, i)));
        TFT_TRY(expand_instance(outer, index, tree_list_item(each, i)));
    }
    entry->state = ENTRY_DONE;
    return NULL;
}

static tft_error *expand_output(scope *outer, const tree *key, const tree *reference)
{
    tft_arena *arena = outer->loader->arena;
    tft_list edges = {0};
    TFT_TRY(check_name(key));
    TFT_TRY(resolve(outer, reference, NULL, &edges));
    if (edges.count > 1) return error_at(key->at, tft_bad_input("the output \"%s\" must be one value", key->text));
    graph_output output = {key->text, edges.count ? edges.items[0] : NULL};
    bool kept = tft_list_push(arena, &outer->graph->outputs, tft_arena_copy(arena, &output, 1, sizeof output));
    return kept ? NULL : tft_error_no_memory();
}

tft_error *scope_expand_graph(scope *outer)
{
    const module *source = outer->module;
    for (int i = 0; i < source->inputs.count; i++) {
        const tree *name = source->inputs.items[i];
        graph_node *node = NULL;
        TFT_TRY(new_node(outer, name->text, name->at, &node));
        node->required = i < source->required_count;
        TFT_TRY(append_node(outer, node));
        TFT_TRY(push_edge(outer->loader->arena, &outer->inputs[i], node, 0));
    }
    TFT_TRY(expand_nodes(outer));
    for (int i = 0; i < tree_count(source->outputs); i++) {
        TFT_TRY(expand_output(outer, tree_key(source->outputs, i), tree_item(source->outputs, i)));
    }
    return NULL;
}
