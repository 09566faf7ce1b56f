/* A feature map is what the user sets. A circuit is that map for a number of qubits, less the gates that cancel. */
#ifndef QUANTUM_CIRCUIT_H
#define QUANTUM_CIRCUIT_H

#include <jansson.h>
#include <math.h>
#include <tftrun/run.h>

#include "gates.h"

enum {
    MOST_SIMULATED_QUBITS = 34,
    MOST_QUBITS = 1 << 16,
    MOST_STAGES = 1000,
};

/* All that it points to is borrowed. */
typedef struct feature_map {
    const char *name;
    const char *axis;
    const char *entangler;
    int reps, layers;
    bool reupload, closed_form;
    double scale;
    const char *const *pairs;
    int pair_count;
    const double *weights; /* NULL: they are drawn from the seed */
    int64_t weight_count;
    int64_t seed;
    tft_dtype precision; /* f32 or f64 */
} feature_map;

#define FEATURE_MAP_ATTRS                                                                                             \
    {"map", TFT_ATTR_STRING, .fallback = "zz", .limits = "angle|ry|ryrz|z|zz|iqp", .doc = "The feature map"},         \
        {"scale", TFT_ATTR_FLOAT, .fallback = "1", .doc = "What turns a feature into an angle"},                      \
        {"reps", TFT_ATTR_INT, .fallback = "2", .limits = "1..1000", .doc = "Repetitions of z, zz and iqp"},          \
        {"pairs", TFT_ATTR_STRINGS, .fallback = "full",                                                               \
         .doc = "The qubits that zz and iqp couple: full, linear, or a list such as 0-1,2-3"},                        \
        {"axis", TFT_ATTR_STRING, .fallback = "y", .limits = "x|y|z", .doc = "The axis of the map angle"},            \
        {"layers", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "0..1000",                                              \
         .doc = "Entangling layers of angle and ryrz"},                                                               \
        {"entangler", TFT_ATTR_STRING, .fallback = "basic", .limits = "basic|strong", .doc = "The kind of layer"},    \
        {"reupload", TFT_ATTR_BOOL, .fallback = "false", .doc = "Embed the features before every layer"},             \
        {"weights", TFT_ATTR_FLOATS, TFT_ATTR_OPTIONAL,                                                               \
         .doc = "Of the layers, as [layers, qubits] or [layers, qubits, 3]; by default drawn from N(0, 0.01)"},       \
        {"seed", TFT_ATTR_INT, .fallback = "0", .limits = "0..", .doc = "Of the weights that are drawn"},             \
        {"precision", TFT_ATTR_STRING, .fallback = "fp64", .limits = "fp32|fp64",                                     \
         .doc = "Amplitudes are complex64 or complex128"},                                                            \
    {                                                                                                                 \
        "closed_form", TFT_ATTR_BOOL, .fallback = "true", .doc = "Use no state vectors where no qubits are entangled" \
    }

/* Reads the attributes of FEATURE_MAP_ATTRS. */
feature_map feature_map_of_node(const tft_node *node);
/* What can be checked without the number of qubits. */
tft_error *feature_map_check(const feature_map *map);
/* The weights, given or drawn. */
tft_error *feature_map_weights(const feature_map *map, int qubits, tft_arena *arena, const double **out_weights,
                               int64_t *out_count);
/* Every setting and weight. The caller owns *out_json. */
tft_error *feature_map_to_json(const feature_map *map, int qubits, json_t **out_json);
/* The map borrows from `json` and `arena`. */
tft_error *feature_map_from_json(json_t *json, tft_arena *arena, feature_map *out_map);

/* With EMBED_PHASES, each stage is a Hadamard layer and then the phase, for the bits b of an index and the angles a,
 *     factor (sum_i a_i b_i + sum_(i < j) table[i][j] (origin - a_i) (origin - a_j) (b_i xor b_j)).
 * Otherwise it is one gate on each qubit, from the table that gates.h describes. After each stage s but the last
 * come CNOT(i, (i + ranges[s]) mod qubits) for i from 0 to cnot_count - 1. */
typedef struct circuit {
    int qubits, stages, embedding;
    tft_dtype precision;
    bool is_product; /* its states are kept as Bloch vectors, and it has no table */
    double scale, factor, origin;
    const double *table;
    int cnot_count;
    const int64_t *ranges;
} circuit;

tft_error *circuit_make(const feature_map *map, int qubits, tft_arena *arena, circuit *out_circuit);
tft_tensor circuit_table(const circuit *c);

/* operators.c */

/* The states of `count` samples. Only the kernels that wrote them know the meaning of their bits. */
tft_tensor circuit_states(const circuit *c, int64_t count);
/* `extent` is NULL, or as below. */
tft_value *emit_states(tft_builder *builder, const circuit *c, tft_value *features, tft_value *extent);
tft_value *emit_overlaps(tft_builder *builder, tft_value *rows, tft_value *columns, tft_value *extent, tft_dtype dtype);
/* For kernels. The circuit of a node that emit_states made. Its table is in the device's memory. */
circuit circuit_of_node(const tft_node *node);

/* The i64 input `extent` says how much of a block is in use. States past the rows are not written. Overlaps past the
 * rows or columns are 0, as are those above the diagonal of a triangle. */
enum { EXTENT_ROWS, EXTENT_COLUMNS, EXTENT_IS_TRIANGLE, EXTENT_SIZE };

#endif
