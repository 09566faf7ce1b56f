/* Options and the log. */
#include "runtime.h"

#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "c_locale.h"

tft_error *runtime_register_options(tft_registry *registry)
{
    static const tft_option options[] = {
        {sizeof(tft_option),
         {"backend", TFT_ATTR_STRING, .fallback = "auto", .doc = "The backend to run on"},
         "TFTRUN_BACKEND"},
        {sizeof(tft_option),
         {"device", TFT_ATTR_INT, .limits = "0..1023",
          .doc = "The card to use; by default the one that scores highest"}},
        {sizeof(tft_option),
         {"kernel", TFT_ATTR_STRING, .fallback = "tiled", .limits = "tiled|baseline",
          .doc = "Tuned and fused kernels, or the plain ones"},
         "TFTRUN_KERNEL"},
        {sizeof(tft_option),
         {"host-fallback", TFT_ATTR_BOOL, .fallback = "true", .doc = "Run on the CPU a node that the backend lacks"}},
        {sizeof(tft_option),
         {"threads", TFT_ATTR_INT, .limits = "1..1024", .doc = "CPU threads; by default, all that the process may use"},
         "TFTRUN_THREADS"},
        {sizeof(tft_option),
         {"ranks", TFT_ATTR_BOOL, .fallback = "true",
          .doc = "Under mpirun or srun, work together with the other processes; without it, each runs alone"},
         "TFTRUN_RANKS"},
        {sizeof(tft_option),
         {"log", TFT_ATTR_STRING, .fallback = "info", .limits = "error|warn|info|debug|trace",
          .doc = "How much to say on standard error"},
         "TFTRUN_LOG"},
        {sizeof(tft_option),
         {"verbose-profile", TFT_ATTR_BOOL, .fallback = "false", .doc = "Print the time of each kernel of a step"}},
        {sizeof(tft_option),
         {"profile-memory", TFT_ATTR_BOOL, .fallback = "false",
          .doc = "Report peak bytes by buffer and, on a GPU, the copies and the time of each kernel"}},
        {sizeof(tft_option),
         {"separate-buffers", TFT_ATTR_BOOL, .fallback = "false",
          .doc = "Give each value a buffer of its own, so that a memory checker sees a kernel leave its tensors"},
         "TFTRUN_SEPARATE_BUFFERS"},
        {sizeof(tft_option),
         {"state-tile", TFT_ATTR_INT, .fallback = "-1", .limits = "-1..",
          .doc = "States, series or windows in a block; -1 derives it from the memory"}},
        {sizeof(tft_option),
         {"num-streams", TFT_ATTR_INT, .limits = "1..32",
          .doc = "Blocks, or branches of a step, that a GPU runs at once; by default 4, or what was measured best"}},
        {sizeof(tft_option),
         {"dynamic-batch", TFT_ATTR_BOOL, .fallback = "true",
          .doc = "Shrink blocks when memory runs short, and let them grow back"}},
        {sizeof(tft_option),
         {"precompute", TFT_ATTR_BOOL, .fallback = "true", .doc = "Keep all states on the device when they fit"},
         .alias = "precompute-all-states"},
    };
    for (int i = 0; i < TFT_COUNT(options); i++) TFT_TRY(tft_registry_add_option(registry, &options[i]));
    return NULL;
}

static int option_index(const tft_runtime *runtime, const char *name)
{
    for (int i = 0; tft_registry_option(runtime->registry, i); i++) {
        if (same(tft_registry_option(runtime->registry, i)->attr.name, name)) return i;
    }
    return -1;
}

static tft_log_level log_level_named(const char *name)
{
    static const char *const names[] = {"error", "warn", "info", "debug", "trace"};
    int level = TFT_LOG_TRACE;
    while (level > 0 && !same(names[level], name)) level--;
    return (tft_log_level)level;
}

tft_error *tft_runtime_set_option(tft_runtime *runtime, const char *name, const char *value)
{
    TFT_USE_C_LOCALE();
    int index = option_index(runtime, name);
    if (index < 0) return tft_bad_input("unknown option \"%s\"", name);
    setting parsed;
    TFT_TRY(setting_parse_typed(&runtime->arena, &tft_registry_option(runtime->registry, index)->attr, value, &parsed));
    runtime->options[index] = parsed;
    if (same(name, "log")) runtime->log_level = log_level_named(value);
    return NULL;
}

static tft_error *read_environment(tft_runtime *runtime)
{
    for (int i = 0; tft_registry_option(runtime->registry, i); i++) {
        const tft_option *option = tft_registry_option(runtime->registry, i);
        if (option->attr.fallback) TFT_TRY(tft_runtime_set_option(runtime, option->attr.name, option->attr.fallback));
        const char *value = option->variable ? getenv(option->variable) : NULL;
        if (!value || !*value) continue;
        TFT_TRY(tft_error_context(tft_runtime_set_option(runtime, option->attr.name, value), "%s", option->variable));
    }
    return NULL;
}

tft_error *tft_runtime_create(const tft_registry *registry, const tft_listener *listener, tft_runtime **out_runtime)
{
    *out_runtime = NULL;
    tft_runtime *runtime = calloc(1, sizeof *runtime);
    if (!runtime) return tft_error_no_memory();
    runtime->registry = registry;
    if (listener) copy_sized(&runtime->listener, sizeof runtime->listener, listener);
    runtime->options = tft_arena_array(&runtime->arena, registry->entries.options.count, sizeof(setting));
    tft_error *error = runtime->options ? read_environment(runtime) : tft_error_no_memory();
    if (error) {
        tft_runtime_destroy(runtime);
        return error;
    }
    *out_runtime = runtime;
    return NULL;
}

tft_error *tft_runtime_derive(const tft_runtime *parent, const tft_listener *listener, tft_runtime **out_runtime)
{
    TFT_TRY(tft_runtime_create(parent->registry, listener, out_runtime));
    memcpy((*out_runtime)->options, parent->options, (size_t)parent->registry->entries.options.count * sizeof(setting));
    (*out_runtime)->log_level = parent->log_level;
    return NULL;
}

void tft_runtime_destroy(tft_runtime *runtime)
{
    if (!runtime) return;
    device_close(&runtime->device);
    device_close(&runtime->host);
    tft_text_clear(&runtime->block_profiles);
    tft_arena_clear(&runtime->arena);
    free(runtime);
}

const tft_registry *tft_runtime_registry(const tft_runtime *runtime)
{
    return runtime->registry;
}

const char *tft_runtime_string(const tft_runtime *runtime, const char *name)
{
    int index = option_index(runtime, name);
    return index >= 0 && runtime->options[index].strings ? runtime->options[index].strings[0] : NULL;
}

double tft_runtime_number(const tft_runtime *runtime, const char *name, double fallback)
{
    int index = option_index(runtime, name);
    if (index < 0) return fallback;
    const setting *value = &runtime->options[index];
    if (value->ints) return (double)value->ints[0];
    return value->floats ? value->floats[0] : fallback;
}

int tft_runtime_threads(const tft_runtime *runtime)
{
    cpu_set_t allowed;
    int processors = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return (int)tft_runtime_number(runtime, "threads", processors);
}

void tft_log(const tft_runtime *runtime, tft_log_level level, const char *format, ...)
{
    if (level > runtime->log_level || !runtime->listener.log || tft_runtime_rank(runtime)) return;
    char *message = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&message, format, args);
    va_end(args);
    if (length < 0) return;
    USE_HOST_LOCALE();
    runtime->listener.log(runtime->listener.self, level, message);
    free(message);
}

void tft_progress(const tft_runtime *runtime, const char *task, int64_t done, int64_t total, const char *detail)
{
    if (runtime->log_level < TFT_LOG_INFO || !runtime->listener.progress || tft_runtime_rank(runtime)) return;
    USE_HOST_LOCALE();
    runtime->listener.progress(runtime->listener.self, task, done, total, detail);
}

static bool host_wants_to_stop(const tft_listener *listener)
{
    USE_HOST_LOCALE();
    return listener->should_stop(listener->self);
}

tft_error *tft_runtime_poll(const tft_runtime *runtime)
{
    bool stop = runtime->listener.should_stop && host_wants_to_stop(&runtime->listener);
    if (runtime->ranks) return runtime->ranks->poll(runtime->ranks, stop);
    return stop ? tft_error_new(TFT_ERROR_INTERRUPTED, "interrupted") : NULL;
}
