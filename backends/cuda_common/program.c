/* A program's first run decides what to tune, its second tunes and times, and from then on it is one CUDA graph. A long
 * job first tries a few layouts of that graph, each on some of its real steps, and a short one takes the best on
 * record. A program that runs blocks tunes in its first run, and is a graph from its second. */
#include "program.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "lanes.h"

static const int lane_counts[] = {4, 5, 3, 6, 8};
enum { RUNS_PER_TRIAL = 3, LONG_JOB_RUNS = 500 };

/* Timing a single launch adds about this much more than a graph's edge does. */
#define TIMING_SECONDS 2e-6

static void destroy(void *handle)
{
    program *p = handle;
    const cuda_driver *driver = &p->device->driver;
    driver->cuCtxSetCurrent(p->device->context);
    driver->cuStreamSynchronize(p->device->stream);
    recording_discard(p->device, &p->best);
    recording_discard(p->device, &p->trial);
    times_destroy(p);
    free(p);
}

static tft_error *create(void *device, const tft_schedule *schedule, void **out_program)
{
    program *p = calloc(1, sizeof *p + (size_t)schedule->count * sizeof(double));
    *out_program = p;
    if (!p) return tft_error_no_memory();
    *p = (program){device, *schedule};
    p->wants_graph = tft_runtime_number(p->device->runtime, "cuda-graphs", 1) != 0;
    p->lane_count = (int)fmin(tft_runtime_number(p->device->runtime, "num-streams", 0), MOST_LANES);
    for (int i = 0; i < schedule->count; i++) {
        p->seconds[i] = TIMING_SECONDS;
        if (schedule->calls[i]->kernel->flags & TFT_KERNEL_NEEDS_HOST) p->wants_graph = false;
    }
    TFT_TRY(cuda_enter(device));
    return times_create(p);
}

tft_error *program_launch(const program *p, int index)
{
    const tft_call *call = p->schedule.calls[index];
    const cuda_call *state = call_state(call);
    uint64_t *times = p->times.on_device;
    for (int i = 0; times && state && i < state->recipe.launches.count; i++)
        ((cuda_launch *)state->recipe.launches.items[i])->arguments.times = times + 2 * (int64_t)index;
    return tft_error_context(call->kernel->launch(call), "node \"%s\"", tft_node_name(call->node));
}

static tft_error *launch_and_time(program *p, int index)
{
    TFT_TRY(cuda_timer_start(p->device));
    TFT_TRY(program_launch(p, index));
    TFT_TRY(cuda_timer_stop(p->device, &p->seconds[index]));
    p->seconds[index] = fmax(p->seconds[index] - TIMING_SECONDS, TIMING_SECONDS);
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
        TFT_TRY(p->stage == STAGE_TUNE ? launch_and_time(p, i) : program_launch(p, i));
        if (p->stage == STAGE_CONSIDER) TFT_TRY(tuner_consider(call, p->schedule.expected_runs));
        if (p->stage == STAGE_TUNE) TFT_TRY(tuner_choose(call));
        if (p->waits_for_each) TFT_TRY(DRIVER_CALL(&p->device->driver, cuStreamSynchronize, p->device->stream));
    }
    if (p->stage == STAGE_TUNE) p->waits_for_each = is_long_for_watchdog(p);
    p->stage = p->stage == STAGE_CONSIDER ? STAGE_TUNE : STAGE_RECORD;
    return modules_commit(p->device);
}

/* The host waits only where a time is needed, and other blocks must not be running then. */
static tft_error *run_first_block(program *p)
{
    for (int i = 0; i < p->schedule.count; i++) {
        tft_call *call = p->schedule.calls[i];
        const cuda_call *state = call_state(call);
        bool needs_time = p->device->has_watchdog || (state && state->may_tune);
        if (needs_time)
            TFT_TRY(driver_error(&p->device->driver, "cuCtxSynchronize", p->device->driver.cuCtxSynchronize()));
        TFT_TRY(needs_time ? launch_and_time(p, i) : program_launch(p, i));
        TFT_TRY(tuner_settle(call, p->schedule.expected_runs, p->seconds[i]));
    }
    p->waits_for_each = is_long_for_watchdog(p);
    p->stage = STAGE_RECORD;
    return NULL;
}

typedef struct step_kind {
    char text[48];
} step_kind;

/* Steps are of one kind when they launch the same kernels. */
static step_kind kind_of(const program *p)
{
    uint64_t hash = TFT_HASH_START;
    for (int i = 0; i < p->schedule.count; i++) {
        const cuda_call *state = call_state(p->schedule.calls[i]);
        for (int j = 0; state && j < state->recipe.launches.count; j++) {
            const cuda_launch *launch = state->recipe.launches.items[j];
            hash = tft_hash(hash, &launch->module->key, sizeof launch->module->key);
        }
    }
    step_kind kind;
    snprintf(kind.text, sizeof kind.text, "step %016llx", (unsigned long long)hash);
    return kind;
}

/* 0 when layouts are worth trying. */
static int known_lane_count(const program *p)
{
    tft_tiling best = {1, lane_counts[0]};
    if (p->schedule.runs_blocks) return lane_counts[0];
    if (p->schedule.expected_runs >= LONG_JOB_RUNS) return 0;
    if (history_best(p->device, kind_of(p).text, &best)) cuda_count(p->device, "learnt_tilings", 1);
    return (int)tft_min(best.width, MOST_LANES);
}

static tft_error *run_trial(program *p)
{
    cuda_device *device = p->device;
    double seconds = 0;
    if (!p->trial.executable) TFT_TRY(recording_make(p, lane_counts[p->trial_runs / RUNS_PER_TRIAL], &p->trial));
    TFT_TRY(cuda_timer_start(device));
    TFT_TRY(recording_replay(device, &p->trial));
    TFT_TRY(cuda_timer_stop(device, &seconds));
    p->trial.seconds = fmin(p->trial.seconds, seconds);
    if (++p->trial_runs % RUNS_PER_TRIAL) return NULL;
    history_learn(device, kind_of(p).text, (tft_tiling){1, p->trial.lane_count}, 1 / p->trial.seconds);
    if (!p->best.executable || p->trial.seconds < p->best.seconds) {
        recording beaten = p->best;
        p->best = p->trial;
        p->trial = beaten;
    }
    recording_discard(device, &p->trial);
    if (p->trial_runs == RUNS_PER_TRIAL * TFT_COUNT(lane_counts)) p->stage = STAGE_REPLAY;
    return NULL;
}

static tft_error *record_and_run(program *p)
{
    if (!p->lane_count && !p->trial_runs) p->lane_count = known_lane_count(p);
    if (!p->lane_count) return run_trial(p);
    TFT_TRY(recording_make(p, p->lane_count, &p->best));
    p->stage = STAGE_REPLAY;
    return recording_replay(p->device, &p->best);
}

static tft_error *run_stage(program *p)
{
    if (p->stage == STAGE_REPLAY) return recording_replay(p->device, &p->best);
    if (p->stage == STAGE_RECORD && p->wants_graph && !p->waits_for_each) return record_and_run(p);
    return p->stage == STAGE_CONSIDER && p->schedule.runs_blocks ? run_first_block(p) : run_in_order(p);
}

static tft_error *run(void *handle)
{
    program *p = handle;
    TFT_TRY(cuda_enter(p->device));
    TFT_TRY(times_before_run(p));
    TFT_TRY(run_stage(p));
    return times_after_run(p);
}

/* A kernel that is no recipe keeps its addresses to itself, so no graph can follow them. */
static tft_error *prepare_again(program *p, tft_call *call)
{
    recording_discard(p->device, &p->best);
    p->wants_graph = false;
    if (p->stage == STAGE_REPLAY) p->stage = STAGE_RECORD;
    if (!call->kernel->prepare) return NULL;
    tft_call earlier = *call;
    tft_error *error = call->kernel->prepare(call);
    if (error) *call = earlier;
    if (!error && call->kernel->release) call->kernel->release(&earlier);
    return error;
}

static tft_error *moved(void *handle)
{
    program *p = handle;
    TFT_TRY(cuda_enter(p->device));
    for (int i = 0; i < p->schedule.count; i++) {
        tft_call *call = p->schedule.calls[i];
        cuda_call *state = call_state(call);
        TFT_TRY(state ? recipe_move(&state->recipe, call_variant(call), p->best.executable) : prepare_again(p, call));
    }
    return NULL;
}

void program_fill_backend(tft_backend *backend)
{
    backend->program_create = create;
    backend->program_run = run;
    backend->program_times = times_read;
    backend->program_destroy = destroy;
    backend->program_moved = moved;
}
