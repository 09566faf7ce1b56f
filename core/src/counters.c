/* A runtime's counters, and the memory profile that is kept in them. */
#include <stdio.h>
#include <stdlib.h>

#include "runtime.h"
#include "shortage.h"

typedef struct counter {
    const char *name;
    double value;
} counter;

typedef struct named_buffer {
    struct named_buffer *next;
    const void *buffer;
    const double *peak; /* the counter of its name */
    int64_t size_bytes;
} named_buffer;

double *tft_runtime_counter(tft_runtime *runtime, const char *name)
{
    for (int i = 0; i < runtime->counters.count; i++) {
        counter *known = runtime->counters.items[i];
        if (same(known->name, name)) return &known->value;
    }
    counter fresh = {tft_arena_format(&runtime->arena, "%s", name)};
    counter *added = fresh.name ? tft_arena_copy(&runtime->arena, &fresh, 1, sizeof fresh) : NULL;
    if (tft_list_push(&runtime->arena, &runtime->counters, added)) return &added->value;
    shortage_note();
    return &runtime->lost_counter;
}

const char *tft_runtime_counter_name(const tft_runtime *runtime, int index)
{
    bool exists = index >= 0 && index < runtime->counters.count;
    return exists ? ((const counter *)runtime->counters.items[index])->name : NULL;
}

void counter_raise(tft_runtime *runtime, const char *name, double least)
{
    double *value = tft_runtime_counter(runtime, name);
    if (*value < least) *value = least;
}

static void describe_counter(const counter *shown, const char *label, tft_text *text)
{
    tft_text_format(text, "  %-32s ", label);
    if (strstr(shown->name, "bytes_per_second")) {
        tft_text_format(text, "%12.2f GB/s\n", 1e-9 * shown->value);
    } else if (strstr(shown->name, "bytes")) {
        tft_text_format(text, "%12.3f MB\n", 1e-6 * shown->value);
    } else if (strstr(shown->name, "seconds")) {
        tft_text_format(text, "%12.3f ms\n", 1e3 * shown->value);
    } else {
        tft_text_format(text, "%12.0f\n", shown->value);
    }
}

/* The group "" has the counters that belong to no other. */
static void describe_group(const tft_list *counters, const char *group, const char *title, tft_text *text)
{
    for (int i = 0; i < counters->count; i++) {
        const counter *shown = counters->items[i];
        const char *dot = strchr(shown->name, '.');
        size_t length = dot ? (size_t)(dot - shown->name) : 0;
        if (length != strlen(group) || strncmp(shown->name, group, length) != 0) continue;
        if (title) tft_text_format(text, "\n%s\n", title);
        title = NULL;
        describe_counter(shown, dot ? dot + 1 : shown->name, text);
    }
}

static int by_name(const void *first, const void *second)
{
    return strcmp((*(const counter *const *)first)->name, (*(const counter *const *)second)->name);
}

void counters_describe(tft_runtime *runtime, tft_text *text)
{
    tft_list sorted = runtime->counters;
    if (tft_runtime_number(runtime, "profile-memory", 0) == 0 || !sorted.count) return;
    sorted.items = tft_arena_copy(&runtime->arena, sorted.items, sorted.count, sizeof *sorted.items);
    text->failed |= !sorted.items;
    if (!sorted.items) return;
    qsort(sorted.items, (size_t)sorted.count, sizeof *sorted.items, by_name);
    describe_group(&sorted, "peak_bytes", "Peak memory by buffer", text);
    describe_group(&sorted, "kernel_seconds", "Kernels, timed on the device", text);
    describe_group(&sorted, "", "Counters", text);
}

/* Nodes that fall back to the host are no part of the chosen device's profile. */
void profile_allocation(tft_device *device, const char *name, void *buffer, int64_t size_bytes)
{
    tft_runtime *runtime = device->runtime;
    if (device != &runtime->device || tft_runtime_number(runtime, "profile-memory", 0) == 0) return;
    named_buffer *added = malloc(sizeof *added);
    if (!added) return;
    char peak_name[96];
    snprintf(peak_name, sizeof peak_name, "peak_bytes.%s", name);
    *added = (named_buffer){device->buffers, buffer, tft_runtime_counter(runtime, peak_name), size_bytes};
    device->buffers = added;
    int64_t held_bytes = 0;
    for (const named_buffer *held = added; held; held = held->next) {
        if (held->peak == added->peak) held_bytes += held->size_bytes;
    }
    counter_raise(runtime, peak_name, (double)held_bytes);
}

void profile_release(tft_device *device, const void *buffer)
{
    named_buffer **link = &device->buffers;
    while (*link && (*link)->buffer != buffer) link = &(*link)->next;
    named_buffer *found = *link;
    if (found) *link = found->next;
    free(found);
}
