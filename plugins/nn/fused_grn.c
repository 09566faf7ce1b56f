/* grn and gate_norm as one forward and one backward operator. A gate is a GRN with no hidden layers, whose
 * `skip` is an input.
 *
 * The forward pass saves `activated`, the ELU's output, and `dropped`, the gate's input. In `dropped`, -0
 * marks an element that dropout removed and a kept zero is +0, so the backward pass needs no random numbers.
 * It recomputes the gate and the layer norm, and yields each layer's delta. Weight gradients are ordinary
 * products of those, which can run beside the rest of the backward pass.
 *
 * Two joins along time are never stored. A gate's `x` or `skip` may go on in a `_tail`, and `d_y_late` is added to the
 * last steps of `d_y`. */
#include "nn.h"

enum { INPUT, HIDDEN, GLU, SKIP };

static tft_error *infer_forward(tft_node *node)
{
    tft_tensor whole = *tft_input_tensor(node, "x");
    if (tft_node_input(node, "x_tail")) whole.shape[1] += tft_size(tft_node_input(node, "x_tail"), 1);
    const tft_tensor *x = &whole;
    tft_dtype dtype = tft_node_compute_type(node);
    tft_tensor hidden = with_width(x, tft_size(tft_node_input(node, "glu_weight"), -1), dtype);
    bool is_gate = tft_node_input(node, "skip") != NULL;
    TFT_TRY(tft_node_set_output(node, "y", with_width(x, tft_size(tft_node_input(node, "gain"), -1), dtype)));
    if (!is_gate) TFT_TRY(tft_node_set_output(node, "activated", hidden));
    return !is_gate || tft_node_float(node, "dropout") > 0 ? tft_node_set_output(node, "dropped", hidden) : NULL;
}

static tft_error *infer_backward(tft_node *node)
{
    const tft_tensor *d_y = tft_input_tensor(node, "d_y");
    const tft_value *gain = tft_node_input(node, "gain");
    tft_dtype dtype = tft_node_compute_type(node);
    int64_t width = tft_size(gain, -1);
    int64_t groups = tft_size(gain, -2);
    tft_tensor hidden = tft_tensor_like(tft_input_tensor(node, "dropped"), dtype);
    /* `d_norm` has an entry for each of the shortest tiles. Only the sum of the entries counts. */
    int64_t entries = tft_divide_up(tft_tensor_rows(d_y) / groups, dtype == TFT_F32 ? 8 : 16);
    TFT_TRY(tft_node_set_output(node, "d_sum", with_width(d_y, width, dtype)));
    TFT_TRY(tft_node_set_output(node, "d_glu", with_width(d_y, 2 * width, dtype)));
    TFT_TRY(tft_node_set_output(node, "d_hidden", hidden));
    TFT_TRY(tft_node_set_output(node, "d_norm", TFT_TENSOR(TFT_F32, 2, entries, groups, width)));
    if (!tft_node_input(node, "activated")) return NULL;
    TFT_TRY(tft_node_set_output(node, "d_inner", hidden));
    return tft_node_set_output(node, "d_x", tft_tensor_like(tft_input_tensor(node, "residual"), dtype));
}

/* The matrices to pack. The GLU's halves are packed apart, so that a value and its gate share a column. */
static void matrices_of(const tft_node *node, tft_builder *builder, tft_value **out_matrices)
{
    tft_value *glu = tft_node_input(node, "glu_weight");
    out_matrices[INPUT] = tft_node_input(node, "input_weight");
    out_matrices[HIDDEN] = tft_node_input(node, "hidden_weight");
    out_matrices[GLU] = TFT_RESHAPE(builder, glu, -1, tft_size(glu, -2) / 2, tft_size(glu, -1));
    out_matrices[SKIP] = tft_node_input(node, "skip_weight");
}

tft_value *split_row_factors(tft_value **gradient)
{
    const tft_node *product = origin_named(*gradient, "multiply");
    if (!product) return NULL;
    const tft_tensor *whole = tft_value_tensor(*gradient);
    tft_tensor column = with_width(whole, 1, TFT_F32);
    if (!tft_tensor_same_shape(tft_input_tensor(product, "x"), whole) ||
        !tft_tensor_same_shape(tft_input_tensor(product, "y"), &column))
        return NULL;
    *gradient = tft_node_input(product, "x");
    return tft_node_input(product, "y");
}

/* The two parts of a value that joins them along time, or NULL. */
static tft_value *const *parts_in_time(const tft_value *value)
{
    const tft_node *join = origin_named(value, "concat");
    int count = 0;
    tft_value *const *parts = join && tft_rank(value) == 3 ? tft_node_inputs(join, "x", &count) : NULL;
    return count == 2 && tft_size(parts[0], 1) < tft_size(value, 1) ? parts : NULL;
}

/* Makes *value its first part and returns the second, where kernels can read the two as one. */
static tft_value *split_tail(tft_value **value)
{
    tft_value *const *parts = parts_in_time(*value);
    for (int i = 0; i < 2; i++) {
        const tft_tensor *part = parts ? tft_value_tensor(parts[i]) : NULL;
        if (!part || part->dtype != tft_value_tensor(*value)->dtype || part->strides[2] != 1) return NULL;
    }
    *value = parts[0];
    return parts[1];
}

/* Where a gradient adds that of a slice of the last steps, makes it the other term and returns the slice's. */
static tft_value *split_late(tft_value **gradient)
{
    const tft_node *sum = origin_named(*gradient, "add");
    for (int i = 0; sum && i < 2; i++) {
        tft_value *const *parts = parts_in_time(tft_node_input(sum, i ? "x" : "y"));
        int count = 0;
        if (!parts || !tft_value_tag(parts[0], "all_zeros", &count)) continue;
        *gradient = tft_node_input(sum, i ? "y" : "x");
        return parts[1];
    }
    return NULL;
}

/* Gives a gradient to an input that may go on in a tail. */
static void give_parts(tft_node *node, const char *port, const char *tail, tft_value *gradient)
{
    tft_builder *builder = tft_node_builder(node);
    if (!tft_node_input(node, tail)) {
        tft_input_gradient(node, port, gradient);
        return;
    }
    int64_t steps = tft_size(tft_node_input(node, port), 1);
    tft_input_gradient(node, port, tft_slice(builder, gradient, 1, 0, steps));
    tft_input_gradient(node, tail, tft_slice(builder, gradient, 1, steps, tft_size(gradient, 1) - steps));
}

static tft_node *emit_backward(const tft_node *node, tft_builder *builder, tft_value *dropped)
{
    tft_value *matrices[MAX_PACKED];
    tft_value *back[MAX_PACKED];
    matrices_of(node, builder, matrices);
    for (int i = 0; i < MAX_PACKED; i++) matrices[i] = transposed(builder, matrices[i]);
    pack_weights(builder, matrices, MAX_PACKED, back);
    tft_value *skip = tft_node_input(node, "skip");
    tft_value *d_y = tft_output_gradient(node, "y");
    tft_value *factors = split_row_factors(&d_y);
    tft_value *late = factors || tft_size(tft_node_input(node, "gain"), -2) > 1 ? NULL : split_late(&d_y);
    return TFT_EMIT(builder, "fused_grn_backward", TFT_IN("d_y", d_y), TFT_IN("d_y_factor", factors),
                    TFT_IN("d_y_late", late), TFT_IN("residual_tail", tft_node_input(node, "skip_tail")),
                    TFT_IN("residual", skip ? skip : tft_node_input(node, "x")),
                    TFT_IN("activated", tft_node_output(node, "activated")), TFT_IN("dropped", dropped),
                    PASS(node, "glu_packed"), PASS(node, "glu_bias"), PASS(node, "skip_packed"),
                    PASS(node, "skip_bias"), PASS(node, "gain"), TFT_IN("input_back", back[INPUT]),
                    TFT_IN("hidden_back", back[HIDDEN]), TFT_IN("glu_back", back[GLU]), TFT_IN("skip_back", back[SKIP]),
                    PASS_FLOAT(node, "dropout"), PASS_FLOAT(node, "epsilon"));
}

static void layer_gradients(const tft_node *node, tft_value *x, tft_value *delta, const char *weight, const char *bias)
{
    dense_gradients(tft_node_builder(node), x, delta, tft_node_input(node, weight), tft_node_input(node, bias));
}

static void context_gradient(const tft_node *node, tft_builder *builder, tft_value *d_inner)
{
    tft_value *context = tft_node_input(node, "context");
    if (!context) return;
    tft_value *by_sample = TFT_RESHAPE(builder, d_inner, tft_size(context, 0), -1, tft_size(context, 1));
    tft_gradient_add(builder, context, tft_reshape_like(builder, tft_sum(builder, by_sample, 1), context));
}

static void gradient(tft_node *node, tft_builder *builder)
{
    tft_value *x = tft_node_input(node, "x");
    tft_value *dropped = tft_node_output(node, "dropped") ? tft_node_output(node, "dropped") : x;
    tft_node *backward = emit_backward(node, builder, dropped);
    tft_value *d_sum = tft_node_output(backward, "d_sum");
    tft_value *d_hidden = tft_node_output(backward, "d_hidden");
    tft_value *d_inner = tft_node_output(backward, "d_inner");

    give_parts(node, "x", "x_tail", d_inner ? tft_node_output(backward, "d_x") : d_hidden);
    give_parts(node, "skip", "skip_tail", d_sum);
    context_gradient(node, builder, d_inner);
    layer_gradients(node, dropped, tft_node_output(backward, "d_glu"), "glu_weight", "glu_bias");
    layer_gradients(node, tft_node_output(node, "activated"), d_hidden, "hidden_weight", "hidden_bias");
    layer_gradients(node, x, d_inner, "input_weight", "input_bias");
    layer_gradients(node, x, d_sum, "skip_weight", "skip_bias");
    const char *const norm_ports[] = {"gain", "bias"};
    for (int i = 0; i < TFT_COUNT(norm_ports); i++) {
        tft_value *total = tft_sum(builder, tft_slice(builder, tft_node_output(backward, "d_norm"), 0, i, 1), 1);
        tft_input_gradient(node, norm_ports[i], tft_reshape_like(builder, total, tft_node_input(node, "gain")));
    }
}

static bool fuse(tft_node *node, tft_builder *builder)
{
    tft_value *matrices[MAX_PACKED];
    tft_value *packed[MAX_PACKED];
    matrices_of(node, builder, matrices);
    pack_weights(builder, matrices, MAX_PACKED, packed);
    tft_value *context = tft_node_input(node, "context");
    if (context) context = dense(builder, context, tft_node_input(node, "context_weight"), NULL);
    double dropout = tft_builder_get_options(builder)->training ? tft_node_float(node, "dropout") : 0;
    tft_value *x = tft_node_input(node, "x");
    tft_value *skip = tft_node_input(node, "skip");
    bool is_plain_gate = skip && !tft_node_int(node, "grouped");
    /* Without dropout, x itself is what the gradient of the gate's weight needs whole. */
    bool needs_whole_x = tft_builder_get_options(builder)->training && dropout == 0;
    tft_value *x_tail = is_plain_gate && !needs_whole_x ? split_tail(&x) : NULL;
    tft_value *skip_tail = is_plain_gate ? split_tail(&skip) : NULL;
    tft_node_define(node, NULL,
                    TFT_APPLY(builder, "fused_grn", TFT_IN("x", x), TFT_IN("x_tail", x_tail), TFT_IN("skip", skip),
                              TFT_IN("skip_tail", skip_tail), TFT_IN("context", context),
                              TFT_IN("clock", dropout > 0 ? tft_builder_clock(builder) : NULL),
                              TFT_IN("input_packed", packed[INPUT]), TFT_IN("hidden_packed", packed[HIDDEN]),
                              TFT_IN("glu_packed", packed[GLU]), TFT_IN("skip_packed", packed[SKIP]),
                              PASS(node, "input_weight"), PASS(node, "hidden_weight"), PASS(node, "glu_weight"),
                              PASS(node, "skip_weight"), PASS(node, "input_bias"), PASS(node, "hidden_bias"),
                              PASS(node, "glu_bias"), PASS(node, "skip_bias"), PASS(node, "gain"), PASS(node, "bias"),
                              TFT_FLOAT("dropout", dropout), PASS_FLOAT(node, "epsilon"),
                              TFT_INT("stream", tft_random_stream(node))));
    return true;
}

static double forward_flops(const tft_node *node)
{
    static const char *const ports[] = {"input_weight", "hidden_weight", "glu_weight", "skip_weight"};
    int64_t weights = 0;
    for (int i = 0; i < TFT_COUNT(ports); i++) {
        const tft_value *weight = tft_node_input(node, ports[i]);
        if (weight) weights += tft_size(weight, -2) * tft_size(weight, -1);
    }
    return row_flops(tft_node_output(node, "y"), weights);
}

/* The gate that is computed again does not count. */
static double backward_flops(const tft_node *node)
{
    int64_t hidden = tft_size(tft_node_input(node, "dropped"), -1);
    int64_t out = tft_size(tft_node_input(node, "gain"), -1);
    int64_t weights = 2 * out * hidden + (tft_node_input(node, "activated") ? hidden * hidden : 0);
    if (tft_output_tensor(node, "d_x"))
        weights +=
            tft_size(tft_node_input(node, "residual"), -1) * (hidden + (tft_node_input(node, "skip_back") ? out : 0));
    return row_flops(tft_node_input(node, "d_y"), weights);
}

static const tft_op ops[] = {
    {sizeof(tft_op), FUSED_OP, "fused_grn",
     "grn or gate_norm, on packed weights and a context that is already projected",
     TFT_PORTS({"x"}, OPTIONAL("x_tail"), OPTIONAL("skip"), OPTIONAL("skip_tail"), OPTIONAL("context"),
               OPTIONAL("clock"), OPTIONAL("input_packed"), OPTIONAL("hidden_packed"), {"glu_packed"},
               OPTIONAL("skip_packed"), UNREAD("input_weight"), UNREAD("hidden_weight"), UNREAD("glu_weight"),
               UNREAD("skip_weight"), OPTIONAL("input_bias"), OPTIONAL("hidden_bias"), {"glu_bias"},
               OPTIONAL("skip_bias"), {"gain"}, {"bias"}),
     TFT_PORTS({"y"}, OPTIONAL("activated"), OPTIONAL("dropped")), TFT_ATTRS(DROPOUT_ATTR, EPSILON_ATTR, STREAM_ATTR),
     .infer = infer_forward, .gradient = gradient, .flops = forward_flops},
    {sizeof(tft_op), FUSED_OP, "fused_grn_backward",
     "The deltas of fused_grn; `residual` is what feeds the skip connection",
     TFT_PORTS({"d_y"}, OPTIONAL("d_y_factor"), OPTIONAL("d_y_late"), {"residual"}, OPTIONAL("residual_tail"),
               OPTIONAL("activated"), {"dropped"}, {"glu_packed"}, {"glu_bias"}, OPTIONAL("skip_packed"),
               OPTIONAL("skip_bias"), {"gain"}, OPTIONAL("input_back"), OPTIONAL("hidden_back"), {"glu_back"},
               OPTIONAL("skip_back")),
     TFT_PORTS(OPTIONAL("d_x"), OPTIONAL("d_sum"), OPTIONAL("d_glu"), OPTIONAL("d_hidden"), OPTIONAL("d_inner"),
               OPTIONAL("d_norm")),
     TFT_ATTRS(DROPOUT_ATTR, EPSILON_ATTR), .infer = infer_backward, .flops = backward_flops},
};

tft_error *register_fused_grn(tft_registry *registry)
{
    TFT_TRY(TFT_REGISTRY_ADD_OPS(registry, ops));
    TFT_TRY(add_rewrite(registry, "gate_norm", "fuse the gate and its layer norm", fuse));
    return add_rewrite(registry, "grn", "fuse the GRN", fuse);
}
