/* Comes before a kernel's text when the host compiles it: CUDA's built-ins, and the twins of hardware.cuh.
 * It includes no system header, since NVRTC has none either. */
#define EMULATED
#define __device__
#define __host__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __cluster_dims__(...)

struct alignas(8) float2 {
    float x, y;
};
struct alignas(16) float4 {
    float x, y, z, w;
};
struct alignas(16) double2 {
    double x, y;
};
struct alignas(8) uint2 {
    unsigned x, y;
};
struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

extern "C" {
float expf(float), logf(float), sqrtf(float), tanhf(float), sinf(float), cosf(float);
float fmaxf(float, float), fminf(float, float), fmaf(float, float, float);
float exp2f(float), log2f(float), fabsf(float), rintf(float), copysignf(float, float);
double sqrt(double), exp(double), exp2(double), expm1(double), log(double), log2(double), sin(double), cos(double);
double atan2(double, double), erfc(double), ceil(double);
double fabs(double), fmax(double, double), fmin(double, double), fma(double, double, double);
}

#define __expf expf
#define __sinf sinf
#define __cosf cosf
#define sinpi(x) sin(3.141592653589793 * (x))
#define cospi(x) cos(3.141592653589793 * (x))
#define sincospi(x, sine, cosine) (*(sine) = sinpi(x), *(cosine) = cospi(x))
#define rint __builtin_rint
#define __fdividef(a, b) ((a) / (b))
#define rsqrtf(x) (1 / sqrtf(x))
#define __ldg(address) (*(address))
#define __builtin_assume(fact) ((fact) ? (void)0 : __builtin_trap())
#define __umulhi(a, b) (unsigned)((unsigned long long)(a) * (b) >> 32)
#define __ffs __builtin_ffs
#define __dmul_rn(a, b) ((double)(a) * (double)(b))
#define __longlong_as_double(x) __builtin_bit_cast(double, (long long)(x))
#define __float_as_uint(x) __builtin_bit_cast(unsigned, (float)(x))
#define __uint_as_float(x) __builtin_bit_cast(float, (unsigned)(x))
#define __syncthreads() emulated_barrier(EMULATED_BLOCK)
#define __syncwarp() emulated_gather({})

inline float __shfl_xor_sync(unsigned, float value, int offset)
{
    return __uint_as_float(emulated_gather({{__float_as_uint(value)}})[threadIdx.x % 32 ^ offset].words[0]);
}

inline double __shfl_xor_sync(unsigned, double value, int offset)
{
    emulated_share own = {};
    __builtin_memcpy(&own, &value, sizeof value);
    __builtin_memcpy(&value, &emulated_gather(own)[threadIdx.x % 32 ^ offset], sizeof value);
    return value;
}

inline int __shfl_sync(unsigned, int value, int lane)
{
    return (int)emulated_gather({{(unsigned)value}})[lane].words[0];
}

inline unsigned __ballot_sync(unsigned, bool vote)
{
    const emulated_share *lanes = emulated_gather({{vote}});
    unsigned votes = 0;
    for (int lane = 0; lane < 32; lane++) votes |= lanes[lane].words[0] << lane;
    return votes;
}

inline void atomicMax(unsigned long long *address, unsigned long long value)
{
    if (value > *address) *address = value;
}

inline int __popcll(unsigned long long bits)
{
    int count = 0;
    for (; bits; bits &= bits - 1) count++;
    return count;
}

inline int atomicAdd(int *address, int value)
{
    *address += value;
    return *address - value;
}

inline unsigned atomicInc(unsigned *address, unsigned most)
{
    unsigned old = *address;
    *address = old >= most ? 0 : old + 1;
    return old;
}

#define shared_memory() emulated_shared_memory(-1)
#define nanoseconds emulated_nanoseconds
#define f16_value emulated_f16_value
#define copies_commit emulated_commit
#define rough_tanh tanhf
#define rough_exp expf
#define rough_exp2 exp2f
#define rough_log2 log2f
#define rough_sqrt sqrtf
#define cluster_barrier() emulated_barrier(EMULATED_CLUSTER)
#define tensor_step emulated_tensor_step<GENERATION >= 80>
#define f16_step emulated_tensor_step<false>

inline unsigned f16_pair(float low, float high)
{
    return emulated_f16_bits(low) | (unsigned)emulated_f16_bits(high) << 16;
}

inline unsigned bf16_bits(float value)
{
    unsigned bits = __float_as_uint(value);
    return value == value ? (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 : 0x7FFF;
}

inline unsigned bf16_pair(float low, float high)
{
    return bf16_bits(low) | bf16_bits(high) << 16;
}

inline void copy_async(void *to, const void *from, bool valid)
{
    emulated_copy(to, valid ? from : nullptr, 16);
}

inline void copy_word_async(void *to, const void *from, bool valid)
{
    emulated_copy(to, valid ? from : nullptr, 4);
}

template <int PENDING> void copies_wait()
{
    emulated_wait_copies(PENDING);
}

/* All lanes read before any goes on, as one instruction would. */
template <bool TRANSPOSE> uint4 load_matrices(const void *row)
{
    if ((unsigned long)row % 16) __builtin_trap();
    emulated_share own = {};
    __builtin_memcpy(&own, row, 16);
    const emulated_share *rows = emulated_gather(own);
    unsigned words[4] = {};
    for (unsigned i = 0, lane = threadIdx.x % 32; i < 8; i++) {
        unsigned across = lane % 4 * 2 + i % 2;
        unsigned short halves[8];
        __builtin_memcpy(halves, &rows[i / 2 * 8 + (TRANSPOSE ? across : lane / 4)], 16);
        words[i / 2] |= (unsigned)halves[TRANSPOSE ? lane / 4 : across] << i % 2 * 16;
    }
    return {words[0], words[1], words[2], words[3]};
}

template <bool IS_BF16>
void emulated_tensor_step(float2 &upper, float2 &lower, uint4 a, unsigned b_low, unsigned b_high)
{
    float sums[4] = {upper.x, upper.y, lower.x, lower.y};
    const unsigned operands[6] = {a.x, a.y, a.z, a.w, b_low, b_high};
    emulated_multiply(sums, operands, IS_BF16);
    upper = {sums[0], sums[1]};
    lower = {sums[2], sums[3]};
}

inline void f64_step(double2 &upper, double2 &lower, double a_upper, double a_lower, double b)
{
    const double own[3] = {a_upper, a_lower, b};
    const auto *lanes = (const double(*)[3])emulated_gather(__builtin_bit_cast(emulated_share, own));
    const double(*a)[3] = lanes + threadIdx.x % 32 / 4 * 4, (*left)[3] = lanes + threadIdx.x % 4 * 8,
          (*right)[3] = left + 4;
    for (int k = 0; k < 4; k++) {
        upper = {upper.x + a[k][0] * left[k][2], upper.y + a[k][0] * right[k][2]};
        lower = {lower.x + a[k][1] * left[k][2], lower.y + a[k][1] * right[k][2]};
    }
}

struct emulated_mailbox {
    unsigned phase;
    int awaited_bytes : 31;
    unsigned armed : 1;

    void count(int bytes)
    {
        awaited_bytes += bytes;
        if (!armed || awaited_bytes) return;
        armed = 0;
        phase ^= 1;
    }
};

inline void mailbox_create(void *mailbox)
{
    *(emulated_mailbox *)mailbox = {};
}

inline void mailbox_expect(void *mailbox, int bytes)
{
    ((emulated_mailbox *)mailbox)->armed = 1;
    ((emulated_mailbox *)mailbox)->count(bytes);
}

inline void mailbox_wait(void *mailbox, int parity)
{
    emulated_wait(&((emulated_mailbox *)mailbox)->phase, parity);
}

template <int WORDS> void mailbox_send(void *to, const unsigned *words, void *mailbox, int block)
{
    long shift = emulated_shared_memory(block) - shared_memory();
    if ((unsigned long)to % (4 * WORDS)) __builtin_trap();
    __builtin_memcpy((char *)to + shift, words, 4 * WORDS);
    ((emulated_mailbox *)((char *)mailbox + shift))->count(-4 * WORDS);
}

/* The twins of warpgroup.cuh. Copies and products happen as they are started. */
#define shared_address(pointer) (unsigned)((const char *)(pointer)-shared_memory())
#define warpgroup_barrier() emulated_barrier(EMULATED_WARPGROUP)
#define publish_to_products()
#define products_begin()
#define pin(value)

template <int PENDING> void products_wait()
{
    __syncwarp();
}

inline void copy_bulk(void *to, const void *from, int bytes, void *mailbox)
{
    if (((unsigned long)to | (unsigned long)from | bytes) % 16) __builtin_trap();
    __builtin_memcpy(to, from, bytes);
    ((emulated_mailbox *)mailbox)->count(-bytes);
}

template <int N, bool B_TURNED> void start_product(float *sums, uint4 a, unsigned long long b, bool adds)
{
    emulated_warpgroup_multiply(sums, N, &a.x, {}, {b, B_TURNED}, adds);
}

template <int N, bool A_TURNED, bool B_TURNED>
void start_shared_product(float *sums, unsigned long long a, unsigned long long b, bool adds)
{
    emulated_warpgroup_multiply(sums, N, nullptr, {a, A_TURNED}, {b, B_TURNED}, adds);
}

/* The twins of plugins/lowbit/instructions.cuh. */
#define multiply_halves emulated_tensor_step
#define mask_and_set(word, mask, bits) (((word) & (mask)) | (bits))
#define stream_async(to, from) copy_async(to, from, true)

template <bool IS_BF16> unsigned fma_halves(unsigned a, unsigned b, unsigned c)
{
    const auto value = [](unsigned bits) { return IS_BF16 ? __uint_as_float(bits << 16) : f16_value(bits); };
    const float low = value(a) * value(b) + value(c);
    const float high = value(a >> 16) * value(b >> 16) + value(c >> 16);
    return IS_BF16 ? bf16_pair(low, high) : f16_pair(low, high);
}

/* B is made of cores whose rows lie along k. */
template <int N, bool IS_BF16> void start_halves_product(float *sums, uint4 a, unsigned long long b, bool adds)
{
    const char *first = shared_memory() + 16 * (b & 0x3FFF) + 4 * (threadIdx.x % 32);
    for (int block = 0; block < N / 8; block++) {
        const char *core = first + block * 16 * (b >> 32 & 0x3FFF);
        const unsigned operands[6] = {
            a.x, a.y, a.z, a.w, *(const unsigned *)core, *(const unsigned *)(core + 16 * (b >> 16 & 0x3FFF))};
        if (!adds) __builtin_memset(sums + 4 * block, 0, 4 * sizeof *sums);
        emulated_multiply(sums + 4 * block, operands, IS_BF16);
    }
}

/* B has swizzled rows of 128 bytes. */
template <int N> void start_byte_product(int *sums, uint4 a, unsigned long long b)
{
    signed char rows[4][24];
    emulated_share own = {};
    __builtin_memcpy(&own, &a, sizeof a);
    __builtin_memcpy(rows, emulated_gather(own) + threadIdx.x % 32 / 4 * 4, sizeof rows);
    const char *shared = shared_memory();
    for (int i = 0; i < N / 2; i++) {
        const long start = 16 * (b & 0x3FFF) + 128 * (i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2);
        for (int k = 0; k < 32; k++)
            sums[i] += rows[k % 16 / 4][k / 16 * 8 + i % 4 / 2 * 4 + k % 4] *
                       (signed char)shared[(start + k) ^ (start >> 3 & 0x70)];
    }
}
