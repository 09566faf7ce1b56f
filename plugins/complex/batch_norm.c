/* Complex batch normalisation: of each part alone, or by whitening each feature's 2 x 2 covariance, as in Trabelsi and
 * others (2018). Training uses the batch's statistics and keeps running ones, which all other runs use. */
#include "complex_ops.h"

static bool whitens(const tft_node *node)
{
    return strcmp(tft_node_string(node, "norm"), "whiten") == 0;
}

static tft_error *need(tft_node *node, const char *port, int64_t parts, double start)
{
    int64_t width = tft_size(tft_node_input(node, "x"), -1);
    return tft_node_need_weight(node, port, TFT_TENSOR(TFT_F32, parts, width), (tft_weight_start){start, 0});
}

static int64_t sample_count(const tft_node *node)
{
    return tft_tensor_rows(tft_input_tensor(node, "x")) / 2;
}

static tft_error *infer(tft_node *node)
{
    TFT_TRY(infer_like_input(node));
    if (tft_builder_get_options(tft_node_builder(node))->training && sample_count(node) < 2)
        return tft_bad_input("a batch norm cannot train on a batch of one; each rank needs two samples");
    TFT_TRY(need(node, "gain", 2, 1));
    TFT_TRY(need(node, "bias", 2, 0));
    TFT_TRY(need(node, "mean", 2, 0));
    TFT_TRY(need(node, "variance", 2, 1));
    if (!whitens(node)) return NULL;
    TFT_TRY(need(node, "cross_gain", 1, 0));
    return need(node, "covariance", 1, 0);
}

/* The mean of `samples` over the batch, or else the running one. As in PyTorch, a running second moment is unbiased. */
static tft_value *statistic(const tft_node *node, const char *port, tft_value *samples, bool is_second_moment)
{
    tft_builder *builder = tft_node_builder(node);
    tft_value *running = tft_node_input(node, port);
    if (!tft_builder_get_options(builder)->training) return running;
    tft_value *mean = tft_mean(builder, samples, 0);
    double count = (double)sample_count(node);
    double momentum = tft_node_float(node, "momentum");
    tft_value *share = tft_scalar(builder, is_second_moment ? momentum * count / (count - 1) : momentum);
    tft_weight_set_next(running,
                        tft_ternary(builder, "multiply_add", mean, share, tft_scale(builder, running, 1 - momentum)));
    return mean;
}

static tft_value *exchange_parts(tft_builder *builder, tft_value *x)
{
    return tft_concat(builder, (tft_value *[]){imaginary_part(builder, x), real_part(builder, x)}, 2, -2);
}

/* x times the symmetric 2 x 2 matrix that has `diagonal`, and `cross` off it. */
static tft_value *apply_symmetric(tft_builder *builder, tft_value *x, tft_value *diagonal, tft_value *cross)
{
    return tft_ternary(builder, "multiply_add", x, diagonal, tft_multiply(builder, exchange_parts(builder, x), cross));
}

/* The inverse root of [a, c; c, b] is [b + s, -c; -c, a + s] / (s t), where s^2 is its determinant and
 * t^2 = a + b + 2s. Parts that are nearly proportional leave only rounding in the determinant, so it is kept above
 * what epsilon adds. */
static tft_value *whiten(const tft_node *node, tft_value *centred, tft_value *variance)
{
    tft_builder *builder = tft_node_builder(node);
    tft_value *products = tft_multiply(builder, real_part(builder, centred), imaginary_part(builder, centred));
    tft_value *covariance = statistic(node, "covariance", products, true);
    tft_value *trace = tft_sum(builder, variance, -2);
    tft_value *determinant = tft_binary(
        builder, "subtract", tft_multiply(builder, real_part(builder, variance), imaginary_part(builder, variance)),
        tft_multiply(builder, covariance, covariance));
    tft_value *least = tft_scale(builder, trace, tft_node_float(node, "epsilon") / 2);
    tft_value *s = tft_unary(builder, "sqrt", tft_binary(builder, "maximum", determinant, least));
    tft_value *t = tft_unary(builder, "sqrt", tft_ternary(builder, "multiply_add", s, tft_scalar(builder, 2), trace));
    tft_value *turned = apply_symmetric(builder, centred, tft_add(builder, exchange_parts(builder, variance), s),
                                        tft_scale(builder, covariance, -1));
    return tft_binary(builder, "divide", turned, tft_multiply(builder, s, t));
}

static void decompose(tft_node *node, tft_builder *builder)
{
    tft_value *x = tft_node_input(node, "x");
    tft_value *gain = tft_node_input(node, "gain");
    x = TFT_RESHAPE(builder, x, -1, 2, tft_size(x, -1));
    tft_value *centred = tft_binary(builder, "subtract", x, statistic(node, "mean", x, false));
    tft_value *variance = tft_add(builder, statistic(node, "variance", tft_multiply(builder, centred, centred), true),
                                  tft_scalar(builder, tft_node_float(node, "epsilon")));
    tft_value *scaled =
        whitens(node)
            ? apply_symmetric(builder, whiten(node, centred, variance), gain, tft_node_input(node, "cross_gain"))
            : tft_multiply(builder, centred, tft_binary(builder, "divide", gain, tft_unary(builder, "sqrt", variance)));
    tft_value *y = tft_add(builder, scaled, tft_node_input(node, "bias"));
    tft_node_define(node, NULL, tft_reshape_like(builder, y, tft_node_output(node, NULL)));
}

static const tft_op op = {
    sizeof op,
    TFT_OP_PURE,
    "complex_batch_norm",
    "Each complex feature brought to mean 0 and variance 1 over the batch, then scaled and shifted\n"
    "Outside training it uses the running statistics that training kept.",
    TFT_PORTS(COMPLEX_INPUT, {"gain", TFT_PORT_WEIGHT, "Of each part; 1 at first"}, {"bias", TFT_PORT_WEIGHT},
              {"cross_gain", TFT_PORT_WEIGHT, "For whiten: from each part to the other; 0 at first"},
              {"mean", TFT_PORT_WEIGHT, "Running"}, {"variance", TFT_PORT_WEIGHT, "Running, of each part"},
              {"covariance", TFT_PORT_WEIGHT, "For whiten: running, between the parts"}),
    TFT_PORTS({"y"}),
    TFT_ATTRS({"norm", TFT_ATTR_STRING, .limits = "parts|whiten",
               .doc = "parts scales each part alone, and whiten also removes their correlation"},
              {"epsilon", TFT_ATTR_FLOAT, .fallback = "1e-5", .limits = "1e-12..1", .doc = "Added to each variance"},
              {"momentum", TFT_ATTR_FLOAT, .fallback = "0.1", .limits = "0..1",
               .doc = "The share of each batch in the running statistics"}),
    .infer = infer,
    .decompose = decompose,
};

tft_error *register_batch_norm(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}
