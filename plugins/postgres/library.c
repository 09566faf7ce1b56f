/* Opens libpq on first use. Linked, it would bring some twenty libraries into every run. */
#include <dlfcn.h>
#include <string.h>

#include "database.h"

#define LIBRARY "libpq.so.5"
#define INSTALL_COMMAND "sudo apt-get install libpq5"

tft_error *libpq_load(libpq *out)
{
#define LIBPQ_ENTRY(name) {"PQ" #name, offsetof(libpq, name)},
    static const struct {
        const char *name;
        size_t offset;
    } functions[] = {LIBPQ_FUNCTIONS(LIBPQ_ENTRY)};
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    for (int i = 0; i < TFT_COUNT(functions); i++) {
        void *address = library ? dlsym(library, functions[i].name) : NULL;
        if (!address)
            return tft_bad_input("PostgreSQL needs libpq (%s); get it with \"" INSTALL_COMMAND "\"", dlerror());
        memcpy((char *)out + functions[i].offset, (const void *)&address, sizeof address);
    }
    return NULL;
}

static void examine(tft_examination *examination)
{
    libpq pq;
    tft_error *error = libpq_load(&pq);
    if (error) {
        TFT_FIND(examination, TFT_HEALTH_NOTE, "libpq", "no " LIBRARY " was found; only PostgreSQL needs it",
                 INSTALL_COMMAND);
    } else {
        const char *text = tft_arena_format(examination->arena, "version %d, for PostgreSQL", pq.libVersion() / 10000);
        TFT_FIND(examination, TFT_HEALTH_OK, "libpq", text);
    }
    tft_error_destroy(error);
}

const tft_examiner libpq_examiner = {sizeof libpq_examiner, examine};
