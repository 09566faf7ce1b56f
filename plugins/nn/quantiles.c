/* The quantile head and its loss: QL(y, yhat, q) = max(q (y - yhat), (q - 1) (y - yhat)). */
#include "nn.h"

static tft_error *check_quantiles(const tft_node *node, int *out_count)
{
    const double *quantiles = tft_node_floats(node, "quantiles", out_count);
    if (!*out_count) return tft_bad_input("quantiles is empty");
    for (int i = 0; i < *out_count; i++) {
        if (quantiles[i] > (i ? quantiles[i - 1] : 0) && quantiles[i] < 1) continue;
        return tft_bad_input("quantiles must rise, and lie strictly between 0 and 1, but one is %g", quantiles[i]);
    }
    return NULL;
}

static tft_error *infer_head(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    if (x->rank < 2 || x->rank >= TFT_MAX_RANK)
        return tft_bad_input("x must be [batch, ..., width], not %s", tft_tensor_text(x).text);
    int count = 0;
    TFT_TRY(check_quantiles(node, &count));
    int tagged = 0;
    const int64_t *tag = tft_value_tag(tft_node_input(node, "like"), "targets", &tagged);
    int64_t targets = tagged ? tag[0] : 1;
    TFT_TRY(need_matrix(node, "weight", 0, targets * count, tft_tensor_size(x, -1)));
    TFT_TRY(need_bias(node, "bias", 0, targets * count, tft_tensor_size(x, -1)));
    tft_tensor y = with_width(x, targets, TFT_F32);
    y.axes[y.rank - 1] = "target";
    y.axes[y.rank] = "quantile";
    y.shape[y.rank++] = count;
    return tft_node_set_output(node, NULL, y);
}

static void decompose_head(tft_node *node, tft_builder *builder)
{
    tft_value *flat =
        TFT_APPLY(builder, "linear", PASS(node, "x"), PASS(node, "weight"), PASS(node, "bias"),
                  TFT_INT("width", tft_size(tft_node_input(node, "weight"), 0)), TFT_INT("narrow", false));
    tft_value *y = tft_reshape_like(builder, flat, tft_node_output(node, NULL));
    int count = 0;
    const double *quantiles = tft_node_floats(node, "quantiles", &count);
    int64_t *billionths = tft_builder_alloc(builder, count, sizeof *billionths);
    if (!billionths) return;
    for (int i = 0; i < count; i++) billionths[i] = llround(quantiles[i] * 1e9);
    tft_value_set_tag(y, "quantile_billionths", billionths, count);
    tft_node_define(node, NULL, y);
}

static tft_error *infer_loss(tft_node *node)
{
    const tft_tensor *forecast = tft_input_tensor(node, "forecast");
    const tft_tensor *target = tft_input_tensor(node, "target");
    int count = 0;
    TFT_TRY(check_quantiles(node, &count));
    tft_tensor expected = *forecast;
    expected.rank--;
    if (forecast->rank < 1 || tft_tensor_size(forecast, -1) != count || !tft_tensor_same_shape(&expected, target)) {
        return tft_bad_input("the forecast %s must be the target %s with an axis of %d quantiles",
                             tft_tensor_text(forecast).text, tft_tensor_text(target).text, count);
    }
    const tft_tensor *weight = tft_input_tensor(node, "weight");
    if (weight && !tft_tensor_same_shape(weight, target)) {
        return tft_bad_input("the weight %s must have the shape of the target %s", tft_tensor_text(weight).text,
                             tft_tensor_text(target).text);
    }
    TFT_TRY(tft_node_set_output(node, "sum", tft_tensor_make(TFT_F32, 0, NULL)));
    return tft_node_set_output(node, "count", tft_tensor_make(TFT_F32, 0, NULL));
}

typedef tft_value *loss_terms(tft_builder *builder, tft_value *forecast, tft_value *target, tft_value *quantiles);

static void define_loss(tft_node *node, tft_builder *builder, loss_terms *terms)
{
    int count = 0;
    const double *levels = tft_node_floats(node, "quantiles", &count);
    tft_value *quantiles = TFT_APPLY(builder, "constant", TFT_FLOATS("values", levels, count));
    tft_value *forecast = tft_node_input(node, "forecast");
    tft_value *target =
        tft_reshape(builder, tft_node_input(node, "target"), with_width(tft_value_tensor(forecast), 1, TFT_F32));
    tft_value *losses = terms(builder, forecast, target, quantiles);
    tft_value *counts = tft_unary(builder, "is_finite", target);
    if (tft_node_input(node, "weight")) {
        tft_value *weight = tft_reshape_like(builder, tft_node_input(node, "weight"), target);
        losses = tft_multiply(builder, losses, weight);
        counts = tft_multiply(builder, counts, weight);
    }
    tft_node_define(node, "sum", tft_total(builder, losses));
    tft_node_define(node, "count", tft_total(builder, counts));
}

static tft_value *plain_terms(tft_builder *builder, tft_value *forecast, tft_value *target, tft_value *quantiles)
{
    tft_value *present = tft_unary(builder, "is_finite", target);
    tft_value *error = tft_ternary(builder, "select", present, tft_binary(builder, "subtract", target, forecast),
                                   tft_scalar(builder, 0));
    tft_value *above = tft_multiply(builder, error, quantiles);
    return tft_binary(builder, "maximum", above, tft_binary(builder, "subtract", above, error));
}

static tft_value *fused_terms(tft_builder *builder, tft_value *forecast, tft_value *target, tft_value *quantiles)
{
    return tft_ternary(builder, "pinball", forecast, target, quantiles);
}

static void decompose_loss(tft_node *node, tft_builder *builder)
{
    define_loss(node, builder, plain_terms);
}

static bool fuse_loss(tft_node *node, tft_builder *builder)
{
    define_loss(node, builder, fused_terms);
    return true;
}

#define QUANTILES_ATTR                                                                                   \
    {                                                                                                    \
        "quantiles", TFT_ATTR_FLOATS, .fallback = "0.1,0.5,0.9", .doc = "The quantiles, in rising order" \
    }

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_PURE, "quantile_head", "A dense layer that gives each quantile of each target",
     TFT_PORTS(
         {"x"},
         {"like", TFT_PORT_OPTIONAL, "The observed inputs, which tell how many targets there are; by default one"},
         WEIGHT("weight"), WEIGHT("bias")),
     TFT_PORTS({"y", .doc = "[batch, ..., target, quantile]"}), TFT_ATTRS(QUANTILES_ATTR, QUANTIZE_ATTR),
     .infer = infer_head, .decompose = decompose_head},
    {sizeof(tft_op), TFT_OP_PURE, "quantile_loss",
     "The pinball loss of quantile forecasts\nA target that is not finite adds nothing.",
     TFT_PORTS({"forecast"}, {"target"},
               {"weight", TFT_PORT_OPTIONAL | TFT_PORT_NO_GRADIENT,
                "How much each target counts, in the sum and in the count"}),
     TFT_PORTS({"sum", .doc = "The sum over targets and quantiles"}, {"count", .doc = "The number of targets in it"}),
     TFT_ATTRS(QUANTILES_ATTR), .infer = infer_loss, .decompose = decompose_loss},
};

tft_error *register_quantiles(tft_registry *registry)
{
    TFT_TRY(TFT_REGISTRY_ADD_OPS(registry, ops));
    return add_rewrite(registry, "quantile_loss", "fuse the pinball loss", fuse_loss);
}
