/* Lets a model keep the outputs of a node in place of the weight that the node reads, as when it packs that weight.
 * The output PORT of the weight NAME is then the model's tensor NAME.PORT, and plans read it without running the node.
 */
#ifndef TFTRUN_CONTRACTS_WEIGHT_CODEC_H
#define TFTRUN_CONTRACTS_WEIGHT_CODEC_H

#include <tftrun/op.h>

#define TFT_CONTRACT_WEIGHT_CODEC "weight_codec/1"

enum { TFT_CODEC_MOST_PARTS = 8 };

/* All memory is the host's. Parts are the node's outputs, row-major and in the order of its ports. */
typedef struct tft_weight_codec {
    uint32_t struct_size;
    const char *op; /* whose only input is the weight */
    /* Gives what the operator's kernels would. */
    void (*encode)(const tft_node *node, const float *weight, void *const *out_parts);
    /* Gives a weight from which training can go on: one that encodes to these parts, to rounding. */
    void (*decode)(const tft_node *node, const void *const *parts, float *out_weight);
} tft_weight_codec;

#endif
