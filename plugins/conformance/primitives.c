/* Cases for the tensor plugin. Sizes include 1, primes, and ones just below and above the tiles. */
#include "cases.h"

static const tft_case cases[] = {
    {"unary",
     "a: {op: exp, in: x}, "
     "b: {op: tanh, in: x}, "
     "c: {op: sigmoid, in: x}, "
     "d: {op: elu, in: x}, "
     "e: {op: relu, in: x}, "
     "f: {op: copy, in: x}",
     "a b c d e f",
     {{"x", {3, 7}}}},
    {"positive_unary",
     "a: {op: log, in: x}, "
     "b: {op: sqrt, in: x}, "
     "c: {op: divide, in: [y, x]}, "
     "d: {op: is_finite, in: z}",
     "a b c d",
     {{"x", {5, 1, 3}, TFT_CASE_POSITIVE}, {"y", {4, 3}}, {"z", {11}, TFT_CASE_GAPPY}}},
    {"broadcasting",
     "a: {op: add, in: [x, y]}, "
     "b: {op: subtract, in: [y, z]}, "
     "c: {op: multiply, in: [x, z]}, "
     "d: {op: maximum, in: [x, y]}, "
     "g: {op: greater, in: [x, z]}, "
     "e: {op: select, in: [g, y, z]}, "
     "f: {op: multiply_add, in: [x, y, z]}",
     "a b c d e f",
     {{"x", {2, 3, 5}}, {"y", {5}}, {"z", {2, 1, 1}}}},
    {"long_rows",
     "a: {op: multiply, in: [x, y]}, "
     "b: {op: concat, in: [a, x], axis: 0}",
     "b",
     {{"x", {129, 144}}, {"y", {144}}}},
    {"views",
     "p: {op: permute, in: x, order: [2, 0, 1]}, "
     "r: {op: reshape, in: p, shape: [-1, 2]}, "
     "s: {op: slice, in: p, axis: 1, start: 1, size: 2}, "
     "l: {op: slice, in: x, last: 3}, "
     "b: {op: broadcast, in: l, shape: [2, 4, 3, 3]}, "
     "t: {op: split, in: x, axis: 0, count: 4}, "
     "c: {op: concat, in: [t, {op: zeros, shape: [1, 3, 5]}], axis: 1}, "
     "v: {op: reshape, in: l, shape: [6, 2, 3]}",
     "r s b c v",
     {{"x", {4, 3, 5}}}},
    {"reductions",
     "s: {op: sum, in: x, axis: 0}, "
     "m: {op: max, in: x}, "
     "a: {op: mean, in: x, axis: 1}, "
     "t: {op: total, in: x}, "
     "f: {op: softmax, in: x, axis: 1}",
     "s m a t f",
     {{"x", {7, 5, 3}}}},
    {"long_reductions",
     "s: {op: sum, in: x, axis: 0}, "
     "t: {op: total, in: y}",
     "s t",
     {{"x", {1201, 3}}, {"y", {33101}}}},
    {"indexing",
     "g: {op: gather, in: [table, index]}, "
     "s: {op: scatter_add, in: [g, index], rows: 4}",
     "g s",
     {{"table", {5, 35}}, {"index", {7, 6}, TFT_CASE_LEVELS}}},
    {"matmul_batched", "m: {op: matmul, in: [x, y]}", "m m.row_sum", {{"x", {2, 1, 33, 17}}, {"y", {3, 17, 31}}}},
    {"matmul_deep",
     "m: {op: matmul, in: [{op: permute, in: x, order: [1, 0]}, y]}",
     "m m.row_sum",
     {{"x", {1600, 24}}, {"y", {1600, 8}}}},
    {"matmul_transposed",
     "m: {op: matmul, in: [x, {op: permute, in: y, order: [1, 0]}]}, "
     "o: {op: matmul, in: [u, u]}",
     "m o",
     {{"x", {161, 40}}, {"y", {65, 40}}, {"u", {1, 1}}}},
    {"generators",
     "u: {op: random, shape: [batch, 3, 5]}, "
     "n: {op: random, shape: [batch, 7], distribution: normal}, "
     "d: {op: dropout, in: x, dropout: 0.3}, "
     "w: {op: weight, shape: [2, 3], spread: 1}, "
     "c: {op: constant, values: [1, 2, 3]}, "
     "e: {op: multiply, in: [w, c]}",
     "u n d e",
     {{"x", {4, 3, 13}}}},
};

tft_error *register_primitive_cases(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_CASES(registry, cases);
}
