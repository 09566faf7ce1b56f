/* A stand-in for NVRTC, whose machine code is a shared object that the host's C++ compiler made. A copy with the name
 * of a real one, such as libnvrtc.so.13, has that one's version and targets. Under any other name it has all targets.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tftrun/support.h>
#include <unistd.h>

#include "machine.h"

extern const char prelude_source[];

enum { INVALID_OPTION = 5, COMPILATION_FAILED = 6, MOST_BYTES = 64 << 20 };

typedef struct program {
    tft_text source, log, object;
    emulated_image image;
    bool is_kernel;
} program;

typedef struct release {
    const char *name;
    int major, minor;
    int lowest_target, highest_target;
} release;

static const int targets[] = {35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 120, 121};

/* With no real one's name, the minor version stands for the prelude, so that a change to it empties the cache. */
static release this_release(void)
{
    static const release releases[] = {
        {"libnvrtc.so.11", 11, 8, 35, 90}, {"libnvrtc.so.12", 12, 9, 50, 121}, {"libnvrtc.so.13", 13, 0, 75, 121}};
    Dl_info info;
    for (int i = 0; i < TFT_COUNT(releases) && dladdr(targets, &info); i++) {
        if (strstr(info.dli_fname, releases[i].name)) return releases[i];
    }
    return (release){"", 12, (int)(tft_hash(sizeof(emulated_image), prelude_source, strlen(prelude_source)) >> 48) | 1,
                     35, 121};
}

TFT_API int nvrtcVersion(int *major, int *minor)
{
    *major = this_release().major;
    *minor = this_release().minor;
    return 0;
}

static int list_targets(int *out_targets)
{
    release own = this_release();
    int count = 0;
    for (int i = 0; i < TFT_COUNT(targets); i++) {
        if (targets[i] >= own.lowest_target && targets[i] <= own.highest_target) out_targets[count++] = targets[i];
    }
    return count;
}

TFT_API int nvrtcGetNumSupportedArchs(int *count)
{
    *count = list_targets((int[TFT_COUNT(targets)]){0});
    return 0;
}

TFT_API int nvrtcGetSupportedArchs(int *out_targets)
{
    list_targets(out_targets);
    return 0;
}

TFT_API int nvrtcCreateProgram(program **out_program, const char *source, const char *name, int header_count TFT_UNUSED,
                               const char *const *headers TFT_UNUSED, const char *const *header_names TFT_UNUSED)
{
    *out_program = calloc(1, sizeof **out_program);
    if (!*out_program) return 1;
    (*out_program)->is_kernel = strstr(source, "ENTRY(") != NULL;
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

static bool read_target(const char *option, emulated_image *out_image)
{
    release own = this_release();
    bool is_ptx = strncmp(option, "-arch=compute_", 14) == 0;
    if (!is_ptx && strncmp(option, "-arch=sm_", 9) != 0) return false;
    char *suffix = NULL;
    int target = (int)strtol(strchr(option, '_') + 1, &suffix, 10);
    *out_image = (emulated_image){EMULATED_MAGIC, target, is_ptx ? 1000 * own.major + 10 * own.minor : 0};
    return target >= own.lowest_target && target <= own.highest_target && (!*suffix || (own.major >= 12 && !is_ptx));
}

/* Text that is no kernel of ours is only a test of the compiler, and is never loaded. */
TFT_API int nvrtcCompileProgram(program *compiled, int option_count, const char *const *options)
{
    if (!option_count || !read_target(options[0], &compiled->image)) return INVALID_OPTION;
    if (!compiled->is_kernel) return 0;
    const char *forbidden = getenv("EMULATED_FORBIDDEN_TEXT");
    if (forbidden && strstr(compiled->source.data, forbidden)) {
        tft_text_format(&compiled->log, "error: the source holds %s", forbidden);
        return COMPILATION_FAILED;
    }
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

TFT_API int nvrtcGetPTXSize(const program *compiled, size_t *size_bytes)
{
    *size_bytes = sizeof compiled->image + compiled->object.size;
    return 0;
}

TFT_API int nvrtcGetPTX(const program *compiled, char *code)
{
    emulated_image image = compiled->image;
    image.size_bytes = (int32_t)compiled->object.size;
    memcpy(code, &image, sizeof image);
    if (image.size_bytes) memcpy(code + sizeof image, compiled->object.data, compiled->object.size);
    return 0;
}

TFT_API int nvrtcGetCUBINSize(const program *compiled, size_t *size_bytes)
{
    *size_bytes = compiled->image.ptx_version ? 0 : sizeof compiled->image + compiled->object.size;
    return 0;
}

TFT_API int nvrtcGetCUBIN(const program *compiled, char *code)
{
    return nvrtcGetPTX(compiled, code);
}
