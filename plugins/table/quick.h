/* The commonest forms of numbers and times, straight from the file's bytes. Each function gives exactly what its twin
 * in cells.h would, or returns false and leaves the cell to that twin. A cell is followed by a byte that is no digit.
 */
#ifndef QUICK_H
#define QUICK_H

#include <endian.h>
#include <float.h>
#include <string.h>

#include "cells.h"

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

static inline raw_cell without_quotes(raw_cell cell)
{
    while (cell.size && *cell.start == ' ') cell = (raw_cell){cell.start + 1, cell.size - 1};
    bool quoted = cell.size >= 2 && cell.start[0] == '"' && cell.start[cell.size - 1] == '"';
    return quoted ? (raw_cell){cell.start + 1, cell.size - 2} : cell;
}

/* Eight bytes, the first lowest, with each digit as its value. */
static inline uint64_t load_digits(const char *text)
{
    uint64_t word;
    memcpy(&word, text, sizeof word);
    return le64toh(word) ^ EACH_BYTE('0');
}

/* The top bit of each byte that was no digit. Only the lowest is sure, since a carry may spoil those above it. */
static inline uint64_t non_digits(uint64_t word)
{
    return ((word + EACH_BYTE(0x76)) | word) & EACH_BYTE(0x80);
}

/* Neighbouring digits become pairs, pairs become fours, and those the number. */
static inline uint64_t value_of_digits(uint64_t word)
{
    word = word * (10 << 8 | 1) >> 8 & UINT64_C(0x00FF00FF00FF00FF);
    word = word * (100 << 16 | 1) >> 16 & UINT64_C(0x0000FFFF0000FFFF);
    return word * (UINT64_C(10000) << 32 | 1) >> 32;
}

static const uint64_t whole_powers[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};

/* Appends a run of digits to *value, which wraps after 19 of them, and returns its end. */
static inline const char *append_digits(const char *text, uint64_t *value)
{
    uint64_t word = load_digits(text);
    for (; !non_digits(word); word = load_digits(text += 8)) *value = *value * whole_powers[8] + value_of_digits(word);
    int count = __builtin_ctzll(non_digits(word)) / 8;
    *value = *value * whole_powers[count] + value_of_digits(word << 8 << (56 - 8 * count));
    return text + count;
}

/* A branch on the sign would be mispredicted. */
static const double signs[] = {1, -1};

/* Every one of these is exact. */
static const double powers_of_ten[] = {1,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                       1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* 1 / power is at least bits / 2^shift, and at most one of those bits more. */
typedef struct reciprocal {
    uint64_t bits;
    int shift;
} reciprocal;

#define RECIPROCAL(power)                                                                                            \
    {                                                                                                                \
        (uint64_t)((((__uint128_t)1 << (127 - __builtin_clzll(power))) - 1) / (power)), 127 - __builtin_clzll(power) \
    }

/* digits / 10^decimals, from a product that is known to two units of its 63 bits. Both ends of that span nearly always
 * round to the same double, which is then the right one. */
static inline bool divide_digits(uint64_t digits, int decimals, double *out_value)
{
    static const reciprocal of_fives[] = {RECIPROCAL(1),
                                          RECIPROCAL(5),
                                          RECIPROCAL(25),
                                          RECIPROCAL(125),
                                          RECIPROCAL(625),
                                          RECIPROCAL(3125),
                                          RECIPROCAL(15625),
                                          RECIPROCAL(78125),
                                          RECIPROCAL(390625),
                                          RECIPROCAL(1953125),
                                          RECIPROCAL(9765625),
                                          RECIPROCAL(48828125),
                                          RECIPROCAL(244140625),
                                          RECIPROCAL(1220703125),
                                          RECIPROCAL(6103515625),
                                          RECIPROCAL(30517578125),
                                          RECIPROCAL(152587890625),
                                          RECIPROCAL(762939453125),
                                          RECIPROCAL(3814697265625),
                                          RECIPROCAL(19073486328125),
                                          RECIPROCAL(95367431640625),
                                          RECIPROCAL(476837158203125),
                                          RECIPROCAL(2384185791015625),
                                          RECIPROCAL(11920928955078125),
                                          RECIPROCAL(59604644775390625),
                                          RECIPROCAL(298023223876953125),
                                          RECIPROCAL(1490116119384765625),
                                          RECIPROCAL(7450580596923828125)};
    if (decimals >= TFT_COUNT(of_fives)) return false;
    int zeros = __builtin_clzll(digits | 1);
    int64_t product = (int64_t)((__uint128_t)(digits << zeros) * of_fives[decimals].bits >> 65);
    uint64_t scale_bits = (uint64_t)(1023 + 65 - of_fives[decimals].shift - zeros - decimals) << 52;
    double scale = 0;
    memcpy(&scale, &scale_bits, sizeof scale);
    *out_value = (double)product * scale;
    return !digits || (product < INT64_MAX - 2 && (double)product == (double)(product + 2));
}

/* One operation on exact operands rounds correctly. */
static inline bool multiply_digits(uint64_t digits, int exponent, double *out_value)
{
    if (exponent >= TFT_COUNT(powers_of_ten) || digits >> DBL_MANT_DIG) return false;
    *out_value = (double)(int64_t)digits * powers_of_ten[exponent];
    return true;
}

static inline bool quick_magnitude(const char *text, const char *end, char decimal, double *out_value)
{
    uint64_t digits = 0;
    const char *next = append_digits(text, &digits);
    int64_t count = next - text;
    int64_t exponent = 0;
    if (!count) return false;
    if (*next == decimal && next < end) {
        const char *first = next + 1;
        const char *significant = first;
        if (!digits && count == 1) {
            while (*significant == '0') significant++;
            count = 0;
        }
        next = append_digits(significant, &digits);
        count += next - significant;
        exponent = first - next;
    }
    if (next < end && (*next | 0x20) == 'e') {
        bool negative = next[1] == '-';
        const char *first = next + 1 + (negative || next[1] == '+');
        uint64_t written = 0;
        next = append_digits(first, &written);
        if (next == first || next - first > 3) return false;
        exponent += negative ? -(int64_t)written : (int64_t)written;
    }
    if (next != end || count > 19) return false;
    return exponent < 0 ? divide_digits(digits, (int)-exponent, out_value)
                        : multiply_digits(digits, (int)exponent, out_value);
}

/* The cell is not empty. `decimal` is 0 to take no mark. */
static inline bool quick_number(raw_cell cell, char decimal, double *out_value)
{
    bool negative = *cell.start == '-';
    double magnitude = 0;
    if (!quick_magnitude(cell.start + negative, cell.start + cell.size, decimal, &magnitude)) return false;
    *out_value = signs[negative] * magnitude;
    return true;
}

static inline bool quick_count(raw_cell cell, counted *out)
{
    uint64_t value = 0;
    if (append_digits(cell.start, &value) != cell.start + cell.size) return false;
    *out = (counted){.whole = (int64_t)value, .digits = (int)cell.size};
    return cell.size <= 19 && value <= INT64_MAX;
}

/* Two digits, or a negative number. */
static inline int two_digits(const char *text)
{
    return is_digit(text[0]) && is_digit(text[1]) ? 10 * (text[0] - '0') + text[1] - '0' : -10000;
}

static inline int take_one_or_two_digits(const char **text)
{
    if (!is_digit(**text)) return -1;
    int value = *(*text)++ - '0';
    return is_digit(**text) ? 10 * value + *(*text)++ - '0' : value;
}

/* h:mm[:ss[.fff]][Z|+hh:mm], added to a date. */
static inline bool quick_clock(const char *text, const char *end, written_time *time)
{
    int hour = take_one_or_two_digits(&text);
    if (hour < 0 || hour > 23 || *text != ':') return false;
    int minute = two_digits(text + 1);
    int second = 0;
    text += 3;
    bool has_seconds = text < end && *text == ':';
    if (has_seconds) {
        second = two_digits(text + 1);
        text += 3;
        if (text + 1 < end && *text == '.' && is_digit(text[1])) {
            text++;
            for (int unit = TFT_SECOND / 10; is_digit(*text); unit /= 10) time->local += unit * (*text++ - '0');
        }
    }
    if ((unsigned)minute > 59 || (unsigned)second > 59) return false;
    time->local += (3600 * hour + 60 * minute + second) * TFT_SECOND;
    time->kind = text == end ? TFT_TIME_LOCAL : TFT_TIME_UTC;
    if (text == end || (text + 1 == end && *text == 'Z')) return true;
    if (!has_seconds || text + 6 != end || (*text != '+' && *text != '-') || text[3] != ':') return false;
    int hours = two_digits(text + 1);
    int minutes = two_digits(text + 4);
    time->offset = (*text == '-' ? -60 : 60) * (60 * hours + minutes) * TFT_SECOND;
    return (unsigned)hours <= 14 && (unsigned)minutes <= 59;
}

/* hh:mm or hh:mm:ss as the whole of a cell. Returns its seconds, or -1. */
static inline int quick_seconds(const char *text, size_t size)
{
    const uint64_t colons = (uint64_t)(':' ^ '0') << 16 | (uint64_t)(':' ^ '0') << 40;
    const uint64_t highest = UINT64_C(0x0905000905000902);
    uint64_t word = (load_digits(text) ^ colons) & (size == 5 ? UINT64_C(0xFFFFFFFFFF) : UINT64_MAX);
    if ((size != 5 && size != 8) || (((word + EACH_BYTE(0x7F) - highest) | word) & EACH_BYTE(0x80))) return -1;
    word = word * 10 + (word >> 8);
    int hour = (int)(word & 0xFF);
    return hour < 24 ? 3600 * hour + 60 * (int)(word >> 24 & 0xFF) + (int)(word >> 48 & 0xFF) : -1;
}

/* The month of the row above, which is nearly always this row's too. It starts zeroed. */
typedef struct month_cache {
    int year, month, days;
    int64_t start;
} month_cache;

static inline bool quick_day(month_cache *cache, int year, int month, int day, int64_t *out_time)
{
    if (year != cache->year || month != cache->month) {
        if (year < 0 || month < 1 || month > 12) return false;
        int64_t start = tft_time_of_date(year, month, 1);
        *cache = (month_cache){year, month, (int)((tft_time_of_date(year, month + 1, 1) - start) / TFT_DAY), start};
    }
    *out_time = cache->start + (day - 1) * TFT_DAY;
    return day >= 1 && day <= cache->days;
}

static inline bool is_date_mark(char byte)
{
    return byte == '-' || byte == '/' || byte == '.';
}

/* Three numbers with a year of four digits, and any time that quick_clock takes. */
static inline bool quick_date(raw_cell cell, date_order order, month_cache *cache, written_time *out)
{
    const char *text = cell.start;
    const char *end = text + cell.size;
    int year = 100 * two_digits(text) + two_digits(text + 2);
    bool year_first = year >= 0 && is_date_mark(text[4]);
    if (!year_first && order != ORDER_DMY && order != ORDER_MDY) return false;
    text += year_first ? 5 : 0;
    int first = take_one_or_two_digits(&text);
    if (!is_date_mark(*text++)) return false;
    int second = take_one_or_two_digits(&text);
    if (!year_first) {
        if (!is_date_mark(*text)) return false;
        year = 100 * two_digits(text + 1) + two_digits(text + 3);
        text += 5;
    }
    bool day_first = !year_first && order == ORDER_DMY;
    *out = (written_time){.kind = TFT_TIME_DATE};
    if (!quick_day(cache, year, day_first ? second : first, day_first ? first : second, &out->local)) return false;
    return text == end || (text < end && (*text == ' ' || *text == 'T') && quick_clock(text + 1, end, out));
}

#endif
