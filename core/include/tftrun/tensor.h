/* A tensor describes memory that it does not own. */
#ifndef TFTRUN_TENSOR_H
#define TFTRUN_TENSOR_H

#include <tftrun/support.h>

#define TFT_MAX_RANK 8

typedef enum tft_dtype {
    TFT_BOOL = 1,
    TFT_U8,
    TFT_I8,
    TFT_I32,
    TFT_I64,
    TFT_F16,
    TFT_BF16,
    TFT_F32,
    TFT_F64,
    TFT_C64,
    TFT_C128,
} tft_dtype;

/* This struct never grows. */
typedef struct tft_tensor {
    tft_dtype dtype;
    int rank;
    int64_t shape[TFT_MAX_RANK];
    int64_t strides[TFT_MAX_RANK];  /* in elements; 0 repeats one element along the axis */
    const char *axes[TFT_MAX_RANK]; /* optional names, borrowed */
    void *buffer;                   /* a backend's handle; NULL until memory is planned */
    int64_t offset_bytes;
} tft_tensor;

TFT_API int tft_dtype_bytes(tft_dtype dtype);
TFT_API const char *tft_dtype_name(tft_dtype dtype);
/* 0 for a name that is no type. */
TFT_API tft_dtype tft_dtype_from_name(const char *name);
TFT_API bool tft_dtype_is_float(tft_dtype dtype);

/* A row-major tensor with no buffer. */
TFT_API tft_tensor tft_tensor_make(tft_dtype dtype, int rank, const int64_t *shape);
#define TFT_TENSOR(dtype, ...) tft_tensor_make((dtype), TFT_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})

/* A row-major tensor with the shape and axis names of `like`. */
TFT_API tft_tensor tft_tensor_like(const tft_tensor *like, tft_dtype dtype);

/* The number of elements, or INT64_MAX when that overflows. */
TFT_API int64_t tft_tensor_count(const tft_tensor *tensor);
/* The bytes from the first element to just past the last. */
TFT_API int64_t tft_tensor_span_bytes(const tft_tensor *tensor);
TFT_API bool tft_tensor_is_contiguous(const tft_tensor *tensor);
TFT_API bool tft_tensor_same_shape(const tft_tensor *a, const tft_tensor *b);

/* `tensor` repeated to the shape of `like` by NumPy's rule. False when the shapes do not fit. */
TFT_API bool tft_tensor_broadcast(const tft_tensor *tensor, const tft_tensor *like, tft_tensor *out_view);

/* Merges neighbouring axes that all of `tensors`, which have one shape, step through evenly.
 * At least one axis remains. */
TFT_API void tft_tensor_merge_axes(tft_tensor *tensors, int count);

/* Such as "f32[64,168,160]". Returned by value, so that it can stand in an argument list. */
typedef struct tft_shape_text {
    char text[192];
} tft_shape_text;
TFT_API tft_shape_text tft_tensor_text(const tft_tensor *tensor);

/* The size of an axis; negative axes count from the end. 1 for an axis that is not there. */
static inline int64_t tft_tensor_size(const tft_tensor *tensor, int axis)
{
    int index = axis < 0 ? axis + tensor->rank : axis;
    return index >= 0 && index < tensor->rank ? tensor->shape[index] : 1;
}

/* A row is one run along the last axis. */
static inline int64_t tft_tensor_rows(const tft_tensor *tensor)
{
    return tft_tensor_count(tensor) / tft_tensor_size(tensor, -1);
}

/* Where a row starts, in elements. */
static inline int64_t tft_tensor_row_offset(const tft_tensor *tensor, int64_t row)
{
    int64_t offset = 0;
    for (int axis = tensor->rank - 2; axis > 0; axis--) {
        offset += row % tensor->shape[axis] * tensor->strides[axis];
        row /= tensor->shape[axis];
    }
    return tensor->rank < 2 ? 0 : offset + row * tensor->strides[0];
}

/* The first element's address, in dialects whose buffers are addresses. NULL for no tensor. */
static inline void *tft_tensor_data(const tft_tensor *tensor)
{
    return tensor && tensor->buffer ? (char *)tensor->buffer + tensor->offset_bytes : NULL;
}

#endif
