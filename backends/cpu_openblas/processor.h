/* What the processor can do. */
#ifndef CPU_PROCESSOR_H
#define CPU_PROCESSOR_H

#include <tftrun/dialects/cpu.h>

/* TFT_CPU_AVX2 and TFT_CPU_AVX512. */
uint64_t processor_vectors(void);
bool processor_has_bf16(void);
/* Asks Linux to let this process use the tiles. */
bool processor_grants_amx(void);

#endif
