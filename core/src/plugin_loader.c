/* Finds plugins on disk and loads them into a registry. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <tftrun/c_locale.h>
#include <unistd.h>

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

static const tft_plugin_file *taken_file(const tft_registry *registry, const char *name)
{
    for (int i = 0; i < registry->files.count; i++) {
        const tft_plugin_file *file = registry->files.items[i];
        if (file->state == TFT_PLUGIN_TAKEN && same(file->name, name)) return file;
    }
    return NULL;
}

static tft_error *set_state(tft_registry *registry, tft_plugin_file *file, tft_plugin_state state, const char *reason)
{
    file->state = state;
    file->reason = tft_arena_format(&registry->arena, "%s", reason);
    return file->reason ? NULL : tft_error_no_memory();
}

static tft_error *open_library(tft_registry *registry, const char *path, void **out_library)
{
    TFT_TRY(tft_check_library_file(path));
    errno = 0;
    *out_library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!*out_library && errno == ENOMEM) return tft_error_context(tft_error_no_memory(), "%s", path);
    if (!*out_library) {
        const char *reason = dlerror();
        size_t length = strlen(path);
        return tft_failure("%s",
                           strncmp(reason, path, length) == 0 && reason[length] == ':' ? reason + length + 2 : reason);
    }
    if (tft_list_push(&registry->arena, &registry->libraries, *out_library)) return NULL;
    dlclose(*out_library);
    return tft_error_no_memory();
}

static tft_error *load_plugin(tft_registry *registry, tft_plugin_file *file)
{
    void *library = NULL;
    TFT_TRY(open_library(registry, file->path, &library));
    const tft_plugin *plugin = dlsym(library, "tft_plugin_entry");
    TFT_TRY(check_entry(plugin));
    file->name = plugin->name;
    const tft_plugin_file *earlier = taken_file(registry, plugin->name);
    if (earlier) {
        file->state = TFT_PLUGIN_SKIPPED;
        file->reason = tft_arena_format(&registry->arena, "%s came first", earlier->path);
        return file->reason ? NULL : tft_error_no_memory();
    }
    registry_entries before = registry->entries;
    registry->loading = plugin;
    tft_error *error = plugin->load(registry);
    if (error) registry->entries = before;
    if (!error) file->state = TFT_PLUGIN_TAKEN;
    return error;
}

tft_error *registry_load_file(tft_registry *registry, tft_plugin_file *file)
{
    tft_error *error = file->state == PLUGIN_UNTRIED ? load_plugin(registry, file) : NULL;
    if (!error || tft_error_get_kind(error) == TFT_ERROR_NO_MEMORY) return error;
    tft_error *unrecorded = set_state(registry, file, TFT_PLUGIN_REFUSED, tft_error_message(error));
    tft_error_destroy(error);
    return unrecorded;
}

/* NULL when out of memory. */
static tft_plugin_file *add_file(tft_registry *registry, const char *path)
{
    tft_plugin_file found = {sizeof found, PLUGIN_UNTRIED, path};
    tft_plugin_file *file = path ? tft_arena_copy(&registry->arena, &found, 1, sizeof found) : NULL;
    return tft_list_push(&registry->arena, &registry->files, file) ? file : NULL;
}

/* Archives made on a Mac bring a hidden twin of each file. */
static int is_library(const struct dirent *entry)
{
    size_t length = strlen(entry->d_name);
    return length > 3 && entry->d_name[0] != '.' && same(entry->d_name + length - 3, ".so");
}

static tft_error *list_directory(tft_registry *registry, const char *directory)
{
    struct dirent **entries = NULL;
    int count = scandir(directory, &entries, is_library, alphasort);
    if (count < 0 && errno == ENOMEM) return tft_error_no_memory();
    if (count < 0) {
        const char *reason = strerror(errno);
        tft_plugin_file *file = add_file(registry, directory);
        return file ? set_state(registry, file, TFT_PLUGIN_SKIPPED, reason) : tft_error_no_memory();
    }
    bool listed = true;
    for (int i = 0; i < count; i++) {
        listed =
            listed && add_file(registry, tft_arena_format(&registry->arena, "%s/%s", directory, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return listed ? NULL : tft_error_no_memory();
}

/* `group` may be NULL, and a directory need not have it. */
static tft_error *list_with_group(tft_registry *registry, const char *directory, const char *group)
{
    TFT_TRY(list_directory(registry, directory));
    if (!group) return NULL;
    const char *inner = tft_arena_format(&registry->arena, "%s/%s", directory, group);
    if (!inner) return tft_error_no_memory();
    return access(inner, F_OK) == 0 ? list_directory(registry, inner) : NULL;
}

static tft_error *list_search_path(tft_registry *registry, const char *group)
{
    const char *variable = getenv("TFTRUN_PLUGIN_PATH");
    char *path = tft_arena_format(&registry->arena, "%s", variable ? variable : "");
    if (!path) return tft_error_no_memory();
    /* strtok_r skips empty entries, which must not stand for the working directory. */
    char *rest = NULL;
    for (char *entry = strtok_r(path, ":", &rest); entry; entry = strtok_r(NULL, ":", &rest)) {
        TFT_TRY(list_with_group(registry, entry, group));
    }
    return NULL;
}

/* Everything is found from where this library is, so that an installed tree can be moved. */
static tft_error *list_installed(tft_registry *registry, const char *group)
{
    static const char anchor = 0;
    Dl_info info;
    char *library = dladdr(&anchor, &info) ? realpath(info.dli_fname, NULL) : NULL;
    if (!library) return tft_failure("cannot find where libtftrun is installed: %s", strerror(errno));
    *strrchr(library, '/') = 0;
    const char *plugins = tft_arena_format(&registry->arena, "%s/tftrun-%d", library, TFT_ABI_MAJOR);
    const char *graphs = tft_arena_format(&registry->arena, "%s/%s", library, TFT_GRAPHS_FROM_LIBRARY);
    free(library);
    if (!plugins || !graphs) return tft_error_no_memory();
    registry->graph_directory = graphs;
    TFT_TRY(registry_find_absences(registry, plugins));
    return list_with_group(registry, plugins, group);
}

static tft_error *load_all(tft_registry *registry, const char *group)
{
    TFT_TRY(runtime_register_options(registry));
    TFT_TRY(list_search_path(registry, group));
    TFT_TRY(list_installed(registry, group));
    registry_rehearse(registry);
    for (int i = 0; i < registry->files.count; i++) {
        tft_plugin_file *file = registry->files.items[i];
        TFT_TRY(registry_load_file(registry, file));
        if (file->state != TFT_PLUGIN_REFUSED) continue;
        const char *refusal = tft_arena_format(&registry->arena, "%s: %s", file->path, file->reason);
        if (!tft_list_push(&registry->arena, &registry->refusals, refusal)) return tft_error_no_memory();
    }
    return NULL;
}

tft_error *tft_registry_create_with(const char *group, tft_registry **out_registry)
{
    TFT_USE_C_LOCALE();
    *out_registry = NULL;
    tft_registry *registry = calloc(1, sizeof *registry);
    if (!registry) return tft_error_no_memory();
    tft_error *error = load_all(registry, group);
    if (error) {
        tft_registry_destroy(registry);
        return error;
    }
    *out_registry = registry;
    return NULL;
}

tft_error *tft_registry_create(tft_registry **out_registry)
{
    return tft_registry_create_with(NULL, out_registry);
}

void tft_registry_destroy(tft_registry *registry)
{
    if (!registry) return;
    for (int i = registry->libraries.count - 1; i >= 0; i--) dlclose(registry->libraries.items[i]);
    tft_arena_clear(&registry->arena);
    free(registry);
}
