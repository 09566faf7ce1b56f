/* A backtest's scores, and whether its quantiles hold. */
#include <stdlib.h>

#include "report.h"

enum { MOST_ROWS = 30, CONTENDERS = 3 };

static const char *const contenders[CONTENDERS] = {"scores", "naive", "last_value"};

/* `quantile` is NULL for a score that is not by quantile. */
static void put_scores(page *p, const char *score, const char *quantile)
{
    int count = number_at(p->facts, "season") > 1 ? CONTENDERS : CONTENDERS - 1;
    double values[CONTENDERS];
    double best = INFINITY;
    for (int i = 0; i < count; i++) {
        const json_t *own = found_at(found_at(p->facts, contenders[i]), score);
        values[i] = tft_json_number(quantile ? json_object_get(own, quantile) : own);
        best = fmin(best, fabs(values[i]));
    }
    for (int i = 0; i < count; i++)
        PUT(p, "<td%s>%s</td>", fabs(values[i]) == best ? " class=\"best\"" : "", rounded(values[i]).text);
    PUT(p, "</tr>");
}

static void put_score_table(page *p)
{
    static const char *const rows[][3] = {
        {"mae", "MAE", "Mean absolute error, in the data’s units"},
        {"rmse", "RMSE", "The same, with more weight on large misses"},
        {"bias", "Bias", "Forecast less actual, on average"},
        {"mase", "MASE", "Error over each series’ usual change in a season"},
        {"wql", "wQL", "Loss over all quantiles, as a share of actuals"},
        {"sql", "SQL", "Loss over all quantiles, scaled as MASE is"},
    };
    PUT(p, "<div class=\"panel scroll\"><table><tr><th>Score</th><th>Model</th><th>Seasonal naive</th>%s</tr>",
        number_at(p->facts, "season") > 1 ? "<th>Last value</th>" : "");
    for (int i = 0; i < TFT_COUNT(rows); i++) {
        PUT(p, "<tr><td>%s <small>%s</small></td>", rows[i][1], rows[i][2]);
        put_scores(p, rows[i][0], NULL);
    }
    json_t *risks = json_object_get(json_object_get(p->facts, "scores"), "q_risk");
    void *at = json_object_iter(risks);
    for (int i = 0; at && i < MOST_ROWS; i++, at = json_object_iter_next(risks, at)) {
        PUT(p, "<tr><td>q-risk at %g</td>", strtod(json_object_iter_key(at), NULL));
        put_scores(p, "q_risk", json_object_iter_key(at));
    }
    PUT(p, "</table></div>\n");
}

static void put_by_variable(page *p)
{
    json_t *variables = json_object_get(p->facts, "by_variable");
    void *at = json_object_iter(variables);
    if (!at) return;
    PUT(p, "<h3>By variable</h3><div class=\"panel scroll\"><table><tr><th>Variable</th><th>MAE</th><th>Naive MAE</th>"
           "<th>MASE</th><th>Naive MASE</th><th>Inside the band</th></tr>");
    for (int i = 0; at && i < MOST_ROWS; i++, at = json_object_iter_next(variables, at)) {
        static const char *const columns[] = {"scores/mae", "naive/mae", "scores/mase", "naive/mase"};
        const json_t *own = json_object_iter_value(at);
        PUT(p, "<tr><td>");
        put_text(p, json_object_iter_key(at), NAME_BYTES);
        for (int k = 0; k < TFT_COUNT(columns); k++) {
            bool is_best = number_at(own, columns[k]) <= number_at(own, columns[k ^ 1]);
            PUT(p, "</td><td%s>%s", is_best ? " class=\"best\"" : "", rounded(number_at(own, columns[k])).text);
        }
        PUT(p, "</td><td>%s</td></tr>", percent(number_at(own, "scores/coverage")).text);
    }
    PUT(p, "</table></div>%s\n", at ? "<p>The other variables are in metrics.json.</p>" : "");
}

static void put_by_horizon(page *p)
{
    const char *score = isfinite(number_at(p->facts, "scores/mase")) ? "mase" : "mae";
    const json_t *model = found_at(found_at(p->facts, "by_horizon/scores"), score);
    const json_t *naive = found_at(found_at(p->facts, "by_horizon/naive"), score);
    const json_t *last = found_at(found_at(p->facts, "by_horizon/last_value"), score);
    if (json_array_size(model) < 2) return;
    range y = {0, 0};
    widen_by_all(&y, model);
    widen_by_all(&y, naive);
    /* Where the last value is far off throughout, it would only flatten the other two. */
    bool shows_last =
        number_at(p->facts, "season") > 1 && number_at(found_at(p->facts, "last_value"), score) < 2 * y.high;
    if (shows_last) widen_by_all(&y, last);
    start_figure(p, "Error by step ahead", strcmp(score, "mase") == 0 ? "MASE" : "MAE");
    chart c = chart_start(p, "Error by step ahead", (range){1, (double)json_array_size(model)}, y, "");
    if (shows_last) chart_line(&c, "mark", (line){last, 1});
    chart_line(&c, "naive", (line){naive, 1});
    chart_line(&c, "model", (line){model, 1});
    chart_end_shapes(&c);
    chart_number_labels(&c, 1, "");
    chart_end(&c, "steps ahead");
    PUT(p, "<p class=\"legend\">");
    put_key(p, "model", "Model");
    put_key(p, "naive", "Seasonal naive");
    if (shows_last) put_key(p, "mark", "Last value");
    PUT(p, "</p></figure>\n");
}

/* The bins are tenths, and the last has all above it. */
static void put_by_series(page *p)
{
    const json_t *counts = found_at(p->facts, "error_ratios");
    size_t bins = json_array_size(counts);
    range y = {0, 5};
    widen_by_all(&y, counts);
    if (!bins || !(number_at(p->facts, "series_scored") > 1)) return;
    start_figure(p, "Error by series", "number of series");
    chart c = chart_start(p, "Series by their error relative to the naive forecast", (range){0, (double)bins}, y, "");
    for (size_t i = 0; i < bins; i++) {
        if (!(number_in(counts, i) > 0)) continue;
        chart_box(&c, i < 10 ? "better area" : "worse area", (range){(double)i + 0.06, (double)i + 0.94},
                  (range){0, fmax(number_in(counts, i), c.y.high / 100)});
    }
    chart_segment(&c, "naive", 10, 0, 10, c.y.high);
    chart_end_shapes(&c);
    static const char *const labels[] = {"0", "half", "equal", "1.5×", "1.9× +"};
    for (int i = 0; i < TFT_COUNT(labels); i++) chart_label(&c, 5.0 * i, labels[i]);
    chart_end(&c, "the model’s mean error, relative to the seasonal naive’s");
    PUT(p, "<p class=\"legend\">");
    put_key(p, "better area", "Model is better");
    put_key(p, "worse area", "It is not");
    PUT(p, "</p></figure>\n");
}

void put_accuracy(page *p)
{
    if (!(number_at(p->facts, "values_scored") > 0)) return;
    start_section(p, "accuracy", "Accuracy");
    double refits = number_at(p->facts, "refits");
    PUT(p, "<p>The backtest made %s forecasts from points in the past, each from the history before it",
        with_decimals(number_at(p->facts, "forecasts"), 0).text);
    if (refits > 0) PUT(p, ", and trained %s models as it went", with_decimals(refits + 1, 0).text);
    PUT(p, ". Nearer to zero is better, and the best is in bold.</p>");
    put_score_table(p);
    PUT(p, "<div class=\"grid\">");
    put_by_horizon(p);
    put_by_series(p);
    PUT(p, "</div>");
    put_by_variable(p);
    PUT(p, "</section>");
}

static void put_quantile_shares(page *p)
{
    json_t *below = json_object_get(json_object_get(p->facts, "scores"), "below");
    start_figure(p, "Do the quantiles hold?", "share of actuals at or below each");
    chart c = chart_start(p, "Observed against intended share for each quantile", (range){0, 1}, (range){0, 1}, "%");
    chart_segment(&c, "naive", 0, 0, 1, 1);
    void *at = json_object_iter(below);
    for (int i = 0; at && i < 200; i++, at = json_object_iter_next(below, at)) {
        double level = strtod(json_object_iter_key(at), NULL);
        double share = tft_json_number(json_object_iter_value(at));
        chart_segment(&c, "model dot", level, share, level, share);
    }
    chart_end_shapes(&c);
    chart_number_labels(&c, 0, "%");
    chart_end(&c, "quantile");
    PUT(p, "<p class=\"legend\">");
    put_key(p, "naive", "Where the dots belong");
    PUT(p, "</p></figure>\n");
}

static void put_coverage_by_horizon(page *p)
{
    const json_t *coverage = found_at(p->facts, "by_horizon/scores/coverage");
    range x = {1, (double)json_array_size(coverage)};
    if (x.high < 2 || !(band_share(p) > 0)) return;
    start_figure(p, "Actuals inside the band", "by step ahead");
    chart c = chart_start(p, "Coverage by step ahead", x, (range){0, 1}, "%");
    chart_segment(&c, "naive", x.low, band_share(p), x.high, band_share(p));
    chart_line(&c, "model", (line){coverage, 1});
    chart_end_shapes(&c);
    chart_number_labels(&c, 1, "");
    chart_end(&c, "steps ahead");
    PUT(p, "<p class=\"legend\">");
    put_key(p, "model", "Observed");
    put_key(p, "naive", "Intended");
    PUT(p, "</p></figure>\n");
}

void put_calibration(page *p)
{
    if (!(number_at(p->facts, "values_scored") > 0)) return;
    start_section(p, "calibration", "Calibration");
    double coverage = number_at(p->facts, "scores/coverage");
    double gap = coverage - band_share(p);
    bool is_calibrated = json_is_true(found_at(p->facts, "calibrated"));
    if (band_share(p) > 0) {
        PUT(p,
            "<p>The band is meant to hold %s of the actual values, and held %s, so in this backtest it was <b>%s</b>. ",
            percent(band_share(p)).text, percent(coverage).text,
            fabs(gap) <= 0.05 ? "about right"
            : gap < 0         ? "too narrow"
                              : "wider than needed");
        if (is_calibrated) PUT(p, "It was calibrated on the validation period.");
        if (!is_calibrated && fabs(gap) > 0.05) PUT(p, "Training with <code>calibrate=true</code> may help.");
        PUT(p, "</p>");
    }
    PUT(p, "<div class=\"grid\">");
    put_quantile_shares(p);
    put_coverage_by_horizon(p);
    PUT(p, "</div></section>");
}
