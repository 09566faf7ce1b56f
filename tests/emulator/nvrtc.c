/* A stand-in for NVRTC. Its "CUBIN" is the size of a shared object that the host's C++ compiler made, and then that. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tftrun/support.h>
#include <unistd.h>

extern const char prelude_source[];

enum { COMPILATION_FAILED = 6, MOST_BYTES = 64 << 20 };

typedef struct program {
    tft_text source, log, object;
} program;

static const int targets[] = {35, 52, 61, 70, 75, 80, 86, 89, 90};

/* The minor version stands for the prelude, so that a change to it empties the cache of kernels. */
TFT_API int nvrtcVersion(int *major, int *minor)
{
    *major = 12;
    *minor = (int)(tft_hash(TFT_HASH_START, prelude_source, strlen(prelude_source)) >> 48);
    return 0;
}

TFT_API int nvrtcGetNumSupportedArchs(int *count)
{
    *count = TFT_COUNT(targets);
    return 0;
}

TFT_API int nvrtcGetSupportedArchs(int *out_targets)
{
    memcpy(out_targets, targets, sizeof targets);
    return 0;
}

TFT_API int nvrtcCreateProgram(program **out_program, const char *source, const char *name, int header_count TFT_UNUSED,
                               const char *const *headers TFT_UNUSED, const char *const *header_names TFT_UNUSED)
{
    *out_program = calloc(1, sizeof **out_program);
    if (!*out_program) return 1;
    tft_text_format(&(*out_program)->source,
                    "%s%s\nextern \"C\" __attribute__((visibility(\"default\"))) const emulated_kernel kernel_%s = "
                    "{[](const void *args) { %s(*(const Args *)args); }, sizeof(Args), THREADS, CLUSTER};\n",
                    prelude_source, source, name, name);
    return 0;
}

TFT_API int nvrtcDestroyProgram(program **compiled)
{
    tft_text_clear(&(*compiled)->source);
    tft_text_clear(&(*compiled)->log);
    tft_text_clear(&(*compiled)->object);
    free(*compiled);
    return 0;
}

static bool compile_in(const char *directory, program *compiled)
{
    char paths[3][128];
    const char *const names[] = {"kernel.cpp", "kernel.so", "log"};
    for (int i = 0; i < 3; i++) snprintf(paths[i], sizeof paths[i], "%s/%s", directory, names[i]);
    FILE *source = fopen(paths[0], "we");
    if (!source) return false;
    fputs(compiled->source.data, source);
    fclose(source);
    char *const command[] = {HOST_COMPILER,
                             "-std=c++17",
                             "-shared",
                             "-fPIC",
                             "-pipe",
                             "-nostdlib",
                             "-w",
                             "-fno-exceptions",
                             "-fvisibility=hidden",
                             "-fno-strict-aliasing",
                             "-fsanitize=alignment",
                             "-fsanitize-undefined-trap-on-error",
                             paths[0],
                             "-o",
                             paths[1],
                             NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, paths[2], O_WRONLY | O_CREAT, 0600);
    pid_t child = 0;
    int status = 1;
    if (posix_spawn(&child, command[0], &actions, NULL, command, environ) == 0) waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    tft_error_destroy(tft_text_read_file(&compiled->object, paths[1], MOST_BYTES));
    tft_error_destroy(tft_text_read_file(&compiled->log, paths[2], MOST_BYTES));
    for (int i = 0; i < 3; i++) unlink(paths[i]);
    return status == 0;
}

TFT_API int nvrtcCompileProgram(program *compiled, int option_count TFT_UNUSED, const char *const *options TFT_UNUSED)
{
    char directory[] = "/tmp/tftrun-emulator-XXXXXX";
    bool made = mkdtemp(directory) && compile_in(directory, compiled);
    rmdir(directory);
    return made ? 0 : COMPILATION_FAILED;
}

TFT_API int nvrtcGetProgramLogSize(const program *compiled, size_t *size_bytes)
{
    *size_bytes = compiled->log.size + 1;
    return 0;
}

TFT_API int nvrtcGetProgramLog(const program *compiled, char *log)
{
    memcpy(log, compiled->log.data ? compiled->log.data : "", compiled->log.size + 1);
    return 0;
}

TFT_API int nvrtcGetCUBINSize(const program *compiled, size_t *size_bytes)
{
    *size_bytes = sizeof(size_t) + compiled->object.size;
    return 0;
}

TFT_API int nvrtcGetCUBIN(const program *compiled, char *cubin)
{
    memcpy(cubin, &compiled->object.size, sizeof(size_t));
    memcpy(cubin + sizeof(size_t), compiled->object.data, compiled->object.size);
    return 0;
}
