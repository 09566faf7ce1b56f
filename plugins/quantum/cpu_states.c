/* State vectors on the CPU, one to a thread. */
#include "cpu.h"

static void prepare_sample(const void *argument, int64_t sample, int worker TFT_UNUSED)
{
    const state_call *state = argument;
    const circuit *c = &state->circuit;
    double angles[MOST_SIMULATED_QUBITS];
    for (int i = 0; i < c->qubits; i++) angles[i] = state_call_angle(state, sample, i);
    char *values =
        (char *)tft_tensor_data(state->states) + (sample << c->qubits) * tft_dtype_bytes(state->states->dtype);
    state->routines->prepare_state(c, angles, values);
}

static tft_error *launch(const tft_call *call)
{
    tft_cpu_parallel(call, state_call_count(call->state), prepare_sample, call->state);
    return NULL;
}

tft_error *register_cpu_states(tft_registry *registry)
{
    const tft_kernel kernel = {sizeof kernel,
                               .name = "fused",
                               .op = "quantum_states",
                               .dialect = TFT_DIALECT_CPU,
                               .prepare = state_call_prepare,
                               .launch = launch};
    return tft_registry_add_kernel(registry, &kernel);
}
