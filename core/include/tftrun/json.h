/* Since 1.2. Shorthand for plugins that link Jansson. The core itself does not. */
#ifndef TFTRUN_JSON_H
#define TFTRUN_JSON_H

#include <jansson.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <tftrun/support.h>

/* For a plugin's `load`. With no memory Jansson drops keys and characters in silence, and its parser can abort.
 * A host's own allocator is left in place. */
static inline void tft_json_watch_memory(void)
{
    json_malloc_t allocate = NULL;
    json_free_t release = NULL;
    json_get_alloc_funcs(&allocate, &release);
    if (allocate == malloc && release == free) json_set_alloc_funcs(tft_watched_malloc, free);
}

/* JSON has no NaN and no infinity, so those become null. */
static inline json_t *tft_json_finite(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

/* NaN for what is missing or no number. */
static inline double tft_json_number(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static inline double tft_json_number_at(const json_t *object, const char *key)
{
    return tft_json_number(json_object_get(object, key));
}

/* 0 for what is missing or no integer. */
static inline int64_t tft_json_integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* The rest take the JSON that they are given, and give NULL when any is NULL or memory ran out. So only the last user
 * of a chain of them checks. */

static inline json_t *tft_json_appended(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0) return array;
    json_decref(array);
    return NULL;
}

static inline json_t *tft_json_with(json_t *object, const char *key, json_t *item)
{
    if (json_object_set_new(object, key, item) == 0) return object;
    json_decref(object);
    return NULL;
}

static inline json_t *tft_json_joined(json_t *object, json_t *more)
{
    if (json_object_update_new(object, more) == 0) return object;
    json_decref(object);
    return NULL;
}

#endif
