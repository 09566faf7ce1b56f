/* The inline PTX of the low-bit kernels. The test emulator has a plain twin of each function. */
#ifndef EMULATED

#define MMA_SUMS "+f"(upper.x), "+f"(upper.y), "+f"(lower.x), "+f"(lower.y)
#define MMA_16(type)                                       \
    "mma.sync.aligned.m16n8k16.row.col.f32." type "." type \
    ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
#define MMA_8 "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"

/* As tensor_step, but in either 16-bit type, whatever the plan's. */
template <bool IS_BF16>
DEVICE void multiply_halves(float2 &upper, float2 &lower, uint4 a, uint32_t b_low, uint32_t b_high)
{
    if constexpr (IS_BF16) {
        asm(MMA_16("bf16") : MMA_SUMS : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b_low), "r"(b_high));
    } else if constexpr (GENERATION >= 80) {
        asm(MMA_16("f16") : MMA_SUMS : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b_low), "r"(b_high));
    } else {
        asm(MMA_8:MMA_SUMS : "r"(a.x), "r"(a.y), "r"(b_low));
        asm(MMA_8:MMA_SUMS : "r"(a.z), "r"(a.w), "r"(b_high));
    }
}

/* a b + c, in both halves. */
template <bool IS_BF16> DEVICE uint32_t fma_halves(uint32_t a, uint32_t b, uint32_t c)
{
    uint32_t result;
    if constexpr (IS_BF16) {
        asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
    } else {
        asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
    }
    return result;
}

/* The compiler would take an instruction for each constant. */
DEVICE uint32_t mask_and_set(uint32_t word, uint32_t mask, uint32_t bits)
{
    asm("lop3.b32 %0, %0, %1, %2, 0xEA;" : "+r"(word) : "r"(mask), "r"(bits));
    return word;
}

/* As copy_async, for long streams: L2 fetches 256 bytes at a time, which gains 2% on an H100. */
DEVICE void stream_async(void *to, const void *from)
{
#if GENERATION >= 80
    asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from) : "memory");
#else
    copy_async(to, from, true);
#endif
}

#ifdef NAMES_64

#define NAMES_24 NAMES_16 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define HALVES_PRODUCT(n, type, adds, rest)                                                                            \
    "{.reg .pred p; setp.ne.b32 p, " adds ", 0; wgmma.mma_async.sync.aligned.m64n" n "k16.f32." type "." type " " rest \
    ", p, 1, 1, 0;}"
#define HALVES_INPUTS "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "r"((int)adds)
#define HALVES_48(type)                                                            \
    HALVES_PRODUCT("48", type, "%29", "{" NAMES_24 "}, {%24, %25, %26, %27}, %28") \
        : SUMS_16(0), SUMS_4(16), SUMS_4(20) : HALVES_INPUTS
#define HALVES_64(type) \
    HALVES_PRODUCT("64", type, "%37", "{" NAMES_32 "}, {%32, %33, %34, %35}, %36") : SUMS_32(0) : HALVES_INPUTS

/* As start_product, in either 16-bit type. */
template <int N, bool IS_BF16> DEVICE void start_halves_product(float *sums, uint4 a, uint64_t b, bool adds)
{
    static_assert(N == 48 || N == 64, "the widths that are written out");
    if constexpr (N == 48 && IS_BF16) asm volatile(HALVES_48("bf16"));
    if constexpr (N == 48 && !IS_BF16) asm volatile(HALVES_48("f16"));
    if constexpr (N == 64 && IS_BF16) asm volatile(HALVES_64("bf16"));
    if constexpr (N == 64 && !IS_BF16) asm volatile(HALVES_64("f16"));
}

#define WHOLE_4(i) "+r"(sums[i]), "+r"(sums[i + 1]), "+r"(sums[i + 2]), "+r"(sums[i + 3])
#define WHOLE_16(i) WHOLE_4(i), WHOLE_4(i + 4), WHOLE_4(i + 8), WHOLE_4(i + 12)

/* As start_product, but of int8 over 32 values of k. Lane 4 g + t has k from 4 t in a.x and a.y, and from 16 + 4 t in
 * a.z and a.w. */
template <int N> DEVICE void start_byte_product(int *sums, uint4 a, uint64_t b)
{
    static_assert(N == 128, "the width that is written out");
    asm volatile("{.reg .pred p; setp.eq.b32 p, 0, 0; wgmma.mma_async.sync.aligned.m64n128k32.s32.s8.s8 {" NAMES_64
                 "}, {%64, %65, %66, %67}, %68, p;}"
                 : WHOLE_16(0), WHOLE_16(16), WHOLE_16(32), WHOLE_16(48)
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b));
}

#endif
#endif
