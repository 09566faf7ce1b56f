/* Chooses a backend and opens its device. */
#include <stdlib.h>

#include "runtime.h"

static bool is_kept_from(const tft_registry *registry, const registry_kernel *kernel, const tft_backend *backend)
{
    if (kernel->plugin == ((const registry_backend *)backend)->plugin) return false;
    for (int i = 0; i < registry->entries.backends.count; i++) {
        const registry_backend *owner = registry->entries.backends.items[i];
        if (owner->plugin == kernel->plugin && (owner->backend.flags & TFT_BACKEND_OWN_KERNELS) &&
            same(owner->backend.dialect, kernel->kernel.dialect))
            return true;
    }
    return false;
}

static tft_error *list_kernels(tft_device *device)
{
    const tft_registry *registry = device->runtime->registry;
    device->kernels = (tft_list){0};
    for (int i = 0; i < registry->entries.kernels.count; i++) {
        const registry_kernel *entry = registry->entries.kernels.items[i];
        bool fits =
            same(entry->kernel.dialect, device->backend->dialect) && !(entry->kernel.features & ~device->info.features);
        if (!fits || is_kept_from(registry, entry, device->backend)) continue;
        if (!tft_list_push(&device->runtime->arena, &device->kernels, &entry->kernel)) return tft_error_no_memory();
    }
    return NULL;
}

static tft_error *open_backend(tft_runtime *runtime, const tft_backend *backend, tft_device *device)
{
    device->runtime = runtime;
    device->info = (tft_device_info){.struct_size = sizeof device->info};
    TFT_TRY(backend->open(runtime, &device->info));
    device->backend = backend;
    tft_error *error = list_kernels(device);
    if (error) device_close(device);
    return error;
}

void device_close(tft_device *device)
{
    if (device->backend) device->backend->close(device->info.handle);
    device->backend = NULL;
}

static tft_error *unknown_backend(const tft_registry *registry, const char *name)
{
    tft_text known = {0};
    tft_text_format(&known, "auto");
    for (int i = 0; i < registry->entries.backends.count; i++) {
        tft_text_format(&known, ", %s", ((const tft_backend *)registry->entries.backends.items[i])->name);
    }
    tft_error *error = known.failed ? tft_error_no_memory()
                                    : tft_bad_input("unknown backend \"%s\"; the known ones are %s", name, known.data);
    tft_text_clear(&known);
    return registry_mention_refusal(registry, error);
}

/* A backend that was asked for by name never falls back. */
static tft_error *open_named(tft_runtime *runtime, const char *name, tft_device *device)
{
    const tft_list *backends = &runtime->registry->entries.backends;
    for (int i = 0; i < backends->count; i++) {
        const tft_backend *backend = backends->items[i];
        if (!same(backend->name, name)) continue;
        int score = 0;
        tft_error *error = backend->probe(runtime, &score);
        if (!error) error = open_backend(runtime, backend, device);
        return tft_error_context(error, "backend %s", name);
    }
    return unknown_backend(runtime->registry, name);
}

/* Hardware that is there but cannot be used deserves a warning. Hardware that is not there does not. */
static void pass_over(const tft_runtime *runtime, const tft_backend *backend, tft_error *error)
{
    bool absent = tft_error_get_kind(error) == TFT_ERROR_UNSUPPORTED;
    tft_log(runtime, absent ? TFT_LOG_DEBUG : TFT_LOG_WARN, "%s is not used: %s", backend->name,
            tft_error_message(error));
    tft_error_destroy(error);
}

static tft_error *open_best(tft_runtime *runtime, uint32_t required_flags, tft_device *device)
{
    const tft_list *backends = &runtime->registry->entries.backends;
    int *scores = tft_arena_array(&runtime->arena, backends->count, sizeof *scores);
    if (!scores) return tft_error_no_memory();
    for (int i = 0; i < backends->count; i++) {
        const tft_backend *backend = backends->items[i];
        if ((backend->flags & required_flags) != required_flags) continue;
        tft_error *error = backend->probe(runtime, &scores[i]);
        if (!error) continue;
        /* A wrong option is the user's to mend, and no reason to run somewhere else. */
        if (tft_error_get_kind(error) == TFT_ERROR_INPUT) return error;
        scores[i] = 0;
        pass_over(runtime, backend, error);
    }
    while (true) {
        int best = -1;
        for (int i = 0; i < backends->count; i++) {
            if (scores[i] > (best < 0 ? 0 : scores[best])) best = i;
        }
        if (best < 0) return registry_mention_refusal(runtime->registry, tft_failure("no backend can run here"));
        scores[best] = 0;
        tft_error *error = open_backend(runtime, backends->items[best], device);
        if (!error) return NULL;
        pass_over(runtime, backends->items[best], error);
    }
}

tft_error *tft_runtime_device(tft_runtime *runtime, tft_device **out_device)
{
    tft_device *device = &runtime->device;
    *out_device = NULL;
    if (!device->backend) {
        const char *name = tft_runtime_string(runtime, "backend");
        TFT_TRY(same(name, "auto") ? open_best(runtime, 0, device) : open_named(runtime, name, device));
        tft_log(runtime, TFT_LOG_INFO, "backend %s: %s", tft_device_backend_name(device), device->info.description);
    }
    *out_device = device;
    return NULL;
}

tft_error *tft_runtime_host_device(tft_runtime *runtime, tft_device **out_device)
{
    TFT_TRY(tft_runtime_device(runtime, out_device));
    if (runtime->device.backend->flags & TFT_BACKEND_HOST_MEMORY) return NULL;
    *out_device = &runtime->host;
    return runtime->host.backend ? NULL : open_best(runtime, TFT_BACKEND_HOST_MEMORY, &runtime->host);
}

tft_error *runtime_host_device(tft_runtime *runtime, tft_device **out_device)
{
    bool allowed = tft_runtime_number(runtime, "host-fallback", 1) != 0;
    return allowed ? tft_runtime_host_device(runtime, out_device) : tft_runtime_device(runtime, out_device);
}

const char *tft_device_backend_name(const tft_device *device)
{
    return device->backend ? device->backend->name : "none";
}

const tft_device_info *tft_device_get_info(const tft_device *device)
{
    return &device->info;
}

tft_error *tft_device_allocate(tft_device *device, int64_t size_bytes, void **out_buffer)
{
    *out_buffer = NULL;
    return device->backend->allocate(device->info.handle, tft_max(size_bytes, 1), out_buffer);
}

void tft_device_release(tft_device *device, void *buffer)
{
    if (buffer) device->backend->release(device->info.handle, buffer);
}

tft_error *tft_device_upload(tft_device *device, const tft_tensor *tensor, const void *data)
{
    if (!tft_tensor_is_contiguous(tensor) || !tensor->buffer) return tft_failure("cannot upload to this tensor");
    return device->backend->upload(device->info.handle, tensor->buffer, tensor->offset_bytes, data,
                                   tft_tensor_span_bytes(tensor));
}

tft_error *tft_device_download(tft_device *device, const tft_tensor *tensor, void *out_data)
{
    if (!tft_tensor_is_contiguous(tensor) || !tensor->buffer) return tft_failure("cannot download this tensor");
    return device->backend->download(device->info.handle, tensor->buffer, tensor->offset_bytes, out_data,
                                     tft_tensor_span_bytes(tensor));
}
