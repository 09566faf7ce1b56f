/* Times and steps in settings and in messages. */
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "series.h"

tft_time_text time_text(const time_step *step, int64_t time)
{
    return step->zone && step->kind == TFT_TIME_UTC ? tft_zone_format(step->zone, time)
                                                    : tft_time_format(time, step->kind);
}

static tft_time_text counted(int64_t count, const char *name, const char *ending)
{
    tft_time_text out;
    snprintf(out.text, sizeof out.text, "%lld %s%s%s", (long long)count, name, count == 1 ? "" : "s", ending);
    return out;
}

tft_time_text duration_text(int64_t duration, tft_time_kind kind)
{
    static const char *const names[] = {"day", "hour", "minute", "second", "millisecond", "microsecond"};
    static const int64_t lengths[] = {TFT_DAY, TFT_HOUR, MINUTE, TFT_SECOND, 1000, 1};
    if (kind == TFT_TIME_INTEGER) return tft_time_format(duration, kind);
    int unit = 0;
    while (duration % lengths[unit]) unit++;
    return counted(duration / lengths[unit], names[unit], "");
}

tft_time_text step_text(const time_step *step)
{
    static const char *const endings[STEP_UNIT_COUNT] = {
        "", "", "", "", ", at the month's end", ", on the first working day", ", on the last working day"};
    if (step->by_rows) return counted(1, "row", "");
    if (step->unit == STEP_WEEKDAYS) return counted(1, "working day", "");
    if (counts_months(step)) return counted(step->size, "month", endings[step->unit]);
    tft_time_text out = duration_text(step->size, step->kind);
    size_t used = strlen(out.text);
    if (step->unit == STEP_SESSIONS)
        snprintf(out.text + used, sizeof out.text - used, ", %lld in a week", (long long)open_steps(step));
    return out;
}

static bool names_working_days(const char *text)
{
    static const char *const names[] = {"b", "workday", "workdays", "weekday", "weekdays"};
    text += *text == 'P';
    text += *text == '1';
    text += strspn(text, " ");
    for (int i = 0; i < TFT_COUNT(names); i++) {
        if (strcasecmp(text, names[i]) == 0) return true;
    }
    return false;
}

static tft_error *parse_integer_step(const char *text, time_step *step)
{
    char *end = NULL;
    step->unit = STEP_FIXED;
    step->size = strtoll(text, &end, 10);
    if (!*end && step->size > 0 && step->size < FARTHEST_TIME) return NULL;
    return tft_bad_input("step is \"%.100s\", but the times are integers, so it must be a whole number or rows", text);
}

tft_error *parse_step(const char *text, time_step *step)
{
    step->by_rows = strcasecmp(text, "rows") == 0;
    if (step->by_rows) return NULL;
    if (step->kind == TFT_TIME_INTEGER) return parse_integer_step(text, step);
    if (names_working_days(text)) {
        *step = working_days(*step);
        return NULL;
    }
    tft_duration duration;
    if (!tft_duration_parse(text, &duration)) {
        return tft_bad_input("step is \"%.100s\", but must be rows, workday, or a duration such as 30s, 5min, 1h, 1d, "
                             "1w, 1month or 1y",
                             text);
    }
    step->unit = duration.months ? STEP_MONTHS : STEP_FIXED;
    step->size = duration.months ? duration.months : duration.microseconds;
    if (step->kind != TFT_TIME_DATE || step->unit != STEP_FIXED || step->size % TFT_DAY == 0) return NULL;
    return tft_bad_input("step is \"%.100s\", but the times are whole days; a column of the time of day belongs in "
                         "time too, as in time=Date,Time",
                         text);
}

int64_t time_now(const time_step *step)
{
    time_t now = time(NULL);
    if (step->kind == TFT_TIME_UTC) return now * TFT_SECOND;
    if (step->zone) return now * TFT_SECOND + tft_zone_offset(step->zone, now * TFT_SECOND);
    struct tm fields = {0};
    localtime_r(&now, &fields);
    return (now + fields.tm_gmtoff) * TFT_SECOND;
}

/* Returns what follows the date and the time of day, or NULL. */
static const char *parse_clock(const char *text, int64_t *out_clock)
{
    struct tm fields = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &fields);
    if (!rest || fields.tm_year < -900) return NULL;
    *out_clock = tft_time_of_date(fields.tm_year + 1900, fields.tm_mon + 1, fields.tm_mday);
    if (tft_time_fields(*out_clock).tm_mday != fields.tm_mday) return NULL;
    if (*rest != 'T' && *rest != ' ') return rest;
    rest = strptime(rest + 1, "%H:%M", &fields);
    *out_clock += fields.tm_hour * TFT_HOUR + fields.tm_min * MINUTE;
    if (!rest || *rest != ':' || !isdigit((unsigned char)rest[1])) return rest;
    char *end = NULL;
    double seconds = strtod(rest + 1, &end);
    if (seconds > 60) return NULL;
    *out_clock += llround(seconds * (double)TFT_SECOND);
    return end;
}

static tft_error *parse_integer_time(const char *name, const char *text, int64_t *out_time)
{
    char *end = NULL;
    *out_time = strtoll(text, &end, 10);
    if (end != text && !*end && *out_time > -FARTHEST_TIME && *out_time < FARTHEST_TIME) return NULL;
    return tft_bad_input("%s is \"%.100s\", but the table's times are integers", name, text);
}

tft_error *parse_time_setting(const series_set *set, const char *name, const char *text, int64_t *out_time)
{
    const time_step *step = &set->columns.step;
    if (step->kind == TFT_TIME_INTEGER) return parse_integer_time(name, text, out_time);
    *out_time = time_now(step);
    if (strcmp(text, "now") == 0) return NULL;
    int64_t clock = floor_divide(clock_of(step, *out_time), TFT_DAY) * TFT_DAY;
    if (strcmp(text, "yesterday") == 0) clock -= TFT_DAY;
    const char *rest = strcmp(text, "today") == 0 || strcmp(text, "yesterday") == 0 ? "" : parse_clock(text, &clock);
    *out_time = time_of_clock(step, clock);
    if (rest && !*rest) return NULL;
    struct tm offset = {0};
    rest = rest ? strptime(rest, "%z", &offset) : NULL;
    if (!rest || *rest) {
        return tft_bad_input(
            "%s is \"%.100s\", but must be now, today, yesterday, or a time such as 2024-03-31 or 2024-03-31T14:00",
            name, text);
    }
    *out_time = clock - offset.tm_gmtoff * TFT_SECOND;
    if (step->kind == TFT_TIME_UTC) return NULL;
    return tft_bad_input("%s is \"%.100s\", but the table's times have no zone", name, text);
}
