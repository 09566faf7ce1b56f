/* A slot takes one block at a time through a task's plan: uploads, kernels, downloads. */
#include <stdlib.h>

#include "stream.h"

enum { ALIGNMENT_BYTES = 256 };

static tft_value *add_port(tft_slot *slot, slot_ports *ports, tft_value *value)
{
    if (!value || ports->count == TFT_BLOCK_PORTS) {
        const char *reason = value ? "has too many ports" : "is given no value";
        tft_builder_fail(slot->builder, tft_failure("the task \"%s\" %s", slot->owner->task.name, reason));
        return NULL;
    }
    ports->values[ports->count++] = value;
    return value;
}

static tft_value *new_input(tft_slot *slot, const tft_tensor *like)
{
    return tft_builder_input(slot->builder, tft_tensor_like(like, like->dtype));
}

tft_value *tft_slot_upload(tft_slot *slot, tft_tensor tensor)
{
    return add_port(slot, &slot->uploads, new_input(slot, &tensor));
}

void tft_slot_download(tft_slot *slot, tft_value *value)
{
    add_port(slot, &slot->downloads, tft_builder_keep(slot->builder, value));
}

tft_value *tft_slot_read(tft_slot *slot, tft_tensor tensor)
{
    return add_port(slot, &slot->windows, new_input(slot, &tensor));
}

void tft_slot_write(tft_slot *slot, tft_value *value)
{
    tft_value *window = add_port(slot, &slot->windows, value ? new_input(slot, &value->tensor) : NULL);
    if (!window) return;
    slot->is_written[slot->windows.count - 1] = true;
    tft_builder_store(slot->builder, value, window);
}

tft_error *slot_create(tft_device *device, const stream_task *owner, int64_t tile, tft_slot **out_slot)
{
    tft_slot *slot = calloc(1, sizeof *slot);
    *out_slot = slot;
    if (!slot) return tft_error_no_memory();
    slot->owner = owner;
    slot->device = device;
    TFT_TRY(
        tft_builder_create(device, &(tft_builder_options){sizeof(tft_builder_options), .batch = tile}, &slot->builder));
    tft_builder_label(slot->builder, owner->task.name);
    owner->task.emit(owner->task.self, slot, slot->builder);
    return tft_builder_error(slot->builder);
}

void slot_destroy(tft_slot *slot)
{
    if (!slot) return;
    const tft_queues *queues = slot->device->backend->queues;
    tft_plan_destroy(slot->plan);
    tft_builder_destroy(slot->builder);
    tft_device_release(slot->device, slot->upload_buffer);
    if (!queues) free(slot->staging);
    if (queues && slot->staging) queues->release_staging(slot->device->info.handle, slot->staging);
    free(slot);
}

static int64_t port_bytes(const slot_ports *ports, int index)
{
    return tft_tensor_span_bytes(&ports->values[index]->tensor);
}

/* Where a port lies when all are side by side. */
static int64_t port_offset(const slot_ports *ports, int index)
{
    int64_t offset = 0;
    for (int i = 0; i < index; i++) offset += tft_round_up(port_bytes(ports, i), ALIGNMENT_BYTES);
    return offset;
}

static int64_t total_bytes(const slot_ports *ports)
{
    return port_offset(ports, ports->count);
}

static tft_error *make_plan(tft_slot *slot, bool describe_only)
{
    const stream_task *owner = slot->owner;
    tft_plan_options options = {sizeof options, describe_only, owner->task.expected_blocks};
    block_traits traits = {tft_arena_format(&slot->builder->arena, "%s_plans", owner->task.name),
                           slot->windows.count > 0};
    return traits.name ? plan_create(slot->builder, &options, &traits, &slot->plan) : tft_error_no_memory();
}

tft_error *slot_measure(tft_slot *slot, int64_t *out_bytes)
{
    TFT_TRY(make_plan(slot, true));
    *out_bytes = tft_plan_bytes(slot->plan) + total_bytes(&slot->uploads);
    return NULL;
}

tft_error *slot_allocate(tft_slot *slot)
{
    const tft_backend *backend = slot->device->backend;
    int64_t upload_bytes = total_bytes(&slot->uploads);
    int64_t staging_bytes = upload_bytes + total_bytes(&slot->downloads);
    if (upload_bytes) TFT_TRY(tft_device_allocate_named(slot->device, "uploads", upload_bytes, &slot->upload_buffer));
    for (int i = 0; i < slot->uploads.count; i++)
        tft_value_bind(slot->uploads.values[i], slot->upload_buffer, port_offset(&slot->uploads, i));
    if (!staging_bytes || (backend->flags & TFT_BACKEND_HOST_MEMORY)) return NULL;
    if (backend->queues)
        return backend->queues->allocate_staging(slot->device->info.handle, staging_bytes, (void **)&slot->staging);
    slot->staging = aligned_alloc(ALIGNMENT_BYTES, (size_t)staging_bytes);
    return slot->staging ? NULL : tft_error_no_memory();
}

static void *host_address(const tft_slot *slot, const slot_ports *ports, int index)
{
    if (!slot->staging) return tft_tensor_data(&ports->values[index]->tensor);
    return slot->staging + (ports == &slot->downloads ? total_bytes(&slot->uploads) : 0) + port_offset(ports, index);
}

tft_block *slot_reset_block(tft_slot *slot)
{
    tft_block *block = &slot->block;
    *block = (tft_block){0};
    for (int i = 0; i < slot->uploads.count; i++)
        block->uploads[i] = (tft_staging){host_address(slot, &slot->uploads, i), port_bytes(&slot->uploads, i)};
    for (int i = 0; i < slot->downloads.count; i++) block->downloads[i].size_bytes = port_bytes(&slot->downloads, i);
    return block;
}

static bool windows_conflict(const tft_slot *first, int i, const tft_slot *second, int j)
{
    tft_window a = first->block.windows[i];
    tft_window b = second->block.windows[j];
    return (first->is_written[i] || second->is_written[j]) && a.buffer == b.buffer &&
           a.offset_bytes < b.offset_bytes + port_bytes(&second->windows, j) &&
           b.offset_bytes < a.offset_bytes + port_bytes(&first->windows, i);
}

bool slots_conflict(const tft_slot *first, const tft_slot *second)
{
    for (int i = 0; i < first->windows.count; i++) {
        for (int j = 0; j < second->windows.count; j++) {
            if ((first != second || i != j) && windows_conflict(first, i, second, j)) return true;
        }
    }
    return false;
}

static bool sizes_fit(const slot_ports *ports, const tft_staging *given)
{
    for (int i = 0; i < ports->count; i++) {
        if (given[i].size_bytes < 0 || given[i].size_bytes > port_bytes(ports, i)) return false;
    }
    return true;
}

/* NULL for a good block. */
static const char *fault_of_block(const tft_slot *slot)
{
    const tft_block *block = &slot->block;
    if (!sizes_fit(&slot->uploads, block->uploads) || !sizes_fit(&slot->downloads, block->downloads))
        return "copies more than its tensor holds";
    for (int i = 0; i < slot->windows.count; i++) {
        if (!block->windows[i].buffer) return "has a window with no buffer";
        if (block->windows[i].offset_bytes % TFT_WINDOW_ALIGNMENT) return "has a window that is not aligned";
    }
    return slots_conflict(slot, slot) ? "writes a window that overlaps another of its own" : NULL;
}

tft_error *slot_place(tft_slot *slot)
{
    const char *fault = fault_of_block(slot);
    if (fault) return tft_failure("a block of the task \"%s\" %s", slot->owner->task.name, fault);
    bool has_moved = false;
    for (int i = 0; i < slot->windows.count; i++) {
        tft_value *value = slot->windows.values[i];
        tft_window window = slot->block.windows[i];
        if (!slot->plan) tft_value_bind(value, window.buffer, window.offset_bytes);
        if (value->tensor.buffer == window.buffer && value->tensor.offset_bytes == window.offset_bytes) continue;
        plan_move_input(slot->plan, value, window.buffer, window.offset_bytes);
        has_moved = true;
    }
    if (!slot->plan) return make_plan(slot, false);
    return has_moved ? plan_finish_moves(slot->plan) : NULL;
}

static tft_error *copy_port(const tft_slot *slot, const slot_ports *ports, int index, int64_t size_bytes)
{
    if (!slot->staging || !size_bytes) return NULL;
    const tft_backend *backend = slot->device->backend;
    const tft_tensor *tensor = &ports->values[index]->tensor;
    void *handle = slot->device->info.handle;
    void *data = host_address(slot, ports, index);
    if (ports == &slot->uploads) {
        return (backend->queues ? backend->queues->upload : backend->upload)(handle, tensor->buffer,
                                                                             tensor->offset_bytes, data, size_bytes);
    }
    return (backend->queues ? backend->queues->download : backend->download)(handle, tensor->buffer,
                                                                             tensor->offset_bytes, data, size_bytes);
}

tft_error *slot_launch(tft_slot *slot)
{
    tft_block *block = &slot->block;
    for (int i = 0; i < slot->uploads.count; i++)
        TFT_TRY(copy_port(slot, &slot->uploads, i, block->uploads[i].size_bytes));
    TFT_TRY(tft_plan_run(slot->plan));
    for (int i = 0; i < slot->downloads.count; i++) {
        block->downloads[i].data = host_address(slot, &slot->downloads, i);
        TFT_TRY(copy_port(slot, &slot->downloads, i, block->downloads[i].size_bytes));
    }
    return NULL;
}
