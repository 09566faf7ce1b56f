/* One round of a job: blocks take the queues in turn, and are collected in order. */
#include "stream.h"

#include <stdio.h>

typedef struct reserve {
    const char *name;
    int64_t size_bytes;
    void **out_buffer;
    void *buffer;
} reserve;

double working_seconds(tft_runtime *runtime)
{
    return tft_seconds() - *tft_runtime_counter(runtime, "compile_seconds") -
           *tft_runtime_counter(runtime, "tuning_seconds");
}

void count_setup(tft_runtime *runtime, double start)
{
    *tft_runtime_counter(runtime, "setup_seconds") += working_seconds(runtime) - start;
}

static void declare(tft_stream *stream, int64_t count, int64_t size_bytes)
{
    int64_t granule = stream->device->info.granule_bytes;
    if (granule && size_bytes > granule / 2 && size_bytes < TFT_PLENTY_OF_BYTES)
        size_bytes = tft_round_up(size_bytes, granule);
    bool is_vast = size_bytes > (2 * TFT_PLENTY_OF_BYTES - stream->declared_bytes) / count;
    stream->declared_bytes = is_vast ? 2 * TFT_PLENTY_OF_BYTES : stream->declared_bytes + count * size_bytes;
}

tft_error *tft_stream_add_task(tft_stream *stream, const tft_task *task, int *out_task)
{
    stream_task *added = tft_arena_array(&stream->arena, 1, sizeof *added);
    if (!tft_list_push(&stream->arena, &stream->tasks, added)) return tft_error_no_memory();
    *out_task = stream->tasks.count - 1;
    copy_sized(&added->task, sizeof added->task, task);
    added->most_slots = (int)tft_min(added->task.expected_blocks, stream->tiling.width);
    if (added->most_slots < 1) return NULL;
    TFT_TRY(slot_create(stream->device, added, stream->tiling.tile, &added->model));
    TFT_TRY(slot_measure(added->model, &added->slot_bytes));
    int64_t plan_bytes = tft_plan_bytes(added->model->plan);
    declare(stream, added->most_slots, plan_bytes);
    declare(stream, added->most_slots, added->slot_bytes - plan_bytes);
    return NULL;
}

tft_error *tft_stream_reserve(tft_stream *stream, const char *name, int64_t size_bytes, void **out_buffer)
{
    *out_buffer = NULL;
    reserve wanted = {tft_arena_format(&stream->arena, "%s", name), size_bytes, out_buffer};
    reserve *added = wanted.name ? tft_arena_copy(&stream->arena, &wanted, 1, sizeof wanted) : NULL;
    declare(stream, 1, size_bytes);
    return tft_list_push(&stream->arena, &stream->reserves, added) ? NULL : tft_error_no_memory();
}

int64_t tft_stream_spare_bytes(const tft_stream *stream)
{
    int64_t granule = stream->device->info.granule_bytes;
    int64_t spare = stream->allowed_bytes - stream->declared_bytes;
    return granule && spare > granule / 2 ? tft_max(spare / granule * granule, granule / 2) : spare;
}

tft_error *stream_start(tft_stream *stream)
{
    tft_device *device = stream->device;
    for (int i = 0; device->backend->queues && i < stream->tiling.width; i++)
        TFT_TRY(device->backend->queues->create(device->info.handle, &stream->queues[i]));
    for (int i = 0; i < stream->reserves.count; i++) {
        reserve *wanted = stream->reserves.items[i];
        TFT_TRY(tft_device_allocate_named(device, wanted->name, wanted->size_bytes, &wanted->buffer));
        *wanted->out_buffer = wanted->buffer;
        stream->held_bytes += wanted->size_bytes;
    }
    return NULL;
}

void stream_clear(tft_stream *stream)
{
    tft_device *device = stream->device;
    for (int i = 0; i < MOST_QUEUES; i++) {
        if (stream->queues[i]) device->backend->queues->destroy(device->info.handle, stream->queues[i]);
    }
    for (int i = 0; i < stream->tasks.count; i++) {
        stream_task *task = stream->tasks.items[i];
        slot_destroy(task->model);
        for (int slot = 0; slot < task->slot_count; slot++) slot_destroy(task->slots[slot]);
    }
    for (int i = 0; i < stream->reserves.count; i++)
        tft_device_release(device, ((reserve *)stream->reserves.items[i])->buffer);
    tft_arena_clear(&stream->arena);
    *stream = (tft_stream){.job = stream->job};
}

tft_error *stream_profile(const tft_stream *stream, tft_text *text)
{
    for (int i = 0; i < stream->tasks.count; i++) {
        const stream_task *task = stream->tasks.items[i];
        tft_plan *plan = task->slot_count ? task->slots[0]->plan : NULL;
        if (!plan || !plan->profiling) continue;
        tft_text_format(text, "\nA block of the task \"%s\"\n", task->task.name);
        TFT_TRY(tft_plan_profile(plan, text));
    }
    return NULL;
}

static tft_error *collect_oldest(tft_stream *stream)
{
    const tft_device *device = stream->device;
    int64_t index = stream->collected++ % stream->tiling.width;
    tft_slot *slot = stream->under_way[index];
    const tft_task *task = &slot->owner->task;
    tft_error *error =
        device->backend->queues ? device->backend->queues->wait(device->info.handle, stream->queues[index]) : NULL;
    if (!error && task->collect) error = task->collect(task->self, &slot->block);
    slot->is_busy = false;
    stream->is_broken |= error != NULL;
    return error;
}

tft_error *tft_stream_drain(tft_stream *stream)
{
    while (!stream->is_broken && stream->collected < stream->submitted) TFT_TRY(collect_oldest(stream));
    return NULL;
}

static tft_slot *idle_slot(const stream_task *task)
{
    for (int i = 0; i < task->slot_count; i++) {
        if (!task->slots[i]->is_busy) return task->slots[i];
    }
    return NULL;
}

static tft_error *add_slot(tft_stream *stream, stream_task *task)
{
    double start = working_seconds(stream->device->runtime);
    char counter[96];
    snprintf(counter, sizeof counter, "%s_blocks", task->task.name);
    task->blocks = tft_runtime_counter(stream->device->runtime, counter);
    tft_slot *slot = NULL;
    tft_error *error = slot_create(stream->device, task, stream->tiling.tile, &slot);
    if (!error) error = slot_allocate(slot);
    if (error) {
        slot_destroy(slot);
        return error;
    }
    task->slots[task->slot_count++] = slot;
    stream->held_bytes += task->slot_bytes;
    count_setup(stream->device->runtime, start);
    return NULL;
}

tft_error *tft_stream_next(tft_stream *stream, int task, tft_block **out_block)
{
    *out_block = NULL;
    stream_task *wanted = task >= 0 && task < stream->tasks.count ? stream->tasks.items[task] : NULL;
    if (!wanted || wanted->most_slots < 1) return tft_failure("task %d of this job expects no blocks", task);
    TFT_TRY(tft_runtime_poll(stream->device->runtime));
    if (stream->submitted - stream->collected == stream->tiling.width) TFT_TRY(collect_oldest(stream));
    if (!idle_slot(wanted) && wanted->slot_count < wanted->most_slots) TFT_TRY(add_slot(stream, wanted));
    while (!idle_slot(wanted)) TFT_TRY(collect_oldest(stream));
    stream->filling = idle_slot(wanted);
    *out_block = slot_reset_block(stream->filling);
    return NULL;
}

static tft_error *follow_conflicts(const tft_stream *stream, const tft_slot *slot)
{
    const tft_device *device = stream->device;
    for (int64_t earlier = stream->collected; earlier < stream->submitted; earlier++) {
        int64_t index = earlier % stream->tiling.width;
        if (!slots_conflict(slot, stream->under_way[index])) continue;
        TFT_TRY(device->backend->queues->follow(device->info.handle, stream->queues[index]));
    }
    return NULL;
}

static tft_error *launch_in_queue(const tft_stream *stream, tft_slot *slot, void *queue)
{
    const tft_queues *queues = stream->device->backend->queues;
    void *handle = stream->device->info.handle;
    tft_error *error = queues->begin(handle, queue);
    if (!error) error = follow_conflicts(stream, slot);
    if (!error) error = slot_launch(slot);
    tft_error *late = queues->end(handle, queue);
    if (error) tft_error_destroy(late);
    return error ? error : late;
}

tft_error *tft_stream_submit(tft_stream *stream, tft_block *block)
{
    tft_slot *slot = stream->filling;
    if (!slot || block != &slot->block) return tft_failure("only the latest block can be submitted, and only once");
    stream->filling = NULL;
    int64_t index = stream->submitted % stream->tiling.width;
    bool is_first = !slot->plan;
    double start = is_first ? working_seconds(stream->device->runtime) : 0;
    TFT_TRY(slot_place(slot));
    if (is_first) count_setup(stream->device->runtime, start);
    TFT_TRY(stream->queues[index] ? launch_in_queue(stream, slot, stream->queues[index]) : slot_launch(slot));
    slot->is_busy = true;
    stream->under_way[index] = slot;
    stream->submitted++;
    *slot->owner->blocks += 1;
    counter_raise(stream->device->runtime, "most_blocks_under_way", (double)(stream->submitted - stream->collected));
    return NULL;
}
