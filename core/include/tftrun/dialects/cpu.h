/* The "cpu" dialect: buffers are host addresses, and tft_call.services is a tft_cpu_services. */
#ifndef TFTRUN_DIALECTS_CPU_H
#define TFTRUN_DIALECTS_CPU_H

#include <tftrun/backend.h>

#define TFT_DIALECT_CPU "cpu"

/* Feature bits. */
enum {
    TFT_CPU_AVX2 = 1 << 0,   /* with FMA */
    TFT_CPU_AVX512 = 1 << 1, /* F, DQ, BW and VL */
    TFT_CPU_BF16 = 1 << 2,   /* AVX512_BF16 */
    TFT_CPU_AMX = 1 << 3,    /* AMX-BF16, which the system has allowed this process to use */
};

/* Does item `index`. `worker` is below the thread count, and picks scratch memory. */
typedef void tft_cpu_task(const void *argument, int64_t index, int worker);

/* c = a b + keep c, all row-major. `a` is m x k and `b` is k x n, after any transposing. */
typedef struct tft_cpu_product {
    int64_t m, n, k;
    const float *a;
    const float *b;
    float *c;
    int64_t a_stride, b_stride, c_stride;
    bool transpose_a, transpose_b;
    float keep;
} tft_cpu_product;

typedef struct tft_cpu_services {
    uint32_t struct_size;
    int32_t thread_count;
    /* Runs items 0 to count - 1 on the pool, and returns when all are done. It does not nest. So that runs
     * repeat, no result may depend on the thread count or on which worker takes an item. */
    void (*parallel)(void *device, int64_t count, tft_cpu_task *task, const void *argument);
    /* On the calling thread, so a task may use it. Sizes and strides are below 2^31. */
    void (*multiply)(void *device, const tft_cpu_product *product);
    /* A function of the BLAS and LAPACK library by its exported name, or NULL. errno is then ENOMEM if the library
     * has no memory to work in. */
    void *(*blas_symbol)(void *device, const char *name);
    uint64_t features;
} tft_cpu_services;

static inline void tft_cpu_parallel(const tft_call *call, int64_t count, tft_cpu_task *task, const void *argument)
{
    ((const tft_cpu_services *)call->services)->parallel(call->device, count, task, argument);
}

static inline int tft_cpu_threads(const tft_call *call)
{
    return ((const tft_cpu_services *)call->services)->thread_count;
}

#endif
