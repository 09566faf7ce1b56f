#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/c_locale.h>

/* The next kernel usually follows within microseconds, and waking a sleeper takes tens of them. */
enum { SPINS_BEFORE_YIELD = 1500, YIELDS_BEFORE_SLEEP = 2000, LINE_PAIR_BYTES = 128 };

/* Each worker starts on a range of neighbouring items, which keeps weights in its cache and tells it what to fetch
 * next. Then it helps the others with theirs. */
typedef struct worker {
    _Alignas(LINE_PAIR_BYTES) _Atomic int64_t next;
    int64_t end;
    _Alignas(LINE_PAIR_BYTES) atomic_bool has_joined; /* so it may be reading the job */
    pool *owner;
    int index;
    pthread_t thread;
} worker;

struct pool {
    atomic_uint job; /* odd while a job is open for workers to join */
    atomic_bool stopping;
    int size;
    int spins; /* before a waiting thread yields */
    tft_cpu_task *task;
    const void *argument;
    _Alignas(LINE_PAIR_BYTES) pthread_mutex_t mutex;
    pthread_cond_t wake;
    atomic_int sleepers;
    int started;
    worker workers[];
};

static void take_items(pool *workers, int index)
{
    for (int i = 0; i < workers->size; i++) {
        worker *range = &workers->workers[(index + i) % workers->size];
        while (range->next < range->end) {
            int64_t item = range->next++;
            if (item < range->end) workers->task(workers->argument, item, index);
        }
    }
}

/* Yielding, where a bare spin would not, lets other work run when there are more threads than cores. */
static void idle(const pool *workers, int64_t spin)
{
    if (spin >= workers->spins) sched_yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

static bool has_news(pool *workers, unsigned seen)
{
    unsigned job = workers->job;
    return (job != seen && job % 2) || workers->stopping;
}

static void await_news(pool *workers, unsigned seen)
{
    for (int spin = 0; spin < workers->spins + YIELDS_BEFORE_SLEEP; spin++) {
        if (has_news(workers, seen)) return;
        idle(workers, spin);
    }
    pthread_mutex_lock(&workers->mutex);
    workers->sleepers++;
    while (!has_news(workers, seen)) pthread_cond_wait(&workers->wake, &workers->mutex);
    workers->sleepers--;
    pthread_mutex_unlock(&workers->mutex);
}

static void *work(void *argument)
{
    TFT_USE_C_LOCALE();
    worker *self = argument;
    pool *workers = self->owner;
    for (unsigned seen = 0; !workers->stopping;) {
        await_news(workers, seen);
        self->has_joined = true;
        seen = workers->job;
        if (seen % 2) take_items(workers, self->index);
        self->has_joined = false;
    }
    return NULL;
}

static void wake_sleepers(pool *workers)
{
    if (!workers->sleepers) return;
    pthread_mutex_lock(&workers->mutex);
    pthread_cond_broadcast(&workers->wake);
    pthread_mutex_unlock(&workers->mutex);
}

/* The caller waits only for workers that joined, so one that the system has put aside holds nothing up. */
void pool_run(pool *workers, int64_t count, tft_cpu_task *task, const void *argument)
{
    if (count == 1 || workers->size == 1) {
        for (int64_t item = 0; item < count; item++) task(argument, item, 0);
        return;
    }
    for (int i = 0; i < workers->size; i++) {
        atomic_store_explicit(&workers->workers[i].next, tft_divide_up(count * i, workers->size), memory_order_relaxed);
        workers->workers[i].end = tft_divide_up(count * (i + 1), workers->size);
    }
    workers->task = task;
    workers->argument = argument;
    workers->job++;
    wake_sleepers(workers);
    take_items(workers, 0);
    workers->job++;
    for (int i = 1; i < workers->size; i++) {
        for (int64_t spin = 0; workers->workers[i].has_joined; spin++) idle(workers, spin);
    }
}

static bool has_a_core_each(int thread_count)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 && thread_count <= CPU_COUNT(&cores);
}

tft_error *pool_create(int thread_count, pool **out_pool)
{
    size_t size_bytes = sizeof(pool) + (size_t)thread_count * sizeof(worker);
    pool *workers = aligned_alloc(LINE_PAIR_BYTES, size_bytes);
    *out_pool = workers;
    if (!workers) return tft_error_no_memory();
    memset(workers, 0, size_bytes);
    workers->size = thread_count;
    workers->spins = has_a_core_each(thread_count) ? SPINS_BEFORE_YIELD : 0;
    pthread_mutex_init(&workers->mutex, NULL);
    pthread_cond_init(&workers->wake, NULL);
    for (; workers->started < thread_count - 1; workers->started++) {
        worker *next = &workers->workers[workers->started + 1];
        next->owner = workers;
        next->index = workers->started + 1;
        int cause = pthread_create(&next->thread, NULL, work, next);
        if (cause) return tft_failure("cannot start %d threads: %s; lower --threads", thread_count, strerror(cause));
    }
    return NULL;
}

void pool_destroy(pool *workers)
{
    if (!workers) return;
    workers->stopping = true;
    wake_sleepers(workers);
    for (int i = 1; i <= workers->started; i++) pthread_join(workers->workers[i].thread, NULL);
    pthread_cond_destroy(&workers->wake);
    pthread_mutex_destroy(&workers->mutex);
    free(workers);
}
