/* A stand-in for libcuda.so.1, for one thread at a time. machine.h says how to choose its cards and its failures.
 * Real machine code loads but does not run, which lets a real NVRTC be tried without a card. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/support.h>
#include <unistd.h>

#include "emulator.h"
#include "machine.h"
#include "streams.h"

enum {
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    NOT_READY = 600,
    LAUNCH_TIMEOUT = 702,
    LAUNCH_FAILED = 719,
    CAPTURE_UNSUPPORTED = 900,
};
enum { MOST_ALLOCATIONS = 16384, ALIGNMENT_BYTES = 256, MOST_ARGUMENT_BYTES = 512 };
enum {
    MOST_CARDS = 8,
    LOCAL_BYTES = 3,
    MULTIPROCESSORS = 16,
    SHARED_LIMIT = 97,
    FIRST_VERSION_WITH_PRIORITIES = 11070
};

typedef struct module {
    void *library;
    const emulated_kernel *kernel;
    int device;
    int static_bytes, shared_limit_bytes;
} module;

typedef struct graph_node {
    const module *function;
    unsigned blocks, shared_bytes;
    _Alignas(16) char arguments[MOST_ARGUMENT_BYTES];
    tft_list waits;
    bool done;
} graph_node;

typedef struct graph {
    tft_arena arena;
    tft_list nodes;
    tft_list tail; /* what the next captured launch waits for */
} graph;

static struct {
    graph *capturing;
    void *addresses[MOST_ALLOCATIONS];
    size_t sizes[MOST_ALLOCATIONS];
    size_t used_bytes, peak_bytes;
    int64_t launches;
    int objects; /* that were made and not yet destroyed */
} card;

/* A context is the address of its card's entry here. */
static char contexts[MOST_CARDS];
static _Thread_local char *current_context;

static int current_device(void)
{
    return (int)(current_context - contexts);
}

/* After an injected failure, everything must still be given back. */
__attribute__((destructor)) static void report_leaks(void)
{
    if (getenv("EMULATED_FAIL") && card.objects) fprintf(stderr, "emulator: %d objects leaked\n", card.objects);
}

#define MAY_FAIL()                           \
    int failure = machine_failure(__func__); \
    if (failure) return failure
#define IN_CONTEXT() \
    if (!current_context) return INVALID_CONTEXT
#define OUTSIDE_CAPTURE() \
    if (card.capturing) return CAPTURE_UNSUPPORTED

/* A function that does nothing but set its result. */
#define SIMPLE(name, parameters, effect) \
    TFT_API int name parameters          \
    {                                    \
        MAY_FAIL();                      \
        effect;                          \
        return 0;                        \
    }

/* A function that destroys an object. It does so even when it fails, so that only the caller's leaks are counted. */
#define DESTROYER(name, parameters, effect) \
    TFT_API int name parameters             \
    {                                       \
        effect;                             \
        card.objects--;                     \
        return machine_failure(__func__);   \
    }

static size_t memory_bytes(void)
{
    return (size_t)machine_number("EMULATED_MEMORY", INT64_C(2) << 30);
}

static size_t held_bytes(void)
{
    return card.used_bytes + (size_t)machine_number("EMULATED_CONTEXT", 0);
}

static size_t free_bytes(void)
{
    return (size_t)tft_max((int64_t)memory_bytes() - (int64_t)held_bytes() - machine_neighbour_bytes(card.launches), 0);
}

/* For tests: the most that the process has held. */
TFT_API int64_t emulated_peak_bytes(void)
{
    return (int64_t)card.peak_bytes;
}

static int driver_version(void)
{
    return (int)machine_number("EMULATED_DRIVER", 13000);
}

SIMPLE(cuDriverGetVersion, (int *version), *version = driver_version())
SIMPLE(cuGetErrorString, (int status TFT_UNUSED, const char **text), *text = "emulated failure")
SIMPLE(cuDeviceGetCount, (int *count), *count = machine_card_count())
SIMPLE(cuDeviceGet, (int *device, int ordinal), if (ordinal >= machine_card_count()) return INVALID_DEVICE;
       *device = ordinal)
SIMPLE(cuDeviceGetName, (char *name, int length, int device TFT_UNUSED),
       snprintf(name, (size_t)length, "Emulated card"))
SIMPLE(cuDeviceGetAttribute, (int *value, int attribute, int device), *value = machine_attribute(device, attribute);
       if (*value < 0) return INVALID_VALUE)
SIMPLE(cuDeviceTotalMem_v2, (size_t * total_bytes, int device TFT_UNUSED), *total_bytes = memory_bytes())
SIMPLE(cuDevicePrimaryCtxRetain, (void **context, int device), *context = &contexts[device]; card.objects++)
DESTROYER(cuDevicePrimaryCtxRelease_v2, (int device TFT_UNUSED), (void)0)
SIMPLE(cuCtxSetCurrent, (char *context), current_context = context)
SIMPLE(cuCtxGetDevice, (int *device), IN_CONTEXT(); *device = (int)(current_context - contexts))
SIMPLE(cuDeviceGetUuid, (char *uuid, int device), memset(uuid, 1 + device, 16))
SIMPLE(cuCtxSynchronize, (void), OUTSIDE_CAPTURE(); return stream_wait(NULL))
SIMPLE(cuMemGetInfo_v2, (size_t * unused_bytes, size_t *total_bytes), IN_CONTEXT(); *total_bytes = memory_bytes();
       *unused_bytes = free_bytes())
SIMPLE(cuMemHostAlloc, (void **data, size_t size, unsigned flags TFT_UNUSED), OUTSIDE_CAPTURE(); IN_CONTEXT();
       if (posix_memalign(data, 256, size) != 0) return OUT_OF_MEMORY; memset(*data, 0xFF, size); card.objects++)
DESTROYER(cuMemFreeHost, (void *data), free(data))
SIMPLE(cuMemcpyHtoDAsync_v2, (void *to, const void *from, size_t size, emulated_stream *stream), OUTSIDE_CAPTURE();
       return stream_copy(stream, to, from, 0, size))
SIMPLE(cuMemcpyDtoHAsync_v2, (void *to, const void *from, size_t size, emulated_stream *stream), OUTSIDE_CAPTURE();
       return stream_copy(stream, to, from, 0, size))
SIMPLE(cuMemsetD8Async, (void *to, unsigned char value, size_t size, emulated_stream *stream), OUTSIDE_CAPTURE();
       return stream_copy(stream, to, NULL, value, size))
SIMPLE(cuStreamCreate, (emulated_stream * *stream, unsigned flags TFT_UNUSED), IN_CONTEXT(); *stream = stream_create();
       card.objects++)
DESTROYER(cuStreamDestroy_v2, (emulated_stream * stream), stream_destroy(stream))
SIMPLE(cuStreamWaitEvent, (emulated_stream * stream, const emulated_event *event, unsigned flags TFT_UNUSED),
       OUTSIDE_CAPTURE();
       stream_follow(stream, event))
SIMPLE(cuEventCreate, (emulated_event * *event, unsigned flags TFT_UNUSED), *event = calloc(1, sizeof **event);
       card.objects++)
DESTROYER(cuEventDestroy_v2, (emulated_event * event), event_wait(event); free(event))
SIMPLE(cuEventRecord, (emulated_event * event, emulated_stream *stream), event_record(event, stream))
SIMPLE(cuEventSynchronize, (const emulated_event *event), OUTSIDE_CAPTURE(); return event_wait(event))
SIMPLE(cuEventElapsedTime, (float *milliseconds, const emulated_event *start, const emulated_event *end),
       if (start->seconds == 0 || end->seconds == 0) return NOT_READY;
       *milliseconds = (float)(1e3 * (end->seconds - start->seconds)))
SIMPLE(cuFuncGetAttribute, (int *value, int attribute, const module *function TFT_UNUSED),
       if (attribute != LOCAL_BYTES) return INVALID_VALUE;
       *value = (int)machine_number("EMULATED_STACK", 0))
SIMPLE(cuStreamBeginCapture_v2, (void *stream TFT_UNUSED, int mode TFT_UNUSED), OUTSIDE_CAPTURE();
       card.capturing = calloc(1, sizeof(graph)))
SIMPLE(cuGraphInstantiateWithFlags, (graph * *executable, graph *recorded, unsigned long long flags),
       if (flags > 1 && driver_version() < FIRST_VERSION_WITH_PRIORITIES) return INVALID_VALUE;
       *executable = recorded; card.objects++)
SIMPLE(cuGraphKernelNodeSetAttribute, (void *node TFT_UNUSED, int attribute TFT_UNUSED, const void *value TFT_UNUSED),
       if (driver_version() < FIRST_VERSION_WITH_PRIORITIES) return INVALID_VALUE)
DESTROYER(cuGraphExecDestroy, (graph * executable TFT_UNUSED), (void)0)
DESTROYER(cuGraphDestroy, (graph * recorded), tft_arena_clear(&recorded->arena); free(recorded))

/* Even a wait that fails leaves no work behind, as a real failure ends the context. */
TFT_API int cuStreamSynchronize(emulated_stream *stream)
{
    OUTSIDE_CAPTURE();
    int status = stream_wait(stream);
    return status ? status : machine_failure(__func__);
}

/* Kernels find this library's functions in the global scope. */
TFT_API int cuInit(unsigned flags TFT_UNUSED)
{
    MAY_FAIL();
    dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    return machine_card_count() ? 0 : NO_DEVICE;
}

static int allocation_at(const void *address)
{
    int slot = 0;
    while (slot < MOST_ALLOCATIONS && card.addresses[slot] != address) slot++;
    return slot;
}

static size_t whole_units(size_t size_bytes)
{
    return (size_t)tft_round_up((int64_t)size_bytes, ALIGNMENT_BYTES);
}

TFT_API int cuMemAlloc_v2(void **address, size_t size_bytes)
{
    MAY_FAIL();
    OUTSIDE_CAPTURE();
    IN_CONTEXT();
    int slot = allocation_at(NULL);
    size_t rounded = whole_units(size_bytes);
    if (slot == MOST_ALLOCATIONS || rounded > free_bytes()) return OUT_OF_MEMORY;
    *address = card.addresses[slot] = guarded_allocate(rounded, ALIGNMENT_BYTES);
    if (!*address) return OUT_OF_MEMORY;
    card.sizes[slot] = size_bytes;
    card.used_bytes += rounded;
    if (held_bytes() > card.peak_bytes) card.peak_bytes = held_bytes();
    card.objects++;
    return 0;
}

/* The guard page lies only past the last whole unit. Until there, the bytes must be as they started. */
static void check_slack(const unsigned char *buffer, size_t size_bytes)
{
    for (size_t i = size_bytes; i < whole_units(size_bytes); i++) {
        if (buffer[i] == 0xFF) continue;
        fprintf(stderr, "emulator: something wrote past a buffer of %zu bytes\n", size_bytes);
        abort();
    }
}

static void free_memory(void *address)
{
    int slot = allocation_at(address);
    if (slot == MOST_ALLOCATIONS) abort();
    check_slack(address, card.sizes[slot]);
    guarded_free(address, whole_units(card.sizes[slot]));
    card.used_bytes -= whole_units(card.sizes[slot]);
    card.addresses[slot] = NULL;
}

DESTROYER(cuMemFree_v2, (void *address), free_memory(address))

/* The loader knows a library by its path, so each needs one that no loaded library has. */
static void *open_image(const emulated_image *image)
{
    static int serial;
    char path[64];
    snprintf(path, sizeof path, "/tmp/tftrun-kernel-%d-XXXXXX", serial++);
    int descriptor = mkstemp(path);
    if (descriptor < 0) return NULL;
    bool written = write(descriptor, image + 1, (size_t)image->size_bytes) == image->size_bytes;
    void *library = written ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    close(descriptor);
    unlink(path);
    if (written && !library) fprintf(stderr, "emulator: %s\n", dlerror());
    return library;
}

TFT_API int cuModuleLoadData(module **out_module, const char *image)
{
    MAY_FAIL();
    OUTSIDE_CAPTURE();
    IN_CONTEXT();
    int status = machine_check_image(current_device(), image);
    if (status) return status;
    bool is_emulated = memcmp(image, EMULATED_MAGIC, 4) == 0;
    void *library = is_emulated ? open_image((const emulated_image *)image) : NULL;
    if (is_emulated && !library) return INVALID_IMAGE;
    module *loaded = calloc(1, sizeof *loaded);
    if (!loaded) return OUT_OF_MEMORY;
    *loaded = (module){library, .device = current_device(),
                       .static_bytes = machine_static_shared_bytes(current_device(), image)};
    loaded->shared_limit_bytes = (48 << 10) - loaded->static_bytes;
    *out_module = loaded;
    card.objects++;
    return 0;
}

DESTROYER(cuModuleUnload, (module * loaded), if (loaded->library) dlclose(loaded->library); free(loaded))

TFT_API int cuModuleGetFunction(module **function, module *loaded, const char *name)
{
    MAY_FAIL();
    char symbol[128];
    snprintf(symbol, sizeof symbol, "kernel_%s", name);
    loaded->kernel = loaded->library ? dlsym(loaded->library, symbol) : NULL;
    *function = loaded;
    return loaded->library && !loaded->kernel ? INVALID_VALUE : 0;
}

TFT_API int cuFuncSetAttribute(module *function, int attribute, int value)
{
    MAY_FAIL();
    function->shared_limit_bytes = value;
    return attribute == 8 && function->static_bytes + value <= machine_attribute(function->device, SHARED_LIMIT)
               ? 0
               : INVALID_VALUE;
}

/* A kernel's second argument is its first block, and those before it return at once. */
static double pretended_seconds(const graph_node *launch)
{
    int64_t first_block = 0;
    memcpy(&first_block, launch->arguments + sizeof(void *), sizeof first_block);
    int64_t waves =
        tft_divide_up(launch->blocks - first_block, machine_attribute(launch->function->device, MULTIPROCESSORS));
    return 1e-3 * (double)(waves * machine_number("EMULATED_WATCHDOG", 0));
}

static int execute(const void *work)
{
    const graph_node *launch = work;
    card.launches++;
    if (!launch->function->kernel) return 0;
    streams_skip_time(pretended_seconds(launch));
    if (pretended_seconds(launch) > 0.5) return LAUNCH_TIMEOUT;
    const char *problem =
        emulated_launch(launch->function->kernel, launch->arguments, launch->blocks, launch->shared_bytes);
    if (problem) fprintf(stderr, "emulator: %s\n", problem);
    return problem ? LAUNCH_FAILED : 0;
}

TFT_API int cuLaunchKernel(const module *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                           unsigned block_y, unsigned block_z, unsigned shared_bytes, emulated_stream *stream,
                           void **parameters, void **extra TFT_UNUSED)
{
    MAY_FAIL();
    if (current_context != &contexts[function->device]) return INVALID_CONTEXT;
    const emulated_kernel *kernel = function->kernel;
    bool is_line = grid_x && grid_y * grid_z * block_y * block_z == 1 && (!kernel || (int)block_x == kernel->threads);
    if (!is_line || (int)shared_bytes > function->shared_limit_bytes ||
        (kernel && kernel->cluster > 1 && machine_compute(function->device) < 90))
        return INVALID_VALUE;
    graph_node launch = {function, grid_x, shared_bytes};
    if (kernel) memcpy(launch.arguments, parameters[0], (size_t)kernel->argument_bytes);
    graph *recording = card.capturing;
    if (!recording) return stream_queue(stream, execute, &launch, sizeof launch);
    launch.waits = recording->tail;
    graph_node *node = tft_arena_copy(&recording->arena, &launch, 1, sizeof launch);
    recording->tail = (tft_list){0};
    return tft_list_push(&recording->arena, &recording->nodes, node) &&
                   tft_list_push(&recording->arena, &recording->tail, node)
               ? 0
               : OUT_OF_MEMORY;
}

TFT_API int cuStreamGetCaptureInfo_v2(void *stream TFT_UNUSED, int *status, uint64_t *id TFT_UNUSED,
                                      void **recorded TFT_UNUSED, void ***nodes, size_t *count)
{
    MAY_FAIL();
    *status = 1;
    *nodes = card.capturing->tail.items;
    *count = (size_t)card.capturing->tail.count;
    return 0;
}

TFT_API int cuStreamUpdateCaptureDependencies(void *stream TFT_UNUSED, void **nodes, size_t count, unsigned flags)
{
    MAY_FAIL();
    card.capturing->tail = (tft_list){tft_arena_copy(&card.capturing->arena, nodes, (int64_t)count, sizeof *nodes),
                                      (int)count, (int)count};
    return flags == 1 ? 0 : INVALID_VALUE;
}

/* Runs the latest node that is ready each time: the order that differs most from the recorded one. */
static int run_graph(const void *work)
{
    const graph *recorded = work;
    graph_node **nodes = (graph_node **)recorded->nodes.items;
    for (int i = 0; i < recorded->nodes.count; i++) nodes[i]->done = false;
    for (int i = recorded->nodes.count - 1; i >= 0; i--) {
        bool ready = !nodes[i]->done;
        for (int j = 0; ready && j < nodes[i]->waits.count; j++)
            ready = ((const graph_node *)nodes[i]->waits.items[j])->done;
        if (!ready) continue;
        int status = execute(nodes[i]);
        if (status) return status;
        nodes[i]->done = true;
        i = recorded->nodes.count;
    }
    return 0;
}

TFT_API int cuStreamEndCapture(void *stream TFT_UNUSED, graph **out_graph)
{
    *out_graph = card.capturing;
    card.capturing = NULL;
    card.objects++;
    int status = machine_failure(__func__);
    if (status) {
        cuGraphDestroy(*out_graph);
        *out_graph = NULL;
    }
    return status;
}

TFT_API int cuGraphLaunch(const graph *executable, emulated_stream *stream)
{
    MAY_FAIL();
    return stream_queue(stream, run_graph, executable, sizeof *executable);
}

typedef struct kernel_node {
    const module *function;
    unsigned grid[3], block[3], shared_bytes;
    void **parameters;
} kernel_node;

TFT_API int cuGraphExecKernelNodeSetParams(const graph *executable, graph_node *node, const kernel_node *given)
{
    MAY_FAIL();
    bool is_member = false;
    for (int i = 0; i < executable->nodes.count; i++) is_member |= executable->nodes.items[i] == node;
    if (!is_member || given->function != node->function) return INVALID_VALUE;
    const emulated_kernel *kernel = node->function->kernel;
    node->blocks = given->grid[0];
    node->shared_bytes = given->shared_bytes;
    if (kernel) memcpy(node->arguments, given->parameters[0], (size_t)kernel->argument_bytes);
    return !kernel || (int)given->block[0] == kernel->threads ? 0 : INVALID_VALUE;
}

/* A real NVRTC asks the driver for this, and does without when it is refused. */
TFT_API int cuGetExportTable(const void **table, const void *identity TFT_UNUSED)
{
    *table = NULL;
    return INVALID_VALUE;
}
