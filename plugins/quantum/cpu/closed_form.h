/* The closed form for a tile. Two qubits with the Bloch vectors m and n have the fidelity 1 - |m - n|^2 / 4. */
#ifndef QUANTUM_CPU_CLOSED_FORM_H
#define QUANTUM_CPU_CLOSED_FORM_H

#include "packet.h"
#include "routines.h"

static const scalar *bloch_vector_at(const void *states, const state_tile *tile, int64_t state, int64_t qubit)
{
    return (const scalar *)states + 4 * (state * tile->length + qubit);
}

/* The products are in f64, since thousands of factors may each be nearer to 1 than f32 can tell. */
static void multiply_by_qubit(const state_tile *tile, int64_t qubit, double *restrict products)
{
    double columns[3][LARGEST_TILE_SIDE];
    for (int j = 0; j < tile->width; j++) {
        for (int axis = 0; axis < 3; axis++) columns[axis][j] = bloch_vector_at(tile->columns, tile, j, qubit)[axis];
    }
    for (int i = 0; i < tile->height; i++, products += LARGEST_TILE_SIDE) {
        const scalar *row = bloch_vector_at(tile->rows, tile, i, qubit);
        for (int j = 0; j < tile->width; j++) {
            double x = row[0] - columns[0][j];
            double y = row[1] - columns[1][j];
            double z = row[2] - columns[2][j];
            products[j] *= fabs(1 - (x * x + y * y + z * z) / 4);
        }
    }
}

static void multiply_qubits(const state_tile *tile, void *scratch TFT_UNUSED, double *out_fidelities)
{
    for (int i = 0; i < tile->height * LARGEST_TILE_SIDE; i++) out_fidelities[i] = 1;
    for (int64_t qubit = 0; qubit < tile->length; qubit++) multiply_by_qubit(tile, qubit, out_fidelities);
}

#endif
