/* Device memory under the cap of the option vram-fraction, and pinned host memory.
 *
 * The driver tells only what all programs hold together, so the run keeps its own account: the context, its buffers
 * in whole pages, the kernels' code and stacks, and graphs. A margin below the cap is left for the driver's small
 * things, such as streams and pages that are partly used. The tuner takes no memory of its own. */
#include <stdlib.h>

#include "device.h"

enum {
    MOST_MARGIN_BYTES = 16 << 20,
    USUAL_STACK_BYTES = 1024,
    CONTEXT_BYTES = 320 << 20,
    KEPT_STAGING_BYTES = 1 << 30
};

typedef struct allocation {
    struct allocation *next;
    void *address;
    int64_t size_bytes;
    bool is_idle; /* staging that waits for its next use */
} allocation;

/* TFT_PLENTY_OF_BYTES if the driver does not say. */
static int64_t free_bytes(const cuda_device *device, int64_t *out_used_bytes)
{
    size_t unused = 0;
    size_t total = 0;
    bool is_known = device->driver.cuMemGetInfo_v2(&unused, &total) == 0;
    if (out_used_bytes) *out_used_bytes = is_known ? (int64_t)(total - unused) : TFT_PLENTY_OF_BYTES;
    return is_known ? (int64_t)unused : TFT_PLENTY_OF_BYTES;
}

static void add_held(cuda_device *device, int64_t size_bytes)
{
    device->memory.held_bytes += size_bytes;
    cuda_raise(device, "peak_device_bytes", (double)device->memory.held_bytes);
}

/* All that is in use on an idle card is our context. Beside other programs, a bound stands in for it. */
void memory_start(cuda_device *device, const cuda_card *card)
{
    cuda_memory *memory = &device->memory;
    int64_t used_bytes = 0;
    free_bytes(device, &used_bytes);
    memory->cap_bytes = (int64_t)(tft_runtime_number(device->runtime, "vram-fraction", 1) * (double)card->memory_bytes);
    memory->margin_bytes = tft_min(MOST_MARGIN_BYTES, (int64_t)card->memory_bytes / 64);
    memory->resident_threads = (int64_t)card->multiprocessors * card->threads_per_multiprocessor;
    memory->stack_bytes = USUAL_STACK_BYTES;
    memory->context_bytes = tft_min(used_bytes, CONTEXT_BYTES + memory->resident_threads * memory->stack_bytes);
    cuda_raise(device, "memory_cap_bytes", (double)memory->cap_bytes);
    cuda_raise(device, "context_bytes", (double)memory->context_bytes);
    cuda_raise(device, "margin_bytes", 2 * (double)memory->margin_bytes);
    add_held(device, memory->context_bytes);
}

/* A second margin is for the code and graphs of the work that is being sized. On a card that others have nearly
 * filled, a small job gets its chance without. */
static int64_t memory_left(void *handle)
{
    const cuda_device *device = handle;
    const cuda_memory *memory = &device->memory;
    device->driver.cuCtxSetCurrent(device->context);
    int64_t unused = free_bytes(device, NULL);
    if (unused < memory->margin_bytes / 2) return unused - memory->margin_bytes / 2;
    int64_t under_cap_bytes = memory->cap_bytes - memory->held_bytes - 2 * memory->margin_bytes;
    return tft_max(tft_min(under_cap_bytes, tft_max(unused - 2 * memory->margin_bytes, unused / 2)), 0);
}

static tft_error *past_the_cap(const cuda_device *device, const char *what, int64_t size_bytes, int64_t left_bytes)
{
    const cuda_memory *memory = &device->memory;
    left_bytes = tft_max(left_bytes, 0);
    return tft_error_new(
        TFT_ERROR_NO_MEMORY,
        "%s is out of memory: %lld bytes (%.1f MB) are needed for %s, and %lld bytes (%.1f MB) are left "
        "under the cap of %.1f MB, of which the driver's context takes %.1f MB; raise --vram-fraction, or lower the "
        "parameter batch, or else the size of the model or of the data",
        device->name, (long long)size_bytes, 1e-6 * (double)size_bytes, what, (long long)left_bytes,
        1e-6 * (double)left_bytes, 1e-6 * (double)memory->cap_bytes, 1e-6 * (double)memory->context_bytes);
}

static tft_error *past_the_card(const cuda_device *device, int64_t size_bytes)
{
    int64_t unused = free_bytes(device, NULL) % TFT_PLENTY_OF_BYTES;
    return tft_error_new(
        TFT_ERROR_NO_MEMORY,
        "%s is out of memory: %lld bytes (%.1f MB) are needed, and %lld bytes (%.1f MB) are free; lower "
        "the parameter batch, or else the size of the model or of the data",
        device->name, (long long)size_bytes, 1e-6 * (double)size_bytes, (long long)unused, 1e-6 * (double)unused);
}

tft_error *memory_charge(cuda_device *device, const char *what, int64_t size_bytes)
{
    const cuda_memory *memory = &device->memory;
    int64_t left_bytes = memory->cap_bytes - memory->margin_bytes - memory->held_bytes;
    if (size_bytes > left_bytes) return past_the_cap(device, what, size_bytes, left_bytes);
    add_held(device, size_bytes);
    return NULL;
}

void memory_refund(cuda_device *device, int64_t size_bytes)
{
    device->memory.held_bytes -= size_bytes;
}

/* Every thread that could be resident gets the largest stack that any kernel has needed. */
tft_error *memory_charge_stacks(cuda_device *device, int64_t local_bytes)
{
    cuda_memory *memory = &device->memory;
    if (local_bytes <= memory->stack_bytes) return NULL;
    TFT_TRY(memory_charge(device, "its stacks", (local_bytes - memory->stack_bytes) * memory->resident_threads));
    memory->stack_bytes = local_bytes;
    return NULL;
}

static allocation **link_to(allocation **link, const void *address)
{
    while (*link && (*link)->address != address) link = &(*link)->next;
    return link;
}

static void forget(allocation **link)
{
    allocation *found = *link;
    *link = found->next;
    free(found);
}

/* No fraction helps where the card itself has too little, so that is said first. */
static tft_error *take_from_card(cuda_device *device, allocation *wanted, int64_t size_bytes)
{
    tft_error *error = memory_charge(device, "a buffer", wanted->size_bytes);
    if (error && size_bytes <= free_bytes(device, NULL)) return error;
    int status = error ? CUDA_OUT_OF_MEMORY : device->driver.cuMemAlloc_v2(&wanted->address, (size_t)size_bytes);
    if (status && !error) memory_refund(device, wanted->size_bytes);
    tft_error_destroy(error);
    if (status == CUDA_OUT_OF_MEMORY) return past_the_card(device, size_bytes);
    return driver_error(&device->driver, "cuMemAlloc", status);
}

tft_error *cuda_allocate(void *handle, int64_t size_bytes, void **out_buffer)
{
    enum { PACKED_BYTES = 512 };
    cuda_device *device = handle;
    TFT_TRY(cuda_enter(device));
    allocation *added = malloc(sizeof *added);
    if (!added) return tft_error_no_memory();
    int64_t unit_bytes = size_bytes > GRANULE_BYTES / 2 ? GRANULE_BYTES : PACKED_BYTES;
    *added =
        (allocation){device->memory.buffers, NULL, tft_round_up(tft_min(size_bytes, TFT_PLENTY_OF_BYTES), unit_bytes)};
    tft_error *error = take_from_card(device, added, size_bytes);
    if (error) {
        free(added);
        return error;
    }
    device->memory.buffers = added;
    *out_buffer = added->address;
    return NULL;
}

void cuda_release(void *handle, void *buffer)
{
    cuda_device *device = handle;
    device->driver.cuCtxSetCurrent(device->context);
    device->driver.cuStreamSynchronize(device->stream);
    device->driver.cuMemFree_v2(buffer);
    allocation **link = link_to(&device->memory.buffers, buffer);
    if (!*link) return;
    memory_refund(device, (*link)->size_bytes);
    forget(link);
}

static int64_t staging_bytes(const cuda_memory *memory, bool only_idle)
{
    int64_t total = 0;
    for (const allocation *held = memory->staging; held; held = held->next)
        total += held->is_idle || !only_idle ? held->size_bytes : 0;
    return total;
}

static void free_idle_staging(cuda_device *device)
{
    for (allocation **link = &device->memory.staging; *link;) {
        if (!(*link)->is_idle) {
            link = &(*link)->next;
            continue;
        }
        device->driver.cuMemFreeHost((*link)->address);
        forget(link);
    }
}

static allocation *smallest_idle_staging(const cuda_memory *memory, int64_t size_bytes)
{
    allocation *best = NULL;
    for (allocation *held = memory->staging; held; held = held->next) {
        bool fits = held->is_idle && held->size_bytes >= size_bytes;
        if (fits && (!best || held->size_bytes < best->size_bytes)) best = held;
    }
    return best;
}

/* Pinning takes far longer than a copy of the same bytes, so one job's staging is kept for the next. */
tft_error *staging_allocate(void *handle, int64_t size_bytes, void **out_data)
{
    cuda_device *device = handle;
    allocation *found = smallest_idle_staging(&device->memory, size_bytes);
    if (!found) {
        TFT_TRY(cuda_enter(device));
        found = malloc(sizeof *found);
        if (!found) return tft_error_no_memory();
        *found = (allocation){device->memory.staging, NULL, size_bytes};
        int status = device->driver.cuMemHostAlloc(&found->address, (size_t)size_bytes, 0);
        if (status) {
            free(found);
            free_idle_staging(device);
            if (status != CUDA_OUT_OF_MEMORY) return driver_error(&device->driver, "cuMemHostAlloc", status);
            return tft_error_new(TFT_ERROR_NO_MEMORY, "cannot pin %lld bytes of host memory; lower --state-tile",
                                 (long long)size_bytes);
        }
        device->memory.staging = found;
        cuda_raise(device, "peak_pinned_bytes", (double)staging_bytes(&device->memory, false));
    }
    found->is_idle = false;
    *out_data = found->address;
    return NULL;
}

void staging_release(void *handle, void *data)
{
    cuda_device *device = handle;
    allocation *found = *link_to(&device->memory.staging, data);
    if (found) found->is_idle = true;
    if (staging_bytes(&device->memory, true) <= KEPT_STAGING_BYTES) return;
    device->driver.cuCtxSetCurrent(device->context);
    free_idle_staging(device);
}

void memory_stop(cuda_device *device)
{
    free_idle_staging(device);
}

void memory_fill_backend(tft_backend *backend)
{
    backend->allocate = cuda_allocate;
    backend->release = cuda_release;
    backend->memory_left = memory_left;
}
