/* Finds and opens libduckdb. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "duck.h"

#define LIBRARY "libduckdb.so"
#define INSTALL_COMMAND "conda install -c conda-forge libduckdb"

/* `apart` allows a second try with copies of its own of the libraries that it needs. That is only fit for a look. */
static tft_error *open_library(const char *path, bool apart, void **out_library)
{
    if (strchr(path, '/')) TFT_TRY(tft_error_context(tft_check_library_file(path), "%s", path));
    *out_library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!*out_library && apart) *out_library = dlmopen(LM_ID_NEWLM, path, RTLD_NOW | RTLD_LOCAL);
    if (*out_library) return NULL;
    const char *reason = dlerror();
    bool needs_its_own = strstr(reason, "libstdc++");
    return tft_bad_input("%s%s", reason, needs_its_own ? "; put its directory on LD_LIBRARY_PATH" : "");
}

/* *out_library stays NULL when there is none. */
static tft_error *find_library(const tft_runtime *runtime, bool apart, void **out_library)
{
    const char *given = tft_runtime_string(runtime, "duckdb");
    if (given && *given) return tft_error_context(open_library(given, apart, out_library), "TFTRUN_DUCKDB");
    tft_error_destroy(open_library(LIBRARY, apart, out_library));
    const char *prefix = getenv("CONDA_PREFIX");
    if (*out_library || !prefix || !*prefix) return NULL;
    char path[4096];
    snprintf(path, sizeof path, "%s/lib/" LIBRARY, prefix);
    return access(path, F_OK) == 0 ? open_library(path, apart, out_library) : NULL;
}

static tft_error *find_functions(void *library, duck_api *api)
{
#define DUCK_ENTRY(result, name, parameters) {"duckdb_" #name, offsetof(duck_api, name)},
    static const struct {
        const char *name;
        size_t offset;
    } functions[] = {DUCK_FUNCTIONS(DUCK_ENTRY)};
    for (int i = 0; i < TFT_COUNT(functions); i++) {
        void *address = dlsym(library, functions[i].name);
        if (!address)
            return tft_bad_input("the library has no %s, so it is not DuckDB 0.10 or later", functions[i].name);
        memcpy((char *)api + functions[i].offset, (const void *)&address, sizeof address);
    }
    return NULL;
}

/* The library's absence is no error here. */
static tft_error *try_library(const tft_runtime *runtime, bool apart, duck_api *api)
{
    void *library = NULL;
    *api = (duck_api){0};
    TFT_TRY(find_library(runtime, apart, &library));
    return library ? find_functions(library, api) : NULL;
}

tft_error *library_load(const tft_runtime *runtime, duck_api *out_api)
{
    tft_error *cause = try_library(runtime, false, out_api);
    if (!cause && out_api->library_version) return NULL;
    tft_error *error = tft_bad_input(
        "Parquet and SQL need DuckDB's library (%s); get it with \"" INSTALL_COMMAND "\", or unpack libduckdb from "
        "duckdb.org and set TFTRUN_DUCKDB to its " LIBRARY,
        cause ? tft_error_message(cause) : "no " LIBRARY " is on the loader's path or in the conda environment");
    tft_error_destroy(cause);
    return error;
}

tft_error *library_check(tft_run *run)
{
    duck_api api;
    return library_load(tft_run_runtime(run), &api);
}

static void examine(tft_examination *examination)
{
    duck_api api;
    /* NVRTC may have been examined already: see library_check. */
    tft_error *error = try_library(examination->runtime, true, &api);
    Dl_info place = {0};
    if (error) {
        TFT_FIND(examination, TFT_HEALTH_PROBLEM, "duckdb", tft_error_message(error), INSTALL_COMMAND);
    } else if (!api.library_version) {
        TFT_FIND(examination, TFT_HEALTH_NOTE, "duckdb", "no " LIBRARY " was found; only Parquet and SQL need it",
                 INSTALL_COMMAND);
    } else {
        const char *path = dladdr((void *)api.library_version, &place) ? place.dli_fname : LIBRARY;
        const char *text =
            tft_arena_format(examination->arena, "%s, for Parquet and SQL: %s", api.library_version(), path);
        TFT_FIND(examination, TFT_HEALTH_OK, "duckdb", text, NULL,
                 TFT_FACTS("version", api.library_version(), "path", path));
    }
    tft_error_destroy(error);
}

const tft_examiner library_examiner = {sizeof library_examiner, examine};
