/* The kernel functions that every recipe shares. */
#include "device.h"

int call_variant_count(const tft_call *call)
{
    return ((const tft_cuda_kernel *)call->kernel->data)->variant_count;
}

cuda_call *call_state(const tft_call *call)
{
    return call->kernel->features & TFT_CUDA_RECIPES ? call->state : NULL;
}

enum { NONE_FITS = -1, NO_MEMORY = -2 };

/* Leaves the recipe clear unless it returns a variant. */
static int describe_first_fit(const tft_call *call, tft_cuda_recipe *out_recipe)
{
    for (int variant = 0; variant < call_variant_count(call); variant++) {
        if (recipe_describe(call, variant, out_recipe)) return variant;
        recipe_clear(out_recipe);
        if (out_recipe->failed) return NO_MEMORY;
    }
    return NONE_FITS;
}

/* A refusal for want of memory would send the node to another kernel, or to the host. `prepare` can report it. */
static bool supports(const tft_call *call)
{
    tft_cuda_recipe recipe = {0};
    bool fits = describe_first_fit(call, &recipe) != NONE_FITS;
    recipe_clear(&recipe);
    return fits;
}

static int64_t workspace_bytes(const tft_call *call)
{
    int64_t most = 0;
    for (int variant = 0; variant < call_variant_count(call); variant++) {
        tft_cuda_recipe recipe;
        if (recipe_describe(call, variant, &recipe) || recipe.failed) most = tft_max(most, recipe.scratch_bytes);
        recipe_clear(&recipe);
    }
    return most;
}

bool call_take_variant(tft_call *call, int variant)
{
    cuda_call *state = call_state(call);
    tft_cuda_recipe recipe = {0};
    bool fits = variant >= 0 && variant < call_variant_count(call) && recipe_describe(call, variant, &recipe);
    recipe_clear(fits ? &state->recipe : &recipe);
    if (!fits) return false;
    state->recipe = recipe;
    call->choice = variant + 1;
    return true;
}

/* The variant that the call came with goes before the one in the cache. */
static void take_recorded_variant(tft_call *call, cuda_call *state, int given)
{
    const cuda_device *device = call->device;
    if (call_variant_count(call) == 1 || call_take_variant(call, given)) return;
    if (tft_runtime_number(device->runtime, "autotune", 1) == 0) return;
    state->tuning_key = recipe_key(&state->recipe);
    state->may_tune = !call_take_variant(call, tuner_recall(call, state->tuning_key));
}

static tft_error *prepare(tft_call *call)
{
    cuda_call *state = tft_node_alloc(call->node, 1, sizeof *state);
    if (!state) return tft_error_no_memory();
    call->state = state;
    int first_fit = describe_first_fit(call, &state->recipe);
    if (first_fit == NO_MEMORY) return tft_error_no_memory();
    if (first_fit == NONE_FITS) return tft_failure("no variant of the kernel fits this card");
    int given = call_variant(call);
    call->choice = first_fit + 1;
    take_recorded_variant(call, state, given);
    /* The workspace was sized before the tensors had addresses, and a recipe may depend on their alignment. */
    tft_error *error = state->recipe.scratch_bytes > call->workspace.shape[0]
                           ? tft_failure("an input is not aligned as it was when the plan was made")
                           : recipe_request(&state->recipe);
    if (error) recipe_clear(&state->recipe);
    return error;
}

static tft_error *launch(const tft_call *call)
{
    TFT_TRY(cuda_enter(call->device));
    return recipe_launch(&call_state(call)->recipe);
}

static void release(tft_call *call)
{
    recipe_clear(&call_state(call)->recipe);
}

void call_fill_services(tft_cuda_services *services)
{
    services->features |= TFT_CUDA_RECIPES;
    services->supports = supports;
    services->workspace_bytes = workspace_bytes;
    services->prepare = prepare;
    services->launch = launch;
    services->release = release;
}
