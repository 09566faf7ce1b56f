/* Conformance cases. They hold the gradients to differences, and the primitives to the shapes that these layers give
 * them. */
#include <tftrun/contracts/conformance.h>

#include "complex_ops.h"

static const tft_case cases[] = {
    {"complex_layers",
     "z: {op: complex, in: [x, y]}, "
     "a: {op: complex_linear, in: z, width: 3}, "
     "b: {op: mod_relu, in: a}, "
     "c: {op: z_relu, in: a}",
     "b c",
     {{"x", {4, 3}}, {"y", {4, 3}}}},
    {"complex_batch_norm",
     "a: {op: complex_batch_norm, in: x, norm: parts}, "
     "b: {op: complex_batch_norm, in: x, norm: whiten}",
     "a b",
     {{"x", {4, 2, 3}}}},
    {"fft", "a: {op: fft, in: x, inverse: true}", "a", {{"x", {2, 2, 36}}}},
};

tft_error *register_cases(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_CASES(registry, cases);
}
