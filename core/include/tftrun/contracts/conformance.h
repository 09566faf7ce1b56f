/* Conformance cases: small model graphs that `tftrun check` runs forward and backward on a backend, and holds to
 * the plain kernels of the CPU. A plugin offers cases for its operators, and each backend is then checked with them. */
#ifndef TFTRUN_CONTRACTS_CONFORMANCE_H
#define TFTRUN_CONTRACTS_CONFORMANCE_H

#include <tftrun/plugin.h>

/* The name in the registry of each tft_case. */
#define TFT_CONTRACT_CASE "case/1"

enum { TFT_CASE_MOST_INPUTS = 8, TFT_CASE_MOST_OUTPUTS = 8 };

/* What an input, which is f32, is filled with. */
typedef enum tft_case_values {
    TFT_CASE_SIGNED,   /* in [-1, 1), with a gradient */
    TFT_CASE_POSITIVE, /* in [0.5, 1.5), with a gradient */
    TFT_CASE_FIXED,    /* in [-1, 1), with none */
    TFT_CASE_LEVELS,   /* 0 to 4 */
    TFT_CASE_CODED,    /* a level in each even column, a real in each odd one */
    TFT_CASE_MASK,     /* zeros, then ones; the first row has no ones */
    TFT_CASE_GAPPY,    /* a fifth is NaN */
} tft_case_values;

enum {
    /* Of the size that real models have, and so left out where time is short. */
    TFT_CASE_LARGE = 1 << 0,
    /* One kernel with a known answer, with which `tftrun doctor` tries a device. */
    TFT_CASE_TRIAL = 1 << 1,
    /* Since 1.2. Its plugin has kernels for the dialects cpu and cuda, and no decomposition. A backend of another
     * dialect may leave those nodes to the host, and the case then does not apply to it. */
    TFT_CASE_OWN_KERNELS = 1 << 2,
    /* Since 1.2. Nothing in it can be trained. */
    TFT_CASE_NO_GRADIENT = 1 << 3,
};

/* These two structs travel in arrays, and never grow. */
typedef struct tft_case_input {
    const char *name;
    int64_t shape[TFT_MAX_RANK]; /* ends at the first 0 */
    tft_case_values values;
} tft_case_input;

typedef struct tft_case {
    const char *name;
    const char *nodes;   /* the inside of a YAML mapping */
    const char *outputs; /* references, separated by spaces */
    tft_case_input inputs[TFT_CASE_MOST_INPUTS];
    /* Optional. An internal operator that a backend with fused kernels uses here. */
    const char *fused;
    uint32_t flags;
    /* Optional. Other nodes with the same outputs, such as constants or a formula, which the reference runs instead. */
    const char *same_as;
    const void *reserved;
} tft_case;

/* `cases` must live as long as the plugin is loaded. */
static inline tft_error *tft_registry_add_cases(tft_registry *registry, const tft_case *cases, int count)
{
    for (int i = 0; i < count; i++) TFT_TRY(tft_registry_add_contract(registry, TFT_CONTRACT_CASE, &cases[i]));
    return NULL;
}
#define TFT_REGISTRY_ADD_CASES(registry, cases) tft_registry_add_cases((registry), (cases), TFT_COUNT(cases))

#endif
