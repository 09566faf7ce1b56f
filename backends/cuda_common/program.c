/* A program runs a schedule. Its first run decides what to tune, its second tunes, and from then on it is
 * one CUDA graph whose branches are the schedule's own. */
#include <stdlib.h>

#include "device.h"

typedef enum program_stage { STAGE_CONSIDER, STAGE_TUNE, STAGE_RECORD, STAGE_REPLAY } program_stage;

typedef struct program {
    cuda_device *device;
    tft_schedule schedule;
    program_stage stage;
    bool wants_graph;
    void *graph;
    void *executable;
    uint64_t *times; /* on the device, when profiling: for each call the complement of its start, and its end */
} program;

static size_t times_bytes(const program *p)
{
    return 2 * (size_t)p->schedule.count * sizeof *p->times;
}

static void destroy(void *handle)
{
    program *p = handle;
    const cuda_driver *driver = &p->device->driver;
    driver->cuCtxSetCurrent(p->device->context);
    driver->cuStreamSynchronize(p->device->stream);
    if (p->executable) driver->cuGraphExecDestroy(p->executable);
    if (p->graph) driver->cuGraphDestroy(p->graph);
    if (p->times) driver->cuMemFree_v2(p->times);
    free(p);
}

static tft_error *create(void *device, const tft_schedule *schedule, void **out_program)
{
    program *p = calloc(1, sizeof *p);
    *out_program = p;
    if (!p) return tft_error_no_memory();
    *p = (program){device, *schedule};
    p->wants_graph = tft_runtime_number(p->device->runtime, "cuda-graphs", 1) != 0;
    TFT_TRY(cuda_enter(device));
    return p->device->profiling ? DRIVER_CALL(&p->device->driver, cuMemAlloc_v2, (void **)&p->times, times_bytes(p)) : NULL;
}

static tft_error *launch(const program *p, int index)
{
    const tft_call *call = p->schedule.calls[index];
    const cuda_call *state = call_state(call);
    for (int i = 0; p->times && state && i < state->recipe.launches.count; i++) {
        ((cuda_launch *)state->recipe.launches.items[i])->arguments[0] = p->times + 2 * (int64_t)index;
    }
    return tft_error_context(call->kernel->launch(call), "node \"%s\"", tft_node_name(call->node));
}

static tft_error *run_in_order(program *p)
{
    bool may_tune = false;
    for (int i = 0; i < p->schedule.count; i++) {
        const tft_call *call = p->schedule.calls[i];
        TFT_TRY(launch(p, i));
        if (p->stage == STAGE_CONSIDER) TFT_TRY(tuner_consider(call, p->schedule.expected_runs));
        if (p->stage == STAGE_TUNE) TFT_TRY(tuner_choose(call));
        may_tune |= call_state(call) && call_state(call)->may_tune;
    }
    p->stage = may_tune ? STAGE_TUNE : STAGE_RECORD;
    return may_tune ? modules_commit(p->device) : NULL;
}

/* Each call is captured after exactly the graph nodes that ended the calls it waits for. */
static tft_error *capture_calls(const program *p, tft_arena *scratch)
{
    const cuda_driver *driver = &p->device->driver;
    const tft_schedule *schedule = &p->schedule;
    tft_list *ends = tft_arena_array(scratch, schedule->count, sizeof *ends);
    if (!ends) return tft_error_no_memory();
    for (int i = 0; i < schedule->count; i++) {
        tft_list before = {0};
        for (int wait = schedule->wait_starts[i]; wait < schedule->wait_starts[i + 1]; wait++) {
            const tft_list *awaited = &ends[schedule->waits[wait]];
            for (int j = 0; j < awaited->count; j++) {
                if (!tft_list_push(scratch, &before, awaited->items[j])) return tft_error_no_memory();
            }
        }
        TFT_TRY(DRIVER_CALL(driver, cuStreamUpdateCaptureDependencies, p->device->stream, before.items, (size_t)before.count, CUDA_SET_DEPENDENCIES));
        TFT_TRY(launch(p, i));
        int status = 0;
        void *const *nodes = NULL;
        size_t count = 0;
        TFT_TRY(DRIVER_CALL(driver, cuStreamGetCaptureInfo_v2, p->device->stream, &status, NULL, NULL, &nodes, &count));
        for (size_t j = 0; j < count; j++) {
            if (!tft_list_push(scratch, &ends[i], nodes[j])) return tft_error_no_memory();
        }
    }
    /* A capture may end only when every branch has been joined. */
    for (int i = 0; i < schedule->wait_starts[schedule->count]; i++) ends[schedule->waits[i]].count = 0;
    tft_list leaves = {0};
    for (int i = 0; i < schedule->count; i++) {
        for (int j = 0; j < ends[i].count; j++) {
            if (!tft_list_push(scratch, &leaves, ends[i].items[j])) return tft_error_no_memory();
        }
    }
    return DRIVER_CALL(driver, cuStreamUpdateCaptureDependencies, p->device->stream, leaves.items, (size_t)leaves.count, CUDA_SET_DEPENDENCIES);
}

static tft_error *record(program *p)
{
    const cuda_driver *driver = &p->device->driver;
    tft_arena scratch = {0};
    TFT_TRY(DRIVER_CALL(driver, cuStreamBeginCapture_v2, p->device->stream, CUDA_CAPTURE_THREAD_LOCAL));
    tft_error *error = capture_calls(p, &scratch);
    tft_arena_clear(&scratch);
    int status = driver->cuStreamEndCapture(p->device->stream, &p->graph);
    TFT_TRY(error ? error : driver_error(driver, "cuStreamEndCapture", status));
    TFT_TRY(DRIVER_CALL(driver, cuGraphInstantiateWithFlags, &p->executable, p->graph, 0));
    p->stage = STAGE_REPLAY;
    return NULL;
}

static tft_error *run(void *handle)
{
    program *p = handle;
    const cuda_device *device = p->device;
    TFT_TRY(cuda_enter(device));
    if (p->times) TFT_TRY(DRIVER_CALL(&device->driver, cuMemsetD8Async, p->times, 0, times_bytes(p), device->stream));
    if (p->stage == STAGE_RECORD && p->wants_graph) TFT_TRY(record(p));
    return p->stage == STAGE_REPLAY ? DRIVER_CALL(&device->driver, cuGraphLaunch, p->executable, device->stream) : run_in_order(p);
}

static tft_error *read_times(void *handle, double *out_starts, double *out_ends)
{
    const program *p = handle;
    uint64_t *times = p->times ? malloc(times_bytes(p)) : NULL;
    if (!times) return tft_error_no_memory();
    tft_error *error = cuda_download(p->device, p->times, 0, times, (int64_t)times_bytes(p));
    for (int64_t i = 0; !error && i < p->schedule.count; i++) {
        /* A kernel that is no recipe leaves no times. */
        bool timed = times[2 * i + 1] != 0;
        out_starts[i] = timed ? 1e-9 * (double)(int64_t)(~times[2 * i] - ~times[0]) : 0;
        out_ends[i] = timed ? 1e-9 * (double)(int64_t)(times[2 * i + 1] - ~times[0]) : 0;
    }
    free(times);
    return error;
}

void program_fill_backend(tft_backend *backend)
{
    backend->program_create = create;
    backend->program_run = run;
    backend->program_times = read_times;
    backend->program_destroy = destroy;
}
