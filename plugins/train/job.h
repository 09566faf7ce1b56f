/* A job trains one set of weights: a trial of a search, a member, or a member's final refit. */
#ifndef JOB_H
#define JOB_H

#include "journal.h"
#include "trainer.h"

typedef enum stage { STAGE_SEARCH, STAGE_TRAINING, STAGE_REFIT } stage;
extern const char *const stage_names[3];

/* With the weights and their moments, this decides the rest of a job. */
typedef struct progress {
    int64_t step;
    int64_t best_step; /* 0 until early stopping has kept some weights */
    int64_t misses;
    double best_loss, validation_loss;
    double state[STATE_SIZE];
    /* A mark is a step at which the job logs or validates. These are of the last one. */
    int64_t marked_step;
    double marked_loss, marked_loss_sum, marked_count_sum;
} progress;

typedef struct speed {
    int64_t steps;
    double seconds;
} speed;

typedef struct job {
    trainer *trainer;
    journal *log; /* NULL for none */
    stage stage;
    int index; /* of the member or the trial */
    int64_t steps;

    progress at;
    float *weights, *moments, *best_weights; /* on the host; the first two are as of job_start or job_fetch */
    speed timed;
    double shown_loss;
    double first_step_done; /* seconds into the run */
} job;

/* The fields above `at` are the caller's to set. Call job_clear whether or not this fails. */
tft_error *job_prepare(job *j);
/* Puts `at`, the weights and the moments on the device: as job_prepare made them, or as a checkpoint had them. */
tft_error *job_start(job *j);
/* Does the next fraction of a second's work. */
tft_error *job_advance(job *j);
bool job_is_over(const job *j);
/* Reads the weights, and the moments if asked. Fails if a weight is not finite. */
tft_error *job_fetch(job *j, bool with_moments);
void job_clear(job *j);

/* Those that early stopping kept, or else the last ones fetched. */
float *job_kept_weights(const job *j);
int64_t job_kept_step(const job *j);
double job_kept_loss(const job *j);
/* As a course keeps it. NULL when out of memory. */
json_t *job_outcome(const job *j);

/* Copies a member of a model to a job's weights or moments, and back. */
tft_error *job_take_member(const job *j, const tft_model *from, int member, float *out_values);
tft_error *job_give_member(const job *j, const float *values, model *to, int member);

#endif
