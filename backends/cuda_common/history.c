/* The throughput of each tiling that jobs of one kind have run with on this kind of card: one file of the cache. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "device.h"

enum { MOST_RECORDS = 64 };
/* Good tilings lie within the noise of each other, and a near tie should not move a run. */
#define LEAST_GAIN 1.03

typedef struct record {
    tft_tiling tiling;
    double work_per_second;
} record;

typedef struct history {
    record records[MOST_RECORDS];
    int count;
} history;

static bool learns(const cuda_device *device)
{
    return tft_runtime_number(device->runtime, "learn-tiles", 1) != 0;
}

/* Times are compared only where the other switches were the same. */
static cache_key key_of(const cuda_device *device, const char *kind)
{
    static const char *const switches[] = {"vram-fraction", "precompute", "cuda-graphs", "profile-memory"};
    cache_key key = cache_key_add(cache_key_add((cache_key){0}, tft_version()), device->description);
    for (int i = 0; i < TFT_COUNT(switches); i++) {
        char value[32];
        snprintf(value, sizeof value, "%g", tft_runtime_number(device->runtime, switches[i], 0));
        key = cache_key_add(key, value);
    }
    return cache_key_add(cache_key_add(key, tft_runtime_string(device->runtime, "kernel")), kind);
}

static bool is_sound(const record *r)
{
    return r->tiling.tile > 0 && r->tiling.width > 0 && r->work_per_second > 0 && isfinite(r->work_per_second);
}

static void read_history(cuda_device *device, const char *kind, history *out_history)
{
    tft_text content = {0};
    bool is_whole = cache_read("history", key_of(device, kind), &content) && content.size % sizeof(record) == 0 &&
                    content.size <= sizeof out_history->records;
    out_history->count = is_whole ? (int)(content.size / sizeof(record)) : 0;
    if (is_whole) memcpy(out_history->records, content.data, content.size);
    tft_text_clear(&content);
    for (int i = 0; i < out_history->count; i++) is_whole &= is_sound(&out_history->records[i]);
    if (is_whole) return;
    out_history->count = 0;
    if (device->has_warned_of_history || !cache_has("history", key_of(device, kind))) return;
    device->has_warned_of_history = true;
    tft_log(device->runtime, TFT_LOG_WARN, "the tile history of \"%s\" is damaged, and is ignored", kind);
}

/* The fastest with a sign of 1, and the slowest with -1. */
static record *extreme(history *known, double sign)
{
    record *found = known->records;
    for (record *r = known->records; r < known->records + known->count; r++) {
        if (sign * r->work_per_second > sign * found->work_per_second) found = r;
    }
    return found;
}

/* NULL for a tiling that has not been measured. */
static record *record_of(history *known, tft_tiling tiling)
{
    for (record *r = known->records; r < known->records + known->count; r++) {
        if (r->tiling.tile == tiling.tile && r->tiling.width == tiling.width) return r;
    }
    return NULL;
}

/* The only tiling on record may be a slow one that somebody tried once, so the best must have beaten the usual. */
bool history_best(void *handle, const char *kind, tft_tiling *tiling)
{
    history known;
    if (!learns(handle)) return false;
    read_history(handle, kind, &known);
    const record *usual = record_of(&known, *tiling);
    if (!usual) return false;
    const record *best = extreme(&known, 1);
    if (best->work_per_second > LEAST_GAIN * usual->work_per_second) *tiling = best->tiling;
    return true;
}

/* A tiling keeps its best measure, since a cold start or another program only ever slows a run. */
void history_learn(void *handle, const char *kind, tft_tiling tiling, double work_per_second)
{
    record fresh = {tiling, work_per_second};
    history known;
    if (!learns(handle) || !is_sound(&fresh)) return;
    read_history(handle, kind, &known);
    record *place = record_of(&known, tiling);
    if (place) {
        fresh.work_per_second = fmax(fresh.work_per_second, place->work_per_second);
    } else if (known.count < MOST_RECORDS) {
        place = &known.records[known.count++];
    } else {
        place = extreme(&known, -1);
    }
    *place = fresh;
    cache_write("history", key_of(handle, kind), known.records, (size_t)known.count * sizeof(record));
    cuda_count(handle, "tilings_recorded", 1);
}
