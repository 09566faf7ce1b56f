/* State vectors and Bloch vectors on the CPU. A thread takes one sample at a time. */
#include "cpu.h"

typedef struct state_call {
    circuit circuit;
    const tft_tensor *x, *extent, *states;
    const cpu_routines *routines;
} state_call;

static double angle_of(const state_call *state, int64_t sample, int qubit)
{
    const circuit *c = &state->circuit;
    return c->scale * real_at(tft_tensor_data(state->x), state->x->dtype, sample * c->qubits + qubit);
}

static void make_state_vector(const void *argument, int64_t sample, int worker TFT_UNUSED)
{
    const state_call *state = argument;
    const circuit *c = &state->circuit;
    double angles[MOST_SIMULATED_QUBITS];
    for (int i = 0; i < c->qubits; i++) angles[i] = angle_of(state, sample, i);
    state->routines->prepare_state(c, angles, state_at(state->states, sample));
}

static void make_bloch_vectors(const void *argument, int64_t sample, int worker TFT_UNUSED)
{
    const state_call *state = argument;
    const circuit *c = &state->circuit;
    void *vectors = state_at(state->states, sample);
    for (int qubit = 0; qubit < c->qubits; qubit++) {
        double vector[4];
        bloch_vector(c->embedding, c->stages, c->factor * angle_of(state, sample, qubit), vector);
        for (int i = 0; i < 4; i++) set_real(vectors, c->precision, 4 * qubit + i, vector[i]);
    }
}

static tft_error *prepare(tft_call *call)
{
    state_call *state = tft_node_alloc(call->node, 1, sizeof *state);
    if (!state) return tft_error_no_memory();
    circuit c = circuit_of_node(call->node);
    *state = (state_call){c, tft_input_tensor(call->node, "x"), tft_input_tensor(call->node, "extent"),
                          tft_output_tensor(call->node, "states"), cpu_routines_for(call, c.precision)};
    call->state = state;
    return NULL;
}

static tft_error *launch(const tft_call *call)
{
    const state_call *state = call->state;
    const int64_t *extent = tft_tensor_data(state->extent);
    tft_cpu_parallel(call, extent ? extent[EXTENT_ROWS] : state->x->shape[0],
                     state->circuit.is_product ? make_bloch_vectors : make_state_vector, state);
    return NULL;
}

tft_error *register_cpu_states(tft_registry *registry)
{
    tft_kernel kernel = {sizeof kernel,      .name = "fused", .op = "quantum_states", .dialect = TFT_DIALECT_CPU,
                         .prepare = prepare, .launch = launch};
    TFT_TRY(tft_registry_add_kernel(registry, &kernel));
    kernel.name = "plain";
    kernel.op = "bloch_vectors";
    return tft_registry_add_kernel(registry, &kernel);
}
