/* save_svm and load_svm. docs/svm.md gives the format. A file holds only numbers and settings: nothing in it runs. */
#include <stdlib.h>
#include <tftrun/contracts/tensor_file.h>

#include "classifier.h"

#define FILE_KIND "svm"
enum { FORMAT = 1, MOST_TENSORS = 8 };

/* A tensor of the file, and the field that holds it. Its shape follows from the settings. */
typedef struct field {
    const char *name;
    tft_tensor shape;
    void *address; /* of the pointer to its values */
} field;

static int list_fields(classifier *model, bool uses_pca, field *out)
{
    transform *t = &model->transform;
    int64_t rows = model->support.features.rows;
    int class_count = model->classes.count;
    int count = 0;
    out[count++] = (field){"scaling/minimums", TFT_TENSOR(TFT_F64, t->feature_count), &t->minimums};
    out[count++] = (field){"scaling/factors", TFT_TENSOR(TFT_F64, t->feature_count), &t->factors};
    out[count++] =
        (field){"support/features", TFT_TENSOR(TFT_F64, rows, t->feature_count), &model->support.features.values};
    out[count++] =
        (field){"support/coefficients", TFT_TENSOR(TFT_F64, rows, class_count - 1), &model->machine.coefficients};
    out[count++] = (field){"biases", TFT_TENSOR(TFT_F64, pair_count(class_count)), &model->machine.biases};
    if (uses_pca) out[count++] = (field){"pca/means", TFT_TENSOR(TFT_F64, t->input_count), &t->means};
    if (uses_pca)
        out[count++] = (field){"pca/components", TFT_TENSOR(TFT_F64, t->feature_count, t->input_count), &t->components};
    out[count++] = (field){"support/classes", TFT_TENSOR(TFT_I32, rows), &model->support.y};
    return count;
}

static tft_error *find_files(tft_run *run, const tft_tensor_files **out_files)
{
    *out_files = tft_registry_contract(tft_runtime_registry(tft_run_runtime(run)), TFT_CONTRACT_TENSOR_FILES, 0);
    return *out_files ? NULL : tft_error_new(TFT_ERROR_UNSUPPORTED, "model files need the train plugin");
}

/* The kernel's settings stay the text that it gave, so that each number keeps its digits. */
static json_t *settings_of(const classifier *model, const char *kernel)
{
    const layout *columns = &model->columns;
    json_t *inputs = json_array();
    for (int i = 0; i < columns->input_count; i++) append(&inputs, json_integer(columns->inputs[i]));
    json_t *settings = json_object();
    put(&settings, "columns", list_of_names(columns->names, columns->width));
    put_truth(&settings, "named", columns->has_names);
    put(&settings, "inputs", inputs);
    put_truth(&settings, "chosen", columns->were_chosen);
    put_count(&settings, "label", columns->label);
    put(&settings, "classes", list_of_names(model->classes.names, model->classes.count));
    put_truth(&settings, "pca", model->transform.components != NULL);
    put_count(&settings, "features", model->transform.feature_count);
    put_number(&settings, "low", model->transform.low);
    put_text(&settings, "kernel_family", model->support.kernel->family);
    put_text(&settings, "kernel", kernel);
    put_truth(&settings, "normalize", model->support.normalises);
    put_number(&settings, "c", model->c);
    put_count(&settings, "support_vectors", model->support.features.rows);
    return settings;
}

static tft_error *run_save(tft_node *node, tft_run *run)
{
    classifier model = *(const classifier *)tft_node_object(node, NULL);
    const tft_tensor_files *files = NULL;
    TFT_TRY(find_files(run, &files));
    field fields[MOST_TENSORS];
    tft_stored_tensor tensors[MOST_TENSORS];
    tft_tensor_file file = {
        sizeof file, FILE_KIND, FORMAT, NULL, list_fields(&model, model.transform.components, fields), tensors};
    for (int i = 0; i < file.tensor_count; i++) {
        tensors[i] = (tft_stored_tensor){fields[i].name, fields[i].shape};
        memcpy(&tensors[i].tensor.buffer, fields[i].address, sizeof(void *));
    }
    tft_text kernel = {0};
    tft_error *error = model.support.kernel->store(model.support.kernel, model.transform.feature_count, &kernel);
    if (!error && !kernel.failed) file.settings = tft_node_json_text(node, settings_of(&model, kernel.data));
    tft_text_clear(&kernel);
    if (error) return error;
    return file.settings ? files->write(run, tft_node_string(node, "path"), &file) : tft_error_no_memory();
}

static tft_error *wrong(const char *what)
{
    return tft_bad_input("the model's \"%s\" is missing or wrong", what);
}

/* The names borrow from `settings`. */
static tft_error *read_names(const tft_node *node, const json_t *settings, const char *key, const char ***out_names,
                             int *out_count)
{
    const json_t *list = json_object_get(settings, key);
    *out_count = (int)json_array_size(list);
    *out_names = tft_node_alloc(node, *out_count, sizeof **out_names);
    if (!*out_names) return tft_error_no_memory();
    for (int i = 0; i < *out_count; i++) {
        (*out_names)[i] = json_string_value(json_array_get(list, (size_t)i));
        if (!(*out_names)[i]) return wrong(key);
    }
    return NULL;
}

static tft_error *read_columns(const tft_node *node, const json_t *settings, layout *columns)
{
    TFT_TRY(read_names(node, settings, "columns", &columns->names, &columns->width));
    const json_t *inputs = json_object_get(settings, "inputs");
    columns->input_count = (int)json_array_size(inputs);
    columns->inputs = tft_node_alloc(node, columns->input_count, sizeof *columns->inputs);
    if (!columns->inputs) return tft_error_no_memory();
    if (!columns->input_count || columns->input_count > columns->width) return wrong("inputs");
    for (int i = 0; i < columns->input_count; i++) {
        json_int_t index = json_integer_value(json_array_get(inputs, (size_t)i));
        if (index < 0 || index >= columns->width) return wrong("inputs");
        columns->inputs[i] = (int32_t)index;
    }
    return columns->label >= NO_LABEL && columns->label < columns->width ? NULL : wrong("label");
}

/* Finding the classes anew among their own names shows whether they are numbers, and that they are in order. */
static tft_error *read_classes(const tft_node *node, tft_run *run, const json_t *settings, classes *known)
{
    const char **names = NULL;
    int count = 0;
    TFT_TRY(read_names(node, settings, "classes", &names, &count));
    TFT_TRY(classes_find(names, count, tft_run_arena(run), known));
    for (int i = 0; i < count; i++) {
        if (class_of(known, names[i]) != i) return wrong("classes");
    }
    return count > 1 ? NULL : wrong("classes");
}

static tft_error *read_tensor(const tft_tensor_file *file, const field *wanted, int class_count)
{
    const tft_tensor *found = NULL;
    for (int i = 0; i < file->tensor_count; i++) {
        if (strcmp(file->tensors[i].name, wanted->name) == 0) found = &file->tensors[i].tensor;
    }
    if (!found || found->dtype != wanted->shape.dtype || !tft_tensor_same_shape(found, &wanted->shape))
        return wrong(wanted->name);
    const double *numbers = found->buffer;
    const int32_t *indices = found->buffer;
    for (int64_t i = 0, count = tft_tensor_count(found); i < count; i++) {
        if (found->dtype == TFT_F64 ? !isfinite(numbers[i]) : indices[i] < 0 || indices[i] >= class_count)
            return wrong(wanted->name);
    }
    memcpy(wanted->address, &found->buffer, sizeof(void *));
    return NULL;
}

static tft_error *restore_kernel(tft_run *run, const char *name, const char *json, support *rows)
{
    const tft_registry *registry = tft_runtime_registry(tft_run_runtime(run));
    const tft_similarity_family *family = NULL;
    for (int i = 0; (family = tft_registry_contract(registry, TFT_CONTRACT_SIMILARITY_FAMILY, i)); i++) {
        if (strcmp(family->name, name) != 0) continue;
        tft_similarity *kernel = NULL;
        TFT_TRY(family->restore(run, json, &kernel));
        rows->kernel = kernel;
        return NULL;
    }
    return tft_bad_input("the model's kernel is of the family \"%.100s\", which no plugin here offers", name);
}

static tft_error *read_model(tft_node *node, tft_run *run, const tft_tensor_file *file, json_t *settings,
                             classifier *model)
{
    transform *t = &model->transform;
    int named = 0, chosen = 0, uses_pca = 0, normalises = 0;
    json_int_t rows = 0;
    const char *family = NULL;
    const char *kernel = NULL;
    json_error_t problem;
    if (json_unpack_ex(settings, &problem, 0, "{s:b, s:b, s:i, s:b, s:i, s:F, s:s, s:s, s:b, s:F, s:I}", "named",
                       &named, "chosen", &chosen, "label", &model->columns.label, "pca", &uses_pca, "features",
                       &t->feature_count, "low", &t->low, "kernel_family", &family, "kernel", &kernel, "normalize",
                       &normalises, "c", &model->c, "support_vectors", &rows))
        return tft_bad_input("the model's settings are wrong: %s", problem.text);
    model->columns.has_names = named;
    model->columns.were_chosen = chosen;
    TFT_TRY(read_columns(node, settings, &model->columns));
    TFT_TRY(read_classes(node, run, settings, &model->classes));
    t->input_count = model->columns.input_count;
    if (!uses_pca && t->feature_count != t->input_count) return wrong("features");
    if (rows > INT32_MAX) return wrong("support_vectors");
    model->support = (support){NULL, normalises, model->classes.count, {rows, t->feature_count}};
    field fields[MOST_TENSORS];
    for (int i = 0, count = list_fields(model, uses_pca, fields); i < count; i++)
        TFT_TRY(read_tensor(file, &fields[i], model->classes.count));
    return restore_kernel(run, family, kernel, &model->support);
}

static void release_json(void *json)
{
    json_decref(json);
}

static tft_error *run_load(tft_node *node, tft_run *run)
{
    const char *path = tft_node_string(node, "path");
    const tft_tensor_files *files = NULL;
    const tft_tensor_file *file = NULL;
    TFT_TRY(find_files(run, &files));
    TFT_TRY(files->read(run, path, FILE_KIND, FORMAT, &file));
    json_t *settings = json_loads(file->settings, JSON_REJECT_DUPLICATES, NULL);
    TFT_TRY(tft_run_keep(run, settings, release_json));
    classifier *model = tft_node_alloc(node, 1, sizeof *model);
    if (!model) return tft_error_no_memory();
    TFT_TRY(tft_error_context(read_model(node, run, file, settings, model), "%s", path));
    return tft_node_set_object(node, NULL, model, NULL);
}

const tft_op save_op = {
    sizeof(tft_op),
    TFT_OP_EFFECT,
    "save_svm",
    "Writes a classifier as one safetensors file",
    TFT_PORTS({"model", .kind = KIND_CLASSIFIER}),
    NULL,
    TFT_ATTRS({"path", TFT_ATTR_PATH, TFT_ATTR_RESULT, .doc = "The file to write"}),
    .run = run_save,
};

const tft_op load_op = {
    sizeof(tft_op),
    0,
    "load_svm",
    "Reads a classifier that save_svm wrote",
    NULL,
    TFT_PORTS({"model", .kind = KIND_CLASSIFIER}),
    TFT_ATTRS({"path", TFT_ATTR_PATH, .doc = "The file to read"}),
    .run = run_load,
};
