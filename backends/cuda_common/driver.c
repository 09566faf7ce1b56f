#include "driver.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WSL_DRIVER "/usr/lib/wsl/lib/libcuda.so.1"

static const char *advice_for(int status)
{
    switch (status) {
    case CUDA_OUT_OF_MEMORY:
        return "; lower the parameter batch, or free the card of other programs";
    case CUDA_INVALID_IMAGE:
    case CUDA_NO_BINARY_FOR_CARD:
    case CUDA_UNSUPPORTED_PTX:
        return "; the driver does not accept what this NVRTC made, and tftrun doctor lists the others";
    case CUDA_WATCHDOG_TIMEOUT:
        return "; the display's watchdog stopped a kernel, so lower the parameter batch, or use a card with no display";
    case CUDA_DRIVER_MISMATCH:
        return "; the driver's library and its kernel module differ, as they do after an upgrade until a reboot";
    case CUDA_COMPAT_NOT_SUPPORTED:
        return "; a cuda-compat library was loaded that does not serve this card, so take it off LD_LIBRARY_PATH";
    default:
        return "";
    }
}

tft_error *driver_error(const cuda_driver *driver, const char *function, int status)
{
    if (!status) return NULL;
    const char *text = NULL;
    if (driver->cuGetErrorString) driver->cuGetErrorString(status, &text);
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    char memory[64] = "";
    if (status == CUDA_OUT_OF_MEMORY && driver->cuMemGetInfo_v2 && !driver->cuMemGetInfo_v2(&free_bytes, &total_bytes))
        snprintf(memory, sizeof memory, ", with %zu bytes free", free_bytes);
    return tft_error_new(status == CUDA_OUT_OF_MEMORY ? TFT_ERROR_NO_MEMORY : TFT_ERROR_FAILURE,
                         "%s failed with CUDA error %d: %s%s%s", function, status, text ? text : "no description",
                         memory, advice_for(status));
}

static bool file_holds(const char *directory, const char *name, const char *part)
{
    char path[4096];
    char content[2048] = "";
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "re");
    if (!file) return false;
    content[fread(content, 1, sizeof content - 1, file)] = 0;
    fclose(file);
    return strstr(content, part) != NULL;
}

bool bus_has_card(const char *pattern)
{
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0) return false;
    bool has_card = false;
    for (size_t i = 0; i < found.gl_pathc && !has_card; i++)
        has_card = file_holds(found.gl_pathv[i], "vendor", "0x10de") && file_holds(found.gl_pathv[i], "class", "0x03");
    globfree(&found);
    return has_card;
}

static const char *install_command(void)
{
    if (file_holds("/etc", "os-release", "ubuntu")) return "sudo ubuntu-drivers install";
    return file_holds("/etc", "os-release", "debian") ? "sudo apt install nvidia-driver" : NULL;
}

static tft_error *explain_absence(cuda_driver *driver, const char *reason)
{
    if (!bus_has_card("/sys/bus/pci/devices/*"))
        return tft_error_new(TFT_ERROR_UNSUPPORTED, "there is no NVIDIA driver: %s", reason);
    if (access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0) {
        return tft_failure("there is no NVIDIA driver in this container (%s), though the machine has a card; start the "
                           "container with --gpus all",
                           reason);
    }
    driver->fix = install_command();
    return tft_failure(
        "there is no NVIDIA driver (%s), though the machine has a card; install the driver and reboot%s%s", reason,
        driver->fix ? ": " : "", driver->fix ? driver->fix : "");
}

static tft_error *start(cuda_driver *driver)
{
    Dl_info info = {.dli_fname = "libcuda.so.1"};
    dladdr(*(void **)&driver->cuInit, &info);
    driver->path = info.dli_fname;
    int status = driver->cuInit(0);
    if (status == CUDA_STUB_LIBRARY)
        return tft_failure("%s is the toolkit's stub, not the driver; take its directory off LD_LIBRARY_PATH",
                           driver->path);
    if (status == CUDA_NO_DEVICE) {
        const char *visible = getenv("CUDA_VISIBLE_DEVICES");
        return tft_error_new(TFT_ERROR_UNSUPPORTED, "the driver sees no card (CUDA_VISIBLE_DEVICES is %s)",
                             !visible   ? "not set"
                             : *visible ? visible
                                        : "empty");
    }
    if (status == CUDA_DRIVER_MISMATCH) driver->fix = "sudo reboot";
    return driver_error(driver, "cuInit", status);
}

/* The library is never closed: the driver keeps threads and exit handlers of its own. */
static tft_error *open_library(const char *name, cuda_driver *out_driver)
{
    *out_driver = (cuda_driver){.library = dlopen(name, RTLD_NOW | RTLD_LOCAL)};
    if (!out_driver->library) {
        char reason[512];
        snprintf(reason, sizeof reason, "%s", dlerror());
        return explain_absence(out_driver, reason);
    }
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
    if (!missing) return DRIVER_CALL(out_driver, cuDriverGetVersion, &out_driver->version);
    out_driver->fix = install_command();
    return tft_failure("the NVIDIA driver lacks %s; it must be 470 or later", missing);
}

/* Under WSL, a Linux driver that was installed by mistake hides the one that Windows provides. */
tft_error *driver_open(cuda_driver *out_driver)
{
    tft_error *error = open_library("libcuda.so.1", out_driver);
    if (!error || access(WSL_DRIVER, R_OK) != 0) return error;
    tft_error_destroy(error);
    return open_library(WSL_DRIVER, out_driver);
}
