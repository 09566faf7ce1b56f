/* Conformance cases. What is rounded has no slope, so these fix it; tests/test_lowbit.c holds its gradient. */
#include <tftrun/contracts/conformance.h>

#include "lowbit.h"

#define LAYER(settings) "a: {op: lowbit_linear, in: [x, w, b], " settings "}"
#define INPUTS(batch, columns, rows, x_values)                                     \
    {                                                                              \
        {"x", {batch, columns}, x_values}, {"w", {rows, columns}, TFT_CASE_FIXED}, \
        {                                                                          \
            "b",                                                                   \
            {                                                                      \
                rows                                                               \
            }                                                                      \
        }                                                                          \
    }
#define ROWMAX "rule: rowmax, threshold: 0.3"

static const tft_case cases[] = {
    {"lowbit_rowmax", LAYER(ROWMAX), "a", INPUTS(1, 131, 17, TFT_CASE_SIGNED), "arranged_linear", TFT_CASE_OWN_KERNELS,
     .same_as = "a: {op: linear, in: [x, {op: quantize, in: w, " ROWMAX "}, b], width: 17}"},
    {"lowbit_unpack",
     "p: {op: lowbit_pack, in: w, " ROWMAX "}, a: {op: multiply_add, in: [{op: quantize, in: w, " ROWMAX "}, x, "
     "{op: lowbit_unpack, in: p, columns: 131}]}",
     "a",
     {{"x", {1, 131}}, {"w", {17, 131}, TFT_CASE_FIXED}},
     .flags = TFT_CASE_OWN_KERNELS},
    {"lowbit_int4_fp16",
     "p: {op: lowbit_pack, in: w, rule: int4}, a: {op: packed_linear, in: [x, p, p.scale, b], rule: int4, activations: "
     "fp16}",
     "a", INPUTS(9, 259, 33, TFT_CASE_FIXED), .flags = TFT_CASE_OWN_KERNELS},
    {"lowbit_absmean_int8", LAYER("rule: absmean, activations: int8"), "a", INPUTS(67, 130, 18, TFT_CASE_FIXED),
     .flags = TFT_CASE_OWN_KERNELS},
    {"lowbit_large_vector", LAYER("rule: int4"), "a", INPUTS(1, 4100, 1031, TFT_CASE_FIXED),
     .flags = TFT_CASE_OWN_KERNELS | TFT_CASE_LARGE},
    {"lowbit_large_exact", LAYER("rule: rowmax"), "a", INPUTS(37, 1500, 270, TFT_CASE_FIXED),
     .flags = TFT_CASE_OWN_KERNELS | TFT_CASE_LARGE},
    {"lowbit_large_int8", LAYER("rule: absmean, activations: int8"), "a", INPUTS(200, 650, 150, TFT_CASE_FIXED),
     .flags = TFT_CASE_OWN_KERNELS | TFT_CASE_LARGE},
};

tft_error *register_cases(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_CASES(registry, cases);
}
