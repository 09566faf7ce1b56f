/* Chooses among the builds of cpu/routines.c. */
#include "cpu.h"

extern const cpu_routines portable_float_routines, portable_double_routines;
extern const cpu_routines avx2_float_routines, avx2_double_routines;
extern const cpu_routines avx512_float_routines, avx512_double_routines;

const cpu_routines *cpu_routines_for(const tft_call *call TFT_UNUSED, tft_dtype precision)
{
    bool is_wide = precision == TFT_F64;
#ifdef __x86_64__
    uint64_t features = ((const tft_cpu_services *)call->services)->features;
    if (features & TFT_CPU_AVX512) return is_wide ? &avx512_double_routines : &avx512_float_routines;
    if (features & TFT_CPU_AVX2) return is_wide ? &avx2_double_routines : &avx2_float_routines;
#endif
    return is_wide ? &portable_double_routines : &portable_float_routines;
}
