/* What the LSTM's kernels share. */
#ifndef CPU_LSTM_H
#define CPU_LSTM_H

#include "tile.h"

enum { GATES = 4 };

typedef struct scan {
    job work;
    int64_t batch, steps, width;
    const tft_tensor *projected, *packed, *h, *c, *mask, *y, *last_h, *last_c, *gates, *cells;
    const tft_tensor *d_y, *d_last_h, *d_last_c, *d_projected, *d_h, *d_c;
} scan;

static inline scan describe_scan(const tft_call *call)
{
    scan s = {PORT(projected), PORT(packed),      PORT(h),     PORT(c),     PORT(mask), PORT(y),
              PORT(last_h),    PORT(last_c),      PORT(gates), PORT(cells), PORT(d_y),  PORT(d_last_h),
              PORT(d_last_c),  PORT(d_projected), PORT(d_h),   PORT(d_c)};
    const tft_tensor *first = tft_input_tensor(call->node, NULL);
    s.batch = first->shape[0];
    s.steps = first->shape[1];
    s.width = first->shape[2] / GATES;
    return s;
}

static inline bool is_padding(const scan *s, int64_t sequence, int64_t step)
{
    return s->mask && row_of(s->mask, sequence)[step] == 0;
}

static inline void load_or_zero(tile to, const tft_tensor *from, row_span span)
{
    if (from) {
        load_tile(to, from, span);
    } else {
        fill_tile(to, NULL, 0);
    }
}

/* One step of `width` units of a sequence, whose gates lie side by side and are left activated. */
void FOR_ISA(update_units)(float *gates, float *c, float *h, int64_t width);
#define update_units FOR_ISA(update_units)

#endif
