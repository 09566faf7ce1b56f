/* What every kernel starts with. NVRTC has no standard headers.
 *
 * The recipe has defined GENERATION (the compute capability whose instructions may be used), REAL and MIXED
 * (the compute type), BLOCKS, THREADS, CLUSTER and SHARED_BYTES. */

#define DEVICE __device__ __forceinline__
#define TFT_INLINE DEVICE

typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;

#if LARGE
typedef int64_t index_t;
typedef uint64_t unsigned_index_t;
#else
typedef int index_t;
typedef unsigned unsigned_index_t;
#endif

struct f16 {
    uint16_t bits;
};

struct bf16 {
    uint16_t bits;
};

typedef REAL real;

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;

/* A tensor of Args is rows of `width` elements, `step` apart. Its own type adds row(), where each row starts. */
template <class Element, bool PRESENT, int64_t ROW_COUNT, int64_t ROW_WIDTH, int64_t STEP, int ALIGNMENT>
struct tensor_of {
    typedef Element element;
    static constexpr bool present = PRESENT;
    static constexpr index_t rows = ROW_COUNT;
    static constexpr index_t width = ROW_WIDTH;
    static constexpr index_t step = STEP;
    static constexpr int alignment = ALIGNMENT; /* of every row, in bytes */
    Element *data;
};

__host__ __device__ constexpr index_t divide_up(index_t a, index_t b)
{
    return (a + b - 1) / b;
}

__host__ __device__ constexpr index_t smaller(index_t a, index_t b)
{
    return a < b ? a : b;
}

__host__ __device__ constexpr int padded(int width)
{
    return (width + 15) / 16 * 16;
}

constexpr int WARPS = THREADS / 32;

DEVICE int lane()
{
    return threadIdx.x % 32;
}

DEVICE int warp()
{
    return threadIdx.x / 32;
}

DEVICE index_t global_thread()
{
    return (index_t)blockIdx.x * THREADS + threadIdx.x;
}

DEVICE float not_a_number()
{
    return __uint_as_float(0x7FC00000U);
}

/* Over each group of LANES neighbouring lanes. The whole warp must call these. */
template <int LANES> DEVICE float lane_sum(float value)
{
#pragma unroll
    for (int offset = LANES / 2; offset > 0; offset /= 2) value += __shfl_xor_sync(~0U, value, offset);
    return value;
}

template <int LANES> DEVICE float lane_max(float value)
{
#pragma unroll
    for (int offset = LANES / 2; offset > 0; offset /= 2) value = fmaxf(value, __shfl_xor_sync(~0U, value, offset));
    return value;
}

/* Sums eight values over the eight lanes that hold the same columns. Lane 4 g + t gets the sum of value g. */
DEVICE float scatter_sums(float (&values)[8])
{
#pragma unroll
    for (int half = 4; half > 0; half /= 2) {
        bool upper = lane() & (4 * half);
#pragma unroll
        for (int i = 0; i < half; i++) {
            float given = upper ? values[i] : values[i + half];
            values[i] = (upper ? values[i + half] : values[i]) + __shfl_xor_sync(~0U, given, 4 * half);
        }
    }
    return values[0];
}

/* `scratch` has a float for each warp. */
DEVICE float block_sum(float value, float *scratch)
{
    value = lane_sum<32>(value);
    if (lane() == 0) scratch[warp()] = value;
    __syncthreads();
    return lane_sum<32>(lane() < WARPS ? scratch[lane()] : 0);
}

#if CLUSTER > 1
#define CLUSTER_SHAPE __cluster_dims__(CLUSTER, 1, 1)
#else
#define CLUSTER_SHAPE
#endif

/* The start is kept as its complement, so that both times are maxima over memory that starts as zero. */
#define ENTRY(name)                                                                                            \
    extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS) CLUSTER_SHAPE name(const Args args) \
    {                                                                                                          \
        if (SLICED && blockIdx.x < args.first_block) return;                                                   \
        if (PROFILING && args.times && threadIdx.x == 0) atomicMax(args.times, ~nanoseconds());                \
        run(args);                                                                                             \
        if (PROFILING && args.times && threadIdx.x == 0) atomicMax(args.times + 1, nanoseconds());             \
    }
