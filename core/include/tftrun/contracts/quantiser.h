/* A rule that turns weights into a few levels and a scale: weight = scale x level. A plugin offers one with
 * tft_registry_add_contract, and every low-bit operator, kernel and model file then takes it by name. */
#ifndef TFTRUN_CONTRACTS_QUANTISER_H
#define TFTRUN_CONTRACTS_QUANTISER_H

#include <math.h>
#include <tftrun/plugin.h>

#define TFT_CONTRACT_QUANTISER "quantiser/1"

enum { TFT_SCALE_EACH_ROW = 0, TFT_SCALE_EACH_MATRIX = -1 };

typedef struct tft_quantiser {
    uint32_t struct_size;
    bool scales_gradient; /* the straight-through gradient of a weight is multiplied by its scale */
    const char *name;
    int32_t bits; /* 2 for the levels -1 to 1, or 4 for -8 to 7 */
    /* The neighbours in a row that share a scale, or a TFT_SCALE_EACH. The tiled kernels need a multiple of 128. */
    int32_t group;

    /* From the largest and the mean magnitude of the weights that share it. Where one is NaN, so is the scale. */
    float (*scale)(float largest, float mean);
    /* It is then rounded half to even and clamped, and NaN becomes 0. `threshold` is the node's attribute. */
    float (*level)(float weight, float scale, float threshold);
    /* The same two as CUDA expressions of those names, on one line each. With NULL, weights are packed on the CPU. */
    const char *cuda_scale;
    const char *cuda_level;
} tft_quantiser;

/* Writes a rule's two formulas once, for C and for CUDA. TFT_FORMULAS_OF(name) then fills those four fields. */
#define TFT_DEFINE_FORMULAS(name, scale_formula, level_formula)                                 \
    static float name##_scale(float largest TFT_UNUSED, float mean TFT_UNUSED)                  \
    {                                                                                           \
        return (scale_formula);                                                                 \
    }                                                                                           \
    static float name##_level(float weight, float scale TFT_UNUSED, float threshold TFT_UNUSED) \
    {                                                                                           \
        return (level_formula);                                                                 \
    }                                                                                           \
    static const char name##_cuda_scale[] = #scale_formula;                                     \
    static const char name##_cuda_level[] = #level_formula
#define TFT_FORMULAS_OF(name) \
    .scale = name##_scale, .level = name##_level, .cuda_scale = name##_cuda_scale, .cuda_level = name##_cuda_level

#endif
