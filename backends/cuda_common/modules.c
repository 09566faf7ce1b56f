/* Compiles kernels on all cores, through the cache, and loads them. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"

enum { MOST_COMPILERS = 64 };

tft_error *module_request(cuda_device *device, const char *name, tft_text *source, int shared_bytes,
                          cuda_module **out_module)
{
    char compiler[80];
    snprintf(compiler, sizeof compiler, "NVRTC %d.%d %s", device->compiler.major, device->compiler.minor,
             compiler_target(&device->compiler).text);
    cache_key key = cache_key_add(cache_key_add((cache_key){{0, 0}}, compiler), source->failed ? "" : source->data);
    cuda_module wanted = {key, name, *source, .shared_bytes = shared_bytes};
    *out_module = NULL;
    for (int i = 0; i < device->modules.count && !*out_module; i++) {
        cuda_module *known = device->modules.items[i];
        if (memcmp(&known->key, &wanted.key, sizeof wanted.key) == 0) *out_module = known;
    }
    cuda_module *added =
        *out_module || source->failed ? NULL : tft_arena_copy(&device->arena, &wanted, 1, sizeof wanted);
    if (tft_list_push(&device->arena, &device->modules, added)) {
        *out_module = added;
    } else {
        tft_text_clear(source);
    }
    return *out_module ? NULL : tft_error_no_memory();
}

typedef struct queue {
    cuda_device *device;
    const tft_list *modules;
    atomic_int next;
    atomic_bool stopped;
} queue;

static bool compile_next(queue *work)
{
    int index = work->next++;
    if (index >= work->modules->count || work->stopped) return false;
    cuda_module *module = work->modules->items[index];
    double start = tft_seconds();
    module->error = compiler_run(&work->device->compiler, module->name, module->source.data, &module->cubin);
    module->compile_seconds = tft_seconds() - start;
    if (module->error) work->stopped = true;
    if (!module->error) cache_write("kernels", module->key, module->cubin.data, module->cubin.size);
    return true;
}

static void *compile_all(void *work)
{
    while (compile_next(work)) continue;
    return NULL;
}

static int longer_first(const void *a, const void *b)
{
    size_t first = (*(cuda_module *const *)a)->source.size;
    size_t second = (*(cuda_module *const *)b)->source.size;
    return (first < second) - (first > second);
}

/* Long texts take seconds, and started last they would leave the other cores idle. */
static tft_error *compile_missing(cuda_device *device, tft_list *modules)
{
    int missing = modules->count;
    qsort(modules->items, (size_t)missing, sizeof *modules->items, longer_first);
    double start = tft_seconds();
    queue work = {device, modules};
    pthread_t threads[MOST_COMPILERS];
    int wanted = (int)tft_min(tft_min(tft_runtime_threads(device->runtime), missing) - 1, MOST_COMPILERS);
    int started = 0;
    tft_log(device->runtime, missing >= 20 ? TFT_LOG_INFO : TFT_LOG_DEBUG,
            "compiling %d kernels, which the cache then keeps", missing);
    numeric_locale hosts = numeric_locale_save();
    while (started < wanted && pthread_create(&threads[started], NULL, compile_all, &work) == 0) started++;
    tft_error *error = NULL;
    while (!error && compile_next(&work)) error = tft_runtime_poll(device->runtime);
    if (error) work.stopped = true;
    for (int i = 0; i < started; i++) pthread_join(threads[i], NULL);
    numeric_locale_restore(&hosts);
    for (int i = 0; i < missing; i++) {
        cuda_module *module = modules->items[i];
        if (error) tft_error_destroy(module->error);
        if (!error) error = module->error;
        module->error = NULL;
        tft_log(device->runtime, TFT_LOG_TRACE, "compiling %s took %.2f s", module->name, module->compile_seconds);
    }
    cuda_count(device, "kernels_compiled", missing);
    tft_log(device->runtime, TFT_LOG_DEBUG, "compiling took %.2f s", tft_seconds() - start);
    return error;
}

static tft_error *load_image(cuda_device *device, cuda_module *module)
{
    TFT_TRY(memory_charge(device, "its code", (int64_t)module->cubin.size));
    tft_error *error = DRIVER_CALL(&device->driver, cuModuleLoadData, &module->handle, module->cubin.data);
    if (error) memory_refund(device, (int64_t)module->cubin.size);
    return error;
}

static tft_error *load(cuda_device *device, cuda_module *module)
{
    const cuda_driver *driver = &device->driver;
    int local_bytes = 0;
    if (!module->handle) TFT_TRY(load_image(device, module));
    TFT_TRY(DRIVER_CALL(driver, cuModuleGetFunction, &module->function, module->handle, module->name));
    TFT_TRY(DRIVER_CALL(driver, cuFuncSetAttribute, module->function, CUDA_FUNCTION_DYNAMIC_SHARED_BYTES,
                        module->shared_bytes));
    TFT_TRY(DRIVER_CALL(driver, cuFuncGetAttribute, &local_bytes, CUDA_FUNCTION_LOCAL_BYTES, module->function));
    TFT_TRY(memory_charge_stacks(device, local_bytes));
    tft_text_clear(&module->source);
    tft_text_clear(&module->cubin);
    return NULL;
}

static tft_error *find_or_compile(cuda_device *device)
{
    tft_arena arena = {0};
    tft_list missing = {0};
    tft_error *error = NULL;
    for (int i = device->loaded_count; !error && i < device->modules.count; i++) {
        cuda_module *module = device->modules.items[i];
        if (module->cubin.size || cache_read("kernels", module->key, &module->cubin)) continue;
        if (!tft_list_push(&arena, &missing, module)) error = tft_error_no_memory();
    }
    if (!error && missing.count) error = compile_missing(device, &missing);
    tft_arena_clear(&arena);
    return error;
}

tft_error *modules_commit(void *handle)
{
    cuda_device *device = handle;
    if (device->loaded_count == device->modules.count) return NULL;
    double start = tft_seconds();
    TFT_TRY(find_or_compile(device));
    TFT_TRY(cuda_enter(device));
    for (; device->loaded_count < device->modules.count; device->loaded_count++) {
        cuda_module *module = device->modules.items[device->loaded_count];
        TFT_TRY(tft_error_context(load(device, module), "kernel %s for %s, driver of CUDA %d.%d", module->name,
                                  device->summary, device->driver.version / 1000, device->driver.version % 1000 / 10));
    }
    cuda_count(device, "compile_seconds", tft_seconds() - start);
    return NULL;
}

void modules_unload(cuda_device *device)
{
    for (int i = 0; i < device->modules.count; i++) {
        cuda_module *module = device->modules.items[i];
        if (module->handle) device->driver.cuModuleUnload(module->handle);
        tft_text_clear(&module->source);
        tft_text_clear(&module->cubin);
    }
}
