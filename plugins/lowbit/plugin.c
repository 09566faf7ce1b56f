#include <tftrun/json.h>

#include "lowbit.h"

static tft_error *load(tft_registry *registry)
{
    tft_json_watch_memory();
    TFT_TRY(register_rules(registry));
    TFT_TRY(register_packing(registry));
    TFT_TRY(register_linear(registry));
    TFT_TRY(register_trained(registry));
    TFT_TRY(register_cpu_plain(registry));
    TFT_TRY(register_cpu_portable(registry));
#ifdef __x86_64__
    /* Even the code that registers these may use their instructions. */
    if (__builtin_cpu_supports("avx2")) {
        TFT_TRY(register_cpu_avx2(registry));
        TFT_TRY(register_cpu_pairs(registry));
    }
    if (__builtin_cpu_supports("avx512vl")) TFT_TRY(register_cpu_avx512(registry));
#endif
    TFT_TRY(register_cuda_plain(registry));
    TFT_TRY(register_cuda_tiled(registry));
    TFT_TRY(register_cases(registry));
    return register_bench(registry);
}

TFT_PLUGIN("lowbit", load);
