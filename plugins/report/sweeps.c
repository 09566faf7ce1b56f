/* A benchmark of Gram matrices: a chart for each sweep, the heat map and the ablation. */
#include "report.h"

enum { MOST_LABELS = 8 };

typedef struct sweep {
    const char *study;
    const char *title, *x_title;
    bool shows_time; /* on a logarithmic axis; the others show throughput */
} sweep;

/* The rows of one study lie together. */
typedef struct study_rows {
    const json_t *all;
    size_t first, count;
} study_rows;

static study_rows rows_of(const page *p, const char *study)
{
    study_rows found = {found_at(p->facts, "sweeps")};
    for (size_t i = 0; i < json_array_size(found.all); i++) {
        const char *name = text_at(json_array_get(found.all, i), "study");
        if (!name || strcmp(name, study) != 0) continue;
        if (!found.count) found.first = i;
        found.count++;
    }
    return found;
}

static const json_t *row_at(study_rows rows, size_t index)
{
    return json_array_get(rows.all, rows.first + index);
}

static double cell_at(study_rows rows, size_t index, const char *column)
{
    return number_at(row_at(rows, index), column);
}

static double largest(study_rows rows, const char *column)
{
    range all = EMPTY_RANGE;
    for (size_t i = 0; i < rows.count; i++) widen(&all, cell_at(rows, i, column));
    return all.high;
}

bool has_sweeps(const page *p)
{
    return rows_of(p, "base").count > 0;
}

void put_sweeps_subtitle(page *p)
{
    const json_t *base = row_at(rows_of(p, "base"), 0);
    const char *parts[] = {text_at(p->facts, "device"), text_at(p->facts, "backend"), text_at(p->facts, "precision"),
                           text_at(base, "map"),
                           json_is_true(found_at(base, "closed_form")) ? "closed form" : "state vectors"};
    for (int i = 0; i < TFT_COUNT(parts); i++) {
        PUT(p, "<span>");
        put_text(p, parts[i], NAME_BYTES);
        PUT(p, "</span> ");
    }
}

void put_sweeps_overview(page *p)
{
    const json_t *base = row_at(rows_of(p, "base"), 0);
    const json_t *all = found_at(p->facts, "sweeps");
    double difference = largest((study_rows){all, 0, json_array_size(all)}, "largest_difference");
    PUT(p,
        "<div class=\"verdict\"><h2>%s samples of %s qubits take %s ms</h2><p>That is %s million pairs a second, "
        "counting one triangle. Each time is the median of %s matrices after a first, from the samples to the matrix "
        "in host memory, with the preparation of the states, plans and buffers. Each study varies this base.",
        with_decimals(number_at(base, "samples"), 0).text, with_decimals(number_at(base, "qubits"), 0).text,
        rounded(1e3 * number_at(base, "seconds")).text, rounded(1e-6 * number_at(base, "pairs_per_second")).text,
        with_decimals(number_at(p->facts, "repeats"), 0).text);
    if (difference == 0) PUT(p, " No switch changed any entry.");
    if (difference > 0) PUT(p, " No switch changed an entry by more than %.1e.", difference);
    PUT(p, "</p></div>\n");
}

static void put_setting(page *p, const json_t *row)
{
    put_text(p, text_at(row, "setting"), NAME_BYTES);
}

static void put_numbers(page *p, study_rows rows, const char *x_title)
{
    bool has_memory = isfinite(largest(rows, "peak_device_bytes"));
    double best = largest(rows, "pairs_per_second");
    PUT(p, "<div class=\"scroll\"><table><tr><th>%s</th><th>ms</th><th>M pairs/s</th><th>tile</th>%s</tr>", x_title,
        has_memory ? "<th>peak MB</th><th>cap MB</th>" : "");
    for (size_t i = 0; i < rows.count; i++) {
        double rate = cell_at(rows, i, "pairs_per_second");
        PUT(p, "<tr><td>");
        put_setting(p, row_at(rows, i));
        if (isnan(rate)) {
            PUT(p, "</td><td colspan=\"%d\">does not fit</td></tr>", has_memory ? 5 : 3);
            continue;
        }
        PUT(p, "</td><td>%s</td><td%s>%s</td><td>%s</td>", rounded(1e3 * cell_at(rows, i, "seconds")).text,
            rate == best ? " class=\"best\"" : "", rounded(1e-6 * rate).text,
            with_decimals(cell_at(rows, i, "state_tile"), 0).text);
        if (has_memory) {
            PUT(p, "<td>%s</td><td>%s</td>", rounded(1e-6 * cell_at(rows, i, "peak_device_bytes")).text,
                rounded(1e-6 * cell_at(rows, i, "memory_cap_bytes")).text);
        }
        PUT(p, "</tr>");
    }
    PUT(p, "</table></div>");
}

static double height_of(const sweep *shown, study_rows rows, size_t index)
{
    return shown->shows_time ? log10(1e3 * cell_at(rows, index, "seconds"))
                             : 1e-6 * cell_at(rows, index, "pairs_per_second");
}

/* The settings stand evenly apart, as most of them double from one to the next. */
static void put_sweep(page *p, const sweep *shown)
{
    study_rows rows = rows_of(p, shown->study);
    if (!rows.count) return;
    range y = shown->shows_time ? EMPTY_RANGE : (range){0, 0};
    for (size_t i = 0; i < rows.count; i++) widen(&y, height_of(shown, rows, i));
    start_figure(p, shown->title, shown->shows_time ? "milliseconds, logarithmic" : "million pairs a second");
    chart c = chart_start(p, shown->title, (range){-0.3, (double)rows.count - 0.7}, y,
                          shown->shows_time ? POWERS_OF_TEN : "");
    for (size_t i = 0; i < rows.count; i++) {
        double x = (double)i;
        double height = height_of(shown, rows, i);
        if (!isfinite(height)) continue;
        chart_segment(&c, "model dot", x, height, x, height);
        if (i && isfinite(height_of(shown, rows, i - 1)))
            chart_segment(&c, "model", x - 1, height_of(shown, rows, i - 1), x, height);
    }
    chart_end_shapes(&c);
    for (size_t i = 0; i < rows.count; i += (rows.count - 1) / MOST_LABELS + 1)
        chart_text_label(&c, (double)i, text_at(row_at(rows, i), "setting"));
    chart_end(&c, shown->x_title);
    put_numbers(p, rows, shown->x_title);
    PUT(p, "</figure>\n");
}

/* Shades run from the slowest cell to the fastest. */
static void put_heat_cell(page *p, double rate, range rates)
{
    double shade = rates.high > rates.low ? (rate - rates.low) / (rates.high - rates.low) : 1;
    PUT(p, "<td%s style=\"--shade:%.0f%%\">%s</td>", rate == rates.high ? " class=\"best\"" : "",
        isnan(rate) ? 0 : 4 + 56 * shade, rounded(1e-6 * rate).text);
}

static void put_heat_map(page *p)
{
    study_rows rows = rows_of(p, "heatmap");
    if (!rows.count) return;
    size_t across = 1;
    while (across < rows.count && cell_at(rows, across, "given_tile") == cell_at(rows, 0, "given_tile")) across++;
    range rates = EMPTY_RANGE;
    for (size_t i = 0; i < rows.count; i++) widen(&rates, cell_at(rows, i, "pairs_per_second"));
    start_figure(p, "Tile by streams", "million pairs a second; stronger colour is faster");
    PUT(p, "<div class=\"scroll\"><table class=\"heat\"><tr><th>tile</th>");
    for (size_t i = 0; i < across; i++) {
        double streams = cell_at(rows, i, "given_streams");
        PUT(p, "<th>%.0f stream%s</th>", streams, streams == 1 ? "" : "s");
    }
    for (size_t i = 0; i < rows.count; i++) {
        if (i % across == 0) PUT(p, "</tr><tr><th>%s</th>", with_decimals(cell_at(rows, i, "given_tile"), 0).text);
        put_heat_cell(p, cell_at(rows, i, "pairs_per_second"), rates);
    }
    PUT(p, "</tr></table></div></figure>\n");
}

static void put_ablation(page *p)
{
    study_rows rows = rows_of(p, "ablation");
    if (!rows.count) return;
    start_section(p, "ablation", "Ablation");
    PUT(p, "<p>Each line differs from the first in one switch, and gives the counter that shows it.</p>"
           "<div class=\"panel scroll\"><table class=\"ablation\"><tr><th>switch</th><th>time</th><th>ms</th>"
           "<th>against all on</th><th>what ran</th></tr>");
    for (size_t i = 0; i < rows.count; i++) {
        double seconds = cell_at(rows, i, "seconds");
        PUT(p, "<tr><td>");
        put_setting(p, row_at(rows, i));
        PUT(p, "</td><td><b style=\"width:%.1f%%\"></b></td><td>%s</td><td>%s%s</td><td>",
            isnan(seconds) ? 0 : 100 * seconds / largest(rows, "seconds"), rounded(1e3 * seconds).text,
            with_decimals(seconds / cell_at(rows, 0, "seconds"), 2).text, isnan(seconds) ? "" : "×");
        put_text(p, text_at(row_at(rows, i), "effect"), NAME_BYTES);
        PUT(p, "</td></tr>");
    }
    PUT(p, "</table></div></section>");
}

void put_sweeps(page *p)
{
    if (rows_of(p, "qubits").count + rows_of(p, "samples").count) {
        start_section(p, "sizes", "Sizes");
        PUT(p, "<div class=\"grid\">");
        put_sweep(p, &(sweep){"qubits", "Time by qubits", "qubits", true});
        put_sweep(p, &(sweep){"samples", "Time by samples", "samples", true});
        PUT(p, "</div></section>");
    }
    if (rows_of(p, "tile").count + rows_of(p, "streams").count + rows_of(p, "vram").count +
        rows_of(p, "heatmap").count) {
        start_section(p, "switches", "Switches");
        PUT(p, "<div class=\"grid\">");
        put_sweep(p, &(sweep){"tile", "Throughput by state tile", "state tile"});
        put_sweep(p, &(sweep){"vram", "Throughput by VRAM fraction", "VRAM fraction"});
        put_sweep(p, &(sweep){"streams", "Throughput by streams", "streams"});
        put_heat_map(p);
        PUT(p, "</div></section>");
    }
    put_ablation(p);
}
