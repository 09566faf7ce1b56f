/* Conformance cases. Together they reach each kernel, each unit of the product, and states that need two passes. */
#include <tftrun/contracts/conformance.h>

#include "quantum.h"

#define SAMPLES(rows, columns, qubits)             \
    {                                              \
        {"x", {rows, qubits}, TFT_CASE_FIXED},     \
        {                                          \
            "y", {columns, qubits}, TFT_CASE_FIXED \
        }                                          \
    }

enum { FLAGS = TFT_CASE_OWN_KERNELS | TFT_CASE_NO_GRADIENT };

static const tft_case cases[] = {
    {"fidelity_zz", "k: {op: fidelity, in: [x, y], map: zz, scale: 0.05, precision: fp32}", "k", SAMPLES(9, 9, 5),
     .flags = FLAGS},
    {"fidelity_layers", "k: {op: fidelity, in: [x, y], map: ryrz, layers: 2, entangler: strong, reupload: true}", "k",
     SAMPLES(5, 5, 3), .flags = FLAGS},
    {"fidelity_closed_form", "k: {op: fidelity, in: [x, y], map: z, scale: 0.3}", "k", SAMPLES(11, 11, 4),
     .flags = FLAGS, .same_as = "k: {op: fidelity, in: [x, y], map: z, scale: 0.3, closed_form: false}"},
    {"fidelity_tiles_fp32", "k: {op: fidelity, in: [x, y], map: iqp, scale: 0.3, precision: fp32}", "k",
     SAMPLES(257, 131, 9), .flags = FLAGS | TFT_CASE_LARGE},
    {"fidelity_tiles_fp64", "k: {op: fidelity, in: [x, y], map: iqp, scale: 0.3}", "k", SAMPLES(257, 131, 9),
     .flags = FLAGS | TFT_CASE_LARGE},
    {"fidelity_segments", "k: {op: fidelity, in: [x, y], map: zz, scale: 0.005, precision: fp32}", "k",
     SAMPLES(3, 3, 17), .flags = FLAGS | TFT_CASE_LARGE},
};

tft_error *register_cases(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_CASES(registry, cases);
}
