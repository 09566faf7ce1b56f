/* A team computes one series. The calculators are written once, for any team, in what C and CUDA C++ have in common.
 * On a CPU the team is one thread, whose loops the compiler turns into vectors; team_cuda.cuh has the other kind.
 *
 * All lanes of a team follow the same path, and each keeps its own copy of every local variable. A loop below shares
 * its turns among the lanes. What one lane writes to memory, another may read only after team_sync(). */
#ifndef FEATURES_TEAM_CPU_H
#define FEATURES_TEAM_CPU_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* A ROUTINE is called, which keeps a card's kernel small and quick to compile. A HELPER is inlined. */
#define ROUTINE static __attribute__((noinline))
#define HELPER static inline __attribute__((always_inline))
#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define UNROLLED PRAGMA(GCC unroll 32)
#define UNROLLED_IF_SHORT PRAGMA(GCC unroll 7)
#define IS_VECTORISED 1

// NOLINTBEGIN(bugprone-macro-parentheses): these declare their arguments
/* Turns that may count into the same cell by team_count(), or that vectors would not speed up. */
#define SHARE(i, from, to) for (int i = (from); i < (to); i++)
/* Independent turns. */
#define EACH(i, from, to) PRAGMA(omp simd) SHARE(i, from, to)
/* The same, adding to the variables that follow. Each lane gets a part of each sum, which team_sum() joins. */
#define EACH_SUM(i, from, to, ...) PRAGMA(omp simd reduction(+ : __VA_ARGS__)) SHARE(i, from, to)
/* The same, for team_least() and team_greatest(). */
#define EACH_EXTREME(i, from, to, least, greatest) \
    PRAGMA(omp simd reduction(min : least) reduction(max : greatest)) SHARE(i, from, to)
/* Independent turns for the cells of a matrix. */
#define EACH_CELL(row, rows, column, columns) \
    SHARE(row, 0, rows)                       \
        EACH(column, 0, columns)
// NOLINTEND(bugprone-macro-parentheses)

HELPER int team_size(void)
{
    return 1;
}

HELPER int team_lane(void)
{
    return 0;
}

HELPER void team_sync(void)
{
}

HELPER double team_sum(double part)
{
    return part;
}

HELPER double team_least(double part)
{
    return part;
}

HELPER double team_greatest(double part)
{
    return part;
}

/* Adds one, and gives the count before. */
HELPER int team_count(int *cell)
{
    return (*cell)++;
}

/* A product that is rounded before it is added to anything, as NumPy's are. The build fuses none on a CPU. */
HELPER double rounded_product(double a, double b)
{
    return a * b;
}

/* Fused where that is the quicker way. */
HELPER double multiply_add(double a, double b, double sum)
{
#ifdef __FP_FAST_FMA
    return fma(a, b, sum);
#else
    return a * b + sum;
#endif
}

HELPER int count_bits(uint64_t bits)
{
    return __builtin_popcountll(bits);
}

HELPER double logarithm(double x)
{
    return log(x);
}

HELPER void point_on_circle(double turns, double *out_cosine, double *out_sine)
{
    sincos(2 * M_PI * turns, out_sine, out_cosine);
}

#endif
