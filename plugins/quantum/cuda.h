/* What the plugin's CUDA recipes share. */
#ifndef QUANTUM_CUDA_H
#define QUANTUM_CUDA_H

#include <tftrun/dialects/cuda.h>

#include "circuit.h"
#include "quantum.h"

/* Whether an amplitude's parts are each two f16. The kernel that writes states and the one that reads them both ask
 * this, and they are either both tuned or both plain. */
static inline bool splits_states(const tft_call *call, const tft_tensor *states)
{
    return states->dtype == TFT_C64 && (call->kernel->flags & TFT_KERNEL_TUNED) &&
           (tft_cuda(call)->features & TFT_CUDA_TENSOR_CORES);
}

#endif
