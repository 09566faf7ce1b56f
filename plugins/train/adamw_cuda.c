#include <tftrun/dialects/cuda.h>

#include "adamw.h"

extern const char adamw_source[];

enum { THREADS = 256, SUM_SHARED_BYTES = 128 };

static int64_t begin_stage(const tft_call *call, tft_cuda_recipe *recipe, const char *name, int stage)
{
    int64_t count = tft_tensor_count(tft_input_tensor(call->node, "gradients")) - GRADIENT_HEADER;
    tft_cuda(call)->begin(recipe, name, adamw_source);
    tft_cuda_ports(call, recipe);
    tft_cuda_int(call, recipe, "STAGE", stage);
    tft_cuda_int(call, recipe, "COUNT", count);
    tft_cuda_int(call, recipe, "HEADER", GRADIENT_HEADER);
    return tft_divide_up(count / 4, THREADS);
}

static bool describe_control(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    const tft_cuda_services *cuda = tft_cuda(call);
    int64_t blocks = tft_min(begin_stage(call, recipe, "adamw_norm", 0), 4 * (int64_t)cuda->multiprocessors);
    tft_tensor partials = TFT_TENSOR(TFT_F32, blocks);
    cuda->scratch(recipe, &partials);
    cuda->tensor(recipe, "partials", &partials);
    cuda->shape(recipe, blocks, THREADS, SUM_SHARED_BYTES, 1);

    begin_stage(call, recipe, "adamw_control", 1);
    cuda->tensor(recipe, "partials", &partials);
    cuda->shape(recipe, 1, THREADS, SUM_SHARED_BYTES, 1);
    return true;
}

static bool describe_update(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    tft_cuda(call)->shape(recipe, begin_stage(call, recipe, "adamw_update", 2), THREADS, 0, 1);
    return true;
}

tft_error *register_adamw_cuda(tft_registry *registry)
{
    static const tft_cuda_kernel control = {describe_control, 1};
    static const tft_cuda_kernel update = {describe_update, 1};
    TFT_TRY(tft_cuda_add_kernel(registry, "adamw_control", "two_stage", 0, &control));
    return tft_cuda_add_kernel(registry, "adamw_update", "flat", 0, &update);
}
