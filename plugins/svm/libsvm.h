/* libsvm, opened when a classifier is first trained. Linking it would load the system's C++ library into every run, and
 * a DuckDB from conda, which needs a later one, could then not be opened. */
#ifndef SVM_LIBSVM_H
#define SVM_LIBSVM_H

#include <tftrun/contracts/examiner.h>
#include <tftrun/plugin.h>

/* One entry of a row. A row of a precomputed kernel is its own number, from 1, and then its entries. */
typedef struct libsvm_entry {
    int index;
    double value;
} libsvm_entry;

/* The rows of two classes: those of side 0, and then those of side 1. */
typedef struct libsvm_problem {
    int count;
    double *sides;
    libsvm_entry **rows;
} libsvm_problem;

typedef struct libsvm libsvm;

extern const tft_option libsvm_option;
extern const tft_examiner libsvm_examiner;

/* The error says how to install it. `arena` owns *out_library. */
tft_error *libsvm_open(const tft_runtime *runtime, tft_arena *arena, const libsvm **out_library);

/* Solves the dual problem with `bounds` as the two sides' C. The coefficients, one for each row, and the bias make a
 * decision that is positive for side 1. Safe on several threads at once. False when out of memory. */
bool libsvm_solve(const libsvm *library, const libsvm_problem *problem, const double bounds[2], double tolerance,
                  double *out_coefficients, double *out_bias);

#endif
