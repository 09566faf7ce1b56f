/* Waiting, exchanging and failing. */
#include "world.h"

#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* MPI counts in ints. */
enum { WINDOW_BYTES = 1 << 30, ALARM_TAG = 1, NAP_MICROSECONDS = 100 };

#define SECONDS_BETWEEN_LISTENING 0.005
/* A wait that has lasted this long is for a slower rank, which may need this core. */
#define SECONDS_BEFORE_NAPS 0.002
/* Rank 0 cannot answer while its card waits for the failed rank. Later ranks wait longer, so that one speaks. */
#define SECONDS_FOR_AN_ANSWER 3.0
#define SECONDS_FOR_EACH_RANK 0.25
#define MOST_SECONDS_FOR_AN_ANSWER 10.0

tft_error *mpi_error(const char *what, int status)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    if (status == MPI_SUCCESS) return NULL;
    MPI_Error_string(status, text, &length);
    return tft_failure("%s: %s", what, text);
}

/* The message outlives the request. Only the text in use is sent: MPI hands over a long message in several turns, and
 * rank 0 would wait for each while the sender computes. */
static void send_alarm(const alarm_message *message)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int size_bytes = (int)(offsetof(alarm_message, text) + strlen(message->text) + 1);
    if (MPI_Isend(message, size_bytes, MPI_BYTE, 0, ALARM_TAG, MPI_COMM_WORLD, &request) == MPI_SUCCESS)
        MPI_Request_free(&request);
} /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */

/* An alarm moves only while MPI is being called, and a network may have to connect first. */
static void push_alarm(void)
{
    int has_come = 0;
    MPI_Iprobe(0, ALARM_TAG, MPI_COMM_WORLD, &has_come, MPI_STATUS_IGNORE);
}

static void listen_for_alarms(world *w)
{
    int has_come = 0;
    MPI_Status from;
    alarm_message heard = {0};
    w->listened_at = tft_seconds();
    if (MPI_Iprobe(MPI_ANY_SOURCE, ALARM_TAG, MPI_COMM_WORLD, &has_come, &from) != MPI_SUCCESS || !has_come) return;
    MPI_Recv(&heard, sizeof heard, MPI_BYTE, from.MPI_SOURCE, ALARM_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (heard.kind == TFT_ERROR_INTERRUPTED) {
        w->is_asked_to_stop = true;
    } else {
        w->alarm = heard;
        w->alarmed_by = from.MPI_SOURCE;
    }
}

static tft_error *poll_on_first_rank(world *w, bool is_asked_to_stop)
{
    w->is_asked_to_stop |= is_asked_to_stop;
    if (!w->alarm.kind && !w->is_broken && tft_seconds() - w->listened_at > SECONDS_BETWEEN_LISTENING)
        listen_for_alarms(w);
    /* Its true kind comes at the end: a lack of memory elsewhere must not make this rank try smaller blocks. */
    if (w->alarm.kind) return tft_failure("rank %d: %s", w->alarmed_by, w->alarm.text);
    return w->is_asked_to_stop ? tft_error_new(TFT_ERROR_INTERRUPTED, "interrupted") : NULL;
}

/* Another rank goes on, so that rank 0 can finish its step and save a checkpoint. */
tft_error *world_poll(tft_ranks *ranks, bool is_asked_to_stop)
{
    static const alarm_message request_to_stop = {TFT_ERROR_INTERRUPTED};
    world *w = (world *)ranks;
    tft_error *error = NULL;
    pthread_mutex_lock(&w->mutex);
    if (ranks->rank == 0) {
        error = poll_on_first_rank(w, is_asked_to_stop);
    } else if (is_asked_to_stop && !w->is_broken) {
        if (!w->is_asked_to_stop) send_alarm(&request_to_stop);
        w->is_asked_to_stop = true;
        push_alarm();
    }
    pthread_mutex_unlock(&w->mutex);
    return error;
}

static tft_error *test_request(world *w, MPI_Request *request, int *out_is_done)
{
    pthread_mutex_lock(&w->mutex);
    if (w->sum_under_way == *request) w->sum_under_way = MPI_REQUEST_NULL;
    int status = MPI_Test(request, out_is_done, MPI_STATUS_IGNORE);
    pthread_mutex_unlock(&w->mutex);
    return mpi_error("the ranks lost touch", status);
}

static tft_error *reason_to_give_up(const world *w, bool may_stop)
{
    tft_error *error = tft_runtime_poll(w->runtime);
    if (!error || may_stop || tft_error_get_kind(error) != TFT_ERROR_INTERRUPTED) return error;
    tft_error_destroy(error);
    return NULL;
}

tft_error *world_wait(world *w, MPI_Request *request, bool may_stop)
{
    double start = tft_seconds();
    int is_done = 0;
    tft_error *error = NULL;
    while (!(error = test_request(w, request, &is_done)) && !is_done) {
        if (tft_seconds() - start < SECONDS_BEFORE_NAPS) {
            sched_yield();
            continue;
        }
        if ((error = reason_to_give_up(w, may_stop))) break;
        usleep(NAP_MICROSECONDS);
    }
    pthread_mutex_lock(&w->mutex);
    w->is_broken |= error != NULL;
    pthread_mutex_unlock(&w->mutex);
    return error;
}

static tft_error *exchange_window(world *w, char *data, const int64_t *offsets, int64_t first, int *sizes)
{
    int *places = sizes + w->public.count;
    for (int rank = 0; rank < w->public.count; rank++) {
        places[rank] = (int)tft_min(tft_max(offsets[rank] - first, 0), WINDOW_BYTES);
        sizes[rank] = (int)tft_min(tft_max(offsets[rank + 1] - first, 0), WINDOW_BYTES) - places[rank];
    }
    MPI_Request request = MPI_REQUEST_NULL;
    pthread_mutex_lock(&w->mutex);
    int status = w->is_broken ? MPI_ERR_PENDING
                              : MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_BYTE, data + first, sizes, places, MPI_BYTE,
                                                MPI_COMM_WORLD, &request);
    pthread_mutex_unlock(&w->mutex);
    TFT_TRY(mpi_error("the ranks cannot exchange their work", status));
    return world_wait(w, &request, true);
}

tft_error *world_exchange(tft_ranks *ranks, void *data, const int64_t *offsets)
{
    int *sizes = calloc(2 * (size_t)ranks->count, sizeof *sizes);
    tft_error *error = sizes ? NULL : tft_error_no_memory();
    for (int64_t first = offsets[0]; !error && first < offsets[ranks->count]; first += WINDOW_BYTES)
        error = exchange_window((world *)ranks, data, offsets, first, sizes);
    free(sizes);
    return error;
}

/* Returns only if rank 0 has not ended the job in time. */
static void tell_first_rank(world *w, const tft_error *error)
{
    double seconds = SECONDS_FOR_AN_ANSWER + SECONDS_FOR_EACH_RANK * w->public.rank;
    double deadline = tft_seconds() + (seconds < MOST_SECONDS_FOR_AN_ANSWER ? seconds : MOST_SECONDS_FOR_AN_ANSWER);
    w->alarm.kind = tft_error_get_kind(error);
    snprintf(w->alarm.text, sizeof w->alarm.text, "%s", tft_error_message(error));
    send_alarm(&w->alarm);
    while (tft_seconds() < deadline) {
        push_alarm();
        usleep(10 * NAP_MICROSECONDS);
    }
}

tft_error *world_settle(tft_ranks *ranks, tft_error *error)
{
    world *w = (world *)ranks;
    mover_stop(w);
    if (ranks->rank != 0) {
        if (!w->is_broken) tell_first_rank(w, error);
        return tft_error_context(error, "rank %d", ranks->rank);
    }
    if (!w->alarm.kind) return error;
    tft_error_destroy(error);
    return tft_error_new((tft_error_kind)w->alarm.kind, "rank %d: %s", w->alarmed_by, w->alarm.text);
}
