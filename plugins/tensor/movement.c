/* Operators that move elements without changing them. */
#include "tensor_ops.h"

static tft_error *join_shape(tft_tensor *joined, const tft_tensor *part, int axis)
{
    tft_tensor expected = *joined;
    expected.shape[axis] = tft_tensor_size(part, axis);
    if (!tft_tensor_same_shape(&expected, part)) {
        return tft_bad_input("%s and %s may differ only in axis %d", tft_tensor_text(joined).text,
                             tft_tensor_text(part).text, axis);
    }
    joined->shape[axis] += part->shape[axis];
    /* Under mixed precision one 16-bit part makes the whole 16-bit, so that padding does not widen it. */
    bool is_half = part->dtype == TFT_F16 || part->dtype == TFT_BF16;
    if (part->dtype == joined->dtype || (tft_dtype_is_float(part->dtype) && tft_dtype_is_float(joined->dtype))) {
        if (is_half) joined->dtype = part->dtype;
        return NULL;
    }
    return tft_bad_input("%s and %s differ in type", tft_tensor_text(joined).text, tft_tensor_text(part).text);
}

/* The first part, with any axis names that only the others have. */
static tft_tensor named_first_part(const tft_node *node)
{
    int count = 0;
    tft_value *const *parts = tft_node_inputs(node, "x", &count);
    tft_tensor first = *tft_value_tensor(parts[0]);
    for (int i = 1; i < count; i++) {
        for (int axis = 0; axis < first.rank; axis++) {
            if (!first.axes[axis]) first.axes[axis] = tft_value_tensor(parts[i])->axes[axis];
        }
    }
    return first;
}

static tft_error *infer_concat(tft_node *node)
{
    int count = 0;
    tft_value *const *parts = tft_node_inputs(node, "x", &count);
    tft_tensor joined = named_first_part(node);
    int axis = 0;
    TFT_TRY(tft_node_axis(node, "axis", &joined, &axis));
    if (count == 1) return tft_node_set_view(node, NULL, joined);
    for (int i = 1; i < count; i++) TFT_TRY(join_shape(&joined, tft_value_tensor(parts[i]), axis));
    return tft_node_set_output(node, NULL, joined);
}

static void concat_gradient(tft_node *node, tft_builder *builder)
{
    int count = 0;
    tft_value *const *parts = tft_node_inputs(node, "x", &count);
    int axis = tft_checked_axis(node, tft_output_tensor(node, NULL));
    int64_t start = 0;
    for (int i = 0; i < count; i++) {
        int64_t size = tft_size(parts[i], axis);
        tft_gradient_add(builder, parts[i], tft_slice(builder, tft_output_gradient(node, NULL), axis, start, size));
        start += size;
    }
}

static tft_error *infer_gather(tft_node *node)
{
    const tft_tensor *table = tft_input_tensor(node, "table");
    tft_tensor rows = *tft_input_tensor(node, "index");
    if (table->rank != 2) return tft_bad_input("the table must have two axes, but is %s", tft_tensor_text(table).text);
    TFT_TRY(check_rank(rows.rank + 1));
    rows.axes[rows.rank] = table->axes[1];
    rows.shape[rows.rank++] = table->shape[1];
    rows.dtype = table->dtype;
    return tft_node_set_output(node, NULL, rows);
}

static void gather_gradient(tft_node *node, tft_builder *builder)
{
    tft_input_gradient(node, "table",
                       TFT_APPLY(builder, "scatter_add", TFT_IN("x", tft_output_gradient(node, NULL)),
                                 TFT_IN("index", tft_node_input(node, "index")),
                                 TFT_INT("rows", tft_size(tft_node_input(node, "table"), 0))));
}

static tft_error *infer_scatter_add(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    const tft_tensor *index = tft_input_tensor(node, "index");
    if (tft_tensor_rows(x) != tft_tensor_count(index) || x->rank != index->rank + 1) {
        return tft_bad_input("%s needs one index a row, not %s", tft_tensor_text(x).text, tft_tensor_text(index).text);
    }
    return tft_node_set_output(node, NULL, TFT_TENSOR(TFT_F32, tft_node_int(node, "rows"), tft_tensor_size(x, -1)));
}

static void scatter_add_gradient(tft_node *node, tft_builder *builder)
{
    tft_value *rows = TFT_APPLY(builder, "gather", TFT_IN("table", tft_output_gradient(node, NULL)),
                                TFT_IN("index", tft_node_input(node, "index")));
    tft_input_gradient(node, "x", tft_reshape_like(builder, rows, tft_node_input(node, "x")));
}

#define INDEX_PORT                                                          \
    {                                                                       \
        "index", TFT_PORT_NO_GRADIENT, "Row numbers, as integers or floats" \
    }

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_PURE, "concat", "Tensors joined along one axis", TFT_PORTS({"x", TFT_PORT_LIST}),
     TFT_PORTS({"result"}), TFT_ATTRS(AXIS_ATTR), .infer = infer_concat, .gradient = concat_gradient},
    {sizeof(tft_op), TFT_OP_PURE, "gather",
     "A row of the table for each index\nAn index outside the table gives zeros.", TFT_PORTS({"table"}, INDEX_PORT),
     TFT_PORTS({"result"}), .infer = infer_gather, .gradient = gather_gradient},
    {sizeof(tft_op), TFT_OP_PURE, "scatter_add",
     "A table in which each row is the sum of the rows of x with that index", TFT_PORTS({"x"}, INDEX_PORT),
     TFT_PORTS({"result"}), TFT_ATTRS({"rows", TFT_ATTR_INT, .limits = "1..", .doc = "The rows of the table"}),
     .infer = infer_scatter_add, .gradient = scatter_add_gradient},
};

tft_error *register_movement(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_OPS(registry, ops);
}
