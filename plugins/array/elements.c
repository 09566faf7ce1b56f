/* Conversions between element types. */
#include <math.h>
#include <string.h>

#include "array.h"

static const struct {
    element type;
    tft_dtype dtype;
} known[] = {
    {{'b', 1}, TFT_BOOL},  {{'u', 1}, TFT_U8},   {{'i', 1}, TFT_I8},  {{'i', 4}, TFT_I32}, {{'i', 8}, TFT_I64},
    {{'f', 2}, TFT_F16},   {{'B', 2}, TFT_BF16}, {{'f', 4}, TFT_F32}, {{'f', 8}, TFT_F64}, {{'c', 8}, TFT_C64},
    {{'c', 16}, TFT_C128}, {{'i', 2}, TFT_I32},  {{'u', 2}, TFT_I32}, {{'u', 4}, TFT_I64}, {{'u', 8}, TFT_I64},
};

static bool is(element type, char kind, int bytes)
{
    return type.kind == kind && type.bytes == bytes;
}

element element_of(tft_dtype dtype)
{
    for (int i = 0; i < TFT_COUNT(known); i++) {
        if (known[i].dtype == dtype) return known[i].type;
    }
    return (element){0};
}

tft_dtype element_dtype(element type)
{
    for (int i = 0; i < TFT_COUNT(known); i++) {
        if (is(type, known[i].type.kind, known[i].type.bytes)) return known[i].dtype;
    }
    return 0;
}

void elements_swap(void *values, element type, int64_t count)
{
    int parts = type.kind == 'c' ? 2 : 1;
    int bytes = type.bytes / parts;
    for (int64_t i = 0; i < count * parts; i++) {
        if (bytes == 2) ((uint16_t *)values)[i] = __builtin_bswap16(((uint16_t *)values)[i]);
        if (bytes == 4) ((uint32_t *)values)[i] = __builtin_bswap32(((uint32_t *)values)[i]);
        if (bytes == 8) ((uint64_t *)values)[i] = __builtin_bswap64(((uint64_t *)values)[i]);
    }
}

static float from_bf16(uint16_t bits)
{
    float value = 0;
    memcpy(&value, &(uint32_t){(uint32_t)bits << 16}, sizeof value);
    return value;
}

static float from_f16(uint16_t bits)
{
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    float size = exponent ? (float)(1024 + fraction) * 0x1p-25f * (float)(1U << exponent) : (float)fraction * 0x1p-24f;
    if (exponent == 31) size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

#define CONVERT(kind, from, to, read)                                                   \
    for (int64_t i = 0, end = is(type, (kind), sizeof(from)) ? count : 0; i < end; i++) \
    ((to *)out)[i * stride] = (to)read(((const from *)values)[i])

/* Of these loops, only the one for `type` runs. */
#define CONVERT_INTEGERS(to)       \
    CONVERT('b', uint8_t, to, !!); \
    CONVERT('u', uint8_t, to, +);  \
    CONVERT('u', uint16_t, to, +); \
    CONVERT('u', uint32_t, to, +); \
    CONVERT('u', uint64_t, to, +); \
    CONVERT('i', int8_t, to, +);   \
    CONVERT('i', int16_t, to, +);  \
    CONVERT('i', int32_t, to, +);  \
    CONVERT('i', int64_t, to, +)

#define CONVERT_FLOATS(to)                 \
    CONVERT('f', uint16_t, to, from_f16);  \
    CONVERT('B', uint16_t, to, from_bf16); \
    CONVERT('f', float, to, +);            \
    CONVERT('f', double, to, +)

bool elements_convert(const void *values, element type, int64_t count, tft_dtype dtype, void *out, int64_t stride)
{
    if (is(element_of(dtype), type.kind, type.bytes)) {
        size_t bytes = (size_t)type.bytes;
        if (stride == 1) memcpy(out, values, (size_t)count * bytes);
        for (int64_t i = 0; stride != 1 && i < count; i++)
            memcpy((char *)out + i * stride * type.bytes, (const char *)values + i * type.bytes, bytes);
    } else if (dtype == TFT_F64) {
        CONVERT_INTEGERS(double);
        CONVERT_FLOATS(double);
    } else if (dtype == TFT_F32) {
        CONVERT_INTEGERS(float);
        CONVERT_FLOATS(float);
    } else if (dtype == TFT_I32) {
        CONVERT('i', int16_t, int32_t, +);
        CONVERT('u', uint16_t, int32_t, +);
    } else {
        CONVERT('u', uint32_t, int64_t, +);
        CONVERT('u', uint64_t, int64_t, +);
        for (int64_t i = 0; i < count; i++) {
            if (((const int64_t *)out)[i * stride] < 0) return false;
        }
    }
    return true;
}
