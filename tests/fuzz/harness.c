#include <ftw.h>
#include <unistd.h>
#include <zlib.h>

#include "fuzz.h"

enum { CHECKSUM_OFFSET = 44, CHECKSUM_DIGITS = 8, MOST_DATA_BYTES = 1 << 20 };

tft_registry *registry;
tft_runtime *runtime;
static char directory[64];

void require(bool holds, const char *what)
{
    if (holds) return;
    fprintf(stderr, "it does not hold that %s\n", what);
    abort();
}

static int remove_entry(const char *path, const struct stat *status TFT_UNUSED, int kind TFT_UNUSED,
                        struct FTW *walk TFT_UNUSED)
{
    return remove(path);
}

static void finish(void)
{
    tft_runtime_destroy(runtime);
    tft_registry_destroy(registry);
    nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* Results are synced, which on a disk would take most of the time. */
void fuzz_start(void)
{
    snprintf(directory, sizeof directory, "%s/tftrun-fuzz-XXXXXX", access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp");
    require(mkdtemp(directory) && chdir(directory) == 0, "there is a directory to work in");
    atexit(finish);
    require(symlink(FIXTURE_DIRECTORY, "fixtures") == 0, "the fixtures can be linked");
    setenv("TFTRUN_BACKEND", "cpu_openblas", 1);
    setenv("TFTRUN_THREADS", "1", 1);
    setenv("TFTRUN_CACHE_DIR", "cache", 1);
    require(!tft_registry_create(&registry) && !tft_runtime_create(registry, NULL, &runtime), "the library starts");
}

tft_error *fuzz_bytes(const void *bytes, size_t size_bytes)
{
    char *input = calloc(size_bytes + 1, 1);
    if (!input) return tft_error_no_memory();
    if (size_bytes) memcpy(input, bytes, size_bytes);
    tft_error *error = fuzz_one(input, size_bytes);
    free(input);
    return error;
}

void write_input(const char *path, const void *bytes, size_t size_bytes)
{
    FILE *file = fopen(path, "wbe");
    require(file && fwrite(bytes, 1, size_bytes, file) == size_bytes && fclose(file) == 0, "the input can be written");
}

/* With no `text`, `name` is a shipped graph. */
static tft_error *run_graph(const char *name, const char *text, const char *assignments, size_t length)
{
    tft_arena arena = {0};
    tft_list words = {0};
    char *rest = tft_arena_format(&arena, "%.*s", (int)length, assignments);
    for (char *word = strtok_r(rest, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        require(tft_list_push(&arena, &words, word), "there is memory");
    tft_graph_options options = {sizeof options, words.count, (const char *const *)words.items};
    tft_graph *graph = NULL;
    tft_run *run = NULL;
    tft_error *error = text ? tft_graph_load_text(registry, name, text, &options, &graph)
                            : tft_graph_load(registry, name, &options, &graph);
    if (!error) error = tft_run_create(runtime, TFT_RUN_EXECUTE, &run);
    if (!error) error = tft_run_graph(run, graph);
    tft_run_destroy(run);
    tft_graph_destroy(graph);
    tft_arena_clear(&arena);
    return error;
}

tft_error *run_shipped(const char *path, const char *assignments)
{
    return run_graph(path, NULL, assignments, strlen(assignments));
}

tft_error *run_on_input(const char *graph, const char *path, const char *input, size_t size_bytes)
{
    const char *newline = strncmp(input, "#!", 2) == 0 ? strchr(input, '\n') : NULL;
    size_t skipped = newline ? (size_t)(newline + 1 - input) : 0;
    write_input(path, input + skipped, size_bytes - skipped);
    return run_graph("target.yaml", graph, newline ? input + 2 : "", newline ? skipped - 3 : 0);
}

/* Where the last tensor ends, by the header. */
static size_t data_bytes(const char *header)
{
    size_t most = 0;
    for (const char *at = header; (at = strstr(at, "\"data_offsets\":[")) && (at = strchr(at, ','));) {
        size_t end = strtoull(at + 1, NULL, 10);
        if (end > most && end <= MOST_DATA_BYTES) most = end;
    }
    return most;
}

static void seal(tft_text *file)
{
    size_t rest = CHECKSUM_OFFSET + CHECKSUM_DIGITS;
    if (file->size < rest) return;
    const Bytef *bytes = (const Bytef *)file->data;
    char digits[CHECKSUM_DIGITS + 1];
    uLong crc = crc32_z(crc32_z(0, bytes, CHECKSUM_OFFSET), bytes + rest, file->size - rest);
    snprintf(digits, sizeof digits, "%08x", (unsigned)crc);
    memcpy(file->data + CHECKSUM_OFFSET, digits, CHECKSUM_DIGITS);
}

void write_tensor_file(const char *path, const char *input, size_t size_bytes)
{
    if (*input != '{') {
        write_input(path, input, size_bytes);
        return;
    }
    static const char zeros[256];
    uint64_t header_bytes = strcspn(input, "\n");
    tft_text file = {0};
    tft_text_append(&file, &header_bytes, sizeof header_bytes);
    tft_text_append(&file, input, header_bytes);
    size_t end = file.size + data_bytes(input);
    if (header_bytes < size_bytes) tft_text_append(&file, input + header_bytes + 1, size_bytes - header_bytes - 1);
    while (!file.failed && file.size < end)
        tft_text_append(&file, zeros, (size_t)tft_min((int64_t)(end - file.size), sizeof zeros));
    seal(&file);
    write_input(path, file.data, file.size);
    tft_text_clear(&file);
}
