/* What the CUDA backends share: an open card, and the way from a recipe to a recorded graph. */
#ifndef CUDA_DEVICE_H
#define CUDA_DEVICE_H

#include <tftrun/contracts/examiner.h>
#include <tftrun/dialects/cuda.h>
#include <tftrun/runtime.h>

#include "cache.h"
#include "cards.h"

enum { MAX_ARGUMENTS = 40 };
/* The driver maps memory in pages of this size, and packs allocations of up to half a page. */
enum { GRANULE_BYTES = 2 << 20 };

/* One compiled kernel. Calls with the same text share it. */
typedef struct cuda_module {
    cache_key key;
    const char *name;
    tft_text source; /* until it is loaded */
    tft_text cubin;  /* the same */
    int shared_bytes;
    void *handle;
    void *function;
    tft_error *error;
    double compile_seconds;
} cuda_module;

/* What a run holds on the card, and what it may. memory.c tells how each part is known. */
typedef struct cuda_memory {
    int64_t cap_bytes;
    int64_t margin_bytes;
    int64_t context_bytes;
    int64_t held_bytes;
    int64_t resident_threads;
    int64_t stack_bytes; /* of each of those */
    struct allocation *buffers;
    struct allocation *staging;
} cuda_memory;

/* Counters that are touched too often to be looked up by name. */
typedef struct cuda_counters {
    double *kernel_launches, *graph_replays, *graph_updates;
    double *uploaded_bytes, *downloaded_bytes;
} cuda_counters;

typedef struct cuda_device {
    tft_cuda_services services;
    tft_runtime *runtime;
    tft_arena arena;
    cuda_driver driver;
    cuda_compiler compiler;
    int ordinal;
    char name[96];
    char description[192]; /* the same for cards of one kind, which share their tuning */
    char summary[256];     /* for the user */
    void *context;
    void *stream; /* where work goes: the main stream, or that of the current queue */
    void *main_stream;
    struct cuda_queue *queue;
    int used_queues;
    void *events[2];
    cuda_memory memory;
    cuda_counters counters;
    tft_list choices;     /* the tuning of this run, which holds even where the cache cannot be written */
    bool profiles_memory; /* copies and kernels are timed, and added up in counters */
    bool profiling;       /* kernels record their times */
    bool notes_nodes;     /* a capture is under way whose launches may be changed later */
    bool has_warned_of_history;
    bool has_watchdog; /* the card drives a display, and a launch of seconds would be stopped */
    tft_list modules;
    int loaded_count; /* the modules before this one are loaded */
} cuda_device;

typedef struct cuda_launch {
    const char *name;
    const char *source;
    tft_text defines, types, members;
    struct {
        void *times; /* where to record them, when profiling */
        int64_t first_block;
        void *tensors[MAX_ARGUMENTS];
    } arguments; /* the kernel's Args */
    int tensor_count;
    int64_t slice_blocks; /* under a watchdog, how many blocks to launch at once; 0 until that is measured */
    bool uses_warpgroups;
    bool is_large; /* its offsets need 64 bits */
    int64_t blocks, shared_bytes;
    int threads, cluster;
    cuda_module *module;
    void *node; /* in the graph of a program that runs blocks */
} cuda_launch;

struct tft_cuda_recipe {
    const tft_call *call;
    tft_arena arena;
    tft_list launches;
    int64_t scratch_bytes;
    bool failed;
};

/* What a prepared call keeps. */
typedef struct cuda_call {
    tft_cuda_recipe recipe; /* of the variant that the call's `choice` names */
    cache_key tuning_key;
    bool may_tune; /* it has other variants, and no choice is on record */
} cuda_call;

/* register.c. Registers the backend with its options and kernels. */
tft_error *cuda_register(tft_registry *registry);

/* examine.c */
void cuda_examine(tft_examination *examination);

/* device.c */
void device_fill_backend(tft_backend *backend);
tft_error *cuda_enter(const cuda_device *device);
/* Time the work that is queued between them, and wait for it. */
tft_error *cuda_timer_start(const cuda_device *device);
tft_error *cuda_timer_stop(const cuda_device *device, double *out_seconds);
void cuda_count(const cuda_device *device, const char *counter, double amount);
void cuda_raise(const cuda_device *device, const char *counter, double least);

/* memory.c */
void memory_fill_backend(tft_backend *backend);
void memory_start(cuda_device *device, const cuda_card *card);
void memory_stop(cuda_device *device);
tft_error *cuda_allocate(void *handle, int64_t size_bytes, void **out_buffer);
void cuda_release(void *handle, void *buffer);
/* For what the driver allocates on our behalf. Fails if that would pass the cap. */
tft_error *memory_charge(cuda_device *device, const char *what, int64_t size_bytes);
void memory_refund(cuda_device *device, int64_t size_bytes);
/* Charges for the stacks that a kernel's launch makes the driver enlarge. */
tft_error *memory_charge_stacks(cuda_device *device, int64_t local_bytes);
tft_error *staging_allocate(void *handle, int64_t size_bytes, void **out_data);
void staging_release(void *handle, void *data);

/* queues.c */
void queues_fill_backend(tft_backend *backend);
/* Waits for the copy, which no counter sees. */
tft_error *cuda_fetch(const cuda_device *device, const void *from, void *out_data, int64_t size_bytes);

/* history.c */
bool history_best(void *handle, const char *kind, tft_tiling *tiling);
void history_learn(void *handle, const char *kind, tft_tiling tiling, double work_per_second);

/* recipe.c */
void recipe_fill_services(tft_cuda_services *services);
/* False when the variant does not apply or does not fit the card. Clear the recipe either way. */
bool recipe_describe(const tft_call *call, int variant, tft_cuda_recipe *out_recipe);
void recipe_clear(tft_cuda_recipe *recipe);
/* Finds or queues the module of each launch. */
tft_error *recipe_request(tft_cuda_recipe *recipe);
/* Stands for all that decides how a recipe runs. */
cache_key recipe_key(const tft_cuda_recipe *recipe);

/* launch.c */
tft_error *recipe_launch(const tft_cuda_recipe *recipe);
/* Takes the addresses that its call's tensors have now, and gives them to `executable` too unless that is NULL. */
tft_error *recipe_move(tft_cuda_recipe *recipe, int variant, void *executable);
/* A recipe that runs in slices waits for each, and so cannot be recorded. */
bool recipe_is_sliced(const tft_cuda_recipe *recipe);

/* modules.c. Takes `source`. */
tft_error *module_request(cuda_device *device, const char *name, tft_text *source, int shared_bytes,
                          cuda_module **out_module);
/* Compiles the queued modules on all cores, and loads them. */
tft_error *modules_commit(void *handle);
void modules_unload(cuda_device *device);

/* call.c */
void call_fill_services(tft_cuda_services *services);
/* NULL for a call whose kernel is not a recipe. */
cuda_call *call_state(const tft_call *call);
int call_variant_count(const tft_call *call);
/* Makes `variant` the call's choice, and describes its recipe. False, with no change, if there is none that fits. */
bool call_take_variant(tft_call *call, int variant);

static inline int call_variant(const tft_call *call)
{
    return call->choice - 1;
}

/* tuner.c */
/* The variant on record for a call, or -1. */
int tuner_recall(const tft_call *call, cache_key key);
/* After a call has run: decides whether tuning would pay, and if so queues its variants. */
tft_error *tuner_consider(const tft_call *call, int64_t expected_runs);
/* Both steps at once, for a call of a block that has just run in `seconds`. The job's other blocks follow it. */
tft_error *tuner_settle(tft_call *call, int64_t expected_runs, double seconds);
/* After a call has run and its variants are loaded: keeps the fastest that gives the same result. */
tft_error *tuner_choose(tft_call *call);

/* program.c */
void program_fill_backend(tft_backend *backend);

/* kernels/ */
tft_error *register_primitives(tft_registry *registry);
tft_error *register_matmul(tft_registry *registry);
tft_error *register_dense_blocks(tft_registry *registry);
tft_error *register_sequence_blocks(tft_registry *registry);
tft_error *register_coded_grn(tft_registry *registry);

#endif
