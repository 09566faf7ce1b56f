/* The inline PTX that any kernel may use. The test emulator has a plain twin of each function. */
#ifndef EMULATED

DEVICE char *shared_memory()
{
    extern __shared__ __align__(1024) char memory[];
    return memory;
}

DEVICE uint32_t shared_address(const void *pointer)
{
    return (uint32_t)__cvta_generic_to_shared(pointer);
}

DEVICE unsigned long long nanoseconds()
{
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

DEVICE float f16_value(uint16_t bits)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

/* Two values rounded to nearest, the first in the low half. */
DEVICE uint32_t f16_pair(float low, float high)
{
    uint32_t pair;
    asm("{.reg .f16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h};}"
        : "=r"(pair)
        : "f"(low), "f"(high));
    return pair;
}

DEVICE uint32_t bf16_pair(float low, float high)
{
#if GENERATION >= 80
    uint32_t pair;
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
    return pair;
#else
    uint32_t a = low == low ? __float_as_uint(low) : 0x7FC00000U;
    uint32_t b = high == high ? __float_as_uint(high) : 0x7FC00000U;
    return (a + 0x7FFF + (a >> 16 & 1)) >> 16 | ((b + 0x7FFF + (b >> 16 & 1)) & 0xFFFF0000U);
#endif
}

/* Copies 16 bytes to shared memory, or zeroes them. They are there after copies_wait and a barrier. */
DEVICE void copy_async(void *to, const void *from, bool valid)
{
#if GENERATION >= 80
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
                 "r"(valid ? 16 : 0)
                 : "memory");
#else
    *(uint4 *)to = valid ? *(const uint4 *)from : uint4{0, 0, 0, 0};
#endif
}

/* The same for 4 bytes. */
DEVICE void copy_word_async(void *to, const void *from, bool valid)
{
#if GENERATION >= 80
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(shared_address(to)), "l"(from), "r"(valid ? 4 : 0)
                 : "memory");
#else
    *(uint32_t *)to = valid ? *(const uint32_t *)from : 0;
#endif
}

/* Ends a group of this thread's copies. */
DEVICE void copies_commit()
{
#if GENERATION >= 80
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/* Waits until only the latest PENDING groups are under way. */
template <int PENDING> DEVICE void copies_wait()
{
#if GENERATION >= 80
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

/* Without the care that __expf takes for results near zero. */
DEVICE float rough_exp(float x)
{
    float result;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x * 1.44269504F));
    return result;
}

/* One instruction each, good to about 22 bits. Subnormal numbers count as zero. */
DEVICE float rough_exp2(float x)
{
    float result;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
    return result;
}

DEVICE float rough_log2(float x)
{
    float result;
    asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
    return result;
}

DEVICE float rough_sqrt(float x)
{
    float result;
    asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
    return result;
}

#if GENERATION >= 75

/* One m16n8k16 step on f16. Lane 4 g + t holds columns 2 t and 2 t + 1 of row g in `upper` and of row g + 8 in `lower`.
 * Its words of A are of the rows g, g + 8, g and g + 8, and the last two go with `b_high`. */
DEVICE void f16_step(float2 &upper, float2 &lower, uint4 a, uint32_t b_low, uint32_t b_high)
{
#if GENERATION >= 80
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, "
        "%2, %3};"
        : "+f"(upper.x), "+f"(upper.y), "+f"(lower.x), "+f"(lower.y)
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b_low), "r"(b_high));
#else
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(upper.x), "+f"(upper.y), "+f"(lower.x), "+f"(lower.y)
        : "r"(a.x), "r"(a.y), "r"(b_low));
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(upper.x), "+f"(upper.y), "+f"(lower.x), "+f"(lower.y)
        : "r"(a.z), "r"(a.w), "r"(b_high));
#endif
}

#endif

#if GENERATION >= 80

/* One m16n8k4 step on f64, with sums as above. Lane 4 g + t gives element t of A's rows g and g + 8, and of B's column
 * g. */
DEVICE void f64_step(double2 &upper, double2 &lower, double a_upper, double a_lower, double b)
{
#if GENERATION >= 90
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+d"(upper.x), "+d"(upper.y), "+d"(lower.x), "+d"(lower.y)
        : "d"(a_upper), "d"(a_lower), "d"(b));
#else
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(upper.x), "+d"(upper.y)
        : "d"(a_upper), "d"(b));
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(lower.x), "+d"(lower.y)
        : "d"(a_lower), "d"(b));
#endif
}

#endif

#if MIXED

/* Good to 11 bits, which is more than a 16-bit result keeps. */
DEVICE float rough_tanh(float x)
{
    float result;
    asm("tanh.approx.f32 %0, %1;" : "=f"(result) : "f"(x));
    return result;
}

/* Four 8 x 8 matrices. Lane i gives the address of row i % 8 of matrix i / 8. */
template <bool TRANSPOSE> DEVICE uint4 load_matrices(const void *row)
{
    uint4 m;
    if (TRANSPOSE) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
                     : "r"(shared_address(row)));
    } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
                     : "r"(shared_address(row)));
    }
    return m;
}

/* As f16_step, on the compute type. */
DEVICE void tensor_step(float2 &upper, float2 &lower, uint4 a, uint32_t b_low, uint32_t b_high)
{
#if GENERATION >= 80
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, "
        "%2, %3};"
        : "+f"(upper.x), "+f"(upper.y), "+f"(lower.x), "+f"(lower.y)
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b_low), "r"(b_high));
#else
    f16_step(upper, lower, a, b_low, b_high);
#endif
}

#endif

#if GENERATION >= 90

DEVICE void cluster_barrier()
{
    asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
}

/* A mailbox is an mbarrier that counts the bytes sent to its block. Unlike a cluster barrier, it does not
 * wait for a thread's stores to global memory. */
DEVICE void mailbox_create(uint64_t *mailbox)
{
    asm volatile(
        "mbarrier.init.shared::cta.b64 [%0], 1; fence.mbarrier_init.release.cluster;" ::"r"(shared_address(mailbox))
        : "memory");
}

/* One thread calls this once for each delivery. */
DEVICE void mailbox_expect(uint64_t *mailbox, int bytes)
{
    asm volatile(
        "{.reg .b64 state; mbarrier.arrive.expect_tx.shared::cta.b64 state, [%0], %1;}" ::"r"(shared_address(mailbox)),
        "r"(bytes)
        : "memory");
}

/* Waits for a delivery, given the parity of its number. */
DEVICE void mailbox_wait(uint64_t *mailbox, int parity)
{
    for (uint32_t done = 0; !done;) {
        asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
                     : "=r"(done)
                     : "r"(shared_address(mailbox)), "r"(parity)
                     : "memory");
    }
}

DEVICE uint32_t cluster_address(const void *pointer, int block)
{
    uint32_t address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared_address(pointer)), "r"(block));
    return address;
}

/* Stores 1 or 4 words at the same place in another block of the cluster. */
template <int WORDS> DEVICE void mailbox_send(void *to, const uint32_t *words, uint64_t *mailbox, int block)
{
    uint32_t address = cluster_address(to, block);
    uint32_t counter = cluster_address(mailbox, block);
    if constexpr (WORDS == 1) {
        asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];" ::"r"(address),
                     "r"(words[0]), "r"(counter)
                     : "memory");
    } else {
        asm volatile(
            "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(
                address),
            "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]), "r"(counter)
            : "memory");
    }
}

#endif
#endif
