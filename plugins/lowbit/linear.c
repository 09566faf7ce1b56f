/* The dense layer on low-bit weights: y = x (scale x levels)^T + bias.
 *
 * lowbit_linear packs its weight for packed_linear, whose kernels are the baseline. The tiled kernels read weights that
 * lowbit_arrange has put in their own order, which a plan that does not train does once. */
#include "panels.h"
#include "records.h"

rounding rounding_of(const tft_node *node)
{
    const char *name = tft_node_string(node, "activations");
    return strcmp(name, "int8") == 0 ? ROUND_INT8 : strcmp(name, "fp16") == 0 ? ROUND_FP16 : ROUND_NONE;
}

bool is_exact_in_f32(const tft_call *call)
{
    return rounding_of(call->node) == ROUND_NONE && tft_input_tensor(call->node, "x")->dtype == TFT_F32;
}

bool is_arranged_as(const tft_node *node, const char *layout)
{
    return strcmp(tft_node_string(node, "layout"), layout) == 0;
}

static tft_error *check_activations(const tft_tensor *x)
{
    if (x->rank && (x->dtype == TFT_F32 || x->dtype == TFT_F16 || x->dtype == TFT_BF16)) return NULL;
    return tft_bad_input("x must be f32[...,inputs], but is %s", tft_tensor_text(x).text);
}

static tft_error *set_product(tft_node *node, const tft_tensor *weight)
{
    tft_tensor y = *tft_input_tensor(node, "x");
    const tft_tensor *bias = tft_input_tensor(node, "bias");
    if (bias && (bias->dtype != TFT_F32 || bias->rank != 1 || bias->shape[0] != weight->shape[0])) {
        return tft_bad_input("the weight is %s, so the bias must be f32[%lld], but is %s", tft_tensor_text(weight).text,
                             (long long)weight->shape[0], tft_tensor_text(bias).text);
    }
    y.shape[y.rank - 1] = weight->shape[0];
    return tft_node_set_output(node, NULL, tft_tensor_like(&y, TFT_F32));
}

static tft_error *infer_packed(tft_node *node)
{
    packing form;
    TFT_TRY(check_activations(tft_input_tensor(node, "x")));
    TFT_TRY(read_packing(node, &form));
    if (form.weight.rank == 2) return set_product(node, &form.weight);
    return tft_bad_input("\"packed\" must be u8[outputs,bytes], but is %s", tft_tensor_text(&form.packed).text);
}

static tft_value *rounded_input(const tft_node *node, tft_builder *builder)
{
    if (rounding_of(node) == ROUND_NONE) return tft_node_input(node, "x");
    return TFT_APPLY(builder, "lowbit_round", PASS(node, "x"), PASS_STRING(node, "activations"));
}

/* Both roundings count as the identity. */
static void packed_gradient(tft_node *node, tft_builder *builder)
{
    tft_value *x = tft_node_input(node, "x");
    tft_value *bias = tft_node_input(node, "bias");
    tft_value *delta = tft_output_gradient(node, NULL);
    delta = TFT_RESHAPE(builder, delta, -1, tft_size(delta, -1));
    tft_value *weight = TFT_APPLY(builder, "lowbit_unpack", PASS(node, "packed"), PASS(node, "scale"),
                                  PASS_STRING(node, "rule"), TFT_INT("columns", tft_size(x, -1)));
    tft_value *rows = TFT_RESHAPE(builder, rounded_input(node, builder), -1, tft_size(x, -1));
    tft_input_gradient(node, "x", tft_reshape_like(builder, tft_matmul(builder, delta, weight), x));
    pass_weight_gradient(node, tft_matmul(builder, tft_swap(builder, delta, 0, 1), rows));
    if (bias) tft_input_gradient(node, "bias", tft_reshape_like(builder, tft_sum(builder, delta, 0), bias));
}

#define PASS_WEIGHTS(node) \
    PASS(node, "packed"), PASS(node, "scale"), PASS(node, "bias"), PASS(node, "weight"), PASS_STRING(node, "rule")

/* What has no kernel that rounds as it goes rounds first. */
static void decompose_packed(tft_node *node, tft_builder *builder)
{
    tft_value *y = NULL;
    if (rounding_of(node) == ROUND_NONE) {
        tft_value *x = tft_node_input(node, "x");
        tft_value *weight =
            TFT_APPLY(builder, "lowbit_unpack", PASS(node, "packed"), PASS(node, "scale"), PASS(node, "weight"),
                      PASS_STRING(node, "rule"), TFT_INT("columns", tft_size(x, -1)));
        y = tft_matmul(builder, TFT_RESHAPE(builder, x, -1, tft_size(x, -1)), tft_swap(builder, weight, 0, 1));
        if (tft_node_input(node, "bias")) y = tft_add(builder, y, tft_node_input(node, "bias"));
        y = tft_reshape_like(builder, y, tft_node_output(node, NULL));
    } else {
        y = TFT_APPLY(builder, "packed_linear", TFT_IN("x", rounded_input(node, builder)), PASS_WEIGHTS(node));
    }
    tft_node_define(node, NULL, y);
}

static bool arrange_as(tft_node *node, tft_builder *builder, const char *layout)
{
    packing form = packing_of(node);
    if (form.groups > 1 && form.scale_columns % SLAB) return false;
    tft_value *arranged =
        TFT_APPLY(builder, "lowbit_arrange", PASS(node, "packed"), PASS(node, "scale"), PASS_STRING(node, "rule"),
                  TFT_INT("columns", form.columns), TFT_STRING("layout", layout));
    tft_node_define(node, NULL,
                    TFT_APPLY(builder, "arranged_linear", PASS(node, "x"), TFT_IN("arranged", arranged),
                              PASS_WEIGHTS(node), PASS_STRING(node, "activations"), TFT_STRING("layout", layout)));
    return true;
}

static bool arrange_as_records(tft_node *node, tft_builder *builder)
{
    return arrange_as(node, builder, "records");
}

/* From four rows of x on, decoding each weight once for them all is as fast. */
static bool arrange_as_pairs(tft_node *node, tft_builder *builder)
{
    bool suits = packing_of(node).bits == 2 && tft_tensor_rows(tft_input_tensor(node, "x")) < 4;
    return suits && arrange_as(node, builder, "pairs");
}

static bool arrange_as_panels(tft_node *node, tft_builder *builder)
{
    return arrange_as(node, builder, "panels");
}

static tft_error *infer_arrange(tft_node *node)
{
    packing form;
    TFT_TRY(read_packing(node, &form));
    if (!is_arranged_as(node, "records")) {
        int64_t words = tft_divide_up(form.row_bytes, 4) + form.groups;
        return tft_node_set_output(node, NULL,
                                   TFT_TENSOR(TFT_I32, tft_divide_up(form.rows, PANEL_ROWS), words, PANEL_ROWS));
    }
    return tft_node_set_output(node, NULL,
                               TFT_TENSOR(TFT_I32, tft_divide_up(form.columns, SLAB),
                                          tft_divide_up(form.rows, TILE_ROWS),
                                          RECORD_BYTES_OF(form.bits, form.groups > 1) / 4));
}

static tft_error *infer_round(tft_node *node)
{
    return tft_node_set_output(node, NULL, tft_tensor_like(tft_input_tensor(node, "x"), TFT_F32));
}

static void round_gradient(tft_node *node, tft_builder *builder TFT_UNUSED)
{
    tft_input_gradient(node, "x", tft_output_gradient(node, NULL));
}

/* They start as those of `linear` do. */
static tft_error *need_weights(tft_node *node, const tft_tensor *x)
{
    if (!tft_node_has(node, "width")) {
        return tft_node_input(node, "weight") ? NULL : tft_bad_input("it needs a width, or the input \"weight\"");
    }
    int64_t width = tft_node_int(node, "width");
    tft_weight_start start = {0, 1 / sqrt((double)tft_tensor_size(x, -1))};
    TFT_TRY(tft_node_need_weight(node, "weight", TFT_TENSOR(TFT_F32, width, tft_tensor_size(x, -1)), start));
    return tft_node_int(node, "use_bias") ? tft_node_need_weight(node, "bias", TFT_TENSOR(TFT_F32, width), start)
                                          : NULL;
}

static tft_error *infer_lowbit(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    if (!tft_node_input(node, "weight")) TFT_TRY(check_activations(x));
    TFT_TRY(need_weights(node, x));
    const tft_tensor *weight = tft_input_tensor(node, "weight");
    tft_error *wrong_x = check_activations(x);
    bool fits = !wrong_x && weight->dtype == TFT_F32 && weight->rank == 2 && weight->shape[1] == tft_tensor_size(x, -1);
    tft_error_destroy(wrong_x);
    if (fits) return set_product(node, weight);
    return tft_bad_input("x is %s and the weight is %s, but they must be f32[...,inputs] and f32[outputs,inputs]",
                         tft_tensor_text(x).text, tft_tensor_text(weight).text);
}

static tft_value *emit_packed(const tft_node *layer, const tft_node *pack, tft_value *weight, const char *activations)
{
    return TFT_APPLY(tft_node_builder(layer), "packed_linear", PASS(layer, "x"),
                     TFT_IN("packed", tft_node_output(pack, "packed")), TFT_IN("scale", tft_node_output(pack, "scale")),
                     PASS(layer, "bias"), TFT_IN("weight", weight), PASS_STRING(pack, "rule"),
                     TFT_STRING("activations", activations));
}

static void decompose_lowbit(tft_node *node, tft_builder *builder)
{
    tft_node *pack = TFT_EMIT(builder, "lowbit_pack", PASS(node, "weight"), PASS_STRING(node, "rule"),
                              PASS_FLOAT(node, "threshold"));
    if (!pack) return;
    tft_node_define(node, NULL,
                    emit_packed(node, pack, tft_node_input(node, "weight"), tft_node_string(node, "activations")));
}

/* Packed weights pay where reading them is the cost. A small matrix stays in the cache anyway, a large batch is bound
 * by its arithmetic, and training unpacks the matrix for the backward pass. */
static bool keep_packed(tft_node *node, tft_builder *builder)
{
    enum { FEWEST_WEIGHTS = 1 << 16, MOST_ROWS = 32 };
    if (tft_tensor_rows(tft_input_tensor(node, "x")) > MOST_ROWS) return false;
    const tft_node *quantize = tft_value_origin(tft_node_input(node, "weight"));
    if (tft_builder_get_options(builder)->training || !quantize || strcmp(tft_node_op(quantize)->name, "quantize") != 0)
        return false;
    const tft_tensor *shape = tft_input_tensor(quantize, "weight");
    if (shape->rank != 2 || tft_tensor_count(shape) < FEWEST_WEIGHTS) return false;
    tft_node *pack = TFT_EMIT(builder, "lowbit_pack", PASS(quantize, "weight"), PASS_STRING(quantize, "rule"),
                              PASS_FLOAT(quantize, "threshold"));
    if (pack) tft_node_define(node, NULL, emit_packed(node, pack, NULL, "exact"));
    return true;
}

static double product_flops(const tft_node *node)
{
    return 2.0 * (double)tft_tensor_count(tft_input_tensor(node, "x")) *
           (double)tft_size(tft_node_input(node, "packed"), 0);
}

#define ACTIVATIONS_ATTR                                                                              \
    {                                                                                                 \
        "activations", TFT_ATTR_STRING, .fallback = "exact", .limits = "exact|fp16|int8",             \
                                        .doc = "What x is rounded to first, which changes the result" \
    }
#define LAYOUT_ATTR                                                 \
    {                                                               \
        "layout", TFT_ATTR_STRING, .limits = "records|panels|pairs" \
    }
#define INTERNAL (TFT_OP_PURE | TFT_OP_INTERNAL)

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_PURE, "lowbit_linear",
     "A dense layer on ternary or int4 weights, with a straight-through gradient\n"
     "With a width it makes its weights, as `linear` does. With none it takes them from its inputs.",
     TFT_PORTS({"x"}, {"weight", TFT_PORT_WEIGHT, "[outputs, inputs], not yet rounded"}, {"bias", TFT_PORT_WEIGHT}),
     TFT_PORTS({"y"}),
     TFT_ATTRS(RULE_ATTR, THRESHOLD_ATTR, ACTIVATIONS_ATTR,
               {"width", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..1048576", .doc = "The number of outputs"},
               {"use_bias", TFT_ATTR_BOOL, .fallback = "true", .doc = "With a width, make a bias too"}),
     .infer = infer_lowbit, .decompose = decompose_lowbit},
    {sizeof(tft_op), TFT_OP_PURE, "packed_linear", "A dense layer on the results of lowbit_pack",
     TFT_PORTS({"x"}, {"packed", TFT_PORT_NO_GRADIENT}, {"scale", TFT_PORT_NO_GRADIENT}, {"bias", TFT_PORT_OPTIONAL},
               {"weight", TFT_PORT_OPTIONAL | TFT_PORT_UNREAD, "What was packed, for its straight-through gradient"}),
     TFT_PORTS({"y"}), TFT_ATTRS(RULE_ATTR, ACTIVATIONS_ATTR), .infer = infer_packed, .gradient = packed_gradient,
     .decompose = decompose_packed, .flops = product_flops},
    {sizeof(tft_op), INTERNAL, "lowbit_arrange", "Packed weights in the order in which a tiled kernel reads them",
     TFT_PORTS({"packed", TFT_PORT_NO_GRADIENT}, {"scale", TFT_PORT_NO_GRADIENT}), TFT_PORTS({"arranged"}),
     TFT_ATTRS(RULE_ATTR, {"columns", TFT_ATTR_INT}, LAYOUT_ATTR), .infer = infer_arrange},
    {sizeof(tft_op), INTERNAL, "arranged_linear", "packed_linear on arranged weights",
     TFT_PORTS({"x"}, {"arranged", TFT_PORT_NO_GRADIENT}, {"packed", TFT_PORT_UNREAD | TFT_PORT_NO_GRADIENT},
               {"scale", TFT_PORT_NO_GRADIENT}, {"bias", TFT_PORT_OPTIONAL},
               {"weight", TFT_PORT_OPTIONAL | TFT_PORT_UNREAD}),
     TFT_PORTS({"y"}), TFT_ATTRS(RULE_ATTR, ACTIVATIONS_ATTR, LAYOUT_ATTR), .infer = infer_packed,
     .gradient = packed_gradient, .flops = product_flops},
    {sizeof(tft_op), INTERNAL, "lowbit_round", "Activations rounded to fp16 or int8, as f32", TFT_PORTS({"x"}),
     TFT_PORTS({"y"}), TFT_ATTRS(ACTIVATIONS_ATTR), .infer = infer_round, .gradient = round_gradient},
};

tft_error *register_linear(tft_registry *registry)
{
    enum { BEFORE_DENSE = 100 };
    static const tft_rewrite rewrites[] = {
        {sizeof(tft_rewrite), 0, "arrange_as_records", "packed_linear", arrange_as_records},
        {sizeof(tft_rewrite), 0, "arrange_as_pairs", "packed_linear", arrange_as_pairs},
        {sizeof(tft_rewrite), 0, "arrange_as_panels", "packed_linear", arrange_as_panels},
        {sizeof(tft_rewrite), BEFORE_DENSE, "keep_packed", "linear", keep_packed},
    };
    TFT_TRY(TFT_REGISTRY_ADD_OPS(registry, ops));
    for (int i = 0; i < TFT_COUNT(rewrites); i++) TFT_TRY(tft_registry_add_rewrite(registry, &rewrites[i]));
    return NULL;
}
