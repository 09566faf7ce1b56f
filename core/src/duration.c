/* Durations in settings. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <tftrun/c_locale.h>
#include <tftrun/contracts/time.h>

#define MOST_MONTHS 1200.0
#define MOST_MICROSECONDS (36524.25 * TFT_DAY)

static bool is_among(const char *word, const char *names, int (*compare)(const char *, const char *, size_t))
{
    for (size_t length = 0; *names; names += length + (names[length] == ' ')) {
        length = strcspn(names, " ");
        if (length == strlen(word) && compare(word, names, length) == 0) return true;
    }
    return false;
}

/* The short names are pandas', where m and M differ. */
static const tft_duration *find_unit(const char *word)
{
    static const struct {
        const char *exact_names;
        const char *names;
        tft_duration size;
    } units[] = {
        {"us", "microsecond microseconds", {1}},
        {"ms", "millisecond milliseconds", {1000}},
        {"", "s sec second seconds", {TFT_SECOND}},
        {"m T", "min mins minute minutes", {60 * TFT_SECOND}},
        {"", "h hr hour hours hourly", {TFT_HOUR}},
        {"", "d day days daily", {TFT_DAY}},
        {"", "w week weeks weekly", {7 * TFT_DAY}},
        {"M MS ME", "mo month months monthly", {.months = 1}},
        {"", "q quarter quarters quarterly", {.months = 3}},
        {"", "y year years yearly", {.months = 12}},
    };
    for (int i = 0; i < TFT_COUNT(units); i++) {
        if (is_among(word, units[i].exact_names, strncmp) || is_among(word, units[i].names, strncasecmp))
            return &units[i].size;
    }
    return NULL;
}

bool tft_duration_parse(const char *text, tft_duration *out_duration)
{
    TFT_USE_C_LOCALE();
    /* ISO 8601 writes five minutes as PT5M, and five months as P5M. */
    bool iso_clock = strncmp(text, "PT", 2) == 0;
    char *word = (char *)text + (iso_clock ? 2 : *text == 'P');
    double count = isdigit((unsigned char)*word) ? strtod(word, &word) : 1;
    word += strspn(word, " ");
    const tft_duration *unit = find_unit(iso_clock && strcmp(word, "M") == 0 ? "min" : word);
    if (!unit) return false;
    double size = count * (double)(unit->months ? unit->months : unit->microseconds);
    if (round(size) < 1 || size > (unit->months ? MOST_MONTHS : MOST_MICROSECONDS) || fabs(size - round(size)) > 1e-3)
        return false;
    *out_duration = unit->months ? (tft_duration){.months = llround(size)} : (tft_duration){llround(size)};
    return true;
}
