/* Runs a circuit in place. While it runs, the state is an array of packets. */
#ifndef QUANTUM_CPU_STATES_H
#define QUANTUM_CPU_STATES_H

#include <string.h>

#include "diagonal.h"

/* So many qubits' amplitudes stay in the first cache. */
enum { CHUNK_BITS = 10 };

static int64_t packet_count(int qubits)
{
    return tft_divide_up(INT64_C(1) << qubits, LANES);
}

/* Hadamard gates leave their norm to the diagonal. This applies them to the qubits that number the lanes. */
static void lane_hadamards(packet *state, int qubits)
{
    for (int64_t i = 0; i < packet_count(qubits); i++) {
        packet values = state[i];
#pragma GCC unroll 4
        for (int qubit = 0; qubit < LANE_BITS; qubit++) {
            if (qubit >= qubits) break;
            vector signs = 1 - 2 * lanes_with(qubit);
            packet others = packet_partners(values, qubit);
            values = (packet){others.re + signs * values.re, others.im + signs * values.im};
        }
        state[i] = values;
    }
}

/* For each group of `count` neighbouring qubits from `qubit` on, where `count` is 1 or 2. */
static void packet_hadamards(packet *state, int qubits, int qubit, int count)
{
    int64_t step = INT64_C(1) << (qubit - LANE_BITS);
    for (packet *group = state; group < state + packet_count(qubits); group += step << count) {
        for (packet *at = group; at < group + step; at++) {
            packet sum = packet_sum(at[0], at[step]);
            packet difference = packet_difference(at[0], at[step]);
            if (count == 1) {
                at[0] = sum;
                at[step] = difference;
                continue;
            }
            packet upper_sum = packet_sum(at[2 * step], at[3 * step]);
            packet upper_difference = packet_difference(at[2 * step], at[3 * step]);
            at[0] = packet_sum(sum, upper_sum);
            at[step] = packet_sum(difference, upper_difference);
            at[2 * step] = packet_difference(sum, upper_sum);
            at[3 * step] = packet_difference(difference, upper_difference);
        }
    }
}

static void lane_gates(packet *state, int qubits, const qubit_gate *gates)
{
#pragma GCC unroll 4
    for (int qubit = 0; qubit < LANE_BITS; qubit++) {
        if (qubit >= qubits) break;
        const qubit_gate g = gates[qubit];
        vector signs = 1 - 2 * lanes_with(qubit);
        packet own = packet_of((factor){g.a_re, g.a_im});
        packet other = packet_of((factor){-g.b_re, g.b_im});
        own.im *= signs;
        other.re *= signs;
        for (int64_t i = 0; i < packet_count(qubits); i++)
            state[i] =
                packet_sum(packet_product(own, state[i]), packet_product(other, packet_partners(state[i], qubit)));
    }
}

static void packet_gate(packet *state, int qubits, int qubit, qubit_gate g)
{
    const packet matrix[2][2] = {{packet_of((factor){g.a_re, g.a_im}), packet_of((factor){-g.b_re, g.b_im})},
                                 {packet_of((factor){g.b_re, g.b_im}), packet_of((factor){g.a_re, -g.a_im})}};
    int64_t step = INT64_C(1) << (qubit - LANE_BITS);
    for (packet *group = state; group < state + packet_count(qubits); group += 2 * step) {
        for (packet *at = group; at < group + step; at++) {
            packet zero = at[0];
            packet one = at[step];
            at[0] = packet_sum(packet_product(matrix[0][0], zero), packet_product(matrix[0][1], one));
            at[step] = packet_sum(packet_product(matrix[1][0], zero), packet_product(matrix[1][1], one));
        }
    }
}

/* One gate on each qubit; NULL stands for Hadamard gates. A large state goes by quarters, which sooner fit a cache. */
static void apply_layer(packet *state, int qubits, const qubit_gate *gates)
{
    int done = qubits > CHUNK_BITS ? qubits - 2 : LANE_BITS;
    if (qubits > CHUNK_BITS) {
        for (int quarter = 0; quarter < 4; quarter++) apply_layer(state + quarter * packet_count(done), done, gates);
    } else if (gates) {
        lane_gates(state, qubits, gates);
    } else {
        lane_hadamards(state, qubits);
    }
    for (int qubit = done; gates && qubit < qubits; qubit++) packet_gate(state, qubits, qubit, gates[qubit]);
    for (int qubit = done; !gates && qubit < qubits; qubit += 2)
        packet_hadamards(state, qubits, qubit, (int)tft_min(qubits - qubit, 2));
}

/* `taken` where `choice` is 1, and `kept` where it is 0. */
static inline packet packet_choice(vector choice, packet taken, packet kept)
{
    return (packet){choice * taken.re + (1 - choice) * kept.re, choice * taken.im + (1 - choice) * kept.im};
}

/* Either qubit may number lanes or packets. */
static void apply_cnot(packet *state, int qubits, int control, int target)
{
    int64_t controlling = (INT64_C(1) << control) / LANES;
    int64_t flipped = (INT64_C(1) << target) / LANES;
    int64_t both = controlling | flipped;
    vector choice = lanes_with(control) + (scalar)(controlling != 0);
    for (int64_t rest = 0; rest < packet_count(qubits); rest = ((rest | both) + 1) & ~both) {
        packet first = state[rest | controlling];
        packet second = state[rest | both];
#pragma GCC unroll 4
        for (int qubit = 0; qubit < LANE_BITS; qubit++) {
            if (qubit == target) second = packet_partners(second, qubit);
        }
        if (flipped) state[rest | both] = packet_choice(choice, first, second);
        state[rest | controlling] = packet_choice(choice, second, first);
    }
}

static void start_as_product(packet *state, int qubits, const qubit_gate *gates)
{
    state[0] = (packet){.re = {1}};
    lane_gates(state, (int)tft_min(qubits, LANE_BITS), gates);
    for (int qubit = LANE_BITS; qubit < qubits; qubit++) {
        const qubit_gate g = gates[qubit];
        int64_t half = packet_count(qubit);
        for (int64_t i = 0; i < half; i++) {
            state[half + i] = packet_product(state[i], packet_of((factor){g.b_re, g.b_im}));
            state[i] = packet_product(state[i], packet_of((factor){g.a_re, g.a_im}));
        }
    }
}

static void run_rotations(packet *state, const circuit *c, const double *angles)
{
    for (int stage = 0; stage < c->stages; stage++) {
        qubit_gate gates[MOST_SIMULATED_QUBITS];
        for (int i = 0; i < c->qubits; i++)
            gates[i] = gate_of_stage(c->embedding, angles[i], c->table + (stage * c->qubits + i) * GATE_ROW);
        for (int i = 0; stage > 0 && i < c->cnot_count; i++)
            apply_cnot(state, c->qubits, i, (int)((i + c->ranges[stage - 1]) % c->qubits));
        (stage == 0 ? start_as_product : apply_layer)(state, c->qubits, gates);
    }
}

static void run_phases(packet *state, const circuit *c, const double *angles)
{
    diagonal d;
    make_diagonal(c, angles, &d);
    apply_diagonal(state, &d, true);
    for (int stage = 1; stage < c->stages; stage++) {
        apply_layer(state, c->qubits, NULL);
        apply_diagonal(state, &d, false);
    }
}

static void interleave_parts(packet *state, int qubits)
{
    for (int64_t i = 0; i < packet_count(qubits); i++) {
        packet values = state[i];
        packet mixed = {0};
#pragma GCC unroll 16
        for (int lane = 0; lane < LANES; lane++) {
            const vector part = lane % 2 ? values.im : values.re;
            mixed.re[lane] = part[lane / 2];
            mixed.im[lane] = part[(LANES + lane) / 2];
        }
        state[i] = mixed;
    }
}

/* A state that is smaller than a packet runs in a whole one, whose other lanes no gate mixes with its own. */
static void prepare_state(const circuit *c, const double *angles, void *out_state)
{
    packet whole = {0};
    packet *state = c->qubits < LANE_BITS ? &whole : out_state;
    (c->embedding == EMBED_PHASES ? run_phases : run_rotations)(state, c, angles);
    interleave_parts(state, c->qubits);
    if (state == &whole) memcpy(out_state, &whole, 2 * sizeof(scalar) << c->qubits);
}

#endif
