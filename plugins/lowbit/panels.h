/* How packed weights are arranged for a CPU, and what its tiled kernels share.
 *
 * A panel holds PANEL_ROWS rows: for each 32-bit word of a packed row, that word of every row; then for each group, the
 * scale of every row. Rows past the last repeat it. */
#ifndef PANELS_H
#define PANELS_H

#include "lowbit.h"

enum { PANEL_ROWS = 64 };

typedef struct panel_product {
    packing form;
    const float *x, *bias;
    const uint32_t *arranged;
    float *y;
    int64_t batch, row_words, panel_count;
} panel_product;

static inline const uint32_t *panel_at(const panel_product *p, int64_t index)
{
    return p->arranged + index * PANEL_ROWS * (p->row_words + p->form.groups);
}

static inline const uint32_t *panel_scales(const panel_product *p, const uint32_t *panel, int64_t column)
{
    return panel + (p->row_words + (p->form.groups > 1 ? column / p->form.scale_columns : 0)) * PANEL_ROWS;
}

/* Makes a panel_product the call's state. */
tft_error *prepare_panel_product(tft_call *call);
/* Adds the bias to one sample's results from one panel, and writes them. */
void write_totals(const panel_product *p, int64_t panel, int64_t sample, const float *totals);
/* `as_pairs` gives the words of cpu_pairs.c. */
void arrange_panel(const packing *form, const uint8_t *packed, const float *scale, int64_t panel, bool as_pairs,
                   uint32_t *out_arranged);

#endif
