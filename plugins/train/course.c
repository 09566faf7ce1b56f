#include "course.h"

#include <stddef.h>
#include <stdlib.h>

static bool source_offers_final(const tft_source *source)
{
    return source->struct_size > offsetof(tft_source, offers_final) && source->offers_final;
}

/* Without validation, the first training has already seen everything. */
bool course_refits(const course *c)
{
    return tft_node_int(c->recipe->node, "refit_final") && c->source->validation_count;
}

static tft_error *create_model(course *c, model **out_model)
{
    TFT_TRY(model_create(c->run, tft_node_name(c->recipe->node), out_model));
    (*out_model)->public.graph = c->recipe->graph;
    (*out_model)->public.member_count = c->recipe->members;
    return c->source->fitted_name ? model_add_fitted(*out_model, c->source->fitted_name, c->source->fitted_json) : NULL;
}

tft_error *course_open(course *c, recipe *settings, tft_run *run, tft_source *source)
{
    *c = (course){settings,
                  run,
                  source,
                  .finished = json_array(),
                  .log.records = json_array(),
                  .lone_steps = calloc((size_t)recipe_ranks(settings), sizeof(int64_t)),
                  .started_at = tft_seconds(),
                  .saved_at = tft_seconds()};
    if (!c->finished || !c->log.records || !c->lone_steps) return tft_error_no_memory();
    if (course_refits(c) && !source_offers_final(source)) {
        return tft_bad_input("node \"%s\": refit_final needs a source that can train on its validation data",
                             tft_node_name(settings->node));
    }
    TFT_TRY(create_model(c, &c->validated));
    return create_model(c, &c->refitted);
}

tft_error *course_save_if_due(course *c)
{
    bool is_due = tft_seconds() - c->saved_at >= tft_node_float(c->recipe->node, "checkpoint_seconds");
    return is_due ? checkpoint_save(c) : NULL;
}

static tft_error *start_job(course *c, stage kind, int member)
{
    int64_t steps = tft_node_int(c->recipe->node, "steps");
    if (kind == STAGE_REFIT) steps = tft_json_integer_at(json_array_get(c->finished, (size_t)member), "kept_step");
    c->job = (job){&c->trainer, &c->log, kind, member, steps};
    TFT_TRY(job_prepare(&c->job));
    if (c->resumed_job) TFT_TRY(checkpoint_restore_job(c));
    return job_start(&c->job);
}

/* The last checkpoint has the last job at its last step, from where a run with more steps can go on. */
tft_error *course_train_member(course *c, stage kind, int member, bool is_last)
{
    job *j = &c->job;
    TFT_TRY(start_job(c, kind, member));
    while (!job_is_over(j)) {
        progress before = j->at;
        tft_error *error = job_advance(j);
        c->has_unsaved_work |= j->at.step != before.step || j->at.marked_step != before.marked_step;
        TFT_TRY(error ? error : course_save_if_due(c));
    }
    if (j->at.state[STATE_UPDATES] == 0) {
        return tft_bad_input("node \"%s\": no step changed the weights, as no batch held a target",
                             tft_node_name(c->recipe->node));
    }
    if (is_last) TFT_TRY(checkpoint_save(c));
    if (job_kept_step(j) < j->at.step) {
        tft_log(tft_run_runtime(c->run), TFT_LOG_INFO,
                "keeping the weights of step %lld, whose validation loss of %.4f was the best",
                (long long)job_kept_step(j), job_kept_loss(j));
    }
    return j->at.best_step ? NULL : job_fetch(j, false);
}

tft_error *course_add_member(course *c, int member, const float *weights, json_t *outcome)
{
    if (json_array_append_new(c->finished, outcome)) return tft_error_no_memory();
    return job_give_member(&c->job, weights, c->job.stage == STAGE_REFIT ? c->refitted : c->validated, member);
}

void course_end_job(course *c)
{
    job *j = &c->job;
    bool is_one_of_many = c->recipe->spreads && j->trainer->recipe == &c->alone;
    c->timed.steps += j->timed.steps * (is_one_of_many ? recipe_ranks(c->recipe) : 1);
    c->timed.seconds += j->timed.seconds;
    if (c->startup_seconds == 0) c->startup_seconds = j->first_step_done;
    job_clear(j);
}

/* Unlike processors may round an update differently, so all ranks go on with the first one's weights. */
static tft_error *run_member(course *c, stage kind, int member)
{
    TFT_TRY(course_train_member(c, kind, member, course_ends_with(c, kind, member)));
    float *weights = job_kept_weights(&c->job);
    TFT_TRY(tft_ranks_broadcast(tft_run_runtime(c->run), weights, (size_t)c->trainer.floats * sizeof *weights));
    TFT_TRY(course_add_member(c, member, weights, job_outcome(&c->job)));
    course_end_job(c);
    return NULL;
}

bool course_ends_with(const course *c, stage kind, int member)
{
    return member + 1 == c->recipe->members && (kind == STAGE_REFIT || !course_refits(c));
}

tft_error *course_open_trainer(course *c, const recipe *settings, stage kind)
{
    trainer_close(&c->trainer);
    return trainer_open(&c->trainer, settings, c->run, c->source,
                        kind == STAGE_REFIT ? TFT_SPLIT_FINAL : TFT_SPLIT_TRAINING,
                        json_string_value(json_object_get(c->resumed_job, "tuning")));
}

static tft_error *run_stage(course *c, stage kind)
{
    int members = c->recipe->members;
    int first = (int)json_array_size(c->finished) - (kind == STAGE_REFIT ? members : 0);
    TFT_TRY(spread_members(c, kind, &first));
    if (first >= members) return NULL;
    TFT_TRY(course_open_trainer(c, c->recipe, kind));
    TFT_TRY(course_describe_step(c));
    for (int member = first; member < members; member++) TFT_TRY(run_member(c, kind, member));
    return NULL;
}

static tft_error *run_all(course *c)
{
    TFT_TRY(agree_on_course(c));
    if (c->search) TFT_TRY(search_run(c));
    TFT_TRY(run_stage(c, STAGE_TRAINING));
    if (course_refits(c)) TFT_TRY(run_stage(c, STAGE_REFIT));
    int64_t earlier = c->recipe->start ? c->recipe->start->steps : 0;
    c->validated->public.steps = earlier + tft_json_integer_at(json_array_get(c->finished, 0), "kept_step");
    c->refitted->public.steps = c->validated->public.steps;
    c->refitted->public.before_refit = &c->validated->public;
    const tft_builder *builder = c->trainer.training.builder;
    if (builder) TFT_TRY(model_encode(c->validated, builder));
    return builder ? model_encode(c->refitted, builder) : NULL;
}

tft_error *course_run(course *c)
{
    tft_error *error = run_all(c);
    if (!error || tft_error_get_kind(error) != TFT_ERROR_INTERRUPTED || !c->checkpoint_path) return error;
    if (!c->has_unsaved_work && !c->has_checkpoint) return error;
    tft_error_destroy(error);
    TFT_TRY(tft_error_context(checkpoint_save(c), "interrupted, but the training could not be saved"));
    return tft_error_new(TFT_ERROR_INTERRUPTED,
                         "interrupted; the training is saved in %s, and the same command with "
                         "resume=true goes on from there",
                         c->checkpoint_path);
}

void course_close(course *c)
{
    job_clear(&c->job);
    trainer_close(&c->trainer);
    journal_clear(&c->log);
    tensor_file_clear(&c->resumed);
    json_decref(c->resumed_job);
    json_decref(c->search);
    json_decref(c->finished);
    json_decref(c->step_facts);
    free(c->lone_steps);
}
