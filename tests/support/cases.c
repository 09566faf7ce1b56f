/* Sizes include 1, primes, and ones just below and above the tiles of 16, 32, 48 and 64. */
#include "cases.h"

const test_case cases[] = {
    {"a: {op: exp, in: x}, b: {op: tanh, in: x}, c: {op: sigmoid, in: x}, d: {op: elu, in: x}, e: {op: relu, in: x}, f: {op: copy, in: x}",
     "a b c d e f", {{"x", {3, 7}}}},
    {"a: {op: log, in: x}, b: {op: sqrt, in: x}, c: {op: divide, in: [y, x]}, d: {op: is_finite, in: z}", "a b c d",
     {{"x", {5, 1, 3}, POSITIVE}, {"y", {4, 3}}, {"z", {11}, GAPPY}}},
    {"a: {op: add, in: [x, y]}, b: {op: subtract, in: [y, z]}, c: {op: multiply, in: [x, z]}, d: {op: maximum, in: [x, y]}, "
     "g: {op: greater, in: [x, z]}, e: {op: select, in: [g, y, z]}, f: {op: multiply_add, in: [x, y, z]}",
     "a b c d e f", {{"x", {2, 3, 5}}, {"y", {5}}, {"z", {2, 1, 1}}}},
    {"a: {op: multiply, in: [x, y]}, b: {op: concat, in: [a, x], axis: 0}", "b", {{"x", {129, 144}}, {"y", {144}}}},
    {"p: {op: permute, in: x, order: [2, 0, 1]}, r: {op: reshape, in: p, shape: [-1, 2]}, s: {op: slice, in: p, axis: 1, start: 1, size: 2}, "
     "l: {op: slice, in: x, last: 3}, b: {op: broadcast, in: l, shape: [2, 4, 3, 3]}, t: {op: split, in: x, axis: 0, count: 4}, "
     "c: {op: concat, in: [t, {op: zeros, shape: [1, 3, 5]}], axis: 1}, v: {op: reshape, in: l, shape: [6, 2, 3]}",
     "r s b c v", {{"x", {4, 3, 5}}}},
    {"s: {op: sum, in: x, axis: 0}, m: {op: max, in: x}, a: {op: mean, in: x, axis: 1}, t: {op: total, in: x}, f: {op: softmax, in: x, axis: 1}",
     "s m a t f", {{"x", {7, 5, 3}}}},
    {"s: {op: sum, in: x, axis: 0}, t: {op: total, in: y}", "s t", {{"x", {1201, 3}}, {"y", {33101}}}},
    {"g: {op: gather, in: [table, index]}, s: {op: scatter_add, in: [g, index], rows: 4}", "g s", {{"table", {5, 35}}, {"index", {7, 6}, LEVELS}}},
    {"m: {op: matmul, in: [x, y]}", "m m.row_sum", {{"x", {2, 1, 33, 17}}, {"y", {3, 17, 31}}}},
    {"m: {op: matmul, in: [{op: permute, in: x, order: [1, 0]}, y]}", "m m.row_sum", {{"x", {1600, 24}}, {"y", {1600, 8}}}},
    {"m: {op: matmul, in: [x, {op: permute, in: y, order: [1, 0]}]}, o: {op: matmul, in: [u, u]}", "m o", {{"x", {161, 40}}, {"y", {65, 40}}, {"u", {1, 1}}}},
    {"u: {op: random, shape: [batch, 3, 5]}, n: {op: random, shape: [batch, 7], distribution: normal}, d: {op: dropout, in: x, dropout: 0.3}, "
     "w: {op: weight, shape: [2, 3], spread: 1}, c: {op: constant, values: [1, 2, 3]}, e: {op: multiply, in: [w, c]}",
     "u n d e", {{"x", {4, 3, 13}}}},
    {"y: {op: layer_norm, in: x}", "y", {{"x", {3, 5, 7}}}},
    {"y: {op: linear, in: x, width: 3, grouped: true}", "y", {{"x", {5, 2, 4}}}},
    {"y: {op: linear, in: x, width: 33}", "y", {{"x", {7, 7, 15}}}, "fused_linear"},
    {"y: {op: linear, in: {op: slice, in: x, axis: 1, last: 13}, width: 272, use_bias: false}", "y", {{"x", {5, 16, 32}}}, "fused_linear"},
    {"y: {op: gate_norm, in: [x, skip], dropout: 0.2}", "y", {{"x", {5, 13, 32}}, {"skip", {5, 13, 32}}}, "fused_grn"},
    {"y: {op: gate_norm, in: [x, {op: slice, in: skip, axis: 1, last: 3}]}", "y", {{"x", {3, 3, 17}}, {"skip", {3, 4, 7}}}, "fused_grn"},
    {"y: {op: grn, in: [x, context], width: 48, dropout: 0.2}", "y", {{"x", {7, 7, 48}}, {"context", {7, 5}}}, "fused_grn"},
    {"y: {op: grn, in: x, width: 50, dropout: 0.1, grouped: true}", "y", {{"x", {17, 3, 50}}}, "fused_grn"},
    {"y: {op: grn, in: x, width: 15, output_width: 3, dropout: 0.1}", "y", {{"x", {1, 33}}}, "fused_grn"},
    {"e: {op: embed, in: x, width: 6, levels: [5, 0, 5, 0]}", "e", {{"x", {3, 5, 4}, CODED}}},
    {"y: {op: variable_selection, in: {x: [a, b], context: context}, dropout: 0.1}", "y y.weights",
     {{"a", {3, 5, 1, 10}}, {"b", {3, 5, 2, 10}}, {"context", {3, 10}}}, "mix"},
    {"e: {op: embed, in: x, width: 16, levels: [5, 0, 5]}, r: {op: embed, in: reals, width: 16}, "
     "y: {op: variable_selection, in: {x: [r, e], context: context}, dropout: 0.1}",
     "y y.weights", {{"x", {3, 33, 3}, CODED}, {"reals", {3, 33, 2}, FIXED}, {"context", {3, 16}}}, "encode"},
    {"e: {op: embed, in: x, width: 17}, y: {op: variable_selection, in: e}", "y y.weights", {{"x", {2, 49, 1}, FIXED}}, "encode"},
    {"y: {op: lstm, in: [x, h, c, mask], width: 17}", "y y.h y.c", {{"x", {9, 5, 7}}, {"h", {9, 17}}, {"c", {9, 17}}, {"mask", {9, 5}, MASK}}, "lstm_scan"},
    {"y: {op: lstm, in: x, width: 80}", "y", {{"x", {8, 4, 16}}}, "lstm_scan"},
    {"y: {op: lstm, in: x, width: 1}", "y.c", {{"x", {1, 1, 1}}}, "lstm_scan"},
    {"y: {op: attention, in: [query, memory, mask], heads: 2, causal: true, shared_value: true}", "y y.weights",
     {{"query", {3, 17, 16}}, {"memory", {3, 67, 16}}, {"mask", {3, 50}, MASK}}, "attend"},
    {"y: {op: attention, in: [query, memory, mask], heads: 3, shared_value: true}", "y",
     {{"query", {2, 1, 15}}, {"memory", {2, 5, 7}}, {"mask", {2, 5}, MASK}}, "attend"},
    {"y: {op: attention, in: [x, x], heads: 2, causal: true}", "y y.weights", {{"x", {2, 5, 6}}}},
    {"h: {op: quantile_head, in: x}, l: {op: quantile_loss, in: [h, target]}", "h l l.count", {{"x", {4, 5, 9}}, {"target", {4, 5, 1}, GAPPY}}, "pinball"},
};

const int case_count = TFT_COUNT(cases);
