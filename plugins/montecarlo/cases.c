/* Conformance cases. The kernels of the CPU are the reference, and the known answers hold those. */
#include <tftrun/contracts/conformance.h>

#include "montecarlo.h"

enum { SIMULATED = TFT_CASE_OWN_KERNELS | TFT_CASE_NO_GRADIENT };

static const tft_case cases[] = {
    /* A case runs at sample 22 x 44 + 33 = 1001. SciPy has the same point. */
    {"sobol_known", "a: {op: sobol, scramble: false}", "a", .flags = SIMULATED,
     .same_as = "a: {op: constant, shape: [1, 6], values: [0.7197265625, 0.5966796875, 0.0185546875, 0.1767578125, "
                "0.7802734375, 0.4072265625]}"},
    {"sobol_scrambled", "a: {op: sobol, dimensions: 5}", "a", .flags = SIMULATED},
    {"payoff_spectra",
     "c: {op: constant, shape: [2, 6], values: [100, 110, 0.5, 0.03, 0.02, 0.35, 80, 70, 2, -0.01, 0.04, 0.5]}, "
     "a: {op: payoff_row, in: c, paths: 1030, bins: 2, steps: 3, payoff: asian, option: call}, "
     "b: {op: payoff_characteristic, in: c, paths: 37, bins: 3, spacing: 0.05, steps: 2, scheme: euler, "
     "precision: fp64}",
     "a b", .flags = SIMULATED},
};

tft_error *register_cases(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_CASES(registry, cases);
}
