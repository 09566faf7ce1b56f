/* Turns series into what a model reads, and puts that on the device once. */
#include <stdlib.h>

#include "forecast.h"

/* Keeps a window's sum of squares finite in FP32. */
#define LARGEST_SCALED 1e15

typedef struct encoder {
    encoded_series *data;
    int **model_levels; /* for each variable: each of the data's levels as the model numbers it */
    int64_t *unseen, *wild;
    float *values, *targets, *statics;
} encoder;

static int64_t encoded_first_row(const encoded_series *data, int index)
{
    return data->set->series[index].first_row + index * data->fit->horizon;
}

void add_windows(window_list *list, const encoded_series *data, int index, int64_t origin, int64_t count, int64_t limit)
{
    if (count <= 0) return;
    int64_t first_row = encoded_first_row(data, index);
    window_span span = {list->count, index, first_row, first_row + origin, first_row + limit};
    tft_text_append(&list->spans, &span, sizeof span);
    list->count += count;
    list->padded |= origin < data->fit->lookback;
}

static float encode_value(const encoder *e, int column, double value, scaler by)
{
    if (e->model_levels[column]) {
        int level = e->model_levels[column][(int)value];
        e->unseen[column] += !level;
        return (float)level;
    }
    double scaled = (value - by.centre) / by.scale;
    e->wild[column] += fabs(scaled) > WINDOW_LIMIT;
    return (float)fmax(-LARGEST_SCALED, fmin(scaled, LARGEST_SCALED));
}

/* A missing value repeats the one before it. Before the first there is the mean, or the unseen level. */
static void encode_one(const encoder *e, int index)
{
    const encoded_series *data = e->data;
    const series_set *set = data->set;
    const series *one = &set->series[index];
    int temporal = temporal_count(&set->columns);
    int64_t width = data->observed + data->known;
    int64_t targets = role_size(&set->columns, ROLE_TARGET);
    const scaler *scalers = data->scalers + (int64_t)index * temporal;
    for (int64_t row = 0, at = encoded_first_row(data, index); row < one->length + data->fit->horizon; row++, at++) {
        float *values = e->values + at * width;
        for (int column = 0; column < temporal; column++) {
            double value = row < one->length ? series_value(set, one, row, column) : NAN;
            if (!isnan(value)) values[column] = encode_value(e, column, value, scalers[column]);
            if (isnan(value) && row) values[column] = values[column - width];
            if (column < targets) e->targets[at * targets + column] = isnan(value) ? NAN : values[column];
        }
        calendar_values(data->fit, step_time(&set->columns.step, one->first_time, row), values + temporal);
    }
    for (int64_t i = 0, at = (int64_t)index * data->statics; i < data->statics; i++, at++) {
        if (!isnan(set->statics[at]))
            e->statics[at] = encode_value(e, temporal + (int)i, set->statics[at], data->fit->overall[temporal + i]);
    }
}

static tft_error *describe_variables(encoder *e, tft_arena *scratch)
{
    encoded_series *data = e->data;
    const schema *columns = &data->fit->columns;
    int temporal = temporal_count(columns);
    int calendar = calendar_levels(data->fit, data->levels + temporal);
    for (int column = 0; column < columns->starts[ROLE_COUNT]; column++) {
        const variable *fitted = &columns->variables[column];
        const dictionary *given = &data->set->columns.variables[column].levels;
        int at = column < temporal ? column : column + calendar;
        if (column < data->observed && data->fit->method == SCALING_WINDOW) data->treatments[at] = TREAT_RESCALE;
        if (!fitted->categorical) continue;
        data->treatments[at] = TREAT_CATEGORY;
        data->levels[at] = 1 + fitted->levels.texts.count;
        e->model_levels[column] = tft_arena_array(scratch, given->texts.count, sizeof(int));
        if (!e->model_levels[column]) return tft_error_no_memory();
        for (int i = 0; i < given->texts.count; i++)
            e->model_levels[column][i] = 1 + dictionary_find(&fitted->levels, dictionary_text(given, i));
    }
    return NULL;
}

static tft_error *put_on_device(encoded_series *data, tft_tensor *tensor, const float *values)
{
    if (!tft_tensor_count(tensor)) return NULL;
    TFT_TRY(tft_device_allocate(data->device, tft_tensor_span_bytes(tensor), &tensor->buffer));
    return tft_device_upload(data->device, tensor, values);
}

static void give_notices(const encoder *e, tft_run *run)
{
    const series_set *set = e->data->set;
    const fitting *fit = e->data->fit;
    for (int column = 0; column < set->columns.starts[ROLE_COUNT]; column++) {
        const char *name = set->columns.variables[column].name;
        bool rescaled = fit->method == SCALING_WINDOW && column < e->data->observed;
        if (e->unseen[column])
            tft_run_notice(run, "column \"%s\": levels that training did not see count as unknown (cells: %lld)", name,
                           (long long)e->unseen[column]);
        if (!e->wild[column]) continue;
        tft_run_notice(
            run, "column \"%s\": some values lie over %.0f deviations from the training mean%s (cells: %lld)", name,
            WINDOW_LIMIT, rescaled ? "" : ", and the model sees them only up to there", (long long)e->wild[column]);
    }
    series_tally unknown = {0};
    for (int i = 0; i < set->count; i++) {
        if (set->series[i].history && dictionary_find(&fit->keys, set->series[i].key) < 0)
            tally_series(&unknown, &set->series[i]);
    }
    if (unknown.count) tft_run_notice(run, "new to the model: %s", tally_label(unknown).text);
}

static tft_error *encode_all(encoded_series *data, const int64_t *first_origins, tft_arena *scratch, tft_run *run)
{
    const series_set *set = data->set;
    int count = set->columns.starts[ROLE_COUNT];
    encoder e = {data,
                 tft_arena_array(scratch, count, sizeof(int *)),
                 tft_arena_array(scratch, count, sizeof(int64_t)),
                 tft_arena_array(scratch, count, sizeof(int64_t)),
                 tft_arena_array(scratch, tft_tensor_count(&data->values), sizeof(float)),
                 tft_arena_array(scratch, tft_tensor_count(&data->targets), sizeof(float)),
                 tft_arena_array(scratch, tft_tensor_count(&data->static_values), sizeof(float))};
    if (!e.model_levels || !e.unseen || !e.wild || !e.values || !e.targets || !e.statics) return tft_error_no_memory();
    TFT_TRY(describe_variables(&e, scratch));
    for (int i = 0; i < set->count; i++) {
        const series *one = &set->series[i];
        series_scalers(set, data->fit, one, tft_max(first_origins ? first_origins[i] : one->history, 1),
                       data->scalers + (int64_t)i * temporal_count(&set->columns));
        encode_one(&e, i);
    }
    give_notices(&e, run);
    TFT_TRY(put_on_device(data, &data->values, e.values));
    TFT_TRY(put_on_device(data, &data->targets, e.targets));
    return put_on_device(data, &data->static_values, e.statics);
}

static tft_error *check_columns(const series_set *set, const schema *fitted)
{
    bool fits = memcmp(set->columns.starts, fitted->starts, sizeof fitted->starts) == 0;
    fits = fits && set->columns.step.unit == fitted->step.unit && set->columns.step.size == fitted->step.size;
    for (int i = 0; fits && i < fitted->starts[ROLE_COUNT]; i++) {
        fits = strcmp(set->columns.variables[i].name, fitted->variables[i].name) == 0 &&
               set->columns.variables[i].categorical == fitted->variables[i].categorical;
    }
    return fits ? NULL
                : tft_bad_input(
                      "%s: the roles or the time step differ from the model's; give time_series the model as \"like\"",
                      set->name);
}

tft_error *encode_series_from(encoded_series *out, const series_set *set, const fitting *fit,
                              const int64_t *first_origins, tft_run *run)
{
    const schema *columns = &fit->columns;
    *out = (encoded_series){
        .set = set, .fit = fit, .observed = columns->starts[ROLE_KNOWN], .statics = role_size(columns, ROLE_STATIC)};
    out->target_count = role_size(columns, ROLE_TARGET);
    TFT_TRY(check_columns(set, columns));
    TFT_TRY(tft_runtime_device(tft_run_runtime(run), &out->device));
    out->known = role_size(columns, ROLE_KNOWN) + calendar_levels(fit, NULL);
    int64_t rows = set->row_count + set->count * fit->horizon;
    out->values = TFT_TENSOR(TFT_F32, rows, out->observed + out->known);
    out->targets = TFT_TENSOR(TFT_F32, rows, role_size(columns, ROLE_TARGET));
    out->static_values = TFT_TENSOR(TFT_F32, set->count, out->statics);
    out->levels = tft_arena_array(&out->arena, out->observed + out->known + out->statics, sizeof *out->levels);
    out->treatments = tft_arena_array(&out->arena, out->observed + out->known + out->statics, sizeof *out->treatments);
    out->scalers = tft_arena_array(&out->arena, (int64_t)set->count * temporal_count(columns), sizeof *out->scalers);
    if (!out->levels || !out->treatments || !out->scalers) return tft_error_no_memory();
    tft_arena scratch = {0};
    tft_error *error = encode_all(out, first_origins, &scratch, run);
    tft_arena_clear(&scratch);
    return error;
}

void encoded_clear(encoded_series *data)
{
    tft_device_release(data->device, data->values.buffer);
    tft_device_release(data->device, data->targets.buffer);
    tft_device_release(data->device, data->static_values.buffer);
    tft_arena_clear(&data->arena);
}

tft_error *encode_series(encoded_series *out, const series_set *set, const fitting *fit, int64_t unseen_rows,
                         tft_run *run)
{
    *out = (encoded_series){0};
    int64_t *origins = calloc((size_t)set->count, sizeof *origins);
    if (!origins) return tft_error_no_memory();
    for (int i = 0; i < set->count; i++) origins[i] = tft_max(set->series[i].history - unseen_rows, 0);
    tft_error *error = encode_series_from(out, set, fit, origins, run);
    free(origins);
    return error;
}

double unscale_target(const encoded_series *data, int index, int target, window_scale by_window, double scaled)
{
    scaler by_series = data->scalers[(int64_t)index * temporal_count(&data->fit->columns) + target];
    return (scaled / by_window.factor + by_window.centre) * by_series.scale + by_series.centre;
}

const char *input_name(const encoded_series *data, int index)
{
    const schema *columns = &data->fit->columns;
    int calendar = data->observed + data->known - temporal_count(columns);
    if (index < temporal_count(columns)) return columns->variables[index].name;
    return index < data->observed + data->known ? "calendar" : columns->variables[index - calendar].name;
}
