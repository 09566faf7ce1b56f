/* Forecasts and their bands over each shown series' history. */
#include "report.h"

enum { MOST_LISTED_STEPS = 60 };

static void widen_by_forecast(range *bounds, const json_t *forecast)
{
    widen_by_all(bounds, found_at(forecast, "low"));
    widen_by_all(bounds, found_at(forecast, "high"));
}

static void draw_band(const chart *c, const char *kind, const json_t *forecast)
{
    chart_band(c, kind, (line){found_at(forecast, "low"), number_at(forecast, "start")}, found_at(forecast, "high"));
}

static void draw_median(const chart *c, const char *kind, const json_t *forecast)
{
    line medians = {found_at(forecast, "median"), number_at(forecast, "start")};
    char kinds[32];
    snprintf(kinds, sizeof kinds, "%s%s", kind, json_array_size(medians.values) == 1 ? " point" : "");
    chart_line(c, kinds, medians);
}

static void put_caption(page *p, const json_t *one)
{
    const char *name = text_at(one, "series");
    const char *variable = text_at(one, "variable");
    bool has_name = name && *name;
    PUT(p, "<figcaption><b><bdi>");
    put_text(p, has_name ? name : variable, NAME_BYTES);
    if (has_name && json_is_true(found_at(p->facts, "subject/several_targets"))) {
        PUT(p, "</bdi> · <bdi>");
        put_text(p, variable, NAME_BYTES);
    }
    PUT(p, "</bdi></b>");
    double error = number_at(one, "mae");
    double naive = number_at(one, "naive_mae");
    if (isfinite(error)) {
        PUT(p, "<span>mean error <strong class=\"%s\">%s</strong>, naive %s</span>",
            error < naive   ? "good"
            : error > naive ? "bad"
                            : "",
            rounded(error).text, rounded(naive).text);
    }
    PUT(p, "</figcaption>");
}

static void put_numbers(page *p, const json_t *one, double step)
{
    static const char *const columns[] = {"forecast/low", "forecast/median", "forecast/high"};
    size_t count = json_array_size(found_at(one, columns[1]));
    if (!count) return;
    PUT(p, "<details><summary>Forecast values</summary><div class=\"scroll\"><table><tr><th>Time</th><th>Low</th>"
           "<th>Forecast</th><th>High</th></tr>");
    size_t start = json_array_size(found_at(one, "actual"));
    for (size_t i = 0; i < count && i < MOST_LISTED_STEPS; i++) {
        PUT(p, "<tr><td>");
        put_time(p, json_string_value(json_array_get(found_at(one, "times"), start + i)));
        for (int k = 0; k < TFT_COUNT(columns); k++)
            PUT(p, "</td><td>%s", to_step(number_in(found_at(one, columns[k]), i), step).text);
        PUT(p, "</td></tr>");
    }
    PUT(p, "</table></div>%s</details>",
        count > MOST_LISTED_STEPS ? "<p>The later steps are in forecast.csv.</p>" : "");
}

static void put_one(page *p, const json_t *one)
{
    const json_t *actual = found_at(one, "actual");
    const json_t *backtest = found_at(one, "backtest");
    const json_t *forecast = found_at(one, "forecast");
    range y = EMPTY_RANGE;
    widen_by_all(&y, actual);
    widen_by_forecast(&y, forecast);
    for (size_t i = 0; i < json_array_size(backtest); i++) widen_by_forecast(&y, json_array_get(backtest, i));
    PUT(p, "<figure>");
    put_caption(p, one);
    range x = {0, (double)json_array_size(found_at(one, "times")) - 1};
    chart c = chart_start(p, "Actual values and forecasts over time", x, y, "");
    if (forecast) chart_box(&c, "future area", (range){(double)json_array_size(actual) - 0.5, x.high}, c.y);
    for (size_t i = 0; i < json_array_size(backtest); i++) draw_band(&c, "tested area", json_array_get(backtest, i));
    draw_band(&c, "model area", forecast);
    for (size_t i = 0; i < json_array_size(backtest); i++) draw_median(&c, "tested", json_array_get(backtest, i));
    chart_line(&c, "actual", (line){actual});
    if (forecast) draw_median(&c, "model", forecast);
    chart_end_shapes(&c);
    chart_time_labels(&c, found_at(one, "times"));
    chart_end(&c, NULL);
    put_numbers(p, one, (c.y.high - c.y.low) / 200);
    PUT(p, "</figure>\n");
}

static void put_group(page *p, const json_t *charts, const char *group, const char *heading)
{
    bool started = false;
    for (size_t i = 0; i < json_array_size(charts); i++) {
        const char *own = text_at(json_array_get(charts, i), "group");
        if (!own || strcmp(own, group) != 0) continue;
        if (!started) PUT(p, "%s<div class=\"grid\">", heading);
        started = true;
        put_one(p, json_array_get(charts, i));
    }
    if (started) PUT(p, "</div>");
}

static void put_legend(page *p)
{
    bool has_band = band_share(p) > 0;
    char band[96];
    snprintf(band, sizeof band, "its %s band", percent(band_share(p)).text);
    PUT(p, "<p class=\"legend\">");
    put_key(p, "actual", "Actual");
    if (found_at(p->facts, "scores")) put_key(p, "tested", "Backtest forecast");
    if (found_at(p->facts, "scores") && has_band) put_key(p, "tested area", band);
    if (found_at(p->facts, "series_forecast")) put_key(p, "model", "Forecast");
    if (found_at(p->facts, "series_forecast") && has_band) put_key(p, "model area", band);
    PUT(p, "</p>");
}

void put_series(page *p)
{
    const json_t *charts = found_at(p->facts, "series_charts");
    double all = number_at(p->facts, "subject/charted_from");
    if (!json_array_size(charts)) return;
    start_section(p, "forecasts", "Forecasts");
    if (all > (double)json_array_size(charts)) {
        PUT(p, "<p>These are %zu of the %s series. The CSV files beside this report have them all.</p>",
            json_array_size(charts), with_decimals(all, 0).text);
    }
    put_legend(p);
    put_group(p, charts, "all", "");
    put_group(p, charts, "largest", "<h3>The largest</h3>");
    put_group(p, charts, "best", "<h3>The best against the seasonal naive</h3>");
    put_group(p, charts, "worst", "<h3>The worst against the seasonal naive</h3>");
    put_group(p, charts, "sample", "<h3>A sample of the rest</h3>");
    PUT(p, "</section>");
}
