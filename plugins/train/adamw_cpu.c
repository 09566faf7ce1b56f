#include <string.h>
#include <tftrun/dialects/cpu.h>

#include "adamw.h"

enum { ITEM_FLOATS = 1 << 14 };

typedef struct state {
    int64_t count;
    const float *gradients;
    double *partials;
    void *inputs[4]; /* in the order of the ports */
    void *outputs[4];
} state;

static tft_error *prepare(tft_call *call)
{
    state *s = tft_node_alloc(call->node, 1, sizeof *s);
    if (!s) return tft_error_no_memory();
    call->state = s;
    const tft_op *op = tft_node_op(call->node);
    for (int i = 0; op->inputs[i].name; i++)
        s->inputs[i] = tft_tensor_data(tft_input_tensor(call->node, op->inputs[i].name));
    for (int i = 0; op->outputs[i].name; i++)
        s->outputs[i] = tft_tensor_data(tft_output_tensor(call->node, op->outputs[i].name));
    const tft_tensor *gradients = tft_input_tensor(call->node, "gradients");
    s->count = tft_tensor_count(gradients) - GRADIENT_HEADER;
    s->gradients = (const float *)tft_tensor_data(gradients) + GRADIENT_HEADER;
    s->partials = tft_tensor_data(&call->workspace);
    return NULL;
}

static int64_t control_workspace(const tft_call *call)
{
    return tft_divide_up(tft_tensor_count(tft_input_tensor(call->node, "gradients")), ITEM_FLOATS) *
           (int64_t)sizeof(double);
}

static void sum_squares(const void *argument, int64_t item, int worker TFT_UNUSED)
{
    enum { SUMS = 8 };
    const state *s = argument;
    double sums[SUMS] = {0};
    int64_t end = tft_min((item + 1) * ITEM_FLOATS, s->count);
    for (int64_t i = item * ITEM_FLOATS; i < end; i += SUMS) {
        for (int j = 0; j < SUMS; j++) sums[j] += (double)s->gradients[i + j] * s->gradients[i + j];
    }
    s->partials[item] = 0;
    for (int j = 0; j < SUMS; j++) s->partials[item] += sums[j];
}

static tft_error *launch_control(const tft_call *call)
{
    const state *s = call->state;
    int64_t items = tft_divide_up(s->count, ITEM_FLOATS);
    tft_cpu_parallel(call, items, sum_squares, s);
    double squares = 0;
    for (int64_t i = 0; i < items; i++) squares += s->partials[i];
    const float *header = s->inputs[0];
    double *next_state = memmove(s->outputs[1], s->inputs[1], STATE_SIZE * sizeof(double));
    int64_t *clock = memmove(s->outputs[2], s->inputs[2], TFT_CLOCK_SIZE * sizeof(int64_t));
    adamw_control(squares, header[HEADER_LOSS], header[HEADER_COUNT], (double)clock[TFT_CLOCK_STEP]++, next_state,
                  s->outputs[0]);
    *(float *)s->outputs[3] = (float)next_state[STATE_LOSS_SCALE];
    return NULL;
}

static void update_item(const void *argument, int64_t item, int worker TFT_UNUSED)
{
    const state *s = argument;
    float factors[FACTOR_SIZE];
    memcpy(factors, s->inputs[0], sizeof factors);
    int64_t first = item * ITEM_FLOATS;
    int64_t count = tft_min(ITEM_FLOATS, s->count - first);
    float *restrict weights = (float *)s->outputs[0] + first;
    float *restrict means = (float *)s->outputs[1] + first;
    float *restrict variances = (float *)s->outputs[1] + s->count + first;
    if (factors[FACTOR_APPLY] == 0) return;
    for (int64_t i = 0; i < count; i++)
        adamw_update(factors, s->gradients[first + i], &weights[i], &means[i], &variances[i]);
}

static tft_error *launch_update(const tft_call *call)
{
    const state *s = call->state;
    size_t bytes = (size_t)s->count * sizeof(float);
    if (s->outputs[0] != s->inputs[2]) memcpy(s->outputs[0], s->inputs[2], bytes);
    if (s->outputs[1] != s->inputs[3]) memcpy(s->outputs[1], s->inputs[3], 2 * bytes);
    tft_cpu_parallel(call, tft_divide_up(s->count, ITEM_FLOATS), update_item, s);
    return NULL;
}

tft_error *register_adamw_cpu(tft_registry *registry)
{
    static const tft_kernel control = {sizeof control,     0,
                                       "portable",         "adamw_control",
                                       TFT_DIALECT_CPU,    .workspace_bytes = control_workspace,
                                       .prepare = prepare, .launch = launch_control};
    static const tft_kernel update = {
        sizeof update, 0, "portable", "adamw_update", TFT_DIALECT_CPU, .prepare = prepare, .launch = launch_update};
    TFT_TRY(tft_registry_add_kernel(registry, &control));
    return tft_registry_add_kernel(registry, &update);
}
