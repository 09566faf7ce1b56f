/* The transport on MPI. */
#include <stdlib.h>
#include <unistd.h>

#include "world.h"

static tft_error *start_mpi(world *w)
{
    int threading = MPI_THREAD_SINGLE;
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threading) != MPI_SUCCESS)
        return tft_failure("MPI cannot start");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &w->public.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &w->public.count);
    return threading >= MPI_THREAD_SERIALIZED ? NULL : tft_failure("this MPI was built without support for threads");
}

static tft_error *join(tft_runtime *runtime, tft_ranks **out_ranks)
{
    static world only = {
        {sizeof(tft_ranks), .exchange = world_exchange, .poll = world_poll, .collective = choose_collective},
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER};
    *out_ranks = NULL;
    if (only.runtime) return tft_failure("a process can join its ranks only once");
    only.runtime = runtime;
    only.sum_under_way = MPI_REQUEST_NULL;
    TFT_TRY(start_mpi(&only));
    *out_ranks = &only.public;
    return place_rank(&only);
}

static void leave(tft_ranks *ranks, int status)
{
    world *w = (world *)ranks;
    mover_stop(w);
    if (status && ranks->count > 1) {
        MPI_Abort(MPI_COMM_WORLD, status);
        _exit(status);
    }
    nccl_close(w->nccl);
    MPI_Finalize();
    if (status) exit(status);
}

static tft_error *load(tft_registry *registry)
{
    static const tft_transport transport = {sizeof transport, "MPI", join, world_settle, leave};
    static const tft_option option = {
        sizeof option,
        {"transport", TFT_ATTR_STRING, .fallback = "auto", .limits = "auto|mpi|nccl",
         .doc = "What sums the gradients of ranks; auto is NCCL when each has a card of its own"},
        "TFTRUN_TRANSPORT"};
    TFT_TRY(tft_registry_add_option(registry, &option));
    TFT_TRY(register_sums(registry));
    return tft_registry_add_contract(registry, TFT_CONTRACT_TRANSPORT, &transport);
}

TFT_PLUGIN("mpi", load);
