/* Cases with known answers. They hold the primitives of the reference itself, on which all other cases rest. */
#include "cases.h"

static const tft_case cases[] = {
    {"known_sum",
     "x: {op: constant, values: [1, 2, 3]}, "
     "y: {op: constant, values: [10, 20, 30]}, "
     "a: {op: add, in: [x, y]}",
     "a", .flags = TFT_CASE_TRIAL, .same_as = "a: {op: constant, values: [11, 22, 33]}"},
    {"known_functions",
     "x: {op: constant, values: [-2, 0, 0.5]}, "
     "p: {op: constant, values: [0.25, 1, 9]}, "
     "a: {op: exp, in: x}, "
     "b: {op: tanh, in: x}, "
     "c: {op: sigmoid, in: x}, "
     "d: {op: elu, in: x}, "
     "e: {op: relu, in: x}, "
     "f: {op: log, in: p}, "
     "g: {op: sqrt, in: p}",
     "a b c d e f g",
     .same_as = "a: {op: constant, values: [0.13533528, 1, 1.6487213]}, "
                "b: {op: constant, values: [-0.96402758, 0, 0.46211716]}, "
                "c: {op: constant, values: [0.11920292, 0.5, 0.62245933]}, "
                "d: {op: constant, values: [-0.86466472, 0, 0.5]}, "
                "e: {op: constant, values: [0, 0, 0.5]}, "
                "f: {op: constant, values: [-1.3862944, 0, 2.1972246]}, "
                "g: {op: constant, values: [0.5, 1, 3]}"},
    {"known_arithmetic",
     "x: {op: constant, values: [-2, 0, 0.5]}, "
     "y: {op: constant, values: [3, -1, 0.5]}, "
     "z: {op: constant, values: [0.25, 1, 9]}, "
     "a: {op: subtract, in: [x, y]}, "
     "b: {op: multiply, in: [y, z]}, "
     "c: {op: divide, in: [x, y]}, "
     "d: {op: maximum, in: [x, y]}, "
     "e: {op: greater, in: [x, y]}, "
     "f: {op: select, in: [x, y, z]}, "
     "g: {op: multiply_add, in: [x, y, z]}, "
     "h: {op: is_finite, in: {op: divide, in: [y, x]}}",
     "a b c d e f g h",
     .same_as = "a: {op: constant, values: [-5, 1, 0]}, "
                "b: {op: constant, values: [0.75, -1, 4.5]}, "
                "c: {op: constant, values: [-0.66666667, 0, 1]}, "
                "d: {op: constant, values: [3, 0, 0.5]}, "
                "e: {op: constant, values: [0, 1, 0]}, "
                "f: {op: constant, values: [3, 1, 0.5]}, "
                "g: {op: constant, values: [-5.75, 1, 9.25]}, "
                "h: {op: constant, values: [1, 0, 1]}"},
    {"known_matrices",
     "x: {op: constant, values: [1, 2, 3, 4, 5, 6], shape: [2, 3]}, "
     "y: {op: constant, values: [1, 0, -1, 2, 3, 1], shape: [3, 2]}, "
     "i: {op: constant, values: [1, 1]}, "
     "a: {op: matmul, in: [x, y]}, "
     "b: {op: sum, in: x, axis: 0}, "
     "c: {op: max, in: x}, "
     "d: {op: gather, in: [x, i]}, "
     "e: {op: scatter_add, in: [x, i], rows: 2}, "
     "f: {op: concat, in: [x, c]}",
     "a b c d e f",
     .same_as = "a: {op: constant, values: [8, 7, 17, 16], shape: [2, 2]}, "
                "b: {op: constant, values: [5, 7, 9], shape: [1, 3]}, "
                "c: {op: constant, values: [3, 6], shape: [2, 1]}, "
                "d: {op: constant, values: [4, 5, 6, 4, 5, 6], shape: [2, 3]}, "
                "e: {op: constant, values: [0, 0, 0, 5, 7, 9], shape: [2, 3]}, "
                "f: {op: constant, values: [1, 2, 3, 3, 4, 5, 6, 6], shape: [2, 4]}"},
};

tft_error *register_known_cases(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_CASES(registry, cases);
}
