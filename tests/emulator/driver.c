/* A stand-in for libcuda.so.1, with one card, for one thread at a time.
 *
 * EMULATED_COMPUTE sets the card (90 by default), and EMULATED_MULTIPROCESSORS its size. EMULATED_FAIL=NAME makes each
 * call of that function fail. Real machine code loads but does not run, which lets a real NVRTC be tried without a
 * card. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/support.h>
#include <unistd.h>

#include "emulator.h"

enum {
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    INVALID_IMAGE = 200,
    LAUNCH_FAILED = 719,
    CAPTURE_UNSUPPORTED = 900,
    UNKNOWN = 999
};
enum { MOST_ALLOCATIONS = 1024, MOST_ARGUMENT_BYTES = 512 };
#define MEMORY_BYTES ((size_t)2 << 30)

typedef struct module {
    void *library;
    const emulated_kernel *kernel;
    int shared_limit_bytes;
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
} card;

static int injected(const char *function)
{
    const char *failing = getenv("EMULATED_FAIL");
    return failing && strcmp(failing, function) == 0 ? UNKNOWN : 0;
}

#define MAY_FAIL() \
    if (injected(__func__)) return UNKNOWN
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

static int compute(void)
{
    const char *text = getenv("EMULATED_COMPUTE");
    return text ? (int)strtol(text, NULL, 10) : 90;
}

static int attribute_value(int attribute)
{
    if (attribute == 75) return compute() / 10;
    if (attribute == 76) return compute() % 10;
    if (attribute == 17) return getenv("EMULATED_WATCHDOG") != NULL;
    if (attribute == 97 && compute() < 70) return 48 << 10;
    if (attribute == 97) return (compute() >= 90 ? 227 : compute() == 80 ? 163 : compute() > 80 ? 99 : 64) << 10;
    const char *count = getenv("EMULATED_MULTIPROCESSORS");
    return count ? (int)strtol(count, NULL, 10) : 8;
}

SIMPLE(cuDriverGetVersion, (int *version), *version = 13000)
SIMPLE(cuGetErrorString, (int status TFT_UNUSED, const char **text), *text = "emulated failure")
SIMPLE(cuDeviceGetCount, (int *count), *count = 1)
SIMPLE(cuDeviceGet, (int *device, int ordinal), *device = ordinal)
SIMPLE(cuDeviceGetName, (char *name, int length, int device TFT_UNUSED),
       snprintf(name, (size_t)length, "Emulated card"))
SIMPLE(cuDeviceGetAttribute, (int *value, int attribute, int device TFT_UNUSED), *value = attribute_value(attribute))
SIMPLE(cuDevicePrimaryCtxRetain, (void **context, int device TFT_UNUSED), *context = &card)
SIMPLE(cuDevicePrimaryCtxRelease_v2, (int device TFT_UNUSED), (void)0)
SIMPLE(cuCtxSetCurrent, (void *context TFT_UNUSED), (void)0)
SIMPLE(cuMemGetInfo_v2, (size_t * free_bytes, size_t *total_bytes), *free_bytes = *total_bytes = MEMORY_BYTES)
SIMPLE(cuMemcpyHtoDAsync_v2, (void *to, const void *from, size_t size, void *stream TFT_UNUSED), OUTSIDE_CAPTURE();
       memcpy(to, from, size))
SIMPLE(cuMemcpyDtoHAsync_v2, (void *to, const void *from, size_t size, void *stream TFT_UNUSED), OUTSIDE_CAPTURE();
       memcpy(to, from, size))
SIMPLE(cuMemsetD8Async, (void *to, unsigned char value, size_t size, void *stream TFT_UNUSED), OUTSIDE_CAPTURE();
       memset(to, value, size))
SIMPLE(cuStreamCreate, (void **stream, unsigned flags TFT_UNUSED), *stream = &card)
SIMPLE(cuStreamDestroy_v2, (void *stream TFT_UNUSED), (void)0)
SIMPLE(cuStreamSynchronize, (void *stream TFT_UNUSED), OUTSIDE_CAPTURE())
SIMPLE(cuEventCreate, (double **event, unsigned flags TFT_UNUSED), *event = malloc(sizeof **event))
SIMPLE(cuEventDestroy_v2, (double *event), free(event))
SIMPLE(cuEventRecord, (double *event, void *stream TFT_UNUSED), *event = tft_seconds())
SIMPLE(cuEventElapsedTime, (float *milliseconds, const double *start, const double *end),
       *milliseconds = (float)(1e3 * (*end - *start)))
SIMPLE(cuStreamBeginCapture_v2, (void *stream TFT_UNUSED, int mode TFT_UNUSED), OUTSIDE_CAPTURE();
       card.capturing = calloc(1, sizeof(graph)))
SIMPLE(cuGraphInstantiateWithFlags, (graph * *executable, graph *recorded, unsigned long long flags TFT_UNUSED),
       *executable = recorded)
SIMPLE(cuGraphKernelNodeSetAttribute, (void *node TFT_UNUSED, int attribute TFT_UNUSED, const void *value TFT_UNUSED),
       (void)0)
SIMPLE(cuGraphExecDestroy, (graph * executable TFT_UNUSED), (void)0)
SIMPLE(cuGraphDestroy, (graph * recorded), tft_arena_clear(&recorded->arena); free(recorded))

/* Kernels find this library's functions in the global scope. */
TFT_API int cuInit(unsigned flags TFT_UNUSED)
{
    MAY_FAIL();
    dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return visible && !*visible ? NO_DEVICE : 0;
}

static int allocation_at(const void *address)
{
    int slot = 0;
    while (slot < MOST_ALLOCATIONS && card.addresses[slot] != address) slot++;
    return slot;
}

TFT_API int cuMemAlloc_v2(void **address, size_t size_bytes)
{
    MAY_FAIL();
    OUTSIDE_CAPTURE();
    int slot = allocation_at(NULL);
    if (slot == MOST_ALLOCATIONS || size_bytes > MEMORY_BYTES) return OUT_OF_MEMORY;
    card.sizes[slot] = (size_t)tft_round_up((int64_t)size_bytes, 256);
    *address = card.addresses[slot] = guarded_allocate(card.sizes[slot], 256);
    return *address ? 0 : OUT_OF_MEMORY;
}

TFT_API int cuMemFree_v2(void *address)
{
    int slot = allocation_at(address);
    if (slot == MOST_ALLOCATIONS) abort();
    guarded_free(address, card.sizes[slot]);
    card.addresses[slot] = NULL;
    return 0;
}

/* The loader knows a library by its path, so each needs one that no loaded library has. */
TFT_API int cuModuleLoadData(module **out_module, const char *image)
{
    static int serial;
    MAY_FAIL();
    OUTSIDE_CAPTURE();
    module *loaded = calloc(1, sizeof *loaded);
    if (!loaded) return OUT_OF_MEMORY;
    *out_module = loaded;
    loaded->shared_limit_bytes = 48 << 10;
    if (memcmp(image, "\177ELF", 4) == 0) return 0;
    size_t size = 0;
    memcpy(&size, image, sizeof size);
    char path[64];
    snprintf(path, sizeof path, "/tmp/tftrun-kernel-%d-XXXXXX", serial++);
    int descriptor = mkstemp(path);
    if (descriptor < 0) return INVALID_IMAGE;
    if (write(descriptor, image + sizeof size, size) == (ssize_t)size)
        loaded->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    close(descriptor);
    unlink(path);
    if (!loaded->library) fprintf(stderr, "emulator: %s\n", dlerror());
    return loaded->library ? 0 : INVALID_IMAGE;
}

TFT_API int cuModuleUnload(module *loaded)
{
    if (loaded->library) dlclose(loaded->library);
    free(loaded);
    return 0;
}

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
    return attribute == 8 && value <= attribute_value(97) ? 0 : INVALID_VALUE;
}

static int execute(const graph_node *launch)
{
    if (!launch->function->kernel) return 0;
    const char *problem =
        emulated_launch(launch->function->kernel, launch->arguments, launch->blocks, launch->shared_bytes);
    if (problem) fprintf(stderr, "emulator: %s\n", problem);
    return problem ? LAUNCH_FAILED : 0;
}

TFT_API int cuLaunchKernel(const module *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                           unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream TFT_UNUSED,
                           void **parameters, void **extra TFT_UNUSED)
{
    MAY_FAIL();
    const emulated_kernel *kernel = function->kernel;
    bool is_line = grid_x && grid_y * grid_z * block_y * block_z == 1 && (!kernel || (int)block_x == kernel->threads);
    if (!is_line || (int)shared_bytes > function->shared_limit_bytes ||
        (kernel && kernel->cluster > 1 && compute() < 90))
        return INVALID_VALUE;
    graph_node launch = {function, grid_x, shared_bytes};
    if (kernel) memcpy(launch.arguments, parameters[0], (size_t)kernel->argument_bytes);
    graph *recording = card.capturing;
    if (!recording) return execute(&launch);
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
static int run_graph(const graph *recorded)
{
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
    return injected(__func__);
}

TFT_API int cuGraphLaunch(const graph *executable, void *stream TFT_UNUSED)
{
    MAY_FAIL();
    return run_graph(executable);
}

/* A real NVRTC asks the driver for this, and does without when it is refused. */
TFT_API int cuGetExportTable(const void **table, const void *identity TFT_UNUSED)
{
    *table = NULL;
    return INVALID_VALUE;
}
