/* Turns series into what a model reads, and puts that on the device once. */
#include <stdlib.h>

#include "forecast.h"

/* Keeps a window's sum of squares finite in FP32. */
#define LARGEST_SCALED 1e15

typedef struct column_state {
    int *model_levels;     /* of a category: each of the data's levels as the model numbers it */
    const char *new_level; /* the first that training did not see */
    bool wild, negative;
    float previous, filler; /* in the series at hand */
} column_state;

typedef struct encoder {
    encoded_series *data;
    tft_arena arena;
    const int64_t *first_origins;
    const int64_t *seen_rows; /* by a new series' scaler */
    bool for_training;
    column_state *columns;
} encoder;

void add_windows(window_list *list, const encoded_series *data, int index, int64_t origin, int64_t count, int64_t limit)
{
    if (count <= 0) return;
    const series_place *place = &data->places[index];
    window_span span = {list->count,
                        index,
                        place->first_row,
                        place->first_row + origin,
                        tft_min(place->first_row + limit, place->end),
                        place->end,
                        place->calendar_start,
                        place->calendar_shift};
    tft_text_append(&list->spans, &span, sizeof span);
    list->count += count;
    list->padded |= origin < data->fit->lookback;
}

static float within_range(double scaled)
{
    return (float)(scaled > LARGEST_SCALED ? LARGEST_SCALED : scaled < -LARGEST_SCALED ? -LARGEST_SCALED : scaled);
}

static inline float encode_value(const encoder *e, int column, double value, scaler by)
{
    column_state *state = &e->columns[column];
    if (state->model_levels) {
        int level = state->model_levels[(int)value];
        if (!level && !state->new_level)
            state->new_level = tft_dictionary_text(&e->data->set->columns.variables[column].levels, (int)value);
        return (float)level;
    }
    double scaled = (transformed(e->data->fit, column, value) - by.centre) / by.scale;
    state->wild |= fabs(scaled) > WINDOW_LIMIT;
    state->negative |= value < 0;
    return within_range(scaled);
}

/* Before a column's first value there is its mean, or the unseen level. */
static void start_column(const encoder *e, const series *one, int column, int64_t start, scaler by)
{
    const fitting *fit = e->data->fit;
    column_state *state = &e->columns[column];
    state->filler = NAN;
    if (!state->model_levels && fit->fill == FILL_MEAN) state->filler = 0;
    if (!state->model_levels && fit->fill == FILL_CONSTANT)
        state->filler = within_range((transformed(fit, column, fit->fill_value) - by.centre) / by.scale);
    int64_t row = start - 1;
    while (row >= 0 && isnan(series_value(e->data->set, one, row, column))) row--;
    state->previous = row < 0 ? 0 : encode_value(e, column, series_value(e->data->set, one, row, column), by);
}

static float with_mark(float value, bool filled_in)
{
    /* A marked 0 would be subnormal, which processors are slow at. */
    stored_target stored = {filled_in && value == 0 ? 1e-10F : value};
    stored.bits = (stored.bits & ~1U) | filled_in;
    return stored.value;
}

static int64_t first_kept_row(const encoder *e, int index)
{
    return tft_max(e->first_origins[index] - e->data->fit->lookback, 0);
}

static void encode_one(const encoder *e, int index, uploader *to)
{
    const encoded_series *data = e->data;
    const series *one = &data->set->series[index];
    int temporal = temporal_count(&data->set->columns);
    const scaler *scalers = data->scalers + (int64_t)index * temporal;
    int64_t start = first_kept_row(e, index);
    for (int column = 0; column < temporal; column++) start_column(e, one, column, start, scalers[column]);
    for (int64_t row = start; row < data->places[index].end - data->places[index].first_row; row++) {
        float *values = upload_row(to);
        for (int column = 0; column < temporal; column++) {
            column_state *state = &e->columns[column];
            double value = series_value(data->set, one, row, column);
            if (!isnan(value)) state->previous = encode_value(e, column, value, scalers[column]);
            values[column] = isnan(value) && !isnan(state->filler) ? state->filler : state->previous;
            if (column < data->target_count) values[column] = with_mark(values[column], isnan(value));
        }
    }
}

static tft_error *encode_values(const encoder *e)
{
    encoded_series *data = e->data;
    const series_set *set = data->set;
    int temporal = temporal_count(&set->columns);
    int64_t rows = 0;
    for (int i = 0; i < set->count; i++) {
        const series *one = &set->series[i];
        TFT_TRY(series_scalers(set, data->fit, one, tft_min(tft_max(e->seen_rows[i], 1), one->history),
                               data->scalers + (int64_t)i * temporal));
        data->places[i].first_row = rows - first_kept_row(e, i);
        rows = data->places[i].first_row + (one->history ? tft_min(one->length, one->history + data->fit->horizon) : 0);
        data->places[i].end = rows;
    }
    data->values = TFT_TENSOR(TFT_F32, rows, temporal);
    uploader to;
    TFT_TRY(upload_begin(&to, data->device, &data->values));
    for (int i = 0; i < set->count; i++) encode_one(e, i, &to);
    return upload_end(&to);
}

static tft_error *encode_statics(const encoder *e)
{
    encoded_series *data = e->data;
    const series_set *set = data->set;
    int temporal = temporal_count(&set->columns);
    int count = role_size(&set->columns, ROLE_STATIC);
    if (!data->statics) return NULL;
    data->static_values = TFT_TENSOR(TFT_F32, set->count, data->statics);
    uploader to;
    TFT_TRY(upload_begin(&to, data->device, &data->static_values));
    for (int64_t index = 0; index < set->count; index++) {
        float *values = upload_row(&to);
        for (int i = 0; i < count; i++) {
            double value = set->statics[index * count + i];
            *values++ = isnan(value) ? 0 : encode_value(e, temporal + i, value, data->fit->overall[temporal + i]);
        }
        for (int i = 0; data->fit->scale_input && i < data->target_count; i++) {
            scaler by = data->scalers[index * temporal + i];
            *values++ = (float)(log(by.scale) - log(data->fit->overall[i].scale));
            *values++ = within_range(by.centre / by.scale);
        }
    }
    return upload_end(&to);
}

/* They are brought to a mean of 1 over the training rows, so that their size changes nothing. */
static tft_error *encode_weights(const encoder *e)
{
    encoded_series *data = e->data;
    const series_set *set = data->set;
    int column = temporal_count(&set->columns);
    double sum = 0;
    double count = 0;
    for (int i = 0; i < set->count; i++) {
        for (int64_t row = 0; row < e->seen_rows[i]; row++) {
            double weight = series_value(set, &set->series[i], row, column);
            sum += isnan(weight) ? 0 : weight;
            count += !isnan(weight);
        }
    }
    if (sum <= 0) return tft_bad_input("%s: sample_weight is 0 throughout the training period", set->name);
    data->weights = TFT_TENSOR(TFT_F32, data->values.shape[0], 1);
    uploader to;
    TFT_TRY(upload_begin(&to, data->device, &data->weights));
    for (int i = 0; i < set->count; i++) {
        for (int64_t row = 0; row < data->places[i].end - data->places[i].first_row; row++)
            *upload_row(&to) = (float)(series_value(set, &set->series[i], row, column) * count / sum);
    }
    return upload_end(&to);
}

static tft_error *describe_variable(encoder *e, int column, int at)
{
    encoded_series *data = e->data;
    const variable *fitted = &data->fit->columns.variables[column];
    const tft_dictionary *given = &data->set->columns.variables[column].levels;
    data->names[at] = fitted->name;
    if (column < data->observed && data->fit->method == SCALING_WINDOW) data->treatments[at] = TREAT_RESCALE;
    if (!fitted->categorical) return NULL;
    data->treatments[at] = TREAT_CATEGORY;
    data->levels[at] = 1 + fitted->levels.texts.count;
    int *levels = tft_arena_array(&e->arena, given->texts.count, sizeof *levels);
    if (!levels) return tft_error_no_memory();
    for (int i = 0; i < given->texts.count; i++)
        levels[i] = 1 + find_name(&fitted->levels, tft_dictionary_text(given, i));
    e->columns[column].model_levels = levels;
    return NULL;
}

static tft_error *describe_inputs(encoder *e)
{
    encoded_series *data = e->data;
    const schema *columns = &data->fit->columns;
    calendar_column calendar[MAX_CALENDAR_COLUMNS];
    int calendar_count = calendar_columns(data->fit, calendar);
    int temporal = temporal_count(columns);
    data->observed = columns->starts[ROLE_KNOWN];
    data->known = role_size(columns, ROLE_KNOWN) + calendar_count;
    data->statics = role_size(columns, ROLE_STATIC) + (data->fit->scale_input ? 2 * data->target_count : 0);
    int count = data->observed + data->known + data->statics;
    data->levels = tft_arena_array(&data->arena, count, sizeof *data->levels);
    data->treatments = tft_arena_array(&data->arena, count, sizeof *data->treatments);
    data->names = tft_arena_array(&data->arena, count, sizeof *data->names);
    if (!data->levels || !data->treatments || !data->names) return tft_error_no_memory();
    for (int column = 0; column < columns->starts[ROLE_COUNT]; column++)
        TFT_TRY(describe_variable(e, column, column < temporal ? column : column + calendar_count));
    for (int i = 0; i < calendar_count; i++) {
        data->levels[temporal + i] = calendar[i].levels;
        data->names[temporal + i] = tft_arena_format(&data->arena, "%s", calendar[i].name);
    }
    for (int i = 0, at = columns->starts[ROLE_COUNT] + calendar_count; at < count; i++, at++) {
        data->treatments[at] = i % 2 ? TREAT_LEVEL : TREAT_SIZE;
        data->names[at] =
            tft_arena_format(&data->arena, "%s: %s", i % 2 ? "level" : "size", columns->variables[i / 2].name);
    }
    for (int at = 0; at < count; at++) {
        if (!data->names[at]) return tft_error_no_memory();
    }
    return NULL;
}

static void notice_values(const encoder *e, int column, tft_run *run)
{
    const fitting *fit = e->data->fit;
    const column_state *state = &e->columns[column];
    const char *name = fit->columns.variables[column].name;
    bool is_identity = is_wide(&fit->columns) && column == fit->columns.starts[ROLE_COUNT] - 1;
    if (state->new_level && !e->for_training && !is_identity) {
        tft_run_notice(run, "column \"%s\": levels that training did not see count as unknown, such as \"%s\"", name,
                       state->new_level);
    }
    if (state->negative && fit->log_shifts && column < e->data->target_count)
        tft_run_notice(run, "column \"%s\": under scaling=log, the model sees values below 0 as 0", name);
    if (!state->wild) return;
    bool rescaled = fit->method == SCALING_WINDOW && column < e->data->observed;
    tft_run_notice(run, "column \"%s\": some values lie over %.0f deviations from the training mean%s", name,
                   WINDOW_LIMIT, rescaled ? "" : ", and the model sees them only up to there");
}

static void notice_new_series(const encoded_series *data, tft_run *run)
{
    series_tally unknown = {0};
    for (const series *one = data->set->series; one < data->set->series + data->set->count; one++) {
        if (one->history && find_name(&data->fit->keys, one->key) < 0) tally_series(&unknown, one);
    }
    if (unknown.count) tft_run_notice(run, "new to the model: %s", tally_label(unknown).text);
}

tft_error *check_columns(const series_set *set, const schema *fitted)
{
    bool fits = memcmp(set->columns.starts, fitted->starts, sizeof fitted->starts) == 0;
    fits = fits && set->columns.step.unit == fitted->step.unit && set->columns.step.size == fitted->step.size;
    for (int i = 0; fits && i < fitted->starts[ROLE_COUNT]; i++) {
        fits = strcmp(set->columns.variables[i].name, fitted->variables[i].name) == 0 &&
               set->columns.variables[i].categorical == fitted->variables[i].categorical;
    }
    if (fits) return NULL;
    return tft_bad_input(
        "%s: the roles or the time step differ from the model's; give time_series the model as \"like\"", set->name);
}

static tft_error *encode_all(encoder *e, tft_run *run)
{
    encoded_series *data = e->data;
    const series_set *set = data->set;
    const schema *columns = &data->fit->columns;
    TFT_TRY(check_columns(set, columns));
    TFT_TRY(tft_runtime_device(tft_run_runtime(run), &data->device));
    data->target_count = role_size(columns, ROLE_TARGET);
    data->scalers = tft_arena_array(&data->arena, (int64_t)set->count * temporal_count(columns), sizeof *data->scalers);
    data->places = tft_arena_array(&data->arena, set->count, sizeof *data->places);
    e->columns = tft_arena_array(&e->arena, columns->starts[ROLE_COUNT], sizeof *e->columns);
    if (!data->scalers || !data->places || !e->columns || !e->first_origins) return tft_error_no_memory();
    TFT_TRY(describe_inputs(e));
    TFT_TRY(encode_values(e));
    TFT_TRY(encode_statics(e));
    TFT_TRY(encode_calendar(data, e->first_origins));
    if (e->for_training && has_weights(set)) TFT_TRY(encode_weights(e));
    for (int column = 0; column < columns->starts[ROLE_COUNT]; column++) notice_values(e, column, run);
    if (!e->for_training) notice_new_series(data, run);
    return NULL;
}

static tft_error *finish(encoder *e, tft_run *run)
{
    tft_error *error = encode_all(e, run);
    tft_arena_clear(&e->arena);
    return error;
}

tft_error *encode_for_training(encoded_series *out, const series_set *set, const fitting *fit, const int64_t *ends,
                               tft_run *run)
{
    *out = (encoded_series){.set = set, .fit = fit};
    encoder e = {out, .seen_rows = ends, .for_training = true};
    e.first_origins = tft_arena_array(&e.arena, set->count, sizeof(int64_t));
    return finish(&e, run);
}

tft_error *encode_series_from(encoded_series *out, const series_set *set, const fitting *fit,
                              const int64_t *first_origins, tft_run *run)
{
    *out = (encoded_series){.set = set, .fit = fit};
    encoder e = {out};
    int64_t *origins = tft_arena_array(&e.arena, set->count, sizeof *origins);
    for (int i = 0; origins && i < set->count; i++)
        origins[i] = tft_max(tft_min(first_origins ? first_origins[i] : INT64_MAX, set->series[i].history), 0);
    e.first_origins = e.seen_rows = origins;
    return finish(&e, run);
}

void encoded_clear(encoded_series *data)
{
    tft_device_release(data->device, data->values.buffer);
    tft_device_release(data->device, data->calendar.buffer);
    tft_device_release(data->device, data->static_values.buffer);
    tft_device_release(data->device, data->weights.buffer);
    tft_arena_clear(&data->arena);
    *data = (encoded_series){0};
}

double unscale_target(const encoded_series *data, int index, int target, window_scale by_window, double scaled)
{
    const fitting *fit = data->fit;
    scaler by_series = data->scalers[(int64_t)index * temporal_count(&fit->columns) + target];
    double value = (scaled / by_window.factor + by_window.centre) * by_series.scale + by_series.centre;
    /* No bound may hide a fault. */
    if (!isfinite(value)) return value;
    if (fit->log_shifts) value = fmax(exp(value) - fit->log_shifts[target], 0);
    return fit->lower_bounds ? fmax(value, fit->lower_bounds[target]) : value;
}

const char *input_name(const encoded_series *data, int index)
{
    return data->names[index];
}
