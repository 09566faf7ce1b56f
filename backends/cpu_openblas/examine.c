/* What `tftrun doctor` hears of OpenBLAS. One that is older than the processor takes it for an ancient one. */
#include <strings.h>
#include <tftrun/contracts/examiner.h>

#include "blas.h"

typedef enum vector_level { LEVEL_PLAIN, LEVEL_AVX2, LEVEL_AVX512 } vector_level;

static vector_level processor_level(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) return LEVEL_AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return LEVEL_AVX2;
#endif
    return LEVEL_PLAIN;
}

static bool is_among(const char *name, const char *const *names, int count)
{
    for (int i = 0; i < count; i++) {
        if (strcasecmp(name, names[i]) == 0) return true;
    }
    return false;
}

/* A name that is not here is a newer one. */
static vector_level core_level(const char *core)
{
    static const char *const plain[] = {
        "Katmai",     "Coppermine", "Northwood",  "Prescott",    "Banias",       "Atom",      "Core2", "Penryn",
        "Dunnington", "Nehalem",    "Athlon",     "Opteron",     "Opteron_SSE3", "Barcelona", "Nano",  "Sandybridge",
        "Bobcat",     "Bulldozer",  "Piledriver", "Steamroller", "Generic",      "Unknown"};
    static const char *const avx2[] = {"Haswell", "Zen", "Excavator"};
    if (is_among(core, plain, TFT_COUNT(plain))) return LEVEL_PLAIN;
    return is_among(core, avx2, TFT_COUNT(avx2)) ? LEVEL_AVX2 : LEVEL_AVX512;
}

static void report_core(tft_examination *examination, const blas *library)
{
    const char *build = library->build;
    const char *const *facts = TFT_FACTS("core", library->core, "build", build);
    if (core_level(library->core) >= processor_level()) {
        TFT_FIND(examination, TFT_HEALTH_OK, "blas",
                 tft_arena_format(examination->arena, "core %s: %s", library->core, build), .facts = facts);
        return;
    }
    bool is_wide = processor_level() == LEVEL_AVX512;
    const char *text =
        tft_arena_format(examination->arena, "core %s, though the processor has %s, so its products are slow: %s",
                         library->core, is_wide ? "AVX-512" : "AVX2", build);
    TFT_FIND(examination, TFT_HEALTH_WARNING, "blas", text,
             is_wide ? "export OPENBLAS_CORETYPE=SkylakeX" : "export OPENBLAS_CORETYPE=Haswell", facts);
}

static void examine(tft_examination *examination)
{
    blas library;
    tft_error *error = blas_open(&library);
    if (error) {
        TFT_FIND(examination, TFT_HEALTH_PROBLEM, "blas", tft_error_message(error), "sudo apt install libopenblas0");
    } else {
        report_core(examination, &library);
    }
    tft_error_destroy(error);
}

tft_error *register_examiner(tft_registry *registry)
{
    static const tft_examiner examiner = {sizeof examiner, examine};
    return tft_registry_add_contract(registry, TFT_CONTRACT_EXAMINER, &examiner);
}
