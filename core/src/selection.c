/* Chooses the backend: the one that is named, or else the one that scores highest. */
#include <tftrun/c_locale.h>
#include <tftrun/packages.h>

#include "runtime.h"

/* A refused file may not have told its name, but a backend's file is named after it. */
static const tft_plugin_file *refused_file(const tft_registry *registry, const char *name)
{
    size_t length = strlen(name);
    for (int i = 0; i < registry->files.count; i++) {
        const tft_plugin_file *file = registry->files.items[i];
        if (file->state != TFT_PLUGIN_REFUSED) continue;
        const char *base = strrchr(file->path, '/') + 1;
        if ((file->name && same(file->name, name)) || (strncmp(base, name, length) == 0 && same(base + length, ".so")))
            return file;
    }
    return NULL;
}

static tft_error *unknown_backend(const tft_registry *registry, const char *name)
{
    const tft_plugin_file *file = refused_file(registry, name);
    if (file) return tft_failure("backend %s: %s was refused: %s", name, file->path, file->reason);
    TFT_TRY(tft_registry_check_absence(registry, TFT_OFFER_BACKEND, name));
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
        if (!error) error = device_open(runtime, backend, device);
        return tft_error_context(error, "backend %s", name);
    }
    return unknown_backend(runtime->registry, name);
}

typedef struct candidate {
    const tft_backend *backend;
    int score;
    tft_error *error;
} candidate;

typedef struct contest {
    tft_runtime *runtime;
    candidate *candidates; /* the highest score first, and of equals the first to be loaded */
    int count;
} contest;

static bool failed_alike(const candidate *a, const candidate *b)
{
    return a->error && b->error && same(tft_error_message(a->error), tft_error_message(b->error));
}

/* Hardware that is there but cannot be used deserves a warning, once. Hardware that is not there does not. */
static void report_failure(const contest *c, int index)
{
    const candidate *failed = &c->candidates[index];
    tft_text names = {0};
    int count = 0;
    for (int i = 0; i < c->count; i++) {
        if (!failed_alike(failed, &c->candidates[i])) continue;
        if (i < index) break;
        tft_text_format(&names, "%s%s", count++ ? " and " : "", c->candidates[i].backend->name);
    }
    if (names.data) {
        bool absent = tft_error_get_kind(failed->error) == TFT_ERROR_UNSUPPORTED;
        tft_log(c->runtime, absent ? TFT_LOG_DEBUG : TFT_LOG_WARN, "%s %s not used: %s", names.data,
                count > 1 ? "are" : "is", tft_error_message(failed->error));
    }
    tft_text_clear(&names);
}

static tft_error *score_backends(contest *c, uint32_t required_flags)
{
    const tft_list *backends = &c->runtime->registry->entries.backends;
    c->candidates = tft_arena_array(&c->runtime->arena, backends->count, sizeof *c->candidates);
    if (!c->candidates) return tft_error_no_memory();
    for (int i = 0; i < backends->count; i++) {
        candidate next = {backends->items[i]};
        if ((next.backend->flags & required_flags) != required_flags) continue;
        next.error = next.backend->probe(c->runtime, &next.score);
        /* A wrong option is the user's to mend, and no reason to run somewhere else. */
        if (next.error && tft_error_get_kind(next.error) == TFT_ERROR_INPUT) return next.error;
        if (next.error) next.score = 0;
        int at = c->count++;
        for (; at > 0 && c->candidates[at - 1].score < next.score; at--) c->candidates[at] = c->candidates[at - 1];
        c->candidates[at] = next;
    }
    return NULL;
}

static void explain_win(const contest *c, int winner, tft_text *why)
{
    int rivals = 0;
    for (int i = winner + 1; i < c->count && c->candidates[i].score > 0; i++) {
        if (!rivals++) tft_text_format(why, "it scores %d against", c->candidates[winner].score);
        tft_text_format(why, "%s %d for %s", rivals > 1 ? " and" : "", c->candidates[i].score,
                        c->candidates[i].backend->name);
    }
    if (!rivals) tft_text_format(why, "no other backend is usable here");
}

/* Takes the error of a backend that wanted only for memory, which `tftrun doctor` would not find again. */
static tft_error *explain_loss(contest *c)
{
    for (int i = 0; i < c->count; i++) {
        tft_error *error = c->candidates[i].error;
        if (!error || tft_error_get_kind(error) != TFT_ERROR_NO_MEMORY) continue;
        c->candidates[i].error = NULL;
        return tft_error_context(error, "backend %s", c->candidates[i].backend->name);
    }
    return registry_mention_refusal(c->runtime->registry,
                                    tft_failure("no backend can run here; tftrun doctor tells why"));
}

static tft_error *open_best(tft_runtime *runtime, uint32_t required_flags, tft_device *device, tft_text *why)
{
    contest c = {runtime};
    tft_error *error = score_backends(&c, required_flags);
    for (int i = 0; !error && !device->backend && i < c.count && c.candidates[i].score > 0; i++) {
        c.candidates[i].error = device_open(runtime, c.candidates[i].backend, device);
        if (device->backend && why) explain_win(&c, i, why);
    }
    for (int i = 0; !error && i < c.count; i++) report_failure(&c, i);
    if (!error && !device->backend) error = explain_loss(&c);
    for (int i = 0; i < c.count; i++) tft_error_destroy(c.candidates[i].error);
    return error;
}

static tft_error *open_chosen(tft_runtime *runtime, tft_device *device)
{
    const char *name = tft_runtime_string(runtime, "backend");
    tft_text why = {0};
    tft_error *error = same(name, "auto") ? open_best(runtime, 0, device, &why) : open_named(runtime, name, device);
    if (!error) {
        tft_log(runtime, TFT_LOG_INFO, "backend %s: %s; %s", tft_device_backend_name(device), device->info.description,
                why.data ? why.data : "it was named");
    }
    tft_text_clear(&why);
    return error;
}

tft_error *tft_runtime_device(tft_runtime *runtime, tft_device **out_device)
{
    TFT_USE_C_LOCALE();
    *out_device = NULL;
    if (!runtime->device.backend) TFT_TRY(open_chosen(runtime, &runtime->device));
    *out_device = &runtime->device;
    return NULL;
}

tft_error *tft_runtime_host_device(tft_runtime *runtime, tft_device **out_device)
{
    TFT_USE_C_LOCALE();
    TFT_TRY(tft_runtime_device(runtime, out_device));
    if (runtime->device.backend->flags & TFT_BACKEND_HOST_MEMORY) return NULL;
    *out_device = &runtime->host;
    return runtime->host.backend ? NULL : open_best(runtime, TFT_BACKEND_HOST_MEMORY, &runtime->host, NULL);
}

tft_error *runtime_host_device(tft_runtime *runtime, tft_device **out_device)
{
    bool allowed = tft_runtime_number(runtime, "host-fallback", 1) != 0;
    return allowed ? tft_runtime_host_device(runtime, out_device) : tft_runtime_device(runtime, out_device);
}
