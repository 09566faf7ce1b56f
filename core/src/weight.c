/* Weights: created by name when a node first asks, and started from the seed and that name. */
#include <tftrun/random.h>

#include "node.h"

int tft_builder_weight_count(const tft_builder *builder)
{
    return builder->weights.count;
}

tft_value *tft_builder_weight(const tft_builder *builder, int index)
{
    return builder->weights.items[index];
}

const char *tft_weight_name(const tft_value *weight)
{
    return weight->weight_name;
}

void tft_weight_set_next(tft_value *weight, tft_value *next)
{
    if (weight) weight->next = next;
}

tft_value *tft_weight_next(const tft_value *weight)
{
    return weight->next;
}

void tft_weight_fill(const tft_value *weight, uint64_t seed, float *out_values)
{
    uint64_t name = tft_hash(TFT_HASH_START, weight->weight_name, strlen(weight->weight_name));
    int64_t count = tft_tensor_count(&weight->tensor);
    for (int64_t first = 0; first < count; first += 4) {
        tft_random_words counter = {{(uint32_t)first, (uint32_t)(first >> 32), (uint32_t)name, (uint32_t)(name >> 32)}};
        tft_random_words block = tft_philox(counter, seed, TFT_DRAW_ROUNDS);
        for (int i = 0; i < 4 && first + i < count; i++) {
            double signed_unit = 2.0 * tft_random_unit(block.word[i]) - 1.0;
            out_values[first + i] = (float)(weight->start.centre + weight->start.spread * signed_unit);
        }
    }
}

static tft_value *find_or_create(tft_builder *builder, const char *name, const tft_tensor *tensor,
                                 tft_weight_start start)
{
    for (int i = 0; i < builder->weights.count; i++) {
        tft_value *weight = builder->weights.items[i];
        if (same(weight->weight_name, name)) return weight;
    }
    tft_value *weight = tft_builder_input(builder, tft_tensor_like(tensor, TFT_F32));
    if (!weight || !builder_push(builder, &builder->weights, weight)) return NULL;
    weight->weight_name = name;
    weight->start = start;
    weight->tracked = builder->options.training;
    weight->unchanging = !builder->options.training;
    return weight;
}

static tft_error *create_weight(tft_node *node, int port, const tft_tensor *tensor, tft_weight_start start)
{
    tft_builder *builder = node->builder;
    const char *owner = node->source ? node->source->weight_owner : node->name;
    const char *name = tft_arena_format(node->arena, "%s.%s", owner, node->op->inputs[port].name);
    if (!name) return tft_error_no_memory();
    tft_value *weight = find_or_create(builder, name, tensor, start);
    if (weight && node->source && node->source->filters && node->source->filters[port]) {
        weight = emit_weight_filter(builder, node->source->filters[port], weight);
    }
    if (weight) builder_push(builder, &node->inputs[port], weight);
    return tft_builder_error(builder);
}

tft_error *tft_node_need_weight(tft_node *node, const char *port, tft_tensor tensor, tft_weight_start start)
{
    int index = port_index(node->op->inputs, port);
    if (index < 0) return tft_failure("%s has no port \"%s\"", node->op->name, port);
    if (!node->inputs[index].count) TFT_TRY(create_weight(node, index, &tensor, start));
    const tft_tensor *given = tft_input_tensor(node, port);
    if (given && tft_tensor_same_shape(given, &tensor)) return NULL;
    return tft_bad_input("the weight \"%s\" must be %s, but is %s", port, tft_tensor_text(&tensor).text,
                         given ? tft_tensor_text(given).text : "absent");
}

void tft_node_replace_input(tft_node *node, const char *port, tft_value *value)
{
    int index = port_index(node->op->inputs, port);
    if (value && index >= 0 && node->inputs[index].count == 1) node->inputs[index].items[0] = value;
}
