/* A grouped GRN whose input is a short code that needs no gradient, as the variables' GRNs are once their embeddings
 * are folded. These hold most of a TFT's rows, so this form saves nothing of its hidden layers: the backward pass
 * computes them again, a few groups at a time, and the memory of one part serves the next. A device that has no kernels
 * for it takes fused_grn. */
#include "nn.h"

/* A part has two activations and five deltas. It takes the memory of three whole activations, but enough to fill a
 * card, and no more than makes a card faster; and never less than one group. */
enum { PART_TENSORS = 7, WHOLE_TENSORS = 3, LEAST_PART_BYTES = 56 << 20, MOST_PART_BYTES = 176 << 20 };

/* The input and skip layers both read the code, and so share one product. */
enum { FIRST, HIDDEN, GLU, LAYERS };

/* The kernels work on whole strips of 32 columns, and so do their activations and deltas. */
static int64_t padded_width(int64_t width)
{
    return tft_round_up(width, 32);
}

static tft_error *infer_pack(tft_node *node)
{
    const tft_value *first = tft_node_input(node, "input_weight");
    int64_t width = padded_width(tft_size(first, -2));
    int64_t size = width * (3 * width + 2 * tft_round_up(tft_size(first, -1), 16));
    return tft_node_set_output(node, NULL, TFT_TENSOR(tft_node_compute_type(node), tft_size(first, -3), size));
}

static tft_error *infer_forward(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    int64_t width = tft_size(tft_node_input(node, "gain"), -1);
    TFT_TRY(tft_node_set_output(node, "y", with_width(x, width, tft_node_compute_type(node))));
    return tft_node_set_output(node, "norms", with_width(x, 2, TFT_F32));
}

static int64_t rows_of_a_group(const tft_node *node)
{
    return tft_tensor_rows(tft_input_tensor(node, "x")) / tft_size(tft_node_input(node, "gain"), -2);
}

static tft_error *infer_backward(tft_node *node)
{
    static const char *const ports[] = {"activated", "dropped", "d_hidden"};
    int64_t groups = tft_node_int(node, "group_count");
    int64_t width = padded_width(tft_size(tft_node_input(node, "gain"), -1));
    tft_tensor rows = TFT_TENSOR(tft_node_compute_type(node), groups, rows_of_a_group(node), width);
    for (int i = 0; i < TFT_COUNT(ports); i++) TFT_TRY(tft_node_set_output(node, ports[i], rows));
    TFT_TRY(tft_node_set_output(node, "d_glu", with_width(&rows, 2 * width, rows.dtype)));
    TFT_TRY(tft_node_set_output(node, "d_first", with_width(&rows, 2 * width, rows.dtype)));
    return tft_node_set_output(node, "d_norm", TFT_TENSOR(TFT_F32, groups, 2 * width));
}

#define LAYER_ARGS(node)                                                                                  \
    PASS(node, "input_bias"), PASS(node, "hidden_bias"), PASS(node, "glu_bias"), PASS(node, "skip_bias"), \
        PASS(node, "gain"), PASS(node, "bias"), PASS(node, "x"), PASS_FLOAT(node, "epsilon")

#define WEIGHT_ARGS(node) \
    PASS(node, "input_weight"), PASS(node, "hidden_weight"), PASS(node, "glu_weight"), PASS(node, "skip_weight")

/* The parts of each gradient, along the groups. */
typedef struct part_lists {
    tft_value **weights[LAYERS], **biases[LAYERS], **norms;
} part_lists;

/* What the backward pass is given. Layer norm's gradient needs the dot products of each row of d_y with y, the gain and
 * the bias. When y went into a mix they are at hand, and y need not be kept. */
typedef struct upstream {
    tft_value *d_y, *factors;
    tft_value *y, *y_dots, *vector_dots;
} upstream;

static upstream find_upstream(const tft_node *node)
{
    tft_builder *builder = tft_node_builder(node);
    upstream found = {.d_y = tft_output_gradient(node, "y")};
    found.factors = split_row_factors(&found.d_y);
    const tft_node *mix = found.factors ? origin_named(found.factors, "mix_backward") : NULL;
    if (!mix || tft_node_input(mix, "values") != tft_node_output(node, "y")) {
        found.y = tft_node_output(node, "y");
        return found;
    }
    tft_value *vectors[] = {tft_node_input(node, "gain"), tft_node_input(node, "bias")};
    tft_value *rows = TFT_RESHAPE(builder, tft_node_input(mix, "d_y"), rows_of_a_group(node), -1);
    found.y_dots = tft_node_output(mix, "dots");
    found.vector_dots = tft_matmul(builder, rows, transposed(builder, tft_concat(builder, vectors, 2, 0)));
    return found;
}

static void add_part(const tft_node *node, upstream given, int64_t first, int64_t count, part_lists *lists, int part)
{
    static const char *const deltas[] = {"d_first", "d_hidden", "d_glu"};
    tft_builder *builder = tft_node_builder(node);
    tft_node *backward =
        TFT_EMIT(builder, "coded_grn_backward", LAYER_ARGS(node), PASS(node, "packed"), PASS(node, "clock"),
                 TFT_IN("d_y", given.d_y), TFT_IN("d_y_factor", given.factors), TFT_IN("y", given.y),
                 TFT_IN("y_dots", given.y_dots), TFT_IN("vector_dots", given.vector_dots),
                 TFT_IN("norms", tft_node_output(node, "norms")), PASS_FLOAT(node, "dropout"), PASS_INT(node, "stream"),
                 TFT_IN("first_group", tft_scalar(builder, (double)first)), TFT_INT("group_count", count));
    tft_value *all_codes =
        rows_by_group(builder, tft_node_input(node, "x"), tft_size(tft_node_input(node, "gain"), -2));
    tft_value *codes = tft_slice(builder, all_codes, 0, first, count);
    tft_value *inputs[] = {codes, tft_node_output(backward, "activated"), tft_node_output(backward, "dropped")};
    for (int layer = 0; layer < LAYERS; layer++) {
        tft_value *delta = transposed(builder, tft_node_output(backward, deltas[layer]));
        tft_node *product = TFT_EMIT(builder, "matmul", TFT_IN("x", delta), TFT_IN("y", inputs[layer]));
        lists->weights[layer][part] = tft_node_output(product, "product");
        lists->biases[layer][part] = tft_node_output(product, "row_sum");
    }
    lists->norms[part] = tft_node_output(backward, "d_norm");
}

/* Gives a port its gradient from some of the blocks of rows in `padded`, which is [group, row, ...]. */
static void give_blocks(tft_node *node, const char *port, tft_value *padded, int first, int count)
{
    tft_builder *builder = tft_node_builder(node);
    tft_value *weight = tft_node_input(node, port);
    int64_t groups = tft_size(padded, 0);
    int64_t width = tft_size(tft_node_input(node, "gain"), -1);
    int64_t columns = tft_tensor_count(tft_value_tensor(weight)) / (groups * count * width);
    int64_t block_rows = padded_width(width);
    tft_value *blocks = TFT_RESHAPE(builder, padded, groups, tft_size(padded, 1) / block_rows, block_rows, -1);
    if (tft_size(blocks, 1) > count) blocks = tft_slice(builder, blocks, 1, first, count);
    if (tft_size(blocks, 2) > width) blocks = tft_slice(builder, blocks, 2, 0, width);
    if (tft_size(blocks, 3) > columns) blocks = tft_slice(builder, blocks, 3, 0, columns);
    tft_input_gradient(node, port, tft_reshape_like(builder, blocks, weight));
}

static void give_halves(tft_node *node, const char *first, const char *second, tft_value *both)
{
    give_blocks(node, first, both, 0, 1);
    give_blocks(node, second, both, 1, 1);
}

static int64_t groups_in_a_part(const tft_node *node, int64_t groups)
{
    int64_t tensor_bytes = tft_tensor_span_bytes(tft_value_tensor(tft_node_output(node, "y")));
    int64_t part_bytes = tft_min(tft_max(WHOLE_TENSORS * tensor_bytes, LEAST_PART_BYTES), MOST_PART_BYTES);
    return tft_max(part_bytes / (PART_TENSORS * tensor_bytes / groups), 1);
}

/* The smallest part comes first, while the most memory is in use. */
static void gradient(tft_node *node, tft_builder *builder)
{
    int64_t groups = tft_size(tft_node_input(node, "gain"), -2);
    int64_t part_groups = groups_in_a_part(node, groups);
    int parts = (int)tft_divide_up(groups, part_groups);
    tft_value **values = tft_builder_alloc(builder, (int64_t)parts * (2 * LAYERS + 1), sizeof(tft_value *));
    if (!values) return;
    part_lists lists = {.norms = values};
    for (int layer = 0; layer < LAYERS; layer++) {
        lists.weights[layer] = values += parts;
        lists.biases[layer] = values += parts;
    }
    upstream given = find_upstream(node);
    for (int part = 0; part < parts; part++) {
        int64_t end = groups - (parts - 1 - part) * part_groups;
        int64_t first = tft_max(end - part_groups, 0);
        add_part(node, given, first, end - first, &lists, part);
    }
    give_halves(node, "input_weight", "skip_weight", tft_concat(builder, lists.weights[FIRST], parts, 0));
    give_halves(node, "input_bias", "skip_bias", tft_concat(builder, lists.biases[FIRST], parts, 0));
    give_blocks(node, "hidden_weight", tft_concat(builder, lists.weights[HIDDEN], parts, 0), 0, 1);
    give_blocks(node, "hidden_bias", tft_concat(builder, lists.biases[HIDDEN], parts, 0), 0, 1);
    give_blocks(node, "glu_weight", tft_concat(builder, lists.weights[GLU], parts, 0), 0, 2);
    give_blocks(node, "glu_bias", tft_concat(builder, lists.biases[GLU], parts, 0), 0, 2);
    give_halves(node, "gain", "bias", tft_concat(builder, lists.norms, parts, 0));
}

static bool fuse(tft_node *node, tft_builder *builder)
{
    bool is_square = tft_size(tft_node_input(node, "gain"), -1) == tft_node_int(node, "width");
    if (!is_square || !tft_node_input(node, "skip_weight") || tft_node_input(node, "context") ||
        tft_gradient_wanted(tft_node_input(node, "x")))
        return false;
    double dropout = tft_builder_get_options(builder)->training ? tft_node_float(node, "dropout") : 0;
    tft_value *packed = TFT_APPLY(builder, "coded_grn_pack", WEIGHT_ARGS(node));
    tft_node_define(node, NULL,
                    TFT_APPLY(builder, "coded_grn", LAYER_ARGS(node), WEIGHT_ARGS(node), TFT_IN("packed", packed),
                              TFT_IN("clock", dropout > 0 ? tft_builder_clock(builder) : NULL),
                              TFT_FLOAT("dropout", dropout), TFT_INT("stream", tft_random_stream(node))));
    return true;
}

static double forward_flops(const tft_node *node)
{
    int64_t width = tft_size(tft_node_input(node, "gain"), -1);
    return row_flops(tft_node_input(node, "x"), width * (3 * width + 2 * tft_size(tft_node_input(node, "x"), -1)));
}

/* What is computed again does not count. */
static double backward_flops(const tft_node *node)
{
    int64_t width = tft_size(tft_node_input(node, "gain"), -1);
    return 6.0 * (double)(tft_node_int(node, "group_count") * rows_of_a_group(node)) * (double)(width * width);
}

#define LAYER_PORTS                                                                                            \
    {"x", TFT_PORT_NO_GRADIENT}, {"packed"}, OPTIONAL("clock"), {"input_bias"}, {"hidden_bias"}, {"glu_bias"}, \
        {"skip_bias"}, {"gain"},                                                                               \
    {                                                                                                          \
        "bias"                                                                                                 \
    }

static const tft_op ops[] = {
    {sizeof(tft_op), FUSED_OP, "coded_grn_pack",
     "All weights of coded_grn, a row for each group, in the backend's own layout",
     TFT_PORTS({"input_weight", TFT_PORT_NO_GRADIENT}, {"hidden_weight", TFT_PORT_NO_GRADIENT},
               {"glu_weight", TFT_PORT_NO_GRADIENT}, {"skip_weight", TFT_PORT_NO_GRADIENT}),
     TFT_PORTS({"packed"}), .infer = infer_pack},
    {sizeof(tft_op), FUSED_OP, "coded_grn",
     "grn of a short code; `norms` has the scale and the shift of each row's layer norm",
     TFT_PORTS(LAYER_PORTS, UNREAD("input_weight"), UNREAD("hidden_weight"), UNREAD("glu_weight"),
               UNREAD("skip_weight")),
     TFT_PORTS({"y"}, OPTIONAL("norms")), TFT_ATTRS(DROPOUT_ATTR, EPSILON_ATTR, STREAM_ATTR), .infer = infer_forward,
     .gradient = gradient, .flops = forward_flops},
    {sizeof(tft_op), FUSED_OP, "coded_grn_backward",
     "The activations and deltas of some groups of coded_grn, as [group, row, width]. A row of d_first has the deltas "
     "of the input layer and then of the skip layer",
     TFT_PORTS(LAYER_PORTS, {"d_y"}, OPTIONAL("d_y_factor"), OPTIONAL("y"), OPTIONAL("y_dots"), OPTIONAL("vector_dots"),
               {"norms"}, {"first_group"}),
     TFT_PORTS(OPTIONAL("activated"), OPTIONAL("dropped"), OPTIONAL("d_first"), OPTIONAL("d_hidden"), OPTIONAL("d_glu"),
               OPTIONAL("d_norm")),
     TFT_ATTRS(DROPOUT_ATTR, EPSILON_ATTR, STREAM_ATTR, {"group_count", TFT_ATTR_INT}), .infer = infer_backward,
     .flops = backward_flops},
};

tft_error *register_coded_grn(tft_registry *registry)
{
    static const tft_rewrite rewrite = {sizeof rewrite, 1, "fuse the GRN of a code, and save none of its layers", "grn",
                                        fuse};
    TFT_TRY(TFT_REGISTRY_ADD_OPS(registry, ops));
    return tft_registry_add_rewrite(registry, &rewrite);
}
