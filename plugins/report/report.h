/* The report plugin: reports as one HTML page, with no script and no file beside it. Each section shows what it
 * finds among the facts and details, and limits how much, so that the page stays small whatever the data. */
#ifndef REPORT_H
#define REPORT_H

#include <math.h>
#include <string.h>
#include <tftrun/contracts/report.h>
#include <tftrun/json.h>

typedef struct page {
    tft_text html;
    tft_text contents; /* links to the sections so far */
    json_t *facts;     /* of all reports, with their details */
    const tft_run *run;
} page;

/* Only our own markup may pass through these. */
#define PUT(p, ...) tft_text_format(&(p)->html, __VA_ARGS__)

/* text.c. Any text from outside goes through put_text, which also cuts it short after `most_bytes`. */
enum { NAME_BYTES = 100, SENTENCE_BYTES = 800 };
void put_text(page *p, const char *text, size_t most_bytes);
/* An ISO time without its T, and without seconds that are zero. */
void put_time(page *p, const char *text);
void start_section(page *p, const char *id, const char *title);

typedef struct figure {
    char text[64];
} figure;

/* With thousands apart. All give a dash for what is not finite. */
figure with_decimals(double value, int decimals);
/* Three significant digits, or all of the whole part. */
figure rounded(double value);
figure percent(double share);
/* With the digits that tell apart values `step` apart. */
figure to_step(double value, double step);

/* These give NaN or NULL for what is missing. A path is keys separated by slashes. */
const json_t *found_at(const json_t *json, const char *path);

static inline double number_at(const json_t *json, const char *path)
{
    return tft_json_number(found_at(json, path));
}

static inline double number_in(const json_t *array, size_t index)
{
    return tft_json_number(json_array_get(array, index));
}

static inline const char *text_at(const json_t *json, const char *path)
{
    return json_string_value(found_at(json, path));
}

/* chart.c. A chart's shapes are SVG that stretches, and its labels are HTML, so both read well at any width. */
typedef struct range {
    double low, high;
} range;

#define EMPTY_RANGE ((range){INFINITY, -INFINITY})
void widen(range *bounds, double value);
void widen_by_all(range *bounds, const json_t *values);

typedef struct chart {
    page *page;
    range x, y;
} chart;

/* Values stand at `first`, `first + 1` and so on, or else at `places`. */
typedef struct line {
    const json_t *values;
    double first;
    const json_t *places;
} line;

/* The unit of a y axis whose values are logarithms to the base 10. */
#define POWERS_OF_TEN "10^"

/* Draws the grid and the labels of the y axis, to whose ticks it widens `y`. Shapes follow, then chart_end_shapes,
 * then the labels of the x axis, then chart_end. `kind` is a class of style.css. */
chart chart_start(page *p, const char *description, range x, range y, const char *y_unit);
void chart_line(const chart *c, const char *kind, line points);
void chart_band(const chart *c, const char *kind, line lows, const json_t *highs);
void chart_box(const chart *c, const char *kind, range x, range y);
void chart_segment(const chart *c, const char *kind, double x, double y, double to_x, double to_y);
void chart_end_shapes(const chart *c);
/* Round numbers, which are `least_step` apart at least. */
void chart_number_labels(const chart *c, double least_step, const char *unit);
/* The first, the middle and the last of `times`, which stand at 0, 1 and so on. */
void chart_time_labels(const chart *c, const json_t *times);
void chart_label(const chart *c, double x, const char *text);
/* For text from outside. */
void chart_text_label(const chart *c, double x, const char *text);
/* `x_title` may be NULL. */
void chart_end(const chart *c, const char *x_title);

/* `title` is our own. */
void start_figure(page *p, const char *title, const char *note);
void put_key(page *p, const char *kind, const char *label);

/* The sections, in their order on the page. */
void put_title(page *p);
void put_subtitle(page *p);
void put_overview(page *p);
void put_series(page *p);
void put_accuracy(page *p);
void put_calibration(page *p);
void put_importance(page *p);
void put_attention(page *p);
void put_regimes(page *p);
void put_training(page *p);
void put_sweeps(page *p);

/* A benchmark's page has a top of its own. */
bool has_sweeps(const page *p);
void put_sweeps_subtitle(page *p);
void put_sweeps_overview(page *p);

/* A classifier's page has these in their place. */
void put_classification(page *p);
void put_notices(page *p);

static inline bool is_classifier(const page *p)
{
    return found_at(p->facts, "support_vectors") != NULL;
}

/* The share of values that should lie between the lowest and the highest quantile. */
static inline double band_share(const page *p)
{
    return number_at(p->facts, "subject/high") - number_at(p->facts, "subject/low");
}

#endif
