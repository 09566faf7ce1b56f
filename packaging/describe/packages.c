/* Lists what each plugin offers, for core/src/packages.c. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <tftrun/contracts/table_format.h>
#include <tftrun/packages.h>

#include "describe.h"

/* A name is a literal in the plugin that registered it, so its address tells which that is. */
static const char *path_of(const char *name)
{
    Dl_info place;
    return name && dladdr(name, &place) ? place.dli_fname : "";
}

static void print_offer(const char *path, const char *kind, const char *name)
{
    if (strcmp(path_of(name), path) == 0) printf("%s %s\n", kind, name);
}

/* NULL for a plugin that has no backend. */
static const char *dialect_of(const tft_registry *registry, const char *path)
{
    const tft_backend *backend = NULL;
    for (int i = 0; (backend = tft_registry_backend(registry, i)); i++) {
        if (strcmp(path_of(backend->name), path) == 0) return backend->dialect;
    }
    return NULL;
}

/* Backends of one dialect register the same options, of which the registry keeps only the first's. */
static void print_option(const tft_registry *registry, const char *path, const char *name)
{
    const char *own = dialect_of(registry, path);
    const char *other = dialect_of(registry, path_of(name));
    print_offer(own && other && strcmp(own, other) == 0 ? path_of(name) : path, TFT_OFFER_OPTION, name);
}

static void print_offers(const tft_registry *registry, const char *path)
{
    const tft_op *op = NULL;
    for (int i = 0; (op = tft_registry_op(registry, i)); i++) {
        if (!(op->flags & TFT_OP_INTERNAL)) print_offer(path, TFT_OFFER_OPERATOR, op->name);
    }
    for (int i = 0; tft_registry_backend(registry, i); i++)
        print_offer(path, TFT_OFFER_BACKEND, tft_registry_backend(registry, i)->name);
    for (int i = 0; tft_registry_option(registry, i); i++)
        print_option(registry, path, tft_registry_option(registry, i)->attr.name);
    const tft_table_format *format = NULL;
    for (int i = 0; (format = tft_registry_contract(registry, TFT_CONTRACT_TABLE_FORMAT, i)); i++)
        print_offer(path, TFT_OFFER_PREFIX, format->prefix);
}

static tft_error *print_plugin(const tft_registry *registry, const char *name, const char *package)
{
    char directory[32];
    int length = snprintf(directory, sizeof directory, "/tftrun-%d/", TFT_ABI_MAJOR);
    const tft_plugin_file *file = NULL;
    for (int i = 0; (file = tft_registry_file(registry, i)); i++) {
        if (file->state != TFT_PLUGIN_TAKEN || strcmp(file->name, name) != 0) continue;
        const char *below = file->path;
        while (strstr(below, directory)) below = strstr(below, directory) + length;
        printf("%s %s %s %s\n", TFT_OFFER_PLUGIN, name, below, package);
        print_offers(registry, file->path);
        return NULL;
    }
    const char *refusal = tft_registry_refusal(registry, 0);
    return tft_failure("the plugin %s was not loaded: %s", name, refusal ? refusal : "no file has that name");
}

tft_error *print_packages(const tft_registry *registry, char **assignments, int count)
{
    for (int i = 0; i < count; i++) {
        char *package = assignments[i];
        const char *name = strsep(&package, "=");
        if (!package) return tft_bad_input("\"%s\" is not of the form PLUGIN=PACKAGE", name);
        TFT_TRY(print_plugin(registry, name, package));
    }
    return NULL;
}
