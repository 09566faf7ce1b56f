/* Arithmetic on the grid of times. */
#include "time_step.h"

#include <stdlib.h>

/* Step numbers start this far back, so that none is negative. Saved models depend on it. */
#define NUMBERING_START (FIRST_MONDAY - 2000 * 52 * WEEK)

time_step working_days(time_step step)
{
    step.unit = STEP_WEEKDAYS;
    step.size = TFT_DAY;
    step.session_count = 1;
    step.sessions[0] = (session){0, 5};
    return step;
}

int64_t clock_of(const time_step *step, int64_t time)
{
    return step->zone && step->kind == TFT_TIME_UTC ? time + tft_zone_offset(step->zone, time) : time;
}

int64_t time_of_clock(const time_step *step, int64_t clock)
{
    int64_t instants[2] = {clock};
    if (step->zone && step->kind == TFT_TIME_UTC) tft_zone_to_utc(step->zone, clock, instants);
    return instants[0];
}

static int64_t onto_grid(const time_step *step, int64_t time)
{
    return step->on_clock ? clock_of(step, time) : time;
}

bool is_month_end(int64_t clock)
{
    return tft_time_fields(clock + TFT_DAY).tm_mday == 1;
}

int nominal_day(const time_step *step, int64_t clock)
{
    int day = tft_time_fields(clock).tm_mday;
    return day >= 28 && day < step->day && is_month_end(clock) ? step->day : day;
}

int64_t day_in_month(step_unit unit, int64_t clock, int64_t months, int day)
{
    struct tm date = tft_time_fields(clock);
    int64_t first = tft_time_of_date(date.tm_year + 1900, date.tm_mon + 1 + months, 1);
    int64_t last = tft_time_of_date(date.tm_year + 1900, date.tm_mon + 2 + months, 0);
    if (unit == STEP_FIRST_WORKDAYS) return first + (weekday_of(first) > 4 ? 7 - weekday_of(first) : 0) * TFT_DAY;
    if (unit == STEP_LAST_WORKDAYS) return last - tft_max(weekday_of(last) - 4, 0) * TFT_DAY;
    return unit == STEP_MONTH_ENDS ? last : tft_min(first + (day - 1) * TFT_DAY, last);
}

static int64_t months_between(int64_t first, int64_t clock)
{
    struct tm from = tft_time_fields(first);
    struct tm to = tft_time_fields(clock);
    return 12 * ((int64_t)to.tm_year - from.tm_year) + to.tm_mon - from.tm_mon;
}

int64_t open_steps(const time_step *step)
{
    int64_t count = 0;
    for (int i = 0; i < step->session_count; i++) count += step->sessions[i].count;
    return count;
}

/* The number of the last open step that starts at or before `clock`. */
static int64_t session_number(const time_step *step, int64_t clock)
{
    int64_t in_week = tft_phase(clock - NUMBERING_START, WEEK) / step->size;
    int64_t number = floor_divide(clock - NUMBERING_START, WEEK) * open_steps(step) - 1;
    for (int i = 0; i < step->session_count && step->sessions[i].first <= in_week; i++)
        number += tft_min(in_week - step->sessions[i].first + 1, step->sessions[i].count);
    return number;
}

static int64_t session_clock(const time_step *step, int64_t number)
{
    int64_t open = tft_max(open_steps(step), 1);
    int64_t rest = tft_phase(number, open);
    const session *part = step->sessions;
    for (; rest >= part->count; part++) rest -= part->count;
    return NUMBERING_START + floor_divide(number, open) * WEEK + (part->first + rest) * step->size;
}

/* How many holidays come no later than a step. With `is_open_number`, that step's number does not count them. */
static int64_t holidays_until(const time_step *step, int64_t number, bool is_open_number)
{
    int64_t low = 0;
    for (int64_t high = step->closed_count; low < high;) {
        int64_t middle = (low + high) / 2;
        if (step->closed[middle] - (is_open_number ? middle : 0) <= number) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static int64_t open_number(const time_step *step, int64_t clock)
{
    int64_t number = session_number(step, clock);
    return number - holidays_until(step, number, false);
}

int64_t step_time(const time_step *step, int64_t first, int64_t count)
{
    int64_t start = onto_grid(step, first);
    int64_t clock = 0;
    if (step->unit == STEP_FIXED) {
        clock = (int64_t)((uint64_t)start + (uint64_t)count * (uint64_t)step->size);
    } else if (counts_months(step)) {
        clock = day_in_month(step->unit, start, count * step->size, nominal_day(step, start));
        clock += tft_phase(start, TFT_DAY);
    } else {
        int64_t number = open_number(step, start) + count;
        clock = session_clock(step, number + holidays_until(step, number, true)) + tft_phase(start, step->size);
    }
    return step->on_clock ? time_of_clock(step, clock) : clock;
}

/* Whole steps, where a time counts for its month on whichever day it is. */
static int64_t steps_between(const time_step *step, int64_t first, int64_t time)
{
    int64_t start = onto_grid(step, first);
    int64_t clock = onto_grid(step, time);
    if (step->unit == STEP_FIXED) return floor_divide(clock - start, step->size);
    if (counts_months(step)) return floor_divide(months_between(start, clock), step->size);
    return open_number(step, clock - tft_phase(start, step->size)) - open_number(step, start);
}

int64_t step_of(const time_step *step, int64_t first, int64_t time)
{
    if (step->binned) return steps_between(step, first, time);
    if (step->unit == STEP_FIXED) return steps_between(step, first, time + (step->size - 1) / 2);
    int64_t count = steps_between(step, first, time);
    int64_t off = time - step_time(step, first, count);
    if (!off) return count;
    int64_t other = off > 0 ? count + 1 : count - 1;
    return llabs(time - step_time(step, first, other)) < llabs(off) ? other : count;
}

int64_t step_number(const time_step *step, int64_t time)
{
    int64_t clock = onto_grid(step, time);
    if (step->unit == STEP_FIXED) return floor_divide(clock, step->size);
    return counts_months(step) ? months_between(NUMBERING_START, clock) / step->size : session_number(step, clock);
}

int64_t step_length(const time_step *step)
{
    return counts_months(step) ? step->size * MEAN_MONTH : step->size;
}

/* The steps of the fullest day. */
static int64_t session_season(const time_step *step)
{
    int64_t most = 0;
    for (int64_t day = FIRST_MONDAY; day < FIRST_MONDAY + WEEK; day += TFT_DAY)
        most = tft_max(most, session_number(step, day + TFT_DAY - 1) - session_number(step, day - 1));
    return most > 1 ? most : open_steps(step);
}

int64_t usual_season(const time_step *step)
{
    if (step->kind == TFT_TIME_INTEGER) return 1;
    if (counts_months(step)) return 12 % step->size ? 1 : 12 / step->size;
    if (step->unit != STEP_FIXED) return session_season(step);
    if (step->size == WEEK) return 52;
    if (step->size == TFT_DAY) return 7;
    return TFT_DAY % step->size ? 1 : TFT_DAY / step->size;
}
