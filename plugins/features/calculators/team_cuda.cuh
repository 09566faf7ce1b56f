/* The team of team_cpu.h on a card: a warp for a short series, and the whole block for a long one. The choice is made
 * when the kernel runs, so that one compilation serves both. Sums are joined in a fixed order.
 *
 * Shared memory has a double for each warp, then the team's size. */

#define ROUTINE static __device__ __attribute__((noinline))
#define HELPER DEVICE
#define UNROLLED
#define UNROLLED_IF_SHORT
#define IS_VECTORISED 0
#define NAN __longlong_as_double(0x7FF8000000000000LL)
#define INFINITY __longlong_as_double(0x7FF0000000000000LL)

#define SHARE(i, from, to) for (int i = (from) + team_lane(), i##_step = team_size(); i < (to); i += i##_step)
#define EACH SHARE
#define EACH_SUM(i, from, to, ...) SHARE(i, from, to)
#define EACH_EXTREME(i, from, to, least, greatest) SHARE(i, from, to)
#define EACH_CELL(row, rows, column, columns) \
    SHARE(cell, 0, (rows) * (columns))        \
        if (const int row = (unsigned)cell / (columns), column = cell - row * (columns); true)

HELPER int &team_size()
{
    return *(int *)(shared_memory() + WARPS * sizeof(double));
}

HELPER int team_lane()
{
    return threadIdx.x & (team_size() - 1);
}

ROUTINE void team_sync()
{
    if (team_size() > 32) {
        __syncthreads();
    } else {
        __syncwarp();
    }
}

template <class Join> HELPER double team_join(double part, Join join)
{
#pragma unroll
    for (int offset = 16; offset > 0; offset /= 2) part = join(part, __shfl_xor_sync(~0U, part, offset));
    if (team_size() == 32) return part;
    double *parts = (double *)shared_memory();
    __syncthreads();
    if (lane() == 0) parts[warp()] = part;
    __syncthreads();
    part = parts[0];
#pragma unroll 1
    for (int i = 1; i < WARPS; i++) part = join(part, parts[i]);
    return part;
}

ROUTINE double team_sum(double part)
{
    return team_join(part, [](double a, double b) { return a + b; });
}

ROUTINE double team_least(double part)
{
    return team_join(part, [](double a, double b) { return fmin(a, b); });
}

HELPER double team_greatest(double part)
{
    return -team_least(-part);
}

HELPER int team_count(int *cell)
{
    return atomicAdd(cell, 1);
}

HELPER double rounded_product(double a, double b)
{
    return __dmul_rn(a, b);
}

HELPER double multiply_add(double a, double b, double sum)
{
    return a * b + sum;
}

HELPER int count_bits(uint64_t bits)
{
    return __popcll(bits);
}

ROUTINE double logarithm(double x)
{
    return log(x);
}

HELPER void point_on_circle(double turns, double *out_cosine, double *out_sine)
{
    *out_cosine = cospi(2 * turns);
    *out_sine = sinpi(2 * turns);
}

/* The kernel waits for memory and not for branches, and unrolled loops make it twice as slow to compile. */
#define for _Pragma("unroll 1") for
