#include "owners.h"

#include <dlfcn.h>
#include <string.h>
#include <tftrun/support.h>

/* libsvm checks none of its allocations, and the others end the process in ways of their own. */
static const char *const foreign_libraries[] = {"/libsvm.so",    "/libduckdb.so", "/libicu",    "/libgfortran.so",
                                                "/libstdc++.so", "/emulator/",    "/libmpi.so", "/libopen-",
                                                "/libmca_",      "/openmpi/",     "pmix",       "/libhwloc",
                                                "/libevent"};

static owner find_owner(const void *code)
{
    Dl_info place;
    if (!dladdr(code, &place)) return OURS;
    for (int i = 0; i < TFT_COUNT(foreign_libraries); i++) {
        if (strstr(place.dli_fname, foreign_libraries[i])) return FOREIGN;
    }
    if (strstr(place.dli_fname, "/ld-linux")) return LOADER;
    if (strstr(place.dli_fname, "/libc.so")) return C_LIBRARY;
    return strstr(place.dli_fname, "/libtftrun.so") ? CORE : OURS;
}

owner owner_of(const void *code)
{
    /* With any other model, reaching this could allocate. */
    static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
        const void *code;
        owner owner;
    } known[4093];
    size_t slot = (uintptr_t)code % TFT_COUNT(known);
    if (known[slot].code != code) {
        known[slot].code = code;
        known[slot].owner = find_owner(code);
    }
    return known[slot].owner;
}

bool is_for_foreign_code(void *const *callers, int depth)
{
    for (int i = 0; i < depth && owner_of(callers[i]) != OURS; i++) {
        if (owner_of(callers[i]) == FOREIGN) return true;
    }
    return false;
}
