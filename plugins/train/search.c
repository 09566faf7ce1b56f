/* A search over a grid of settings, by validation loss and within a time. It starts at the given settings, and
 * always tries next the untried point that is nearest to the best so far. So it walks downhill first, and with
 * time enough covers the grid. */
#include <stdlib.h>
#include <string.h>

#include "course.h"

enum { MOST_AXES = 8, MOST_VALUES = 32, MOST_POINTS = 4096 };
/* Trials are shortened until this many fit in the time, and fewer steps than this would tell nothing. */
enum { FEWEST_TRIALS = 8, FEWEST_STEPS = 10 };

#define RATE "learning_rate"

typedef struct axis {
    char name[64];
    double values[MOST_VALUES + 1]; /* rising, with the given one among them */
    int count;
    int given;
} axis;

typedef struct grid {
    axis axes[MOST_AXES];
    int axis_count;
    int point_count;
} grid;

static void insert_value(axis *along, double value)
{
    int place = 0;
    while (place < along->count && along->values[place] < value) place++;
    along->given = place;
    if (place < along->count && along->values[place] == value) return;
    memmove(along->values + place + 1, along->values + place, (size_t)(along->count++ - place) * sizeof value);
    along->values[place] = value;
}

static bool parse_axis(const char *text, axis *out)
{
    size_t length = strcspn(text, "=");
    if (!text[length] || length >= sizeof out->name) return false;
    *out = (axis){0};
    memcpy(out->name, text, length);
    for (text += length; *text;) {
        char *end = NULL;
        double value = strtod(text + 1, &end);
        if (end == text + 1 || (*end && *end != '|') || !isfinite(value) || out->count == MOST_VALUES) return false;
        insert_value(out, value);
        text = end;
    }
    return strcmp(out->name, RATE) != 0 || out->values[0] >= 0;
}

static tft_error *add_axis(const recipe *settings, const char *text, grid *space)
{
    axis *along = &space->axes[space->axis_count];
    if (space->axis_count == MOST_AXES || !parse_axis(text, along)) {
        return tft_bad_input("search takes up to %d items such as learning_rate=0.001|0.003, each of up to %d numbers, "
                             "but one is \"%.100s\"",
                             MOST_AXES, MOST_VALUES, text);
    }
    bool is_rate = strcmp(along->name, RATE) == 0;
    /* Other settings would not fit the weights to start from. */
    if (!is_rate && settings->start) return NULL;
    const char *given = is_rate ? NULL : tft_graph_param(settings->graph, along->name);
    if (!is_rate && !given)
        return tft_bad_input("search: \"%s\" is neither learning_rate nor a number that the model takes", along->name);
    for (int i = 0; i < space->axis_count; i++) {
        if (strcmp(space->axes[i].name, along->name) == 0) return tft_bad_input("search has %s twice", along->name);
    }
    insert_value(along, is_rate ? settings->learning_rate : strtod(given, NULL));
    space->axis_count++;
    space->point_count *= along->count;
    return space->point_count <= MOST_POINTS ? NULL : tft_bad_input("search has over %d combinations", MOST_POINTS);
}

static tft_error *read_grid(const recipe *settings, grid *out)
{
    int count = 0;
    const char *const *texts = tft_node_strings(settings->node, "search", &count);
    *out = (grid){.point_count = 1};
    for (int i = 0; i < count; i++) TFT_TRY(add_axis(settings, texts[i], out));
    return NULL;
}

/* NULL when out of memory. */
static json_t *point_settings(const grid *space, int point)
{
    json_t *settings = json_object();
    for (int i = 0; i < space->axis_count; point /= space->axes[i++].count) {
        double value = space->axes[i].values[point % space->axes[i].count];
        bool is_whole = fabs(value) < 1e15 && value == floor(value);
        json_t *number = is_whole ? json_integer((json_int_t)value) : json_real(value);
        if (!json_object_set_new(settings, space->axes[i].name, number)) continue;
        json_decref(settings);
        return NULL;
    }
    return settings;
}

/* Steps along the axes from `best`, or from the given settings without one. */
static int distance(const grid *space, int point, const json_t *best)
{
    int steps = 0;
    for (int i = 0; i < space->axis_count; point /= space->axes[i++].count) {
        const axis *along = &space->axes[i];
        int from = along->given;
        for (int k = 0; k < along->count; k++)
            from = along->values[k] == tft_json_number_at(best, along->name) ? k : from;
        steps += abs(point % along->count - from);
    }
    return steps;
}

static bool was_tried(const json_t *trials, const json_t *settings)
{
    for (size_t i = 0; i < json_array_size(trials); i++) {
        if (json_equal(json_object_get(json_array_get(trials, i), "settings"), settings)) return true;
    }
    return false;
}

/* NULL when no trial has a finite loss. */
static const json_t *best_trial(const json_t *trials)
{
    const json_t *best = NULL;
    for (size_t i = 0; i < json_array_size(trials); i++) {
        double loss = tft_json_number_at(json_array_get(trials, i), "validation_loss");
        if (isfinite(loss) && !(loss >= tft_json_number_at(best, "validation_loss"))) best = json_array_get(trials, i);
    }
    return best;
}

/* Passes over `skip` untried points. NULL when there are no more. */
static json_t *next_settings(const grid *space, const json_t *trials, int skip)
{
    const json_t *best = json_object_get(best_trial(trials), "settings");
    for (int reach = 0; reach <= space->axis_count * MOST_VALUES; reach++) {
        for (int point = 0; point < space->point_count; point++) {
            if (distance(space, point, best) != reach) continue;
            json_t *settings = point_settings(space, point);
            if (!was_tried(trials, settings) && skip-- == 0) return settings;
            json_decref(settings);
        }
    }
    return NULL;
}

static void destroy_graph(void *graph)
{
    tft_graph_destroy(graph);
}

/* The run owns any new graph. */
static tft_error *vary(tft_run *run, json_t *settings, recipe *varied)
{
    char texts[MOST_AXES][96];
    const char *assignments[MOST_AXES];
    int count = 0;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(settings, name, value)
    {
        if (strcmp(name, RATE) == 0) varied->learning_rate = json_number_value(value);
        if (strcmp(name, RATE) == 0 || count == MOST_AXES) continue;
        snprintf(texts[count], sizeof texts[count], "%.63s=%.15g", name, json_number_value(value));
        assignments[count] = texts[count];
        count++;
    }
    if (!count) return NULL;
    tft_graph *graph = NULL;
    TFT_TRY(tft_graph_vary(tft_runtime_registry(tft_run_runtime(run)), varied->graph, assignments, count, &graph));
    varied->graph = graph;
    return tft_run_keep(run, graph, destroy_graph);
}

tft_error *search_apply_choice(course *c)
{
    json_t *chosen = json_object_get(c->search, "chosen");
    if (chosen) TFT_TRY(vary(c->run, chosen, c->recipe));
    c->validated->public.graph = c->recipe->graph;
    c->refitted->public.graph = c->recipe->graph;
    return NULL;
}

typedef struct searcher {
    course *course;
    json_t *trials;
    double deadline;
    int64_t steps;   /* of each trial */
    bool has_length; /* `steps` is known to fit the time */
    bool is_out_of_time;
} searcher;

static tft_error *train_until(job *j, double deadline)
{
    TFT_TRY(job_prepare(j));
    TFT_TRY(job_start(j));
    while (!job_is_over(j) && tft_seconds() < deadline) TFT_TRY(job_advance(j));
    return NULL;
}

/* The first trial may take only its share of the time. */
static tft_error *train_trial(const searcher *s, int index)
{
    course *c = s->course;
    double now = tft_seconds();
    c->job = (job){&c->trainer, NULL, STAGE_SEARCH, index, s->steps};
    return train_until(&c->job, s->has_length ? s->deadline : now + (s->deadline - now) / FEWEST_TRIALS);
}

/* Settings that make no model, need too much memory or diverge just lose. The given ones must make a model. */
static bool only_loses(const course *c, int index, const tft_error *error)
{
    if (c->job.at.state[STATE_BAD_STEP] != 0) return true;
    tft_error_kind kind = tft_error_get_kind(error);
    return index && (kind == TFT_ERROR_INPUT || kind == TFT_ERROR_NO_MEMORY);
}

static json_t *trial_json(const job *j, json_t *settings, const tft_error *failure)
{
    return json_pack("{s:O, s:I, s:o, s:s*}", "settings", settings, "steps", (json_int_t)j->at.step, "validation_loss",
                     tft_json_finite(failure ? NAN : job_kept_loss(j)), "error",
                     failure ? tft_error_message(failure) : NULL);
}

/* Adds to `news` the trial, or the step at which it ran out of time. */
static tft_error *try_settings(const searcher *s, int index, json_t *settings, json_t *news)
{
    course *c = s->course;
    c->alone = *c->recipe;
    c->alone.collective = NULL;
    tft_error *failure = vary(c->run, settings, &c->alone);
    if (!failure) failure = trainer_open(&c->trainer, &c->alone, c->run, c->source, TFT_SPLIT_TRAINING, NULL);
    if (!failure) failure = train_trial(s, index);
    if (!failure || only_loses(c, index, failure)) {
        bool is_cut = !failure && !job_is_over(&c->job);
        json_t *fact = is_cut ? json_integer(c->job.at.step) : trial_json(&c->job, settings, failure);
        tft_error_destroy(failure);
        failure = json_object_set_new(news, is_cut ? "cut_at" : "trial", fact) ? tft_error_no_memory() : NULL;
    }
    job_clear(&c->job);
    trainer_close(&c->trainer);
    return failure;
}

static tft_error *record_trial(searcher *s, json_t *trial)
{
    course *c = s->course;
    const char *failure = json_string_value(json_object_get(trial, "error"));
    if (json_array_append(s->trials, trial)) return tft_error_no_memory();
    json_t *record =
        json_pack("{s:s, s:i}", "stage", stage_names[STAGE_SEARCH], "trial", (int)json_array_size(s->trials));
    json_object_update(record, trial);
    char *text = json_dumps(json_object_get(trial, "settings"), JSON_REAL_PRECISION(6));
    tft_log(tft_run_runtime(c->run), TFT_LOG_INFO, "trial %zu, %s: validation loss %.4g%s%s",
            json_array_size(s->trials), text ? text : "", tft_json_number_at(trial, "validation_loss"),
            failure ? "; " : "", failure ? failure : "");
    free(text);
    c->has_unsaved_work = true;
    return journal_add(&c->log, record);
}

/* If its share of the time was too little for the first trial, how far it came sets the length of all. */
static tft_error *take_news(searcher *s, const json_t *news)
{
    int64_t cut_at = json_object_get(news, "cut_at") ? tft_json_integer_at(news, "cut_at") : -1;
    bool sets_length = !s->has_length && cut_at >= FEWEST_STEPS;
    if (sets_length) {
        s->steps = cut_at;
        tft_log(tft_run_runtime(s->course->run), TFT_LOG_INFO, "to fit the time, each trial has %lld steps",
                (long long)s->steps);
    }
    s->is_out_of_time |= (cut_at >= 0 && !sets_length) || json_is_true(json_object_get(news, "is_late"));
    s->has_length = true;
    return json_object_get(news, "trial") ? record_trial(s, json_object_get(news, "trial")) : NULL;
}

/* Each rank tries one of the next points by itself. The others wait for the first trial, which sets the length. */
static tft_error *run_round(searcher *s, const grid *space)
{
    int rank = recipe_rank(s->course->recipe);
    json_t *settings = s->has_length || rank == 0 ? next_settings(space, s->trials, rank) : NULL;
    json_t *own = json_object();
    json_t *all = NULL;
    tft_error *error = settings ? try_settings(s, (int)json_array_size(s->trials) + rank, settings, own) : NULL;
    json_object_set_new(own, "is_late", json_boolean(tft_seconds() >= s->deadline));
    if (!error) error = gather_json(s->course, json_incref(own), &all);
    for (size_t i = 0; !error && i < json_array_size(all); i++) error = take_news(s, json_array_get(all, i));
    json_decref(all);
    json_decref(own);
    json_decref(settings);
    return error;
}

static tft_error *note_progress(const searcher *s)
{
    double seconds = tft_node_float(s->course->recipe->node, "search_seconds") - (s->deadline - tft_seconds());
    int failures = json_object_set_new(s->course->search, "seconds", json_real(seconds));
    failures |= json_object_set_new(s->course->search, "trial_steps", json_integer(s->steps));
    return failures ? tft_error_no_memory() : NULL;
}

static tft_error *run_trials(searcher *s, const grid *space)
{
    while (!s->is_out_of_time) {
        json_t *untried = next_settings(space, s->trials, 0);
        if (!untried) break;
        json_decref(untried);
        TFT_TRY(run_round(s, space));
        TFT_TRY(note_progress(s));
        TFT_TRY(course_save_if_due(s->course));
    }
    return NULL;
}

static tft_error *choose(course *c, const json_t *trials)
{
    json_t *best = json_object_get(best_trial(trials), "settings");
    if (json_array_size(trials) < 2)
        tft_run_notice(c->run, "the search tried nothing but the given settings; give it more search_seconds");
    if (json_object_set_new(c->search, "chosen", best ? json_incref(best) : json_object()))
        return tft_error_no_memory();
    char *text = best ? json_dumps(best, JSON_REAL_PRECISION(6)) : NULL;
    if (text) tft_log(tft_run_runtime(c->run), TFT_LOG_INFO, "the search chose %s", text);
    free(text);
    return search_apply_choice(c);
}

tft_error *search_run(course *c)
{
    const tft_node *node = c->recipe->node;
    if (json_object_get(c->search, "chosen")) return NULL;
    if (!c->source->validation_count) return tft_bad_input("search_seconds needs validation data, and there is none");
    if (recipe_ranks(c->recipe) > 1 && !c->recipe->spreads)
        return tft_bad_input("a search needs the run's own ranks, and not a `collective`");
    grid space;
    TFT_TRY(read_grid(c->recipe, &space));
    double left = tft_node_float(node, "search_seconds") - json_number_value(json_object_get(c->search, "seconds"));
    searcher s = {c, json_object_get(c->search, "trials"), tft_seconds() + left, tft_node_int(node, "steps")};
    if (tft_json_integer_at(c->search, "trial_steps") > 0)
        s.steps = tft_min(tft_json_integer_at(c->search, "trial_steps"), s.steps);
    s.has_length = json_array_size(s.trials) > 0;
    s.is_out_of_time = left <= 0;
    TFT_TRY(run_trials(&s, &space));
    return choose(c, s.trials);
}
