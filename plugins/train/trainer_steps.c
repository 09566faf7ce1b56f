/* Runs a trainer's plans. */
#include <stdlib.h>
#include <string.h>

#include "trainer.h"

/* Sets the training plan to one of the batches of the current step. Samples are numbered through the whole step,
 * so they and their dropout are those of one large batch. */
static tft_error *choose_batch(const trainer *t, int64_t batch)
{
    const int64_t clock[TFT_CLOCK_SIZE] = {t->seed, t->step, batch * tft_node_int(t->node, "batch") + t->first_sample,
                                           recipe_step_samples(t->recipe)};
    TFT_TRY(tft_plan_write(t->training.plan, t->training.clock, clock));
    return t->sums ? tft_plan_write(t->training.plan, t->is_later_batch, &(float){batch ? 1.0F : 0.0F}) : NULL;
}

static tft_error *accumulate_and_update(trainer *t)
{
    for (int64_t batch = 0; batch < t->accumulate; batch++) {
        TFT_TRY(choose_batch(t, batch));
        TFT_TRY(tft_plan_run(t->training.plan));
    }
    return tft_plan_run(t->update.plan);
}

tft_error *trainer_step(trainer *t, int64_t count)
{
    for (int64_t i = 0; i < count; i++, t->step++)
        TFT_TRY(t->update.plan ? accumulate_and_update(t) : tft_plan_run(t->training.plan));
    t->steps_run += count;
    return NULL;
}

static void copy_to(float *all, const tft_value *place, const void *content)
{
    const tft_tensor *tensor = tft_value_tensor(place);
    memcpy((char *)all + tensor->offset_bytes, content, (size_t)tft_tensor_span_bytes(tensor));
}

static tft_error *upload(trainer *t, const float *all)
{
    tft_tensor whole = TFT_TENSOR(TFT_F32, t->buffer_floats);
    whole.buffer = t->buffer;
    TFT_TRY(tft_device_upload(t->device, &whole, all));
    const int64_t clock[TFT_CLOCK_SIZE] = {[TFT_CLOCK_STEP] = t->step};
    if (t->update.plan) TFT_TRY(tft_plan_write(t->update.plan, t->update.clock, clock));
    return choose_batch(t, 0);
}

/* A backend tunes on a plan's first runs, and its variants round differently. So those runs are thrown away, and
 * a run that finds the tuning on record gives the same bits as the run that made it. */
static tft_error *settle_and_upload(trainer *t, const float *all)
{
    TFT_TRY(upload(t, all));
    if (tft_plan_is_tuned(t->training.plan)) return NULL;
    while (!tft_plan_is_tuned(t->training.plan)) TFT_TRY(tft_plan_run(t->training.plan));
    return upload(t, all);
}

tft_error *trainer_load(trainer *t, const float *weights, const float *moments, const double *state, int64_t seed,
                        int64_t step)
{
    float *all = calloc((size_t)t->buffer_floats, sizeof *all);
    if (!all) return tft_error_no_memory();
    copy_to(all, t->weights, weights);
    copy_to(all, t->moments, moments);
    copy_to(all, t->state, state);
    copy_to(all, t->loss_scales[0], &(float){(float)state[STATE_LOSS_SCALE]});
    t->seed = seed;
    t->step = step;
    tft_error *error = settle_and_upload(t, all);
    free(all);
    return error;
}

/* Every member and trial sees the same validation samples. */
tft_error *trainer_validate(trainer *t, double *out_loss)
{
    trainer_pass *pass = &t->validation;
    int64_t batch = tft_node_int(t->node, "batch");
    double totals[2] = {0};
    tft_plan_weights_changed(pass->plan);
    for (int64_t step = 0; step * batch < t->source->validation_count; step++) {
        const int64_t clock[TFT_CLOCK_SIZE] = {tft_node_int(t->node, "seed"), step, t->first_sample, batch};
        float loss[2];
        TFT_TRY(tft_runtime_poll(tft_run_runtime(t->run)));
        TFT_TRY(tft_plan_write(pass->plan, pass->clock, clock));
        while (!tft_plan_is_tuned(pass->plan)) TFT_TRY(tft_plan_run(pass->plan));
        TFT_TRY(tft_plan_run(pass->plan));
        TFT_TRY(tft_plan_read(pass->plan, t->validation_loss, loss));
        totals[0] += loss[0];
        totals[1] += loss[1];
    }
    *out_loss = totals[0] / totals[1];
    return NULL;
}

/* The optimiser changes no weight from the bad step on, so that step can be repeated as it was. */
static tft_error *find_bad_node(trainer *t, int64_t bad_step, tft_text *where)
{
    t->step = bad_step - 1;
    /* A batch may hold a sum over the ranks, so none of them may leave one out. */
    for (int64_t batch = 0; batch < t->accumulate && (t->recipe->collective || !where->size); batch++) {
        tft_text later = {0};
        TFT_TRY(choose_batch(t, batch));
        tft_error *error = tft_plan_trace_non_finite(t->training.plan, where->size ? &later : where);
        tft_text_clear(&later);
        TFT_TRY(error);
    }
    return NULL;
}

/* The sum spoils every rank's gradients, so this takes the word of the first whose own numbers went wrong. */
static tft_error *ask_other_ranks(const trainer *t, tft_text *where)
{
    const tft_runtime *runtime = tft_run_runtime(t->run);
    bool is_own = where->size && !strstr(where->data, SUM_LABEL);
    tft_arena arena = {0};
    tft_gathered all = {0};
    tft_error *error = tft_ranks_gather(runtime, &arena, where->data, is_own ? (int64_t)where->size + 1 : 0, &all);
    for (int rank = 0; !error && rank < tft_runtime_rank_count(runtime); rank++) {
        if (all.starts[rank] == all.starts[rank + 1]) continue;
        tft_text_clear(where);
        tft_text_format(where, "%s on rank %d", all.data + all.starts[rank], rank);
        break;
    }
    tft_arena_clear(&arena);
    return error;
}

tft_error *trainer_diagnose(trainer *t, int64_t bad_step)
{
    tft_text where = {0};
    bool is_mixed = tft_builder_product_type(t->training.builder) != TFT_F32;
    tft_error *error = find_bad_node(t, bad_step, &where);
    if (!error && t->recipe->collective && t->recipe->spreads) error = ask_other_ranks(t, &where);
    if (!error) {
        error =
            tft_failure("node \"%s\": the loss or its gradient is not finite at step %lld, first in %s; try a lower "
                        "learning_rate%s",
                        tft_node_name(t->node), (long long)bad_step, where.size ? where.data : "the gradient's norm",
                        is_mixed ? ", or precision=fp32" : "");
    }
    tft_text_clear(&where);
    return error;
}

static double sum_of_squares(const float *values, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++) sum += (double)values[i] * values[i];
    return sum;
}

/* The gradients are still sums, times the loss scale. `factor` turns their squares into those of the mean. */
static bool add_layer_norms(const trainer *t, const float *gradients, double factor, json_t *norms)
{
    bool whole = true;
    for (int i = 0; whole && i < tft_builder_weight_count(t->training.builder); i++) {
        const tft_value *weight = tft_builder_weight(t->training.builder, i);
        const char *name = tft_weight_name(weight);
        char *layer = strndup(name, (size_t)(strrchr(name, '.') - name));
        double norm = sqrt(factor * sum_of_squares(gradients + trainer_weight_offset(t, i), weight_floats(weight)));
        norm = hypot(norm, json_number_value(json_object_get(norms, layer)));
        whole = !json_object_set_new(norms, layer, tft_json_finite(norm));
        free(layer);
    }
    return whole;
}

tft_error *trainer_layer_norms(trainer *t, double whole_norm, json_t *out_norms)
{
    float *read = malloc((size_t)(GRADIENT_HEADER + t->floats) * sizeof *read);
    if (!read) return tft_error_no_memory();
    tft_error *error = tft_plan_read(t->training.plan, t->gradients, read);
    if (!error) {
        double squares = sum_of_squares(read + GRADIENT_HEADER, t->floats);
        double factor = squares == 0 ? 0 : whole_norm * whole_norm / squares;
        if (!add_layer_norms(t, read + GRADIENT_HEADER, factor, out_norms)) error = tft_error_no_memory();
    }
    free(read);
    return error;
}
