/* The operator gram_sweeps times one Gram matrix after another. A *point* is one such matrix with its switches, and a
 * *study* is some points that differ in one respect. */
#ifndef BENCH_SWEEPS_H
#define BENCH_SWEEPS_H

#include <tftrun/contracts/similarity.h>

#include "bench.h"

enum { MOST_OPTIONS = 8 };

typedef struct point_option {
    const char *name;
    char value[32];
} point_option;

typedef struct point {
    char setting[64];
    int64_t qubits, samples;
    /* These follow the options of the run, and a later one wins. */
    point_option options[MOST_OPTIONS];
    int option_count;
} point;

typedef struct sweeps {
    tft_node *node;
    tft_runtime *runtime;
    const tft_similarity *similarity;
    bool is_on_card;

    point base;
    json_t *base_row;
    void *base_matrix;

    const char *study;
    int studies_done, study_count;
    json_t *rows;
} sweeps;

/* sweep_point.c. The caller owns the row, whose `seconds` are null if the point does not fit in memory. The first
 * matrix is kept, and a later one of that size must agree with it. */
tft_error *measure_point(sweeps *s, const point *measured, json_t **out_row);

/* sweep_studies.c */
#define STUDY_NAMES "qubits|samples|tile|streams|vram|heatmap|ablation"
tft_error *run_studies(sweeps *s);

#endif
