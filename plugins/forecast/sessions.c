/* Finds the parts of the week that never have rows: nights, lunch breaks and weekends. */
#include "ingest.h"

/* A stretch is closed when missing rows would leave it empty by chance less often than this. */
#define CHANCE 1e-3
#define LEAST_MISSING_RATE 0.05

/* Rows are strays when their steps have under a twentieth of the usual rows, and they are few in all. */
enum { STRAY_STEP_PARTS = 20, STRAY_ROW_PARTS = 200 };

typedef struct week {
    int64_t steps, day_steps;
    int64_t *counts; /* of rows, for each step from Monday 00:00 */
    bool *open;      /* the same */
    int64_t rows;
    double weeks;    /* summed over the series */
    int64_t longest; /* of a series */
    bool crosses_weekend;
} week;

static void mark_rows(const time_step *step, const timeline *line, week *seen)
{
    int64_t anchor = anchor_of(step, line);
    int64_t span = line->times[line->count - 1] - line->times[0] + step->size;
    seen->weeks += (double)span / (double)WEEK;
    seen->longest = tft_max(seen->longest, span);
    for (int64_t row = 0, before = INT64_MAX; row < line->count; row++) {
        int64_t clock = clock_of(step, step_time(step, anchor, step_of(step, anchor, line->times[row])));
        seen->counts[tft_phase(clock - FIRST_MONDAY, WEEK) / step->size]++;
        seen->rows += clock != before;
        seen->crosses_weekend |= row && clock - before == 3 * TFT_DAY && weekday_of(clock) == 0;
        before = clock;
    }
}

/* A few stray rows, such as an exchange's one Saturday in years, open nothing. */
static void mark_open(week *seen, bool keeps_all)
{
    int64_t most = 0;
    int64_t strays = 0;
    for (int64_t i = 0; i < seen->steps; i++) most = tft_max(most, seen->counts[i]);
    int64_t few = most / STRAY_STEP_PARTS;
    for (int64_t i = 0; i < seen->steps; i++) strays += seen->counts[i] <= few ? seen->counts[i] : 0;
    if (keeps_all || strays > seen->rows / STRAY_ROW_PARTS) few = 0;
    for (int64_t i = 0; i < seen->steps; i++) seen->open[i] = seen->counts[i] > few;
}

static int64_t count_open(const bool *open, int64_t steps)
{
    int64_t count = 0;
    for (int64_t i = 0; i < steps; i++) count += open[i];
    return count;
}

/* Opens each stretch of a cycle that `passes` times through it do not show to be closed. */
static void open_the_doubtful(bool *open, int64_t steps, double passes, double filled)
{
    double missing_rate = fmax(1 - filled, LEAST_MISSING_RATE);
    for (int64_t start = 0, end = 0; start < steps; start = end + 1) {
        for (end = start; end < steps && !open[end];) end++;
        if (pow(missing_rate, passes * (double)(end - start)) < CHANCE) continue;
        for (int64_t i = start; i < end; i++) open[i] = true;
    }
}

static double share_filled(const week *seen, int64_t open_steps_in_week)
{
    return (double)seen->rows / (seen->weeks * (double)open_steps_in_week);
}

/* False when the week is nearly all open, or in too many pieces. */
static bool list_sessions(const bool *open, int64_t steps, time_step *step)
{
    step->session_count = 0;
    for (int64_t i = 0; i < steps; i++) {
        if (!open[i]) continue;
        bool starts = !i || !open[i - 1];
        if (starts && step->session_count == MAX_SESSIONS) return false;
        if (starts) step->sessions[step->session_count++] = (session){i, 0};
        step->sessions[step->session_count - 1].count++;
    }
    return 10 * open_steps(step) <= 9 * steps;
}

/* With a few weeks of rows, each day may have hours of its own. */
static bool by_week(const week *seen, bool *open, time_step *step)
{
    if (seen->longest < 19 * TFT_DAY) return false;
    memcpy(open, seen->open, (size_t)seen->steps);
    double passes = (double)seen->longest / (double)WEEK;
    open_the_doubtful(open, seen->steps, passes, share_filled(seen, count_open(open, seen->steps)));
    /* Thin trading leaves holes that are no pattern, and then the days together say more. */
    return (seen->day_steps == 1 || share_filled(seen, count_open(seen->open, seen->steps)) > 0.7) &&
           list_sessions(open, seen->steps, step);
}

/* Otherwise all days have the same hours, and a day of the weekend is closed unless it has rows. */
static bool by_day(const week *seen, bool *open, time_step *step)
{
    bool days[7] = {true, true, true, true, true};
    memset(open, 0, (size_t)seen->steps);
    for (int64_t i = 0; i < seen->steps; i++) {
        open[i % seen->day_steps] |= seen->open[i];
        days[i / seen->day_steps] |= seen->open[i];
    }
    double filled = share_filled(seen, count_open(open, seen->day_steps) * count_open(days, 7));
    open_the_doubtful(open, seen->day_steps, (double)seen->longest / (double)TFT_DAY, filled);
    bool has_nights = seen->longest > 2 * TFT_DAY && 10 * count_open(open, seen->day_steps) <= 9 * seen->day_steps;
    bool has_weekends = seen->day_steps == 1 ? seen->crosses_weekend : seen->longest > 9 * TFT_DAY;
    if (!has_nights && (!has_weekends || days[5] || days[6])) return false;
    /* A few days that end on a Saturday say nothing of Sundays. */
    if (seen->longest < WEEK && (days[5] || days[6])) days[5] = days[6] = true;
    for (int64_t i = seen->steps - 1; i >= 0; i--)
        open[i] = days[i / seen->day_steps] && (open[i % seen->day_steps] || !has_nights);
    return list_sessions(open, seen->steps, step);
}

tft_error *find_sessions(ingest *in, time_step *step)
{
    if (step->kind == TFT_TIME_INTEGER || step->size < TFT_SECOND || TFT_DAY % step->size) return NULL;
    week seen = {WEEK / step->size, TFT_DAY / step->size};
    seen.open = tft_arena_array(&in->arena, 2 * seen.steps, sizeof(bool));
    seen.counts = tft_arena_array(&in->arena, seen.steps, sizeof *seen.counts);
    if (!seen.open || !seen.counts) return tft_error_no_memory();
    for (int i = 0; i < timeline_count(in); i++) mark_rows(step, timeline_at(in, i), &seen);
    mark_open(&seen, in->set->columns.zero_gaps);
    time_step found = *step;
    if (!by_week(&seen, seen.open + seen.steps, &found) && !by_day(&seen, seen.open + seen.steps, &found)) return NULL;
    bool is_working_days =
        step->size == TFT_DAY && found.session_count == 1 && !found.sessions[0].first && found.sessions[0].count == 5;
    found.unit = is_working_days ? STEP_WEEKDAYS : STEP_SESSIONS;
    found.on_clock = step->zone != NULL;
    *step = found;
    return NULL;
}
