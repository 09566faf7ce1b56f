#include <stdio.h>
#include <string.h>
#include <tftrun/tensor.h>

static const struct {
    const char *name;
    int bytes;
} dtypes[] = {
    {"none", 0}, {"bool", 1}, {"u8", 1},  {"i8", 1},  {"i32", 4}, {"i64", 8},
    {"f16", 2},  {"bf16", 2}, {"f32", 4}, {"f64", 8}, {"c64", 8}, {"c128", 16},
};

int tft_dtype_bytes(tft_dtype dtype)
{
    return dtypes[dtype].bytes;
}

const char *tft_dtype_name(tft_dtype dtype)
{
    return dtypes[dtype].name;
}

tft_dtype tft_dtype_from_name(const char *name)
{
    for (int i = 1; i < TFT_COUNT(dtypes); i++) {
        if (strcmp(dtypes[i].name, name) == 0) return (tft_dtype)i;
    }
    return 0;
}

bool tft_dtype_is_float(tft_dtype dtype)
{
    return dtype >= TFT_F16 && dtype <= TFT_F64;
}

static int64_t saturating_product(int64_t a, int64_t b)
{
    int64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

tft_tensor tft_tensor_make(tft_dtype dtype, int rank, const int64_t *shape)
{
    tft_tensor tensor = {.dtype = dtype, .rank = rank};
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        tensor.shape[axis] = shape[axis];
        tensor.strides[axis] = stride;
        stride = saturating_product(stride, shape[axis]);
    }
    return tensor;
}

tft_tensor tft_tensor_like(const tft_tensor *like, tft_dtype dtype)
{
    tft_tensor tensor = tft_tensor_make(dtype, like->rank, like->shape);
    memcpy(tensor.axes, like->axes, sizeof tensor.axes);
    return tensor;
}

int64_t tft_tensor_count(const tft_tensor *tensor)
{
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++) count = saturating_product(count, tensor->shape[axis]);
    return count;
}

int64_t tft_tensor_span_bytes(const tft_tensor *tensor)
{
    int64_t last = 0;
    for (int axis = 0; axis < tensor->rank; axis++) last += (tensor->shape[axis] - 1) * tensor->strides[axis];
    return (last + 1) * tft_dtype_bytes(tensor->dtype);
}

bool tft_tensor_is_contiguous(const tft_tensor *tensor)
{
    int64_t stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        if (tensor->shape[axis] != 1 && tensor->strides[axis] != stride) return false;
        stride *= tensor->shape[axis];
    }
    return true;
}

bool tft_tensor_same_shape(const tft_tensor *a, const tft_tensor *b)
{
    return a->rank == b->rank && memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0;
}

bool tft_tensor_broadcast(const tft_tensor *tensor, const tft_tensor *like, tft_tensor *out_view)
{
    int added = like->rank - tensor->rank;
    tft_tensor view = *tensor;
    view.rank = like->rank;
    bool fits = added >= 0;
    for (int axis = 0; fits && axis < like->rank; axis++) {
        int own = axis - added;
        bool repeats = own < 0 || tensor->shape[own] == 1;
        fits = repeats || tensor->shape[own] == like->shape[axis];
        view.shape[axis] = like->shape[axis];
        view.strides[axis] = repeats ? 0 : tensor->strides[own];
        view.axes[axis] = own < 0 ? NULL : tensor->axes[own];
    }
    *out_view = view;
    return fits;
}

static bool continues_evenly(const tft_tensor *tensors, int count, int outer, int inner)
{
    for (int i = 0; i < count; i++) {
        if (tensors[i].strides[outer] != tensors[i].strides[inner] * tensors[i].shape[inner]) return false;
    }
    return true;
}

void tft_tensor_merge_axes(tft_tensor *tensors, int count)
{
    int rank = 0;
    for (int axis = 0; axis < tensors[0].rank; axis++) {
        int64_t size = tensors[0].shape[axis];
        if (size == 1) continue;
        bool merges = rank > 0 && continues_evenly(tensors, count, rank - 1, axis);
        if (!merges) rank++;
        for (int i = 0; i < count; i++) {
            tensors[i].shape[rank - 1] = merges ? tensors[i].shape[rank - 1] * size : size;
            tensors[i].strides[rank - 1] = tensors[i].strides[axis];
        }
    }
    for (int i = 0; i < count; i++) {
        tensors[i].rank = rank ? rank : 1;
        memset(tensors[i].axes, 0, sizeof tensors[i].axes);
        if (rank) continue;
        tensors[i].shape[0] = 1;
        tensors[i].strides[0] = 1;
    }
}

tft_shape_text tft_tensor_text(const tft_tensor *tensor)
{
    tft_shape_text result;
    size_t size = sizeof result.text;
    size_t used = (size_t)snprintf(result.text, size, "%s[", tft_dtype_name(tensor->dtype));
    for (int axis = 0; axis < tensor->rank; axis++) {
        used += (size_t)snprintf(result.text + used, size - used, "%s%lld", axis ? "," : "",
                                 (long long)tensor->shape[axis]);
    }
    snprintf(result.text + used, size - used, "]");
    return result;
}
