/* sum and max along one axis. Sums are taken in order, in double precision. */
#include "kernels.h"

enum { STRIP = 64, ELEMENTS_PER_ITEM = 1 << 15 };

/* A strip is up to STRIP neighbouring results, which are reduced side by side. */
typedef struct state {
    job work;
    tft_tensor starts; /* the first element of each reduction */
    int64_t length, step;
    int64_t strips_per_row, strip_count;
    bool is_max;
    float *out;
} state;

static void reduce_strip(const state *s, const float *from, int64_t count, float *out)
{
    int64_t stride = s->starts.strides[s->starts.rank - 1];
    double totals[STRIP];
    for (int64_t i = 0; i < count; i++) totals[i] = from[i * stride];
    for (int64_t k = 1; k < s->length; k++) {
        const float *next = from + k * s->step;
        if (s->is_max) {
            for (int64_t i = 0; i < count; i++) totals[i] = next[i * stride] > totals[i] ? next[i * stride] : totals[i];
        } else {
            for (int64_t i = 0; i < count; i++) totals[i] += next[i * stride];
        }
    }
    for (int64_t i = 0; i < count; i++) out[i] = (float)totals[i];
}

static void run_item(const void *argument, int64_t item, int worker TFT_UNUSED)
{
    const state *s = argument;
    int last = s->starts.rank - 1;
    int64_t width = s->starts.shape[last];
    for (int64_t strip = item * s->strip_count / s->work.count; strip < (item + 1) * s->strip_count / s->work.count;
         strip++) {
        int64_t row = strip / s->strips_per_row;
        int64_t column = strip % s->strips_per_row * STRIP;
        reduce_strip(s, row_of(&s->starts, row) + column * s->starts.strides[last], tft_min(STRIP, width - column),
                     s->out + row * width + column);
    }
}

static tft_error *prepare(tft_call *call)
{
    const tft_tensor *x = tft_input_tensor(call->node, "x");
    int axis = tft_checked_axis(call->node, x);
    state s = {.starts = *x, .length = x->shape[axis], .step = x->strides[axis], .out = output_data(call, NULL)};
    s.is_max = strcmp(call->kernel->op, "max") == 0;
    s.starts.shape[axis] = 1;
    tft_tensor_merge_axes(&s.starts, 1);
    s.strips_per_row = tft_divide_up(tft_tensor_size(&s.starts, -1), STRIP);
    s.strip_count = tft_tensor_rows(&s.starts) * s.strips_per_row;
    s.work = (job){run_item, tft_min(s.strip_count, tft_divide_up(tft_tensor_count(x), ELEMENTS_PER_ITEM))};
    return keep_job(call, &s, sizeof s);
}

tft_error *FOR_ISA(register_reductions)(tft_registry *registry)
{
    TFT_TRY(ADD_KERNEL(registry, .op = "sum", .flags = TFT_KERNEL_ANY_STRIDES, .prepare = prepare));
    return ADD_KERNEL(registry, .op = "max", .flags = TFT_KERNEL_ANY_STRIDES, .prepare = prepare);
}
