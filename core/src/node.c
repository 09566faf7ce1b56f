/* Reading nodes and values. */
#include "node.h"

tft_node *node_create(tft_arena *arena, const tft_op *op)
{
    tft_node *node = tft_arena_array(arena, 1, sizeof *node);
    if (!node) return NULL;
    int inputs = op ? port_count(op->inputs) : 1;
    int outputs = op ? port_count(op->outputs) : 1;
    node->op = op;
    node->arena = arena;
    node->inputs = tft_arena_array(arena, inputs + 2 * outputs, sizeof *node->inputs);
    if (!node->inputs) return NULL;
    node->outputs = node->inputs + inputs;
    node->defined = node->outputs + outputs;
    return node;
}

/* A transfer has no operator, and one port on each side. */
static tft_value *next_value(const tft_port *ports, const tft_list *values, walk *at)
{
    for (; ports ? ports[at->port].name != NULL : at->port == 0; at->port++, at->item = 0) {
        if (at->item < values[at->port].count) return values[at->port].items[at->item++];
    }
    return NULL;
}

tft_value *next_input(const tft_node *node, walk *at)
{
    return next_value(node->op ? node->op->inputs : NULL, node->inputs, at);
}

tft_value *next_output(const tft_node *node, walk *at)
{
    return next_value(node->op ? node->op->outputs : NULL, node->outputs, at);
}

tft_value *next_read(const tft_node *node, walk *at)
{
    tft_value *value = next_input(node, at);
    while (value && node->op && (node->op->inputs[at->port].flags & TFT_PORT_UNREAD)) value = next_input(node, at);
    return value;
}

const tft_op *tft_node_op(const tft_node *node)
{
    return node->op;
}

const char *tft_node_name(const tft_node *node)
{
    return node->name;
}

tft_builder *tft_node_builder(const tft_node *node)
{
    return node->builder;
}

tft_dtype tft_node_compute_type(const tft_node *node)
{
    return node->builder ? tft_builder_compute_type(node->builder) : TFT_F32;
}

void *tft_node_alloc(const tft_node *node, int64_t count, size_t item_bytes)
{
    return tft_arena_array(node->arena, count, item_bytes);
}

static const setting *find_setting(const tft_node *node, const char *attr)
{
    static const setting absent;
    int index = attr_index(node->op->attrs, attr);
    return index < 0 ? &absent : &node->settings[index];
}

bool tft_node_has(const tft_node *node, const char *attr)
{
    return find_setting(node, attr)->present;
}

const int64_t *tft_node_ints(const tft_node *node, const char *attr, int *out_count)
{
    const setting *found = find_setting(node, attr);
    *out_count = found->ints ? found->count : 0;
    return found->ints;
}

const double *tft_node_floats(const tft_node *node, const char *attr, int *out_count)
{
    const setting *found = find_setting(node, attr);
    *out_count = found->floats ? found->count : 0;
    return found->floats;
}

const char *const *tft_node_strings(const tft_node *node, const char *attr, int *out_count)
{
    const setting *found = find_setting(node, attr);
    *out_count = found->strings ? found->count : 0;
    return found->strings;
}

int64_t tft_node_int(const tft_node *node, const char *attr)
{
    int count = 0;
    const int64_t *ints = tft_node_ints(node, attr, &count);
    return count ? ints[0] : 0;
}

double tft_node_float(const tft_node *node, const char *attr)
{
    int count = 0;
    const double *floats = tft_node_floats(node, attr, &count);
    return count ? floats[0] : 0;
}

const char *tft_node_string(const tft_node *node, const char *attr)
{
    int count = 0;
    const char *const *strings = tft_node_strings(node, attr, &count);
    return count ? strings[0] : NULL;
}

const tft_graph *tft_node_graph(const tft_node *node, const char *attr)
{
    return find_setting(node, attr)->graph;
}

tft_value *const *tft_node_inputs(const tft_node *node, const char *port, int *out_count)
{
    int index = node ? port_index(node->op->inputs, port) : -1;
    *out_count = index < 0 ? 0 : node->inputs[index].count;
    return index < 0 ? NULL : (tft_value *const *)node->inputs[index].items;
}

tft_value *const *tft_node_outputs(const tft_node *node, const char *port, int *out_count)
{
    int index = node ? port_index(node->op->outputs, port) : -1;
    *out_count = index < 0 ? 0 : node->outputs[index].count;
    return index < 0 ? NULL : (tft_value *const *)node->outputs[index].items;
}

tft_value *tft_node_input(const tft_node *node, const char *port)
{
    int count = 0;
    tft_value *const *values = tft_node_inputs(node, port, &count);
    return count ? values[0] : NULL;
}

tft_value *tft_node_output(const tft_node *node, const char *port)
{
    int count = 0;
    tft_value *const *values = tft_node_outputs(node, port, &count);
    return count ? values[0] : NULL;
}

const tft_tensor *tft_input_tensor(const tft_node *node, const char *port)
{
    const tft_value *value = tft_node_input(node, port);
    return value ? &value->tensor : NULL;
}

const tft_tensor *tft_output_tensor(const tft_node *node, const char *port)
{
    const tft_value *value = tft_node_output(node, port);
    return value && (value->needed || !node->needed) ? &value->tensor : NULL;
}

const tft_tensor *tft_value_tensor(const tft_value *value)
{
    static const tft_tensor scalar = {.dtype = TFT_F32};
    return value ? &value->tensor : &scalar;
}

const tft_node *tft_value_origin(const tft_value *value)
{
    return value ? value->origin : NULL;
}

void *tft_value_object(const tft_value *value)
{
    return value ? value->object : NULL;
}

typedef struct tag {
    const char *name;
    const int64_t *ints;
    int count;
} tag;

void tft_value_set_tag(tft_value *value, const char *name, const int64_t *ints, int count)
{
    if (!value) return;
    tft_arena *arena = &value->builder->arena;
    tag added = {tft_arena_format(arena, "%s", name), tft_arena_copy(arena, ints, count, sizeof *ints), count};
    builder_push(value->builder, &value->tags,
                 added.name && added.ints ? tft_arena_copy(arena, &added, 1, sizeof added) : NULL);
}

const int64_t *tft_value_tag(const tft_value *value, const char *name, int *out_count)
{
    *out_count = 0;
    for (int i = value ? value->tags.count - 1 : -1; i >= 0; i--) {
        const tag *found = value->tags.items[i];
        if (!same(found->name, name)) continue;
        *out_count = found->count;
        return found->ints;
    }
    return NULL;
}
