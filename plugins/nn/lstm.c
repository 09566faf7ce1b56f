/* One LSTM layer, with its gates in PyTorch's order: input, forget, candidate, output.
 *
 *     i, f, g, o = split(Wx x_t + Wh h + b)     c' = sigmoid(f) c + sigmoid(i) tanh(g)     h' = sigmoid(o) tanh(c')
 *
 * Where the mask is 0 the state passes through unchanged. In the fused form the input projection is one
 * product over all steps, and `lstm_scan` is the recurrence alone. */
#include "nn.h"

typedef struct lstm_state {
    tft_value *h;
    tft_value *c;
} lstm_state;

static tft_error *check_optional(const tft_node *node, const char *port, tft_tensor expected)
{
    const tft_tensor *given = tft_input_tensor(node, port);
    if (!given || tft_tensor_same_shape(given, &expected)) return NULL;
    return tft_bad_input("%s must be %s, but is %s", port, tft_tensor_text(&expected).text,
                         tft_tensor_text(given).text);
}

static tft_error *infer_lstm(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    if (x->rank != 3) return tft_bad_input("x must be [batch, time, width], not %s", tft_tensor_text(x).text);
    int64_t width = tft_node_int(node, "width");
    tft_tensor state = TFT_TENSOR(TFT_F32, x->shape[0], width);
    TFT_TRY(check_optional(node, "h", state));
    TFT_TRY(check_optional(node, "c", state));
    TFT_TRY(check_optional(node, "mask", TFT_TENSOR(TFT_F32, x->shape[0], x->shape[1])));
    TFT_TRY(need_matrix(node, "input_weight", 0, 4 * width, x->shape[2]));
    TFT_TRY(need_matrix(node, "recurrent_weight", 0, 4 * width, width));
    TFT_TRY(need_bias(node, "bias", 0, 4 * width, width));
    TFT_TRY(tft_node_set_output(node, "y", with_width(x, width, tft_node_compute_type(node))));
    TFT_TRY(tft_node_set_output(node, "h", state));
    return tft_node_set_output(node, "c", state);
}

static tft_value *project_input(const tft_node *node, tft_builder *builder)
{
    return dense(builder, tft_node_input(node, "x"), tft_node_input(node, "input_weight"),
                 tft_node_input(node, "bias"));
}

static tft_value *const *split(tft_builder *builder, tft_value *x, int axis, int64_t count)
{
    int made = 0;
    return tft_node_outputs(TFT_EMIT(builder, "split", TFT_IN("x", x), TFT_INT("axis", axis), TFT_INT("count", count)),
                            NULL, &made);
}

/* The state before the first step, as [batch, 1, width]. */
static tft_value *first_state(const tft_node *node, tft_builder *builder, const char *port)
{
    const tft_value *y = tft_node_output(node, "y");
    tft_tensor shape = TFT_TENSOR(TFT_F32, tft_size(y, 0), 1, tft_size(y, 2));
    tft_value *given = tft_node_input(node, port);
    return given ? tft_reshape(builder, given, shape) : tft_zeros(builder, shape);
}

static lstm_state step(tft_builder *builder, tft_value *gates, lstm_state state, tft_value *valid)
{
    tft_value *const *gate = split(builder, gates, -1, 4);
    if (!gate) return state;
    tft_value *added =
        tft_multiply(builder, tft_unary(builder, "sigmoid", gate[0]), tft_unary(builder, "tanh", gate[2]));
    tft_value *c = tft_ternary(builder, "multiply_add", tft_unary(builder, "sigmoid", gate[1]), state.c, added);
    tft_value *h = tft_multiply(builder, tft_unary(builder, "sigmoid", gate[3]), tft_unary(builder, "tanh", c));
    if (!valid) return (lstm_state){h, c};
    valid = TFT_RESHAPE(builder, valid, -1, 1, 1);
    return (lstm_state){tft_ternary(builder, "select", valid, h, state.h),
                        tft_ternary(builder, "select", valid, c, state.c)};
}

static void decompose_lstm(tft_node *node, tft_builder *builder)
{
    int64_t steps = tft_size(tft_node_input(node, "x"), 1);
    tft_value *mask = mask_of(node);
    tft_value *const *projected = split(builder, project_input(node, builder), 1, steps);
    tft_value **outputs = tft_builder_alloc(builder, steps, sizeof(tft_value *));
    if (!projected || !outputs) return;
    lstm_state state = {first_state(node, builder, "h"), first_state(node, builder, "c")};
    for (int64_t t = 0; t < steps; t++) {
        tft_value *gates =
            tft_add(builder, projected[t], dense(builder, state.h, tft_node_input(node, "recurrent_weight"), NULL));
        state = step(builder, gates, state, mask ? tft_slice(builder, mask, 1, t, 1) : NULL);
        outputs[t] = state.h;
    }
    tft_node_define(node, "y", tft_concat(builder, outputs, (int)steps, 1));
    tft_node_define(node, "h", tft_reshape_like(builder, state.h, tft_node_output(node, "h")));
    tft_node_define(node, "c", tft_reshape_like(builder, state.c, tft_node_output(node, "c")));
}

static tft_value *pack_gates(tft_builder *builder, tft_value *weight, bool backward)
{
    tft_value *by_gate = TFT_RESHAPE(builder, weight, 4, -1, tft_size(weight, 1));
    if (backward) by_gate = transposed(builder, by_gate);
    tft_value *packed = NULL;
    pack_weights(builder, &by_gate, 1, &packed);
    return packed;
}

static bool fuse_lstm(tft_node *node, tft_builder *builder)
{
    tft_value *weight = tft_node_input(node, "recurrent_weight");
    tft_value *packed = pack_gates(builder, weight, false);
    tft_node *scan =
        TFT_EMIT(builder, "lstm_scan", TFT_IN("projected", project_input(node, builder)), TFT_IN("weight", weight),
                 TFT_IN("packed", packed), PASS(node, "h"), PASS(node, "c"), TFT_IN("mask", mask_of(node)));
    tft_node_define(node, "y", tft_node_output(scan, "y"));
    tft_node_define(node, "h", tft_node_output(scan, "last_h"));
    tft_node_define(node, "c", tft_node_output(scan, "last_c"));
    return true;
}

/* `value` with zeros after it along an axis, up to `size`. NULL stays NULL. */
static tft_value *pad(tft_builder *builder, tft_value *value, int axis, int64_t size)
{
    if (!value) return NULL;
    tft_tensor rest = *tft_value_tensor(value);
    rest.shape[axis] = size - rest.shape[axis];
    tft_value *parts[] = {value, tft_zeros(builder, rest)};
    return tft_concat(builder, parts, TFT_COUNT(parts), axis);
}

static tft_value *pad_gates(tft_builder *builder, tft_value *weight, int64_t width)
{
    int64_t columns = tft_rank(weight) == 2 ? tft_size(weight, 1) : 1;
    tft_value *padded = pad(builder, TFT_RESHAPE(builder, weight, 4, -1, columns), 1, width);
    return tft_rank(weight) == 2 ? TFT_RESHAPE(builder, padded, -1, columns) : TFT_RESHAPE(builder, padded, -1);
}

/* The time loop is twice as fast on whole blocks of 16 units. Units whose weights are zero keep a state of zero. */
static bool widen_lstm(tft_node *node, tft_builder *builder)
{
    int64_t width = tft_node_int(node, "width");
    int64_t whole = tft_round_up(width, 16);
    if (whole == width || tft_builder_compute_type(builder) == TFT_F32) return false;
    tft_value *recurrent = pad(builder, tft_node_input(node, "recurrent_weight"), 1, whole);
    tft_node *wide = TFT_EMIT(builder, "lstm", PASS(node, "x"), TFT_IN("mask", mask_of(node)), TFT_INT("width", whole),
                              TFT_IN("h", pad(builder, tft_node_input(node, "h"), 1, whole)),
                              TFT_IN("c", pad(builder, tft_node_input(node, "c"), 1, whole)),
                              TFT_IN("input_weight", pad_gates(builder, tft_node_input(node, "input_weight"), whole)),
                              TFT_IN("recurrent_weight", pad_gates(builder, recurrent, whole)),
                              TFT_IN("bias", pad_gates(builder, tft_node_input(node, "bias"), whole)));
    const char *const ports[] = {"y", "h", "c"};
    for (int i = 0; i < TFT_COUNT(ports); i++)
        tft_node_define(node, ports[i], tft_slice(builder, tft_node_output(wide, ports[i]), -1, 0, width));
    return true;
}

static tft_error *infer_scan(tft_node *node)
{
    const tft_tensor *projected = tft_input_tensor(node, "projected");
    tft_tensor y = with_width(projected, projected->shape[2] / 4, tft_node_compute_type(node));
    tft_tensor state = TFT_TENSOR(TFT_F32, y.shape[0], y.shape[2]);
    TFT_TRY(tft_node_set_output(node, "y", y));
    TFT_TRY(tft_node_set_output(node, "last_h", state));
    TFT_TRY(tft_node_set_output(node, "last_c", state));
    TFT_TRY(tft_node_set_output(node, "gates", tft_tensor_like(projected, y.dtype)));
    return tft_node_set_output(node, "cells", y);
}

static void scan_gradient(tft_node *node, tft_builder *builder)
{
    tft_value *weight = tft_node_input(node, "weight");
    tft_value *y = tft_node_output(node, "y");
    tft_value *packed = pack_gates(builder, weight, true);
    int64_t steps = tft_size(y, 1);
    tft_value *parts[] = {first_state(node, builder, "h"), steps > 1 ? tft_slice(builder, y, 1, 0, steps - 1) : NULL};
    tft_value *previous = tft_concat(builder, parts, TFT_COUNT(parts), 1);
    tft_node *backward = TFT_EMIT(builder, "lstm_scan_backward", TFT_IN("gates", tft_node_output(node, "gates")),
                                  TFT_IN("cells", tft_node_output(node, "cells")), TFT_IN("packed", packed),
                                  PASS(node, "c"), TFT_IN("mask", mask_of(node)), TFT_IN("d_y", tft_gradient_of(y)),
                                  TFT_IN("d_last_h", tft_output_gradient(node, "last_h")),
                                  TFT_IN("d_last_c", tft_output_gradient(node, "last_c")));
    tft_value *d_projected = tft_node_output(backward, "d_projected");
    tft_input_gradient(node, "projected", d_projected);
    tft_input_gradient(node, "h", tft_node_output(backward, "d_h"));
    tft_input_gradient(node, "c", tft_node_output(backward, "d_c"));
    dense_gradients(builder, previous, d_projected, weight, NULL);
}

static tft_error *infer_scan_backward(tft_node *node)
{
    const tft_tensor *cells = tft_input_tensor(node, "cells");
    tft_tensor state = TFT_TENSOR(TFT_F32, cells->shape[0], cells->shape[2]);
    TFT_TRY(tft_node_set_output(node, "d_projected", *tft_input_tensor(node, "gates")));
    TFT_TRY(tft_node_set_output(node, "d_h", state));
    return tft_node_set_output(node, "d_c", state);
}

static double scan_flops(const tft_node *node)
{
    const tft_value *gates = tft_node_input(node, NULL);
    return row_flops(gates, tft_size(gates, -1) * tft_size(gates, -1) / 4);
}

#define MASK_PORT                                                                                      \
    {                                                                                                  \
        "mask", TFT_PORT_OPTIONAL | TFT_PORT_NO_GRADIENT, "[batch, time]: 0 at steps that are padding" \
    }

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_PURE, "lstm", "One LSTM layer",
     TFT_PORTS({"x", .doc = "[batch, time, width]"},
               {"h", TFT_PORT_OPTIONAL, "The first hidden state; by default zeros"},
               {"c", TFT_PORT_OPTIONAL, "The first cell state; by default zeros"}, MASK_PORT, WEIGHT("input_weight"),
               WEIGHT("recurrent_weight"), WEIGHT("bias")),
     TFT_PORTS({"y", .doc = "The hidden state at each step"}, {"h", .doc = "The last hidden state"},
               {"c", .doc = "The last cell state"}),
     TFT_ATTRS(WIDTH_ATTR("The width of the state"), QUANTIZE_ATTR), .infer = infer_lstm, .decompose = decompose_lstm},
    {sizeof(tft_op), FUSED_OP, "lstm_scan", "The recurrence of lstm; it saves the activated gates and the cell states",
     TFT_PORTS({"projected"}, UNREAD("weight"), {"packed"}, OPTIONAL("h"), OPTIONAL("c"), MASK_PORT),
     TFT_PORTS({"y"}, OPTIONAL("last_h"), OPTIONAL("last_c"), OPTIONAL("gates"), OPTIONAL("cells")),
     .infer = infer_scan, .gradient = scan_gradient, .flops = scan_flops},
    {sizeof(tft_op), FUSED_OP, "lstm_scan_backward",
     "The gradients of lstm_scan; `packed` holds each gate's weight transposed",
     TFT_PORTS({"gates"}, {"cells"}, {"packed"}, OPTIONAL("c"), MASK_PORT, OPTIONAL("d_y"), OPTIONAL("d_last_h"),
               OPTIONAL("d_last_c")),
     TFT_PORTS({"d_projected"}, OPTIONAL("d_h"), OPTIONAL("d_c")), .infer = infer_scan_backward, .flops = scan_flops},
};

tft_error *register_lstm(tft_registry *registry)
{
    TFT_TRY(TFT_REGISTRY_ADD_OPS(registry, ops));
    TFT_TRY(add_rewrite(registry, "lstm", "add idle units, up to a multiple of 16", widen_lstm));
    return add_rewrite(registry, "lstm", "run the time loop in one kernel", fuse_lstm);
}
