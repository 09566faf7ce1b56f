/* read_array and write_array. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "array.h"

static tft_error *check_finite(const tft_array *array)
{
    const tft_tensor *tensor = &array->tensor;
    const void *values = tft_tensor_data(tensor);
    int parts = element_of(tensor->dtype).kind == 'c' ? 2 : 1;
    int bytes = tensor->dtype >= TFT_F16 ? tft_dtype_bytes(tensor->dtype) / parts : 0;
    int64_t count = bytes ? tft_tensor_count(tensor) * parts : 0;
    for (int64_t i = 0; i < count; i++) {
        bool is_finite = bytes == 8   ? isfinite(((const double *)values)[i])
                         : bytes == 4 ? isfinite(((const float *)values)[i])
                                      : (((const uint16_t *)values)[i] >> 10 & 31) != 31;
        if (is_finite) continue;
        int64_t width = tensor->rank > 1 ? tft_tensor_size(tensor, -1) : 1;
        return tft_bad_input("%s, column %lld: the value is not a finite %s",
                             tft_array_place(array, i / parts / width).text, (long long)(i / parts % width) + 1,
                             tft_dtype_name(tensor->dtype));
    }
    return NULL;
}

static tft_error *run_read(tft_node *node, tft_run *run)
{
    npy_file file;
    TFT_TRY(npy_open(run, tft_node_string(node, "path"), &file));
    tft_tensor like = file.shape;
    if (tft_node_has(node, "type") && (file.type.kind == 'f' || !tft_node_int(node, "floats_only"))) {
        if (file.type.kind == 'c')
            return tft_bad_input("%s: the array holds complex numbers, and real ones are needed", file.path);
        like.dtype = tft_dtype_from_name(tft_node_string(node, "type"));
    }
    tft_array *array = NULL;
    tft_error *error = tft_node_new_array(node, NULL, like, &array);
    if (error) return tft_error_context(error, "%s", file.path);
    array->name = file.path;
    for (int64_t row = 0; row < file.row_count; row += npy_block_rows(&file)) {
        char *out = (char *)array->tensor.buffer + row * file.width * tft_dtype_bytes(like.dtype);
        TFT_TRY(npy_read_rows(&file, row, tft_min(npy_block_rows(&file), file.row_count - row), like.dtype, out));
        TFT_TRY(tft_runtime_poll(tft_run_runtime(run)));
    }
    return tft_node_int(node, "finite") ? check_finite(array) : NULL;
}

/* Other programs go by the name, and could not open an array under one of these. */
static tft_error *check_write(const tft_node *node, tft_run *run TFT_UNUSED)
{
    static const char *const endings[] = {".csv", ".tsv", ".txt", ".json", ".parquet", ".xlsx", ".npz", ".gz", ".zip"};
    const char *path = tft_node_string(node, "path");
    const char *ending = path ? strrchr(path, '.') : NULL;
    for (int i = 0; ending && i < TFT_COUNT(endings); i++) {
        if (strcasecmp(ending, endings[i]) != 0) continue;
        return tft_bad_input(
            "%s: an array cannot be written as %s; name a .npy file, which convert.yaml turns into a table", path,
            endings[i]);
    }
    return NULL;
}

static tft_error *run_write(tft_node *node, tft_run *run)
{
    tft_tensor tensor = ((const tft_array *)tft_node_object(node, NULL))->tensor;
    const void *values = tft_tensor_data(&tensor);
    int64_t count = tft_tensor_count(&tensor);
    if (tensor.dtype == TFT_BF16) {
        float *widened = tft_node_alloc(node, count, sizeof *widened);
        if (!widened) return tft_error_no_memory();
        elements_convert(values, element_of(TFT_BF16), count, TFT_F32, widened, 1);
        tensor.dtype = TFT_F32;
        values = widened;
    }
    FILE *file = NULL;
    TFT_TRY(tft_run_stage(run, tft_node_string(node, "path"), &file));
    npy_write_header(file, &tensor);
    return tft_run_write(run, file, values, (size_t)(count * tft_dtype_bytes(tensor.dtype)));
}

static const tft_op ops[] = {
    {sizeof(tft_op), 0, "read_array",
     "Reads a NumPy .npy file whole, with its shape\nIntegers of a kind that tensors lack are widened.", NULL,
     TFT_PORTS({"array", .kind = TFT_KIND_ARRAY}),
     TFT_ATTRS({"path", TFT_ATTR_PATH, .doc = "The file to read"},
               {"type", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .limits = "f32|f64",
                .doc = "The element type to convert to; by default the file's"},
               {"floats_only", TFT_ATTR_BOOL, .fallback = "false",
                .doc = "Convert only floats, and leave other kinds as they are"},
               {"finite", TFT_ATTR_BOOL, .fallback = "false", .doc = "Refuse NaN and infinities"}),
     .run = run_read},
    {sizeof(tft_op), TFT_OP_EFFECT, "write_array", "Writes an array as a NumPy .npy file\nbf16 is written as f32.",
     TFT_PORTS({"array", .kind = TFT_KIND_ARRAY}), NULL,
     TFT_ATTRS({"path", TFT_ATTR_PATH, TFT_ATTR_RESULT, .doc = "The file to write"}), .run = run_write,
     .check = check_write},
};

tft_error *register_array_files(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_OPS(registry, ops);
}
