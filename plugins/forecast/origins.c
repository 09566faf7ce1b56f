/* Lists of origins, and the windows that a model reads at them. */
#include "results.h"

tft_error *origins_create(tft_arena *arena, const series_set *set, int64_t stride, origin_list *out)
{
    *out = (origin_list){tft_arena_array(arena, set->count, sizeof(origin_span)), .stride = stride};
    return out->spans ? NULL : tft_error_no_memory();
}

void add_origins(origin_list *origins, int series, int64_t first, int64_t count)
{
    if (count <= 0) return;
    origins->spans[origins->span_count++] = (origin_span){series, first, count, origins->count};
    origins->count += count;
}

/* A series that is new to the model is scaled from what comes before its first origin. */
tft_error *encode_origins(const origin_list *origins, const series_set *set, const fitting *fit, tft_run *run,
                          encoded_series *out_data, window_list *out_list)
{
    int64_t unseen_rows = 0;
    for (const origin_span *span = origins->spans; span < origins->spans + origins->span_count; span++)
        unseen_rows = tft_max(unseen_rows, set->series[span->series].history - span->first);
    *out_list = (window_list){.stride = origins->stride};
    TFT_TRY(encode_series(out_data, set, fit, unseen_rows, run));
    for (const origin_span *span = origins->spans; span < origins->spans + origins->span_count; span++)
        add_windows(out_list, out_data, span->series, span->first, span->count, 0);
    return NULL;
}
