#include <stdlib.h>

#include "forecast.h"

enum { CHUNK_FLOATS = 1 << 18 };

tft_error *upload_begin(uploader *out, tft_device *device, tft_tensor *tensor)
{
    int64_t width = tensor->shape[1];
    *out = (uploader){device, tensor, .capacity = tft_max(tft_min(CHUNK_FLOATS / width, tensor->shape[0]), 1)};
    TFT_TRY(tft_device_allocate_named(device, "series", tft_tensor_span_bytes(tensor), &tensor->buffer));
    out->rows = calloc((size_t)(out->capacity * width), sizeof *out->rows);
    return out->rows ? NULL : tft_error_no_memory();
}

static void send_rows(uploader *to)
{
    tft_tensor part = TFT_TENSOR(TFT_F32, to->held, to->tensor->shape[1]);
    part.buffer = to->tensor->buffer;
    part.offset_bytes = to->sent * to->tensor->shape[1] * (int64_t)sizeof(float);
    if (to->held && !to->error) to->error = tft_device_upload(to->device, &part, to->rows);
    to->sent += to->held;
    to->held = 0;
}

float *upload_row(uploader *to)
{
    if (to->held == to->capacity) send_rows(to);
    return to->rows + to->held++ * to->tensor->shape[1];
}

tft_error *upload_end(uploader *to)
{
    send_rows(to);
    free(to->rows);
    return to->error;
}
