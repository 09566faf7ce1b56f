/* The step between the rows of a series: a fixed length, working days, trading sessions or months. */
#ifndef TIME_STEP_H
#define TIME_STEP_H

#include <tftrun/contracts/time.h>

#define MINUTE (60 * TFT_SECOND)
#define WEEK (7 * TFT_DAY)
#define MEAN_YEAR (INT64_C(31556952) * TFT_SECOND)
#define MEAN_MONTH (MEAN_YEAR / 12)
/* 5 January 1970. Weeks are counted from here. */
#define FIRST_MONDAY (4 * TFT_DAY)
/* No time lies further from 0, so that sums and differences of times cannot overflow. */
#define FARTHEST_TIME (INT64_C(1) << 61)

enum { MAX_SESSIONS = 28, MAX_STEP_MONTHS = 1200 };

typedef enum step_unit {
    STEP_FIXED,
    STEP_WEEKDAYS,
    STEP_SESSIONS,
    STEP_MONTHS, /* this and the rest count months */
    STEP_MONTH_ENDS,
    STEP_FIRST_WORKDAYS,
    STEP_LAST_WORKDAYS,
    STEP_UNIT_COUNT
} step_unit;

/* A part of each week that has rows, in steps from Monday 00:00. */
typedef struct session {
    int64_t first;
    int64_t count;
} session;

typedef struct time_step {
    tft_time_kind kind;
    step_unit unit;
    int64_t size; /* in the time's own unit, or in months */
    int day;      /* 29 to 31: the day of the month that a shorter month's last day stands for. Else 0 */
    int session_count;
    session sessions[MAX_SESSIONS]; /* of working days too */
    bool by_rows;                   /* each row is a step, and the rest of this only extends a series past its end */
    bool binned;                    /* a time belongs to the step that it falls in, and not to the nearest */
    bool aligned;                   /* steps lie on round times, such as whole hours */
    bool on_clock;                  /* steps follow the zone's clocks through their changes */
    const char *zone_name;
    const tft_zone *zone;
    /* Holidays after the last target, as rising step numbers. They belong to a table, and no model keeps them. */
    const int64_t *closed;
    int64_t closed_count;
} time_step;

static inline int64_t floor_divide(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

static inline int64_t common_divisor(int64_t a, int64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* Monday is 0. */
static inline int weekday_of(int64_t clock)
{
    return (int)(tft_phase(clock - FIRST_MONDAY, WEEK) / TFT_DAY);
}

static inline bool counts_months(const time_step *step)
{
    return step->unit >= STEP_MONTHS;
}

/* time_step.c */
time_step working_days(time_step step);
/* What the zone's clocks show at a time, and back. Both change nothing when there is no zone. */
int64_t clock_of(const time_step *step, int64_t time);
int64_t time_of_clock(const time_step *step, int64_t clock);
bool is_month_end(int64_t clock);
/* Midnight of the day that a unit takes in the month of `clock`, or `months` later. STEP_MONTHS takes `day`. */
int64_t day_in_month(step_unit unit, int64_t clock, int64_t months, int day);
/* The day of the month that a time stands for: see time_step.day. */
int nominal_day(const time_step *step, int64_t clock);

/* The time `count` steps after `first`. */
int64_t step_time(const time_step *step, int64_t first, int64_t count);
/* The step after `first` that a time belongs to: the nearest, or in bins the one that it falls in. */
int64_t step_of(const time_step *step, int64_t first, int64_t time);
/* Counts steps from a start that all series and all tables share. Holidays count too. */
int64_t step_number(const time_step *step, int64_t time);
/* The steps in a week of sessions. */
int64_t open_steps(const time_step *step);
/* The usual distance between neighbouring steps, in the time's own unit. */
int64_t step_length(const time_step *step);
/* The steps in the shortest usual cycle: a day of hours, a week of days, a year of months. Else 1. */
int64_t usual_season(const time_step *step);

/* time_text.c */
/* ISO 8601, with the zone's offset if there is a zone. */
tft_time_text time_text(const time_step *step, int64_t time);
tft_time_text duration_text(int64_t duration, tft_time_kind kind);
tft_time_text step_text(const time_step *step);
/* Reads the setting `step`. Needs step->kind. */
tft_error *parse_step(const char *text, time_step *step);
/* The wall clock, as a time of the step's kind. */
int64_t time_now(const time_step *step);

#endif
