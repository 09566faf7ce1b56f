/* One NVRTC library: opening it, and compiling with it. */
#include "compiler.h"

#include <dlfcn.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/c_locale.h>

static tft_error *read_functions(cuda_compiler *compiler)
{
#define LIST_FUNCTION(name, parameters) {#name, (void **)&compiler->name},
    const struct {
        const char *name;
        void **slot;
    } functions[] = {NVRTC_FUNCTIONS(LIST_FUNCTION)};
    for (int i = 0; i < TFT_COUNT(functions); i++) {
        *functions[i].slot = dlsym(compiler->library, functions[i].name);
        if (!*functions[i].slot)
            return tft_failure("it lacks %s, and so is no NVRTC of 11.2 or later", functions[i].name);
    }
    return NULL;
}

static tft_error *read_abilities(cuda_compiler *compiler)
{
    Dl_info info;
    if (dladdr(*(void **)&compiler->nvrtcVersion, &info)) compiler->path = info.dli_fname;
    if (compiler->nvrtcVersion(&compiler->major, &compiler->minor)) return tft_failure("it does not tell its version");
    int count = 0;
    if (compiler->nvrtcGetNumSupportedArchs(&count) || count < 1 || count > TFT_COUNT(compiler->targets) ||
        compiler->nvrtcGetSupportedArchs(compiler->targets))
        return tft_failure("it does not tell its targets");
    compiler->target_count = count;
    return NULL;
}

/* Libraries stay open, as NVRTC leaves exit handlers behind. */
tft_error *compiler_load(const char *path, cuda_compiler *out_compiler)
{
    *out_compiler = (cuda_compiler){.path = path};
    if (strchr(path, '/')) TFT_TRY(tft_check_library_file(path));
    out_compiler->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!out_compiler->library) return tft_failure("%s", dlerror());
    TFT_TRY(read_functions(out_compiler));
    return read_abilities(out_compiler);
}

bool compiler_load_builtins(const cuda_compiler *compiler)
{
    const char *slash = strrchr(compiler->path, '/');
    char path[4096];
    snprintf(path, sizeof path, "%.*slibnvrtc-builtins.so.%d.%d", slash ? (int)(slash + 1 - compiler->path) : 0,
             compiler->path, compiler->major, compiler->minor);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL) != NULL;
}

compiler_target_text compiler_target(const cuda_compiler *compiler)
{
    compiler_target_text target;
    snprintf(target.text, sizeof target.text, "%s_%d%s", compiler->makes_ptx ? "compute" : "sm", compiler->target,
             compiler->is_specific ? "a" : "");
    return target;
}

typedef int sizer(void *program, size_t *size_bytes);
typedef int getter(void *program, char *bytes);

static bool fetch(void *program, sizer *get_size, getter *get, tft_text *text)
{
    size_t size = 0;
    char *bytes = get_size(program, &size) == 0 && size ? tft_watched_malloc(size) : NULL;
    bool fetched = bytes && get(program, bytes) == 0;
    if (fetched) tft_text_append(text, bytes, size);
    free(bytes);
    return fetched && !text->failed;
}

static bool fetch_code(const cuda_compiler *compiler, void *program, tft_text *code)
{
    if (compiler->makes_ptx) return fetch(program, compiler->nvrtcGetPTXSize, compiler->nvrtcGetPTX, code);
    return fetch(program, compiler->nvrtcGetCUBINSize, compiler->nvrtcGetCUBIN, code);
}

/* Under a locale with a decimal comma, NVRTC misreads the numbers in inline PTX and reports no error. */
tft_error *compiler_run(const cuda_compiler *compiler, const char *name, const char *source, tft_text *code)
{
    TFT_USE_C_LOCALE();
    char target[48];
    snprintf(target, sizeof target, "-arch=%s", compiler_target(compiler).text);
    const char *const options[] = {target, "-std=c++17", "-w"};
    void *program = NULL;
    int status = compiler->nvrtcCreateProgram(&program, source, name, 0, NULL, NULL);
    if (!status) status = compiler->nvrtcCompileProgram(program, TFT_COUNT(options), options);
    tft_error *error = NULL;
    if (status || !fetch_code(compiler, program, code)) {
        tft_text log = {0};
        bool logged = program && fetch(program, compiler->nvrtcGetProgramLogSize, compiler->nvrtcGetProgramLog, &log);
        error = tft_failure("NVRTC %d.%d could not compile the kernel %s for %s (error %d): %.2000s", compiler->major,
                            compiler->minor, name, compiler_target(compiler).text, status, logged ? log.data : "");
        tft_text_clear(&log);
    }
    if (program) compiler->nvrtcDestroyProgram(&program);
    return error;
}

numeric_locale numeric_locale_save(void)
{
    numeric_locale saved;
    snprintf(saved.name, sizeof saved.name, "%s", setlocale(LC_NUMERIC, NULL));
    return saved;
}

void numeric_locale_restore(const numeric_locale *saved)
{
    if (strcmp(setlocale(LC_NUMERIC, NULL), saved->name) != 0) setlocale(LC_NUMERIC, saved->name);
}

tft_error *compiler_try(const cuda_compiler *compiler)
{
    tft_text code = {0};
    numeric_locale hosts = numeric_locale_save();
    tft_error *error = compiler_run(compiler, "trial", "__global__ void trial(float *x) { *x = expf(*x); }", &code);
    numeric_locale_restore(&hosts);
    tft_text_clear(&code);
    return error;
}
