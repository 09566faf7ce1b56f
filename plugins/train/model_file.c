/* The model file: safetensors, with our facts as its metadata. docs/formats.md is the specification. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "train.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "safetensors is little-endian");

enum { FORMAT_VERSION = 1, LENGTH_BYTES = 8, CHECKSUM_DIGITS = 8, MAX_MEMBERS = 1024 };
#define MAX_FILE_BYTES ((size_t)16 << 30)
#define FITTED_PREFIX "fitted."

/* Every version's header starts so, which lets the checksum be checked before anything is parsed. */
static const char header_start[] = "{\"__metadata__\":{\"tftrun.checksum\":\"";
enum { CHECKSUM_OFFSET = LENGTH_BYTES + sizeof header_start - 1 };

/* CRC-32 of the whole file without the checksum's own digits. */
static void checksum_digits(const tft_text *file, char out_digits[CHECKSUM_DIGITS + 1])
{
    const Bytef *bytes = (const Bytef *)file->data;
    size_t rest = CHECKSUM_OFFSET + CHECKSUM_DIGITS;
    uLong crc = crc32_z(crc32_z(0, bytes, CHECKSUM_OFFSET), bytes + rest, file->size - rest);
    snprintf(out_digits, CHECKSUM_DIGITS + 1, "%08x", (unsigned)crc);
}

static bool describe_weight(json_t *header, const model_weight *weight, int64_t *offset)
{
    json_t *shape = json_array();
    bool whole = true;
    for (int axis = 0; axis < weight->tensor.rank; axis++)
        whole &= !json_array_append_new(shape, json_integer(weight->tensor.shape[axis]));
    json_int_t start = *offset;
    *offset += tft_tensor_span_bytes(&weight->tensor);
    json_t *entry =
        json_pack("{s:s, s:o, s:[I,I]}", "dtype", "F32", "shape", shape, "data_offsets", start, (json_int_t)*offset);
    json_t *key = json_sprintf("members/%d/%s", weight->member, weight->name);
    whole &= !json_object_set_new(header, json_string_value(key), entry);
    json_decref(key);
    return whole;
}

/* NULL when out of memory. */
static char *header_text(const model *saved, const char *graph)
{
    json_t *header =
        json_pack("{s:{s:s, s:s, s:o, s:s, s:o, s:o, s:s}}", "__metadata__", "tftrun.checksum", "00000000",
                  "tftrun.kind", "model", "tftrun.format", json_sprintf("%d", FORMAT_VERSION), "tftrun.version",
                  tft_version(), "members", json_sprintf("%d", saved->public.member_count), "steps",
                  json_sprintf("%lld", (long long)saved->public.steps), "graph", graph);
    bool whole = header != NULL;
    for (int i = 0; i < saved->fitted.count; i++) {
        const model_fitted *entry = saved->fitted.items[i];
        json_t *key = json_sprintf(FITTED_PREFIX "%s", entry->name);
        whole &= !json_object_set_new(json_object_get(header, "__metadata__"), json_string_value(key),
                                      json_string(entry->json));
        json_decref(key);
    }
    int64_t offset = 0;
    for (int i = 0; i < saved->weights.count; i++) whole &= describe_weight(header, saved->weights.items[i], &offset);
    char *text = whole ? json_dumps(header, JSON_COMPACT) : NULL;
    json_decref(header);
    return text;
}

static tft_error *serialise(const model *saved, tft_text *file)
{
    tft_text graph = {0};
    tft_error *error = tft_graph_write(saved->public.graph, &graph);
    char *header = error ? NULL : header_text(saved, graph.data);
    tft_text_clear(&graph);
    if (!header) return error ? error : tft_error_no_memory();
    uint64_t length = (uint64_t)tft_round_up((int64_t)strlen(header), 8);
    tft_text_append(file, &length, LENGTH_BYTES);
    tft_text_format(file, "%-*s", (int)length, header);
    free(header);
    for (int i = 0; i < saved->weights.count; i++) {
        const tft_tensor *tensor = &((const model_weight *)saved->weights.items[i])->tensor;
        tft_text_append(file, tensor->buffer, (size_t)tft_tensor_span_bytes(tensor));
    }
    if (file->failed) return tft_error_no_memory();
    char digits[CHECKSUM_DIGITS + 1];
    checksum_digits(file, digits);
    memcpy(file->data + CHECKSUM_OFFSET, digits, CHECKSUM_DIGITS);
    return NULL;
}

static tft_error *run_save(tft_node *node, tft_run *run)
{
    const model *saved = model_from_public(tft_node_object(node, "model"));
    if (!saved)
        return tft_bad_input("node \"%s\": this model is another plugin's, which must save it", tft_node_name(node));
    tft_text bytes = {0};
    FILE *file = NULL;
    tft_error *error = serialise(saved, &bytes);
    if (!error) error = tft_run_stage(run, tft_node_string(node, "path"), &file);
    if (!error) fwrite(bytes.data, 1, bytes.size, file);
    tft_text_clear(&bytes);
    return error;
}

static tft_error *check_envelope(const tft_text *file, uint64_t *out_header_bytes)
{
    if (file->size < CHECKSUM_OFFSET + CHECKSUM_DIGITS ||
        memcmp(file->data + LENGTH_BYTES, header_start, sizeof header_start - 1) != 0) {
        return tft_bad_input("this is not a tftrun model, or its start is damaged");
    }
    char digits[CHECKSUM_DIGITS + 1];
    checksum_digits(file, digits);
    memcpy(out_header_bytes, file->data, LENGTH_BYTES);
    if (memcmp(digits, file->data + CHECKSUM_OFFSET, CHECKSUM_DIGITS) == 0 &&
        *out_header_bytes <= file->size - LENGTH_BYTES)
        return NULL;
    return tft_bad_input("the file is damaged or cut short: its checksum does not match");
}

static tft_error *read_count(const json_t *metadata, const char *key, int64_t low, int64_t high, int64_t *out_count)
{
    const char *text = json_string_value(json_object_get(metadata, key));
    char *end = NULL;
    *out_count = text ? strtoll(text, &end, 10) : 0;
    if (text && end != text && !*end && *out_count >= low && *out_count <= high) return NULL;
    return tft_bad_input("the model's \"%s\" is missing or wrong", key);
}

static tft_error *read_metadata(model *loaded, const tft_registry *registry, json_t *metadata)
{
    int64_t format = 0;
    int64_t members = 0;
    TFT_TRY(read_count(metadata, "tftrun.format", 1, INT32_MAX, &format));
    if (format > FORMAT_VERSION) {
        return tft_bad_input("the model has format %lld, and this tftrun reads up to %d: use a newer tftrun",
                             (long long)format, FORMAT_VERSION);
    }
    const char *kind = json_string_value(json_object_get(metadata, "tftrun.kind"));
    const char *graph = json_string_value(json_object_get(metadata, "graph"));
    if (!kind || strcmp(kind, "model") != 0 || !graph) return tft_bad_input("this tftrun file is not a model");
    TFT_TRY(read_count(metadata, "members", 1, MAX_MEMBERS, &members));
    TFT_TRY(read_count(metadata, "steps", 0, INT64_MAX, &loaded->public.steps));
    loaded->public.member_count = (int32_t)members;
    TFT_TRY(tft_graph_load_model(registry, "the model's graph", graph, &loaded->own_graph));
    loaded->public.graph = loaded->own_graph;

    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(metadata, key, value)
    {
        if (strncmp(key, FITTED_PREFIX, strlen(FITTED_PREFIX)) != 0 || !json_is_string(value)) continue;
        TFT_TRY(model_add_fitted(loaded, key + strlen(FITTED_PREFIX), json_string_value(value)));
    }
    return NULL;
}

/* Tensors lie end to end, so the weights can never take more memory than the file does. */
static tft_error *read_weight(model *loaded, const char *key, json_t *entry, const char *data, int64_t data_bytes,
                              int64_t *used_bytes)
{
    const char *dtype = NULL;
    json_t *sizes = NULL;
    json_int_t start = 0;
    json_int_t end = 0;
    char *name = NULL;
    long member = strncmp(key, "members/", 8) == 0 ? strtol(key + 8, &name, 10) : -1;
    bool valid =
        !json_unpack(entry, "{s:s, s:o, s:[II]}", "dtype", &dtype, "shape", &sizes, "data_offsets", &start, &end);
    valid = valid && member >= 0 && member < loaded->public.member_count && *name == '/' && strcmp(dtype, "F32") == 0;
    valid =
        valid && json_array_size(sizes) <= TFT_MAX_RANK && start == *used_bytes && start <= end && end <= data_bytes;
    tft_tensor shape = {.dtype = TFT_F32, .rank = valid ? (int)json_array_size(sizes) : 0};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.shape[axis] = json_integer_value(json_array_get(sizes, (size_t)axis));
        valid = valid && shape.shape[axis] > 0;
    }
    if (!valid || (end - start) % 4 || tft_tensor_count(&shape) != (end - start) / 4) {
        return tft_bad_input("the tensor \"%.200s\" is described wrongly", key);
    }
    *used_bytes = end;
    return model_add_weight(loaded, (int)member, name + 1, &shape, data + start);
}

static tft_error *read_header(model *loaded, const tft_registry *registry, json_t *header, const char *data,
                              int64_t data_bytes)
{
    TFT_TRY(read_metadata(loaded, registry, json_object_get(header, "__metadata__")));
    int64_t used_bytes = 0;
    const char *key = NULL;
    json_t *entry = NULL;
    json_object_foreach(header, key, entry)
    {
        if (strcmp(key, "__metadata__") != 0) TFT_TRY(read_weight(loaded, key, entry, data, data_bytes, &used_bytes));
    }
    return NULL;
}

static tft_error *parse(model *loaded, const tft_registry *registry, const tft_text *file)
{
    uint64_t header_bytes = 0;
    TFT_TRY(check_envelope(file, &header_bytes));
    json_error_t problem;
    json_t *header = json_loadb(file->data + LENGTH_BYTES, header_bytes, JSON_REJECT_DUPLICATES, &problem);
    if (!header) return tft_bad_input("the header is not JSON: %s", problem.text);
    size_t data_start = LENGTH_BYTES + header_bytes;
    tft_error *error =
        read_header(loaded, registry, header, file->data + data_start, (int64_t)(file->size - data_start));
    json_decref(header);
    return error;
}

static tft_error *run_load(tft_node *node, tft_run *run)
{
    const char *path = tft_node_string(node, "path");
    model *loaded = NULL;
    tft_text file = {0};
    tft_error *error = model_create(path, &loaded);
    if (!error) error = tft_text_read_file(&file, path, MAX_FILE_BYTES);
    if (!error) error = tft_error_context(parse(loaded, tft_runtime_registry(tft_run_runtime(run)), &file), "%s", path);
    tft_text_clear(&file);
    if (!error) return tft_node_set_object(node, NULL, loaded, model_destroy);
    model_destroy(loaded);
    return error;
}

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_EFFECT, "save_model", "Writes a model as one safetensors file",
     TFT_PORTS({"model", .kind = TFT_KIND_MODEL}), NULL,
     TFT_ATTRS({"path", TFT_ATTR_PATH, TFT_ATTR_RESULT, .doc = "The file to write"}), .run = run_save},
    {sizeof(tft_op), 0, "load_model", "Reads a model that save_model wrote", NULL,
     TFT_PORTS({"model", .kind = TFT_KIND_MODEL}), TFT_ATTRS({"path", TFT_ATTR_PATH, .doc = "The file to read"}),
     .run = run_load},
};

tft_error *register_model_files(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_OPS(registry, ops);
}
