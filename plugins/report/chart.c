/* Axes, lines and bands. */
#include "report.h"

/* The SVG's own units, and the most points that a line is drawn with. */
enum { WIDTH = 2000, HEIGHT = 1000, MOST_POINTS = 1000, MOST_TICKS = 12 };

void widen(range *bounds, double value)
{
    if (isfinite(value)) *bounds = (range){fmin(bounds->low, value), fmax(bounds->high, value)};
}

void widen_by_all(range *bounds, const json_t *values)
{
    for (size_t i = 0; i < json_array_size(values); i++) widen(bounds, number_in(values, i));
}

/* 1, 2 or 5 times a power of ten, that divides the range into at most about five. */
static double tick_step(range bounds)
{
    double rough = (bounds.high - bounds.low) / 5;
    double power = pow(10, floor(log10(rough)));
    return power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
}

static range with_extent(range bounds)
{
    if (!isfinite(bounds.high - bounds.low)) return (range){0, 1};
    double size = fmax(fabs(bounds.low), fabs(bounds.high));
    if (bounds.high - bounds.low > 1e-13 * size && size > 1e-290) return bounds;
    return size > 1e-290 ? (range){bounds.low - size / 10, bounds.high + size / 10} : (range){0, 1};
}

static double share_of(range bounds, double value)
{
    return fmin(fmax((value - bounds.low) / (bounds.high - bounds.low), 0), 1);
}

static figure tick_text(double value, double step, const char *unit)
{
    static const char *const suffixes[] = {"", "k", "M", "bn"};
    if (strcmp(unit, POWERS_OF_TEN) == 0) return to_step(pow(10, value), pow(10, value));
    if (strcmp(unit, "%") == 0) {
        value *= 100;
        step *= 100;
    }
    int thousands = step >= 1e8 ? 3 : step >= 1e5 ? 2 : step >= 2e3 ? 1 : 0;
    if (value == 0 || fabs(value) >= 1e15) thousands = 0;
    figure out = to_step(value / pow(1000, thousands), value == 0 ? 1 : step / pow(1000, thousands));
    size_t length = strlen(out.text);
    snprintf(out.text + length, sizeof out.text - length, "%s%s", suffixes[thousands], unit);
    return out;
}

chart chart_start(page *p, const char *description, range x, range y, const char *y_unit)
{
    y = with_extent(y);
    double step = strcmp(y_unit, POWERS_OF_TEN) == 0 ? ceil(tick_step(y)) : tick_step(y);
    double first = floor(y.low / step + 1e-9);
    int ticks = (int)fmin(ceil(y.high / step - 1e-9) - first, MOST_TICKS);
    chart c = {p, x.high > x.low ? x : (range){x.low - 1, x.low + 1}, {first * step, (first + ticks) * step}};
    size_t widest = 3;
    for (int i = 0; i <= ticks; i++)
        widest = (size_t)tft_max((int64_t)widest, (int64_t)strlen(tick_text((first + i) * step, step, y_unit).text));
    PUT(p, "<div class=\"plot\" style=\"margin-left:%zuch\">", widest + 1);
    for (int i = 0; i <= ticks; i++) {
        PUT(p, "<i style=\"bottom:%.2f%%\"><span>%s</span></i>", 100.0 * i / ticks,
            tick_text((first + i) * step, step, y_unit).text);
    }
    PUT(p, "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\" role=\"img\" aria-label=\"%s\">", WIDTH, HEIGHT,
        description);
    return c;
}

static void put_point(const chart *c, char command, double x, double y)
{
    PUT(c->page, "%c%.0f %.0f", command, WIDTH * share_of(c->x, x), HEIGHT * (1 - share_of(c->y, y)));
}

static double place_of(line points, size_t index)
{
    return points.places ? number_in(points.places, index) : points.first + (double)index;
}

static size_t points_per_block(line points)
{
    return json_array_size(points.values) / MOST_POINTS + 1;
}

/* The index of the largest value in the block that starts at `first`, so that thinning a line keeps its peaks. */
static size_t peak_of_block(line points, size_t first)
{
    size_t peak = first;
    for (size_t i = first; i < first + points_per_block(points); i++) {
        if (number_in(points.values, i) > number_in(points.values, peak) || isnan(number_in(points.values, peak)))
            peak = i;
    }
    return peak;
}

/* A missing value breaks a line whose values are evenly spaced. A lone point is a dot, by its round ends. */
void chart_line(const chart *c, const char *kind, line points)
{
    bool drawing = false;
    PUT(c->page, "<path class=\"%s\" d=\"", kind);
    for (size_t first = 0; first < json_array_size(points.values); first += points_per_block(points)) {
        size_t i = peak_of_block(points, first);
        bool is_there = !isnan(number_in(points.values, i));
        if (is_there) put_point(c, drawing ? 'L' : 'M', place_of(points, i), number_in(points.values, i));
        if (is_there && !drawing) PUT(c->page, "h0");
        drawing = is_there || (drawing && points.places);
    }
    PUT(c->page, "\"/>");
}

void chart_band(const chart *c, const char *kind, line lows, const json_t *highs)
{
    size_t count = json_array_size(highs);
    size_t block = points_per_block(lows);
    if (count == 1) {
        chart_box(c, kind, (range){lows.first - 0.4, lows.first + 0.4},
                  (range){number_in(lows.values, 0), number_in(highs, 0)});
    }
    if (count <= 1) return;
    PUT(c->page, "<path class=\"%s\" d=\"", kind);
    for (size_t i = 0; i < count; i += block) put_point(c, i ? 'L' : 'M', place_of(lows, i), number_in(highs, i));
    for (size_t end = (count - 1) / block + 1; end > 0; end--)
        put_point(c, 'L', place_of(lows, (end - 1) * block), number_in(lows.values, (end - 1) * block));
    PUT(c->page, "Z\"/>");
}

void chart_box(const chart *c, const char *kind, range x, range y)
{
    PUT(c->page, "<path class=\"%s\" d=\"", kind);
    put_point(c, 'M', x.low, y.low);
    put_point(c, 'L', x.low, y.high);
    put_point(c, 'L', x.high, y.high);
    put_point(c, 'L', x.high, y.low);
    PUT(c->page, "Z\"/>");
}

void chart_segment(const chart *c, const char *kind, double x, double y, double to_x, double to_y)
{
    PUT(c->page, "<path class=\"%s\" d=\"", kind);
    put_point(c, 'M', x, y);
    put_point(c, 'L', to_x, to_y);
    PUT(c->page, "\"/>");
}

void chart_end_shapes(const chart *c)
{
    PUT(c->page, "</svg>");
}

/* A label moves left by its own share of the axis, so that those at the ends stay inside. */
static void start_label(const chart *c, double x)
{
    double share = 100 * share_of(c->x, x);
    PUT(c->page, "<em style=\"left:%.2f%%;transform:translateX(-%d%%)\">", share,
        share < 2    ? 0
        : share > 98 ? 100
                     : 50);
}

void chart_label(const chart *c, double x, const char *text)
{
    start_label(c, x);
    PUT(c->page, "%s</em>", text);
}

void chart_text_label(const chart *c, double x, const char *text)
{
    start_label(c, x);
    put_text(c->page, text, NAME_BYTES);
    PUT(c->page, "</em>");
}

void chart_number_labels(const chart *c, double least_step, const char *unit)
{
    double step = fmax(tick_step(c->x), least_step);
    double first = ceil(c->x.low / step - 1e-9);
    for (int i = 0; i < MOST_TICKS && (first + i) * step <= c->x.high + step * 1e-9; i++)
        chart_label(c, (first + i) * step, tick_text((first + i) * step, step, unit).text);
}

void chart_time_labels(const chart *c, const json_t *times)
{
    size_t count = json_array_size(times);
    const char *first = json_string_value(json_array_get(times, 0));
    /* Three times of day would not fit side by side on a phone. */
    size_t gaps = count < 5 || (first && strchr(first, 'T')) ? 1 : 2;
    for (size_t i = 0; count && i <= gaps; i++) {
        size_t index = i * (count - 1) / gaps;
        start_label(c, (double)index);
        put_time(c->page, json_string_value(json_array_get(times, index)));
        PUT(c->page, "</em>");
    }
}

void chart_end(const chart *c, const char *x_title)
{
    PUT(c->page, "</div>");
    if (x_title) PUT(c->page, "<p class=\"axis\">%s</p>", x_title);
}
