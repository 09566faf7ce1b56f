#include "panels.h"

tft_error *prepare_panel_product(tft_call *call)
{
    const tft_node *node = call->node;
    panel_product *p = tft_node_alloc(node, 1, sizeof *p);
    if (!p) return tft_error_no_memory();
    p->form = packing_of(node);
    p->x = tft_tensor_data(tft_input_tensor(node, "x"));
    p->bias = tft_tensor_data(tft_input_tensor(node, "bias"));
    p->arranged = tft_tensor_data(tft_input_tensor(node, "arranged"));
    p->y = tft_tensor_data(tft_output_tensor(node, NULL));
    p->batch = tft_tensor_rows(tft_input_tensor(node, "x"));
    p->row_words = tft_divide_up(p->form.row_bytes, 4);
    p->panel_count = tft_divide_up(p->form.rows, PANEL_ROWS);
    call->state = p;
    return NULL;
}

void write_totals(const panel_product *p, int64_t panel, int64_t sample, const float *totals)
{
    int64_t first = panel * PANEL_ROWS;
    float *y = p->y + sample * p->form.rows + first;
    for (int64_t i = 0; i < tft_min(PANEL_ROWS, p->form.rows - first); i++)
        y[i] = totals[i] + (p->bias ? p->bias[first + i] : 0);
}

/* Each pair becomes its choice among a, b, a + b and a - b, above the two bits of its factor. */
static uint32_t word_of_pairs(uint32_t codes)
{
    enum { PLUS = 1, MINUS = 3, A = 0, B = 4, SUM = 8, DIFFERENCE = 12 };
    static const uint8_t by_second_and_first[4][4] = {{0, PLUS | A, MINUS | A, 0},
                                                      {PLUS | B, PLUS | SUM, MINUS | DIFFERENCE, PLUS | B},
                                                      {MINUS | B, PLUS | DIFFERENCE, MINUS | SUM, MINUS | B},
                                                      {0, PLUS | A, MINUS | A, 0}};
    uint32_t word = 0;
    for (int bit = 0; bit < 32; bit += 4)
        word |= (uint32_t)by_second_and_first[codes >> (bit + 2) & 3][codes >> bit & 3] << bit;
    return word >> 2 | word << 30;
}

void arrange_panel(const packing *form, const uint8_t *packed, const float *scale, int64_t panel, bool as_pairs,
                   uint32_t *out_arranged)
{
    int64_t words = tft_divide_up(form->row_bytes, 4);
    for (int place = 0; place < PANEL_ROWS; place++) {
        int64_t row = tft_min(panel * PANEL_ROWS + place, form->rows - 1);
        const uint8_t *bytes = packed + row * form->row_bytes;
        uint32_t *to = out_arranged + panel * (words + form->groups) * PANEL_ROWS + place;
        for (int64_t start = 0; start < form->row_bytes; start += 4, to += PANEL_ROWS) {
            uint32_t word = 0;
            if (start + 4 <= form->row_bytes) {
                memcpy(&word, bytes + start, sizeof word);
            } else {
                memcpy(&word, bytes + start, (size_t)(form->row_bytes - start));
            }
            *to = as_pairs ? word_of_pairs(word) : word;
        }
        for (int64_t group = 0; group < form->groups; group++, to += PANEL_ROWS)
            memcpy(to, scale + scale_index(form, row, 0) + group, sizeof *to);
    }
}
