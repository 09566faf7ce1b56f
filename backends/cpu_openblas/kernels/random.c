/* The philox primitive. */
#include <tftrun/random.h>

#include "kernels.h"

typedef enum distribution { UNIFORM, NORMAL, KEEP } distribution;

typedef struct state {
    job work;
    const int64_t *clock;
    distribution kind;
    uint32_t stream, threshold;
    int64_t rows, width; /* of one sample */
    float *out;
} state;

static float element_of(const state *s, const tft_random_words *block, int element)
{
    if (s->kind == KEEP) return tft_dropout_drops(block, element, s->threshold) ? 0 : tft_dropout_scale(s->threshold);
    if (s->kind == UNIFORM) return tft_random_unit(block->word[element]);
    float radius = sqrtf(-2 * logf(tft_random_unit(block->word[element & 2])));
    float angle = 6.28318531F * tft_random_unit(block->word[element | 1]);
    return radius * (element % 2 ? sinf(angle) : cosf(angle));
}

static void fill_sample(const void *argument, int64_t sample, int worker TFT_UNUSED)
{
    const state *s = argument;
    int run = s->kind == KEEP ? 8 : 4;
    uint32_t index = 0;
    for (int64_t row = sample * s->rows; row < (sample + 1) * s->rows; row++) {
        for (int64_t first = 0; first < s->width; first += run) {
            tft_random_words block = tft_random_draw(s->clock, s->stream, (uint32_t)sample, index++);
            for (int i = 0; i < run && first + i < s->width; i++)
                s->out[row * s->width + first + i] = element_of(s, &block, i);
        }
    }
}

static tft_error *prepare(tft_call *call)
{
    const tft_tensor *out = tft_output_tensor(call->node, NULL);
    const char *name = tft_node_string(call->node, "distribution");
    state s = {
        .work = {fill_sample, out->shape[0]},
        .clock = tft_tensor_data(tft_input_tensor(call->node, "clock")),
        .kind = strcmp(name, "keep") == 0     ? KEEP
                : strcmp(name, "normal") == 0 ? NORMAL
                                              : UNIFORM,
        .stream = (uint32_t)tft_node_int(call->node, "stream"),
        .threshold = tft_dropout_threshold(tft_node_float(call->node, "rate")),
        .rows = tft_tensor_rows(out) / out->shape[0],
        .width = tft_tensor_size(out, -1),
        .out = tft_tensor_data(out),
    };
    return keep_job(call, &s, sizeof s);
}

tft_error *FOR_ISA(register_random)(tft_registry *registry)
{
    return ADD_KERNEL(registry, .op = "philox", .prepare = prepare);
}
