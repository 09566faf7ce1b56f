/* OpenBLAS, opened when the backend is, so that commands which compute nothing do not wait for it. */
#ifndef CPU_BLAS_H
#define CPU_BLAS_H

#include <tftrun/dialects/cpu.h>

typedef struct blas {
    void *library;
    const char *core;
    void (*sgemm)(int order, int transpose_a, int transpose_b, int m, int n, int k, float alpha, const float *a,
                  int lda, const float *b, int ldb, float beta, float *c, int ldc);
} blas;

tft_error *blas_open(blas *out_blas);
void blas_multiply(const blas *library, const tft_cpu_product *product);

#endif
