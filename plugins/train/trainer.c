/* Builds a trainer's plans. */
#include "trainer.h"

#include <tftrun/emit.h>

/* The loss scale and the flag for accumulation each take this much, which keeps what follows aligned. */
enum { SCALAR_FLOATS = 16, STATE_FLOATS = (2 * STATE_SIZE + 15) / 16 * 16 };

static tft_value *scalar_input(tft_builder *builder)
{
    return tft_builder_input(builder, tft_tensor_make(TFT_F32, 0, NULL));
}

static tft_value *gradients_input(const trainer *t, tft_builder *builder)
{
    return tft_builder_input(builder, TFT_TENSOR(TFT_F32, GRADIENT_HEADER + t->floats));
}

static bool is_offered(const char *name, const tft_binding *inputs, int count)
{
    for (int i = 0; i < count; i++) {
        if (strcmp(inputs[i].name, name) == 0) return true;
    }
    return false;
}

/* A value that the model does not take, beside an input that the source does not know, is a misspelling. */
static tft_error *check_inputs(const trainer *t, const tft_binding *inputs, int count)
{
    const tft_graph *graph = t->recipe->graph;
    for (int i = 0; i < count; i++) {
        tft_hint hint = {.wrong = inputs[i].name};
        bool taken = !inputs[i].value;
        for (int j = 0; tft_graph_input_name(graph, j); j++) {
            taken |= strcmp(tft_graph_input_name(graph, j), inputs[i].name) == 0;
            if (!is_offered(tft_graph_input_name(graph, j), inputs, count))
                tft_hint_offer(&hint, tft_graph_input_name(graph, j));
        }
        if (taken) continue;
        if (hint.nearest)
            return tft_bad_input("node \"%s\": the source has no \"%s\" for the model; the nearest is \"%s\"",
                                 tft_node_name(t->node), hint.nearest, inputs[i].name);
        tft_run_notice(t->run, "the model has no input \"%s\", so that part of the data is not used", inputs[i].name);
    }
    return NULL;
}

static bool wants_mixed(const trainer *t)
{
    const char *precision = tft_node_string(t->node, "precision");
    if (strcmp(precision, "auto") == 0) return !tft_device_get_info(t->device)->mixed_keeps_f32;
    return strcmp(precision, "mixed") == 0;
}

/* Emits a batch and the model, and gives the loss's sum and its count as scalars. */
static tft_error *emit_loss(trainer *t, trainer_pass *pass, tft_split split, tft_value **out_loss)
{
    tft_builder_options options = {sizeof options, .training = split != TFT_SPLIT_VALIDATION, .batch = t->batch,
                                   .mixed = wants_mixed(t)};
    TFT_TRY(tft_builder_create(t->device, &options, &pass->builder));
    tft_builder *builder = pass->builder;
    pass->clock = tft_builder_clock(builder);
    tft_binding inputs[TFT_SOURCE_MAX_VALUES] = {0};
    tft_builder_label(builder, "source");
    int input_count = t->source->emit(t->source, builder, t->device, split, inputs);
    TFT_TRY(check_inputs(t, inputs, input_count));
    tft_binding outputs[] = {{"loss"}, {"count"}};
    tft_graph_emit(t->recipe->graph, builder, inputs, input_count, outputs, TFT_COUNT(outputs));
    TFT_TRY(tft_builder_error(builder));
    tft_builder_label(builder, OPTIMISER_LABEL);
    if (!outputs[1].value) outputs[1].value = tft_scalar(builder, (double)t->batch);
    TFT_TRY(tft_builder_error(builder));
    for (int i = 0; i < TFT_COUNT(outputs); i++) {
        if (!outputs[i].value || tft_tensor_count(tft_value_tensor(outputs[i].value)) != 1) {
            return tft_bad_input("node \"%s\": the model's output \"%s\" must be one number", tft_node_name(t->node),
                                 outputs[i].name);
        }
        out_loss[i] = tft_reshape(builder, outputs[i].value, tft_tensor_make(TFT_F32, 0, NULL));
    }
    return tft_builder_error(builder);
}

/* All ranks keep the mean of their statistics. A batch that overflows in 16 bits leaves them as they were. */
static void store_statistics(trainer *t)
{
    tft_builder *builder = t->training.builder;
    for (int i = 0; i < tft_builder_weight_count(builder); i++) {
        tft_value *weight = tft_builder_weight(builder, i);
        if (!tft_weight_next(weight)) continue;
        tft_value *next = tft_reshape_like(builder, tft_weight_next(weight), weight);
        if (t->recipe->collective)
            next = tft_scale(builder, trainer_sum(t, &t->training, next), 1.0 / recipe_ranks(t->recipe));
        tft_value *is_finite = tft_unary(builder, "is_finite", next);
        tft_builder_store(builder, tft_ternary(builder, "select", is_finite, next, weight), weight);
    }
}

/* A statistic has no gradient, so of an update only weight decay would move it. */
static tft_value *spare_statistics(const trainer *t, tft_builder *builder, tft_value *updated)
{
    float *is_statistic = NULL;
    int64_t offset = 0;
    for (int i = 0; tft_node_float(t->node, "weight_decay") > 0 && offset < t->floats; i++) {
        const tft_value *weight = tft_builder_weight(t->training.builder, i);
        if (tft_weight_next(weight) && !is_statistic)
            is_statistic = tft_builder_alloc(builder, t->floats, sizeof(float));
        for (int64_t k = 0; is_statistic && tft_weight_next(weight) && k < weight_floats(weight); k++)
            is_statistic[offset + k] = 1;
        offset += weight_floats(weight);
    }
    if (!is_statistic) return updated;
    tft_value *mask = tft_builder_constant(builder, TFT_TENSOR(TFT_F32, t->floats), is_statistic);
    return tft_ternary(builder, "select", mask, t->weights, updated);
}

static tft_error *emit_optimiser(trainer *t, trainer_pass *pass)
{
    tft_builder *builder = pass->builder;
    t->weights = tft_builder_input(builder, TFT_TENSOR(TFT_F32, t->floats));
    t->gradients = gradients_input(t, builder);
    t->moments = tft_builder_input(builder, TFT_TENSOR(TFT_F32, 2 * t->floats));
    t->state = tft_builder_input(builder, TFT_TENSOR(TFT_F64, STATE_SIZE));
    t->loss_scales[1] = scalar_input(builder);
    trainer_sum_gradients(t, pass);
    tft_node *control = TFT_EMIT(builder, "adamw_control", TFT_IN("gradients", t->gradients), TFT_IN("state", t->state),
                                 TFT_IN("clock", pass->clock));
    tft_builder_store(builder, tft_node_output(control, "next_state"), t->state);
    tft_builder_store(builder, tft_node_output(control, "next_clock"), pass->clock);
    tft_builder_store(builder, tft_node_output(control, "loss_scale"), t->loss_scales[1]);
    tft_node *update =
        TFT_EMIT(builder, "adamw_update", TFT_IN("factors", tft_node_output(control, "factors")),
                 TFT_IN("gradients", t->gradients), TFT_IN("weights", t->weights), TFT_IN("moments", t->moments));
    tft_builder_store(builder, spare_statistics(t, builder, tft_node_output(update, "next_weights")), t->weights);
    tft_builder_store(builder, tft_node_output(update, "next_moments"), t->moments);
    return tft_builder_error(builder);
}

/* The loss and its count are summed with the gradients, so the optimiser sees one large batch. */
static tft_error *emit_accumulation(trainer *t)
{
    tft_builder *builder = t->training.builder;
    t->batch_gradients = gradients_input(t, builder);
    t->sums = gradients_input(t, builder);
    t->is_later_batch = scalar_input(builder);
    tft_value *added = tft_add(builder, t->sums, t->batch_gradients);
    tft_builder_store(builder, tft_ternary(builder, "select", t->is_later_batch, added, t->batch_gradients), t->sums);
    TFT_TRY(tft_builder_error(builder));

    TFT_TRY(tft_builder_create(t->device, tft_builder_get_options(builder), &t->update.builder));
    tft_builder_label(t->update.builder, OPTIMISER_LABEL);
    t->update.clock = tft_builder_clock(t->update.builder);
    return emit_optimiser(t, &t->update);
}

static tft_error *emit_training(trainer *t, tft_split split)
{
    tft_value *loss[2] = {0};
    TFT_TRY(emit_loss(t, &t->training, split, loss));
    tft_builder *builder = t->training.builder;
    if (!tft_gradient_wanted(loss[0]))
        return tft_bad_input("node \"%s\": the loss depends on no weight", tft_node_name(t->node));
    t->floats = total_weight_floats(builder);
    t->loss_scales[0] = scalar_input(builder);
    trainer_emit_gradients(t, loss);
    store_statistics(t);
    return t->accumulate > 1 ? emit_accumulation(t) : emit_optimiser(t, &t->training);
}

static bool have_same_weights(const tft_builder *first, const tft_builder *second)
{
    bool same = tft_builder_weight_count(first) == tft_builder_weight_count(second);
    for (int i = 0; same && i < tft_builder_weight_count(first); i++) {
        const tft_value *a = tft_builder_weight(first, i);
        const tft_value *b = tft_builder_weight(second, i);
        same = strcmp(tft_weight_name(a), tft_weight_name(b)) == 0 &&
               tft_tensor_same_shape(tft_value_tensor(a), tft_value_tensor(b));
    }
    return same;
}

static tft_error *emit_validation(trainer *t)
{
    tft_value *loss[2] = {0};
    TFT_TRY(emit_loss(t, &t->validation, TFT_SPLIT_VALIDATION, loss));
    tft_builder *builder = t->validation.builder;
    if (!have_same_weights(builder, t->training.builder))
        return tft_bad_input(
            "node \"%s\": the source's validation samples need other weights than its training samples",
            tft_node_name(t->node));
    for (int i = 0; i < 2; i++) loss[i] = TFT_RESHAPE(builder, loss[i], 1);
    t->validation_loss = tft_builder_keep(builder, trainer_sum(t, &t->validation, tft_concat(builder, loss, 2, 0)));
    return tft_builder_error(builder);
}

/* Binds a value to the next `floats` of the buffer. */
static void place(trainer *t, tft_value *value, int64_t floats)
{
    tft_value_bind(value, t->buffer, t->buffer_floats * (int64_t)sizeof(float));
    t->buffer_floats += floats;
}

/* Without a buffer, this measures how large it must be. */
static void lay_out(trainer *t)
{
    const tft_builder *builder = t->training.builder;
    t->buffer_floats = 0;
    bind_weights(builder, t->buffer);
    if (t->validation.builder) bind_weights(t->validation.builder, t->buffer);
    place(t, t->weights, t->floats);
    trainer_bind_slots(t, t->buffer_floats);
    place(t, t->sums ? t->batch_gradients : t->gradients, GRADIENT_HEADER + t->floats);
    place(t, t->moments, 2 * t->floats);
    place(t, t->loss_scales[0], 0);
    place(t, t->loss_scales[1], SCALAR_FLOATS);
    place(t, t->state, STATE_FLOATS);
    if (!t->sums) return;
    place(t, t->is_later_batch, SCALAR_FLOATS);
    place(t, t->sums, 0);
    place(t, t->gradients, GRADIENT_HEADER + t->floats);
}

static tft_error *create_plan(const trainer *t, trainer_pass *pass, int64_t expected_runs, const char *tuning)
{
    tft_plan_options options = {sizeof options, tft_run_is_dry(t->run), expected_runs, tuning};
    return pass->builder ? tft_plan_create(pass->builder, &options, &pass->plan) : NULL;
}

static tft_error *share_batch(trainer *t)
{
    const recipe *settings = t->recipe;
    t->first_sample = recipe_first_sample(settings, recipe_rank(settings));
    t->batch = recipe_first_sample(settings, recipe_rank(settings) + 1) - t->first_sample;
    if (recipe_step_samples(settings) > INT32_MAX)
        return tft_bad_input("batch times accumulate may be at most %d", INT32_MAX);
    if (tft_node_int(t->node, "batch") >= recipe_ranks(settings)) return NULL;
    return tft_bad_input("batch is %lld, fewer than the %d ranks", (long long)tft_node_int(t->node, "batch"),
                         recipe_ranks(settings));
}

tft_error *trainer_open(trainer *t, const recipe *settings, tft_run *run, tft_source *source, tft_split split,
                        const char *tuning)
{
    const tft_node *node = settings->node;
    *t = (trainer){settings, node, run, .source = source, .accumulate = tft_node_int(node, "accumulate")};
    TFT_TRY(share_batch(t));
    TFT_TRY(tft_runtime_device(tft_run_runtime(run), &t->device));
    TFT_TRY(emit_training(t, split));
    if (source->check_model) TFT_TRY(source->check_model(source, settings->graph));
    if (!tft_run_is_dry(run)) {
        if (source->validation_count && split == TFT_SPLIT_TRAINING) TFT_TRY(emit_validation(t));
        lay_out(t);
        TFT_TRY(tft_device_allocate_named(t->device, "weights_and_optimiser", t->buffer_floats * (int64_t)sizeof(float),
                                          &t->buffer));
        lay_out(t);
        trainer_bind_buckets(t);
    }
    int64_t steps = tft_min(tft_node_int(node, "steps") * settings->members, INT32_MAX);
    TFT_TRY(create_plan(t, &t->training, steps * t->accumulate, tuning));
    TFT_TRY(create_plan(t, &t->update, steps, NULL));
    return create_plan(t, &t->validation, tft_divide_up(source->validation_count, tft_node_int(node, "batch")), NULL);
}

void trainer_close(trainer *t)
{
    trainer_pass *passes[] = {&t->validation, &t->update, &t->training};
    for (int i = 0; i < TFT_COUNT(passes); i++) {
        tft_plan_destroy(passes[i]->plan);
        tft_builder_destroy(passes[i]->builder);
    }
    tft_device_release(t->device, t->buffer);
    tft_arena_clear(&t->arena);
    *t = (trainer){0};
}
