/* Builds the JSON of logs, reports and model files, a key at a time. When memory runs out the object is freed and stays
 * NULL, so only its last user checks. Every function takes the JSON that it is given. */
#ifndef SVM_FACTS_H
#define SVM_FACTS_H

#include <stdbool.h>
#include <tftrun/json.h>

static inline void put(json_t **object, const char *key, json_t *value)
{
    *object = tft_json_with(*object, key, value);
}

static inline void put_number(json_t **object, const char *key, double value)
{
    put(object, key, tft_json_finite(value));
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
    *object = tft_json_joined(*object, others);
}

static inline void append(json_t **array, json_t *item)
{
    *array = tft_json_appended(*array, item);
}

static inline json_t *list_of_numbers(const double *values, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++) append(&list, tft_json_finite(values[i]));
    return list;
}

static inline json_t *list_of_names(const char *const *names, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++) append(&list, json_string(names[i]));
    return list;
}

#endif
