#include "kernels.h"

static bool values_are_f32(tft_value *const *values, int count)
{
    for (int i = 0; i < count; i++) {
        if (tft_value_tensor(values[i])->dtype != TFT_F32) return false;
    }
    return true;
}

bool FOR_ISA(all_f32)(const tft_call *call)
{
    const tft_op *op = tft_node_op(call->node);
    int count = 0;
    for (const tft_port *port = op->inputs; port->name; port++) {
        tft_value *const *values = tft_node_inputs(call->node, port->name, &count);
        if (strcmp(port->name, "clock") != 0 && !values_are_f32(values, count)) return false;
    }
    return true;
}

static tft_error *launch_job(const tft_call *call)
{
    const job *work = call->state;
    tft_cpu_parallel(call, work->count, work->task, work);
    return NULL;
}

tft_error *FOR_ISA(add_kernel)(tft_registry *registry, tft_kernel kernel)
{
    kernel.struct_size = sizeof kernel;
    kernel.dialect = TFT_DIALECT_CPU;
    if (!kernel.name) kernel.name = LANES == 16 ? "avx512" : LANES == 8 ? "avx2" : "portable";
    kernel.features = LANES == 16 ? TFT_CPU_AVX512 : LANES == 8 ? TFT_CPU_AVX2 : 0;
    kernel.priority += LANES;
    if (!kernel.supports) kernel.supports = FOR_ISA(all_f32);
    if (!kernel.launch) kernel.launch = launch_job;
    return tft_registry_add_kernel(registry, &kernel);
}

tft_error *FOR_ISA(register_kernels)(tft_registry *registry)
{
    TFT_TRY(FOR_ISA(register_elementwise)(registry));
    TFT_TRY(FOR_ISA(register_movement)(registry));
    TFT_TRY(FOR_ISA(register_reductions)(registry));
    TFT_TRY(FOR_ISA(register_matmul)(registry));
    TFT_TRY(FOR_ISA(register_random)(registry));
    TFT_TRY(FOR_ISA(register_linear)(registry));
    TFT_TRY(FOR_ISA(register_grn)(registry));
    TFT_TRY(FOR_ISA(register_mix)(registry));
    TFT_TRY(FOR_ISA(register_lstm)(registry));
    TFT_TRY(FOR_ISA(register_lstm_team)(registry));
    return FOR_ISA(register_attention)(registry);
}
