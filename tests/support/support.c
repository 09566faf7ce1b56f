#include "support.h"

#include <errno.h>
#include <ftw.h>
#include <unistd.h>

tft_registry *registry;
tft_arena scratch;

static char directory[64];
static uint64_t random_state;
static tft_list runtimes, graphs, runs;

void must_succeed(tft_error *error, const char *file, int line)
{
    if (error) ck_abort_msg("%s:%d: %.3000s", file, line, tft_error_message(error));
}

void must_refuse(tft_error *error, const char *expected)
{
    ck_assert_msg(error, "nothing was refused; expected: %s", expected);
    ck_assert_msg(strstr(tft_error_message(error), expected), "expected: %s; got: %s", expected,
                  tft_error_message(error));
    ck_assert_msg(tft_error_get_kind(error) == TFT_ERROR_INPUT, "not bad input: %s", tft_error_message(error));
    tft_error_destroy(error);
}

static void print_log(void *self TFT_UNUSED, tft_log_level level, const char *message)
{
    if (getenv("TFTRUN_LOG") || level == TFT_LOG_ERROR) fprintf(stderr, "%s\n", message);
}

tft_runtime *make_runtime(const char *backend, const char *kernel)
{
    const tft_listener listener = {sizeof listener, .log = print_log};
    tft_runtime *runtime = NULL;
    MUST(tft_runtime_create(registry, &listener, &runtime));
    ck_assert(tft_list_push(&scratch, &runtimes, runtime));
    if (backend) MUST(tft_runtime_set_option(runtime, "backend", backend));
    if (kernel) MUST(tft_runtime_set_option(runtime, "kernel", kernel));
    return runtime;
}

bool tests_cpu(void)
{
    const char *backend = getenv("TFTRUN_BACKEND");
    return backend && strcmp(backend, "cpu_openblas") == 0;
}

void write_file(const char *path, const char *text)
{
    MUST(tft_make_parents(path));
    FILE *file = fopen(path, "we");
    ck_assert_ptr_nonnull(file);
    fputs(text, file);
    ck_assert_int_eq(fclose(file), 0);
}

char *read_file(const char *path)
{
    tft_text text = {0};
    tft_error *error = tft_text_read_file(&text, path, 1 << 30);
    char *copy = error ? NULL : tft_arena_copy(&scratch, text.data, (int64_t)text.size + 1, 1);
    tft_error_destroy(error);
    tft_text_clear(&text);
    return copy;
}

const char *fixture(const char *name)
{
    const char *moved = getenv("TFTRUN_FIXTURES");
    return tft_arena_format(&scratch, "%s/%s", moved ? moved : FIXTURE_DIRECTORY, name);
}

char *replaced(const char *text, const char *old, const char *replacement)
{
    const char *found = strstr(text, old);
    ck_assert_msg(found, "there is no \"%s\" to replace", old);
    return tft_arena_format(&scratch, "%.*s%s%s", (int)(found - text), text, replacement, found + strlen(old));
}

float next_random(void)
{
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (float)(random_state >> 40) / (1 << 23) - 1;
}

int random_below(int count)
{
    return (int)((next_random() + 1) * 0.5 * count) % count;
}

tft_error *run_pipeline(const char *path, const char *assignments, tft_run **out_run)
{
    tft_runtime *runtime = make_runtime(NULL, NULL);
    tft_list words = {0};
    char *rest = tft_arena_format(&scratch, "%s", assignments);
    for (char *word = strtok_r(rest, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        if (word[0] == '-') {
            const char *name = strsep(&word, "=") + 2;
            MUST(tft_runtime_set_option(runtime, name, word));
        } else {
            ck_assert(tft_list_push(&scratch, &words, word));
        }
    }
    tft_graph_options options = {sizeof options, words.count, (const char *const *)words.items};
    tft_graph *graph = NULL;
    tft_run *run = NULL;
    TFT_TRY(tft_graph_load(registry, path, &options, &graph));
    ck_assert(tft_list_push(&scratch, &graphs, graph));
    MUST(tft_run_create(runtime, TFT_RUN_EXECUTE, &run));
    tft_error *error = tft_run_graph(run, graph);
    if (out_run) {
        ck_assert(tft_list_push(&scratch, &runs, run));
        *out_run = run;
    } else {
        tft_run_destroy(run);
    }
    return error;
}

static void set_up(void)
{
    snprintf(directory, sizeof directory, "/tmp/tftrun-test-XXXXXX");
    ck_assert(mkdtemp(directory) && chdir(directory) == 0);
    random_state = 1;
    MUST(tft_registry_create(&registry));
}

static int remove_entry(const char *path, const struct stat *status TFT_UNUSED, int kind TFT_UNUSED,
                        struct FTW *walk TFT_UNUSED)
{
    return remove(path);
}

static void tear_down(void)
{
    for (int i = 0; i < runs.count; i++) tft_run_destroy(runs.items[i]);
    for (int i = 0; i < graphs.count; i++) tft_graph_destroy(graphs.items[i]);
    for (int i = 0; i < runtimes.count; i++) tft_runtime_destroy(runtimes.items[i]);
    runs = graphs = runtimes = (tft_list){0};
    tft_registry_destroy(registry);
    tft_arena_clear(&scratch);
    nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* Making a card's context takes longer than most tests. Where they share a process, an open device keeps it. */
static void run_all(SRunner *runner)
{
    tft_registry *own_registry = NULL;
    tft_runtime *runtime = NULL;
    tft_device *device = NULL;
    if (srunner_fork_status(runner) == CK_NOFORK &&
        (tft_registry_create(&own_registry) || tft_runtime_create(own_registry, NULL, &runtime) ||
         tft_runtime_device(runtime, &device)))
        abort();
    srunner_run_all(runner, CK_ENV);
    tft_runtime_destroy(runtime);
    tft_registry_destroy(own_registry);
}

/* A suite for a real card asks for the driver's device node, so that it never starts CUDA before it forks. */
int main(void)
{
    if (getenv("TFTRUN_TEST_NEEDS_CARD") && access("/dev/nvidiactl", F_OK) != 0 && access("/dev/dxg", F_OK) != 0) {
        printf("skipped: this machine has no NVIDIA card\n");
        return SKIPPED;
    }
    setenv("TFTRUN_BACKEND", "cpu_openblas", 0);
    Suite *suite = suite_create(program_invocation_short_name);
    TCase *tests = tcase_create("all");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_set_timeout(tests, 900);
    add_tests(tests);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    run_all(runner);
    bool passed = srunner_ntests_failed(runner) == 0 && srunner_ntests_run(runner) > 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
