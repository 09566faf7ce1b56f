/* Operators that pack a weight, unpack it, or do both. */
#include <tftrun/contracts/weight_codec.h>

#include "lowbit.h"

static tft_error *infer_pack(tft_node *node)
{
    packing form;
    TFT_TRY(node_packing(node, tft_input_tensor(node, "weight"), &form));
    TFT_TRY(tft_node_set_output(node, "packed", form.packed));
    return tft_node_set_output(node, "scale", form.scale);
}

static tft_error *infer_unpack(tft_node *node)
{
    packing form;
    TFT_TRY(read_packing(node, &form));
    return tft_node_set_output(node, NULL, form.weight);
}

/* Each weight's scale, in a shape that broadcasts to the weight's. */
static tft_value *scale_of_each(tft_builder *builder, const packing *form, tft_value *scale)
{
    if (form->groups == 1) {
        tft_tensor shape = form->weight;
        shape.shape[shape.rank - 1] = 1;
        shape.shape[shape.rank - 2] /= form->scale_rows;
        return tft_reshape(builder, scale, shape);
    }
    tft_value *spread = tft_broadcast(builder, TFT_RESHAPE(builder, scale, form->rows, form->groups, 1),
                                      TFT_TENSOR(TFT_F32, form->rows, form->groups, form->scale_columns));
    tft_value *rows = tft_slice(builder, TFT_RESHAPE(builder, spread, form->rows, -1), 1, 0, form->columns);
    return tft_reshape(builder, rows, form->weight);
}

void pass_weight_gradient(const tft_node *node, tft_value *gradient)
{
    tft_builder *builder = tft_node_builder(node);
    tft_value *scale = tft_node_input(node, "scale");
    packing form = packing_of(node);
    if (form.rule->scales_gradient && scale)
        gradient = tft_multiply(builder, gradient, scale_of_each(builder, &form, scale));
    tft_input_gradient(node, "weight", gradient);
}

static void unpack_gradient(tft_node *node, tft_builder *builder TFT_UNUSED)
{
    pass_weight_gradient(node, tft_output_gradient(node, NULL));
}

static tft_error *infer_quantize(tft_node *node)
{
    packing form;
    TFT_TRY(node_packing(node, tft_input_tensor(node, "weight"), &form));
    return tft_node_set_output(node, NULL, form.weight);
}

static void decompose_quantize(tft_node *node, tft_builder *builder)
{
    tft_node *pack = TFT_EMIT(builder, "lowbit_pack", PASS(node, "weight"), PASS_STRING(node, "rule"),
                              PASS_FLOAT(node, "threshold"));
    tft_node_define(node, NULL,
                    TFT_APPLY(builder, "lowbit_unpack", TFT_IN("packed", tft_node_output(pack, "packed")),
                              TFT_IN("scale", tft_node_output(pack, "scale")), PASS(node, "weight"),
                              PASS_STRING(node, "rule"),
                              TFT_INT("columns", tft_size(tft_node_input(node, "weight"), -1))));
}

static void encode(const tft_node *node, const float *weight, void *const *out_parts)
{
    packing form = packing_of(node);
    pack_all(&form, weight, out_parts[0], out_parts[1]);
}

static void decode(const tft_node *node, const void *const *parts, float *out_weight)
{
    packing form = packing_of(node);
    unpack_rows(&form, parts[0], parts[1], 0, form.rows, out_weight);
    restore_scales(&form, parts[1], out_weight);
}

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_PURE, "lowbit_pack", "A weight's levels, at two or four bits each, and their scales",
     TFT_PORTS({"weight", TFT_PORT_NO_GRADIENT, "[..., outputs, inputs]"}), TFT_PORTS({"packed"}, {"scale"}),
     TFT_ATTRS(RULE_ATTR, THRESHOLD_ATTR), .infer = infer_pack},
    {sizeof(tft_op), TFT_OP_PURE, "lowbit_unpack", "The weight that packed levels and their scales stand for",
     TFT_PORTS({"packed", TFT_PORT_NO_GRADIENT},
               {"scale", TFT_PORT_OPTIONAL | TFT_PORT_NO_GRADIENT, "With none, the result is the levels"},
               {"weight", TFT_PORT_OPTIONAL | TFT_PORT_UNREAD, "What was packed, for its straight-through gradient"}),
     TFT_PORTS({"y"}),
     TFT_ATTRS(RULE_ATTR, {"columns", TFT_ATTR_INT, .limits = "1..1099511627776", .doc = "The weights in a row"}),
     .infer = infer_unpack, .gradient = unpack_gradient},
    {sizeof(tft_op), TFT_OP_PURE, "quantize",
     "A weight rounded to ternary or int4, with a straight-through gradient\n"
     "Put it in a node's `weights`. A weight that nothing else reads is saved packed.",
     TFT_PORTS({"weight", .doc = "[..., outputs, inputs]"}), TFT_PORTS({"y"}), TFT_ATTRS(RULE_ATTR, THRESHOLD_ATTR),
     .infer = infer_quantize, .decompose = decompose_quantize},
};

tft_error *register_packing(tft_registry *registry)
{
    static const tft_weight_codec codec = {sizeof codec, "lowbit_pack", encode, decode};
    TFT_TRY(tft_registry_add_contract(registry, TFT_CONTRACT_WEIGHT_CODEC, &codec));
    return TFT_REGISTRY_ADD_OPS(registry, ops);
}
