/* The model file. docs/formats.md is the specification. */
#include <string.h>

#include "train.h"

void model_write_group(const model *saved, int member, const char *group, tensor_file *file)
{
    for (int i = 0; i < saved->weights.count; i++) {
        const model_weight *weight = saved->weights.items[i];
        if (weight->member == member)
            tensor_file_add_typed(file, tft_arena_format(&file->arena, "%s/%s", group, weight->name), &weight->tensor);
    }
}

void model_write_members(const model *saved, int count, const char *prefix, tensor_file *file)
{
    for (int member = 0; member < count; member++)
        model_write_group(saved, member, tft_arena_format(&file->arena, "%s/%d", prefix, member), file);
}

tft_error *model_write_metadata(const model *saved, int members, int64_t steps, tensor_file *file)
{
    tensor_file_set(file, "members", json_sprintf("%d", members));
    tensor_file_set(file, "steps", json_sprintf("%lld", (long long)steps));
    tft_text graph = {0};
    tft_error *error = tft_graph_write(saved->public.graph, &graph);
    if (!error) tensor_file_set(file, "graph", json_string(graph.data));
    tft_text_clear(&graph);
    for (int i = 0; i < saved->fitted.count; i++) {
        const model_fitted *entry = saved->fitted.items[i];
        tensor_file_set(file, tft_arena_format(&file->arena, FITTED_PREFIX "%s", entry->name),
                        json_string(entry->json));
    }
    return error;
}

static tft_error *run_save(tft_node *node, tft_run *run)
{
    const model *saved = model_from_public(tft_node_object(node, "model"));
    if (!saved)
        return tft_bad_input("node \"%s\": this model is another plugin's, which must save it", tft_node_name(node));
    tensor_file file = {0};
    FILE *staged = NULL;
    tensor_file_start(&file, KIND_MODEL, saved->is_encoded ? MODEL_FORMAT : PLAIN_MODEL_FORMAT);
    if (saved->is_encoded)
        tensor_file_set(&file, "parameters", json_sprintf("%lld", (long long)saved->public.parameter_count));
    model_write_members(saved, saved->public.member_count, "members", &file);
    tft_error *error = model_write_metadata(saved, saved->public.member_count, saved->public.steps, &file);
    if (!error) error = tensor_file_serialise(&file);
    if (!error) error = tft_run_stage(run, tft_node_string(node, "path"), &staged);
    if (!error) error = tft_run_write(run, staged, file.bytes.data, file.bytes.size);
    tensor_file_clear(&file);
    return error;
}

tft_error *model_read_group(model *loaded, int member, const char *group, const tensor_file *file)
{
    size_t length = strlen(group);
    for (int i = 0; i < file->tensors.count; i++) {
        const named_tensor *stored = file->tensors.items[i];
        if (strncmp(stored->name, group, length) != 0 || stored->name[length] != '/') continue;
        if (stored->tensor.dtype != TFT_F32 && !loaded->is_encoded)
            return tft_bad_input("the tensor \"%.200s\" is described wrongly", stored->name);
        TFT_TRY(model_add_weight(loaded, member, stored->name + length + 1, &stored->tensor, stored->tensor.buffer));
    }
    return NULL;
}

tft_error *model_read_members(model *loaded, int count, const char *prefix, const tensor_file *file)
{
    for (int member = 0; member < count; member++) {
        char group[32];
        snprintf(group, sizeof group, "%s/%d", prefix, member);
        TFT_TRY(model_read_group(loaded, member, group, file));
    }
    return NULL;
}

static tft_error *read_fitted(model *loaded, const tensor_file *file)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(file->metadata, key, value)
    {
        if (strncmp(key, FITTED_PREFIX, strlen(FITTED_PREFIX)) != 0 || !json_is_string(value)) continue;
        TFT_TRY(model_add_fitted(loaded, key + strlen(FITTED_PREFIX), json_string_value(value)));
    }
    return NULL;
}

static tft_error *read_model(model *loaded, tft_run *run, const tensor_file *file)
{
    bool is_checkpoint = tensor_file_is(file, KIND_CHECKPOINT);
    const char *graph = tensor_file_text(file, "graph");
    if (!graph) return tft_bad_input("this tftrun file is not a model");
    int64_t members = 0;
    TFT_TRY(tensor_file_count(file, "members", !is_checkpoint, MAX_MEMBERS, &members));
    if (!members) return tft_bad_input("this checkpoint is from a search, and holds no weights yet");
    TFT_TRY(tensor_file_count(file, "steps", 0, INT64_MAX / 2, &loaded->public.steps));
    loaded->public.member_count = (int32_t)members;
    TFT_TRY(tft_graph_load_model(tft_runtime_registry(tft_run_runtime(run)), "the model's graph", graph,
                                 &loaded->own_graph));
    loaded->public.graph = loaded->own_graph;
    if (is_checkpoint) {
        tft_run_notice(run, "%s is a checkpoint, so its best weights so far are used, those of step %lld",
                       loaded->public.name, (long long)loaded->public.steps);
    }
    TFT_TRY(read_fitted(loaded, file));
    loaded->is_encoded = !is_checkpoint && tensor_file_text(file, "parameters");
    TFT_TRY(model_read_members(loaded, (int)members, "members", file));
    return loaded->is_encoded ? tensor_file_count(file, "parameters", 1, INT64_MAX / 2, &loaded->public.parameter_count)
                              : NULL;
}

static tft_error *run_load(tft_node *node, tft_run *run)
{
    const char *path = tft_node_string(node, "path");
    model *loaded = NULL;
    TFT_TRY(model_create(run, path, &loaded));
    tensor_file file = {0};
    tft_error *error = tensor_file_read(&file, path);
    if (!error) error = tft_error_context(read_model(loaded, run, &file), "%s", path);
    tensor_file_clear(&file);
    return error ? error : tft_node_set_object(node, NULL, loaded, NULL);
}

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_EFFECT, "save_model", "Writes a model as one safetensors file",
     TFT_PORTS({"model", .kind = TFT_KIND_MODEL}), NULL,
     TFT_ATTRS({"path", TFT_ATTR_PATH, TFT_ATTR_RESULT, .doc = "The file to write"}), .run = run_save},
    {sizeof(tft_op), 0, "load_model",
     "Reads a model that save_model wrote, or the best weights so far from a checkpoint", NULL,
     TFT_PORTS({"model", .kind = TFT_KIND_MODEL}), TFT_ATTRS({"path", TFT_ATTR_PATH, .doc = "The file to read"}),
     .run = run_load},
};

tft_error *register_model_files(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_OPS(registry, ops);
}
