/* An open device. */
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

tft_error *device_open(tft_runtime *runtime, const tft_backend *backend, tft_device *device)
{
    device->runtime = runtime;
    device->info = (tft_device_info){.struct_size = sizeof device->info};
    TFT_TRY(backend->open(runtime, &device->info));
    device->backend = backend;
    if (!device->info.description) device->info.description = "no description";
    tft_error *error = list_kernels(device);
    if (error) device_close(device);
    return error;
}

void device_close(tft_device *device)
{
    if (device->backend) device->backend->close(device->info.handle);
    device->backend = NULL;
}

const char *tft_device_backend_name(const tft_device *device)
{
    return device->backend ? device->backend->name : "none";
}

const char *tft_device_dialect(const tft_device *device)
{
    return device->backend ? device->backend->dialect : "none";
}

bool tft_device_is_host(const tft_device *device)
{
    return device->backend->flags & TFT_BACKEND_HOST_MEMORY;
}

const tft_device_info *tft_device_get_info(const tft_device *device)
{
    return &device->info;
}

tft_error *tft_device_allocate_named(tft_device *device, const char *name, int64_t size_bytes, void **out_buffer)
{
    *out_buffer = NULL;
    TFT_TRY(device->backend->allocate(device->info.handle, tft_max(size_bytes, 1), out_buffer));
    profile_allocation(device, name, *out_buffer, size_bytes);
    return NULL;
}

tft_error *tft_device_allocate(tft_device *device, int64_t size_bytes, void **out_buffer)
{
    return tft_device_allocate_named(device, "other", size_bytes, out_buffer);
}

int64_t tft_device_memory_left(tft_device *device)
{
    return device->backend->memory_left ? device->backend->memory_left(device->info.handle) : TFT_PLENTY_OF_BYTES;
}

void tft_device_release(tft_device *device, void *buffer)
{
    if (!buffer) return;
    profile_release(device, buffer);
    device->backend->release(device->info.handle, buffer);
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
