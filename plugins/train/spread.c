/* Several ranks. They share the batches of one job, or, while there are enough members left, each trains a member
 * of its own, which needs no sums. */
#include <stdlib.h>
#include <string.h>

#include "course.h"

tft_error *gather_json(const course *c, json_t *own, json_t **out_all)
{
    const tft_runtime *runtime = tft_run_runtime(c->run);
    char *text = own ? json_dumps(own, JSON_COMPACT) : NULL;
    json_decref(own);
    *out_all = json_array();
    tft_arena arena = {0};
    tft_gathered all = {0};
    tft_error *error =
        text ? tft_ranks_gather(runtime, &arena, text, (int64_t)strlen(text) + 1, &all) : tft_error_no_memory();
    for (int rank = 0; !error && rank < tft_runtime_rank_count(runtime); rank++) {
        if (json_array_append_new(*out_all, json_loads(all.data + all.starts[rank], 0, NULL)))
            error = tft_error_no_memory();
    }
    tft_arena_clear(&arena);
    free(text);
    return error;
}

tft_error *agree_on_course(const course *c)
{
    const tft_runtime *runtime = tft_run_runtime(c->run);
    const char *resumed = c->resumed_path ? tensor_file_text(&c->resumed, "course") : "";
    const uint64_t samples[] = {source_checksum(c->source), (uint64_t)c->source->validation_count};
    TFT_TRY(tft_ranks_agree(runtime, tft_ranks_checksum(0, samples, sizeof samples), "their training data"));
    return tft_ranks_agree(runtime, tft_ranks_checksum(0, resumed, strlen(resumed)), "the checkpoint to resume from");
}

/* A whole batch may be too much for one card, and the ranks then share each member's batches after all. */
static tft_error *open_alone(course *c, stage kind, bool *out_fits)
{
    c->alone = *c->recipe;
    c->alone.collective = NULL;
    tft_error *error = course_open_trainer(c, &c->alone, kind);
    if (error && tft_error_get_kind(error) != TFT_ERROR_NO_MEMORY) return error;
    json_t *own = json_pack("[b]", !error);
    json_t *all = NULL;
    tft_error_destroy(error);
    error = gather_json(c, own, &all);
    *out_fits = true;
    for (size_t rank = 0; rank < json_array_size(all); rank++)
        *out_fits &= json_is_true(json_array_get(json_array_get(all, rank), 0));
    json_decref(all);
    return error;
}

/* The outcome of this rank's member, and the records that it has logged from `first_record` on. */
static json_t *news_of(const course *c, size_t first_record)
{
    json_t *records = json_array();
    for (size_t i = first_record; i < json_array_size(c->log.records); i++)
        json_array_append(records, json_array_get(c->log.records, i));
    return json_pack("{s:o, s:o}", "outcome", job_outcome(&c->job), "records", records);
}

static tft_error *adopt_member(course *c, int member, int rank, const json_t *news, const float *weights)
{
    const json_t *records = json_object_get(news, "records");
    json_t *outcome = json_object_get(news, "outcome");
    for (size_t i = 0; rank != tft_runtime_rank(tft_run_runtime(c->run)) && i < json_array_size(records); i++)
        TFT_TRY(journal_add(&c->log, json_incref(json_array_get(records, i))));
    c->lone_steps[rank] += tft_json_integer_at(outcome, "steps");
    return course_add_member(c, member, weights, json_incref(outcome));
}

static tft_error *merge_members(course *c, int first, size_t first_record)
{
    const tft_runtime *runtime = tft_run_runtime(c->run);
    int64_t size_bytes = c->trainer.floats * (int64_t)sizeof(float);
    tft_arena arena = {0};
    tft_gathered weights = {0};
    json_t *news = NULL;
    tft_error *error = gather_json(c, news_of(c, first_record), &news);
    if (!error) error = tft_ranks_gather(runtime, &arena, job_kept_weights(&c->job), size_bytes, &weights);
    for (int rank = 0; !error && rank < tft_runtime_rank_count(runtime); rank++) {
        error = adopt_member(c, first + rank, rank, json_array_get(news, (size_t)rank),
                             (const float *)(weights.data + weights.starts[rank]));
    }
    json_decref(news);
    tft_arena_clear(&arena);
    return error;
}

/* Rank 0 takes the first of them, which is the one that a checkpoint can hold unfinished. */
static tft_error *train_round(course *c, stage kind, int first)
{
    int rank = tft_runtime_rank(tft_run_runtime(c->run));
    int ranks = recipe_ranks(c->recipe);
    size_t first_record = json_array_size(c->log.records);
    if (rank) checkpoint_drop_job(c);
    tft_log(tft_run_runtime(c->run), TFT_LOG_INFO, "members %d to %d train side by side, one on each rank", first + 1,
            first + ranks);
    TFT_TRY(course_train_member(c, kind, first + rank, course_ends_with(c, kind, first + ranks - 1)));
    TFT_TRY(merge_members(c, first, first_record));
    course_end_job(c);
    return NULL;
}

tft_error *spread_members(course *c, stage kind, int *first)
{
    int ranks = recipe_ranks(c->recipe);
    bool fits = false;
    if (!c->recipe->spreads || c->recipe->members - *first < ranks) return NULL;
    TFT_TRY(open_alone(c, kind, &fits));
    if (!fits) return NULL;
    TFT_TRY(course_describe_step(c));
    for (; c->recipe->members - *first >= ranks; *first += ranks) TFT_TRY(train_round(c, kind, *first));
    return NULL;
}
