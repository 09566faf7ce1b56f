/* The times that kernels record of themselves, which hold inside a graph and beside other streams too. */
#include <stdio.h>
#include <stdlib.h>

#include "program.h"

static int64_t times_bytes(const program *p)
{
    return 2 * (int64_t)p->schedule.count * (int64_t)sizeof(uint64_t);
}

tft_error *times_create(program *p)
{
    if (!p->device->profiling) return NULL;
    TFT_TRY(cuda_allocate(p->device, times_bytes(p), (void **)&p->times.on_device));
    if (!p->device->profiles_memory) return NULL;
    TFT_TRY(staging_allocate(p->device, times_bytes(p), (void **)&p->times.on_host));
    return DRIVER_CALL(&p->device->driver, cuEventCreate, &p->times.copied, CUDA_EVENT_WITHOUT_TIME);
}

/* A kernel that is no recipe leaves no times. */
static bool is_timed(const uint64_t *times, int64_t index)
{
    return times[2 * index + 1] != 0;
}

static tft_error *count_latest_run(program *p)
{
    const uint64_t *times = p->times.on_host;
    if (!p->times.is_pending) return NULL;
    p->times.is_pending = false;
    TFT_TRY(DRIVER_CALL(&p->device->driver, cuEventSynchronize, p->times.copied));
    for (int64_t i = 0; i < p->schedule.count; i++) {
        if (!is_timed(times, i)) continue;
        char counter[96];
        snprintf(counter, sizeof counter, "kernel_seconds.%s", p->schedule.calls[i]->kernel->op);
        cuda_count(p->device, counter, 1e-9 * (double)(times[2 * i + 1] - ~times[2 * i]));
    }
    return NULL;
}

void times_destroy(program *p)
{
    tft_error_destroy(count_latest_run(p));
    if (p->times.copied) p->device->driver.cuEventDestroy_v2(p->times.copied);
    if (p->times.on_host) staging_release(p->device, p->times.on_host);
    if (p->times.on_device) cuda_release(p->device, p->times.on_device);
}

tft_error *times_before_run(program *p)
{
    const cuda_device *device = p->device;
    if (!p->times.on_device) return NULL;
    TFT_TRY(count_latest_run(p));
    return DRIVER_CALL(&device->driver, cuMemsetD8Async, p->times.on_device, 0, (size_t)times_bytes(p), device->stream);
}

tft_error *times_after_run(program *p)
{
    const cuda_device *device = p->device;
    if (!p->times.on_host) return NULL;
    TFT_TRY(DRIVER_CALL(&device->driver, cuMemcpyDtoHAsync_v2, p->times.on_host, p->times.on_device,
                        (size_t)times_bytes(p), device->stream));
    TFT_TRY(DRIVER_CALL(&device->driver, cuEventRecord, p->times.copied, device->stream));
    p->times.is_pending = true;
    return NULL;
}

tft_error *times_read(void *handle, double *out_starts, double *out_ends)
{
    const program *p = handle;
    uint64_t *times = p->times.on_device ? malloc((size_t)times_bytes(p)) : NULL;
    if (!times) return tft_error_no_memory();
    tft_error *error = cuda_fetch(p->device, p->times.on_device, times, times_bytes(p));
    for (int64_t i = 0; !error && i < p->schedule.count; i++) {
        out_starts[i] = is_timed(times, i) ? 1e-9 * (double)(int64_t)(~times[2 * i] - ~times[0]) : 0;
        out_ends[i] = is_timed(times, i) ? 1e-9 * (double)(int64_t)(times[2 * i + 1] - ~times[0]) : 0;
    }
    free(times);
    return error;
}
