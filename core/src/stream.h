/* The parts of a job (blocks.h), as the core sees them. */
#ifndef CORE_STREAM_H
#define CORE_STREAM_H

#include <tftrun/blocks.h>

#include "plan.h"

enum { MOST_QUEUES = 32 };

typedef struct slot_ports {
    tft_value *values[TFT_BLOCK_PORTS];
    int count;
} slot_ports;

typedef struct stream_task {
    tft_task task;
    tft_slot *model; /* has a plan that is only described */
    tft_slot *slots[MOST_QUEUES];
    int slot_count, most_slots;
    int64_t slot_bytes;
    double *blocks; /* a counter */
} stream_task;

struct tft_slot {
    const stream_task *owner;
    tft_device *device;
    tft_builder *builder;
    tft_plan *plan; /* made for its first block, whose windows it needs */
    slot_ports uploads, downloads, windows;
    bool is_written[TFT_BLOCK_PORTS]; /* of the windows */
    void *upload_buffer;
    char *staging; /* NULL where the device's memory is the host's */
    tft_block block;
    bool is_busy;
};

/* slot.c. A slot starts with its nodes emitted, and no memory. */
tft_error *slot_create(tft_device *device, const stream_task *owner, int64_t tile, tft_slot **out_slot);
void slot_destroy(tft_slot *slot);
/* Makes a plan that cannot run, and tells the device memory that a real slot would hold. */
tft_error *slot_measure(tft_slot *slot, int64_t *out_bytes);
tft_error *slot_allocate(tft_slot *slot);
tft_block *slot_reset_block(tft_slot *slot);
/* Checks the block, and makes or moves the plan to suit its windows. */
tft_error *slot_place(tft_slot *slot);
tft_error *slot_launch(tft_slot *slot);
/* Whether one's block writes a window that the other's touches. */
bool slots_conflict(const tft_slot *first, const tft_slot *second);

struct tft_stream {
    tft_arena arena;
    tft_device *device;
    tft_tiling tiling;
    int64_t allowed_bytes, declared_bytes;
    int64_t held_bytes; /* less than was declared, until every slot has been needed */
    tft_list tasks, reserves;

    /* Block n has queue n modulo the width. */
    void *queues[MOST_QUEUES];
    tft_slot *under_way[MOST_QUEUES];
    int64_t submitted, collected;
    tft_slot *filling;
    bool is_broken; /* a block was lost, so no later one may be collected */

    struct job_state *job;
};

/* stream.c. A stream starts zeroed, but for its device, its tiling, its allowed bytes and its job. */
tft_error *stream_start(tft_stream *stream);
void stream_clear(tft_stream *stream);
/* Under the option verbose-profile, appends that of a block of each task. All blocks must have been collected. */
tft_error *stream_profile(const tft_stream *stream, tft_text *text);
/* A clock that stands still while kernels are compiled and tuned, as that is done once and then cached. */
double working_seconds(tft_runtime *runtime);
/* For the time since `start` on that clock, in which plans and buffers were made or given back. */
void count_setup(tft_runtime *runtime, double start);

#endif
