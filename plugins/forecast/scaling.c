/* Means, deviations and levels, taken from the training period alone and in double precision. */
#include "forecast.h"

const char *const scaling_names[SCALING_COUNT] = {"window", "series", "global"};

/* Welford's running mean and sum of squared deviations. */
typedef struct moments {
    double count, mean, squares;
} moments;

static void observe(moments *seen, double value)
{
    if (isnan(value)) return;
    double step = value - seen->mean;
    seen->count++;
    seen->mean += step / seen->count;
    seen->squares += step * (value - seen->mean);
}

/* What was never seen, or never changed, has no scale of its own. */
static scaler scaler_of(moments seen, scaler fallback)
{
    double deviation = seen.count ? sqrt(seen.squares / seen.count) : 0;
    return (scaler){seen.count ? seen.mean : fallback.centre,
                    deviation > 1e-13 * fabs(seen.mean) ? deviation : fallback.scale};
}

/* A constant target keeps to its own size, whatever the size of the other series. */
static scaler own_scaler(const series_set *set, const fitting *fit, const series *one, int64_t rows, int column)
{
    moments seen = {0};
    for (int64_t row = 0; row < rows; row++) observe(&seen, series_value(set, one, row, column));
    scaler fallback = fit->overall[column];
    if (column < role_size(&fit->columns, ROLE_TARGET) && seen.count)
        fallback.scale = seen.mean != 0 ? 0.01 * fabs(seen.mean) : fmin(fallback.scale, 1);
    return scaler_of(seen, fallback);
}

void series_scalers(const series_set *set, const fitting *fit, const series *one, int64_t rows, scaler *out_scalers)
{
    int count = temporal_count(&fit->columns);
    int64_t known = dictionary_find(&fit->keys, one->key);
    for (int column = 0; column < count; column++) {
        if (fit->method == SCALING_GLOBAL || fit->columns.variables[column].categorical) {
            out_scalers[column] = fit->overall[column];
        } else {
            out_scalers[column] =
                known >= 0 ? fit->by_series[known * count + column] : own_scaler(set, fit, one, rows, column);
        }
    }
}

static tft_error *fit_variable(tft_arena *arena, const series_set *set, const int64_t *ends, int column, fitting *fit)
{
    const variable *given = &set->columns.variables[column];
    int temporal = temporal_count(&set->columns);
    bool *present = tft_arena_array(arena, given->levels.texts.count, sizeof *present);
    if (!present) return tft_error_no_memory();
    moments seen = {0};
    for (int64_t i = 0; i < set->count; i++) {
        for (int64_t row = 0; row < (column < temporal ? ends[i] : ends[i] > 0); row++) {
            double value = column < temporal
                               ? series_value(set, &set->series[i], row, column)
                               : set->statics[i * role_size(&set->columns, ROLE_STATIC) + column - temporal];
            observe(&seen, value);
            if (given->categorical && !isnan(value)) present[(int)value] = true;
        }
    }
    if (!seen.count)
        return tft_bad_input("%s: the column \"%s\" is empty throughout the training period", set->name, given->name);
    if (!isfinite(seen.squares))
        return tft_bad_input("%s: the column \"%s\" holds numbers too large to scale", set->name, given->name);
    fit->overall[column] =
        given->categorical ? (scaler){0, 1} : scaler_of(seen, (scaler){0, seen.mean != 0 ? fabs(seen.mean) : 1});
    variable *fitted = &fit->columns.variables[column];
    *fitted = (variable){given->name, given->categorical};
    for (int level = 0; level < given->levels.texts.count; level++) {
        if (present[level] && dictionary_add(arena, &fitted->levels, dictionary_text(&given->levels, level)) < 0)
            return tft_error_no_memory();
    }
    return NULL;
}

tft_error *fit_variables(tft_arena *arena, const series_set *set, const int64_t *ends, fitting *fit)
{
    int count = set->columns.starts[ROLE_COUNT];
    int64_t temporal = temporal_count(&set->columns);
    fit->columns = set->columns;
    fit->columns.variables = tft_arena_array(arena, count, sizeof(variable));
    fit->overall = tft_arena_array(arena, count, sizeof(scaler));
    fit->by_series = tft_arena_array(arena, set->count * temporal, sizeof(scaler));
    if (!fit->columns.variables || !fit->overall || !fit->by_series) return tft_error_no_memory();
    for (int column = 0; column < count; column++) TFT_TRY(fit_variable(arena, set, ends, column, fit));
    for (int i = 0; i < set->count; i++) {
        if (!ends[i]) continue;
        series_scalers(set, fit, &set->series[i], ends[i], fit->by_series + fit->keys.texts.count * temporal);
        if (dictionary_add(arena, &fit->keys, set->series[i].key) < 0) return tft_error_no_memory();
    }
    return NULL;
}
