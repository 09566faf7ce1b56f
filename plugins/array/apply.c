/* apply: one run of a model graph, or of one tensor operator, on arrays. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "array.h"

typedef struct application {
    tft_device *device;
    tft_graph *own_graph;
    tft_builder *builder;
    tft_plan *plan;
    int input_count;
    tft_value *const *arrays;
    tft_binding *inputs;
    void **buffers;
} application;

static const tft_array *array_at(const application *work, int index)
{
    return tft_value_object(work->arrays[index]);
}

/* "a,b" is a list, as on the command line. */
static json_t *attribute_value(const char *text)
{
    if (!strchr(text, ',')) return json_string(text);
    json_t *items = json_array();
    for (const char *end = text; *end; text = end + 1) {
        end = strchrnul(text, ',');
        json_array_append_new(items, json_stringn(text, (size_t)(end - text)));
    }
    return items;
}

static tft_error *add_attributes(const tft_node *node, json_t *step)
{
    int count = 0;
    const char *const *settings = tft_node_strings(node, "with", &count);
    for (int i = 0; i < count; i++) {
        const char *sign = strchrnul(settings[i], '=');
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)(sign - settings[i]), settings[i]);
        if (!*sign || json_object_set_new(step, name, attribute_value(sign + 1)) != 0)
            return tft_bad_input("\"%s\" in \"with\" is not name=value", settings[i]);
    }
    return NULL;
}

/* The operator becomes a graph of one node, so that its attributes are read and checked as any graph's are. */
static tft_error *load_operator(const tft_node *node, const tft_registry *registry, application *work)
{
    const char *name = tft_node_string(node, "operator");
    const char *port = tft_node_string(node, "output");
    json_t *inputs = json_array();
    for (int i = 0; i < work->input_count; i++) json_array_append_new(inputs, json_sprintf("input_%d", i + 1));
    json_t *step = json_pack("{s:s, s:O}", "op", name, "in", inputs);
    tft_error *error = step ? add_attributes(node, step) : tft_error_no_memory();
    json_t *graph = json_pack("{s:i, s:o, s:{s:o}, s:{s:s++}}", "version", 1, "inputs", inputs, "nodes", "step", step,
                              "outputs", port ? port : "result", "step", port ? "." : "", port ? port : "");
    char *text = json_dumps(graph, JSON_COMPACT);
    if (!error) error = text ? tft_graph_load_model(registry, name, text, &work->own_graph) : tft_error_no_memory();
    free(text);
    json_decref(graph);
    return error;
}

static tft_error *emit(const tft_node *node, const tft_graph *graph, application *work, tft_value **out_result)
{
    for (int i = 0; i < work->input_count; i++) {
        tft_tensor tensor = tft_tensor_like(&array_at(work, i)->tensor, array_at(work, i)->tensor.dtype);
        work->inputs[i] = (tft_binding){tft_graph_input_name(graph, i), tft_builder_input(work->builder, tensor)};
        if (work->inputs[i].name) continue;
        return tft_bad_input("there are %d arrays, and the graph has %d inputs", work->input_count, i);
    }
    const char *name = tft_node_has(node, "output") ? tft_node_string(node, "output") : tft_graph_output_name(graph, 0);
    if (!name) return tft_bad_input("the graph has no output");
    tft_binding output = {name};
    tft_graph_emit(graph, work->builder, work->inputs, work->input_count, &output, 1);
    TFT_TRY(tft_builder_error(work->builder));
    if (!output.value) return tft_bad_input("the graph gives no output \"%s\"", name);
    if (tft_builder_weight_count(work->builder)) {
        return tft_bad_input("nothing gives the weight %s; wire an input to it",
                             tft_weight_name(tft_builder_weight(work->builder, 0)));
    }
    *out_result = tft_builder_keep(work->builder, output.value);
    return NULL;
}

static tft_error *upload_inputs(application *work)
{
    for (int i = 0; i < work->input_count; i++) {
        const tft_tensor *host = &array_at(work, i)->tensor;
        TFT_TRY(tft_device_allocate(work->device, tft_tensor_span_bytes(host), &work->buffers[i]));
        tft_value_bind(work->inputs[i].value, work->buffers[i], 0);
        TFT_TRY(tft_device_upload(work->device, tft_value_tensor(work->inputs[i].value), tft_tensor_data(host)));
    }
    return NULL;
}

static tft_error *apply(tft_node *node, tft_run *run, application *work)
{
    if (tft_node_has(node, "graph") == tft_node_has(node, "operator"))
        return tft_bad_input("apply needs either \"graph\" or \"operator\"");
    if (tft_node_has(node, "graph") && tft_node_has(node, "with"))
        return tft_bad_input("\"with\" is for an operator; a graph takes its parameters beside \"use\"");
    if (tft_node_has(node, "operator")) TFT_TRY(load_operator(node, tft_runtime_registry(tft_run_runtime(run)), work));
    TFT_TRY(tft_runtime_device(tft_run_runtime(run), &work->device));
    tft_builder_options options = {sizeof options, .mixed = strcmp(tft_node_string(node, "precision"), "mixed") == 0};
    options.batch = work->input_count ? tft_tensor_size(&array_at(work, 0)->tensor, 0) : 1;
    TFT_TRY(tft_builder_create(work->device, &options, &work->builder));
    tft_value *result = NULL;
    TFT_TRY(emit(node, work->own_graph ? work->own_graph : tft_node_graph(node, "graph"), work, &result));
    if (!tft_run_is_dry(run)) TFT_TRY(upload_inputs(work));
    tft_plan_options planning = {sizeof planning, .describe_only = tft_run_is_dry(run), .expected_runs = 1};
    TFT_TRY(tft_plan_create(work->builder, &planning, &work->plan));
    tft_array *array = NULL;
    TFT_TRY(tft_node_new_array(node, NULL, *tft_value_tensor(result), &array));
    /* A dry run leaves zeros, whose shape lets the next nodes be planned. */
    if (tft_run_is_dry(run)) {
        tft_run_describe(run, node, work->plan);
        return NULL;
    }
    TFT_TRY(tft_plan_run(work->plan));
    return tft_plan_read(work->plan, result, array->tensor.buffer);
}

/* The graph around an operator is of our own making, so a place in it means nothing to the user. Takes `error`. */
static tft_error *without_own_place(tft_error *error)
{
    static const char place_end[] = "node \"step\": ";
    const char *found = error ? strstr(tft_error_message(error), place_end) : NULL;
    if (!found) return error;
    tft_error *shorter = tft_error_new(tft_error_get_kind(error), "%s", found + strlen(place_end));
    tft_error_destroy(error);
    return shorter;
}

static tft_error *run_apply(tft_node *node, tft_run *run)
{
    application work = {0};
    work.arrays = tft_node_inputs(node, NULL, &work.input_count);
    work.inputs = tft_node_alloc(node, work.input_count, sizeof *work.inputs);
    work.buffers = tft_node_alloc(node, work.input_count, sizeof *work.buffers);
    if (!work.inputs || !work.buffers) return tft_error_no_memory();
    tft_error *error = apply(node, run, &work);
    if (tft_node_has(node, "operator")) error = without_own_place(error);
    tft_plan_destroy(work.plan);
    for (int i = 0; i < work.input_count; i++) tft_device_release(work.device, work.buffers[i]);
    tft_builder_destroy(work.builder);
    tft_graph_destroy(work.own_graph);
    return tft_error_context(error, "node \"%s\"", tft_node_name(node));
}

static const tft_op op = {
    sizeof op,
    0,
    "apply",
    "Runs a model graph, or one tensor operator, once on the device\n"
    "The arrays are its inputs, in their order. With none, the graph must make its own values.",
    TFT_PORTS({"arrays", TFT_PORT_LIST | TFT_PORT_OPTIONAL, .kind = TFT_KIND_ARRAY}),
    TFT_PORTS({"array", .kind = TFT_KIND_ARRAY}),
    TFT_ATTRS({"graph", TFT_ATTR_GRAPH, TFT_ATTR_OPTIONAL, .doc = "A model graph, whose weights are all wired"},
              {"operator", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "A tensor operator, in place of a graph"},
              {"with", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "The operator's attributes, each as name=value"},
              {"output", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "The output to give; by default the first"},
              {"precision", TFT_ATTR_STRING, .fallback = "fp32", .limits = "fp32|mixed",
               .doc = "mixed lets products use the device's 16-bit type"}),
    .run = run_apply,
};

tft_error *register_apply(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}
