/* Writes an expanded graph as JSON, which the loader reads back as it reads YAML. */
#include "graph.h"

static void write_string(tft_text *text, const char *string)
{
    tft_text_append(text, "\"", 1);
    for (; *string; string++) {
        unsigned char byte = (unsigned char)*string;
        if (byte < ' ' || byte == 0x7f || byte == '"' || byte == '\\') {
            tft_text_format(text, "\\u%04x", byte);
        } else {
            tft_text_append(text, byte == '$' ? "$$" : string, byte == '$' ? 2 : 1);
        }
    }
    tft_text_append(text, "\"", 1);
}

static void write_setting(tft_text *text, const tft_attr *attr, const setting *value)
{
    tft_text_format(text, ", \"%s\": %s", attr->name, !value->present ? "null" : attr_is_list(attr) ? "[" : "");
    for (int i = 0; i < value->count; i++) {
        if (i) tft_text_format(text, ", ");
        if (value->strings) write_string(text, value->strings[i]);
        if (value->floats) tft_text_format(text, "%.17g", value->floats[i]);
        if (!value->ints) continue;
        if (attr->type == TFT_ATTR_BOOL) {
            tft_text_format(text, "%s", value->ints[i] ? "true" : "false");
        } else {
            tft_text_format(text, "%lld", (long long)value->ints[i]);
        }
    }
    if (value->present && attr_is_list(attr)) tft_text_format(text, "]");
}

static tft_error *write_op(tft_text *text, const graph_node *node)
{
    bool savable = node->op->flags & TFT_OP_PURE;
    tft_text_format(text, "{\"op\": \"%s\"", node->op->name);
    for (int i = 0; node->op->attrs[i].name; i++) {
        savable = savable && !node->settings[i].graph;
        write_setting(text, &node->op->attrs[i], &node->settings[i]);
    }
    if (savable) return NULL;
    return error_in_node(node->at, node->name,
                         tft_bad_input("a saved model cannot hold the operator %s", node->op->name));
}

static void write_edge(tft_text *text, const graph_edge *edge)
{
    if (!edge) {
        tft_text_format(text, "null");
    } else if (edge->node->op) {
        tft_text_format(text, "\"%s.%s\"", edge->node->name, edge->node->op->outputs[edge->port].name);
    } else {
        tft_text_format(text, "\"%s\"", edge->node->name);
    }
}

static void write_inputs(tft_text *text, const graph_node *node)
{
    const char *separator = "";
    tft_text_format(text, ", \"in\": {");
    for (int port = 0; node->op->inputs[port].name; port++) {
        const tft_list *edges = &node->inputs[port];
        if (!edges->count && (node->op->inputs[port].flags & (TFT_PORT_OPTIONAL | TFT_PORT_WEIGHT))) continue;
        tft_text_format(text, "%s\"%s\": [", separator, node->op->inputs[port].name);
        for (int i = 0; i < edges->count; i++) {
            if (i) tft_text_format(text, ", ");
            write_edge(text, edges->items[i]);
        }
        tft_text_format(text, "]");
        separator = ", ";
    }
    tft_text_format(text, "}");
}

static tft_error *write_node(tft_text *text, const graph_node *node)
{
    TFT_TRY(write_op(text, node));
    write_inputs(text, node);
    if (node->otherwise) tft_text_format(text, ", \"else\": \"%s\"", node->otherwise->name);
    if (node->weight_owner != node->name) tft_text_format(text, ", \"share\": \"%s\"", node->weight_owner);
    int filters = 0;
    for (int port = 0; node->op->inputs[port].name; port++) {
        if (!node->filters[port]) continue;
        tft_text_format(text, "%s\"%s\": ", filters++ ? ", " : ", \"weights\": {", node->op->inputs[port].name);
        TFT_TRY(write_op(text, node->filters[port]));
        tft_text_format(text, "}");
    }
    tft_text_format(text, "%s", filters ? "}}" : "}");
    return NULL;
}

static void write_input_names(tft_text *text, const tft_graph *graph, bool required)
{
    int written = 0;
    for (int i = 0; i < graph->nodes.count; i++) {
        const graph_node *node = graph->nodes.items[i];
        if (!node->op && node->required == required)
            tft_text_format(text, "%s\"%s\"", written++ ? ", " : "", node->name);
    }
}

tft_error *tft_graph_write(const tft_graph *graph, tft_text *text)
{
    tft_text_format(text, "{\"version\": 1,\n \"inputs\": {\"required\": [");
    write_input_names(text, graph, true);
    tft_text_format(text, "], \"optional\": [");
    write_input_names(text, graph, false);
    tft_text_format(text, "]},\n \"nodes\": {");
    int written = 0;
    for (int i = 0; i < graph->nodes.count; i++) {
        const graph_node *node = graph->nodes.items[i];
        if (!node->op) continue;
        tft_text_format(text, "%s\n  \"%s\": ", written++ ? "," : "", node->name);
        TFT_TRY(write_node(text, node));
    }
    tft_text_format(text, "},\n \"outputs\": {");
    for (int i = 0; i < graph->outputs.count; i++) {
        const graph_output *output = graph->outputs.items[i];
        tft_text_format(text, "%s\"%s\": ", i ? ", " : "", output->name);
        write_edge(text, output->edge);
    }
    tft_text_format(text, "}}\n");
    return text->failed ? tft_error_no_memory() : NULL;
}
