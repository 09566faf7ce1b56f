/* From a feature map to the circuit that is simulated. */
#include "circuit.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool is(const char *text, const char *other)
{
    return strcmp(text, other) == 0;
}

static tft_error *parse_pair(const char *text, int qubits, long *out_first, long *out_second)
{
    char *end = NULL;
    *out_first = isdigit((unsigned char)text[0]) ? strtol(text, &end, 10) : -1;
    *out_second = end && end[0] == '-' && isdigit((unsigned char)end[1]) ? strtol(end + 1, &end, 10) : -1;
    if (*out_second < 0 || *end)
        return tft_bad_input("pairs must be full, linear, or a list such as 0-1,2-3, but holds \"%s\"", text);
    if (*out_first == *out_second || *out_first >= qubits || *out_second >= qubits)
        return tft_bad_input("the pair %s must be two different qubits from 0 to %d", text, qubits - 1);
    return NULL;
}

/* How often each pair is coupled. */
static tft_error *fill_pairs(const feature_map *map, int qubits, double *table)
{
    bool is_full = map->pair_count == 1 && is(map->pairs[0], "full");
    if (is_full || (map->pair_count == 1 && is(map->pairs[0], "linear"))) {
        for (int i = 0; i < qubits; i++) {
            for (int j = 0; j < qubits; j++) table[i * qubits + j] = is_full ? i != j : abs(i - j) == 1;
        }
        return NULL;
    }
    for (int i = 0; i < map->pair_count; i++) {
        long first = 0;
        long second = 0;
        TFT_TRY(parse_pair(map->pairs[i], qubits, &first, &second));
        table[first * qubits + second]++;
        table[second * qubits + first]++;
    }
    return NULL;
}

static qubit_gate layer_gate(bool is_strong, const double *weights, int64_t index)
{
    if (!is_strong) return gate_rotation(EMBED_RX, weights[index]);
    const double *angles = weights + 3 * index;
    qubit_gate first_two = gate_after(gate_rotation(EMBED_RY, angles[1]), gate_rotation(EMBED_RZ, angles[0]));
    return gate_after(gate_rotation(EMBED_RZ, angles[2]), first_two);
}

/* After CNOT(i, j), a flip of qubit i alone is what a flip of both was before. */
static void fill_addresses(const circuit *c, double *table)
{
    int64_t flips[MOST_SIMULATED_QUBITS] = {0};
    for (int i = 0; i < c->qubits; i++) flips[i] = INT64_C(1) << i;
    for (int stage = 0; stage < c->stages; stage++) {
        for (int i = 0; i < c->qubits; i++) table[(stage * c->qubits + i) * GATE_ROW + GATE_ADDRESS] = (double)flips[i];
        for (int i = 0; i < c->cnot_count; i++) flips[i] ^= flips[(i + c->ranges[stage]) % c->qubits];
    }
}

/* The last layer follows the last use of the data, and cancels. */
static tft_error *fill_layers(const feature_map *map, const double *weights, tft_arena *arena, circuit *c,
                              double *table)
{
    bool is_strong = is(map->entangler, "strong");
    int64_t *ranges = tft_arena_array(arena, c->stages, sizeof *ranges);
    if (!ranges) return tft_error_no_memory();
    for (int stage = 0; stage < c->stages; stage++)
        ranges[stage] = is_strong && c->qubits > 1 ? stage % (c->qubits - 1) + 1 : 1;
    c->ranges = ranges;
    c->cnot_count = c->qubits == 1 ? 0 : c->qubits == 2 && !is_strong ? 1 : c->qubits;
    for (int i = 0; i < c->stages * c->qubits; i++) {
        qubit_gate gate = i < (c->stages - 1) * c->qubits ? layer_gate(is_strong, weights, i) : (qubit_gate){1};
        memcpy(table + i * GATE_ROW, &gate, sizeof gate);
    }
    fill_addresses(c, table);
    return NULL;
}

static int embedding_of(const feature_map *map)
{
    if (is(map->name, "ryrz")) return EMBED_RYRZ;
    if (!is(map->name, "angle") && !is(map->name, "ry")) return EMBED_PHASES;
    return is(map->axis, "x") ? EMBED_RX : is(map->axis, "y") ? EMBED_RY : EMBED_RZ;
}

tft_tensor circuit_table(const circuit *c)
{
    if (c->embedding == EMBED_PHASES) return TFT_TENSOR(TFT_F64, c->qubits, c->qubits);
    return TFT_TENSOR(TFT_F64, c->stages, c->qubits, GATE_ROW);
}

static tft_error *make_table(const feature_map *map, const double *weights, tft_arena *arena, circuit *c)
{
    if (c->qubits > MOST_SIMULATED_QUBITS) {
        return tft_error_new(TFT_ERROR_INPUT,
                             "a state of %d qubits needs %.4Lg bytes; at most %d qubits can be simulated, one for each "
                             "column, so use fewer columns or a map with a closed form",
                             c->qubits, ldexpl(2 * tft_dtype_bytes(c->precision), c->qubits), MOST_SIMULATED_QUBITS);
    }
    tft_tensor shape = circuit_table(c);
    double *table = tft_arena_array(arena, tft_tensor_count(&shape), sizeof *table);
    if (!table) return tft_error_no_memory();
    c->table = table;
    if (c->embedding != EMBED_PHASES) return fill_layers(map, weights, arena, c, table);
    return is(map->name, "z") ? NULL : fill_pairs(map, c->qubits, table);
}

tft_error *circuit_make(const feature_map *map, int qubits, tft_arena *arena, circuit *out_circuit)
{
    if (qubits < 1 || qubits > MOST_QUBITS)
        return tft_bad_input("a sample must have from 1 to %d features, but has %d", MOST_QUBITS, qubits);
    const double *weights = NULL;
    int64_t weight_count = 0;
    TFT_TRY(feature_map_weights(map, qubits, arena, &weights, &weight_count));
    circuit c = {qubits, .embedding = embedding_of(map), .precision = map->precision, .scale = map->scale, .factor = 1};
    bool has_phases = c.embedding == EMBED_PHASES;
    c.stages = has_phases ? map->reps : map->reupload ? map->layers : 1;
    if (has_phases && !is(map->name, "iqp")) {
        c.factor = 2;
        c.origin = QUANTUM_PI;
    }
    bool is_entangled = has_phases ? !is(map->name, "z") && qubits > 1 && map->pair_count : c.stages > 1;
    c.is_product = map->closed_form && !is_entangled;
    /* With one qubit there is nothing to couple, but a list of pairs is still checked. */
    if (!c.is_product || qubits == 1) TFT_TRY(make_table(map, weights, arena, &c));
    *out_circuit = c;
    return NULL;
}
