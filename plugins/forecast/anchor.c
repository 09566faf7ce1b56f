/* Where a series' grid lies, when its times jitter around it. */
#include <stdlib.h>

#include "ingest.h"

/* The latest rows decide, since the forecast carries on from them. */
enum { DECIDING_ROWS = 512 };

typedef struct votes {
    int64_t values[DECIDING_ROWS];
    int count;
} votes;

static int64_t winner(votes *all, double *out_share)
{
    int64_t found = 0;
    int most = 0;
    sort_times(all->values, all->count);
    for (int start = 0, end = 0; start < all->count; start = end) {
        while (end < all->count && all->values[end] == all->values[start]) end++;
        if (end - start <= most) continue;
        most = end - start;
        found = all->values[start];
    }
    *out_share = (double)most / all->count;
    return found;
}

/* The mean on a circle, as near to 0 as it can be written. */
static double mean_phase(const votes *phases, int64_t size)
{
    double sine = 0;
    double cosine = 0;
    for (int i = 0; i < phases->count; i++) {
        sine += sin(2 * M_PI * (double)phases->values[i] / (double)size);
        cosine += cos(2 * M_PI * (double)phases->values[i] / (double)size);
    }
    return atan2(sine, cosine) / (2 * M_PI) * (double)size;
}

/* `phases` is how far each row lies after a round time. */
static int64_t usual_phase(const time_step *step, votes *phases)
{
    double share = 0;
    int64_t common = winner(phases, &share);
    if (share >= 0.9 && (!common || !step->aligned)) return common;
    double mean = mean_phase(phases, step->size);
    if ((step->aligned || step->size < TFT_DAY) && fabs(mean) <= 0.25 * (double)step->size) return 0;
    if (share >= 0.4) return common;
    int64_t resolution = step->kind == TFT_TIME_INTEGER  ? 1
                         : step->kind == TFT_TIME_DATE   ? TFT_DAY
                         : step->size >= TFT_HOUR        ? MINUTE
                         : step->size >= 10 * TFT_SECOND ? TFT_SECOND
                                                         : 1;
    return llround(mean / (double)resolution) * resolution;
}

static int64_t fixed_anchor(const time_step *step, const timeline *line)
{
    /* A grid that does not follow the clocks is round by the offset at its start. */
    int64_t offset = clock_of(step, line->times[0]) - line->times[0];
    int64_t clock = line->times[0] + offset;
    int64_t start = 0;
    if (step->binned) {
        start = clock - tft_phase(clock - (step->kind == TFT_TIME_INTEGER ? 0 : FIRST_MONDAY), step->size);
    } else {
        votes phases = {.count = (int)tft_min(line->count, DECIDING_ROWS)};
        for (int i = 0; i < phases.count; i++) {
            int64_t time = line->times[line->count - 1 - i];
            phases.values[i] = tft_phase(step->on_clock ? clock_of(step, time) : time + offset, step->size);
        }
        int64_t middle = clock + (step->size - 1) / 2;
        start = middle - tft_phase(middle - usual_phase(step, &phases), step->size);
    }
    return step->on_clock ? time_of_clock(step, start) : start - offset;
}

static int64_t monthly_anchor(const time_step *step, const timeline *line)
{
    int64_t clock = clock_of(step, line->times[0]);
    if (step->binned) {
        struct tm date = tft_time_fields(clock);
        int64_t late = tft_phase(12 * (int64_t)(date.tm_year + 1900) + date.tm_mon, step->size);
        return time_of_clock(step, day_in_month(STEP_MONTHS, clock, -late, 1));
    }
    votes days = {.count = (int)tft_min(line->count, DECIDING_ROWS)};
    for (int i = 0; i < days.count; i++)
        days.values[i] = nominal_day(step, clock_of(step, line->times[line->count - 1 - i]));
    double share = 0;
    int day = (int)winner(&days, &share);
    int64_t nearest = day_in_month(step->unit, clock, 0, day);
    for (int months = -1; months <= 1; months += 2) {
        int64_t date = day_in_month(step->unit, clock, months, day);
        if (llabs(date - clock) < llabs(nearest - clock)) nearest = date;
    }
    return time_of_clock(step, nearest + tft_phase(clock, TFT_DAY));
}

int64_t anchor_of(const time_step *step, const timeline *line)
{
    if (counts_months(step)) return monthly_anchor(step, line);
    int64_t anchor = fixed_anchor(step, line);
    return step->unit == STEP_FIXED ? anchor : step_time(step, anchor, 0);
}
