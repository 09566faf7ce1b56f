/* Compiled kernels and tuning results on disk. Anything that goes wrong here is a miss, never a failure. */
#ifndef CUDA_CACHE_H
#define CUDA_CACHE_H

#include <tftrun/support.h>

typedef struct cache_key {
    uint64_t halves[2];
} cache_key;

cache_key cache_key_add(cache_key key, const char *text);

/* `kind` names a directory. Both are safe to call from several threads and processes. */
bool cache_read(const char *kind, cache_key key, tft_text *content);
/* Whether there is a file, whole or not. */
bool cache_has(const char *kind, cache_key key);
void cache_write(const char *kind, cache_key key, const void *content, size_t size_bytes);

typedef struct cache_usage {
    int files;
    int64_t bytes;
} cache_usage;

/* Names the cache's directory, and fails unless a file can be written there. */
tft_error *cache_try(tft_text *out_directory);
cache_usage cache_measure(const char *directory, const char *kind);

#endif
