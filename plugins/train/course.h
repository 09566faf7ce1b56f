/* A course is all that a train node does: a search, then each member, then each member's final refit. */
#ifndef COURSE_H
#define COURSE_H

#include "job.h"

typedef struct course {
    recipe *recipe;
    tft_run *run;
    tft_source *source;
    const char *checkpoint_path; /* NULL for none */

    /* What is done. docs/formats.md describes the JSON. */
    json_t *search;   /* NULL without one */
    json_t *finished; /* an outcome for each job after the search */
    model *validated, *refitted;
    journal log;

    trainer trainer;
    job job;             /* its trainer is NULL between jobs */
    recipe alone;        /* for jobs that this rank trains by itself */
    int64_t *lone_steps; /* for each rank, the steps of such members */

    /* A checkpoint's unfinished job, until that has a trainer again. */
    const char *resumed_path;
    tensor_file resumed;
    json_t *resumed_job;

    bool has_unsaved_work, has_checkpoint;
    double started_at, saved_at;
    speed timed;
    double startup_seconds;
    json_t *step_facts; /* of the training step's plan */
} course;

/* Call course_close whether or not this fails. The run owns the models. */
tft_error *course_open(course *c, recipe *settings, tft_run *run, tft_source *source);
/* When asked to stop, this first saves a checkpoint. */
tft_error *course_run(course *c);
void course_close(course *c);

bool course_refits(const course *c);
/* Saves a checkpoint, if the last is old enough. */
tft_error *course_save_if_due(course *c);

/* The parts of a stage, which spread.c puts together too. */
tft_error *course_open_trainer(course *c, const recipe *settings, stage kind);
/* Whether this is the course's last job. */
bool course_ends_with(const course *c, stage kind, int member);
/* Leaves `c->job` over, and its kept weights on the host. */
tft_error *course_train_member(course *c, stage kind, int member, bool is_last);
/* Takes `outcome`. The weights are laid out as those of `c->job`. */
tft_error *course_add_member(course *c, int member, const float *weights, json_t *outcome);
void course_end_job(course *c);

/* spread.c. Trains members from *first on, one on each rank, for as long as there are enough, and moves *first on. */
tft_error *spread_members(course *c, stage kind, int *first);
/* Fails unless all ranks have the same samples and the same checkpoint. */
tft_error *agree_on_course(const course *c);
/* Takes an array or an object, and gives an array with that of each rank. Release it whether or not this fails. */
tft_error *gather_json(const course *c, json_t *own, json_t **out_all);

/* checkpoint.c */
/* Does nothing without a path, or without new work. */
tft_error *checkpoint_save(course *c);
/* `resume` is the node's attribute. */
tft_error *checkpoint_resume(course *c, const char *resume);
/* Sets the job that job_prepare has just made to where the checkpoint left it. */
tft_error *checkpoint_restore_job(course *c);
void checkpoint_drop_job(course *c);

/* checkpoint_basis.c. The settings that a resumed run must share with the first, or NULL when out of memory. */
json_t *basis_of(const course *c);
/* 0 for a source that has none. */
uint64_t source_checksum(const tft_source *source);
/* Fails, naming the difference, unless the settings, the graph and the data are those of the checkpoint. */
tft_error *check_basis(const course *c, const json_t *stored);

/* search.c. Goes on with `c->search` until it ends, and sets the recipe to what it chose. */
tft_error *search_run(course *c);
/* Sets the recipe to what a finished search chose. */
tft_error *search_apply_choice(course *c);

/* course_report.c */
tft_error *course_describe_step(course *c);
tft_error *course_report(const course *c, tft_node *node);

#endif
