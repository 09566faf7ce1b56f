/* Reads the fitting that a model file keeps, and trusts none of it. What version 1 lacks takes a default. */
#include <jansson.h>
#include <stdlib.h>

#include "forecast.h"

static tft_error *wrong(const char *part)
{
    return tft_bad_input("what it remembers of its training data has wrong %s", part);
}

static tft_error *read_texts(tft_arena *arena, const json_t *array, tft_dictionary *out_texts)
{
    if (!json_is_array(array)) return wrong("names");
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        int number = text ? tft_dictionary_add(arena, out_texts, text) : 0;
        if (number < 0) return tft_error_no_memory();
        if (!text || (size_t)number != i) return wrong("names");
    }
    return NULL;
}

static tft_error *read_variable(tft_arena *arena, json_t *entry, int index, fitting *fit)
{
    const char *name = NULL;
    const char *role_name = NULL;
    json_t *levels = NULL;
    scaler *overall = &fit->overall[index];
    if (json_unpack(entry, "{s:s, s:s, s:F, s:F, s:o}", "name", &name, "role", &role_name, "centre", &overall->centre,
                    "scale", &overall->scale, "levels", &levels)) {
        return wrong("variables");
    }
    int which = name_index(role_names, ROLE_COUNT, role_name);
    variable *input = &fit->columns.variables[index];
    *input = (variable){tft_arena_format(arena, "%s", name), !json_is_null(levels)};
    if (which < 0 || fit->columns.starts[which + 1] != index || overall->scale <= 0 ||
        (which == ROLE_TARGET && input->categorical))
        return wrong("variables");
    for (; which < ROLE_COUNT; which++) fit->columns.starts[which + 1]++;
    if (!input->name) return tft_error_no_memory();
    return input->categorical ? read_texts(arena, levels, &input->levels) : NULL;
}

static tft_error *read_variables(tft_arena *arena, const json_t *variables, const json_t *scalers, fitting *fit)
{
    int count = (int)json_array_size(variables);
    fit->columns.variables = tft_arena_array(arena, count, sizeof(variable));
    fit->overall = tft_arena_array(arena, count, sizeof(scaler));
    fit->by_series = tft_arena_array(arena, (int64_t)json_array_size(scalers) / 2, sizeof(scaler));
    if (!fit->columns.variables || !fit->overall || !fit->by_series) return tft_error_no_memory();
    for (int i = 0; i < count; i++) TFT_TRY(read_variable(arena, json_array_get(variables, (size_t)i), i, fit));
    size_t pairs = (size_t)fit->keys.texts.count * (size_t)temporal_count(&fit->columns);
    if (!role_size(&fit->columns, ROLE_TARGET) || json_array_size(scalers) != 2 * pairs) return wrong("scalers");
    for (size_t i = 0; i < pairs; i++) {
        fit->by_series[i] = (scaler){json_number_value(json_array_get(scalers, 2 * i)),
                                     json_number_value(json_array_get(scalers, 2 * i + 1))};
        if (fit->by_series[i].scale <= 0) return wrong("scalers");
    }
    return NULL;
}

static bool is_within(json_int_t value, int64_t most)
{
    return value >= 1 && value <= most;
}

static const char *text_at(const json_t *object, const char *key, const char *fallback)
{
    const json_t *value = json_object_get(object, key);
    return value ? json_string_value(value) : fallback;
}

static int64_t integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static bool is_true(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

/* Leaves NULL where there is no text. */
static tft_error *copy_text(tft_arena *arena, const json_t *object, const char *key, const char **out_text)
{
    const char *text = text_at(object, key, NULL);
    *out_text = text ? tft_arena_format(arena, "%s", text) : NULL;
    return text && !*out_text ? tft_error_no_memory() : NULL;
}

static tft_error *read_sessions(const json_t *sessions, time_step *step)
{
    int64_t end = 0;
    if (!is_within((json_int_t)json_array_size(sessions), MAX_SESSIONS) || TFT_DAY % step->size)
        return wrong("sessions");
    for (; step->session_count < (int)json_array_size(sessions); step->session_count++) {
        const json_t *pair = json_array_get(sessions, (size_t)step->session_count);
        session part = {json_integer_value(json_array_get(pair, 0)), json_integer_value(json_array_get(pair, 1))};
        if (part.first < end || !is_within(part.count, WEEK / step->size - part.first)) return wrong("sessions");
        step->sessions[step->session_count] = part;
        end = part.first + part.count;
    }
    return NULL;
}

static tft_error *read_step(tft_arena *arena, const json_t *json, time_step *step)
{
    int kind = name_index(kind_names, TFT_COUNT(kind_names), text_at(json, "kind", NULL));
    int unit = name_index(unit_names, STEP_UNIT_COUNT, text_at(json, "unit", NULL));
    if (kind < 1 || unit < 0 || (unit != STEP_FIXED && kind == TFT_TIME_INTEGER)) return wrong("settings");
    *step = (time_step){(tft_time_kind)kind,
                        (step_unit)unit,
                        integer_at(json, "size"),
                        (int)tft_min(tft_max(integer_at(json, "day"), 0), 31),
                        .by_rows = is_true(json, "by_rows"),
                        .binned = is_true(json, "binned"),
                        .aligned = is_true(json, "aligned"),
                        .on_clock = is_true(json, "on_clock")};
    if (!is_within(step->size, counts_months(step) ? MAX_STEP_MONTHS : 2 * FARTHEST_TIME)) return wrong("settings");
    if (unit == STEP_WEEKDAYS) *step = working_days(*step);
    if (unit == STEP_SESSIONS) TFT_TRY(read_sessions(json_object_get(json, "sessions"), step));
    TFT_TRY(copy_text(arena, json, "zone", &step->zone_name));
    return step->zone_name ? tft_zone_load(arena, step->zone_name, &step->zone) : NULL;
}

static tft_error *read_schema(tft_arena *arena, const json_t *root, schema *columns)
{
    tft_dictionary key_names = {0};
    TFT_TRY(read_texts(arena, json_object_get(root, "series"), &key_names));
    columns->key_names = (const char **)key_names.texts.items;
    columns->key_count = key_names.texts.count;
    TFT_TRY(copy_text(arena, root, "time", &columns->time_name));
    TFT_TRY(copy_text(arena, root, "clock", &columns->clock_name));
    TFT_TRY(copy_text(arena, root, "reading", &columns->reading));
    int rule = name_index(duplicates_names, DUPLICATES_COUNT, text_at(root, "duplicates", "error"));
    int gaps = name_index((const char *[]){"missing", "zero"}, 2, text_at(root, "gaps", "missing"));
    if (!columns->time_name || rule < 0 || gaps < 0) return wrong("fields");
    columns->on_duplicates = (duplicates)rule;
    columns->zero_gaps = gaps;
    if (json_object_get(root, "wide")) {
        TFT_TRY(read_texts(arena, json_object_get(root, "wide"), &columns->wide_names));
        TFT_TRY(read_texts(arena, json_object_get(root, "wide_patterns"), &columns->wide_patterns));
    }
    return read_step(arena, json_object_get(root, "step"), &columns->step);
}

static tft_error *read_calendar(const json_t *root, fitting *fit)
{
    const json_t *names = json_object_get(root, "calendar");
    for (size_t i = 0; i < json_array_size(names); i++) {
        int input = name_index(calendar_names, CALENDAR_COUNT, json_string_value(json_array_get(names, i)));
        if (input < 0) return wrong("calendar inputs");
        fit->calendar[input] = true;
    }
    const json_t *cycles = json_object_get(root, "cycles");
    for (size_t i = 0; i < json_array_size(cycles); i++) {
        json_int_t steps = json_integer_value(json_array_get(cycles, i));
        if (i >= MAX_CYCLES || !is_within(steps, INT32_MAX)) return wrong("calendar inputs");
        fit->cycles[fit->cycle_count++] = steps;
    }
    return NULL;
}

static tft_error *read_settings(const json_t *root, fitting *fit)
{
    const json_t *fill = json_object_get(root, "fill");
    int method = name_index(scaling_names, SCALING_COUNT, text_at(root, "scaling", NULL));
    int way = json_is_number(fill) ? FILL_CONSTANT
                                   : name_index(filling_names, FILL_CONSTANT, text_at(root, "fill", "previous"));
    *fit = (fitting){.lookback = integer_at(root, "lookback"),
                     .horizon = integer_at(root, "horizon"),
                     .season = integer_at(root, "season"),
                     .method = (scaling)method,
                     .robust = is_true(root, "robust"),
                     .local_scale = is_true(root, "local_scale"),
                     .scale_input = is_true(root, "scale_input"),
                     .fill = (filling)way,
                     .fill_value = json_number_value(fill),
                     .trained_until = integer_at(root, "trained_until")};
    if (method < 0 || way < 0 || !is_within(fit->lookback, MAX_WINDOW_STEPS) ||
        !is_within(fit->horizon, MAX_WINDOW_STEPS) || !is_within(fit->season, INT32_MAX)) {
        return wrong("settings");
    }
    return read_calendar(root, fit);
}

static tft_error *read_by_target(tft_arena *arena, const json_t *array, const schema *columns, double **out_values)
{
    int count = role_size(columns, ROLE_TARGET);
    if (!array || json_is_null(array)) return NULL;
    if (json_array_size(array) != (size_t)count) return wrong("targets");
    *out_values = tft_arena_array(arena, count, sizeof(double));
    if (!*out_values) return tft_error_no_memory();
    for (int i = 0; i < count; i++) (*out_values)[i] = json_number_value(json_array_get(array, (size_t)i));
    return NULL;
}

static tft_error *read_fitting(tft_arena *arena, const json_t *root, fitting *fit)
{
    schema *columns = &fit->columns;
    if (integer_at(root, "version") > FITTING_VERSION) return tft_bad_input("it needs a newer tftrun");
    if (integer_at(root, "version") < 1) return wrong("fields");
    TFT_TRY(read_settings(root, fit));
    TFT_TRY(read_schema(arena, root, columns));
    TFT_TRY(read_texts(arena, json_object_get(root, "keys"), &fit->keys));
    TFT_TRY(read_variables(arena, json_object_get(root, "variables"), json_object_get(root, "scalers"), fit));
    bool has_identity =
        role_size(columns, ROLE_STATIC) && columns->variables[columns->starts[ROLE_COUNT] - 1].categorical;
    if (is_wide(columns) && (role_size(columns, ROLE_TARGET) != 1 || !has_identity)) return wrong("variables");
    TFT_TRY(read_by_target(arena, json_object_get(root, "log_shifts"), columns, &fit->log_shifts));
    return read_by_target(arena, json_object_get(root, "lower_bounds"), columns, &fit->lower_bounds);
}

tft_error *fitting_of_model(tft_arena *arena, const tft_model *model, fitting *out_fit)
{
    const char *text = model->fitted(model, FITTED_NAME);
    if (!text) return tft_bad_input("%s: this model was not trained on windows of time series", model->name);
    json_t *root = json_loads(text, 0, NULL);
    tft_error *error = read_fitting(arena, root, out_fit);
    json_decref(root);
    return tft_error_context(error, "%s", model->name);
}
