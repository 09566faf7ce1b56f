/* Half precision, and the tensor-core step. */
#include <math.h>
#include <string.h>

#include "emulator.h"

float emulated_f16_value(unsigned short bits)
{
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    float magnitude = exponent ? ldexpf((float)(fraction + 1024), exponent - 25) : ldexpf((float)fraction, -24);
    if (exponent == 31) magnitude = fraction ? NAN : INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}

unsigned short emulated_f16_bits(float value)
{
    int sign = signbit(value) ? 0x8000 : 0;
    if (isnan(value)) return 0x7FFF;
    if (fabsf(value) >= 65520) return (unsigned short)(sign | 0x7C00);
    int exponent = fabsf(value) < 0x1p-14F ? -14 : ilogbf(value);
    return (unsigned short)(sign | (((exponent + 14) << 10) + (int)rintf(ldexpf(fabsf(value), 10 - exponent))));
}

static float operand_value(const emulated_share *share, int word, int half, int is_bf16)
{
    unsigned short halves[12];
    memcpy(halves, share, sizeof halves);
    unsigned bits = (unsigned)halves[2 * word + half] << 16;
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return is_bf16 ? value : emulated_f16_value(halves[2 * word + half]);
}

void emulated_multiply(float *sums, const unsigned *operands, int is_bf16)
{
    emulated_share own;
    memcpy(&own, operands, sizeof own);
    const emulated_share *lanes = emulated_gather(own);
    int lane = (int)threadIdx.x % 32;
    for (int i = 0; i < 4; i++) {
        int column = lane % 4 * 2 + i % 2;
        for (int k = 0; k < 16; k++) {
            float a = operand_value(&lanes[lane / 4 * 4 + k % 8 / 2], k / 8 * 2 + i / 2, k % 2, is_bf16);
            sums[i] += a * operand_value(&lanes[column * 4 + k % 8 / 2], 4 + k / 8, k % 2, is_bf16);
        }
    }
}

/* Where an operand in shared memory has an element, with no swizzle or with that of 128 bytes. */
static inline long shared_offset(emulated_operand operand, int outer, int k)
{
    long start = 16 * (long)(operand.descriptor & 0x3FFF);
    long leading = 16 * (long)(operand.descriptor >> 16 & 0x3FFF);
    long stride = 16 * (long)(operand.descriptor >> 32 & 0x3FFF);
    long row = operand.is_turned ? k : outer;
    long column = operand.is_turned ? outer : k;
    if (operand.descriptor >> 62 == 0)
        return start + k / 8 * leading + outer / 8 * stride + row % 8 * 16 + column % 8 * 2;
    long plain = start + row / 8 * stride + row % 8 * 128 + column / 64 * leading + column % 64 * 2;
    return plain ^ (plain >> 3 & 0x70);
}

static inline float shared_value(const char *shared, emulated_operand operand, int outer, int k)
{
    unsigned short half = 0;
    memcpy(&half, shared + shared_offset(operand, outer, k), sizeof half);
    unsigned bits = (unsigned)half << 16;
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

void emulated_warpgroup_multiply(float *sums, int columns, const unsigned *words, emulated_operand a,
                                 emulated_operand b, int adds)
{
    emulated_share own = {0};
    if (words) memcpy(&own, words, 4 * sizeof *words);
    const emulated_share *lanes = emulated_gather(own);
    int lane = (int)threadIdx.x % 32;
    const char *shared = emulated_shared_memory(-1);
    float rows[2][16];
    for (int i = 0; i < 32; i++) {
        int half = i / 16;
        int k = i % 16;
        rows[half][k] = words ? operand_value(&lanes[lane / 4 * 4 + k % 8 / 2], k / 8 * 2 + half, k % 2, 1)
                              : shared_value(shared, a, (int)threadIdx.x / 32 % 4 * 16 + 8 * half + lane / 4, k);
    }
    if (!adds) memset(sums, 0, (size_t)columns / 2 * sizeof *sums);
    for (int own_column = 0; own_column < columns / 4; own_column++) {
        float *upper = sums + own_column / 2 * 4 + own_column % 2;
        for (int k = 0; k < 16; k++) {
            float value = shared_value(shared, b, own_column / 2 * 8 + lane % 4 * 2 + own_column % 2, k);
            upper[0] += rows[0][k] * value;
            upper[2] += rows[1][k] * value;
        }
    }
}
