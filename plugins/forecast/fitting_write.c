/* A fitting as the JSON that a model file keeps. docs/formats.md is the specification. */
#include <jansson.h>
#include <stdlib.h>

#include "forecast.h"

const char *const kind_names[TFT_TIME_UTC + 1] = {"", "integer", "date", "local", "utc"};
const char *const unit_names[STEP_UNIT_COUNT] = {"fixed",      "weekdays",       "sessions",     "months",
                                                 "month_ends", "first_workdays", "last_workdays"};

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

static json_t *dictionary_json(const tft_dictionary *texts)
{
    return texts_json((const char *const *)texts->texts.items, texts->texts.count);
}

static json_t *step_json(const time_step *step)
{
    json_t *sessions = json_array();
    for (int i = 0; step->unit == STEP_SESSIONS && i < step->session_count; i++) {
        sessions = appended(
            sessions, json_pack("[I, I]", (json_int_t)step->sessions[i].first, (json_int_t)step->sessions[i].count));
    }
    return json_pack("{s:s, s:s, s:I, s:i, s:o, s:b, s:b, s:b, s:b, s:s?}", "kind", kind_names[step->kind], "unit",
                     unit_names[step->unit], "size", (json_int_t)(step->unit == STEP_WEEKDAYS ? 1 : step->size), "day",
                     step->day, "sessions", sessions, "by_rows", step->by_rows, "binned", step->binned, "aligned",
                     step->aligned, "on_clock", step->on_clock, "zone", step->zone_name);
}

static json_t *schema_json(const schema *columns)
{
    return json_pack("{s:i, s:s, s:s?, s:o, s:o, s:s?, s:s, s:s, s:o, s:o}", "version", FITTING_VERSION, "time",
                     columns->time_name, "clock", columns->clock_name, "series",
                     texts_json(columns->key_names, columns->key_count), "step", step_json(&columns->step), "reading",
                     columns->reading, "duplicates", duplicates_names[columns->on_duplicates], "gaps",
                     columns->zero_gaps ? "zero" : "missing", "wide", dictionary_json(&columns->wide_names),
                     "wide_patterns", dictionary_json(&columns->wide_patterns));
}

static json_t *by_target_json(const fitting *fit, const double *values)
{
    json_t *array = values ? json_array() : json_null();
    for (int i = 0; values && i < role_size(&fit->columns, ROLE_TARGET); i++)
        array = appended(array, json_real(values[i]));
    return array;
}

static json_t *settings_json(const fitting *fit)
{
    json_t *calendar = json_array();
    for (int i = 0; i < CALENDAR_COUNT; i++) {
        if (fit->calendar[i]) calendar = appended(calendar, json_string(calendar_names[i]));
    }
    json_t *cycles = json_array();
    for (int i = 0; i < fit->cycle_count; i++) cycles = appended(cycles, json_integer(fit->cycles[i]));
    json_t *fill = fit->fill == FILL_CONSTANT ? json_real(fit->fill_value) : json_string(filling_names[fit->fill]);
    return json_pack("{s:I, s:I, s:I, s:s, s:b, s:b, s:b, s:o, s:o, s:o, s:o, s:o}", "lookback",
                     (json_int_t)fit->lookback, "horizon", (json_int_t)fit->horizon, "season", (json_int_t)fit->season,
                     "scaling", scaling_names[fit->method], "robust", fit->robust, "local_scale", fit->local_scale,
                     "scale_input", fit->scale_input, "log_shifts", by_target_json(fit, fit->log_shifts),
                     "lower_bounds", by_target_json(fit, fit->lower_bounds), "fill", fill, "calendar", calendar,
                     "cycles", cycles);
}

/* Takes both objects, and gives NULL when either is. */
static json_t *joined(json_t *object, json_t *more)
{
    bool whole = json_object_update(object, more) == 0;
    json_decref(more);
    if (!whole) json_decref(object);
    return whole ? object : NULL;
}

tft_error *fitting_to_json(tft_arena *arena, const fitting *fit, const char **out_json)
{
    /* A refused resume quotes the first key that differs, so the time comes first in a form that a person can read. */
    tft_time_text until = time_text(&fit->columns.step, fit->trained_until);
    json_t *root = joined(joined(schema_json(&fit->columns), settings_json(fit)),
                          json_pack("{s:s, s:I, s:o, s:o, s:o}", "last_time", until.text, "trained_until",
                                    (json_int_t)fit->trained_until, "variables", variables_json(fit), "keys",
                                    dictionary_json(&fit->keys), "scalers", scalers_json(fit)));
    char *text = json_dumps(root, JSON_COMPACT);
    *out_json = text ? tft_arena_format(arena, "%s", text) : NULL;
    free(text);
    json_decref(root);
    return *out_json ? NULL : tft_error_no_memory();
}
