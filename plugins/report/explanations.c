/* What the model looks at: inputs, past steps, and when that changes. */
#include "report.h"

enum { MOST_VARIABLES = 15, SHADES = 24, MOST_SEASON_MARKS = 14 };

/* Times an equal share. */
#define STANDS_OUT 1.2

static void put_selector(page *p, const char *selector, const char *title, const char *note)
{
    const json_t *variables = found_at(found_at(p->facts, "importance"), selector);
    size_t count = json_array_size(variables);
    if (!count) return;
    range scale = {0, 1e-9};
    for (size_t i = 0; i < count; i++) {
        widen(&scale, number_at(json_array_get(variables, i), "p90"));
        widen(&scale, number_at(json_array_get(variables, i), "mean"));
    }
    start_figure(p, title, note);
    PUT(p, "<div class=\"bars\">");
    for (size_t i = 0; i < count && i < MOST_VARIABLES; i++) {
        const json_t *one = json_array_get(variables, i);
        PUT(p, "<bdi>");
        put_text(p, text_at(one, "variable"), NAME_BYTES);
        PUT(p,
            "</bdi><div><b style=\"width:%.1f%%\"></b><i style=\"left:%.1f%%;right:%.1f%%\"></i></div><span>%s</span>",
            fmax(100 * number_at(one, "mean") / scale.high, 0), fmax(100 * number_at(one, "p10") / scale.high, 0),
            fmax(100 - 100 * number_at(one, "p90") / scale.high, 0), percent(number_at(one, "mean")).text);
    }
    PUT(p, "</div>");
    if (count > MOST_VARIABLES) PUT(p, "<p class=\"note\">%zu more are in importance.csv.</p>", count - MOST_VARIABLES);
    if (count == 1)
        PUT(p, "<p class=\"note\">The only input of its kind has all the weight, whether it helps or not.</p>");
    if (count > 2 && number_at(json_array_get(variables, 0), "mean") * (double)count < STANDS_OUT)
        PUT(p, "<p class=\"note\">None of these stands out.</p>");
    if (count == 2) PUT(p, "<p class=\"note\">With only two inputs, these weights say little.</p>");
    PUT(p, "</figure>\n");
}

void put_importance(page *p)
{
    if (!found_at(p->facts, "importance")) return;
    start_section(p, "importance", "Inputs");
    PUT(p,
        "<p>How the model shares its weight among its inputs, over %s forecasts. A bar is the mean, and its line runs "
        "from the 10th to the 90th percentile. An input that is of no use keeps some weight, so look for those that "
        "stand out. They show what the model leans on, and not what causes what.</p><div class=\"grid\">",
        with_decimals(number_at(p->facts, "windows_explained"), 0).text);
    put_selector(p, "past", "From the past", "over the lookback");
    put_selector(p, "future", "Known in advance", "over the horizon");
    put_selector(p, "static", "Fixed for a series", "");
    PUT(p, "</div></section>");
}

static void put_by_lag(page *p, const json_t *attention)
{
    const json_t *mean = found_at(attention, "mean");
    double season = number_at(p->facts, "season");
    range x = {0, (double)json_array_size(mean) - 1};
    range y = {0, 0};
    widen_by_all(&y, mean);
    widen_by_all(&y, found_at(attention, "p90"));
    start_figure(p, "Attention by distance", "share of a forecast step’s attention");
    chart c = chart_start(p, "Attention by steps back", x, y, "%");
    bool marks_seasons = season > 1 && season <= x.high && x.high / season <= MOST_SEASON_MARKS;
    for (int i = 1; marks_seasons && i * season <= x.high; i++)
        chart_segment(&c, "mark", i * season, 0, i * season, c.y.high);
    chart_band(&c, "model area", (line){found_at(attention, "p10")}, found_at(attention, "p90"));
    chart_line(&c, "model", (line){mean});
    chart_end_shapes(&c);
    chart_number_labels(&c, 1, "");
    chart_end(&c, "steps before the step being forecast");
    PUT(p, "<p class=\"legend\">");
    put_key(p, "model", "Mean");
    put_key(p, "model area", "10th to 90th percentile");
    if (marks_seasons) put_key(p, "mark", "Whole seasons");
    PUT(p, "</p></figure>\n");
}

/* One path for each shade. Shades go by the root, so that weak patterns show beside strong ones. */
static void put_shades(page *p, const json_t *map)
{
    range all = {0, 1e-30};
    for (size_t row = 0; row < json_array_size(map); row++) widen_by_all(&all, json_array_get(map, row));
    for (int shade = 1; shade <= SHADES; shade++) {
        PUT(p, "<path fill-opacity=\"%.3f\" d=\"", (double)shade / SHADES);
        for (size_t row = 0; row < json_array_size(map); row++) {
            const json_t *cells = json_array_get(map, row);
            for (size_t column = 0; column < json_array_size(cells); column++) {
                if (round(SHADES * sqrt(number_in(cells, column) / all.high)) == shade)
                    PUT(p, "M%zu %zuh1v1h-1z", column, row);
            }
        }
        PUT(p, "\"/>");
    }
}

static void put_map(page *p, const json_t *map)
{
    double lookback = number_at(p->facts, "lookback");
    double horizon = number_at(p->facts, "horizon");
    if (json_array_size(map) < 2) return;
    start_figure(p, "Attention of each step ahead", "stronger colour is more");
    PUT(p,
        "<div class=\"plot map\" style=\"margin-left:5ch\"><i style=\"bottom:96%%\"><span>+1</span></i>"
        "<i style=\"bottom:4%%\"><span>+%.0f</span></i><svg viewBox=\"0 0 %zu %zu\" preserveAspectRatio=\"none\" "
        "role=\"img\" aria-label=\"Mean attention by step ahead and position\">",
        horizon, json_array_size(json_array_get(map, 0)), json_array_size(map));
    put_shades(p, map);
    chart c = {p, {0.5 - lookback, horizon + 0.5}};
    chart_end_shapes(&c);
    chart_number_labels(&c, 1, "");
    chart_end(&c, "the step looked at; 0 is the last actual");
    PUT(p, "</figure>\n");
}

void put_attention(page *p)
{
    const json_t *attention = found_at(p->facts, "attention");
    const json_t *mean = found_at(attention, "mean");
    if (json_array_size(mean) < 2) return;
    size_t peak = 1;
    for (size_t lag = 1; lag < json_array_size(mean); lag++) {
        if (number_in(mean, lag) > number_in(mean, peak)) peak = lag;
    }
    start_section(p, "attention", "Attention");
    PUT(p,
        "<p>Which earlier steps the model looks at when it forecasts one. It looks most at the step <b>%zu before</b>",
        peak);
    double seasons = (double)peak / number_at(p->facts, "season");
    if (seasons < (double)peak && seasons == floor(seasons))
        PUT(p, ", which is %.0f season%s back", seasons, seasons > 1 ? "s" : "");
    PUT(p, ". Peaks at even distances are a cycle that it uses.</p><div class=\"grid\">");
    put_by_lag(p, attention);
    put_map(p, found_at(attention, "map"));
    PUT(p, "</div></section>");
}

static void put_regime(page *p, const json_t *one, double threshold)
{
    const json_t *distances = found_at(one, "distance");
    const char *name = text_at(one, "series");
    range x = {0, (double)json_array_size(distances) - 1};
    range y = {0, 1.2 * threshold};
    widen_by_all(&y, distances);
    PUT(p, "<figure><figcaption><b><bdi>");
    put_text(p, name && *name ? name : "The series", NAME_BYTES);
    PUT(p, "</bdi></b><span>distance from its usual attention</span></figcaption>");
    chart c = chart_start(p, "Distance from the usual attention over time", x, y, "");
    chart_segment(&c, "naive", x.low, threshold, x.high, threshold);
    chart_line(&c, "model", (line){distances});
    for (size_t i = 0; i < json_array_size(distances); i++) {
        double distance = number_in(distances, i);
        if (distance > threshold) chart_segment(&c, "alert dot", (double)i, distance, (double)i, distance);
    }
    chart_end_shapes(&c);
    chart_time_labels(&c, found_at(one, "times"));
    chart_end(&c, NULL);
    PUT(p, "</figure>\n");
}

void put_regimes(page *p)
{
    const json_t *charts = found_at(p->facts, "regime_charts");
    if (!found_at(p->facts, "attention")) return;
    start_section(p, "regimes", "Regimes");
    if (!charts) {
        PUT(p,
            "<p>Regimes compare the forecasts of one series, and only one of each was examined. With enough history, "
            "<code>explain_origins=8</code> examines eight.</p></section>");
        return;
    }
    double threshold = number_at(p->facts, "regimes/threshold");
    PUT(p,
        "<p>When the model’s attention departs from its habit for a series, the series may be behaving differently. "
        "<b>%s of %s</b> forecasts examined lie above the dashed line at %g. These series depart the most.</p>"
        "<div class=\"grid short\">",
        with_decimals(number_at(p->facts, "regimes/unusual"), 0).text,
        with_decimals(number_at(p->facts, "regimes/origins"), 0).text, threshold);
    for (size_t i = 0; i < json_array_size(charts); i++) put_regime(p, json_array_get(charts, i), threshold);
    PUT(p, "</div></section>");
}
