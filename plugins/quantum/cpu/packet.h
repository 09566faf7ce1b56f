/* Vectors as wide as the instruction set's, and packets of as many amplitudes as a vector has lanes. */
#ifndef QUANTUM_CPU_PACKET_H
#define QUANTUM_CPU_PACKET_H

#include "../reals.h"

#if defined(__AVX512F__)
#define VECTOR_BITS 6
#elif defined(__AVX2__)
#define VECTOR_BITS 5
#else
#define VECTOR_BITS 4
#endif

typedef SCALAR scalar;

enum { LANE_BITS = VECTOR_BITS - (sizeof(scalar) == 4 ? 2 : 3), LANES = 1 << LANE_BITS };

typedef scalar vector __attribute__((vector_size(1 << VECTOR_BITS), aligned(sizeof(scalar)), may_alias));

/* The lowest LANE_BITS qubits of a state number the lanes, and the others the packets. */
typedef struct __attribute__((may_alias)) packet {
    vector re, im;
} packet;

/* One complex number. What is made once and then applied to many amplitudes is made in f64. */
typedef double factor __attribute__((vector_size(16)));

static inline factor times(factor a, factor b)
{
    return a * b[0] + (factor){a[1], a[0]} * (factor){-b[1], b[1]};
}

static inline packet packet_of(factor value)
{
    return (packet){(scalar)value[0] - (vector){0}, (scalar)value[1] - (vector){0}};
}

static inline packet packet_of_lanes(const factor *values)
{
    packet made = {0};
    for (int lane = 0; lane < LANES; lane++) {
        made.re[lane] = (scalar)values[lane][0];
        made.im[lane] = (scalar)values[lane][1];
    }
    return made;
}

static inline packet packet_sum(packet a, packet b)
{
    return (packet){a.re + b.re, a.im + b.im};
}

static inline packet packet_difference(packet a, packet b)
{
    return (packet){a.re - b.re, a.im - b.im};
}

static inline packet packet_product(packet a, packet b)
{
    return (packet){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* Each lane gets its partner across `qubit`. For a constant qubit, this is one shuffle. */
SPECIALISED vector partners(vector values, int qubit)
{
    vector swapped = {0};
#pragma GCC unroll 16
    for (int lane = 0; lane < LANES; lane++) swapped[lane] = values[lane ^ (1 << qubit)];
    return swapped;
}

SPECIALISED packet packet_partners(packet values, int qubit)
{
    return (packet){partners(values.re, qubit), partners(values.im, qubit)};
}

/* 1 in the lanes where `qubit` is set, and 0 in the others. */
SPECIALISED vector lanes_with(int qubit)
{
    vector ones = {0};
#pragma GCC unroll 16
    for (int lane = 0; lane < LANES; lane++) ones[lane] = (scalar)(lane >> qubit & 1);
    return ones;
}

#endif
