/* A stand-in for an OpenBLAS that was built for two threads. At exit it tells the most callers that it had at once. */
#include <stdatomic.h>
#include <stdio.h>
#include <tftrun/support.h>
#include <unistd.h>

enum { TRANSPOSED = 112, LINGER_MICROSECONDS = 20000 };

static atomic_int callers, most_callers;

TFT_API const char *openblas_get_config(void)
{
    return "OpenBLAS 0.3.21 MAX_THREADS=2";
}

TFT_API const char *openblas_get_corename(void)
{
    return "none";
}

TFT_API void openblas_set_num_threads(int count TFT_UNUSED)
{
}

static float element(const float *matrix, int layout, int stride, int64_t row, int64_t column)
{
    return layout == TRANSPOSED ? matrix[column * stride + row] : matrix[row * stride + column];
}

/* It lingers, so that callers meet whenever they may. */
TFT_API void cblas_sgemm(int order TFT_UNUSED, int a_layout, int b_layout, int m, int n, int k, float alpha,
                         const float *a, int a_stride, const float *b, int b_stride, float beta, float *c, int c_stride)
{
    int now = ++callers;
    int most = most_callers;
    while (now > most && !atomic_compare_exchange_weak(&most_callers, &most, now)) continue;
    usleep(LINGER_MICROSECONDS);
    for (int64_t i = 0; i < m; i++) {
        for (int64_t j = 0; j < n; j++) {
            float sum = 0;
            for (int64_t l = 0; l < k; l++)
                sum += element(a, a_layout, a_stride, i, l) * element(b, b_layout, b_stride, l, j);
            c[i * c_stride + j] = alpha * sum + (beta == 0 ? 0 : beta * c[i * c_stride + j]);
        }
    }
    callers--;
}

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "OpenBLAS had at most %d callers\n", (int)most_callers);
}
