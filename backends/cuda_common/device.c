/* Finding, opening and closing a card, and its memory. */
#include "device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static tft_error *find_card(const tft_runtime *runtime, cuda_driver *driver, int *out_ordinal, int *out_compute)
{
    int count = 0;
    int wanted = (int)tft_runtime_number(runtime, "device", 0);
    TFT_TRY(driver_open(driver));
    TFT_TRY(DRIVER_CALL(driver, cuDeviceGetCount, &count));
    if (!count) return tft_error_new(TFT_ERROR_UNSUPPORTED, "the driver sees no card");
    if (wanted >= count)
        return tft_bad_input("--device is %d, but the cards are numbered from 0 to %d", wanted, count - 1);
    int major = 0;
    int minor = 0;
    TFT_TRY(DRIVER_CALL(driver, cuDeviceGet, out_ordinal, wanted));
    TFT_TRY(DRIVER_CALL(driver, cuDeviceGetAttribute, &major, CUDA_COMPUTE_MAJOR, *out_ordinal));
    TFT_TRY(DRIVER_CALL(driver, cuDeviceGetAttribute, &minor, CUDA_COMPUTE_MINOR, *out_ordinal));
    *out_compute = 10 * major + minor;
    return NULL;
}

static tft_error *probe(tft_runtime *runtime, int *out_score)
{
    cuda_driver driver;
    int ordinal = 0;
    int compute = 0;
    TFT_TRY(find_card(runtime, &driver, &ordinal, &compute));
    compute = (int)tft_min(compute, (int64_t)tft_runtime_number(runtime, "cuda-generation", compute));
    *out_score = compute <= this_family.highest_compute ? 100 : 50;
    if (compute >= this_family.lowest_compute) return NULL;
    return tft_error_new(TFT_ERROR_UNSUPPORTED, "the card has compute %d.%d, and this backend needs %d.%d",
                         compute / 10, compute % 10, this_family.lowest_compute / 10, this_family.lowest_compute % 10);
}

tft_error *cuda_enter(const cuda_device *device)
{
    return DRIVER_CALL(&device->driver, cuCtxSetCurrent, device->context);
}

tft_error *cuda_timer_start(const cuda_device *device)
{
    return DRIVER_CALL(&device->driver, cuEventRecord, device->events[0], device->stream);
}

tft_error *cuda_timer_stop(const cuda_device *device, double *out_seconds)
{
    float milliseconds = 0;
    TFT_TRY(DRIVER_CALL(&device->driver, cuEventRecord, device->events[1], device->stream));
    TFT_TRY(DRIVER_CALL(&device->driver, cuStreamSynchronize, device->stream));
    TFT_TRY(DRIVER_CALL(&device->driver, cuEventElapsedTime, &milliseconds, device->events[0], device->events[1]));
    *out_seconds = 1e-3 * milliseconds;
    return NULL;
}

static void close_device(void *handle)
{
    cuda_device *device = handle;
    const cuda_driver *driver = &device->driver;
    if (device->context) driver->cuCtxSetCurrent(device->context);
    if (device->stream) driver->cuStreamSynchronize(device->stream);
    modules_unload(device);
    for (int i = 0; i < TFT_COUNT(device->events); i++) {
        if (device->events[i]) driver->cuEventDestroy_v2(device->events[i]);
    }
    if (device->stream) driver->cuStreamDestroy_v2(device->stream);
    if (device->context) driver->cuDevicePrimaryCtxRelease_v2(device->ordinal);
    tft_arena_clear(&device->arena);
    free(device);
}

static void *stream_of(void *handle)
{
    return ((cuda_device *)handle)->stream;
}

static void *driver_symbol(void *handle, const char *name)
{
    return dlsym(((cuda_device *)handle)->driver.library, name);
}

/* Held to an older generation, a card keeps to that one's instructions and shared memory. */
static tft_error *describe_card(cuda_device *device, int compute)
{
    const cuda_driver *driver = &device->driver;
    tft_cuda_services *services = &device->services;
    *services = (tft_cuda_services){sizeof *services, .stream = stream_of, .driver_symbol = driver_symbol};
    recipe_fill_services(services);
    call_fill_services(services);
    TFT_TRY(DRIVER_CALL(driver, cuDeviceGetName, device->name, sizeof device->name, device->ordinal));
    TFT_TRY(DRIVER_CALL(driver, cuDeviceGetAttribute, &services->multiprocessors, CUDA_MULTIPROCESSOR_COUNT,
                        device->ordinal));
    TFT_TRY(DRIVER_CALL(driver, cuDeviceGetAttribute, &services->shared_limit_bytes, CUDA_SHARED_BYTES_OPT_IN,
                        device->ordinal));
    int watchdog = 0;
    TFT_TRY(DRIVER_CALL(driver, cuDeviceGetAttribute, &watchdog, CUDA_HAS_WATCHDOG, device->ordinal));
    device->has_watchdog = watchdog;
    int usual = compute > this_family.highest_compute ? this_family.generation_on_later_cards : compute;
    int64_t wanted = (int64_t)tft_runtime_number(device->runtime, "cuda-generation", usual);
    services->compute = (int32_t)tft_min(tft_min(device->compiler.target, this_family.highest_generation), wanted);
    if (services->compute >= 75) services->features |= TFT_CUDA_TENSOR_CORES;
    if (services->compute >= 80) services->features |= TFT_CUDA_BF16;
    if (services->compute >= 90) services->features |= TFT_CUDA_CLUSTERS;
    device->compiler.is_specific = services->compute == 90 && compute == 90 && device->compiler.major >= 12;
    if (device->compiler.is_specific) services->features |= TFT_CUDA_WARPGROUPS;
    services->shared_limit_bytes =
        (int32_t)tft_min(tft_max(services->shared_limit_bytes, 48 << 10), this_family.shared_limit_bytes);
    if (services->compute < 90)
        services->shared_limit_bytes = (int32_t)tft_min(services->shared_limit_bytes, (services->compute < 80   ? 64
                                                                                       : services->compute < 86 ? 163
                                                                                                                : 99)
                                                                                          << 10);
    snprintf(device->description, sizeof device->description, "%s, compute %d.%d, NVRTC %d.%d", device->name,
             services->compute / 10, services->compute % 10, device->compiler.major, device->compiler.minor);
    return NULL;
}

static tft_error *start(cuda_device *device)
{
    const cuda_driver *driver = &device->driver;
    int compute = 0;
    TFT_TRY(find_card(device->runtime, &device->driver, &device->ordinal, &compute));
    TFT_TRY(compiler_open(compute, driver->version, &device->compiler));
    TFT_TRY(describe_card(device, compute));
    TFT_TRY(DRIVER_CALL(driver, cuDevicePrimaryCtxRetain, &device->context, device->ordinal));
    TFT_TRY(cuda_enter(device));
    TFT_TRY(DRIVER_CALL(driver, cuStreamCreate, &device->stream, CUDA_STREAM_NON_BLOCKING));
    for (int i = 0; i < TFT_COUNT(device->events); i++)
        TFT_TRY(DRIVER_CALL(driver, cuEventCreate, &device->events[i], 0));
    return NULL;
}

static tft_error *open_device(tft_runtime *runtime, tft_device_info *out_info)
{
    /* Side work, such as a weight's gradient, lags by some tens of microseconds. */
    enum { OVERLAP_BYTES = 48 << 20 };
    cuda_device *device = calloc(1, sizeof *device);
    if (!device) return tft_error_no_memory();
    device->runtime = runtime;
    device->profiling = tft_runtime_number(runtime, "verbose-profile", 0) != 0;
    tft_error *error = start(device);
    if (error) {
        close_device(device);
        return error;
    }
    uint64_t features = device->services.features;
    out_info->handle = device;
    out_info->services = &device->services;
    out_info->description = device->description;
    out_info->features = features;
    out_info->mixed_type = features & TFT_CUDA_BF16 ? TFT_BF16 : features & TFT_CUDA_TENSOR_CORES ? TFT_F16 : 0;
    out_info->overlap_bytes = OVERLAP_BYTES;
    return NULL;
}

static tft_error *allocate(void *handle, int64_t size_bytes, void **out_buffer)
{
    const cuda_device *device = handle;
    TFT_TRY(cuda_enter(device));
    int status = device->driver.cuMemAlloc_v2(out_buffer, (size_t)size_bytes);
    if (status != CUDA_OUT_OF_MEMORY) return driver_error(&device->driver, "cuMemAlloc", status);
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    device->driver.cuMemGetInfo_v2(&free_bytes, &total_bytes);
    return tft_error_new(TFT_ERROR_NO_MEMORY,
                         "%s has %zu bytes free, and %lld more are needed; use a smaller batch or model", device->name,
                         free_bytes, (long long)size_bytes);
}

static void release(void *handle, void *buffer)
{
    const cuda_device *device = handle;
    device->driver.cuCtxSetCurrent(device->context);
    device->driver.cuStreamSynchronize(device->stream);
    device->driver.cuMemFree_v2(buffer);
}

static tft_error *upload(void *handle, void *buffer, int64_t offset_bytes, const void *data, int64_t size_bytes)
{
    const cuda_device *device = handle;
    TFT_TRY(cuda_enter(device));
    TFT_TRY(DRIVER_CALL(&device->driver, cuMemcpyHtoDAsync_v2, (char *)buffer + offset_bytes, data, (size_t)size_bytes,
                        device->stream));
    return DRIVER_CALL(&device->driver, cuStreamSynchronize, device->stream);
}

tft_error *cuda_download(void *handle, void *buffer, int64_t offset_bytes, void *out_data, int64_t size_bytes)
{
    const cuda_device *device = handle;
    TFT_TRY(cuda_enter(device));
    TFT_TRY(DRIVER_CALL(&device->driver, cuMemcpyDtoHAsync_v2, out_data, (char *)buffer + offset_bytes,
                        (size_t)size_bytes, device->stream));
    return DRIVER_CALL(&device->driver, cuStreamSynchronize, device->stream);
}

tft_error *cuda_register(tft_registry *registry)
{
    static const tft_option options[] = {
        {sizeof(tft_option), {"device", TFT_ATTR_INT, .fallback = "0", .limits = "0..1023", .doc = "The card to use"}},
        {sizeof(tft_option),
         {"autotune", TFT_ATTR_BOOL,
          .doc = "Tune every GPU kernel, or none; by default those where the run gains by it"}},
        {sizeof(tft_option),
         {"cuda-graphs", TFT_ATTR_BOOL, .fallback = "true", .doc = "Replay each step as one CUDA graph"},
         .alias = "use-cuda-graphs"},
        {sizeof(tft_option),
         {"cuda-generation", TFT_ATTR_INT, .limits = "35..999",
          .doc = "Use no instructions later than this compute capability, such as 52, 75 or 80"},
         "TFTRUN_CUDA_GENERATION"},
    };
    tft_backend backend = {sizeof backend, TFT_BACKEND_OWN_KERNELS, this_family.name};
    backend.probe = probe;
    backend.dialect = TFT_DIALECT_CUDA;
    backend.open = open_device;
    backend.close = close_device;
    backend.allocate = allocate;
    backend.release = release;
    backend.upload = upload;
    backend.download = cuda_download;
    backend.commit = modules_commit;
    program_fill_backend(&backend);
    TFT_TRY(tft_registry_add_backend(registry, &backend));
    for (int i = 0; i < TFT_COUNT(options); i++) TFT_TRY(tft_registry_add_option(registry, &options[i]));
    TFT_TRY(register_primitives(registry));
    TFT_TRY(register_matmul(registry));
    TFT_TRY(register_dense_blocks(registry));
    return register_sequence_blocks(registry);
}
