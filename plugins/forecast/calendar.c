/* Known inputs that follow from the time alone. A cycle is a sine and a cosine; the weekday is a category. */
#include "forecast.h"

#define MEAN_YEAR (INT64_C(31556952) * TFT_SECOND)

const char *const calendar_names[CALENDAR_COUNT] = {"hour", "weekday", "year", "season"};

/* A cycle is worth an input once the data has been through it twice. */
static void choose_by_step(const series_set *set, fitting *fit)
{
    const time_step *step = &set->columns.step;
    int64_t longest = 0;
    for (int i = 0; i < set->count; i++) longest = tft_max(longest, set->series[i].history);
    double length = step_length(step);
    double span = length * (double)longest;
    fit->calendar[CALENDAR_SEASON] = fit->season > 1 && fit->season != usual_season(step) && step->unit == STEP_FIXED;
    if (step->kind == TFT_TIME_INTEGER) return;
    fit->calendar[CALENDAR_HOUR] = length < (double)TFT_DAY && span >= (double)(2 * TFT_DAY);
    fit->calendar[CALENDAR_WEEKDAY] = length < (double)(7 * TFT_DAY) && span >= (double)(14 * TFT_DAY);
    fit->calendar[CALENDAR_YEAR] = length < 0.9 * (double)MEAN_YEAR && span >= 1.99 * (double)MEAN_YEAR;
}

tft_error *choose_calendar(const tft_node *node, const series_set *set, fitting *fit)
{
    int count = 0;
    const char *const *names = tft_node_strings(node, "calendar", &count);
    for (int i = 0; i < count; i++) {
        if (strcmp(names[i], "auto") == 0) choose_by_step(set, fit);
    }
    for (int i = 0; i < count; i++) {
        for (int input = 0; input < CALENDAR_COUNT; input++)
            fit->calendar[input] |= strcmp(names[i], calendar_names[input]) == 0;
    }
    bool needs_dates = fit->calendar[CALENDAR_HOUR] || fit->calendar[CALENDAR_WEEKDAY] || fit->calendar[CALENDAR_YEAR];
    if (needs_dates && set->columns.step.kind == TFT_TIME_INTEGER)
        return tft_bad_input("the times are integers, so the only calendar input is season");
    return NULL;
}

int calendar_levels(const fitting *fit, int64_t *out_levels)
{
    int count = 0;
    for (int input = 0; input < CALENDAR_COUNT; input++) {
        if (!fit->calendar[input]) continue;
        if (out_levels && input == CALENDAR_WEEKDAY) out_levels[count] = 7;
        count += input == CALENDAR_WEEKDAY ? 1 : 2;
    }
    return count;
}

static float *add_cycle(float *out_values, int64_t position, int64_t period)
{
    double angle = 2 * M_PI * (double)tft_phase(position, period) / (double)period;
    out_values[0] = (float)sin(angle);
    out_values[1] = (float)cos(angle);
    return out_values + 2;
}

void calendar_values(const fitting *fit, int64_t time, float *out_values)
{
    /* Monday, 5 January 1970: a start from which working days can be counted. */
    const int64_t monday = 4 * TFT_DAY;
    if (fit->calendar[CALENDAR_HOUR]) out_values = add_cycle(out_values, time, TFT_DAY);
    if (fit->calendar[CALENDAR_WEEKDAY]) {
        int64_t weekday = (tft_phase(time, 7 * TFT_DAY) / TFT_DAY + 3) % 7;
        *out_values++ = (float)weekday;
    }
    if (fit->calendar[CALENDAR_YEAR]) out_values = add_cycle(out_values, time, MEAN_YEAR);
    if (!fit->calendar[CALENDAR_SEASON]) return;
    const time_step *step = &fit->columns.step;
    int64_t start = step->unit == STEP_FIXED ? tft_phase(time, step->size) : monday - 7 * TFT_DAY * 52 * 2000;
    add_cycle(out_values, steps_between(step, start, time), fit->season);
}
