/* The recipes of the blocks that work along time: the LSTM and attention. */
#include <math.h>

#include "recipes.h"

extern const char lstm_source[], attention_source[];

enum { MOST_CLUSTER = 8 };

typedef struct lstm_shape {
    int64_t steps_k, warps, own;
    int64_t ahead; /* how many steps of inputs a warp keeps under way; 0 when they go straight to registers */
} lstm_shape;

/* The shared memory for all but the weights: mailboxes, operands, and each warp's ring of inputs. */
static int64_t buffer_bytes(const tft_call *call, lstm_shape shape, bool backward)
{
    int64_t operand = tft_round_up(16 * shape.steps_k * real_bytes(call) * (backward ? 4 : 1), 128) + 64;
    int64_t ring = shape.warps * shape.ahead * (backward ? 6 : 4) * 16 * real_bytes(call);
    return 16 + 4 * shape.own * (2 * operand + ring);
}

/* About how many registers a thread needs for all but the weights that it holds. */
static int64_t other_registers(const tft_call *call, lstm_shape shape, bool backward)
{
    if (real_bytes(call) == 4) return (backward ? 100 : 84) + 36 * shape.own;
    return (backward ? 92 : 76) + (shape.ahead ? 0 : 6 * shape.own);
}

/* A launch is cut between blocks to stay clear of a watchdog, but one block runs the whole time loop. This is
 * about half a second of it on the slowest cards. */
static bool would_trip_watchdog(const tft_call *call, int64_t steps, int64_t width)
{
    const cuda_device *device = call->device;
    return device->has_watchdog && steps * (width * width + 4096) > (INT64_C(1) << 29);
}

/* A step is shortest with few warps to a block, so a small batch is spread over clusters, on up to half of
 * the card. A large batch fills the card without them. */
static int64_t guess_cluster(const tft_call *call, int64_t steps_k, int64_t batch)
{
    if (!(tft_cuda(call)->features & TFT_CUDA_CLUSTERS) || steps_k <= 4) return 1;
    int64_t room = tft_cuda(call)->multiprocessors / 2 / tft_divide_up(batch, 8);
    /* Weights that do not fit one block would come from L2 at every step. */
    int64_t needed =
        tft_divide_up(steps_k * steps_k * 4 * 256 * real_bytes(call), real_bytes(call) == 2 ? 280 << 10 : 140 << 10);
    int64_t wanted = tft_min(tft_max(tft_min(tft_divide_up(steps_k, 2), room), needed), MOST_CLUSTER);
    return tft_divide_up(steps_k, tft_divide_up(steps_k, wanted));
}

/* The variants after the guess are the sizes of the cluster, with one sequence for each lane and then two. */
static bool describe_lstm(const tft_call *call, int variant, tft_cuda_recipe *recipe)
{
    const tft_cuda_services *cuda = tft_cuda(call);
    const tft_tensor *first = tft_input_tensor(call->node, NULL);
    bool backward = port_tensor(call, "d_projected") != NULL;
    int64_t width = first->shape[2] / 4;
    int64_t steps_k = tft_divide_up(width, 16);
    int64_t cluster = variant ? (variant - 1) % MOST_CLUSTER + 1 : guess_cluster(call, steps_k, first->shape[0]);
    bool has_room = tft_divide_up(first->shape[0], 4) * cluster <= cuda->multiprocessors;
    if (would_trip_watchdog(call, first->shape[1], width)) return false;
    int64_t own = (variant ? variant <= MOST_CLUSTER : has_room) ? 1 : 2;
    int64_t warps = tft_divide_up(steps_k, cluster);
    lstm_shape shape = {steps_k, warps, own, 4};
    if (warps > 8 || 2 * buffer_bytes(call, shape, true) > cuda->shared_limit_bytes) shape.ahead = 2;
    if (cuda->compute < 80 || buffer_bytes(call, shape, true) > cuda->shared_limit_bytes) shape.ahead = 0;
    int64_t spare_registers = tft_min(255, 512 / tft_divide_up(warps, 4)) - other_registers(call, shape, backward);
    int64_t register_steps = tft_max(0, tft_min(spare_registers / (8 * real_bytes(call)), steps_k));
    int64_t step_bytes = warps * 4 * 256 * real_bytes(call);
    int64_t spare_bytes = cuda->shared_limit_bytes - buffer_bytes(call, shape, backward);
    int64_t shared_steps = tft_max(0, tft_min(spare_bytes / step_bytes, steps_k - register_steps));
    BEGIN(backward ? "lstm_backward" : "lstm", lstm_source);
    add_ports_split(call, recipe, " projected gates d_projected ", 4);
    DEFINE("BACKWARD", backward);
    DEFINE("BATCH", first->shape[0]);
    DEFINE("STEPS", first->shape[1]);
    DEFINE("WIDTH", width);
    DEFINE("OWN", own);
    DEFINE("AHEAD", shape.ahead);
    DEFINE("REGISTER_STEPS", register_steps);
    DEFINE("SHARED_STEPS", shared_steps);
    cuda->shape(recipe, tft_divide_up(first->shape[0], 4 * own) * cluster, (int)tft_min(32 * warps, 2048),
                buffer_bytes(call, shape, backward) + shared_steps * step_bytes, (int)cluster);
    return (cluster - 1) * warps < steps_k && buffer_bytes(call, shape, true) <= cuda->shared_limit_bytes;
}

/* From [batch, time, heads, depth] to [batch, heads, time, depth]. */
static tft_tensor by_head(const tft_tensor *tensor, int64_t heads)
{
    tft_tensor split = split_rows(tensor, heads);
    return swap_axes(&split, 1, 2);
}

static bool add_key_gradients(const tft_call *call, tft_cuda_recipe *recipe, const tft_tensor *d_scores,
                              const tft_tensor *mean)
{
    const tft_tensor *query = port_tensor(call, "query");
    const tft_tensor *d_key_value = port_tensor(call, "d_key_value");
    int64_t heads = d_scores->shape[1];
    tft_tensor deltas = columns_of(d_scores, 0, d_key_value->shape[1]);
    tft_tensor weights = columns_of(mean, 0, d_key_value->shape[1]);
    tft_tensor d_key = columns_of(d_key_value, 0, query->shape[2]);
    tft_tensor d_value = columns_of(d_key_value, query->shape[2], query->shape[2] / heads);
    tft_tensor queries = by_head(query, heads);
    deltas = swap_axes(&deltas, 2, 3);
    weights = swap_axes(&weights, 1, 2);
    d_key = by_head(&d_key, heads);
    return add_product(call, recipe, 0, &deltas, &queries, &d_key, NULL) &&
           add_product(call, recipe, 0, &weights, port_tensor(call, "d_y"), &d_value, NULL);
}

static void add_attention_inputs(const tft_call *call, tft_cuda_recipe *recipe, int64_t heads)
{
    const tft_tensor *key_value = port_tensor(call, "key_value");
    int64_t width = port_tensor(call, "query")->shape[2];
    tft_tensor key = columns_of(key_value, 0, width);
    tft_tensor value = columns_of(key_value, width, width / heads);
    key = split_rows(&key, heads);
    add_ports_split(call, recipe, " query d_query ", heads);
    TENSOR("key", &key);
    TENSOR("value", &value);
}

static int64_t attention_bytes(const tft_call *call, int64_t rows, int64_t keys, int64_t chunk, int64_t depth)
{
    int64_t padded_keys = tft_round_up(keys, chunk);
    return 2 * tile_bytes(call, rows + chunk, depth) + tile_bytes(call, rows, padded_keys) +
           4 * rows * (padded_keys + 8);
}

/* The keys in the fewest equal chunks that fit. */
static int64_t key_chunk(const tft_call *call, int64_t rows, int64_t keys, int64_t depth)
{
    int64_t chunk = tft_round_up(keys, 16);
    for (int64_t count = 2; chunk > 16; count++) {
        if (attention_bytes(call, rows, keys, chunk, depth) <= tft_cuda(call)->shared_limit_bytes) break;
        chunk = tft_round_up(tft_divide_up(keys, count), 16);
    }
    return chunk;
}

static bool describe_attention(const tft_call *call, int variant, tft_cuda_recipe *recipe)
{
    enum { MOST_KEYS = 2048 };
    const tft_tensor *query = port_tensor(call, "query");
    int64_t heads = tft_node_int(call->node, "heads");
    int64_t depth = query->shape[2] / heads;
    int64_t keys = port_tensor(call, "key_value")->shape[1];
    if (keys > MOST_KEYS) return false;
    int64_t padded_keys = tft_round_up(keys, 16);
    bool crowded = query->shape[0] * tft_divide_up(query->shape[1], 16) > 2 * (int64_t)tft_cuda(call)->multiprocessors;
    int64_t rows = (variant % 2 == 0) == (crowded && query->shape[1] > 16 && keys <= 512) ? 32 : 16;
    bool backward = port_tensor(call, "d_y") != NULL;
    int64_t chunk = key_chunk(call, rows, keys, depth);
    BEGIN(backward ? "attend_backward" : "attend", attention_source);
    add_attention_inputs(call, recipe, heads);
    DEFINE("BACKWARD", backward);
    DEFINE("ROWS", rows);
    DEFINE("QUERIES", query->shape[1]);
    DEFINE("KEYS", keys);
    DEFINE("KEY_CHUNK", chunk);
    DEFINE("HEADS", heads);
    DEFINE("DEPTH", depth);
    DEFINE("CAUSAL", tft_node_int(call->node, "causal"));
    tft_cuda_float(call, recipe, "SCALE", 1 / sqrt((double)depth));
    tft_tensor d_scores =
        TFT_TENSOR(tft_node_compute_type(call->node), query->shape[0], heads, query->shape[1], padded_keys);
    tft_tensor mean = TFT_TENSOR(d_scores.dtype, query->shape[0], query->shape[1], padded_keys);
    if (backward) {
        tft_cuda(call)->scratch(recipe, &d_scores);
        tft_cuda(call)->scratch(recipe, &mean);
        TENSOR("d_scores", &d_scores);
        TENSOR("mean", &mean);
    }
    SHAPE(query->shape[0] * tft_divide_up(query->shape[1], rows), (variant < 2) == crowded ? 256 : 512,
          attention_bytes(call, rows, keys, chunk, depth));
    return !backward || add_key_gradients(call, recipe, &d_scores, &mean);
}

tft_error *register_sequence_blocks(tft_registry *registry)
{
    static const tft_cuda_kernel lstm = {describe_lstm, 1 + 2 * MOST_CLUSTER};
    static const tft_cuda_kernel attention = {describe_attention, 4};
    const uint32_t flags = TFT_KERNEL_TUNED | TFT_KERNEL_ANY_STRIDES;
    TFT_TRY(tft_cuda_add_kernel(registry, "lstm_scan", "time_loop", flags, &lstm));
    TFT_TRY(tft_cuda_add_kernel(registry, "lstm_scan_backward", "time_loop", flags, &lstm));
    TFT_TRY(tft_cuda_add_kernel(registry, "attend", "query_tiles", flags, &attention));
    return tft_cuda_add_kernel(registry, "attend_backward", "query_tiles", flags, &attention);
}
