/* A fitting as the JSON that a model file keeps. docs/formats.md is the specification. */
#include <jansson.h>
#include <stdlib.h>

#include "forecast.h"

enum { FITTING_VERSION = 1 };

static const char *const kind_names[] = {"", "integer", "date", "local", "utc"};
static const char *const unit_names[STEP_UNIT_COUNT] = {"fixed", "weekdays", "months", "month_ends"};

/* Takes `array` and `item`, and gives NULL when either is. */
static json_t *appended(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0) return array;
    json_decref(array);
    return NULL;
}

static json_t *texts_json(const char *const *texts, int count)
{
    json_t *array = json_array();
    for (int i = 0; i < count; i++) array = appended(array, json_string(texts[i]));
    return array;
}

static json_t *variables_json(const fitting *fit)
{
    json_t *array = json_array();
    for (int which = 0; which < ROLE_COUNT; which++) {
        for (int i = fit->columns.starts[which]; i < fit->columns.starts[which + 1]; i++) {
            const variable *input = &fit->columns.variables[i];
            const tft_list *levels = &input->levels.texts;
            array = appended(
                array, json_pack("{s:s, s:s, s:f, s:f, s:o}", "name", input->name, "role", role_names[which], "centre",
                                 fit->overall[i].centre, "scale", fit->overall[i].scale, "levels",
                                 input->categorical ? texts_json((const char *const *)levels->items, levels->count)
                                                    : json_null()));
        }
    }
    return array;
}

static json_t *scalers_json(const fitting *fit)
{
    json_t *array = json_array();
    for (int64_t i = 0; i < (int64_t)fit->keys.texts.count * temporal_count(&fit->columns); i++) {
        array = appended(appended(array, json_real(fit->by_series[i].centre)), json_real(fit->by_series[i].scale));
    }
    return array;
}

#define FITTING_FORMAT "{s:i, s:s, s:o, s:{s:s, s:s, s:I}, s:I, s:I, s:I, s:s, s:o, s:I, s:o, s:o, s:o}"

tft_error *fitting_to_json(tft_arena *arena, const fitting *fit, const char **out_json)
{
    const schema *columns = &fit->columns;
    json_t *calendar = json_array();
    for (int i = 0; i < CALENDAR_COUNT; i++) {
        if (fit->calendar[i]) calendar = appended(calendar, json_string(calendar_names[i]));
    }
    json_t *root = json_pack(
        FITTING_FORMAT, "version", FITTING_VERSION, "time", columns->time_name, "series",
        texts_json(columns->key_names, columns->key_count), "step", "kind", kind_names[columns->step.kind], "unit",
        unit_names[columns->step.unit], "size", (json_int_t)columns->step.size, "lookback", (json_int_t)fit->lookback,
        "horizon", (json_int_t)fit->horizon, "season", (json_int_t)fit->season, "scaling", scaling_names[fit->method],
        "calendar", calendar, "trained_until", (json_int_t)fit->trained_until, "variables", variables_json(fit), "keys",
        texts_json((const char *const *)fit->keys.texts.items, fit->keys.texts.count), "scalers", scalers_json(fit));
    char *text = json_dumps(root, JSON_COMPACT);
    *out_json = text ? tft_arena_format(arena, "%s", text) : NULL;
    free(text);
    json_decref(root);
    return *out_json ? NULL : tft_error_no_memory();
}

static tft_error *wrong(const char *part)
{
    return tft_bad_input("what it remembers of its training data has wrong %s", part);
}

/* -1 when it is not there. */
static int name_index(const char *const *names, int count, const char *name)
{
    while (--count >= 0 && (!name || strcmp(names[count], name) != 0)) continue;
    return count;
}

static tft_error *read_texts(tft_arena *arena, const json_t *array, dictionary *out_texts)
{
    if (!json_is_array(array)) return wrong("names");
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        int number = text ? dictionary_add(arena, out_texts, text) : 0;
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

static tft_error *read_fitting(tft_arena *arena, json_t *root, fitting *fit)
{
    int version = 0;
    const char *time = NULL;
    const char *words[3] = {0};
    json_t *parts[5] = {0};
    json_int_t numbers[5] = {0};
    if (json_integer_value(json_object_get(root, "version")) > FITTING_VERSION)
        return tft_bad_input("it needs a newer tftrun");
    if (json_unpack(root, FITTING_FORMAT, "version", &version, "time", &time, "series", &parts[0], "step", "kind",
                    &words[0], "unit", &words[1], "size", &numbers[0], "lookback", &numbers[1], "horizon", &numbers[2],
                    "season", &numbers[3], "scaling", &words[2], "calendar", &parts[1], "trained_until", &numbers[4],
                    "variables", &parts[2], "keys", &parts[3], "scalers", &parts[4])) {
        return wrong("fields");
    }
    int kind = name_index(kind_names, TFT_COUNT(kind_names), words[0]);
    int unit = name_index(unit_names, STEP_UNIT_COUNT, words[1]);
    int method = name_index(scaling_names, SCALING_COUNT, words[2]);
    bool step_fits = is_within(numbers[0], unit == STEP_FIXED ? INT64_MAX : 1200) &&
                     (unit == STEP_FIXED || kind != TFT_TIME_INTEGER);
    if (kind < 1 || unit < 0 || method < 0 || !step_fits || !is_within(numbers[1], MAX_WINDOW_STEPS) ||
        !is_within(numbers[2], MAX_WINDOW_STEPS) || !is_within(numbers[3], INT32_MAX)) {
        return wrong("settings");
    }
    *fit = (fitting){.lookback = numbers[1],
                     .horizon = numbers[2],
                     .season = numbers[3],
                     .method = (scaling)method,
                     .trained_until = numbers[4]};
    for (size_t i = 0; i < json_array_size(parts[1]); i++) {
        int input = name_index(calendar_names, CALENDAR_COUNT, json_string_value(json_array_get(parts[1], i)));
        if (input < 0) return wrong("calendar inputs");
        fit->calendar[input] = true;
    }
    dictionary key_names = {0};
    TFT_TRY(read_texts(arena, parts[0], &key_names));
    TFT_TRY(read_texts(arena, parts[3], &fit->keys));
    fit->columns = (schema){tft_arena_format(arena, "%s", time), (const char **)key_names.texts.items,
                            key_names.texts.count, .step = {(tft_time_kind)kind, (step_unit)unit, numbers[0]}};
    return fit->columns.time_name ? read_variables(arena, parts[2], parts[4], fit) : tft_error_no_memory();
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
