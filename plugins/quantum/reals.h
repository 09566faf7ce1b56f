/* Host arrays that hold either f32 or f64. */
#ifndef QUANTUM_REALS_H
#define QUANTUM_REALS_H

#include <tftrun/tensor.h>

/* For a function that takes a type, so that a caller who knows the type gets loops without the choice. */
#define SPECIALISED static inline __attribute__((always_inline))

SPECIALISED double real_at(const void *values, tft_dtype dtype, int64_t index)
{
    return dtype == TFT_F32 ? ((const float *)values)[index] : ((const double *)values)[index];
}

SPECIALISED void set_real(void *values, tft_dtype dtype, int64_t index, double value)
{
    if (dtype == TFT_F32) {
        ((float *)values)[index] = (float)value;
    } else {
        ((double *)values)[index] = value;
    }
}

#endif
