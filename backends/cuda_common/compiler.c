#include "compiler.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TARGETS = 128 };

typedef struct search {
    int compute;
    int driver_major;
    cuda_compiler *compiler;
    tft_text refusals;
} search;

static tft_error *read_functions(void *library, cuda_compiler *compiler)
{
#define LIST_FUNCTION(name, parameters) {#name, (void **)&compiler->name},
    const struct {
        const char *name;
        void **slot;
    } functions[] = {NVRTC_FUNCTIONS(LIST_FUNCTION)};
    for (int i = 0; i < TFT_COUNT(functions); i++) {
        *functions[i].slot = dlsym(library, functions[i].name);
        if (!*functions[i].slot) return tft_failure("it lacks %s", functions[i].name);
    }
    return compiler->nvrtcVersion(&compiler->major, &compiler->minor) ? tft_failure("it does not tell its version")
                                                                      : NULL;
}

/* Machine code runs on its own major at the same or a later minor. */
static tft_error *choose_target(const search *s)
{
    cuda_compiler *compiler = s->compiler;
    if (compiler->major > s->driver_major) return tft_failure("version %d needs a newer driver", compiler->major);
    int count = 0;
    int targets[MOST_TARGETS];
    if (compiler->nvrtcGetNumSupportedArchs(&count) || count > MOST_TARGETS ||
        compiler->nvrtcGetSupportedArchs(targets))
        count = 0;
    compiler->target = 0;
    for (int i = 0; i < count; i++) {
        if (targets[i] / 10 == s->compute / 10 && targets[i] <= s->compute && targets[i] > compiler->target)
            compiler->target = targets[i];
    }
    return compiler->target
               ? NULL
               : tft_failure("version %d.%d cannot compile for this card", compiler->major, compiler->minor);
}

/* NVRTC opens its builtins by bare name, which fails when it was itself found by path. */
static void preload_builtins(const cuda_compiler *compiler)
{
    Dl_info info;
    const char *slash = dladdr(*(void *const *)&compiler->nvrtcVersion, &info) ? strrchr(info.dli_fname, '/') : NULL;
    if (!slash) return;
    char path[4096];
    snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - info.dli_fname), info.dli_fname,
             compiler->major, compiler->minor);
    dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

/* Libraries stay open, as NVRTC leaves exit handlers behind. */
static bool try_library(search *s, const char *path, bool expected)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library && !expected) return false;
    tft_error *error = library ? read_functions(library, s->compiler) : tft_failure("%s", dlerror());
    if (!error) error = choose_target(s);
    if (!error) {
        preload_builtins(s->compiler);
        return true;
    }
    tft_text_format(&s->refusals, "%s: %s; ", path, tft_error_message(error));
    tft_error_destroy(error);
    return false;
}

static bool try_directories(search *s, const char *root, const char *below)
{
    char pattern[4096];
    snprintf(pattern, sizeof pattern, "%s/%s/libnvrtc.so.1[0-9]*", root ? root : "", below);
    glob_t found;
    if (!root || glob(pattern, GLOB_BRACE, NULL, &found) != 0) return false;
    bool taken = false;
    for (size_t i = found.gl_pathc; i > 0 && !taken; i--) taken = try_library(s, found.gl_pathv[i - 1], true);
    globfree(&found);
    return taken;
}

static bool try_everywhere(search *s)
{
    static const char *const names[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"};
    static const char *const in_python = "lib/python3*/site-packages/nvidia/{cu13,cuda_nvrtc}/lib";
    const char *chosen = getenv("TFTRUN_NVRTC");
    if (chosen && *chosen) return try_library(s, chosen, true);
    for (int i = 0; i < TFT_COUNT(names); i++) {
        if (try_library(s, names[i], false)) return true;
    }
    return try_directories(s, "/usr/local", "cuda*/lib64") || try_directories(s, "/opt", "cuda/lib64") ||
           try_directories(s, getenv("CONDA_PREFIX"), "lib") || try_directories(s, getenv("CONDA_PREFIX"), in_python) ||
           try_directories(s, getenv("VIRTUAL_ENV"), in_python);
}

tft_error *compiler_open(int compute, int driver_version, cuda_compiler *out_compiler)
{
    search s = {compute, driver_version / 1000, out_compiler};
    tft_error *error = NULL;
    if (!try_everywhere(&s)) {
        error = tft_failure("%sno NVRTC was found for this card of compute %d.%d; install one (NVIDIA's CUDA toolkit, "
                            "conda's cuda-nvrtc or "
                            "pip's nvidia-cuda-nvrtc-cu12), and if need be set TFTRUN_NVRTC to its libnvrtc.so",
                            s.refusals.data ? s.refusals.data : "", compute / 10, compute % 10);
    }
    tft_text_clear(&s.refusals);
    return error;
}

typedef int sizer(void *program, size_t *size_bytes);
typedef int getter(void *program, char *bytes);

static bool fetch(void *program, sizer *get_size, getter *get, tft_text *text)
{
    size_t size = 0;
    char *bytes = get_size(program, &size) == 0 && size ? malloc(size) : NULL;
    bool fetched = bytes && get(program, bytes) == 0;
    if (fetched) tft_text_append(text, bytes, size);
    free(bytes);
    return fetched && !text->failed;
}

tft_error *compiler_run(const cuda_compiler *compiler, const char *name, const char *source, tft_text *cubin)
{
    char target[32];
    snprintf(target, sizeof target, "-arch=sm_%d%s", compiler->target, compiler->is_specific ? "a" : "");
    const char *const options[] = {target, "-std=c++17", "-w"};
    void *program = NULL;
    int status = compiler->nvrtcCreateProgram(&program, source, name, 0, NULL, NULL);
    if (!status) status = compiler->nvrtcCompileProgram(program, TFT_COUNT(options), options);
    tft_error *error = NULL;
    if (status || !fetch(program, compiler->nvrtcGetCUBINSize, compiler->nvrtcGetCUBIN, cubin)) {
        tft_text log = {0};
        bool logged = program && fetch(program, compiler->nvrtcGetProgramLogSize, compiler->nvrtcGetProgramLog, &log);
        error = tft_failure("NVRTC could not compile the kernel %s (error %d): %.2000s", name, status,
                            logged ? log.data : "");
        tft_text_clear(&log);
    }
    if (program) compiler->nvrtcDestroyProgram(&program);
    return error;
}
