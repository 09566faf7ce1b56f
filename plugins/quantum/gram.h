/* Gram matrices: from a request to a matrix in host memory. */
#ifndef QUANTUM_GRAM_H
#define QUANTUM_GRAM_H

#include <tftrun/contracts/similarity.h>

#include "circuit.h"

/* Of the entries off the diagonal. K(X, X) counts each pair once. */
typedef struct moments {
    double count, sum, sum_of_squares;
} moments;

static inline void moments_add(moments *total, moments more)
{
    total->count += more.count;
    total->sum += more.sum;
    total->sum_of_squares += more.sum_of_squares;
}

/* matrix.c: the matrix on the host. `host` lends its threads. */

typedef struct gram_matrix {
    void *values;
    tft_dtype dtype;
    int64_t height, width;
} gram_matrix;

static inline int64_t matrix_bytes(gram_matrix matrix)
{
    return matrix.height * matrix.width * tft_dtype_bytes(matrix.dtype);
}

/* Overlaps that a device has computed, and where they belong. */
typedef struct gram_block {
    const void *values; /* of the matrix's type */
    int64_t stride;
    int64_t first_row, first_column, height, width;
    bool is_triangle;   /* it lies on the diagonal, and only what is below that counts */
    bool as_is, turned; /* it goes to its place, to the mirror image of that, or to both */
} gram_block;

/* Takes the matrix's pages from the system, so that the memory which seems to be left really is. */
void matrix_claim(tft_device *host, gram_matrix matrix);
tft_error *matrix_place(tft_device *host, gram_matrix matrix, gram_block block, moments *total);
/* Fills the upper triangle from the lower. */
tft_error *matrix_mirror(tft_device *host, gram_matrix matrix);
/* `out_means` has a value for each column. */
void matrix_column_means(gram_matrix matrix, double *out_means);
/* Centres on the samples of the columns, given the column means of their own Gram matrix. */
void matrix_center(tft_device *host, gram_matrix matrix, const double *means);

/* blocks.c */

typedef struct gram_job {
    circuit circuit;
    const double *rows, *columns; /* `columns` is NULL for K(X, X) */
    gram_matrix matrix;
    int repeats; /* times to compute it again, with the same plans and memory */
} gram_job;

typedef struct gram_outcome {
    moments off_diagonal;
    int64_t tile, blocks, states_prepared;
    bool is_resident;      /* no state had to be prepared twice */
    double warm_seconds;   /* of the fastest repeat */
    double repeat_seconds; /* of all repeats */
} gram_outcome;

typedef struct gram_band {
    int64_t first, end;
} gram_band;

/* Computes these rows; of K(X, X), up to the diagonal and with their mirror image. A dry run only describes the plans.
 */
tft_error *gram_compute(tft_run *run, const tft_node *node, const gram_job *job, gram_band rows,
                        gram_outcome *out_outcome);

/* ranks.c: every rank makes this call, and it serves a single process too. */

tft_error *gram_compute_together(tft_run *run, const tft_node *node, const gram_job *job, gram_outcome *out_outcome);

/* cache.c: matrices on disk. `key` is all that decides a matrix. */

/* False when there is no whole entry. The matrix may then hold anything. */
bool gram_cache_read(const tft_runtime *runtime, const char *directory, const tft_text *key, gram_matrix matrix,
                     moments *out_moments);
tft_error *gram_cache_write(const char *directory, const tft_text *key, gram_matrix matrix, moments off_diagonal);

/* similarity.c */

#define QUANTUM_FAMILY "quantum"

typedef struct quantum_map {
    tft_similarity similarity;
    feature_map map;
    const char *cache; /* a directory, or NULL */
    int repeats;
} quantum_map;

/* Fills in `similarity`, once the rest is set. */
void quantum_map_finish(quantum_map *map);

#endif
