#include "tensor_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <tftrun/plugin.h>
#include <unistd.h>
#include <zlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "safetensors is little-endian");

enum { LENGTH_BYTES = 8, CHECKSUM_DIGITS = 8 };
#define MAX_FILE_BYTES ((size_t)16 << 30)

/* Every version's header starts so, which lets the checksum be checked before anything is parsed. */
static const char header_start[] = "{\"__metadata__\":{\"tftrun.checksum\":\"";
enum { CHECKSUM_OFFSET = LENGTH_BYTES + sizeof header_start - 1 };

static const char *const type_names[TFT_C128 + 1] = {
    [TFT_BOOL] = "BOOL", [TFT_U8] = "U8",     [TFT_I8] = "I8",   [TFT_I32] = "I32", [TFT_I64] = "I64",
    [TFT_F16] = "F16",   [TFT_BF16] = "BF16", [TFT_F32] = "F32", [TFT_F64] = "F64"};

/* 0 for a name that is no type. */
static tft_dtype type_named(const char *name)
{
    for (int i = 0; i < TFT_COUNT(type_names); i++) {
        if (type_names[i] && strcmp(type_names[i], name) == 0) return (tft_dtype)i;
    }
    return 0;
}

/* CRC-32 of the whole file without the checksum's own digits. */
static void checksum_digits(const tft_text *file, char out_digits[CHECKSUM_DIGITS + 1])
{
    const Bytef *bytes = (const Bytef *)file->data;
    size_t rest = CHECKSUM_OFFSET + CHECKSUM_DIGITS;
    uLong crc = crc32_z(crc32_z(0, bytes, CHECKSUM_OFFSET), bytes + rest, file->size - rest);
    snprintf(out_digits, CHECKSUM_DIGITS + 1, "%08x", (unsigned)crc);
}

void tensor_file_start(tensor_file *file, const char *kind, int format)
{
    file->metadata = json_object();
    tensor_file_set(file, "tftrun.checksum", json_string("00000000"));
    tensor_file_set(file, "tftrun.kind", json_string(kind));
    tensor_file_set(file, "tftrun.format", json_sprintf("%d", format));
    tensor_file_set(file, "tftrun.version", json_string(tft_version()));
}

void tensor_file_set(tensor_file *file, const char *key, json_t *text)
{
    file->failed |= json_object_set_new(file->metadata, key, text) != 0;
}

void tensor_file_add_typed(tensor_file *file, const char *name, const tft_tensor *tensor)
{
    named_tensor added = {name, tft_tensor_make(tensor->dtype, tensor->rank, tensor->shape)};
    added.tensor.buffer = tft_tensor_data(tensor);
    file->failed |=
        !name || !tft_list_push(&file->arena, &file->tensors, tft_arena_copy(&file->arena, &added, 1, sizeof added));
}

void tensor_file_add(tensor_file *file, const char *group, const char *name, const tft_tensor *shape,
                     const void *values)
{
    tft_tensor tensor = tft_tensor_like(shape, TFT_F32);
    tensor.buffer = (void *)values;
    tensor_file_add_typed(file, group ? tft_arena_format(&file->arena, "%s/%s", group, name) : NULL, &tensor);
}

static bool describe_tensor(json_t *header, const named_tensor *described, int64_t *offset)
{
    json_t *shape = json_array();
    bool whole = true;
    for (int axis = 0; axis < described->tensor.rank; axis++)
        whole &= !json_array_append_new(shape, json_integer(described->tensor.shape[axis]));
    json_int_t start = *offset;
    *offset += tft_tensor_span_bytes(&described->tensor);
    json_t *entry = json_pack("{s:s, s:o, s:[I,I]}", "dtype", type_names[described->tensor.dtype], "shape", shape,
                              "data_offsets", start, (json_int_t)*offset);
    return !json_object_set_new(header, described->name, entry) && whole;
}

/* NULL when out of memory. */
static char *header_text(const tensor_file *file)
{
    json_t *header = json_pack("{s:O}", "__metadata__", file->metadata);
    bool whole = header && !file->failed;
    int64_t offset = 0;
    for (int i = 0; i < file->tensors.count; i++) whole &= describe_tensor(header, file->tensors.items[i], &offset);
    char *text = whole ? json_dumps(header, JSON_COMPACT) : NULL;
    json_decref(header);
    return text;
}

tft_error *tensor_file_serialise(tensor_file *file)
{
    char *header = header_text(file);
    if (!header) return tft_error_no_memory();
    uint64_t length = (uint64_t)tft_round_up((int64_t)strlen(header), 8);
    tft_text_append(&file->bytes, &length, LENGTH_BYTES);
    tft_text_format(&file->bytes, "%-*s", (int)length, header);
    free(header);
    for (int i = 0; i < file->tensors.count; i++) {
        const tft_tensor *tensor = &((const named_tensor *)file->tensors.items[i])->tensor;
        tft_text_append(&file->bytes, tensor->buffer, (size_t)tft_tensor_span_bytes(tensor));
    }
    if (file->bytes.failed) return tft_error_no_memory();
    char digits[CHECKSUM_DIGITS + 1];
    checksum_digits(&file->bytes, digits);
    memcpy(file->bytes.data + CHECKSUM_OFFSET, digits, CHECKSUM_DIGITS);
    return NULL;
}

static tft_error *check_start(const char *bytes, size_t size_bytes)
{
    if (size_bytes >= CHECKSUM_OFFSET + CHECKSUM_DIGITS &&
        memcmp(bytes + LENGTH_BYTES, header_start, sizeof header_start - 1) == 0)
        return NULL;
    return tft_bad_input("this is not a tftrun model or checkpoint, or its start is damaged");
}

/* Spares reading gigabytes of a wrong file. A pipe can be opened only once, and any fault is left to the real read. */
static tft_error *peek_at_start(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || S_ISFIFO(status.st_mode)) return NULL;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return NULL;
    char start[CHECKSUM_OFFSET + CHECKSUM_DIGITS];
    ssize_t count = pread(descriptor, start, sizeof start, 0);
    close(descriptor);
    return count == sizeof start ? check_start(start, sizeof start) : NULL;
}

static tft_error *check_envelope(const tft_text *file, uint64_t *out_header_bytes)
{
    TFT_TRY(check_start(file->data, file->size));
    char digits[CHECKSUM_DIGITS + 1];
    checksum_digits(file, digits);
    memcpy(out_header_bytes, file->data, LENGTH_BYTES);
    if (memcmp(digits, file->data + CHECKSUM_OFFSET, CHECKSUM_DIGITS) == 0 &&
        *out_header_bytes <= file->size - LENGTH_BYTES)
        return NULL;
    return tft_bad_input("the file is damaged or cut short: its checksum does not match");
}

/* Tensors lie end to end from `*next`, so they can never take more memory than the file does. */
static tft_error *read_tensor(tensor_file *file, const char *name, json_t *entry, const char *data, int64_t *next)
{
    const char *dtype = NULL;
    json_t *sizes = NULL;
    json_int_t start = 0;
    json_int_t end = 0;
    bool valid =
        !json_unpack(entry, "{s:s, s:o, s:[II]}", "dtype", &dtype, "shape", &sizes, "data_offsets", &start, &end);
    valid = valid && type_named(dtype) && json_array_size(sizes) <= TFT_MAX_RANK;
    valid = valid && start == *next && start <= end && end <= file->bytes.data + file->bytes.size - data;
    tft_tensor shape = {.dtype = valid ? type_named(dtype) : TFT_F32, .rank = valid ? (int)json_array_size(sizes) : 0};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.shape[axis] = json_integer_value(json_array_get(sizes, (size_t)axis));
        valid = valid && shape.shape[axis] > 0;
    }
    int bytes = tft_dtype_bytes(shape.dtype);
    if (!valid || (end - start) % bytes || tft_tensor_count(&shape) != (end - start) / bytes) {
        return tft_bad_input("the tensor \"%.200s\" is described wrongly", name);
    }
    *next = end;
    shape.buffer = (void *)(data + start);
    tensor_file_add_typed(file, tft_arena_format(&file->arena, "%s", name), &shape);
    return file->failed ? tft_error_no_memory() : NULL;
}

static tft_error *read_tensors(tensor_file *file, json_t *header, const char *data)
{
    int64_t next = 0;
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(header, name, entry)
    {
        if (strcmp(name, "__metadata__") != 0) TFT_TRY(read_tensor(file, name, entry, data, &next));
    }
    return NULL;
}

/* A later format may hold tensors that this one cannot read, so its number is looked at first. */
static tft_error *check_format(const tensor_file *file, const char *wanted, int newest)
{
    const char *kind = tensor_file_text(file, "tftrun.kind");
    int64_t format = 0;
    TFT_TRY(tensor_file_count(file, "tftrun.format", 1, INT32_MAX, &format));
    if (!kind) return tft_bad_input("the file does not say what kind it is");
    if (strcmp(wanted, KIND_MODEL) == 0 && tensor_file_is(file, KIND_CHECKPOINT)) {
        newest = CHECKPOINT_FORMAT;
    } else if (!tensor_file_is(file, wanted)) {
        return tft_bad_input("this tftrun file is of the kind \"%.20s\", not \"%s\": it is for another graph", kind,
                             wanted);
    }
    if (format <= newest) return NULL;
    return tft_bad_input("the %.20s has format %lld, and this tftrun reads up to %d: use a newer tftrun", kind,
                         (long long)format, newest);
}

static tft_error *parse(tensor_file *file, const char *kind, int newest_format)
{
    uint64_t header_bytes = 0;
    TFT_TRY(check_envelope(&file->bytes, &header_bytes));
    json_error_t problem;
    json_t *header = json_loadb(file->bytes.data + LENGTH_BYTES, header_bytes, JSON_REJECT_DUPLICATES, &problem);
    if (!header) return tft_bad_input("the header is not JSON: %s", problem.text);
    file->metadata = json_incref(json_object_get(header, "__metadata__"));
    tft_error *error = check_format(file, kind, newest_format);
    if (!error) error = read_tensors(file, header, file->bytes.data + LENGTH_BYTES + header_bytes);
    json_decref(header);
    return error;
}

tft_error *tensor_file_read_kind(tensor_file *file, const char *path, const char *kind, int newest_format)
{
    TFT_TRY(tft_error_context(peek_at_start(path), "%s", path));
    TFT_TRY(tft_text_read_file(&file->bytes, path, MAX_FILE_BYTES));
    return tft_error_context(parse(file, kind, newest_format), "%s", path);
}

tft_error *tensor_file_read(tensor_file *file, const char *path)
{
    return tensor_file_read_kind(file, path, KIND_MODEL, MODEL_FORMAT);
}

const char *tensor_file_text(const tensor_file *file, const char *key)
{
    return json_string_value(json_object_get(file->metadata, key));
}

tft_error *tensor_file_count(const tensor_file *file, const char *key, int64_t low, int64_t high, int64_t *out_count)
{
    const char *text = tensor_file_text(file, key);
    char *end = NULL;
    *out_count = text ? strtoll(text, &end, 10) : 0;
    if (text && end != text && !*end && *out_count >= low && *out_count <= high) return NULL;
    return tft_bad_input("the file's \"%s\" is missing or wrong", key);
}

bool tensor_file_is(const tensor_file *file, const char *kind)
{
    return strcmp(tensor_file_text(file, "tftrun.kind"), kind) == 0;
}

void tensor_file_clear(tensor_file *file)
{
    json_decref(file->metadata);
    tft_text_clear(&file->bytes);
    tft_arena_clear(&file->arena);
    *file = (tensor_file){0};
}
