#include "libsvm.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libsvm_types.h"

#define INSTALL_COMMAND "sudo apt-get install libsvm3"

/* 3.20 to 3.99. The cache is for each thread. */
enum { FIRST_VERSION = 320, LAST_VERSION = 399, CACHE_MEGABYTES = 128 };

struct libsvm {
    const int *version;
    solution *(*train)(const libsvm_problem *problem, const settings *settings);
    void (*get_support_numbers)(const solution *solved, int *out_numbers);
    void (*destroy)(solution **solved);
    void (*set_printer)(void (*print)(const char *text));
};

const tft_option libsvm_option = {
    sizeof(tft_option),
    {"libsvm", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "The libsvm library, to train classifiers; found by default"},
    "TFTRUN_LIBSVM"};

static tft_error *find_symbols(void *handle, libsvm *library)
{
    static const struct {
        const char *name;
        size_t offset;
    } symbols[] = {
        {"libsvm_version", offsetof(libsvm, version)},
        {"svm_train", offsetof(libsvm, train)},
        {"svm_get_sv_indices", offsetof(libsvm, get_support_numbers)},
        {"svm_free_and_destroy_model", offsetof(libsvm, destroy)},
        {"svm_set_print_string_function", offsetof(libsvm, set_printer)},
    };
    for (int i = 0; i < TFT_COUNT(symbols); i++) {
        void *address = dlsym(handle, symbols[i].name);
        if (!address) return tft_bad_input("the library has no %s", symbols[i].name);
        memcpy((char *)library + symbols[i].offset, (const void *)&address, sizeof address);
    }
    return NULL;
}

/* `library->version` stays NULL when there is none, which is no error here. */
static tft_error *find_library(const tft_runtime *runtime, libsvm *library)
{
    /* Distributions number the file in different ways. */
    static const char *const names[] = {"libsvm.so.3", "libsvm.so.4", "libsvm.so.2", "libsvm.so"};
    const int flags = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;
    const char *given = tft_runtime_string(runtime, libsvm_option.attr.name);
    void *handle = NULL;
    if (given && *given) {
        if (strchr(given, '/')) TFT_TRY(tft_error_context(tft_check_library_file(given), "%s", given));
        handle = dlopen(given, flags);
        if (!handle) return tft_bad_input("%s", dlerror());
    }
    for (int i = 0; !handle && i < TFT_COUNT(names); i++) handle = dlopen(names[i], flags);
    if (!handle) return NULL;
    TFT_TRY(find_symbols(handle, library));
    int version = library->version ? *library->version : 0;
    if (version >= FIRST_VERSION && version <= LAST_VERSION) return NULL;
    return tft_bad_input("it is libsvm %d.%02d, and not 3.20 or a later 3", version / 100, version % 100);
}

static void stay_silent(const char *text TFT_UNUSED)
{
}

tft_error *libsvm_open(const tft_runtime *runtime, tft_arena *arena, const libsvm **out_library)
{
    libsvm *library = tft_arena_array(arena, 1, sizeof *library);
    if (!library) return tft_error_no_memory();
    tft_error *cause = find_library(runtime, library);
    if (!cause && library->version) {
        library->set_printer(stay_silent);
        *out_library = library;
        return NULL;
    }
    tft_error *error = tft_bad_input("training a classifier needs libsvm (%s); get it with \"" INSTALL_COMMAND
                                     "\", or set TFTRUN_LIBSVM to its file",
                                     cause ? tft_error_message(cause) : "none is on the loader's path");
    tft_error_destroy(cause);
    return error;
}

/* libsvm ends the process when an allocation fails, so we first see that the most it may take is there. */
static bool has_room_for(const libsvm_problem *problem)
{
    enum { ROW_BYTES = 256 };
    double rows = problem->count;
    double cache_bytes = fmin(CACHE_MEGABYTES * 0x1p20, rows * rows * sizeof(float));
    void *volatile room = malloc((size_t)(cache_bytes + rows * ROW_BYTES));
    bool is_there = room != NULL;
    free(room);
    return is_there;
}

/* libsvm's decision is positive for the class that it meets first, so its signs are turned. */
bool libsvm_solve(const libsvm *library, const libsvm_problem *problem, const double bounds[2], double tolerance,
                  double *out_coefficients, double *out_bias)
{
    int *numbers = has_room_for(problem) ? calloc((size_t)problem->count, sizeof *numbers) : NULL;
    if (!numbers) return false;
    settings asked = {
        .type = TYPE_C_SVC,
        .kernel = KERNEL_PRECOMPUTED,
        .cache_megabytes = CACHE_MEGABYTES,
        .tolerance = tolerance,
        .c = 1,
        .weight_count = 2,
        .weighted_labels = (const int[]){0, 1},
        .weights = bounds,
        .shrinks = true,
    };
    solution *solved = library->train(problem, &asked);
    library->get_support_numbers(solved, numbers);
    memset(out_coefficients, 0, (size_t)problem->count * sizeof *out_coefficients);
    for (int i = 0; i < solved->support_count; i++) out_coefficients[numbers[i] - 1] = -solved->coefficients[0][i];
    *out_bias = solved->negated_biases[0];
    library->destroy(&solved);
    free(numbers);
    return true;
}

static void examine(tft_examination *examination)
{
    libsvm library = {0};
    Dl_info place = {0};
    tft_error *error = find_library(examination->runtime, &library);
    if (error) {
        TFT_FIND(examination, TFT_HEALTH_PROBLEM, "libsvm", tft_error_message(error), INSTALL_COMMAND);
    } else if (!library.version) {
        TFT_FIND(examination, TFT_HEALTH_NOTE, "libsvm", "none was found; only the training of classifiers needs it",
                 INSTALL_COMMAND);
    } else {
        const char *path = dladdr(library.version, &place) ? place.dli_fname : "";
        char version[32];
        snprintf(version, sizeof version, "%d.%02d", *library.version / 100, *library.version % 100);
        const char *text = tft_arena_format(examination->arena, "%s, to train classifiers: %s", version, path);
        TFT_FIND(examination, TFT_HEALTH_OK, "libsvm", text, NULL, TFT_FACTS("version", version, "path", path));
    }
    tft_error_destroy(error);
}

const tft_examiner libsvm_examiner = {sizeof libsvm_examiner, examine};
