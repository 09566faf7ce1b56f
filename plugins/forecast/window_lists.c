/* Which windows training and validation draw from. */
#include "forecast.h"

/* Enough to rank two sets of weights, and few enough to cost little beside the training. */
enum { MOST_VALIDATION_WINDOWS = 1024 };
/* Shorter gaps waste few samples, and cutting the list at each would make it long. */
enum { SHORTEST_AVOIDED_GAP = 8 };

/* The origins of one series from `next` up to, but not including, `end` that are still to be listed. */
typedef struct origin_range {
    window_list *list;
    const encoded_series *data;
    int index;
    int64_t next, end, limit;
} origin_range;

/* Lists the origins before `first`, and passes over those from there up to `end`. */
static void leave_out(origin_range *range, int64_t first, int64_t end)
{
    first = tft_min(tft_max(first, range->next), range->end);
    end = tft_min(end, range->end);
    if (end <= first) return;
    add_windows(range->list, range->data, range->index, range->next, first - range->next, range->limit);
    range->list->skipped += end - first;
    range->next = end;
}

static bool is_gap(const encoded_series *data, const series *one, int64_t row)
{
    if (data->fit->fill != FILL_SKIP) return !has_target(data->set, one, row);
    bool lacks_one = false;
    for (int column = 0; column < temporal_count(&data->set->columns); column++)
        lacks_one |= isnan(series_value(data->set, one, row, column)) != 0;
    return lacks_one;
}

/* With fill=skip no window may touch a gap. Otherwise none may have all its future or all its past in one. */
static void add_usable_windows(origin_range range)
{
    const fitting *fit = range.data->fit;
    const series *one = &range.data->set->series[range.index];
    for (int64_t start = tft_max(range.next - fit->lookback, 0), end = 0; start < range.limit; start = end + 1) {
        for (end = start; end < range.limit && is_gap(range.data, one, end);) end++;
        if (fit->fill == FILL_SKIP && end > start) leave_out(&range, start - fit->horizon + 1, end + fit->lookback);
        if (end - start < SHORTEST_AVOIDED_GAP) continue;
        leave_out(&range, start, end == range.limit ? end : end - fit->horizon + 1);
        leave_out(&range, start + fit->lookback, end + 1);
    }
    add_windows(range.list, range.data, range.index, range.next, range.end - range.next, range.limit);
}

void list_training_windows(window_list *list, const encoded_series *data, const int64_t *ends, int64_t least_lookback,
                           series_tally *out_short)
{
    list->stride = 1;
    for (int i = 0; i < data->set->count; i++) {
        bool is_short = ends[i] < least_lookback + data->fit->horizon;
        int64_t first = is_short ? tft_max(tft_min(ends[i] / 2, least_lookback), 1) : least_lookback;
        int64_t end = is_short ? ends[i] : ends[i] - data->fit->horizon + 1;
        add_usable_windows((origin_range){list, data, i, first, end, ends[i]});
        if (is_short && data->set->series[i].history) tally_series(out_short, &data->set->series[i]);
    }
}

/* An odd stride with no factor of the season keeps the origins from falling on the same hour or month each time. */
void list_validation_windows(window_list *list, const encoded_series *data, const int64_t *starts, const int64_t *ends)
{
    window_list all = {.stride = 1};
    for (int i = 0; i < data->set->count; i++) {
        int64_t end = tft_max(ends[i] - data->fit->horizon + 1, starts[i] + 1);
        if (starts[i] && ends[i] > starts[i])
            add_usable_windows((origin_range){&all, data, i, starts[i], end, ends[i]});
    }
    list->stride = tft_divide_up(all.count, MOST_VALIDATION_WINDOWS) | 1;
    while (common_divisor(list->stride, data->fit->season) > 1) list->stride += 2;
    for (int i = 0; i < span_count(&all); i++) {
        const window_span *span = span_at(&all, i);
        int64_t passed_over = tft_phase(-span->windows_before, list->stride);
        add_windows(list, data, (int)span->series, span->origin - span->first_row + passed_over,
                    tft_divide_up(tft_max(span_windows(&all, i) - passed_over, 0), list->stride), ends[span->series]);
    }
    list->spans.failed |= all.spans.failed;
    tft_text_clear(&all.spans);
}
