/* Packing and unpacking in host memory. */
#include "lowbit.h"

/* The mean is summed in FP64, so that its FP32 value does not depend on the order of the sum, nor on the device. */
static float scale_of(const packing *form, const float *weights, int64_t count)
{
    float largest = 0;
    double total = 0;
    for (int64_t i = 0; i < count; i++) {
        largest = larger_magnitude(largest, weights[i]);
        total += fabsf(weights[i]);
    }
    return isnan(largest) ? NAN : form->rule->scale(largest, (float)(total / (double)count));
}

/* The weights that share a scale lie together. */
typedef struct span {
    int64_t first, count;
} span;

static span span_of(const packing *form, int64_t index)
{
    int64_t row = index / form->groups * form->scale_rows;
    int64_t column = index % form->groups * form->scale_columns;
    return (span){row * form->columns + column,
                  form->scale_rows * tft_min(form->scale_columns, form->columns - column)};
}

void find_scales(const packing *form, const float *weight, int64_t first, int64_t end, float *out_scale)
{
    for (int64_t index = first; index < end; index++) {
        span own = span_of(form, index);
        out_scale[index] = scale_of(form, weight + own.first, own.count);
    }
}

void restore_scales(const packing *form, const float *scale, float *weight)
{
    for (int64_t index = 0; index < tft_tensor_count(&form->scale); index++) {
        span own = span_of(form, index);
        float stretch = scale[index] / scale_of(form, weight + own.first, own.count);
        for (int64_t i = 0; isfinite(stretch) && i < own.count; i++) weight[own.first + i] *= stretch;
    }
}

static uint8_t pack_byte(const packing *form, const float *weights, int64_t count, float scale)
{
    unsigned byte = 0;
    for (int i = 0; i * form->bits < 8; i++) {
        float level = i < count ? form->rule->level(weights[i], scale, form->threshold) : 0;
        byte |= code_of_level(form->bits, level) << (i * form->bits);
    }
    return (uint8_t)byte;
}

void pack_rows(const packing *form, const float *weight, const float *scale, int64_t first, int64_t end,
               uint8_t *out_packed)
{
    for (int64_t row = first; row < end; row++) {
        uint8_t *byte = out_packed + row * form->row_bytes;
        for (int64_t start = 0; start < form->columns; start += form->scale_columns) {
            float shared = scale[scale_index(form, row, start)];
            int64_t stop = tft_min(start + form->scale_columns, form->columns);
            for (int64_t column = start; column < stop; column += form->bits == 2 ? 4 : 2)
                *byte++ = pack_byte(form, weight + row * form->columns + column, stop - column, shared);
        }
    }
}

void pack_all(const packing *form, const float *weight, uint8_t *out_packed, float *out_scale)
{
    find_scales(form, weight, 0, tft_tensor_count(&form->scale), out_scale);
    pack_rows(form, weight, out_scale, 0, form->rows, out_packed);
}

void unpack_rows(const packing *form, const uint8_t *packed, const float *scale, int64_t first, int64_t end,
                 float *out_weight)
{
    for (int64_t row = first; row < end; row++) {
        const uint8_t *bytes = packed + row * form->row_bytes;
        for (int64_t start = 0; start < form->columns; start += form->scale_columns) {
            float shared = scale ? scale[scale_index(form, row, start)] : 1;
            int64_t stop = tft_min(start + form->scale_columns, form->columns);
            for (int64_t column = start; column < stop; column++)
                out_weight[row * form->columns + column] = shared * (float)level_at(form->bits, bytes, column);
        }
    }
}
