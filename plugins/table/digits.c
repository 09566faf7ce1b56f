/* Numbers as text: what %g gives with the fewest digits, from those that are always exact on, that read back the same.
 */
#include <math.h>
#include <stdlib.h>

#include "quick.h"

static double times_power_of_ten(double value, int exponent)
{
    return exponent < 0 ? value / powers_of_ten[-exponent] : value * powers_of_ten[exponent];
}

/* Lays out `count` digits, the first of which stands for 10^exponent. */
static size_t lay_out(int64_t value, int count, int exponent, char *text)
{
    char digits[DBL_DIG] = {0};
    bool is_scientific = exponent < -4 || exponent >= count;
    for (int i = count - 1; i >= 0; i--, value /= 10) digits[i] = (char)('0' + value % 10);
    int whole = is_scientific ? 1 : exponent + 1;
    while (count > whole && count > 1 && digits[count - 1] == '0') count--;
    char *out = text;
    for (int i = whole > 0 ? 0 : whole - 1; i < count; i++) {
        if (i == whole) *out++ = '.';
        *out++ = (char)(i < 0 ? '0' : digits[i]);
    }
    if (is_scientific) {
        const char ending[] = {'e', exponent < 0 ? '-' : '+', (char)('0' + abs(exponent) / 10),
                               (char)('0' + abs(exponent) % 10)};
        out = mempcpy(out, ending, sizeof ending);
    }
    return (size_t)(out - text);
}

/* Scaling by an exact power of ten finds the digits, and scaling back is how strtod would read them. Returns 0 for a
 * number that is out of the powers' reach, or that needs more digits than a double holds exactly. */
static size_t format_quickly(double size, bool single, char *text)
{
    if (!(size >= (single ? 1e-13 : 1e-7) && size < 1e15)) return 0;
    int exponent = (int)floor(log10(size));
    for (int count = single ? FLT_DIG : DBL_DIG; count <= (single ? FLT_DECIMAL_DIG : DBL_DIG); count++) {
        double digits = rint(times_power_of_ten(size, count - 1 - exponent));
        if (digits < powers_of_ten[count - 1] || digits >= powers_of_ten[count]) return 0;
        double back = times_power_of_ten(digits, exponent + 1 - count);
        if (single ? (float)back == (float)size : back == size) return lay_out((int64_t)digits, count, exponent, text);
    }
    return 0;
}

size_t format_number(double value, bool single, char text[NUMBER_TEXT_BYTES])
{
    if (isnan(value)) return 0;
    if (single) value = (float)value;
    size_t sign = signbit(value) != 0;
    text[0] = '-';
    text[sign] = '0';
    size_t length = value == 0 ? 1 : format_quickly(fabs(value), single, text + sign);
    if (length) return sign + length;
    for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        length = (size_t)snprintf(text, NUMBER_TEXT_BYTES, "%.*g", digits, value);
        if (single ? strtof(text, NULL) == (float)value : strtod(text, NULL) == value) break;
    }
    return length;
}
