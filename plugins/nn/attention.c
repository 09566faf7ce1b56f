/* Multi-head attention with no biases. With `shared_value` it is the interpretable form of Lim et al.,
 * section 4.4: the heads' weights are averaged and applied to one value of width d = H / heads.
 *
 *     A_k[t, s] = softmax over s of (Wq_k query_t) . (Wk_k memory_s) / sqrt(d)
 *
 * The queries are the last positions of the memory, so under `causal` the last query sees all of it.
 * A query that may see nothing attends to nothing. */
#include "nn.h"

static tft_error *check_inputs(const tft_node *node)
{
    const tft_tensor *query = tft_input_tensor(node, "query");
    const tft_tensor *memory = tft_input_tensor(node, "memory");
    const tft_tensor *mask = tft_input_tensor(node, "mask");
    if (query->rank != 3 || memory->rank != 3 || query->shape[0] != memory->shape[0]) {
        return tft_bad_input("query and memory must both be [batch, time, width], not %s and %s",
                             tft_tensor_text(query).text, tft_tensor_text(memory).text);
    }
    if (mask && (mask->rank != 2 || mask->shape[0] != memory->shape[0] || mask->shape[1] > memory->shape[1])) {
        return tft_bad_input("the mask %s does not fit the memory %s", tft_tensor_text(mask).text,
                             tft_tensor_text(memory).text);
    }
    int64_t heads = tft_node_int(node, "heads");
    if (query->shape[2] % heads == 0) return NULL;
    return tft_bad_input("heads is %lld, which does not divide width %lld", (long long)heads,
                         (long long)query->shape[2]);
}

static tft_error *infer_attention(tft_node *node)
{
    TFT_TRY(check_inputs(node));
    const tft_tensor *query = tft_input_tensor(node, "query");
    const tft_tensor *memory = tft_input_tensor(node, "memory");
    int64_t width = query->shape[2];
    int64_t value_width = tft_node_int(node, "shared_value") ? width / tft_node_int(node, "heads") : width;
    TFT_TRY(need_matrix(node, "query_weight", 0, width, width));
    TFT_TRY(need_matrix(node, "key_weight", 0, width, memory->shape[2]));
    TFT_TRY(need_matrix(node, "value_weight", 0, value_width, memory->shape[2]));
    TFT_TRY(need_matrix(node, "output_weight", 0, width, value_width));
    TFT_TRY(tft_node_set_output(node, "y", tft_tensor_like(query, tft_node_compute_type(node))));
    tft_tensor weights = with_width(query, memory->shape[1], TFT_F32);
    weights.axes[2] = "memory";
    return tft_node_set_output(node, "weights", weights);
}

static tft_value *project(const tft_node *node, const char *input, const char *weight)
{
    return dense(tft_node_builder(node), tft_node_input(node, input), tft_node_input(node, weight), NULL);
}

/* From [batch, time, H] to [batch, heads, time, d]. */
static tft_value *by_head(const tft_node *node, tft_builder *builder, tft_value *x)
{
    return tft_swap(builder, TFT_RESHAPE(builder, x, 0, 0, tft_node_int(node, "heads"), -1), 1, 2);
}

static tft_value *positions(tft_builder *builder, tft_tensor shape, int64_t first)
{
    int64_t count = tft_tensor_count(&shape);
    float *values = tft_builder_alloc(builder, count, sizeof *values);
    for (int64_t i = 0; values && i < count; i++) values[i] = (float)(first + i);
    return values ? tft_builder_constant(builder, shape, values) : NULL;
}

/* 1 where a query may see a key, in a shape that repeats to [batch, heads, queries, keys]. */
static tft_value *visibility(const tft_node *node, tft_builder *builder)
{
    int64_t queries = tft_size(tft_node_input(node, "query"), 1);
    int64_t keys = tft_size(tft_node_input(node, "memory"), 1);
    tft_value *visible = tft_scalar(builder, 1);
    if (tft_node_int(node, "causal")) {
        visible =
            tft_binary(builder, "greater", positions(builder, TFT_TENSOR(TFT_F32, queries, 1), keys - queries + 1),
                       positions(builder, TFT_TENSOR(TFT_F32, keys), 0));
    }
    tft_value *mask = mask_of(node);
    if (!mask) return visible;
    int64_t uncovered = keys - tft_size(mask, 1);
    tft_tensor rest = TFT_TENSOR(TFT_F32, tft_size(mask, 0), uncovered);
    tft_value *parts[] = {mask, uncovered ? tft_broadcast(builder, tft_scalar(builder, 1), rest) : NULL};
    tft_value *valid = TFT_RESHAPE(builder, tft_concat(builder, parts, TFT_COUNT(parts), 1), 0, 1, 1, keys);
    return tft_ternary(builder, "select", valid, visible, tft_scalar(builder, 0));
}

/* Defines the output `weights`, and returns each head's own. */
static tft_value *head_weights(tft_node *node, tft_builder *builder, tft_value *query, tft_value *key,
                               tft_value **out_mean)
{
    query = by_head(node, builder, query);
    tft_value *scores = tft_matmul(builder, query, transposed(builder, by_head(node, builder, key)));
    scores = tft_scale(builder, scores, 1 / sqrt((double)tft_size(query, -1)));
    tft_value *visible = visibility(node, builder);
    tft_value *weights =
        tft_unary(builder, "softmax", tft_ternary(builder, "select", visible, scores, tft_scalar(builder, -1e30)));
    weights = tft_multiply(builder, weights, visible);
    *out_mean = tft_reshape_like(builder, tft_mean(builder, weights, 1), tft_node_output(node, "weights"));
    tft_node_define(node, "weights", *out_mean);
    return weights;
}

static void decompose_attention(tft_node *node, tft_builder *builder)
{
    tft_value *mean = NULL;
    tft_value *query = project(node, "query", "query_weight");
    tft_value *weights = head_weights(node, builder, query, project(node, "memory", "key_weight"), &mean);
    tft_value *value = project(node, "memory", "value_weight");
    tft_value *attended = NULL;
    if (tft_node_int(node, "shared_value")) {
        attended = tft_matmul(builder, mean, value);
    } else {
        tft_value *each = tft_matmul(builder, weights, by_head(node, builder, value));
        attended = TFT_RESHAPE(builder, tft_swap(builder, each, 1, 2), 0, 0, -1);
    }
    tft_node_define(node, "y", dense(builder, attended, tft_node_input(node, "output_weight"), NULL));
}

/* `weights` keeps its decomposition, which costs nothing unless an explanation asks for it. */
static bool fuse_attention(tft_node *node, tft_builder *builder)
{
    if (!tft_node_int(node, "shared_value")) return false;
    tft_value *parts[] = {tft_node_input(node, "key_weight"), tft_node_input(node, "value_weight")};
    tft_value *key_value =
        dense(builder, tft_node_input(node, "memory"), tft_concat(builder, parts, TFT_COUNT(parts), 0), NULL);
    tft_value *query = project(node, "query", "query_weight");
    tft_value *attended = TFT_APPLY(builder, "attend", TFT_IN("query", query), TFT_IN("key_value", key_value),
                                    TFT_IN("mask", mask_of(node)), PASS_INT(node, "heads"), PASS_INT(node, "causal"));
    tft_node_define(node, "y", dense(builder, attended, tft_node_input(node, "output_weight"), NULL));
    tft_value *mean = NULL;
    head_weights(node, builder, query, tft_slice(builder, key_value, 2, 0, tft_size(query, 2)), &mean);
    return true;
}

static tft_error *infer_attend(tft_node *node)
{
    const tft_tensor *query = tft_input_tensor(node, "query");
    tft_dtype dtype = tft_node_compute_type(node);
    int64_t heads = tft_node_int(node, "heads");
    int64_t padded_keys = tft_round_up(tft_size(tft_node_input(node, "key_value"), 1), 16);
    TFT_TRY(tft_node_set_output(node, "y", with_width(query, query->shape[2] / heads, dtype)));
    return tft_node_set_output(node, "shares", TFT_TENSOR(dtype, query->shape[0], heads, query->shape[1], padded_keys));
}

static void attend_gradient(tft_node *node, tft_builder *builder)
{
    tft_node *backward = TFT_EMIT(builder, "attend_backward", PASS(node, "query"), PASS(node, "key_value"),
                                  TFT_IN("shares", tft_node_output(node, "shares")),
                                  TFT_IN("d_y", tft_output_gradient(node, "y")), PASS_INT(node, "heads"));
    tft_input_gradient(node, "query", tft_node_output(backward, "d_query"));
    tft_input_gradient(node, "key_value", tft_node_output(backward, "d_key_value"));
}

static tft_error *infer_attend_backward(tft_node *node)
{
    tft_dtype dtype = tft_node_compute_type(node);
    TFT_TRY(tft_node_set_output(node, "d_query", tft_tensor_like(tft_input_tensor(node, "query"), dtype)));
    return tft_node_set_output(node, "d_key_value", tft_tensor_like(tft_input_tensor(node, "key_value"), dtype));
}

static double attend_flops(const tft_node *node)
{
    const tft_value *key_value = tft_node_input(node, "key_value");
    double forward = row_flops(tft_node_input(node, "query"), tft_size(key_value, 1) * tft_size(key_value, 2));
    return tft_node_input(node, "d_y") ? 2 * forward : forward;
}

#define MASK_PORT                                                                                                     \
    {                                                                                                                 \
        "mask", TFT_PORT_OPTIONAL | TFT_PORT_NO_GRADIENT, "[batch, time]: 0 at padding, for the memory's first steps" \
    }
#define HEADS_ATTR                                                                       \
    {                                                                                    \
        "heads", TFT_ATTR_INT, .fallback = "1", .limits = "1..",                         \
                               .doc = "The number of heads, which must divide the width" \
    }
#define CAUSAL_ATTR                                                                                  \
    {                                                                                                \
        "causal", TFT_ATTR_BOOL,                                                                     \
            .fallback = "false",                                                                     \
            .doc = "Hide what comes after each query, taking the queries as the memory's last steps" \
    }

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_PURE, "attention", "Multi-head attention with no biases",
     TFT_PORTS({"query", .doc = "[batch, time, width]"}, {"memory", .doc = "[batch, time, width]"}, MASK_PORT,
               WEIGHT("query_weight"), WEIGHT("key_weight"), WEIGHT("value_weight"), WEIGHT("output_weight")),
     TFT_PORTS({"y"}, {"weights", .doc = "The mean over heads, [batch, query, memory]"}),
     TFT_ATTRS(HEADS_ATTR, CAUSAL_ATTR,
               {"shared_value", TFT_ATTR_BOOL, .fallback = "false",
                .doc = "Average the heads over one value, as the TFT does"},
               QUANTIZE_ATTR),
     .infer = infer_attention, .decompose = decompose_attention},
    {sizeof(tft_op), FUSED_OP, "attend",
     "Attention after its projections; each row of key_value is a key and then the shared value. It saves each head's "
     "weights as `shares`, padded with zeros to 16 keys",
     TFT_PORTS({"query"}, {"key_value"}, MASK_PORT), TFT_PORTS({"y"}, OPTIONAL("shares")),
     TFT_ATTRS(HEADS_ATTR, CAUSAL_ATTR), .infer = infer_attend, .gradient = attend_gradient, .flops = attend_flops},
    {sizeof(tft_op), FUSED_OP, "attend_backward", "The gradients of attend",
     TFT_PORTS({"query"}, {"key_value"}, {"shares"}, {"d_y"}), TFT_PORTS({"d_query"}, {"d_key_value"}),
     TFT_ATTRS(HEADS_ATTR), .infer = infer_attend_backward, .flops = attend_flops},
};

tft_error *register_attention(tft_registry *registry)
{
    TFT_TRY(TFT_REGISTRY_ADD_OPS(registry, ops));
    return add_rewrite(registry, "attention", "fuse scores, softmax and values", fuse_attention);
}
