/* Feature maps by their definitions, one gate at a time, with none of the shortcuts that the plugin takes. */
#ifndef TEST_GATE_SIMULATOR_H
#define TEST_GATE_SIMULATOR_H

#include <complex.h>

#include "support.h"

typedef struct map_settings {
    const char *name;
    const double *weights;
    int qubits, reps, layers;
    char axis;
    bool is_linear, is_strong, reuploads;
} map_settings;

typedef struct simulation {
    const map_settings *map;
    double complex *state;
} simulation;

static inline void apply_matrix(simulation s, int qubit, double complex a, double complex b, double complex c,
                                double complex d)
{
    for (int i = 0; i < 1 << s.map->qubits; i++) {
        if (i >> qubit & 1) continue;
        double complex zero = s.state[i];
        double complex one = s.state[i | 1 << qubit];
        s.state[i] = a * zero + b * one;
        s.state[i | 1 << qubit] = c * zero + d * one;
    }
}

static inline void rotate(simulation s, char axis, int qubit, double angle)
{
    double c = cos(angle / 2);
    double n = sin(angle / 2);
    if (axis == 'x') apply_matrix(s, qubit, c, -I * n, -I * n, c);
    if (axis == 'y') apply_matrix(s, qubit, c, -n, n, c);
    if (axis == 'z') apply_matrix(s, qubit, c - I * n, 0, 0, c + I * n);
}

static inline void cnot(simulation s, int control, int target)
{
    for (int i = 0; i < 1 << s.map->qubits; i++) {
        if (!(i >> control & 1) || i >> target & 1) continue;
        double complex kept = s.state[i];
        s.state[i] = s.state[i | 1 << target];
        s.state[i | 1 << target] = kept;
    }
}

static inline void embed_in_phases(simulation s, const double *a)
{
    bool is_iqp = strcmp(s.map->name, "iqp") == 0;
    for (int i = 0; i < s.map->qubits; i++) {
        apply_matrix(s, i, M_SQRT1_2, M_SQRT1_2, M_SQRT1_2, -M_SQRT1_2);
        rotate(s, 'z', i, is_iqp ? a[i] : 2 * a[i]);
    }
    for (int i = 0; strcmp(s.map->name, "z") != 0 && i < s.map->qubits; i++) {
        for (int j = i + 1; j < s.map->qubits && (j == i + 1 || !s.map->is_linear); j++) {
            cnot(s, i, j);
            rotate(s, 'z', j, is_iqp ? a[i] * a[j] : 2 * (M_PI - a[i]) * (M_PI - a[j]));
            cnot(s, i, j);
        }
    }
}

static inline void embed_in_rotations(simulation s, const double *a)
{
    for (int i = 0; i < s.map->qubits; i++) {
        rotate(s, s.map->axis, i, a[i]);
        if (strcmp(s.map->name, "ryrz") == 0) rotate(s, 'z', i, a[i]);
    }
}

static inline void entangle(simulation s, int layer)
{
    int qubits = s.map->qubits;
    const char *axes = s.map->is_strong ? "zyz" : "x";
    const double *weight = s.map->weights + (size_t)layer * (size_t)qubits * strlen(axes);
    for (int i = 0; i < qubits; i++) {
        for (const char *axis = axes; *axis; axis++) rotate(s, *axis, i, *weight++);
    }
    if (qubits == 1) return;
    int range = s.map->is_strong ? layer % (qubits - 1) + 1 : 1;
    for (int i = 0; i < (qubits == 2 && !s.map->is_strong ? 1 : qubits); i++) cnot(s, i, (i + range) % qubits);
}

/* A map with `reps` is one of phases. */
static inline const double complex *simulate(const map_settings *map, const double *angles)
{
    simulation s = {map, tft_arena_array(&scratch, 1 << map->qubits, sizeof *s.state)};
    s.state[0] = 1;
    for (int rep = 0; rep < map->reps; rep++) embed_in_phases(s, angles);
    if (!map->reps && !map->reuploads) embed_in_rotations(s, angles);
    for (int layer = 0; layer < map->layers; layer++) {
        if (map->reuploads) embed_in_rotations(s, angles);
        entangle(s, layer);
    }
    return s.state;
}

static inline double simulated_fidelity(const double complex *a, const double complex *b, int qubits)
{
    double complex sum = 0;
    for (int i = 0; i < 1 << qubits; i++) sum += conj(a[i]) * b[i];
    return creal(sum * conj(sum));
}

#endif
