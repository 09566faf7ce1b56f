/* Rounds a weight to multiples of a step, with a straight-through gradient. It has a CPU kernel only, so
 * under another backend it also exercises the fall back to the host. */
#include <math.h>
#include <tftrun/dialects/cpu.h>
#include <tftrun/emit.h>
#include <tftrun/plugin.h>

typedef struct state {
    const float *x;
    float *y;
    int64_t count;
    float step;
} state;

static tft_error *infer(tft_node *node)
{
    return tft_node_set_output(node, NULL, *tft_input_tensor(node, "x"));
}

static void gradient(tft_node *node, tft_builder *builder TFT_UNUSED)
{
    tft_input_gradient(node, "x", tft_output_gradient(node, NULL));
}

static tft_error *prepare(tft_call *call)
{
    const tft_tensor *x = tft_input_tensor(call->node, "x");
    state *s = tft_node_alloc(call->node, 1, sizeof *s);
    if (!s) return tft_error_no_memory();
    *s = (state){tft_tensor_data(x), tft_tensor_data(tft_output_tensor(call->node, NULL)), tft_tensor_count(x),
                 (float)tft_node_float(call->node, "step")};
    call->state = s;
    return NULL;
}

static tft_error *launch(const tft_call *call)
{
    const state *s = call->state;
    for (int64_t i = 0; i < s->count; i++) s->y[i] = roundf(s->x[i] / s->step) * s->step;
    return NULL;
}

static const tft_op op = {sizeof op,
                          TFT_OP_PURE,
                          "round_to",
                          "x rounded to a multiple of the step",
                          TFT_PORTS({"x"}),
                          TFT_PORTS({"y"}),
                          TFT_ATTRS({"step", TFT_ATTR_FLOAT, .doc = "The step"}),
                          .infer = infer,
                          .gradient = gradient};

static tft_error *load(tft_registry *registry)
{
    static const tft_kernel kernel = {sizeof kernel,   0, "plain", "round_to", TFT_DIALECT_CPU, .prepare = prepare,
                                      .launch = launch};
    TFT_TRY(tft_registry_add_op(registry, &op));
    return tft_registry_add_kernel(registry, &kernel);
}

TFT_PLUGIN("test_quantiser", load);
