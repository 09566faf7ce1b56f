#include "driver.h"

#include <dlfcn.h>
#include <stdlib.h>

tft_error *driver_error(const cuda_driver *driver, const char *function, int status)
{
    if (!status) return NULL;
    const char *text = NULL;
    if (driver->cuGetErrorString) driver->cuGetErrorString(status, &text);
    return tft_error_new(status == CUDA_OUT_OF_MEMORY ? TFT_ERROR_NO_MEMORY : TFT_ERROR_FAILURE,
                         "%s failed with CUDA error %d: %s", function, status, text ? text : "no description");
}

static tft_error *start(cuda_driver *driver)
{
    int status = driver->cuInit(0);
    if (status == CUDA_STUB_LIBRARY) {
        Dl_info info = {.dli_fname = "libcuda.so.1"};
        dladdr(*(void **)&driver->cuInit, &info);
        return tft_failure("%s is the toolkit's stub, not the driver; take its directory off LD_LIBRARY_PATH",
                           info.dli_fname);
    }
    if (status == CUDA_NO_DEVICE) {
        const char *visible = getenv("CUDA_VISIBLE_DEVICES");
        return tft_error_new(TFT_ERROR_UNSUPPORTED, "the driver sees no card (CUDA_VISIBLE_DEVICES is %s)",
                             !visible   ? "not set"
                             : *visible ? visible
                                        : "empty");
    }
    return driver_error(driver, "cuInit", status);
}

/* The library is never closed: the driver keeps threads and exit handlers of its own. */
tft_error *driver_open(cuda_driver *out_driver)
{
    *out_driver = (cuda_driver){.library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL)};
    if (!out_driver->library) return tft_error_new(TFT_ERROR_UNSUPPORTED, "there is no NVIDIA driver: %s", dlerror());
#define LIST_FUNCTION(name, parameters) {#name, (void **)&out_driver->name},
    const struct {
        const char *name;
        void **slot;
    } functions[] = {DRIVER_FUNCTIONS(LIST_FUNCTION)};
    const char *missing = NULL;
    for (int i = 0; i < TFT_COUNT(functions); i++) {
        *functions[i].slot = dlsym(out_driver->library, functions[i].name);
        if (!*functions[i].slot) missing = functions[i].name;
    }
    if (out_driver->cuInit) TFT_TRY(start(out_driver));
    if (missing) return tft_failure("the NVIDIA driver lacks %s; it must be 470 or later", missing);
    return DRIVER_CALL(out_driver, cuDriverGetVersion, &out_driver->version);
}
