/* The ranks of one MPI job.
 *
 * No call blocks inside MPI: a rank waits by polling, so that it can hear of a failure elsewhere. Rank 0 alone acts on
 * such news and on a request to stop. It unwinds, removes its unfinished files, reports, and ends the others. */
#ifndef MPI_WORLD_H
#define MPI_WORLD_H

#include <mpi.h>
#include <pthread.h>
#include <tftrun/contracts/transport.h>

/* What a rank tells rank 0 when it fails. The kind TFT_ERROR_INTERRUPTED only asks it to stop. */
typedef struct alarm_message {
    int32_t kind; /* 0 for none */
    char text[4092];
} alarm_message;

typedef struct world {
    tft_ranks public;
    tft_runtime *runtime;
    pthread_mutex_t mutex; /* held for each call of MPI, and for all that follows */

    alarm_message alarm; /* on rank 0, the first failure that it has heard of */
    int alarmed_by;
    bool is_asked_to_stop;
    double listened_at;
    /* A request was given up, and MPI would go on with memory that may have been freed. */
    bool is_broken;

    /* A thread keeps MPI moving while `sum_under_way` is not done. */
    MPI_Request sum_under_way;
    pthread_cond_t has_work;
    pthread_t mover;
    bool has_mover, is_leaving;

    tft_collective by_mpi, by_nccl;
    const tft_collective *chosen;
    const tft_device *chosen_for;
    struct nccl *nccl;
} world;

/* world.c */
tft_error *mpi_error(const char *what, int status);
/* Waits until `request` is done, or another rank has failed, or, if `may_stop`, the run is asked to stop. */
tft_error *world_wait(world *w, MPI_Request *request, bool may_stop);
tft_error *world_exchange(tft_ranks *ranks, void *data, const int64_t *offsets);
tft_error *world_poll(tft_ranks *ranks, bool is_asked_to_stop);
tft_error *world_settle(tft_ranks *ranks, tft_error *error);

/* placement.c. Gives this rank its card and its share of the cores. */
tft_error *place_rank(world *w);

/* sums.c */
tft_error *choose_collective(tft_ranks *ranks, tft_device *device, const tft_collective **out_collective);
tft_error *register_sums(tft_registry *registry);

/* mover.c. Starts to sum `values` in place. They must stay until the request is done, and for ever if it never is. */
tft_error *mover_start_sum(world *w, float *values, int count, MPI_Request *out_request);
void mover_stop(world *w);

/* nccl.c. The first needs no other rank. Close whether or not they fail. */
tft_error *nccl_open(struct nccl **out_nccl);
tft_error *nccl_join(struct nccl *nccl, const tft_runtime *runtime);
int nccl_version(const struct nccl *nccl);
tft_error *nccl_sum(const struct nccl *nccl, const tft_tensor *x, const tft_tensor *sum, void *stream);
void nccl_close(struct nccl *nccl);

#endif
