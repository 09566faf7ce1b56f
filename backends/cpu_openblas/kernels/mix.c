/* mix and its backward pass. */
#include "softmax.h"

typedef struct state {
    job work;
    const tft_tensor *d_y;
    const float *values, *logits;
    float *y, *shares, *d_logits;
    int64_t rows, variables, width;
} state;

static void forward_row(const state *s, int64_t row, const float *shares)
{
    int64_t width = s->width;
    int64_t variables = s->variables;
    float *y = s->y + row * width;
    const float *values = s->values + row * variables * width;
    for (int64_t i = 0; i < width; i += LANES) {
        vector sum = {0};
        for (int64_t v = 0; v < variables; v++) sum += shares[v] * load_some(values + v * width + i, width - i);
        store_some(y + i, sum, width - i);
    }
}

static void backward_row(const state *s, int64_t row, const float *shares)
{
    const float *d_y = row_of(s->d_y, row);
    float *d_logits = s->d_logits + row * s->variables;
    for (int64_t v = 0; v < s->variables; v++) {
        int64_t offset = (row * s->variables + v) * s->width;
        d_logits[v] = dot(d_y, s->values + offset, s->width);
        s->shares[row * s->variables + v] = shares[v];
    }
    float mean = dot(shares, d_logits, s->variables);
    for (int64_t v = 0; v < s->variables; v++) d_logits[v] = shares[v] * (d_logits[v] - mean);
}

static void run_tile(const void *argument, int64_t item, int worker)
{
    const state *s = argument;
    float *shares = scratch_of(&s->work, worker);
    for (int64_t row = item * TILE_ROWS; row < tft_min((item + 1) * TILE_ROWS, s->rows); row++) {
        load_row(shares, padded(s->variables), s->logits + row * s->variables, s->variables);
        softmax_row(shares, s->variables);
        (s->y ? forward_row : backward_row)(s, row, shares);
    }
}

static int64_t workspace_bytes(const tft_call *call)
{
    return scratch_bytes(call, tft_size(tft_node_input(call->node, "logits"), -1));
}

static tft_error *prepare(tft_call *call)
{
    const tft_tensor *values = tft_input_tensor(call->node, "values");
    state s = {.d_y = tft_input_tensor(call->node, "d_y"),
               .values = tft_tensor_data(values),
               .logits = input_data(call, "logits"),
               .y = output_data(call, "y"),
               .shares = output_data(call, "shares"),
               .d_logits = output_data(call, "d_logits"),
               .variables = tft_tensor_size(values, -2),
               .width = tft_tensor_size(values, -1)};
    s.rows = tft_tensor_rows(values) / s.variables;
    s.work = (job){run_tile, tft_divide_up(s.rows, TILE_ROWS)};
    return keep_job(call, &s, sizeof s);
}

tft_error *FOR_ISA(register_mix)(tft_registry *registry)
{
    TFT_TRY(ADD_KERNEL(registry, .op = "mix", .flags = TFT_KERNEL_TUNED, .workspace_bytes = workspace_bytes,
                       .prepare = prepare));
    return ADD_KERNEL(registry, .op = "mix_backward", .flags = TFT_KERNEL_TUNED, .workspace_bytes = workspace_bytes,
                      .prepare = prepare);
}
