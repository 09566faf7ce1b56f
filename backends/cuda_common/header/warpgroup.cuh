/* The PTX of compute 9.0's asynchronous products and bulk copies, for bf16. The test emulator has a plain twin of
 * each function.
 *
 * A warpgroup is four warps, and each warp makes 16 of a product's 64 rows. Lane 4 g + t holds, of each block b of
 * eight columns, sums[4 b + 2 h + e] for row g + 8 h and column 2 t + e. Operands in shared memory are made of
 * cores: 8 x 8 elements in 128 bytes. */
#ifndef EMULATED

/* Lands `bytes`, a multiple of 16, in shared memory, and counts them at `mailbox`. */
DEVICE void copy_bulk(void *to, const void *from, int bytes, uint64_t *mailbox)
{
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                     shared_address(to)),
                 "l"(from), "r"(bytes), "r"(shared_address(mailbox))
                 : "memory");
}

/* After this and a barrier, products see what the thread has stored in shared memory. */
DEVICE void publish_to_products()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

DEVICE void warpgroup_barrier()
{
    asm volatile("bar.sync %0, 128;" ::"r"(1 + threadIdx.x / 128) : "memory");
}

/* Comes between writing a product's registers and starting it. */
DEVICE void products_begin()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

/* Ends a group of products, and waits until only the latest PENDING groups are under way. */
template <int PENDING> DEVICE void products_wait()
{
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

/* Keeps the compiler from moving the use of a product's register across the calls above. */
DEVICE void pin(float &value)
{
    asm volatile("" : "+f"(value)::"memory");
}

DEVICE void pin(uint32_t &value)
{
    asm volatile("" : "+r"(value)::"memory");
}

#define SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define SUMS_32(i) SUMS_16(i), SUMS_16(i + 16)
#define NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define NAMES_32 NAMES_16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_64                                                                                \
    NAMES_32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
             ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define PRODUCT(n, adds, rest) \
    "{.reg .pred p; setp.ne.b32 p, " adds ", 0; wgmma.mma_async.sync.aligned.m64n" n "k16.f32.bf16.bf16 " rest ";}"

/* Starts sums = A B, or with `adds` sums += A B, over 16 values of k and N columns. `a` is as in tensor_step. The
 * cores of an operand that is TURNED have their rows along k, and else along m or n. */
template <int N, bool B_TURNED> DEVICE void start_product(float *sums, uint4 a, uint64_t b, bool adds)
{
    static_assert(N == 32 || N == 64, "the widths that are written out");
    if constexpr (N == 32) {
        asm volatile(PRODUCT("32", "%21", "{" NAMES_16 "}, {%16, %17, %18, %19}, %20, p, 1, 1, %22")
                     : SUMS_16(0)
                     : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "r"((int)adds), "n"((int)B_TURNED));
    } else {
        asm volatile(PRODUCT("64", "%37", "{" NAMES_32 "}, {%32, %33, %34, %35}, %36, p, 1, 1, %38")
                     : SUMS_32(0)
                     : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "r"((int)adds), "n"((int)B_TURNED));
    }
}

/* The same with A in shared memory. */
template <int N, bool A_TURNED, bool B_TURNED>
DEVICE void start_shared_product(float *sums, uint64_t a, uint64_t b, bool adds)
{
    static_assert(N == 8 || N == 32 || N == 64 || N == 128, "the widths that are written out");
    if constexpr (N == 8) {
        asm volatile(PRODUCT("8", "%6", "{%0, %1, %2, %3}, %4, %5, p, 1, 1, %7, %8")
                     : SUMS_4(0)
                     : "l"(a), "l"(b), "r"((int)adds), "n"((int)A_TURNED), "n"((int)B_TURNED));
    } else if constexpr (N == 32) {
        asm volatile(PRODUCT("32", "%18", "{" NAMES_16 "}, %16, %17, p, 1, 1, %19, %20")
                     : SUMS_16(0)
                     : "l"(a), "l"(b), "r"((int)adds), "n"((int)A_TURNED), "n"((int)B_TURNED));
    } else if constexpr (N == 64) {
        asm volatile(PRODUCT("64", "%34", "{" NAMES_32 "}, %32, %33, p, 1, 1, %35, %36")
                     : SUMS_32(0)
                     : "l"(a), "l"(b), "r"((int)adds), "n"((int)A_TURNED), "n"((int)B_TURNED));
    } else {
        asm volatile(PRODUCT("128", "%66", "{" NAMES_64 "}, %64, %65, p, 1, 1, %67, %68")
                     : SUMS_32(0), SUMS_32(32)
                     : "l"(a), "l"(b), "r"((int)adds), "n"((int)A_TURNED), "n"((int)B_TURNED));
    }
}

#endif

constexpr int CORE_BYTES = 128;

/* Marks the descriptor of an operand that is not made of cores, but of swizzled rows of 128 bytes. Its distances are
 * then from one panel of 64 columns to the next, and from one group of eight rows to the next. */
constexpr uint64_t SWIZZLED = 1ULL << 62;

/* The shuffle tells the compiler that a warp's lanes agree, so that descriptors can stay in uniform registers. */
DEVICE int warpgroup()
{
    return __shfl_sync(~0U, (int)threadIdx.x / 128, 0);
}

/* How a product finds an operand in shared memory: its first core, and the bytes from one core to the next along k
 * and along m or n. */
struct cores {
    uint32_t start; /* in units of 16 bytes */
    int k_bytes, outer_bytes;

    DEVICE cores(const void *first, int along_k, int along_outer)
        : start(shared_address(first) / 16), k_bytes(along_k), outer_bytes(along_outer)
    {
    }

    /* The descriptor of the part from `k` and `outer` on, which are multiples of 8. */
    DEVICE uint64_t at(int k, int outer = 0) const
    {
        const uint32_t low = start + ((k / 8 * k_bytes + outer / 8 * outer_bytes) / 16 + (k_bytes / 16 << 16));
        return low | (uint64_t)(outer_bytes / 16) << 32;
    }
};

template <int COUNT, class T> DEVICE void pin_all(T *values)
{
#pragma unroll
    for (int i = 0; i < COUNT; i++) pin(values[i]);
}
