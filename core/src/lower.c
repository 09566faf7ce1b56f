/* Lowers a node as it is emitted: to a rewrite, else a kernel, else its decomposition, else the host. */
#include <stdio.h>

#include "node.h"

enum { MAX_LOWERING_DEPTH = 64, MAX_LOWERED_NODES = 1 << 20 };

static bool is_half(tft_dtype dtype)
{
    return dtype == TFT_F16 || dtype == TFT_BF16;
}

static bool passes_gradient(const tft_node *node)
{
    const tft_value *input = NULL;
    for (walk at = {0}; (input = next_input(node, &at));) {
        if (input->tracked && !(node->op->inputs[at.port].flags & TFT_PORT_NO_GRADIENT)) return !node->backward;
    }
    return false;
}

static void append(tft_builder *builder, tft_node *node)
{
    if (builder->nodes.count >= MAX_LOWERED_NODES) {
        tft_builder_fail(builder, tft_bad_input("the plan would have more than %d nodes", MAX_LOWERED_NODES));
    }
    builder_push(builder, &builder->nodes, node);
    bool tracked = node->op && passes_gradient(node);
    tft_value *output = NULL;
    for (walk at = {0}; (output = next_output(node, &at));) output->tracked = tracked;
}

/* Replaces a node's outputs by what a decomposition or a rewrite has defined. */
static void adopt_definitions(tft_builder *builder, tft_node *node)
{
    tft_value *inferred = NULL;
    for (walk at = {0}; !builder->error && (inferred = next_output(node, &at));) {
        const tft_list *defined = &node->defined[at.port];
        tft_value *value = at.item <= defined->count ? defined->items[at.item - 1] : NULL;
        if (!value || !tft_tensor_same_shape(&value->tensor, &inferred->tensor)) {
            tft_builder_fail(builder,
                             tft_failure("the rule of %s gives %s for its output \"%s\", not %s", node->op->name,
                                         value ? tft_tensor_text(&value->tensor).text : "nothing",
                                         node->op->outputs[at.port].name, tft_tensor_text(&inferred->tensor).text));
            return;
        }
        for (int axis = 0; axis < value->tensor.rank; axis++) {
            if (inferred->tensor.axes[axis]) value->tensor.axes[axis] = inferred->tensor.axes[axis];
        }
        node->outputs[at.port].items[at.item - 1] = value;
    }
}

static bool try_rewrite(tft_builder *builder, tft_node *node, const tft_rewrite *rewrite)
{
    int node_count = builder->nodes.count;
    int rewrite_count = builder->rewrites.count;
    builder->trying++;
    bool applied = rewrite->apply(node, builder);
    builder->trying--;
    if (builder->error && tft_error_get_kind(builder->error) == TFT_ERROR_UNSUPPORTED) {
        tft_error_destroy(builder->error);
        builder->error = NULL;
        applied = false;
    }
    if (applied) {
        applied_rewrite record = {rewrite->name, node->name};
        builder_push(builder, &builder->rewrites, tft_arena_copy(&builder->arena, &record, 1, sizeof record));
        adopt_definitions(builder, node);
        return true;
    }
    builder->nodes.count = node_count;
    builder->rewrites.count = rewrite_count;
    for (int port = 0; node->op->outputs[port].name; port++) node->defined[port].count = 0;
    return builder->error != NULL;
}

/* Tries the rewrites by falling priority, and those of one priority in the order of their loading. */
static bool try_rewrites(tft_builder *builder, tft_node *node)
{
    const tft_list *rewrites = &builder->device->runtime->registry->entries.rewrites;
    for (int64_t level = INT64_MAX; level > INT64_MIN;) {
        int64_t next_level = INT64_MIN;
        for (int i = 0; i < rewrites->count; i++) {
            const tft_rewrite *rewrite = rewrites->items[i];
            if (!same(rewrite->op, node->op->name)) continue;
            if (rewrite->priority == level && try_rewrite(builder, node, rewrite)) return true;
            if (rewrite->priority < level) next_level = tft_max(next_level, rewrite->priority);
        }
        level = next_level;
    }
    return false;
}

static const tft_kernel *find_kernel(const tft_builder *builder, const tft_node *node, const tft_device *device)
{
    const tft_list *kernels = &device->kernels;
    const tft_kernel *best = NULL;
    for (int i = 0; i < kernels->count; i++) {
        const tft_kernel *kernel = kernels->items[i];
        if (!same(kernel->op, node->op->name)) continue;
        if (builder->baseline && (kernel->flags & TFT_KERNEL_TUNED)) continue;
        if (best && kernel->priority <= best->priority) continue;
        tft_call call = {
            .kernel = kernel, .node = node, .device = device->info.handle, .services = device->info.services};
        if (!kernel->supports || kernel->supports(&call)) best = kernel;
    }
    return best;
}

static bool takes_layout(uint32_t kernel_flags, const tft_tensor *tensor)
{
    if ((kernel_flags & TFT_KERNEL_ANY_STRIDES) || tft_tensor_is_contiguous(tensor)) return true;
    int last = tensor->rank - 1;
    return (kernel_flags & TFT_KERNEL_ROW_STRIDES) && (tensor->shape[last] == 1 || tensor->strides[last] == 1);
}

static void copy_unfit_inputs(tft_builder *builder, tft_node *node, uint32_t kernel_flags, bool widen)
{
    tft_value *input = NULL;
    for (walk at = {0}; !builder->error && (input = next_read(node, &at));) {
        tft_dtype dtype = widen && is_half(input->tensor.dtype) ? TFT_F32 : input->tensor.dtype;
        if (dtype == input->tensor.dtype && takes_layout(kernel_flags, &input->tensor)) continue;
        tft_value *copy = builder_role(builder, TFT_ROLE_COPY, input, NULL, dtype);
        if (copy) node->inputs[at.port].items[at.item - 1] = copy;
    }
}

static void take_kernel(tft_builder *builder, tft_node *node, const tft_kernel *kernel, tft_device *device)
{
    node->device = device;
    node->call =
        (tft_call){.kernel = kernel, .node = node, .device = device->info.handle, .services = device->info.services};
    append(builder, node);
}

static void transfer(tft_builder *builder, tft_value *from, tft_value *to)
{
    tft_node *node = builder_new_node(builder, NULL);
    if (!node || !to) return;
    node->kind = NODE_TRANSFER;
    builder_push(builder, &node->inputs[0], from);
    builder_push(builder, &node->outputs[0], to);
    builder_push(builder, &builder->nodes, node);
}

static tft_value *host_twin(tft_builder *builder, tft_device *host, const tft_value *value)
{
    tft_value *twin = builder_new_value(builder, VALUE_COMPUTED, &value->tensor);
    if (twin) twin->device = host;
    return twin;
}

/* The node itself stays in the list with nothing to launch, so that its gradient rule sees the device's
 * values. A twin does the work, between copies to the host and back. */
static void run_twin_on_host(tft_builder *builder, tft_node *node, const tft_kernel *kernel, tft_device *host)
{
    tft_node *twin = builder_new_node(builder, node->op);
    if (!twin) return;
    twin->settings = node->settings;
    tft_value *value = NULL;
    for (walk at = {0}; (value = next_input(node, &at));) {
        tft_value *copy = host_twin(builder, host, value);
        if (!(node->op->inputs[at.port].flags & TFT_PORT_UNREAD)) transfer(builder, value, copy);
        if (copy) builder_push(builder, &twin->inputs[at.port], copy);
    }
    for (walk at = {0}; (value = next_output(node, &at));) {
        tft_value *copy = host_twin(builder, host, value);
        if (copy) builder_push(builder, &twin->outputs[at.port], copy);
    }
    if (builder->error) return;
    take_kernel(builder, twin, kernel, host);
    for (walk at = {0}; (value = next_output(node, &at));)
        transfer(builder, twin->outputs[at.port].items[at.item - 1], value);
    node->kind = NODE_VIEW;
    append(builder, node);
}

/* A run makes several plans of one model, and the line is the same for each. */
static void tell_of_fallback(const tft_device *device, const tft_node *node, const tft_device *host)
{
    tft_runtime *runtime = device->runtime;
    char line[512];
    snprintf(line, sizeof line, "%s of node \"%.300s\" runs on %s, because %s has no kernel for it", node->op->name,
             node->name, host->backend->name, device->backend->name);
    if (tft_dictionary_find(&runtime->told_fallbacks, line) >= 0) return;
    tft_log(runtime, TFT_LOG_INFO, "%s", line);
    /* With no memory to keep it, the line is only said again. */
    tft_dictionary_add(&runtime->arena, &runtime->told_fallbacks, line);
}

static void fall_back_to_host(tft_builder *builder, tft_node *node)
{
    tft_runtime *runtime = builder->device->runtime;
    tft_device *host = builder->device;
    const tft_kernel *kernel = NULL;
    bool is_copy = node->op == registry_role_op(runtime->registry, TFT_ROLE_COPY);
    if (!builder->trying && !is_copy) tft_builder_fail(builder, runtime_host_device(runtime, &host));
    if (!builder->error && host != builder->device) {
        copy_unfit_inputs(builder, node, 0, true);
        tft_value *output = NULL;
        for (walk at = {0}; (output = next_output(node, &at));) {
            if (is_half(output->tensor.dtype)) output->tensor.dtype = TFT_F32;
        }
        kernel = find_kernel(builder, node, host);
    }
    if (!kernel) {
        tft_builder_fail(builder, tft_error_new(TFT_ERROR_UNSUPPORTED, "%s has no kernel for %s on %s",
                                                builder->device->backend->name, node->op->name,
                                                tft_tensor_text(tft_value_tensor(tft_node_input(node, NULL))).text));
        return;
    }
    tell_of_fallback(builder->device, node, host);
    run_twin_on_host(builder, node, kernel, host);
}

static void lower_inferred(tft_builder *builder, tft_node *node)
{
    const tft_op *op = node->op;
    if (node->kind == NODE_VIEW) {
        append(builder, node);
        return;
    }
    if (!builder->baseline && try_rewrites(builder, node)) return;
    bool must_decompose = op->decompose && !op->gradient && passes_gradient(node);
    const tft_kernel *kernel = must_decompose ? NULL : find_kernel(builder, node, builder->device);
    if (kernel) {
        copy_unfit_inputs(builder, node, kernel->flags, false);
        take_kernel(builder, node, kernel, builder->device);
    } else if (op->decompose) {
        op->decompose(node, builder);
        adopt_definitions(builder, node);
    } else {
        fall_back_to_host(builder, node);
    }
}

void builder_lower(tft_builder *builder, tft_node *node)
{
    if (builder->depth >= MAX_LOWERING_DEPTH)
        tft_builder_fail(builder, tft_failure("the rules of %s never end", node->op->name));
    if (!builder->error) tft_builder_fail(builder, node->op->infer(node));
    if (builder->error) return;
    int first_value = builder->values.count;
    builder->depth++;
    lower_inferred(builder, node);
    builder->depth--;

    /* A rule may pass an input through unchanged, and that keeps its own origin. */
    tft_value *output = NULL;
    for (walk at = {0}; (output = next_output(node, &at));) {
        if (output->producer == node || output->serial >= first_value) output->origin = node;
    }
}
