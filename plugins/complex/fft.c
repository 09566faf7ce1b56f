/* The fast Fourier transform, by Cooley and Tukey's mixed radices. Each stage's butterflies are one matrix product, so
 * a length of up to 32 takes one kernel, and one of up to 1024 has two stages. */
#include "complex_ops.h"

enum { LARGEST_RADIX = 32, LARGEST_PRIME = 1021, LONGEST = 1 << 22 };

/* The largest factor that is a radix, or else the smallest prime factor. */
static int64_t radix_of(int64_t length)
{
    for (int64_t radix = LARGEST_RADIX; radix > 1; radix--) {
        if (length % radix == 0) return radix;
    }
    for (int64_t prime = LARGEST_RADIX + 1; prime * prime <= length; prime++) {
        if (length % prime == 0) return prime;
    }
    return length;
}

/* `sign` is that of the exponent. */
static double angle_of(double sign, int64_t power, int64_t length)
{
    return sign * 2 * M_PI * (double)(power % length) / (double)length;
}

/* The transform of one length, as a real matrix on the stacked parts. */
static tft_value *dft_matrix(tft_builder *builder, int64_t length, double sign, double scale)
{
    float *matrix = tft_builder_alloc(builder, 4 * length * length, sizeof *matrix);
    if (!matrix) return NULL;
    for (int64_t k = 0; k < length; k++) {
        float *upper = matrix + k * 2 * length;
        float *lower = upper + 2 * length * length;
        for (int64_t n = 0; n < length; n++) {
            upper[n] = (float)(scale * cos(angle_of(sign, k * n, length)));
            lower[n] = (float)(scale * sin(angle_of(sign, k * n, length)));
            upper[length + n] = -lower[n];
            lower[length + n] = upper[n];
        }
    }
    return tft_builder_constant(builder, TFT_TENSOR(TFT_F32, 2 * length, 2 * length), matrix);
}

/* Multiplies x[row, k, part, n] by the (k n)th power of the root of unity. The factors w and i w take the two parts. */
static tft_value *twiddle(tft_builder *builder, tft_value *x, double sign)
{
    int64_t radix = tft_size(x, 1);
    int64_t rest = tft_size(x, 3);
    float *plain = tft_builder_alloc(builder, 4 * radix * rest, sizeof *plain);
    if (!plain) return NULL;
    float *turned = plain + 2 * radix * rest;
    for (int64_t k = 0; k < radix; k++) {
        for (int64_t n = 0; n < rest; n++) {
            int64_t at = 2 * k * rest + n;
            plain[at] = (float)cos(angle_of(sign, k * n, radix * rest));
            plain[at + rest] = (float)sin(angle_of(sign, k * n, radix * rest));
            turned[at] = -plain[at + rest];
            turned[at + rest] = plain[at];
        }
    }
    tft_tensor shape = TFT_TENSOR(TFT_F32, radix, 2, rest);
    return tft_ternary(builder, "multiply_add", real_part(builder, x), tft_builder_constant(builder, shape, plain),
                       tft_multiply(builder, imaginary_part(builder, x), tft_builder_constant(builder, shape, turned)));
}

/* Takes rows of 2 x length values. With length = radix x rest, value n1 rest + n2 goes to bin k1 + radix k2. */
static tft_value *transform(tft_builder *builder, tft_value *x, int64_t length, double sign, double scale)
{
    int64_t radix = radix_of(length);
    int64_t rest = length / radix;
    if (rest == 1) {
        tft_value *matrix = tft_swap(builder, dft_matrix(builder, length, sign, scale), 0, 1);
        return tft_matmul(builder, TFT_RESHAPE(builder, x, -1, 2 * length), matrix);
    }
    tft_value *columns =
        tft_matmul(builder, dft_matrix(builder, radix, sign, 1), TFT_RESHAPE(builder, x, -1, 2 * radix, rest));
    tft_value *rows =
        twiddle(builder, tft_swap(builder, TFT_RESHAPE(builder, columns, -1, 2, radix, rest), 1, 2), sign);
    tft_value *bins = TFT_RESHAPE(builder, transform(builder, rows, rest, sign, scale), -1, radix, 2 * rest);
    return tft_swap(builder, bins, 1, 2);
}

static tft_error *infer(tft_node *node)
{
    TFT_TRY(infer_like_input(node));
    long long length = tft_size(tft_node_input(node, "x"), -1);
    if (length > LONGEST) return tft_bad_input("the length is %lld, and may be at most %d", length, LONGEST);
    for (int64_t rest = length; rest > 1; rest /= radix_of(rest)) {
        if (radix_of(rest) <= LARGEST_PRIME) continue;
        return tft_bad_input("the length %lld has the prime factor %lld, and the largest allowed is %d", length,
                             (long long)radix_of(rest), LARGEST_PRIME);
    }
    return NULL;
}

static void decompose(tft_node *node, tft_builder *builder)
{
    tft_value *x = tft_node_input(node, "x");
    int64_t length = tft_size(x, -1);
    bool inverse = tft_node_int(node, "inverse");
    tft_value *y = transform(builder, x, length, inverse ? 1 : -1, inverse ? 1 / (double)length : 1);
    tft_node_define(node, NULL, tft_reshape_like(builder, y, tft_node_output(node, NULL)));
}

static const tft_op op = {
    sizeof op,
    TFT_OP_PURE,
    "fft",
    "The discrete Fourier transform along the last axis: y[k] is the sum of x[n] exp(-2 pi i k n / N)\n"
    "N is at most 2^22, with no prime factor above 1021. Mixed precision may round the operands to 16 bits.",
    TFT_PORTS(COMPLEX_INPUT),
    TFT_PORTS({"y"}),
    TFT_ATTRS({"inverse", TFT_ATTR_BOOL, .fallback = "false", .doc = "With the other sign, and divided by N"}),
    .infer = infer,
    .decompose = decompose,
};

tft_error *register_fft(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}
