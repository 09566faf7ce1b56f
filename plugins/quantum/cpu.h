/* What the plugin's CPU kernels share. */
#ifndef QUANTUM_CPU_H
#define QUANTUM_CPU_H

#include <tftrun/dialects/cpu.h>

#include "cpu/routines.h"
#include "quantum.h"
#include "reals.h"

/* The best that the processor allows. */
const cpu_routines *cpu_routines_for(const tft_call *call, tft_dtype precision);

/* A call of quantum_states or bloch_vectors. */
typedef struct state_call {
    circuit circuit;
    const tft_tensor *x, *extent, *states;
    const cpu_routines *routines;
} state_call;

static inline tft_error *state_call_prepare(tft_call *call)
{
    state_call *state = tft_node_alloc(call->node, 1, sizeof *state);
    if (!state) return tft_error_no_memory();
    *state = (state_call){circuit_of_node(call->node), tft_input_tensor(call->node, "x"),
                          tft_input_tensor(call->node, "extent"), tft_output_tensor(call->node, "states")};
    state->routines = cpu_routines_for(call, state->circuit.precision);
    call->state = state;
    return NULL;
}

static inline int64_t state_call_count(const state_call *state)
{
    const int64_t *extent = tft_tensor_data(state->extent);
    return extent ? extent[EXTENT_ROWS] : state->x->shape[0];
}

static inline double state_call_angle(const state_call *state, int64_t sample, int qubit)
{
    return state->circuit.scale *
           real_at(tft_tensor_data(state->x), state->x->dtype, sample * state->circuit.qubits + qubit);
}

/* A call of state_overlaps or bloch_overlaps. */
typedef struct overlap_call {
    const tft_tensor *rows, *columns, *extent, *overlaps;
} overlap_call;

static inline overlap_call overlap_call_of(const tft_node *node)
{
    return (overlap_call){tft_input_tensor(node, "rows"), tft_input_tensor(node, "columns"),
                          tft_input_tensor(node, "extent"), tft_output_tensor(node, "overlaps")};
}

/* How many overlaps of a row are wanted. */
static inline int64_t overlap_call_width(const overlap_call *state, int64_t row)
{
    const int64_t *extent = tft_tensor_data(state->extent);
    if (!extent) return state->overlaps->shape[1];
    if (row >= extent[EXTENT_ROWS]) return 0;
    return extent[EXTENT_IS_TRIANGLE] ? row + 1 : extent[EXTENT_COLUMNS];
}

static inline void overlap_call_set(const overlap_call *state, int64_t row, int64_t column, double value)
{
    const tft_tensor *overlaps = state->overlaps;
    set_real(tft_tensor_data(overlaps), overlaps->dtype, row * overlaps->shape[1] + column, value > 1 ? 1 : value);
}

#endif
