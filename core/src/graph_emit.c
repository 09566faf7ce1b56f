/* Emits a model graph into a builder. Only the nodes that a requested output needs are emitted. */
#include <tftrun/c_locale.h>

#include "node.h"

typedef struct emission {
    tft_builder *builder;
    const tft_binding *inputs;
    int input_count;
    tft_node **nodes; /* by graph index; NULL when absent */
    bool *visited;
} emission;

bool node_is_present(const tft_node *node)
{
    for (int i = 0; node->op->attrs[i].name; i++) {
        if (!node->settings[i].present && !(node->op->attrs[i].flags & TFT_ATTR_OPTIONAL)) return false;
    }
    for (int i = 0; node->op->inputs[i].name; i++) {
        if (!node->inputs[i].count && !(node->op->inputs[i].flags & (TFT_PORT_OPTIONAL | TFT_PORT_WEIGHT)))
            return false;
    }
    return true;
}

int otherwise_port(const graph_node *source, int port)
{
    if (!source->otherwise) return -1;
    if (port == 0) return 0;
    return source->otherwise->op ? port_index(source->otherwise->op->outputs, source->op->outputs[port].name) : -1;
}

static tft_node *node_from(tft_builder *builder, const graph_node *source)
{
    tft_node *node = builder_new_node(builder, source->op);
    if (!node) return NULL;
    node->source = source;
    node->settings = source->settings;
    node->name = source->name;
    node->at = source->at;
    return node;
}

/* A complaint that opens with an attribute's name is about its value, which may come from another file or from the
 * command line. Takes `error`, and returns it with that place instead of the node's. */
static tft_error *blame_attribute(const tft_node *node, tft_error *error)
{
    const char *about_node = strstr(tft_error_message(error), "node \"");
    const char *complaint = about_node ? strstr(about_node, "\": ") : NULL;
    for (int i = 0; complaint && node->op->attrs[i].name; i++) {
        const char *name = node->op->attrs[i].name;
        size_t length = strlen(name);
        if (!node->settings[i].at || strncmp(complaint + 3, name, length) != 0 || complaint[3 + length] != ' ')
            continue;
        tft_error *moved = tft_error_new(tft_error_get_kind(error), "%s", about_node);
        tft_error_destroy(error);
        return error_at(*node->settings[i].at, moved);
    }
    return error;
}

static void lower_in_place(tft_builder *builder, tft_node *node)
{
    bool had_failed = builder->error;
    const char *name = builder->name;
    place at = builder->at;
    builder->name = node->name;
    builder->at = node->at;
    if (!node->op->infer) {
        tft_builder_fail(builder, tft_bad_input("%s belongs in a pipeline, not in a model", node->op->name));
    }
    builder_lower(builder, node);
    if (builder->error && !had_failed) builder->error = blame_attribute(node, builder->error);
    builder->name = name;
    builder->at = at;
}

tft_value *emit_weight_filter(tft_builder *builder, const graph_node *filter, tft_value *weight)
{
    tft_node *node = node_from(builder, filter);
    if (!node || !builder_push(builder, &node->inputs[0], weight)) return NULL;
    if (!node_is_present(node)) return weight;
    lower_in_place(builder, node);
    return builder->error ? NULL : tft_node_output(node, NULL);
}

static tft_value *graph_input(const emission *work, const graph_node *source)
{
    for (int i = 0; i < work->input_count; i++) {
        if (work->inputs[i].value && same(work->inputs[i].name, source->name)) return work->inputs[i].value;
    }
    if (source->required) {
        tft_builder_fail(work->builder,
                         error_at(source->at, tft_bad_input("nothing gives the model its input \"%s\"", source->name)));
    }
    return NULL;
}

static void add_values(emission *work, graph_edge edge, tft_list *values);

static tft_node *emit_node(emission *work, const graph_node *source)
{
    tft_node *node = node_from(work->builder, source);
    if (!node) return NULL;
    for (int port = 0; source->op->inputs[port].name; port++) {
        for (int i = 0; i < source->inputs[port].count; i++) {
            add_values(work, *(const graph_edge *)source->inputs[port].items[i], &node->inputs[port]);
        }
        if (node->inputs[port].count <= 1 || (source->op->inputs[port].flags & TFT_PORT_LIST)) continue;
        tft_builder_fail(work->builder, error_in_node(source->at, source->name,
                                                      tft_bad_input("the input \"%s\" takes one value",
                                                                    source->op->inputs[port].name)));
    }
    if (work->builder->error || !node_is_present(node)) return NULL;
    lower_in_place(work->builder, node);
    return work->builder->error ? NULL : node;
}

static void add_values(emission *work, graph_edge edge, tft_list *values)
{
    const graph_node *source = edge.node;
    if (!source->op) {
        tft_value *input = graph_input(work, source);
        if (input) builder_push(work->builder, values, input);
        return;
    }
    if (!work->visited[source->index]) work->nodes[source->index] = emit_node(work, source);
    work->visited[source->index] = true;
    const tft_node *node = work->nodes[source->index];
    if (!node) {
        int port = otherwise_port(source, edge.port);
        if (port >= 0) add_values(work, (graph_edge){source->otherwise, port}, values);
        return;
    }
    for (int i = 0; i < node->outputs[edge.port].count; i++)
        builder_push(work->builder, values, node->outputs[edge.port].items[i]);
}

void tft_graph_emit(const tft_graph *graph, tft_builder *builder, const tft_binding *inputs, int input_count,
                    tft_binding *outputs, int output_count)
{
    TFT_USE_C_LOCALE();
    emission work = {.builder = builder, .inputs = inputs, .input_count = input_count};
    work.nodes = tft_builder_alloc(builder, graph->nodes.count, sizeof(tft_node *));
    work.visited = tft_builder_alloc(builder, graph->nodes.count, sizeof *work.visited);
    for (int i = 0; i < output_count; i++) {
        tft_list values = {0};
        for (int j = 0; work.nodes && work.visited && j < graph->outputs.count; j++) {
            const graph_output *output = graph->outputs.items[j];
            if (output->edge && same(output->name, outputs[i].name)) add_values(&work, *output->edge, &values);
        }
        outputs[i].value = values.count && !builder->error ? values.items[0] : NULL;
    }
}
