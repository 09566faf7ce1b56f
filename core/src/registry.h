#ifndef CORE_REGISTRY_H
#define CORE_REGISTRY_H

#include <tftrun/plugin.h>

typedef struct registry_role {
    tft_role role;
    const char *op;
} registry_role;

/* The lists of kernels and of backends hold these, so an item is also its first member. */
typedef struct registry_kernel {
    tft_kernel kernel;
    const tft_plugin *plugin;
} registry_kernel;

typedef struct registry_backend {
    tft_backend backend;
    const tft_plugin *plugin;
} registry_backend;

/* What plugins have registered. It is one struct, so that a plugin that fails can be taken back whole. */
typedef struct registry_entries {
    tft_list ops;
    tft_list rewrites;
    tft_list kernels;
    tft_list backends;
    tft_list options;
    tft_list roles;
    tft_list contracts;
} registry_entries;

struct tft_registry {
    tft_arena arena;
    registry_entries entries;
    const tft_plugin *loading;
    tft_list files;
    tft_list libraries;
    tft_list refusals;
    tft_list absences;
    const char *graph_directory;
};

/* The state of a file that has been found, and no more. */
#define PLUGIN_UNTRIED ((tft_plugin_state)0)

/* plugin_loader.c. Decides the state of an untried file. */
tft_error *registry_load_file(tft_registry *registry, tft_plugin_file *file);
/* plugin_rehearsal.c. Refuses the files whose loading would end the process. */
void registry_rehearse(tft_registry *registry);

/* packages.c. Reads what the installed plugins' `directory` could hold, and keeps what it lacks. */
tft_error *registry_find_absences(tft_registry *registry, const char *directory);

/* These also find internal operators, and give NULL when there is none. */
const tft_op *registry_op(const tft_registry *registry, const char *name);
const tft_op *registry_role_op(const tft_registry *registry, tft_role role);

/* Adds the first refused plugin to a message about something that is missing, as the likely cause. */
tft_error *registry_mention_refusal(const tft_registry *registry, tft_error *error);

/* Copies as many bytes of a struct that starts with its size as both sides know. */
static inline void copy_sized(void *target, size_t target_bytes, const void *source)
{
    uint32_t source_bytes = *(const uint32_t *)source;
    __builtin_memcpy(target, source, source_bytes < target_bytes ? source_bytes : target_bytes);
}

tft_error *runtime_register_options(tft_registry *registry);

#endif
