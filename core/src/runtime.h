#ifndef CORE_RUNTIME_H
#define CORE_RUNTIME_H

#include <tftrun/ranks.h>

#include "registry.h"
#include "setting.h"

struct tft_device {
    tft_runtime *runtime;
    const tft_backend *backend; /* NULL until it is open */
    tft_device_info info;
    tft_list kernels;             /* those that it can run */
    struct named_buffer *buffers; /* those that it holds, under the option profile-memory */
};

struct tft_runtime {
    tft_arena arena;
    const tft_registry *registry;
    tft_listener listener;
    setting *options; /* in the registry's order */
    tft_log_level log_level;
    tft_device device;
    tft_device host;
    tft_ranks *ranks; /* NULL in a plain run */
    tft_list counters;
    tft_dictionary told_fallbacks; /* the lines that have been logged about nodes that run on the host */
    tft_text block_profiles; /* of a run's first job, under the option verbose-profile, until the run takes them */
    double lost_counter;     /* stands in when there is no memory for another */
};

/* The device for nodes that the chosen one cannot run. It is the chosen one if that has host memory. */
tft_error *runtime_host_device(tft_runtime *runtime, tft_device **out_device);
tft_error *device_open(tft_runtime *runtime, const tft_backend *backend, tft_device *device);
void device_close(tft_device *device);

/* counters.c */
void counter_raise(tft_runtime *runtime, const char *name, double least);
/* Appends them as a table, under the option profile-memory. */
void counters_describe(tft_runtime *runtime, tft_text *text);
/* These keep the counters peak_bytes.NAME, under the option profile-memory. */
void profile_allocation(tft_device *device, const char *name, void *buffer, int64_t size_bytes);
void profile_release(tft_device *device, const void *buffer);

#endif
