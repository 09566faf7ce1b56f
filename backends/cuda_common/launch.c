/* Launches a recipe. On a card that drives a display, a watchdog stops any launch of a second or two, so there a
 * long grid runs in slices. How many blocks make a slice is measured the first time, from a few blocks up. */
#include <string.h>

#include "device.h"

#define SLICE_SECONDS 0.1

static tft_error *note_node(const cuda_device *device, cuda_launch *launch)
{
    int status = 0;
    void *const *nodes = NULL;
    size_t count = 0;
    TFT_TRY(
        DRIVER_CALL(&device->driver, cuStreamGetCaptureInfo_v2, device->stream, &status, NULL, NULL, &nodes, &count));
    if (count != 1) return tft_failure("the driver recorded a launch as %zu nodes", count);
    launch->node = nodes[0];
    return NULL;
}

/* The grid still starts at block 0, and the blocks before `first` return at once. */
static tft_error *launch_blocks(const cuda_device *device, cuda_launch *launch, int64_t first, int64_t end)
{
    launch->arguments.first_block = first;
    void *parameters[] = {&launch->arguments};
    tft_error *error = DRIVER_CALL(&device->driver, cuLaunchKernel, launch->module->function,
                                   (unsigned)tft_min(end, launch->blocks), 1, 1, (unsigned)launch->threads, 1, 1,
                                   (unsigned)launch->shared_bytes, device->stream, parameters, NULL);
    if (!error && device->notes_nodes) error = note_node(device, launch);
    *device->counters.kernel_launches += 1;
    return error ? tft_error_context(error, "kernel %s", launch->name) : NULL;
}

static tft_error *launch_and_measure(const cuda_device *device, cuda_launch *launch)
{
    enum { GROWTH = 4 };
    int64_t size = (int64_t)device->services.multiprocessors * launch->cluster;
    double total_seconds = 0;
    for (int64_t first = 0; first < launch->blocks;) {
        double seconds = 0;
        TFT_TRY(cuda_timer_start(device));
        TFT_TRY(launch_blocks(device, launch, first, first + size));
        TFT_TRY(cuda_timer_stop(device, &seconds));
        total_seconds += seconds;
        first += size;
        if (first < launch->blocks && GROWTH * seconds < SLICE_SECONDS) size *= GROWTH;
    }
    launch->slice_blocks = total_seconds < SLICE_SECONDS ? launch->blocks : tft_min(size, launch->blocks);
    if (launch->slice_blocks < launch->blocks) {
        tft_log(device->runtime, TFT_LOG_DEBUG, "kernel %s runs in slices of %lld of its %lld blocks, for the watchdog",
                launch->name, (long long)launch->slice_blocks, (long long)launch->blocks);
    }
    return NULL;
}

/* Some systems time queued launches together, so each slice is waited for. */
static tft_error *launch_in_slices(const cuda_device *device, cuda_launch *launch)
{
    for (int64_t first = 0; first < launch->blocks; first += launch->slice_blocks) {
        TFT_TRY(launch_blocks(device, launch, first, first + launch->slice_blocks));
        TFT_TRY(DRIVER_CALL(&device->driver, cuStreamSynchronize, device->stream));
    }
    return NULL;
}

static bool is_sliced(const cuda_launch *launch)
{
    return launch->slice_blocks && launch->slice_blocks < launch->blocks;
}

bool recipe_is_sliced(const tft_cuda_recipe *recipe)
{
    for (int i = 0; i < recipe->launches.count; i++) {
        if (is_sliced(recipe->launches.items[i])) return true;
    }
    return false;
}

tft_error *recipe_launch(const tft_cuda_recipe *recipe)
{
    const cuda_device *device = recipe->call->device;
    for (int i = 0; i < recipe->launches.count; i++) {
        cuda_launch *launch = recipe->launches.items[i];
        if (device->has_watchdog && !launch->slice_blocks) {
            TFT_TRY(launch_and_measure(device, launch));
        } else {
            TFT_TRY(is_sliced(launch) ? launch_in_slices(device, launch)
                                      : launch_blocks(device, launch, 0, launch->blocks));
        }
    }
    return NULL;
}

static tft_error *move_launch(const cuda_device *device, cuda_launch *launch, const cuda_launch *moved,
                              void *executable)
{
    size_t size_bytes = sizeof launch->arguments.tensors;
    if (memcmp(launch->arguments.tensors, moved->arguments.tensors, size_bytes) == 0) return NULL;
    memcpy(launch->arguments.tensors, moved->arguments.tensors, size_bytes);
    if (!executable) return NULL;
    void *parameters[] = {&launch->arguments};
    cuda_kernel_node node = {launch->module->function,
                             {(unsigned)launch->blocks, 1, 1},
                             {(unsigned)launch->threads, 1, 1},
                             (unsigned)launch->shared_bytes,
                             parameters};
    *device->counters.graph_updates += 1;
    return DRIVER_CALL(&device->driver, cuGraphExecKernelNodeSetParams, executable, launch->node, &node);
}

tft_error *recipe_move(tft_cuda_recipe *recipe, int variant, void *executable)
{
    tft_cuda_recipe moved;
    bool is_alike = recipe_describe(recipe->call, variant, &moved) && moved.launches.count == recipe->launches.count;
    tft_error *error = is_alike       ? NULL
                       : moved.failed ? tft_error_no_memory()
                                      : tft_failure("the kernel's recipe depends on where its tensors lie");
    for (int i = 0; !error && i < recipe->launches.count; i++)
        error = move_launch(recipe->call->device, recipe->launches.items[i], moved.launches.items[i], executable);
    recipe_clear(&moved);
    return error;
}
