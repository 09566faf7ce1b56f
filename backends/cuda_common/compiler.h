/* NVRTC, opened at run time. */
#ifndef CUDA_COMPILER_H
#define CUDA_COMPILER_H

#include <tftrun/plugin.h>

/* clang-format off */
#define NVRTC_FUNCTIONS(make) \
    make(nvrtcVersion, (int *major, int *minor)) \
    make(nvrtcGetNumSupportedArchs, (int *count)) \
    make(nvrtcGetSupportedArchs, (int *targets)) \
    make(nvrtcCreateProgram, (void **program, const char *source, const char *name, int header_count, const char \
         *const *headers, const char *const *header_names)) \
    make(nvrtcDestroyProgram, (void **program)) \
    make(nvrtcCompileProgram, (void *program, int option_count, const char *const *options)) \
    make(nvrtcGetProgramLogSize, (void *program, size_t *size_bytes)) \
    make(nvrtcGetProgramLog, (void *program, char *log)) \
    make(nvrtcGetPTXSize, (void *program, size_t *size_bytes)) \
    make(nvrtcGetPTX, (void *program, char *ptx)) \
    make(nvrtcGetCUBINSize, (void *program, size_t *size_bytes)) \
    make(nvrtcGetCUBIN, (void *program, char *cubin))
/* clang-format on */

typedef struct cuda_compiler {
    void *library;
    const char *path;
    int major, minor;
    int targets[64]; /* in rising order */
    int target_count;
    int target;       /* such as 90 */
    bool is_specific; /* to that very target, as sm_90a is */
    bool makes_ptx;   /* for the driver to compile, as the card is newer than every target */
#define DECLARE_FUNCTION(name, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    NVRTC_FUNCTIONS(DECLARE_FUNCTION)
#undef DECLARE_FUNCTION
} cuda_compiler;

/* Such as "sm_90a". These two are returned by value, so that they can stand in an argument list. */
typedef struct compiler_target_text {
    char text[32];
} compiler_target_text;

typedef struct compiler_fix_text {
    char text[256];
} compiler_fix_text;

/* compiler.c */
tft_error *compiler_load(const char *path, cuda_compiler *out_compiler);
/* NVRTC opens its builtins by bare name, which can fail when it was itself found by path. This loads them from beside
 * it first. When they are not there, only a trial tells whether it works. */
bool compiler_load_builtins(const cuda_compiler *compiler);
tft_error *compiler_try(const cuda_compiler *compiler);
compiler_target_text compiler_target(const cuda_compiler *compiler);
/* Appends what the driver loads. Safe to call from several threads. */
tft_error *compiler_run(const cuda_compiler *compiler, const char *name, const char *source, tft_text *code);

/* NVRTC 11 leaves the whole process's LC_NUMERIC at "C". These stand around compiling, with all its threads. */
typedef struct numeric_locale {
    char name[256];
} numeric_locale;

numeric_locale numeric_locale_save(void);
void numeric_locale_restore(const numeric_locale *saved);

/* compiler_choice.c. Finds the NVRTC that best serves a card of this compute capability, under this driver. */
tft_error *compiler_open(int compute, int driver_version, cuda_compiler *out_compiler);
bool compiler_has_clusters(const cuda_compiler *compiler);
/* The shell command that installs one for such a card, where it will be found. */
compiler_fix_text compiler_fix(int compute, int driver_version);
/* Visits each library once, until the visitor returns false. `unusable` is NULL for one that was loaded. */
typedef bool compiler_visitor(void *self, cuda_compiler *compiler, const tft_error *unusable);
tft_error *compilers_visit(compiler_visitor *visit, void *self);

#endif
