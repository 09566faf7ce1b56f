/* The inner loops of the CPU kernels. They are portable C on vector types, compiled once for each instruction set and
 * precision. A state is an array of complex numbers in that precision. */
#ifndef QUANTUM_CPU_ROUTINES_H
#define QUANTUM_CPU_ROUTINES_H

#include "../circuit.h"

enum { LARGEST_TILE_SIDE = 128 };

/* The pairs of some states with some others. */
typedef struct state_tile {
    const void *rows, *columns;
    int height, width;
    int64_t length; /* of each state, in amplitudes or in Bloch vectors */
    /* Row i wants no column past i + diagonal. */
    int64_t diagonal;
} state_tile;

/* Gives the fidelities in rows of LARGEST_TILE_SIDE. None depends on the size of its tile, or its place in it. */
typedef void tile_routine(const state_tile *tile, void *scratch, double *out_fidelities);

typedef struct cpu_routines {
    void (*prepare_state)(const circuit *c, const double *angles, void *out_state);
    tile_routine *of_state_vectors, *of_bloch_vectors;
    int64_t scratch_bytes; /* a multiple of 64 */
} cpu_routines;

#endif
