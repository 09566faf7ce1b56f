/* Records a program as a CUDA graph, whose branches are the lanes of lanes.h. */
#include <math.h>

#include "lanes.h"
#include "program.h"

/* What the driver keeps on the card for each kernel of a graph, rounded up. */
enum { NODE_BYTES = 8 << 10 };

typedef struct capture {
    const program *p;
    int lane_count;
    tft_arena arena;
    tft_list *ends; /* for each call, the graph nodes that end it */
    bool *is_awaited;
} capture;

static bool add_ends(capture *c, int index, tft_list *nodes)
{
    c->is_awaited[index] = true;
    for (int i = 0; i < c->ends[index].count; i++) {
        if (!tft_list_push(&c->arena, nodes, c->ends[index].items[i])) return false;
    }
    return true;
}

static tft_error *continue_after(const capture *c, const tft_list *nodes)
{
    const cuda_device *device = c->p->device;
    return DRIVER_CALL(&device->driver, cuStreamUpdateCaptureDependencies, device->stream, nodes->items,
                       (size_t)nodes->count, CUDA_SET_DEPENDENCIES);
}

/* A driver that knows no priorities refuses this, and the graph is as right without. */
static void hurry(const cuda_driver *driver, void *node)
{
    const union {
        int priority;
        char padding[64];
    } value = {-1};
    driver->cuGraphKernelNodeSetAttribute(node, CUDA_NODE_PRIORITY, &value);
}

static tft_error *capture_call(capture *c, placed_call placed)
{
    const cuda_device *device = c->p->device;
    const tft_schedule *schedule = &c->p->schedule;
    tft_list before = {0};
    if (placed.after >= 0 && !add_ends(c, placed.after, &before)) return tft_error_no_memory();
    for (int wait = schedule->wait_starts[placed.index]; wait < schedule->wait_starts[placed.index + 1]; wait++) {
        if (schedule->waits[wait] != placed.after && !add_ends(c, schedule->waits[wait], &before))
            return tft_error_no_memory();
    }
    TFT_TRY(continue_after(c, &before));
    TFT_TRY(program_launch(c->p, placed.index));
    int status = 0;
    void *const *nodes = NULL;
    size_t count = 0;
    TFT_TRY(
        DRIVER_CALL(&device->driver, cuStreamGetCaptureInfo_v2, device->stream, &status, NULL, NULL, &nodes, &count));
    bool is_urgent = !placed.can_wait && !schedule->runs_blocks && call_state(schedule->calls[placed.index]);
    for (size_t i = 0; i < count; i++) {
        if (!tft_list_push(&c->arena, &c->ends[placed.index], nodes[i])) return tft_error_no_memory();
        if (is_urgent) hurry(&device->driver, nodes[i]);
    }
    return NULL;
}

static tft_error *capture_calls(capture *c)
{
    const tft_schedule *schedule = &c->p->schedule;
    const placed_call *order = place_in_lanes(&c->arena, schedule, c->p->seconds, c->lane_count);
    c->ends = tft_arena_array(&c->arena, schedule->count, sizeof *c->ends);
    c->is_awaited = tft_arena_array(&c->arena, schedule->count, sizeof *c->is_awaited);
    if (!order || !c->ends || !c->is_awaited) return tft_error_no_memory();
    int lanes_used = 0;
    for (int i = 0; i < schedule->count; i++) {
        TFT_TRY(capture_call(c, order[i]));
        lanes_used += order[i].after < 0;
    }
    cuda_raise(c->p->device, "streams", fmin(lanes_used, c->lane_count));
    /* A capture may end only when every branch has been joined. */
    tft_list leaves = {0};
    for (int i = 0; i < schedule->count; i++) {
        if (!c->is_awaited[i] && !add_ends(c, i, &leaves)) return tft_error_no_memory();
    }
    return continue_after(c, &leaves);
}

tft_error *recording_make(const program *p, int lane_count, recording *out_recording)
{
    enum { FIRST_VERSION_WITH_PRIORITIES = 11070 };
    cuda_device *device = p->device;
    const cuda_driver *driver = &device->driver;
    capture c = {p, lane_count};
    double launches = *device->counters.kernel_launches;
    *out_recording = (recording){.seconds = INFINITY, .lane_count = lane_count};
    TFT_TRY(DRIVER_CALL(driver, cuStreamBeginCapture_v2, device->stream, CUDA_CAPTURE_THREAD_LOCAL));
    device->notes_nodes = p->schedule.runs_blocks;
    tft_error *error = capture_calls(&c);
    device->notes_nodes = false;
    tft_arena_clear(&c.arena);
    /* What was recorded has not been launched. */
    int64_t size_bytes = NODE_BYTES * (int64_t)(*device->counters.kernel_launches - launches);
    *device->counters.kernel_launches = launches;
    int status = driver->cuStreamEndCapture(device->stream, &out_recording->graph);
    TFT_TRY(error ? error : driver_error(driver, "cuStreamEndCapture", status));
    TFT_TRY(memory_charge(device, "a graph", size_bytes));
    out_recording->size_bytes = size_bytes;
    cuda_count(device, "graph_captures", 1);
    unsigned flags = driver->version >= FIRST_VERSION_WITH_PRIORITIES ? CUDA_USE_NODE_PRIORITY : 0;
    return DRIVER_CALL(driver, cuGraphInstantiateWithFlags, &out_recording->executable, out_recording->graph, flags);
}

tft_error *recording_replay(const cuda_device *device, const recording *recorded)
{
    *device->counters.graph_replays += 1;
    return DRIVER_CALL(&device->driver, cuGraphLaunch, recorded->executable, device->stream);
}

void recording_discard(cuda_device *device, recording *recorded)
{
    if (recorded->executable) device->driver.cuGraphExecDestroy(recorded->executable);
    if (recorded->graph) device->driver.cuGraphDestroy(recorded->graph);
    memory_refund(device, recorded->size_bytes);
    *recorded = (recording){0};
}
