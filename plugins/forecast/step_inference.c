/* Finds the step from the distances between neighbouring rows. */
#include <stdlib.h>

#include "ingest.h"

enum { MOST_DISTANCES = 1 << 18, SPARSEST_GRID = 10 };

/* A sample of the distances, none of them 0, in rising order. */
typedef struct distances {
    int64_t *items;
    int64_t count;
} distances;

static tft_error *sample_distances(ingest *in, bool on_clock, distances *out)
{
    const time_step *step = &in->set->columns.step;
    /* An even stride could see only every other kind of distance. */
    int64_t stride = tft_divide_up(in->table_rows, MOST_DISTANCES) | 1;
    *out = (distances){tft_arena_array(&in->arena, in->table_rows / stride + 1, sizeof(int64_t))};
    if (!out->items) return tft_error_no_memory();
    for (int64_t i = 0, wait = 0; i < timeline_count(in); i++) {
        const timeline *line = timeline_at(in, (int)i);
        for (const int64_t *time = line->times + 1; time < line->times + line->count; time++) {
            if (time[0] == time[-1] || wait-- > 0) continue;
            wait = stride - 1;
            int64_t distance = on_clock ? clock_of(step, time[0]) - clock_of(step, time[-1]) : time[0] - time[-1];
            if (distance > 0) out->items[out->count++] = distance;
        }
    }
    sort_times(out->items, out->count);
    return NULL;
}

/* The smaller of two that tie. */
static int64_t most_common(distances all)
{
    int64_t found = 0;
    for (int64_t start = 0, end = 0, most = 0; start < all.count; start = end) {
        while (end < all.count && all.items[end] == all.items[start]) end++;
        if (end - start <= most) continue;
        most = end - start;
        found = all.items[start];
    }
    return found;
}

/* The share of the distances that are one or more steps of `size`, to within `slack`. */
static double share_fitting(distances all, int64_t size, int64_t slack)
{
    int64_t count = 0;
    for (int64_t i = 0; i < all.count; i++)
        count += all.items[i] + slack >= size && (all.items[i] + slack) % size <= 2 * slack;
    return all.count ? (double)count / (double)all.count : 1;
}

static double share_near(distances all, int64_t size)
{
    return share_fitting(all, size, (size - 1) / 4);
}

/* The step that someone would have set a logger to, if there is one within 3%. */
static int64_t round_step(double length, int64_t resolution, tft_time_kind kind)
{
    static const int64_t units[] = {1000, 10000, 50000, TFT_SECOND, MINUTE, TFT_HOUR, TFT_DAY, WEEK};
    static const int counts[] = {1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 30, 45, 90};
    for (int unit = 0; kind != TFT_TIME_INTEGER && unit < TFT_COUNT(units); unit++) {
        for (int i = 0; i < TFT_COUNT(counts); i++) {
            int64_t size = counts[i] * units[unit];
            if (size % resolution == 0 && fabs((double)size - length) < 0.03 * length) return size;
        }
    }
    return tft_max(llround(length / (double)resolution), 1) * resolution;
}

/* The most common distance if nearly all others are multiples of it; else the step that they jitter around; else
 * the largest that divides them all, as in sales with no row for a day without any. 0 when none of these fits. */
static int64_t fixed_size(distances all, tft_time_kind kind)
{
    int64_t common = most_common(all);
    int64_t median = all.items[all.count / 2];
    int64_t divisor = 0;
    double sum = 0;
    double count = 0;
    for (int64_t i = 0; i < all.count; i++) {
        divisor = common_divisor(all.items[i], divisor);
        bool is_one_step = llabs(all.items[i] - median) <= median / 2;
        sum += is_one_step ? (double)all.items[i] : 0;
        count += is_one_step;
    }
    if (share_fitting(all, common, 0) >= 0.9 && median / common <= SPARSEST_GRID) return common;
    int64_t typical = round_step(sum / count, divisor, kind);
    if (share_near(all, typical) >= 0.75) return typical;
    if (share_near(all, common) >= 0.75 && median < 3 * common) return common;
    return median / divisor <= SPARSEST_GRID ? divisor : 0;
}

/* How the rows lie in their months. */
typedef struct month_days {
    int64_t rows;
    int64_t by_unit[STEP_UNIT_COUNT]; /* the rows on that unit's day; for STEP_MONTHS, on the day of the row before */
    int late_day;
} month_days;

static month_days count_month_days(const ingest *in, const time_step *step)
{
    month_days seen = {0};
    bool has_31 = false;
    for (int i = 0; i < timeline_count(in); i++) {
        const timeline *line = timeline_at(in, i);
        int before = 0;
        for (int64_t row = 0; row < line->count; row++, seen.rows++) {
            int64_t clock = clock_of(step, line->times[row]);
            int64_t date = clock - tft_phase(clock, TFT_DAY);
            int day = tft_time_fields(date).tm_mday;
            seen.by_unit[STEP_MONTHS] += !row || day == before;
            for (step_unit unit = STEP_MONTH_ENDS; unit < STEP_UNIT_COUNT; unit++)
                seen.by_unit[unit] += date == day_in_month(unit, date, 0, 0);
            if (day > 28 && day > seen.late_day && !is_month_end(date)) seen.late_day = day;
            has_31 |= day == 31;
            before = day;
        }
    }
    if (!seen.late_day && has_31) seen.late_day = 31;
    return seen;
}

/* Returns whether every row is on its day. A holiday may move a few. */
static bool choose_month_unit(const ingest *in, time_step *step)
{
    month_days seen = count_month_days(in, step);
    step->unit = seen.by_unit[STEP_MONTH_ENDS] == seen.rows ? STEP_MONTH_ENDS : STEP_MONTHS;
    for (step_unit unit = STEP_MONTH_ENDS; unit < STEP_UNIT_COUNT; unit++) {
        if (seen.by_unit[unit] > seen.by_unit[step->unit] && 4 * seen.by_unit[unit] >= 3 * seen.rows) step->unit = unit;
    }
    step->day = step->unit == STEP_MONTHS ? seen.late_day : 0;
    return seen.by_unit[step->unit] == seen.rows;
}

/* Four weeks are as long as February, and 30 days as April, but only months keep to their day. */
static bool find_months(const ingest *in, distances all, time_step *step)
{
    int64_t usual = all.items[(all.count - 1) / 4];
    int64_t months = (usual + MEAN_MONTH / 2) / MEAN_MONTH;
    if (step->kind == TFT_TIME_INTEGER || months < 1 || months > MAX_STEP_MONTHS) return false;
    if (llabs(usual - months * MEAN_MONTH) > 4 * TFT_DAY || share_near(all, months * MEAN_MONTH) < 0.75) return false;
    time_step monthly = *step;
    monthly.size = months;
    bool is_exact = choose_month_unit(in, &monthly);
    bool is_even = share_fitting(all, WEEK, 0) == 1 || (all.count >= 4 && share_fitting(all, usual, 0) == 1);
    if (is_even && !is_exact) return false;
    *step = monthly;
    return true;
}

static tft_error *infer_step(ingest *in, distances all, time_step *step)
{
    if (!all.count) {
        return tft_bad_input("%s: no series has two different times, so the step is unknown; check series and time",
                             in->set->name);
    }
    if (find_months(in, all, step)) return NULL;
    step->unit = STEP_FIXED;
    step->size = fixed_size(all, step->kind);
    if (!step->size && step->by_rows) step->size = in->spacing;
    if (step->size) return NULL;
    return tft_bad_input("%s: the times keep to no step: half of them are %s to %s apart. Give step=rows to make each "
                         "row a step, or a step such as step=%s, with duplicates to say how its rows combine",
                         in->set->name, duration_text(all.items[all.count / 4], step->kind).text,
                         duration_text(all.items[3 * all.count / 4], step->kind).text,
                         step->kind == TFT_TIME_INTEGER ? "10"
                         : in->spacing < TFT_HOUR       ? "1h"
                                                        : "1d");
}

/* Rows that are finer than the step that the user gave, or that keep to none, are put in bins. */
static void fit_given_step(const ingest *in, distances all, time_step *step)
{
    step->binned = share_near(all, step_length(step)) < 0.9;
    if (counts_months(step) && !step->binned) choose_month_unit(in, step);
}

/* A model's step stays, but rows that are all further apart are other data, and not data with gaps. */
static tft_error *check_models_step(const ingest *in, distances all)
{
    const schema *columns = &in->set->columns;
    const time_step *step = &columns->step;
    if (step->by_rows || columns->zero_gaps || all.count < 2) return NULL;
    for (int i = 0; i < timeline_count(in); i++) {
        const timeline *line = timeline_at(in, i);
        for (const int64_t *time = line->times + 1; time < line->times + line->count; time++) {
            if (time[0] > time[-1] && step_of(step, time[-1], time[0]) <= 1) return NULL;
        }
    }
    return tft_bad_input("%s: the model was trained on steps of %s, and no two rows here are that close", in->set->name,
                         step_text(step).text);
}

static tft_error *check_given_step(const tft_node *node, const time_step *step)
{
    time_step given = *step;
    if (!tft_node_has(node, "step")) return NULL;
    TFT_TRY(parse_step(tft_node_string(node, "step"), &given));
    if (given.by_rows == step->by_rows && step_length(&given) == step_length(step)) return NULL;
    return tft_bad_input("step is %s, but the model was trained on steps of %s", tft_node_string(node, "step"),
                         step_text(step).text);
}

/* Steps of over an hour may follow the clocks or not, and the rows show which. */
static tft_error *choose_clock(ingest *in, distances all, time_step *step)
{
    if (!step->zone || step->kind != TFT_TIME_UTC) return NULL;
    step->on_clock = step->unit != STEP_FIXED || step->size > TFT_HOUR;
    if (step->unit != STEP_FIXED || !step->on_clock || step->binned) return NULL;
    distances by_clock;
    TFT_TRY(sample_distances(in, true, &by_clock));
    step->on_clock = share_fitting(by_clock, step->size, TFT_HOUR / 3) >= share_fitting(all, step->size, TFT_HOUR / 3);
    return NULL;
}

tft_error *settle_step(ingest *in)
{
    time_step *step = &in->set->columns.step;
    distances all;
    TFT_TRY(sample_distances(in, false, &all));
    in->spacing = all.count ? all.items[all.count / 2] : 0;
    if (in->set->is_for_model) {
        TFT_TRY(check_given_step(in->node, step));
        return check_models_step(in, all);
    }
    if (tft_node_has(in->node, "step")) TFT_TRY(parse_step(tft_node_string(in->node, "step"), step));
    bool is_given = step->size;
    if (is_given) fit_given_step(in, all, step);
    if (!is_given) TFT_TRY(infer_step(in, all, step));
    TFT_TRY(choose_clock(in, all, step));
    bool has_gaps = !is_given && step->unit == STEP_FIXED && all.items[all.count - 1] > step->size + step->size / 2;
    return has_gaps ? find_sessions(in, step) : NULL;
}
