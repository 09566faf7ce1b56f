/* A run resumes only with the settings, the graph and the data that it started with. */
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "course.h"

/* Of the first member's weights, in a model of our own making. */
static json_t *start_checksum(const tft_model *start)
{
    const model *own = start ? model_from_public(start) : NULL;
    if (!own) return json_null();
    uint64_t hash = TFT_HASH_START;
    for (int i = 0; i < own->weights.count; i++) {
        const model_weight *weight = own->weights.items[i];
        if (!weight->member)
            hash = tft_hash(hash, weight->tensor.buffer, (size_t)tft_tensor_span_bytes(&weight->tensor));
    }
    return json_sprintf("%016llx", (unsigned long long)hash);
}

uint64_t source_checksum(const tft_source *source)
{
    return source->struct_size > offsetof(tft_source, checksum) ? source->checksum : 0;
}

static json_t *samples_checksum(const tft_source *source)
{
    return source_checksum(source) ? json_sprintf("%016llx", (unsigned long long)source->checksum) : json_null();
}

json_t *basis_of(const course *c)
{
    static const char *const reals[] = {"learning_rate", "warmup", "weight_decay", "clip"};
    static const char *const integers[] = {"patience", "validate_every", "seed"};
    const tft_node *node = c->recipe->node;
    json_t *basis = json_pack(
        "{s:I, s:s, s:i, s:b, s:b, s:I, s:o}", "batch_times_accumulate", (json_int_t)recipe_step_samples(c->recipe),
        "schedule", tft_node_string(node, "schedule"), "ensemble", c->recipe->members, "refit_final", course_refits(c),
        "searching", tft_node_float(node, "search_seconds") > 0, "validation_samples",
        (json_int_t)c->source->validation_count, "start_model_checksum", start_checksum(c->recipe->start));
    int failures = 0;
    for (int i = 0; i < TFT_COUNT(reals); i++)
        failures |= json_object_set_new(basis, reals[i], json_real(tft_node_float(node, reals[i])));
    for (int i = 0; i < TFT_COUNT(integers); i++) {
        json_t *value = tft_node_has(node, integers[i]) ? json_integer(tft_node_int(node, integers[i])) : json_null();
        failures |= json_object_set_new(basis, integers[i], value);
    }
    failures |= json_object_set_new(basis, "checksum_of_the_samples", samples_checksum(c->source));
    if (failures) json_decref(basis);
    return failures ? NULL : basis;
}

static tft_error *differs(const char *path, const json_t *stored, const json_t *given)
{
    char *texts[] = {json_dumps(stored, JSON_ENCODE_ANY | JSON_REAL_PRECISION(10)),
                     json_dumps(given, JSON_ENCODE_ANY | JSON_REAL_PRECISION(10))};
    tft_error *error = tft_bad_input("%s was %.60s and is now %.60s", path, texts[0] ? texts[0] : "absent",
                                     texts[1] ? texts[1] : "absent");
    free(texts[0]);
    free(texts[1]);
    return error;
}

/* A later release may add keys, raise a version, and round a sum over the data differently. None is a difference. */
static tft_error *compare(const char *path, const json_t *stored, const json_t *given)
{
    char inner[256];
    if (json_is_object(stored) && json_is_object(given)) {
        const char *key = NULL;
        json_t *value = NULL;
        json_object_foreach((json_t *)stored, key, value)
        {
            snprintf(inner, sizeof inner, "%.150s%s%.100s", path, *path ? "." : "", key);
            if (strcmp(inner, "version") != 0) TFT_TRY(compare(inner, value, json_object_get(given, key)));
        }
        return NULL;
    }
    if (json_is_array(stored) && json_is_array(given) && json_array_size(stored) == json_array_size(given)) {
        for (size_t i = 0; i < json_array_size(stored); i++)
            TFT_TRY(compare(path, json_array_get(stored, i), json_array_get(given, i)));
        return NULL;
    }
    double number = json_number_value(stored);
    if (json_is_real(stored) && json_is_number(given) &&
        fabs(json_number_value(given) - number) <= 1e-11 * fabs(number))
        return NULL;
    return json_equal(stored, given) ? NULL : differs(path, stored, given);
}

static tft_error *compare_texts(const char *what, const char *stored, const char *given)
{
    if (!stored && !given) return NULL;
    json_t *parsed[] = {stored ? json_loads(stored, 0, NULL) : NULL, given ? json_loads(given, 0, NULL) : NULL};
    tft_error *error = tft_error_context(compare("", parsed[0], parsed[1]), "%s has changed", what);
    json_decref(parsed[0]);
    json_decref(parsed[1]);
    return error;
}

static tft_error *check_data(const course *c)
{
    char key[256];
    snprintf(key, sizeof key, FITTED_PREFIX "%s", c->source->fitted_name ? c->source->fitted_name : "");
    return compare_texts("the data or the way it is cut", tensor_file_text(&c->resumed, key), c->source->fitted_json);
}

tft_error *check_basis(const course *c, const json_t *stored)
{
    json_t *given = basis_of(c);
    tft_text graph = {0};
    tft_error *error = given ? tft_graph_write(c->recipe->graph, &graph) : tft_error_no_memory();
    if (!error) error = check_data(c);
    if (!error) error = compare("", stored, given);
    if (!error) error = compare_texts("the model", tensor_file_text(&c->resumed, "graph"), graph.data);
    tft_text_clear(&graph);
    json_decref(given);
    return error;
}
