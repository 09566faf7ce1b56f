/* A sum of host memory by MPI. */
#include <stdlib.h>
#include <string.h>
#include <tftrun/dialects/cpu.h>

#include "sums.h"

static tft_error *prepare_start(tft_call *call)
{
    shared_sum *sum = sum_of(call->node);
    call->state = sum;
    sum->values = malloc((size_t)sum->count * sizeof(float));
    return sum->values ? NULL : tft_error_no_memory();
}

static void release_start(tft_call *call)
{
    shared_sum *sum = call->state;
    if (sum->request == MPI_REQUEST_NULL) free(sum->values);
}

static tft_error *launch_start(const tft_call *call)
{
    shared_sum *sum = call->state;
    memcpy(sum->values, tft_tensor_data(tft_input_tensor(call->node, NULL)), (size_t)sum->count * sizeof(float));
    return mover_start_sum(sum->world, sum->values, sum->count, &sum->request);
}

static tft_error *launch_finish(const tft_call *call)
{
    shared_sum *sum = sum_of(call->node);
    TFT_TRY(world_wait(sum->world, &sum->request, false));
    memcpy(tft_tensor_data(tft_output_tensor(call->node, NULL)), sum->values, (size_t)sum->count * sizeof(float));
    return NULL;
}

tft_error *register_sums_cpu(tft_registry *registry)
{
    static const tft_kernel kernels[] = {
        {sizeof(tft_kernel), 0, "mpi", "mpi_start_sum", TFT_DIALECT_CPU, .prepare = prepare_start,
         .launch = launch_start, .release = release_start},
        {sizeof(tft_kernel), 0, "mpi", "mpi_finish_sum", TFT_DIALECT_CPU, .launch = launch_finish},
    };
    for (int i = 0; i < TFT_COUNT(kernels); i++) TFT_TRY(tft_registry_add_kernel(registry, &kernels[i]));
    return NULL;
}
