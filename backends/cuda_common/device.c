/* Opening and closing a card, and its memory. */
#include "device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static tft_error *probe(tft_runtime *runtime, int *out_score)
{
    card_choice chosen;
    TFT_TRY(cards_choose(runtime, false, &chosen));
    *out_score = chosen.score;
    return NULL;
}

static int count_cards(tft_runtime *runtime TFT_UNUSED)
{
    cuda_driver driver;
    int count = 0;
    tft_error *error = driver_open(&driver);
    if (!error && driver.cuDeviceGetCount(&count) != 0) count = 0;
    tft_error_destroy(error);
    return count;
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

void cuda_count(const cuda_device *device, const char *counter, double amount)
{
    *tft_runtime_counter(device->runtime, counter) += amount;
}

void cuda_raise(const cuda_device *device, const char *counter, double least)
{
    double *value = tft_runtime_counter(device->runtime, counter);
    if (*value < least) *value = least;
}

static void start_counters(cuda_device *device)
{
    tft_runtime *runtime = device->runtime;
    cuda_counters *counters = &device->counters;
    cuda_raise(device, "streams", 1);
    counters->kernel_launches = tft_runtime_counter(runtime, "kernel_launches");
    cuda_count(device, "graph_captures", 0);
    counters->graph_replays = tft_runtime_counter(runtime, "graph_replays");
    counters->graph_updates = tft_runtime_counter(runtime, "graph_updates");
    cuda_count(device, "kernels_tuned", 0);
    counters->uploaded_bytes = tft_runtime_counter(runtime, "uploaded_bytes");
    counters->downloaded_bytes = tft_runtime_counter(runtime, "downloaded_bytes");
}

static void close_device(void *handle)
{
    cuda_device *device = handle;
    const cuda_driver *driver = &device->driver;
    if (device->context) driver->cuCtxSetCurrent(device->context);
    if (device->stream) driver->cuStreamSynchronize(device->stream);
    modules_unload(device);
    memory_stop(device);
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

static int choose_generation(const cuda_device *device, int compute)
{
    int usual = compute > this_family.highest_compute ? this_family.generation_on_later_cards : compute;
    int64_t wanted = (int64_t)tft_runtime_number(device->runtime, "cuda-generation", usual);
    return (int)tft_min(tft_min(device->compiler.target, this_family.highest_generation), wanted);
}

/* Held to an older generation, a card keeps to that one's shared memory too. Every card has 48 KB, though the old
 * ones may not say so where more is asked for. */
static int choose_shared_limit(const cuda_card *card, int generation)
{
    int64_t limit = tft_min(tft_max(card->shared_limit_bytes, 48 << 10), this_family.shared_limit_bytes);
    if (generation >= 90) return (int)limit;
    return (int)tft_min(limit, (generation < 80 ? 64 : generation < 86 || generation == 87 ? 163 : 99) << 10);
}

static void offer_services(cuda_device *device, const cuda_card *card)
{
    tft_cuda_services *services = &device->services;
    cuda_compiler *compiler = &device->compiler;
    int generation = choose_generation(device, card->compute);
    *services = (tft_cuda_services){sizeof *services, generation, .stream = stream_of, .driver_symbol = driver_symbol};
    recipe_fill_services(services);
    call_fill_services(services);
    services->multiprocessors = card->multiprocessors;
    services->shared_limit_bytes = choose_shared_limit(card, generation);
    if (generation < 90) compiler->is_specific = false;
    if (generation >= 75) services->features |= TFT_CUDA_TENSOR_CORES;
    if (generation >= 80) services->features |= TFT_CUDA_BF16;
    if (generation >= 90 && compiler_has_clusters(compiler)) services->features |= TFT_CUDA_CLUSTERS;
    if (compiler->is_specific) services->features |= TFT_CUDA_WARPGROUPS;
}

static void describe(cuda_device *device, const card_choice *chosen)
{
    const cuda_compiler *compiler = &device->compiler;
    int compute = chosen->card.compute;
    int generation = device->services.compute;
    char number[32] = "";
    char held[32] = "";
    if (chosen->card_count > 1) snprintf(number, sizeof number, " (device %d)", chosen->card.index);
    if (generation < compute) snprintf(held, sizeof held, " used as %d.%d", generation / 10, generation % 10);
    snprintf(device->summary, sizeof device->summary, "%s%s, compute %d.%d%s, %sNVRTC %d.%d", device->name, number,
             compute / 10, compute % 10, held, compiler->makes_ptx ? "PTX from " : "", compiler->major,
             compiler->minor);
    snprintf(device->description, sizeof device->description, "%s, compute %d.%d, NVRTC %d.%d", device->name,
             generation / 10, generation % 10, compiler->major, compiler->minor);
}

static tft_error *start(cuda_device *device)
{
    card_choice chosen;
    TFT_TRY(cards_choose(device->runtime, true, &chosen));
    const cuda_driver *driver = &device->driver;
    device->driver = chosen.driver;
    device->compiler = chosen.compiler;
    device->ordinal = chosen.card.ordinal;
    device->has_watchdog = chosen.card.has_watchdog;
    memcpy(device->name, chosen.card.name, sizeof device->name);
    offer_services(device, &chosen.card);
    describe(device, &chosen);
    TFT_TRY(DRIVER_CALL(driver, cuDevicePrimaryCtxRetain, &device->context, device->ordinal));
    TFT_TRY(cuda_enter(device));
    TFT_TRY(DRIVER_CALL(driver, cuStreamCreate, &device->stream, CUDA_STREAM_NON_BLOCKING));
    device->main_stream = device->stream;
    for (int i = 0; i < TFT_COUNT(device->events); i++)
        TFT_TRY(DRIVER_CALL(driver, cuEventCreate, &device->events[i], 0));
    memory_start(device, &chosen.card);
    start_counters(device);
    return NULL;
}

static tft_error *open_device(tft_runtime *runtime, tft_device_info *out_info)
{
    /* Side work, such as a weight's gradient, lags by some tens of microseconds. */
    enum { OVERLAP_BYTES = 48 << 20 };
    cuda_device *device = calloc(1, sizeof *device);
    if (!device) return tft_error_no_memory();
    device->runtime = runtime;
    device->profiles_memory = tft_runtime_number(runtime, "profile-memory", 0) != 0;
    device->profiling = device->profiles_memory || tft_runtime_number(runtime, "verbose-profile", 0) != 0;
    tft_error *error = start(device);
    if (error) {
        close_device(device);
        return error;
    }
    uint64_t features = device->services.features;
    out_info->handle = device;
    out_info->services = &device->services;
    out_info->description = device->summary;
    out_info->features = features;
    out_info->mixed_type = features & TFT_CUDA_BF16 ? TFT_BF16 : features & TFT_CUDA_TENSOR_CORES ? TFT_F16 : 0;
    out_info->overlap_bytes = OVERLAP_BYTES;
    out_info->granule_bytes = GRANULE_BYTES;
    return NULL;
}

void device_fill_backend(tft_backend *backend)
{
    backend->probe = probe;
    backend->device_count = count_cards;
    backend->open = open_device;
    backend->close = close_device;
}
