/* Streams a job that is too large for one plan through the device, in blocks. Since 1.2.
 *
 * The operator says what a block is. tft_job_run picks the tile, which is the number of items in a block, so that all
 * fits in the memory that the run may hold. It overlaps the copies and kernels of different blocks where the backend
 * can, replays graphs, and shrinks the tile after a failed allocation. It obeys the options state-tile, num-streams,
 * dynamic-batch and learn-tiles. On a backend without queues, such as the CPU, the same code runs block after block.
 *
 *     prepare:  TFT_TRY(tft_stream_add_task(stream, &(tft_task){sizeof(tft_task), "sum", self, emit, collect, n},
 * &task)); emit:     tft_value *x = tft_slot_upload(slot, TFT_TENSOR(TFT_F32, self->tile, width));
 *               tft_slot_download(slot, TFT_APPLY(builder, "my_sum", TFT_IN("x", x)));
 *     run:      for (int64_t first = self->done; first < count && !tft_stream_should_resize(stream); first += tile) {
 *                   TFT_TRY(tft_stream_next(stream, task, &block));
 *                   block->marks[0] = first;
 *                   ... write block->uploads[0].data ...
 *                   TFT_TRY(tft_stream_submit(stream, block));
 *               }
 *     collect:  ... read block->downloads[0].data, and advance self->done ...
 *
 * Every callback runs on the thread that called tft_job_run. */
#ifndef TFTRUN_BLOCKS_H
#define TFTRUN_BLOCKS_H

#include <tftrun/run.h>

/* A job under way. It runs in rounds, each at one tile, with tasks and reserved memory of its own. */
typedef struct tft_stream tft_stream;
/* One plan of a task, with its memory. A task has a slot for each of its blocks that is under way. */
typedef struct tft_slot tft_slot;

enum { TFT_BLOCK_PORTS = 32, TFT_WINDOW_ALIGNMENT = 64 };

/* Host memory, pinned where that helps, which holds a row-major tensor. */
typedef struct tft_staging {
    void *data;
    int64_t size_bytes; /* starts as the whole tensor's; lower it to copy only the front, and leave the rest stale */
} tft_staging;

/* A place in device memory. The offset is a multiple of TFT_WINDOW_ALIGNMENT. */
typedef struct tft_window {
    void *buffer;
    int64_t offset_bytes;
} tft_window;

/* Each array is in the order in which `emit` declared its entries. The core owns this, and may add fields at the end.
 */
typedef struct tft_block {
    int64_t marks[4]; /* the operator's own, such as the block's first row */
    tft_staging uploads[TFT_BLOCK_PORTS];
    tft_staging downloads[TFT_BLOCK_PORTS];
    tft_window windows[TFT_BLOCK_PORTS];
} tft_block;

/* One kind of block. A plan's shapes are fixed, so a short last block is padded, or has a task of its own. */
typedef struct tft_task {
    uint32_t struct_size;
    const char *name; /* its blocks are counted as NAME_blocks; it must outlive the job */
    void *self;
    /* Emits the nodes. It is called once to measure and then once for each slot, and must emit the same each time. */
    void (*emit)(void *self, tft_slot *slot, tft_builder *builder);
    /* Takes a finished block's downloads. Blocks of all tasks are collected in the order of submission. May be NULL. */
    tft_error *(*collect)(void *self, const tft_block *block);
    int64_t expected_blocks; /* bounds its slots and guides tuning. With 0 the task costs nothing and may not be used */
} tft_task;

/* For `emit`; these fail through the builder. An input that each block brings, and a result that it takes home. */
TFT_API tft_value *tft_slot_upload(tft_slot *slot, tft_tensor tensor);
TFT_API void tft_slot_download(tft_slot *slot, tft_value *value);
/* For `emit`. A row-major input, or a result, that lies in a window which each block places anew. A block waits on the
 * device for the earlier ones that write what it touches or read what it writes, so blocks act as if run in order. */
TFT_API tft_value *tft_slot_read(tft_slot *slot, tft_tensor tensor);
TFT_API void tft_slot_write(tft_slot *slot, tft_value *value);

typedef struct tft_job {
    uint32_t struct_size;
    const char *name; /* for messages, such as "the Gram matrix" */
    void *self;
    /* Declares a round's tasks and reserves its memory. It is called for each tile that is considered, and allocates
     * nothing itself. The latest call is the one that `run` follows. */
    tft_error *(*prepare)(void *self, tft_stream *stream, int64_t tile);
    /* Submits the blocks that have not been collected yet. If it fails with TFT_ERROR_NO_MEMORY, or returns because
     * tft_stream_should_resize said so, the submitted blocks are still collected and a new round starts, with another
     * tile and new reserved memory. So keep the progress in `collect`, and in items, not in blocks. */
    tft_error *(*run)(void *self, tft_stream *stream);
    int64_t items;         /* no tile is larger */
    int64_t usual_tile;    /* the best when memory is plentiful */
    int64_t tile_multiple; /* smaller tiles keep to multiples of this while they can; 0 for any */
    /* NULL, or all but `items` that decides the best tile, such as "gram zz 12 c64". Runs of one kind learn from each
     * other. */
    const char *kind;
    double work; /* in any unit that time is proportional to, to compare runs of one kind; 0 for `items` */
} tft_job;

/* Runs the job to its end. If not even a tile of 1 fits, it fails before any work, with the bytes that are needed. */
TFT_API TFT_CHECKED tft_error *tft_job_run(tft_device *device, const tft_job *job);
/* For a dry run: describes the plans of the first round, and allocates nothing. */
TFT_API TFT_CHECKED tft_error *tft_job_describe(tft_device *device, const tft_job *job, tft_run *run,
                                                const tft_node *node);

/* For work that arrives in parts, tft_job_run in three steps, so that plans and pinned memory serve every part. `job`
 * is copied, and the stream is ready for tft_stream_next. tft_stream_run calls the job's `run`, in as many rounds as
 * that takes, and may be called any number of times until it fails. Closing drops what was not collected. */
TFT_API TFT_CHECKED tft_error *tft_stream_open(tft_device *device, const tft_job *job, tft_stream **out_stream);
TFT_API TFT_CHECKED tft_error *tft_stream_run(tft_stream *stream);
TFT_API void tft_stream_close(tft_stream *stream);

/* For `prepare`. `task` is copied. */
TFT_API TFT_CHECKED tft_error *tft_stream_add_task(tft_stream *stream, const tft_task *task, int *out_task);
/* For `prepare`. Device memory for windows, which lasts for the round. *out_buffer is set just before `run`. */
TFT_API TFT_CHECKED tft_error *tft_stream_reserve(tft_stream *stream, const char *name, int64_t size_bytes,
                                                  void **out_buffer);
/* For `prepare`. How much more could be reserved, after what has been declared so far. It may be negative. To reserve
 * more than that is no error: the tile is then passed over. */
TFT_API int64_t tft_stream_spare_bytes(const tft_stream *stream);

/* For `run`. Gives a block to fill and submit. While all queues are busy, it first collects the oldest block. It also
 * polls for an interruption. */
TFT_API TFT_CHECKED tft_error *tft_stream_next(tft_stream *stream, int task, tft_block **out_block);
/* For `run`. Queues the uploads, kernels and downloads of the block that tft_stream_next gave last. */
TFT_API TFT_CHECKED tft_error *tft_stream_submit(tft_stream *stream, tft_block *block);
/* For `run`. Collects all that was submitted. This happens anyway when `run` returns. Blocks follow the device's
 * earlier work, such as an ordinary plan's, but such work follows only the blocks that have been collected. */
TFT_API TFT_CHECKED tft_error *tft_stream_drain(tft_stream *stream);
/* For `run`, where work remains and a new round would repeat none. True when memory has become short, or when a tile
 * that shrank could grow again. `run` must then return NULL. */
TFT_API bool tft_stream_should_resize(tft_stream *stream);

#endif
