/* A similarity is the kernel function k(x, y) of a kernel method. It has this name because a kernel is something else
 * here. One plugin offers it, as `quantum_map` does, and another asks it for matrices. It never changes. */
#ifndef TFTRUN_CONTRACTS_SIMILARITY_H
#define TFTRUN_CONTRACTS_SIMILARITY_H

#include <tftrun/run.h>

/* The kind of a port that passes a tft_similarity. */
#define TFT_KIND_SIMILARITY "similarity"
/* The name in the registry of each tft_similarity_family. */
#define TFT_CONTRACT_SIMILARITY_FAMILY "similarity/1"

/* Asks for the matrix k(rows[i], columns[j]). All arrays are row-major host memory of the caller. */
typedef struct tft_gram_request {
    uint32_t struct_size;
    int32_t feature_count;
    const double *rows;
    int64_t row_count;
    /* NULL for K(X, X), which is exactly symmetric. `column_count` is then not read. */
    const double *columns;
    int64_t column_count;
    tft_dtype dtype; /* of `out_matrix`: f32 or f64, whatever the precision of the arithmetic */
    void *out_matrix;
    /* Leaves out the notices, for a caller that has had them for the same data. */
    bool quiet;
    /* NULL, or gets one JSON object appended: what was computed and how, the seconds, the counters, and
     * `off_diagonal_mean` and `off_diagonal_spread`. */
    tft_text *facts;
} tft_gram_request;

typedef struct tft_similarity {
    uint32_t struct_size;
    const char *family; /* the name of the tft_similarity_family that restores it */
    tft_dtype dtype;    /* the precision of its arithmetic */
    /* Computes on the run's device. A value that is not finite is bad input, and the error gives its row. In a dry run
     * it describes its plans as those of `node`, and leaves `out_matrix` alone. */
    tft_error *(*gram)(const struct tft_similarity *similarity, tft_run *run, const tft_node *node,
                       const tft_gram_request *request);
    /* Appends one JSON object with every setting and weight, for samples of this many features. */
    tft_error *(*store)(const struct tft_similarity *similarity, int feature_count, tft_text *json);
} tft_similarity;

typedef struct tft_similarity_family {
    uint32_t struct_size;
    const char *name;
    /* From what `store` gave, which may have passed through a stranger's hands. `run` owns *out_similarity. */
    tft_error *(*restore)(tft_run *run, const char *json, tft_similarity **out_similarity);
} tft_similarity_family;

#endif
