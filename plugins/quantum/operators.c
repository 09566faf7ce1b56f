/* The tensor operators. `fidelity` is for model graphs, and consists of the internal ones, as a Gram matrix's blocks
 * do. */
#include "circuit.h"
#include "quantum.h"

static tft_dtype complex_type(tft_dtype real)
{
    return real == TFT_F32 ? TFT_C64 : TFT_C128;
}

tft_tensor circuit_states(const circuit *c, int64_t count)
{
    if (c->is_product) return TFT_TENSOR(c->precision, count, c->qubits, 4);
    return TFT_TENSOR(complex_type(c->precision), count, INT64_C(1) << c->qubits);
}

tft_value *emit_states(tft_builder *builder, const circuit *c, tft_value *features, tft_value *extent)
{
    tft_value *table = c->is_product ? NULL : tft_builder_constant(builder, circuit_table(c), c->table);
    return TFT_APPLY(builder, c->is_product ? "bloch_vectors" : "quantum_states", TFT_IN("x", features),
                     TFT_IN("table", table), TFT_IN("extent", extent), TFT_INT("embedding", c->embedding),
                     TFT_INT("stages", c->stages), TFT_STRING("type", tft_dtype_name(c->precision)),
                     TFT_FLOAT("scale", c->scale), TFT_FLOAT("factor", c->factor), TFT_FLOAT("origin", c->origin),
                     TFT_INT("cnot_count", c->cnot_count),
                     c->ranges ? TFT_INTS("ranges", c->ranges, c->stages) : (tft_arg){0});
}

circuit circuit_of_node(const tft_node *node)
{
    int range_count = 0;
    return (circuit){
        .qubits = (int)tft_tensor_size(tft_input_tensor(node, "x"), -1),
        .stages = (int)tft_node_int(node, "stages"),
        .embedding = (int)tft_node_int(node, "embedding"),
        .precision = tft_dtype_from_name(tft_node_string(node, "type")),
        .is_product = !tft_input_tensor(node, "table"),
        .scale = tft_node_float(node, "scale"),
        .factor = tft_node_float(node, "factor"),
        .origin = tft_node_float(node, "origin"),
        .table = tft_tensor_data(tft_input_tensor(node, "table")),
        .cnot_count = (int)tft_node_int(node, "cnot_count"),
        .ranges = tft_node_ints(node, "ranges", &range_count),
    };
}

static tft_error *infer_states(tft_node *node)
{
    circuit c = circuit_of_node(node);
    return tft_node_set_output(node, "states", circuit_states(&c, tft_input_tensor(node, "x")->shape[0]));
}

tft_value *emit_overlaps(tft_builder *builder, tft_value *rows, tft_value *columns, tft_value *extent, tft_dtype dtype)
{
    bool has_bloch_vectors = tft_value_tensor(rows)->rank == 3;
    return TFT_APPLY(builder, has_bloch_vectors ? "bloch_overlaps" : "state_overlaps", TFT_IN("rows", rows),
                     TFT_IN("columns", columns), TFT_IN("extent", extent), TFT_STRING("type", tft_dtype_name(dtype)));
}

static tft_error *infer_overlaps(tft_node *node)
{
    tft_dtype dtype = tft_dtype_from_name(tft_node_string(node, "type"));
    return tft_node_set_output(
        node, "overlaps",
        TFT_TENSOR(dtype, tft_input_tensor(node, "rows")->shape[0], tft_input_tensor(node, "columns")->shape[0]));
}

static tft_error *infer_fidelity(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    const tft_tensor *y = tft_input_tensor(node, "y");
    if (x->rank != 2 || y->rank != 2 || x->shape[1] != y->shape[1] || !tft_dtype_is_float(x->dtype) ||
        !tft_dtype_is_float(y->dtype)) {
        return tft_bad_input("x and y must be matrices of floats with the same number of columns, but are %s and %s",
                             tft_tensor_text(x).text, tft_tensor_text(y).text);
    }
    feature_map map = feature_map_of_node(node);
    TFT_TRY(feature_map_check(&map));
    return tft_node_set_output(node, "k",
                               TFT_TENSOR(x->dtype == TFT_F64 ? TFT_F64 : TFT_F32, x->shape[0], y->shape[0]));
}

static tft_value *states_of_input(tft_node *node, tft_builder *builder, const circuit *c, const char *port)
{
    tft_value *features = tft_node_input(node, port);
    if (tft_dtype_bytes(tft_value_tensor(features)->dtype) < 4)
        features = TFT_APPLY(builder, "copy", TFT_IN("x", features), TFT_STRING("type", "f32"));
    return emit_states(builder, c, features, NULL);
}

static void decompose_fidelity(tft_node *node, tft_builder *builder)
{
    feature_map map = feature_map_of_node(node);
    tft_arena arena = {0};
    circuit c = {0};
    int64_t qubits = tft_min(tft_input_tensor(node, "x")->shape[1], INT32_MAX);
    tft_builder_fail(builder, circuit_make(&map, (int)qubits, &arena, &c));
    if (!tft_builder_failed(builder)) {
        tft_value *rows = states_of_input(node, builder, &c, "x");
        tft_value *columns = states_of_input(node, builder, &c, "y");
        tft_node_define(node, "k", emit_overlaps(builder, rows, columns, NULL, tft_output_tensor(node, "k")->dtype));
    }
    tft_arena_clear(&arena);
}

static const tft_port state_inputs[] = {
    {"x", TFT_PORT_NO_GRADIENT}, {"table", TFT_PORT_OPTIONAL}, {"extent", TFT_PORT_OPTIONAL}, {0}};
static const tft_attr state_attrs[] = {{"embedding", TFT_ATTR_INT},
                                       {"stages", TFT_ATTR_INT},
                                       {"type", TFT_ATTR_STRING},
                                       {"scale", TFT_ATTR_FLOAT},
                                       {"factor", TFT_ATTR_FLOAT},
                                       {"origin", TFT_ATTR_FLOAT},
                                       {"cnot_count", TFT_ATTR_INT},
                                       {"ranges", TFT_ATTR_INTS, TFT_ATTR_OPTIONAL},
                                       {0}};
static const tft_port overlap_inputs[] = {{"rows"}, {"columns"}, {"extent", TFT_PORT_OPTIONAL}, {0}};

static double overlap_flops(const tft_node *node)
{
    return 8 * (double)tft_tensor_count(tft_input_tensor(node, "rows")) *
           (double)tft_input_tensor(node, "columns")->shape[0];
}

enum { INTERNAL = TFT_OP_PURE | TFT_OP_INTERNAL };

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_PURE, "fidelity",
     "The quantum kernel between the rows of two matrices, in a model graph\n"
     "k[i, j] = |<psi(x[i])|psi(y[j])>|^2. All states are held at once, and no gradient passes.",
     TFT_PORTS({"x", TFT_PORT_NO_GRADIENT, "[n, qubits]"}, {"y", TFT_PORT_NO_GRADIENT, "[m, qubits]"}),
     TFT_PORTS({"k", .doc = "[n, m]; f64 if x is, and else f32"}), TFT_ATTRS(FEATURE_MAP_ATTRS),
     .infer = infer_fidelity, .decompose = decompose_fidelity},
    {sizeof(tft_op), INTERNAL, "quantum_states", "The state vector of each sample", state_inputs, TFT_PORTS({"states"}),
     state_attrs, .infer = infer_states},
    {sizeof(tft_op), INTERNAL, "bloch_vectors", "The Bloch vector of each qubit of each sample", state_inputs,
     TFT_PORTS({"states"}), state_attrs, .infer = infer_states},
    {sizeof(tft_op), INTERNAL, "state_overlaps", "The fidelity of each pair of state vectors", overlap_inputs,
     TFT_PORTS({"overlaps"}), TFT_ATTRS({"type", TFT_ATTR_STRING}), .infer = infer_overlaps, .flops = overlap_flops},
    {sizeof(tft_op), INTERNAL, "bloch_overlaps", "The fidelity of each pair of unentangled states", overlap_inputs,
     TFT_PORTS({"overlaps"}), TFT_ATTRS({"type", TFT_ATTR_STRING}), .infer = infer_overlaps},
};

tft_error *register_tensor_operators(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_OPS(registry, ops);
}
