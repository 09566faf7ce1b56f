#include "nvrtc_places.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define IN_TOOLKIT "{lib64,lib,targets/*/lib}"
#define IN_WHEELS "nvidia/{cuda_nvrtc,cu[0-9]*}/lib"
#define IN_PYTHON "{lib,lib64}/python3*/{site,dist}-packages/" IN_WHEELS
#define IN_ENVIRONMENT "{" IN_TOOLKIT "," IN_PYTHON "}"

static const struct {
    const char *variable; /* that names the root; NULL for the root of the file system */
    const char *pattern;
} places[] = {
    {"VIRTUAL_ENV", IN_PYTHON},
    {"CONDA_PREFIX", IN_ENVIRONMENT},
    {"CUDA_HOME", IN_TOOLKIT},
    {"CUDA_PATH", IN_TOOLKIT},
    {"HOME", NVRTC_OWN_PLACE "/*/" IN_WHEELS},
    {NULL, "{usr/local,opt}/cuda*/" IN_TOOLKIT},
    {NULL, "usr/{lib/*-linux-gnu,lib64}"},
    {"HOME", "{.local,.pyenv/versions/*}/" IN_PYTHON},
    {NULL, "{usr/local,usr}/" IN_PYTHON},
    {"HOME", "{miniforge3,miniconda3,anaconda3,micromamba}/" IN_ENVIRONMENT},
    {NULL, "opt/conda/" IN_ENVIRONMENT},
};

typedef struct listing {
    tft_arena *arena;
    tft_list *candidates;
    bool failed;
} listing;

static void add(listing *found, const char *path)
{
    found->failed |= !tft_list_push(found->arena, found->candidates, tft_arena_format(found->arena, "%s", path));
}

/* `root` is taken as it is, whatever characters it has. */
static void add_matches(listing *found, const char *root, const char *below)
{
    tft_text pattern = {0};
    for (const char *at = root; *at; at++) tft_text_format(&pattern, "%s%c", strchr("\\*?[]{},", *at) ? "\\" : "", *at);
    tft_text_format(&pattern, "%s%s/libnvrtc.so.[0-9]*", *below ? "/" : "", below);
    found->failed |= pattern.failed;
    glob_t matches;
    if (!pattern.failed && glob(pattern.data, GLOB_BRACE, NULL, &matches) == 0) {
        for (size_t i = 0; i < matches.gl_pathc; i++) add(found, matches.gl_pathv[i]);
        globfree(&matches);
    }
    tft_text_clear(&pattern);
}

/* As in any path list of ours, an empty entry does not stand for the working directory. */
static void add_named(listing *found, const char *list)
{
    char *rest = tft_arena_format(found->arena, "%s", list);
    found->failed |= !rest;
    for (char *entry = rest ? strtok_r(rest, ":", &rest) : NULL; entry; entry = strtok_r(NULL, ":", &rest)) {
        struct stat status;
        int before = found->candidates->count;
        if (stat(entry, &status) == 0 && S_ISDIR(status.st_mode)) {
            add_matches(found, entry, "");
            add_matches(found, entry, "{" IN_WHEELS "," IN_ENVIRONMENT "}");
        }
        if (found->candidates->count == before) add(found, entry);
    }
}

static void add_usual(listing *found)
{
    static const char *const on_loader_path[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"};
    for (int i = 0; i < TFT_COUNT(on_loader_path); i++) add(found, on_loader_path[i]);
    for (int i = 0; i < TFT_COUNT(places); i++) {
        const char *root = places[i].variable ? getenv(places[i].variable) : "";
        if (root && (*root == '/' || !places[i].variable)) add_matches(found, root, places[i].pattern);
    }
}

static long named_major(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *version = strstr(slash ? slash : path, ".so.");
    return version ? strtol(version + strlen(".so."), NULL, 10) : 0;
}

/* Keeps the order of places within a version. */
static void sort_by_major(tft_list *candidates)
{
    for (int i = 1; i < candidates->count; i++) {
        void *moving = candidates->items[i];
        int at = i;
        for (; at > 0 && named_major(candidates->items[at - 1]) < named_major(moving); at--)
            candidates->items[at] = candidates->items[at - 1];
        candidates->items[at] = moving;
    }
}

bool nvrtc_is_named(void)
{
    const char *named = getenv("TFTRUN_NVRTC");
    return named && named[strspn(named, ":")];
}

tft_error *nvrtc_candidates(tft_arena *arena, tft_list *out_candidates)
{
    listing found = {arena, out_candidates};
    if (nvrtc_is_named()) {
        add_named(&found, getenv("TFTRUN_NVRTC"));
    } else {
        add_usual(&found);
    }
    sort_by_major(out_candidates);
    return found.failed ? tft_error_no_memory() : NULL;
}
