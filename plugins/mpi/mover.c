/* MPI moves data only while it is being called. So while the backward pass runs, a thread calls it now and then. */
#include <unistd.h>

#include "world.h"

enum { MICROSECONDS_BETWEEN_CALLS = 500 };

static void *keep_moving(void *self)
{
    world *w = self;
    pthread_mutex_lock(&w->mutex);
    while (!w->is_leaving) {
        if (w->sum_under_way == MPI_REQUEST_NULL || w->is_broken) {
            pthread_cond_wait(&w->has_work, &w->mutex);
            continue;
        }
        int is_done = 0;
        if (MPI_Request_get_status(w->sum_under_way, &is_done, MPI_STATUS_IGNORE) != MPI_SUCCESS || is_done)
            w->sum_under_way = MPI_REQUEST_NULL;
        pthread_mutex_unlock(&w->mutex);
        usleep(MICROSECONDS_BETWEEN_CALLS);
        pthread_mutex_lock(&w->mutex);
    }
    pthread_mutex_unlock(&w->mutex);
    return NULL;
}

/* Without the thread a sum is as right, and only overlaps less. */
tft_error *mover_start_sum(world *w, float *values, int count, MPI_Request *out_request)
{
    pthread_mutex_lock(&w->mutex);
    int status = w->is_broken
                     ? MPI_ERR_PENDING
                     : MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD, out_request);
    if (status == MPI_SUCCESS) w->sum_under_way = *out_request;
    if (!w->has_mover) w->has_mover = pthread_create(&w->mover, NULL, keep_moving, w) == 0;
    pthread_cond_signal(&w->has_work);
    pthread_mutex_unlock(&w->mutex);
    return mpi_error("the ranks cannot start a sum", status);
}

void mover_stop(world *w)
{
    pthread_mutex_lock(&w->mutex);
    w->is_leaving = true;
    pthread_cond_signal(&w->has_work);
    pthread_mutex_unlock(&w->mutex);
    if (w->has_mover) pthread_join(w->mover, NULL);
    w->has_mover = false;
}
