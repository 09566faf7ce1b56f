/* Pipeline operators that round weights which were trained dense, and say what that loses. */
#include <jansson.h>
#include <stdlib.h>
#include <tftrun/contracts/array.h>
#include <tftrun/contracts/model.h>
#include <tftrun/contracts/report.h>
#include <tftrun/json.h>

#include "lowbit.h"

/* Of |rounded - weight| / |weight|. On Gaussian weights int4 leaves 0.12, absmean 0.51, rowmax 2.74, and zeros 1. */
#define DESTROYING_ERROR 0.75
#define HARMING_ERROR 0.25

/* Sums of squares. */
typedef struct damage {
    double error, size;
} damage;

static double relative_error(damage found)
{
    return found.size == 0 ? 0 : sqrt(found.error / found.size);
}

static tft_error *add_damage(const packing *form, const float *weight, damage *total)
{
    tft_arena arena = {0};
    uint8_t *packed = tft_arena_array(&arena, tft_tensor_count(&form->packed), 1);
    float *scale = tft_arena_array(&arena, tft_tensor_count(&form->scale), sizeof *scale);
    float *rounded = tft_arena_array(&arena, tft_tensor_count(&form->weight), sizeof *rounded);
    bool has_memory = packed && scale && rounded;
    if (has_memory) {
        pack_all(form, weight, packed, scale);
        unpack_rows(form, packed, scale, 0, form->rows, rounded);
    }
    for (int64_t i = 0; has_memory && i < form->rows * form->columns; i++) {
        double error = (double)rounded[i] - weight[i];
        total->error += error * error;
        total->size += (double)weight[i] * weight[i];
    }
    tft_arena_clear(&arena);
    return has_memory ? NULL : tft_error_no_memory();
}

/* Takes `by_weight`, which may be NULL. */
static tft_error *report_damage(tft_node *node, tft_run *run, const char *subject, damage total, json_t *by_weight)
{
    const char *rule = tft_node_string(node, "rule");
    double error = relative_error(total);
    if (!isfinite(error)) {
        tft_run_notice(run, "%s has weights that are not finite, so the outputs that share their scales are NaN",
                       subject);
    } else {
        tft_text_format(tft_run_text(run), "%s changes the weights by %.3g of their norm\n", rule, error);
    }
    if (error > DESTROYING_ERROR) {
        tft_run_notice(run,
                       "the rule %s destroys the weights of %s: the error is %.3g of their norm, where zeros would "
                       "leave 1. It is for weights that were trained with it; int4 suits dense ones",
                       rule, subject, error);
    }
    return tft_node_set_report(node, "report",
                               json_pack("{s:{s:s, s:o, s:o*}}", "quantization", "rule", rule, "relative_error",
                                         tft_json_finite(error), "by_weight", by_weight));
}

static tft_error *run_error(tft_node *node, tft_run *run)
{
    const tft_array *weight = tft_node_object(node, "weight");
    packing form;
    damage total = {0};
    TFT_TRY(tft_error_context(find_packing(tft_runtime_registry(tft_run_runtime(run)), tft_node_string(node, "rule"),
                                           tft_node_float(node, "threshold"), &weight->tensor, &form),
                              "%s", weight->name));
    TFT_TRY(add_damage(&form, tft_tensor_data(&weight->tensor), &total));
    return report_damage(node, run, weight->name, total, NULL);
}

typedef struct conversion {
    const tft_node *node;
    const tft_registry *registry;
    const tft_model *model;
    const char *rule;
    json_t *graph;
    json_t *by_weight; /* the errors so far */
    damage total;
    int ruled_count, changed_count; /* nodes that now have the rule, and those that lacked it */
} conversion;

static bool is_kept_dense(const conversion *c, const char *op)
{
    int count = 0;
    const char *const *kept = tft_node_strings(c->node, "keep", &count);
    for (int i = 0; i < count; i++) {
        if (strcmp(kept[i], op) == 0) return true;
    }
    return false;
}

/* The operators that take `quantize` call their matrices so. */
static bool is_matrix(const tft_port *port)
{
    return (port->flags & TFT_PORT_WEIGHT) && (strstr(port->name, "weight") || strcmp(port->name, "table") == 0);
}

static tft_error *measure_weight(conversion *c, const char *name)
{
    damage own = {0};
    for (int member = 0; member < c->model->member_count; member++) {
        const tft_tensor *weight = c->model->weight(c->model, member, name);
        if (!weight || json_object_get(c->by_weight, name)) return NULL;
        packing form;
        TFT_TRY(find_packing(c->registry, c->rule, DEFAULT_THRESHOLD, weight, &form));
        TFT_TRY(add_damage(&form, tft_tensor_data(weight), &own));
    }
    c->total = (damage){c->total.error + own.error, c->total.size + own.size};
    json_t *error = tft_json_finite(relative_error(own));
    return json_object_set_new(c->by_weight, name, error) ? tft_error_no_memory() : NULL;
}

static tft_error *measure_node(conversion *c, const tft_op *op, const char *owner, const json_t *filters)
{
    for (const tft_port *port = op->inputs; port->name; port++) {
        if (!is_matrix(port) || json_object_get(filters, port->name)) continue;
        json_t *name = json_sprintf("%s.%s", owner, port->name);
        tft_error *error = name ? measure_weight(c, json_string_value(name)) : tft_error_no_memory();
        json_decref(name);
        TFT_TRY(error);
    }
    return NULL;
}

static tft_error *convert_node(conversion *c, const char *name, json_t *step)
{
    const char *op_name = json_string_value(json_object_get(step, "op"));
    const char *before = json_string_value(json_object_get(step, "quantize"));
    if (!before || is_kept_dense(c, op_name)) return NULL;
    c->ruled_count++;
    if (strcmp(before, c->rule) == 0) return NULL;
    if (strcmp(before, "none") != 0)
        return tft_bad_input("%s was trained as %s, so it cannot be made %s", c->model->name, before, c->rule);
    const tft_op *op = NULL;
    TFT_TRY(tft_registry_find_op(c->registry, op_name, &op));
    const char *owner = json_string_value(json_object_get(step, "share"));
    TFT_TRY(measure_node(c, op, owner ? owner : name, json_object_get(step, "weights")));
    c->changed_count++;
    return json_object_set_new(step, "quantize", json_string(c->rule)) ? tft_error_no_memory() : NULL;
}

static tft_error *convert_graph(conversion *c)
{
    tft_text text = {0};
    tft_error *error = tft_graph_write(c->model->graph, &text);
    if (!error) c->graph = json_loads(text.data, 0, NULL);
    tft_text_clear(&text);
    TFT_TRY(error);
    if (!c->graph || !c->by_weight) return tft_error_no_memory();
    const char *name = NULL;
    json_t *step = NULL;
    json_object_foreach(json_object_get(c->graph, "nodes"), name, step) TFT_TRY(convert_node(c, name, step));
    return c->ruled_count ? NULL : tft_bad_input("%s has no node that takes `quantize`", c->model->name);
}

static void destroy_graph(void *graph)
{
    tft_graph_destroy(graph);
}

static tft_error *copy_model(const conversion *c, tft_run *run, tft_model **out_model)
{
    if (c->model->struct_size <= offsetof(tft_model, with_graph) || !c->model->with_graph)
        return tft_bad_input("%s is another plugin's, and cannot take another graph", c->model->name);
    char *text = json_dumps(c->graph, JSON_COMPACT);
    tft_graph *graph = NULL;
    tft_error *error =
        text ? tft_graph_load_model(c->registry, "the model's graph", text, &graph) : tft_error_no_memory();
    free(text);
    TFT_TRY(error ? error : tft_run_keep(run, graph, destroy_graph));
    return c->model->with_graph(c->model, run, graph, out_model);
}

static tft_error *convert(conversion *c, tft_node *node, tft_run *run)
{
    tft_model *converted = tft_node_object(node, "model");
    if (strcmp(c->rule, "none") != 0) TFT_TRY(convert_graph(c));
    if (!c->changed_count) return tft_node_set_object(node, "model", converted, NULL);
    TFT_TRY(copy_model(c, run, &converted));
    double error = relative_error(c->total);
    if (error > HARMING_ERROR && error <= DESTROYING_ERROR) {
        tft_run_notice(run,
                       "%s was trained dense, and %s changes its weights by %.2g of their norm: expect poor results "
                       "unless it is trained further with that rule",
                       c->model->name, c->rule, error);
    }
    TFT_TRY(report_damage(node, run, c->model->name, c->total, json_incref(c->by_weight)));
    return tft_node_set_object(node, "model", converted, NULL);
}

static tft_error *run_model(tft_node *node, tft_run *run)
{
    conversion c = {node, tft_runtime_registry(tft_run_runtime(run)), tft_node_object(node, "model"),
                    tft_node_string(node, "rule"), .by_weight = json_object()};
    tft_error *error = convert(&c, node, run);
    json_decref(c.graph);
    json_decref(c.by_weight);
    return error;
}

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_EFFECT | TFT_OP_KNOWS_RANKS, "quantization_error",
     "Prints how much a low-bit rule changes a weight, and warns if it destroys it",
     TFT_PORTS({"weight", .kind = TFT_KIND_ARRAY}), TFT_PORTS({"report", .kind = TFT_KIND_REPORT}),
     TFT_ATTRS(RULE_ATTR, THRESHOLD_ATTR), .run = run_error},
    {sizeof(tft_op), 0, "quantize_model",
     "Sets `quantize` on the nodes of a model that was trained dense, and reports the error\n"
     "With the rule none, or the one that the model has, it passes the model on and reports nothing.",
     TFT_PORTS({"model", .kind = TFT_KIND_MODEL}),
     TFT_PORTS({"model", .kind = TFT_KIND_MODEL}, {"report", .kind = TFT_KIND_REPORT}),
     TFT_ATTRS({"rule", TFT_ATTR_STRING, .doc = "none, int4, ternary, or another low-bit rule"},
               {"keep", TFT_ATTR_STRINGS, .fallback = "embed,quantile_head,seasonal_blend",
                .doc = "The operators that stay dense"}),
     .run = run_model},
};

tft_error *register_trained(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_OPS(registry, ops);
}
