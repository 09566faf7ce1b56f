/* The recipes of the closed form. */
#include "cuda.h"

extern const char bloch_vectors_source[], bloch_overlaps_source[];

enum { THREADS = 256, ROWS_EACH = 8 };

static bool describe_vectors(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    circuit c = circuit_of_node(call->node);
    tft_cuda(call)->begin(recipe, "bloch_vectors", bloch_vectors_source);
    tft_cuda_ports(call, recipe);
    tft_cuda_int(call, recipe, "EMBEDDING", c.embedding);
    tft_cuda_int(call, recipe, "STAGES", c.stages);
    tft_cuda_float(call, recipe, "SCALE", c.scale);
    tft_cuda_float(call, recipe, "FACTOR", c.factor);
    tft_cuda(call)->shape(recipe, tft_divide_up(tft_tensor_count(tft_input_tensor(call->node, "x")), THREADS), THREADS,
                          0, 1);
    return true;
}

static bool describe_overlaps(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    const int64_t *shape = tft_output_tensor(call->node, "overlaps")->shape;
    tft_cuda(call)->begin(recipe, "bloch_overlaps", bloch_overlaps_source);
    tft_cuda_ports(call, recipe);
    tft_cuda_int(call, recipe, "QUBITS", tft_input_tensor(call->node, "rows")->shape[1]);
    tft_cuda_int(call, recipe, "ROWS_EACH", ROWS_EACH);
    tft_cuda(call)->shape(recipe, tft_divide_up(tft_divide_up(shape[0], ROWS_EACH) * shape[1], THREADS), THREADS, 0, 1);
    return true;
}

static const tft_cuda_kernel vectors = {describe_vectors, .variant_count = 1};
static const tft_cuda_kernel overlaps = {describe_overlaps, .variant_count = 1};

tft_error *register_cuda_bloch(tft_registry *registry)
{
    TFT_TRY(tft_cuda_add_kernel(registry, "bloch_vectors", "plain", 0, &vectors));
    return tft_cuda_add_kernel(registry, "bloch_overlaps", "plain", 0, &overlaps);
}
