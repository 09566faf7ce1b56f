/* The chart_series operator: picks the series that a report shows, and gives their history and forecasts. */
#include <stdlib.h>

#include "facts.h"

enum { PER_GROUP = 4, MOST_CHARTS = 18, MOST_POINTS = 720, LEAST_CONTEXT = 36 };

/* The model's error over the naive forecast's is counted in bins of a tenth, and the last takes all above. */
enum { RATIO_BINS = 20 };

/* One target of one series. */
typedef struct candidate {
    int series, target;
    const origin_span *future, *backtest; /* either may be NULL */
    series_errors errors;
    double size; /* of what is forecast */
    bool is_shown;
} candidate;

typedef struct charter {
    const series_set *set;
    const forecasts *future, *backtest, *either;
    candidate *candidates;
    int64_t count, ranked;
} charter;

json_t *series_name_json(const series *one)
{
    tft_text name = {0};
    for (const char *at = one->key; *at; at++) {
        bool joins = *at == KEY_SEPARATOR;
        tft_text_append(&name, joins ? ", " : at, joins ? 2 : 1);
    }
    json_t *text = name.failed ? NULL : json_string(name.data ? name.data : "");
    tft_text_clear(&name);
    return text;
}

static double size_of(const charter *c, const candidate *one)
{
    const forecasts *made = one->future ? c->future : c->backtest;
    int64_t number = (one->future ? one->future : one->backtest)->before;
    double total = 0;
    for (int64_t step = 0; step < made->fit.horizon; step++)
        total += fabs(median_of(made, forecast_at(made, number, step, one->target)));
    return total;
}

/* The best first, and those with no score last. */
static int by_excess(const void *left, const void *right)
{
    const candidate *a = left;
    const candidate *b = right;
    if (!isnan(a->errors.excess) != !isnan(b->errors.excess)) return isnan(a->errors.excess) ? 1 : -1;
    if (a->errors.excess < b->errors.excess) return -1;
    if (a->errors.excess > b->errors.excess) return 1;
    return a->series != b->series ? a->series - b->series : a->target - b->target;
}

/* Spans are in the order of their series, so `next` only moves on. */
static const origin_span *span_of(const forecasts *made, int index, int *next)
{
    bool found = made && *next < made->origins.span_count && made->origins.spans[*next].series == index;
    return found ? &made->origins.spans[(*next)++] : NULL;
}

static void list_candidates(charter *c)
{
    int targets = target_count(c->set);
    int next[2] = {0};
    for (int i = 0; i < c->set->count; i++) {
        candidate one = {i, 0, span_of(c->future, i, &next[0]), span_of(c->backtest, i, &next[1]), {NAN, NAN, NAN}};
        for (; (one.future || one.backtest) && one.target < targets; one.target++) {
            if (one.backtest) one.errors = c->backtest->errors[(int64_t)(next[1] - 1) * targets + one.target];
            one.size = size_of(c, &one);
            c->ranked += !isnan(one.errors.excess);
            c->candidates[c->count++] = one;
        }
    }
}

/* One forecast from `step` up to `end`, with a list for each quantile that a chart draws. */
static json_t *band_json(const forecasts *made, int64_t number, int target, int64_t start, int64_t step, int64_t end)
{
    json_t *lists[3] = {json_array(), json_array(), json_array()};
    for (int64_t at = step; at < end; at++) {
        const double *values = forecast_at(made, number, at, target);
        const double drawn[3] = {values[0], median_of(made, values), values[made->quantile_count - 1]};
        for (int i = 0; i < 3; i++) lists[i] = tft_json_appended(lists[i], tft_json_finite(drawn[i]));
    }
    return json_pack("{s:I, s:o, s:o, s:o}", "start", (json_int_t)start + step, "low", lists[0], "median", lists[1],
                     "high", lists[2]);
}

/* Of forecasts that overlap, every so many are shown, so that each is seen over its whole horizon. */
static json_t *backtest_json(const forecasts *made, const candidate *one, int64_t first_row)
{
    const origin_span *span = one->backtest;
    json_t *bands = json_array();
    if (!made || !span) return bands;
    for (int64_t i = 0; i < span->count; i += tft_divide_up(made->fit.horizon, made->origins.stride)) {
        int64_t origin = span->first + i * made->origins.stride;
        int64_t hidden = tft_max(first_row - origin, 0);
        int64_t steps = forecast_steps(made, &made->set->series[one->series], origin);
        if (hidden >= steps) continue;
        bands =
            tft_json_appended(bands, band_json(made, span->before + i, one->target, origin - first_row, hidden, steps));
    }
    return bands;
}

/* Enough to see a few seasons and a few forecasts, and so little that each can be made out. */
static int64_t first_row_shown(const charter *c, const candidate *one)
{
    const fitting *fit = &c->either->fit;
    int64_t history = c->set->series[one->series].history;
    int64_t context = tft_max(tft_max(2 * fit->horizon, 2 * fit->season), LEAST_CONTEXT);
    int64_t more = one->backtest ? tft_min(history - one->backtest->first, 2 * context) : context;
    return tft_max(history - tft_min(context + more, MOST_POINTS), 0);
}

static json_t *chart_json(const charter *c, const candidate *one, const char *group)
{
    const series *shown = &c->set->series[one->series];
    int64_t first_row = first_row_shown(c, one);
    int64_t steps = one->future ? tft_min(c->either->fit.horizon, MOST_POINTS) : 0;
    json_t *times = json_array();
    json_t *actual = json_array();
    for (int64_t row = first_row; row < shown->history + steps; row++) {
        times = tft_json_appended(times, json_string(row_time_text(c->set, shown, row).text));
        if (row < shown->history)
            actual = tft_json_appended(actual, tft_json_finite(series_value(c->set, shown, row, one->target)));
    }
    json_t *chart = json_pack("{s:s, s:o, s:s, s:o, s:o, s:o}", "group", group, "series", series_name_json(shown),
                              "variable", target_name(c->set, shown, one->target), "times", times, "actual", actual,
                              "backtest", backtest_json(c->backtest, one, first_row));
    chart = tft_json_with(chart, "mae", tft_json_finite(one->errors.mae));
    chart = tft_json_with(chart, "naive_mae", tft_json_finite(one->errors.naive_mae));
    if (!c->future || !one->future) return chart;
    return tft_json_with(chart, "forecast",
                         band_json(c->future, one->future->before, one->target, shown->history - first_row, 0, steps));
}

static json_t *with_chart(const charter *c, json_t *charts, candidate *one, const char *group)
{
    one->is_shown = true;
    return tft_json_appended(charts, chart_json(c, one, group));
}

static candidate *largest_unshown(const charter *c)
{
    candidate *largest = NULL;
    for (candidate *one = c->candidates; one < c->candidates + c->count; one++) {
        if (!one->is_shown && (!largest || one->size > largest->size)) largest = one;
    }
    return largest;
}

/* The sample is spread evenly over the ranks. */
static json_t *charts_json(const charter *c)
{
    json_t *charts = json_array();
    if (c->count <= MOST_CHARTS) {
        for (int64_t i = 0; i < c->count; i++) charts = with_chart(c, charts, &c->candidates[i], "all");
        return charts;
    }
    qsort(c->candidates, (size_t)c->count, sizeof *c->candidates, by_excess);
    int64_t extremes = tft_min(PER_GROUP, c->ranked / 2);
    for (int64_t i = 0; i < extremes; i++) {
        charts = with_chart(c, charts, &c->candidates[i], "best");
        charts = with_chart(c, charts, &c->candidates[c->ranked - 1 - i], "worst");
    }
    for (int i = 0; i < PER_GROUP; i++) charts = with_chart(c, charts, largest_unshown(c), "largest");
    int64_t sampled = MOST_CHARTS - PER_GROUP - 2 * extremes;
    for (int64_t i = 0; i < sampled; i++) {
        int64_t at = (2 * i + 1) * c->count / (2 * sampled);
        while (c->candidates[at].is_shown) at = (at + 1) % c->count;
        charts = with_chart(c, charts, &c->candidates[at], "sample");
    }
    return charts;
}

static json_t *ratios_json(const charter *c)
{
    int64_t counts[RATIO_BINS] = {0};
    for (const candidate *one = c->candidates; one < c->candidates + c->count; one++) {
        double ratio = one->errors.mae == one->errors.naive_mae ? 1 : one->errors.mae / one->errors.naive_mae;
        if (!isnan(ratio)) counts[(int)fmin(10 * ratio, RATIO_BINS - 1)]++;
    }
    json_t *array = json_array();
    for (int i = 0; i < RATIO_BINS; i++) array = tft_json_appended(array, json_integer(counts[i]));
    return array;
}

static json_t *subject_json(const charter *c)
{
    const forecasts *made = c->either;
    json_t *targets = json_array();
    const tft_dictionary *wide = &c->set->columns.wide_names;
    for (int i = 0; i < wide->texts.count; i++)
        targets = tft_json_appended(targets, json_string(tft_dictionary_text(wide, i)));
    for (int i = 0; !is_wide(&c->set->columns) && i < target_count(c->set); i++)
        targets = tft_json_appended(targets, json_string(c->set->columns.variables[i].name));
    const char *slash = strrchr(c->set->name, '/');
    /* A file's name need not be UTF-8, and then it is left out. */
    return json_pack("{s:o?, s:o, s:s, s:i, s:I, s:f, s:f, s:b}", "table",
                     json_string(slash ? slash + 1 : c->set->name), "targets", targets, "step",
                     step_text(&c->set->columns.step).text, "series", c->set->count * target_count(c->set),
                     "charted_from", (json_int_t)c->count, "low", made->quantiles[0], "high",
                     made->quantiles[made->quantile_count - 1], "several_targets", target_count(c->set) > 1);
}

static tft_error *run_charts(tft_node *node, tft_run *run TFT_UNUSED)
{
    charter c = {NULL, tft_node_object(node, "forecast"), tft_node_object(node, "backtest")};
    c.either = c.future ? c.future : c.backtest;
    if (!c.either) return NULL;
    c.set = c.either->set;
    if ((c.future && c.future->is_backtest) || (c.backtest && (!c.backtest->is_backtest || c.backtest->set != c.set)))
        return tft_bad_input("node \"%s\": the inputs must be a forecast and a backtest of the same series",
                             tft_node_name(node));
    c.candidates = tft_node_alloc(node, (int64_t)c.set->count * target_count(c.set), sizeof *c.candidates);
    if (!c.candidates) return tft_error_no_memory();
    list_candidates(&c);
    json_t *details = json_pack("{s:o, s:o}", "subject", subject_json(&c), "series_charts", charts_json(&c));
    if (c.backtest) details = tft_json_with(details, "error_ratios", ratios_json(&c));
    return tft_node_set_detailed_report(node, "report", json_object(), details);
}

const tft_op charts_op = {
    sizeof(tft_op),
    0,
    "chart_series",
    "Picks series for write_report: all if they are few, and else the largest, the best, the worst and a sample",
    TFT_PORTS({"forecast", TFT_PORT_OPTIONAL, .kind = KIND_FORECASTS},
              {"backtest", TFT_PORT_OPTIONAL, .kind = KIND_FORECASTS}),
    TFT_PORTS({"report", .kind = TFT_KIND_REPORT}),
    .run = run_charts,
};
