/* Finds plugins on disk and loads them into a registry. */
#include <dirent.h>
#include <dlfcn.h>
#include <stdlib.h>

#include "registry.h"
#include "setting.h"

static tft_error *check_entry(const tft_plugin *plugin)
{
    if (!plugin) return tft_failure("it has no symbol tft_plugin_entry");
    if (plugin->abi_major != TFT_ABI_MAJOR || plugin->abi_minor > TFT_ABI_MINOR) {
        return tft_failure("it was built for ABI %u.%u, and this tftrun has ABI %d.%d", plugin->abi_major,
                           plugin->abi_minor, TFT_ABI_MAJOR, TFT_ABI_MINOR);
    }
    return plugin->name && plugin->load ? NULL : tft_failure("its entry has no name or no `load`");
}

static bool is_loaded(const tft_registry *registry, const char *name)
{
    for (int i = 0; i < registry->plugins.count; i++) {
        if (same(((const tft_plugin *)registry->plugins.items[i])->name, name)) return true;
    }
    return false;
}

static tft_error *load_plugin(tft_registry *registry, const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) return tft_failure("%s", dlerror());
    if (!tft_list_push(&registry->arena, &registry->libraries, library)) {
        dlclose(library);
        return tft_error_no_memory();
    }
    const tft_plugin *plugin = dlsym(library, "tft_plugin_entry");
    TFT_TRY(check_entry(plugin));
    if (is_loaded(registry, plugin->name)) return NULL;

    registry_entries before = registry->entries;
    registry->loading = plugin;
    tft_error *error = plugin->load(registry);
    if (!error && !tft_list_push(&registry->arena, &registry->plugins, plugin)) error = tft_error_no_memory();
    if (error) registry->entries = before;
    return error;
}

static tft_error *load_or_refuse(tft_registry *registry, const char *directory, const char *file)
{
    const char *path = tft_arena_format(&registry->arena, "%s/%s", directory, file);
    if (!path) return tft_error_no_memory();
    tft_error *error = load_plugin(registry, path);
    if (!error || tft_error_get_kind(error) == TFT_ERROR_NO_MEMORY) return error;
    const char *refusal = tft_arena_format(&registry->arena, "%s: %s", path, tft_error_message(error));
    tft_error_destroy(error);
    return tft_list_push(&registry->arena, &registry->refusals, refusal) ? NULL : tft_error_no_memory();
}

static int is_library(const struct dirent *entry)
{
    size_t length = strlen(entry->d_name);
    return length > 3 && same(entry->d_name + length - 3, ".so");
}

static tft_error *load_directory(tft_registry *registry, const char *directory)
{
    struct dirent **files = NULL;
    int count = scandir(directory, &files, is_library, alphasort);
    tft_error *error = NULL;
    for (int i = 0; i < count; i++) {
        if (!error) error = load_or_refuse(registry, directory, files[i]->d_name);
        free(files[i]);
    }
    free(files);
    return error;
}

static tft_error *load_search_path(tft_registry *registry)
{
    const char *variable = getenv("TFTRUN_PLUGIN_PATH");
    char *path = tft_arena_format(&registry->arena, "%s", variable ? variable : "");
    if (!path) return tft_error_no_memory();
    /* strtok_r skips empty entries, which must not stand for the working directory. */
    char *rest = NULL;
    for (char *entry = strtok_r(path, ":", &rest); entry; entry = strtok_r(NULL, ":", &rest)) {
        TFT_TRY(load_directory(registry, entry));
    }
    return NULL;
}

/* Everything is found from where this library is, so that an installed tree can be moved. */
static tft_error *load_installed(tft_registry *registry)
{
    static const char anchor = 0;
    Dl_info info;
    char *library = dladdr(&anchor, &info) ? realpath(info.dli_fname, NULL) : NULL;
    if (!library) return tft_failure("cannot find where libtftrun is installed");
    *strrchr(library, '/') = 0;
    const char *plugins = tft_arena_format(&registry->arena, "%s/tftrun-%d", library, TFT_ABI_MAJOR);
    const char *graphs = tft_arena_format(&registry->arena, "%s/%s", library, TFT_GRAPHS_FROM_LIBRARY);
    free(library);
    if (!plugins || !graphs) return tft_error_no_memory();
    registry->graph_directory = graphs;
    return load_directory(registry, plugins);
}

tft_error *tft_registry_create(tft_registry **out_registry)
{
    *out_registry = NULL;
    tft_registry *registry = calloc(1, sizeof *registry);
    if (!registry) return tft_error_no_memory();
    tft_error *error = runtime_register_options(registry);
    if (!error) error = load_search_path(registry);
    if (!error) error = load_installed(registry);
    if (error) {
        tft_registry_destroy(registry);
        return error;
    }
    *out_registry = registry;
    return NULL;
}

void tft_registry_destroy(tft_registry *registry)
{
    if (!registry) return;
    for (int i = registry->libraries.count - 1; i >= 0; i--) dlclose(registry->libraries.items[i]);
    tft_arena_clear(&registry->arena);
    free(registry);
}
