/* A forecast as a correction to a learned blend of the last K seasons.
 *
 *     profile = the mean of the K past values at the step's point of the season
 *     y       = profile + (GAIN W x + b[step] + persistence slope[step]) . terms + spread forecast
 *
 * The terms are each of those values less the profile; how far the last step, the last quarter season and the
 * last season were from the profile; the profile; and 1. `spread` is the mean change over a season as a share of
 * the mean deviation. A network alone needs many thousands of steps to copy a season to within 1%, and 16 bits
 * cannot hold that. Here the copying is exact, and the network only chooses.
 *
 * The loss hardly notices a very regular series, whose errors are all small, so the network is slow to single it
 * out. The persistence does that from the first step. It is 1/2 plus the correlation between the changes over one
 * season and those of the season before: 0 for noise around a fixed profile, 1/2 for a profile that wanders, and
 * 3/2 for a trend. Its slope starts as 1 for the last season, and 0 for the other terms.
 *
 * Attention no longer has to find the season, so its weights alone would hide that the forecast uses it. The
 * output `attention` adds the size of the blend's weight on each past season, and sums to 1 again. */
#include "nn.h"

enum { OTHER_TERMS = 5, LAGS_TO_JUDGE = 3, STEP_LAGS = 3 };

/* Adam moves each weight about equally far, so without this the blend would follow the noise of a batch. */
#define GAIN 0.25
/* A slope has no other weights beside it to share the way. */
#define SLOPE_GAIN 3
/* Gives a flat past a spread of 1. */
#define SPREAD_FLOOR 0.01
#define SQUARES_FLOOR 1e-6

typedef struct blend {
    tft_builder *builder;
    int64_t batch, targets, lookback, horizon, season, lags;
    tft_value *past;  /* [batch, target, time] */
    tft_value *valid; /* [batch, 1, time], or NULL */
} blend;

/* With no season there are no lags, and the forecast passes as it is. A season too long for the past to hold one
 * and a half means closely spaced readings, and then the last few steps stand in for seasons. */
static blend measure(const tft_node *node)
{
    const tft_value *forecast = tft_node_input(node, "forecast");
    int tagged = 0;
    const int64_t *tag = tft_value_tag(tft_node_input(node, "past"), "season", &tagged);
    blend b = {tft_node_builder(node), tft_size(forecast, 0), tft_size(forecast, 2),
               tft_size(tft_node_input(node, "past"), 1), tft_size(forecast, 1)};
    b.season = tagged ? tag[0] : 1;
    if (tft_node_has(node, "season")) b.season = tft_node_int(node, "season");
    if (b.season == 1 || b.lookback < 2) return b;
    bool holds_seasons = 2 * b.lookback >= 3 * b.season;
    b.lags =
        tft_min(holds_seasons ? b.lookback / b.season : tft_min(b.lookback, STEP_LAGS), tft_node_int(node, "lags"));
    if (!holds_seasons) b.season = 1;
    return b;
}

static bool shapes_fit(const tft_node *node, const blend *b)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    const tft_tensor *past = tft_input_tensor(node, "past");
    const tft_tensor *mask = tft_input_tensor(node, "mask");
    tft_tensor steps = TFT_TENSOR(TFT_F32, b->batch, b->lookback);
    const tft_tensor *attention = tft_input_tensor(node, "attention");
    tft_tensor positions = TFT_TENSOR(TFT_F32, b->batch, b->horizon, b->lookback + b->horizon);
    if (attention && !tft_tensor_same_shape(attention, &positions)) return false;
    if (mask && !tft_tensor_same_shape(mask, &steps)) return false;
    if (tft_input_tensor(node, "forecast")->rank != 4 || x->rank != 3 || past->rank != 3) return false;
    return x->shape[0] == b->batch && x->shape[1] == b->horizon && past->shape[0] == b->batch &&
           past->shape[2] >= b->targets;
}

static tft_error *infer(tft_node *node)
{
    blend b = measure(node);
    if (b.lags && !shapes_fit(node, &b)) {
        return tft_bad_input("the forecast %s, x %s, the past %s and any mask or attention do not fit each other",
                             tft_tensor_text(tft_input_tensor(node, "forecast")).text,
                             tft_tensor_text(tft_input_tensor(node, "x")).text,
                             tft_tensor_text(tft_input_tensor(node, "past")).text);
    }
    int64_t outputs = b.targets * (b.lags + OTHER_TERMS);
    int64_t width = tft_size(tft_node_input(node, "x"), -1);
    const tft_weight_start zero = {0};
    if (b.lags) TFT_TRY(tft_node_need_weight(node, "weight", TFT_TENSOR(TFT_F32, outputs, width), zero));
    TFT_TRY(quantize_matrix(node, "weight"));
    if (b.lags) TFT_TRY(tft_node_need_weight(node, "bias", TFT_TENSOR(TFT_F32, b.horizon, outputs), zero));
    if (b.lags >= LAGS_TO_JUDGE)
        TFT_TRY(tft_node_need_weight(node, "slope", TFT_TENSOR(TFT_F32, b.horizon, outputs), zero));
    const tft_tensor *attention = tft_input_tensor(node, "attention");
    if (attention) TFT_TRY(tft_node_set_output(node, "attention", tft_tensor_like(attention, TFT_F32)));
    return tft_node_set_output(node, NULL, tft_tensor_like(tft_input_tensor(node, "forecast"), TFT_F32));
}

static tft_value *minus(const blend *b, tft_value *x, tft_value *y)
{
    return tft_binary(b->builder, "subtract", x, y);
}

static tft_value *masked(const blend *b, tft_value *x, tft_value *valid)
{
    return valid ? tft_multiply(b->builder, x, valid) : x;
}

/* 0 where nothing is valid. */
static tft_value *valid_mean(const blend *b, tft_value *x, tft_value *valid, int axis)
{
    tft_builder *builder = b->builder;
    if (!valid) return tft_mean(builder, x, axis);
    tft_value *count = tft_binary(builder, "maximum", tft_sum(builder, valid, axis), tft_scalar(builder, 1));
    return tft_binary(builder, "divide", tft_sum(builder, masked(b, x, valid), axis), count);
}

static tft_value *size_of(const blend *b, tft_value *x)
{
    return tft_binary(b->builder, "maximum", x, tft_scale(b->builder, x, -1));
}

static tft_value *mean_size(const blend *b, tft_value *x, tft_value *valid)
{
    return tft_add(b->builder, valid_mean(b, size_of(b, x), valid, 2), tft_scalar(b->builder, SPREAD_FLOOR));
}

/* Padding comes first, so a change is valid when its earlier end is. With no valid change the spread is 1. */
static tft_value *spread(const blend *b)
{
    tft_builder *builder = b->builder;
    int64_t count = b->lookback - b->season;
    tft_value *valid = b->valid ? tft_slice(builder, b->valid, 2, 0, count) : NULL;
    tft_value *later = tft_slice(builder, b->past, 2, b->season, count);
    tft_value *change = mean_size(b, minus(b, later, tft_slice(builder, b->past, 2, 0, count)), valid);
    tft_value *deviation = mean_size(b, minus(b, later, valid_mean(b, b->past, b->valid, 2)), valid);
    return TFT_RESHAPE(builder, tft_binary(builder, "divide", change, deviation), b->batch, 1, b->targets, 1);
}

/* [batch, any, time] as [batch, any, lag, point of the season]. */
static tft_value *last_seasons(const blend *b, tft_value *x)
{
    int64_t steps = b->lags * b->season;
    tft_value *last = tft_slice(b->builder, x, 2, b->lookback - steps, steps);
    return TFT_RESHAPE(b->builder, last, b->batch, tft_size(x, 1), b->lags, b->season);
}

/* The terms as [batch, point of the season, target, term], with the profile last. */
static tft_value *season_terms(const blend *b)
{
    tft_builder *builder = b->builder;
    tft_value *seasons = last_seasons(b, b->past);
    tft_value *valid = b->valid ? last_seasons(b, b->valid) : NULL;
    tft_value *profile = valid_mean(b, seasons, valid, 2);
    tft_value *offsets = masked(b, minus(b, seasons, profile), valid);
    tft_value *latest = tft_slice(builder, offsets, 2, b->lags - 1, 1);
    int64_t quarter = tft_max(b->season / 4, 1);
    tft_value *parts[1 + OTHER_TERMS] = {
        offsets,
        tft_slice(builder, latest, 3, b->season - 1, 1),
        tft_mean(builder, tft_slice(builder, latest, 3, b->season - quarter, quarter), 3),
        tft_mean(builder, latest, 3),
        tft_scalar(builder, 1),
        profile,
    };
    for (int i = 1; i < OTHER_TERMS; i++) parts[i] = tft_broadcast(builder, parts[i], *tft_value_tensor(profile));
    const int64_t order[] = {0, 3, 1, 2};
    return TFT_APPLY(builder, "permute", TFT_IN("x", tft_concat(builder, parts, TFT_COUNT(parts), 2)),
                     TFT_INTS("order", order, TFT_COUNT(order)));
}

/* Repeats the season's terms over the horizon. */
static tft_value *horizon_terms(const blend *b)
{
    tft_builder *builder = b->builder;
    int64_t repeats = tft_divide_up(b->horizon, b->season);
    int64_t terms = b->lags + OTHER_TERMS;
    tft_value *season = TFT_RESHAPE(builder, season_terms(b), b->batch, 1, b->season, b->targets, terms);
    tft_value *all =
        tft_broadcast(builder, season, TFT_TENSOR(TFT_F32, b->batch, repeats, b->season, b->targets, terms));
    all = TFT_RESHAPE(builder, all, b->batch, repeats * b->season, b->targets, terms);
    return tft_slice(builder, all, 1, 0, b->horizon);
}

/* As [batch, 1, target, 1]. It is 0 for a flat past, and where no pair of changes is valid. */
static tft_value *persistence(const blend *b)
{
    tft_builder *builder = b->builder;
    int64_t count = b->lookback - 2 * b->season;
    tft_value *valid = b->valid ? tft_slice(builder, b->valid, 2, 0, count) : NULL;
    tft_value *middle = tft_slice(builder, b->past, 2, b->season, count);
    tft_value *earlier = minus(b, middle, tft_slice(builder, b->past, 2, 0, count));
    tft_value *later = minus(b, tft_slice(builder, b->past, 2, 2 * b->season, count), middle);
    tft_value *squares = tft_ternary(builder, "multiply_add", earlier, earlier, tft_multiply(builder, later, later));
    tft_value *above =
        tft_ternary(builder, "multiply_add", earlier, tft_scale(builder, later, 2), tft_scale(builder, squares, 0.5));
    tft_value *below = tft_add(builder, valid_mean(b, squares, valid, 2), tft_scalar(builder, SQUARES_FLOOR));
    tft_value *ratio = tft_binary(builder, "divide", valid_mean(b, above, valid, 2), below);
    return TFT_RESHAPE(builder, ratio, b->batch, 1, b->targets, 1);
}

/* What the weights are before the network has its say, as [batch or 1, step, target, term]. */
static tft_value *resting_weights(const tft_node *node, const blend *b)
{
    tft_builder *builder = b->builder;
    int64_t count = b->lags + OTHER_TERMS;
    tft_tensor shape = TFT_TENSOR(TFT_F32, 1, b->horizon, b->targets, count);
    tft_value *bias = tft_reshape(builder, tft_node_input(node, "bias"), shape);
    float *last = tft_builder_alloc(builder, count, sizeof *last);
    if (!last || b->lags < LAGS_TO_JUDGE) return bias;
    last[b->lags - 1] = 1;
    tft_value *slope =
        tft_ternary(builder, "multiply_add", tft_reshape(builder, tft_node_input(node, "slope"), shape),
                    tft_scalar(builder, SLOPE_GAIN), tft_builder_constant(builder, TFT_TENSOR(TFT_F32, count), last));
    return tft_ternary(builder, "multiply_add", persistence(b), slope, bias);
}

/* [batch, step, target, term] */
static tft_value *term_weights(const tft_node *node, const blend *b)
{
    tft_builder *builder = b->builder;
    int64_t count = b->lags + OTHER_TERMS;
    tft_value *chosen =
        TFT_APPLY(builder, "linear", PASS(node, "x"), PASS(node, "weight"), TFT_INT("width", b->targets * count),
                  TFT_INT("use_bias", false), TFT_INT("narrow", false));
    chosen = TFT_RESHAPE(builder, chosen, b->batch, b->horizon, b->targets, count);
    return tft_ternary(builder, "multiply_add", chosen, tft_scalar(builder, GAIN), resting_weights(node, b));
}

static tft_value *blended(const blend *b, tft_value *forecast, tft_value *weights)
{
    tft_builder *builder = b->builder;
    tft_value *terms = horizon_terms(b);
    int64_t count = tft_size(terms, -1);
    /* A share of the profile with each term saves a kernel on the path from x to the loss. */
    tft_value *share = tft_scale(builder, tft_slice(builder, terms, 3, count - 1, 1), 1.0 / (double)count);
    tft_value *centre = tft_sum(builder, tft_ternary(builder, "multiply_add", weights, terms, share), 3);
    return tft_reshape_like(builder, tft_ternary(builder, "multiply_add", forecast, spread(b), centre), forecast);
}

/* [batch or 1, step, 1, lag, point of the season]: 1 at the valid past values that each step blends. */
static tft_value *blended_positions(const blend *b)
{
    tft_builder *builder = b->builder;
    float *same = tft_builder_alloc(builder, b->horizon * b->season, sizeof *same);
    if (!same) return NULL;
    for (int64_t step = 0; step < b->horizon; step++) same[step * b->season + step % b->season] = 1;
    tft_value *picks = tft_builder_constant(builder, TFT_TENSOR(TFT_F32, 1, b->horizon, 1, 1, b->season), same);
    picks = tft_broadcast(builder, picks, TFT_TENSOR(TFT_F32, 1, b->horizon, 1, b->lags, b->season));
    if (!b->valid) return picks;
    return masked(b, picks, TFT_RESHAPE(builder, last_seasons(b, b->valid), b->batch, 1, 1, b->lags, b->season));
}

/* A past value has its own term's weight, and its share of all that the profile gets. */
static tft_value *with_attention(const blend *b, tft_value *attention, tft_value *weights)
{
    tft_builder *builder = b->builder;
    tft_value *one = tft_scalar(builder, 1);
    tft_value *picks = blended_positions(b);
    weights = TFT_RESHAPE(builder, weights, b->batch, b->horizon, b->targets, b->lags + OTHER_TERMS, 1);
    tft_value *own = tft_multiply(builder, tft_slice(builder, weights, 3, 0, b->lags), picks);
    tft_value *profile = tft_add(builder, tft_slice(builder, weights, 3, b->lags + OTHER_TERMS - 1, 1), one);
    tft_value *shared = tft_binary(builder, "divide", minus(b, profile, tft_sum(builder, own, 3)),
                                   tft_binary(builder, "maximum", tft_sum(builder, picks, 3), one));
    tft_value *sizes = tft_mean(builder, size_of(b, tft_ternary(builder, "multiply_add", shared, picks, own)), 2);

    int64_t steps = b->lags * b->season;
    int64_t earlier = b->lookback - steps;
    tft_value *parts[] = {tft_zeros(builder, TFT_TENSOR(TFT_F32, b->batch, b->horizon, tft_max(earlier, 1))),
                          TFT_RESHAPE(builder, sizes, b->batch, b->horizon, steps),
                          tft_zeros(builder, TFT_TENSOR(TFT_F32, b->batch, b->horizon, b->horizon))};
    tft_value *placed = earlier ? tft_concat(builder, parts, 3, 2) : tft_concat(builder, parts + 1, 2, 2);
    tft_value *both = tft_add(builder, attention, placed);
    return tft_reshape_like(builder, tft_binary(builder, "divide", both, tft_sum(builder, both, 2)), attention);
}

static void decompose(tft_node *node, tft_builder *builder)
{
    blend b = measure(node);
    tft_value *y = tft_node_input(node, "forecast");
    tft_value *attention = tft_node_input(node, "attention");
    if (b.lags) {
        int count = 0;
        const int64_t *quantiles = tft_value_tag(y, "quantile_billionths", &count);
        b.past = tft_swap(builder, tft_slice(builder, tft_node_input(node, "past"), 2, 0, b.targets), 1, 2);
        if (mask_of(node)) b.valid = TFT_RESHAPE(builder, mask_of(node), b.batch, 1, b.lookback);
        tft_value *weights = term_weights(node, &b);
        y = blended(&b, y, weights);
        if (quantiles) tft_value_set_tag(y, "quantile_billionths", quantiles, count);
        if (attention) attention = with_attention(&b, attention, weights);
    }
    tft_node_define(node, NULL, y);
    if (attention) tft_node_define(node, "attention", attention);
}

static const tft_op op = {
    sizeof op,
    TFT_OP_PURE,
    "seasonal_blend",
    "Makes a forecast a correction to a learned blend of the last seasons\n"
    "With under a season and a half of past, it blends the last three steps. With a season of 1, it does nothing.",
    TFT_PORTS({"forecast", .doc = "[batch, step, target, quantile], from a quantile_head"},
              {"x", .doc = "[batch, step, width], which chooses the blend"},
              {"past", .doc = "[batch, time, variable], with the targets first"},
              {"mask", TFT_PORT_OPTIONAL, "[batch, time], 0 where the past was padded"},
              {"attention", TFT_PORT_OPTIONAL, "[batch, step, past and future step]"}, WEIGHT("weight"), WEIGHT("bias"),
              WEIGHT("slope")),
    TFT_PORTS({"y"},
              {"attention", TFT_PORT_OPTIONAL, "That input, with the blend's weights on the past seasons added"}),
    TFT_ATTRS({"lags", TFT_ATTR_INT, .limits = "0..1000", .doc = "The most past seasons to blend"},
              {"season", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..2000000000",
               .doc = "Steps in a season; by default what the source of `past` says"},
              QUANTIZE_ATTR),
    .infer = infer,
    .decompose = decompose,
};

tft_error *register_seasonal(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}
