/* Known inputs that follow from the time alone. A cycle is a sine and a cosine; weekday and month are categories. */
#include "forecast.h"

/* Over a horizon of shorter steps than these, the year stands still. */
#define SHORTEST_STEP_FOR_YEAR (5 * MINUTE)
#define LONGEST_PERIOD (INT64_C(1) << 22)

const char *const calendar_names[CALENDAR_COUNT] = {"hour", "weekday", "year", "season", "day", "month", "position"};

/* A cycle is worth an input once the data has been through it twice. */
static void choose_by_step(const series_set *set, const int64_t *ends, fitting *fit)
{
    const time_step *step = &set->columns.step;
    int64_t length = step_length(step);
    int64_t span = 0;
    for (int i = 0; i < set->count; i++)
        span = tft_max(span, series_time(set, &set->series[i], ends[i]) - set->series[i].first_time);
    fit->calendar[CALENDAR_SEASON] = fit->season > 1 && fit->season != usual_season(step) && !step->by_rows;
    if (step->kind == TFT_TIME_INTEGER) return;
    fit->calendar[CALENDAR_HOUR] = length < TFT_DAY && span >= 2 * TFT_DAY;
    fit->calendar[CALENDAR_WEEKDAY] = length < WEEK && span >= 2 * WEEK;
    fit->calendar[CALENDAR_YEAR] =
        length >= SHORTEST_STEP_FOR_YEAR && length < MEAN_YEAR * 9 / 10 && span >= 2 * MEAN_YEAR - 3 * TFT_DAY;
}

static tft_error *read_cycles(const tft_node *node, const time_step *step, fitting *fit)
{
    const int64_t *cycles = tft_node_ints(node, "cycles", &fit->cycle_count);
    if (fit->cycle_count > MAX_CYCLES) return tft_bad_input("cycles may name at most %d lengths", MAX_CYCLES);
    for (int i = 0; i < fit->cycle_count; i++) fit->cycles[i] = cycles[i];
    if (!step->by_rows || (!fit->cycle_count && !fit->calendar[CALENDAR_SEASON])) return NULL;
    return tft_bad_input("with step=rows, a later table cannot show where in a cycle of steps its rows are, so cycles "
                         "and calendar=season cannot be used");
}

tft_error *choose_calendar(const tft_node *node, const series_set *set, const int64_t *ends, fitting *fit)
{
    int count = 0;
    const char *const *names = tft_node_strings(node, "calendar", &count);
    if (name_index(names, count, "auto") >= 0) choose_by_step(set, ends, fit);
    for (int input = 0; input < CALENDAR_COUNT; input++) {
        fit->calendar[input] |= name_index(names, count, calendar_names[input]) >= 0;
        bool needs_dates = fit->calendar[input] && input != CALENDAR_SEASON && input != CALENDAR_POSITION;
        if (needs_dates && set->columns.step.kind == TFT_TIME_INTEGER)
            return tft_bad_input("the times are integers, so the only calendar inputs are season and position");
    }
    return read_cycles(node, &set->columns.step, fit);
}

static int add_cycle_columns(calendar_column *out_columns, const char *name)
{
    for (int i = 0; i < 2; i++) {
        out_columns[i].levels = 0;
        snprintf(out_columns[i].name, sizeof out_columns[i].name, "calendar: %s (%s)", name, i ? "cosine" : "sine");
    }
    return 2;
}

int calendar_columns(const fitting *fit, calendar_column out_columns[MAX_CALENDAR_COLUMNS])
{
    calendar_column *next = out_columns;
    if (fit->calendar[CALENDAR_HOUR]) next += add_cycle_columns(next, "hour");
    if (fit->calendar[CALENDAR_WEEKDAY]) *next++ = (calendar_column){"calendar: weekday", 7};
    if (fit->calendar[CALENDAR_YEAR]) next += add_cycle_columns(next, "time of year");
    if (fit->calendar[CALENDAR_SEASON]) next += add_cycle_columns(next, "season");
    if (fit->calendar[CALENDAR_DAY]) next += add_cycle_columns(next, "day of month");
    if (fit->calendar[CALENDAR_MONTH]) *next++ = (calendar_column){"calendar: month", 12};
    for (int i = 0; i < fit->cycle_count; i++) {
        char name[24];
        snprintf(name, sizeof name, "%d steps", (int)fit->cycles[i]);
        next += add_cycle_columns(next, name);
    }
    if (fit->calendar[CALENDAR_POSITION]) *next++ = (calendar_column){"position in window"};
    return (int)(next - out_columns);
}

static float *add_cycle(float *out_values, int64_t position, int64_t period)
{
    double angle = 2 * M_PI * (double)tft_phase(position, period) / (double)period;
    out_values[0] = (float)sin(angle);
    out_values[1] = (float)cos(angle);
    return out_values + 2;
}

void calendar_values(const fitting *fit, const series_set *set, const series *one, int64_t row, float *out_values)
{
    const time_step *step = &set->columns.step;
    int64_t time = series_time(set, one, row);
    int64_t clock = clock_of(step, time);
    if (fit->calendar[CALENDAR_HOUR]) out_values = add_cycle(out_values, clock, TFT_DAY);
    if (fit->calendar[CALENDAR_WEEKDAY]) *out_values++ = (float)weekday_of(clock);
    if (fit->calendar[CALENDAR_YEAR]) out_values = add_cycle(out_values, clock, MEAN_YEAR);
    if (fit->calendar[CALENDAR_SEASON]) out_values = add_cycle(out_values, step_number(step, time), fit->season);
    if (fit->calendar[CALENDAR_DAY]) {
        int days = tft_time_fields(day_in_month(STEP_MONTH_ENDS, clock, 0, 0)).tm_mday;
        out_values = add_cycle(out_values, tft_time_fields(clock).tm_mday - 1, days);
    }
    if (fit->calendar[CALENDAR_MONTH]) *out_values++ = (float)tft_time_fields(clock).tm_mon;
    for (int i = 0; i < fit->cycle_count; i++)
        out_values = add_cycle(out_values, step_number(step, time), fit->cycles[i]);
}

/* 0 stays 0. */
static int64_t common_period(int64_t period, int64_t other)
{
    if (!period) return 0;
    int64_t factor = other / tft_max(common_divisor(period, other), 1);
    return factor <= LONGEST_PERIOD && period * factor <= LONGEST_PERIOD ? period * factor : 0;
}

int64_t calendar_period(const fitting *fit, const time_step *step)
{
    bool by_date = fit->calendar[CALENDAR_YEAR] || fit->calendar[CALENDAR_DAY] || fit->calendar[CALENDAR_MONTH];
    int64_t period = step->unit == STEP_FIXED && !step->by_rows && !step->zone && !by_date;
    if (fit->calendar[CALENDAR_HOUR]) period = common_period(period, TFT_DAY / common_divisor(TFT_DAY, step->size));
    if (fit->calendar[CALENDAR_WEEKDAY]) period = common_period(period, WEEK / common_divisor(WEEK, step->size));
    if (fit->calendar[CALENDAR_SEASON]) period = common_period(period, fit->season);
    for (int i = 0; i < fit->cycle_count; i++) period = common_period(period, fit->cycles[i]);
    return period;
}
