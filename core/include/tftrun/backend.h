/* Backends and kernels.
 *
 * A backend owns a device and offers services in a dialect, such as "cpu" or "cuda". A kernel registers by
 * operator and dialect, never by a backend's name, so any plugin can bring kernels for any backend. */
#ifndef TFTRUN_BACKEND_H
#define TFTRUN_BACKEND_H

#include <tftrun/builder.h>

typedef struct tft_runtime tft_runtime;
typedef struct tft_kernel tft_kernel;

/* One kernel applied to one node. The core owns it, and may add fields at the end. */
typedef struct tft_call {
    const tft_kernel *kernel;
    const tft_node *node;
    void *device;         /* the backend's own handle */
    const void *services; /* the dialect's table of functions */
    tft_tensor workspace; /* from `prepare` on; holds nothing between launches */
    void *state;          /* the kernel's own */
    /* Which of its tuning variants the kernel uses, counted from 1; 0 for a kernel that has none. A choice that is
     * set before `prepare` comes from an earlier run, and the kernel keeps to it if it can. */
    int32_t choice;
} tft_call;

enum {
    /* The planner copies inputs that are not row-major, unless the kernel takes them as they are: */
    TFT_KERNEL_ANY_STRIDES = 1 << 0,
    TFT_KERNEL_ROW_STRIDES = 1 << 1, /* any strides, but 1 along the last axis */
    /* Left out under `--kernel baseline`. */
    TFT_KERNEL_TUNED = 1 << 2,
    /* Since 1.2. `launch` does work on the host each time, so a backend must not record and replay it. */
    TFT_KERNEL_NEEDS_HOST = 1 << 3,
};

/* Outputs are always row-major. Only `launch` is required. */
struct tft_kernel {
    uint32_t struct_size;
    uint32_t flags;
    const char *name;
    const char *op;
    const char *dialect;
    uint64_t features; /* bits of the dialect that the device must have */
    int32_t priority;  /* the highest that supports a node is taken */
    const void *data;

    /* Sees types and shapes only. */
    bool (*supports)(const tft_call *call);
    int64_t (*workspace_bytes)(const tft_call *call);
    /* Tensors have their final addresses by now, but no content. */
    tft_error *(*prepare)(tft_call *call);
    tft_error *(*launch)(const tft_call *call);
    /* Called when `prepare` succeeded. */
    void (*release)(tft_call *call);
};

/* What a backend tells of the device that it opened. The core zeroes it first. */
typedef struct tft_device_info {
    uint32_t struct_size;
    void *handle;
    const void *services;
    const char *description; /* lives until `close` */
    uint64_t features;
    tft_dtype mixed_type; /* f16 or bf16; 0 when mixed precision is not offered */
    /* 0 when steps run one after another. Otherwise memory is reused only by a step that would start later
     * anyway, by the time that it takes to move this many bytes. */
    int64_t overlap_bytes;
    /* Mixed precision rounds only the operands of products, and tensors stay f32. `precision=auto` leaves it off. */
    bool mixed_keeps_f32;
    /* Since 1.2. An allocation of more than half of this takes a whole multiple of it. 0 for no such rounding. */
    int64_t granule_bytes;
} tft_device_info;

/* The prepared calls of a plan, in an order in which they may run. All of it outlives the program. */
typedef struct tft_schedule {
    uint32_t struct_size;
    int32_t count;
    tft_call *const *calls;
    /* Call i waits for the calls waits[wait_starts[i]] up to, but not including, waits[wait_starts[i + 1]]. */
    const int32_t *wait_starts;
    const int32_t *waits;
    int64_t expected_runs;
    /* Since 1.2. Each run is one block of a job, beside others. Runs are few, so any tuning belongs in the first. */
    bool runs_blocks;
} tft_schedule;

/* How a job is cut up: the items in a block, and the blocks that are under way at once. */
typedef struct tft_tiling {
    int64_t tile;
    int64_t width;
} tft_tiling;

/* Queues let the blocks of a job overlap (blocks.h). A queue holds one block at a time. Every function is required. */
typedef struct tft_queues {
    uint32_t struct_size;
    tft_error *(*create)(void *device, void **out_queue);
    /* Waits for the queue's work. */
    void (*destroy)(void *device, void *queue);
    /* Between these two, all work for the device goes to `queue`, and follows the earlier work that went to no queue.
     * `end` is called even after a failure. */
    tft_error *(*begin)(void *device, void *queue);
    tft_error *(*end)(void *device, void *queue);
    /* Later work of the current queue waits, on the device, for what `other` had at its latest `end`. */
    tft_error *(*follow)(void *device, void *other);
    /* The host waits for the queue's work. */
    tft_error *(*wait)(void *device, void *queue);

    /* Host memory, and copies from and to it that return at once. */
    tft_error *(*allocate_staging)(void *device, int64_t size_bytes, void **out_data);
    void (*release_staging)(void *device, void *data);
    tft_error *(*upload)(void *device, void *buffer, int64_t offset_bytes, const void *data, int64_t size_bytes);
    tft_error *(*download)(void *device, void *buffer, int64_t offset_bytes, void *out_data, int64_t size_bytes);
} tft_queues;

enum {
    /* Buffers are host addresses. The best such backend also runs the nodes that another one lacks. */
    TFT_BACKEND_HOST_MEMORY = 1 << 0,
    /* The kernels that its plugin registers in its dialect serve that plugin's backends alone. */
    TFT_BACKEND_OWN_KERNELS = 1 << 1,
};

/* One thread at a time calls into an open device. Work runs in the order in which it was queued. */
typedef struct tft_backend {
    uint32_t struct_size;
    uint32_t flags;
    const char *name;
    const char *dialect;

    /* Scores the device that `open` would take. The highest score is opened first: a CPU scores 1, and a card its
     * speed in GFLOP/s. One that scores 0 is used only when named. Fails with the reason when the backend cannot run.
     * The kind TFT_ERROR_UNSUPPORTED says that there is no such hardware. */
    tft_error *(*probe)(tft_runtime *runtime, int *out_score);
    tft_error *(*open)(tft_runtime *runtime, tft_device_info *out_info);
    void (*close)(void *device);

    /* Buffers are aligned to at least 64 bytes. */
    tft_error *(*allocate)(void *device, int64_t size_bytes, void **out_buffer);
    void (*release)(void *device, void *buffer);
    /* Both wait for queued work, and return when the copy is done. */
    tft_error *(*upload)(void *device, void *buffer, int64_t offset_bytes, const void *data, int64_t size_bytes);
    tft_error *(*download)(void *device, void *buffer, int64_t offset_bytes, void *out_data, int64_t size_bytes);

    /* Optional. Finishes what `prepare` calls have queued, such as compiling. */
    tft_error *(*commit)(void *device);

    /* Optional, as a set. A program runs a whole schedule; without one the core launches call by call. */
    tft_error *(*program_create)(void *device, const tft_schedule *schedule, void **out_program);
    tft_error *(*program_run)(void *program);
    /* When each call of the latest run started and ended, in seconds from any origin. */
    tft_error *(*program_times)(void *program, double *out_starts, double *out_ends);
    void (*program_destroy)(void *program);

    /* Optional. How many devices the option `device` can name. Left unset, that option means the backend's best. */
    int (*device_count)(tft_runtime *runtime);

    /* Since 1.2, and each optional. */
    const tft_queues *queues;
    /* What `allocate` could still grant. Negative when memory is so short that the run should give so much back. */
    int64_t (*memory_left)(void *device);
    /* The tensors of a program's calls have other addresses now, aligned as before, and its latest run has ended.
     * Without this, such calls are prepared again and launched one by one. */
    tft_error *(*program_moved)(void *program);
    /* The history of jobs of one kind. `best_tiling` puts the fastest in the place of one that it has measured too. */
    bool (*best_tiling)(void *device, const char *kind, tft_tiling *out_tiling);
    void (*learn_tiling)(void *device, const char *kind, tft_tiling tiling, double work_per_second);
} tft_backend;

/* An open device, as operators see it. Its runtime owns it. */
TFT_API const char *tft_device_backend_name(const tft_device *device);
/* Since 1.2. */
TFT_API const char *tft_device_dialect(const tft_device *device);
/* Since 1.2. Whether its backend has TFT_BACKEND_HOST_MEMORY. */
TFT_API bool tft_device_is_host(const tft_device *device);
TFT_API const tft_device_info *tft_device_get_info(const tft_device *device);
TFT_API TFT_CHECKED tft_error *tft_device_allocate(tft_device *device, int64_t size_bytes, void **out_buffer);
/* Since 1.2. The same, with a name for the memory profile. Both fail as TFT_ERROR_NO_MEMORY past the run's cap. */
TFT_API TFT_CHECKED tft_error *tft_device_allocate_named(tft_device *device, const char *name, int64_t size_bytes,
                                                         void **out_buffer);
/* Since 1.2. How much more the run may allocate, or TFT_PLENTY_OF_BYTES where the backend does not tell. */
#define TFT_PLENTY_OF_BYTES (INT64_C(1) << 60)
TFT_API int64_t tft_device_memory_left(tft_device *device);
TFT_API void tft_device_release(tft_device *device, void *buffer);
/* Copy all of a row-major tensor that has a buffer. */
TFT_API TFT_CHECKED tft_error *tft_device_upload(tft_device *device, const tft_tensor *tensor, const void *data);
TFT_API TFT_CHECKED tft_error *tft_device_download(tft_device *device, const tft_tensor *tensor, void *out_data);

#endif
