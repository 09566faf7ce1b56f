/* The shortest form of numbers, held to the C library at the values where such algorithms go wrong. */
#include "../plugins/table/digits.c" /* NOLINT(bugprone-suspicious-include) */

#include "support.h"

static const char *text_of(double value, bool single)
{
    static char text[NUMBER_TEXT_BYTES + 1];
    text[format_number(value, single, text)] = 0;
    return text;
}

static bool reads_as(const char *text, double value, bool single)
{
    return single ? strtof(text, NULL) == (float)value : strtod(text, NULL) == value;
}

static int significant_digits(const char *text)
{
    int count = 0;
    int zeros = 0;
    for (text += strspn(text, "-0."); *text && *text != 'e'; text++) {
        count += *text != '.';
        if (*text != '.') zeros = *text == '0' ? zeros + 1 : 0;
    }
    return count - zeros;
}

/* The text reads back, one digit fewer does not, and the nearest number of its length is taken if that reads back. */
static void check_number(double value, bool single)
{
    if (!isfinite(value) || value == 0) return;
    const char *text = text_of(value, single);
    int digits = significant_digits(text);
    char shorter[40];
    char nearest[40];
    snprintf(shorter, sizeof shorter, "%.*e", (int)tft_max(digits - 2, 0), value);
    snprintf(nearest, sizeof nearest, "%.*e", digits - 1, value);
    bool is_shortest = digits == 1 || !reads_as(shorter, value, single);
    bool is_nearest = !reads_as(nearest, value, single) || strtold(nearest, NULL) == strtold(text, NULL);
    if (!reads_as(text, value, single) || !is_shortest || !is_nearest) ck_abort_msg("%a is written as %s", value, text);
}

static void check_neighbours(double value)
{
    const double doubles[] = {nextafter(value, 0), value, nextafter(value, INFINITY)};
    for (int i = 0; i < TFT_COUNT(doubles); i++) check_number(doubles[i], false);
    if (value > FLT_MAX) return;
    const float singles[] = {nextafterf((float)value, 0), (float)value, nextafterf((float)value, INFINITY)};
    for (int i = 0; i < TFT_COUNT(singles); i++) check_number(singles[i], true);
}

START_TEST(powers_of_two_and_of_ten_and_their_neighbours)
{
    for (int exponent = -1074; exponent < 1024; exponent++) check_neighbours(ldexp(1, exponent));
    for (int exponent = -323; exponent < 309; exponent++) check_neighbours(pow(10, exponent));
    for (int count = 1; count < 2000; count++) {
        check_number(count * DBL_TRUE_MIN, false);
        check_number(count * (double)FLT_TRUE_MIN, true);
        check_neighbours(count / 100.0);
    }
}
END_TEST

START_TEST(random_bits)
{
    const char *more = getenv("TFTRUN_TEST_NUMBERS");
    for (uint64_t i = 0; i < (more ? strtoull(more, NULL, 10) : 20000); i++) {
        uint64_t bits = tft_hash(TFT_HASH_START, &i, sizeof i) * UINT64_C(0x9E3779B97F4A7C15);
        double wide = 0;
        float narrow = 0;
        memcpy(&wide, &bits, sizeof wide);
        memcpy(&narrow, &bits, sizeof narrow);
        check_number(wide, false);
        check_number(narrow, true);
        check_number(ldexp((double)(bits >> 11), (int)(i % 80) - 70), false);
    }
}
END_TEST

START_TEST(layout)
{
    static const char *const texts[] = {"0",
                                        "-0",
                                        "7",
                                        "10",
                                        "-120",
                                        "0.1",
                                        "0.0001",
                                        "1e-05",
                                        "-0.00012345678901234567",
                                        "100000000000000",
                                        "1e+15",
                                        "1234567890123456",
                                        "12345678901234568",
                                        "1.2345678901234568e+17",
                                        "1e+23",
                                        "5e-324",
                                        "1.7976931348623157e+308",
                                        "0.30000000000000004",
                                        "inf",
                                        "-inf"};
    for (int i = 0; i < TFT_COUNT(texts); i++) ck_assert_str_eq(text_of(strtod(texts[i], NULL), false), texts[i]);
    ck_assert_str_eq(text_of(NAN, false), "");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, powers_of_two_and_of_ten_and_their_neighbours);
    tcase_add_test(tests, random_bits);
    tcase_add_test(tests, layout);
}
