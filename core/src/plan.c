/* Makes a plan from a builder's nodes, and runs it. */
#include "plan.h"

#include <stdlib.h>
#include <tftrun/c_locale.h>

static bool has_needed_output(const tft_node *node)
{
    const tft_value *output = NULL;
    for (walk at = {0}; (output = next_output(node, &at));) {
        if (output->needed && output->kind != VALUE_EXTERNAL) return true;
    }
    return false;
}

static void mark_needed(tft_builder *builder)
{
    for (int i = 0; i < builder->values.count; i++) {
        tft_value *value = builder->values.items[i];
        value->needed = value->kept;
    }
    for (int i = builder->nodes.count - 1; i >= 0; i--) {
        tft_node *node = builder->nodes.items[i];
        node->needed = node->kind != NODE_VIEW && has_needed_output(node);
        if (!node->needed) continue;
        tft_value *value = NULL;
        for (walk at = {0}; (value = next_read(node, &at));) value_root(value)->needed = true;
        for (walk at = {0}; node->op && (value = next_output(node, &at));) {
            value->needed |= !(node->op->outputs[at.port].flags & TFT_PORT_OPTIONAL);
        }
    }
}

static bool is_unchanging(const tft_node *node)
{
    const tft_value *value = NULL;
    if (node->op && !(node->op->flags & TFT_OP_PURE)) return false;
    for (walk at = {0}; (value = next_read(node, &at));) {
        if (!value_root(value)->unchanging) return false;
    }
    for (walk at = {0}; (value = next_output(node, &at));) {
        if (value->stored_in) return false;
    }
    return true;
}

static tft_error *collect_steps(tft_plan *plan)
{
    tft_builder *builder = plan->builder;
    mark_needed(builder);
    for (int i = 0; i < builder->nodes.count; i++) {
        tft_node *node = builder->nodes.items[i];
        if (!node->needed) continue;
        bool unchanging = is_unchanging(node);
        tft_value *output = NULL;
        for (walk at = {0}; (output = next_output(node, &at));) output->unchanging = unchanging;
        builder_push(builder, unchanging ? &plan->setup.steps : &plan->main.steps, node);

        const tft_kernel *kernel = node->call.kernel;
        int64_t workspace_bytes = kernel && kernel->workspace_bytes ? kernel->workspace_bytes(&node->call) : 0;
        if (!workspace_bytes) continue;
        tft_tensor workspace = TFT_TENSOR(TFT_U8, workspace_bytes);
        node->workspace = builder_new_value(builder, VALUE_COMPUTED, &workspace);
        if (node->workspace) node->workspace->device = node->device;
    }
    return tft_builder_error(builder);
}

static tft_error *in_step(const tft_node *node, tft_error *error)
{
    return tft_error_context(error, "%s of node \"%s\"", node->op ? node->op->name : "a copy", node->name);
}

static tft_error *prepare_steps(phase *steps)
{
    for (int i = 0; i < steps->steps.count; i++) {
        tft_node *node = steps->steps.items[i];
        if (node->kind != NODE_KERNEL) continue;
        if (node->workspace) node->call.workspace = node->workspace->tensor;
        if (node->call.kernel->prepare) TFT_TRY(in_step(node, node->call.kernel->prepare(&node->call)));
        node->prepared = true;
    }
    return NULL;
}

static tft_error *create_program(tft_plan *plan, phase *steps, int64_t expected_runs)
{
    tft_device *device = plan->builder->device;
    steps->times = tft_arena_array(&plan->builder->arena, 2 * (int64_t)steps->steps.count, sizeof *steps->times);
    if (!steps->times) return tft_error_no_memory();
    if (!device->backend->program_create || plan->pools[1].device || !steps->steps.count) return NULL;
    if (plan->has_windows && !device->backend->program_moved) return NULL;
    TFT_TRY(phase_schedule(&plan->builder->arena, steps));
    steps->schedule.runs_blocks = plan->runs_blocks;
    steps->schedule.expected_runs = expected_runs;
    return device->backend->program_create(device->info.handle, &steps->schedule, &steps->program);
}

static tft_error *prepare(tft_plan *plan)
{
    TFT_TRY(plan_allocate(plan));
    plan_read_tuning(plan, plan->options.tuning);
    TFT_TRY(prepare_steps(&plan->setup));
    TFT_TRY(prepare_steps(&plan->main));
    const tft_device *devices[] = {plan->builder->device, plan->pools[1].device};
    for (int i = 0; i < (plan->pools[1].device ? 2 : 1); i++) {
        if (devices[i]->backend->commit) TFT_TRY(devices[i]->backend->commit(devices[i]->info.handle));
    }
    TFT_TRY(create_program(plan, &plan->setup, 1));
    return create_program(plan, &plan->main, plan->options.expected_runs);
}

tft_error *plan_create(tft_builder *builder, const tft_plan_options *options, const block_traits *traits,
                       tft_plan **out_plan)
{
    TFT_USE_C_LOCALE();
    *out_plan = NULL;
    TFT_TRY(tft_builder_error(builder));
    tft_plan *plan = calloc(1, sizeof *plan);
    if (!plan) return tft_error_no_memory();
    plan->builder = builder;
    plan->name = traits ? traits->name : builder->options.training ? "training_step" : "step";
    plan->runs_blocks = traits != NULL;
    plan->has_windows = traits && traits->has_windows;
    plan->profiling = tft_runtime_number(builder->device->runtime, "verbose-profile", 0) != 0;
    plan->has_separate_buffers = tft_runtime_number(builder->device->runtime, "separate-buffers", 0) != 0;
    if (options) copy_sized(&plan->options, sizeof plan->options, options);
    tft_error *error = collect_steps(plan);
    if (!error) error = plan_lay_out(plan);
    if (!error && !plan->options.describe_only) error = prepare(plan);
    if (error) {
        tft_plan_destroy(plan);
        return error;
    }
    *out_plan = plan;
    return NULL;
}

tft_error *tft_plan_create(tft_builder *builder, const tft_plan_options *options, tft_plan **out_plan)
{
    return plan_create(builder, options, NULL, out_plan);
}

static void release_phase(const tft_device *device, phase *steps)
{
    if (steps->program) device->backend->program_destroy(steps->program);
    for (int i = 0; i < steps->steps.count; i++) {
        tft_node *node = steps->steps.items[i];
        if (node->prepared && node->call.kernel->release) node->call.kernel->release(&node->call);
    }
}

void tft_plan_destroy(tft_plan *plan)
{
    if (!plan) return;
    release_phase(plan->builder->device, &plan->main);
    release_phase(plan->builder->device, &plan->setup);
    plan_release_memory(plan);
    tft_arena_clear(&plan->moved_arena);
    free(plan);
}

tft_error *plan_launch(const tft_plan *plan, const tft_node *node)
{
    if (node->kind == NODE_KERNEL) return node->call.kernel->launch(&node->call);
    const tft_value *from = node->inputs[0].items[0];
    const tft_value *to = node->outputs[0].items[0];
    if (from->device == plan->builder->device)
        return tft_device_download(from->device, &from->tensor, tft_tensor_data(&to->tensor));
    return tft_device_upload(to->device, &to->tensor, tft_tensor_data(&from->tensor));
}

static tft_error *run_phase(const tft_plan *plan, phase *steps)
{
    if (steps->program) return plan->builder->device->backend->program_run(steps->program);
    int count = steps->steps.count;
    for (int i = 0; i < count; i++) {
        if (plan->profiling) steps->times[i] = tft_seconds();
        TFT_TRY(in_step(steps->steps.items[i], plan_launch(plan, steps->steps.items[i])));
        if (plan->profiling) steps->times[count + i] = tft_seconds();
    }
    return NULL;
}

tft_error *tft_plan_run(tft_plan *plan)
{
    TFT_USE_C_LOCALE();
    if (plan->options.describe_only) return tft_failure("this plan can only be described");
    if (!plan->setup_is_current) TFT_TRY(run_phase(plan, &plan->setup));
    plan->setup_is_current = true;
    plan->runs++;
    return run_phase(plan, &plan->main);
}

/* A program's first run decides what to tune, and its second tunes. */
bool tft_plan_is_tuned(const tft_plan *plan)
{
    return !plan->main.program || plan->runs >= 2;
}

void tft_plan_weights_changed(tft_plan *plan)
{
    plan->setup_is_current = false;
}

tft_error *tft_plan_read(tft_plan *plan, const tft_value *value, void *out_data)
{
    return tft_device_download(plan->builder->device, &value->tensor, out_data);
}

tft_error *tft_plan_write(tft_plan *plan, const tft_value *value, const void *data)
{
    if (value->weight_name) tft_plan_weights_changed(plan);
    return tft_device_upload(plan->builder->device, &value->tensor, data);
}

int64_t tft_plan_bytes(const tft_plan *plan)
{
    return plan->pools[0].size_bytes;
}
