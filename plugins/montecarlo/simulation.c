/* The tensor operators that simulate paths. */
#include "simulation.h"

#include <tftrun/emit.h>

/* Of one contract in one training step. A lane's share must run within a display watchdog's time. */
#define MOST_PATH_STEPS (INT64_C(1) << 26)

const char *const payoff_names[3] = {"european", "asian", "geometric"};

path_rules read_rules(const tft_node *node)
{
    path_rules rules = {.is_euler = attr_is(node, "scheme", "euler"),
                        .antithetic = tft_node_int(node, "antithetic") != 0,
                        .control = tft_node_int(node, "control") != 0,
                        .greeks = tft_node_int(node, "greeks") != 0};
    for (int i = 0; i < TFT_COUNT(payoff_names); i++) {
        if (attr_is(node, "payoff", payoff_names[i])) rules.payoff = i;
    }
    rules.steps = rules.payoff == EUROPEAN && !rules.is_euler ? 1 : 64;
    if (tft_node_has(node, "steps")) rules.steps = (int)tft_node_int(node, "steps");
    return rules;
}

/* A path is proportional to its spot. So to normalise is to simulate the same paths again from another spot, which
 * serves as long as the payoff looks at one time only. */
tft_error *check_normalising(const tft_node *node)
{
    path_rules rules = read_rules(node);
    if (!tft_node_int(node, "normalise") || (rules.payoff == EUROPEAN && !rules.control && !rules.greeks)) return NULL;
    return tft_bad_input("normalise is for a european payoff, without control or greeks");
}

static tft_error *infer_path_sums(tft_node *node)
{
    return tft_node_set_output(node, NULL, TFT_TENSOR(TFT_F64, tft_node_int(node, "bundles"), ALL_SUMS));
}

static tft_error *infer_payoff_lanes(tft_node *node)
{
    int64_t frequencies = tft_node_int(node, "frequencies");
    int64_t rows = tft_tensor_rows(tft_input_tensor(node, "contracts"));
    return tft_node_set_output(node, NULL,
                               TFT_TENSOR(TFT_F32, rows, CONTRACT_LANES, frequencies ? 2 * frequencies : GROUP_PATHS));
}

/* Eight frequencies cost about as much as a step. */
static tft_error *check_request(const tft_node *node, int64_t frequencies)
{
    const tft_tensor *contracts = tft_input_tensor(node, "contracts");
    if (contracts->rank != 2 || contracts->shape[1] != CONTRACT_SIZE || contracts->dtype != TFT_F32)
        return tft_bad_input("contracts must be f32[batch,6], not %s", tft_tensor_text(contracts).text);
    TFT_TRY(check_normalising(node));
    int64_t most_paths = MOST_PATH_STEPS / (read_rules(node).steps + frequencies / 8);
    if (tft_node_int(node, "paths") <= most_paths) return NULL;
    return tft_bad_input("paths is %lld, and with these steps and bins one sample can have at most %lld",
                         (long long)tft_node_int(node, "paths"), (long long)most_paths);
}

static tft_value *apply_lanes(const tft_node *node, tft_value *contracts, const char *option, int64_t frequencies)
{
    tft_builder *builder = tft_node_builder(node);
    path_rules rules = read_rules(node);
    return TFT_APPLY(
        builder, "payoff_lanes", TFT_IN("contracts", contracts), TFT_IN("clock", tft_builder_clock(builder)),
        PATH_ARGS(rules, wants_fp64(node)), TFT_INT("paths", tft_node_int(node, "paths")), TFT_STRING("option", option),
        TFT_INT("frequencies", frequencies), TFT_FLOAT("spacing", frequencies ? tft_node_float(node, "spacing") : 0));
}

/* A call with a spot of 1 and no strike is worth exp(-d T). The spot is divided by how far the paths are from that. */
static tft_value *normalised(const tft_node *node, tft_builder *builder, tft_value *contracts)
{
    static const float unit_call[] = {[SPOT] = 1, [STRIKE] = 0};
    int64_t rows = tft_size(contracts, 0);
    tft_value *start = tft_broadcast(builder, tft_builder_constant(builder, TFT_TENSOR(TFT_F32, EXPIRY), unit_call),
                                     TFT_TENSOR(TFT_F32, rows, EXPIRY));
    tft_value *call_parts[] = {start, tft_slice(builder, contracts, 1, EXPIRY, CONTRACT_SIZE - EXPIRY)};
    tft_value *lanes = apply_lanes(node, tft_concat(builder, call_parts, 2, 1), "call", 0);
    tft_value *mean = tft_scale(builder, tft_sum(builder, TFT_RESHAPE(builder, lanes, rows, -1), 1),
                                1 / (double)tft_node_int(node, "paths"));
    tft_value *dividends = tft_multiply(builder, tft_slice(builder, contracts, 1, DIVIDEND, 1),
                                        tft_slice(builder, contracts, 1, EXPIRY, 1));
    tft_value *excess = tft_multiply(builder, mean, tft_unary(builder, "exp", dividends));
    tft_value *parts[] = {tft_binary(builder, "divide", tft_slice(builder, contracts, 1, SPOT, 1), excess),
                          tft_slice(builder, contracts, 1, STRIKE, CONTRACT_SIZE - STRIKE)};
    return tft_concat(builder, parts, 2, 1);
}

static tft_value *emit_lanes(const tft_node *node, tft_builder *builder, int64_t frequencies)
{
    tft_value *contracts = tft_node_input(node, "contracts");
    if (tft_node_int(node, "normalise")) contracts = normalised(node, builder, contracts);
    return apply_lanes(node, contracts, tft_node_string(node, "option"), frequencies);
}

static tft_error *infer_payoff_row(tft_node *node)
{
    long long bins = tft_node_int(node, "bins");
    long long paths = tft_node_int(node, "paths");
    TFT_TRY(check_request(node, 0));
    if (bins & (bins - 1)) return tft_bad_input("bins is %lld, which is no power of two", bins);
    if (paths % bins) return tft_bad_input("paths is %lld, which does not make whole rows of %lld bins", paths, bins);
    return tft_node_set_output(node, NULL, TFT_TENSOR(TFT_F32, tft_size(tft_node_input(node, NULL), 0), bins));
}

/* The lanes have summed the paths by their number modulo 1024, which `bins` divides. */
static void decompose_payoff_row(tft_node *node, tft_builder *builder)
{
    int64_t bins = tft_node_int(node, "bins");
    tft_value *lanes = emit_lanes(node, builder, 0);
    tft_value *total = tft_sum(builder, TFT_RESHAPE(builder, lanes, 0, -1, bins), 1);
    tft_value *mean = tft_scale(builder, total, (double)bins / (double)tft_node_int(node, "paths"));
    tft_node_define(node, NULL, tft_reshape_like(builder, mean, tft_node_output(node, NULL)));
}

static tft_error *infer_characteristic(tft_node *node)
{
    int64_t bins = tft_node_int(node, "bins");
    TFT_TRY(check_request(node, bins));
    return tft_node_set_output(node, NULL, TFT_TENSOR(TFT_F32, tft_size(tft_node_input(node, NULL), 0), 2, bins));
}

static void decompose_characteristic(tft_node *node, tft_builder *builder)
{
    tft_value *total = tft_sum(builder, emit_lanes(node, builder, tft_node_int(node, "bins")), 1);
    tft_value *mean = tft_scale(builder, total, 1 / (double)tft_node_int(node, "paths"));
    tft_node_define(node, NULL, tft_reshape_like(builder, mean, tft_node_output(node, NULL)));
}

#define CONTRACTS_PORT                                                                                       \
    {                                                                                                        \
        "contracts", TFT_PORT_NO_GRADIENT, "[batch, 6]: spot, strike, expiry, rate, dividend and volatility" \
    }
#define REQUEST_ATTRS                                                                                                  \
    {"paths", TFT_ATTR_INT, .limits = "1..", .doc = "Paths for each contract, new at each training step"}, PATH_ATTRS, \
    {                                                                                                                  \
        "option", TFT_ATTR_STRING, .fallback = "put", .limits = "call|put", .doc = "Whose payoff it is"                \
    }

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_PURE, "payoff_row",
     "Simulates discounted payoffs, lays them out in rows of `bins`, and gives the mean row\nThe result is [batch, "
     "bins]. Its fft is the mean of the rows' transforms.",
     TFT_PORTS(CONTRACTS_PORT), TFT_PORTS({"row"}),
     TFT_ATTRS(REQUEST_ATTRS, NORMALISE_ATTR,
               {"bins", TFT_ATTR_INT, .limits = "1..256", .doc = "A power of two that divides the paths"}),
     .infer = infer_payoff_row, .decompose = decompose_payoff_row},
    {sizeof(tft_op), TFT_OP_PURE, "payoff_characteristic",
     "Simulates discounted payoffs p, and gives their characteristic function\nThe result is complex, [batch, 2, "
     "bins]: the mean of exp(i k spacing p) for k from 1 to bins.",
     TFT_PORTS(CONTRACTS_PORT), TFT_PORTS({"function"}),
     TFT_ATTRS(REQUEST_ATTRS, NORMALISE_ATTR,
               {"bins", TFT_ATTR_INT, .limits = "1..256", .doc = "The number of frequencies"},
               {"spacing", TFT_ATTR_FLOAT, .limits = "0..", .doc = "The first frequency, and the step to each next"}),
     .infer = infer_characteristic, .decompose = decompose_characteristic},
    {sizeof(tft_op), TFT_OP_PURE | TFT_OP_INTERNAL, "payoff_lanes", "What each lane sums of a contract's payoffs",
     TFT_PORTS(CONTRACTS_PORT, {"clock"}), TFT_PORTS({"sums"}),
     TFT_ATTRS(REQUEST_ATTRS, {"frequencies", TFT_ATTR_INT}, {"spacing", TFT_ATTR_FLOAT}), .infer = infer_payoff_lanes},
    {sizeof(tft_op), TFT_OP_INTERNAL, "path_sums", "The sums of some bundles of paths, each of `tiles` tiles",
     TFT_PORTS({"terms"}, {"place"}), TFT_PORTS({"sums"}),
     TFT_ATTRS(PATH_ATTRS, {"antithetic", TFT_ATTR_BOOL}, {"control", TFT_ATTR_BOOL}, {"greeks", TFT_ATTR_BOOL},
               {"bundles", TFT_ATTR_INT}, {"tiles", TFT_ATTR_INT}),
     .infer = infer_path_sums},
};

tft_error *register_simulation(tft_registry *registry)
{
    TFT_TRY(TFT_REGISTRY_ADD_OPS(registry, ops));
    TFT_TRY(register_portable_32(registry));
    TFT_TRY(register_portable_64(registry));
#ifdef __x86_64__
    /* Even the code that registers these may use their instructions. */
    if (!__builtin_cpu_supports("avx2")) return NULL;
    TFT_TRY(register_avx2_32(registry));
    TFT_TRY(register_avx2_64(registry));
    if (!__builtin_cpu_supports("avx512vl")) return NULL;
    TFT_TRY(register_avx512_32(registry));
    TFT_TRY(register_avx512_64(registry));
#endif
    return NULL;
}
