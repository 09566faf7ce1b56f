/* Scores a backtest. The seasonal naive forecast repeats the last season, with Gaussian quantiles that widen each
 * season; the last value is the same with a season of 1. */
#include "scores.h"

/* One contender's sums. Each quantile's loss follows them, and then each quantile's count of values below it. */
enum {
    SUM_COUNT,
    SUM_MAGNITUDE,
    SUM_ERROR,
    SUM_ABSOLUTE,
    SUM_SQUARED,
    SUM_LOSS,
    SUM_COVERED,
    /* These three are in units of the history's mean change over a season. */
    SUM_SCALED_COUNT,
    SUM_SCALED_ABSOLUTE,
    SUM_SCALED_LOSS,
    SUM_BY_QUANTILE,
};

/* The changes over one season in some history, up to the row `end`. */
typedef struct changes {
    int64_t end;
    double count, absolute, squared;
} changes;

typedef struct scorer {
    const forecasts *made;
    int64_t naive_history;
    score_sheet *sheet;
    double *deviates; /* the standard normal's quantiles */
    double *naive;
    tally value, series;
} scorer;

/* One target of one series, from one origin. */
typedef struct forecast_case {
    const series *one;
    int target;
    int64_t origin, number;
    changes history[CONTENDERS];
    double deviations[CONTENDERS];
} forecast_case;

static int64_t sum_count(int quantile_count)
{
    return SUM_BY_QUANTILE + 2 * (int64_t)quantile_count;
}

static double *sums_of(tally sums, int contender)
{
    return sums.sums + contender * sum_count(sums.quantile_count);
}

static double ratio(double above, double below)
{
    return below > 0 ? above / below : NAN;
}

double tally_values(tally sums)
{
    return sums.sums[SUM_COUNT];
}

double tally_score(tally sums, int contender, score which)
{
    static const int parts[SCORE_COUNT][2] = {
        [SCORE_MAE] = {SUM_ABSOLUTE, SUM_COUNT},
        [SCORE_RMSE] = {SUM_SQUARED, SUM_COUNT},
        [SCORE_MASE] = {SUM_SCALED_ABSOLUTE, SUM_SCALED_COUNT},
        [SCORE_ND] = {SUM_ABSOLUTE, SUM_MAGNITUDE},
        [SCORE_WQL] = {SUM_LOSS, SUM_MAGNITUDE},
        [SCORE_SQL] = {SUM_SCALED_LOSS, SUM_SCALED_COUNT},
        [SCORE_BIAS] = {SUM_ERROR, SUM_COUNT},
        [SCORE_COVERAGE] = {SUM_COVERED, SUM_COUNT},
    };
    const double *own = sums_of(sums, contender);
    double value = ratio(own[parts[which][0]], own[parts[which][1]]);
    return which == SCORE_RMSE ? sqrt(value) : value;
}

double tally_risk(tally sums, int contender, int quantile)
{
    const double *own = sums_of(sums, contender);
    return ratio(own[SUM_BY_QUANTILE + quantile], own[SUM_MAGNITUDE]);
}

double tally_below(tally sums, int contender, int quantile)
{
    const double *own = sums_of(sums, contender);
    return ratio(own[SUM_BY_QUANTILE + sums.quantile_count + quantile], own[SUM_COUNT]);
}

static void add_tally(tally sums, tally more)
{
    for (int64_t i = 0; i < CONTENDERS * sum_count(sums.quantile_count); i++) sums.sums[i] += more.sums[i];
}

static tally *create_tallies(tft_arena *arena, int64_t count, int quantile_count)
{
    int64_t size = CONTENDERS * sum_count(quantile_count);
    tally *tallies = tft_arena_array(arena, count, sizeof *tallies);
    double *sums = tft_arena_array(arena, count * size, sizeof *sums);
    if (!tallies || !sums) return NULL;
    for (int64_t i = 0; i < count; i++) tallies[i] = (tally){quantile_count, sums + i * size};
    return tallies;
}

static double normal_quantile(double level)
{
    double low = -10;
    double high = 10;
    for (int i = 0; i < 60; i++) {
        double middle = (low + high) / 2;
        *(0.5 * erfc(-middle / M_SQRT2) < level ? &low : &high) = middle;
    }
    return level == 0.5 ? 0 : low;
}

static int64_t season_of(const scorer *s, int contender)
{
    return contender == LAST_VALUE ? 1 : s->made->fit.season;
}

static double value_at(const scorer *s, const forecast_case *c, int64_t row)
{
    return series_value(s->made->set, c->one, row, c->target);
}

static void extend_changes(const scorer *s, const forecast_case *c, int64_t season, changes *seen)
{
    for (seen->end = tft_max(seen->end, season); seen->end < c->origin; seen->end++) {
        double change = value_at(s, c, seen->end) - value_at(s, c, seen->end - season);
        if (isnan(change)) continue;
        seen->count++;
        seen->absolute += fabs(change);
        seen->squared += change * change;
    }
}

static void study_history(const scorer *s, forecast_case *c, int contender)
{
    int64_t season = season_of(s, contender);
    extend_changes(s, c, season, &c->history[contender]);
    changes recent = c->history[contender];
    if (s->naive_history) {
        recent = (changes){c->origin - s->naive_history + season};
        extend_changes(s, c, season, &recent);
    }
    c->deviations[contender] = recent.count ? sqrt(recent.squared / recent.count) : 0;
}

/* The latest value at that point of the season; else the latest of all; else NaN. */
static double naive_centre(const scorer *s, const forecast_case *c, int64_t season, int64_t step)
{
    for (int64_t row = c->origin - season + step % season; row >= 0; row -= season) {
        if (!isnan(value_at(s, c, row))) return value_at(s, c, row);
    }
    return season > 1 ? naive_centre(s, c, 1, 0) : NAN;
}

/* Returns the median. */
static double naive_quantiles(const scorer *s, const forecast_case *c, int contender, int64_t step)
{
    int64_t season = season_of(s, contender);
    int64_t seasons = step / season + 1;
    double centre = naive_centre(s, c, season, step);
    for (int q = 0; q < s->made->quantile_count; q++)
        s->naive[q] = centre + sqrt((double)seasons) * c->deviations[contender] * s->deviates[q];
    return centre;
}

/* `unit` is NaN when the history gives none. */
static void measure(const forecasts *made, const double *values, double median, double actual, double unit,
                    double *out_sums)
{
    int count = made->quantile_count;
    out_sums[SUM_COUNT] = 1;
    out_sums[SUM_MAGNITUDE] = fabs(actual);
    out_sums[SUM_ERROR] = median - actual;
    out_sums[SUM_ABSOLUTE] = fabs(actual - median);
    out_sums[SUM_SQUARED] = (actual - median) * (actual - median);
    /* One quantile makes no band. */
    out_sums[SUM_COVERED] = count > 1 ? (double)(actual >= values[0] && actual <= values[count - 1]) : NAN;
    out_sums[SUM_LOSS] = 0;
    for (int q = 0; q < count; q++) {
        double error = actual - values[q];
        out_sums[SUM_BY_QUANTILE + q] = 2 * error * (error > 0 ? made->quantiles[q] : made->quantiles[q] - 1);
        out_sums[SUM_BY_QUANTILE + count + q] = error <= 0;
        out_sums[SUM_LOSS] += out_sums[SUM_BY_QUANTILE + q] / count;
    }
    out_sums[SUM_SCALED_COUNT] = unit > 0;
    out_sums[SUM_SCALED_ABSOLUTE] = unit > 0 ? out_sums[SUM_ABSOLUTE] / unit : 0;
    out_sums[SUM_SCALED_LOSS] = unit > 0 ? out_sums[SUM_LOSS] / unit : 0;
}

/* In MASE and SQL each forecast counts once, however many of its `value_count` values are there. */
static void score_step(const scorer *s, const forecast_case *c, int64_t step, double unit, int64_t value_count)
{
    double actual = value_at(s, c, c->origin + step);
    const double *values = forecast_at(s->made, c->number, step, c->target);
    measure(s->made, values, median_of(s->made, values), actual, unit, sums_of(s->value, MODEL));
    for (int contender = SEASONAL; contender < CONTENDERS; contender++)
        measure(s->made, s->naive, naive_quantiles(s, c, contender, step), actual, unit, sums_of(s->value, contender));
    add_tally(s->sheet->by_step[step], s->value);
    for (int contender = 0; contender < CONTENDERS; contender++) {
        for (int i = SUM_SCALED_COUNT; i <= SUM_SCALED_LOSS; i++)
            sums_of(s->value, contender)[i] /= (double)value_count;
    }
    add_tally(s->series, s->value);
}

static void score_case(const scorer *s, forecast_case *c)
{
    int64_t steps = forecast_steps(s->made, c->one, c->origin);
    int64_t value_count = 0;
    for (int64_t step = 0; step < steps; step++) value_count += !isnan(value_at(s, c, c->origin + step));
    if (!value_count) return;
    if (isnan(naive_centre(s, c, 1, 0))) {
        s->sheet->unfounded++;
        return;
    }
    for (int contender = SEASONAL; contender < CONTENDERS; contender++) study_history(s, c, contender);
    double unit = ratio(c->history[SEASONAL].absolute, c->history[SEASONAL].count);
    s->sheet->scored++;
    s->sheet->unscaled += !(unit > 0);
    for (int64_t step = 0; step < steps; step++) {
        if (!isnan(value_at(s, c, c->origin + step))) score_step(s, c, step, unit, value_count);
    }
}

static void score_series(const scorer *s, const origin_span *span, int target)
{
    forecast_case c = {&s->made->set->series[span->series], target};
    memset(s->series.sums, 0, (size_t)(CONTENDERS * sum_count(s->series.quantile_count)) * sizeof(double));
    for (int64_t i = 0; i < span->count; i++) {
        c.origin = span->first + i * s->made->origins.stride;
        c.number = span->before + i;
        score_case(s, &c);
    }
    add_tally(s->sheet->by_target[target], s->series);
    add_tally(s->sheet->overall, s->series);
}

tft_error *score_backtest(tft_arena *arena, const forecasts *made, int64_t naive_history, series_reader *read,
                          void *reader, score_sheet *out_sheet)
{
    int count = made->quantile_count;
    tally *singles = create_tallies(arena, 3, count);
    tally *by_step = create_tallies(arena, made->fit.horizon, count);
    tally *by_target = create_tallies(arena, target_count(made->set), count);
    double *numbers = tft_arena_array(arena, 2 * (int64_t)count, sizeof *numbers);
    if (!singles || !by_step || !by_target || !numbers) return tft_error_no_memory();
    *out_sheet = (score_sheet){singles[0], by_step, by_target};
    scorer s = {made, naive_history, out_sheet, numbers, numbers + count, singles[1], singles[2]};
    for (int q = 0; q < count; q++) s.deviates[q] = normal_quantile(made->quantiles[q]);
    for (int i = 0; i < made->origins.span_count; i++) {
        for (int target = 0; target < target_count(made->set); target++) {
            score_series(&s, &made->origins.spans[i], target);
            read(reader, i, target, s.series);
        }
    }
    return NULL;
}
