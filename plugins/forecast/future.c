/* What a forecast past the end of the data needs: current series, their known inputs, and recent values. */
#include "forecast.h"

/* A step is labelled by its start, and its value may take a step to arrive, so a feed is late only after this many. */
enum { LATE_STEPS = 3 };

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

static bool has_future_rows(const series_set *set)
{
    int64_t latest = latest_target(set);
    for (const series *one = set->series; one < set->series + set->count; one++) {
        if (one->history && series_time(set, one, one->length - 1) > latest) return true;
    }
    return false;
}

/* When the whole feed is late, no series is behind another. The wall clock decides only what is logged, so that the
 * results depend on the inputs alone. */
void tell_of_the_past(tft_run *run, const series_set *set, int64_t horizon)
{
    const time_step *step = &set->columns.step;
    int64_t latest = latest_target(set);
    if (!set->is_for_model || set->as_of != TFT_TIME_MISSING) return;
    if (latest < set->trained_until) {
        tft_run_notice(run, "the table ends at %s, and the model was trained until %s: this is a forecast of the past",
                       time_text(step, latest).text, time_text(step, set->trained_until).text);
    } else if (step->kind != TFT_TIME_INTEGER &&
               step_time(step, latest, tft_min(horizon + 1, LATE_STEPS)) < time_now(step)) {
        tft_log(tft_run_runtime(run), TFT_LOG_WARN,
                "the table ends at %s, so the forecast starts in the past; as_of says how recent a series must be",
                time_text(step, latest).text);
    }
}

/* `stale` has the series that are left out, and those that are forecast all the same. */
static tft_error *report_stale(const tft_node *node, tft_run *run, const series_set *set, const series_tally stale[2],
                               bool any_chosen)
{
    bool is_given = set->as_of != TFT_TIME_MISSING;
    const char *reason = is_given ? "since as_of is" : "as the table goes on to";
    tft_time_text end = time_text(&set->columns.step, is_given ? set->as_of : latest_target(set));
    for (int i = 0; i < 2; i++) {
        if (!stale[i].count) continue;
        tft_time_text last = row_time_text(set, stale[i].first, stale[i].first->history - 1);
        if (!any_chosen || strcmp(tft_node_string(node, "stale"), "error") == 0) {
            return tft_bad_input("%s: stale, %s %s: %s (last target at %s)%s", set->name, reason, end.text,
                                 tally_label(stale[i]).text, last.text, any_chosen ? "" : "; no series is left");
        }
        tft_run_notice(run, "stale, %s %s, and %s: %s (last target at %s)", reason, end.text,
                       i ? "forecast from where it ends" : "left out", tally_label(stale[i]).text, last.text);
    }
    return NULL;
}

/* A series that has ended is not expected to have known inputs, and without them it is left out. */
tft_error *choose_future(const tft_node *node, tft_run *run, const series_set *set, int64_t horizon, bool **out_chosen)
{
    *out_chosen = NULL;
    if (role_size(&set->columns, ROLE_KNOWN) && !has_future_rows(set)) return NULL;
    int64_t as_of = set->as_of == TFT_TIME_MISSING ? latest_target(set) : set->as_of;
    bool *chosen = tft_node_alloc(node, set->count, sizeof *chosen);
    if (!chosen) return tft_error_no_memory();
    series_tally stale[2] = {0};
    bool any_chosen = false;
    for (int i = 0; i < set->count; i++) {
        const series *one = &set->series[i];
        if (!one->history) continue;
        bool is_stale = series_time(set, one, one->history) <= as_of;
        tft_error *missing = check_known_inputs(set, one, horizon);
        if (missing && !is_stale) return missing;
        chosen[i] = !is_stale || (!missing && strcmp(tft_node_string(node, "stale"), "warn") == 0);
        any_chosen |= chosen[i];
        tft_error_destroy(missing);
        if (is_stale) tally_series(&stale[chosen[i]], one);
    }
    TFT_TRY(report_stale(node, run, set, stale, any_chosen));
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
