/* Reads packages.txt. A line of it is "KIND NAME", and belongs to the latest line "plugin NAME FILE PACKAGE". */
#include <tftrun/packages.h>
#include <unistd.h>

#include "registry.h"
#include "setting.h"

enum { MAX_FILE_BYTES = 1 << 20 };

static tft_error *add_absence(tft_registry *registry, const char *kind, const char *name, const char *package)
{
    tft_absence absent = {sizeof absent, kind, name, package};
    tft_absence *kept = tft_arena_copy(&registry->arena, &absent, 1, sizeof absent);
    return tft_list_push(&registry->arena, &registry->absences, kept) ? NULL : tft_error_no_memory();
}

/* `text` is cut into its words, which stay in use. */
static tft_error *read_lines(tft_registry *registry, const char *directory, char *text)
{
    const char *missing_package = NULL;
    while (text) {
        char *line = strsep(&text, "\n");
        const char *kind = strsep(&line, " ");
        const char *name = strsep(&line, " ");
        const char *file = strsep(&line, " ");
        if (file && same(kind, TFT_OFFER_PLUGIN)) {
            const char *path = tft_arena_format(&registry->arena, "%s/%s", directory, file);
            if (!path) return tft_error_no_memory();
            missing_package = access(path, F_OK) == 0 ? NULL : strsep(&line, " ");
        }
        if (name && missing_package) TFT_TRY(add_absence(registry, kind, name, missing_package));
    }
    return NULL;
}

/* The file only improves messages, so a run goes on without it. */
tft_error *registry_find_absences(tft_registry *registry, const char *directory)
{
    const char *path = tft_arena_format(&registry->arena, "%s/packages.txt", directory);
    if (!path) return tft_error_no_memory();
    tft_text text = {0};
    tft_error *unread = tft_text_read_file(&text, path, MAX_FILE_BYTES);
    char *kept = tft_arena_format(&registry->arena, "%s", unread || !text.data ? "" : text.data);
    tft_error_destroy(unread);
    tft_text_clear(&text);
    return kept ? read_lines(registry, directory, kept) : tft_error_no_memory();
}

const tft_absence *tft_registry_absence(const tft_registry *registry, int index)
{
    return index >= 0 && index < registry->absences.count ? registry->absences.items[index] : NULL;
}

tft_error *tft_registry_check_absence(const tft_registry *registry, const char *kind, const char *name)
{
    tft_text packages = {0};
    const tft_absence *absent = NULL;
    for (int i = 0; (absent = tft_registry_absence(registry, i)); i++) {
        if (same(absent->kind, kind) && same(absent->name, name))
            tft_text_format(&packages, "%s%s", packages.size ? " or " : "", absent->package);
    }
    tft_error *error = packages.failed ? tft_error_no_memory() : NULL;
    if (!error && packages.size) {
        error = tft_bad_input("the %s \"%s\" needs a plugin that is not installed; install the package %s", kind, name,
                              packages.data);
    }
    tft_text_clear(&packages);
    return error;
}
