/* Forecasts at a list of origins, brought back to the data's units. */
#include "results.h"

/* What one model makes at some of the origins. */
typedef struct share {
    tft_arena arena;
    fitting fit;
    origin_list origins;
    encoded_series data;
    window_list list;
    prediction scaled;
} share;

static void destroy(void *object)
{
    tft_arena_clear(&((forecasts *)object)->arena);
}

tft_error *forecasts_create(tft_node *node, tft_run *run, forecasts **out)
{
    forecasts *made = tft_node_alloc(node, 1, sizeof *made);
    if (!made) return tft_error_no_memory();
    *out = made;
    made->set = tft_node_object(node, "series");
    TFT_TRY(tft_run_keep(run, made, destroy));
    return fitting_of_model(&made->arena, tft_node_object(node, "model"), &made->fit);
}

double median_of(const forecasts *made, const double *values)
{
    int above = 0;
    while (above + 1 < made->quantile_count && made->quantiles[above] < 0.5) above++;
    if (!above || made->quantiles[above] <= 0.5) return values[above];
    double part = (0.5 - made->quantiles[above - 1]) / (made->quantiles[above] - made->quantiles[above - 1]);
    return values[above - 1] + part * (values[above] - values[above - 1]);
}

static tft_error *allocate_values(forecasts *made, const prediction *scaled)
{
    int64_t cells = made->origins.count * made->fit.horizon * target_count(made->set);
    made->quantile_count = scaled->quantile_count;
    made->quantiles = tft_arena_copy(&made->arena, scaled->quantiles, scaled->quantile_count, sizeof(double));
    made->values = tft_arena_array(&made->arena, cells * scaled->quantile_count, sizeof(double));
    made->backend = scaled->backend;
    made->compute_type = scaled->compute_type;
    return made->quantiles && made->values ? NULL : tft_error_no_memory();
}

/* Seven digits say all that a model knows, unless the level of a series dwarfs its changes. */
static bool fits_single(const forecasts *made, int64_t number)
{
    bool fits = true;
    for (int target = 0; target < target_count(made->set); target++) {
        double low = INFINITY;
        double high = -INFINITY;
        for (int64_t step = 0; step < made->fit.horizon; step++) {
            low = fmin(low, forecast_at(made, number, step, target)[0]);
            high = fmax(high, forecast_at(made, number, step, target)[made->quantile_count - 1]);
        }
        double level = fmax(fabs(low), fabs(high));
        fits = fits && (level == 0 || (level <= 1e4 * (high - low) && level > 1e-25 && level < 1e25));
    }
    return fits;
}

static tft_error *unscale_window(const share *part, int index, int64_t number, double *out_values)
{
    int targets = target_count(part->data.set);
    int quantiles = part->scaled.quantile_count;
    int64_t count = part->fit.horizon * targets * quantiles;
    for (int64_t i = 0; i < count; i++) {
        int target = (int)(i / quantiles % targets);
        out_values[i] = unscale_target(&part->data, index, target, part->scaled.scales[number * targets + target],
                                       part->scaled.values[number * count + i]);
        if (!isfinite(out_values[i]))
            return tft_failure("the forecast of %s is not finite", label_of(part->data.set->series[index].key).text);
    }
    return NULL;
}

static tft_error *take_values(forecasts *made, const share *part, int64_t first)
{
    if (!made->values) TFT_TRY(allocate_values(made, &part->scaled));
    pass_cost earlier = made->cost;
    made->cost = part->scaled.cost;
    made->cost.windows += earlier.windows;
    made->cost.seconds += earlier.seconds;
    int64_t window_values = made->fit.horizon * target_count(made->set) * made->quantile_count;
    const origin_span *whole = made->origins.spans;
    for (int i = 0; i < part->origins.span_count; i++) {
        const origin_span *span = &part->origins.spans[i];
        while (whole->series != span->series) whole++;
        for (int64_t k = 0; k < span->count; k++) {
            TFT_TRY(unscale_window(part, span->series, span->before + k,
                                   made->values + (whole->before + first + k) * window_values));
            made->needs_double |= !fits_single(made, whole->before + first + k);
        }
    }
    return NULL;
}

static tft_error *fill(forecasts *made, share *part, const tft_node *node, tft_run *run, const tft_model *model,
                       int64_t first, int64_t count)
{
    const origin_list *all = &made->origins;
    TFT_TRY(origins_create(&part->arena, made->set, all->stride, &part->origins));
    for (const origin_span *span = all->spans; span < all->spans + all->span_count; span++) {
        add_origins(&part->origins, span->series, span->first + first * all->stride,
                    tft_min(count, span->count - first));
    }
    part->fit = made->fit;
    if (model != tft_node_object(node, "model")) TFT_TRY(fitting_of_model(&part->arena, model, &part->fit));
    TFT_TRY(encode_origins(&part->origins, made->set, &part->fit, run, &part->data, &part->list));
    TFT_TRY(
        predict(&part->arena, node, run, pass_of(node, run, model, &part->data, &part->list), false, &part->scaled));
    if (!part->scaled.values) return NULL;
    TFT_TRY(apply_calibration(model, &part->data, part->list.count, &part->scaled));
    return take_values(made, part, first);
}

tft_error *forecasts_fill(forecasts *made, const tft_node *node, tft_run *run, const tft_model *model, int64_t first,
                          int64_t count)
{
    share part = {0};
    tft_error *error = fill(made, &part, node, run, model, first, count);
    tft_text_clear(&part.list.spans);
    encoded_clear(&part.data);
    tft_arena_clear(&part.arena);
    return error;
}
