/* Outside training, nothing stands between a GRN's hidden layer and its gate, so the two are one layer. Its weights are
 * computed once, which saves a quarter to a third of the block's products. A device that has no kernel for
 * `merge_layers` keeps the block as it is. */
#include <tftrun/emit.h>
#include <tftrun/plugin.h>

#define PASS(port) TFT_IN((port), tft_node_input(node, (port)))

static tft_error *infer(tft_node *node)
{
    TFT_TRY(tft_node_set_output(node, "weight", tft_tensor_like(tft_input_tensor(node, "glu_weight"), TFT_F32)));
    return tft_node_set_output(node, "bias", tft_tensor_like(tft_input_tensor(node, "glu_bias"), TFT_F32));
}

static tft_node *emit_merged(const tft_node *node, tft_builder *builder, const tft_node *merged)
{
    tft_value *weight = tft_node_output(merged, "weight");
    tft_value *halves = TFT_RESHAPE(builder, weight, -1, tft_size(weight, -2) / 2, tft_size(weight, -1));
    tft_value *weights[] = {tft_node_input(node, "input_weight"), halves, tft_node_input(node, "skip_weight")};
    int count = 0;
    tft_value *const *packed =
        tft_node_outputs(TFT_EMIT(builder, "pack", TFT_INS("weights", weights, TFT_COUNT(weights))), NULL, &count);
    if (!packed) return NULL;
    return TFT_EMIT(builder, "fused_grn", PASS("x"), PASS("context"), TFT_IN("input_packed", packed[0]),
                    TFT_IN("glu_packed", packed[1]), TFT_IN("skip_packed", weights[2] ? packed[2] : NULL),
                    PASS("input_weight"), TFT_IN("glu_weight", weight), PASS("skip_weight"), PASS("input_bias"),
                    TFT_IN("glu_bias", tft_node_output(merged, "bias")), PASS("skip_bias"), PASS("gain"), PASS("bias"),
                    TFT_FLOAT("epsilon", tft_node_float(node, "epsilon")));
}

static bool merge(tft_node *node, tft_builder *builder)
{
    if (tft_builder_get_options(builder)->training || !tft_node_input(node, "hidden_weight")) return false;
    const tft_node *merged = TFT_EMIT(builder, "merge_layers", PASS("hidden_weight"), PASS("hidden_bias"),
                                      PASS("glu_weight"), PASS("glu_bias"));
    const tft_node *block = tft_builder_failed(builder) ? NULL : emit_merged(node, builder, merged);
    if (!block) return false;
    for (const tft_port *port = tft_node_op(node)->outputs; port->name; port++)
        tft_node_define(node, port->name, tft_node_output(block, port->name));
    return true;
}

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_PURE | TFT_OP_INTERNAL, "merge_layers",
     "The weight and the bias of a gate's layer that takes in the hidden layer before it",
     TFT_PORTS({"hidden_weight", TFT_PORT_NO_GRADIENT}, {"hidden_bias", TFT_PORT_NO_GRADIENT},
               {"glu_weight", TFT_PORT_NO_GRADIENT}, {"glu_bias", TFT_PORT_NO_GRADIENT}),
     TFT_PORTS({"weight"}, {"bias"}), .infer = infer},
};

tft_error *register_layer_merging(tft_registry *registry)
{
    static const tft_rewrite rewrite = {sizeof rewrite, 0, "merge the hidden layer into the gate", "fused_grn", merge};
    TFT_TRY(TFT_REGISTRY_ADD_OPS(registry, ops));
    return tft_registry_add_rewrite(registry, &rewrite);
}
