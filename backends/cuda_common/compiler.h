/* NVRTC, opened at run time. */
#ifndef CUDA_COMPILER_H
#define CUDA_COMPILER_H

#include <tftrun/support.h>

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
    make(nvrtcGetCUBINSize, (void *program, size_t *size_bytes)) \
    make(nvrtcGetCUBIN, (void *program, char *cubin))
/* clang-format on */

typedef struct cuda_compiler {
    int major, minor;
    int target;                                                   /* such as 90 */
    bool is_specific;                                             /* to that very target, as sm_90a is */
#define DECLARE_FUNCTION(name, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    NVRTC_FUNCTIONS(DECLARE_FUNCTION)
#undef DECLARE_FUNCTION
} cuda_compiler;

/* Finds an NVRTC whose machine code runs on a card of this compute capability, under this driver. */
tft_error *compiler_open(int compute, int driver_version, cuda_compiler *out_compiler);
/* Appends the machine code. Safe to call from several threads. */
tft_error *compiler_run(const cuda_compiler *compiler, const char *name, const char *source, tft_text *cubin);

#endif
