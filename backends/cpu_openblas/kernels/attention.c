/* attend and its backward pass, one sample an item. */
#include "softmax.h"

typedef struct state {
    job work;
    int64_t queries, keys, width, heads, depth;
    bool causal;
    const tft_tensor *query, *key_value, *mask, *y, *shares, *d_y, *d_query, *d_key_value;
} state;

/* The scratch memory of one sample. */
typedef struct room {
    tile mean, scores, d_scores;
    float *left, *right, *result;
    multiplier by;
} room;

static void start_sample(const state *s, int worker, room *r)
{
    float *scratch = scratch_of(&s->work, worker);
    r->mean = take_tile(&scratch, s->queries, s->keys);
    r->scores = take_tile(&scratch, s->queries, s->keys);
    r->d_scores = take_tile(&scratch, s->queries, s->keys);
    r->left = take_tile(&scratch, padded(s->queries), padded(s->keys) + s->depth).data;
    r->right = take_tile(&scratch, padded(tft_max(s->keys, s->queries)), s->depth).data;
    r->result = scratch;
    start_multiplier(&r->by, &s->work);
    fill_tile(r->mean, NULL, 0);
}

/* One head's columns of some rows. */
static matrix head_of(const state *s, const float *data, int64_t rows, int64_t stride)
{
    return (matrix){data, rows, s->depth, stride, 1};
}

static matrix by_query(const state *s, tile of)
{
    return (matrix){of.data, s->queries, s->keys, of.width, 1};
}

static matrix flipped(matrix of)
{
    return (matrix){of.data, of.depth, of.rows, of.depth_stride, of.row_stride};
}

/* out = left right^T, with its padding. */
static void multiply_to_tile(room *r, tile out, matrix left, matrix right)
{
    operand rows = pack_left(&r->by, r->left, left);
    multiply(&r->by, &(product){left.rows, out.width, left.depth, rows, pack_right(&r->by, r->right, right), out.data,
                                out.width});
}

/* out = left right, into one head's columns. */
static void multiply_to_head(room *r, float *out, int64_t stride, matrix left, matrix right)
{
    tile result = {r->result, padded(right.depth), left.rows};
    multiply_to_tile(r, result, left, flipped(right));
    for (int64_t row = 0; row < left.rows; row++) copy_floats(out + row * stride, tile_row(result, row), right.depth);
}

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
    room r;
    start_sample(s, worker, &r);
    const float *key_value = row_of(s->key_value, sample * s->keys);
    int64_t stride = s->width + s->depth;
    if (sample + 1 < s->work.count) wish_for(&r.by, key_value + s->keys * stride, s->keys * stride);
    for (int64_t head = 0; head < s->heads; head++) {
        if (s->shares) r.scores.data = row_of(s->shares, (sample * s->heads + head) * s->queries);
        const float *query = row_of(s->query, sample * s->queries) + head * s->depth;
        multiply_to_tile(&r, r.scores, head_of(s, query, s->queries, s->width),
                         head_of(s, key_value + head * s->depth, s->keys, stride));
        for (int64_t row = 0; row < s->queries; row++) softmax_visible(s, sample, row, tile_row(r.scores, row));
        add_share(s, r.mean, r.scores.data);
    }
    multiply_to_head(&r, row_of(s->y, sample * s->queries), s->depth, by_query(s, r.mean),
                     head_of(s, key_value + s->width, s->keys, stride));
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
    room r;
    start_sample(s, worker, &r);
    tile d_mean = r.scores;
    const float *query = row_of(s->query, sample * s->queries);
    const float *key_value = row_of(s->key_value, sample * s->keys);
    matrix d_y = head_of(s, row_of(s->d_y, sample * s->queries), s->queries, s->depth);
    float *d_query = row_of(s->d_query, sample * s->queries);
    float *d_key_value = row_of(s->d_key_value, sample * s->keys);
    int64_t stride = s->width + s->depth;
    wish_for(&r.by, d_key_value, s->keys * stride);
    if (sample + 1 < s->work.count) wish_for(&r.by, key_value + s->keys * stride, s->keys * stride);
    multiply_to_tile(&r, d_mean, d_y, head_of(s, key_value + s->width, s->keys, stride));
    for (int64_t head = 0; head < s->heads; head++) {
        const float *shares = row_of(s->shares, (sample * s->heads + head) * s->queries);
        int64_t column = head * s->depth;
        add_share(s, r.mean, shares);
        softmax_backward(s, shares, d_mean, r.d_scores);
        multiply_to_head(&r, d_query + column, s->width, by_query(s, r.d_scores),
                         head_of(s, key_value + column, s->keys, stride));
        multiply_to_head(&r, d_key_value + column, stride, flipped(by_query(s, r.d_scores)),
                         head_of(s, query + column, s->queries, s->width));
    }
    multiply_to_head(&r, d_key_value + s->width, stride, flipped(by_query(s, r.mean)), d_y);
}

static state describe(const tft_call *call)
{
    state s = {PORT(query),  PORT(key_value), PORT(mask),    PORT(y),
               PORT(shares), PORT(d_y),       PORT(d_query), PORT(d_key_value)};
    s.queries = s.query->shape[1];
    s.keys = s.key_value->shape[1];
    s.width = s.query->shape[2];
    s.heads = tft_node_int(call->node, "heads");
    s.depth = s.width / s.heads;
    s.causal = tft_node_int(call->node, "causal");
    s.work = (job){s.d_y ? backward_sample : forward_sample, s.query->shape[0]};
    return s;
}

static int64_t workspace_bytes(const tft_call *call)
{
    state s = describe(call);
    return scratch_bytes(call, 4 * padded(s.queries) * padded(s.keys) +
                                   3 * padded(tft_max(s.keys, s.queries)) * padded(s.depth));
}

static tft_error *prepare(tft_call *call)
{
    state s = describe(call);
    return keep_job(call, &s, sizeof s);
}

tft_error *FOR_ISA(register_attention)(tft_registry *registry)
{
    TFT_TRY(ADD_KERNEL(registry, .op = "attend", .flags = TFT_KERNEL_TUNED, .workspace_bytes = workspace_bytes,
                       .prepare = prepare));
    return ADD_KERNEL(registry, .op = "attend_backward", .flags = TFT_KERNEL_TUNED, .workspace_bytes = workspace_bytes,
                      .prepare = prepare);
}
