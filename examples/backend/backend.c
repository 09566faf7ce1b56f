/* A backend that supplies only the primitives, and so runs every model. Its "device" is memory from malloc, which the
 * core reaches only through `upload` and `download`, as it would a card's. */
#include <stdlib.h>

#include "plain.h"

/* With a score of 0 it is used only when it is named. One that beats the CPU would score more than 1. */
static tft_error *probe(tft_runtime *runtime TFT_UNUSED, int *out_score)
{
    *out_score = 0;
    return NULL;
}

static tft_error *open_device(tft_runtime *runtime TFT_UNUSED, tft_device_info *out_info)
{
    out_info->description = "plain loops on one thread";
    return NULL;
}

static void close_device(void *device TFT_UNUSED)
{
}

static tft_error *allocate(void *device TFT_UNUSED, int64_t size_bytes, void **out_buffer)
{
    *out_buffer = aligned_alloc(64, (size_t)tft_round_up(size_bytes, 64));
    return *out_buffer ? NULL : tft_error_no_memory();
}

static void release(void *device TFT_UNUSED, void *buffer)
{
    free(buffer);
}

static tft_error *upload(void *device TFT_UNUSED, void *buffer, int64_t offset_bytes, const void *data,
                         int64_t size_bytes)
{
    memcpy((char *)buffer + offset_bytes, data, (size_t)size_bytes);
    return NULL;
}

static tft_error *download(void *device TFT_UNUSED, void *buffer, int64_t offset_bytes, void *out_data,
                           int64_t size_bytes)
{
    memcpy(out_data, (const char *)buffer + offset_bytes, (size_t)size_bytes);
    return NULL;
}

static tft_error *load(tft_registry *registry)
{
    static const tft_backend backend = {
        .struct_size = sizeof backend,
        .name = "plain",
        .dialect = PLAIN_DIALECT,
        .probe = probe,
        .open = open_device,
        .close = close_device,
        .allocate = allocate,
        .release = release,
        .upload = upload,
        .download = download,
    };
    TFT_TRY(tft_registry_add_backend(registry, &backend));
    return register_primitives(registry);
}

TFT_PLUGIN("plain", load);
