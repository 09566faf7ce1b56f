/* These lie as those of libsvm 3, whose svm.h the build does not need. tests/headers/libsvm.c holds them to it. */
#ifndef SVM_LIBSVM_TYPES_H
#define SVM_LIBSVM_TYPES_H

#include "libsvm.h"

enum { TYPE_C_SVC = 0, KERNEL_PRECOMPUTED = 4 };

typedef struct settings {
    int type, kernel, degree;
    double gamma, offset, cache_megabytes, tolerance, c;
    int weight_count;
    const int *weighted_labels;
    const double *weights;
    double nu, insensitivity;
    int shrinks, gives_probabilities;
} settings;

/* Only the start of a model: what follows has moved between releases. */
typedef struct solution {
    settings settings;
    int class_count, support_count;
    libsvm_entry **support_rows;
    double **coefficients;
    double *negated_biases;
} solution;

#endif
