#include "rolling_settings.h"

#include <stdlib.h>
#include <tftrun/json.h>

enum { FORMAT_VERSION = 1 };

/* The operator's attributes, and the keys in a model file. */
static const char *const list_names[ROLLING_LISTS] = {"series", "time", "columns", "rolling", "statistics"};

rolling_settings rolling_settings_of_node(const tft_node *node)
{
    rolling_settings settings;
    for (int i = 0; i < ROLLING_LISTS; i++) settings.lists[i] = names_of(node, list_names[i]);
    return settings;
}

static tft_error *read_list(tft_arena *arena, const json_t *root, const char *key, name_list *out_list)
{
    const json_t *array = json_object_get(root, key);
    if (!json_is_array(array)) return tft_bad_input("its rolling features lack the list \"%s\"", key);
    int count = (int)json_array_size(array);
    const char **names = tft_arena_array(arena, count, sizeof *names);
    *out_list = (name_list){key, names, count};
    if (!names) return tft_error_no_memory();
    for (int i = 0; i < count; i++) {
        const char *name = json_string_value(json_array_get(array, (size_t)i));
        if (!name) return tft_bad_input("the list \"%s\" of its rolling features is damaged", key);
        names[i] = tft_arena_format(arena, "%s", name);
        if (!names[i]) return tft_error_no_memory();
    }
    return NULL;
}

static tft_error *read_lists(tft_arena *arena, const json_t *root, rolling_settings *settings)
{
    if (tft_json_integer_at(root, "version") > FORMAT_VERSION)
        return tft_bad_input("its rolling features need a newer tftrun");
    for (int i = 0; i < ROLLING_LISTS; i++) TFT_TRY(read_list(arena, root, list_names[i], &settings->lists[i]));
    return NULL;
}

tft_error *rolling_settings_of_model(tft_arena *arena, const tft_model *model, rolling_settings *out_settings)
{
    const char *text = model->fitted(model, ROLLING_FITTED_NAME);
    if (!text) return tft_bad_input("%s was trained without rolling features; use predict.yaml", model->name);
    json_t *root = json_loads(text, 0, NULL);
    tft_error *error = read_lists(arena, root, out_settings);
    json_decref(root);
    return tft_error_context(error, "%s", model->name);
}

static json_t *list_json(name_list list)
{
    json_t *array = json_array();
    for (int i = 0; i < list.count; i++) array = tft_json_appended(array, json_string(list.names[i]));
    return array;
}

tft_error *rolling_settings_to_json(tft_arena *arena, const rolling_settings *settings, const char **out_json)
{
    json_t *root = json_pack("{s:i}", "version", FORMAT_VERSION);
    for (int i = 0; i < ROLLING_LISTS; i++) root = tft_json_with(root, list_names[i], list_json(settings->lists[i]));
    char *text = json_dumps(root, JSON_COMPACT);
    *out_json = text ? tft_arena_format(arena, "%s", text) : NULL;
    free(text);
    json_decref(root);
    return *out_json ? NULL : tft_error_no_memory();
}
