/* Runs a job in rounds, and chooses the tile of each: what was asked for or learnt, as far as memory allows. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tftrun/c_locale.h>

#include "stream.h"

enum { USUAL_WIDTH = 4, FIRST_PATIENCE = 4, BLOCKS_BETWEEN_LOOKS = 64 };
#define SECONDS_BETWEEN_LOOKS 0.25

typedef struct job_state {
    tft_job job;
    tft_stream stream;
    tft_device *device;
    tft_runtime *runtime;
    char kind[256]; /* empty when there is nothing to learn */
    bool is_dynamic;
    bool is_tile_given;
    tft_tiling wanted;
    tft_tiling latest; /* of the latest round */

    /* What the latest failure leaves the next round. */
    tft_tiling ceiling;
    int64_t allowed_bytes;
    int64_t growth_bytes; /* what the next larger tiling takes; 0 when the round has the wanted one */
    int64_t patience;     /* the blocks that a round runs before it looks for more memory */

    int64_t looked_at_block;
    double looked_at_seconds;
    enum { KEEP, SHRINK, GROW } verdict;
} job_state;

static tft_tiling within_bounds(const job_state *state, int64_t tile, int64_t width)
{
    int64_t most_width = state->device->backend->queues ? MOST_QUEUES : 1;
    return (tft_tiling){tft_max(tft_min(tile, state->job.items), 1), tft_max(tft_min(width, most_width), 1)};
}

/* Sizes within a factor of two count as similar. */
static void take_learnt_tiling(job_state *state, bool is_width_given)
{
    const tft_backend *backend = state->device->backend;
    if (!state->job.kind || !backend->best_tiling || !backend->learn_tiling) return;
    snprintf(state->kind, sizeof state->kind, "%s, 2^%d items", state->job.kind, ilogb((double)state->job.items));
    tft_tiling best = state->wanted;
    if (state->is_tile_given || !backend->best_tiling(state->device->info.handle, state->kind, &best)) return;
    state->wanted = within_bounds(state, best.tile, is_width_given ? state->wanted.width : best.width);
    *tft_runtime_counter(state->runtime, "learnt_tilings") += 1;
}

static tft_error *start_job(job_state *state, tft_device *device, const tft_job *job)
{
    tft_runtime *runtime = device->runtime;
    *state = (job_state){.device = device, .runtime = runtime, .allowed_bytes = TFT_PLENTY_OF_BYTES};
    copy_sized(&state->job, sizeof state->job, job);
    state->job.items = tft_max(state->job.items, 1);
    double tile = fmin(tft_runtime_number(runtime, "state-tile", -1), (double)state->job.items);
    int64_t width = (int64_t)tft_runtime_number(runtime, "num-streams", 0);
    if (tile == 0) return tft_bad_input("--state-tile is 0; it must be positive, or -1 to derive it from the memory");
    state->is_dynamic = tft_runtime_number(runtime, "dynamic-batch", 1) != 0;
    state->is_tile_given = tile > 0;
    state->wanted = within_bounds(state, tile > 0 ? (int64_t)tile : state->job.usual_tile, width ? width : USUAL_WIDTH);
    take_learnt_tiling(state, width > 0);
    state->ceiling = state->wanted;
    if (state->is_tile_given) state->latest = state->wanted;
    state->patience = FIRST_PATIENCE;
    return NULL;
}

/* Halves the tile while it stays a whole multiple, then the width, and then the tile again. False at the end. */
static bool step_down(const job_state *state, tft_tiling *tiling)
{
    int64_t multiple = tft_max(state->job.tile_multiple, 1);
    if (tiling->tile > multiple) {
        tiling->tile = tft_round_up(tiling->tile / 2, multiple);
    } else if (tiling->width > 1) {
        tiling->width /= 2;
    } else if (tiling->tile > 1) {
        tiling->tile /= 2;
    } else {
        return false;
    }
    return true;
}

static bool same_tiling(tft_tiling a, tft_tiling b)
{
    return a.tile == b.tile && a.width == b.width;
}

static tft_error *does_not_fit(const job_state *state, tft_tiling tiling, int64_t needed_bytes, int64_t left_bytes)
{
    bool is_capped = !(state->device->backend->flags & TFT_BACKEND_HOST_MEMORY);
    const char *advice = is_capped ? ", free and under --vram-fraction" : "";
    const char *more_advice = tiling.tile > 1 ? "; lower --state-tile, or leave --dynamic-batch on" : "";
    return tft_error_new(TFT_ERROR_NO_MEMORY,
                         "%s does not fit in memory: with a tile of %lld it needs %lld bytes (%.1f MB), and %lld bytes "
                         "(%.1f MB) are left on %s%s%s",
                         state->job.name, (long long)tiling.tile, (long long)needed_bytes, 1e-6 * (double)needed_bytes,
                         (long long)left_bytes, 1e-6 * (double)left_bytes, tft_device_backend_name(state->device),
                         advice, more_advice);
}

/* Prepares the largest tiling that fits. The caller clears the stream, even on failure. */
static tft_error *prepare_round(job_state *state, tft_stream *stream)
{
    int64_t left_bytes = tft_max(tft_device_memory_left(state->device), 0);
    tft_tiling tiling = state->ceiling;
    for (;;) {
        *stream = (tft_stream){.device = state->device, .tiling = tiling, .job = state};
        stream->allowed_bytes = tft_min(left_bytes, state->allowed_bytes);
        TFT_TRY(state->job.prepare(state->job.self, stream, tiling.tile));
        if (stream->declared_bytes <= left_bytes) return NULL;
        state->growth_bytes = stream->declared_bytes;
        if ((state->is_tile_given && !state->is_dynamic) || !step_down(state, &tiling))
            return does_not_fit(state, tiling, stream->declared_bytes, left_bytes);
        stream_clear(stream);
    }
}

bool tft_stream_should_resize(tft_stream *stream)
{
    job_state *state = stream->job;
    if (!state->is_dynamic || state->verdict != KEEP) return state->verdict != KEEP;
    int64_t blocks = stream->submitted - state->looked_at_block;
    bool may_grow = state->growth_bytes && stream->submitted >= state->patience;
    bool is_due = blocks >= BLOCKS_BETWEEN_LOOKS || tft_seconds() - state->looked_at_seconds > SECONDS_BETWEEN_LOOKS;
    if (!blocks || !(is_due || (may_grow && state->looked_at_block < state->patience))) return false;
    state->looked_at_block = stream->submitted;
    state->looked_at_seconds = tft_seconds();
    int64_t left_bytes = tft_device_memory_left(state->device);
    tft_tiling smaller = stream->tiling;
    /* A job that holds too little to end the shortage would only risk what it has. */
    if (left_bytes < 0 && stream->held_bytes / 2 + left_bytes > 0 && step_down(state, &smaller))
        state->verdict = SHRINK;
    if (may_grow && left_bytes > 0 && left_bytes + stream->held_bytes >= state->growth_bytes) state->verdict = GROW;
    return state->verdict != KEEP;
}

static void count_round(job_state *state)
{
    tft_runtime *runtime = state->runtime;
    tft_tiling tiling = state->stream.tiling;
    double *smallest = tft_runtime_counter(runtime, "smallest_tile");
    if (*smallest == 0 || *smallest > (double)tiling.tile) *smallest = (double)tiling.tile;
    counter_raise(runtime, "largest_tile", (double)tiling.tile);
    int64_t change = state->latest.tile ? tiling.tile * tiling.width - state->latest.tile * state->latest.width : 0;
    if (change) *tft_runtime_counter(runtime, change < 0 ? "tile_shrinks" : "tile_growths") += 1;
    tft_log(runtime, change ? TFT_LOG_INFO : TFT_LOG_DEBUG, "%s %s blocks of %lld, %lld at once, in %.1f MB",
            state->job.name,
            change < 0 ? "shrinks to"
            : change   ? "grows to"
                       : "runs in",
            (long long)tiling.tile, (long long)tiling.width, 1e-6 * (double)state->stream.declared_bytes);
    state->latest = tiling;
}

static bool is_lack_of_memory(const tft_error *error)
{
    return error && tft_error_get_kind(error) == TFT_ERROR_NO_MEMORY;
}

/* Each setback doubles the patience, so that a job never spends its time going back and forth. */
static bool shrink(job_state *state, const tft_stream *stream)
{
    state->ceiling = stream->tiling;
    state->allowed_bytes = stream->declared_bytes / 2;
    state->growth_bytes = tft_max(stream->declared_bytes, 1);
    state->patience = tft_min(2 * state->patience, INT32_MAX);
    return step_down(state, &state->ceiling);
}

static void grow(job_state *state)
{
    state->ceiling = state->wanted;
    state->allowed_bytes = TFT_PLENTY_OF_BYTES;
    state->growth_bytes = 0;
    state->patience = tft_min(2 * state->patience, INT32_MAX);
}

/* Takes a lack of memory that a smaller tile may get past, and returns any other error. */
static tft_error *shrink_past(job_state *state, tft_error *error)
{
    if (!is_lack_of_memory(error)) return error;
    if (!state->is_dynamic)
        return tft_error_context(error, "%s may not shrink under --no-dynamic-batch", state->job.name);
    if (!shrink(state, &state->stream)) return tft_error_context(error, "%s, even with a tile of 1", state->job.name);
    *tft_runtime_counter(state->runtime, "failed_allocations") += 1;
    tft_log(state->runtime, TFT_LOG_DEBUG, "%s: %s", state->job.name, tft_error_message(error));
    tft_error_destroy(error);
    return NULL;
}

static tft_error *begin_round(job_state *state)
{
    for (;;) {
        double start = working_seconds(state->runtime);
        stream_clear(&state->stream);
        TFT_TRY(prepare_round(state, &state->stream));
        count_round(state);
        state->verdict = KEEP;
        state->looked_at_block = 0;
        state->looked_at_seconds = tft_seconds();
        tft_error *error = stream_start(&state->stream);
        count_setup(state->runtime, start);
        if (!error) return NULL;
        TFT_TRY(shrink_past(state, error));
    }
}

/* Blocks that were submitted before memory ran out are good, and are not computed again. */
static tft_error *run_round(job_state *state)
{
    tft_error *error = state->job.run(state->job.self, &state->stream);
    if (error && !is_lack_of_memory(error)) return error;
    tft_error *late = tft_stream_drain(&state->stream);
    if (late) tft_error_destroy(error);
    return late ? late : error;
}

static tft_error *run_rounds(job_state *state)
{
    tft_stream *stream = &state->stream;
    for (;;) {
        tft_error *error = run_round(state);
        tft_text *profiles = &state->runtime->block_profiles;
        if (!error && state->verdict == KEEP) return profiles->size ? NULL : stream_profile(stream, profiles);
        if (!error && state->verdict == SHRINK) shrink(state, stream);
        if (!error && state->verdict == GROW) grow(state);
        TFT_TRY(shrink_past(state, error));
        TFT_TRY(begin_round(state));
    }
}

static void count_job_time(tft_runtime *runtime, double start)
{
    *tft_runtime_counter(runtime, "job_seconds") += working_seconds(runtime) - start;
}

tft_error *tft_stream_run(tft_stream *stream)
{
    TFT_USE_C_LOCALE();
    job_state *state = stream->job;
    double start = working_seconds(state->runtime);
    tft_error *error = run_rounds(state);
    count_job_time(state->runtime, start);
    return error;
}

tft_error *tft_stream_open(tft_device *device, const tft_job *job, tft_stream **out_stream)
{
    TFT_USE_C_LOCALE();
    *out_stream = NULL;
    job_state *state = malloc(sizeof *state);
    if (!state) return tft_error_no_memory();
    double start = working_seconds(device->runtime);
    tft_error *error = start_job(state, device, job);
    state->stream.job = state;
    if (!error) error = begin_round(state);
    count_job_time(device->runtime, start);
    if (error) {
        tft_stream_close(&state->stream);
        return error;
    }
    *out_stream = &state->stream;
    return NULL;
}

void tft_stream_close(tft_stream *stream)
{
    if (!stream) return;
    job_state *state = stream->job;
    double start = working_seconds(state->runtime);
    stream_clear(stream);
    count_setup(state->runtime, start);
    count_job_time(state->runtime, start);
    free(state);
}

/* Only a job that ran in one piece, at the tiling that it wanted, says how good that tiling is. */
static void learn(const job_state *state, double seconds)
{
    bool is_whole = state->patience == FIRST_PATIENCE && same_tiling(state->stream.tiling, state->wanted);
    if (!state->kind[0] || !is_whole || seconds <= 0) return;
    double work = state->job.work > 0 ? state->job.work : (double)state->job.items;
    state->device->backend->learn_tiling(state->device->info.handle, state->kind, state->wanted, work / seconds);
}

/* A tiling is judged with the making of its plans and buffers, which every run pays for. */
tft_error *tft_job_run(tft_device *device, const tft_job *job)
{
    tft_stream *stream = NULL;
    double start = working_seconds(device->runtime);
    TFT_TRY(tft_stream_open(device, job, &stream));
    tft_error *error = tft_stream_run(stream);
    if (!error) learn(stream->job, working_seconds(device->runtime) - start);
    tft_stream_close(stream);
    return error;
}

tft_error *tft_job_describe(tft_device *device, const tft_job *job, tft_run *run, const tft_node *node)
{
    TFT_USE_C_LOCALE();
    job_state state;
    tft_stream stream = {0};
    TFT_TRY(start_job(&state, device, job));
    tft_error *error = prepare_round(&state, &stream);
    for (int i = 0; !error && i < stream.tasks.count; i++) {
        const stream_task *task = stream.tasks.items[i];
        if (task->model) tft_run_describe(run, node, task->model->plan);
    }
    stream_clear(&stream);
    return error;
}
