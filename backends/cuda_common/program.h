/* A program runs a schedule on the card. */
#ifndef CUDA_PROGRAM_H
#define CUDA_PROGRAM_H

#include "device.h"

typedef enum program_stage { STAGE_CONSIDER, STAGE_TUNE, STAGE_RECORD, STAGE_REPLAY } program_stage;

typedef struct recording {
    void *graph;
    void *executable;
    int lane_count;
    int64_t size_bytes;
    double seconds; /* of its fastest run */
} recording;

/* When profiling. For each call, the complement of its start, and its end. */
typedef struct program_times {
    uint64_t *on_device;
    uint64_t *on_host; /* under the option profile-memory, pinned */
    void *copied;      /* an event */
    bool is_pending;   /* the latest run has not been added to the counters */
} program_times;

typedef struct program {
    cuda_device *device;
    tft_schedule schedule;
    program_stage stage;
    bool wants_graph;
    bool waits_for_each; /* as a watchdog may time the whole queue */
    recording best, trial;
    int lane_count; /* 0 while layouts are being tried */
    int trial_runs;
    program_times times;
    double seconds[]; /* that each call takes */
} program;

/* program.c */
tft_error *program_launch(const program *p, int index);

/* recording.c. Discard a recording even if it could not be made. */
tft_error *recording_make(const program *p, int lane_count, recording *out_recording);
tft_error *recording_replay(const cuda_device *device, const recording *recorded);
void recording_discard(cuda_device *device, recording *recorded);

/* program_times.c. All but times_read do nothing unless the device is profiling. */
tft_error *times_create(program *p);
void times_destroy(program *p);
tft_error *times_before_run(program *p);
tft_error *times_after_run(program *p);
tft_error *times_read(void *handle, double *out_starts, double *out_ends);

#endif
