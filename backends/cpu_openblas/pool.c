#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* The next kernel usually follows within microseconds, and waking a sleeper takes tens of them. */
enum { SPINS_BEFORE_SLEEP = 2000 };

typedef struct worker {
    pool *owner;
    int index;
    pthread_t thread;
} worker;

struct pool {
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    int started;
    atomic_bool stopping;
    atomic_uint job;   /* odd while a job is open for workers to join */
    atomic_int joined; /* workers that may be reading the job */
    atomic_int sleepers;
    _Atomic int64_t next;
    int64_t count;
    tft_cpu_task *task;
    const void *argument;
    worker workers[];
};

static void take_items(pool *workers, int index)
{
    for (int64_t item = workers->next++; item < workers->count; item = workers->next++) {
        workers->task(workers->argument, item, index);
    }
}

static bool has_news(pool *workers, unsigned seen)
{
    unsigned job = workers->job;
    return (job != seen && job % 2) || workers->stopping;
}

/* Yielding, where a bare spin would not, lets other work run when there are more threads than cores. */
static void await_news(pool *workers, unsigned seen)
{
    for (int spin = 0; spin < SPINS_BEFORE_SLEEP; spin++) {
        if (has_news(workers, seen)) return;
        sched_yield();
    }
    pthread_mutex_lock(&workers->mutex);
    workers->sleepers++;
    while (!has_news(workers, seen)) pthread_cond_wait(&workers->wake, &workers->mutex);
    workers->sleepers--;
    pthread_mutex_unlock(&workers->mutex);
}

static void *work(void *argument)
{
    const worker *self = argument;
    pool *workers = self->owner;
    for (unsigned seen = 0; !workers->stopping;) {
        await_news(workers, seen);
        workers->joined++;
        seen = workers->job;
        if (seen % 2) take_items(workers, self->index);
        workers->joined--;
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
    if (count == 1 || !workers->started) {
        for (int64_t item = 0; item < count; item++) task(argument, item, 0);
        return;
    }
    workers->count = count;
    workers->task = task;
    workers->argument = argument;
    workers->next = 0;
    workers->job++;
    wake_sleepers(workers);
    take_items(workers, 0);
    workers->job++;
    while (workers->joined) sched_yield();
}

tft_error *pool_create(int thread_count, pool **out_pool)
{
    pool *workers = calloc(1, sizeof *workers + (size_t)thread_count * sizeof(worker));
    *out_pool = workers;
    if (!workers) return tft_error_no_memory();
    pthread_mutex_init(&workers->mutex, NULL);
    pthread_cond_init(&workers->wake, NULL);
    for (; workers->started < thread_count - 1; workers->started++) {
        worker *next = &workers->workers[workers->started];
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
    for (int i = 0; i < workers->started; i++) pthread_join(workers->workers[i].thread, NULL);
    pthread_cond_destroy(&workers->wake);
    pthread_mutex_destroy(&workers->mutex);
    free(workers);
}
