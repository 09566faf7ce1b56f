#include "batch.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/dialects/cpu.h>
#include <tftrun/ranks.h>

#include "../extractor.h"
#include "shares.h"

enum {
    MEGABYTE = 1000000,
    /* The CPU gains nothing from more, while a card takes all that batch_mb allows. */
    BYTES_FOR_THREAD = 8 * MEGABYTE,
    /* Segments that overlap hold more rows than their memory shows. This bounds the wait for an interruption. */
    ROWS_BETWEEN_POLLS = 1 << 20,
    /* A segment costs about as much as this many rows before it has any. */
    FIXED_COST_ROWS = 100,
};

struct segment_batch {
    const feature_layout *layout;
    tft_runtime *runtime;
    tft_time_kind kind;
    batch_reader *read;
    void *reader;
    tft_arena arena;
    const tft_device_info *host;
    feature_extractor *extractor;
    int64_t *rolling_widths;
    greenhouse_scratch *scratch; /* for each thread */
    int64_t half_bytes;          /* for the rows, and again for the features */

    segment *segments;
    int64_t count, capacity;
    tft_arena keys;
    feature_series *series;
    double *features;

    /* Every rank holds the whole batch, and computes the segments from its own share's start to the next. */
    double *shares;
    int64_t *share_starts;
    int64_t own_first, own_end;
    double merged_at;

    /* For the log. */
    int64_t own_count, done_count, batch_count;
    double started_at, computing_seconds, passing_seconds;
};

static const tft_cpu_services *pool_of(const segment_batch *batch)
{
    return batch->host->services;
}

tft_error *sum_over_ranks(const tft_runtime *runtime, int64_t own, int64_t *out_sum)
{
    tft_arena arena = {0};
    tft_gathered all;
    tft_error *error = tft_ranks_gather(runtime, &arena, &own, sizeof own, &all);
    *out_sum = 0;
    for (int rank = 0; !error && rank < tft_runtime_rank_count(runtime); rank++)
        *out_sum += ((const int64_t *)all.data)[rank];
    tft_arena_clear(&arena);
    return error;
}

static tft_error *agree_on_bytes(segment_batch *batch, int64_t *out_bytes)
{
    tft_device *device = NULL;
    tft_device *host = NULL;
    TFT_TRY(tft_runtime_device(batch->runtime, &device));
    TFT_TRY(tft_runtime_host_device(batch->runtime, &host));
    batch->host = tft_device_get_info(host);
    int64_t most = (int64_t)(tft_node_float(batch->layout->settings->node, "batch_mb") * MEGABYTE);
    int64_t wish = device == host ? (int64_t)pool_of(batch)->thread_count * BYTES_FOR_THREAD : most;
    int64_t sum = 0;
    TFT_TRY(sum_over_ranks(batch->runtime, wish, &sum));
    *out_bytes = tft_min(sum, most);
    return NULL;
}

static tft_error *choose_size(segment_batch *batch)
{
    const feature_layout *layout = batch->layout;
    int64_t bytes = 0;
    TFT_TRY(agree_on_bytes(batch, &bytes));
    batch->half_bytes = bytes / 2;
    size_t segment_bytes = sizeof(segment) + (size_t)layout->described_count * sizeof(feature_series) +
                           (size_t)layout->feature_count * sizeof(double);
    batch->capacity = tft_max(batch->half_bytes / (int64_t)segment_bytes, 1);
    return NULL;
}

static tft_error *prepare(segment_batch *batch)
{
    const feature_layout *layout = batch->layout;
    const feature_settings *settings = layout->settings;
    tft_arena *arena = &batch->arena;
    TFT_TRY(choose_size(batch));
    batch->rolling_widths = tft_arena_array(arena, settings->rolling_count, sizeof *batch->rolling_widths);
    batch->scratch = tft_arena_array(arena, pool_of(batch)->thread_count, sizeof *batch->scratch);
    batch->segments = tft_arena_array(arena, batch->capacity, sizeof *batch->segments);
    batch->series = tft_arena_array(arena, batch->capacity * layout->described_count, sizeof *batch->series);
    batch->features = tft_arena_array(arena, batch->capacity * layout->feature_count, sizeof *batch->features);
    batch->share_starts =
        tft_arena_array(arena, tft_runtime_rank_count(batch->runtime) + 1, sizeof *batch->share_starts);
    batch->shares = shares_create(batch->runtime, arena);
    if (!batch->shares || !batch->share_starts || !batch->rolling_widths || !batch->scratch || !batch->segments ||
        !batch->series || !batch->features)
        return tft_error_no_memory();
    for (int i = 0; i < settings->rolling_count; i++)
        TFT_TRY(clock_length_ticks(&settings->rolling_widths[i], batch->kind, &batch->rolling_widths[i]));
    batch->started_at = tft_seconds();
    batch->merged_at = batch->started_at;
    return feature_extractor_create(settings->run, settings->node, &settings->choice, &batch->extractor);
}

tft_error *segment_batch_create(const feature_layout *layout, tft_time_kind kind, batch_reader *read, void *reader,
                                segment_batch **out_batch)
{
    *out_batch = NULL;
    segment_batch *batch = calloc(1, sizeof *batch);
    if (!batch) return tft_error_no_memory();
    *batch = (segment_batch){layout, tft_run_runtime(layout->settings->run), kind, read, reader};
    tft_error *error = prepare(batch);
    if (error) {
        segment_batch_destroy(batch);
        return error;
    }
    *out_batch = batch;
    return NULL;
}

static void log_times(const segment_batch *batch)
{
    double reading_seconds = tft_seconds() - batch->started_at - batch->computing_seconds - batch->passing_seconds;
    tft_log(
        batch->runtime, TFT_LOG_DEBUG,
        "features: %lld of %lld segments in %lld batches took %.3f s to read, %.3f s to compute and %.3f s to pass on",
        (long long)batch->own_count, (long long)batch->done_count, (long long)batch->batch_count, reading_seconds,
        batch->computing_seconds, batch->passing_seconds);
}

void segment_batch_destroy(segment_batch *batch)
{
    if (!batch) return;
    if (batch->done_count) log_times(batch);
    for (int i = 0; batch->scratch && i < pool_of(batch)->thread_count; i++)
        greenhouse_scratch_clear(&batch->scratch[i]);
    feature_extractor_destroy(batch->extractor);
    tft_arena_clear(&batch->keys);
    tft_arena_clear(&batch->arena);
    free(batch);
}

int64_t segment_batch_row_bytes(const segment_batch *batch)
{
    return batch->half_bytes;
}

static double *features_of(const segment_batch *batch, int64_t index, int sensor)
{
    return batch->features + index * batch->layout->feature_count + sensor * batch->layout->features_per_sensor;
}

static tft_error *compute_tsfresh(segment_batch *batch)
{
    feature_series *next = batch->series;
    for (int64_t i = batch->own_first; i < batch->own_end; i++) {
        const segment *rows = &batch->segments[i];
        for (int sensor = 0; sensor < batch->layout->described_count; sensor++)
            *next++ = (feature_series){segment_sensor(rows, sensor), rows->row_count, features_of(batch, i, sensor)};
    }
    return feature_extractor_run(batch->extractor, batch->series, next - batch->series);
}

static bool compute_rolling(const segment_batch *batch, int64_t index, int sensor, greenhouse_scratch *scratch)
{
    const feature_settings *settings = batch->layout->settings;
    double *features = features_of(batch, index, sensor) + settings->choice.count;
    for (int i = 0; i < settings->rolling_count; i++, features += ROLLING_SUMMARIES) {
        if (!rolling_summarise(&batch->segments[index], sensor, batch->rolling_widths[i], scratch, features))
            return false;
    }
    return true;
}

static bool compute_measures(const segment_batch *batch, int64_t index, greenhouse_scratch *scratch)
{
    const feature_layout *layout = batch->layout;
    double *features = features_of(batch, index, layout->described_count);
    for (int i = 0; i < layout->measure_count; i++) {
        if (!measure_compute(&layout->measures[i], &layout->settings->thresholds, &batch->segments[index], batch->kind,
                             scratch, &features[i]))
            return false;
    }
    return true;
}

typedef struct greenhouse_work {
    const segment_batch *batch;
    int64_t first;
    atomic_bool *lacks_memory;
} greenhouse_work;

/* A segment has an item for each described sensor, and one for its measures. */
static void compute_greenhouse_item(const void *argument, int64_t item, int worker)
{
    const greenhouse_work *work = argument;
    const segment_batch *batch = work->batch;
    int described_count = batch->layout->described_count;
    int64_t index = work->first + item / (described_count + 1);
    int sensor = (int)(item % (described_count + 1));
    /* The window changes with every row, so it must not share a cache line with another thread's. */
    greenhouse_scratch scratch = batch->scratch[worker];
    bool is_done = sensor < described_count ? compute_rolling(batch, index, sensor, &scratch)
                                            : compute_measures(batch, index, &scratch);
    batch->scratch[worker] = scratch;
    if (!is_done) *work->lacks_memory = true;
}

static tft_error *compute_greenhouse(const segment_batch *batch)
{
    atomic_bool lacks_memory = false;
    for (int64_t first = batch->own_first, end = first; first < batch->own_end; first = end) {
        for (int64_t room = ROWS_BETWEEN_POLLS; end < batch->own_end && room > 0; end++)
            room -= batch->segments[end].row_count;
        TFT_TRY(tft_runtime_poll(batch->runtime));
        pool_of(batch)->parallel(batch->host->handle, (end - first) * (batch->layout->described_count + 1),
                                 compute_greenhouse_item, &(greenhouse_work){batch, first, &lacks_memory});
    }
    return lacks_memory ? tft_error_no_memory() : NULL;
}

static double cost_of(const segment_batch *batch, int64_t first, int64_t end)
{
    int64_t cost = 0;
    for (int64_t i = first; i < end; i++) cost += FIXED_COST_ROWS + batch->segments[i].row_count;
    return (double)cost;
}

static void share_out(segment_batch *batch)
{
    int rank_count = tft_runtime_rank_count(batch->runtime);
    double total = cost_of(batch, 0, batch->count);
    int64_t next = 0;
    double room = 0;
    for (int rank = 1; rank < rank_count; rank++) {
        room += batch->shares[rank - 1] * total;
        for (; next < batch->count && cost_of(batch, next, next + 1) / 2 <= room; next++)
            room -= cost_of(batch, next, next + 1);
        batch->share_starts[rank] = next;
    }
    batch->share_starts[rank_count] = batch->count;
    batch->own_first = batch->share_starts[tft_runtime_rank(batch->runtime)];
    batch->own_end = batch->share_starts[tft_runtime_rank(batch->runtime) + 1];
}

static uint64_t add_to_checksum(uint64_t checksum, const segment *rows, int sensor_count)
{
    size_t size_bytes = (size_t)rows->row_count * sizeof(double);
    checksum = tft_ranks_checksum(checksum, &rows->era, sizeof rows->era);
    if (rows->key) checksum = tft_ranks_checksum(checksum, rows->key, strlen(rows->key));
    if (rows->times) checksum = tft_ranks_checksum(checksum, rows->times, size_bytes);
    for (int i = 0; i < sensor_count; i++) checksum = tft_ranks_checksum(checksum, segment_sensor(rows, i), size_bytes);
    return checksum;
}

static tft_error *agree_on_rows(const segment_batch *batch)
{
    uint64_t checksum = 0;
    for (int64_t i = 0; i < batch->count; i++)
        checksum = add_to_checksum(checksum, &batch->segments[i], batch->layout->sensor_count);
    return tft_ranks_agree(batch->runtime, checksum, "the rows to compute features of");
}

/* Ranks meet only here, so that the others compute the next batch while the first one writes. */
static tft_error *merge(segment_batch *batch, double began_at)
{
    effort own = {cost_of(batch, batch->own_first, batch->own_end) / cost_of(batch, 0, batch->count),
                  tft_seconds() - began_at, began_at - batch->merged_at};
    TFT_TRY(agree_on_rows(batch));
    TFT_TRY(shares_balance(batch->runtime, own, batch->shares));
    size_t row_bytes = (size_t)batch->layout->feature_count * sizeof(double);
    TFT_TRY(tft_ranks_merge(batch->runtime, batch->features, row_bytes, batch->share_starts, 0));
    batch->merged_at = tft_seconds();
    return NULL;
}

static tft_error *compute(segment_batch *batch, double began_at)
{
    share_out(batch);
    TFT_TRY(compute_tsfresh(batch));
    if (batch->layout->settings->has_greenhouse) TFT_TRY(compute_greenhouse(batch));
    return tft_runtime_rank_count(batch->runtime) > 1 ? merge(batch, began_at) : NULL;
}

tft_error *segment_batch_flush(segment_batch *batch)
{
    if (!batch->count) return NULL;
    double start = tft_seconds();
    tft_error *error = compute(batch, start);
    double computed = tft_seconds();
    if (!error) error = batch->read(batch->reader, batch->segments, batch->count, batch->features);
    batch->computing_seconds += computed - start;
    batch->passing_seconds += tft_seconds() - computed;
    batch->own_count += batch->own_end - batch->own_first;
    batch->done_count += batch->count;
    batch->batch_count++;
    batch->count = 0;
    tft_arena_clear(&batch->keys);
    return error;
}

tft_error *segment_batch_add(segment_batch *batch, const segment *added)
{
    segment *kept = &batch->segments[batch->count];
    *kept = *added;
    if (added->key) {
        bool repeats = batch->count && strcmp(kept[-1].key, added->key) == 0;
        kept->key =
            repeats ? kept[-1].key : tft_arena_copy(&batch->keys, added->key, (int64_t)strlen(added->key) + 1, 1);
        if (!kept->key) return tft_error_no_memory();
    }
    return ++batch->count == batch->capacity ? segment_batch_flush(batch) : NULL;
}
