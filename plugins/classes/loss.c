/* cross_entropy(z, p) = sum over rows and classes of p (log sum exp z - z). */
#include <tftrun/contracts/conformance.h>
#include <tftrun/emit.h>

#include "classes.h"

static tft_error *infer(tft_node *node)
{
    const tft_tensor *logits = tft_input_tensor(node, "logits");
    const tft_tensor *label = tft_input_tensor(node, "label");
    if (logits->rank && tft_tensor_same_shape(logits, label))
        return tft_node_set_output(node, NULL, tft_tensor_make(TFT_F32, 0, NULL));
    return tft_bad_input("the logits are %s and the label is %s, but both must be [...,classes]",
                         tft_tensor_text(logits).text, tft_tensor_text(label).text);
}

/* The largest logit is taken off first, so that no power overflows. */
static void decompose(tft_node *node, tft_builder *builder)
{
    tft_value *logits = tft_node_input(node, "logits");
    tft_value *largest =
        TFT_APPLY(builder, "max", TFT_IN("x", tft_unary(builder, "stop_gradient", logits)), TFT_INT("axis", -1));
    tft_value *shifted = tft_binary(builder, "subtract", logits, largest);
    tft_value *log_total = tft_unary(builder, "log", tft_sum(builder, tft_unary(builder, "exp", shifted), -1));
    tft_value *surprise = tft_binary(builder, "subtract", log_total, shifted);
    tft_node_define(node, NULL, tft_total(builder, tft_multiply(builder, tft_node_input(node, "label"), surprise)));
}

static const tft_op op = {
    sizeof op,
    TFT_OP_PURE,
    "cross_entropy",
    "The cross-entropy of the softmax of logits, summed over the rows",
    TFT_PORTS({"logits", .doc = "[..., classes]"},
              {"label", .doc = "Each class's probability, such as one 1 among zeros"}),
    TFT_PORTS({"sum"}),
    .infer = infer,
    .decompose = decompose,
};

static const tft_case cases[] = {
    {"cross_entropy",
     "a: {op: cross_entropy, in: [z, p]}",
     "a",
     {{"z", {3, 5}}, {"p", {3, 5}, TFT_CASE_POSITIVE}},
     .same_as = "a: {op: total, in: {op: multiply, in: [p, {op: subtract, in: [{op: constant, values: 0}, "
                "{op: log, in: {op: softmax, in: z}}]}]}}"},
};

tft_error *register_loss(tft_registry *registry)
{
    TFT_TRY(tft_registry_add_op(registry, &op));
    return TFT_REGISTRY_ADD_CASES(registry, cases);
}
