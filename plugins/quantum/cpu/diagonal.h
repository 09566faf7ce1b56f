/* The diagonal of phases of z, zz and iqp. It is a product of a few factors, so no amplitude takes a sine. */
#ifndef QUANTUM_CPU_DIAGONAL_H
#define QUANTUM_CPU_DIAGONAL_H

#include "../circuit.h"
#include "packet.h"

/* A run of amplitudes shares its higher qubits. */
enum { RUN_BITS = 8, RUN = 1 << RUN_BITS };

/* An amplitude gets `single[i]` for each set bit of its index, and `pair[i][j]` for each two, with j < i. */
typedef struct diagonal {
    int qubits, run_bits;
    factor single[MOST_SIMULATED_QUBITS];
    factor pair[MOST_SIMULATED_QUBITS][MOST_SIMULATED_QUBITS];
    packet within_run[RUN / LANES]; /* of the pairs among a run's own qubits, with the norm of a Hadamard layer */
} diagonal;

static factor turn(double angle)
{
    return (factor){cos(angle), sin(angle)};
}

/* products[b] = start times the factors of the set bits of b. */
static inline void fill_products(factor start, const factor *factors, int bits, factor *products)
{
    products[0] = start;
    for (int bit = 0; bit < bits; bit++) {
        for (int i = 0; i < 1 << bit; i++) products[(1 << bit) + i] = times(products[i], factors[bit]);
    }
}

static void fill_within_run(diagonal *d)
{
    factor products[RUN] = {{pow(2, -0.5 * d->qubits), 0}};
    for (int bit = 0; bit < d->run_bits; bit++) {
        factor *upper = products + (1 << bit);
        fill_products((factor){1, 0}, d->pair[bit], bit, upper);
        for (int i = 0; i < 1 << bit; i++) upper[i] = times(upper[i], products[i]);
    }
    for (int i = 0; i < 1 << d->run_bits; i += LANES) d->within_run[i / LANES] = packet_of_lanes(products + i);
}

/* b_i xor b_j = b_i + b_j - 2 b_i b_j. */
static void make_diagonal(const circuit *c, const double *angles, diagonal *d)
{
    d->qubits = c->qubits;
    d->run_bits = (int)tft_min(c->qubits, RUN_BITS);
    for (int i = 0; i < c->qubits; i++) {
        d->single[i] = turn(c->factor * angles[i]);
        for (int j = 0; j < i; j++) {
            double count = c->table[i * c->qubits + j];
            factor once = turn(c->factor * count * (c->origin - angles[i]) * (c->origin - angles[j]));
            factor twice = times(once, once);
            d->single[i] = times(d->single[i], once);
            d->single[j] = times(d->single[j], once);
            d->pair[i][j] = (factor){twice[0], -twice[1]};
        }
    }
    fill_within_run(d);
}

/* The rest of the diagonal for the run from amplitude `first` on, as a factor for each lane and one for each packet. */
static packet find_run_factors(const diagonal *d, int64_t first, factor *out_of_packets)
{
    factor start = {1, 0};
    factor factors[RUN_BITS] = {0};
    for (int j = 0; j < d->run_bits; j++) factors[j] = d->single[j];
    for (int i = d->run_bits; i < d->qubits; i++) {
        if (!(first >> i & 1)) continue;
        start = times(start, d->single[i]);
        for (int j = 0; j < d->run_bits; j++) factors[j] = times(factors[j], d->pair[i][j]);
        for (int j = d->run_bits; j < i; j++) {
            if (first >> j & 1) start = times(start, d->pair[i][j]);
        }
    }
    factor of_lanes[LANES];
    fill_products(start, factors, LANE_BITS, of_lanes);
    fill_products((factor){1, 0}, factors + LANE_BITS, d->run_bits - LANE_BITS, out_of_packets);
    return packet_of_lanes(of_lanes);
}

/* With `starts`, the state is taken to be all ones. */
static void apply_diagonal(packet *state, const diagonal *d, bool starts)
{
    int run = 1 << d->run_bits;
    for (int64_t first = 0; first < INT64_C(1) << d->qubits; first += run) {
        factor of_packets[RUN / LANES];
        packet of_lanes = find_run_factors(d, first, of_packets);
        packet *values = state + first / LANES;
        for (int i = 0; i * LANES < run; i++) {
            packet phase = packet_product(packet_product(of_lanes, packet_of(of_packets[i])), d->within_run[i]);
            values[i] = starts ? phase : packet_product(phase, values[i]);
        }
    }
}

#endif
