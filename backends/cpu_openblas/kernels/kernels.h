/* The CPU kernels. Each file here is compiled once for each instruction set, which ISA names. */
#ifndef CPU_KERNELS_H
#define CPU_KERNELS_H

#include <math.h>
#include <tftrun/dialects/cpu.h>
#include <tftrun/emit.h>
#include <tftrun/plugin.h>

#include "vector.h"

#define JOIN_EXPANDED(name, isa) name##_##isa
#define JOIN(name, isa) JOIN_EXPANDED(name, isa)
#define FOR_ISA(name) JOIN(name, ISA)

tft_error *FOR_ISA(register_kernels)(tft_registry *registry);
tft_error *FOR_ISA(register_elementwise)(tft_registry *registry);
tft_error *FOR_ISA(register_movement)(tft_registry *registry);
tft_error *FOR_ISA(register_reductions)(tft_registry *registry);
tft_error *FOR_ISA(register_matmul)(tft_registry *registry);
tft_error *FOR_ISA(register_random)(tft_registry *registry);
tft_error *FOR_ISA(register_linear)(tft_registry *registry);
tft_error *FOR_ISA(register_grn)(tft_registry *registry);
tft_error *FOR_ISA(register_mix)(tft_registry *registry);
tft_error *FOR_ISA(register_lstm)(tft_registry *registry);
tft_error *FOR_ISA(register_lstm_team)(tft_registry *registry);
tft_error *FOR_ISA(register_attention)(tft_registry *registry);

typedef enum arithmetic { FP32, BF16_EMULATED, BF16_BY_AVX512, BF16_BY_AMX } arithmetic;

/* What each kernel's state starts with. Launching runs `task` on `count` items. */
typedef struct job {
    tft_cpu_task *task;
    int64_t count;
    const tft_call *call;
    arithmetic arithmetic; /* of its products */
} job;

static inline arithmetic arithmetic_of(const tft_call *call)
{
    uint64_t features = ((const tft_cpu_services *)call->services)->features;
    const tft_builder *builder = tft_node_builder(call->node);
    if (!builder || tft_builder_product_type(builder) == TFT_F32) return FP32;
    return features & TFT_CPU_AMX ? BF16_BY_AMX : features & TFT_CPU_BF16 ? BF16_BY_AVX512 : BF16_EMULATED;
}

bool FOR_ISA(all_f32)(const tft_call *call);

/* Fills in the fields that all our kernels share. Without `supports`, all tensors must be f32. `priority` is 0
 * or 1, and counts among the kernels of one instruction set. */
tft_error *FOR_ISA(add_kernel)(tft_registry *registry, tft_kernel kernel);
#define ADD_KERNEL(registry, ...) FOR_ISA(add_kernel)((registry), (tft_kernel){__VA_ARGS__})

/* Keeps a copy of a state that starts with a job. */
static inline tft_error *keep_job(tft_call *call, const void *state, size_t size_bytes)
{
    call->state = tft_node_alloc(call->node, 1, size_bytes);
    if (!call->state) return tft_error_no_memory();
    memcpy(call->state, state, size_bytes);
    ((job *)call->state)->call = call;
    ((job *)call->state)->arithmetic = arithmetic_of(call);
    return NULL;
}

static inline float *input_data(const tft_call *call, const char *port)
{
    return tft_tensor_data(tft_input_tensor(call->node, port));
}

static inline float *output_data(const tft_call *call, const char *port)
{
    return tft_tensor_data(tft_output_tensor(call->node, port));
}

static inline const tft_tensor *port_tensor(const tft_call *call, const char *port)
{
    return tft_node_input(call->node, port) ? tft_input_tensor(call->node, port) : tft_output_tensor(call->node, port);
}

/* Initialises a state's field from the input or output of the same name. */
#define PORT(name) .name = port_tensor(call, #name)

/* Of a tensor that must be there. */
static inline const float *start_of_row(const tft_tensor *tensor, int64_t row)
{
    return (const float *)((const char *)tensor->buffer + tensor->offset_bytes) + tft_tensor_row_offset(tensor, row);
}

/* NULL for no tensor. */
static inline float *row_of(const tft_tensor *tensor, int64_t row)
{
    return tensor ? (float *)tft_tensor_data(tensor) + tft_tensor_row_offset(tensor, row) : NULL;
}

/* The workspace is shared out evenly among the workers. */
static inline int64_t scratch_bytes(const tft_call *call, int64_t floats_each)
{
    return tft_round_up(floats_each, 16) * (int64_t)sizeof(float) * tft_cpu_threads(call);
}

static inline float *scratch_of(const job *work, int worker)
{
    const tft_tensor *workspace = &work->call->workspace;
    return (float *)tft_tensor_data(workspace) +
           workspace->shape[0] / (int64_t)sizeof(float) / tft_cpu_threads(work->call) * worker;
}

static inline void blas_product(const job *work, tft_cpu_product product)
{
    ((const tft_cpu_services *)work->call->services)->multiply(work->call->device, &product);
}

/* Reads an element of a type that `is_readable` accepts. */
static inline float read_element(const tft_tensor *tensor, int64_t offset)
{
    const void *data = tft_tensor_data(tensor);
    switch (tensor->dtype) {
    case TFT_F32:
        return ((const float *)data)[offset];
    case TFT_F64:
        return (float)((const double *)data)[offset];
    case TFT_I64:
        return (float)((const int64_t *)data)[offset];
    case TFT_I32:
        return (float)((const int32_t *)data)[offset];
    case TFT_I8:
        return ((const int8_t *)data)[offset];
    default:
        return ((const uint8_t *)data)[offset];
    }
}

static inline bool is_readable(const tft_tensor *tensor)
{
    return !tensor || tensor->dtype <= TFT_I64 || tensor->dtype == TFT_F32 || tensor->dtype == TFT_F64;
}

#endif
