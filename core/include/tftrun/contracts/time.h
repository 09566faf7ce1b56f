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

/* One of the two is 0. This struct never grows. */
typedef struct tft_duration {
    int64_t microseconds;
    int64_t months;
} tft_duration;

/* Reads 30s, 5min, 1.5h, 1d, weekly, 3 months, PT5M and the like. False for other text, and for over 100 years. */
TFT_API bool tft_duration_parse(const char *text, tft_duration *out_duration);

/* A time zone's rules. It never changes, so threads may share it. */
typedef struct tft_zone tft_zone;

/* Takes a name of the system's zoneinfo (under $TZDIR, if that is set) such as Europe/Copenhagen, or UTC, or a
 * fixed offset such as +01:00 or UTC-5. The zone lives in `arena`. An unknown name is bad input. */
TFT_API TFT_CHECKED tft_error *tft_zone_load(tft_arena *arena, const char *name, const tft_zone **out_zone);

/* How far the zone's clocks are ahead of UTC at an instant: the local time is `utc` plus this. */
TFT_API int64_t tft_zone_offset(const tft_zone *zone, int64_t utc);

/* The instants at which the zone's clocks show `local`, earliest first, and their count. That is 2 in an hour
 * that repeats. It is 0 in an hour that is skipped, and both are then the instant by the clock before the change. */
TFT_API int tft_zone_to_utc(const tft_zone *zone, int64_t local, int64_t out_utc[2]);

/* An instant as the zone's clocks show it, with their offset: 2024-03-31T03:00:00+02:00. */
TFT_API tft_time_text tft_zone_format(const tft_zone *zone, int64_t utc);

#endif
