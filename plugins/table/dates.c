/* Times as people write them: an integer, or a date with an optional time of day and zone. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <tftrun/contracts/time.h>

#include "csv.h"

typedef struct date_part {
    int value;
    int digits; /* 0 for a month's name */
} date_part;

typedef struct written_date {
    date_part parts[3];
    int count;
    const char *rest;
} written_date;

static int take_digits(const char **text, int most, int *out_value)
{
    int count = 0;
    for (*out_value = 0; count < most && isdigit((unsigned char)**text); count++)
        *out_value = 10 * *out_value + *(*text)++ - '0';
    return count;
}

static bool take(const char **text, const char *word)
{
    bool found = strncasecmp(*text, word, strlen(word)) == 0;
    if (found) *text += strlen(word);
    return found;
}

static bool take_month(const char **text, int *out_month)
{
    static const char *const names[] = {"January", "February", "March",     "April",   "May",      "June",
                                        "July",    "August",   "September", "October", "November", "December"};
    size_t length = 0;
    while (isalpha((unsigned char)(*text)[length])) length++;
    for (int i = 0; length >= 3 && i < TFT_COUNT(names); i++) {
        if (strncasecmp(*text, names[i], length) != 0) continue;
        *out_month = i + 1;
        *text += length;
        return true;
    }
    return false;
}

static written_date split_date(const char *text)
{
    written_date date = {.rest = text};
    for (; date.count < 3; date.count++) {
        date_part *part = &date.parts[date.count];
        size_t gap = date.count ? strspn(text, "-/., ") : 0;
        if (date.count && (!gap || gap > 2)) break;
        text += gap;
        part->digits = take_digits(&text, 4, &part->value);
        if (!part->digits && !take_month(&text, &part->value)) break;
        date.rest = text;
    }
    return date;
}

static bool is_all_short_numbers(const written_date *date)
{
    return date->count == 3 && date->parts[0].digits && date->parts[0].digits <= 2 && date->parts[1].digits &&
           date->parts[2].digits;
}

bool needs_date_order(const char *text, date_order *out_order)
{
    written_date date = split_date(text);
    *out_order = ORDER_UNKNOWN;
    if (!is_all_short_numbers(&date)) return false;
    /* With a short year, 21/03/04 could be a day or a year first, so only the setting decides. */
    if (date.parts[0].value > 12 && date.parts[2].digits == 4) *out_order = ORDER_DMY;
    if (date.parts[1].value > 12) *out_order = ORDER_MDY;
    return true;
}

static bool date_value(const written_date *date, date_order order, int64_t *out_time)
{
    static const int positions[][3] = {[ORDER_YMD] = {0, 1, 2}, [ORDER_DMY] = {2, 1, 0}, [ORDER_MDY] = {2, 0, 1}};
    date_part parts[3] = {date->parts[0], date->parts[1], date->parts[2]};
    if (date->count < 2) return false;
    if (date->count == 2) {
        bool year_first = parts[0].digits == 4;
        /* A month alone needs its dash, slash or name, or 2020.5 would pass for May. */
        if (!year_first && parts[1].digits != 4) return false;
        parts[0] = date->parts[!year_first];
        parts[1] = date->parts[year_first];
        parts[2] = (date_part){1, 1};
    }
    bool short_year_first = order == ORDER_YMD && date->count == 3 && parts[0].digits && parts[2].digits != 4;
    if (!is_all_short_numbers(date) && !short_year_first)
        order = parts[0].digits == 4 ? ORDER_YMD : parts[0].digits ? ORDER_DMY : ORDER_MDY;
    if (order == ORDER_UNKNOWN) return false;
    date_part year = parts[positions[order][0]];
    int month = parts[positions[order][1]].value;
    date_part day = parts[positions[order][2]];
    if (year.digits == 2) year.value += year.value < 69 ? 2000 : 1900;
    if ((year.digits != 2 && year.digits != 4) || !day.digits || day.value < 1 || month < 1 || month > 12) return false;
    *out_time = tft_time_of_date(year.value, month, day.value);
    return *out_time < tft_time_of_date(year.value, month + 1, 1);
}

static bool take_clock(const char **text, int64_t *time)
{
    int hour = 0;
    int minute = 0;
    int second = 0;
    if (!take_digits(text, 2, &hour) || !take(text, ":") || take_digits(text, 2, &minute) != 2) return false;
    if (take(text, ":") && take_digits(text, 2, &second) != 2) return false;
    if (take(text, ".") || take(text, ",")) {
        for (int64_t unit = TFT_SECOND / 10; isdigit((unsigned char)**text); unit /= 10)
            *time += unit * (*(*text)++ - '0');
    }
    if (!take(text, " ")) take(text, "\xE2\x80\xAF");
    bool after_noon = take(text, "PM");
    if (after_noon || take(text, "AM")) {
        if (hour < 1 || hour > 12) return false;
        hour = hour % 12 + 12 * after_noon;
    }
    *time += hour * TFT_HOUR + (60 * minute + second) * TFT_SECOND;
    return (hour < 24 || (hour == 24 && !minute && !second)) && minute < 60 && second < 60;
}

static bool take_zone(const char **text, int64_t *time)
{
    take(text, " ");
    bool named = take(text, "Z") || take(text, "UTC") || take(text, "GMT");
    int sign = take(text, "+") ? 1 : take(text, "-") ? -1 : 0;
    if (!sign) return named;
    int hours = 0;
    int minutes = 0;
    if (take_digits(text, 2, &hours) != 2) return false;
    take(text, ":");
    take_digits(text, 2, &minutes);
    *time -= sign * (hours * TFT_HOUR + minutes * (60 * TFT_SECOND));
    return hours < 24 && minutes < 60;
}

/* A spreadsheet may save the integer 7 as 7.0. */
static bool parse_integer(const char *text, int64_t *out_value)
{
    char *end = NULL;
    *out_value = strtoll(text, &end, 10);
    if (end == text || end - text > 18) return false;
    return !*end || ((*end == '.' || *end == ',') && end[1 + strspn(end + 1, "0")] == 0);
}

static bool compact_value(const char *text, int64_t *out_time)
{
    written_date date = {.parts[2] = {1, 1}, .count = 3};
    date.parts[0].digits = take_digits(&text, 4, &date.parts[0].value);
    date.parts[1].digits = take_digits(&text, 2, &date.parts[1].value);
    bool whole = date.parts[1].digits == 2 && (!*text || take_digits(&text, 2, &date.parts[2].value) == 2) && !*text;
    return whole && date.parts[0].value >= 1800 && date.parts[0].value < 2200 && date_value(&date, ORDER_YMD, out_time);
}

bool is_compact_date(const char *text)
{
    int64_t time = 0;
    return compact_value(text, &time);
}

tft_error *parse_time(const char *text, date_order order, int64_t *out_time, tft_time_kind *out_kind)
{
    *out_kind = TFT_TIME_DATE;
    if (order == ORDER_COMPACT)
        return compact_value(text, out_time) ? NULL : tft_bad_input("\"%.80s\" is not a valid date", text);
    *out_kind = TFT_TIME_INTEGER;
    if (parse_integer(text, out_time)) return NULL;
    written_date date = split_date(text);
    const char *rest = date.rest;
    bool valid = date_value(&date, order, out_time) && !(date.count == 2 && strpbrk(text, ".,"));
    *out_kind = *rest ? TFT_TIME_LOCAL : TFT_TIME_DATE;
    if (valid && *rest) {
        rest += *rest == 'T' ? 1 : strspn(rest, ", ");
        valid = take_clock(&rest, out_time);
    }
    if (valid && *rest) {
        *out_kind = TFT_TIME_UTC;
        valid = take_zone(&rest, out_time) && !*rest;
    }
    if (valid) return NULL;
    if (order == ORDER_UNKNOWN && is_all_short_numbers(&date)) {
        return tft_bad_input("\"%.80s\" can be read in more than one way; set date_order to dmy, mdy or ymd", text);
    }
    return tft_bad_input("\"%.80s\" is not a valid date, time or whole number", text);
}
