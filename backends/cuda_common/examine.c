/* What `tftrun doctor` hears of the driver, the compilers, the cards and the cache. */
#include <string.h>
#include <tftrun/contracts/examiner.h>

#include "device.h"

#define FORMAT(...) tft_arena_format(examination->arena, __VA_ARGS__)

static const char *compute_text(const tft_examination *examination, int compute)
{
    return FORMAT("%d.%d", compute / 10, compute % 10);
}

static bool examine_compiler(void *self, cuda_compiler *compiler, const tft_error *unusable)
{
    tft_examination *examination = self;
    tft_error *error = NULL;
    if (!unusable) {
        compiler->target = compiler->targets[compiler->target_count - 1];
        compiler_load_builtins(compiler);
        error = compiler_try(compiler);
    }
    if (unusable || error) {
        TFT_FIND(examination, TFT_HEALTH_WARNING, "nvrtc",
                 FORMAT("%s: %s", compiler->path, tft_error_message(error ? error : unusable)),
                 .facts = TFT_FACTS("path", compiler->path));
        tft_error_destroy(error);
        return true;
    }
    const char *version = FORMAT("%d.%d", compiler->major, compiler->minor);
    const char *lowest = compute_text(examination, compiler->targets[0]);
    const char *highest = compute_text(examination, compiler->target);
    TFT_FIND(examination, TFT_HEALTH_OK, "nvrtc",
             FORMAT("%s, for compute %s to %s: %s", version, lowest, highest, compiler->path),
             .facts = TFT_FACTS("path", compiler->path, "version", version, "lowest_compute", lowest, "highest_compute",
                                highest));
    return true;
}

static void report_card(tft_examination *examination, const cuda_driver *driver, const cuda_card *card)
{
    cuda_compiler compiler;
    bool is_too_old = card->compute < OLDEST_COMPUTE;
    tft_error *error = is_too_old ? NULL : compiler_open(card->compute, driver->version, &compiler);
    const char *verdict = is_too_old ? "it is older than any backend serves"
                          : error    ? "no NVRTC here compiles for it under this driver"
                                     : FORMAT("NVRTC %d.%d compiles for it as %s", compiler.major, compiler.minor,
                                              compiler_target(&compiler).text);
    const char *compute = compute_text(examination, card->compute);
    compiler_fix_text fix = compiler_fix(card->compute, driver->version);
    TFT_FIND(examination, is_too_old || error ? TFT_HEALTH_PROBLEM : TFT_HEALTH_OK, "device",
             FORMAT("%d: %s, compute %s, %d multiprocessors, %.1f GiB%s; %s", card->index, card->name, compute,
                    card->multiprocessors, (double)card->memory_bytes / (1 << 30),
                    card->has_watchdog ? ", with a display watchdog" : "", verdict),
             error ? fix.text : NULL,
             TFT_FACTS("device", FORMAT("%d", card->index), "name", card->name, "compute", compute, "memory_bytes",
                       FORMAT("%zu", card->memory_bytes)));
    tft_error_destroy(error);
}

static tft_error *examine_cards(tft_examination *examination, cuda_driver *driver)
{
    int count = 0;
    TFT_TRY(driver_open(driver));
    const char *version = FORMAT("%d.%d", driver->version / 1000, driver->version % 1000 / 10);
    TFT_FIND(examination, TFT_HEALTH_OK, "driver", FORMAT("CUDA %s: %s", version, driver->path),
             .facts = TFT_FACTS("path", driver->path, "cuda_version", version));
    TFT_TRY(DRIVER_CALL(driver, cuDeviceGetCount, &count));
    for (int i = 0; i < count; i++) {
        cuda_card card;
        TFT_TRY(card_read(driver, i, &card));
        report_card(examination, driver, &card);
    }
    return NULL;
}

static void examine_cache(tft_examination *examination)
{
    tft_text directory = {0};
    tft_error *error = cache_try(&directory);
    if (error) {
        TFT_FIND(examination, TFT_HEALTH_WARNING, "cache",
                 FORMAT("%s, so each GPU run compiles its kernels anew", tft_error_message(error)),
                 "export TFTRUN_CACHE_DIR=/tmp/tftrun-$USER");
    } else {
        cache_usage kernels = cache_measure(directory.data, "kernels");
        cache_usage tuning = cache_measure(directory.data, "tuning");
        TFT_FIND(examination, TFT_HEALTH_OK, "cache",
                 FORMAT("%s: %d kernels in %.1f MB, %d tuning results", directory.data, kernels.files,
                        1e-6 * (double)kernels.bytes, tuning.files),
                 .facts = TFT_FACTS("path", directory.data));
    }
    tft_error_destroy(error);
    tft_text_clear(&directory);
}

/* The cards come first, so that each gets the NVRTC that a run would: once loaded, a library answers to its bare name.
 */
void cuda_examine(tft_examination *examination)
{
    cuda_driver driver;
    tft_error *error = examine_cards(examination, &driver);
    if (error) {
        bool is_absent = tft_error_get_kind(error) == TFT_ERROR_UNSUPPORTED;
        TFT_FIND(examination, is_absent ? TFT_HEALTH_NOTE : TFT_HEALTH_PROBLEM, "driver", tft_error_message(error),
                 driver.fix);
    }
    tft_error_destroy(error);
    error = compilers_visit(examine_compiler, examination);
    if (error) TFT_FIND(examination, TFT_HEALTH_PROBLEM, "nvrtc", tft_error_message(error));
    tft_error_destroy(error);
    examine_cache(examination);
}
