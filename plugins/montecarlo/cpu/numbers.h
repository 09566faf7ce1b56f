/* The arithmetic of paths on a vector as wide as the instruction set's, of floats or doubles as BITS says.
 *
 * The polynomials are Chebyshev fits, lowest power first, each good to the last bit or so. */
#ifndef CPU_NUMBERS_H
#define CPU_NUMBERS_H

#include <tftrun/support.h>

#include "paths/terms.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define INTRINSIC(name) _mm512_##name
typedef __m512i native_integers;
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define INTRINSIC(name) _mm256_##name
typedef __m256i native_integers;
#elif defined(__SSE2__)
#define VECTOR_BYTES 16
#define INTRINSIC(name) _mm_##name
typedef __m128i native_integers;
#else
#define VECTOR_BYTES 16
#endif

/* Under a sanitizer, all that inlining would take minutes to compile. */
#ifdef __SANITIZE_ADDRESS__
#define PATH_INLINE static inline
#define UNROLLED
#else
#define PATH_INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")
#endif
#define ROLLED

#if BITS == 32
typedef float number;
typedef int32_t signed_bits;
typedef uint32_t unsigned_bits;
#define FOR_NUMBERS(name) INTRINSIC(name##_ps)
enum { FRACTION_BITS = 23, LOWEST_EXPONENT = -125 };
static const number log2_series[] = {1.442695F,     -0.721347468F, 0.480910753F,  -0.360693268F, 0.287903261F,
                                     -0.239169881F, 0.216078226F,  -0.205861881F, 0.123109685F};
static const number sine_series[] = {3.14159264F, -5.16771008F, 2.55007739F, -0.598290411F, 0.0776559123F};
static const number cosine_series[] = {0.999999953F, -4.9347928F, 4.05841079F, -1.33187297F, 0.219682424F};
static const number exp2_series[] = {
    1, 0.693147188F, 0.240226508F, 0.0555035711F, 0.00961808256F, 0.00133908634F, 0.000154531629F};
#else
typedef double number;
typedef int64_t signed_bits;
typedef uint64_t unsigned_bits;
#define FOR_NUMBERS(name) INTRINSIC(name##_pd)
enum { FRACTION_BITS = 52, LOWEST_EXPONENT = -1021 };
static const number log2_series[] = {
    1.4426950408889634,    -0.72134752044448225, 0.48089834696297928,   -0.36067376022187181, 0.28853900817994282,
    -0.240449173549558,    0.20609929137787664,  -0.1803368743615282,   0.16029945342821048,  -0.14426976700975894,
    0.13115422276901945,   -0.12021762501443926, 0.11096631074823189,   -0.1031564771346186,  0.09643400946674259,
    -0.089303686195600293, 0.081753064783712623, -0.082343438344432682, 0.094148826620957346, -0.085467417939543752,
    0.036774169347142192};
static const number sine_series[] = {3.1415926535897931,     -5.1677127800499694,     2.5501640398773007,
                                     -0.59926452931894469,   0.0821458865731029,      -0.0073704305059169436,
                                     0.00046629981618983939, -2.1903497074626018e-05, 7.6978267682241909e-07};
static const number cosine_series[] = {1,
                                       -4.9348022005446763,
                                       4.0587121264164967,
                                       -1.3352627688434471,
                                       0.23533063012953284,
                                       -0.025806888737002202,
                                       0.0019295562724817132,
                                       -0.00010456655338748738,
                                       4.1495643539425857e-06};
static const number exp2_series[] = {1,
                                     0.69314718055994529,
                                     0.24022650695910072,
                                     0.055504108664821625,
                                     0.0096181291076284803,
                                     0.0013333558146406471,
                                     0.00015403530393370734,
                                     1.5252733841556773e-05,
                                     1.3215486808705563e-06,
                                     1.0178057087733941e-07,
                                     7.0548973041554995e-09,
                                     4.4558179083360645e-10,
                                     2.5729324177362305e-11};
#endif

enum { LANES = VECTOR_BYTES * 8 / BITS };
typedef number numbers __attribute__((vector_size(VECTOR_BYTES)));
typedef signed_bits signed_lanes __attribute__((vector_size(VECTOR_BYTES)));
typedef unsigned_bits unsigned_lanes __attribute__((vector_size(VECTOR_BYTES)));

/* Adding this rounds a number to an integer, which then stands in the low bits of the sum. */
#define ROUNDER ((number)(INT64_C(3) << (FRACTION_BITS - 1)))

PATH_INLINE numbers splat(number value)
{
    return value - (numbers){0};
}

PATH_INLINE numbers lane_numbers(void)
{
    numbers counted = {0};
    UNROLLED
    for (int lane = 0; lane < LANES; lane++) counted[lane] = (number)lane;
    return counted;
}

PATH_INLINE numbers where_positive(numbers test, numbers value)
{
    return (numbers)((signed_lanes)value & ~(signed_lanes)(test <= 0));
}

PATH_INLINE numbers numbers_abs(numbers x)
{
    return (numbers)((signed_lanes)x & ~(signed_lanes)splat((number)-0.0));
}

PATH_INLINE numbers numbers_sqrt(numbers x)
{
#ifdef INTRINSIC
    return FOR_NUMBERS(sqrt)(x);
#else
    for (int lane = 0; lane < LANES; lane++) x[lane] = (number)sqrt(x[lane]);
    return x;
#endif
}

PATH_INLINE numbers at_least(number floor, numbers x)
{
#ifdef INTRINSIC
    return FOR_NUMBERS(max)(splat(floor), x);
#else
    for (int lane = 0; lane < LANES; lane++) x[lane] = x[lane] < floor ? floor : x[lane];
    return x;
#endif
}

PATH_INLINE numbers polynomial(numbers x, const number *series, int count)
{
    numbers sum = splat(series[count - 1]);
    UNROLLED
    for (int i = count - 2; i >= 0; i--) sum = sum * x + series[i];
    return sum;
}
#define POLYNOMIAL(x, series) polynomial((x), (series), TFT_COUNT(series))

/* For results that do not overflow. */
PATH_INLINE numbers numbers_exp2(numbers x)
{
    x = at_least(LOWEST_EXPONENT, x);
    numbers rounded = x + ROUNDER;
    numbers fraction = POLYNOMIAL(x - (rounded - ROUNDER), exp2_series);
    return fraction * (numbers)((unsigned_lanes)splat(1) + ((unsigned_lanes)rounded << FRACTION_BITS));
}

PATH_INLINE numbers small_integers(signed_lanes x)
{
#if BITS == 32
    return __builtin_convertvector(x, numbers);
#else
    return (numbers)(x + (signed_lanes)splat(ROUNDER)) - ROUNDER; /* AVX2 has no such conversion */
#endif
}

/* For x of 0 or more, which is split into a power of two and a factor between the roots of a half and of two. */
PATH_INLINE numbers numbers_log2(numbers x)
{
    signed_lanes exponent = ((signed_lanes)x - (signed_lanes)splat((number)M_SQRT1_2)) >> FRACTION_BITS;
    numbers rest = (numbers)((unsigned_lanes)x - ((unsigned_lanes)exponent << FRACTION_BITS)) - 1;
    return rest * POLYNOMIAL(rest, log2_series) + small_integers(exponent);
}

/* At the angle pi x scale. An odd number of whole half turns flips the radius. */
PATH_INLINE void circle_point(numbers x, number scale, numbers radius, numbers *out_x, numbers *out_y)
{
    numbers rounded = x * scale + ROUNDER;
    numbers rest = x * scale - (rounded - ROUNDER);
    radius = (numbers)((unsigned_lanes)radius ^ (unsigned_lanes)rounded << (BITS - 1));
    *out_x = radius * POLYNOMIAL(rest * rest, cosine_series);
    *out_y = radius * rest * POLYNOMIAL(rest * rest, sine_series);
}

#endif
