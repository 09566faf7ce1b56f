/* Moves the inputs of a plan that has been prepared, so that one plan serves blocks in many places. */
#include "plan.h"

void plan_move_input(tft_plan *plan, tft_value *input, void *buffer, int64_t offset_bytes)
{
    int64_t shift_bytes = offset_bytes - input->tensor.offset_bytes;
    for (int i = 0; i < plan->builder->values.count; i++) {
        tft_value *value = plan->builder->values.items[i];
        const tft_value *root = value_root(value);
        if (root != input && root->stored_in != input) continue;
        value->tensor.buffer = buffer;
        value->tensor.offset_bytes += shift_bytes;
    }
}

static bool is_external(const tft_value *value)
{
    return value_root(value)->kind == VALUE_EXTERNAL || value_root(value)->stored_in;
}

static bool must_prepare_again(const tft_node *node)
{
    if (node->kind != NODE_KERNEL || !node->call.kernel->prepare) return false;
    const tft_value *value = NULL;
    for (walk at = {0}; (value = next_read(node, &at));) {
        if (is_external(value)) return true;
    }
    for (walk at = {0}; (value = next_output(node, &at));) {
        if (is_external(value)) return true;
    }
    return false;
}

/* What a kernel takes from its node now comes from an arena of its own, or each block would add to the builder's. */
static tft_error *prepare_again(tft_plan *plan)
{
    const tft_list *steps = &plan->main.steps;
    for (int i = 0; i < steps->count; i++) {
        tft_node *node = steps->items[i];
        if (!must_prepare_again(node)) continue;
        if (node->prepared && node->call.kernel->release) node->call.kernel->release(&node->call);
        node->prepared = false;
        node->call.state = NULL;
        node->arena = &plan->moved_arena;
    }
    tft_arena_clear(&plan->moved_arena);
    for (int i = 0; i < steps->count; i++) {
        tft_node *node = steps->items[i];
        if (!must_prepare_again(node)) continue;
        TFT_TRY(node->call.kernel->prepare(&node->call));
        node->prepared = true;
    }
    return NULL;
}

tft_error *plan_finish_moves(tft_plan *plan)
{
    const tft_device *device = plan->builder->device;
    if (plan->main.program) return device->backend->program_moved(plan->main.program);
    TFT_TRY(prepare_again(plan));
    return device->backend->commit ? device->backend->commit(device->info.handle) : NULL;
}
