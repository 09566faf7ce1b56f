/* Complex layers. A complex tensor is a real one of the shape [..., 2, width]: the real parts, then the imaginary ones.
 *
 * Every operator here is a decomposition, so it runs on any backend and its gradient follows. A complex weight's
 * gradient is that of its two parts, as in PyTorch. */
#ifndef COMPLEX_OPS_H
#define COMPLEX_OPS_H

#include <math.h>
#include <tftrun/emit.h>
#include <tftrun/plugin.h>

tft_error *register_layers(tft_registry *registry);
tft_error *register_batch_norm(tft_registry *registry);
tft_error *register_fft(tft_registry *registry);
tft_error *register_cases(tft_registry *registry);

#define COMPLEX_INPUT                          \
    {                                          \
        "x", .doc = "Complex: [..., 2, width]" \
    }

/* layers.c */

/* Checks the input `x`, and declares an output like it. */
tft_error *infer_like_input(tft_node *node);

static inline tft_value *real_part(tft_builder *builder, tft_value *x)
{
    return tft_slice(builder, x, -2, 0, 1);
}

static inline tft_value *imaginary_part(tft_builder *builder, tft_value *x)
{
    return tft_slice(builder, x, -2, 1, 1);
}

#endif
