#include "trainer.h"

#include <stdlib.h>
#include <tftrun/emit.h>

/* The gradients are those of a sum, near 1 for each target, so fp16 needs only a modest scale to start. */
enum { FIRST_LOSS_SCALE = 16, SCALE_FLOATS = 16 };

int64_t trainer_first_sample(const trainer *t, int rank)
{
    return t->global_batch * rank / (t->collective ? t->collective->rank_count : 1);
}

static tft_value *sum_over_ranks(const trainer *t, tft_builder *builder, tft_value *x)
{
    return t->collective ? t->collective->sum(t->collective, builder, x) : x;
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
    const tft_graph *graph = tft_node_graph(t->node, "model");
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

/* Emits a batch and the model, and gives the loss's sum and its count as scalars. */
static tft_error *emit_loss(trainer *t, trainer_pass *pass, tft_split split, tft_value **out_loss)
{
    tft_builder_options options = {sizeof options, .training = split == TFT_SPLIT_TRAINING, .batch = t->batch,
                                   .mixed = strcmp(tft_node_string(t->node, "precision"), "fp32") != 0};
    TFT_TRY(tft_builder_create(t->device, &options, &pass->builder));
    tft_builder *builder = pass->builder;
    pass->clock = tft_builder_clock(builder);
    tft_binding inputs[TFT_SOURCE_MAX_VALUES] = {0};
    tft_builder_label(builder, "source");
    int input_count = t->source->emit(t->source, builder, t->device, split, inputs);
    TFT_TRY(check_inputs(t, inputs, input_count));
    tft_binding outputs[] = {{"loss"}, {"count"}};
    tft_graph_emit(tft_node_graph(t->node, "model"), builder, inputs, input_count, outputs, TFT_COUNT(outputs));
    TFT_TRY(tft_builder_error(builder));
    tft_builder_label(builder, "optimiser");
    if (!outputs[1].value) outputs[1].value = tft_scalar(builder, (double)t->batch);
    for (int i = 0; i < TFT_COUNT(outputs); i++) {
        if (!outputs[i].value || tft_tensor_count(tft_value_tensor(outputs[i].value)) != 1) {
            return tft_bad_input("node \"%s\": the model's output \"%s\" must be one number", tft_node_name(t->node),
                                 outputs[i].name);
        }
        out_loss[i] = tft_reshape(builder, outputs[i].value, tft_tensor_make(TFT_F32, 0, NULL));
    }
    return tft_builder_error(builder);
}

static bool scales_loss(const trainer *t)
{
    return tft_builder_compute_type(t->training.builder) == TFT_F16;
}

static void store_gradients(trainer *t, tft_value *const *loss)
{
    tft_builder *builder = t->training.builder;
    int count = tft_builder_weight_count(builder);
    t->gradient_slots = tft_builder_alloc(builder, count + 2, sizeof(tft_value *));
    for (int i = 0; t->gradient_slots && i < count + 2; i++) {
        tft_value *value = i < 2 ? loss[i] : tft_gradient_of(tft_builder_weight(builder, i - 2));
        if (!value) continue;
        t->gradient_slots[i] = tft_builder_input(builder, tft_tensor_like(tft_value_tensor(value), TFT_F32));
        tft_builder_store(builder, value, t->gradient_slots[i]);
    }
}

static void emit_optimiser(trainer *t)
{
    tft_builder *builder = t->training.builder;
    int64_t floats = total_weight_floats(builder);
    t->weights = tft_builder_input(builder, TFT_TENSOR(TFT_F32, floats));
    t->gradients = tft_builder_input(builder, TFT_TENSOR(TFT_F32, GRADIENT_HEADER + floats));
    t->moments = tft_builder_input(builder, TFT_TENSOR(TFT_F32, 2 * floats));
    t->state = tft_builder_input(builder, TFT_TENSOR(TFT_F64, STATE_SIZE));
    tft_value *gradients = sum_over_ranks(t, builder, t->gradients);
    tft_node *control = TFT_EMIT(builder, "adamw_control", TFT_IN("gradients", gradients), TFT_IN("state", t->state),
                                 TFT_IN("clock", t->training.clock));
    tft_builder_store(builder, tft_node_output(control, "next_state"), t->state);
    tft_builder_store(builder, tft_node_output(control, "next_clock"), t->training.clock);
    tft_builder_store(builder, tft_node_output(control, "loss_scale"), t->loss_scale);
    tft_node *update =
        TFT_EMIT(builder, "adamw_update", TFT_IN("factors", tft_node_output(control, "factors")),
                 TFT_IN("gradients", gradients), TFT_IN("weights", t->weights), TFT_IN("moments", t->moments));
    tft_builder_store(builder, tft_node_output(update, "next_weights"), t->weights);
    tft_builder_store(builder, tft_node_output(update, "next_moments"), t->moments);
}

static tft_error *emit_training(trainer *t)
{
    tft_value *loss[2] = {0};
    TFT_TRY(emit_loss(t, &t->training, TFT_SPLIT_TRAINING, loss));
    tft_builder *builder = t->training.builder;
    if (!tft_gradient_wanted(loss[0]))
        return tft_bad_input("node \"%s\": the loss depends on no weight", tft_node_name(t->node));
    t->loss_scale = tft_builder_input(builder, tft_tensor_make(TFT_F32, 0, NULL));
    tft_builder_differentiate(builder, loss[0], t->loss_scale);
    store_gradients(t, loss);
    emit_optimiser(t);
    return tft_builder_error(builder);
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
    t->validation.loss = tft_builder_keep(builder, sum_over_ranks(t, builder, tft_concat(builder, loss, 2, 0)));
    return tft_builder_error(builder);
}

static void bind_all(trainer *t)
{
    const tft_builder *builder = t->training.builder;
    const int64_t unit = sizeof(float);
    int64_t floats = total_weight_floats(builder);
    bind_weights(builder, t->buffer);
    if (t->validation.builder) bind_weights(t->validation.builder, t->buffer);
    tft_value_bind(t->weights, t->buffer, 0);
    tft_value_bind(t->gradients, t->buffer, floats * unit);
    tft_value_bind(t->gradient_slots[0], t->buffer, (floats + HEADER_LOSS) * unit);
    tft_value_bind(t->gradient_slots[1], t->buffer, (floats + HEADER_COUNT) * unit);
    int64_t offset = floats + GRADIENT_HEADER;
    for (int i = 0; i < tft_builder_weight_count(builder); i++) {
        tft_value_bind(t->gradient_slots[i + 2], t->buffer, offset * unit);
        offset += weight_floats(tft_builder_weight(builder, i));
    }
    tft_value_bind(t->moments, t->buffer, offset * unit);
    tft_value_bind(t->loss_scale, t->buffer, (offset + 2 * floats) * unit);
    tft_value_bind(t->state, t->buffer, (offset + 2 * floats + SCALE_FLOATS) * unit);
}

static tft_error *allocate_and_start(trainer *t)
{
    const tft_builder *builder = t->training.builder;
    const tft_model *earlier = tft_node_object(t->node, "start");
    if (earlier) TFT_TRY(check_model_weights(earlier, 0, builder));
    int64_t scale_offset = 4 * total_weight_floats(builder) + GRADIENT_HEADER;
    tft_tensor all = TFT_TENSOR(TFT_F32, scale_offset + SCALE_FLOATS + (int64_t)2 * STATE_SIZE);
    TFT_TRY(tft_device_allocate(t->device, tft_tensor_span_bytes(&all), &t->buffer));
    all.buffer = t->buffer;
    bind_all(t);

    float *start = calloc((size_t)all.shape[0], sizeof *start);
    if (!start) return tft_error_no_memory();
    for (int i = 0; i < tft_builder_weight_count(builder); i++) {
        const tft_value *weight = tft_builder_weight(builder, i);
        float *values = start + tft_value_tensor(weight)->offset_bytes / (int64_t)sizeof(float);
        const tft_tensor *given = earlier ? earlier->weight(earlier, 0, tft_weight_name(weight)) : NULL;
        if (given) memcpy(values, tft_tensor_data(given), (size_t)tft_tensor_span_bytes(given));
        if (!given) tft_weight_fill(weight, (uint64_t)tft_node_int(t->node, "seed"), values);
    }
    double state[STATE_SIZE] = {
        [STATE_LOSS_SCALE] = scales_loss(t) ? FIRST_LOSS_SCALE : 1, [STATE_BETA1_POWER] = 1, [STATE_BETA2_POWER] = 1};
    state[SETTING_RATE] = tft_node_float(t->node, "learning_rate");
    state[SETTING_WEIGHT_DECAY] = tft_node_float(t->node, "weight_decay");
    state[SETTING_CLIP] = tft_node_float(t->node, "clip");
    state[SETTING_STEPS] = (double)tft_node_int(t->node, "steps");
    state[SETTING_WARMUP_STEPS] = floor(state[SETTING_STEPS] * tft_node_float(t->node, "warmup"));
    state[SETTING_SCHEDULE] = strcmp(tft_node_string(t->node, "schedule"), "cosine") == 0;
    state[SETTING_SCALES_LOSS] = scales_loss(t);
    start[scale_offset] = (float)state[STATE_LOSS_SCALE];
    memcpy(start + scale_offset + SCALE_FLOATS, state, sizeof state);
    tft_error *error = tft_device_upload(t->device, &all, start);
    free(start);
    return error;
}

static tft_error *set_clock(const trainer *t, const trainer_pass *pass, int64_t step)
{
    const int64_t clock[TFT_CLOCK_SIZE] = {tft_node_int(t->node, "seed"), step, t->first_sample, t->global_batch};
    return tft_plan_write(pass->plan, pass->clock, clock);
}

static tft_error *share_batch(trainer *t)
{
    int rank = t->collective ? t->collective->rank : 0;
    t->global_batch = tft_node_int(t->node, "batch");
    t->first_sample = trainer_first_sample(t, rank);
    t->batch = trainer_first_sample(t, rank + 1) - t->first_sample;
    if (!t->collective || t->global_batch >= t->collective->rank_count) return NULL;
    return tft_bad_input("batch is %lld, fewer than the %d ranks", (long long)t->global_batch,
                         t->collective->rank_count);
}

tft_error *trainer_open(trainer *t, const tft_node *node, tft_run *run)
{
    tft_runtime *runtime = tft_run_runtime(run);
    *t = (trainer){.node = node,
                   .run = run,
                   .source = tft_node_object(node, "source"),
                   .collective = tft_node_object(node, "collective")};
    TFT_TRY(share_batch(t));
    TFT_TRY(tft_runtime_device(runtime, &t->device));
    TFT_TRY(emit_training(t));
    if (t->source->check_model) TFT_TRY(t->source->check_model(t->source, tft_node_graph(node, "model")));
    tft_plan_options options = {sizeof options, tft_run_is_dry(run), tft_node_int(node, "steps")};
    if (options.describe_only) return tft_plan_create(t->training.builder, &options, &t->training.plan);

    if (t->source->validation_count) TFT_TRY(emit_validation(t));
    TFT_TRY(allocate_and_start(t));
    TFT_TRY(tft_plan_create(t->training.builder, &options, &t->training.plan));
    options.expected_runs = tft_divide_up(t->source->validation_count, t->global_batch);
    if (t->validation.builder) TFT_TRY(tft_plan_create(t->validation.builder, &options, &t->validation.plan));
    return set_clock(t, &t->training, 0);
}

void trainer_close(trainer *t)
{
    tft_plan_destroy(t->validation.plan);
    tft_plan_destroy(t->training.plan);
    tft_builder_destroy(t->validation.builder);
    tft_builder_destroy(t->training.builder);
    tft_device_release(t->device, t->buffer);
}

tft_error *trainer_validate(trainer *t, double *out_loss)
{
    trainer_pass *pass = &t->validation;
    double totals[2] = {0};
    tft_plan_weights_changed(pass->plan);
    for (int64_t step = 0; step * t->global_batch < t->source->validation_count; step++) {
        float loss[2];
        TFT_TRY(tft_runtime_poll(tft_run_runtime(t->run)));
        TFT_TRY(set_clock(t, pass, step));
        TFT_TRY(tft_plan_run(pass->plan));
        TFT_TRY(tft_plan_read(pass->plan, pass->loss, loss));
        totals[0] += loss[0];
        totals[1] += loss[1];
    }
    *out_loss = totals[0] / totals[1];
    return NULL;
}
