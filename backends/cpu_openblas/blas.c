#include "blas.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "seats.h"

/* A copy, as OpenBLAS writes its own text anew at each call. */
static char build[256];

static void read_build(const blas *library)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static bool is_read;
    pthread_mutex_lock(&mutex);
    if (!is_read) {
        snprintf(build, sizeof build, "%s", library->get_build());
        const char *limit = strstr(build, "MAX_THREADS=");
        seats_limit(limit ? (int)strtol(strchr(limit, '=') + 1, NULL, 10) : 1);
        is_read = true;
    }
    pthread_mutex_unlock(&mutex);
}

/* The library is never closed: its own threads may outlive us. */
tft_error *blas_open(blas *out_blas)
{
    void *library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    if (!library) return tft_failure("%s; install OpenBLAS (the package libopenblas0 on Debian and Ubuntu)", dlerror());
    *out_blas = (blas){library, .build = build};
    *(void **)&out_blas->set_threads = dlsym(library, "openblas_set_num_threads");
    *(void **)&out_blas->get_core = dlsym(library, "openblas_get_corename");
    *(void **)&out_blas->get_build = dlsym(library, "openblas_get_config");
    *(void **)&out_blas->sgemm = dlsym(library, "cblas_sgemm");
    if (!out_blas->set_threads || !out_blas->get_core || !out_blas->get_build || !out_blas->sgemm)
        return tft_failure("libopenblas.so.0 lacks the CBLAS interface");
    read_build(out_blas);
    if (strstr(build, "USE_OPENMP")) {
        *(void **)&out_blas->get_team_size = dlsym(library, "omp_get_max_threads");
        *(void **)&out_blas->set_team_size = dlsym(library, "omp_set_num_threads");
    }
    out_blas->set_threads(1);
    out_blas->core = out_blas->get_core();
    return NULL;
}

static bool counts_in_64_bits(const blas *library)
{
    return strstr(library->build, "USE64BITINT") != NULL;
}

void *blas_find(const blas *library, const char *name)
{
    if (!seat_take()) {
        errno = ENOMEM;
        return NULL;
    }
    seat_leave();
    /* The caller would pass the addresses of ints. */
    return counts_in_64_bits(library) ? NULL : dlsym(library->library, name);
}

static void multiply_plainly(const tft_cpu_product *p)
{
    for (int64_t i = 0; i < p->m; i++) {
        for (int64_t j = 0; j < p->n; j++) {
            double sum = p->keep == 0 ? 0 : p->keep * p->c[i * p->c_stride + j];
            for (int64_t k = 0; k < p->k; k++) {
                double a = p->a[p->transpose_a ? k * p->a_stride + i : i * p->a_stride + k];
                sum += a * p->b[p->transpose_b ? j * p->b_stride + k : k * p->b_stride + j];
            }
            p->c[i * p->c_stride + j] = (float)sum;
        }
    }
}

void blas_multiply(const blas *library, const tft_cpu_product *product)
{
    if (!seat_take()) {
        multiply_plainly(product);
        return;
    }
    int team_size = library->get_team_size && library->set_team_size ? library->get_team_size() : 1;
    if (team_size > 1) library->set_team_size(1);
    library->sgemm(BLAS_ROW_MAJOR, product->transpose_a ? BLAS_TRANSPOSED : BLAS_AS_IS,
                   product->transpose_b ? BLAS_TRANSPOSED : BLAS_AS_IS, (int)product->m, (int)product->n,
                   (int)product->k, 1, product->a, (int)product->a_stride, product->b, (int)product->b_stride,
                   product->keep, product->c, (int)product->c_stride);
    if (team_size > 1) library->set_team_size(team_size);
    seat_leave();
}
