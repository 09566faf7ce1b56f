/* Times that are written as numbers: steps, 20240131, spreadsheet serials and Unix time. */
#include <stdlib.h>

#include "cells.h"

#define BILLION INT64_C(1000000000)

bool parse_counted(const char *text, counted *out)
{
    *out = (counted){0};
    int sign = *text == '-' ? -1 : 1;
    text += *text == '-' || *text == '+';
    for (; is_digit(*text); text++, out->digits++) {
        if (__builtin_mul_overflow(out->whole, 10, &out->whole) ||
            __builtin_add_overflow(out->whole, sign * (*text - '0'), &out->whole)) {
            return false;
        }
    }
    if (*text == '.' || *text == ',') {
        text++;
        for (int64_t unit = BILLION / 10; is_digit(*text); text++, unit /= 10) {
            out->billionths += sign * unit * (*text - '0');
            out->decimals += unit > 0;
        }
    }
    return out->digits && !*text;
}

/* YYYYMM, and then as many of DD, hh, mm and ss as there are digits for. */
static bool compact_time(counted count, written_time *out)
{
    enum { MONTH, DAY, HOUR, MINUTE, SECOND, PARTS };
    if (count.billionths || count.digits % 2 || count.digits < 6 || count.digits > 14) return false;
    int64_t parts[PARTS] = {[DAY] = 1};
    int64_t year = count.whole;
    for (int part = count.digits / 2 - 3; part >= MONTH; part--, year /= 100) parts[part] = year % 100;
    if (year < 1800 || year >= 2200 || parts[MONTH] < 1 || parts[MONTH] > 12 || parts[DAY] < 1) return false;
    int64_t date = tft_time_of_date(year, parts[MONTH], parts[DAY]);
    int64_t clock = parts[HOUR] * TFT_HOUR + (60 * parts[MINUTE] + parts[SECOND]) * TFT_SECOND;
    *out = (written_time){date + clock, 0, count.digits > 8 ? TFT_TIME_LOCAL : TFT_TIME_DATE};
    return date < tft_time_of_date(year, parts[MONTH] + 1, 1) && clock <= TFT_DAY && parts[MINUTE] < 60 &&
           parts[SECOND] < 60;
}

/* A fraction of a day has few digits, so 0.0417 is the roundest time that it could stand for: 01:00:00. */
static int64_t clock_of_fraction(counted count)
{
    const int64_t units[] = {60 * TFT_SECOND, TFT_SECOND, TFT_SECOND / 1000};
    int64_t clock = count.billionths * (TFT_DAY / TFT_SECOND) / (BILLION / TFT_SECOND);
    int64_t last_digit = TFT_DAY;
    for (int i = 0; i < count.decimals; i++) last_digit /= 10;
    for (int i = 0; i < TFT_COUNT(units); i++) {
        int64_t rounded = (clock + units[i] / 2) / units[i] * units[i];
        if (llabs(rounded - clock) <= last_digit) return rounded;
    }
    return clock;
}

/* Days from 30 December 1899, which is right from March 1900 on. */
static bool serial_time(counted count, written_time *out)
{
    enum { UNIX_EPOCH = 25569, YEAR_10000 = 2958466 };
    if (count.whole < 0 || count.billionths < 0 || count.whole >= YEAR_10000) return false;
    int64_t clock = count.billionths ? clock_of_fraction(count) : 0;
    *out = (written_time){(count.whole - UNIX_EPOCH) * TFT_DAY + clock, 0, clock ? TFT_TIME_LOCAL : TFT_TIME_DATE};
    return true;
}

static bool unix_time(counted count, time_format format, written_time *out)
{
    *out = (written_time){count.whole / 1000, 0, TFT_TIME_UTC};
    if (format != FORMAT_UNIX_NS) {
        int64_t unit = format == FORMAT_UNIX ? TFT_SECOND : format == FORMAT_UNIX_MS ? 1000 : 1;
        if (__builtin_mul_overflow(count.whole, unit, &out->local) ||
            __builtin_add_overflow(out->local, count.billionths * unit / BILLION, &out->local)) {
            return false;
        }
    }
    return out->local >= tft_time_of_date(1, 1, 1) && out->local < tft_time_of_date(10000, 1, 1);
}

bool time_from_count(counted count, time_format format, written_time *out)
{
    if (format == FORMAT_COMPACT) return compact_time(count, out);
    if (format == FORMAT_WEEK) {
        *out = (written_time){.kind = TFT_TIME_DATE};
        return !count.billionths && count.whole > 180000 && count.whole < 220000 &&
               time_of_week((int)count.whole / 100, (int)count.whole % 100, &out->local);
    }
    if (format == FORMAT_EXCEL) return serial_time(count, out);
    if (format != FORMAT_INTEGER) return unix_time(count, format, out);
    /* A spreadsheet may save the integer 7 as 7.0. */
    *out = (written_time){count.whole, 0, TFT_TIME_INTEGER};
    return !count.billionths && count.digits <= MOST_INTEGER_DIGITS;
}
