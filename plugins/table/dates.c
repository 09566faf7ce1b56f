/* Times as people write them: a date, with an optional time of day and zone. */
#include <string.h>
#include <strings.h>

#include "cells.h"

#define MINUTE (60 * TFT_SECOND)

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
    for (*out_value = 0; count < most && is_digit(**text); count++) *out_value = 10 * *out_value + *(*text)++ - '0';
    return count;
}

static bool take(const char **text, const char *word)
{
    bool found = (**text | 0x20) == (*word | 0x20) && strncasecmp(*text, word, strlen(word)) == 0;
    if (found) *text += strlen(word);
    return found;
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while ((unsigned char)text[length] >= 0x80 || (unsigned)((text[length] | 0x20) - 'a') < 26) length++;
    return length;
}

/* Whether one of the space-separated `names` starts with the word. */
static bool starts_a_name(const char *word, size_t length, const char *names)
{
    for (const char *name = names; name; name = strchr(name + 1, ' ')) {
        if (strncasecmp(word, name + (*name == ' '), length) == 0) return true;
    }
    return false;
}

/* In English, German, French, Spanish, Italian, Portuguese, Dutch and Scandinavian, from three letters on. */
static bool take_month(const char **text, int *out_month)
{
    static const char *const names[] = {
        "january januari jänner janvier enero gennaio janeiro",
        "february februari février f\xE9vrier fevrier febrero febbraio fevereiro",
        "march märz m\xE4rz maerz mrz mars marzo março maart mrt marts",
        "april avril abril aprile",
        "may maio mayo maggio mei maj",
        "june juni juin junio giugno junho",
        "july juli juillet julio luglio julho",
        "augusti augustus août ao\xFBt aout agosto",
        "september septembre septiembre settembre setembro",
        "october oktober octobre octubre ottobre outubro",
        "november novembre noviembre novembro",
        "december dezember décembre d\351cembre decembre diciembre dicembre dezembro desember",
    };
    size_t length = word_length(*text);
    int matches = 0;
    for (int i = 0; length >= 3 && i < TFT_COUNT(names); i++) {
        if (!starts_a_name(*text, length, names[i])) continue;
        *out_month = i + 1;
        matches++;
    }
    if (matches == 1) *text += length;
    return matches == 1;
}

int month_named(const char *text)
{
    int month = 0;
    return take_month(&text, &month) ? month : 0;
}

static void skip_weekday(const char **text)
{
    size_t length = word_length(*text);
    if (length < 3 || !starts_a_name(*text, length, "monday tuesday wednesday thursday friday saturday sunday")) return;
    *text += length;
    *text += strspn(*text, ",. ");
}

/* What may stand between a date's parts. Beside a month's name, as in 01JAN2024, nothing need. */
static bool take_gap(const char **text, const date_part *before)
{
    bool is_ordinal = before->digits && (take(text, "st") || take(text, "nd") || take(text, "rd") || take(text, "th"));
    if (take(text, " de ") || take(text, " of ") || take(text, "年") || take(text, "月")) return true;
    size_t gap = 0;
    while (gap < 2 && (*text)[gap] && strchr("-/., ", (*text)[gap])) gap++;
    *text += gap;
    return gap || is_ordinal || !before->digits || word_length(*text);
}

static written_date split_date(const char *text)
{
    skip_weekday(&text);
    written_date date = {.rest = text};
    for (; date.count < 3; date.count++) {
        date_part *part = &date.parts[date.count];
        if (date.count && !take_gap(&text, part - 1)) break;
        part->digits = take_digits(&text, 4, &part->value);
        /* The hour of "Jan 5 10:00:00 2024" is not its year. */
        if (part->digits ? *text == ':' && part->digits < 4 : !take_month(&text, &part->value)) break;
        date.rest = text;
    }
    if (!take(&date.rest, "日") && !take(&date.rest, "月") && date.count == 3) take(&date.rest, ".");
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
    /* With a short year, 21/03/04 could be a day or a year first, unless the last part can be no day. */
    bool year_is_last = date.parts[2].digits == 4 || date.parts[2].value > 31;
    if (date.parts[0].value > 12 && year_is_last) *out_order = ORDER_DMY;
    if (date.parts[0].value > 31 && !year_is_last) *out_order = ORDER_YMD;
    if (date.parts[1].value > 12) *out_order = ORDER_MDY;
    return true;
}

static bool make_date(date_part year, int month, int day, int64_t *out_time)
{
    if (year.digits == 2) year.value += year.value < 69 ? 2000 : 1900;
    if ((year.digits != 2 && year.digits != 4) || day < 1 || month < 1 || month > 12) return false;
    *out_time = tft_time_of_date(year.value, month, day);
    return *out_time < tft_time_of_date(year.value, month + 1, 1);
}

static bool month_value(const written_date *date, bool short_months, int64_t *out_time)
{
    bool year_first = date->parts[0].digits == 4;
    date_part year = date->parts[!year_first];
    if (year.digits != 4 && !(short_months && !date->parts[0].digits)) return false;
    return make_date(year, date->parts[year_first].value, 1, out_time);
}

static bool day_value(const written_date *date, date_order order, int64_t *out_time)
{
    static const int positions[][3] = {[ORDER_YMD] = {0, 1, 2}, [ORDER_DMY] = {2, 1, 0}, [ORDER_MDY] = {2, 0, 1}};
    const date_part *parts = date->parts;
    bool short_year_first = order == ORDER_YMD && parts[0].digits && parts[2].digits != 4;
    if (!is_all_short_numbers(date) && !short_year_first)
        order = parts[0].digits == 4 ? ORDER_YMD : parts[0].digits ? ORDER_DMY : ORDER_MDY;
    if (order == ORDER_UNKNOWN) return false;
    const int *position = positions[order];
    return parts[position[2]].digits &&
           make_date(parts[position[0]], parts[position[1]].value, parts[position[2]].value, out_time);
}

/* The first week of an ISO year is the one that holds 4 January, and a week belongs to the year of its Thursday. */
bool time_of_week(int year, int week, int64_t *out_time)
{
    int64_t fourth = tft_time_of_date(year, 1, 4);
    int64_t a_monday = 4 * TFT_DAY;
    *out_time = fourth - tft_phase(fourth - a_monday, 7 * TFT_DAY) + (week - 1) * (7 * TFT_DAY);
    return week >= 1 && *out_time + 3 * TFT_DAY < tft_time_of_date(year + 1, 1, 1);
}

/* 2024Q1, Q1 2024, 2024-W05 and 2024M01, as their first days. */
static bool parse_period(const char *text, int64_t *out_time)
{
    date_part year = {0};
    year.digits = take_digits(&text, 4, &year.value);
    text += year.digits && (*text == '-' || *text == ' ');
    int months = take(&text, "Q") ? 3 : take(&text, "M") ? 1 : 0;
    int number = 0;
    if ((!months && !take(&text, "W")) || !take_digits(&text, 2, &number)) return false;
    if (!year.digits && *text && strchr("-/ ", *text++)) year.digits = take_digits(&text, 4, &year.value);
    if (*text || year.digits != 4) return false;
    return months ? make_date(year, months * (number - 1) + 1, 1, out_time)
                  : time_of_week(year.value, number, out_time);
}

static bool take_half_of_day(const char **text, int *hour, bool *out_found)
{
    const char *next = *text;
    if (!take(&next, " ")) take(&next, "\xE2\x80\xAF");
    bool after_noon = take(&next, "PM") || take(&next, "p.m.");
    *out_found = after_noon || take(&next, "AM") || take(&next, "a.m.");
    if (!*out_found) return true;
    *text = next;
    bool valid = *hour >= 1 && *hour <= 12;
    *hour = *hour % 12 + 12 * after_noon;
    return valid;
}

static int64_t take_fraction(const char **text)
{
    int64_t fraction = 0;
    if ((**text != '.' && **text != ',') || !is_digit((*text)[1])) return 0;
    ++*text;
    for (int64_t unit = TFT_SECOND / 10; is_digit(**text); unit /= 10) fraction += unit * (*(*text)++ - '0');
    return fraction;
}

/* 9:30, 09.30.00, 093000 or 9 PM. `may_be_bare` allows the hour alone. */
static bool take_clock(const char **text, bool may_be_bare, int64_t *time)
{
    int hour = 0;
    int minute = 0;
    int second = 0;
    if (!take_digits(text, 2, &hour)) return false;
    const char *mark = **text == ':' ? ":" : **text == '.' ? "." : NULL;
    bool has_minutes = mark ? take(text, mark) : is_digit(**text);
    if (has_minutes && take_digits(text, 2, &minute) != 2) return false;
    if (has_minutes && (mark ? take(text, mark) : is_digit(**text))) {
        if (take_digits(text, 2, &second) != 2) return false;
        *time += take_fraction(text);
    }
    bool has_half = false;
    if (!take_half_of_day(text, &hour, &has_half) || !(has_minutes || has_half || may_be_bare)) return false;
    *time += hour * TFT_HOUR + minute * MINUTE + second * TFT_SECOND;
    return (hour < 24 || (hour == 24 && !minute && !second)) && minute < 60 && second < 60;
}

/* Only abbreviations with one common meaning: CST and IST have several. */
static bool take_zone_name(const char **text, int64_t *out_offset)
{
    static const struct {
        const char *name;
        int hours;
    } zones[] = {{"Z", 0},    {"UTC", 0},   {"GMT", 0},   {"WET", 0},  {"WEST", 1}, {"BST", 1},
                 {"CET", 1},  {"CEST", 2},  {"MEZ", 1},   {"MESZ", 2}, {"EET", 2},  {"EEST", 3},
                 {"JST", 9},  {"AEST", 10}, {"AEDT", 11}, {"EST", -5}, {"EDT", -4}, {"CDT", -5},
                 {"MST", -7}, {"MDT", -6},  {"PST", -8},  {"PDT", -7}};
    size_t length = word_length(*text);
    for (int i = 0; length && i < TFT_COUNT(zones); i++) {
        if (length != strlen(zones[i].name) || !take(text, zones[i].name)) continue;
        *out_offset = zones[i].hours * TFT_HOUR;
        return true;
    }
    return false;
}

static bool take_offset(const char **text, int64_t *out_offset)
{
    int sign = take(text, "+") ? 1 : take(text, "-") ? -1 : 0;
    int hours = 0;
    int minutes = 0;
    if (!sign || !take_digits(text, 2, &hours)) return false;
    if ((take(text, ":") || is_digit(**text)) && take_digits(text, 2, &minutes) != 2) return false;
    *out_offset = sign * (hours * TFT_HOUR + minutes * MINUTE);
    return hours <= 14 && minutes < 60;
}

/* An interval, such as 09:00 - 10:00, stands for its start. */
static bool starts_end_of_interval(const char *text)
{
    return (take(&text, " - ") || take(&text, " – ") || take(&text, "–")) && is_digit(*text);
}

/* Takes the rest of the cell. After an offset may come the zone's name, as Go, Java and JavaScript write it. */
static bool parse_zone(const char *text, written_time *time)
{
    if (!*text || starts_end_of_interval(text)) return true;
    time->kind = TFT_TIME_UTC;
    take(&text, " ");
    if (take_zone_name(&text, &time->offset) && !*text) return true;
    if (time->offset || !take_offset(&text, &time->offset)) return false;
    return !*text || *text == '[' || (text[0] == ' ' && (text[1] == '(' || word_length(text + 1)));
}

bool parse_clock(const char *text, written_time *time)
{
    time->kind = TFT_TIME_LOCAL;
    const char *rest = text;
    if (!take_clock(&rest, false, &time->local)) return false;
    /* With no date and no seconds, 09:00-10:00 is an interval too, and no offset. */
    bool is_interval =
        rest - text <= 5 && memchr(text, ':', (size_t)(rest - text)) && rest[0] == '-' && is_digit(rest[1]);
    return is_interval || parse_zone(rest, time);
}

/* "Mon Jan  1 10:00:00 UTC 2024", as the C library and `date` write it. */
static bool parse_year_last(written_date *date, written_time *out)
{
    const char *text = date->rest;
    int64_t clock = 0;
    if (!take(&text, " ") || !take_clock(&text, false, &clock) || !take(&text, " ")) return false;
    out->kind = take_zone_name(&text, &out->offset) && take(&text, " ") ? TFT_TIME_UTC : TFT_TIME_LOCAL;
    date->count = 3;
    date->parts[2].digits = take_digits(&text, 4, &date->parts[2].value);
    if (*text || date->parts[2].digits != 4 || !day_value(date, ORDER_UNKNOWN, &out->local)) return false;
    out->local += clock;
    return true;
}

/* The 20240131 of 20240131T0930. */
static bool take_compact_date(const char **text, int64_t *out_time)
{
    int digits = 0;
    return take_digits(text, 8, &digits) == 8 && **text &&
           make_date((date_part){digits / 10000, 4}, digits / 100 % 100, digits % 100, out_time);
}

bool parse_date(const char *text, date_order order, bool short_months, written_time *out)
{
    *out = (written_time){.kind = TFT_TIME_DATE};
    written_date date = split_date(text);
    const char *rest = date.rest;
    if (date.count == 2) {
        /* With a point, 2020.5 would pass for May. */
        bool is_number = date.parts[0].digits == 4 && date.parts[1].digits && strpbrk(text, ".,");
        return *rest ? parse_year_last(&date, out) : !is_number && month_value(&date, short_months, &out->local);
    }
    if (date.count < 2) {
        rest = text;
        if (!take_compact_date(&rest, &out->local)) return parse_period(text, &out->local);
    } else if (!day_value(&date, order, &out->local)) {
        return false;
    }
    if (!*rest) return true;
    out->kind = TFT_TIME_LOCAL;
    size_t gap = take(&rest, " at ") ? 0 : strchr("Tt_:-", *rest) ? 1 : strspn(rest, ", ");
    if (!gap && rest == date.rest) return false;
    rest += gap;
    return take_clock(&rest, rest[-1] == 'T' || rest[-1] == ' ', &out->local) && parse_zone(rest, out);
}
