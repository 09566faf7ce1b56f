#include "forecast.h"

static tft_error *check_series(const series_set *set, const series *one, int64_t horizon)
{
    const schema *columns = &set->columns;
    for (int64_t row = one->history; row < one->history + horizon; row++) {
        for (int column = columns->starts[ROLE_KNOWN]; column < columns->starts[ROLE_STATIC]; column++) {
            if (row < one->length && !isnan(series_value(set, one, row, column))) continue;
            return tft_bad_input(
                "%s: %s has no value of the known column \"%s\" at %s, which is step %lld of the %lld to forecast",
                set->name, label_of(one->key).text, columns->variables[column].name, row_time_text(set, one, row).text,
                (long long)(row - one->history + 1), (long long)horizon);
        }
    }
    return NULL;
}

tft_error *check_future(const series_set *set, int64_t horizon, bool *out_has_future)
{
    *out_has_future = !role_size(&set->columns, ROLE_KNOWN);
    /* A series that has ended early may go on with empty targets, and that is no future. */
    int64_t latest_target = INT64_MIN;
    int64_t latest_row = INT64_MIN;
    for (int i = 0; i < set->count; i++) {
        const series *one = &set->series[i];
        if (!one->history) continue;
        latest_target = tft_max(latest_target, step_time(&set->columns.step, one->first_time, one->history - 1));
        latest_row = tft_max(latest_row, step_time(&set->columns.step, one->first_time, one->length - 1));
    }
    *out_has_future |= latest_row > latest_target;
    for (int i = 0; *out_has_future && i < set->count; i++) {
        if (set->series[i].history) TFT_TRY(check_series(set, &set->series[i], horizon));
    }
    return NULL;
}
