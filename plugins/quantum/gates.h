/* Gates on one qubit. This file is also compiled into CUDA kernels, which have no standard headers. */
#ifndef QUANTUM_GATES_H
#define QUANTUM_GATES_H

#ifndef TFT_INLINE
#define TFT_INLINE static inline
#endif

#define QUANTUM_PI 3.14159265358979323846

/* How a feature enters a circuit: by a rotation of its qubit, or by a diagonal of phases after a Hadamard layer. */
enum { EMBED_RX, EMBED_RY, EMBED_RZ, EMBED_RYRZ, EMBED_PHASES };

/* A circuit of rotations has a table [stages, qubits, GATE_ROW]. Each row holds the fixed gate that follows the
 * embedding, and at GATE_ADDRESS the bits of an address that this qubit flips if CNOTs move no amplitude. */
enum { GATE_ADDRESS = 4, GATE_ROW = 6 };

/* The matrix [[a, -b*], [b, a*]]. Up to a global phase, every gate is one. It turns |0> into (a, b). */
typedef struct qubit_gate {
    double a_re, a_im, b_re, b_im;
} qubit_gate;

TFT_INLINE qubit_gate gate_after(qubit_gate second, qubit_gate first)
{
    const qubit_gate s = second;
    const qubit_gate f = first;
    const qubit_gate product = {s.a_re * f.a_re - s.a_im * f.a_im - s.b_re * f.b_re - s.b_im * f.b_im,
                                s.a_re * f.a_im + s.a_im * f.a_re - s.b_re * f.b_im + s.b_im * f.b_re,
                                s.b_re * f.a_re - s.b_im * f.a_im + s.a_re * f.b_re + s.a_im * f.b_im,
                                s.b_re * f.a_im + s.b_im * f.a_re + s.a_re * f.b_im - s.a_im * f.b_re};
    return product;
}

/* `embedding` is any but EMBED_PHASES. */
TFT_INLINE qubit_gate gate_rotation(int embedding, double angle)
{
    const double c = cos(angle / 2);
    const double s = sin(angle / 2);
    const qubit_gate x = {c, 0, 0, -s};
    const qubit_gate y = {c, 0, s, 0};
    const qubit_gate z = {c, -s, 0, 0};
    if (embedding == EMBED_RYRZ) return gate_after(z, y);
    return embedding == EMBED_RX ? x : embedding == EMBED_RY ? y : z;
}

/* The embedding of `angle`, and then the fixed gate of a row of the table. */
TFT_INLINE qubit_gate gate_of_stage(int embedding, double angle, const double *row)
{
    const qubit_gate fixed = {row[0], row[1], row[2], row[3]};
    return gate_after(fixed, gate_rotation(embedding, angle));
}

/* The Bloch vector of a qubit that meets no other. With EMBED_PHASES, `angle` is the phase of each of the stages. */
TFT_INLINE void bloch_vector(int embedding, int stages, double angle, double *out_vector)
{
    qubit_gate state = gate_rotation(embedding == EMBED_PHASES ? EMBED_RZ : embedding, angle);
    if (embedding == EMBED_PHASES) {
        const qubit_gate hadamard = {0, 0.70710678118654752440, 0, 0.70710678118654752440};
        const qubit_gate stage = gate_after(state, hadamard);
        state = stage;
        for (int i = 1; i < stages; i++) state = gate_after(stage, state);
    }
    out_vector[0] = 2 * (state.a_re * state.b_re + state.a_im * state.b_im);
    out_vector[1] = 2 * (state.a_re * state.b_im - state.a_im * state.b_re);
    out_vector[2] = 1 - 2 * (state.b_re * state.b_re + state.b_im * state.b_im);
    out_vector[3] = 0;
}

#endif
