#include "processor.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

uint64_t processor_vectors(void)
{
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
    bool is_wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                   __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    return is_wide ? TFT_CPU_AVX2 | TFT_CPU_AVX512 : TFT_CPU_AVX2;
}

bool processor_has_bf16(void)
{
    return __builtin_cpu_supports("avx512bf16");
}

bool processor_grants_amx(void)
{
    enum { AMX_BF16 = 1 << 22, AMX_TILE = 1 << 24, REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    unsigned words[4] = {0};
    if (!__get_cpuid_count(7, 0, &words[0], &words[1], &words[2], &words[3])) return false;
    return (words[3] & AMX_BF16) && (words[3] & AMX_TILE) &&
           syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
}
#else
uint64_t processor_vectors(void)
{
    return 0;
}

bool processor_has_bf16(void)
{
    return false;
}

bool processor_grants_amx(void)
{
    return false;
}
#endif
