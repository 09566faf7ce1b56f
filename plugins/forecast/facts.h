/* JSON for reports. These take their arguments, and give NULL when one is NULL or memory ran out. */
#ifndef FACTS_H
#define FACTS_H

#include <jansson.h>
#include <tftrun/contracts/report.h>

#include "results.h"

static inline json_t *json_finite(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static inline json_t *json_appended(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0) return array;
    json_decref(array);
    return NULL;
}

static inline json_t *json_with(json_t *object, const char *key, json_t *item)
{
    if (json_object_set_new(object, key, item) == 0) return object;
    json_decref(object);
    return NULL;
}

static inline json_t *json_joined(json_t *object, json_t *more)
{
    if (json_object_update_new(object, more) == 0) return object;
    json_decref(object);
    return NULL;
}

/* forecast.c. What metrics.json says of a model that this run need not have trained. */
json_t *model_facts(const tft_model *model, const forecasts *made);
/* charts.c. A series' key with commas between its parts. */
json_t *series_name_json(const series *one);

#endif
