/* The shipped TFT against a literal PyTorch one: see reference/make_reference.py. */
#include <jansson.h>
#include <tftrun/contracts/model.h>
#include <tftrun/contracts/source.h>

#include "support.h"

#define TOLERANCE 1e-4
#define MODEL "use: tft, hidden: 16, heads: 2, horizon: 4, dropout: 0"

enum { BATCH = 5 };

typedef struct stored {
    const char *name;
    tft_tensor tensor;
} stored;

static tft_list tensors;

static void read_reference(int index)
{
    const char *file = read_file(fixture(index ? "pytorch_plain.safetensors" : "pytorch_full.safetensors"));
    ck_assert_ptr_nonnull(file);
    uint64_t length = 0;
    memcpy(&length, file, sizeof length);
    json_t *header = json_loadb(file + sizeof length, length, 0, NULL);
    const char *key = NULL;
    json_t *entry = NULL;
    tensors = (tft_list){0};
    json_object_foreach(header, key, entry)
    {
        int64_t shape[TFT_MAX_RANK];
        const json_t *sizes = json_object_get(entry, "shape");
        for (size_t axis = 0; axis < json_array_size(sizes); axis++)
            shape[axis] = json_integer_value(json_array_get(sizes, axis));
        stored read = {tft_arena_format(&scratch, "%s", key),
                       tft_tensor_make(TFT_F32, (int)json_array_size(sizes), shape)};
        read.tensor.buffer = (char *)file + sizeof length + length +
                             json_integer_value(json_array_get(json_object_get(entry, "data_offsets"), 0));
        ck_assert(tft_list_push(&scratch, &tensors, tft_arena_copy(&scratch, &read, 1, sizeof read)));
    }
    json_decref(header);
}

/* The name of the `index`th tensor of a group, or NULL. */
static const char *name_in(const char *group, int index)
{
    for (int i = 0; i < tensors.count; i++) {
        const char *name = ((const stored *)tensors.items[i])->name;
        if (strncmp(name, group, strlen(group)) == 0 && index-- == 0) return name + strlen(group) + 1;
    }
    return NULL;
}

static const tft_tensor *find(const char *group, const char *name)
{
    const char *key = tft_arena_format(&scratch, "%s/%s", group, name);
    for (int i = 0; i < tensors.count; i++) {
        if (strcmp(((const stored *)tensors.items[i])->name, key) == 0)
            return &((const stored *)tensors.items[i])->tensor;
    }
    return NULL;
}

static double worst_error;

/* Absolute below 1 and relative above. */
static void expect(const char *group, const char *name, const tft_tensor *given)
{
    const tft_tensor *expected = find(group, name);
    ck_assert_msg(expected && given && tft_tensor_same_shape(expected, given), "%s %s is missing or has another shape",
                  group, name);
    for (int64_t i = 0; i < tft_tensor_count(expected); i++) {
        double wanted = ((const float *)expected->buffer)[i];
        double error = fabs(((const float *)given->buffer)[i] - wanted) / fmax(fabs(wanted), 1);
        if (!(error <= TOLERANCE))
            ck_abort_msg("%s %s: element %lld is %g, not %g", group, name, (long long)i,
                         ((const float *)given->buffer)[i], wanted);
        worst_error = fmax(worst_error, error);
    }
}

static void expect_value(tft_plan *plan, const char *group, const char *name, const tft_value *value)
{
    tft_tensor read = *tft_value_tensor(value);
    read.buffer = tft_arena_array(&scratch, tft_tensor_count(&read), sizeof(float));
    MUST(tft_plan_read(plan, value, read.buffer));
    expect(group, name, &read);
}

static int emit_inputs(tft_source *source TFT_UNUSED, tft_builder *builder, tft_device *device TFT_UNUSED,
                       tft_split split TFT_UNUSED, tft_binding *out_values)
{
    int count = 0;
    for (const char *name = NULL; (name = name_in("input", count)); count++) {
        tft_tensor shape = *find("input", name);
        if (shape.rank == 3) shape.axes[1] = "time";
        out_values[count] = (tft_binding){name, tft_builder_constant(builder, shape, shape.buffer)};
        const tft_tensor *levels = find("levels", name);
        int64_t tag[8];
        for (int i = 0; levels && i < levels->shape[0]; i++) tag[i] = (int64_t)((const float *)levels->buffer)[i];
        if (levels) tft_value_set_tag(out_values[count].value, "levels", tag, (int)levels->shape[0]);
    }
    return count;
}

static tft_graph *load_model(void)
{
    static const char *const sizes[] = {"hidden=16", "heads=2", "horizon=4", "dropout=0"};
    tft_graph *graph = NULL;
    MUST(tft_graph_load(registry, "models/tft.yaml",
                        &(tft_graph_options){sizeof(tft_graph_options), TFT_COUNT(sizes), sizes}, &graph));
    return graph;
}

static void upload_weights(tft_builder *builder, tft_device *device, tft_list *buffers)
{
    ck_assert(name_in("weight", tft_builder_weight_count(builder) - 1) &&
              !name_in("weight", tft_builder_weight_count(builder)));
    for (int i = 0; i < tft_builder_weight_count(builder); i++) {
        tft_value *weight = tft_builder_weight(builder, i);
        const tft_tensor *given = find("weight", tft_weight_name(weight));
        ck_assert_msg(given && tft_tensor_same_shape(given, tft_value_tensor(weight)),
                      "PyTorch has no such weight as %s", tft_weight_name(weight));
        void *buffer = NULL;
        MUST(tft_device_allocate(device, tft_tensor_span_bytes(given), &buffer));
        ck_assert(tft_list_push(&scratch, buffers, buffer));
        tft_value_bind(weight, buffer, 0);
        MUST(tft_device_upload(device, tft_value_tensor(weight), given->buffer));
    }
}

START_TEST(outputs_and_gradients)
{
    read_reference(_i % 2);
    tft_device *device = NULL;
    tft_builder *builder = NULL;
    tft_graph *graph = load_model();
    MUST(tft_runtime_device(make_runtime(NULL, _i / 2 ? "baseline" : "tiled"), &device));
    MUST(tft_builder_create(
        device, &(tft_builder_options){sizeof(tft_builder_options), .training = true, .batch = BATCH}, &builder));
    tft_binding inputs[TFT_SOURCE_MAX_VALUES];
    tft_binding outputs[8] = {{"loss"}};
    int output_count = 1;
    for (; name_in("output", output_count - 1); output_count++)
        outputs[output_count].name = name_in("output", output_count - 1);
    tft_graph_emit(graph, builder, inputs, emit_inputs(NULL, builder, device, TFT_SPLIT_TRAINING, inputs), outputs,
                   output_count);
    tft_builder_differentiate(builder, outputs[0].value, tft_scalar(builder, 1));
    MUST(tft_builder_error(builder));
    tft_list buffers = {0};
    upload_weights(builder, device, &buffers);
    tft_value **gradients = tft_arena_array(&scratch, buffers.count, sizeof(tft_value *));
    for (int i = 0; i < buffers.count; i++)
        gradients[i] = tft_builder_keep(builder, tft_gradient_of(tft_builder_weight(builder, i)));
    for (int i = 0; i < output_count; i++) outputs[i].value = tft_builder_keep(builder, outputs[i].value);

    tft_plan *plan = NULL;
    MUST(tft_plan_create(builder, NULL, &plan));
    MUST(tft_plan_run(plan));
    for (int i = 0; i < output_count; i++) expect_value(plan, "output", outputs[i].name, outputs[i].value);
    for (int i = 0; i < buffers.count; i++)
        expect_value(plan, "gradient", tft_weight_name(tft_builder_weight(builder, i)), gradients[i]);
    printf("largest error in outputs and gradients: %.1e\n", worst_error);
    tft_plan_destroy(plan);
    for (int i = 0; i < buffers.count; i++) tft_device_release(device, buffers.items[i]);
    tft_builder_destroy(builder);
    tft_graph_destroy(graph);
}
END_TEST

static const tft_tensor *first_weight(const tft_model *model TFT_UNUSED, int member TFT_UNUSED, const char *name)
{
    return find("weight", name);
}

static tft_error *run_reference(tft_node *node, tft_run *run TFT_UNUSED)
{
    static tft_source source = {sizeof source, .emit = emit_inputs};
    static tft_model start = {sizeof start, "the reference", .member_count = 1, .weight = first_weight};
    TFT_TRY(tft_node_set_object(node, "source", &source, NULL));
    return tft_node_set_object(node, "start", &start, NULL);
}

START_TEST(ten_optimiser_steps)
{
    read_reference(_i % 2);
    const tft_op op = {sizeof op,
                       0,
                       "reference",
                       "The stored batch and weights",
                       NULL,
                       TFT_PORTS({"source", .kind = TFT_KIND_SOURCE}, {"start", .kind = TFT_KIND_MODEL}),
                       .run = run_reference};
    MUST(tft_registry_add_op(registry, &op));
    write_file(
        "train.yaml",
        "{version: 1, import: models/tft.yaml, outputs: {model: fitted}, nodes: {given: {op: reference}, fitted: {"
        "op: train, in: {source: given, start: given.start}, model: {" MODEL "}, batch: 5, steps: 10, precision: fp32, "
        "learning_rate: 0.001, schedule: constant, warmup: 0, weight_decay: 0.1, clip: 0.5}}}");
    tft_run *run = NULL;
    MUST(run_pipeline("train.yaml", "", &run));
    const tft_model *model = tft_run_output(run, "model", TFT_KIND_MODEL);
    for (int i = 0; name_in("trained", i); i++)
        expect("trained", name_in("trained", i), model->weight(model, 0, name_in("trained", i)));
    printf("largest error after ten steps: %.1e\n", worst_error);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, outputs_and_gradients, 0, getenv("TFTRUN_TEST_PARTS") ? 2 : 4);
    tcase_add_loop_test(tests, ten_optimiser_steps, 0, 2);
}
