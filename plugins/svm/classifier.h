/* The svm plugin: a support vector classifier on any similarity. docs/svm.md gives the steps and the formulas. */
#ifndef CLASSIFIER_H
#define CLASSIFIER_H

#include <jansson.h>
#include <tftrun/contracts/journal.h>
#include <tftrun/contracts/report.h>
#include <tftrun/contracts/similarity.h>
#include <tftrun/dialects/cpu.h>

#include "facts.h"
#include "libsvm.h"
#include "samples.h"

extern const tft_op samples_op, fit_op, classify_op, save_op, load_op, example_op;
extern const tft_similarity_family rbf_family;

/* host.c. What each step needs of the node that it works for. */
typedef struct host {
    tft_node *node;
    tft_run *run;
    tft_device *device; /* the CPU */
    void *handle;
    const tft_cpu_services *cpu;
    tft_journal *journal; /* or NULL */
    const libsvm *solver; /* while fitting */
} host;

tft_error *host_open(const tft_node *node, tft_run *run, host *out);
/* Takes `record`, which is NULL when memory ran out. */
tft_error *host_log(const host *h, json_t *record);
/* A record of this stage, to which the caller adds. */
json_t *log_record(const char *stage);
/* The journal fills in what the device has done so far. */
tft_error *host_log_counters(const host *h, int step);
/* Makes `facts` the node's report, with the backend and the precision in which `kernel` is computed. */
tft_error *host_report(const host *h, const tft_similarity *kernel, json_t *facts);
tft_error *matrix_create(tft_arena *arena, int64_t rows, int width, matrix *out);

/* The settings of fit_svm. */
typedef struct recipe {
    bool uses_pca, scales;
    int feature_count;
    double low, high;
    bool normalises, centers;
    bool balances;
    double class_weights[MAX_CLASSES];
    int c_count;
    const double *cs;
    int folds; /* 0 for no cross-validation */
    double tolerance;
} recipe;

tft_error *recipe_read(const tft_node *node, const samples *training, recipe *out);

/* transform.c. From a table's numbers to features: ((x - means) components' - minimums) factors + low. */
typedef struct transform {
    int input_count, feature_count;
    double *means, *components; /* [inputs] and [features, inputs], or NULL without PCA */
    double *minimums, *factors;
    double low;
    /* Of the fit, and not saved. */
    int rank;
    double *variances, total_variance;
} transform;

tft_error *pca_fit(const host *h, const matrix *x, tft_arena *arena, transform *t);
tft_error *transform_fit(const host *h, const recipe *r, const matrix *x, tft_arena *arena, transform *out);
tft_error *transform_apply(const transform *t, const matrix *x, tft_arena *arena, matrix *out_features);

/* rbf.c. Its gamma is scikit-learn's "scale": 1 / (features times the variance of all values). */
tft_error *rbf_create(const matrix *features, tft_arena *arena, const tft_similarity **out_kernel);

/* gram.c. The kernel matrix of the training rows as libsvm reads it: each row is its number and then its entries. */
typedef struct gram {
    libsvm_entry *entries;
    int64_t count;
    double *norms;        /* that it was divided by, or ones */
    double *column_means; /* that were taken off, or zeros */
} gram;

/* Room for this many rows or fewer. Call gram_release whether or not it fails. */
tft_error *gram_reserve(const host *h, int64_t count, gram *out);
/* Fails as gram_fill would for a wrong setting or a size that cannot fit, but computes nothing. */
tft_error *gram_rehearse(const host *h, const tft_similarity *kernel, const matrix *features);
/* With `facts` the kernel also gives its notices. */
tft_error *gram_fill(const host *h, const recipe *r, const tft_similarity *kernel, const matrix *features,
                     tft_text *facts, gram *k);
void gram_release(const host *h, gram *k);

/* solve.c. For each pair of classes, a decision that is positive for the later one. Normalising and centering of the
 * training rows are folded in, so it applies to the kernel's own values. */
typedef struct machine {
    double *coefficients; /* [rows, classes - 1]: against each class but the row's own */
    double *biases;       /* [pairs] */
    double objective;     /* of the dual problem, summed over the pairs */
} machine;

static inline int pair_count(int class_count)
{
    return class_count * (class_count - 1) / 2;
}

/* Pairs are in the order 0-1, 0-2 and so on, then 1-2. */
static inline int pair_of(int class_count, int first, int second)
{
    return first * class_count - first * (first + 1) / 2 + second - first - 1;
}

/* Fills a machine for each of `cs`. */
tft_error *solve(const host *h, const recipe *r, const gram *k, const int32_t *y, int class_count, const double *cs,
                 int c_count, tft_arena *arena, machine *out_machines);

/* decide.c */
typedef struct support {
    const tft_similarity *kernel;
    bool normalises;
    int class_count;
    matrix features;
    int32_t *y;
} support;

typedef struct verdicts {
    int32_t *classes;
    double *decisions; /* of two classes; among more, the winner's least margin */
    matrix scores;     /* for each class: its votes, plus less than a third for its margins */
} verdicts;

/* One matrix of the kernel serves all the machines. */
tft_error *decide(const host *h, const support *rows, const matrix *features, const machine *machines, int count,
                  tft_arena *arena, verdicts *out_verdicts);

/* scores.c. NaN for one that is undefined. */
enum { ACCURACY, PRECISION, RECALL, F1, BALANCED_ACCURACY, ROC_AUC, SCORE_COUNT };
extern const char *const score_names[SCORE_COUNT];

typedef struct scores {
    double values[SCORE_COUNT];
    int64_t count, correct;
    int64_t *confusion; /* [actual, predicted], with one more row for labels that training did not see */
} scores;

tft_error *scores_compute(const verdicts *given, const int32_t *y, tft_arena *arena, scores *out);
void put_scores(json_t **facts, const double *values);

/* selection.c. A kernel that is being fitted: the user's, or the baseline. */
typedef struct contender {
    const char *stage;            /* of its folds in the log */
    const tft_similarity *kernel; /* NULL for RBF, which depends on the rows */
    double c;
    double *fold_scores; /* [cs, folds, SCORE_COUNT] */
} contender;

/* Sets each contender's `c` and `fold_scores`. */
tft_error *cross_validate(const host *h, const recipe *r, const samples *training, gram *k, tft_arena *arena,
                          contender *contenders, int count);
json_t *cross_validation_facts(const recipe *r, const contender *tried);

typedef struct classifier {
    layout columns;
    classes classes;
    transform transform;
    support support;
    machine machine;
    double c;
} classifier;

#endif
