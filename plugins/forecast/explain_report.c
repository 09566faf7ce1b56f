/* An explanation as tables, and as a report. */
#include "explain.h"

/* The most that a chart can show. */
enum { MOST_MAP_ROWS = 48, MOST_MAP_COLUMNS = 200, MOST_REGIME_CHARTS = 4, MOST_REGIME_POINTS = 400 };

static const char *const summary_names[SUMMARY_SIZE] = {"p10", "p50", "p90", "mean"};

static const float *summary_at(const aspect *own, int64_t slot)
{
    return own->summaries + slot * SUMMARY_SIZE;
}

static void add_summary_columns(result_table *table)
{
    for (int i = 0; i < SUMMARY_SIZE; i++) add_column(table, TFT_COLUMN_FLOAT, "%s", summary_names[i]);
}

static void put_summary(result_table *table, const float *summary)
{
    for (int i = 0; i < SUMMARY_SIZE; i++) put_number(table, summary[i]);
}

/* The slots by falling mean weight, or NULL. */
static int *ranked_slots(const tft_node *node, const aspect *own)
{
    int *order = tft_node_alloc(node, own->slots, sizeof *order);
    for (int slot = 0; order && slot < own->slots; slot++) {
        int at = slot;
        for (; at && summary_at(own, order[at - 1])[SUMMARY_MEAN] < summary_at(own, slot)[SUMMARY_MEAN]; at--)
            order[at] = order[at - 1];
        order[at] = slot;
    }
    return order;
}

static json_t *put_selection(result_table *table, const aspect *own, const char *selector)
{
    const int *order = ranked_slots(table->node, own);
    json_t *variables = order ? json_array() : NULL;
    for (int i = 0; order && i < own->slots; i++) {
        const float *summary = summary_at(own, order[i]);
        put_text(table, selector);
        put_text(table, own->names[order[i]]);
        put_summary(table, summary);
        json_t *entry = json_pack("{s:s}", "variable", own->names[order[i]]);
        for (int k = 0; k < SUMMARY_SIZE; k++)
            entry = tft_json_with(entry, summary_names[k], tft_json_finite(summary[k]));
        variables = tft_json_appended(variables, entry);
    }
    return variables;
}

static tft_error *publish_importance(tft_node *node, const explanation *made, json_t **facts)
{
    int64_t rows = 0;
    for (int kind = 0; kind < ASPECT_ATTENTION; kind++) rows += made->aspects[kind].slots;
    if (!rows) return NULL;
    result_table table;
    TFT_TRY(result_table_create(node, NULL, 2 + SUMMARY_SIZE, rows, &table));
    add_column(&table, TFT_COLUMN_TEXT, "selector");
    add_column(&table, TFT_COLUMN_TEXT, "variable");
    add_summary_columns(&table);
    json_t *importance = json_object();
    for (int kind = 0; kind < ASPECT_ATTENTION; kind++) {
        if (!made->aspects[kind].slots) continue;
        importance = tft_json_with(importance, aspect_names[kind],
                                   put_selection(&table, &made->aspects[kind], aspect_names[kind]));
    }
    *facts = tft_json_with(*facts, "importance", importance);
    return result_table_finish(&table, "importance");
}

/* Of the step `step`, counted from 0, to the step `lag` before it. */
static const float *attention_at(const explanation *made, int64_t step, int64_t lag)
{
    return summary_at(&made->aspects[ASPECT_ATTENTION],
                      step * window_length(&made->fit) + made->fit.lookback + step - lag);
}

/* A model that attends only backwards has nothing but zeros at the negative lags. */
static tft_error *publish_attention(tft_node *node, const explanation *made)
{
    result_table table;
    TFT_TRY(result_table_create(node, NULL, 3 + SUMMARY_SIZE, made->aspects[ASPECT_ATTENTION].slots, &table));
    add_column(&table, TFT_COLUMN_NUMBER, "step");
    add_column(&table, TFT_COLUMN_NUMBER, "position");
    add_column(&table, TFT_COLUMN_NUMBER, "lag");
    add_summary_columns(&table);
    for (int64_t step = 0; step < made->fit.horizon; step++) {
        for (int64_t lag = made->fit.lookback + step; lag > step - made->fit.horizon; lag--) {
            if (lag < 0 && attention_at(made, step, lag)[SUMMARY_MEAN] == 0) continue;
            put_number(&table, (double)(step + 1));
            put_number(&table, (double)(step + 1 - lag));
            put_number(&table, (double)lag);
            put_summary(&table, attention_at(made, step, lag));
        }
    }
    return result_table_finish(&table, "attention");
}

/* Each statistic at the lags from 0 to the lookback, which all steps have, as its mean over the steps. */
static json_t *by_lag_json(const explanation *made)
{
    json_t *object = json_object();
    for (int i = 0; i < SUMMARY_SIZE; i++) {
        json_t *values = json_array();
        for (int64_t lag = 0; lag <= made->fit.lookback; lag++) {
            double sum = 0;
            for (int64_t step = 0; step < made->fit.horizon; step++) sum += attention_at(made, step, lag)[i];
            values = tft_json_appended(values, tft_json_finite(sum / (double)made->fit.horizon));
        }
        object = tft_json_with(object, summary_names[i], values);
    }
    return object;
}

/* The mean attention of some evenly spaced steps, averaged over blocks of positions. */
static json_t *map_json(const explanation *made)
{
    int64_t length = window_length(&made->fit);
    int64_t rows = tft_min(made->fit.horizon, MOST_MAP_ROWS);
    int64_t columns = tft_min(length, MOST_MAP_COLUMNS);
    json_t *map = json_array();
    for (int64_t row = 0; row < rows; row++) {
        int64_t step = (2 * row + 1) * made->fit.horizon / (2 * rows);
        json_t *cells = json_array();
        for (int64_t column = 0; column < columns; column++) {
            int64_t first = column * length / columns;
            int64_t end = (column + 1) * length / columns;
            double sum = 0;
            for (int64_t at = first; at < end; at++)
                sum += summary_at(&made->aspects[ASPECT_ATTENTION], step * length + at)[SUMMARY_MEAN];
            cells = tft_json_appended(cells, tft_json_finite(sum / (double)(end - first)));
        }
        map = tft_json_appended(map, cells);
    }
    return map;
}

static tft_error *publish_regimes(tft_node *node, const explanation *made, json_t **facts)
{
    const origin_list *origins = &made->origins;
    int64_t compared = 0;
    int64_t unusual = 0;
    result_table table;
    TFT_TRY(result_table_create(node, made->set, 4, origins->count, &table));
    add_column(&table, TFT_COLUMN_TEXT, "variable");
    add_column(&table, TFT_COLUMN_TIME, "origin");
    add_column(&table, TFT_COLUMN_FLOAT, "distance");
    add_column(&table, TFT_COLUMN_NUMBER, "unusual");
    for (const origin_span *span = origins->spans; span < origins->spans + origins->span_count; span++) {
        const series *one = &made->set->series[span->series];
        for (int64_t i = 0; span->count > 1 && i < span->count; i++, compared++) {
            double distance = made->distances[span->before + i];
            put_key(&table, one);
            put_text(&table, target_count(made->set) == 1 ? target_name(made->set, one, 0) : NULL);
            put_time(&table, one, span->first + i * origins->stride - 1);
            put_number(&table, distance);
            put_number(&table, distance > REGIME_DISTANCE);
            unusual += distance > REGIME_DISTANCE;
        }
    }
    *facts = tft_json_with(*facts, "regimes",
                           json_pack("{s:I, s:I, s:f}", "origins", (json_int_t)compared, "unusual", (json_int_t)unusual,
                                     "threshold", REGIME_DISTANCE));
    return result_table_finish(&table, "regimes");
}

static double largest_distance(const explanation *made, const origin_span *span, int64_t first, int64_t end)
{
    double largest = 0;
    for (int64_t i = first; i < end; i++) largest = fmax(largest, made->distances[span->before + i]);
    return largest;
}

static json_t *regime_json(const explanation *made, const origin_span *span)
{
    const series *one = &made->set->series[span->series];
    int64_t points = tft_min(span->count, MOST_REGIME_POINTS);
    json_t *times = json_array();
    json_t *distances = json_array();
    for (int64_t i = 0; i < points; i++) {
        int64_t first = i * span->count / points;
        int64_t row = span->first + first * made->origins.stride - 1;
        times = tft_json_appended(times, json_string(row_time_text(made->set, one, row).text));
        distances = tft_json_appended(distances,
                                      json_real(largest_distance(made, span, first, (i + 1) * span->count / points)));
    }
    return json_pack("{s:o, s:o, s:o}", "series", series_name_json(one), "times", times, "distance", distances);
}

/* The series that stray furthest from their usual attention. */
static json_t *regimes_json(const explanation *made)
{
    const origin_span *chosen[MOST_REGIME_CHARTS + 1] = {0};
    double largest[MOST_REGIME_CHARTS + 1] = {0};
    for (const origin_span *span = made->origins.spans; span < made->origins.spans + made->origins.span_count; span++) {
        double distance = span->count > 1 ? largest_distance(made, span, 0, span->count) : 0;
        int at = MOST_REGIME_CHARTS;
        for (; at && largest[at - 1] < distance; at--) {
            chosen[at] = chosen[at - 1];
            largest[at] = largest[at - 1];
        }
        chosen[at] = span;
        largest[at] = distance;
    }
    json_t *charts = json_array();
    for (int i = 0; i < MOST_REGIME_CHARTS && chosen[i]; i++)
        charts = tft_json_appended(charts, regime_json(made, chosen[i]));
    return charts;
}

tft_error *publish_explanation(tft_node *node, const explanation *made)
{
    json_t *facts = json_pack("{s:I}", "windows_explained", (json_int_t)made->origins.count);
    bool has_attention = made->aspects[ASPECT_ATTENTION].slots > 0;
    tft_error *error = publish_importance(node, made, &facts);
    if (!error && has_attention) error = publish_attention(node, made);
    if (!error && made->distances) error = publish_regimes(node, made, &facts);
    if (error) {
        json_decref(facts);
        return error;
    }
    json_t *details = json_object();
    if (has_attention)
        details = tft_json_with(details, "attention", tft_json_with(by_lag_json(made), "map", map_json(made)));
    if (made->distances) details = tft_json_with(details, "regime_charts", regimes_json(made));
    return tft_node_set_detailed_report(node, "report", facts, details);
}
