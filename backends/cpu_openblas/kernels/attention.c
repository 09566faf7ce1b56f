/* attend and its backward pass, one sample an item. */
#include "softmax.h"

typedef struct state {
    job work;
    int64_t queries, keys, width, heads, depth;
    bool causal;
    const tft_tensor *query, *key_value, *mask, *y, *shares, *d_y, *d_query, *d_key_value;
} state;

static void softmax_visible(const state *s, int64_t sample, int64_t query, float *scores)
{
    const float *mask = row_of(s->mask, sample);
    int64_t visible = s->causal ? tft_max(s->keys - s->queries + query + 1, 0) : s->keys;
    float scale = 1 / sqrtf((float)s->depth);
    for (int64_t key = 0; key < visible; key++) scores[key] *= scale;
    for (int64_t key = visible; key < s->keys; key++) scores[key] = -INFINITY;
    for (int64_t key = 0; mask && key < s->mask->shape[1]; key++)
        scores[key] = mask[key] == 0 ? -INFINITY : scores[key];
    softmax_row(scores, s->keys);
}

static void add_share(const state *s, tile mean, const float *shares)
{
    float weight = 1 / (float)s->heads;
    for (int64_t i = 0; i < mean.rows * mean.width; i += LANES)
        store(mean.data + i, load(mean.data + i) + weight * load(shares + i));
}

static void forward_sample(const void *argument, int64_t sample, int worker)
{
    const state *s = argument;
    float *scratch = scratch_of(&s->work, worker);
    tile mean = take_tile(&scratch, s->queries, s->keys);
    tile scores = take_tile(&scratch, s->queries, s->keys);
    const float *key_value = row_of(s->key_value, sample * s->keys);
    int64_t stride = s->width + s->depth;
    fill_tile(mean, NULL, 0);
    for (int64_t head = 0; head < s->heads; head++) {
        if (s->shares) scores.data = row_of(s->shares, (sample * s->heads + head) * s->queries);
        const float *query = row_of(s->query, sample * s->queries) + head * s->depth;
        blas_product(&s->work, (tft_cpu_product){s->queries, s->keys, s->depth, query, key_value + head * s->depth,
                                                 scores.data, s->width, stride, scores.width, .transpose_b = true});
        for (int64_t row = 0; row < s->queries; row++) softmax_visible(s, sample, row, tile_row(scores, row));
        add_share(s, mean, scores.data);
    }
    blas_product(&s->work, (tft_cpu_product){s->queries, s->depth, s->keys, mean.data, key_value + s->width,
                                             row_of(s->y, sample * s->queries), mean.width, stride, s->depth});
}

static void softmax_backward(const state *s, const float *shares, tile d_mean, tile d_scores)
{
    float scale = 1 / sqrtf((float)s->depth) / (float)s->heads;
    for (int64_t row = 0; row < s->queries; row++, shares += d_mean.width) {
        const float *d_row = tile_row(d_mean, row);
        float expected = dot(shares, d_row, s->keys);
        for (int64_t key = 0; key < s->keys; key++)
            tile_row(d_scores, row)[key] = shares[key] * (d_row[key] - expected) * scale;
    }
}

static void backward_sample(const void *argument, int64_t sample, int worker)
{
    const state *s = argument;
    float *scratch = scratch_of(&s->work, worker);
    tile mean = take_tile(&scratch, s->queries, s->keys);
    tile d_mean = take_tile(&scratch, s->queries, s->keys);
    tile d_scores = take_tile(&scratch, s->queries, s->keys);
    const float *query = row_of(s->query, sample * s->queries);
    const float *key_value = row_of(s->key_value, sample * s->keys);
    const float *d_y = row_of(s->d_y, sample * s->queries);
    float *d_query = row_of(s->d_query, sample * s->queries);
    float *d_key_value = row_of(s->d_key_value, sample * s->keys);
    int64_t stride = s->width + s->depth;
    fill_tile(mean, NULL, 0);
    blas_product(&s->work, (tft_cpu_product){s->queries, s->keys, s->depth, d_y, key_value + s->width, d_mean.data,
                                             s->depth, stride, mean.width, .transpose_b = true});
    for (int64_t head = 0; head < s->heads; head++) {
        const float *shares = row_of(s->shares, (sample * s->heads + head) * s->queries);
        int64_t column = head * s->depth;
        add_share(s, mean, shares);
        softmax_backward(s, shares, d_mean, d_scores);
        blas_product(&s->work, (tft_cpu_product){s->queries, s->depth, s->keys, d_scores.data, key_value + column,
                                                 d_query + column, mean.width, stride, s->width});
        blas_product(&s->work,
                     (tft_cpu_product){s->keys, s->depth, s->queries, d_scores.data, query + column,
                                       d_key_value + column, mean.width, s->width, stride, .transpose_a = true});
    }
    blas_product(&s->work, (tft_cpu_product){s->keys, s->depth, s->queries, mean.data, d_y, d_key_value + s->width,
                                             mean.width, s->depth, stride, .transpose_a = true});
}

static int64_t workspace_bytes(const tft_call *call)
{
    int64_t queries = tft_size(tft_node_input(call->node, "query"), 1);
    return scratch_bytes(call, 3 * queries * padded(tft_size(tft_node_input(call->node, "key_value"), 1)));
}

static tft_error *prepare(tft_call *call)
{
    state s = {PORT(query),  PORT(key_value), PORT(mask),    PORT(y),
               PORT(shares), PORT(d_y),       PORT(d_query), PORT(d_key_value)};
    s.queries = s.query->shape[1];
    s.keys = s.key_value->shape[1];
    s.width = s.query->shape[2];
    s.heads = tft_node_int(call->node, "heads");
    s.depth = s.width / s.heads;
    s.causal = tft_node_int(call->node, "causal");
    s.work = (job){s.y ? forward_sample : backward_sample, s.query->shape[0]};
    return keep_job(call, &s, sizeof s);
}

tft_error *FOR_ISA(register_attention)(tft_registry *registry)
{
    TFT_TRY(ADD_KERNEL(registry, .op = "attend", .flags = TFT_KERNEL_TUNED, .workspace_bytes = workspace_bytes,
                       .prepare = prepare));
    return ADD_KERNEL(registry, .op = "attend_backward", .flags = TFT_KERNEL_TUNED, .workspace_bytes = workspace_bytes,
                      .prepare = prepare);
}
