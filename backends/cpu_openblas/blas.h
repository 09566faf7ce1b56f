/* OpenBLAS, opened when the backend is, so that commands which compute nothing do not wait for it.
 * tests/headers/openblas.c holds these declarations to its own. */
#ifndef CPU_BLAS_H
#define CPU_BLAS_H

#include <tftrun/dialects/cpu.h>

enum { BLAS_ROW_MAJOR = 101, BLAS_AS_IS = 111, BLAS_TRANSPOSED = 112 };

typedef struct blas {
    void *library;
    const char *core;
    const char *build;
    void (*set_threads)(int count);
    char *(*get_core)(void);
    char *(*get_build)(void);
    void (*sgemm)(int order, int transpose_a, int transpose_b, int m, int n, int k, float alpha, const float *a,
                  int lda, const float *b, int ldb, float beta, float *c, int ldc);
    /* Only a build on OpenMP has these. It follows each calling thread's own setting. */
    int (*get_team_size)(void);
    void (*set_team_size)(int count);
} blas;

tft_error *blas_open(blas *out_blas);
/* Any number of threads may call it at once. */
void blas_multiply(const blas *library, const tft_cpu_product *product);
/* A function by its exported name, or NULL. */
void *blas_find(const blas *library, const char *name);

#endif
