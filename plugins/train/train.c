/* The train operator: the loop over steps, validation, early stopping and the report. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/contracts/report.h>

#include "trainer.h"

/* A backend may time, tune and record its first steps, so they do not count towards the speed. */
enum { WARM_STEPS = 3, VALIDATIONS = 20, FEWEST_STEPS_BETWEEN = 25 };

/* How long the device runs between looks at the loss. */
#define SECONDS_BETWEEN_LOOKS 0.2

typedef struct progress {
    int64_t step;
    int64_t timed_steps;
    double timed_seconds;
    double state[STATE_SIZE];
    double loss;
    double validation_loss;
    double best_loss;
    int64_t best_step;
    int misses;
    float *best_weights;
} progress;

static double samples_per_second(const trainer *t, const progress *p)
{
    return p->timed_seconds > 0 ? (double)(p->timed_steps * t->global_batch) / p->timed_seconds : 0;
}

/* Queues steps without waiting, and then reads the state once. */
static tft_error *run_steps(trainer *t, progress *p, int64_t count)
{
    double loss_before = p->state[STATE_LOSS_SUM];
    double count_before = p->state[STATE_COUNT_SUM];
    double start = tft_seconds();
    TFT_TRY(tft_runtime_poll(tft_run_runtime(t->run)));
    for (int64_t i = 0; i < count; i++) TFT_TRY(tft_plan_run(t->training.plan));
    TFT_TRY(tft_plan_read(t->training.plan, t->state, p->state));
    if (p->step <= WARM_STEPS) {
        p->timed_steps = 0;
        p->timed_seconds = 0;
    }
    p->timed_steps += count;
    p->timed_seconds += tft_seconds() - start;
    p->step += count;
    if (p->state[STATE_COUNT_SUM] > count_before)
        p->loss = (p->state[STATE_LOSS_SUM] - loss_before) / (p->state[STATE_COUNT_SUM] - count_before);
    if (p->state[STATE_BAD_STEP] == 0) return NULL;
    return tft_failure("node \"%s\": the loss or its gradient is not finite at step %.0f; try a lower learning_rate, "
                       "or precision=fp32",
                       tft_node_name(t->node), p->state[STATE_BAD_STEP]);
}

static tft_error *keep_weights(trainer *t, progress *p)
{
    p->best_step = p->step;
    return tft_plan_read(t->training.plan, t->weights, p->best_weights);
}

static tft_error *validate(trainer *t, progress *p)
{
    TFT_TRY(trainer_validate(t, &p->validation_loss));
    tft_log(tft_run_runtime(t->run), TFT_LOG_DEBUG, "step %lld: validation loss %.5f", (long long)p->step,
            p->validation_loss);
    if (!isfinite(p->validation_loss)) return NULL;
    bool better = !(p->validation_loss >= p->best_loss);
    p->misses = better ? 0 : p->misses + 1;
    if (!better) return NULL;
    p->best_loss = p->validation_loss;
    return keep_weights(t, p);
}

static void show(const trainer *t, const progress *p, int64_t total)
{
    char validation[48] = "";
    char detail[128];
    if (isfinite(p->validation_loss)) snprintf(validation, sizeof validation, " (val %.4f)", p->validation_loss);
    snprintf(detail, sizeof detail, "loss %.4f%s, %.0f samples/s", p->loss, validation, samples_per_second(t, p));
    tft_progress(tft_run_runtime(t->run), "step", p->step, total, detail);
}

static tft_error *loop(trainer *t, progress *p)
{
    int64_t steps = tft_node_int(t->node, "steps");
    int64_t patience = tft_node_int(t->node, "patience");
    int64_t interval = tft_max(steps / VALIDATIONS, FEWEST_STEPS_BETWEEN);
    if (tft_node_has(t->node, "validate_every")) interval = tft_node_int(t->node, "validate_every");
    while (p->step < steps) {
        int64_t next_check = tft_min(tft_round_up(p->step + 1, interval), steps);
        int64_t count = p->step <= WARM_STEPS
                            ? 1
                            : 1 + (int64_t)(SECONDS_BETWEEN_LOOKS * (double)p->timed_steps / p->timed_seconds);
        TFT_TRY(run_steps(t, p, tft_min(count, next_check - p->step)));
        if (p->step == next_check && t->validation.plan) TFT_TRY(validate(t, p));
        if (patience && p->misses >= patience) steps = p->step;
        show(t, p, steps);
    }
    if (p->state[STATE_UPDATES] == 0)
        return tft_bad_input("node \"%s\": no step changed the weights, as no batch held a target",
                             tft_node_name(t->node));
    if (!patience || !p->best_step) return keep_weights(t, p);
    if (p->best_step < p->step) {
        tft_log(tft_run_runtime(t->run), TFT_LOG_INFO,
                "keeping the weights of step %lld, whose validation loss of %.4f was the best", (long long)p->best_step,
                p->best_loss);
    }
    return NULL;
}

static tft_error *fill_model(model *fitted, const trainer *t, const progress *p)
{
    const tft_builder *builder = t->training.builder;
    fitted->public.graph = tft_node_graph(t->node, "model");
    fitted->public.steps = p->best_step;
    for (int64_t i = 0, count = total_weight_floats(builder); i < count; i++) {
        if (!isfinite(p->best_weights[i]))
            return tft_failure("node \"%s\": a weight is not finite; try a lower learning_rate",
                               tft_node_name(t->node));
    }
    for (int i = 0; i < tft_builder_weight_count(builder); i++) {
        const tft_value *weight = tft_builder_weight(builder, i);
        const tft_tensor *tensor = tft_value_tensor(weight);
        TFT_TRY(model_add_weight(fitted, 0, tft_weight_name(weight), tensor,
                                 (const char *)p->best_weights + tensor->offset_bytes));
    }
    return t->source->fitted_name ? model_add_fitted(fitted, t->source->fitted_name, t->source->fitted_json) : NULL;
}

static json_t *number_or_null(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static tft_error *set_report(tft_node *node, const trainer *t, const progress *p, const model *fitted)
{
    json_t *by_rank = json_array();
    for (int rank = 0; rank < (t->collective ? t->collective->rank_count : 1); rank++) {
        int64_t samples = p->step * (trainer_first_sample(t, rank + 1) - trainer_first_sample(t, rank));
        json_array_append_new(by_rank, json_integer(samples));
    }
    tft_dtype compute_type = tft_builder_compute_type(t->training.builder);
    int64_t state_bytes = tft_value_tensor(t->state)->offset_bytes + tft_tensor_span_bytes(tft_value_tensor(t->state));
    json_t *facts = json_pack(
        "{s:s, s:s, s:s, s:I, s:I, s:I, s:o, s:o, s:I, s:o, s:o}", "backend", tft_device_backend_name(t->device),
        "precision", compute_type == TFT_F32 ? "fp32" : "mixed", "compute_type", tft_dtype_name(compute_type),
        "parameters", (json_int_t)fitted->public.parameter_count, "steps", (json_int_t)p->step, "kept_step",
        (json_int_t)p->best_step, "samples_by_rank", by_rank, "samples_per_second",
        number_or_null(samples_per_second(t, p)), "step_memory_bytes",
        (json_int_t)tft_plan_bytes(t->training.plan) + state_bytes, "training_loss", number_or_null(p->loss),
        "validation_loss", number_or_null(p->best_step == p->step ? p->validation_loss : p->best_loss));
    return tft_node_set_report(node, "report", facts);
}

static tft_error *train(tft_node *node, trainer *t, progress *p)
{
    p->best_weights = tft_node_alloc(node, total_weight_floats(t->training.builder), sizeof(float));
    if (!p->best_weights) return tft_error_no_memory();
    if (strcmp(tft_node_string(node, "precision"), "mixed") == 0 &&
        tft_builder_compute_type(t->training.builder) == TFT_F32) {
        tft_run_notice(t->run, "%s has no mixed precision here, so training runs in fp32",
                       tft_device_backend_name(t->device));
    }
    TFT_TRY(loop(t, p));
    TFT_TRY(tft_plan_profile(t->training.plan, tft_run_text(t->run)));
    model *fitted = NULL;
    tft_error *error = model_create(tft_node_name(node), &fitted);
    if (!error) error = fill_model(fitted, t, p);
    if (!error) error = set_report(node, t, p, fitted);
    if (!error) return tft_node_set_object(node, "model", fitted, model_destroy);
    model_destroy(fitted);
    return error;
}

static tft_error *run_train(tft_node *node, tft_run *run)
{
    trainer t;
    progress p = {.loss = NAN, .validation_loss = NAN, .best_loss = NAN};
    tft_error *error = trainer_open(&t, node, run);
    if (!error && tft_run_is_dry(run)) tft_run_describe(run, node, t.training.plan);
    if (!error && !tft_run_is_dry(run)) error = train(node, &t, &p);
    trainer_close(&t);
    return error;
}

static const tft_op op = {
    sizeof op,
    0,
    "train",
    "Trains a model graph on batches from a source, with AdamW\nThe model's output `loss` is a sum. It is divided by "
    "the "
    "output `count`, or else by the batch size.",
    TFT_PORTS({"source", .kind = TFT_KIND_SOURCE},
              {"collective", TFT_PORT_OPTIONAL, "The ranks that share each batch", TFT_KIND_COLLECTIVE},
              {"start", TFT_PORT_OPTIONAL, "A model whose weights to start from", TFT_KIND_MODEL}),
    TFT_PORTS({"model", .kind = TFT_KIND_MODEL}, {"report", .kind = TFT_KIND_REPORT}),
    TFT_ATTRS(
        {"model", TFT_ATTR_GRAPH, .doc = "The model, as {use: MODULE, ...}"},
        {"steps", TFT_ATTR_INT, .fallback = "1000", .limits = "1..2000000000", .doc = "The most optimiser steps"},
        {"batch", TFT_ATTR_INT, .fallback = "64", .limits = "1..16777216", .doc = "Samples a step, over all ranks"},
        {"learning_rate", TFT_ATTR_FLOAT, .fallback = "0.001", .limits = "0..", .doc = "The highest learning rate"},
        {"schedule", TFT_ATTR_STRING, .fallback = "cosine", .limits = "constant|cosine",
         .doc = "How the rate changes over the steps"},
        {"warmup", TFT_ATTR_FLOAT, .fallback = "0.03", .limits = "0..1",
         .doc = "The share of the steps over which the rate rises from 0"},
        {"weight_decay", TFT_ATTR_FLOAT, .fallback = "0", .limits = "0..", .doc = "Decoupled weight decay"},
        {"clip", TFT_ATTR_FLOAT, .fallback = "1", .limits = "0..",
         .doc = "The largest gradient norm; 0 for no clipping"},
        {"patience", TFT_ATTR_INT, .fallback = "5", .limits = "0..",
         .doc = "Stop after this many validations with no gain, and keep the best weights; 0 runs all steps and keeps "
                "the last"},
        {"validate_every", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..2000000000",
         .doc = "Steps between validations; by default a twentieth of the steps, and at least 25"},
        {"precision", TFT_ATTR_STRING, .fallback = "auto", .limits = "auto|fp32|mixed",
         .doc = "auto is mixed where the backend offers it"},
        {"seed", TFT_ATTR_INT, .fallback = "0", .limits = "0..",
         .doc = "Decides the first weights, the samples and the dropout"}),
    .run = run_train,
};

tft_error *register_train(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}
