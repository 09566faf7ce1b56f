/* Lists of origins, and the windows that a model reads at them. */
#include <stdlib.h>

#include "results.h"

tft_error *origins_create(tft_arena *arena, const series_set *set, int64_t stride, origin_list *out)
{
    *out = (origin_list){tft_arena_array(arena, set->count, sizeof(origin_span)), .stride = stride};
    return out->spans ? NULL : tft_error_no_memory();
}

void add_origins(origin_list *origins, int index, int64_t first, int64_t count)
{
    if (count <= 0) return;
    origins->spans[origins->span_count++] = (origin_span){index, first, count, origins->count};
    origins->count += count;
}

tft_error *encode_origins(const origin_list *origins, const series_set *set, const fitting *fit, tft_run *run,
                          encoded_series *out_data, window_list *out_list)
{
    int64_t *firsts = calloc((size_t)set->count, sizeof *firsts);
    if (!firsts) return tft_error_no_memory();
    const origin_span *end = origins->spans + origins->span_count;
    for (int i = 0; i < set->count; i++) firsts[i] = set->series[i].history;
    for (const origin_span *span = origins->spans; span < end; span++) firsts[span->series] = span->first;
    tft_error *error = encode_series_from(out_data, set, fit, firsts, run);
    free(firsts);
    out_list->stride = origins->stride;
    for (const origin_span *span = origins->spans; !error && span < end; span++)
        add_windows(out_list, out_data, span->series, span->first, span->count, 0);
    return error;
}

tft_error *period_start(const tft_node *node, const series_set *set, const fitting *fit, int64_t *out_time)
{
    *out_time = fit->trained_until + (fit->trained_until < INT64_MAX);
    return tft_node_has(node, "from") ? parse_time_setting(set, "from", tft_node_string(node, "from"), out_time) : NULL;
}

void notice_padding(tft_run *run, const origin_list *origins, const series_set *set, int64_t lookback, const char *what)
{
    series_tally padded = {0};
    int64_t first_length = 0;
    for (const origin_span *span = origins->spans; span < origins->spans + origins->span_count; span++) {
        if (span->first >= lookback) continue;
        if (!padded.count) first_length = span->first;
        tally_series(&padded, &set->series[span->series]);
    }
    if (!padded.count) return;
    tft_run_notice(run, "shorter than the lookback of %lld steps, and padded for %s: %s (the first has %lld)",
                   (long long)lookback, what, tally_label(padded).text, (long long)first_length);
}
