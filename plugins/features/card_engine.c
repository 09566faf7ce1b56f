/* Series go through a card in blocks, whose copies overlap the kernels of others. They go in order of length, so that
 * the teams of a block finish together. The plans and the pinned memory last from one call to the next. */
#include <stdlib.h>
#include <string.h>
#include <tftrun/blocks.h>
#include <tftrun/dialects/cuda.h>

#include "engines.h"

enum {
    /* For each block, unless one series needs more. */
    MOST_VALUES = 2 << 20,
    MOST_SCRATCH_DOUBLES = 36 << 20,
    /* One is copied in, one computed and one copied out. */
    BLOCKS_UNDER_WAY = 3,
    SERIES_IN_COPY = 64,
    USUAL_LENGTH = 288, /* for a dry run */
};
enum { UPLOAD_VALUES, UPLOAD_SPANS };
enum { MARK_FIRST, MARK_COUNT };

struct card_engine {
    tft_device *device;
    const cpu_engine *host;
    const feature_setup *setup;

    /* The stream, and what it was opened for. */
    tft_stream *stream;
    int64_t most_in_block, longest;

    /* The call. */
    const feature_series **series;
    int64_t count, done;

    /* The round. */
    int task;
    int64_t tile, value_room, scratch_doubles;
};

tft_error *card_engine_create(tft_device *device, const cpu_engine *host, const feature_setup *setup,
                              card_engine **out_engine)
{
    *out_engine = calloc(1, sizeof **out_engine);
    if (!*out_engine) return tft_error_no_memory();
    **out_engine = (card_engine){device, host, setup};
    return NULL;
}

void card_engine_destroy(card_engine *engine)
{
    if (engine) tft_stream_close(engine->stream);
    free(engine);
}

static void emit(void *self, tft_slot *slot, tft_builder *builder)
{
    const card_engine *engine = self;
    tft_value *values = tft_slot_upload(slot, TFT_TENSOR(TFT_F64, engine->value_room));
    tft_value *spans = tft_slot_upload(slot, TFT_TENSOR(TFT_I64, SPAN_STARTS + engine->tile + 1));
    tft_tensor result = TFT_TENSOR(TFT_F64, engine->tile, engine->setup->count);
    tft_slot_download(slot,
                      emit_packed_features(builder, engine->setup, values, spans, &result, engine->scratch_doubles));
}

typedef struct block_copy {
    const card_engine *engine;
    const tft_block *block;
} block_copy;

static void copy_in(const void *argument, int64_t item, int worker TFT_UNUSED)
{
    const block_copy *copy = argument;
    const tft_block *block = copy->block;
    const int64_t *starts = (const int64_t *)block->uploads[UPLOAD_SPANS].data + SPAN_STARTS;
    double *values = block->uploads[UPLOAD_VALUES].data;
    for (int64_t i = item * SERIES_IN_COPY; i < tft_min((item + 1) * SERIES_IN_COPY, block->marks[MARK_COUNT]); i++) {
        const feature_series *one = copy->engine->series[block->marks[MARK_FIRST] + i];
        if (one->count) memcpy(values + starts[i], one->values, (size_t)one->count * sizeof(double));
    }
}

static void copy_out(const void *argument, int64_t item, int worker TFT_UNUSED)
{
    const block_copy *copy = argument;
    const tft_block *block = copy->block;
    const double *features = block->downloads[0].data;
    int64_t width = copy->engine->setup->count;
    for (int64_t i = item * SERIES_IN_COPY; i < tft_min((item + 1) * SERIES_IN_COPY, block->marks[MARK_COUNT]); i++) {
        const feature_series *one = copy->engine->series[block->marks[MARK_FIRST] + i];
        memcpy(one->out_features, features + i * width, (size_t)width * sizeof(double));
    }
}

static void copy_on_all_threads(const card_engine *engine, const tft_block *block, tft_cpu_task *task)
{
    int64_t items = tft_divide_up(block->marks[MARK_COUNT], SERIES_IN_COPY);
    engine->host->services->parallel(engine->host->device, items, task, &(block_copy){engine, block});
}

static tft_error *collect(void *self, const tft_block *block)
{
    card_engine *engine = self;
    copy_on_all_threads(engine, block, copy_out);
    engine->done += block->marks[MARK_COUNT];
    return NULL;
}

static tft_error *prepare(void *self, tft_stream *stream, int64_t tile)
{
    card_engine *engine = self;
    int64_t each = SCRATCH_DOUBLES(engine->longest);
    engine->tile = tile;
    engine->value_room = tft_max(tft_min(tile * engine->longest, MOST_VALUES), engine->longest);
    engine->scratch_doubles = tft_max(tft_min(tile * each, MOST_SCRATCH_DOUBLES), each);
    int64_t blocks = each > MOST_SCRATCH_DOUBLES ? 1 : BLOCKS_UNDER_WAY;
    tft_task task = {sizeof task, "feature", engine, emit, collect, blocks};
    return tft_stream_add_task(stream, &task, &engine->task);
}

/* Takes as many series from `first` on as there is room for. Short and long ones get teams of different sizes, and so
 * never share a block: a series' sums are then joined in one order, whatever its neighbours. */
static void fill_block(const card_engine *engine, int64_t first, tft_block *block)
{
    int64_t *spans = block->uploads[UPLOAD_SPANS].data;
    int64_t count = 0, values = 0, longest = 0;
    for (; count < engine->tile && first + count < engine->count; count++) {
        int64_t length = engine->series[first + count]->count;
        bool is_first_long = count > 0 && longest <= LONGEST_FOR_WARP && length > LONGEST_FOR_WARP;
        if (values + length > engine->value_room || is_first_long) break;
        spans[SPAN_STARTS + count] = values;
        values += length;
        longest = length;
    }
    spans[SPAN_STARTS + count] = values;
    spans[SPAN_COUNT] = count;
    spans[SPAN_LONGEST] = longest;
    spans[SPAN_SCRATCH] = engine->scratch_doubles;
    block->marks[MARK_FIRST] = first;
    block->marks[MARK_COUNT] = count;
    block->uploads[UPLOAD_VALUES].size_bytes = values * (int64_t)sizeof(double);
    block->downloads[0].size_bytes = count * engine->setup->count * (int64_t)sizeof(double);
    copy_on_all_threads(engine, block, copy_in);
}

static tft_error *submit_blocks(void *self, tft_stream *stream)
{
    card_engine *engine = self;
    for (int64_t first = engine->done; first < engine->count && !tft_stream_should_resize(stream);) {
        tft_block *block = NULL;
        TFT_TRY(tft_stream_next(stream, engine->task, &block));
        fill_block(engine, first, block);
        first += block->marks[MARK_COUNT];
        TFT_TRY(tft_stream_submit(stream, block));
    }
    return NULL;
}

/* A block has a series for each team that the card can hold. */
static int64_t usual_tile(const card_engine *engine)
{
    const tft_cuda_services *cuda = tft_device_get_info(engine->device)->services;
    return (int64_t)cuda->multiprocessors * TEAMS_IN_MULTIPROCESSOR;
}

static tft_job job_of(card_engine *engine)
{
    return (tft_job){
        .struct_size = sizeof(tft_job),
        .name = "the features of a series",
        .self = engine,
        .prepare = prepare,
        .run = submit_blocks,
        .items = engine->most_in_block,
        .usual_tile = usual_tile(engine),
    };
}

tft_error *card_engine_describe(card_engine *engine, tft_run *run, const tft_node *node)
{
    engine->most_in_block = INT32_MAX;
    engine->longest = USUAL_LENGTH;
    tft_job job = job_of(engine);
    return tft_job_describe(engine->device, &job, run, node);
}

static void close_stream(card_engine *engine)
{
    tft_stream_close(engine->stream);
    engine->stream = NULL;
}

/* Keeps the open stream, unless this call has outgrown it. */
static tft_error *fit_stream(card_engine *engine)
{
    int64_t longest = tft_max(engine->series[engine->count - 1]->count, 1);
    bool wants_larger_blocks = tft_min(engine->count, usual_tile(engine)) > 2 * engine->most_in_block;
    if (engine->stream && longest <= engine->longest && !wants_larger_blocks) return NULL;
    close_stream(engine);
    engine->most_in_block = tft_max(engine->most_in_block, engine->count);
    engine->longest = tft_max(engine->longest, longest);
    tft_job job = job_of(engine);
    return tft_stream_open(engine->device, &job, &engine->stream);
}

static int compare_lengths(const void *a, const void *b)
{
    const feature_series *first = *(const feature_series *const *)a;
    const feature_series *second = *(const feature_series *const *)b;
    if (first->count != second->count) return first->count < second->count ? -1 : 1;
    return (first > second) - (first < second);
}

tft_error *card_engine_run(card_engine *engine, const feature_series *series, int64_t count)
{
    if (count == 0) return NULL;
    engine->series = calloc((size_t)count, sizeof(feature_series *));
    if (!engine->series) return tft_error_no_memory();
    for (int64_t i = 0; i < count; i++) engine->series[i] = &series[i];
    qsort(engine->series, (size_t)count, sizeof(feature_series *), compare_lengths);
    engine->count = count;
    engine->done = 0;
    tft_error *error = fit_stream(engine);
    if (!error) error = tft_stream_run(engine->stream);
    if (error) close_stream(engine);
    free(engine->series);
    return error;
}
