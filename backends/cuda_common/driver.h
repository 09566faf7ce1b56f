/* The CUDA driver, opened at run time. These are the only declarations of it, so no toolkit is needed.
 * Every function here is in CUDA 11.4, under exactly this exported name. */
#ifndef CUDA_DRIVER_H
#define CUDA_DRIVER_H

#include <tftrun/support.h>

/* CUDA_KERNEL_NODE_PARAMS_v1. */
typedef struct cuda_kernel_node {
    void *function;
    unsigned grid[3], block[3], shared_bytes;
    void **parameters, **extra;
} cuda_kernel_node;

/* Device addresses are 64-bit integers to the driver, and are passed as pointers are. */
/* clang-format off */
#define DRIVER_FUNCTIONS(make) \
    make(cuInit, (unsigned flags)) \
    make(cuDriverGetVersion, (int *version)) \
    make(cuGetErrorString, (int status, const char **text)) \
    make(cuDeviceGetCount, (int *count)) \
    make(cuDeviceGet, (int *device, int ordinal)) \
    make(cuDeviceGetName, (char *name, int length, int device)) \
    make(cuDeviceGetAttribute, (int *value, int attribute, int device)) \
    make(cuDeviceTotalMem_v2, (size_t *size_bytes, int device)) \
    make(cuDevicePrimaryCtxRetain, (void **context, int device)) \
    make(cuDevicePrimaryCtxRelease_v2, (int device)) \
    make(cuCtxSetCurrent, (void *context)) \
    make(cuCtxSynchronize, (void)) \
    make(cuMemGetInfo_v2, (size_t *free_bytes, size_t *total_bytes)) \
    make(cuMemAlloc_v2, (void **address, size_t size_bytes)) \
    make(cuMemFree_v2, (void *address)) \
    make(cuMemHostAlloc, (void **data, size_t size_bytes, unsigned flags)) \
    make(cuMemFreeHost, (void *data)) \
    make(cuMemcpyHtoDAsync_v2, (void *to, const void *from, size_t size_bytes, void *stream)) \
    make(cuMemcpyDtoHAsync_v2, (void *to, const void *from, size_t size_bytes, void *stream)) \
    make(cuMemsetD8Async, (void *to, unsigned char value, size_t size_bytes, void *stream)) \
    make(cuStreamCreate, (void **stream, unsigned flags)) \
    make(cuStreamDestroy_v2, (void *stream)) \
    make(cuStreamSynchronize, (void *stream)) \
    make(cuStreamWaitEvent, (void *stream, void *event, unsigned flags)) \
    make(cuEventCreate, (void **event, unsigned flags)) \
    make(cuEventDestroy_v2, (void *event)) \
    make(cuEventRecord, (void *event, void *stream)) \
    make(cuEventSynchronize, (void *event)) \
    make(cuEventElapsedTime, (float *milliseconds, void *start, void *end)) \
    make(cuModuleLoadData, (void **module, const void *image)) \
    make(cuModuleUnload, (void *module)) \
    make(cuModuleGetFunction, (void **function, void *module, const char *name)) \
    make(cuFuncGetAttribute, (int *value, int attribute, void *function)) \
    make(cuFuncSetAttribute, (void *function, int attribute, int value)) \
    make(cuLaunchKernel, (void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, \
         unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **parameters, void **extra)) \
    make(cuStreamBeginCapture_v2, (void *stream, int mode)) \
    make(cuStreamEndCapture, (void *stream, void **graph)) \
    make(cuStreamGetCaptureInfo_v2, (void *stream, int *status, uint64_t *id, void **graph, void *const **nodes, \
         size_t *count)) \
    make(cuStreamUpdateCaptureDependencies, (void *stream, void **nodes, size_t count, unsigned flags)) \
    make(cuGraphInstantiateWithFlags, (void **executable, void *graph, unsigned long long flags)) \
    make(cuGraphKernelNodeSetAttribute, (void *node, int attribute, const void *value)) \
    make(cuGraphExecKernelNodeSetParams, (void *executable, void *node, const cuda_kernel_node *parameters)) \
    make(cuGraphLaunch, (void *executable, void *stream)) \
    make(cuGraphExecDestroy, (void *executable)) \
    make(cuGraphDestroy, (void *graph))
/* clang-format on */

enum {
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_STUB_LIBRARY = 34,
    CUDA_NO_DEVICE = 100,
    CUDA_INVALID_IMAGE = 200,
    CUDA_NO_BINARY_FOR_CARD = 209,
    CUDA_UNSUPPORTED_PTX = 222,
    CUDA_WATCHDOG_TIMEOUT = 702,
    CUDA_DRIVER_MISMATCH = 803,
    CUDA_COMPAT_NOT_SUPPORTED = 804,
    CUDA_CLOCK_KILOHERTZ = 13,
    CUDA_MULTIPROCESSOR_COUNT = 16,
    CUDA_HAS_WATCHDOG = 17,
    CUDA_COMPUTE_MAJOR = 75,
    CUDA_COMPUTE_MINOR = 76,
    CUDA_SHARED_BYTES_OPT_IN = 97,
    CUDA_THREADS_PER_MULTIPROCESSOR = 39,
    CUDA_FUNCTION_LOCAL_BYTES = 3,
    CUDA_EVENT_WITHOUT_TIME = 2,
    CUDA_FUNCTION_DYNAMIC_SHARED_BYTES = 8,
    CUDA_STREAM_NON_BLOCKING = 1,
    CUDA_CAPTURE_THREAD_LOCAL = 1,
    CUDA_SET_DEPENDENCIES = 1,
    CUDA_NODE_PRIORITY = 8,
    CUDA_USE_NODE_PRIORITY = 8,
};

typedef struct cuda_driver {
    void *library;
    const char *path;
    int version;
    const char *fix; /* when it could not be opened: a shell command that helps, or NULL */
#define DECLARE_FUNCTION(name, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    DRIVER_FUNCTIONS(DECLARE_FUNCTION)
#undef DECLARE_FUNCTION
} cuda_driver;

/* Fails as TFT_ERROR_UNSUPPORTED when the machine has no driver or no card. */
tft_error *driver_open(cuda_driver *out_driver);
/* Whether one of the PCI devices, whose directories match `pattern`, is a card of NVIDIA's. */
bool bus_has_card(const char *pattern);
/* NULL for status 0. */
tft_error *driver_error(const cuda_driver *driver, const char *function, int status);
#define DRIVER_CALL(driver, function, ...) driver_error((driver), #function, (driver)->function(__VA_ARGS__))

#endif
