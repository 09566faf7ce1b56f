/* A program runs a schedule. Its first run decides what to tune, its second tunes and times, and from then on
 * it is one CUDA graph. A long job first tries a few layouts of that graph, each on some of its real steps. */
#include <math.h>
#include <stdlib.h>

#include "device.h"
#include "lanes.h"

typedef enum program_stage { STAGE_CONSIDER, STAGE_TUNE, STAGE_RECORD, STAGE_REPLAY } program_stage;

static const int lane_counts[] = {4, 5, 3, 6, 8};
enum { RUNS_PER_TRIAL = 3, LONG_JOB_RUNS = 500 };

typedef struct recording {
    void *graph;
    void *executable;
    double seconds; /* of its fastest run */
} recording;

typedef struct program {
    cuda_device *device;
    tft_schedule schedule;
    program_stage stage;
    bool wants_graph;
    bool waits_for_each; /* as a watchdog may time the whole queue */
    recording best, trial;
    int trial_runs;
    uint64_t *times;  /* on the device, when profiling: for each call the complement of its start, and its end */
    double seconds[]; /* that each call takes */
} program;

static size_t times_bytes(const program *p)
{
    return 2 * (size_t)p->schedule.count * sizeof *p->times;
}

static void discard(const cuda_driver *driver, recording *recorded)
{
    if (recorded->executable) driver->cuGraphExecDestroy(recorded->executable);
    if (recorded->graph) driver->cuGraphDestroy(recorded->graph);
    *recorded = (recording){0};
}

static void destroy(void *handle)
{
    program *p = handle;
    const cuda_driver *driver = &p->device->driver;
    driver->cuCtxSetCurrent(p->device->context);
    driver->cuStreamSynchronize(p->device->stream);
    discard(driver, &p->best);
    discard(driver, &p->trial);
    if (p->times) driver->cuMemFree_v2(p->times);
    free(p);
}

static tft_error *create(void *device, const tft_schedule *schedule, void **out_program)
{
    program *p = calloc(1, sizeof *p + (size_t)schedule->count * sizeof(double));
    *out_program = p;
    if (!p) return tft_error_no_memory();
    *p = (program){device, *schedule};
    p->wants_graph = tft_runtime_number(p->device->runtime, "cuda-graphs", 1) != 0;
    TFT_TRY(cuda_enter(device));
    return p->device->profiling ? DRIVER_CALL(&p->device->driver, cuMemAlloc_v2, (void **)&p->times, times_bytes(p))
                                : NULL;
}

static tft_error *launch(const program *p, int index)
{
    const tft_call *call = p->schedule.calls[index];
    const cuda_call *state = call_state(call);
    for (int i = 0; p->times && state && i < state->recipe.launches.count; i++) {
        ((cuda_launch *)state->recipe.launches.items[i])->arguments.times = p->times + 2 * (int64_t)index;
    }
    return tft_error_context(call->kernel->launch(call), "node \"%s\"", tft_node_name(call->node));
}

static tft_error *launch_and_time(program *p, int index)
{
    /* Timing a single launch adds about this much more than a graph's edge does. */
    const double overhead = 2e-6;
    TFT_TRY(cuda_timer_start(p->device));
    TFT_TRY(launch(p, index));
    TFT_TRY(cuda_timer_stop(p->device, &p->seconds[index]));
    p->seconds[index] = fmax(p->seconds[index] - overhead, overhead);
    return NULL;
}

static bool is_long_for_watchdog(const program *p)
{
    const double longest_graph_seconds = 0.25;
    double seconds = 0;
    for (int i = 0; i < p->schedule.count; i++) {
        const cuda_call *state = call_state(p->schedule.calls[i]);
        if (state && recipe_is_sliced(&state->recipe)) return true;
        seconds += p->seconds[i];
    }
    return p->device->has_watchdog && seconds > longest_graph_seconds;
}

static tft_error *run_in_order(program *p)
{
    for (int i = 0; i < p->schedule.count; i++) {
        tft_call *call = p->schedule.calls[i];
        TFT_TRY(p->stage == STAGE_TUNE ? launch_and_time(p, i) : launch(p, i));
        if (p->stage == STAGE_CONSIDER) TFT_TRY(tuner_consider(call, p->schedule.expected_runs));
        if (p->stage == STAGE_TUNE) TFT_TRY(tuner_choose(call));
        if (call_state(call)) call->choice = call_state(call)->variant + 1;
        if (p->waits_for_each) TFT_TRY(DRIVER_CALL(&p->device->driver, cuStreamSynchronize, p->device->stream));
    }
    if (p->stage == STAGE_TUNE) p->waits_for_each = is_long_for_watchdog(p);
    p->stage = p->stage == STAGE_CONSIDER ? STAGE_TUNE : STAGE_RECORD;
    return modules_commit(p->device);
}

typedef struct capture {
    const program *p;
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
    TFT_TRY(launch(c->p, placed.index));
    int status = 0;
    void *const *nodes = NULL;
    size_t count = 0;
    TFT_TRY(
        DRIVER_CALL(&device->driver, cuStreamGetCaptureInfo_v2, device->stream, &status, NULL, NULL, &nodes, &count));
    for (size_t i = 0; i < count; i++) {
        if (!tft_list_push(&c->arena, &c->ends[placed.index], nodes[i])) return tft_error_no_memory();
        if (!placed.can_wait && call_state(schedule->calls[placed.index])) hurry(&device->driver, nodes[i]);
    }
    return NULL;
}

static tft_error *capture_calls(capture *c)
{
    const tft_schedule *schedule = &c->p->schedule;
    const placed_call *order =
        place_in_lanes(&c->arena, schedule, c->p->seconds, lane_counts[c->p->trial_runs / RUNS_PER_TRIAL]);
    c->ends = tft_arena_array(&c->arena, schedule->count, sizeof *c->ends);
    c->is_awaited = tft_arena_array(&c->arena, schedule->count, sizeof *c->is_awaited);
    if (!order || !c->ends || !c->is_awaited) return tft_error_no_memory();
    for (int i = 0; i < schedule->count; i++) TFT_TRY(capture_call(c, order[i]));
    /* A capture may end only when every branch has been joined. */
    tft_list leaves = {0};
    for (int i = 0; i < schedule->count; i++) {
        if (!c->is_awaited[i] && !add_ends(c, i, &leaves)) return tft_error_no_memory();
    }
    return continue_after(c, &leaves);
}

static tft_error *record(program *p)
{
    enum { FIRST_VERSION_WITH_PRIORITIES = 11070 };
    const cuda_driver *driver = &p->device->driver;
    capture c = {p};
    TFT_TRY(DRIVER_CALL(driver, cuStreamBeginCapture_v2, p->device->stream, CUDA_CAPTURE_THREAD_LOCAL));
    tft_error *error = capture_calls(&c);
    tft_arena_clear(&c.arena);
    int status = driver->cuStreamEndCapture(p->device->stream, &p->trial.graph);
    TFT_TRY(error ? error : driver_error(driver, "cuStreamEndCapture", status));
    unsigned flags = driver->version >= FIRST_VERSION_WITH_PRIORITIES ? CUDA_USE_NODE_PRIORITY : 0;
    p->trial.seconds = INFINITY;
    return DRIVER_CALL(driver, cuGraphInstantiateWithFlags, &p->trial.executable, p->trial.graph, flags);
}

static tft_error *run_trial(program *p)
{
    const cuda_device *device = p->device;
    double seconds = 0;
    if (!p->trial.executable) TFT_TRY(record(p));
    TFT_TRY(cuda_timer_start(device));
    TFT_TRY(DRIVER_CALL(&device->driver, cuGraphLaunch, p->trial.executable, device->stream));
    TFT_TRY(cuda_timer_stop(device, &seconds));
    p->trial.seconds = fmin(p->trial.seconds, seconds);
    bool is_long = p->schedule.expected_runs >= LONG_JOB_RUNS;
    if (is_long && ++p->trial_runs % RUNS_PER_TRIAL) return NULL;
    if (!p->best.executable || p->trial.seconds < p->best.seconds) {
        recording beaten = p->best;
        p->best = p->trial;
        p->trial = beaten;
    }
    discard(&device->driver, &p->trial);
    if (!is_long || p->trial_runs == RUNS_PER_TRIAL * TFT_COUNT(lane_counts)) p->stage = STAGE_REPLAY;
    return NULL;
}

static tft_error *run(void *handle)
{
    program *p = handle;
    const cuda_device *device = p->device;
    TFT_TRY(cuda_enter(device));
    if (p->times) TFT_TRY(DRIVER_CALL(&device->driver, cuMemsetD8Async, p->times, 0, times_bytes(p), device->stream));
    if (p->stage == STAGE_RECORD && p->wants_graph && !p->waits_for_each) return run_trial(p);
    return p->stage == STAGE_REPLAY ? DRIVER_CALL(&device->driver, cuGraphLaunch, p->best.executable, device->stream)
                                    : run_in_order(p);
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
