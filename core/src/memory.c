/* Lays values out in one pool a device. Values whose lifetimes do not meet may share memory.
 * A memory checker knows only the pool's bounds, so the option separate-buffers does without the pool. */
#include <stdlib.h>

#include "plan.h"

enum { ALIGNMENT_BYTES = 256, LAUNCH_COST_BYTES = 4 << 20 };

/* A lifetime counts twice: in the order of the steps, which reuse must respect, and in the time at which
 * steps would run if only their inputs held them up, so that reuse does not make one wait for another.
 * Time is in bytes moved. */
typedef struct moment {
    int step;
    int64_t time;
} moment;

typedef struct memory_block {
    tft_value *value;
    int64_t size_bytes;
    int64_t offset_bytes;
    void *own_buffer;
    moment first, last;
    int64_t ready_time;
} memory_block;

static const moment beginning = {-1, -1};
static const moment never = {INT32_MAX, INT64_MAX};

int64_t step_bytes(const tft_node *node)
{
    int64_t total = 0;
    const tft_value *value = NULL;
    for (walk at = {0}; (value = next_read(node, &at));) {
        int64_t dense = tft_tensor_count(&value->tensor) * tft_dtype_bytes(value->tensor.dtype);
        total += tft_min(dense, tft_tensor_span_bytes(&value->tensor));
    }
    for (walk at = {0}; (value = next_output(node, &at));)
        total += value->needed ? tft_tensor_span_bytes(&value->tensor) : 0;
    return total;
}

static tft_error *add_block(tft_builder *builder, tft_list *blocks, tft_value *value, moment first, moment last)
{
    int64_t size_bytes = tft_round_up(tft_tensor_span_bytes(&value->tensor), ALIGNMENT_BYTES);
    memory_block block = {value, size_bytes, .first = first, .last = last};
    value->block = tft_arena_copy(&builder->arena, &block, 1, sizeof block);
    return tft_list_push(&builder->arena, blocks, value->block) ? NULL : tft_error_no_memory();
}

static tft_error *add_step_blocks(tft_builder *builder, tft_list *blocks, const tft_node *node, moment start,
                                  moment end, int64_t done)
{
    tft_value *output = NULL;
    for (walk at = {0}; (output = next_output(node, &at));) {
        if (!output->needed || output->stored_in) continue;
        TFT_TRY(add_block(builder, blocks, output, start, output->kept ? never : end));
        output->block->ready_time = done;
    }
    return node->workspace ? add_block(builder, blocks, node->workspace, start, end) : NULL;
}

/* In FP32 the same bytes take several times as long, and without gradients there is little work on the side. */
static int64_t overlap_bytes(const tft_builder *builder)
{
    bool needs_little = !builder->options.training && tft_builder_compute_type(builder) == TFT_F32;
    return builder->device->info.overlap_bytes / (needs_little ? 8 : 1);
}

static tft_error *add_main_step(tft_builder *builder, tft_list *blocks, const tft_node *node, int step,
                                int64_t *busy_until)
{
    int64_t overlap = overlap_bytes(builder);
    moment start = {step, 0};
    const tft_value *input = NULL;
    for (walk at = {0}; (input = next_read(node, &at));) {
        if (value_root(input)->block) start.time = tft_max(start.time, value_root(input)->block->ready_time);
    }
    /* Large steps fill the device, so they take turns whatever memory they have. */
    bool is_large = step_bytes(node) >= overlap * 2 / 5;
    if (is_large) start.time = tft_max(start.time, *busy_until);
    int64_t done = overlap ? start.time + step_bytes(node) + LAUNCH_COST_BYTES : 0;
    if (is_large) *busy_until = done;
    moment end = {step, is_large ? done : done + overlap};
    for (walk at = {0}; (input = next_read(node, &at));) {
        memory_block *read = value_root(input)->block;
        if (read) read->last = (moment){(int)tft_max(read->last.step, step), tft_max(read->last.time, end.time)};
    }
    return add_step_blocks(builder, blocks, node, start, end, done);
}

static tft_error *collect_blocks(tft_plan *plan, tft_list *blocks)
{
    tft_builder *builder = plan->builder;
    for (int i = 0; i < builder->values.count; i++) {
        tft_value *value = builder->values.items[i];
        if (value->kind == VALUE_CONSTANT && value->needed)
            TFT_TRY(add_block(builder, blocks, value, beginning, never));
    }
    for (int i = 0; i < plan->setup.steps.count; i++)
        TFT_TRY(add_step_blocks(builder, blocks, plan->setup.steps.items[i], beginning, never, 0));
    int64_t busy_until = 0;
    for (int i = 0; i < plan->main.steps.count; i++)
        TFT_TRY(add_main_step(builder, blocks, plan->main.steps.items[i], i, &busy_until));
    return NULL;
}

static bool ends_before(const memory_block *a, const memory_block *b)
{
    return a->last.step < b->first.step && a->last.time <= b->first.time;
}

static int larger_first(const void *left, const void *right)
{
    const memory_block *a = *(memory_block *const *)left;
    const memory_block *b = *(memory_block *const *)right;
    if (a->size_bytes != b->size_bytes) return a->size_bytes > b->size_bytes ? -1 : 1;
    return a->value->serial - b->value->serial;
}

/* Takes the lowest offset that is free during the block's lifetime. `placed` stays sorted by offset. */
static void place_block(memory_block **placed, int placed_count, memory_block *block)
{
    for (int i = 0; i < placed_count; i++) {
        const memory_block *other = placed[i];
        if (other->offset_bytes >= block->offset_bytes + block->size_bytes) break;
        bool meet = !ends_before(other, block) && !ends_before(block, other);
        if (!meet || other->value->device != block->value->device) continue;
        block->offset_bytes = tft_max(block->offset_bytes, other->offset_bytes + other->size_bytes);
    }
    int position = placed_count;
    for (; position > 0 && placed[position - 1]->offset_bytes > block->offset_bytes; position--)
        placed[position] = placed[position - 1];
    placed[position] = block;
}

static pool *pool_of(tft_plan *plan, const tft_value *value)
{
    pool *found = &plan->pools[value->device != plan->builder->device];
    found->device = value->device;
    return found;
}

tft_error *plan_lay_out(tft_plan *plan)
{
    TFT_TRY(collect_blocks(plan, &plan->blocks));
    memory_block **blocks = (memory_block **)plan->blocks.items;
    if (plan->blocks.count) qsort(blocks, (size_t)plan->blocks.count, sizeof(memory_block *), larger_first);
    for (int i = 0; i < plan->blocks.count; i++) {
        memory_block *block = blocks[i];
        pool *home = pool_of(plan, block->value);
        if (plan->has_separate_buffers) {
            home->size_bytes += block->size_bytes;
            continue;
        }
        place_block(blocks, i, block);
        home->size_bytes = tft_max(home->size_bytes, block->offset_bytes + block->size_bytes);
    }
    return NULL;
}

static void give_addresses(tft_plan *plan)
{
    const tft_list *values = &plan->builder->values;
    for (int i = 0; i < values->count; i++) {
        tft_value *value = values->items[i];
        if (!value->block) continue;
        value->tensor.buffer = plan->has_separate_buffers ? value->block->own_buffer : pool_of(plan, value)->buffer;
        value->tensor.offset_bytes = value->block->offset_bytes;
    }
    /* A view always comes after its base, so one pass serves both. */
    for (int i = 0; i < values->count; i++) {
        tft_value *value = values->items[i];
        const tft_value *owner = value->stored_in ? value->stored_in : value->base;
        if (!owner) continue;
        value->tensor.buffer = owner->tensor.buffer;
        value->tensor.offset_bytes += owner->tensor.offset_bytes;
    }
}

static tft_error *allocate_separately(const tft_plan *plan)
{
    for (int i = 0; i < plan->blocks.count; i++) {
        memory_block *block = plan->blocks.items[i];
        int64_t exact_bytes = tft_tensor_span_bytes(&block->value->tensor);
        TFT_TRY(tft_device_allocate_named(block->value->device, plan->name, exact_bytes, &block->own_buffer));
    }
    return NULL;
}

static tft_error *allocate_pools(tft_plan *plan)
{
    for (int i = 0; i < TFT_COUNT(plan->pools); i++) {
        pool *home = &plan->pools[i];
        if (!home->size_bytes) continue;
        TFT_TRY(tft_device_allocate_named(home->device, plan->name, home->size_bytes, &home->buffer));
    }
    return NULL;
}

tft_error *plan_allocate(tft_plan *plan)
{
    TFT_TRY(plan->has_separate_buffers ? allocate_separately(plan) : allocate_pools(plan));
    give_addresses(plan);
    for (int i = 0; i < plan->builder->values.count; i++) {
        const tft_value *value = plan->builder->values.items[i];
        if (value->needed && !value->tensor.buffer) {
            return tft_failure("%s was never given memory", value->weight_name ? value->weight_name : "an input");
        }
        if (value->needed && value->content) TFT_TRY(tft_device_upload(value->device, &value->tensor, value->content));
    }
    return NULL;
}

void plan_release_memory(tft_plan *plan)
{
    for (int i = 0; i < plan->blocks.count; i++) {
        const memory_block *block = plan->blocks.items[i];
        tft_device_release(block->value->device, block->own_buffer);
    }
    for (int i = 0; i < TFT_COUNT(plan->pools); i++) tft_device_release(plan->pools[i].device, plan->pools[i].buffer);
}
