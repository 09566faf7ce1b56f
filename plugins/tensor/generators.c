/* Constants, weights and random values. */
#include <stdlib.h>

#include "tensor_ops.h"

static tft_error *read_shape(const tft_node *node, tft_tensor *out_shape)
{
    int rank = 0;
    const char *const *words = tft_node_strings(node, "shape", &rank);
    TFT_TRY(check_rank(rank));
    int64_t sizes[TFT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        char *end = NULL;
        sizes[axis] = strtoll(words[axis], &end, 10);
        if (strcmp(words[axis], "batch") == 0) {
            sizes[axis] = tft_builder_get_options(tft_node_builder(node))->batch;
        } else if (*end || sizes[axis] < 1) {
            return tft_bad_input("a size must be \"batch\" or a positive whole number, not \"%.80s\"", words[axis]);
        }
    }
    *out_shape = tft_tensor_make(TFT_F32, rank, sizes);
    return name_axes(node, out_shape);
}

static tft_error *infer_shaped(tft_node *node)
{
    tft_tensor shape = {0};
    TFT_TRY(read_shape(node, &shape));
    return tft_node_set_output(node, NULL, shape);
}

static void decompose_zeros(tft_node *node, tft_builder *builder)
{
    tft_node_define(node, NULL, tft_zeros(builder, *tft_output_tensor(node, NULL)));
}

static tft_error *infer_constant(tft_node *node)
{
    int count = 0;
    tft_node_floats(node, "values", &count);
    tft_tensor shape = TFT_TENSOR(TFT_F32, count);
    if (tft_node_has(node, "shape")) TFT_TRY(read_shape(node, &shape));
    if (count == 1 || count == tft_tensor_count(&shape)) return tft_node_set_output(node, NULL, shape);
    return tft_bad_input("%d values cannot fill %s", count, tft_tensor_text(&shape).text);
}

static void decompose_constant(tft_node *node, tft_builder *builder)
{
    int count = 0;
    const double *values = tft_node_floats(node, "values", &count);
    const tft_tensor *shape = tft_output_tensor(node, NULL);
    float *narrow = tft_builder_alloc(builder, count, sizeof *narrow);
    if (!narrow) return;
    for (int i = 0; i < count; i++) narrow[i] = (float)values[i];
    tft_node_define(node, NULL,
                    count == 1 ? tft_broadcast(builder, tft_scalar(builder, values[0]), *shape)
                               : tft_builder_constant(builder, *shape, narrow));
}

static tft_error *infer_weight(tft_node *node)
{
    tft_tensor shape = {0};
    TFT_TRY(read_shape(node, &shape));
    tft_weight_start start = {tft_node_float(node, "centre"), tft_node_float(node, "spread")};
    TFT_TRY(tft_node_need_weight(node, "value", shape, start));
    return tft_node_set_output(node, NULL, shape);
}

static void pass_weight(tft_node *node, tft_builder *builder TFT_UNUSED)
{
    tft_node_define(node, NULL, tft_node_input(node, "value"));
}

static tft_value *draw(tft_node *node, const tft_tensor *shape, const char *distribution, double rate)
{
    tft_builder *builder = tft_node_builder(node);
    return TFT_APPLY(builder, "philox", TFT_IN("clock", tft_builder_clock(builder)),
                     TFT_INTS("shape", shape->shape, shape->rank), TFT_STRING("distribution", distribution),
                     TFT_FLOAT("rate", rate), TFT_INT("stream", tft_random_stream(node)));
}

static void decompose_random(tft_node *node, tft_builder *builder TFT_UNUSED)
{
    tft_node_define(node, NULL, draw(node, tft_output_tensor(node, NULL), tft_node_string(node, "distribution"), 0));
}

static tft_error *infer_philox(tft_node *node)
{
    const tft_tensor *clock = tft_input_tensor(node, "clock");
    tft_tensor shape = {0};
    TFT_TRY(read_shape(node, &shape));
    if (clock->dtype != TFT_I64 || tft_tensor_count(clock) != TFT_CLOCK_SIZE)
        return tft_bad_input("that input is not a clock");
    if (shape.rank < 2) return tft_bad_input("random values need a batch axis and at least one more");
    return tft_node_set_output(node, NULL, shape);
}

static tft_error *infer_dropout(tft_node *node)
{
    return tft_node_set_output(node, NULL, *tft_input_tensor(node, "x"));
}

static void decompose_dropout(tft_node *node, tft_builder *builder)
{
    tft_value *x = tft_node_input(node, "x");
    double rate = tft_node_float(node, "dropout");
    bool active = rate > 0 && tft_builder_get_options(builder)->training;
    tft_node_define(node, NULL, active ? tft_multiply(builder, x, draw(node, tft_value_tensor(x), "keep", rate)) : x);
}

#define SHAPE_ATTR(flags)                                                                           \
    {                                                                                               \
        "shape", TFT_ATTR_STRINGS, (flags), .doc = "The sizes; \"batch\" stands for the batch size" \
    }
#define STREAM_ATTR                                                                                           \
    {                                                                                                         \
        "stream", TFT_ATTR_INT, TFT_ATTR_OPTIONAL,                                                            \
            .limits = "0..4294967295", .doc = "The random stream; by default it follows from the node's name" \
    }

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_PURE, "zeros", "A tensor of zeros", NULL, TFT_PORTS({"result"}),
     TFT_ATTRS(SHAPE_ATTR(0), AXES_ATTR), .infer = infer_shaped, .decompose = decompose_zeros},
    {sizeof(tft_op), TFT_OP_PURE, "constant", "A tensor of given values", NULL, TFT_PORTS({"result"}),
     TFT_ATTRS({"values", TFT_ATTR_FLOATS, .doc = "The values in row-major order, or one for all"},
               SHAPE_ATTR(TFT_ATTR_OPTIONAL), AXES_ATTR),
     .infer = infer_constant, .decompose = decompose_constant},
    {sizeof(tft_op), TFT_OP_PURE, "weight", "A tensor that is trained", TFT_PORTS({"value", TFT_PORT_WEIGHT}),
     TFT_PORTS({"result"}),
     TFT_ATTRS(
         SHAPE_ATTR(0), AXES_ATTR,
         {"centre", TFT_ATTR_FLOAT, .fallback = "0", .doc = "The middle of the starting values"},
         {"spread", TFT_ATTR_FLOAT, .fallback = "0", .limits = "0..", .doc = "How far they lie from it, at most"}),
     .infer = infer_weight, .decompose = pass_weight},
    {sizeof(tft_op), TFT_OP_PURE, "random", "Random values, new at each step\nThe first axis is the batch.", NULL,
     TFT_PORTS({"result"}),
     TFT_ATTRS(SHAPE_ATTR(0), AXES_ATTR,
               {"distribution", TFT_ATTR_STRING, .fallback = "uniform", .limits = "uniform|normal",
                .doc = "Uniform in (0, 1), or standard normal"},
               STREAM_ATTR),
     .infer = infer_shaped, .decompose = decompose_random},
    {sizeof(tft_op), TFT_OP_PURE, "dropout", "In training, x with random elements zeroed and the rest scaled up",
     TFT_PORTS({"x"}), TFT_PORTS({"result"}),
     TFT_ATTRS({"dropout", TFT_ATTR_FLOAT, .limits = "0..0.99", .doc = "The share that is zeroed"}, STREAM_ATTR),
     .infer = infer_dropout, .decompose = decompose_dropout},
    {sizeof(tft_op), TFT_OP_PURE, "philox",
     "The primitive behind random and dropout\nA row is cut into runs of four values, or of eight for keep, and the "
     "runs "
     "of a sample are its blocks in tftrun/random.h. A normal pair is Box and Muller's transform of two words.",
     TFT_PORTS({"clock"}), TFT_PORTS({"result"}),
     TFT_ATTRS(SHAPE_ATTR(0),
               {"distribution", TFT_ATTR_STRING, .limits = "uniform|normal|keep", .doc = "keep gives a dropout mask"},
               {"rate", TFT_ATTR_FLOAT, .limits = "0..0.99", .doc = "For keep, the share that is zeroed"},
               {"stream", TFT_ATTR_INT, .limits = "0..4294967295", .doc = "The random stream"}),
     .infer = infer_philox},
};

tft_error *register_generators(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_OPS(registry, ops);
}
