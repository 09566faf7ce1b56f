/* Operators that only change how memory is read, and so cost nothing. */
#include "tensor_ops.h"

/* Splits and merges axes without moving an element. False when the strides do not allow it. */
static bool restride(const tft_tensor *source, tft_tensor *view)
{
    tft_tensor runs = *source;
    tft_tensor_merge_axes(&runs, 1);
    int run = runs.rank - 1;
    int64_t covered = 1;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        if (covered == runs.shape[run] && run > 0) {
            run--;
            covered = 1;
        }
        view->strides[axis] = runs.strides[run] * covered;
        covered *= view->shape[axis];
        if (runs.shape[run] % covered != 0) return false;
    }
    view->offset_bytes = source->offset_bytes;
    return true;
}

static tft_error *read_shape(const tft_node *node, tft_tensor *out_shape)
{
    int rank = 0;
    const int64_t *sizes = tft_node_ints(node, "shape", &rank);
    TFT_TRY(check_rank(rank));
    *out_shape = tft_tensor_make(tft_input_tensor(node, "x")->dtype, rank, sizes);
    return NULL;
}

static tft_error *infer_reshape(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    tft_tensor view = {0};
    TFT_TRY(read_shape(node, &view));
    int open_axis = -1;
    for (int axis = 0; axis < view.rank; axis++) {
        if (view.shape[axis] == 0) view.shape[axis] = tft_tensor_size(x, axis);
        if (view.shape[axis] > 0) continue;
        if (open_axis >= 0) return tft_bad_input("only one size can be -1");
        open_axis = axis;
        view.shape[axis] = 1;
    }
    if (open_axis >= 0) view.shape[open_axis] = tft_tensor_count(x) / tft_tensor_count(&view);
    if (tft_tensor_count(&view) != tft_tensor_count(x)) {
        return tft_bad_input("%s cannot take the shape %s", tft_tensor_text(x).text, tft_tensor_text(&view).text);
    }
    TFT_TRY(name_axes(node, &view));
    return restride(x, &view) ? tft_node_set_view(node, NULL, view) : tft_node_set_output(node, NULL, view);
}

static void copy_and_reshape(tft_node *node, tft_builder *builder)
{
    tft_value *copy = tft_unary(builder, "copy", tft_node_input(node, "x"));
    tft_node_define(node, NULL, tft_reshape_like(builder, copy, tft_node_output(node, NULL)));
}

static void reshape_gradient(tft_node *node, tft_builder *builder)
{
    tft_input_gradient(node, "x",
                       tft_reshape_like(builder, tft_output_gradient(node, NULL), tft_node_input(node, "x")));
}

static tft_error *infer_permute(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    int count = 0;
    const int64_t *order = tft_node_ints(node, "order", &count);
    tft_tensor view = *x;
    unsigned seen = 0;
    for (int axis = 0; count == x->rank && axis < count; axis++) {
        int64_t source = order[axis] < 0 ? order[axis] + count : order[axis];
        if (source < 0 || source >= count) break;
        seen |= 1U << source;
        view.shape[axis] = x->shape[source];
        view.strides[axis] = x->strides[source];
        view.axes[axis] = x->axes[source];
    }
    if (seen + 1 != 1U << x->rank)
        return tft_bad_input("order must name each axis of %s once", tft_tensor_text(x).text);
    return tft_node_set_view(node, NULL, view);
}

static void permute_gradient(tft_node *node, tft_builder *builder)
{
    int count = 0;
    const int64_t *order = tft_node_ints(node, "order", &count);
    int64_t inverse[TFT_MAX_RANK];
    for (int axis = 0; axis < count; axis++) inverse[(order[axis] + count) % count] = axis;
    tft_value *gradient = tft_output_gradient(node, NULL);
    tft_input_gradient(node, "x",
                       TFT_APPLY(builder, "permute", TFT_IN("x", gradient), TFT_INTS("order", inverse, count)));
}

static tft_tensor part_of(const tft_tensor *x, int axis, int64_t start, int64_t size)
{
    tft_tensor view = *x;
    view.shape[axis] = size;
    view.offset_bytes += start * x->strides[axis] * tft_dtype_bytes(x->dtype);
    return view;
}

static int64_t slice_start(const tft_node *node, int64_t length)
{
    return tft_node_has(node, "last") ? length - tft_node_int(node, "last") : tft_node_int(node, "start");
}

static tft_error *infer_slice(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    int axis = 0;
    TFT_TRY(tft_node_axis(node, "axis", x, &axis));
    if (tft_node_has(node, "last") && (tft_node_has(node, "size") || tft_node_int(node, "start"))) {
        return tft_bad_input("give either last, or start and size");
    }
    int64_t length = x->shape[axis];
    int64_t start = slice_start(node, length);
    int64_t size = tft_node_has(node, "size") ? tft_node_int(node, "size") : length - start;
    if (start < 0 || start >= length || size > length - start) {
        return tft_bad_input("the slice does not fit in axis %d of %s", axis, tft_tensor_text(x).text);
    }
    return tft_node_set_view(node, NULL, part_of(x, axis, start, size));
}

static tft_value *zeros_along(tft_builder *builder, const tft_tensor *like, int axis, int64_t size)
{
    tft_tensor shape = *like;
    shape.shape[axis] = size;
    tft_value *zeros = size ? tft_zeros(builder, shape) : NULL;
    if (zeros) tft_value_set_tag(zeros, "all_zeros", &size, 1);
    return zeros;
}

static void slice_gradient(tft_node *node, tft_builder *builder)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    int axis = tft_checked_axis(node, x);
    tft_value *gradient = tft_output_gradient(node, NULL);
    int64_t start = slice_start(node, x->shape[axis]);
    int64_t rest = x->shape[axis] - start - tft_size(gradient, axis);
    tft_value *parts[] = {zeros_along(builder, x, axis, start), gradient, zeros_along(builder, x, axis, rest)};
    tft_input_gradient(node, "x", tft_concat(builder, parts, TFT_COUNT(parts), axis));
}

static tft_error *infer_split(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    int axis = 0;
    TFT_TRY(tft_node_axis(node, "axis", x, &axis));
    int64_t count = tft_node_int(node, "count");
    if (x->shape[axis] % count) {
        return tft_bad_input("count is %lld, which does not divide axis %d of %s", (long long)count, axis,
                             tft_tensor_text(x).text);
    }
    int64_t size = x->shape[axis] / count;
    for (int64_t i = 0; i < count; i++) TFT_TRY(tft_node_set_view(node, NULL, part_of(x, axis, i * size, size)));
    return NULL;
}

static void split_gradient(tft_node *node, tft_builder *builder)
{
    int count = 0;
    tft_value *const *parts = tft_node_outputs(node, NULL, &count);
    tft_value **gradients = tft_builder_alloc(builder, count, sizeof(tft_value *));
    if (!gradients) return;
    for (int i = 0; i < count; i++) {
        gradients[i] =
            tft_gradient_of(parts[i]) ? tft_gradient_of(parts[i]) : tft_zeros(builder, *tft_value_tensor(parts[i]));
    }
    tft_input_gradient(node, "x",
                       tft_concat(builder, gradients, count, tft_checked_axis(node, tft_input_tensor(node, "x"))));
}

static tft_error *infer_broadcast(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    tft_tensor shape = {0};
    TFT_TRY(read_shape(node, &shape));
    tft_tensor view;
    if (tft_tensor_broadcast(x, &shape, &view)) return tft_node_set_view(node, NULL, view);
    return tft_bad_input("%s cannot be repeated to %s", tft_tensor_text(x).text, tft_tensor_text(&shape).text);
}

static void broadcast_gradient(tft_node *node, tft_builder *builder TFT_UNUSED)
{
    unbroadcast_gradient(node, "x", tft_output_gradient(node, NULL));
}

static tft_error *infer_stop_gradient(tft_node *node)
{
    return tft_node_set_view(node, NULL, *tft_input_tensor(node, "x"));
}

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_PURE, "reshape", "The same elements, in another shape", TFT_PORTS({"x"}),
     TFT_PORTS({"result"}),
     TFT_ATTRS(
         {"shape", TFT_ATTR_INTS, .limits = "-1..", .doc = "The sizes; 0 keeps that axis of x, and -1 takes the rest"},
         AXES_ATTR),
     .infer = infer_reshape, .gradient = reshape_gradient, .decompose = copy_and_reshape},
    {sizeof(tft_op), TFT_OP_PURE, "permute", "The axes in another order", TFT_PORTS({"x"}), TFT_PORTS({"result"}),
     TFT_ATTRS({"order", TFT_ATTR_INTS, .doc = "For each axis of the result, its axis in x"}), .infer = infer_permute,
     .gradient = permute_gradient},
    {sizeof(tft_op), TFT_OP_PURE, "slice", "A stretch of one axis", TFT_PORTS({"x"}), TFT_PORTS({"result"}),
     TFT_ATTRS(
         AXIS_ATTR, {"start", TFT_ATTR_INT, .fallback = "0", .limits = "0..", .doc = "The first position"},
         {"size", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..", .doc = "How many positions; by default the rest"},
         {"last", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..", .doc = "Take this many positions from the end"}),
     .infer = infer_slice, .gradient = slice_gradient},
    {sizeof(tft_op), TFT_OP_PURE, "split", "Equal parts of one axis", TFT_PORTS({"x"}),
     TFT_PORTS({"parts", TFT_PORT_LIST}),
     TFT_ATTRS(AXIS_ATTR, {"count", TFT_ATTR_INT, .limits = "1..100000", .doc = "How many parts"}),
     .infer = infer_split, .gradient = split_gradient},
    {sizeof(tft_op), TFT_OP_PURE, "broadcast", "x repeated to a larger shape", TFT_PORTS({"x"}), TFT_PORTS({"result"}),
     TFT_ATTRS({"shape", TFT_ATTR_INTS, .limits = "1..", .doc = "The sizes"}), .infer = infer_broadcast,
     .gradient = broadcast_gradient},
    {sizeof(tft_op), TFT_OP_PURE, "stop_gradient", "x, which training treats as a constant",
     TFT_PORTS({"x", TFT_PORT_NO_GRADIENT}), TFT_PORTS({"result"}), .infer = infer_stop_gradient},
};

tft_error *register_views(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_OPS(registry, ops);
}
