/* What the recipes of the backend's own kernels share. Each .cu file describes its layout and launch shape. */
#ifndef CUDA_RECIPES_H
#define CUDA_RECIPES_H

#include <tftrun/emit.h>

#include "device.h"

enum { PLAIN_THREADS = 256 };

/* These expect `call` and `recipe` in scope. */
#define BEGIN(name, source) tft_cuda(call)->begin(recipe, (name), (source))
#define DEFINE(name, value) tft_cuda_int(call, recipe, (name), (value))
#define TENSOR(name, value) tft_cuda(call)->tensor(recipe, (name), (value))
#define SHAPE(blocks, threads, shared_bytes) tft_cuda(call)->shape(recipe, (blocks), (int)(threads), (shared_bytes), 1)
#define THREAD_FOR_EACH(count) SHAPE(tft_divide_up((count), PLAIN_THREADS), PLAIN_THREADS, 0)

static inline const tft_tensor *port_tensor(const tft_call *call, const char *port)
{
    return tft_node_input(call->node, port) ? tft_input_tensor(call->node, port) : tft_output_tensor(call->node, port);
}

/* Kernels compute in FP32, so they take no wider or complex values. An absent tensor passes. */
static inline bool is_plain_float(const tft_tensor *tensor)
{
    return !tensor || tensor->dtype == TFT_F32 || tensor->dtype == TFT_F16 || tensor->dtype == TFT_BF16;
}

static inline bool is_real_valued(const tft_tensor *tensor)
{
    return !tensor || tensor->dtype < TFT_C64;
}

static inline int64_t real_bytes(const tft_call *call)
{
    return tft_dtype_bytes(tft_node_compute_type(call->node));
}

/* The size of tile<rows, width> of tiles.cuh. */
static inline int64_t tile_bytes(const tft_call *call, int64_t rows, int64_t width)
{
    return rows * (tft_round_up(width, 16) * real_bytes(call) + 16);
}

static inline int64_t power_of_two_up_to(int64_t value, int64_t most)
{
    int64_t power = 1;
    while (2 * power <= value && 2 * power <= most) power *= 2;
    return power;
}

/* The last axis cut into `count` rows. */
static inline tft_tensor split_rows(const tft_tensor *tensor, int64_t count)
{
    tft_tensor view = *tensor;
    int last = view.rank++ - 1;
    view.shape[last + 1] = view.shape[last] / count;
    view.strides[last + 1] = view.strides[last];
    view.shape[last] = count;
    view.strides[last] *= view.shape[last + 1];
    return view;
}

static inline tft_tensor swap_axes(const tft_tensor *tensor, int first, int second)
{
    tft_tensor view = *tensor;
    view.shape[first] = tensor->shape[second];
    view.shape[second] = tensor->shape[first];
    view.strides[first] = tensor->strides[second];
    view.strides[second] = tensor->strides[first];
    return view;
}

/* `count` columns from `first` on. */
static inline tft_tensor columns_of(const tft_tensor *tensor, int64_t first, int64_t count)
{
    tft_tensor view = *tensor;
    view.shape[view.rank - 1] = count;
    view.offset_bytes += first * view.strides[view.rank - 1] * tft_dtype_bytes(view.dtype);
    return view;
}

/* Adds the node's ports as tft_cuda_ports does, but those in `split` with their last axis cut into `count`
 * rows. `split` has a space before and after each name. */
void add_ports_split(const tft_call *call, tft_cuda_recipe *recipe, const char *split, int64_t count);

/* matmul.c. Adds the launches of product = a b, where all three have the same batch axes and any strides. */
bool add_product(const tft_call *call, tft_cuda_recipe *recipe, int variant, const tft_tensor *a, const tft_tensor *b,
                 const tft_tensor *product, const tft_tensor *row_sum);
/* Adds the launch that sums partials[0] over its first axis into `product`, and partials[1] into any `row_sum`. */
void add_join(const tft_call *call, tft_cuda_recipe *recipe, const tft_tensor *partials, const tft_tensor *product,
              const tft_tensor *row_sum);

#endif
