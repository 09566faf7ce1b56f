/* The closed form on the CPU. Two qubits with the Bloch vectors m and n have the fidelity 1 - |m - n|^2 / 4. */
#include "cpu.h"

static void vectors_of_sample(const void *argument, int64_t sample, int worker TFT_UNUSED)
{
    const state_call *state = argument;
    const circuit *c = &state->circuit;
    for (int qubit = 0; qubit < c->qubits; qubit++) {
        double vector[4];
        bloch_vector(c->embedding, c->stages, c->factor * state_call_angle(state, sample, qubit), vector);
        for (int i = 0; i < 4; i++)
            set_real(tft_tensor_data(state->states), c->precision, 4 * (sample * c->qubits + qubit) + i, vector[i]);
    }
}

static tft_error *launch_vectors(const tft_call *call)
{
    tft_cpu_parallel(call, state_call_count(call->state), vectors_of_sample, call->state);
    return NULL;
}

SPECIALISED double product_fidelity(const overlap_call *state, tft_dtype dtype, int64_t row, int64_t column)
{
    const void *rows = tft_tensor_data(state->rows);
    const void *columns = tft_tensor_data(state->columns);
    int64_t width = state->rows->strides[0];
    double product = 1;
    for (int64_t first = 0; first < width; first += 4) {
        double distance = 0;
        for (int64_t i = first; i < first + 3; i++) {
            double difference = real_at(rows, dtype, row * width + i) - real_at(columns, dtype, column * width + i);
            distance += difference * difference;
        }
        product *= 1 - distance / 4;
    }
    return fabs(product);
}

static void overlaps_of_row(const void *argument, int64_t row, int worker TFT_UNUSED)
{
    const overlap_call *state = argument;
    int64_t wanted = overlap_call_width(state, row);
    for (int64_t column = 0; column < state->overlaps->shape[1]; column++) {
        double value = 0;
        if (column < wanted) {
            value = state->rows->dtype == TFT_F32 ? product_fidelity(state, TFT_F32, row, column)
                                                  : product_fidelity(state, TFT_F64, row, column);
        }
        overlap_call_set(state, row, column, value);
    }
}

static tft_error *prepare_overlaps(tft_call *call)
{
    overlap_call *state = tft_node_alloc(call->node, 1, sizeof *state);
    if (!state) return tft_error_no_memory();
    *state = overlap_call_of(call->node);
    call->state = state;
    return NULL;
}

static tft_error *launch_overlaps(const tft_call *call)
{
    const overlap_call *state = call->state;
    tft_cpu_parallel(call, state->overlaps->shape[0], overlaps_of_row, state);
    return NULL;
}

tft_error *register_cpu_bloch(tft_registry *registry)
{
    const tft_kernel vectors = {sizeof vectors,
                                .name = "plain",
                                .op = "bloch_vectors",
                                .dialect = TFT_DIALECT_CPU,
                                .prepare = state_call_prepare,
                                .launch = launch_vectors};
    const tft_kernel overlaps = {sizeof overlaps,
                                 .name = "plain",
                                 .op = "bloch_overlaps",
                                 .dialect = TFT_DIALECT_CPU,
                                 .prepare = prepare_overlaps,
                                 .launch = launch_overlaps};
    TFT_TRY(tft_registry_add_kernel(registry, &vectors));
    return tft_registry_add_kernel(registry, &overlaps);
}
