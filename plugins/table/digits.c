/* Numbers as the fewest digits that read back the same, laid out as by %g. Of several such, the nearest is taken.
 *
 * The digits are found as in R. Giulietti, "The Schubfach way to render doubles": the value and the two ends of the
 * interval that rounds to it are scaled by a power of ten, so that the interval holds at most one multiple of ten. */
#include <float.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "cells.h"

typedef unsigned __int128 uint128;

enum { LOWEST_POWER = -292, HIGHEST_POWER = 324, LIMBS = 20, MOST_DIGITS = 17 };

/* The first 128 bits of each power of ten, rounded up. They are written once. */
static uint128 powers[HIGHEST_POWER - LOWEST_POWER + 1];

/* `limbs` is a whole number, low part first, of over 128 bits. */
static uint128 first_bits(const uint64_t limbs[LIMBS], bool is_exact)
{
    int top = LIMBS - 1;
    while (!limbs[top]) top--;
    int shift = __builtin_clzll(limbs[top]);
    uint128 third = (uint128)limbs[top - 2] << shift;
    for (int i = 0; i < top - 2; i++) is_exact = is_exact && !limbs[i];
    uint128 bits = ((uint128)limbs[top] << 64 | limbs[top - 1]) << shift | third >> 64;
    return bits + !(is_exact && !(uint64_t)third);
}

static void make_powers(void)
{
    uint64_t rising[LIMBS] = {[2] = 1};
    for (int power = 0; power <= HIGHEST_POWER; power++) {
        powers[power - LOWEST_POWER] = first_bits(rising, true);
        uint128 carry = 0;
        for (int i = 0; i < LIMBS; i++, carry >>= 64) {
            carry += (uint128)rising[i] * 10;
            rising[i] = (uint64_t)carry;
        }
    }
    uint64_t falling[LIMBS] = {[LIMBS - 1] = 1};
    for (int power = -1; power >= LOWEST_POWER; power--) {
        uint128 rest = 0;
        for (int i = LIMBS - 1; i >= 0; i--, rest %= 10) {
            rest = rest << 64 | falling[i];
            falling[i] = (uint64_t)(rest / 10);
        }
        powers[power - LOWEST_POWER] = first_bits(falling, false);
    }
}

/* The top 64 bits of the product, made odd if any was lost. */
static inline uint64_t scale(uint128 power, uint64_t value)
{
    uint128 product = (power >> 64) * value + ((uint128)(uint64_t)power * value >> 64);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

/* digits times 10^exponent */
typedef struct decimal {
    uint64_t digits;
    int exponent;
} decimal;

/* For significand times 2^exponent. At a power of two the neighbour below is half as far as the one above. */
static inline decimal shortest(uint64_t significand, int exponent, bool is_lopsided)
{
    int tens = (exponent * 1262611 - (is_lopsided ? 524031 : 0)) >> 22;
    int shift = exponent + ((-tens * 1741647) >> 19) + 1;
    uint128 power = powers[-tens - LOWEST_POWER];
    /* These three count quarters. A tie rounds to an even significand, so an odd one lacks its interval's ends. */
    uint64_t value = scale(power, 4 * significand << shift);
    uint64_t lowest = scale(power, (4 * significand - 2 + is_lopsided) << shift) + (significand & 1);
    uint64_t highest = scale(power, (4 * significand + 2) << shift) - (significand & 1);

    uint64_t below = value / 4;
    uint64_t nearest = below + (value % 4 + (below & 1) > 2);
    nearest += (4 * nearest < lowest) - (4 * nearest > highest);
    uint64_t rounded = highest / 40 * 10;
    return (decimal){4 * rounded >= lowest && below >= 10 ? rounded : nearest, tens};
}

static inline decimal decimal_of_bits(uint64_t bits, int fraction_bits, int lowest_exponent)
{
    uint64_t one = UINT64_C(1) << fraction_bits;
    uint64_t fraction = bits & (one - 1);
    int field = (int)(bits >> fraction_bits);
    if (!field) return shortest(fraction, lowest_exponent, false);
    return shortest(one | fraction, lowest_exponent + field - 1, !fraction && field > 1);
}

static inline decimal decimal_of(double size, bool single)
{
    union {
        double value;
        uint64_t bits;
    } wide = {size};
    union {
        float value;
        uint32_t bits;
    } narrow = {single ? (float)size : 0};
    if (single) return decimal_of_bits(narrow.bits, FLT_MANT_DIG - 1, FLT_MIN_EXP - FLT_MANT_DIG);
    return decimal_of_bits(wide.bits, DBL_MANT_DIG - 1, DBL_MIN_EXP - DBL_MANT_DIG);
}

/* One digit in each byte, the first in the lowest. Each step halves all parts of the word at once. */
static inline uint64_t eight_digits(uint64_t value)
{
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t high = (fours * 10486 >> 20) & UINT64_C(0x0000007F0000007F);
    uint64_t twos = high | (fours - 100 * high) << 16;
    high = (twos * 103 >> 10) & UINT64_C(0x000F000F000F000F);
    return high | (twos - 10 * high) << 8;
}

/* Writes MOST_DIGITS digits, and returns how many come before the zeros at the end. */
static inline int write_digits(uint64_t value, char *text)
{
    const uint64_t zeros = UINT64_C(0x3030303030303030);
    uint64_t middle = eight_digits(value / 100000000 % 100000000);
    uint64_t last = eight_digits(value % 100000000);
    text[0] = (char)('0' + value / UINT64_C(10000000000000000));
    memcpy(text + 1, &(uint64_t){middle | zeros}, 8);
    memcpy(text + 9, &(uint64_t){last | zeros}, 8);
    if (last) return MOST_DIGITS - __builtin_clzll(last) / 8;
    return middle ? 9 - __builtin_clzll(middle) / 8 : 1;
}

static size_t write_exponent(int exponent, char *text)
{
    int size = exponent < 0 ? -exponent : exponent;
    size_t length = 0;
    text[length++] = 'e';
    text[length++] = exponent < 0 ? '-' : '+';
    if (size >= 100) text[length++] = (char)('0' + size / 100);
    text[length++] = (char)('0' + size / 10 % 10);
    text[length++] = (char)('0' + size % 10);
    return length;
}

/* Moves the digits after the first `whole` aside. All moves have one size, which spares them a loop. */
static inline size_t insert_point(char *text, int count, int whole)
{
    if (count <= whole) return (size_t)whole;
    char rest[16];
    memcpy(rest, text + whole, sizeof rest);
    memcpy(text + whole + 1, rest, sizeof rest);
    text[whole] = '.';
    return (size_t)count + 1;
}

static inline size_t lay_out(decimal number, int plain_digits, char *text)
{
    while (number.digits < UINT64_C(1000000000000000)) {
        number.digits *= 10;
        number.exponent--;
    }
    bool is_short = number.digits < UINT64_C(10000000000000000);
    uint64_t digits = is_short ? 10 * number.digits : number.digits;
    int exponent = number.exponent + MOST_DIGITS - 1 - is_short;
    if (exponent < 0 && exponent >= -4) {
        static const char start[8] = {'0', '.', '0', '0', '0'};
        memcpy(text, start, sizeof start);
        int length = 1 - exponent + write_digits(digits, text + 1 - exponent);
        return (size_t)length;
    }
    int count = write_digits(digits, text);
    if (exponent >= 0 && (exponent < plain_digits || exponent < count)) return insert_point(text, count, exponent + 1);
    size_t length = insert_point(text, count, 1);
    return length + write_exponent(exponent, text + length);
}

size_t format_number(double value, bool single, char text[NUMBER_TEXT_BYTES])
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (isnan(value)) return 0;
    if (single) value = (float)value;
    size_t sign = signbit(value) != 0;
    double size = fabs(value);
    text[0] = '-';
    if (size < 10 && size == (int)size) {
        text[sign] = (char)('0' + (int)size);
        return sign + 1;
    }
    if (isinf(size)) {
        memcpy(text + sign, "inf", sizeof "inf");
        return sign + 3;
    }
    pthread_once(&once, make_powers);
    return sign + lay_out(decimal_of(size, single), single ? FLT_DIG : DBL_DIG, text + sign);
}
