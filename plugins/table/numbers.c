/* Numbers as people write them. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "csv.h"

enum { LONGEST_NUMBER = 400 };

bool is_missing_marker(const csv_table *table, const char *text)
{
    for (int i = 0; i < table->missing_count; i++) {
        if (strcmp(text, table->missing_values[i]) == 0) return true;
    }
    return !*text;
}

/* Exact when the digits fit in 53 bits, since a power of ten up to 10^22 is exact too. */
static bool parse_plain(const char *text, char decimal, double *out_value)
{
    static const double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    const char *next = text + (*text == '-');
    const char *mark = NULL;
    int64_t digits = 0;
    int count = 0;
    for (; count < TFT_COUNT(powers); next++) {
        if (*next == decimal && !mark) {
            mark = next;
            continue;
        }
        if (*next < '0' || *next > '9') break;
        digits = 10 * digits + (*next - '0');
        count++;
    }
    if (*next || !count || count == TFT_COUNT(powers)) return false;
    *out_value = (*text == '-' ? -1 : 1) * ((double)digits / powers[mark ? next - mark - 1 : 0]);
    return true;
}

/* The bytes of the thousands separator at `text`, or 0. */
static size_t group_mark_bytes(const char *text, char decimal)
{
    static const char *const marks[] = {",", ".", " ", "'", "\xC2\xA0", "\xA0", "\xE2\x80\xAF", "\xE2\x80\x99"};
    for (int i = 0; i < TFT_COUNT(marks); i++) {
        if (*text != decimal && strncmp(text, marks[i], strlen(marks[i])) == 0) return strlen(marks[i]);
    }
    return 0;
}

/* Takes a sign, thousands in groups of three, a decimal mark and an exponent. */
static bool parse_grouped(const char *text, char decimal, double *out_value)
{
    static const char *const digits = "0123456789";
    char plain[LONGEST_NUMBER + 1];
    size_t length = 0;
    if (strlen(text) > LONGEST_NUMBER) return false;
    bool typeset_minus = strncmp(text, "\xE2\x88\x92", 3) == 0;
    if (*text == '-' || typeset_minus) plain[length++] = '-';
    text += typeset_minus ? 3 : *text == '-' || *text == '+';
    size_t group = strspn(text, digits);
    for (bool may_group = group >= 1 && group <= 3 && *text != '0';; group = 3) {
        memcpy(plain + length, text, group);
        length += group;
        text += group;
        size_t mark = may_group ? group_mark_bytes(text, decimal) : 0;
        if (!mark || strspn(text + mark, digits) != 3) break;
        text += mark;
    }
    if (*text == decimal) plain[length++] = '.';
    text += *text == decimal;
    if (text[strspn(text, "0123456789eE+-")]) return false;
    memcpy(plain + length, text, strlen(text) + 1);
    char *end = NULL;
    *out_value = strtod(plain, &end);
    return end != plain && !*end && isfinite(*out_value);
}

char decimal_shown_by(const char *text)
{
    double value = 0;
    bool with_point = parse_grouped(text, '.', &value);
    bool with_comma = parse_grouped(text, ',', &value);
    if (with_point == with_comma) return 0;
    return with_point ? '.' : ',';
}

static bool parse_word(const char *text, double *out_value)
{
    static const char *const missing[] = {"NA", "NaN", "-NaN", "N/A", "#N/A", "<NA>", "null", "None", "\\N", "-"};
    static const char *const truths[] = {"false", "true", "no", "yes"};
    *out_value = NAN;
    for (int i = 0; i < TFT_COUNT(missing); i++) {
        if (strcasecmp(text, missing[i]) == 0) return true;
    }
    for (int i = 0; i < TFT_COUNT(truths); i++) {
        *out_value = i % 2;
        if (strcasecmp(text, truths[i]) == 0) return true;
    }
    return false;
}

tft_error *parse_number(const char *text, char decimal, double *out_value)
{
    if (decimal == DECIMAL_IN_DOUBT) {
        if (strchr(text, '.') && parse_grouped(text, ',', out_value))
            return tft_bad_input("the point in \"%.80s\" may mark decimals or thousands; set decimal=. or decimal=,",
                                 text);
        decimal = 0;
    }
    char mark = decimal == ',' ? ',' : '.';
    if (parse_plain(text, mark, out_value)) return NULL;
    bool has_comma = strchr(text, ',') != NULL;
    if ((decimal || !has_comma) && (parse_grouped(text, mark, out_value) || parse_word(text, out_value))) return NULL;
    if (!parse_grouped(text, '.', out_value) && !parse_grouped(text, ',', out_value))
        return tft_bad_input("\"%.80s\" is not a number", text);
    if (!decimal)
        return tft_bad_input("the comma in \"%.80s\" may mark decimals or thousands; set decimal=, or decimal=.", text);
    return tft_bad_input(
        "\"%.80s\" is not a number with the decimal mark \"%c\" that this file has; see the setting decimal", text,
        decimal);
}
