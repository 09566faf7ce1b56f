/* The CPU backend: host memory, one thread pool, and OpenBLAS held to a single thread under it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <tftrun/runtime.h>
#include <unistd.h>

#include "blas.h"
#include "pool.h"
#include "processor.h"

tft_error *register_kernels_portable(tft_registry *registry);
tft_error *register_kernels_avx2(tft_registry *registry);
tft_error *register_kernels_avx512(tft_registry *registry);

typedef struct cpu_device {
    tft_cpu_services services;
    pool *workers;
    blas library;
    char description[128];
} cpu_device;

static uint64_t allowed_features(const tft_runtime *runtime)
{
    const char *widest = tft_runtime_string(runtime, "cpu-vectors");
    const char *engine = tft_runtime_string(runtime, "cpu-bf16");
    if (strcmp(widest, "portable") == 0) return 0;
    uint64_t features = processor_vectors() & (strcmp(widest, "avx2") == 0 ? TFT_CPU_AVX2 : ~UINT64_C(0));
    if (!(features & TFT_CPU_AVX512) || strcmp(engine, "emulated") == 0) return features;
    if (strcmp(engine, "amx") == 0 && processor_grants_amx()) features |= TFT_CPU_AMX;
    return processor_has_bf16() ? features | TFT_CPU_BF16 : features;
}

/* NULL when there are no bf16 products. */
static const char *bf16_engine(const tft_runtime *runtime, uint64_t features)
{
    if (features & TFT_CPU_AMX) return "AMX";
    if (features & TFT_CPU_BF16) return "AVX-512";
    return strcmp(tft_runtime_string(runtime, "cpu-bf16"), "emulated") == 0 ? "emulated" : NULL;
}

static void parallel(void *device, int64_t count, tft_cpu_task *task, const void *argument)
{
    pool_run(((cpu_device *)device)->workers, count, task, argument);
}

static void multiply(void *device, const tft_cpu_product *product)
{
    blas_multiply(&((cpu_device *)device)->library, product);
}

static void *blas_symbol(void *device, const char *name)
{
    return blas_find(&((cpu_device *)device)->library, name);
}

static tft_error *probe(tft_runtime *runtime TFT_UNUSED, int *out_score)
{
    *out_score = 1;
    return NULL;
}

static void close_device(void *device)
{
    pool_destroy(((cpu_device *)device)->workers);
    free(device);
}

static tft_error *open_device(tft_runtime *runtime, tft_device_info *out_info)
{
    cpu_device *device = calloc(1, sizeof *device);
    if (!device) return tft_error_no_memory();
    int threads = tft_runtime_threads(runtime);
    tft_error *error = blas_open(&device->library);
    if (!error) error = pool_create(threads, &device->workers);
    if (error) {
        close_device(device);
        return error;
    }
    uint64_t features = allowed_features(runtime);
    const char *vectors = features & TFT_CPU_AVX512 ? "AVX-512" : features ? "AVX2" : "portable";
    const char *engine = bf16_engine(runtime, features);
    char mixed[32] = "";
    if (engine) snprintf(mixed, sizeof mixed, ", %s bf16", engine);
    snprintf(device->description, sizeof device->description, "%d thread%s, %s kernels%s, OpenBLAS for %s", threads,
             threads == 1 ? "" : "s", vectors, mixed, device->library.core);
    device->services = (tft_cpu_services){sizeof device->services, threads, parallel, multiply, blas_symbol, features};
    out_info->mixed_type = engine ? TFT_BF16 : 0;
    out_info->mixed_keeps_f32 = true;
    out_info->handle = device;
    out_info->services = &device->services;
    out_info->description = device->description;
    out_info->features = features;
    return NULL;
}

/* A step walks through far more memory than the address cache covers in small pages. */
static bool allocate_pages(size_t size_bytes, void **out_buffer)
{
    enum { LINE_BYTES = 64, HUGE_PAGE_BYTES = 2 << 20 };
    bool is_large = size_bytes >= HUGE_PAGE_BYTES;
    if (posix_memalign(out_buffer, is_large ? HUGE_PAGE_BYTES : LINE_BYTES, size_bytes) != 0) return false;
    if (is_large) madvise(*out_buffer, size_bytes, MADV_HUGEPAGE);
    return true;
}

/* Linux would grant more than the machine has, and kill the process when it was touched. */
static tft_error *allocate(void *device TFT_UNUSED, int64_t size_bytes, void **out_buffer)
{
    int64_t installed = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    if (size_bytes <= installed && allocate_pages((size_t)size_bytes, out_buffer)) return NULL;
    return tft_error_new(TFT_ERROR_NO_MEMORY,
                         "cannot get %.1f MB of memory on a machine with %.2f GB; use a smaller batch or model",
                         1e-6 * (double)size_bytes, 1e-9 * (double)installed);
}

/* The number after `label` in a small file, or -1. */
static int64_t number_in_file(const char *path, const char *label)
{
    char content[4096] = "";
    FILE *file = fopen(path, "re");
    if (!file) return -1;
    content[fread(content, 1, sizeof content - 1, file)] = 0;
    fclose(file);
    const char *found = strstr(content, label);
    int64_t number = found ? strtoll(found + strlen(label), NULL, 10) : 0;
    return number > 0 ? number : -1;
}

/* A fifth is left for the rest of the run. A container's limit counts too, less what its processes hold. */
static int64_t memory_left(void *device TFT_UNUSED)
{
    int64_t kilobytes = number_in_file("/proc/meminfo", "MemAvailable:");
    int64_t left = kilobytes < 0 ? (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) : 1024 * kilobytes;
    int64_t limit = number_in_file("/sys/fs/cgroup/memory.max", "");
    if (limit > 0) left = tft_min(left, tft_max(limit - number_in_file("/sys/fs/cgroup/memory.stat", "anon "), 0));
    return left / 5 * 4;
}

static void release(void *device TFT_UNUSED, void *buffer)
{
    free(buffer);
}

static tft_error *upload(void *device TFT_UNUSED, void *buffer, int64_t offset_bytes, const void *data,
                         int64_t size_bytes)
{
    memcpy((char *)buffer + offset_bytes, data, (size_t)size_bytes);
    return NULL;
}

static tft_error *download(void *device TFT_UNUSED, void *buffer, int64_t offset_bytes, void *out_data,
                           int64_t size_bytes)
{
    memcpy(out_data, (const char *)buffer + offset_bytes, (size_t)size_bytes);
    return NULL;
}

/* examine.c */
tft_error *register_examiner(tft_registry *registry);
/* merge_layers.c */
tft_error *register_layer_merging(tft_registry *registry);

static tft_error *load(tft_registry *registry)
{
    static const tft_backend backend = {sizeof backend, TFT_BACKEND_HOST_MEMORY,
                                        "cpu_openblas", TFT_DIALECT_CPU,
                                        probe,          open_device,
                                        close_device,   allocate,
                                        release,        upload,
                                        download,       .memory_left = memory_left};
    static const tft_option vectors = {sizeof vectors,
                                       {"cpu-vectors", TFT_ATTR_STRING, .fallback = "avx512",
                                        .limits = "portable|avx2|avx512",
                                        .doc = "The widest instructions that our CPU kernels may use"},
                                       "TFTRUN_CPU_VECTORS"};
    static const tft_option bf16 = {
        sizeof bf16,
        {"cpu-bf16", TFT_ATTR_STRING, .fallback = "amx", .limits = "emulated|avx512|amx",
         .doc = "The best instructions for the CPU's mixed precision; emulated is for tests"},
        "TFTRUN_CPU_BF16"};
    TFT_TRY(tft_registry_add_backend(registry, &backend));
    TFT_TRY(tft_registry_add_option(registry, &vectors));
    TFT_TRY(tft_registry_add_option(registry, &bf16));
    TFT_TRY(register_examiner(registry));
    TFT_TRY(register_layer_merging(registry));
#ifdef __x86_64__
    /* Even the code that registers these may use their instructions. */
    if (processor_vectors() & TFT_CPU_AVX512) TFT_TRY(register_kernels_avx512(registry));
    if (processor_vectors() & TFT_CPU_AVX2) TFT_TRY(register_kernels_avx2(registry));
#endif
    return register_kernels_portable(registry);
}

TFT_PLUGIN("cpu_openblas", load);
