/* A cache file is its content and then a checksum of that and of its key. It appears by renaming. */
#include "cache.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_CACHED_BYTES = 64 << 20 };

/* The halves mix differently, so that a collision of one says nothing of the other. */
cache_key cache_key_add(cache_key key, const char *text)
{
    size_t size = strlen(text) + 1;
    key.halves[0] = tft_hash(key.halves[0] ^ TFT_HASH_START, text, size);
    for (size_t i = 0; i < size; i++) {
        key.halves[1] = (key.halves[1] + (unsigned char)text[i] + 1) * UINT64_C(0x9E3779B97F4A7C15);
        key.halves[1] ^= key.halves[1] >> 29;
    }
    return key;
}

static const char *setting(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

/* A relative XDG_CACHE_HOME is invalid by its specification, and would follow the working directory. */
static bool find_directory(tft_text *path)
{
    const char *standard = setting("XDG_CACHE_HOME");
    if (setting("TFTRUN_CACHE_DIR")) {
        tft_text_format(path, "%s", setting("TFTRUN_CACHE_DIR"));
    } else if (standard && *standard == '/') {
        tft_text_format(path, "%s/tftrun", standard);
    } else if (setting("HOME")) {
        tft_text_format(path, "%s/.cache/tftrun", setting("HOME"));
    }
    return path->size && !path->failed;
}

static bool find_path(const char *kind, cache_key key, tft_text *path)
{
    if (!find_directory(path)) return false;
    tft_text_format(path, "/%s/%016llx%016llx", kind, (unsigned long long)key.halves[0],
                    (unsigned long long)key.halves[1]);
    return !path->failed;
}

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool succeeded(tft_error *error)
{
    tft_error_destroy(error);
    return !error;
}

bool cache_read(const char *kind, cache_key key, tft_text *content)
{
    tft_text path = {0};
    uint64_t checksum = 0;
    bool found = find_path(kind, key, &path) && is_file(path.data) &&
                 succeeded(tft_text_read_file(content, path.data, MAX_CACHED_BYTES));
    found = found && content->size > sizeof checksum;
    if (found) {
        content->size -= sizeof checksum;
        memcpy(&checksum, content->data + content->size, sizeof checksum);
        found = checksum == tft_hash(key.halves[1], content->data, content->size);
    }
    if (!found) tft_text_clear(content);
    tft_text_clear(&path);
    return found;
}

bool cache_has(const char *kind, cache_key key)
{
    tft_text path = {0};
    bool exists = find_path(kind, key, &path) && access(path.data, F_OK) == 0;
    tft_text_clear(&path);
    return exists;
}

void cache_write(const char *kind, cache_key key, const void *content, size_t size_bytes)
{
    tft_text path = {0};
    tft_text temporary = {0};
    if (find_path(kind, key, &path) && succeeded(tft_make_parents(path.data)))
        tft_text_format(&temporary, "%s.XXXXXX", path.data);
    int descriptor = temporary.data ? mkstemp(temporary.data) : -1;
    if (descriptor >= 0) {
        uint64_t checksum = tft_hash(key.halves[1], content, size_bytes);
        bool written = write(descriptor, content, size_bytes) == (ssize_t)size_bytes;
        written = written && write(descriptor, &checksum, sizeof checksum) == sizeof checksum;
        if (close(descriptor) != 0 || !written || rename(temporary.data, path.data) != 0) unlink(temporary.data);
    }
    tft_text_clear(&temporary);
    tft_text_clear(&path);
}

tft_error *cache_try(tft_text *out_directory)
{
    if (!find_directory(out_directory)) return tft_failure("neither TFTRUN_CACHE_DIR nor HOME is set");
    char path[4096];
    snprintf(path, sizeof path, "%s/kernels/trial.XXXXXX", out_directory->data);
    TFT_TRY(tft_make_parents(path));
    int descriptor = mkstemp(path);
    bool written = descriptor >= 0 && write(descriptor, "", 1) == 1;
    tft_error *error = written ? NULL : tft_failure("cannot write in %s: %s", out_directory->data, strerror(errno));
    if (descriptor >= 0) {
        close(descriptor);
        unlink(path);
    }
    return error;
}

cache_usage cache_measure(const char *directory, const char *kind)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", directory, kind);
    cache_usage usage = {0};
    DIR *listing = opendir(path);
    if (!listing) return usage;
    for (const struct dirent *entry = NULL; (entry = readdir(listing));) {
        struct stat status;
        if (fstatat(dirfd(listing), entry->d_name, &status, 0) != 0 || !S_ISREG(status.st_mode)) continue;
        usage.files++;
        usage.bytes += status.st_size;
    }
    closedir(listing);
    return usage;
}
