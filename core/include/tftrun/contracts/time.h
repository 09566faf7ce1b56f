/* The times of contracts/table.h as calendar fields and as text. */
#ifndef TFTRUN_CONTRACTS_TIME_H
#define TFTRUN_CONTRACTS_TIME_H

#include <stdio.h>
#include <tftrun/contracts/table.h>
#include <time.h>

#define TFT_SECOND INT64_C(1000000)
#define TFT_HOUR (3600 * TFT_SECOND)
#define TFT_DAY (24 * TFT_HOUR)

/* Never negative, for a positive period. */
static inline int64_t tft_phase(int64_t value, int64_t period)
{
    int64_t rest = value % period;
    return rest < 0 ? rest + period : rest;
}

static inline struct tm tft_time_fields(int64_t time)
{
    time_t seconds = (time_t)((time - tft_phase(time, TFT_SECOND)) / TFT_SECOND);
    struct tm fields = {0};
    gmtime_r(&seconds, &fields);
    return fields;
}

/* Midnight at the start of a day. A month or a day past its range carries over, and day 0 is the last of
 * the month before. */
static inline int64_t tft_time_of_date(int64_t year, int64_t month, int64_t day)
{
    /* Years that start in March have their leap day last. */
    int64_t months = 12 * year + month - 3;
    int64_t from_march = tft_phase(months, 12);
    int64_t years = (months - from_march) / 12 + 400;
    int64_t days = 365 * years + years / 4 - years / 100 + years / 400 + (153 * from_march + 2) / 5 + day;
    return (days - 865566) * TFT_DAY;
}

typedef struct tft_time_text {
    char text[96];
} tft_time_text;

/* ISO 8601, or the integer. */
static inline tft_time_text tft_time_format(int64_t time, tft_time_kind kind)
{
    tft_time_text out;
    if (kind == TFT_TIME_INTEGER) {
        snprintf(out.text, sizeof out.text, "%lld", (long long)time);
        return out;
    }
    struct tm fields = tft_time_fields(time);
    char fraction[16] = "";
    if (tft_phase(time, TFT_SECOND)) snprintf(fraction, sizeof fraction, ".%06d", (int)tft_phase(time, TFT_SECOND));
    int length =
        snprintf(out.text, sizeof out.text, "%04d-%02d-%02d", fields.tm_year + 1900, fields.tm_mon + 1, fields.tm_mday);
    if (kind == TFT_TIME_DATE) return out;
    snprintf(out.text + length, sizeof out.text - (size_t)length, "T%02d:%02d:%02d%s%s", fields.tm_hour, fields.tm_min,
             fields.tm_sec, fraction, kind == TFT_TIME_UTC ? "Z" : "");
    return out;
}

#endif
