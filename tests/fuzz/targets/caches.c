/* The files of the CUDA backends' cache: any entry as it lies on the disk, and then, behind a right checksum, a
 * kernel's tuning and a history of tilings. A kernel's code goes to the driver unread. */
#include <glob.h>

#include "device.h"
#include "fuzz.h"

enum { VARIANT_COUNT = 5 };

/* Replaces the one entry of a kind, whose key is the backend's own business. */
static void replace_entry(const char *pattern, const char *content, size_t size_bytes, bool sealed)
{
    glob_t found;
    require(glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc == 1, "the cache has one such entry");
    const char *name = basename(found.gl_pathv[0]);
    uint64_t checksum = tft_hash(strtoull(name + 16, NULL, 16), content, size_bytes);
    tft_text file = {0};
    tft_text_append(&file, content, size_bytes);
    tft_text_append(&file, &checksum, sealed ? sizeof checksum : 0);
    write_input(found.gl_pathv[0], file.data ? file.data : "", file.size);
    tft_text_clear(&file);
    globfree(&found);
}

static void try_kernel(const char *input, size_t size_bytes)
{
    cache_key key = cache_key_add((cache_key){0}, "kernel");
    tft_text content = {0};
    cache_write("kernels", key, "code", 4);
    replace_entry("cache/kernels/*", input, size_bytes, false);
    if (cache_read("kernels", key, &content)) require(content.size + 8 == size_bytes, "an entry is read whole");
    tft_text_clear(&content);
}

static void try_tuning(cuda_device *device, const char *input, size_t size_bytes)
{
    const tft_cuda_kernel recipe = {.variant_count = VARIANT_COUNT};
    const tft_kernel kernel = {.data = &recipe};
    cache_key key = cache_key_add((cache_key){0}, "tuning");
    cache_write("tuning", key, input, size_bytes);
    int variant = tuner_recall(&(tft_call){.kernel = &kernel, .device = device}, key);
    require(variant >= -1 && variant < VARIANT_COUNT, "a recalled variant exists");
}

static bool try_history(cuda_device *device, const char *input, size_t size_bytes)
{
    tft_tiling tiling = {64, 2};
    history_learn(device, "job", tiling, 1);
    replace_entry("cache/history/*", input, size_bytes, true);
    bool is_known = history_best(device, "job", &tiling);
    require(tiling.tile > 0 && tiling.width > 0, "a learnt tiling is positive");
    history_learn(device, "job", (tft_tiling){128, 1}, 2);
    return is_known;
}

tft_error *fuzz_one(const char *input, size_t size_bytes)
{
    cuda_device device = {.runtime = runtime};
    try_kernel(input, size_bytes);
    try_tuning(&device, input, size_bytes);
    bool is_known = try_history(&device, input, size_bytes);
    tft_arena_clear(&device.arena);
    return is_known ? NULL : tft_bad_input("the history is ignored");
}
