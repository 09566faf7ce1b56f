/* The operators that sum a tensor over the ranks. */
#ifndef MPI_SUMS_H
#define MPI_SUMS_H

#include "world.h"

/* What the two nodes of one sum share. It lives in their builder. */
typedef struct shared_sum {
    world *world;
    int count;
    float *values; /* on the host, and the sum's own: MPI may still hold them when a failed plan is freed */
    MPI_Request request;
    struct card_copies *copies;
} shared_sum;

shared_sum *sum_of(const tft_node *node);

/* sums_cpu.c and sums_cuda.c */
tft_error *register_sums_cpu(tft_registry *registry);
tft_error *register_sums_cuda(tft_registry *registry);
/* 0 where the driver does not tell. */
uint64_t card_identity(const tft_device *device);

#endif
