/* What train reports, for metrics.json and for the loss curves of report.html. */
#include <jansson.h>
#include <string.h>
#include <tftrun/contracts/report.h>

#include "course.h"

enum { MOST_CURVE_POINTS = 200 };

tft_error *course_describe_step(course *c)
{
    const trainer *t = &c->trainer;
    if (c->step_facts) return NULL;
    const char *backend = tft_device_backend_name(t->device);
    tft_dtype type = tft_builder_product_type(t->training.builder);
    if (type == TFT_F32 && strcmp(tft_node_string(t->node, "precision"), "mixed") == 0)
        tft_run_notice(c->run, "%s has no mixed precision here, so training runs in fp32", backend);
    TFT_TRY(tft_ranks_agree(tft_run_runtime(c->run), type, "the precision that their devices offer"));
    double flops = 0;
    double bytes = 0;
    tft_plan_cost(t->training.plan, &flops, &bytes);
    int64_t memory = tft_plan_bytes(t->training.plan) + t->buffer_floats * (int64_t)sizeof(float);
    if (t->update.plan) memory += tft_plan_bytes(t->update.plan);
    c->step_facts =
        json_pack("{s:s, s:s, s:s, s:I, s:f, s:f}", "backend", backend, "precision", type == TFT_F32 ? "fp32" : "mixed",
                  "compute_type", tft_dtype_name(type), "step_memory_bytes", (json_int_t)memory, "step_flops",
                  flops * (double)t->accumulate, "step_bytes", bytes * (double)t->accumulate);
    return c->step_facts ? NULL : tft_error_no_memory();
}

static json_t *samples_by_rank(const course *c, int64_t steps)
{
    const recipe *settings = c->recipe;
    json_t *samples = json_array();
    for (int rank = 0; rank < recipe_ranks(settings); rank++) steps -= c->lone_steps[rank];
    int64_t batches = steps * tft_node_int(settings->node, "accumulate");
    for (int rank = 0; rank < recipe_ranks(settings); rank++) {
        int64_t share = recipe_first_sample(settings, rank + 1) - recipe_first_sample(settings, rank);
        json_array_append_new(samples,
                              json_integer(batches * share + c->lone_steps[rank] * recipe_step_samples(settings)));
    }
    return samples;
}

static json_t *member_mean(const course *c, const char *key)
{
    double sum = 0;
    for (int i = 0; i < c->recipe->members; i++) sum += tft_json_number_at(json_array_get(c->finished, (size_t)i), key);
    return tft_json_finite(sum / c->recipe->members);
}

static json_t *by_member(const course *c)
{
    json_t *outcomes = json_array();
    for (int i = 0; i < c->recipe->members; i++) json_array_append(outcomes, json_array_get(c->finished, (size_t)i));
    return outcomes;
}

static json_t *search_facts(json_t *search)
{
    if (!search) return json_null();
    return json_pack("{s:O?, s:O?, s:O?}", "chosen", json_object_get(search, "chosen"), "seconds",
                     json_object_get(search, "seconds"), "trials", json_object_get(search, "trials"));
}

static json_t *facts_of(const course *c)
{
    int64_t steps = 0;
    for (size_t i = 0; i < json_array_size(c->finished); i++)
        steps += tft_json_integer_at(json_array_get(c->finished, i), "steps");
    double timed_samples = (double)c->timed.steps * (double)recipe_step_samples(c->recipe);
    json_t *facts = json_copy(c->step_facts);
    json_t *more =
        json_pack("{s:I, s:i, s:b, s:I, s:I, s:o, s:o, s:f, s:f, s:o, s:o, s:o, s:o}", "parameters",
                  (json_int_t)c->validated->public.parameter_count, "members", c->recipe->members, "refitted",
                  course_refits(c), "steps", (json_int_t)steps, "kept_step",
                  (json_int_t)tft_json_integer_at(json_array_get(c->finished, 0), "kept_step"), "samples_by_rank",
                  samples_by_rank(c, steps), "samples_per_second", tft_json_finite(timed_samples / c->timed.seconds),
                  "startup_seconds", c->startup_seconds, "training_seconds", tft_seconds() - c->started_at,
                  "training_loss", member_mean(c, "training_loss"), "validation_loss",
                  member_mean(c, "validation_loss"), "by_member", by_member(c), "search", search_facts(c->search));
    bool whole = !json_object_update(facts, more);
    json_decref(more);
    if (!whole) json_decref(facts);
    return whole ? facts : NULL;
}

static bool belongs_to(const json_t *record, int member)
{
    const char *name = json_string_value(json_object_get(record, "stage"));
    return name && strcmp(name, stage_names[STAGE_TRAINING]) == 0 &&
           tft_json_integer_at(record, "member") == member + 1;
}

/* A long log is thinned, but for its validations. */
static json_t *loss_curve(const json_t *records, int member)
{
    json_t *steps = json_array();
    json_t *training = json_array();
    json_t *validation = json_array();
    int64_t count = 0;
    for (size_t i = 0; i < json_array_size(records); i++) count += belongs_to(json_array_get(records, i), member);
    int64_t stride = tft_max(tft_divide_up(count, MOST_CURVE_POINTS), 1);
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        if (!belongs_to(record, member)) continue;
        if (--count % stride && !isfinite(tft_json_number_at(record, "validation_loss"))) continue;
        json_array_append_new(steps, json_integer(tft_json_integer_at(record, "step")));
        json_array_append_new(training, tft_json_finite(tft_json_number_at(record, "loss")));
        json_array_append_new(validation, tft_json_finite(tft_json_number_at(record, "validation_loss")));
    }
    return json_pack("{s:o, s:o, s:o}", "step", steps, "training", training, "validation", validation);
}

tft_error *course_report(const course *c, tft_node *node)
{
    json_t *curves = json_array();
    for (int i = 0; i < c->recipe->members; i++) json_array_append_new(curves, loss_curve(c->log.records, i));
    return tft_node_set_detailed_report(node, "report", facts_of(c), json_pack("{s:o}", "losses", curves));
}
