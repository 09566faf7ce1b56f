/* Emits a trainer's backward pass, which leaves the loss and all gradients in one buffer. */
#include <string.h>
#include <tftrun/emit.h>

#include "trainer.h"

/* Kernels count on outputs that start on a line of the cache. */
enum { LINE_FLOATS = 16 };

typedef struct gradient_slot {
    int64_t first; /* among the floats of the gradients and their header */
    tft_value *input;
} gradient_slot;

static bool is_made_by(const tft_value *value, const char *op)
{
    return tft_value_origin(value) && strcmp(tft_node_op(tft_value_origin(value))->name, op) == 0;
}

/* NULL unless `value` is parts that lie one after another, each of which could be written in its place. */
static tft_value *const *parts_of(const tft_value *value, int *out_count)
{
    while (is_made_by(value, "reshape")) value = tft_node_input(tft_value_origin(value), NULL);
    if (!is_made_by(value, "concat") || tft_node_int(tft_value_origin(value), "axis") != 0) return NULL;
    tft_value *const *parts = tft_node_inputs(tft_value_origin(value), NULL, out_count);
    for (int i = 0; i < *out_count; i++) {
        const tft_tensor *part = tft_value_tensor(parts[i]);
        if (tft_tensor_count(part) % LINE_FLOATS || part->dtype != TFT_F32 || !tft_tensor_is_contiguous(part))
            return NULL;
    }
    return parts;
}

static void store_whole(trainer *t, tft_value *value, int64_t first)
{
    tft_builder *builder = t->training.builder;
    gradient_slot slot = {first, tft_builder_input(builder, tft_tensor_like(tft_value_tensor(value), TFT_F32))};
    if (!tft_list_push(&t->arena, &t->slots, tft_arena_copy(&t->arena, &slot, 1, sizeof slot)))
        tft_builder_fail(builder, tft_error_no_memory());
    tft_builder_store(builder, value, slot.input);
}

static void store_gradient(trainer *t, int weight, int64_t first)
{
    tft_value *gradient = tft_gradient_of(tft_builder_weight(t->training.builder, weight));
    int count = 0;
    tft_value *const *parts = gradient ? parts_of(gradient, &count) : NULL;
    if (gradient && !parts) store_whole(t, gradient, first);
    for (int i = 0; parts && i < count; i++) {
        store_whole(t, parts[i], first);
        first += tft_tensor_count(tft_value_tensor(parts[i]));
    }
}

typedef struct backward_pass {
    trainer *trainer;
    int64_t whole_from; /* the gradients from this float on are stored */
} backward_pass;

static void store_and_offer(void *self, int weight)
{
    backward_pass *pass = self;
    pass->whole_from -= weight_floats(tft_builder_weight(pass->trainer->training.builder, weight));
    store_gradient(pass->trainer, weight, pass->whole_from);
    trainer_offer_gradients(pass->trainer, pass->whole_from);
}

void trainer_emit_gradients(trainer *t, tft_value *const *loss)
{
    tft_builder *builder = t->training.builder;
    backward_pass pass = {t, GRADIENT_HEADER + t->floats};
    store_whole(t, loss[0], HEADER_LOSS);
    store_whole(t, loss[1], HEADER_COUNT);
    tft_builder_differentiate_in_turn(builder, loss[0], t->loss_scales[0], store_and_offer, &pass);
}

void trainer_bind_slots(const trainer *t, int64_t first)
{
    for (int i = 0; i < t->slots.count; i++) {
        const gradient_slot *slot = t->slots.items[i];
        tft_value_bind(slot->input, t->buffer, (first + slot->first) * (int64_t)sizeof(float));
    }
}
