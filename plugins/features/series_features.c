/* The calculators as tensor operators: `series_features` for model graphs, and the packed form that kernels take. */
#include <stdlib.h>
#include <tftrun/contracts/conformance.h>
#include <tftrun/dialects/cuda.h>

#include "engines.h"

extern const char calculators_source[];

enum {
    CARD_THREADS = 256,
    CARD_BLOCKS = TEAMS_IN_MULTIPROCESSOR * 32 / CARD_THREADS, /* on each multiprocessor */
    CARD_SHARED_BYTES = CARD_THREADS / 32 * 8 + 8,
    MODEL_SCRATCH_DOUBLES = 32 << 20,
};

tft_value *emit_packed_features(tft_builder *builder, const feature_setup *setup, tft_value *values, tft_value *spans,
                                const tft_tensor *result, int64_t scratch_doubles)
{
    tft_value *constants = tft_builder_constant(builder, TFT_TENSOR(TFT_I64, sizeof *setup / sizeof(int64_t)), setup);
    return TFT_APPLY(builder, "packed_features", TFT_IN("values", values), TFT_IN("spans", spans),
                     TFT_IN("setup", constants), TFT_INTS("shape", result->shape, result->rank),
                     TFT_INT("scratch", scratch_doubles));
}

static tft_error *infer_packed(tft_node *node)
{
    int rank = 0;
    const int64_t *shape = tft_node_ints(node, "shape", &rank);
    return tft_node_set_output(node, "features", tft_tensor_make(tft_input_tensor(node, "values")->dtype, rank, shape));
}

static tft_error *read_choice(const tft_node *node, feature_choice *choice)
{
    int count = 0;
    const char *const *wanted = tft_node_strings(node, "features", &count);
    for (int i = 0; i < count; i++) TFT_TRY(feature_choice_add(choice, wanted[i]));
    return choice->count ? NULL : tft_bad_input("features is empty");
}

static tft_error *infer_series(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    if (x->rank == 0 || (x->dtype != TFT_F32 && x->dtype != TFT_F64))
        return tft_bad_input("x is %s, but must be f32 or f64 with time as its last axis", tft_tensor_text(x).text);
    if (tft_tensor_size(x, -1) > LONGEST_SERIES)
        return tft_bad_input("x is %s, but a series has at most %d points", tft_tensor_text(x).text, LONGEST_SERIES);
    feature_choice choice = {0};
    TFT_TRY(read_choice(node, &choice));
    tft_tensor features = *x;
    features.shape[x->rank - 1] = choice.count;
    features.axes[x->rank - 1] = NULL;
    return tft_node_set_output(node, "features", tft_tensor_like(&features, x->dtype));
}

static void decompose_series(tft_node *node, tft_builder *builder)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    int64_t count = tft_tensor_rows(x);
    int64_t length = tft_tensor_size(x, -1);
    feature_choice choice = {0};
    tft_builder_fail(builder, read_choice(node, &choice));
    feature_setup *setup = tft_builder_alloc(builder, 1, sizeof *setup);
    int64_t *spans = tft_builder_alloc(builder, SPAN_STARTS + count + 1, sizeof *spans);
    if (!setup || !spans) return;
    feature_setup_fill(&choice, setup);
    int64_t each = SCRATCH_DOUBLES(length);
    spans[SPAN_COUNT] = count;
    spans[SPAN_LONGEST] = length;
    spans[SPAN_SCRATCH] = tft_max(tft_min(count * each, MODEL_SCRATCH_DOUBLES), each);
    for (int64_t i = 0; i <= count; i++) spans[SPAN_STARTS + i] = i * length;
    tft_value *described = tft_builder_constant(builder, TFT_TENSOR(TFT_I64, SPAN_STARTS + count + 1), spans);
    tft_node_define(node, "features",
                    emit_packed_features(builder, setup, tft_node_input(node, "x"), described,
                                         tft_output_tensor(node, "features"), spans[SPAN_SCRATCH]));
}

/* The kernel sees only the address, so that one text serves blocks of every size. */
static void add_address(const tft_call *call, tft_cuda_recipe *recipe, const char *name, const tft_tensor *tensor)
{
    tft_tensor first = TFT_TENSOR(tensor->dtype, 1);
    first.buffer = tensor->buffer;
    first.offset_bytes = tensor->offset_bytes;
    tft_cuda(call)->tensor(recipe, name, &first);
}

static bool describe_packed(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    const tft_cuda_services *cuda = tft_cuda(call);
    cuda->begin(recipe, "packed_features", calculators_source);
    for (const tft_port *port = tft_node_op(call->node)->inputs; port->name; port++)
        add_address(call, recipe, port->name, tft_input_tensor(call->node, port->name));
    add_address(call, recipe, "features", tft_output_tensor(call->node, "features"));
    tft_tensor scratch = TFT_TENSOR(TFT_F64, tft_node_int(call->node, "scratch"));
    cuda->scratch(recipe, &scratch);
    add_address(call, recipe, "scratch", &scratch);
    tft_cuda_int(call, recipe, "RESIDENT_BLOCKS", CARD_BLOCKS);
    cuda->shape(recipe, cuda->multiprocessors * CARD_BLOCKS, CARD_THREADS, CARD_SHARED_BYTES, 1);
    return true;
}

typedef struct cpu_state {
    cpu_engine engine;
    const tft_tensor *values, *features;
    const feature_setup *setup;
    const int64_t *spans;
    feature_series *series;
} cpu_state;

/* Holds f32 values and features as doubles. */
static int64_t cpu_workspace(const tft_call *call)
{
    const tft_tensor *values = tft_input_tensor(call->node, "values");
    int64_t count = tft_tensor_count(values) + tft_tensor_count(tft_output_tensor(call->node, "features"));
    return values->dtype == TFT_F32 ? count * (int64_t)sizeof(double) : 0;
}

static tft_error *cpu_prepare(tft_call *call)
{
    const tft_node *node = call->node;
    const tft_tensor *features = tft_output_tensor(node, "features");
    cpu_state *state = tft_node_alloc(node, 1, sizeof *state);
    feature_series *series = tft_node_alloc(node, tft_tensor_rows(features), sizeof *series);
    if (!state || !series) return tft_error_no_memory();
    *state = (cpu_state){
        .engine = {call->services, call->device},
        .values = tft_input_tensor(node, "values"),
        .features = features,
        .setup = tft_tensor_data(tft_input_tensor(node, "setup")),
        .spans = tft_tensor_data(tft_input_tensor(node, "spans")),
        .series = series,
    };
    call->state = state;
    return NULL;
}

static tft_error *compute_doubles(cpu_state *state, const double *values, double *features)
{
    const int64_t *starts = state->spans + SPAN_STARTS;
    for (int64_t i = 0; i < state->spans[SPAN_COUNT]; i++) {
        state->series[i] =
            (feature_series){values + starts[i], starts[i + 1] - starts[i], features + i * state->setup->count};
    }
    return cpu_engine_run(&state->engine, state->setup, state->series, state->spans[SPAN_COUNT]);
}

static tft_error *cpu_launch(const tft_call *call)
{
    cpu_state *state = call->state;
    if (state->values->dtype == TFT_F64)
        return compute_doubles(state, tft_tensor_data(state->values), tft_tensor_data(state->features));
    int64_t value_count = tft_tensor_count(state->values);
    int64_t feature_count = tft_tensor_count(state->features);
    const float *values = tft_tensor_data(state->values);
    float *features = tft_tensor_data(state->features);
    double *doubles = tft_tensor_data(&call->workspace);
    for (int64_t i = 0; i < value_count; i++) doubles[i] = values[i];
    TFT_TRY(compute_doubles(state, doubles, doubles + value_count));
    for (int64_t i = 0; i < feature_count; i++) features[i] = (float)doubles[value_count + i];
    return NULL;
}

static void cpu_release(tft_call *call)
{
    cpu_engine_clear(&((cpu_state *)call->state)->engine);
}

static const tft_op ops[] = {
    {
        sizeof(tft_op),
        TFT_OP_PURE,
        "series_features",
        "tsfresh's features of each row of a tensor.\n"
        "They are computed in float64 and given in the type of x. NaN in x is missing, and is dropped.",
        TFT_PORTS({"x", TFT_PORT_NO_GRADIENT, "f32 or f64, with time as its last axis"}),
        TFT_PORTS({"features", 0, "as x, with a column for each feature in place of time"}),
        TFT_ATTRS({"features", TFT_ATTR_STRINGS, 0, "efficient", NULL,
                   "sets (minimal, efficient, comprehensive), calculators, or names in which * is any text"}),
        .infer = infer_series,
        .decompose = decompose_series,
    },
    {
        sizeof(tft_op),
        TFT_OP_PURE | TFT_OP_INTERNAL,
        "packed_features",
        "The features of series that lie end to end.",
        TFT_PORTS({"values", TFT_PORT_NO_GRADIENT}, {"spans", TFT_PORT_NO_GRADIENT}, {"setup", TFT_PORT_NO_GRADIENT}),
        TFT_PORTS({"features"}),
        TFT_ATTRS({"shape", TFT_ATTR_INTS}, {"scratch", TFT_ATTR_INT}),
        .infer = infer_packed,
    },
};

/* Each output holds features of about one size, none of which is NaN for these series. */
static const tft_case cases[] = {
    {
        "series_features",
        "a: {op: series_features, in: x, features: [mean, skewness, quantile, change_quantiles, autocorrelation,"
        " ar_coefficient, cwt_coefficients, lempel_ziv_complexity, permutation_entropy, approximate_entropy]},"
        "b: {op: series_features, in: x, features: [fft_aggregated, fourier_entropy, number_cwt_peaks, linear_trend,"
        " augmented_dickey_fuller, friedrich_coefficients, benford_correlation]}",
        "a b",
        {{"x", {2, 46}, TFT_CASE_GAPPY}},
        .flags = TFT_CASE_OWN_KERNELS | TFT_CASE_NO_GRADIENT,
    },
};

tft_error *register_series_features(tft_registry *registry)
{
    static const tft_cuda_kernel on_card = {describe_packed, 1};
    static const tft_kernel on_cpu = {
        .struct_size = sizeof on_cpu,
        .name = "teams",
        .op = "packed_features",
        .dialect = TFT_DIALECT_CPU,
        .workspace_bytes = cpu_workspace,
        .prepare = cpu_prepare,
        .launch = cpu_launch,
        .release = cpu_release,
    };
    TFT_TRY(TFT_REGISTRY_ADD_OPS(registry, ops));
    TFT_TRY(tft_registry_add_kernel(registry, &on_cpu));
    TFT_TRY(tft_cuda_add_kernel(registry, "packed_features", "teams", 0, &on_card));
    return TFT_REGISTRY_ADD_CASES(registry, cases);
}
