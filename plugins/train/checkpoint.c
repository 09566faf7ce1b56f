/* A checkpoint is a model file of the best weights so far, with all else that a course needs to go on.
 * docs/formats.md is the specification. */
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "course.h"

typedef struct stored_field {
    const char *key;
    size_t offset; /* in a progress */
} stored_field;

#define FIELD(key, name)                \
    {                                   \
        (key), offsetof(progress, name) \
    }

static const stored_field counts[] = {FIELD("step", step), FIELD("best_step", best_step), FIELD("misses", misses),
                                      FIELD("marked_step", marked_step)};
static const stored_field losses[] = {FIELD("best_loss", best_loss), FIELD("validation_loss", validation_loss),
                                      FIELD("marked_loss", marked_loss)};
static const stored_field sums[] = {
    FIELD("marked_loss_sum", marked_loss_sum),      FIELD("marked_count_sum", marked_count_sum),
    FIELD("updates", state[STATE_UPDATES]),         FIELD("loss_sum", state[STATE_LOSS_SUM]),
    FIELD("count_sum", state[STATE_COUNT_SUM]),     FIELD("loss_scale", state[STATE_LOSS_SCALE]),
    FIELD("calm_steps", state[STATE_CALM_STEPS]),   FIELD("beta1_power", state[STATE_BETA1_POWER]),
    FIELD("beta2_power", state[STATE_BETA2_POWER]), FIELD("gradient_norm", state[STATE_NORM]),
    FIELD("learning_rate", state[STATE_RATE]),
};

/* In the order in which a job keeps them. */
static const char *const job_groups[] = {"weights", "means", "variances"};

static int64_t *count_in(progress *at, stored_field field)
{
    return (int64_t *)((char *)at + field.offset);
}

static double *real_in(progress *at, stored_field field)
{
    return (double *)((char *)at + field.offset);
}

static int finished_in(const course *c, stage kind)
{
    int64_t count = (int64_t)json_array_size(c->finished);
    return (int)(kind == STAGE_REFIT ? tft_max(count - c->recipe->members, 0) : tft_min(count, c->recipe->members));
}

/* NULL when out of memory. */
static json_t *job_json(job *j)
{
    tft_text tuning = {0};
    tft_plan_write_tuning(j->trainer->training.plan, &tuning);
    json_t *json = json_pack("{s:s}", "tuning", tuning.data ? tuning.data : "");
    int failures = tuning.failed;
    tft_text_clear(&tuning);
    for (int i = 0; i < TFT_COUNT(counts); i++)
        failures |= json_object_set_new(json, counts[i].key, json_integer(*count_in(&j->at, counts[i])));
    for (int i = 0; i < TFT_COUNT(losses); i++)
        failures |= json_object_set_new(json, losses[i].key, tft_json_finite(*real_in(&j->at, losses[i])));
    for (int i = 0; i < TFT_COUNT(sums); i++)
        failures |= json_object_set_new(json, sums[i].key, tft_json_finite(*real_in(&j->at, sums[i])));
    if (failures) json_decref(json);
    return failures ? NULL : json;
}

static void add_group(tensor_file *file, const trainer *t, const char *group, const float *values)
{
    for (int i = 0; i < tft_builder_weight_count(t->training.builder); i++) {
        const tft_value *weight = tft_builder_weight(t->training.builder, i);
        tensor_file_add(file, group, tft_weight_name(weight), tft_value_tensor(weight),
                        values + trainer_weight_offset(t, i));
    }
}

static tft_error *add_job(tensor_file *file, job *j)
{
    TFT_TRY(job_fetch(j, true));
    if (j->stage == STAGE_TRAINING)
        add_group(file, j->trainer, tft_arena_format(&file->arena, "members/%d", j->index), job_kept_weights(j));
    for (int i = 0; i < TFT_COUNT(job_groups); i++)
        add_group(file, j->trainer, job_groups[i], j->weights + i * j->trainer->floats);
    return NULL;
}

static json_t *course_text(course *c, job *unfinished)
{
    json_t *json =
        json_pack("{s:o, s:I, s:O?, s:O, s:o, s:O}", "basis", basis_of(c), "steps",
                  (json_int_t)tft_node_int(c->recipe->node, "steps"), "search", c->search, "finished", c->finished,
                  "job", unfinished ? job_json(unfinished) : json_null(), "log", c->log.records);
    char *text = json_dumps(json, JSON_COMPACT);
    json_t *string = json_string(text);
    free(text);
    json_decref(json);
    return string;
}

/* A trial that is under way is not kept. */
static tft_error *fill(tensor_file *file, course *c)
{
    job *unfinished = c->job.trainer && c->job.stage != STAGE_SEARCH ? &c->job : NULL;
    int members = finished_in(c, STAGE_TRAINING);
    int64_t steps = tft_json_integer_at(json_array_get(c->finished, 0), "kept_step");
    if (!members && unfinished) steps = job_kept_step(unfinished);
    tensor_file_start(file, KIND_CHECKPOINT, CHECKPOINT_FORMAT);
    model_write_members(c->validated, members, "members", file);
    model_write_members(c->refitted, finished_in(c, STAGE_REFIT), "refits", file);
    if (unfinished) TFT_TRY(add_job(file, unfinished));
    members += unfinished && unfinished->stage == STAGE_TRAINING;
    TFT_TRY(model_write_metadata(c->validated, members, steps, file));
    tensor_file_set(file, "course", course_text(c, unfinished));
    return tensor_file_serialise(file);
}

tft_error *checkpoint_save(course *c)
{
    if (!c->checkpoint_path || !c->has_unsaved_work) return NULL;
    tensor_file file = {0};
    tft_error *error = fill(&file, c);
    if (!error) error = tft_replace_file(c->checkpoint_path, &file.bytes);
    tensor_file_clear(&file);
    c->has_unsaved_work = error != NULL;
    c->has_checkpoint |= !error;
    c->saved_at = tft_seconds();
    return error;
}

static tft_error *malformed(const char *part)
{
    return tft_bad_input("its \"%s\" is missing or wrong", part);
}

static tft_error *read_progress(const json_t *json, progress *at)
{
    for (int i = 0; i < TFT_COUNT(counts); i++) {
        *count_in(at, counts[i]) = tft_json_integer_at(json, counts[i].key);
        int64_t count = *count_in(at, counts[i]);
        if (!json_is_integer(json_object_get(json, counts[i].key)) || count < 0 || count > at->step)
            return malformed(counts[i].key);
    }
    for (int i = 0; i < TFT_COUNT(losses); i++) *real_in(at, losses[i]) = tft_json_number_at(json, losses[i].key);
    for (int i = 0; i < TFT_COUNT(sums); i++) {
        *real_in(at, sums[i]) = tft_json_number_at(json, sums[i].key);
        if (isnan(*real_in(at, sums[i]))) return malformed(sums[i].key);
    }
    return NULL;
}

static tft_error *restore_job(course *c, model *stored)
{
    job *j = &c->job;
    TFT_TRY(read_progress(c->resumed_job, &j->at));
    if (j->at.step > j->steps) {
        return tft_bad_input("it is at step %lld, and steps is only %lld", (long long)j->at.step, (long long)j->steps);
    }
    for (int i = 0; i < TFT_COUNT(job_groups); i++) {
        TFT_TRY(model_read_group(stored, i, job_groups[i], &c->resumed));
        TFT_TRY(job_take_member(j, &stored->public, i, j->weights + i * c->trainer.floats));
    }
    if (!j->at.best_step) return NULL;
    char group[32];
    snprintf(group, sizeof group, "members/%d", j->index);
    TFT_TRY(model_read_group(stored, TFT_COUNT(job_groups), group, &c->resumed));
    return job_take_member(j, &stored->public, TFT_COUNT(job_groups), j->best_weights);
}

tft_error *checkpoint_restore_job(course *c)
{
    model *stored = NULL;
    TFT_TRY(model_create(c->run, "the checkpoint", &stored));
    TFT_TRY(tft_error_context(restore_job(c, stored), "cannot resume from %s", c->resumed_path));
    tft_log(tft_run_runtime(c->run), TFT_LOG_INFO, "resuming the %s of member %d after step %lld",
            stage_names[c->job.stage], c->job.index + 1, (long long)c->job.at.step);
    checkpoint_drop_job(c);
    return NULL;
}

void checkpoint_drop_job(course *c)
{
    json_decref(c->resumed_job);
    c->resumed_job = NULL;
    tensor_file_clear(&c->resumed);
}

/* Later jobs would not be like the finished ones, so only the first may be given another number of steps. */
static tft_error *check_steps(const course *c, int64_t stored)
{
    long long given = tft_node_int(c->recipe->node, "steps");
    if (given == stored) return NULL;
    if (json_array_size(c->finished)) {
        return tft_bad_input("steps was %lld and is now %lld, but one training has already finished", (long long)stored,
                             given);
    }
    tft_run_notice(c->run, "steps was %lld and is now %lld, so the schedule goes on as for that many",
                   (long long)stored, given);
    return NULL;
}

static tft_error *check_finished(const course *c)
{
    size_t jobs = (size_t)c->recipe->members * (course_refits(c) ? 2 : 1);
    if (json_array_size(c->finished) >= jobs) return malformed("finished");
    for (size_t i = 0; i < json_array_size(c->finished); i++) {
        int64_t steps = tft_json_integer_at(json_array_get(c->finished, i), "steps");
        int64_t kept = tft_json_integer_at(json_array_get(c->finished, i), "kept_step");
        if (kept < 1 || kept > steps || steps > INT32_MAX) return malformed("finished");
    }
    return NULL;
}

static tft_error *adopt(course *c, const json_t *json)
{
    json_t *search = json_object_get(json, "search");
    json_t *unfinished = json_object_get(json, "job");
    if (!json_is_object(json_object_get(json, "basis"))) return malformed("basis");
    if (json_array_extend(c->finished, json_object_get(json, "finished"))) return malformed("finished");
    if (json_array_extend(c->log.records, json_object_get(json, "log"))) return malformed("log");
    if (json_is_object(unfinished)) c->resumed_job = json_incref(unfinished);
    if (c->search && json_is_object(search)) {
        if (json_object_update(c->search, search)) return tft_error_no_memory();
        TFT_TRY(search_apply_choice(c));
    }
    TFT_TRY(check_basis(c, json_object_get(json, "basis")));
    TFT_TRY(check_finished(c));
    TFT_TRY(check_steps(c, tft_json_integer_at(json, "steps")));
    TFT_TRY(model_read_members(c->validated, finished_in(c, STAGE_TRAINING), "members", &c->resumed));
    return model_read_members(c->refitted, finished_in(c, STAGE_REFIT), "refits", &c->resumed);
}

static tft_error *read_course(course *c)
{
    const char *text = tensor_file_text(&c->resumed, "course");
    if (!tensor_file_is(&c->resumed, KIND_CHECKPOINT))
        return tft_bad_input("it is not a checkpoint; to train a saved model further, give it as init_model");
    json_t *json = text ? json_loads(text, 0, NULL) : NULL;
    tft_error *error = json ? adopt(c, json) : malformed("course");
    json_decref(json);
    return error;
}

/* NULL when there is nothing to resume. A directory stands for the file in it that is named as ours is. */
static tft_error *find_checkpoint(course *c, const char *resume, const char **out_path)
{
    const char *own = tft_node_string(c->recipe->node, "checkpoint");
    struct stat status;
    *out_path = strcmp(resume, "false") == 0 ? NULL : resume;
    if (strcmp(resume, "true") == 0) {
        if (!own) return tft_bad_input("node \"%s\": resume needs a checkpoint", tft_node_name(c->recipe->node));
        *out_path = stat(own, &status) == 0 ? own : NULL;
        if (!*out_path) tft_run_notice(c->run, "there is no %s to resume from, so training starts anew", own);
    } else if (*out_path && own && stat(resume, &status) == 0 && S_ISDIR(status.st_mode)) {
        const char *slash = strrchr(own, '/');
        *out_path = tft_arena_format(&c->validated->arena, "%s/%s", resume, slash ? slash + 1 : own);
        if (!*out_path) return tft_error_no_memory();
    }
    return NULL;
}

tft_error *checkpoint_resume(course *c, const char *resume)
{
    TFT_TRY(find_checkpoint(c, resume, &c->resumed_path));
    if (!c->resumed_path) return NULL;
    TFT_TRY(tft_error_context(tensor_file_read(&c->resumed, c->resumed_path), "cannot read the checkpoint to resume"));
    return tft_error_context(read_course(c), "cannot resume from %s", c->resumed_path);
}
