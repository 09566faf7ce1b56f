/* The builder, and the values that do not come from nodes. */
#include <stdlib.h>

#include "node.h"

/* Far above any device, and low enough that sums of sizes cannot overflow. */
#define MAX_ELEMENTS (INT64_C(1) << 40)

tft_error *tft_builder_create(tft_device *device, const tft_builder_options *options, tft_builder **out_builder)
{
    tft_builder *builder = calloc(1, sizeof *builder);
    *out_builder = builder;
    if (!builder) return tft_error_no_memory();
    builder->device = device;
    copy_sized(&builder->options, sizeof builder->options, options);
    builder->baseline = same(tft_runtime_string(device->runtime, "kernel"), "baseline");
    builder->name = "";
    return NULL;
}

void tft_builder_destroy(tft_builder *builder)
{
    if (!builder) return;
    tft_error_destroy(builder->error);
    tft_arena_clear(&builder->arena);
    free(builder);
}

const tft_builder_options *tft_builder_get_options(const tft_builder *builder)
{
    return &builder->options;
}

const tft_registry *tft_builder_registry(const tft_builder *builder)
{
    return builder->device->runtime->registry;
}

tft_dtype tft_builder_product_type(const tft_builder *builder)
{
    tft_dtype mixed_type = builder->device->info.mixed_type;
    return builder->options.mixed && mixed_type ? mixed_type : TFT_F32;
}

tft_dtype tft_builder_compute_type(const tft_builder *builder)
{
    return builder->device->info.mixed_keeps_f32 ? TFT_F32 : tft_builder_product_type(builder);
}

void tft_builder_fail(tft_builder *builder, tft_error *error)
{
    if (builder->error) {
        tft_error_destroy(error);
    } else {
        builder->error = builder->at.file ? error_in_node(builder->at, builder->name, error) : error;
    }
}

bool tft_builder_failed(const tft_builder *builder)
{
    return builder->error != NULL;
}

tft_error *tft_builder_error(const tft_builder *builder)
{
    if (!builder->error) return NULL;
    return tft_error_new(tft_error_get_kind(builder->error), "%s", tft_error_message(builder->error));
}

void *tft_builder_alloc(tft_builder *builder, int64_t count, size_t item_bytes)
{
    void *memory = tft_arena_array(&builder->arena, count, item_bytes);
    if (!memory) tft_builder_fail(builder, tft_error_no_memory());
    return memory;
}

bool builder_push(tft_builder *builder, tft_list *list, const void *item)
{
    if (tft_list_push(&builder->arena, list, item)) return true;
    tft_builder_fail(builder, tft_error_no_memory());
    return false;
}

void tft_builder_label(tft_builder *builder, const char *name)
{
    const char *copy = tft_arena_format(&builder->arena, "%s", name);
    if (!copy) tft_builder_fail(builder, tft_error_no_memory());
    builder->name = copy ? copy : "";
    builder->at = (place){0};
}

tft_node *builder_new_node(tft_builder *builder, const tft_op *op)
{
    if (builder->error) return NULL;
    tft_node *node = node_create(&builder->arena, op);
    if (!node) {
        tft_builder_fail(builder, tft_error_no_memory());
        return NULL;
    }
    node->builder = builder;
    node->name = builder->name;
    node->at = builder->at;
    node->device = builder->device;
    node->backward = builder->backward;
    return node;
}

static tft_error *check_shape(const tft_tensor *tensor)
{
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->shape[axis] < 1) return tft_bad_input("the tensor %s would be empty", tft_tensor_text(tensor).text);
    }
    if (tft_tensor_count(tensor) <= MAX_ELEMENTS) return NULL;
    return tft_bad_input("the tensor %s would have more than 2^40 elements", tft_tensor_text(tensor).text);
}

tft_value *builder_new_value(tft_builder *builder, value_kind kind, const tft_tensor *tensor)
{
    tft_builder_fail(builder, check_shape(tensor));
    if (builder->error) return NULL;
    tft_value *value = tft_arena_array(&builder->arena, 1, sizeof *value);
    if (!builder_push(builder, &builder->values, value)) return NULL;
    value->tensor = kind == VALUE_VIEW || kind == VALUE_EXTERNAL ? *tensor : tft_tensor_like(tensor, tensor->dtype);
    value->kind = kind;
    value->serial = builder->values.count - 1;
    value->builder = builder;
    value->device = builder->device;
    return value;
}

tft_value *tft_builder_input(tft_builder *builder, tft_tensor tensor)
{
    return builder_new_value(builder, VALUE_EXTERNAL, &tensor);
}

tft_value *tft_builder_constant(tft_builder *builder, tft_tensor tensor, const void *data)
{
    tft_value *value = builder_new_value(builder, VALUE_CONSTANT, &tensor);
    if (!value) return NULL;
    value->unchanging = true;
    value->content = tft_arena_copy(&builder->arena, data, tft_tensor_span_bytes(&value->tensor), 1);
    if (value->content) return value;
    tft_builder_fail(builder, tft_error_no_memory());
    return NULL;
}

tft_value *tft_builder_clock(tft_builder *builder)
{
    if (builder->clock) return builder->clock;
    const int64_t zeros[TFT_CLOCK_SIZE] = {0};
    builder->clock = tft_builder_constant(builder, TFT_TENSOR(TFT_I64, TFT_CLOCK_SIZE), zeros);
    if (!builder->clock) return NULL;
    builder->clock->unchanging = false;
    builder->clock->kept = true;
    return builder->clock;
}

void tft_value_bind(tft_value *value, void *buffer, int64_t offset_bytes)
{
    if (!value || value->kind != VALUE_EXTERNAL) return;
    value->tensor.buffer = buffer;
    value->tensor.offset_bytes = offset_bytes;
}

void tft_value_supply(tft_value *value, void *buffer, int64_t offset_bytes)
{
    if (!value || value->kind != VALUE_COMPUTED) return;
    value->kind = VALUE_EXTERNAL;
    value->unchanging = !value->builder->options.training;
    tft_value_bind(value, buffer, offset_bytes);
}

static bool reads(const tft_node *node, const tft_value *value)
{
    const tft_value *input = NULL;
    for (walk at = {0}; (input = next_read(node, &at));) {
        if (input == value) return true;
    }
    return false;
}

const tft_node *tft_value_reader(const tft_value *value, int index)
{
    const tft_list *nodes = &value->builder->nodes;
    for (int i = 0; i < nodes->count; i++) {
        const tft_node *node = nodes->items[i];
        if (node->op && reads(node, value) && index-- == 0) return node;
    }
    return NULL;
}

tft_value *builder_role(tft_builder *builder, tft_role role, tft_value *x, tft_value *y, tft_dtype type)
{
    const tft_op *op = registry_role_op(builder->device->runtime->registry, role);
    if (!op) {
        tft_builder_fail(builder, tft_failure("no plugin gives the planner its basic operators"));
        return NULL;
    }
    tft_arg second = y ? TFT_IN(op->inputs[1].name, y) : TFT_STRING("type", tft_dtype_name(type));
    return TFT_APPLY(builder, op->name, TFT_IN(op->inputs[0].name, x), second);
}

tft_value *tft_builder_keep(tft_builder *builder, tft_value *value)
{
    if (value && !tft_tensor_is_contiguous(&value->tensor)) {
        value = builder_role(builder, TFT_ROLE_COPY, value, NULL, value->tensor.dtype);
    }
    if (value) value_root(value)->kept = true;
    return value;
}

/* Whether the node that computes `value` can write straight into `target`. */
static bool can_take_memory(const tft_value *value, const tft_value *target)
{
    const tft_value *root = value_root(value);
    bool whole =
        tft_tensor_is_contiguous(&value->tensor) && tft_tensor_count(&root->tensor) == tft_tensor_count(&value->tensor);
    return whole && root->kind == VALUE_COMPUTED && !root->stored_in && root->tensor.dtype == target->tensor.dtype;
}

void tft_builder_store(tft_builder *builder, tft_value *value, tft_value *target)
{
    if (builder->error) return;
    bool is_input = target && (target->kind == VALUE_EXTERNAL || target == builder->clock);
    if (!value || !is_input || tft_tensor_count(&value->tensor) != tft_tensor_count(&target->tensor)) {
        tft_builder_fail(builder, tft_failure("a stored value must have the size of the input that takes it"));
        return;
    }
    if (!can_take_memory(value, target))
        value = builder_role(builder, TFT_ROLE_COPY, value, NULL, target->tensor.dtype);
    if (!value) return;
    value_root(value)->stored_in = target;
    value_root(value)->kept = true;
}
