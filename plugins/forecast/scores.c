/* Scores of a backtest. docs/forecasting.md defines them. The seasonal naive forecast repeats the last
 * season, with Gaussian quantiles that widen each season; the last value is the same with a season of 1. */
#include <jansson.h>
#include <tftrun/contracts/report.h>

#include "results.h"

enum { MODEL, SEASONAL, LAST_VALUE, CONTENDERS };

typedef struct tally {
    double count, magnitude, absolute, squared, covered;
    double scaled_absolute, scaled_forecasts;
    double *losses; /* by quantile */
} tally;

/* The changes over one season in the history of a series, up to `end`. */
typedef struct changes {
    int64_t end;
    double count, absolute, squared;
} changes;

typedef struct scorer {
    const encoded_series *data;
    const prediction *made;
    double *deviates; /* the standard normal's quantiles */
    double *naive;
    tally tallies[CONTENDERS];
} scorer;

/* One target of one series, from one origin. */
typedef struct forecast_case {
    const series *one;
    int target;
    int64_t origin;
    changes history[CONTENDERS];
} forecast_case;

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
    return contender == LAST_VALUE ? 1 : s->data->fit->season;
}

static void extend_history(const scorer *s, forecast_case *c, int contender)
{
    changes *seen = &c->history[contender];
    int64_t season = season_of(s, contender);
    for (seen->end = tft_max(seen->end, season); seen->end < c->origin; seen->end++) {
        double change = series_value(s->data->set, c->one, seen->end, c->target) -
                        series_value(s->data->set, c->one, seen->end - season, c->target);
        if (isnan(change)) continue;
        seen->count++;
        seen->absolute += fabs(change);
        seen->squared += change * change;
    }
}

/* The latest value at that point of the season; else the latest of all; else the mean that scales the series. */
static double naive_centre(const scorer *s, const forecast_case *c, int64_t season, int64_t step)
{
    for (int64_t row = c->origin - season + step % season; row >= 0; row -= season) {
        double value = series_value(s->data->set, c->one, row, c->target);
        if (!isnan(value)) return value;
    }
    return season > 1 ? naive_centre(s, c, 1, 0) : s->data->fit->overall[c->target].centre;
}

/* Between the two quantiles around 0.5 if that is not among them, and else the nearest. */
static double median_of(const prediction *made, const double *values)
{
    int above = 0;
    while (above + 1 < made->quantile_count && made->quantiles[above] < 0.5) above++;
    if (!above || made->quantiles[above] <= 0.5) return values[above];
    double share = (0.5 - made->quantiles[above - 1]) / (made->quantiles[above] - made->quantiles[above - 1]);
    return values[above - 1] + share * (values[above] - values[above - 1]);
}

static void add_step(const prediction *made, tally *sums, const double *values, double median, double actual)
{
    sums->count++;
    sums->magnitude += fabs(actual);
    sums->absolute += fabs(actual - median);
    sums->squared += (actual - median) * (actual - median);
    sums->covered += actual >= values[0] && actual <= values[made->quantile_count - 1];
    for (int q = 0; q < made->quantile_count; q++) {
        double error = actual - values[q];
        sums->losses[q] += fmax(made->quantiles[q] * error, (made->quantiles[q] - 1) * error);
    }
}

static void score_case(scorer *s, const forecast_case *c, int contender, const double *forecast)
{
    const prediction *made = s->made;
    tally *sums = &s->tallies[contender];
    tally before = *sums;
    int64_t season = season_of(s, contender);
    const changes *seen = &c->history[contender];
    for (int64_t step = 0; step < tft_min(s->data->fit->horizon, c->one->history - c->origin); step++) {
        double actual = series_value(s->data->set, c->one, c->origin + step, c->target);
        if (isnan(actual)) continue;
        const double *values = forecast + step * s->data->targets.shape[1] * made->quantile_count;
        double median = contender == MODEL ? median_of(made, values) : naive_centre(s, c, season, step);
        int64_t seasons = step / season + 1;
        double deviation = seen->count ? sqrt((double)seasons * seen->squared / seen->count) : 0;
        for (int q = 0; q < made->quantile_count; q++) s->naive[q] = median + deviation * s->deviates[q];
        add_step(made, sums, contender == MODEL ? values : s->naive, median, actual);
    }
    const changes *unit = &c->history[MODEL];
    if (sums->count == before.count || unit->absolute <= 0) return;
    sums->scaled_absolute +=
        (sums->absolute - before.absolute) / (sums->count - before.count) / (unit->absolute / unit->count);
    sums->scaled_forecasts++;
}

static void score_span(scorer *s, const window_span *span, int64_t count, int64_t stride)
{
    int64_t targets = s->data->targets.shape[1];
    for (int target = 0; target < targets; target++) {
        forecast_case c = {&s->data->set->series[span->series], target};
        for (int64_t window = 0; window < count; window++) {
            c.origin = span->origin - span->first_row + window * stride;
            const double *forecast =
                s->made->values +
                ((span->windows_before + window) * s->data->fit->horizon * targets + target) * s->made->quantile_count;
            for (int contender = 0; contender < CONTENDERS; contender++) {
                extend_history(s, &c, contender);
                score_case(s, &c, contender, forecast);
            }
        }
    }
}

static json_t *ratio(double above, double below)
{
    return isfinite(above / below) ? json_real(above / below) : json_null();
}

static json_t *scores_json(const prediction *made, const tally *sums)
{
    json_t *risks = json_object();
    double total = 0;
    for (int q = 0; q < made->quantile_count; q++) {
        char name[32];
        snprintf(name, sizeof name, "%.9g", made->quantiles[q]);
        json_object_set_new(risks, name, ratio(2 * sums->losses[q], sums->magnitude));
        total += 2 * sums->losses[q] / made->quantile_count;
    }
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "q_risk", risks, "wql", ratio(total, sums->magnitude), "mae",
                     ratio(sums->absolute, sums->count), "rmse", ratio(sqrt(sums->squared), sqrt(sums->count)), "mase",
                     ratio(sums->scaled_absolute, sums->scaled_forecasts), "coverage",
                     ratio(sums->covered, sums->count));
}

static void summarise(const scorer *s, tft_run *run)
{
    static const char *const names[CONTENDERS] = {"model", "seasonal naive", "last value"};
    const prediction *made = s->made;
    tft_text *text = tft_run_text(run);
    tft_text_format(text, "Backtest on %.0f values, with a season of %lld\n%-16s %12s %12s %8s  within q%g..q%g\n",
                    s->tallies[MODEL].count, (long long)s->data->fit->season, "", "P50 q-risk", "MAE", "MASE",
                    made->quantiles[0], made->quantiles[made->quantile_count - 1]);
    for (int i = 0; i < CONTENDERS; i++) {
        const tally *sums = &s->tallies[i];
        tft_text_format(text, "%-16s %12.4f %12.5g %8.3f  %.0f%%\n", names[i], fabs(sums->absolute / sums->magnitude),
                        sums->absolute / sums->count, fabs(sums->scaled_absolute / sums->scaled_forecasts),
                        100 * sums->covered / sums->count);
        if (sums->absolute < s->tallies[MODEL].absolute)
            tft_run_notice(run, "in the backtest the model loses to the %s forecast", names[i]);
    }
}

tft_error *report_scores(tft_node *node, tft_run *run, const encoded_series *data, const window_list *list,
                         const prediction *made)
{
    int64_t count = made->quantile_count;
    double *numbers = tft_node_alloc(node, (2 + CONTENDERS) * count, sizeof *numbers);
    if (!numbers) return tft_error_no_memory();
    scorer s = {data, made, numbers, numbers + count};
    for (int i = 0; i < CONTENDERS; i++) s.tallies[i].losses = numbers + (2 + i) * count;
    for (int q = 0; q < count; q++) s.deviates[q] = normal_quantile(made->quantiles[q]);
    for (int i = 0; i < span_count(list); i++) score_span(&s, span_at(list, i), span_windows(list, i), list->stride);
    summarise(&s, run);
    return tft_node_set_report(node, "report",
                               json_pack("{s:I, s:o, s:o, s:o}", "season", (json_int_t)data->fit->season, "scores",
                                         scores_json(made, &s.tallies[MODEL]), "naive",
                                         scores_json(made, &s.tallies[SEASONAL]), "last_value",
                                         scores_json(made, &s.tallies[LAST_VALUE])));
}
