/* The source that trains a surrogate: Sobol contracts, and the spectrum of their simulated puts. */
#include "surrogate.h"

#include <tftrun/contracts/report.h>
#include <tftrun/emit.h>

typedef struct spectral_source {
    tft_source public;
    const tft_node *node;
    surrogate described;
} spectral_source;

/* Each coordinate goes from its `low` to its `high` as a point's goes from 0 to 1. */
static tft_value *spread_points(tft_builder *builder, tft_value *points, const contract_bounds *ends)
{
    float starts[CONTRACT_SIZE];
    float widths[CONTRACT_SIZE];
    for (int i = 0; i < CONTRACT_SIZE; i++) {
        starts[i] = (float)ends->low[i];
        widths[i] = (float)(ends->high[i] - ends->low[i]);
    }
    tft_tensor shape = TFT_TENSOR(TFT_F32, CONTRACT_SIZE);
    return tft_ternary(builder, "multiply_add", points, tft_builder_constant(builder, shape, widths),
                       tft_builder_constant(builder, shape, starts));
}

static tft_value *emit_spectrum(const spectral_source *source, tft_builder *builder, tft_value *contracts)
{
    const surrogate *described = &source->described;
    path_rules rules = read_rules(source->node);
    tft_value *simulated = TFT_APPLY(
        builder, described->is_characteristic ? "payoff_characteristic" : "payoff_row", TFT_IN("contracts", contracts),
        PATH_ARGS(rules, wants_fp64(source->node)), TFT_INT("paths", tft_node_int(source->node, "paths")),
        TFT_INT("bins", described->bins), TFT_INT("normalise", tft_node_int(source->node, "normalise")),
        described->is_characteristic ? TFT_FLOAT("spacing", described->spacing) : (tft_arg){0});
    if (described->is_characteristic) return simulated;
    return tft_unary(builder, "fft", TFT_APPLY(builder, "complex", TFT_IN("real", simulated)));
}

static tft_value *as_network_output(const surrogate *described, tft_builder *builder, tft_value *spectrum)
{
    float factors[2 * MOST_BINS];
    float shifts[2 * MOST_BINS];
    for (int64_t i = 0; i < 2 * described->bins; i++) {
        factors[i] = (float)(1 / output_unit(described, i));
        shifts[i] = (float)-output_origin(described, i) * factors[i];
    }
    tft_tensor shape = TFT_TENSOR(TFT_F32, 2, described->bins);
    return tft_ternary(builder, "multiply_add", spectrum, tft_builder_constant(builder, shape, factors),
                       tft_builder_constant(builder, shape, shifts));
}

static int emit(tft_source *public, tft_builder *builder, tft_device *device TFT_UNUSED, tft_split split TFT_UNUSED,
                tft_binding *out_values)
{
    const spectral_source *source = (const spectral_source *)public;
    const contract_bounds *bounds = &source->described.bounds;
    contract_bounds inputs;
    for (int i = 0; i < CONTRACT_SIZE; i++) {
        inputs.low[i] = network_input(bounds, i, bounds->low[i]);
        inputs.high[i] = network_input(bounds, i, bounds->high[i]);
    }
    tft_value *points = TFT_APPLY(builder, "sobol", TFT_INT("dimensions", CONTRACT_SIZE));
    out_values[0] = (tft_binding){"contract", spread_points(builder, points, &inputs)};
    tft_value *spectrum = emit_spectrum(source, builder, spread_points(builder, points, bounds));
    out_values[1] = (tft_binding){"target", as_network_output(&source->described, builder, spectrum)};
    return 2;
}

static tft_error *check_model(tft_source *public TFT_UNUSED, const tft_graph *model)
{
    for (int i = 0; tft_graph_output_name(model, i); i++) {
        if (strcmp(tft_graph_output_name(model, i), "spectrum") == 0) return NULL;
    }
    return tft_bad_input("the model has no output \"spectrum\", so it could price nothing");
}

/* With the way the paths are made, so that a training does not resume on other paths. */
static const char *describe(tft_node *node, const surrogate *described)
{
    json_t *facts = surrogate_json(described);
    json_t *paths =
        json_pack("{s:I, s:i, s:s, s:s, s:b}", "paths", (json_int_t)tft_node_int(node, "paths"), "path_steps",
                  read_rules(node).steps, "scheme", tft_node_string(node, "scheme"), "path_precision",
                  tft_node_string(node, "precision"), "normalise", (int)tft_node_int(node, "normalise"));
    return tft_node_json_text(node, tft_json_with(facts, "simulation", paths));
}

static tft_error *run_source(tft_node *node, tft_run *run TFT_UNUSED)
{
    spectral_source *source = tft_node_alloc(node, 1, sizeof *source);
    if (!source) return tft_error_no_memory();
    source->node = node;
    TFT_TRY(surrogate_create(node, &source->described));
    source->public =
        (tft_source){sizeof source->public, .fitted_name = SURROGATE_FITTED_NAME,
                     .fitted_json = describe(node, &source->described), .emit = emit, .check_model = check_model};
    return source->public.fitted_json ? tft_node_set_object(node, NULL, source, NULL) : tft_error_no_memory();
}

static const tft_op op = {
    sizeof op,
    0,
    "spectral_samples",
    "A source of contracts, and of the spectra of their European puts, simulated anew at each step\nIt gives a model "
    "`contract`, [batch, 6] with the bounds at -1 and 1, and `target`, the spectrum scaled to about 1, as [batch, 2, "
    "bins].",
    NULL,
    TFT_PORTS({"source", .kind = TFT_KIND_SOURCE}),
    TFT_ATTRS({"target", TFT_ATTR_STRING, .fallback = "transform", .limits = "transform|characteristic",
               .doc = "The Fourier transform of rows of payoffs, or the payoff's characteristic function"},
              {"bins", TFT_ATTR_INT, .fallback = "16", .limits = "1..256", .doc = "Complex values in a spectrum"},
              {"paths", TFT_ATTR_INT, .fallback = "4096", .limits = "1..", .doc = "For each contract"}, STEPS_ATTR,
              SCHEME_ATTR, PRECISION_ATTR, NORMALISE_ATTR, BOUNDS_ATTRS),
    .run = run_source,
};

tft_error *register_surrogate_source(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}
