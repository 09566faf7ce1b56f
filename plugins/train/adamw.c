#include "adamw.h"

static tft_error *infer_control(tft_node *node)
{
    TFT_TRY(tft_node_set_output(node, "factors", TFT_TENSOR(TFT_F32, FACTOR_SIZE)));
    TFT_TRY(tft_node_set_output(node, "next_state", *tft_input_tensor(node, "state")));
    TFT_TRY(tft_node_set_output(node, "next_clock", *tft_input_tensor(node, "clock")));
    return tft_node_set_output(node, "loss_scale", tft_tensor_make(TFT_F32, 0, NULL));
}

static tft_error *infer_update(tft_node *node)
{
    TFT_TRY(tft_node_set_output(node, "next_weights", *tft_input_tensor(node, "weights")));
    return tft_node_set_output(node, "next_moments", *tft_input_tensor(node, "moments"));
}

/* Each `next_` output may share the memory of its input. */
static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_INTERNAL, "adamw_control", "Clips, schedules and counts one step",
     TFT_PORTS({"gradients"}, {"state"}, {"clock"}),
     TFT_PORTS({"factors"}, {"next_state"}, {"next_clock"}, {"loss_scale"}), .infer = infer_control},
    {sizeof(tft_op), TFT_OP_INTERNAL, "adamw_update", "Updates all weights and their two moments",
     TFT_PORTS({"factors"}, {"gradients"}, {"weights"}, {"moments"}), TFT_PORTS({"next_weights"}, {"next_moments"}),
     .infer = infer_update},
};

tft_error *register_adamw(tft_registry *registry)
{
    TFT_TRY(TFT_REGISTRY_ADD_OPS(registry, ops));
    TFT_TRY(register_adamw_cpu(registry));
    return register_adamw_cuda(registry);
}
