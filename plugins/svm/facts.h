/* Builds the JSON of logs, reports and model files, a key at a time. When memory runs out the object is freed and stays
 * NULL, so only its last user checks. Every function takes the JSON that it is given. */
#ifndef SVM_FACTS_H
#define SVM_FACTS_H

#include <jansson.h>
#include <math.h>
#include <stdbool.h>

static inline json_t *number_or_null(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static inline void put(json_t **object, const char *key, json_t *value)
{
    if (json_object_set_new(*object, key, value) == 0) return;
    json_decref(*object);
    *object = NULL;
}

static inline void put_number(json_t **object, const char *key, double value)
{
    put(object, key, number_or_null(value));
}

static inline void put_count(json_t **object, const char *key, json_int_t value)
{
    put(object, key, json_integer(value));
}

static inline void put_text(json_t **object, const char *key, const char *value)
{
    put(object, key, json_string(value));
}

static inline void put_truth(json_t **object, const char *key, bool value)
{
    put(object, key, json_boolean(value));
}

static inline void put_all(json_t **object, json_t *others)
{
    if (json_object_update(*object, others) != 0) {
        json_decref(*object);
        *object = NULL;
    }
    json_decref(others);
}

static inline void append(json_t **array, json_t *item)
{
    if (json_array_append_new(*array, item) == 0) return;
    json_decref(*array);
    *array = NULL;
}

static inline json_t *list_of_numbers(const double *values, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++) append(&list, number_or_null(values[i]));
    return list;
}

static inline json_t *list_of_names(const char *const *names, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++) append(&list, json_string(names[i]));
    return list;
}

#endif
