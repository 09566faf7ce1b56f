/* Between a model's tensors and a builder's weights. A weight is stored as it is, or as the parts that a codec makes.
 */
#include <stdlib.h>
#include <string.h>
#include <tftrun/contracts/weight_codec.h>

#include "train.h"

enum { ALIGNMENT_BYTES = 256 };

static const tft_weight_codec *codec_of(const tft_node *node)
{
    const tft_registry *registry = tft_builder_registry(tft_node_builder(node));
    const tft_weight_codec *codec = NULL;
    for (int i = 0; (codec = tft_registry_contract(registry, TFT_CONTRACT_WEIGHT_CODEC, i)); i++) {
        if (strcmp(codec->op, tft_node_op(node)->name) == 0) return codec;
    }
    return NULL;
}

static bool has_only_codecs(const tft_value *weight)
{
    int count = 0;
    for (const tft_node *reader = NULL; (reader = tft_value_reader(weight, count)); count++) {
        if (!codec_of(reader)) return false;
    }
    return count > 0;
}

/* NULL past the last. */
static tft_value *part_of(const tft_node *reader, int index)
{
    const char *port = index < TFT_CODEC_MOST_PARTS ? tft_node_op(reader)->outputs[index].name : NULL;
    return port ? tft_node_output(reader, port) : NULL;
}

static const char *part_name(const tft_value *weight, const tft_node *reader, int index)
{
    const char *port = tft_node_op(reader)->outputs[index].name;
    size_t size = strlen(tft_weight_name(weight)) + strlen(port) + 2;
    char *name = tft_node_alloc(reader, 1, size);
    if (name) snprintf(name, size, "%s.%s", tft_weight_name(weight), port);
    return name;
}

/* A value of a plan, and the model's tensor for it. */
typedef struct slot {
    tft_value *value;
    const void *data;
} slot;

typedef struct slots {
    const tft_model *from;
    int member;
    tft_arena arena;
    tft_list list;
} slots;

static tft_error *add_slot(slots *all, tft_value *value, const char *name)
{
    if (!name) return tft_error_no_memory();
    const tft_tensor *needed = tft_value_tensor(value);
    const tft_tensor *saved = all->from->weight(all->from, all->member, name);
    if (!saved || saved->dtype != needed->dtype || !tft_tensor_same_shape(saved, needed)) {
        return tft_bad_input("%s: the graph needs the weight %s as %s, and the model has %s", all->from->name, name,
                             tft_tensor_text(needed).text, saved ? tft_tensor_text(saved).text : "none");
    }
    slot *added = tft_arena_copy(&all->arena, &(slot){value, tft_tensor_data(saved)}, 1, sizeof *added);
    return tft_list_push(&all->arena, &all->list, added) ? NULL : tft_error_no_memory();
}

/* Members share a plan, so the first decides for all. */
static bool is_encoded(const tft_model *from, const tft_value *weight)
{
    return !from->weight(from, 0, tft_weight_name(weight)) && has_only_codecs(weight);
}

static tft_error *add_parts(slots *all, const tft_value *weight, const tft_node *reader)
{
    for (int i = 0; part_of(reader, i); i++) TFT_TRY(add_slot(all, part_of(reader, i), part_name(weight, reader, i)));
    return NULL;
}

static tft_error *find_slots(slots *all, const tft_builder *builder)
{
    for (int i = 0; i < tft_builder_weight_count(builder); i++) {
        tft_value *weight = tft_builder_weight(builder, i);
        bool encoded = is_encoded(all->from, weight);
        if (!encoded) TFT_TRY(add_slot(all, weight, tft_weight_name(weight)));
        for (int j = 0; encoded && tft_value_reader(weight, j); j++)
            TFT_TRY(add_parts(all, weight, tft_value_reader(weight, j)));
    }
    return NULL;
}

static int64_t slot_bytes(const slot *own)
{
    return tft_round_up(tft_tensor_span_bytes(tft_value_tensor(own->value)), ALIGNMENT_BYTES);
}

static tft_error *bind_slots(const tft_list *list, tft_device *device, void **out_buffer)
{
    int64_t size_bytes = 0;
    for (int i = 0; i < list->count; i++) size_bytes += slot_bytes(list->items[i]);
    TFT_TRY(tft_device_allocate_named(device, "weights", size_bytes, out_buffer));
    int64_t offset_bytes = 0;
    for (int i = 0; i < list->count; i++) {
        const slot *own = list->items[i];
        (tft_weight_name(own->value) ? tft_value_bind : tft_value_supply)(own->value, *out_buffer, offset_bytes);
        TFT_TRY(tft_device_upload(device, tft_value_tensor(own->value), own->data));
        offset_bytes += slot_bytes(own);
    }
    return NULL;
}

tft_error *model_bind(const tft_model *from, int member, tft_builder *builder, tft_device *device, void **out_buffer)
{
    *out_buffer = NULL;
    TFT_TRY(tft_builder_error(builder));
    slots all = {from, member};
    tft_error *error = find_slots(&all, builder);
    if (!error) error = bind_slots(&all.list, device, out_buffer);
    tft_arena_clear(&all.arena);
    return error;
}

tft_error *model_load(const tft_model *from, int member, const tft_builder *builder, tft_plan *plan)
{
    slots all = {from, member};
    tft_error *error = find_slots(&all, builder);
    tft_plan_weights_changed(plan);
    for (int i = 0; !error && i < all.list.count; i++) {
        const slot *own = all.list.items[i];
        error = tft_plan_write(plan, own->value, own->data);
    }
    tft_arena_clear(&all.arena);
    return tft_error_context(error, "member %d of the ensemble", member);
}

tft_error *model_read_weight(const tft_model *from, int member, tft_value *weight, float *out_values)
{
    slots all = {from, member};
    const tft_node *reader = is_encoded(from, weight) ? tft_value_reader(weight, 0) : NULL;
    tft_error *error = reader ? add_parts(&all, weight, reader) : add_slot(&all, weight, tft_weight_name(weight));
    const void *parts[TFT_CODEC_MOST_PARTS] = {0};
    for (int i = 0; i < all.list.count; i++) parts[i] = ((const slot *)all.list.items[i])->data;
    if (!error && reader) codec_of(reader)->decode(reader, parts, out_values);
    if (!error && !reader && parts[0])
        memcpy(out_values, parts[0], (size_t)tft_tensor_span_bytes(tft_value_tensor(weight)));
    tft_arena_clear(&all.arena);
    return error;
}

typedef struct encoding {
    const tft_node *reader;
    void *parts[TFT_CODEC_MOST_PARTS];
} encoding;

static tft_error *encode(tft_arena *arena, const tft_node *reader, const model_weight *weight, encoding *out)
{
    *out = (encoding){reader};
    for (int i = 0; part_of(reader, i); i++) {
        out->parts[i] = tft_arena_array(arena, tft_tensor_span_bytes(tft_value_tensor(part_of(reader, i))), 1);
        if (!out->parts[i]) return tft_error_no_memory();
    }
    codec_of(reader)->encode(reader, weight->tensor.buffer, out->parts);
    return NULL;
}

static bool same_encoding(const encoding *first, const encoding *second)
{
    bool same = tft_node_op(first->reader) == tft_node_op(second->reader);
    for (int i = 0; same && first->parts[i] && second->parts[i]; i++) {
        const tft_tensor *shape = tft_value_tensor(part_of(first->reader, i));
        same = tft_tensor_same_shape(shape, tft_value_tensor(part_of(second->reader, i))) &&
               memcmp(first->parts[i], second->parts[i], (size_t)tft_tensor_span_bytes(shape)) == 0;
    }
    return same;
}

/* Nodes that share a weight may encode it differently, and it then stays as it is. */
static tft_error *add_encoded(model *owner, tft_arena *scratch, const model_weight *saved, const tft_value *weight)
{
    encoding first;
    bool agree = true;
    TFT_TRY(encode(scratch, tft_value_reader(weight, 0), saved, &first));
    for (int i = 1; agree && tft_value_reader(weight, i); i++) {
        encoding other;
        TFT_TRY(encode(scratch, tft_value_reader(weight, i), saved, &other));
        agree = same_encoding(&first, &other);
    }
    if (!agree) return tft_list_push(&owner->arena, &owner->weights, saved) ? NULL : tft_error_no_memory();
    for (int i = 0; part_of(first.reader, i); i++) {
        const char *name = part_name(weight, first.reader, i);
        if (!name) return tft_error_no_memory();
        TFT_TRY(
            model_add_weight(owner, saved->member, name, tft_value_tensor(part_of(first.reader, i)), first.parts[i]));
    }
    owner->is_encoded = true;
    return NULL;
}

/* NULL for one that no codec takes. */
static const tft_value *weight_to_encode(const tft_builder *builder, const model_weight *saved)
{
    for (int i = 0; i < tft_builder_weight_count(builder); i++) {
        const tft_value *weight = tft_builder_weight(builder, i);
        if (strcmp(tft_weight_name(weight), saved->name) != 0) continue;
        bool fits = saved->tensor.dtype == TFT_F32 && tft_tensor_same_shape(&saved->tensor, tft_value_tensor(weight));
        return fits && has_only_codecs(weight) ? weight : NULL;
    }
    return NULL;
}

tft_error *model_encode(model *owner, const tft_builder *builder)
{
    const tft_list given = owner->weights;
    const int64_t parameter_count = owner->public.parameter_count;
    owner->weights = (tft_list){0};
    for (int i = 0; i < given.count; i++) {
        const tft_value *weight = weight_to_encode(builder, given.items[i]);
        if (!weight && !tft_list_push(&owner->arena, &owner->weights, given.items[i])) return tft_error_no_memory();
        tft_arena scratch = {0};
        tft_error *error = weight ? add_encoded(owner, &scratch, given.items[i], weight) : NULL;
        tft_arena_clear(&scratch);
        TFT_TRY(error);
    }
    owner->public.parameter_count = parameter_count;
    return NULL;
}
