/* What a forecast past the end of the data needs: current series, their known inputs, and recent values. */
#include "forecast.h"

static int64_t time_at(const series_set *set, const series *one, int64_t row)
{
    return step_time(&set->columns.step, one->first_time, row);
}

static tft_error *check_known_inputs(const series_set *set, const series *one, int64_t horizon)
{
    const schema *columns = &set->columns;
    for (int64_t row = one->history; row < one->history + horizon; row++) {
        for (int column = columns->starts[ROLE_KNOWN]; column < columns->starts[ROLE_STATIC]; column++) {
            if (row < one->length && !isnan(series_value(set, one, row, column))) continue;
            return tft_bad_input(
                "%s: %s has no value of the known column \"%s\" at %s, which is step %lld of the %lld to forecast",
                set->name, label_of(one->key).text, columns->variables[column].name, row_time_text(set, one, row).text,
                (long long)row - one->history + 1, (long long)horizon);
        }
    }
    return NULL;
}

/* The latest time of a target, or of any row. */
static int64_t latest_time(const series_set *set, bool of_target)
{
    int64_t latest = INT64_MIN;
    for (int i = 0; i < set->count; i++) {
        const series *one = &set->series[i];
        if (one->history) latest = tft_max(latest, time_at(set, one, (of_target ? one->history : one->length) - 1));
    }
    return latest;
}

/* A series that has ended is not expected to have known inputs, and without them it is left out. */
tft_error *choose_future(const tft_node *node, tft_run *run, const series_set *set, int64_t horizon, bool **out_chosen)
{
    const char *policy = tft_node_string(node, "stale");
    int64_t latest = latest_time(set, true);
    *out_chosen = NULL;
    if (role_size(&set->columns, ROLE_KNOWN) && latest_time(set, false) == latest) return NULL;
    bool *chosen = tft_node_alloc(node, set->count, sizeof *chosen);
    if (!chosen) return tft_error_no_memory();
    series_tally stale[2] = {0}; /* left out, and forecast */
    for (int i = 0; i < set->count; i++) {
        const series *one = &set->series[i];
        if (!one->history) continue;
        bool is_stale = time_at(set, one, one->history) <= latest;
        tft_error *missing = check_known_inputs(set, one, horizon);
        if (missing && !is_stale) return missing;
        chosen[i] = !is_stale || (!missing && strcmp(policy, "warn") == 0);
        tft_error_destroy(missing);
        if (is_stale) tally_series(&stale[chosen[i]], one);
    }
    tft_time_text end = tft_time_format(latest, set->columns.step.kind);
    for (int i = 0; i < TFT_COUNT(stale); i++) {
        if (!stale[i].count) continue;
        if (strcmp(policy, "error") == 0)
            return tft_bad_input("%s: stale, as the table goes on to %s: %s", set->name, end.text,
                                 tally_label(stale[i]).text);
        tft_run_notice(run, "stale, as the table goes on to %s, and %s: %s", end.text,
                       i ? "forecast from where it ends" : "left out", tally_label(stale[i]).text);
    }
    *out_chosen = chosen;
    return NULL;
}

/* How many values a column has in the last rows of a series' history. A static value stands for all. */
static int64_t recent_values(const series_set *set, int index, int column, int64_t rows)
{
    const series *one = &set->series[index];
    int temporal = temporal_count(&set->columns);
    if (column >= temporal)
        return isnan(set->statics[index * role_size(&set->columns, ROLE_STATIC) + column - temporal]) ? 0 : rows;
    int64_t count = 0;
    for (int64_t row = one->history - rows; row < one->history; row++)
        count += !isnan(series_value(set, one, row, column));
    return count;
}

tft_error *check_recent_values(tft_run *run, const series_set *set, int64_t lookback, const bool *chosen)
{
    for (int column = 0; column < set->columns.starts[ROLE_COUNT]; column++) {
        const char *name = set->columns.variables[column].name;
        series_tally thin = {0};
        bool has_any = false;
        for (int i = 0; i < set->count; i++) {
            int64_t rows = tft_min(lookback, set->series[i].history);
            has_any = has_any || recent_values(set, i, column, set->series[i].history) > 0;
            if (chosen[i] && 2 * recent_values(set, i, column, rows) < rows) tally_series(&thin, &set->series[i]);
        }
        if (!has_any) return tft_bad_input("%s: the column \"%s\" is empty, and the model needs it", set->name, name);
        if (thin.count)
            tft_run_notice(run, "column \"%s\" is missing for most of the lookback, and is filled in, for %s", name,
                           tally_label(thin).text);
    }
    return NULL;
}
