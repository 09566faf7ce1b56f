/* A sum of a card's memory: by NCCL, or through the host by MPI.
 *
 * For MPI, the start only queues a copy to the host. The host runs ahead of the card, so it comes to the finish, and
 * sums the first buckets, while the card is still in the backward pass. */
#include <tftrun/dialects/cuda.h>

#include "sums.h"

enum { EVENT_WITHOUT_TIMING = 2 };

typedef struct card_copies {
    int (*allocate)(void **out_data, size_t size_bytes, unsigned flags);
    int (*free)(void *data);
    int (*create_event)(void **out_event, unsigned flags);
    int (*destroy_event)(void *event);
    int (*record)(void *event, void *stream);
    int (*await)(void *event);
    int (*download)(void *to, const void *from, size_t size_bytes, void *stream);
    int (*upload)(void *to, const void *from, size_t size_bytes, void *stream);
    int (*error_string)(int status, const char **out_text);
    void *downloaded; /* an event */
} card_copies;

static tft_error *find_functions(const tft_call *call, card_copies *c)
{
    const struct {
        const char *name;
        void *place;
    } functions[] = {{"cuMemHostAlloc", &c->allocate},       {"cuMemFreeHost", &c->free},
                     {"cuEventCreate", &c->create_event},    {"cuEventDestroy_v2", &c->destroy_event},
                     {"cuEventRecord", &c->record},          {"cuEventSynchronize", &c->await},
                     {"cuMemcpyDtoHAsync_v2", &c->download}, {"cuMemcpyHtoDAsync_v2", &c->upload},
                     {"cuGetErrorString", &c->error_string}};
    for (int i = 0; i < TFT_COUNT(functions); i++) {
        void *function = tft_cuda(call)->driver_symbol(call->device, functions[i].name);
        if (!function) return tft_failure("the CUDA driver has no %s", functions[i].name);
        *(void **)functions[i].place = function;
    }
    return NULL;
}

static tft_error *copy_error(const card_copies *c, int status)
{
    const char *text = "an unknown error";
    if (!status) return NULL;
    c->error_string(status, &text);
    return tft_failure("cannot move gradients between the card and the host: %s", text ? text : "");
}

static size_t size_of(const shared_sum *sum)
{
    return (size_t)sum->count * sizeof(float);
}

static void release_start(tft_call *call)
{
    shared_sum *sum = call->state;
    if (sum->copies->downloaded) sum->copies->destroy_event(sum->copies->downloaded);
    if (sum->values && sum->request == MPI_REQUEST_NULL) sum->copies->free(sum->values);
}

static tft_error *prepare_start(tft_call *call)
{
    shared_sum *sum = sum_of(call->node);
    card_copies *c = tft_node_alloc(call->node, 1, sizeof *c);
    if (!c) return tft_error_no_memory();
    TFT_TRY(find_functions(call, c));
    sum->copies = c;
    call->state = sum;
    int status = c->allocate((void **)&sum->values, size_of(sum), 0);
    if (!status) status = c->create_event(&c->downloaded, EVENT_WITHOUT_TIMING);
    if (status) release_start(call);
    return copy_error(c, status);
}

static tft_error *launch_start(const tft_call *call)
{
    const shared_sum *sum = call->state;
    const card_copies *c = sum->copies;
    void *stream = tft_cuda(call)->stream(call->device);
    const void *x = tft_tensor_data(tft_input_tensor(call->node, NULL));
    TFT_TRY(copy_error(c, c->download(sum->values, x, size_of(sum), stream)));
    return copy_error(c, c->record(c->downloaded, stream));
}

static tft_error *launch_finish(const tft_call *call)
{
    shared_sum *sum = sum_of(call->node);
    const card_copies *c = sum->copies;
    TFT_TRY(copy_error(c, c->await(c->downloaded)));
    TFT_TRY(mover_start_sum(sum->world, sum->values, sum->count, &sum->request));
    TFT_TRY(world_wait(sum->world, &sum->request, false));
    void *result = tft_tensor_data(tft_output_tensor(call->node, NULL));
    return copy_error(c, c->upload(result, sum->values, size_of(sum), tft_cuda(call)->stream(call->device)));
}

static tft_error *launch_nccl(const tft_call *call)
{
    return nccl_sum(sum_of(call->node)->world->nccl, tft_input_tensor(call->node, NULL),
                    tft_output_tensor(call->node, NULL), tft_cuda(call)->stream(call->device));
}

uint64_t card_identity(const tft_device *device)
{
    const tft_device_info *info = tft_device_get_info(device);
    const tft_cuda_services *cuda = info->services;
    int (*current_card)(int *out_card) = NULL;
    int (*uuid_of)(char *out_uuid, int card) = NULL;
    *(void **)&current_card = cuda->driver_symbol(info->handle, "cuCtxGetDevice");
    *(void **)&uuid_of = cuda->driver_symbol(info->handle, "cuDeviceGetUuid");
    int card = 0;
    char uuid[16];
    if (!current_card || !uuid_of || current_card(&card) || uuid_of(uuid, card)) return 0;
    return tft_ranks_checksum(0, uuid, sizeof uuid);
}

tft_error *register_sums_cuda(tft_registry *registry)
{
    static const tft_kernel kernels[] = {
        {sizeof(tft_kernel), TFT_KERNEL_NEEDS_HOST, "mpi", "mpi_start_sum", TFT_DIALECT_CUDA, .prepare = prepare_start,
         .launch = launch_start, .release = release_start},
        {sizeof(tft_kernel), TFT_KERNEL_NEEDS_HOST, "mpi", "mpi_finish_sum", TFT_DIALECT_CUDA, .launch = launch_finish},
        {sizeof(tft_kernel), 0, "nccl", "nccl_sum", TFT_DIALECT_CUDA, .launch = launch_nccl},
    };
    for (int i = 0; i < TFT_COUNT(kernels); i++) TFT_TRY(tft_registry_add_kernel(registry, &kernels[i]));
    return NULL;
}
