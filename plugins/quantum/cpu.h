/* What the plugin's CPU kernels share. */
#ifndef QUANTUM_CPU_H
#define QUANTUM_CPU_H

#include <tftrun/dialects/cpu.h>

#include "cpu/routines.h"
#include "quantum.h"
#include "reals.h"

/* The best that the processor allows. */
const cpu_routines *cpu_routines_for(const tft_call *call, tft_dtype precision);

static inline void *state_at(const tft_tensor *states, int64_t state)
{
    return (char *)tft_tensor_data(states) + state * states->strides[0] * tft_dtype_bytes(states->dtype);
}

#endif
