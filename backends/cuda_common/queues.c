/* Copies between the host and the card, and the queues on which a job's blocks overlap. A queue is a stream. */
#include <stdlib.h>
#include <tftrun/blocks.h>

#include "device.h"

typedef struct copy {
    void *to;
    const void *from;
    int64_t size_bytes;
    bool is_upload;
} copy;

typedef struct timed_copy {
    void *events[2];
    bool is_upload;
} timed_copy;

typedef struct cuda_queue {
    void *stream;
    void *begun, *ended; /* events */
    bool was_used;
    timed_copy copies[2 * TFT_BLOCK_PORTS]; /* of the block that it holds, under the option profile-memory */
    int copy_count;
} cuda_queue;

static tft_error *queue_copy(const cuda_device *device, copy wanted)
{
    const cuda_driver *driver = &device->driver;
    size_t size_bytes = (size_t)wanted.size_bytes;
    *(wanted.is_upload ? device->counters.uploaded_bytes : device->counters.downloaded_bytes) += (double)size_bytes;
    if (wanted.is_upload)
        return DRIVER_CALL(driver, cuMemcpyHtoDAsync_v2, wanted.to, wanted.from, size_bytes, device->stream);
    return DRIVER_CALL(driver, cuMemcpyDtoHAsync_v2, wanted.to, wanted.from, size_bytes, device->stream);
}

/* The rate is that of the copies whose times are known so far, so it is exact once the device is idle. */
static void count_copy_time(const cuda_device *device, bool is_upload, double seconds)
{
    double *total = tft_runtime_counter(device->runtime, is_upload ? "upload_seconds" : "download_seconds");
    double *rate =
        tft_runtime_counter(device->runtime, is_upload ? "upload_bytes_per_second" : "download_bytes_per_second");
    *total += seconds;
    if (*total > 0) *rate = *(is_upload ? device->counters.uploaded_bytes : device->counters.downloaded_bytes) / *total;
}

static tft_error *copy_and_wait(const cuda_device *device, copy wanted)
{
    double seconds = 0;
    TFT_TRY(cuda_enter(device));
    if (device->profiles_memory) TFT_TRY(cuda_timer_start(device));
    TFT_TRY(queue_copy(device, wanted));
    if (!device->profiles_memory) return DRIVER_CALL(&device->driver, cuStreamSynchronize, device->stream);
    TFT_TRY(cuda_timer_stop(device, &seconds));
    count_copy_time(device, wanted.is_upload, seconds);
    return NULL;
}

static tft_error *upload(void *handle, void *buffer, int64_t offset_bytes, const void *data, int64_t size_bytes)
{
    return copy_and_wait(handle, (copy){(char *)buffer + offset_bytes, data, size_bytes, true});
}

static tft_error *download(void *handle, void *buffer, int64_t offset_bytes, void *out_data, int64_t size_bytes)
{
    return copy_and_wait(handle, (copy){out_data, (char *)buffer + offset_bytes, size_bytes});
}

tft_error *cuda_fetch(const cuda_device *device, const void *from, void *out_data, int64_t size_bytes)
{
    TFT_TRY(cuda_enter(device));
    TFT_TRY(DRIVER_CALL(&device->driver, cuMemcpyDtoHAsync_v2, out_data, from, (size_t)size_bytes, device->stream));
    return DRIVER_CALL(&device->driver, cuStreamSynchronize, device->stream);
}

static tft_error *copy_in_queue(const cuda_device *device, copy wanted)
{
    const cuda_driver *driver = &device->driver;
    cuda_queue *queue = device->queue;
    if (!device->profiles_memory || queue->copy_count == TFT_COUNT(queue->copies)) return queue_copy(device, wanted);
    timed_copy *timed = &queue->copies[queue->copy_count];
    timed->is_upload = wanted.is_upload;
    for (int i = 0; i < 2; i++) {
        if (!timed->events[i]) TFT_TRY(DRIVER_CALL(driver, cuEventCreate, &timed->events[i], 0));
    }
    TFT_TRY(DRIVER_CALL(driver, cuEventRecord, timed->events[0], queue->stream));
    TFT_TRY(queue_copy(device, wanted));
    TFT_TRY(DRIVER_CALL(driver, cuEventRecord, timed->events[1], queue->stream));
    queue->copy_count++;
    return NULL;
}

static tft_error *upload_in_queue(void *handle, void *buffer, int64_t offset_bytes, const void *data,
                                  int64_t size_bytes)
{
    return copy_in_queue(handle, (copy){(char *)buffer + offset_bytes, data, size_bytes, true});
}

static tft_error *download_in_queue(void *handle, void *buffer, int64_t offset_bytes, void *out_data,
                                    int64_t size_bytes)
{
    return copy_in_queue(handle, (copy){out_data, (char *)buffer + offset_bytes, size_bytes});
}

static void destroy(void *handle, void *queue_handle)
{
    cuda_device *device = handle;
    const cuda_driver *driver = &device->driver;
    cuda_queue *queue = queue_handle;
    driver->cuCtxSetCurrent(device->context);
    if (queue->stream) driver->cuStreamSynchronize(queue->stream);
    if (queue->stream) driver->cuStreamDestroy_v2(queue->stream);
    if (queue->begun) driver->cuEventDestroy_v2(queue->begun);
    if (queue->ended) driver->cuEventDestroy_v2(queue->ended);
    for (int i = 0; i < 2 * TFT_COUNT(queue->copies); i++) {
        if (queue->copies[i / 2].events[i % 2]) driver->cuEventDestroy_v2(queue->copies[i / 2].events[i % 2]);
    }
    device->used_queues -= queue->was_used;
    free(queue);
}

static tft_error *create(void *handle, void **out_queue)
{
    const cuda_driver *driver = &((cuda_device *)handle)->driver;
    TFT_TRY(cuda_enter(handle));
    cuda_queue *queue = calloc(1, sizeof *queue);
    if (!queue) return tft_error_no_memory();
    tft_error *error = DRIVER_CALL(driver, cuStreamCreate, &queue->stream, CUDA_STREAM_NON_BLOCKING);
    if (!error) error = DRIVER_CALL(driver, cuEventCreate, &queue->begun, CUDA_EVENT_WITHOUT_TIME);
    if (!error) error = DRIVER_CALL(driver, cuEventCreate, &queue->ended, CUDA_EVENT_WITHOUT_TIME);
    if (error) destroy(handle, queue);
    *out_queue = error ? NULL : queue;
    return error;
}

static tft_error *begin(void *handle, void *queue_handle)
{
    cuda_device *device = handle;
    cuda_queue *queue = queue_handle;
    device->queue = queue;
    device->stream = queue->stream;
    if (!queue->was_used) cuda_raise(device, "streams", ++device->used_queues);
    queue->was_used = true;
    TFT_TRY(cuda_enter(device));
    TFT_TRY(DRIVER_CALL(&device->driver, cuEventRecord, queue->begun, device->main_stream));
    return DRIVER_CALL(&device->driver, cuStreamWaitEvent, queue->stream, queue->begun, 0);
}

static tft_error *end(void *handle, void *queue_handle)
{
    cuda_device *device = handle;
    const cuda_queue *queue = queue_handle;
    device->queue = NULL;
    device->stream = device->main_stream;
    return DRIVER_CALL(&device->driver, cuEventRecord, queue->ended, queue->stream);
}

static tft_error *follow(void *handle, void *other)
{
    const cuda_device *device = handle;
    return DRIVER_CALL(&device->driver, cuStreamWaitEvent, device->stream, ((const cuda_queue *)other)->ended, 0);
}

static tft_error *wait_for(void *handle, void *queue_handle)
{
    const cuda_device *device = handle;
    cuda_queue *queue = queue_handle;
    int copy_count = queue->copy_count;
    queue->copy_count = 0;
    TFT_TRY(cuda_enter(device));
    TFT_TRY(DRIVER_CALL(&device->driver, cuStreamSynchronize, queue->stream));
    for (const timed_copy *timed = queue->copies; timed < queue->copies + copy_count; timed++) {
        float milliseconds = 0;
        TFT_TRY(DRIVER_CALL(&device->driver, cuEventElapsedTime, &milliseconds, timed->events[0], timed->events[1]));
        count_copy_time(device, timed->is_upload, 1e-3 * milliseconds);
    }
    return NULL;
}

void queues_fill_backend(tft_backend *backend)
{
    static const tft_queues queues = {
        .struct_size = sizeof queues,
        .create = create,
        .destroy = destroy,
        .begin = begin,
        .end = end,
        .follow = follow,
        .wait = wait_for,
        .allocate_staging = staging_allocate,
        .release_staging = staging_release,
        .upload = upload_in_queue,
        .download = download_in_queue,
    };
    backend->upload = upload;
    backend->download = download;
    backend->queues = &queues;
}
