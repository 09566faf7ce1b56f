#include "job.h"

#include <stdlib.h>
#include <string.h>

/* A backend may time and record its first steps, so they do not count towards the speed. */
enum { WARM_STEPS = 4 };
enum { VALIDATIONS = 20, LOG_RECORDS = 100, FEWEST_STEPS_BETWEEN = 25 };
/* The gradients are those of a sum, near 1 for each target, so fp16 needs only a modest scale to start. */
enum { FIRST_LOSS_SCALE = 16 };

/* How long the device runs between looks at the loss. */
#define SECONDS_BETWEEN_LOOKS 0.2

const char *const stage_names[3] = {"search", "training", "refit"};

static int member_of(const job *j)
{
    return j->stage == STAGE_SEARCH ? 0 : j->index;
}

/* The first member is the model that the seed gives alone, and two seeds' ensembles share no member. */
static int64_t seed_of(const job *j)
{
    const int64_t key[] = {tft_node_int(j->trainer->node, "seed"), member_of(j)};
    return key[1] ? (int64_t)(tft_hash(TFT_HASH_START, key, sizeof key) >> 1) : key[0];
}

tft_error *job_take_member(const job *j, const tft_model *from, int member, float *out_values)
{
    const tft_builder *builder = j->trainer->training.builder;
    for (int i = 0; i < tft_builder_weight_count(builder); i++) {
        TFT_TRY(model_read_weight(from, member, tft_builder_weight(builder, i),
                                  out_values + trainer_weight_offset(j->trainer, i)));
    }
    return NULL;
}

tft_error *job_give_member(const job *j, const float *values, model *to, int member)
{
    const tft_builder *builder = j->trainer->training.builder;
    for (int i = 0; i < tft_builder_weight_count(builder); i++) {
        const tft_value *weight = tft_builder_weight(builder, i);
        TFT_TRY(model_add_weight(to, member, tft_weight_name(weight), tft_value_tensor(weight),
                                 values + trainer_weight_offset(j->trainer, i)));
    }
    return NULL;
}

tft_error *job_prepare(job *j)
{
    const trainer *t = j->trainer;
    j->weights = calloc(4 * (size_t)t->floats, sizeof(float));
    if (!j->weights) return tft_error_no_memory();
    j->moments = j->weights + t->floats;
    j->best_weights = j->moments + 2 * t->floats;
    j->at = (progress){.best_loss = NAN, .validation_loss = NAN, .marked_loss = NAN};
    j->at.state[STATE_LOSS_SCALE] = FIRST_LOSS_SCALE;
    j->at.state[STATE_BETA1_POWER] = 1;
    j->at.state[STATE_BETA2_POWER] = 1;
    const tft_model *start = t->recipe->start;
    if (start) return job_take_member(j, start, member_of(j) % start->member_count, j->weights);
    for (int i = 0; i < tft_builder_weight_count(t->training.builder); i++) {
        tft_weight_fill(tft_builder_weight(t->training.builder, i), (uint64_t)seed_of(j),
                        j->weights + trainer_weight_offset(t, i));
    }
    return NULL;
}

static schedule_kind schedule_named(const char *name)
{
    if (strcmp(name, "constant") == 0) return SCHEDULE_CONSTANT;
    return strcmp(name, "cosine") == 0 ? SCHEDULE_COSINE : SCHEDULE_ONE_CYCLE;
}

tft_error *job_start(job *j)
{
    trainer *t = j->trainer;
    double *state = j->at.state;
    state[SETTING_RATE] = t->recipe->learning_rate;
    state[SETTING_WEIGHT_DECAY] = tft_node_float(t->node, "weight_decay");
    state[SETTING_CLIP] = tft_node_float(t->node, "clip");
    state[SETTING_STEPS] = (double)j->steps;
    state[SETTING_WARMUP_STEPS] = floor((double)j->steps * tft_node_float(t->node, "warmup"));
    state[SETTING_SCHEDULE] = schedule_named(tft_node_string(t->node, "schedule"));
    state[SETTING_SCALES_LOSS] = trainer_scales_loss(t);
    if (!trainer_scales_loss(t)) state[STATE_LOSS_SCALE] = 1;
    j->shown_loss = j->at.marked_loss;
    return trainer_load(t, j->weights, j->moments, state, seed_of(j), j->at.step);
}

static double samples_per_second(const job *j)
{
    double samples = (double)j->timed.steps * (double)recipe_step_samples(j->trainer->recipe);
    return j->timed.seconds > 0 ? samples / j->timed.seconds : 0;
}

static json_t *new_record(const job *j, int64_t step)
{
    return json_pack("{s:s, s:i, s:I}", "stage", stage_names[j->stage], "member", j->index + 1, "step",
                     (json_int_t)step);
}

static tft_error *fail_at_bad_step(job *j)
{
    int64_t step = (int64_t)j->at.state[STATE_BAD_STEP];
    tft_error *error = trainer_diagnose(j->trainer, step);
    if (!j->log) return error;
    json_t *record = new_record(j, step);
    json_object_set_new(record, "error", json_string(tft_error_message(error)));
    tft_error_destroy(journal_add(j->log, record));
    return error;
}

/* Ranks that share the batches go by the first one's clock. Else one would look into a bad step while another still
 * sums the gradients of later ones. */
static tft_error *count_steps(const job *j, int64_t most, int64_t *out_count)
{
    const trainer *t = j->trainer;
    bool is_warm = t->steps_run > WARM_STEPS && j->timed.seconds > 0;
    int64_t count = is_warm ? 1 + (int64_t)(SECONDS_BETWEEN_LOOKS * (double)j->timed.steps / j->timed.seconds) : 1;
    *out_count = tft_min(count, most);
    if (!t->recipe->collective || !t->recipe->spreads) return NULL;
    return tft_ranks_broadcast(tft_run_runtime(t->run), out_count, sizeof *out_count);
}

/* Queues steps without waiting, and then reads the state once. */
static tft_error *run_steps(job *j, int64_t most)
{
    trainer *t = j->trainer;
    progress *at = &j->at;
    int64_t count = 0;
    TFT_TRY(count_steps(j, most, &count));
    if (t->steps_run <= WARM_STEPS) j->timed = (speed){0};
    double start = tft_seconds();
    TFT_TRY(trainer_step(t, count));
    TFT_TRY(tft_plan_read(t->training.plan, t->state, at->state));
    j->timed.steps += count;
    j->timed.seconds += tft_seconds() - start;
    if (j->first_step_done == 0) j->first_step_done = tft_run_seconds(t->run);
    at->step += count;
    if (at->state[STATE_BAD_STEP] != 0) return fail_at_bad_step(j);
    if (at->state[STATE_COUNT_SUM] > at->marked_count_sum) {
        j->shown_loss =
            (at->state[STATE_LOSS_SUM] - at->marked_loss_sum) / (at->state[STATE_COUNT_SUM] - at->marked_count_sum);
    }
    return NULL;
}

static tft_error *read_weights(const job *j, float *out_weights)
{
    const trainer *t = j->trainer;
    TFT_TRY(tft_plan_read(t->training.plan, t->weights, out_weights));
    for (int i = 0; i < tft_builder_weight_count(t->training.builder); i++) {
        const tft_value *weight = tft_builder_weight(t->training.builder, i);
        const float *values = out_weights + trainer_weight_offset(t, i);
        for (int64_t k = 0, count = weight_floats(weight); k < count; k++) {
            if (isfinite(values[k])) continue;
            return tft_failure("node \"%s\": the weight %s is not finite after step %lld; try a lower learning_rate",
                               tft_node_name(t->node), tft_weight_name(weight), (long long)j->at.step);
        }
    }
    return NULL;
}

tft_error *job_fetch(job *j, bool with_moments)
{
    TFT_TRY(read_weights(j, j->weights));
    return with_moments ? tft_plan_read(j->trainer->training.plan, j->trainer->moments, j->moments) : NULL;
}

static tft_error *validate(job *j)
{
    progress *at = &j->at;
    TFT_TRY(trainer_validate(j->trainer, &at->validation_loss));
    tft_log(tft_run_runtime(j->trainer->run), TFT_LOG_DEBUG, "step %lld: validation loss %.5f", (long long)at->step,
            at->validation_loss);
    if (!isfinite(at->validation_loss) || !tft_node_int(j->trainer->node, "patience")) return NULL;
    bool better = !(at->validation_loss >= at->best_loss);
    at->misses = better ? 0 : at->misses + 1;
    if (!better) return NULL;
    at->best_loss = at->validation_loss;
    at->best_step = at->step;
    return read_weights(j, j->best_weights);
}

static tft_error *add_layer_norms(const job *j, json_t *record)
{
    tft_runtime *runtime = tft_run_runtime(j->trainer->run);
    const char *level = tft_runtime_string(runtime, "log");
    if (strcmp(level, "debug") != 0 && strcmp(level, "trace") != 0) return NULL;
    json_t *norms = json_object();
    if (json_object_set_new(record, "layer_gradient_norms", norms)) return tft_error_no_memory();
    TFT_TRY(trainer_layer_norms(j->trainer, j->at.state[STATE_NORM], norms));
    const char *layer = NULL;
    json_t *norm = NULL;
    json_object_foreach(norms, layer, norm)
    {
        tft_log(runtime, TFT_LOG_DEBUG, "step %lld: gradient norm %.3e in %s", (long long)j->at.step,
                tft_json_number_at(norms, layer), layer);
    }
    return NULL;
}

static tft_error *log_mark(const job *j, bool validated)
{
    const progress *at = &j->at;
    json_t *record = new_record(j, at->step);
    json_t *values =
        json_pack("{s:o, s:o, s:o, s:o, s:o}", "loss", tft_json_finite(at->marked_loss), "validation_loss",
                  tft_json_finite(validated ? at->validation_loss : NAN), "learning_rate",
                  tft_json_finite(at->state[STATE_RATE]), "gradient_norm", tft_json_finite(at->state[STATE_NORM]),
                  "samples_per_second", tft_json_finite(round(samples_per_second(j))));
    tft_error *error = json_object_update(record, values) ? tft_error_no_memory() : add_layer_norms(j, record);
    json_decref(values);
    if (!error) return journal_add(j->log, record);
    json_decref(record);
    return error;
}

/* The first step after the last mark that is a multiple of the interval, or the last step. A shortened job keeps
 * the node's interval, or a short trial would spend most of its time validating. */
static int64_t next_due(const job *j, const char *interval_attr, int64_t times)
{
    int64_t interval = tft_max(tft_node_int(j->trainer->node, "steps") / times, FEWEST_STEPS_BETWEEN);
    if (tft_node_has(j->trainer->node, interval_attr)) interval = tft_node_int(j->trainer->node, interval_attr);
    return tft_min(tft_round_up(j->at.marked_step + 1, interval), j->steps);
}

static int64_t next_validation(const job *j)
{
    return j->trainer->validation.plan ? next_due(j, "validate_every", VALIDATIONS) : INT64_MAX;
}

/* Marks fall on steps that the settings alone decide, so a resumed run makes those of an unbroken one. */
static tft_error *mark(job *j)
{
    progress *at = &j->at;
    bool validates = at->step >= next_validation(j);
    if (validates) TFT_TRY(validate(j));
    double count = at->state[STATE_COUNT_SUM] - at->marked_count_sum;
    if (count > 0) at->marked_loss = (at->state[STATE_LOSS_SUM] - at->marked_loss_sum) / count;
    at->marked_step = at->step;
    at->marked_loss_sum = at->state[STATE_LOSS_SUM];
    at->marked_count_sum = at->state[STATE_COUNT_SUM];
    return j->log ? log_mark(j, validates) : NULL;
}

static void show(const job *j)
{
    const recipe *settings = j->trainer->recipe;
    char member[48] = "";
    char task[80];
    char validation[48] = "";
    char detail[128];
    if (settings->members > 1) snprintf(member, sizeof member, "member %d/%d, ", j->index + 1, settings->members);
    if (j->stage == STAGE_SEARCH) snprintf(member, sizeof member, "trial %d, ", j->index + 1);
    snprintf(task, sizeof task, "%s%sstep", member, j->stage == STAGE_REFIT ? "refit " : "");
    if (isfinite(j->at.validation_loss)) snprintf(validation, sizeof validation, " (val %.4g)", j->at.validation_loss);
    snprintf(detail, sizeof detail, "loss %.4g%s, %.0f samples/s", j->shown_loss, validation, samples_per_second(j));
    tft_progress(tft_run_runtime(j->trainer->run), task, j->at.step, job_is_over(j) ? j->at.step : j->steps, detail);
}

tft_error *job_advance(job *j)
{
    int64_t next_mark = tft_min(next_due(j, "log_every", LOG_RECORDS), next_validation(j));
    TFT_TRY(tft_runtime_poll(tft_run_runtime(j->trainer->run)));
    if (j->at.step < next_mark) TFT_TRY(run_steps(j, next_mark - j->at.step));
    if (j->at.step >= next_mark) TFT_TRY(mark(j));
    show(j);
    return NULL;
}

bool job_is_over(const job *j)
{
    int64_t patience = tft_node_int(j->trainer->node, "patience");
    return j->at.marked_step >= j->steps || (patience && j->at.misses >= patience);
}

float *job_kept_weights(const job *j)
{
    return j->at.best_step ? j->best_weights : j->weights;
}

int64_t job_kept_step(const job *j)
{
    return j->at.best_step ? j->at.best_step : j->at.step;
}

double job_kept_loss(const job *j)
{
    return j->at.best_step ? j->at.best_loss : j->at.validation_loss;
}

json_t *job_outcome(const job *j)
{
    return json_pack("{s:I, s:I, s:o, s:o}", "steps", (json_int_t)j->at.step, "kept_step", (json_int_t)job_kept_step(j),
                     "training_loss", tft_json_finite(j->at.marked_loss), "validation_loss",
                     tft_json_finite(job_kept_loss(j)));
}

void job_clear(job *j)
{
    free(j->weights);
    *j = (job){0};
}
