/* Where a feature map comes from: the operator quantum_map, or a saved model. */
#include <tftrun/contracts/array.h>

#include "gram.h"
#include "quantum.h"

static tft_error *take_weights(const tft_node *node, const tft_array *array, feature_map *map)
{
    if (map->weights) return tft_bad_input("the weights are given both as a list and in %s", array->name);
    if (array->tensor.dtype != TFT_F64) return tft_bad_input("the weights in %s must be f64", array->name);
    if (!tft_node_has(node, "layers") && array->tensor.rank > 1)
        map->layers = (int)tft_min(array->tensor.shape[0], INT32_MAX);
    if (array->tensor.rank > 1 && array->tensor.shape[0] != map->layers) {
        return tft_bad_input("%s has weights for %lld layers, one in each row, but layers is %d", array->name,
                             (long long)array->tensor.shape[0], map->layers);
    }
    map->weights = tft_tensor_data(&array->tensor);
    map->weight_count = tft_tensor_count(&array->tensor);
    return NULL;
}

static tft_error *run_map(tft_node *node, tft_run *run TFT_UNUSED)
{
    quantum_map *made = tft_node_alloc(node, 1, sizeof *made);
    if (!made) return tft_error_no_memory();
    made->map = feature_map_of_node(node);
    made->cache = tft_node_string(node, "cache");
    made->repeats = (int)tft_node_int(node, "repeats");
    const tft_array *weights = tft_node_object(node, "weight_array");
    if (weights) TFT_TRY(take_weights(node, weights, &made->map));
    TFT_TRY(feature_map_check(&made->map));
    quantum_map_finish(made);
    return tft_node_set_object(node, NULL, &made->similarity, NULL);
}

static const tft_op op = {
    sizeof op,
    0,
    "quantum_map",
    "A quantum feature map, as the kernel function |<psi(x)|psi(y)>|^2\nEach feature drives one qubit.",
    TFT_PORTS({"weight_array", TFT_PORT_OPTIONAL, "The weights, with a row for each layer", TFT_KIND_ARRAY}),
    TFT_PORTS({"similarity", .kind = TFT_KIND_SIMILARITY}),
    TFT_ATTRS(FEATURE_MAP_ATTRS,
              {"cache", TFT_ATTR_PATH, TFT_ATTR_OPTIONAL,
               .doc = "A directory in which Gram matrices are kept and found again"},
              {"repeats", TFT_ATTR_INT, .fallback = "0", .limits = "0..1000",
               .doc = "For timing: compute each matrix this many more times, and report the fastest as warm_seconds"}),
    .run = run_map,
};

static void release_json(void *json)
{
    json_decref(json);
}

static tft_error *restore(tft_run *run, const char *text, tft_similarity **out_similarity)
{
    quantum_map *restored = tft_arena_array(tft_run_arena(run), 1, sizeof *restored);
    if (!restored) return tft_error_no_memory();
    json_error_t fault;
    json_t *json = json_loads(text, JSON_REJECT_DUPLICATES, &fault);
    TFT_TRY(tft_run_keep(run, json, release_json));
    tft_error *error =
        json ? feature_map_from_json(json, tft_run_arena(run), &restored->map) : tft_bad_input("%s", fault.text);
    TFT_TRY(tft_error_context(error, "the stored feature map"));
    quantum_map_finish(restored);
    *out_similarity = &restored->similarity;
    return NULL;
}

static const tft_similarity_family family = {sizeof family, QUANTUM_FAMILY, restore};

tft_error *register_map(tft_registry *registry)
{
    TFT_TRY(tft_registry_add_op(registry, &op));
    return tft_registry_add_contract(registry, TFT_CONTRACT_SIMILARITY_FAMILY, &family);
}
