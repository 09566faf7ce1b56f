/* The settings of a feature map: from a node, and to and from JSON. */
#include <string.h>
#include <tftrun/json.h>
#include <tftrun/random.h>

#include "circuit.h"

feature_map feature_map_of_node(const tft_node *node)
{
    feature_map map = {
        .name = tft_node_string(node, "map"),
        .axis = tft_node_string(node, "axis"),
        .entangler = tft_node_string(node, "entangler"),
        .reps = (int)tft_node_int(node, "reps"),
        .layers = tft_node_has(node, "layers") ? (int)tft_node_int(node, "layers") : 0,
        .reupload = tft_node_int(node, "reupload"),
        .closed_form = tft_node_int(node, "closed_form"),
        .scale = tft_node_float(node, "scale"),
        .seed = tft_node_int(node, "seed"),
        .precision = strcmp(tft_node_string(node, "precision"), "fp32") == 0 ? TFT_F32 : TFT_F64,
    };
    int weight_count = 0;
    map.pairs = tft_node_strings(node, "pairs", &map.pair_count);
    map.weights = tft_node_has(node, "weights") ? tft_node_floats(node, "weights", &weight_count) : NULL;
    map.weight_count = weight_count;
    return map;
}

static bool is_among(const char *text, const char *const *choices)
{
    while (*choices && strcmp(text, *choices) != 0) choices++;
    return *choices != NULL;
}

#define IS_AMONG(text, ...) is_among((text), (const char *const[]){__VA_ARGS__, NULL})

/* A setting that its map has no use for is refused, as it would silently do nothing. */
static tft_error *check_combination(const feature_map *map)
{
    bool takes_layers = IS_AMONG(map->name, "angle", "ry", "ryrz");
    bool has_all_pairs = map->pair_count == 1 && strcmp(map->pairs[0], "full") == 0;
    if (!takes_layers && (map->layers || map->reupload || map->weights))
        return tft_bad_input("the map %s takes no layers, weights or reupload; angle and ryrz do", map->name);
    if (!has_all_pairs && !IS_AMONG(map->name, "zz", "iqp"))
        return tft_bad_input("the map %s takes no pairs; zz and iqp do", map->name);
    if (strcmp(map->axis, "y") != 0 && strcmp(map->name, "angle") != 0)
        return tft_bad_input("the map %s takes no axis; angle does", map->name);
    if (!map->layers && (map->reupload || map->weights))
        return tft_bad_input("%s needs layers, which is 0", map->reupload ? "reupload" : "weights");
    return NULL;
}

tft_error *feature_map_check(const feature_map *map)
{
    if (!IS_AMONG(map->name, "angle", "ry", "ryrz", "z", "zz", "iqp"))
        return tft_bad_input("there is no map \"%s\"", map->name);
    if (!IS_AMONG(map->axis, "x", "y", "z")) return tft_bad_input("there is no axis \"%s\"", map->axis);
    if (!IS_AMONG(map->entangler, "basic", "strong"))
        return tft_bad_input("there is no entangler \"%s\"", map->entangler);
    if (map->reps < 1 || map->reps > MOST_STAGES || map->layers < 0 || map->layers > MOST_STAGES)
        return tft_bad_input("reps must be from 1 to %d, and layers from 0 to %d", MOST_STAGES, MOST_STAGES);
    if (!isfinite(map->scale)) return tft_bad_input("scale is %g, which is not finite", map->scale);
    for (int64_t i = 0; i < map->weight_count; i++) {
        if (!isfinite(map->weights[i])) return tft_bad_input("weight %lld is not finite", (long long)i + 1);
    }
    return check_combination(map);
}

/* By Box and Muller. */
static double drawn_weight(int64_t seed, int64_t index)
{
    const double spread = 0.1;
    tft_random_words random = tft_philox((tft_random_words){{(uint32_t)index}}, (uint64_t)seed, 10);
    double radius = sqrt(-2 * log((double)tft_random_unit(random.word[0])));
    return spread * radius * cos(2 * QUANTUM_PI * tft_random_unit(random.word[1]));
}

tft_error *feature_map_weights(const feature_map *map, int qubits, tft_arena *arena, const double **out_weights,
                               int64_t *out_count)
{
    int64_t count = (int64_t)map->layers * qubits * (strcmp(map->entangler, "strong") == 0 ? 3 : 1);
    *out_weights = map->weights;
    *out_count = count;
    if (map->weights && map->weight_count != count) {
        return tft_bad_input("there are %lld weights, but %d %s layers of %d qubits need %lld",
                             (long long)map->weight_count, map->layers, map->entangler, qubits, (long long)count);
    }
    if (map->weights || !count) return NULL;
    double *drawn = tft_arena_array(arena, count, sizeof *drawn);
    if (!drawn) return tft_error_no_memory();
    for (int64_t i = 0; i < count; i++) drawn[i] = drawn_weight(map->seed, i);
    *out_weights = drawn;
    return NULL;
}

tft_error *feature_map_to_json(const feature_map *map, int qubits, json_t **out_json)
{
    tft_arena arena = {0};
    const double *values = NULL;
    int64_t count = 0;
    tft_error *error = feature_map_weights(map, qubits, &arena, &values, &count);
    json_t *weights = json_array();
    json_t *pairs = json_array();
    for (int64_t i = 0; !error && i < count; i++) weights = tft_json_appended(weights, json_real(values[i]));
    for (int i = 0; i < map->pair_count; i++) pairs = tft_json_appended(pairs, json_string(map->pairs[i]));
    tft_arena_clear(&arena);
    *out_json = json_pack("{s:s, s:f, s:i, s:o, s:s, s:i, s:s, s:b, s:o, s:s, s:b}", "map", map->name, "scale",
                          map->scale, "reps", map->reps, "pairs", pairs, "axis", map->axis, "layers", map->layers,
                          "entangler", map->entangler, "reupload", map->reupload, "weights", weights, "precision",
                          map->precision == TFT_F32 ? "fp32" : "fp64", "closed_form", map->closed_form);
    if (!error && !*out_json) error = tft_error_no_memory();
    if (!error) return NULL;
    json_decref(*out_json);
    *out_json = NULL;
    return error;
}

static tft_error *read_lists(json_t *pairs, json_t *weights, tft_arena *arena, feature_map *map)
{
    if (!json_is_array(pairs) || !json_is_array(weights)) return tft_bad_input("pairs and weights must be lists");
    map->pair_count = (int)json_array_size(pairs);
    map->weight_count = (int64_t)json_array_size(weights);
    const char **texts = tft_arena_array(arena, map->pair_count + 1, sizeof *texts);
    double *values = tft_arena_array(arena, map->weight_count + 1, sizeof *values);
    if (!texts || !values) return tft_error_no_memory();
    for (int i = 0; i < map->pair_count; i++) {
        texts[i] = json_string_value(json_array_get(pairs, (size_t)i));
        if (!texts[i]) return tft_bad_input("pair %d is no text", i + 1);
    }
    for (int64_t i = 0; i < map->weight_count; i++) values[i] = tft_json_number(json_array_get(weights, (size_t)i));
    map->pairs = texts;
    map->weights = map->layers || map->weight_count ? values : NULL;
    return NULL;
}

tft_error *feature_map_from_json(json_t *json, tft_arena *arena, feature_map *out_map)
{
    feature_map map = {0};
    json_t *pairs = NULL;
    json_t *weights = NULL;
    const char *precision = NULL;
    int reupload = 0;
    int closed_form = 0;
    json_error_t fault;
    if (json_unpack_ex(json, &fault, JSON_STRICT, "{s:s, s:F, s:i, s:o, s:s, s:i, s:s, s:b, s:o, s:s, s:b}", "map",
                       &map.name, "scale", &map.scale, "reps", &map.reps, "pairs", &pairs, "axis", &map.axis, "layers",
                       &map.layers, "entangler", &map.entangler, "reupload", &reupload, "weights", &weights,
                       "precision", &precision, "closed_form", &closed_form) != 0)
        return tft_bad_input("%s", fault.text);
    if (!IS_AMONG(precision, "fp32", "fp64")) return tft_bad_input("there is no precision \"%s\"", precision);
    map.precision = strcmp(precision, "fp32") == 0 ? TFT_F32 : TFT_F64;
    map.reupload = reupload;
    map.closed_form = closed_form;
    TFT_TRY(read_lists(pairs, weights, arena, &map));
    *out_map = map;
    return feature_map_check(&map);
}
