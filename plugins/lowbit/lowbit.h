/* The lowbit plugin: ternary and int4 weights. docs/low-bit.md has the definitions. */
#ifndef LOWBIT_H
#define LOWBIT_H

#include <tftrun/contracts/quantiser.h>
#include <tftrun/emit.h>

#include "codes.h"

tft_error *register_rules(tft_registry *registry);
tft_error *register_packing(tft_registry *registry);
tft_error *register_linear(tft_registry *registry);
tft_error *register_cpu_plain(tft_registry *registry);
tft_error *register_cpu_portable(tft_registry *registry);
tft_error *register_cpu_avx2(tft_registry *registry);
tft_error *register_cpu_pairs(tft_registry *registry);
tft_error *register_cpu_avx512(tft_registry *registry);
tft_error *register_cuda_plain(tft_registry *registry);
tft_error *register_cuda_tiled(tft_registry *registry);
tft_error *register_trained(tft_registry *registry);
tft_error *register_cases(tft_registry *registry);
tft_error *register_bench(tft_registry *registry);

#define DEFAULT_THRESHOLD 0.05
#define RULE_ATTR                                                                                                 \
    {                                                                                                             \
        "rule", TFT_ATTR_STRING, .fallback = "rowmax", .doc = "rowmax, absmean (or ternary), int4, or a plugin's" \
    }
#define THRESHOLD_ATTR                                                                         \
    {                                                                                          \
        "threshold", TFT_ATTR_FLOAT,                                                           \
            .fallback = "0.05", .limits = "0..1",                                              \
            .doc = "For rowmax: the share of a row's largest weight up to which weights are 0" \
    }

#define PASS(node, port) TFT_IN((port), tft_node_input((node), (port)))
#define PASS_STRING(node, attr) TFT_STRING((attr), tft_node_string((node), (attr)))
#define PASS_FLOAT(node, attr) TFT_FLOAT((attr), tft_node_float((node), (attr)))

/* A rule applied to a weight [..., rows, columns], whose matrices count as more rows. */
typedef struct packing {
    const tft_quantiser *rule;
    float threshold;
    int bits;
    int64_t rows, columns, row_bytes;
    int64_t scale_rows, scale_columns; /* the block of weights that shares a scale */
    int64_t groups;                    /* such blocks across a row */
    tft_tensor weight, packed, scale;  /* their types and shapes */
} packing;

static inline int64_t scale_index(const packing *form, int64_t row, int64_t column)
{
    return row / form->scale_rows * form->groups + column / form->scale_columns;
}

/* rules.c */
tft_error *find_packing(const tft_registry *registry, const char *rule, double threshold, const tft_tensor *weight,
                        packing *out_form);
/* By the node's attributes `rule` and `threshold`. */
tft_error *node_packing(const tft_node *node, const tft_tensor *weight, packing *out_form);
/* For a node that has the input `packed`, and the input `x` or the attribute `columns`. It checks the sizes. */
tft_error *read_packing(const tft_node *node, packing *out_form);
/* For rules and kernels, which run after `infer` has checked it: that of any node of this plugin with a rule. */
packing packing_of(const tft_node *node);

/* packing.c. Passes on the straight-through gradient of the node's input `weight`. */
void pass_weight_gradient(const tft_node *node, tft_value *gradient);

/* linear.c */
rounding rounding_of(const tft_node *node);
bool is_exact_in_f32(const tft_call *call);
bool is_arranged_as(const tft_node *node, const char *layout);

/* host.c. Each does the scales, or the rows, from `first` up to `end`. */
void find_scales(const packing *form, const float *weight, int64_t first, int64_t end, float *out_scale);
void pack_rows(const packing *form, const float *weight, const float *scale, int64_t first, int64_t end,
               uint8_t *out_packed);
/* With no `scale` it gives the levels. */
void unpack_rows(const packing *form, const uint8_t *packed, const float *scale, int64_t first, int64_t end,
                 float *out_weight);
void pack_all(const packing *form, const float *weight, uint8_t *out_packed, float *out_scale);
/* Stretches unpacked weights so that the rule finds `scale` in them again. Zeros would lower a mean magnitude. */
void restore_scales(const packing *form, const float *scale, float *weight);

#endif
