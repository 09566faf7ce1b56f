/* The one thread pool. The calling thread is worker 0. */
#ifndef CPU_POOL_H
#define CPU_POOL_H

#include <tftrun/dialects/cpu.h>

typedef struct pool pool;

tft_error *pool_create(int thread_count, pool **out_pool);
void pool_destroy(pool *workers);
void pool_run(pool *workers, int64_t count, tft_cpu_task *task, const void *argument);

#endif
