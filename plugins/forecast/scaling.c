/* Centres, scales and levels, taken from the training period alone and in double precision. */
#include <stdlib.h>

#include "forecast.h"

const char *const scaling_names[SCALING_COUNT] = {"window", "series", "global"};

/* Quartiles come from an even sample of at most this many values. */
enum { MOST_SAMPLED = 1 << 16 };
enum { BLOCK_VALUES = 64 };

/* The quartiles of a normal distribution lie this many deviations apart. */
#define QUARTILE_DEVIATIONS 1.349

/* A mean and the sum of squared deviations from it. */
typedef struct moments {
    double count, mean, squares;
} moments;

static void merge(moments *seen, moments more)
{
    if (!more.count) return;
    double step = more.mean - seen->mean;
    double share = more.count / (seen->count + more.count);
    seen->squares += more.squares + step * (step * seen->count * share);
    seen->mean += step * share;
    seen->count += more.count;
}

/* Distances from the first value keep their digits when the values are large. */
static moments moments_of_block(const double *values, int count)
{
    if (!count) return (moments){0};
    double sum = 0;
    double squares = 0;
    for (int i = 0; i < count; i++) sum += values[i] - values[0];
    double mean = values[0] + sum / count;
    for (int i = 0; i < count; i++) squares += (values[i] - mean) * (values[i] - mean);
    return (moments){count, mean, squares};
}

/* What was never seen, or never changed, has no scale of its own. */
static scaler scaler_of(moments seen, scaler fallback)
{
    double deviation = seen.count ? sqrt(seen.squares / seen.count) : 0;
    return (scaler){seen.count ? seen.mean : fallback.centre,
                    deviation > 1e-13 * fabs(seen.mean) ? deviation : fallback.scale};
}

/* Some series' first rows, of one variable. A static variable has one row in each series. */
typedef struct selection {
    const series_set *set;
    const fitting *fit;
    const series *first;
    int count;
    const int64_t *ends; /* for each of those series */
    int column;
} selection;

static int64_t selected_rows(const selection *from, int index)
{
    return from->column < temporal_count(&from->set->columns) ? from->ends[index] : from->ends[index] > 0;
}

static inline double selected_value(const selection *from, int index, int64_t row)
{
    const series_set *set = from->set;
    int place = from->column - temporal_count(&set->columns);
    if (place >= 0)
        return set->statics[(from->first + index - set->series) * role_size(&set->columns, ROLE_STATIC) + place];
    return transformed(from->fit, from->column, series_value(set, from->first + index, row, from->column));
}

/* In blocks, which takes one division for each and not for each value. */
static moments moments_of_rows(const selection *from, int index, int64_t row, int64_t end)
{
    moments seen = {0};
    double block[BLOCK_VALUES];
    bool is_plain = from->column < temporal_count(&from->set->columns) && !from->fit->log_shifts;
    while (row < end) {
        int count = 0;
        for (; row < end && count < BLOCK_VALUES; row++) {
            block[count] = is_plain ? series_value(from->set, from->first + index, row, from->column)
                                    : selected_value(from, index, row);
            count += !isnan(block[count]);
        }
        merge(&seen, moments_of_block(block, count));
    }
    return seen;
}

static moments moments_of(const selection *from)
{
    moments seen = {0};
    for (int i = 0; i < from->count; i++) merge(&seen, moments_of_rows(from, i, 0, selected_rows(from, i)));
    return seen;
}

static double sorted_quantile(const double *values, int64_t count, double level)
{
    double place = level * (double)(count - 1);
    int64_t below = (int64_t)place;
    return values[below] + (place - (double)below) * (values[tft_min(below + 1, count - 1)] - values[below]);
}

/* The median, and the distance between the quartiles. Where most values are the same, the scale stays. */
static tft_error *make_robust(const selection *from, moments seen, scaler *by)
{
    if (!from->fit->robust || !seen.count) return NULL;
    int64_t stride = tft_divide_up((int64_t)seen.count, MOST_SAMPLED) | 1;
    double *values = calloc((size_t)((int64_t)seen.count / stride + 1), sizeof *values);
    if (!values) return tft_error_no_memory();
    int64_t count = 0;
    for (int64_t i = 0, passed = 0; i < from->count; i++) {
        for (int64_t row = 0; row < selected_rows(from, (int)i); row++) {
            double value = selected_value(from, (int)i, row);
            if (!isnan(value) && passed++ % stride == 0) values[count++] = value;
        }
    }
    tft_sort_numbers(values, count);
    double spread = sorted_quantile(values, count, 0.75) - sorted_quantile(values, count, 0.25);
    by->centre = sorted_quantile(values, count, 0.5);
    if (spread > 1e-13 * fabs(by->centre)) by->scale = spread / QUARTILE_DEVIATIONS;
    free(values);
    return NULL;
}

/* One series' moments, and its deviation within a lookback. Of a series that climbs, such as a meter's reading, that is
 * a small part of the whole deviation, and the floor under a window's variance must be smaller still. */
static moments own_moments(const selection *from, double *out_local_deviation)
{
    moments seen = {0};
    double squares = 0;
    for (int64_t end = from->ends[0]; end > 0; end -= from->fit->lookback) {
        moments window = moments_of_rows(from, 0, tft_max(end - from->fit->lookback, 0), end);
        squares += window.squares;
        merge(&seen, window);
    }
    *out_local_deviation = seen.count ? sqrt(squares / seen.count) : 0;
    return seen;
}

/* A constant target keeps to its own size, whatever the size of the other series. */
static tft_error *own_scaler(const selection *from, scaler *out_scaler)
{
    const fitting *fit = from->fit;
    double local = 0;
    moments seen = own_moments(from, &local);
    scaler fallback = fit->overall[from->column];
    if (from->column < role_size(&fit->columns, ROLE_TARGET) && seen.count) {
        fallback.scale = seen.mean != 0 ? 0.01 * fabs(seen.mean) : fmin(fallback.scale, 1);
        if (fit->log_shifts) fallback.scale = 0.01;
    }
    *out_scaler = scaler_of(seen, fallback);
    TFT_TRY(make_robust(from, seen, out_scaler));
    if (fit->local_scale && from->column < fit->columns.starts[ROLE_KNOWN] && local > 0)
        out_scaler->scale = fmin(out_scaler->scale, fmax(local, 0.01 * out_scaler->scale));
    return NULL;
}

tft_error *series_scalers(const series_set *set, const fitting *fit, const series *one, int64_t rows,
                          scaler *out_scalers)
{
    int count = temporal_count(&fit->columns);
    int64_t known = find_name(&fit->keys, one->key);
    for (int column = 0; column < count; column++) {
        if (fit->method == SCALING_GLOBAL || fit->columns.variables[column].categorical) {
            out_scalers[column] = fit->overall[column];
        } else if (known >= 0) {
            out_scalers[column] = fit->by_series[known * count + column];
        } else {
            TFT_TRY(own_scaler(&(selection){set, fit, one, 1, &rows, column}, &out_scalers[column]));
        }
    }
    return NULL;
}

static tft_error *fit_levels(tft_arena *arena, const selection *from, variable *fitted)
{
    const tft_dictionary *given = &from->set->columns.variables[from->column].levels;
    bool *present = tft_arena_array(arena, given->texts.count, sizeof *present);
    if (!present) return tft_error_no_memory();
    for (int i = 0; i < from->count; i++) {
        for (int64_t row = 0; row < selected_rows(from, i); row++) {
            double level = selected_value(from, i, row);
            if (!isnan(level)) present[(int)level] = true;
        }
    }
    for (int level = 0; level < given->texts.count; level++) {
        if (present[level] && tft_dictionary_add(arena, &fitted->levels, tft_dictionary_text(given, level)) < 0)
            return tft_error_no_memory();
    }
    return NULL;
}

static tft_error *fit_variable(tft_arena *arena, const selection *from, fitting *fit)
{
    const char *table = from->set->name;
    const variable *given = &from->set->columns.variables[from->column];
    moments seen = moments_of(from);
    if (!seen.count)
        return tft_bad_input("%s: the column \"%s\" is empty throughout the training period", table, given->name);
    if (!isfinite(seen.squares))
        return tft_bad_input("%s: the column \"%s\" holds numbers too large to scale", table, given->name);
    variable *fitted = &fit->columns.variables[from->column];
    scaler *overall = &fit->overall[from->column];
    *fitted = (variable){given->name, given->categorical};
    *overall = given->categorical ? (scaler){0, 1} : scaler_of(seen, (scaler){0, seen.mean != 0 ? fabs(seen.mean) : 1});
    return given->categorical ? fit_levels(arena, from, fitted) : make_robust(from, seen, overall);
}

tft_error *fit_new_series(tft_arena *arena, const series_set *set, const int64_t *ends, fitting *fit)
{
    int64_t temporal = temporal_count(&set->columns);
    int64_t known = fit->keys.texts.count;
    scaler *scalers = tft_arena_array(arena, (known + set->count) * temporal, sizeof *scalers);
    if (!scalers) return tft_error_no_memory();
    if (known) memcpy(scalers, fit->by_series, (size_t)(known * temporal) * sizeof *scalers);
    fit->by_series = scalers;
    for (int i = 0; i < set->count; i++) {
        if (!ends[i] || find_name(&fit->keys, set->series[i].key) >= 0) continue;
        TFT_TRY(series_scalers(set, fit, &set->series[i], ends[i], scalers + fit->keys.texts.count * temporal));
        if (tft_dictionary_add(arena, &fit->keys, set->series[i].key) < 0) return tft_error_no_memory();
    }
    return NULL;
}

tft_error *fit_variables(tft_arena *arena, const series_set *set, const int64_t *ends, fitting *fit)
{
    int count = set->columns.starts[ROLE_COUNT];
    fit->columns = set->columns;
    fit->keys = (tft_dictionary){0};
    fit->columns.variables = tft_arena_array(arena, count, sizeof(variable));
    fit->overall = tft_arena_array(arena, count, sizeof(scaler));
    if (!fit->columns.variables || !fit->overall) return tft_error_no_memory();
    for (int column = 0; column < count; column++)
        TFT_TRY(fit_variable(arena, &(selection){set, fit, set->series, set->count, ends, column}, fit));
    return fit_new_series(arena, set, ends, fit);
}

/* Counts get log(1 + y). Other values get a shift that keeps their zeros near them, or with no zeros next to none. */
static tft_error *fit_shift(const series_set *set, const int64_t *ends, int target, double *out_shift)
{
    double smallest = INFINITY;
    moments logarithms = {0};
    bool has_zero = false;
    for (int i = 0; i < set->count; i++) {
        const series *one = &set->series[i];
        for (int64_t row = 0; row < ends[i]; row++) {
            double value = series_value(set, one, row, target);
            if (value < 0) {
                return tft_bad_input("%s: scaling=log needs targets of 0 or more, but \"%s\" is %g at %s in %s",
                                     set->name, target_name(set, one, target), value, row_time_text(set, one, row).text,
                                     label_of(one->key).text);
            }
            has_zero |= value == 0;
            if (value > 0) smallest = fmin(smallest, value);
            if (value > 0) merge(&logarithms, (moments){1, log(value)});
        }
    }
    *out_shift = !logarithms.count ? 1 : has_zero ? fmax(smallest, 0.01 * exp(logarithms.mean)) : 0.01 * smallest;
    return NULL;
}

tft_error *fit_logarithms(tft_arena *arena, const series_set *set, const int64_t *ends, fitting *fit)
{
    int count = role_size(&set->columns, ROLE_TARGET);
    fit->log_shifts = tft_arena_array(arena, count, sizeof *fit->log_shifts);
    if (!fit->log_shifts) return tft_error_no_memory();
    for (int target = 0; target < count; target++) TFT_TRY(fit_shift(set, ends, target, &fit->log_shifts[target]));
    return NULL;
}
