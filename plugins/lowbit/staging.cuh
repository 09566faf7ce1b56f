/* Activations as stream.cu multiplies them: in PLANES planes, with STAGED_BYTES for each.
 *
 * FP32 units take floats. On tensor cores, fp16 and int8 activations are exact in f16, and an exact activation is the
 * sum of three bf16. */

/* Each plane keeps a further eight bits of the significand. */
DEVICE float plane_of(float value, int plane)
{
    const float high = __uint_as_float(__float_as_uint(value) & 0xFFFF0000U);
    const float both = __uint_as_float(__float_as_uint(value) & 0xFFFFFF00U);
    return plane == 0 ? high : plane == 1 ? both - high : value - both;
}

/* Rounds eight neighbours, and writes their planes `pitch` bytes apart. `factor` is that of int8. */
DEVICE void stage_run(char *to, int64_t pitch, float (&values)[8], float factor)
{
#pragma unroll
    for (int i = 0; i < 8; i++) {
        if (ROUNDING == ROUND_INT8) values[i] = int8_level(values[i], factor);
        if (ROUNDING == ROUND_FP16 && STAGED_BYTES == 4) values[i] = widen(narrow<f16>(values[i]));
    }
    if (STAGED_BYTES == 4) return write_bundle<8>((float *)to, values);
    if (PLANES == 1) return write_bundle<8>((f16 *)to, values);
#pragma unroll
    for (int plane = 0; plane < PLANES; plane++) {
        float parts[8];
#pragma unroll
        for (int i = 0; i < 8; i++) parts[i] = plane_of(values[i], plane);
        write_bundle<8>((bf16 *)(to + plane * pitch), parts);
    }
}
