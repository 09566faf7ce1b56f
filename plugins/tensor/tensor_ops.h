/* The tensor plugin: the primitives that every model is made of. */
#ifndef TENSOR_OPS_H
#define TENSOR_OPS_H

#include <tftrun/emit.h>
#include <tftrun/plugin.h>

tft_error *register_elementwise(tft_registry *registry);
tft_error *register_views(tft_registry *registry);
tft_error *register_movement(tft_registry *registry);
tft_error *register_reductions(tft_registry *registry);
tft_error *register_generators(tft_registry *registry);

/* The shape that both repeat to, in their first `rank - ignored` axes. */
tft_error *broadcast_shapes(const tft_tensor *a, const tft_tensor *b, int ignored, tft_tensor *out_shape);

/* Passes a gradient on to an input that was repeated to the gradient's shape. */
void unbroadcast_gradient(const tft_node *node, const char *port, tft_value *gradient);

/* Names the axes of `tensor` after the node's attribute `axes`, if it has one. */
tft_error *name_axes(const tft_node *node, tft_tensor *tensor);

tft_error *check_rank(int rank);

#define AXIS_ATTR                                                                                       \
    {                                                                                                   \
        "axis", TFT_ATTR_STRING, .fallback = "-1", .doc = "The axis, by name or number; -1 is the last" \
    }
#define AXES_ATTR                                                                  \
    {                                                                              \
        "axes", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "A name for each axis" \
    }

#endif
