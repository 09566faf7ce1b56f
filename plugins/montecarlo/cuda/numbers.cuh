/* The arithmetic of paths for one GPU thread. The recipe defines BITS and RULES. In FP32 each function is one
 * instruction of the special function unit. */

#define PATH_INLINE DEVICE
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

#if BITS == 32

#define numbers_exp2 rough_exp2
#define numbers_log2 rough_log2
#define numbers_sqrt rough_sqrt
#define numbers_abs fabsf
typedef float number;

/* At the angle pi x scale. */
DEVICE void circle_point(float x, float scale, float radius, float *out_x, float *out_y)
{
    float angle = x * (scale * 3.14159265F);
    *out_x = radius * __cosf(angle);
    *out_y = radius * __sinf(angle);
}

#else

#define numbers_exp2 exp2
#define numbers_log2 log2
#define numbers_sqrt sqrt
#define numbers_abs fabs
typedef double number;

DEVICE void circle_point(double x, double scale, double radius, double *out_x, double *out_y)
{
    *out_x = radius * cospi(x * scale);
    *out_y = radius * sinpi(x * scale);
}

#endif

typedef number numbers;

DEVICE numbers splat(number value)
{
    return value;
}

DEVICE numbers lane_numbers()
{
    return 0;
}

DEVICE numbers where_positive(numbers test, numbers value)
{
    return test <= 0 ? 0 : value;
}
