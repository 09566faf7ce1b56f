/* Runs a graph again and again, and fails another allocation each time. The run must say that memory ran out and leave
 * no results, or else give the right ones. It must never crash or leak.
 * Usage: fail_allocations DEPTH GRAPH [name=value ...]   with its results in the directory out
 * It fails the first allocation from each chain of DEPTH callers, or every allocation if DEPTH is 0. */
#include <dlfcn.h>
#include <ftw.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tftrun/run.h>
#include <unistd.h>

#include "allocator.h"

enum { MOST_SECONDS = 60, MOST_FILE_BYTES = 1 << 26 };

typedef struct job {
    tft_registry *registry;
    const char *path;
    tft_graph_options options;
    int foreign_blocks; /* that a run with no fault leaves behind */
} job;

static tft_error *run_once(const job *j)
{
    tft_runtime *runtime = NULL;
    tft_graph *graph = NULL;
    tft_run *run = NULL;
    tft_error *error = tft_runtime_create(j->registry, NULL, &runtime);
    if (!error) error = tft_graph_load(j->registry, j->path, &j->options, &graph);
    if (!error) error = tft_run_create(runtime, TFT_RUN_EXECUTE, &run);
    if (!error) error = tft_run_graph(run, graph);
    tft_run_destroy(run);
    tft_graph_destroy(graph);
    tft_runtime_destroy(runtime);
    return error;
}

/* These grow while a run goes on, and outlast a failed one. */
static bool is_live(const char *path)
{
    return strstr(path, "/checkpoint.") || strstr(path, "/log.") || strstr(path, "/events.");
}

static size_t count_lines(const tft_text *text)
{
    size_t count = 0;
    for (size_t i = 0; i < text->size; i++) count += text->data[i] == '\n';
    return count;
}

/* Files that hold times differ from run to run, and may gain a notice, but nothing may be missing from them. */
static int compare_with_expected(const char *path, const struct stat *status TFT_UNUSED, int kind)
{
    if (kind != FTW_F || is_live(path)) return 0;
    char own_path[256];
    snprintf(own_path, sizeof own_path, "out%s", strchr(path, '/'));
    tft_text expected = {0};
    tft_text own = {0};
    if (tft_text_read_file(&expected, path, MOST_FILE_BYTES) || tft_text_read_file(&own, own_path, MOST_FILE_BYTES))
        return 1;
    if (strstr(path, "/metrics.") || strstr(path, "/report.")) return count_lines(&own) < count_lines(&expected);
    return own.size != expected.size || memcmp(own.data, expected.data, own.size) != 0;
}

static int is_result(const char *path, const struct stat *status TFT_UNUSED, int kind)
{
    return kind == FTW_F && !is_live(path);
}

static int remove_entry(const char *path, const struct stat *status TFT_UNUSED, int kind TFT_UNUSED,
                        struct FTW *walk TFT_UNUSED)
{
    return remove(path);
}

static void remove_results(void)
{
    nftw("out", remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static _Noreturn void report(const char *fault, const char *message)
{
    printf("FAILED: %s: %s\n", fault, message);
    fflush(stdout);
    allocator_print_failure();
    _exit(EXIT_FAILURE);
}

static void report_signal(int number)
{
    allocator_print_failure(); /* NOLINT(bugprone-signal-handler): it writes straight to a descriptor. */
    signal(number, SIG_DFL);
    raise(number);
}

static _Noreturn void run_failing(const job *j, int64_t number)
{
    static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGALRM};
    for (int i = 0; i < TFT_COUNT(fatal_signals); i++) signal(fatal_signals[i], report_signal);
    alarm(MOST_SECONDS);
    allocator_fail_at(number);
    tft_error *error = run_once(j);
    char message[512];
    snprintf(message, sizeof message, "%s", error ? tft_error_message(error) : "");
    bool is_clear = error && tft_error_get_kind(error) != TFT_ERROR_INPUT && strcasestr(message, "memory");
    tft_error_destroy(error);
    /* The loader keeps its latest message until that has been read, and one call longer. */
    while (dlerror()) continue;
    allocator_stop();
    if (allocator_has_leaked(j->foreign_blocks)) {
        allocator_print_leaks();
        report("a leak of the blocks above", message);
    }
    if (*message && !is_clear) report("a misleading error", message);
    if (*message && ftw("out", is_result, 16) > 0) report("results of a failed run", message);
    if (!*message && ftw("expected", compare_with_expected, 16) != 0) report("other results", "and no error");
    _exit(EXIT_SUCCESS);
}

static bool survives(const job *j, int64_t number)
{
    remove_results();
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) run_failing(j, number);
    int status = 0;
    if (child > 0 && waitpid(child, &status, 0) == child && status == 0) return true;
    if (WIFSIGNALED(status)) printf("FAILED: signal %d\n", WTERMSIG(status));
    printf("that was allocation %lld\n", (long long)number);
    return false;
}

static void must(tft_error *error)
{
    if (error) report("with no fault", tft_error_message(error));
}

/* A first run fills caches, ours and the C library's, and libraries stay loaded. A run on a card may fall back to the
 * host after a fault. */
static void warm_up(const job *j)
{
    tft_runtime *runtime = NULL;
    tft_device *host = NULL;
    must(tft_runtime_create(j->registry, NULL, &runtime));
    must(tft_runtime_host_device(runtime, &host));
    tft_runtime_destroy(runtime);
    must(run_once(j));
}

static int count_foreign_blocks(const job *j)
{
    pid_t child = fork();
    if (child == 0) {
        allocator_fail_at(-1);
        must(run_once(j));
        _exit(allocator_foreign_blocks());
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child || !WIFEXITED(status)) report("with no fault", "a crash");
    return WEXITSTATUS(status);
}

int main(int argc, char **argv)
{
    if (argc < 3) return EXIT_FAILURE;
    int depth = (int)strtol(argv[1], NULL, 10);
    job j = {NULL, argv[2], {sizeof j.options, argc - 3, (const char *const *)argv + 3}};
    must(tft_registry_create(&j.registry));
    warm_up(&j);
    must(run_once(&j));
    if (rename("out", "expected") != 0) report("with no fault", "there are no results");
    allocator_survey(depth);
    must(run_once(&j));
    int64_t all = allocator_stop();
    j.foreign_blocks = count_foreign_blocks(&j);
    int tried = 0;
    int failures = 0;
    for (; depth ? allocator_noted(tried) >= 0 : tried < all; tried++)
        failures += !survives(&j, depth ? allocator_noted(tried) : tried);
    printf("%s: failed %d of its %lld allocations in turn, with %d faults\n", j.path, tried, (long long)all, failures);
    tft_registry_destroy(j.registry);
    return failures || !tried ? EXIT_FAILURE : EXIT_SUCCESS;
}
