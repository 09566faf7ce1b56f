#include "blas.h"

#include <dlfcn.h>

enum { CBLAS_ROW_MAJOR = 101, CBLAS_AS_IS = 111, CBLAS_TRANSPOSED = 112 };

/* The library is never closed: its own threads may outlive us. */
tft_error *blas_open(blas *out_blas)
{
    void *library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    if (!library) return tft_failure("%s; install OpenBLAS (the package libopenblas0 on Debian and Ubuntu)", dlerror());
    void (*set_threads)(int) = (void (*)(int))dlsym(library, "openblas_set_num_threads");
    const char *(*core_name)(void) = (const char *(*)(void))dlsym(library, "openblas_get_corename");
    *(void **)&out_blas->sgemm = dlsym(library, "cblas_sgemm");
    if (!set_threads || !core_name || !out_blas->sgemm)
        return tft_failure("libopenblas.so.0 lacks the CBLAS interface");
    set_threads(1);
    out_blas->library = library;
    out_blas->core = core_name();
    return NULL;
}

void blas_multiply(const blas *library, const tft_cpu_product *product)
{
    library->sgemm(CBLAS_ROW_MAJOR, product->transpose_a ? CBLAS_TRANSPOSED : CBLAS_AS_IS,
                   product->transpose_b ? CBLAS_TRANSPOSED : CBLAS_AS_IS, (int)product->m, (int)product->n,
                   (int)product->k, 1, product->a, (int)product->a_stride, product->b, (int)product->b_stride,
                   product->keep, product->c, (int)product->c_stride);
}
